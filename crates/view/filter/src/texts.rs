//! Collects the texts within an argument.

use std::fmt;

use sysbeam_abi::{Field, FileSource, Name, names};
use sysbeam_decode::{
    Bracket, Descriptor, Detail, Dialect, FlagPart, Invocation, Outcome, Quoted, Radix, Session,
    Timing, Visitor, Walker,
};
use sysbeam_text::Glob;

use crate::data::DataPlaces;

/// Whatever was captured is looked at.
const EVERYTHING: u64 = 1 << 30;
/// The buffers of one vector are one stream of bytes.
const PIECE_OF_VECTOR: &str = "iov_base";

#[derive(Default)]
pub struct Text {
    pub bytes: Vec<u8>,
    pub lacks_start: bool,
    pub is_cut: bool,
    pub is_path: bool,
    /// It repeats the pieces of a vector as one.
    pub is_joined: bool,
}

/// An argument's strings, buffers and descriptors' names.
#[derive(Default)]
pub struct Texts<'a> {
    pub all: Vec<Text>,
    /// Their numbers and, where known, their names.
    pub descriptors: Vec<(u32, Option<Vec<u8>>)>,
    /// Some were not captured, or not yet.
    pub is_partial: bool,
    has_unreadable: bool,
    has_unnamed: bool,
    /// The whole argument shows as an address.
    is_address: bool,
    /// Set if only the data is wanted.
    data: Option<&'a DataPlaces>,
    depth: usize,
    /// The depth of the buffer that the walk is in.
    data_depth: Option<usize>,
    is_in_piece: bool,
    /// The pieces of the current vector so far.
    joined: Option<Text>,
}

/// Whether one of the answers is yes, if that can be told.
pub fn any_holds(answers: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut outcome = Some(false);
    for answer in answers {
        match answer {
            Some(true) => return answer,
            Some(false) => {}
            None => outcome = None,
        }
    }
    outcome
}

pub fn failed_with(call: &Invocation, error: &str) -> bool {
    matches!(call.outcome, Outcome::Failed(number) if names::errno(number).is_some_and(|it| it.name == error))
}

/// Whether the call works on an open file whose name was not captured, as in perf's recordings.
pub fn lacks_a_name(call: &Invocation) -> bool {
    let is_unnamed = |source| {
        let FileSource::Register(index) = source else { return false };
        let number = call.registers[index] as i32;
        number >= 0 && call.at_entry.descriptor(number).is_none()
    };
    call.call.files().into_iter().flatten().any(is_unnamed) && !failed_with(call, "EBADF")
}

/// An argument as a number, if this call has it at all.
pub fn number(call: &Invocation, session: &Session, field: &Field) -> Option<u64> {
    let mut unused = Texts::default();
    let mut walker = Walker::new(call, session, Detail::with_limit(0), &mut unused);
    walker.has(field).then(|| walker.number(field))?
}

impl Text {
    /// One that holds a descriptor's name.
    pub fn of_name(name: &[u8]) -> Text {
        let end = name.strip_prefix(b"...").filter(|end| end.starts_with(b"/"));
        Text { bytes: end.unwrap_or(name).into(), lacks_start: end.is_some(), ..Text::default() }
    }

    /// Whether it matches, if that can be told.
    pub fn matches(&self, pattern: &Glob) -> Option<bool> {
        match (self.lacks_start, self.is_cut) {
            (false, false) => Some(pattern.matches(&self.bytes)),
            (false, true) => pattern.matches_cut(&self.bytes),
            (true, false) => pattern.matches_end(&self.bytes),
            (true, true) => None,
        }
    }
}

impl<'a> Texts<'a> {
    /// With `data`, only the bytes that are read or written.
    pub fn of(
        call: &Invocation,
        session: &Session,
        field: &Field,
        data: Option<&'a DataPlaces>,
    ) -> Texts<'a> {
        let data_depth = data.is_none_or(|places| places.is_whole).then_some(0);
        let mut texts = Texts { data, data_depth, ..Texts::default() };
        let detail = Detail { verbose: true, ..Detail::with_limit(EVERYTHING) };
        let mut walker = Walker::new(call, session, detail, &mut texts);
        let is_early = call.outcome == Outcome::Pending && walker.timing(field) != Timing::Entry;
        if !is_early && walker.has(field) {
            walker.argument(field);
        }
        texts.is_partial |= is_early
            || call.outcome == Outcome::Pending && call.is_incomplete()
            // Where the kernel has found no memory either, there is no text.
            || texts.has_unreadable && !failed_with(call, "EFAULT")
            // A request's buffer is not always read when it is submitted.
            || texts.is_address && call.call.is_request()
            || texts.has_unnamed && lacks_a_name(call);
        texts
    }

    /// All that the arguments are known to hold so far.
    pub fn of_all_arguments(call: &Invocation, session: &Session) -> Texts<'a> {
        let mut texts = Texts { data_depth: Some(0), ..Texts::default() };
        let detail = Detail { verbose: true, ..Detail::with_limit(EVERYTHING) };
        let mut walker = Walker::new(call, session, detail, &mut texts);
        for field in call.call.arguments.shown_fields() {
            if walker.has(field) {
                walker.argument(field);
            }
        }
        texts
    }

    /// Whether one of them matches, if that can be told.
    pub fn matches(&self, pattern: &Glob) -> Option<bool> {
        let of_missing = (!self.is_partial).then_some(false);
        any_holds(self.all.iter().map(|text| text.matches(pattern)).chain([of_missing]))
    }

    fn add(&mut self, text: Text) {
        if self.data_depth.is_some() {
            self.all.push(text);
        }
    }

    /// Nothing can be joined to what comes before a gap.
    fn leave_gap(&mut self) {
        self.joined.iter_mut().for_each(|joined| joined.is_cut = true);
    }
}

impl Visitor for Texts<'_> {
    fn dialect(&self) -> Dialect {
        Dialect::Structured
    }

    fn bytes(&mut self, Quoted { bytes, cut, is_path, .. }: Quoted) {
        if self.is_in_piece && self.data_depth == Some(self.depth) {
            let joined = self.joined.get_or_insert_default();
            if !joined.is_cut {
                joined.bytes.extend_from_slice(bytes);
                joined.is_cut = cut;
            }
        }
        self.add(Text {
            bytes: bytes.into(),
            lacks_start: false,
            is_cut: cut,
            is_path,
            is_joined: false,
        });
    }

    fn descriptor(&mut self, number: i32, _: bool, name: Option<&Descriptor>) {
        if let Ok(number) = number.try_into() {
            self.descriptors.push((number, name.map(|it| it.name.clone())));
        }
        let Some(descriptor) = name else { return self.has_unnamed |= number >= 0 };
        let mut label = Vec::new();
        descriptor.write_label(&mut label);
        self.add(Text::of_name(&label));
    }

    fn word(&mut self, text: fmt::Arguments) {
        self.add(Text { bytes: text.to_string().into(), ..Text::default() });
    }

    fn unreadable(&mut self, address: u64) {
        self.has_unreadable |= address != 0;
        self.leave_gap();
    }

    fn address(&mut self, address: u64) {
        self.is_address |= address != 0 && self.depth == 0;
    }

    fn ellipsis(&mut self) {
        self.is_partial = true;
        self.leave_gap();
    }

    fn open(&mut self, _: Bracket) {
        self.depth += 1;
    }

    fn close(&mut self, bracket: Bracket) {
        self.depth = self.depth.saturating_sub(1);
        self.data_depth.take_if(|depth| *depth > self.depth);
        if bracket == Bracket::Array {
            self.all.extend(self.joined.take().map(|it| Text { is_joined: true, ..it }));
        }
    }

    fn field(&mut self, name: &str) {
        if let Some(places) = self.data
            && self.data_depth.is_none_or(|depth| depth == self.depth)
        {
            self.data_depth = places.fields.contains(&name).then_some(self.depth);
            self.is_in_piece = name == PIECE_OF_VECTOR;
        }
    }

    fn item(&mut self) {}
    fn arrow(&mut self) {}
    fn signed(&mut self, _: i64) {}
    fn unsigned(&mut self, _: u64, _: Radix) {}
    fn constant(&mut self, _: Name, _: u64, _: Radix) {}
    fn unknown(&mut self, _: u64, _: &str) {}
    fn flags(&mut self, _: u64, _: Radix, _: &[FlagPart]) {}
    fn pid(&mut self, _: i32) {}
    fn syntax(&mut self, _: &str) {}
    fn comment(&mut self, _: fmt::Arguments) {}
}
