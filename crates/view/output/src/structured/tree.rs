//! Values as a tree of objects and arrays, handed over piece by piece.

use std::fmt;
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use sysbeam_decode::{CommandLine, FieldValue, NamedAddress, Task};
use sysbeam_text::is_plain;
use sysbeam_tracefmt::Value;

const FORMAT_VERSION: u64 = 1;

/// What holds other values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nest {
    Object,
    Array,
}

/// One step through a line. "Plain" is printable ASCII without quotes and backslashes.
#[derive(Clone, Copy, Debug)]
pub enum Piece<'a> {
    /// Begins a line of this type.
    Line(&'static str),
    /// Comes before each value of the line itself.
    Member(&'static str),
    /// Comes before a value in an object, and is plain.
    Field(&'a str),
    /// Like `Field`, but any text.
    Key(&'a str),
    /// Comes before each value in an array.
    Item,
    Open(Nest),
    Close(Nest),
    Null,
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    /// A string that is plain.
    Plain(&'a [u8]),
    /// A string that is plain once it is formatted.
    Word(fmt::Arguments<'a>),
    /// A string such as `0x1f`.
    Hex(u64),
    /// Any string.
    Text(&'a str),
}

impl<'a> Piece<'a> {
    /// Its UTF-8, if it is a string of any kind. `scratch` holds those that must be formatted.
    pub fn string(self, scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        scratch.clear();
        let _ = match self {
            Piece::Plain(text) => return Some(text),
            Piece::Text(text) => return Some(text.as_bytes()),
            Piece::Word(text) => scratch.write_fmt(text),
            Piece::Hex(number) => write!(scratch, "{number:#x}"),
            _ => return None,
        };
        Some(scratch)
    }
}

/// Takes the pieces of lines. A format has only `add` to write; the rest say how sysbeam's types
/// look in every format.
pub trait Tree {
    fn add(&mut self, piece: Piece);

    /// A member of the line whose value is one piece.
    #[inline(always)]
    fn member(&mut self, key: &'static str, value: Piece) {
        self.add(Piece::Member(key));
        self.add(value);
    }

    /// A field of an object whose value is one piece.
    fn field(&mut self, key: &str, value: Piece) {
        self.add(Piece::Field(key));
        self.add(value);
    }

    fn object(&mut self, fill: impl FnOnce(&mut Self)) {
        self.add(Piece::Open(Nest::Object));
        fill(self);
        self.add(Piece::Close(Nest::Object));
    }

    fn array<T>(&mut self, items: impl IntoIterator<Item = T>, mut each: impl FnMut(&mut Self, T)) {
        self.add(Piece::Open(Nest::Array));
        for item in items {
            self.add(Piece::Item);
            each(self, item);
        }
        self.add(Piece::Close(Nest::Array));
    }

    /// A string if the bytes are whole and valid UTF-8, and otherwise an object.
    fn bytes(&mut self, bytes: &[u8], is_cut: bool) {
        if !is_cut && is_plain(bytes) {
            return self.add(Piece::Plain(bytes));
        }
        match str::from_utf8(bytes) {
            Ok(text) if !is_cut => self.add(Piece::Text(text)),
            text => self.object(|out| {
                if let Ok(text) = text {
                    out.add(Piece::Field("text"));
                    out.add(Piece::Text(text));
                } else {
                    // Most buffers are this short, and then nothing is allocated.
                    let (mut short, long) = ([0; 128], || BASE64_STANDARD.encode(bytes));
                    out.add(Piece::Field("base64"));
                    match BASE64_STANDARD.encode_slice(bytes, &mut short) {
                        Ok(length) => out.add(Piece::Plain(&short[..length])),
                        Err(_) => out.add(Piece::Plain(long().as_bytes())),
                    }
                }
                if is_cut {
                    out.add(Piece::Field("truncated"));
                    out.add(Piece::Bool(true));
                }
            }),
        }
    }

    /// The members that say whose line it is.
    fn task(&mut self, task: &Task) {
        self.member("pid", Piece::Unsigned(task.pid.into()));
        self.member("tid", Piece::Unsigned(task.tid.into()));
        self.add(Piece::Member("comm"));
        self.bytes(task.name(), false);
    }

    /// An array of words. One that is cut ends as every such array does.
    fn command_line(&mut self, line: &CommandLine) {
        let words = line.bytes.split_inclusive(|byte| *byte == 0).map(Some);
        self.array(words.chain(line.is_cut.then_some(None)), |out, word| match word {
            Some([whole @ .., 0]) => out.bytes(whole, false),
            Some(cut) => out.bytes(cut, true),
            None => out.object(|out| out.field("truncated", Piece::Bool(true))),
        });
    }

    /// An address, with as much as is known of what is there.
    fn place(&mut self, place: &NamedAddress) {
        self.object(|out| {
            out.field("address", Piece::Hex(place.address));
            if !place.symbol.is_empty() {
                out.add(Piece::Field("symbol"));
                out.bytes(place.symbol, false);
                if !place.is_inlined && !place.is_python {
                    out.field("symbol_offset", Piece::Unsigned(place.symbol_offset));
                }
            }
            if !place.module.is_empty() {
                out.add(Piece::Field("module"));
                out.bytes(place.module, false);
            }
            if place.module_offset != place.address {
                out.field("module_offset", Piece::Unsigned(place.module_offset));
            }
            if !place.file.is_empty() {
                out.add(Piece::Field("file"));
                out.bytes(place.file, false);
            }
            if place.line != 0 {
                out.field("line", Piece::Unsigned(place.line.into()));
            }
            if place.is_inlined {
                out.field("inlined", Piece::Bool(true));
            }
            if place.is_python {
                out.field("language", Piece::Plain(b"python"));
            }
        });
    }

    /// One of an event's `fields`.
    fn event_field(&mut self, name: &str, value: FieldValue) {
        self.add(Piece::Key(name));
        match value {
            FieldValue::Signed(number) => self.add(Piece::Signed(number)),
            FieldValue::Unsigned(number) => self.add(Piece::Unsigned(number)),
            FieldValue::Address(address) | FieldValue::Function(NamedAddress { address, .. }) => {
                self.add(Piece::Hex(address));
            }
            FieldValue::Bytes { bytes, is_cut } => self.bytes(bytes, is_cut),
            FieldValue::Array(array) => self.array(array.iter(), |out, item| match item {
                Value::Signed(number) => out.add(Piece::Signed(number)),
                other => out.add(Piece::Unsigned(other.as_u64().unwrap_or(0))),
            }),
            FieldValue::Unreadable(address) => {
                self.object(|out| out.field("address", Piece::Hex(address)));
            }
            FieldValue::Missing => self.add(Piece::Null),
        }
    }

    /// The first line. What is not known is null.
    fn start(&mut self, [time, host, kernel, arch]: [Option<&str>; 4]) {
        self.add(Piece::Line("start"));
        self.member("version", Piece::Unsigned(FORMAT_VERSION));
        for (key, text) in [("time", time), ("host", host), ("kernel", kernel), ("arch", arch)] {
            self.member(key, text.map_or(Piece::Null, Piece::Text));
        }
    }
}
