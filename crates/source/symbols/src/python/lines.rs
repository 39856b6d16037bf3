//! The three forms of a code object's table of lines, as `Objects/lnotab_notes.txt` and
//! `InternalDocs/code_objects.md` in CPython's source describe them.

/// The line of the instruction at `offset` bytes. None if it has none, or the table ends before it.
/// `is_whole` is false if only the table's start is given.
pub fn line_at(
    minor: u16,
    table: &[u8],
    is_whole: bool,
    first_line: u32,
    offset: u32,
) -> Option<u32> {
    let (first_line, offset) = (i64::from(first_line), u64::from(offset));
    let line = match minor {
        ..=9 => by_starts(table, is_whole, first_line, offset),
        10 => by_ranges(table, first_line, offset),
        _ => by_locations(table, first_line, offset),
    };
    line?.try_into().ok()
}

/// Each pair has the distance to the next line's first instruction, and to that line.
fn by_starts(table: &[u8], is_whole: bool, mut line: i64, offset: u64) -> Option<i64> {
    let mut start = 0;
    for &[bytes, lines] in table.as_chunks().0 {
        start += u64::from(bytes);
        if start > offset {
            return Some(line);
        }
        line += i64::from(lines as i8);
    }
    is_whole.then_some(line)
}

/// Each pair has a stretch of instructions, and the distance to their line.
fn by_ranges(table: &[u8], mut line: i64, offset: u64) -> Option<i64> {
    let mut end = 0;
    for &[bytes, lines] in table.as_chunks().0 {
        let has_line = lines as i8 != i8::MIN;
        line += if has_line { i64::from(lines as i8) } else { 0 };
        end += u64::from(bytes);
        if end > offset {
            return has_line.then_some(line);
        }
    }
    None
}

fn signed_varint(bytes: &[u8]) -> Option<i64> {
    let length = bytes.iter().take(6).position(|byte| byte & 64 == 0)? + 1;
    let number =
        bytes[..length].iter().rev().fold(0, |number, byte| number << 6 | i64::from(byte & 63));
    Some(if number & 1 == 0 { number >> 1 } else { -(number >> 1) })
}

/// Only an entry's first byte has its top bit set. That has its form, and its count of instructions.
fn by_locations(table: &[u8], mut line: i64, offset: u64) -> Option<i64> {
    let mut end = 0;
    for (at, first) in table.iter().enumerate().filter(|(_, byte)| **byte & 128 != 0) {
        let form = first >> 3 & 15;
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_varint(&table[at + 1..])?,
            _ => 0,
        };
        end += 2 * (u64::from(first & 7) + 1);
        if end > offset {
            return (form != 15).then_some(line);
        }
    }
    None
}
