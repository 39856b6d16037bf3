//! Finds out which of a call's captured bytes some line can show, and as what.

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashSet;
use sysbeam_abi::Name;
use sysbeam_stream::layout::{PAYLOAD_OF_ENTRY, Payload};

use crate::walk::Moment;
use crate::{
    Bracket, Descriptor, Detail, Dialect, FlagPart, Invocation, Outcome, Quoted, Radix, Session,
    Timing, Visitor, Walker,
};

/// The fields whose text is a file's name or a socket's address.
const NAMING_FIELDS: [&str; 3] = ["d_name", "sun_path", "sa_data"];
/// Beyond any count or length that a call can return, and any limit that a reader would give.
const MANY: u64 = i32::MAX as u64;
const EINVAL: u32 = 22;

/// What a byte is needed for. Of two uses, the later one here counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    None,
    /// It must be there, but its value does not matter.
    Present,
    Number,
    /// Text or data beyond the limit of a copy.
    Surplus,
    /// Text or data.
    Payload,
    Path,
}

/// What a walk has used, as places in our own memory.
#[derive(Default)]
pub(crate) struct Uses {
    places: Vec<(Range<usize>, Use)>,
    /// The last buffer that a formatter has asked for.
    buffer: Option<usize>,
    /// The bytes of each text that a copy keeps, if it is to have fewer than its original.
    limit: Option<usize>,
    /// The indexes of the network interfaces whose names show.
    interfaces: FxHashSet<u32>,
    /// A description shows something else in strace's style.
    pub depends_on_style: bool,
}

fn place_of(bytes: &[u8]) -> Range<usize> {
    bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len()
}

impl Uses {
    pub fn add(&mut self, bytes: &[u8], used: Use) {
        self.places.push((place_of(bytes), used));
    }

    /// All of a buffer counts as shown, unless a part of it is quoted next.
    pub fn add_buffer(&mut self, bytes: &[u8]) {
        self.buffer = Some(self.places.len());
        self.add(bytes, Use::Number);
    }

    fn add_quote(&mut self, quoted: Quoted, used: Use) {
        let place = place_of(quoted.bytes);
        if let Some((buffer, whole)) = self.buffer.take().map(|index| &mut self.places[index])
            && buffer.contains(&place.start)
        {
            *whole = Use::Present;
        }
        if let Some(limit) = self
            .limit
            .filter(|it| used == Use::Payload && place.len() + usize::from(quoted.cut) > *it)
        {
            let cut = place.start + limit;
            return self
                .places
                .extend([(place.start..cut, used), (cut..place.end + 1, Use::Surplus)]);
        }
        // The byte after it tells whether a string ends here.
        let next = if quoted.cut { used } else { Use::Present };
        self.places.extend([(place.start..place.end + 1, next), (place, used)]);
    }
}

/// A visitor that sees every field, and notes only what is quoted.
struct Onlooker<'a> {
    uses: &'a RefCell<Uses>,
    is_in_name: bool,
    dialect: Dialect,
}

impl Visitor for Onlooker<'_> {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn field(&mut self, name: &str) {
        self.is_in_name = NAMING_FIELDS.contains(&name);
    }

    fn bytes(&mut self, quoted: Quoted) {
        let is_path = std::mem::take(&mut self.is_in_name) || quoted.is_path;
        self.uses.borrow_mut().add_quote(quoted, if is_path { Use::Path } else { Use::Payload });
    }

    fn interface(&mut self, index: u32, _: &[u8]) {
        self.uses.borrow_mut().interfaces.insert(index);
    }

    fn close(&mut self, _: Bracket) {
        self.is_in_name = false;
    }

    fn open(&mut self, _: Bracket) {}
    fn item(&mut self) {}
    fn arrow(&mut self) {}
    fn ellipsis(&mut self) {}
    fn signed(&mut self, _: i64) {}
    fn unsigned(&mut self, _: u64, _: Radix) {}
    fn address(&mut self, _: u64) {}
    fn unreadable(&mut self, _: u64) {}
    fn constant(&mut self, _: Name, _: u64, _: Radix) {}
    fn unknown(&mut self, _: u64, _: &str) {}
    fn flags(&mut self, _: u64, _: Radix, _: &[FlagPart]) {}
    fn descriptor(&mut self, _: i32, _: bool, _: Option<&Descriptor>) {}
    fn pid(&mut self, _: i32) {}
    fn word(&mut self, _: fmt::Arguments) {}
    fn syntax(&mut self, _: &str) {}
    fn comment(&mut self, _: fmt::Arguments) {}
}

/// The uses of a program's memory, by address, since pieces of it may have been captured twice.
#[derive(Default)]
struct Spans {
    spans: Vec<(Range<u64>, Use)>,
    /// For each span, the furthest end up to it.
    reach: Vec<u64>,
    /// Every byte that no use shows is zero already.
    is_clean: bool,
}

impl Spans {
    fn sort(&mut self) {
        self.spans.sort_unstable_by_key(|(span, _)| span.start);
        self.reach.clear();
        self.reach.extend(self.spans.iter().scan(0, |most, (span, _)| {
            *most = span.end.max(*most);
            Some(*most)
        }));
    }

    fn touching(&self, start: u64, length: usize) -> impl Iterator<Item = (Range<usize>, Use)> {
        let end = start.saturating_add(length as u64);
        let first = self.reach.partition_point(|&reach| reach <= start);
        let near = self.spans[first..].iter().take_while(move |(span, _)| span.start < end);
        let offset = move |address: u64| (address.clamp(start, end) - start) as usize;
        near.map(move |(span, used)| (offset(span.start)..offset(span.end), *used))
    }

    /// Whether one use shows all of a piece, as with most buffers and strings.
    fn show_all(&self, start: u64, length: usize, is_wanted: impl Fn(Use) -> bool) -> bool {
        self.touching(start, length).any(|(span, used)| span.len() == length && is_wanted(used))
    }

    fn fill(&self, start: u64, length: usize, uses: &mut Vec<Use>) {
        uses.clear();
        uses.resize(length, Use::None);
        for (span, used) in self.touching(start, length) {
            uses[span].iter_mut().for_each(|known| *known = used.max(*known));
        }
    }
}

/// The uses of one record's memory. It is kept from record to record, so it rarely allocates.
#[derive(Default)]
pub(super) struct Survey {
    withholds_payloads: bool,
    uses: RefCell<Uses>,
    /// At the entry, and at the exit.
    spans: [Spans; 2],
    bytes: Vec<Use>,
}

impl Survey {
    pub fn set_limit(&mut self, limit: Option<usize>) {
        self.uses.get_mut().limit = limit;
    }

    pub fn begin(&mut self, withholds_payloads: bool) {
        self.withholds_payloads = withholds_payloads;
        self.uses.get_mut().interfaces.clear();
        for spans in &mut self.spans {
            spans.spans.clear();
            spans.reach.clear();
            spans.is_clean = false;
        }
    }

    /// An entry is stored before its outcome is known, so it keeps what any outcome would show.
    pub fn entry(&mut self, call: &mut Invocation, session: &Session) {
        if call.at_entry.pieces().next().is_none()
            || self.walk_in_each_detail(call, &[Moment::Entry], session)
        {
            return;
        }
        let onlooker =
            &mut Onlooker { uses: &self.uses, is_in_name: false, dialect: Dialect::Structured };
        let mut walker = Walker::new(call, session, Detail::with_limit(0), onlooker);
        if call.call.arguments.shown_fields().all(|field| walker.timing(field) == Timing::Entry) {
            return;
        }
        // What the call changes is compared with the entry only if the exit has it too.
        call.at_exit.clone_from(&call.at_entry);
        for outcome in [Outcome::Returned(MANY), Outcome::Failed(EINVAL)] {
            call.outcome = outcome;
            if self.walk_in_each_detail(call, &[Moment::Entry], session) {
                break;
            }
        }
        call.outcome = Outcome::Pending;
        call.at_exit.clear();
    }

    pub fn exit(
        &mut self,
        call: &mut Invocation,
        outcome: Outcome,
        completes_entry: bool,
        session: &Session,
    ) {
        call.outcome = outcome;
        if completes_entry {
            self.walk_in_each_detail(call, &[Moment::Entry, Moment::Exit], session);
        } else if call.at_exit.pieces().next().is_some() {
            self.walk_in_each_detail(call, &[Moment::Exit], session);
        }
    }

    /// Returns true, and walks no more, once nothing is left that would be cleared.
    fn walk_in_each_detail(
        &mut self,
        call: &Invocation,
        moments: &[Moment],
        session: &Session,
    ) -> bool {
        // The fullest detail may ask for more than was captured, and then shows only an address.
        let fullest = Detail { verbose: true, ..Detail::with_limit(MANY) };
        [fullest, Detail::with_limit(session.string_limit)].into_iter().any(|detail| {
            self.walk(call, session, detail);
            moments.iter().fold(true, |all, &moment| self.collect(call, moment) & all)
        })
    }

    fn walk(&mut self, call: &Invocation, session: &Session, detail: Detail) {
        let uses = self.uses.get_mut();
        (uses.buffer, uses.depends_on_style) = (None, false);
        uses.places.clear();
        if let Some((register, size)) = call.call.inner.and_then(|inner| inner.reads) {
            uses.add(call.at_entry.read(call.registers[register], size), Use::Number);
        }
        self.walk_in(Dialect::Structured, call, session, detail);
        if std::mem::take(&mut self.uses.get_mut().depends_on_style) {
            self.walk_in(Dialect::Strace, call, session, detail);
        }
    }

    fn walk_in(&self, dialect: Dialect, call: &Invocation, session: &Session, detail: Detail) {
        let is_in_name = call.call.name == "getcwd";
        let onlooker = &mut Onlooker { uses: &self.uses, is_in_name, dialect };
        let mut walker = Walker::new(call, session, detail, onlooker).noting(&self.uses);
        for field in call.call.arguments.shown_fields() {
            walker.list_argument(field, true, false);
        }
        walker.result();
        for note in &call.call.notes {
            if walker.has_note(note) {
                walker.note(note);
            }
        }
    }

    /// Adds the last walk's uses of one snapshot. Returns whether all its other bytes are zero.
    fn collect(&mut self, call: &Invocation, moment: Moment) -> bool {
        let snapshot = if moment == Moment::Entry { &call.at_entry } else { &call.at_exit };
        let spans = &mut self.spans[moment as usize];
        for (place, used) in &self.uses.get_mut().places {
            let Some(start) = snapshot.address_of(place.start) else { continue };
            spans.spans.push((start..start.saturating_add(place.len() as u64), *used));
        }
        spans.sort();
        spans.is_clean = snapshot.pieces().all(|(address, bytes)| {
            spans.show_all(address, bytes.len(), |used| used > Use::Present) || {
                spans.fill(address, bytes.len(), &mut self.bytes);
                bytes.iter().zip(&self.bytes).all(|(&byte, &used)| byte == 0 || used > Use::Present)
            }
        });
        spans.is_clean
    }

    fn spans_of(&self, moment: Moment, head: &Payload) -> &Spans {
        let is_late = head.flags & PAYLOAD_OF_ENTRY != 0;
        &self.spans[if is_late { Moment::Entry } else { moment } as usize]
    }

    /// Whether a payload is known to stay as it is. With `cuts`, unused bytes are left out.
    pub fn keeps_all(&self, moment: Moment, head: &Payload, cuts: bool) -> bool {
        let keeps_data = !self.withholds_payloads && self.uses.borrow().limit.is_none();
        let stays = |used| used == Use::Path || used > Use::Present && keeps_data;
        let spans = self.spans_of(moment, head);
        spans.is_clean && keeps_data && !cuts || spans.show_all(head.key, head.size as usize, stays)
    }

    pub fn keeps_interface(&self, index: u32) -> bool {
        !self.withholds_payloads && self.uses.borrow().interfaces.contains(&index)
    }

    /// The use of each byte of a payload.
    pub fn uses_of(&self, moment: Moment, head: &Payload, uses: &mut Vec<Use>) {
        self.spans_of(moment, head).fill(head.key, head.size as usize, uses);
    }

    /// Clears the parts of a `siginfo`'s union that its signal and code do not use.
    pub fn clear_signal_info(&mut self, info: &mut [u8], session: &Session) {
        self.begin(false);
        *self.uses.get_mut() = Uses { limit: self.uses.get_mut().limit, ..Uses::default() };
        let (holder, value) = Walker::holding_signal_info(info);
        let onlooker =
            &mut Onlooker { uses: &self.uses, is_in_name: false, dialect: Dialect::Structured };
        Walker::new(&holder, session, Detail::with_limit(MANY), onlooker)
            .noting(&self.uses)
            .show(value);
        self.collect(&holder, Moment::Entry);
        self.spans[Moment::Entry as usize].fill(value.address(), info.len(), &mut self.bytes);
        let unused = info.iter_mut().zip(&self.bytes).filter(|(_, used)| **used <= Use::Present);
        unused.for_each(|(byte, _)| *byte = 0);
    }
}
