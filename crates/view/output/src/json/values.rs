//! Writes values as JSON.

use std::fmt;
use std::io::Write;

use sysbeam_abi::Name;
use sysbeam_decode::{Bracket, Descriptor, Dialect, FlagPart, Quoted, Radix, Visitor};

use super::strings::put_bytes;
use crate::buffer::Put;

/// The visitor that writes JSON.
pub struct JsonValues<'a> {
    out: &'a mut Vec<u8>,
    /// Nothing has been written since the innermost bracket opened.
    is_first: bool,
    /// A bit for each open bracket, the innermost lowest: set for a structure.
    in_struct: u64,
    /// Some path did not begin with a slash.
    pub saw_relative_path: bool,
    /// Where to note the descriptors, if anywhere.
    pub descriptors: Option<&'a mut Vec<i32>>,
}

impl<'a> JsonValues<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        JsonValues {
            out,
            is_first: true,
            in_struct: 0,
            saw_relative_path: false,
            descriptors: None,
        }
    }

    fn quoted(&mut self, name: &str) {
        self.out.push(b'"');
        self.out.put_short(name);
        self.out.push(b'"');
    }

    fn quoted_number(&mut self, number: u64, radix: Radix) {
        self.out.push(b'"');
        match radix {
            Radix::Hex if number == 0 => self.out.put("0x0"),
            Radix::Hex => self.out.put_hex(number),
            Radix::Octal => self.out.put_octal(number),
            Radix::Decimal => self.out.put_int(number),
        }
        self.out.push(b'"');
    }
}

impl Visitor for JsonValues<'_> {
    fn dialect(&self) -> Dialect {
        Dialect::Structured
    }

    fn open(&mut self, bracket: Bracket) {
        self.out.put_short(match bracket {
            Bracket::Struct => "{",
            Bracket::Array | Bracket::Set => "[",
            Bracket::Change => "{\"before\":",
            Bracket::Boxed => "",
        });
        (self.is_first, self.in_struct) =
            (true, self.in_struct << 1 | u64::from(bracket == Bracket::Struct));
    }

    fn close(&mut self, bracket: Bracket) {
        self.out.put_short(match bracket {
            Bracket::Struct | Bracket::Change => "}",
            Bracket::Array | Bracket::Set => "]",
            Bracket::Boxed => "",
        });
        (self.is_first, self.in_struct) = (false, self.in_struct >> 1);
    }

    fn field(&mut self, name: &str) {
        self.item();
        self.quoted(name);
        self.out.push(b':');
    }

    fn item(&mut self) {
        if !std::mem::replace(&mut self.is_first, false) {
            self.out.push(b',');
        }
    }

    fn arrow(&mut self) {
        self.out.put(",\"after\":");
    }

    fn ellipsis(&mut self) {
        self.item();
        self.out.put_short(if self.in_struct & 1 != 0 {
            "\"truncated\":true"
        } else {
            "{\"truncated\":true}"
        });
    }

    fn signed(&mut self, value: i64) {
        self.out.put_signed(value);
    }

    fn unsigned(&mut self, value: u64, _: Radix) {
        self.out.put_unsigned(value);
    }

    fn address(&mut self, address: u64) {
        self.quoted_number(address, Radix::Hex);
    }

    fn unreadable(&mut self, address: u64) {
        self.out.put("{\"address\":");
        self.address(address);
        self.out.push(b'}');
    }

    fn bytes(&mut self, quoted: Quoted) {
        self.saw_relative_path |= quoted.is_path && !quoted.bytes.starts_with(b"/");
        put_bytes(self.out, quoted.bytes, quoted.cut);
    }

    fn constant(&mut self, name: Name, _: u64, _: Radix) {
        self.quoted(name.full);
    }

    fn unknown(&mut self, value: u64, _: &str) {
        self.out.put_unsigned(value);
    }

    fn flags(&mut self, _: u64, _: Radix, parts: &[FlagPart]) {
        self.open(Bracket::Array);
        for part in parts {
            self.item();
            match *part {
                FlagPart::Name(name) => self.quoted(name.full),
                FlagPart::Number(number, radix) => self.quoted_number(number, radix),
                FlagPart::Unknown(number, _) => self.quoted_number(number, Radix::Hex),
                FlagPart::Shifted(number, shift) => self.word(format_args!("{number}<<{shift}")),
            }
        }
        self.close(Bracket::Array);
    }

    fn descriptor(&mut self, number: i32, _: bool, _: Option<&Descriptor>) {
        self.descriptors.iter_mut().for_each(|shown| shown.push(number));
        self.out.put_signed(number.into());
    }

    fn pid(&mut self, pid: i32) {
        self.out.put_int(pid);
    }

    fn word(&mut self, text: fmt::Arguments) {
        let _ = write!(self.out, "\"{text}\"");
    }

    fn syntax(&mut self, _: &str) {}

    fn comment(&mut self, _: fmt::Arguments) {}
}
