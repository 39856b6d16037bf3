//! Passes records on to a reader that misses some of them: that of a flight recorder, which gets
//! only dumps, or that of one file in a series.

use zerocopy::IntoBytes;

use crate::layout::*;
use crate::{
    Entry, Follower, Fragments, InFlight, Names, Payloads, Record, RecordBuilder, Role, Step,
    header, header_of,
};

/// Follows all of a stream, and makes up for what its reader has missed: the calls and requests
/// that are open, the descriptors' names, the ends of the calls that it has seen begin, and gaps.
#[derive(Default)]
pub struct Relay {
    follower: Follower<Relayed>,
    requests: InFlight<Pending>,
    /// The withheld ends of the calls and threads that the reader knows.
    owed: Vec<u8>,
    /// The latest withheld gap of each kind, with the counts of those before it.
    lost: Option<LostRecord>,
    skipped: Option<SkippedRecord>,
    last_gap: u64,
}

/// The records so far of an open call or request, with all names spelled out.
#[derive(Default)]
struct Pending {
    records: Vec<u8>,
    /// How many bytes of them the reader has had.
    sent: usize,
}

struct Name {
    kind: u16,
    body: Vec<u8>,
    is_sent: bool,
}

/// What is kept of a thread.
#[derive(Default)]
struct Relayed {
    names: Names<Name>,
    call: Pending,
    is_known_to_reader: bool,
}

/// Where a record goes: to the reader, or nowhere.
type Reader<'a> = Option<&'a mut Vec<u8>>;

impl Pending {
    fn send(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.records[self.sent..]);
        self.sent = self.records.len();
    }

    /// Returns whether the reader has had the beginning, and so is owed the rest.
    fn finish(&mut self, owed: &mut Vec<u8>) -> bool {
        let is_owed = self.sent > 0;
        if is_owed {
            self.send(owed);
        }
        self.records.clear();
        self.sent = 0;
        is_owed
    }

    /// The call's exit was lost, and the reader must not take it to be blocked.
    fn void(&mut self, header: Header, sequence: u32, owed: &mut Vec<u8>) {
        if self.finish(owed) {
            let header = Header { kind: RECORD_END_LOST, ..header };
            RecordBuilder::new(owed, &EndLostRecord { header, sequence, reserved: 0 });
        }
    }
}

impl Relayed {
    /// Adds a record and its fragments to the open call.
    fn add(&mut self, ahead: &Fragments, bytes: &[u8], payloads: Payloads, mut reader: Reader) {
        if !ahead.is_empty() {
            for (fragment, payloads) in ahead.iter() {
                self.spell_out(fragment.as_bytes(), payloads, reader.as_deref_mut());
            }
        }
        self.spell_out(&bytes[..bytes.len() - payloads.0.len()], payloads, reader);
    }

    /// The open call gets all names in full, and the reader those that it has not had.
    fn spell_out(&mut self, fixed: &[u8], payloads: Payloads, reader: Reader) {
        let is_sent = reader.is_some();
        let mut kept = RecordBuilder::new(&mut self.call.records, fixed);
        let mut sent = reader.map(|out| RecordBuilder::new(out, fixed));
        for (head, body) in payloads {
            let (mut full, mut for_reader) = ((head.kind, body), (head.kind, body));
            if matches!(head.kind, PAYLOAD_FILE | PAYLOAD_SOCKET) {
                self.names.remember(&head, || Name { kind: head.kind, body: body.into(), is_sent });
            } else if head.kind == PAYLOAD_SAME_NAME
                && let Some(name) = self.names.recall(&head)
            {
                full = (name.kind, &name.body);
                for_reader = if name.is_sent { for_reader } else { full };
                name.is_sent |= is_sent;
            }
            kept.payload(full.0, head.flags, head.key, full.1);
            if let Some(sent) = &mut sent {
                sent.payload(for_reader.0, head.flags, head.key, for_reader.1);
            }
        }
        if is_sent {
            (self.call.sent, self.is_known_to_reader) = (self.call.records.len(), true);
        }
    }

    fn forget_sent_names(&mut self) {
        self.names.all().for_each(|name| name.is_sent = false);
    }
}

impl Relay {
    /// Appends a record to `out`, in a form that needs none of the missed ones. The reader must
    /// have caught up. A fragment comes out only with the record that it belongs to.
    pub fn pass(&mut self, record: &Record, bytes: &[u8], out: &mut Vec<u8>) {
        match record.role() {
            Role::Step(step) => self.step(step, bytes, Some(out)),
            Role::Lost(_) | Role::Skipped(_) => {
                self.last_gap = header_of(bytes).time;
                out.extend_from_slice(bytes);
            }
            Role::Setting | Role::Report | Role::Progress | Role::Event | Role::Aside => {
                out.extend_from_slice(bytes);
            }
        }
        // The reader has just had all that it could be owed.
        self.owed.clear();
    }

    /// Follows a record that is not passed on. Returns whether the reader will get it all the same.
    pub fn withhold(&mut self, record: &Record, bytes: &[u8]) -> bool {
        let owed = self.owed.len();
        match record.role() {
            Role::Step(step) => self.step(step, bytes, None),
            Role::Lost(lost) => self.lost = Some(*lost),
            Role::Skipped(skipped) => {
                let count = skipped.count.saturating_add(self.skipped.map_or(0, |it| it.count));
                self.skipped = Some(SkippedRecord { count, ..*skipped });
            }
            Role::Setting | Role::Report => self.owed.extend_from_slice(bytes),
            Role::Progress | Role::Event | Role::Aside => {}
        }
        self.owed.len() > owed
    }

    fn step(&mut self, step: Step, bytes: &[u8], reader: Reader) {
        let (header, owed) = (header_of(bytes), &mut self.owed);
        let mut ahead = Fragments::default();
        match step {
            Step::Fragment(fragment, payloads) => {
                return self.follower.fragment(fragment, payloads);
            }
            Step::Enter(entry, payloads) => {
                let open = self.follower.get(header.tid).and_then(|thread| thread.open_call());
                let (thread, meaning) = self.follower.enter(entry);
                let ahead = thread.fragments(entry.sequence);
                match (meaning, open) {
                    (Entry::Stale, _) => return,
                    (Entry::New, Some(sequence)) => thread.call.void(header, sequence, owed),
                    (Entry::New, None) | (Entry::Again, _) => {}
                }
                return thread.add(&ahead, bytes, payloads, reader);
            }
            Step::Detail { sequence } => {
                if let Some(thread) = self.follower.in_call(header.tid, sequence) {
                    return thread.add(&ahead, bytes, Payloads::default(), reader);
                }
            }
            Step::Exit(exit, payloads) => {
                if let Some(thread) = self.follower.end_call(header.tid, exit.sequence) {
                    let ahead = thread.fragments(exit.sequence);
                    thread.add(&ahead, bytes, payloads, reader);
                    thread.call.finish(owed);
                    return;
                }
            }
            Step::EndLost { sequence } => {
                if let Some(thread) = self.follower.end_call(header.tid, sequence) {
                    thread.call.void(header, sequence, owed);
                }
            }
            Step::AllEndsLost => {
                for (tid, thread) in self.follower.threads() {
                    let Some(sequence) = thread.open_call() else { continue };
                    let of_call =
                        Header { tid, time: header.time, ..header_of(&thread.call.records) };
                    thread.call.void(of_call, sequence, owed);
                }
                self.follower.end_all_calls();
            }
            Step::Fork(fork) => self.follower.fork(fork),
            Step::Exec(exec) => {
                ahead = self.follower.fragments(header.tid, exec.sequence);
                if let Some(thread) = self.follower.exec(exec) {
                    if reader.is_none() {
                        // The reader may keep them under the thread's old id.
                        thread.forget_sent_names();
                    }
                    if thread.is_in_call() {
                        return thread.add(&ahead, bytes, Payloads::default(), reader);
                    }
                }
            }
            Step::TaskExit(exit) => {
                if let Some(mut thread) = self.follower.task_exit(exit)
                    && thread.is_known_to_reader
                {
                    thread.call.finish(owed);
                    owed.extend_from_slice(bytes);
                }
            }
            // A request spells its names out itself.
            Step::Request(request) => {
                ahead = self.follower.fragments(header.tid, request.sequence);
                let records = [&ahead.records, bytes].concat();
                let sent = if reader.is_some() { records.len() } else { 0 };
                self.requests.submit(request, Pending { records, sent });
            }
            Step::Completion(completion) => self.requests.complete(completion),
        }
        if let Some(out) = reader {
            out.extend_from_slice(&ahead.records);
            out.extend_from_slice(bytes);
        }
    }

    /// Tells the reader what has ended, and what was lost, among the withheld records.
    pub fn settle(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.owed);
        let (lost, skipped) = (self.lost.take(), self.skipped.take());
        let mut gaps = Vec::from_iter(lost.iter().map(IntoBytes::as_bytes));
        gaps.extend(skipped.iter().map(IntoBytes::as_bytes));
        gaps.sort_by_key(|bytes| header_of(bytes).time);
        for bytes in gaps {
            RecordBuilder::new(out, bytes);
        }
    }

    /// Settles, and sends the requests and then the calls that are open, oldest first.
    pub fn catch_up(&mut self, out: &mut Vec<u8>) {
        self.settle(out);
        let calls = self.follower.threads().filter(|(_, thread)| thread.is_in_call());
        let calls = calls.map(|(_, thread)| {
            thread.is_known_to_reader = true;
            &mut thread.call
        });
        for mut open in [Vec::from_iter(self.requests.all()), Vec::from_iter(calls)] {
            open.sort_by_key(|pending| header_of(&pending.records).time);
            open.into_iter().for_each(|pending| pending.send(out));
        }
    }

    /// Goes on with a reader that has had nothing, and lets it catch up.
    pub fn change_reader(&mut self, out: &mut Vec<u8>) {
        self.requests.all().for_each(|request| request.sent = 0);
        let mut is_in_doubt = false;
        for (_, thread) in self.follower.threads() {
            thread.forget_sent_names();
            (thread.call.sent, thread.is_known_to_reader) = (0, false);
            is_in_doubt |=
                thread.is_in_call() && header_of(&thread.call.records).time < self.last_gap;
        }
        self.catch_up(out);
        // A call from before a gap may have ended unseen, so it must not show as blocked. The
        // last reader has had the gap's count.
        if is_in_doubt {
            let header = header(RECORD_SKIPPED, self.last_gap);
            RecordBuilder::new(out, &SkippedRecord { header, count: 0 });
        }
    }
}
