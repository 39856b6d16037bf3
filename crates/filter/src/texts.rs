//! Collects the texts within an argument.

use std::fmt;

use sysbeam_abi::{Field, Name};
use sysbeam_decode::{
    Bracket, Descriptor, Detail, Dialect, FlagPart, Invocation, Outcome, Quoted, Radix, Session,
    Timing, Visitor, Walker,
};

use crate::Pattern;

/// Whatever was captured is looked at.
const EVERYTHING: u64 = 1 << 30;

pub struct Text {
    pub bytes: Vec<u8>,
    pub is_cut: bool,
    pub is_path: bool,
}

/// An argument's strings, buffers and descriptors' names.
#[derive(Default)]
pub struct Texts {
    pub all: Vec<Text>,
    /// Some were not captured, or not yet.
    is_partial: bool,
}

/// An argument as a number, if this call has it at all.
pub fn number(call: &Invocation, session: &Session, field: &Field) -> Option<u64> {
    let mut unused = Texts::default();
    let mut walker = Walker::new(call, session, Detail::with_limit(0), &mut unused);
    walker.has(field).then(|| walker.number(field))?
}

impl Texts {
    pub fn of(call: &Invocation, session: &Session, field: &Field) -> Texts {
        let mut texts = Texts::default();
        let mut walker = Walker::new(call, session, Detail::with_limit(EVERYTHING), &mut texts);
        let is_early = call.outcome == Outcome::Pending && walker.timing(field) != Timing::Entry;
        if !is_early && walker.has(field) {
            walker.argument(field);
        }
        texts.is_partial |= is_early || call.outcome == Outcome::Pending && call.is_incomplete();
        texts
    }

    /// Whether one of them matches, if that can be told.
    pub fn matches(&self, pattern: &Pattern) -> Option<bool> {
        let mut outcome = (!self.is_partial).then_some(false);
        for Text { bytes, is_cut, .. } in &self.all {
            match if *is_cut { pattern.matches_cut(bytes) } else { Some(pattern.matches(bytes)) } {
                Some(true) => return Some(true),
                Some(false) => {}
                None => outcome = None,
            }
        }
        outcome
    }
}

impl Visitor for Texts {
    fn dialect(&self) -> Dialect {
        Dialect::Structured
    }

    fn bytes(&mut self, quoted: Quoted) {
        self.all.push(Text {
            bytes: quoted.bytes.into(),
            is_cut: quoted.cut,
            is_path: quoted.is_path,
        });
    }

    fn descriptor(&mut self, _: i32, _: bool, name: Option<&Descriptor>) {
        let Some(descriptor) = name else { return };
        let mut bytes = Vec::new();
        descriptor.write_label(&mut bytes);
        self.all.push(Text { bytes, is_cut: false, is_path: false });
    }

    fn word(&mut self, text: fmt::Arguments) {
        self.all.push(Text { bytes: text.to_string().into(), is_cut: false, is_path: false });
    }

    fn unreadable(&mut self, address: u64) {
        self.is_partial |= address != 0;
    }

    fn ellipsis(&mut self) {
        self.is_partial = true;
    }

    fn open(&mut self, _: Bracket) {}
    fn close(&mut self, _: Bracket) {}
    fn field(&mut self, _: &str) {}
    fn item(&mut self) {}
    fn arrow(&mut self) {}
    fn signed(&mut self, _: i64) {}
    fn unsigned(&mut self, _: u64, _: Radix) {}
    fn address(&mut self, _: u64) {}
    fn constant(&mut self, _: Name, _: u64, _: Radix) {}
    fn unknown(&mut self, _: u64, _: &str) {}
    fn flags(&mut self, _: u64, _: Radix, _: &[FlagPart]) {}
    fn pid(&mut self, _: i32) {}
    fn syntax(&mut self, _: &str) {}
    fn comment(&mut self, _: fmt::Arguments) {}
}
