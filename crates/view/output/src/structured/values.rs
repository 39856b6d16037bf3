//! Turns the walk over a call's values into pieces of a tree.

use std::fmt;

use sysbeam_abi::Name;
use sysbeam_decode::{Bracket, Descriptor, Dialect, FlagPart, Quoted, Radix, Visitor};

use super::{Nest, Piece, Tree};

/// The visitor of the structured formats.
pub struct TreeValues<'a, T> {
    out: &'a mut T,
    /// A bit for each open bracket, the innermost lowest: set for a structure.
    in_struct: u64,
    /// Some path did not begin with a slash.
    pub saw_relative_path: bool,
    /// Where to note the descriptors, if anywhere.
    pub descriptors: Option<&'a mut Vec<i32>>,
}

impl<'a, T: Tree> TreeValues<'a, T> {
    pub fn new(out: &'a mut T) -> Self {
        TreeValues { out, in_struct: 0, saw_relative_path: false, descriptors: None }
    }
}

impl<T: Tree> Visitor for TreeValues<'_, T> {
    fn dialect(&self) -> Dialect {
        Dialect::Structured
    }

    fn open(&mut self, bracket: Bracket) {
        match bracket {
            Bracket::Struct => self.out.add(Piece::Open(Nest::Object)),
            Bracket::Array | Bracket::Set => self.out.add(Piece::Open(Nest::Array)),
            Bracket::Change => {
                self.out.add(Piece::Open(Nest::Object));
                self.field("before");
            }
            Bracket::Boxed => {}
        }
        self.in_struct = self.in_struct << 1 | u64::from(bracket == Bracket::Struct);
    }

    fn close(&mut self, bracket: Bracket) {
        match bracket {
            Bracket::Struct | Bracket::Change => self.out.add(Piece::Close(Nest::Object)),
            Bracket::Array | Bracket::Set => self.out.add(Piece::Close(Nest::Array)),
            Bracket::Boxed => {}
        }
        self.in_struct >>= 1;
    }

    fn field(&mut self, name: &str) {
        self.out.add(Piece::Field(name));
    }

    fn item(&mut self) {
        self.out.add(Piece::Item);
    }

    fn arrow(&mut self) {
        self.field("after");
    }

    fn ellipsis(&mut self) {
        if self.in_struct & 1 != 0 {
            return self.out.field("truncated", Piece::Bool(true));
        }
        self.item();
        self.out.object(|out| out.field("truncated", Piece::Bool(true)));
    }

    fn signed(&mut self, value: i64) {
        self.out.add(Piece::Signed(value));
    }

    fn unsigned(&mut self, value: u64, _: Radix) {
        self.out.add(Piece::Unsigned(value));
    }

    fn address(&mut self, address: u64) {
        self.out.add(Piece::Hex(address));
    }

    fn unreadable(&mut self, address: u64) {
        self.out.object(|out| out.field("address", Piece::Hex(address)));
    }

    fn bytes(&mut self, quoted: Quoted) {
        self.saw_relative_path |= quoted.is_path && !quoted.bytes.starts_with(b"/");
        self.out.bytes(quoted.bytes, quoted.cut);
    }

    fn constant(&mut self, name: Name, _: u64, _: Radix) {
        self.out.add(Piece::Plain(name.full.as_bytes()));
    }

    fn unknown(&mut self, value: u64, _: &str) {
        self.out.add(Piece::Unsigned(value));
    }

    fn flags(&mut self, _: u64, _: Radix, parts: &[FlagPart]) {
        self.out.array(parts, |out, part| match *part {
            FlagPart::Name(name) => out.add(Piece::Plain(name.full.as_bytes())),
            FlagPart::Number(number, Radix::Hex) | FlagPart::Unknown(number, _) => {
                out.add(Piece::Hex(number))
            }
            FlagPart::Number(number, Radix::Octal) => {
                out.add(Piece::Word(format_args!("0{number:02o}")))
            }
            FlagPart::Number(number, Radix::Decimal) => {
                out.add(Piece::Word(format_args!("{number}")))
            }
            FlagPart::Shifted(number, shift) => {
                out.add(Piece::Word(format_args!("{number}<<{shift}")))
            }
        });
    }

    fn descriptor(&mut self, number: i32, _: bool, _: Option<&Descriptor>) {
        if let Some(shown) = &mut self.descriptors {
            shown.push(number);
        }
        self.signed(number.into());
    }

    fn pid(&mut self, pid: i32) {
        self.signed(pid.into());
    }

    fn word(&mut self, text: fmt::Arguments) {
        self.out.add(Piece::Word(text));
    }

    fn syntax(&mut self, _: &str) {}

    fn comment(&mut self, _: fmt::Arguments) {}
}
