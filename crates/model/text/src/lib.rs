//! Appends short texts and numbers to a buffer.
//!
//! A line has dozens of pieces of a few bytes each, and a call of `memcpy` for each would be
//! most of its cost. So these write whole words, and cut off what is too much.

mod error;
mod escape;
mod glob;
mod mistake;
mod units;

pub use self::error::{Context, Error, ErrorKind, Failing, Result};
pub use self::escape::{
    Escapes, escape, escape_controls, harmless, harmless_lines, is_plain, printable,
};
pub use self::glob::{Glob, GlobPiece};
pub use self::mistake::Mistake;
pub use self::units::{parse_size, parse_time};

pub const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
const ZEROS: u64 = b'0' as u64 * EACH_BYTE;
const NINE_DIGITS: u64 = 100_000_000;

/// Appends text and numbers, faster than `write!` does.
pub trait Put {
    /// For a literal, or a text that is long.
    fn put(&mut self, text: &str);
    /// For bytes that are mostly few, such as a name.
    fn put_short(&mut self, bytes: impl AsRef<[u8]>);
    fn put_int(&mut self, number: impl itoa::Integer);
    fn put_unsigned(&mut self, number: u64);
    fn put_signed(&mut self, number: i64);
    /// Right-aligned in `width` columns.
    fn put_padded(&mut self, number: u64, width: usize, pad: u8);
    /// With `0x`, unless it is zero.
    fn put_hex(&mut self, number: u64);
    fn put_hex_digits(&mut self, number: u64);
    /// With a leading zero, and at least three digits.
    fn put_octal(&mut self, number: u64);
}

/// Appends the last `count` bytes of a little-endian word: 1 to 8.
#[inline(always)]
fn put_end_of(out: &mut Vec<u8>, word: u64, count: usize) {
    let length = out.len() + count;
    out.extend_from_slice(&(word >> (64 - 8 * count)).to_le_bytes());
    out.truncate(length);
}

/// Appends `N` to `2 * N` bytes, as two pieces that may overlap.
#[inline(always)]
fn put_ends<const N: usize>(out: &mut Vec<u8>, bytes: &[u8]) {
    let second = out.len() + bytes.len() - N;
    out.extend_from_slice(&bytes[..N]);
    out.truncate(second);
    out.extend_from_slice(&bytes[bytes.len() - N..][..N]);
}

/// The eight digits of a number below 100,000,000, one in each byte, the first lowest.
#[inline(always)]
fn decimal_digits(number: u64) -> u64 {
    // Each step divides all the parts at once, by multiplying.
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}

/// The eight characters of a number in hexadecimal, the first lowest.
#[inline(always)]
fn hex_characters(number: u32) -> u64 {
    let mut digits = u64::from(number);
    for (shift, mask) in [(16, 0xffff_0000_ffff), (8, 0xff_00ff_00ff_00ff), (4, 15 * EACH_BYTE)] {
        digits = (digits | digits << shift) & mask;
    }
    let letters = (digits + 6 * EACH_BYTE) >> 4 & EACH_BYTE;
    (digits + ZEROS + letters * u64::from(b'a' - b'9' - 1)).swap_bytes()
}

#[inline(never)]
fn put_wide(out: &mut Vec<u8>, number: u64, width: usize, pad: u8) {
    if number < NINE_DIGITS {
        out.resize(out.len() + width - 8, pad);
        return out.put_padded(number, 8, pad);
    }
    out.put_padded(number / NINE_DIGITS, width.saturating_sub(8), pad);
    put_end_of(out, decimal_digits(number % NINE_DIGITS) | ZEROS, 8);
}

impl Put for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn put_short(&mut self, bytes: impl AsRef<[u8]>) {
        match bytes.as_ref() {
            [] => {}
            &[only] => self.push(only),
            bytes if bytes.len() < 4 => put_ends::<2>(self, bytes),
            bytes if bytes.len() <= 8 => put_ends::<4>(self, bytes),
            bytes if bytes.len() <= 16 => put_ends::<8>(self, bytes),
            bytes => self.extend_from_slice(bytes),
        }
    }

    fn put_int(&mut self, number: impl itoa::Integer) {
        self.put_short(itoa::Buffer::new().format(number));
    }

    #[inline]
    fn put_unsigned(&mut self, number: u64) {
        match number {
            0..10 => self.push(b'0' + number as u8),
            _ => self.put_padded(number, 0, b'0'),
        }
    }

    #[inline]
    fn put_signed(&mut self, number: i64) {
        if number < 0 {
            self.push(b'-');
        }
        self.put_unsigned(number.unsigned_abs());
    }

    #[inline]
    fn put_padded(&mut self, number: u64, width: usize, pad: u8) {
        if number >= NINE_DIGITS || width > 8 {
            return put_wide(self, number, width, pad);
        }
        let digits = decimal_digits(number);
        let leading = (digits | 1 << 56).trailing_zeros() / 8;
        let padding = (1 << (8 * leading)) - 1;
        let word = (digits | ZEROS) & !padding | (u64::from(pad) * EACH_BYTE) & padding;
        put_end_of(self, word, width.max(8 - leading as usize));
    }

    fn put_hex(&mut self, number: u64) {
        if number != 0 {
            self.put("0x");
        }
        self.put_hex_digits(number);
    }

    #[inline]
    fn put_hex_digits(&mut self, number: u64) {
        let count = (number | 1).ilog2() as usize / 4 + 1;
        if count > 8 {
            put_end_of(self, hex_characters((number >> 32) as u32), count - 8);
        }
        put_end_of(self, hex_characters(number as u32), count.min(8));
    }

    fn put_octal(&mut self, number: u64) {
        let digits = (64 - number.leading_zeros()).div_ceil(3).max(2);
        self.push(b'0');
        self.extend((0..digits).rev().map(|digit| b'0' + (number >> (3 * digit) & 7) as u8));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_x(put: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = b"x".to_vec();
        put(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn numbers_come_out_as_format_has_them() {
        let powers = (0..20).map(|it| 10_u64.pow(it)).chain((0..64).map(|it| 1 << it));
        let edges = powers.flat_map(|power| [power - 1, power, power + 1]);
        let spread = (0..2000_u64).map(|it| it.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (it % 64));
        let every_four_digits = (0..10_000).map(|it| it * 10_001);
        for number in edges.chain(spread).chain(every_four_digits).chain([u64::MAX]) {
            assert_eq!(after_x(|out| out.put_unsigned(number)), format!("x{number}"));
            assert_eq!(after_x(|out| out.put_signed(number as i64)), format!("x{}", number as i64));
            assert_eq!(after_x(|out| out.put_hex_digits(number)), format!("x{number:x}"));
            for width in [1, 3, 8, 9, 17, 25] {
                let padded = |pad| after_x(|out| out.put_padded(number, width, pad));
                assert_eq!(padded(b' '), format!("x{number:width$}"));
                assert_eq!(padded(b'0'), format!("x{number:0width$}"));
            }
        }
    }

    #[test]
    fn texts_of_every_length_come_out_whole() {
        let text = "abcdefghijklmnopqrstuvwxyz";
        for part in (0..text.len()).map(|length| &text[..length]) {
            assert_eq!(after_x(|out| out.put_short(part)), format!("x{part}"));
        }
    }
}
