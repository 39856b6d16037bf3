//! Clears from records what no line can show, before they are stored.
//!
//! A source copies whole structures and buffers, and with them whatever the program had left in
//! their padding, unions and tails. So each call is walked as if to show it, and only the bytes
//! that the walk has used stay.

mod uses;

use std::mem::offset_of;

use rustc_hash::FxHashMap;
use sysbeam_abi::Storage;
use sysbeam_stream::layout::*;
use sysbeam_stream::{Fragments, Malformed, Payloads, Record, RecordBuilder, Records};
use zerocopy::{FromBytes, IntoBytes};

use self::uses::Survey;
pub(crate) use self::uses::{Use, Uses};
use crate::thread::Thread;
use crate::walk::Moment;
use crate::{EventClass, EventType, Invocation, Outcome, Session};

#[derive(Default)]
struct Tracked {
    thread: Thread,
    /// Whole fragment records, which wait for the record that says what they hold.
    held: Fragments,
}

/// Copies records without their stale bytes.
#[derive(Default)]
pub struct Scrubber {
    threads: FxHashMap<u32, Box<Tracked>>,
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

/// Each record's bytes before its payloads, and those.
fn parts<'a>(bytes: &'a [u8], payloads: Payloads<'a>) -> (&'a [u8], Payloads<'a>) {
    (&bytes[..bytes.len() - payloads.0.len()], payloads)
}

fn fragments(held: &[u8]) -> impl Iterator<Item = (FragmentRecord, Payloads<'_>)> {
    Records(held).flatten().filter_map(|bytes| {
        FragmentRecord::read_from_prefix(bytes).ok().map(|(fixed, rest)| (fixed, Payloads(rest)))
    })
}

fn absorb(thread: &mut Thread, held: &[u8], payloads: Payloads, is_exit: bool) {
    for payloads in fragments(held).map(|(_, it)| it).chain([payloads]) {
        thread.absorb(0, payloads, is_exit);
    }
}

/// How many registers hold arguments. The others have whatever the program last kept there.
fn registers_used(call: &Invocation) -> usize {
    let ends = call.call.arguments.fields.iter().map(|field| match field.storage {
        Storage::Register(index) => index + 1,
        Storage::RegisterPair(index) => index + 2,
        _ => 0,
    });
    if call.call.multiplexes.is_some() { call.registers.len() } else { ends.max().unwrap_or(0) }
}

impl Scrubber {
    /// With `withholds_payloads`, only paths, the programs' names, addresses and numbers stay.
    pub fn new(withholds_payloads: bool) -> Scrubber {
        Scrubber { copier: Copier { withholds_payloads, ..Copier::default() }, ..Self::default() }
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
            Record::Enter(entry, payloads) => return self.enter(entry, payloads, out),
            Record::Request(entry, payloads) => return self.request(entry, payloads, out),
            Record::Exit(exit, payloads) => return self.exit(&exit, parts(bytes, payloads), out),
            Record::Exec(exec, payloads) => return self.exec(exec, payloads, out),
            Record::Fragment(fragment, _) => {
                let tracked = self.threads.entry(fragment.header.tid).or_default();
                return tracked.held.add(fragment.sequence, bytes);
            }
            Record::Start(start, payloads) => self.copier.session = Session::new(&start, payloads),
            Record::EventType(of_type, payloads) => {
                self.event_types.insert(of_type.event, EventType::new(&of_type, payloads));
            }
            Record::TaskExit(exit) => _ = self.threads.remove(&exit.header.tid),
            Record::Fork(fork) => _ = self.threads.remove(&fork.child_tid),
            _ => {}
        }
        let start = out.len();
        out.extend_from_slice(bytes);
        self.clear_in_place(record, bytes, &mut out[start..]);
    }

    fn clear_in_place(&mut self, record: &Record, bytes: &[u8], copy: &mut [u8]) {
        let comm = match *record {
            Record::TaskExit(_) => offset_of!(TaskExitRecord, comm),
            Record::Fork(_) => offset_of!(ForkRecord, comm),
            Record::Signal(signal) => {
                let info = &mut copy[offset_of!(SignalRecord, info)..][..signal.info.len()];
                self.copier.survey.clear_signal_info(info, &self.copier.session);
                offset_of!(SignalRecord, comm)
            }
            Record::Event(event, payloads) => {
                if let Some(EventClass::Tracepoint(format)) =
                    self.event_types.get(&event.event).map(|it| &it.class)
                    && let Some(raw) = payloads.body_of(PAYLOAD_RAW)
                {
                    let raw = &mut copy[raw.as_ptr().addr() - bytes.as_ptr().addr()..][..raw.len()];
                    format.clear_unshown(raw, self.copier.session.string_limit);
                }
                offset_of!(EventRecord, comm)
            }
            _ => return,
        };
        clear_after_nul(&mut copy[comm..][..COMM_SIZE]);
    }

    fn enter(&mut self, mut entry: EnterRecord, payloads: Payloads, out: &mut Vec<u8>) {
        let tracked = self.threads.entry(entry.header.tid).or_default();
        let held = tracked.held.take(entry.sequence);
        let mut spare = None;
        // The hooks may have sent a real entry before the thread was found waiting.
        let is_outdated =
            entry.flags & ENTER_UNDER_WAY != 0 && tracked.thread.invocation.entered != 0;
        let thread =
            if is_outdated { spare.insert(Thread::default()) } else { &mut tracked.thread };
        thread.invocation.begin(&entry);
        if self.copier.withholds_payloads {
            entry.args[registers_used(&thread.invocation)..].fill(0);
        }
        absorb(thread, &held, payloads, false);
        thread.invocation.look_inside();
        self.copier.entry(&mut thread.invocation, entry, &held, payloads, out);
    }

    fn request(&mut self, entry: EnterRecord, payloads: Payloads, out: &mut Vec<u8>) {
        let submitter = self.threads.get_mut(&entry.header.tid);
        let held = submitter.map(|it| it.held.take(entry.sequence)).unwrap_or_default();
        let mut request = Thread::default();
        request.invocation.begin(&entry);
        absorb(&mut request, &held, payloads, false);
        request.invocation.become_request();
        self.copier.entry(&mut request.invocation, entry, &held, payloads, out);
    }

    fn exit(&mut self, exit: &ExitRecord, (fixed, payloads): (&[u8], Payloads), out: &mut Vec<u8>) {
        let Tracked { thread, held } = &mut **self.threads.entry(exit.header.tid).or_default();
        let (held, copier) = (held.take(exit.sequence), &mut self.copier);
        copier.survey.begin(copier.withholds_payloads);
        if thread.invocation.sequence == exit.sequence {
            absorb(thread, &held, payloads, true);
            let call = &mut thread.invocation;
            let outcome = match exit.flags & EXIT_NO_RESULT {
                0 => call.outcome_of(exit.result),
                _ => Outcome::NeverReturned,
            };
            let is_late = |(head, _): (Payload, _)| head.flags & PAYLOAD_OF_ENTRY != 0;
            let completes_entry = !held.is_empty() || { payloads }.any(is_late);
            copier.survey.exit(call, outcome, completes_entry, &copier.session);
        }
        copier.copy(&exit.header, &held, (fixed, payloads), Moment::Exit, false, out);
    }

    fn exec(&mut self, mut exec: ExecRecord, payloads: Payloads, out: &mut Vec<u8>) {
        let held = self.threads.entry(exec.header.tid).or_default().held.take(exec.sequence);
        if let Some(tracked) = self.threads.remove(&exec.old_tid) {
            self.threads.insert(exec.header.tid, tracked);
        }
        clear_after_nul(&mut exec.comm);
        self.copier.survey.begin(self.copier.withholds_payloads);
        self.copier.copy(
            &exec.header,
            &held,
            (exec.as_bytes(), payloads),
            Moment::Exit,
            false,
            out,
        );
    }
}

impl Copier {
    fn entry(
        &mut self,
        call: &mut Invocation,
        mut entry: EnterRecord,
        held: &[u8],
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
        held: &[u8],
        (fixed, payloads): (&[u8], Payloads),
        moment: Moment,
        cuts: bool,
        out: &mut Vec<u8>,
    ) {
        for (mut fragment, payloads) in fragments(held) {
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
            match head.kind {
                PAYLOAD_MEMORY if head.flags & PAYLOAD_SEARCHED != 0 => continue,
                PAYLOAD_MEMORY if self.survey.keeps_all(moment, &head) => {}
                PAYLOAD_MEMORY => {
                    self.copy_memory(&head, body, moment, cuts, &mut out);
                    continue;
                }
                PAYLOAD_EXEC_ARGS if self.withholds_payloads => continue,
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
            _ => true,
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
