//! What lets each file of `--switch-output` stand alone: the calls and requests that are open when
//! it begins, and the descriptors' names, which the source sends once and then only refers to.

use rustc_hash::FxHashMap;
use sysbeam_stream::layout::*;
use sysbeam_stream::{Fragments, Payloads, Record, RecordBuilder};
use zerocopy::{FromBytes, FromZeros};

/// Requests whose completions were lost are never claimed. The source has far fewer in flight.
const MOST_REQUESTS: usize = 1 << 17;

#[derive(Default)]
struct Name {
    head: Option<Payload>,
    body: Vec<u8>,
    is_in_this_file: bool,
}

#[derive(Default)]
struct Thread {
    names: [Name; NAME_SLOTS],
    /// The records so far of the call that has not ended.
    open_call: Vec<u8>,
    sequence: u32,
    /// Fragments wait here for their record, since a request's come in the middle of a call.
    fragments: Fragments,
}

#[derive(Default)]
pub(super) struct Continuity {
    threads: FxHashMap<u32, Box<Thread>>,
    /// The time and the records of each request in flight, by its id.
    requests: FxHashMap<u64, (u64, Vec<u8>)>,
}

impl Thread {
    /// Copies a record to `out`, with the names spelled out that this file has not had.
    fn spell_out(&mut self, bytes: &[u8], payloads: Payloads<'_>, out: &mut Vec<u8>) {
        let (header, fixed) = bytes[..bytes.len() - payloads.0.len()].split_at(size_of::<Header>());
        let mut record = RecordBuilder::new(
            out,
            &Header::read_from_bytes(header).unwrap_or(Header::new_zeroed()),
        );
        record.bytes(fixed);
        for (mut head, body) in payloads {
            let name = &mut self.names[head.key as i32 as usize % NAME_SLOTS];
            match (head.kind, name.head) {
                (PAYLOAD_FILE | PAYLOAD_SOCKET, _) if head.key >> 32 != 0 => {
                    (name.head, name.is_in_this_file) = (Some(head), true);
                    body.clone_into(&mut name.body);
                }
                (PAYLOAD_SAME_NAME, Some(known))
                    if !name.is_in_this_file && known.key >> 32 == head.key >> 32 =>
                {
                    (head.kind, name.is_in_this_file) = (known.kind, true);
                    record.payload(head.kind, head.flags, head.key, &name.body);
                    continue;
                }
                _ => {}
            }
            record.payload(head.kind, head.flags, head.key, body);
        }
    }
}

impl Continuity {
    /// Follows a record, and leaves in `out` what to write for it.
    pub fn follow(&mut self, record: &Record<'_>, bytes: &[u8], out: &mut Vec<u8>) {
        out.clear();
        let (header, sequence, payloads) = match *record {
            Record::Enter(entry, payloads) => (entry.header, entry.sequence, payloads),
            Record::Fragment(fragment, payloads) => (fragment.header, fragment.sequence, payloads),
            Record::Stack(stack, payloads) => (stack.header, stack.sequence, payloads),
            Record::Exit(exit, payloads) => (exit.header, exit.sequence, payloads),
            Record::Request(request, _) => {
                self.follow_request(&request, bytes);
                return out.extend_from_slice(bytes);
            }
            _ => {
                self.follow_task(record);
                return out.extend_from_slice(bytes);
            }
        };
        let thread = self.threads.entry(header.tid).or_default();
        thread.spell_out(bytes, payloads, out);
        if header.kind == RECORD_FRAGMENT {
            return thread.fragments.add(sequence, bytes);
        }
        let ahead = thread.fragments.take(sequence);
        if std::mem::replace(&mut thread.sequence, sequence) != sequence
            || header.kind == RECORD_EXIT
        {
            thread.open_call.clear();
        }
        if header.kind != RECORD_EXIT {
            thread.open_call.extend_from_slice(&ahead);
            thread.open_call.extend_from_slice(bytes);
        }
    }

    /// A request spells its names out itself.
    fn follow_request(&mut self, request: &EnterRecord, bytes: &[u8]) {
        let thread = self.threads.get_mut(&request.header.tid);
        let mut records = thread.map(|it| it.fragments.take(request.sequence)).unwrap_or_default();
        records.extend_from_slice(bytes);
        if self.requests.len() >= MOST_REQUESTS {
            let mut times: Vec<u64> = self.requests.values().map(|(time, _)| *time).collect();
            let middle = *times.select_nth_unstable(MOST_REQUESTS / 2).1;
            self.requests.retain(|_, (time, _)| *time > middle);
        }
        self.requests.insert(request.ip, (request.header.time, records));
    }

    fn follow_task(&mut self, record: &Record<'_>) {
        match record {
            Record::Completion(completion) if completion.is_last() => {
                self.requests.remove(&completion.record.id);
            }
            Record::TaskExit(exit) => _ = self.threads.remove(&exit.header.tid),
            Record::Fork(fork) => _ = self.threads.remove(&fork.child_tid),
            Record::EndLost(lost) => {
                _ = self.threads.get_mut(&lost.header.tid).map(|it| it.open_call.clear())
            }
            Record::Exec(exec, _) if exec.old_tid != exec.header.tid => {
                if let Some(mut thread) = self.threads.remove(&exec.old_tid) {
                    thread.open_call.clear();
                    self.threads.insert(exec.header.tid, thread);
                }
            }
            _ => {}
        }
    }

    /// Begins a file. Returns the records of what is open, to be followed and written again.
    pub fn begin_file(&mut self) -> Vec<u8> {
        let mut records: Vec<u8> = self.requests.drain().flat_map(|(_, (_, it))| it).collect();
        for thread in self.threads.values_mut() {
            thread.names.iter_mut().for_each(|name| name.is_in_this_file = false);
            records.append(&mut thread.open_call);
            records.extend(thread.fragments.take_any());
        }
        records
    }
}
