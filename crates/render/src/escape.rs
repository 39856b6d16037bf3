//! Makes any bytes into printable ASCII, without loss, so that a traced program can neither
//! break a line nor drive the terminal.

use crate::buffer::HEX_DIGITS;

/// How bytes that are not printable ASCII are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Escapes {
    /// `\n`, `\33`
    #[default]
    Octal,
    /// `\n`, `\x1b`
    Hex,
    /// Every byte as `\x1b` if any is not text.
    HexIfBinary,
    /// Every byte as `\x1b`.
    AllHex,
}

/// Printable ASCII that needs no backslash.
const IS_PLAIN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], b' ');
    while byte <= b'~' {
        table[byte as usize] = byte != b'"' && byte != b'\\';
        byte += 1;
    }
    table
};

fn is_text(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\t'..=b'\r')
}

fn put_hex(out: &mut Vec<u8>, byte: u8) {
    out.extend_from_slice(&[
        b'\\',
        b'x',
        HEX_DIGITS[usize::from(byte >> 4)],
        HEX_DIGITS[usize::from(byte & 15)],
    ]);
}

/// As few digits as cannot be confused with what follows.
fn put_octal(out: &mut Vec<u8>, byte: u8, next: Option<&u8>) {
    let digits = [b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)];
    let skipped = if matches!(next, Some(b'0'..=b'7')) {
        0
    } else {
        usize::from(byte < 64) + usize::from(byte < 8)
    };
    out.push(b'\\');
    out.extend_from_slice(&digits[skipped..]);
}

/// Appends `bytes` escaped. Those in `special` are escaped by number although they are printable.
pub fn escape(out: &mut Vec<u8>, bytes: &[u8], escapes: Escapes, special: &[u8]) {
    if escapes == Escapes::AllHex
        || escapes == Escapes::HexIfBinary && !bytes.iter().copied().all(is_text)
    {
        return bytes.iter().for_each(|&byte| put_hex(out, byte));
    }
    let is_plain = |byte: u8| IS_PLAIN[usize::from(byte)] && !special.contains(&byte);
    // Nearly all text is plain, and `<` and `>` are the only special bytes in common use.
    if bytes.iter().all(|&byte| IS_PLAIN[usize::from(byte)] && !matches!(byte, b'<' | b'>'))
        && special.iter().all(|byte| matches!(byte, b'<' | b'>'))
    {
        return out.extend_from_slice(bytes);
    }
    for (index, &byte) in bytes.iter().enumerate() {
        match byte {
            _ if is_plain(byte) => out.push(byte),
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b'\t'..=b'\r' => out.extend_from_slice(&[b'\\', b"tnvfr"[usize::from(byte - b'\t')]]),
            _ if escapes == Escapes::Hex => put_hex(out, byte),
            _ => put_octal(out, byte, bytes.get(index + 1)),
        }
    }
}

/// Bytes from outside, made safe for a message or a table.
pub fn printable(bytes: &[u8]) -> String {
    let mut out = Vec::with_capacity(bytes.len());
    escape(&mut out, bytes, Escapes::Octal, &[]);
    out.into_iter().map(char::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_bytes_and_invalid_text_are_escaped() {
        assert_eq!(printable(b"bad\xff\xfe\n\"\x1b[0m"), r#"bad\377\376\n\"\33[0m"#);
        assert_eq!(printable(b"a\0b\x000\x008\\"), r"a\0b\0000\08\\");
    }

    #[test]
    fn no_byte_comes_out_unprintable() {
        let all: Vec<u8> = (0..=255).collect();
        for escapes in [Escapes::Octal, Escapes::Hex, Escapes::HexIfBinary, Escapes::AllHex] {
            let mut out = Vec::new();
            escape(&mut out, &all, escapes, b"<>");
            assert!(out.iter().all(|byte| (b' '..=b'~').contains(byte) && !b"<>".contains(byte)));
        }
    }
}
