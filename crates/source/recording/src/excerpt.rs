//! A part of a source's records, for a narrowed copy of a recording.

use rustc_hash::FxHashSet;
use sysbeam_decode::{EventType, Invocation, OpenCalls};
use sysbeam_stream::layout::{PAYLOAD_SCOPE, StartRecord};
use sysbeam_stream::{
    Completion, Error, Payloads, Record, RecordBuilder, Records, Relay, Role, Source, Step,
    header_of,
};

/// What a copy keeps.
pub struct Choose {
    /// Whether `keeps_call` can say no.
    pub leaves_out_calls: bool,
    pub keeps_call: Box<dyn Fn(&Invocation) -> bool>,
    /// By the name of its type.
    pub keeps_event: Box<dyn Fn(&str) -> bool>,
    /// Whether to keep what scripts' maps held.
    pub keeps_maps: bool,
    /// The limit that the first record is to state.
    pub string_limit: Option<u64>,
}

pub struct Excerpt {
    source: Box<dyn Source>,
    sorter: Sorter,
    out: Vec<u8>,
}

struct Sorter {
    choose: Choose,
    /// A kept call may refer to a descriptor's name that came with one that is left out.
    relay: Relay,
    calls: OpenCalls,
    /// What is being left out: the threads' latest calls, requests by their ids, and types of event.
    threads: FxHashSet<u32>,
    requests: FxHashSet<u64>,
    events: FxHashSet<u32>,
}

impl Excerpt {
    pub fn new(source: Box<dyn Source>, choose: Choose) -> Excerpt {
        let (relay, calls, threads, requests, events) = Default::default();
        Excerpt {
            source,
            sorter: Sorter { choose, relay, calls, threads, requests, events },
            out: Vec::new(),
        }
    }
}

impl Sorter {
    fn start(&self, mut start: StartRecord, payloads: Payloads, out: &mut Vec<u8>) {
        start.string_limit = self.choose.string_limit.map_or(start.string_limit, |it| it as u32);
        let mut record = RecordBuilder::new(out, &start);
        if self.choose.leaves_out_calls {
            record.payload(PAYLOAD_SCOPE, 0, 1, &[]);
        }
        for (head, body) in
            payloads.filter(|it| it.0.kind != PAYLOAD_SCOPE || !self.choose.leaves_out_calls)
        {
            record.payload(head.kind, head.flags, head.key, body);
        }
    }

    fn keeps(&mut self, record: &Record, tid: u32) -> bool {
        if let Record::Enter(entry, payloads) = record {
            let call = self.calls.enter(entry, *payloads);
            return match call.map(&self.choose.keeps_call) {
                Some(true) => {
                    self.threads.remove(&tid);
                    true
                }
                Some(false) => {
                    self.threads.insert(tid);
                    false
                }
                None => false,
            };
        }
        self.calls.follow(record);
        match (record, record.role()) {
            (Record::EventType(of_type, payloads), _) => {
                let is_kept = (self.choose.keeps_event)(&EventType::new(of_type, *payloads).name);
                self.events.extend((!is_kept).then_some(of_type.event));
                is_kept
            }
            (Record::Map(..), _) => self.choose.keeps_maps,
            (Record::Event(event, _), _) => !self.events.contains(&event.event),
            (Record::Request(request, _), _) => {
                let mut call = Invocation::default();
                (call.abi, call.number) = (
                    sysbeam_abi::Abi::from_number(request.abi).unwrap_or_default(),
                    request.number,
                );
                let is_kept = (self.choose.keeps_call)(&call);
                _ = if is_kept {
                    self.requests.remove(&request.ip)
                } else {
                    self.requests.insert(request.ip)
                };
                is_kept
            }
            (Record::Completion(it), _) if it.is_last() => !self.requests.remove(&it.record.id),
            (Record::Completion(it), _) => !self.requests.contains(&it.record.id),
            (Record::Exec(exec, _), _) => {
                _ = if self.threads.remove(&exec.old_tid) {
                    self.threads.insert(tid)
                } else {
                    self.threads.remove(&tid)
                };
                true
            }
            (_, Role::Step(Step::Detail { .. } | Step::Exit(..) | Step::EndLost { .. })) => {
                !self.threads.contains(&tid)
            }
            _ => true,
        }
    }
}

impl Source for Excerpt {
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error> {
        let Some(batch) = self.source.next_batch()? else { return Ok(None) };
        self.out.clear();
        for bytes in Records(batch) {
            let (record, bytes) = (Record::parse(bytes?)?, bytes?);
            match record {
                Record::Start(start, payloads) => self.sorter.start(start, payloads, &mut self.out),
                _ if self.sorter.keeps(&record, header_of(bytes).tid) => {
                    self.sorter.relay.pass(&record, bytes, &mut self.out)
                }
                _ => _ = self.sorter.relay.withhold(&record, bytes),
            }
        }
        Ok(Some(&self.out))
    }

    fn stop(&mut self) {
        self.source.stop();
    }

    fn finish(self: Box<Self>) -> Result<Completion, Error> {
        self.source.finish()
    }
}
