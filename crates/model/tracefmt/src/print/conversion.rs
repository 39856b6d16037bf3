//! One `%` conversion of printf.

use sysbeam_text::Put;

use super::IntType;
use crate::Layout;

/// No kernel format pads this far; a damaged one must not fill memory.
const MAX_WIDTH: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Decimal,
    Octal,
    Hex {
        upper: bool,
    },
    Char,
    Text,
    /// `%p`, with the kernel's letters that follow it.
    Pointer(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Style {
    pub left: bool,
    pub zeros: bool,
    pub alternate: bool,
    pub sign: Option<u8>,
    pub width: usize,
    pub precision: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Conversion {
    pub kind: Kind,
    pub int: IntType,
    pub style: Style,
    pub width_is_argument: bool,
    pub precision_is_argument: bool,
}

impl Conversion {
    /// Takes what follows a `%` from `rest`.
    pub fn parse(rest: &mut &[u8], layout: Layout) -> Option<Conversion> {
        let mut style = Style::default();
        for flag in take_while(rest, |byte| b"-0#+ ".contains(byte)) {
            match flag {
                b'-' => style.left = true,
                b'0' => style.zeros = true,
                b'#' => style.alternate = true,
                _ => style.sign = style.sign.max(Some(*flag)),
            }
        }
        let width_is_argument = eat(rest, b'*');
        style.width = count(rest);
        let mut precision_is_argument = false;
        if eat(rest, b'.') {
            precision_is_argument = eat(rest, b'*');
            style.precision = Some(count(rest));
        }
        let bits = match take_while(rest, |byte| b"hlLzZtj".contains(byte)) {
            b"" => 32,
            b"hh" => 8,
            b"h" => 16,
            b"l" | b"z" | b"Z" | b"t" => IntType::pointer(layout).bits,
            _ => 64,
        };
        let letter = *rest.split_off_first()?;
        let kind = match letter {
            b'd' | b'i' | b'u' => Kind::Decimal,
            b'o' => Kind::Octal,
            b'x' | b'X' => Kind::Hex { upper: letter == b'X' },
            b'c' => Kind::Char,
            b's' => Kind::Text,
            b'p' => {
                let letters = take_while(rest, u8::is_ascii_alphanumeric);
                Kind::Pointer(String::from_utf8_lossy(letters).into_owned())
            }
            _ => return None,
        };
        let int = IntType { bits, signed: matches!(letter, b'd' | b'i') };
        Some(Conversion { kind, int, style, width_is_argument, precision_is_argument })
    }

    /// Whether it is such as `%lu` or `%x`, with no flag and no width.
    pub fn is_bare(&self) -> bool {
        matches!(self.kind, Kind::Decimal | Kind::Hex { upper: false })
            && self.style == Style::default()
            && !(self.width_is_argument || self.precision_is_argument)
    }

    /// What [`integer`](Self::integer) appends for a bare conversion, but quicker.
    #[inline]
    pub fn bare_integer(&self, value: u64, out: &mut Vec<u8>) {
        let value = self.int.wrap(value);
        match self.kind {
            Kind::Decimal if self.int.signed => out.put_signed(value as i64),
            Kind::Decimal => out.put_unsigned(value),
            _ => out.put_hex_digits(value),
        }
    }

    /// Appends an integer.
    pub fn integer(&self, value: u64, style: &Style, out: &mut Vec<u8>) {
        let value = self.int.wrap(value);
        let negative = self.int.signed && (value as i64) < 0;
        let magnitude = if negative { value.wrapping_neg() } else { value };
        let (mut decimal, mut binary) = (itoa::Buffer::new(), [0; 22]);
        let marked = style.alternate && value != 0;
        let (prefix, digits): (&[u8], _) = match self.kind {
            Kind::Hex { upper: false } => (
                if marked { b"0x" } else { b"" },
                digits(value, 4, b"0123456789abcdef", &mut binary),
            ),
            Kind::Hex { upper: true } => (
                if marked { b"0X" } else { b"" },
                digits(value, 4, b"0123456789ABCDEF", &mut binary),
            ),
            Kind::Octal => (
                if marked { b"0" } else { b"" },
                digits(value, 3, b"0123456789abcdef", &mut binary),
            ),
            _ if negative => (b"-", decimal.format(magnitude).as_bytes()),
            _ if self.int.signed => (style.sign.as_slice(), decimal.format(magnitude).as_bytes()),
            _ => (b"", decimal.format(magnitude).as_bytes()),
        };
        let least = match style.precision {
            Some(precision) => precision,
            None if style.zeros && !style.left => style.width.saturating_sub(prefix.len()),
            None => 0,
        };
        if !prefix.is_empty() {
            out.extend_from_slice(prefix);
        }
        if least > digits.len() {
            out.resize(out.len() + (least - digits.len()).min(MAX_WIDTH), b'0');
        }
        out.extend_from_slice(digits);
    }
}

impl Style {
    /// Pads what was appended since `start` to the width.
    #[inline]
    pub fn pad(&self, start: usize, out: &mut Vec<u8>) {
        let missing = self.width.min(MAX_WIDTH).saturating_sub(out.len() - start);
        if missing > 0 {
            out.resize(out.len() + missing, b' ');
            if !self.left {
                out[start..].rotate_right(missing);
            }
        }
    }
}

#[inline]
fn digits<'b>(mut value: u64, bits: u32, set: &[u8; 16], buffer: &'b mut [u8; 22]) -> &'b [u8] {
    let mut at = buffer.len();
    loop {
        at -= 1;
        buffer[at] = set[(value & ((1 << bits) - 1)) as usize];
        value >>= bits;
        if value == 0 {
            return &buffer[at..];
        }
    }
}

fn take_while<'a>(rest: &mut &'a [u8], test: impl Fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| test(byte)).count());
    taken
}

fn eat(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}

fn count(rest: &mut &[u8]) -> usize {
    let digits = take_while(rest, u8::is_ascii_digit).iter();
    digits.fold(0, |count, digit| (count * 10 + usize::from(digit - b'0')).min(MAX_WIDTH))
}
