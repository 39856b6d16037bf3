//! Makes the records of what stopped threads are doing: the same as the BPF programs make.

use std::fs::File;
use std::io::Read;
use std::ops::Range;

use sysbeam_abi::{Int, PATH_MAX};
use sysbeam_plan::{Machine, Plan, Subject};
use sysbeam_stream::layout::*;
use sysbeam_stream::{RecordBuilder, UNKNOWN_CPU, header, header_of, until_nul};
use zerocopy::{Immutable, IntoBytes};

use super::interfaces::{Network, possible_indexes};
use super::keeper::{LARGEST_MESSAGE, Line};
use super::names;
use super::requests::Tid;
use super::stacks::StackTaker;
use crate::families::Families;
use sysbeam_host::start::now;

/// A name is read again after so many nanoseconds, since another thread can change it unseen.
const COMM_LIFETIME: u64 = 10_000_000;
/// Payloads beyond this go ahead in a fragment. With one more piece, a record still fits a message.
const FRAGMENT_AT: usize = 16 * 1024;

/// A small file of a thread's, in one read: `fs::read` would take three more calls.
fn read_of<'a>(tid: Tid, name: &str, room: &'a mut [u8]) -> Option<&'a [u8]> {
    let length = File::open(format!("/proc/{}/{name}", tid.0)).ok()?.read(room).ok()?;
    room.get(..length)
}

/// Who a record is about.
#[derive(Clone, Copy, Debug)]
pub struct RecordOwner {
    pub tid: Tid,
    pub pid: u32,
    /// Numbers the thread's calls.
    pub sequence: u32,
    comm: [u8; COMM_SIZE],
    comm_expires: u64,
}

impl RecordOwner {
    pub fn new(tid: Tid, pid: u32) -> RecordOwner {
        let mut identity =
            RecordOwner { tid, pid, sequence: 0, comm: [0; COMM_SIZE], comm_expires: 0 };
        identity.comm(now());
        identity
    }

    pub fn header(&self, kind: u16, time: u64) -> Header {
        Header { pid: self.pid, tid: self.tid.0, cpu: UNKNOWN_CPU, ..header(kind, time) }
    }

    pub fn comm(&mut self, time: u64) -> [u8; COMM_SIZE] {
        if time >= self.comm_expires
            && let Some(line) = read_of(self.tid, "comm", &mut [0; 64])
        {
            let name = &line[..line.len().saturating_sub(1).min(COMM_SIZE - 1)];
            (self.comm, self.comm_expires) = ([0; COMM_SIZE], time + COMM_LIFETIME);
            self.comm[..name.len()].copy_from_slice(name);
        }
        self.comm
    }

    pub fn last_comm(&self) -> [u8; COMM_SIZE] {
        self.comm
    }

    /// The thread may have been renamed.
    pub fn forget_comm(&mut self) {
        self.comm_expires = 0;
    }
}

/// Records on their way to sysbeam.
pub struct Outbox {
    /// None once the trace is over.
    pub line: Option<Line>,
    reads_file_states: bool,
    pub stacks: Option<StackTaker>,
    records: Vec<u8>,
    /// Those of the next record.
    payloads: Vec<u8>,
    families: Families,
    /// The next record has messages of generic netlink.
    needs_families: bool,
}

impl Outbox {
    pub fn new(line: Line, reads_file_states: bool, stacks: Option<StackTaker>) -> Outbox {
        Outbox {
            line: Some(line),
            reads_file_states,
            stacks,
            records: Vec::new(),
            payloads: Vec::new(),
            families: Families::default(),
            needs_families: false,
        }
    }

    pub fn flush(&mut self) {
        if let Some(line) = self.line.as_ref().filter(|_| !self.records.is_empty()) {
            line.send(&self.records);
        }
        self.records.clear();
    }

    /// Adds a record with the payloads that have gathered, and returns its bytes.
    pub fn add(&mut self, fixed: &(impl IntoBytes + Immutable)) -> &[u8] {
        if std::mem::take(&mut self.needs_families) {
            self.flush();
            self.records = self.families.news(header_of(fixed.as_bytes()).time);
        }
        if self.records.len() + size_of_val(fixed) + self.payloads.len() > LARGEST_MESSAGE {
            self.flush();
        }
        let start = self.records.len();
        RecordBuilder::new(&mut self.records, fixed).bytes(&self.payloads);
        self.payloads.clear();
        &self.records[start..]
    }

    /// Adds the stack of the thread's open call, or with `STACK_OF_SIGNAL` of its next signal.
    pub fn add_stack(&mut self, who: &RecordOwner, flags: u32) {
        let Some(stacks) = &mut self.stacks else { return };
        let record =
            StackRecord { header: who.header(RECORD_STACK, now()), sequence: who.sequence, flags };
        let Some(frames) = stacks.take(who, &record) else { return };
        let notices = stacks.hints.take();
        self.payloads = frames;
        self.add(&record);
        for notice in notices {
            self.payloads = notice.into_bytes();
            self.add(&header(RECORD_NOTICE, now()));
        }
    }

    pub fn add_payload(&mut self, who: &RecordOwner, kind: u16, flags: u16, key: u64, body: &[u8]) {
        if self.payloads.len() > FRAGMENT_AT {
            self.add(&FragmentRecord {
                header: who.header(RECORD_FRAGMENT, now()),
                sequence: who.sequence,
                reserved: 0,
            });
        }
        self.payloads
            .extend_from_slice(Payload { size: body.len() as u32, kind, flags, key }.as_bytes());
        self.payloads.extend_from_slice(body);
        self.payloads.resize(self.payloads.len().next_multiple_of(8), 0);
    }

    /// Gathers the payloads that the steps from `first` capture.
    pub fn capture(&mut self, who: &RecordOwner, machine: &mut Machine, plan: &Plan, first: u16) {
        machine.run(
            plan,
            first,
            &mut Capturing { who, outbox: self, nearby: Nearby::default(), kept: 0..0 },
        );
    }

    /// Gathers the path that a new program was started by, which its auxiliary vector points to.
    pub fn capture_exec_path(&mut self, who: &RecordOwner, word: Int) {
        let mut room = [0; 1024];
        let vector = read_of(who.tid, "auxv", &mut room).unwrap_or_default();
        let size = usize::from(word.size);
        let entry =
            vector.chunks_exact(2 * size).find(|entry| word.read(entry) == Some(libc::AT_EXECFN));
        let mut path = [0; PATH_MAX as usize];
        let length = entry
            .and_then(|entry| word.read(&entry[size..]))
            .map_or(0, |address| who.tid.read(address, &mut path));
        self.add_payload(who, PAYLOAD_EXEC_PATH, 0, 0, until_nul(&path[..length]));
    }

    /// Gathers a new program's arguments.
    pub fn capture_command_line(&mut self, who: &RecordOwner) {
        let whole = std::fs::read(format!("/proc/{}/cmdline", who.tid.0)).unwrap_or_default();
        for piece in whole[..whole.len().min(COMMAND_LINE_LIMIT)].chunks(PATH_MAX as usize) {
            self.add_payload(who, PAYLOAD_COMMAND_LINE, 0, whole.len() as u64, piece);
        }
    }
}

struct Capturing<'a> {
    who: &'a RecordOwner,
    outbox: &'a mut Outbox,
    nearby: Nearby,
    /// The addresses of the last buffer.
    kept: Range<u64>,
}

/// The memory after the last number that was read. Lists such as the environment are read a
/// pointer at a time, and each read is a system call.
#[derive(Default)]
struct Nearby {
    address: u64,
    bytes: Vec<u8>,
    /// The last block that could not be read. A list with a wild count goes on through many.
    unreadable: Option<u64>,
}

impl Nearby {
    /// Up to the next multiple of this, so never in a page that was not asked for.
    const BLOCK: u64 = 512;

    fn get(&self, address: u64, length: usize) -> Option<&[u8]> {
        self.bytes.get(address.checked_sub(self.address)? as usize..)?.get(..length)
    }

    fn read(&mut self, tid: Tid, address: u64, bytes: &mut [u8]) -> usize {
        let rest_of_block = (Self::BLOCK - address % Self::BLOCK) as usize;
        let is_number = bytes.len() <= size_of::<u64>().min(rest_of_block);
        if self.unreadable == Some(address / Self::BLOCK) {
            return 0;
        }
        if is_number && self.get(address, bytes.len()).is_none() {
            self.bytes.resize(rest_of_block, 0);
            let length = tid.read(address, &mut self.bytes);
            self.bytes.truncate(length);
            self.address = address;
            if length == 0 {
                self.unreadable = Some(address / Self::BLOCK);
                return 0;
            }
        }
        let Some(known) = self.get(address, bytes.len()) else { return tid.read(address, bytes) };
        bytes.copy_from_slice(known);
        known.len()
    }
}

impl Subject for Capturing<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize {
        self.nearby.read(self.who.tid, address, bytes)
    }

    fn keep(&mut self, address: u64, bytes: &[u8], continues: bool, is_searched: bool) {
        let searched = if is_searched { PAYLOAD_SEARCHED } else { 0 };
        let flags = searched | if continues { PAYLOAD_CONTINUES } else { 0 };
        self.outbox.add_payload(self.who, PAYLOAD_MEMORY, flags, address, bytes);
        self.kept = if continues { self.kept.start } else { address }..address + bytes.len() as u64;
    }

    fn name_interface(&mut self, socket: i32, index: u32) {
        let Some(network) = Network::of(self.who.pid, self.who.tid, socket) else { return };
        let indexes = match network.protocol() {
            _ if index != 0 => vec![index],
            Some(libc::NETLINK_ROUTE | libc::NETLINK_SOCK_DIAG) => {
                let mut messages = vec![0; (self.kept.end - self.kept.start) as usize];
                self.who.tid.read(self.kept.start, &mut messages);
                possible_indexes(&messages)
            }
            protocol => {
                return self.outbox.needs_families |= protocol == Some(libc::NETLINK_GENERIC);
            }
        };
        for (index, name) in indexes.into_iter().filter_map(|it| Some((it, network.name(it)?))) {
            self.outbox.add_payload(self.who, PAYLOAD_INTERFACE, 0, index.into(), name.as_bytes());
        }
    }

    fn netlink_protocol(&mut self, descriptor: i32) -> Option<u16> {
        names::netlink_protocol(self.who.pid, self.who.tid, descriptor)
    }

    fn name(&mut self, descriptor: i32) {
        if let Some((kind, body)) = names::describe(self.who.pid, self.who.tid, descriptor) {
            let key = (descriptor as u32).into();
            self.outbox.add_payload(self.who, kind, 0, key, &body);
            if let Some(state) = self
                .outbox
                .reads_file_states
                .then(|| names::file_state(self.who.tid, descriptor))
                .flatten()
            {
                self.outbox.add_payload(self.who, PAYLOAD_FILE_STATE, 0, key, state.as_bytes());
            }
        }
    }
}
