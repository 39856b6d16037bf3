//! Writes values as text.

use std::fmt;
use std::io::Write;

use sysbeam_abi::Name;
use sysbeam_decode::{Bracket, Descriptor, Dialect, FlagPart, Quoted, Radix, Visitor};
use sysbeam_text::{Escapes, escape};

use super::label::put_label;
use super::{ConstantStyle, Role, TextStyle};
use crate::buffer::Put;

/// Writes what follows a process id.
pub type PidNotes<'a> = &'a dyn Fn(&mut Vec<u8>, i32);

/// The visitor that writes text.
pub struct TextValues<'a> {
    out: &'a mut Vec<u8>,
    style: &'a TextStyle,
    /// Nothing has been written since the innermost bracket opened.
    is_first: bool,
    in_set: bool,
    /// The style's own, but `Names` within the comment after a number.
    constants: ConstantStyle,
    /// How many `begin_names` are open, counted from the one that opened a comment.
    depth_in_comment: u8,
    pub after_pid: Option<PidNotes<'a>>,
}

impl<'a> TextValues<'a> {
    pub fn new(out: &'a mut Vec<u8>, style: &'a TextStyle) -> Self {
        TextValues {
            out,
            style,
            is_first: true,
            in_set: false,
            constants: style.constants,
            depth_in_comment: 0,
            after_pid: None,
        }
    }

    fn is_perf(&self) -> bool {
        self.style.dialect == Dialect::Perf
    }

    #[inline(always)]
    fn color(&mut self, role: Role) {
        self.style.color(self.out, role);
    }

    #[inline(always)]
    fn put(&mut self, role: Role, text: &str) {
        self.color(role);
        self.out.put(text);
    }

    fn name(&mut self, name: Name) {
        self.color(Role::Constant);
        self.out.put_short(if self.is_perf() && !self.style.keeps_prefixes {
            name.short
        } else {
            name.full
        });
    }

    /// Writes a value by its names, by its number, or both, as the style has it.
    fn symbolic(&mut self, value: u64, radix: Radix, names: impl FnOnce(&mut Self)) {
        if self.constants == ConstantStyle::Names {
            return names(self);
        }
        // A formatter may have asked for this style within a comment.
        let outer = std::mem::take(&mut self.depth_in_comment);
        if self.begin_names(value, radix) {
            names(self);
            self.end_names();
        }
        self.depth_in_comment = outer;
    }

    fn is_in_comment(&self) -> bool {
        self.depth_in_comment > 0
    }

    fn terms(&mut self, parts: &[FlagPart]) {
        if parts.is_empty() {
            self.put(Role::Value, "0");
        }
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                self.put(Role::Punctuation, "|");
            }
            match *part {
                FlagPart::Name(name) => self.name(name),
                FlagPart::Number(number, radix) => self.unsigned(number, radix),
                FlagPart::Unknown(number, hint) => self.unknown(number, hint),
                FlagPart::Shifted(number, shift) => self.word(format_args!("{number}<<{shift}")),
            }
        }
    }
}

impl Visitor for TextValues<'_> {
    fn dialect(&self) -> Dialect {
        self.style.dialect
    }

    fn open(&mut self, bracket: Bracket) {
        self.color(Role::Punctuation);
        self.out.put_short(match bracket {
            Bracket::Struct => "{",
            Bracket::Change => "",
            _ => "[",
        });
        (self.is_first, self.in_set) = (true, bracket == Bracket::Set);
    }

    fn close(&mut self, bracket: Bracket) {
        self.color(Role::Punctuation);
        self.out.put_short(match bracket {
            Bracket::Struct => "}",
            Bracket::Change => "",
            _ => "]",
        });
        (self.is_first, self.in_set) = (false, false);
    }

    fn field(&mut self, name: &str) {
        self.item();
        self.label(name);
    }

    #[inline]
    fn label(&mut self, name: &str) {
        self.color(Role::ArgumentName);
        self.out.put_short(name);
        self.color(Role::Punctuation);
        if self.is_perf() { self.out.put(": ") } else { self.out.push(b'=') }
    }

    #[inline]
    fn item(&mut self) {
        if !std::mem::replace(&mut self.is_first, false) {
            self.color(Role::Punctuation);
            if self.in_set { self.out.push(b' ') } else { self.out.put(", ") }
        }
    }

    fn arrow(&mut self) {
        self.color(Role::Punctuation);
        self.out.put(" => ");
    }

    fn ellipsis(&mut self) {
        self.item();
        self.put(Role::Punctuation, "...");
    }

    fn signed(&mut self, value: i64) {
        self.color(Role::Value);
        self.out.put_signed(value);
    }

    fn unsigned(&mut self, value: u64, radix: Radix) {
        self.color(Role::Value);
        match radix {
            Radix::Decimal => self.out.put_unsigned(value),
            Radix::Hex => self.out.put_hex(value),
            Radix::Octal => self.out.put_octal(value),
        }
    }

    fn address(&mut self, address: u64) {
        self.color(Role::Value);
        if address == 0 { self.out.put("NULL") } else { self.out.put_hex(address) }
    }

    fn unreadable(&mut self, address: u64) {
        self.address(address);
    }

    fn bytes(&mut self, quoted: Quoted) {
        self.color(Role::Value);
        self.out.push(b'"');
        escape(
            self.out,
            quoted.bytes,
            if quoted.binary { Escapes::AllHex } else { self.style.escapes },
            &[],
        );
        if quoted.cut { self.out.put("\"...") } else { self.out.push(b'"') }
    }

    fn constant(&mut self, name: Name, value: u64, radix: Radix) {
        self.symbolic(value, radix, |values| values.name(name));
    }

    fn notation(&mut self, value: u64, radix: Radix, text: fmt::Arguments) {
        match self.constants {
            ConstantStyle::Names => return self.word(text),
            _ => self.unsigned(value, radix),
        }
        if self.constants == ConstantStyle::Both {
            self.comment(text);
        }
    }

    fn constant_style(&self) -> ConstantStyle {
        self.constants
    }

    #[inline]
    fn begin_names(&mut self, value: u64, radix: Radix) -> bool {
        match (self.constants, radix) {
            (ConstantStyle::Names, _) => {
                self.depth_in_comment += u8::from(self.is_in_comment());
                return true;
            }
            (_, Radix::Decimal) => self.signed(value as i64),
            _ => self.unsigned(value, radix),
        }
        if self.constants == ConstantStyle::Numbers {
            return false;
        }
        self.put(Role::Comment, " /* ");
        (self.constants, self.depth_in_comment) = (ConstantStyle::Names, 1);
        true
    }

    #[inline]
    fn end_names(&mut self) {
        if self.depth_in_comment == 1 {
            self.constants = ConstantStyle::Both;
            self.put(Role::Comment, " */");
        }
        self.depth_in_comment = self.depth_in_comment.saturating_sub(1);
    }

    fn set_constant_style(&mut self, style: ConstantStyle) -> ConstantStyle {
        std::mem::replace(&mut self.constants, style)
    }

    fn unknown(&mut self, value: u64, hint: &str) {
        self.color(Role::Value);
        self.out.put_hex(value);
        if !self.is_perf() && self.constants != ConstantStyle::Numbers {
            self.color(Role::Comment);
            let _ = write!(self.out, " /* {hint} */");
        }
    }

    fn flags(&mut self, value: u64, radix: Radix, parts: &[FlagPart]) {
        match parts {
            [FlagPart::Number(_, Radix::Octal)] => {
                self.symbolic(value, radix, |it| it.terms(parts))
            }
            [] | [FlagPart::Number(..) | FlagPart::Unknown(..)] => self.terms(parts),
            _ => self.symbolic(value, radix, |values| values.terms(parts)),
        }
    }

    fn descriptor(&mut self, number: i32, is_cwd: bool, name: Option<&Descriptor>) {
        if is_cwd {
            self.constant(
                Name { full: "AT_FDCWD", short: "CWD" },
                i64::from(number) as u64,
                Radix::Decimal,
            );
        } else {
            self.signed(number.into());
        }
        if let Some(descriptor) =
            name.filter(|_| self.style.names_descriptors && !(is_cwd && self.is_perf()))
        {
            self.color(Role::Value);
            put_label(self.out, descriptor, self.style);
        }
    }

    fn interface(&mut self, index: u32, name: &[u8]) {
        if self.is_perf() {
            self.unsigned(index.into(), Radix::Decimal);
            self.out.push(b'<');
            escape(self.out, name, self.style.escapes, b"<>");
            return self.out.push(b'>');
        }
        self.symbolic(index.into(), Radix::Decimal, |values| {
            values.syntax("if_nametoindex(");
            values.bytes(Quoted::whole(name));
            values.syntax(")");
        });
    }

    fn pid(&mut self, pid: i32) {
        self.signed(pid.into());
        if let Some(notes) = self.after_pid {
            notes(self.out, pid);
        }
    }

    fn word(&mut self, text: fmt::Arguments) {
        self.color(Role::Value);
        let _ = self.out.write_fmt(text);
    }

    fn syntax(&mut self, mut text: &str) {
        if self.style.pen.is_some()
            && let Some(bracket) = text.find('(')
        {
            self.put(Role::Function, &text[..bracket]);
            text = &text[bracket..];
        }
        self.color(Role::Punctuation);
        self.out.put_short(text);
    }

    fn comment(&mut self, text: fmt::Arguments) {
        // Comments do not nest.
        if !self.is_in_comment() {
            self.color(Role::Comment);
            let _ = write!(self.out, " /* {text} */");
        }
    }
}
