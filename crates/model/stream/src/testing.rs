//! Streams of records for tests, written as a source would send them.
//!
//! ```text
//! let mut tape = Tape::new();
//! tape.enter(WRITE, &[3, 0x1000, 2]).file(3, "/tmp/a").memory(0x1000, b"hi").exit(2).end();
//! pairer.feed(&tape);
//! ```

use std::collections::HashMap;

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::layout::*;
use crate::{Completion, Error, RecordBuilder, Source, header};

/// A stream of an x86-64 machine. Each record comes a microsecond after the one before, from the
/// thread that was chosen last. Payloads and edits go to the last record.
#[derive(Clone)]
pub struct Tape {
    bytes: Vec<u8>,
    /// Where the last record begins.
    last: usize,
    /// The time and the ids of the next record.
    next: Header,
    comm: [u8; COMM_SIZE],
    /// The number of each thread's latest call.
    sequences: HashMap<u32, u32>,
}

impl Default for Tape {
    fn default() -> Tape {
        Tape::new()
    }
}

impl std::ops::Deref for Tape {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Tape {
    /// The process id of the traced command, which is called `demo`.
    pub const PID: u32 = 100;

    /// A stream with its start record, whose string limit is 32.
    pub fn new() -> Tape {
        let next = Header { pid: Tape::PID, tid: Tape::PID, ..header(0, 1_000_000_000) };
        let (bytes, sequences) = Default::default();
        let mut tape = Tape { bytes, last: 0, next, comm: [0; COMM_SIZE], sequences };
        tape.comm("demo").record(RECORD_START, |it: &mut StartRecord| {
            (it.version, it.string_limit) = (STREAM_VERSION as u32, 32);
            it.wall_time = 1_700_000_000_000_000_000;
        });
        tape.payload(PAYLOAD_HOST, 0, b"example").payload(PAYLOAD_ARCH, 0, b"x86_64");
        tape
    }

    /// Chooses the thread of the records that follow.
    pub fn thread(&mut self, pid: u32, tid: u32) -> &mut Tape {
        (self.next.pid, self.next.tid) = (pid, tid);
        self
    }

    /// Sets the thread's name in the records that follow.
    pub fn comm(&mut self, name: &str) -> &mut Tape {
        self.comm = std::array::from_fn(|index| *name.as_bytes().get(index).unwrap_or(&0));
        self
    }

    /// Lets time pass.
    pub fn wait(&mut self, milliseconds: u64) -> &mut Tape {
        self.next.time += milliseconds * 1_000_000;
        self
    }

    /// Adds a record of any kind. Its fields are zero until `fill` sets them.
    pub fn record<T>(&mut self, kind: u16, fill: impl FnOnce(&mut T)) -> &mut Tape
    where
        T: FromBytes + IntoBytes + Immutable,
    {
        self.last = self.bytes.len();
        RecordBuilder::new(&mut self.bytes, &Header { kind, ..self.next })
            .bytes(&T::new_zeroed().as_bytes()[size_of::<Header>()..]);
        self.next.time += 1000;
        self.edit(fill)
    }

    /// Changes the last record's fixed part.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut T)) -> &mut Tape
    where
        T: FromBytes + IntoBytes + Immutable,
    {
        let bytes = &mut self.bytes[self.last..][..size_of::<T>()];
        let mut fixed = T::read_from_bytes(bytes).expect("the size is that of T");
        change(&mut fixed);
        bytes.copy_from_slice(fixed.as_bytes());
        self
    }

    fn without_thread(&mut self) -> &mut Tape {
        self.edit(|it: &mut Header| (it.pid, it.tid) = (0, 0))
    }

    fn extend_last(&mut self, add: impl FnOnce(&mut RecordBuilder)) -> &mut Tape {
        let last = self.bytes.split_off(self.last);
        add(&mut RecordBuilder::new(&mut self.bytes, &last[..]));
        self
    }

    pub fn payload(&mut self, kind: u16, key: u64, body: &[u8]) -> &mut Tape {
        self.extend_last(|record| _ = record.payload(kind, 0, key, body))
    }

    pub fn memory(&mut self, address: u64, bytes: &[u8]) -> &mut Tape {
        self.payload(PAYLOAD_MEMORY, address, bytes)
    }

    /// Names a descriptor.
    pub fn file(&mut self, descriptor: i32, path: &str) -> &mut Tape {
        let file = FileName { mode: 0o100644, flags: FILE_WHOLE, ..FileName::new_zeroed() };
        let body = [file.as_bytes(), path.as_bytes()].concat();
        self.payload(PAYLOAD_FILE, name_key(descriptor), &body)
    }

    /// Says that a descriptor has the name that the thread gave it last.
    pub fn same_file(&mut self, descriptor: i32) -> &mut Tape {
        self.payload(PAYLOAD_SAME_NAME, name_key(descriptor), &[])
    }

    /// Adds a frame to a stack.
    pub fn frame(&mut self, address: u64, symbol: &str, module: &str) -> &mut Tape {
        let place = Place { symbol_size: symbol.len() as u32, ..Place::new_zeroed() };
        let body = [place.as_bytes(), symbol.as_bytes(), module.as_bytes()].concat();
        self.payload(PAYLOAD_FRAME, address, &body)
    }

    /// The number of the thread's latest call.
    pub fn sequence(&self) -> u32 {
        self.sequences.get(&self.next.tid).copied().unwrap_or(0)
    }

    fn entry(&mut self, kind: u16, number: i32, args: &[u64]) -> &mut Tape {
        let (sequence, comm) = (self.sequence(), self.comm);
        self.record(kind, |it: &mut EnterRecord| {
            (it.sequence, it.number, it.comm) = (sequence, number, comm);
            it.args[..args.len()].copy_from_slice(args);
        })
    }

    pub fn enter(&mut self, number: i32, args: &[u64]) -> &mut Tape {
        *self.sequences.entry(self.next.tid).or_default() += 1;
        self.entry(RECORD_ENTER, number, args)
    }

    pub fn exit(&mut self, result: i64) -> &mut Tape {
        let sequence = self.sequence();
        self.record(RECORD_EXIT, |it: &mut ExitRecord| {
            (it.sequence, it.result) = (sequence, result)
        })
    }

    /// An entry and its exit.
    pub fn call(&mut self, number: i32, args: &[u64], result: i64) -> &mut Tape {
        self.enter(number, args).exit(result)
    }

    /// A fragment of the call with this sequence.
    pub fn fragment(&mut self, sequence: u32) -> &mut Tape {
        self.record(RECORD_FRAGMENT, |it: &mut FragmentRecord| it.sequence = sequence)
    }

    /// The open call's stack. Frames follow.
    pub fn stack(&mut self) -> &mut Tape {
        let sequence = self.sequence();
        self.record(RECORD_STACK, |it: &mut StackRecord| it.sequence = sequence)
    }

    /// What is known of the open call's causes, with `why_flag`s. Payloads follow.
    pub fn why(&mut self, flags: u32) -> &mut Tape {
        let sequence = self.sequence();
        self.record(RECORD_WHY, |it: &mut WhyRecord| (it.sequence, it.flags) = (sequence, flags))
    }

    /// The open call's exit was lost.
    pub fn end_lost(&mut self) -> &mut Tape {
        let sequence = self.sequence();
        self.record(RECORD_END_LOST, |it: &mut EndLostRecord| it.sequence = sequence)
    }

    /// A request of io_uring, with the number that the ABI's table has for it.
    pub fn request(&mut self, id: u64, number: i32, args: &[u64]) -> &mut Tape {
        self.entry(RECORD_REQUEST, number, args).edit(|it: &mut EnterRecord| it.ip = id)
    }

    pub fn completion(&mut self, id: u64, result: i32, flags: u32) -> &mut Tape {
        self.record(RECORD_COMPLETION, |it: &mut CompletionRecord| {
            (it.id, it.result, it.flags) = (id, result, flags)
        })
    }

    pub fn signal(&mut self, signal: u32) -> &mut Tape {
        let comm = self.comm;
        self.record(RECORD_SIGNAL, |it: &mut SignalRecord| {
            (it.comm, it.signal, it.info[0]) = (comm, signal, signal as u8)
        })
    }

    pub fn fork(&mut self, pid: u32, tid: u32) -> &mut Tape {
        let comm = self.comm;
        self.record(RECORD_FORK, |it: &mut ForkRecord| {
            (it.comm, it.child_pid, it.child_tid, it.own_tid) = (comm, pid, tid, tid)
        })
    }

    /// The thread runs a new program, and goes on under its process's id.
    pub fn exec(&mut self, path: &str) -> &mut Tape {
        let (Header { pid, tid, .. }, sequence, comm) = (self.next, self.sequence(), self.comm);
        self.sequences.insert(pid, sequence);
        self.thread(pid, pid).record(RECORD_EXEC, |it: &mut ExecRecord| {
            (it.comm, it.old_tid, it.sequence) = (comm, tid, sequence)
        });
        self.payload(PAYLOAD_EXEC_PATH, 0, &[path.as_bytes(), b"\0"].concat())
    }

    /// The thread ends, with a status as `wait` gives it, and with it the call that is open.
    pub fn task_exit(&mut self, status: u32) -> &mut Tape {
        let (sequence, comm) = (self.sequence(), self.comm);
        self.record(RECORD_TASK_EXIT, |it: &mut TaskExitRecord| {
            (it.comm, it.status, it.flags, it.sequence) = (comm, status, TASK_IN_CALL, sequence)
        })
    }

    /// Declares a tracepoint, by the text of its format file.
    pub fn tracepoint(&mut self, event: u32, name: &str, format: &str) -> &mut Tape {
        self.record(RECORD_EVENT_TYPE, |it: &mut EventTypeRecord| {
            (it.event, it.class) = (event, CLASS_TRACEPOINT)
        });
        self.without_thread().payload(PAYLOAD_EVENT_NAME, 0, name.as_bytes());
        self.payload(PAYLOAD_EVENT_FORMAT, 0, format.as_bytes())
    }

    /// A declared tracepoint fires.
    pub fn event(&mut self, event: u32, raw: &[u8]) -> &mut Tape {
        let comm = self.comm;
        self.record(RECORD_EVENT, |it: &mut EventRecord| (it.comm, it.event) = (comm, event));
        self.payload(PAYLOAD_RAW, 0, raw)
    }

    pub fn tick(&mut self) -> &mut Tape {
        self.record(RECORD_TICK, |_: &mut Header| ()).without_thread()
    }

    pub fn notice(&mut self, text: &str) -> &mut Tape {
        self.record(RECORD_NOTICE, |_: &mut Header| ()).without_thread();
        self.extend_last(|record| _ = record.bytes(text.as_bytes()))
    }

    /// A gap, with the events lost since the start.
    pub fn lost(&mut self, total: u64) -> &mut Tape {
        self.record(RECORD_LOST, |it: &mut LostRecord| it.total = total)
    }

    /// A gap of at most so many events.
    pub fn skipped(&mut self, count: u64) -> &mut Tape {
        self.record(RECORD_SKIPPED, |it: &mut SkippedRecord| it.count = count).without_thread()
    }

    pub fn end(&mut self) -> &mut Tape {
        self.record(RECORD_END, |_: &mut EndRecord| ()).without_thread()
    }

    /// A source that gives the records so far, in one batch.
    pub fn source(&self) -> Box<dyn Source> {
        source_of(self)
    }
}

/// A descriptor with a fingerprint that depends on nothing else.
fn name_key(descriptor: i32) -> u64 {
    let number = u64::from(descriptor as u32);
    (number << 1 | 1) << 32 | number
}

/// A source that gives these bytes, in one batch.
pub fn source_of(records: &[u8]) -> Box<dyn Source> {
    Box::new(OneBatch { records: records.into(), is_given: false })
}

struct OneBatch {
    records: Vec<u8>,
    is_given: bool,
}

impl Source for OneBatch {
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error> {
        Ok((!std::mem::replace(&mut self.is_given, true)).then_some(&self.records))
    }

    fn stop(&mut self) {}

    fn finish(self: Box<Self>) -> Result<Completion, Error> {
        Ok(Completion::default())
    }
}

/// All the records of a source.
pub fn records_of(mut source: Box<dyn Source>) -> Vec<u8> {
    let mut records = Vec::new();
    while let Some(batch) = source.next_batch().expect("the source works") {
        records.extend_from_slice(batch);
    }
    records
}
