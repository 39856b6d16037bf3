//! Checked views over records.

use zerocopy::FromBytes;

use crate::layout::*;
use crate::{Payloads, until_nul};

/// Bytes that are not a whole record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record is damaged: its size does not fit its kind or the data that is left")]
pub struct Malformed;

/// One record, with its fixed part copied out so that the bytes need no alignment.
#[derive(Clone, Copy, Debug)]
pub enum Record<'a> {
    Start(StartRecord, Payloads<'a>),
    End(EndRecord),
    Stopping(StoppingRecord),
    Tick(Header),
    Clock(ClockRecord),
    Counts(crate::Counts<'a>),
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
    /// See [`MapDump::read`](crate::MapDump::read).
    Map(Header, Payloads<'a>),
    Request(EnterRecord, Payloads<'a>),
    Completion(RequestCompletion),
    /// A kind from a later version, which readers skip.
    Unknown(Header),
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

impl<'a> Record<'a> {
    /// Reads the record that fills `bytes`.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Record<'a>, Malformed> {
        let (header, body) = split::<Header>(bytes)?;
        Ok(match header.kind {
            RECORD_ENTER => split(bytes).map(|(fixed, payloads)| Record::Enter(fixed, payloads))?,
            RECORD_EXIT => split(bytes).map(|(fixed, payloads)| Record::Exit(fixed, payloads))?,
            RECORD_FRAGMENT => {
                split(bytes).map(|(fixed, payloads)| Record::Fragment(fixed, payloads))?
            }
            RECORD_EXEC => split(bytes).map(|(fixed, payloads)| Record::Exec(fixed, payloads))?,
            RECORD_START => split(bytes).map(|(fixed, payloads)| Record::Start(fixed, payloads))?,
            RECORD_END => Record::End(split(bytes)?.0),
            RECORD_COUNTS..=RECORD_UNCOUNTED => {
                Record::Counts(crate::Counts::parse(header.kind, bytes)?)
            }
            RECORD_STOPPING => Record::Stopping(split(bytes)?.0),
            RECORD_TICK => Record::Tick(header),
            RECORD_CLOCK => Record::Clock(split(bytes)?.0),
            RECORD_SKIPPED => Record::Skipped(split(bytes)?.0),
            RECORD_LOST => Record::Lost(split(bytes)?.0),
            RECORD_NOTICE => Record::Notice(header, until_nul(body.0)),
            RECORD_SIGNAL => Record::Signal(split(bytes)?.0),
            RECORD_TASK_EXIT => Record::TaskExit(split(bytes)?.0),
            RECORD_FORK => Record::Fork(split(bytes)?.0),
            RECORD_END_LOST => Record::EndLost(split(bytes)?.0),
            RECORD_EVENT_TYPE => {
                split(bytes).map(|(fixed, rest)| Record::EventType(fixed, rest))?
            }
            RECORD_EVENT => split(bytes).map(|(fixed, rest)| Record::Event(fixed, rest))?,
            RECORD_STACK => split(bytes).map(|(fixed, rest)| Record::Stack(fixed, rest))?,
            RECORD_MAP => Record::Map(header, body),
            RECORD_REQUEST => split(bytes).map(|(fixed, rest)| Record::Request(fixed, rest))?,
            RECORD_COMPLETION => {
                let (record, mut payloads) = split(bytes)?;
                let since = payloads.find(|(head, _)| head.kind == PAYLOAD_SINCE);
                let since = since.map(|(head, _)| head.key);
                Record::Completion(RequestCompletion { record, since })
            }
            _ => Record::Unknown(header),
        })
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
