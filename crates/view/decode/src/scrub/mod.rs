//! Clears from records what no line can show, before they are stored.
//!
//! A source copies whole structures and buffers, and with them whatever the program had left in
//! their padding, unions and tails. So each call is walked as if to show it, and only the bytes
//! that the walk has used stay.

#![deny(clippy::wildcard_enum_match_arm)]

mod uses;

use std::mem::offset_of;

use rustc_hash::FxHashMap;
use sysbeam_abi::Storage;
use sysbeam_stream::layout::*;
use sysbeam_stream::{
    Entry, Follower, Fragments, Malformed, Payloads, Record, RecordBuilder, Records,
};
use zerocopy::IntoBytes;

use self::uses::Survey;
pub(crate) use self::uses::{Use, Uses};
use crate::caller::Caller;
use crate::walk::Moment;
use crate::{EventClass, EventType, Invocation, Session};

/// Copies records without their stale bytes.
#[derive(Default)]
pub struct Scrubber {
    follower: Follower<Caller>,
    event_types: FxHashMap<u32, EventType>,
    copier: Copier,
}

#[derive(Default)]
struct Copier {
    /// Leave out all text and data too, except paths and addresses.
    withholds_payloads: bool,
    session: Session,
    survey: Survey,
    /// What each byte of the current payload is used for.
    uses: Vec<Use>,
    body: Vec<u8>,
}

fn clear_after_nul(text: &mut [u8]) {
    let length = sysbeam_stream::until_nul(text).len();
    text[length..].fill(0);
}

/// Appends a record without what follows the thread's name at `comm`, and gives the copy.
fn copy_with_comm<'a>(bytes: &[u8], comm: usize, out: &'a mut Vec<u8>) -> &'a mut [u8] {
    let start = out.len();
    out.extend_from_slice(bytes);
    clear_after_nul(&mut out[start + comm..][..COMM_SIZE]);
    &mut out[start..]
}

/// Each record's bytes before its payloads, and those.
fn parts<'a>(bytes: &'a [u8], payloads: Payloads<'a>) -> (&'a [u8], Payloads<'a>) {
    (&bytes[..bytes.len() - payloads.0.len()], payloads)
}

/// How many registers hold arguments. The others have whatever the program last kept there.
fn registers_used(call: &Invocation) -> usize {
    let ends = call.call.arguments.fields.iter().map(|field| match field.storage {
        Storage::Register(index) => index + 1,
        Storage::RegisterPair(index) => index + 2,
        Storage::Offset(_) | Storage::Computed(_) => 0,
    });
    if call.call.multiplexes.is_some() { call.registers.len() } else { ends.max().unwrap_or(0) }
}

impl Scrubber {
    /// With `withholds_payloads`, only paths, the programs' names, addresses and numbers stay.
    pub fn new(withholds_payloads: bool) -> Scrubber {
        Scrubber { copier: Copier { withholds_payloads, ..Copier::default() }, ..Self::default() }
    }

    /// Keeps no more than so many bytes of each buffer, and of each string that is no path.
    pub fn with_limit(mut self, limit: Option<u64>) -> Scrubber {
        self.copier.survey.set_limit(limit.map(|it| it as usize));
        self
    }

    /// Appends the records to `out`. A fragment comes out only with the record that it belongs to.
    pub fn scrub(&mut self, records: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
        for bytes in Records(records) {
            let bytes = bytes?;
            self.record(&Record::parse(bytes)?, bytes, out);
        }
        Ok(())
    }

    fn record(&mut self, record: &Record, bytes: &[u8], out: &mut Vec<u8>) {
        match *record {
            Record::Enter(entry, payloads) => self.enter(entry, payloads, out),
            Record::Request(entry, payloads) => self.request(entry, payloads, out),
            Record::Exit(exit, payloads) => self.exit(&exit, parts(bytes, payloads), out),
            Record::Exec(exec, payloads) => self.exec(exec, payloads, out),
            Record::Fragment(fragment, payloads) => self.follower.fragment(&fragment, payloads),
            Record::Start(start, payloads) => {
                self.copier.session = Session::new(&start, payloads);
                out.extend_from_slice(bytes);
            }
            Record::Family(family, name) => {
                self.copier.session.name_family(family.number as u16, name);
                out.extend_from_slice(bytes);
            }
            Record::EventType(of_type, payloads) => {
                self.event_types.insert(of_type.event, EventType::new(&of_type, payloads));
                out.extend_from_slice(bytes);
            }
            Record::TaskExit(exit) => {
                self.follower.task_exit(&exit);
                copy_with_comm(bytes, offset_of!(TaskExitRecord, comm), out);
            }
            Record::Fork(fork) => {
                self.follower.fork(&fork);
                copy_with_comm(bytes, offset_of!(ForkRecord, comm), out);
            }
            Record::Signal(_) => {
                let copy = copy_with_comm(bytes, offset_of!(SignalRecord, comm), out);
                let info = &mut copy[offset_of!(SignalRecord, info)..][..SIGINFO_SIZE];
                self.copier.survey.clear_signal_info(info, &self.copier.session);
            }
            Record::Event(event, payloads) => {
                let copy = copy_with_comm(bytes, offset_of!(EventRecord, comm), out);
                if let Some(EventClass::Tracepoint(format)) =
                    self.event_types.get(&event.event).map(|it| &it.class)
                    && let Some(raw) = payloads.body_of(PAYLOAD_RAW)
                {
                    let raw = &mut copy[raw.as_ptr().addr() - bytes.as_ptr().addr()..][..raw.len()];
                    format.clear_unshown(raw, self.copier.session.string_limit);
                }
            }
            Record::Why(why, payloads) => self.copier.why(&why, payloads, out),
            // These have no byte that a line could not show.
            Record::End(_)
            | Record::Deserted(_)
            | Record::Stopping(_)
            | Record::Tick(_)
            | Record::Clock(_)
            | Record::Counts(_)
            | Record::Lost(_)
            | Record::Skipped(_)
            | Record::Notice(..)
            | Record::EndLost(_)
            | Record::Stack(..)
            | Record::Map(..)
            | Record::Completion(_)
            | Record::Killer(_)
            | Record::Service(_)
            | Record::ServiceName(..)
            | Record::Unknown(_) => out.extend_from_slice(bytes),
        }
    }

    fn enter(&mut self, mut entry: EnterRecord, payloads: Payloads, out: &mut Vec<u8>) {
        let (thread, meaning) = self.follower.enter(&entry);
        let held = thread.fragments(entry.sequence);
        if meaning == Entry::Stale {
            return;
        }
        thread.invocation.begin(&entry);
        if self.copier.withholds_payloads {
            entry.args[registers_used(&thread.invocation)..].fill(0);
        }
        thread.absorb(&held, payloads, false);
        thread.invocation.look_inside();
        self.copier.entry(&mut thread.invocation, entry, &held, payloads, out);
    }

    fn request(&mut self, entry: EnterRecord, payloads: Payloads, out: &mut Vec<u8>) {
        let held = self.follower.fragments(entry.header.tid, entry.sequence);
        let mut request = Caller::default();
        request.invocation.begin(&entry);
        request.absorb(&held, payloads, false);
        request.invocation.become_request();
        self.copier.entry(&mut request.invocation, entry, &held, payloads, out);
    }

    fn exit(&mut self, exit: &ExitRecord, (fixed, payloads): (&[u8], Payloads), out: &mut Vec<u8>) {
        let (mut held, copier) = (Fragments::default(), &mut self.copier);
        copier.survey.begin(copier.withholds_payloads);
        if let Some(thread) = self.follower.end_call(exit.header.tid, exit.sequence) {
            held = thread.fragments(exit.sequence);
            thread.absorb(&held, payloads, true);
            let call = &mut thread.invocation;
            let outcome = call.outcome_at(exit);
            let is_late = |(head, _): (Payload, _)| head.flags & PAYLOAD_OF_ENTRY != 0;
            let completes_entry = !held.is_empty() || { payloads }.any(is_late);
            copier.survey.exit(call, outcome, completes_entry, &copier.session);
        }
        copier.copy(&exit.header, &held, (fixed, payloads), Moment::Exit, false, out);
    }

    fn exec(&mut self, mut exec: ExecRecord, payloads: Payloads, out: &mut Vec<u8>) {
        let held = self.follower.fragments(exec.header.tid, exec.sequence);
        self.follower.exec(&exec);
        clear_after_nul(&mut exec.comm);
        self.copier.survey.begin(self.copier.withholds_payloads);
        let parts = (exec.as_bytes(), payloads);
        self.copier.copy(&exec.header, &held, parts, Moment::Exit, false, out);
    }
}

impl Copier {
    fn why(&mut self, record: &WhyRecord, payloads: Payloads, out: &mut Vec<u8>) {
        let mut out = RecordBuilder::new(out, record);
        for (head, body) in payloads {
            if self.withholds_payloads && head.flags & CAUSE_QUOTES_DATA != 0 {
                continue;
            }
            body.clone_into(&mut self.body);
            if head.kind == PAYLOAD_WAKER
                && let Some(comm) =
                    self.body.get_mut(offset_of!(Waker, comm)..offset_of!(Waker, number))
            {
                clear_after_nul(comm);
            }
            out.payload(head.kind, head.flags, head.key, &self.body);
        }
    }

    fn entry(
        &mut self,
        call: &mut Invocation,
        mut entry: EnterRecord,
        held: &Fragments,
        payloads: Payloads,
        out: &mut Vec<u8>,
    ) {
        clear_after_nul(&mut entry.comm);
        self.survey.begin(self.withholds_payloads);
        self.survey.entry(call, &self.session);
        // The exit may bring a whole copy of what came in part, and zeros here would hide that.
        let cuts = call.is_incomplete();
        self.copy(&entry.header, held, (entry.as_bytes(), payloads), Moment::Entry, cuts, out);
    }

    /// Writes a record after its fragments. With `cuts`, unused bytes go instead of becoming zero.
    fn copy(
        &mut self,
        header: &Header,
        held: &Fragments,
        (fixed, payloads): (&[u8], Payloads),
        moment: Moment,
        cuts: bool,
        out: &mut Vec<u8>,
    ) {
        for (mut fragment, payloads) in held.iter() {
            // Other threads' records have overtaken it, and times must not run backwards.
            fragment.header.time = header.time;
            self.copy_payloads(payloads, moment, cuts, RecordBuilder::new(out, &fragment));
        }
        self.copy_payloads(payloads, moment, cuts, RecordBuilder::new(out, fixed));
    }

    fn copy_payloads(
        &mut self,
        payloads: Payloads,
        moment: Moment,
        cuts: bool,
        mut out: RecordBuilder,
    ) {
        for (head, body) in payloads {
            // Zeros in place of a late piece that the call has written over would show as its value.
            let cuts = cuts || head.flags & PAYLOAD_OF_ENTRY != 0;
            match head.kind {
                PAYLOAD_MEMORY if head.flags & PAYLOAD_SEARCHED != 0 => continue,
                PAYLOAD_MEMORY if self.survey.keeps_all(moment, &head, cuts) => {}
                PAYLOAD_MEMORY => {
                    self.copy_memory(&head, body, moment, cuts, &mut out);
                    continue;
                }
                PAYLOAD_INTERFACE if !self.survey.keeps_interface(head.key as u32) => continue,
                PAYLOAD_EXEC_ARGS | PAYLOAD_COMMAND_LINE if self.withholds_payloads => continue,
                _ => {}
            }
            out.payload(head.kind, head.flags, head.key, body);
        }
    }

    fn copy_memory(
        &mut self,
        head: &Payload,
        body: &[u8],
        moment: Moment,
        cuts: bool,
        out: &mut RecordBuilder,
    ) {
        self.survey.uses_of(moment, head, &mut self.uses);
        self.body.clear();
        let shown = |(&byte, &used): (&u8, &Use)| if used > Use::Present { byte } else { 0 };
        self.body.extend(body.iter().zip(&self.uses).map(shown));
        // Zeros in place of a text would show as an empty one. What is missing shows as an address.
        let stays = |used: &Use| match used {
            Use::None => !cuts,
            Use::Payload => !self.withholds_payloads,
            Use::Surplus => false,
            Use::Present | Use::Number | Use::Path => true,
        };
        let mut offset = 0;
        for run in self.uses.chunk_by(|a, b| stays(a) == stays(b)) {
            if stays(&run[0]) {
                let address = head.key.wrapping_add(offset as u64);
                out.payload(head.kind, head.flags, address, &self.body[offset..][..run.len()]);
            }
            offset += run.len();
        }
    }
}
