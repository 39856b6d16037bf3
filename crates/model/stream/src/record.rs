//! Checked views over records.

use zerocopy::FromBytes;

use crate::layout::*;
use crate::{Cells, Counts, Payloads, until_nul};

include!(concat!(env!("OUT_DIR"), "/kinds.rs"));

/// Bytes that are not a whole record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record is damaged: its size does not fit its kind or the data that is left")]
pub struct Malformed;

/// One record, with its fixed part copied out so that the bytes need no alignment.
#[derive(Clone, Copy, Debug)]
pub enum Record<'a> {
    Start(StartRecord, Payloads<'a>),
    End(EndRecord),
    Deserted(Header),
    Stopping(StoppingRecord),
    Tick(Header),
    Clock(ClockRecord),
    Family(FamilyRecord, &'a [u8]),
    Counts(Counts<'a>),
    Lost(LostRecord),
    Skipped(SkippedRecord),
    Notice(Header, &'a [u8]),
    Enter(EnterRecord, Payloads<'a>),
    Exit(ExitRecord, Payloads<'a>),
    Fragment(FragmentRecord, Payloads<'a>),
    Signal(SignalRecord),
    TaskExit(TaskExitRecord),
    Fork(ForkRecord),
    Exec(ExecRecord, Payloads<'a>),
    EndLost(EndLostRecord),
    EventType(EventTypeRecord, Payloads<'a>),
    Event(EventRecord, Payloads<'a>),
    Stack(StackRecord, Payloads<'a>),
    /// See [`Why`](crate::Why).
    Why(WhyRecord, Payloads<'a>),
    /// The bytes of a `KillerRecord`, which would make every record larger.
    Killer(&'a [u8]),
    /// See [`MapDump::read`](crate::MapDump::read).
    Map(Header, Payloads<'a>),
    Service(ServiceRecord),
    ServiceName(ServiceRecord, &'a [u8]),
    Request(EnterRecord, Payloads<'a>),
    Completion(RequestCompletion),
    /// A kind from a later version, which readers skip.
    Unknown(Header),
}

/// What a record is to those who pass records on without showing them. The flight recorder,
/// recordings and their replays go by this alone, so they need no change for a new kind.
#[derive(Clone, Copy, Debug)]
pub enum Role<'a> {
    /// Later records depend on it. It is never dropped, and each file of a series repeats it.
    Setting,
    /// It tells of the whole trace, and is never dropped.
    Report,
    /// It says how far the trace has come.
    Progress,
    Lost(&'a LostRecord),
    Skipped(&'a SkippedRecord),
    /// Something has happened to the header's thread, and has a line of its own.
    Event,
    /// It concerns the header's thread, and has no line of its own.
    Aside,
    /// It changes the state that a [`Follower`](crate::Follower) keeps.
    Step(Step<'a>),
}

/// A step of the protocol.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    Fragment(&'a FragmentRecord, Payloads<'a>),
    Enter(&'a EnterRecord, Payloads<'a>),
    /// More about the open call. It goes wherever the call's entry goes.
    Detail {
        sequence: u32,
    },
    Exit(&'a ExitRecord, Payloads<'a>),
    EndLost {
        sequence: u32,
    },
    /// The threads that were left have died unseen.
    AllEndsLost,
    Fork(&'a ForkRecord),
    Exec(&'a ExecRecord),
    TaskExit(&'a TaskExitRecord),
    Request(&'a EnterRecord),
    Completion(&'a CompletionRecord),
}

/// A completion of one of io_uring's requests.
#[derive(Clone, Copy, Debug)]
pub struct RequestCompletion {
    pub record: CompletionRecord,
    /// The time of the request's previous one.
    pub since: Option<u64>,
}

impl RequestCompletion {
    /// Whether the request ends with it.
    pub fn is_last(&self) -> bool {
        self.record.flags & COMPLETION_MORE == 0
    }
}

#[inline]
fn split<T: FromBytes>(bytes: &[u8]) -> Result<(T, Payloads<'_>), Malformed> {
    T::read_from_prefix(bytes).map(|(fixed, rest)| (fixed, Payloads(rest))).map_err(|_| Malformed)
}

#[inline]
fn with_payloads<'a, T: FromBytes>(
    bytes: &'a [u8],
    make: impl FnOnce(T, Payloads<'a>) -> Record<'a>,
) -> Result<Record<'a>, Malformed> {
    split(bytes).map(|(fixed, payloads)| make(fixed, payloads))
}

impl<'a> Record<'a> {
    /// Reads the record that fills `bytes`.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Record<'a>, Malformed> {
        let (header, body) = split::<Header>(bytes)?;
        let Some(kind) = kind_of(header.kind) else { return Ok(Record::Unknown(header)) };
        Ok(match kind {
            Kind::START => with_payloads(bytes, Record::Start)?,
            Kind::END => Record::End(split(bytes)?.0),
            Kind::STOPPING => Record::Stopping(split(bytes)?.0),
            Kind::DESERTED => Record::Deserted(header),
            Kind::TICK => Record::Tick(header),
            Kind::CLOCK => Record::Clock(split(bytes)?.0),
            Kind::FAMILY => {
                with_payloads(bytes, |fixed, name| Record::Family(fixed, until_nul(name.0)))?
            }
            Kind::COUNTS => with_payloads(bytes, |fixed, cells| {
                Record::Counts(Counts::Cells(fixed, Cells(cells.0)))
            })?,
            Kind::COUNTED_NAME => {
                with_payloads(bytes, |fixed, name| Record::Counts(Counts::Name(fixed, name)))?
            }
            Kind::BLOCKED => Record::Counts(Counts::Blocked(split(bytes)?.0)),
            Kind::UNCOUNTED => Record::Counts(Counts::Uncounted(split(bytes)?.0)),
            Kind::LOST => Record::Lost(split(bytes)?.0),
            Kind::SKIPPED => Record::Skipped(split(bytes)?.0),
            Kind::NOTICE => Record::Notice(header, until_nul(body.0)),
            Kind::ENTER => with_payloads(bytes, Record::Enter)?,
            Kind::EXIT => with_payloads(bytes, Record::Exit)?,
            Kind::FRAGMENT => with_payloads(bytes, Record::Fragment)?,
            Kind::SIGNAL => Record::Signal(split(bytes)?.0),
            Kind::TASK_EXIT => Record::TaskExit(split(bytes)?.0),
            Kind::FORK => Record::Fork(split(bytes)?.0),
            Kind::EXEC => with_payloads(bytes, Record::Exec)?,
            Kind::END_LOST => Record::EndLost(split(bytes)?.0),
            Kind::EVENT_TYPE => with_payloads(bytes, Record::EventType)?,
            Kind::EVENT => with_payloads(bytes, Record::Event)?,
            Kind::STACK => with_payloads(bytes, Record::Stack)?,
            Kind::WHY => with_payloads(bytes, Record::Why)?,
            Kind::KILLER => split::<KillerRecord>(bytes).map(|_| Record::Killer(bytes))?,
            Kind::SERVICE => Record::Service(split(bytes)?.0),
            Kind::SERVICE_NAME => {
                with_payloads(bytes, |fixed, name| Record::ServiceName(fixed, until_nul(name.0)))?
            }
            Kind::MAP => Record::Map(header, body),
            Kind::REQUEST => with_payloads(bytes, Record::Request)?,
            Kind::COMPLETION => with_payloads(bytes, |record, mut payloads| {
                let since = payloads.find(|(head, _)| head.kind == PAYLOAD_SINCE);
                let since = since.map(|(head, _)| head.key);
                Record::Completion(RequestCompletion { record, since })
            })?,
        })
    }

    #[inline]
    pub fn role(&self) -> Role<'_> {
        match self {
            Record::Start(..) | Record::Clock(_) | Record::EventType(..) => Role::Setting,
            Record::Notice(..) | Record::Counts(_) | Record::Map(..) => Role::Report,
            Record::Tick(_) | Record::Stopping(_) | Record::End(_) => Role::Progress,
            Record::ServiceName(..) | Record::Family(..) => Role::Setting,
            Record::Service(_) => Role::Aside,
            Record::Lost(lost) => Role::Lost(lost),
            Record::Skipped(skipped) => Role::Skipped(skipped),
            Record::Signal(_) | Record::Event(..) => Role::Event,
            Record::Killer(_) | Record::Unknown(_) => Role::Aside,
            Record::Stack(stack, _) if stack.flags & STACK_OF_SIGNAL != 0 => Role::Aside,
            Record::Stack(stack, _) => Role::Step(Step::Detail { sequence: stack.sequence }),
            Record::Why(why, _) => Role::Step(Step::Detail { sequence: why.sequence }),
            Record::Fragment(fragment, payloads) => Role::Step(Step::Fragment(fragment, *payloads)),
            Record::Enter(entry, payloads) => Role::Step(Step::Enter(entry, *payloads)),
            Record::Exit(exit, payloads) => Role::Step(Step::Exit(exit, *payloads)),
            Record::EndLost(lost) => Role::Step(Step::EndLost { sequence: lost.sequence }),
            Record::Deserted(_) => Role::Step(Step::AllEndsLost),
            Record::Fork(fork) => Role::Step(Step::Fork(fork)),
            Record::Exec(exec, _) => Role::Step(Step::Exec(exec)),
            Record::TaskExit(exit) => Role::Step(Step::TaskExit(exit)),
            Record::Request(request, _) => Role::Step(Step::Request(request)),
            Record::Completion(completion) => Role::Step(Step::Completion(&completion.record)),
        }
    }
}

impl Role<'_> {
    /// Whether it counts as one event. A call counts where it ends.
    #[inline]
    pub fn is_event(self) -> bool {
        use Step::{Completion, Exit, TaskExit};
        matches!(self, Role::Event | Role::Step(Exit(..) | Completion(_) | TaskExit(_)))
    }
}

/// Yields the bytes of each record in a buffer that holds whole records.
#[derive(Clone, Debug)]
pub struct Records<'a>(pub &'a [u8]);

impl<'a> Iterator for Records<'a> {
    type Item = Result<&'a [u8], Malformed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let bytes = std::mem::take(&mut self.0);
        if bytes.is_empty() {
            return None;
        }
        let size = Header::read_from_prefix(bytes).map_or(0, |(header, _)| header.size as usize);
        let parts = bytes.split_at_checked(size).filter(|_| size >= size_of::<Header>());
        Some(parts.ok_or(Malformed).map(|(record, rest)| {
            self.0 = rest;
            record
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{RecordBuilder, header};

    #[test]
    fn built_records_read_back() {
        let fixed = FragmentRecord { header: header(RECORD_FRAGMENT, 5), sequence: 7, reserved: 0 };
        let mut bytes = Vec::new();
        RecordBuilder::new(&mut bytes, &fixed).payload(PAYLOAD_MEMORY, 0, 0x1000, b"abc").payload(
            PAYLOAD_HOST,
            0,
            0,
            b"h",
        );
        RecordBuilder::new(&mut bytes, &header(RECORD_NOTICE, 6)).bytes(b"hello");

        let records: Vec<_> =
            Records(&bytes).map(|bytes| Record::parse(bytes.unwrap()).unwrap()).collect();
        let [Record::Fragment(fragment, payloads), Record::Notice(_, text)] = records[..] else {
            panic!("{records:?}")
        };
        assert_eq!((fragment.sequence, text), (7, &b"hello"[..]));
        assert_eq!(
            payloads.map(|(head, body)| (head.key, body)).collect::<Vec<_>>(),
            [(0x1000, &b"abc"[..]), (0, b"h")]
        );
    }

    #[test]
    fn cut_and_undersized_records_are_refused() {
        let mut bytes = Vec::new();
        RecordBuilder::new(&mut bytes, &header(RECORD_ENTER, 0));
        assert!(Record::parse(&bytes).is_err());
        assert_eq!(Records(&bytes[..20]).collect::<Vec<_>>(), [Err(Malformed)]);
        assert_eq!(Records(&[0; 48]).collect::<Vec<_>>(), [Err(Malformed)]);
    }
}
