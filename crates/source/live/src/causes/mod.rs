//! Turns the hooks' evidence, and what `/proc` shows, into finished causes. It works after the
//! spool and for both sources, so decoding and replays need nothing but records.

mod case;
mod holders;
mod locks;
mod mutex;
mod network;
mod ready;
mod refused;
mod survey;
mod transfer;
mod waits;

use rustc_hash::FxHashMap;
use sysbeam_decode::{Invocation, OpenCalls, Outcome};
use sysbeam_stream::layout::*;
use sysbeam_stream::{Payloads, Record, RecordBuilder, Records, Why, header_of};
use zerocopy::FromBytes;

use self::case::{Case, Finder, Findings};

/// Nanoseconds after which a call is asked what it waits for: as soon as a sink shows it as blocked.
const BLOCKED_AFTER: u64 = sysbeam_decode::USUAL_PATIENCE;

/// Of two that find a cause, the earlier wins.
fn finders() -> Vec<Box<dyn Finder>> {
    vec![
        Box::<holders::HolderFinder>::default(),
        Box::<network::NetworkFinder>::default(),
        Box::<refused::RefusalFinder>::default(),
        // A CPU limit explains no failure, and what is ready no delay, so these stay last.
        Box::<waits::WaitFinder>::default(),
        Box::new(ready::ReadyFinder),
    ]
}

/// Rewrites the batches of a live trace.
pub struct Causes {
    calls: OpenCalls,
    inquiry: Inquiry,
    /// By thread, the latest evidence and its call's sequence.
    evidence: FxHashMap<u32, (u32, Vec<u8>)>,
    out: Vec<u8>,
}

struct Inquiry {
    finders: Vec<Box<dyn Finder>>,
    findings: Findings,
    has_hooks: bool,
}

impl Inquiry {
    /// Appends a record with what is found about a call, if anything is.
    fn ask(
        &mut self,
        call: &Invocation,
        record: WhyRecord,
        evidence: &[u8],
        out: &mut Vec<u8>,
    ) -> bool {
        let case = Case { call, evidence: Why(Payloads(evidence)), has_hooks: self.has_hooks };
        self.findings.begin(case.evidence);
        for finder in &mut self.finders {
            match record.flags & WHY_WHILE_BLOCKED {
                0 => finder.at_exit(&case, &mut self.findings),
                _ => finder.while_blocked(&case, &mut self.findings),
            }
        }
        let header = Header { kind: RECORD_WHY, ..record.header };
        self.findings.write(&WhyRecord { header, ..record }, out)
    }

    fn ask_blocked(
        &mut self,
        call: &Invocation,
        sequence: u32,
        time: u64,
        out: &mut Vec<u8>,
    ) -> bool {
        let (pid, tid) = (call.task.pid, call.task.tid);
        let header = Header { size: 0, kind: RECORD_WHY, cpu: call.cpu, time, pid, tid };
        // The spool may have held the tick back for long.
        case::is_still_waiting(call)
            && self.ask(call, WhyRecord { header, sequence, flags: WHY_WHILE_BLOCKED }, &[], out)
    }
}

impl Causes {
    /// `has_hooks` is false for the ptrace source.
    pub fn new(has_hooks: bool) -> Causes {
        Causes {
            calls: OpenCalls::default(),
            inquiry: Inquiry { finders: finders(), findings: Findings::default(), has_hooks },
            evidence: FxHashMap::default(),
            out: Vec::new(),
        }
    }

    pub fn complete(&mut self, batch: &mut Vec<u8>) {
        self.out.clear();
        let mut done = 0;
        for bytes in Records(batch).flatten() {
            if self.take(bytes).is_none() {
                break;
            }
            done += bytes.len();
        }
        // Damage is for the decoder to report.
        self.out.extend_from_slice(&batch[done..]);
        std::mem::swap(batch, &mut self.out);
    }

    fn take(&mut self, bytes: &[u8]) -> Option<()> {
        // Nearly all are of these kinds, which are quicker without a `Record` around them.
        match header_of(bytes).kind {
            RECORD_ENTER => {
                let (entry, rest) = EnterRecord::read_from_prefix(bytes).ok()?;
                self.enter(&entry, Payloads(rest), bytes);
            }
            RECORD_EXIT => {
                let (exit, rest) = ExitRecord::read_from_prefix(bytes).ok()?;
                self.before_exit(&exit, Payloads(rest));
                self.out.extend_from_slice(bytes);
            }
            RECORD_WHY => {
                let (why, rest) = WhyRecord::read_from_prefix(bytes).ok()?;
                let (sequence, evidence) = self.evidence.entry(why.header.tid).or_default();
                *sequence = why.sequence;
                rest.clone_into(evidence);
            }
            _ => self.other(&Record::parse(bytes).ok()?, bytes),
        }
        Some(())
    }

    fn enter(&mut self, entry: &EnterRecord, payloads: Payloads, bytes: &[u8]) {
        let start = self.out.len();
        self.out.extend_from_slice(bytes);
        if let Some(call) = self.calls.enter(entry, payloads)
            && entry.flags & ENTER_UNDER_WAY != 0
            && self.inquiry.ask_blocked(call, entry.sequence, entry.header.time, &mut self.out)
        {
            self.out[start + std::mem::offset_of!(EnterRecord, flags)] |= ENTER_WHY_FOLLOWS;
        }
    }

    fn before_exit(&mut self, exit: &ExitRecord, payloads: Payloads) {
        let Some(call) = self.calls.exit(exit, payloads) else { return };
        let held = self.evidence.get(&exit.header.tid).filter(|it| it.0 == exit.sequence);
        let evidence = held.map_or(&[][..], |(_, evidence)| evidence);
        let is_refused = matches!(call.outcome, Outcome::Failed(_) | Outcome::NeverReturned)
            || network::fetched_error(call).is_some_and(|error| error != 0);
        // The only cause of an injected error is the injection.
        if !evidence.is_empty() || is_refused && !call.tampered.result {
            let record = WhyRecord { header: exit.header, sequence: exit.sequence, flags: 0 };
            self.inquiry.ask(call, record, evidence, &mut self.out);
        }
    }

    fn other(&mut self, record: &Record, bytes: &[u8]) {
        self.calls.follow(record);
        match record {
            Record::Start(..) => {
                let flags = if self.inquiry.has_hooks { CAUSES_SPLIT_TIME } else { 0 };
                RecordBuilder::new(&mut self.out, bytes).payload(PAYLOAD_CAUSES, 0, flags, &[]);
                return;
            }
            Record::Tick(Header { time, .. }) => {
                for (sequence, call) in self.calls.newly_blocked(time.saturating_sub(BLOCKED_AFTER))
                {
                    self.inquiry.ask_blocked(call, sequence, *time, &mut self.out);
                }
            }
            Record::TaskExit(exit) => _ = self.evidence.remove(&exit.header.tid),
            Record::Exec(exec, _) => {
                self.evidence.remove(&exec.old_tid);
                self.evidence.remove(&exec.header.tid);
            }
            _ => {}
        }
        self.out.extend_from_slice(bytes);
    }
}
