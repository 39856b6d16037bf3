//! Samples, and the ids that end the kernel's other records.

use crate::attr::{flag, read, sample};
use crate::wire::{Cursor, Wire};
use crate::{Attr, Mode};

/// Who, when and where.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub pid: u32,
    pub tid: u32,
    /// Nanoseconds on the recording's clock.
    pub time: u64,
    pub cpu: u32,
}

/// The parts that a trailer can have, each a word.
const TRAILER: u64 =
    sample::TID | sample::TIME | sample::ID | sample::STREAM_ID | sample::CPU | sample::IDENTIFIER;

#[inline]
fn word_or(cursor: &mut Cursor<'_>, present: bool, absent: u64) -> Option<u64> {
    if present { cursor.u64() } else { Some(absent) }
}

#[inline]
fn pair(cursor: &mut Cursor<'_>, present: bool) -> Option<(u32, u32)> {
    if present { cursor.u32().zip(cursor.u32()) } else { Some((u32::MAX, u32::MAX)) }
}

impl Origin {
    /// The values of the parts that an event does not record.
    pub const UNKNOWN: Origin = Origin { pid: u32::MAX, tid: u32::MAX, time: 0, cpu: u32::MAX };

    pub(crate) fn parse_trailer(mut cursor: Cursor<'_>, attr: &Attr) -> Option<Origin> {
        if !attr.has(flag::SAMPLE_ID_ALL) {
            return None;
        }
        let size = 8 * (attr.sample_type & TRAILER).count_ones() as usize;
        cursor.rest = &cursor.rest[cursor.rest.len().checked_sub(size)?..];
        let (pid, tid) = pair(&mut cursor, attr.samples(sample::TID))?;
        let time = word_or(&mut cursor, attr.samples(sample::TIME), 0)?;
        word_or(&mut cursor, attr.samples(sample::ID), 0)?;
        word_or(&mut cursor, attr.samples(sample::STREAM_ID), 0)?;
        let (cpu, _) = pair(&mut cursor, attr.samples(sample::CPU))?;
        Some(Origin { pid, tid, time, cpu })
    }

    pub(crate) fn put_trailer(&self, attr: &Attr, id: u64, out: &mut Vec<u8>) {
        let thread = u64::from(self.tid) << 32 | u64::from(self.pid);
        let words = [
            (sample::TID, thread),
            (sample::TIME, self.time),
            (sample::ID, id),
            (sample::STREAM_ID, id),
            (sample::CPU, self.cpu.into()),
            (sample::IDENTIFIER, id),
        ];
        for (part, word) in words {
            if attr.has(flag::SAMPLE_ID_ALL) && attr.samples(part) {
                word.put(out);
            }
        }
    }
}

/// A sample. The parts that its event does not record are zero or empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample<'a> {
    /// An index into [`Metadata::events`](crate::Metadata::events).
    pub event: usize,
    pub origin: Origin,
    pub mode: Mode,
    pub ip: u64,
    pub address: u64,
    /// How many occurrences it stands for.
    pub period: u64,
    pub counters: Counters<'a>,
    pub callchain: Callchain<'a>,
    /// Set if the user's frames follow in a [`Body::DeferredCallchain`](crate::Body) with this cookie.
    pub cookie: Option<u64>,
    /// For a tracepoint, the event as its format describes it.
    pub raw: &'a [u8],
    /// The parts after that, of which [`Sample::user_state`] reads some.
    pub rest: &'a [u8],
}

/// What `--call-graph dwarf` records of a thread in user mode.
#[derive(Clone, Copy, Debug)]
pub struct UserState<'a> {
    pub is_64_bit: bool,
    /// A word for each bit of the event's `sample_regs_user`.
    pub registers: &'a [u8],
    /// From the stack pointer upwards.
    pub stack: &'a [u8],
}

/// The bits of `branch_sample_type` that add to a sample's branch records.
const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;
const REGISTERS_OF_64_BITS: u64 = 2;

impl<'a> Sample<'a> {
    #[inline]
    pub(crate) fn time(mut cursor: Cursor<'a>, attr: &Attr) -> Option<u64> {
        let before = [sample::IDENTIFIER, sample::IP, sample::TID].map(|part| attr.samples(part));
        cursor.bytes(8 * before.into_iter().map(u64::from).sum::<u64>())?;
        word_or(&mut cursor, attr.samples(sample::TIME), 0)
    }

    /// Reads the parts of fixed size.
    #[inline(always)]
    pub(crate) fn parse_head(cursor: &mut Cursor<'a>, attr: &Attr) -> Option<Sample<'a>> {
        word_or(cursor, attr.samples(sample::IDENTIFIER), 0)?;
        let ip = word_or(cursor, attr.samples(sample::IP), 0)?;
        let (pid, tid) = pair(cursor, attr.samples(sample::TID))?;
        let time = word_or(cursor, attr.samples(sample::TIME), 0)?;
        let address = word_or(cursor, attr.samples(sample::ADDR), 0)?;
        word_or(cursor, attr.samples(sample::ID), 0)?;
        word_or(cursor, attr.samples(sample::STREAM_ID), 0)?;
        let (cpu, _) = pair(cursor, attr.samples(sample::CPU))?;
        let fixed_period = if attr.has(flag::FREQ) { 1 } else { attr.period };
        let period = word_or(cursor, attr.samples(sample::PERIOD), fixed_period)?;
        let origin = Origin { pid, tid, time, cpu };
        Some(Sample { origin, ip, address, period, ..Sample::default() })
    }

    #[inline]
    pub(crate) fn parse(mut cursor: Cursor<'a>, attr: &Attr) -> Option<Sample<'a>> {
        let mut sample = Sample::parse_head(&mut cursor, attr)?;
        if attr.samples(sample::READ) {
            sample.counters = Counters::parse(&mut cursor, attr.read_format)?;
        }
        if attr.samples(sample::CALLCHAIN) {
            sample.callchain = Callchain::parse(&mut cursor)?;
            if attr.has(flag::DEFER_CALLCHAIN) {
                sample.cookie = sample.callchain.take_cookie();
            }
        }
        if attr.samples(sample::RAW) {
            sample.raw = cursor.sized()?;
        }
        sample.rest = if cursor.big_endian { &[] } else { cursor.rest };
        Some(sample)
    }

    /// None if it has none, as a kernel thread's sample has not, or is from a big-endian machine.
    pub fn user_state(&self, attr: &Attr) -> Option<UserState<'a>> {
        let mut cursor = Cursor::new(self.rest, false);
        if attr.samples(sample::BRANCH_STACK) {
            let (count, has) = (cursor.u64()?, |bit| attr.branch_sample_type & bit != 0);
            word_or(&mut cursor, has(BRANCH_HW_INDEX), 0)?;
            cursor.bytes(count.checked_mul(if has(BRANCH_COUNTERS) { 32 } else { 24 })?)?;
        }
        let kind =
            word_or(&mut cursor, attr.samples(sample::REGS_USER), 0).filter(|it| *it != 0)?;
        let registers = cursor.bytes(8 * u64::from(attr.sample_regs_user.count_ones()))?;
        let size = word_or(&mut cursor, attr.samples(sample::STACK_USER), 0)?;
        let copy = cursor.bytes(size)?;
        let stack = copy.get(..word_or(&mut cursor, size != 0, 0)? as usize)?;
        Some(UserState { is_64_bit: kind == REGISTERS_OF_64_BITS, registers, stack })
    }
}

/// What an event, or each event of its group, had counted when a sample was taken.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters<'a> {
    /// Empty unless the counts come with their ids.
    entries: &'a [u8],
    entry_size: u8,
    id_offset: u8,
    big_endian: bool,
}

impl<'a> Counters<'a> {
    fn parse(cursor: &mut Cursor<'a>, format: u64) -> Option<Counters<'a>> {
        let size_of = |parts: u64| 8 * (format & parts).count_ones() as u8;
        let times = size_of(read::TOTAL_TIME_ENABLED | read::TOTAL_TIME_RUNNING);
        // A group has the times once, before its counts. A lone count has them before its id.
        let (count, id_offset) = match format & read::GROUP {
            0 => (1, 8 + times),
            _ => (cursor.u64()?, cursor.bytes(times.into()).and(Some(8))?),
        };
        let entry_size = id_offset + size_of(read::ID | read::LOST);
        let entries = cursor.bytes(count.checked_mul(entry_size.into())?)?;
        let entries = if format & read::ID != 0 { entries } else { &[] };
        Some(Counters { entries, entry_size, id_offset, big_endian: cursor.big_endian })
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Each counter's id and count.
    pub fn iter(&self) -> impl Iterator<Item = (u64, u64)> + use<'a> {
        let Counters { entries, entry_size, id_offset, big_endian } = *self;
        entries.chunks(entry_size.max(1).into()).filter_map(move |entry| {
            let word = |at: u8| Cursor::new(entry.get(at.into()..)?, big_endian).u64();
            word(id_offset).zip(word(0))
        })
    }
}

/// The addresses of a call chain, with the kernel's marks of context among them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Callchain<'a> {
    pub(crate) words: &'a [u8],
    big_endian: bool,
}

impl<'a> Callchain<'a> {
    /// The mark that kernel frames follow.
    pub const KERNEL: u64 = -128i64 as u64;
    /// The mark that user frames follow.
    pub const USER: u64 = -512i64 as u64;
    /// The mark that user frames follow which were taken only as the thread left the kernel.
    pub const USER_DEFERRED: u64 = -640i64 as u64;
    const FIRST_MARK: u64 = -4095i64 as u64;

    /// A chain of little-endian words, for writing.
    pub fn new(words: &'a [u8]) -> Self {
        Callchain { words, big_endian: false }
    }

    #[inline]
    pub(crate) fn parse(cursor: &mut Cursor<'a>) -> Option<Self> {
        let size = cursor.u64()?.checked_mul(8)?;
        Some(Callchain { words: cursor.bytes(size)?, big_endian: cursor.big_endian })
    }

    /// Takes off the word that stands for deferred frames, if the chain ends in one.
    fn take_cookie(&mut self) -> Option<u64> {
        let (mark, cookie): (u64, u64) =
            Cursor::new(self.words.last_chunk::<16>()?, self.big_endian).get()?;
        (mark == Callchain::USER_DEFERRED).then(|| {
            self.words = &self.words[..self.words.len() - 8];
            cookie
        })
    }

    /// Appends its words as [`new`](Self::new) takes them.
    pub fn append_to(&self, out: &mut Vec<u8>) {
        let mut cursor = Cursor::new(self.words, self.big_endian);
        std::iter::from_fn(|| cursor.u64()).for_each(|word| word.put(out));
    }

    /// The frames, innermost first. `mode` holds until a mark says otherwise.
    pub fn frames(&self, mut mode: Mode) -> impl Iterator<Item = (Mode, u64)> + use<'a> {
        let mut cursor = Cursor::new(self.words, self.big_endian);
        std::iter::from_fn(move || {
            loop {
                mode = match cursor.u64()? {
                    address @ ..Callchain::FIRST_MARK => return Some((mode, address)),
                    Callchain::KERNEL => Mode::Kernel,
                    Callchain::USER | Callchain::USER_DEFERRED => Mode::User,
                    _ => Mode::Unknown,
                };
            }
        })
    }
}
