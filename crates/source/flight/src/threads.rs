//! What a dump needs of the records that were dropped before it: the calls that are open where it
//! begins, and the descriptors' names, which the source sends once and then only refers to.

use rustc_hash::FxHashMap;
use sysbeam_stream::layout::*;
use sysbeam_stream::{Payloads, Record, RecordBuilder};
use zerocopy::IntoBytes;

use crate::in_flight::InFlight;
use crate::window::{header_of, time_of};

#[derive(Default)]
struct Names([(Option<Payload>, Vec<u8>); NAME_SLOTS]);

impl Names {
    /// Copies a record to `out`, with every name spelled out.
    fn spell_out(&mut self, bytes: &[u8], payloads: Payloads, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&bytes[..bytes.len() - payloads.0.len()]);
        for (mut head, mut body) in payloads {
            let (known, name) = &mut self.0[head.key as i32 as usize % NAME_SLOTS];
            match (head.kind, *known) {
                (PAYLOAD_SAME_NAME, Some(known)) if known.key >> 32 == head.key >> 32 => {
                    (head.kind, head.size, body) = (known.kind, known.size, name);
                }
                (PAYLOAD_FILE | PAYLOAD_SOCKET, _) if head.key >> 32 != 0 => {
                    *known = Some(head);
                    body.clone_into(name);
                }
                _ => {}
            }
            out.extend_from_slice(head.as_bytes());
            out.extend_from_slice(body);
            out.resize(start + (out.len() - start).next_multiple_of(8), 0);
        }
        let size = (out.len() - start) as u32;
        out[start..][..4].copy_from_slice(&size.to_le_bytes());
    }
}

#[derive(Default)]
struct Thread {
    names: Names,
    /// Of the latest call, if there has been one.
    sequence: Option<u32>,
    /// The records of the open call that the reader has not had.
    unsent: Vec<u8>,
    /// The last record that the reader has had of a call that it takes to be open.
    sent: Option<(Header, u32)>,
    is_known_to_reader: bool,
}

impl Thread {
    fn note(&mut self, header: &Header, sequence: u32) {
        // A first fragment may be that of an entry from the attach, which is then not stale.
        if header.kind != RECORD_FRAGMENT || self.sequence.is_some() {
            self.sequence = Some(sequence);
        }
    }

    /// The open call has ended. Returns whether the reader has had its entry, and so gets its end.
    fn finish(&mut self, owed: &mut Vec<u8>) -> bool {
        let is_owed = self.sent.take().is_some();
        owed.extend_from_slice(if is_owed { &self.unsent } else { &[] });
        self.unsent.clear();
        is_owed
    }

    /// The open call's end was lost, and the reader must not take it to be blocked.
    fn close(&mut self, owed: &mut Vec<u8>) {
        self.unsent.clear();
        if let Some((header, sequence)) = self.sent.take() {
            let header = Header { kind: RECORD_END_LOST, ..header };
            RecordBuilder::new(owed, &EndLostRecord { header, sequence, reserved: 0 });
        }
    }
}

#[derive(Default)]
pub(crate) struct Threads {
    threads: FxHashMap<u32, Box<Thread>>,
    /// The ends of the calls and threads that the last dump left open.
    owed: Vec<u8>,
    /// The latest loss among the dropped records. It has the total.
    loss: Option<LostRecord>,
    requests: InFlight,
}

/// The sequence and payloads of a record that is part of a call.
fn part_of_call<'a>(record: &Record<'a>) -> Option<(u32, Payloads<'a>)> {
    match *record {
        Record::Enter(entry, payloads) => Some((entry.sequence, payloads)),
        Record::Fragment(fragment, payloads) => Some((fragment.sequence, payloads)),
        Record::Exit(exit, payloads) => Some((exit.sequence, payloads)),
        Record::Stack(stack, payloads) if stack.flags & STACK_OF_SIGNAL == 0 => {
            Some((stack.sequence, payloads))
        }
        _ => None,
    }
}

impl Threads {
    /// Whether it is the attach's late news of a thread that has been heard from.
    fn is_stale(&self, record: &Record) -> bool {
        matches!(record, Record::Enter(entry, _) if entry.flags & ENTER_UNDER_WAY != 0
            && self.threads.get(&entry.header.tid).is_some_and(|it| it.sequence.is_some()))
    }

    /// Follows a record that has left the window. Returns false if the reader gets it all the same.
    pub fn drop_record(&mut self, bytes: &[u8]) -> bool {
        let Some(record) = Record::parse(bytes).ok().filter(|it| !self.is_stale(it)) else {
            return true;
        };
        let header = header_of(bytes);
        if let Some((sequence, payloads)) = part_of_call(&record) {
            let thread = self.threads.entry(header.tid).or_default();
            // A call that was under way at the attach is entered again as it ends.
            if matches!(record, Record::Enter(entry, _) if entry.flags & ENTER_LATE != 0)
                && thread.sent.is_some()
            {
                thread.sent = Some((header, sequence));
            } else if thread.sequence.is_some_and(|latest| latest != sequence) {
                thread.close(&mut self.owed);
            }
            thread.note(&header, sequence);
            thread.names.spell_out(bytes, payloads, &mut thread.unsent);
            return !(header.kind == RECORD_EXIT && thread.finish(&mut self.owed));
        }
        let mut is_dropped = true;
        self.requests.drop_record(&record, bytes);
        let thread = self.threads.get_mut(&header.tid);
        match (record, thread) {
            (Record::Lost(lost), _) => self.loss = Some(lost),
            (Record::EndLost(lost), Some(thread)) if thread.sequence == Some(lost.sequence) => {
                thread.close(&mut self.owed);
            }
            (Record::TaskExit(_), Some(thread)) => {
                thread.finish(&mut self.owed);
                is_dropped = !thread.is_known_to_reader;
                self.owed.extend_from_slice(if is_dropped { &[] } else { bytes });
            }
            (Record::Exec(exec, _), _) => {
                let caller = self.threads.get_mut(&exec.old_tid);
                if let Some(caller) = caller.filter(|it| it.sent.is_some() || !it.unsent.is_empty())
                {
                    caller.unsent.extend_from_slice(bytes);
                }
            }
            _ => {}
        }
        self.follow_task(&record);
        is_dropped
    }

    /// Follows a record, and appends it to `out` in a form that needs none of the dropped ones.
    pub fn send_record(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        let Some(record) = Record::parse(bytes).ok().filter(|it| !self.is_stale(it)) else {
            return;
        };
        let header = header_of(bytes);
        let Some((sequence, payloads)) = part_of_call(&record) else {
            self.follow_task(&record);
            return out.extend_from_slice(bytes);
        };
        let thread = self.threads.entry(header.tid).or_default();
        thread.names.spell_out(bytes, payloads, out);
        thread.note(&header, sequence);
        thread.sent = (header.kind != RECORD_EXIT).then_some((header, sequence));
        thread.is_known_to_reader = true;
    }

    fn follow_task(&mut self, record: &Record) {
        match record {
            Record::TaskExit(exit) => _ = self.threads.remove(&exit.header.tid),
            Record::Fork(fork) => _ = self.threads.remove(&fork.child_tid),
            Record::Exec(exec, _) if exec.old_tid != exec.header.tid => {
                let caller = self.threads.remove(&exec.old_tid);
                self.threads.extend(caller.map(|thread| (exec.header.tid, thread)));
            }
            _ => {}
        }
    }

    /// Tells the reader what has ended, and what was lost, among the dropped records.
    pub fn settle(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.owed);
        self.loss.take().iter().for_each(|loss| _ = RecordBuilder::new(out, loss));
    }

    /// Sends the requests and calls that were open at the last dropped record, oldest first.
    pub fn send_open_calls(&mut self, out: &mut Vec<u8>) {
        self.requests.send(out);
        let mut open: Vec<_> =
            self.threads.values_mut().filter(|thread| !thread.unsent.is_empty()).collect();
        open.sort_by_key(|thread| time_of(&thread.unsent));
        for thread in open {
            thread.sent = thread.sequence.map(|sequence| (header_of(&thread.unsent), sequence));
            thread.is_known_to_reader = true;
            out.append(&mut thread.unsent);
        }
    }
}
