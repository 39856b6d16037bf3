//! The pieces in which a value reaches a sink, which decides how each is written.

use std::fmt;

use sysbeam_abi::Name;

use crate::Descriptor;

/// The notations that formatters may tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Strace,
    Perf,
    /// JSON and its like: no abbreviations and no C syntax.
    Structured,
}

/// How constants and flags are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ConstantStyle {
    /// `R_OK`
    #[default]
    Names,
    /// `0x4`
    Numbers,
    /// `0x4 /* R_OK */`
    Both,
}

/// Kinds of nesting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bracket {
    /// `{a=1, b=2}`, with `field` before each value.
    Struct,
    /// `[1, 2]`, with `item` before each value.
    Array,
    /// `[INT TERM]`, with `item` before each value.
    Set,
    /// `[1]`: one number behind a pointer.
    Boxed,
    /// `1 => 2`, with `arrow` between the two values.
    Change,
}

/// How a constant's number is written when names are not wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Radix {
    Decimal,
    Hex,
    Octal,
}

/// One of the terms in `A|B|0x40`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagPart {
    Name(Name),
    Number(u64, Radix),
    /// A number without a name, and a hint at its kind: `0x7 /* MAP_??? */`.
    Unknown(u64, &'static str),
    /// `21<<MAP_HUGE_SHIFT`
    Shifted(u64, &'static str),
}

/// Bytes from the traced program.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quoted<'a> {
    pub bytes: &'a [u8],
    /// There was more.
    pub cut: bool,
    /// Binary data, to be escaped throughout.
    pub binary: bool,
    pub is_path: bool,
}

impl<'a> Quoted<'a> {
    /// Text that is whole.
    pub fn whole(bytes: &'a [u8]) -> Self {
        Quoted { bytes, ..Quoted::default() }
    }
}

/// Writes values. Each method from `signed` to `word` is one whole value.
pub trait Visitor {
    fn dialect(&self) -> Dialect;

    fn open(&mut self, bracket: Bracket);
    fn close(&mut self, bracket: Bracket);
    /// Comes before each value in a structure.
    fn field(&mut self, name: &str);
    /// Comes before each value in an array or a set.
    fn item(&mut self);
    fn arrow(&mut self);
    /// Stands for the fields or items that are left out.
    fn ellipsis(&mut self);

    fn signed(&mut self, value: i64);
    fn unsigned(&mut self, value: u64, radix: Radix);
    /// A pointer that is not followed; 0 is `NULL`.
    fn address(&mut self, address: u64);
    /// A pointer whose target was not captured.
    fn unreadable(&mut self, address: u64);
    fn bytes(&mut self, quoted: Quoted);
    fn constant(&mut self, name: Name, value: u64, radix: Radix);
    /// A value of an enumeration that has no name, with a hint such as `SEEK_???`.
    fn unknown(&mut self, value: u64, hint: &str);
    /// `value` as its parts; there are none if it is zero and zero has no name.
    fn flags(&mut self, value: u64, radix: Radix, parts: &[FlagPart]);
    /// A descriptor, with its name if it had one. `is_cwd` is for `AT_FDCWD`.
    fn descriptor(&mut self, number: i32, is_cwd: bool, name: Option<&Descriptor>);
    fn pid(&mut self, pid: i32);
    /// Printable ASCII of the decoder's own making: bare in text, a string elsewhere.
    fn word(&mut self, text: fmt::Arguments);

    /// The index of a network interface whose name is known.
    fn interface(&mut self, index: u32, _name: &[u8]) {
        self.unsigned(index.into(), Radix::Decimal);
    }

    /// A number in another notation, such as `8192*1024`, unless plain numbers are wanted.
    fn notation(&mut self, _value: u64, _radix: Radix, text: fmt::Arguments) {
        self.word(text);
    }

    fn constant_style(&self) -> ConstantStyle {
        ConstantStyle::Names
    }

    /// Begins a number that is written in several pieces, such as `QCMD(Q_SYNC, USRQUOTA)`. Returns
    /// whether they are wanted; `end_names` then follows them.
    fn begin_names(&mut self, _value: u64, _radix: Radix) -> bool {
        true
    }

    fn end_names(&mut self) {}

    /// Changes the style of constants from here on, and returns what it was.
    fn set_constant_style(&mut self, style: ConstantStyle) -> ConstantStyle {
        style
    }

    /// An argument's name before its value. Only text shows it.
    fn label(&mut self, _name: &str) {}

    /// Decoration around values, such as `htons(`. Only text shows it.
    fn syntax(&mut self, text: &str);
    /// A remark after a value: `/* text */`. Only text shows it.
    fn comment(&mut self, text: fmt::Arguments);
}
