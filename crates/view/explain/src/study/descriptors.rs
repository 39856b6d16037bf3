//! Follows each process's descriptors: what they are, and what goes through them.

use rustc_hash::FxHashMap;
use sysbeam_abi::{DataShape, Flow};
use sysbeam_decode::{Descriptor, Invocation};

use super::files::argument;
use super::kinds::Kind;
use super::peers::PeerId;
use super::sockets::Connection;
use super::waste::Usage;
use super::{ProcessId, Step, Study};

/// Beyond so many names, a process's counts go to the tables of files, and start over.
const MOST_USAGES: usize = 20_000;
/// A process with fewer descriptors has no leak, so their calls need not be kept.
const FEW: usize = 16;
const MOST_SAMPLES: usize = 4096;
const STANDARD_OUTPUT: i32 = 1;
const STANDARD_ERROR: i32 = 2;

/// How a descriptor came to be, if that was during the trace.
pub struct Opening {
    pub time: u64,
    /// How many the process had opened before it.
    pub ordinal: u64,
    /// It was made from another descriptor, and not from a name.
    pub is_copy: bool,
    pub call: Option<Box<Invocation>>,
}

pub struct Open {
    inode: u64,
    /// Its place in [`Descriptors::usages`].
    pub usage: usize,
    pub opening: Option<Opening>,
    /// How many the process had opened when it last used this one.
    pub last_use: u64,
    pub connection: Option<Box<Connection>>,
    /// It is standard error, or a copy of that, as a shell makes for `echo >&2`.
    is_for_errors: bool,
}

#[derive(Default)]
pub struct Descriptors {
    pub open: FxHashMap<i32, Open>,
    pub usages: Vec<Usage>,
    by_name: FxHashMap<Box<[u8]>, usize>,
    pub opened: u64,
    highest: i32,
    pub has_run_out: bool,
}

pub fn file_type(descriptor: &Descriptor) -> u32 {
    u32::from(descriptor.mode) & libc::S_IFMT
}

impl Descriptors {
    fn usage_of(&mut self, descriptor: &Descriptor) -> usize {
        let name: &[u8] = match file_type(descriptor) {
            _ if descriptor.socket.is_some() => b"a socket",
            libc::S_IFIFO if descriptor.name.starts_with(b"pipe:") => b"a pipe",
            _ => &descriptor.name,
        };
        self.by_name.get(name).copied().unwrap_or_else(|| {
            self.usages.push(Usage::new(name, file_type(descriptor)));
            self.by_name.insert(name.into(), self.usages.len() - 1);
            self.usages.len() - 1
        })
    }

    /// Makes the entry for a number, in place of any older one.
    fn add(&mut self, number: i32, descriptor: &Descriptor, opening: Option<Opening>) {
        let (inode, usage) = (descriptor.inode, self.usage_of(descriptor));
        let connection = descriptor.socket.as_ref().map(|_| Box::default());
        let (last_use, is_for_errors) = (self.opened, number == STANDARD_ERROR);
        self.open
            .insert(number, Open { inode, usage, opening, last_use, connection, is_for_errors });
    }

    /// The entry for a descriptor that a call uses.
    #[inline]
    pub fn used(
        &mut self,
        number: i32,
        descriptor: &Descriptor,
    ) -> Option<(&mut Open, &mut Usage)> {
        if self.open.get(&number).is_none_or(|open| open.inode != descriptor.inode) {
            self.add(number, descriptor, None);
        }
        let open = self.open.get_mut(&number)?;
        open.last_use = self.opened;
        let usage = &mut self.usages[open.usage];
        Some((open, usage))
    }

    pub fn peer_of(&self, number: i32) -> Option<PeerId> {
        self.open.get(&number)?.connection.as_ref()?.peer
    }

    /// Takes the counts of all names but those that are open.
    fn take_closed_usages(&mut self) -> Vec<Usage> {
        let mut old = Vec::from_iter(self.usages.drain(..).map(Some));
        let mut places = FxHashMap::default();
        self.by_name.clear();
        for open in self.open.values_mut() {
            if let Some(usage) = old[open.usage].take() {
                places.insert(open.usage, self.usages.len());
                self.by_name.insert(usage.name.clone(), self.usages.len());
                self.usages.push(usage);
            }
            open.usage = places[&open.usage];
        }
        old.into_iter().flatten().collect()
    }
}

impl Study {
    pub(super) fn descriptors(&mut self, process: ProcessId) -> &mut Descriptors {
        &mut self.processes[process].activity().descriptors
    }

    #[inline]
    pub(super) fn note_descriptors(&mut self, step: Step) {
        let call = step.call;
        if self.first_error_stream.is_none() && self.session.command_pid.is_some() {
            let is_replaced = call.at_exit.descriptor(STANDARD_ERROR).is_some();
            let first = call.at_entry.descriptor(STANDARD_ERROR).cloned();
            // One that is replaced before any call has named it is like no other.
            self.first_error_stream = first.or(is_replaced.then(Descriptor::default));
        }
        match step.shape.kind {
            Kind::Transfer => {
                for (register, flow) in step.shape.files.into_iter().flatten() {
                    if let Some((number, flow)) = step.descriptor_in(register).zip(flow) {
                        self.note_transfer(step, number, flow);
                    }
                }
                return;
            }
            Kind::Close => step.descriptor().into_iter().for_each(|it| self.note_close(step, it)),
            Kind::CloseRange if step.result().is_some() => {
                let [first, last, flags, ..] = call.registers.map(|it| it as u32);
                if flags & libc::CLOSE_RANGE_CLOEXEC == 0 {
                    let open = &mut self.descriptors(step.process).open;
                    open.retain(|number, _| !(first..=last).contains(&(*number as u32)));
                }
            }
            Kind::Pair => {
                call.at_exit.descriptors().for_each(|(number, it)| self.note_new(step, number, it))
            }
            Kind::Sync => {
                if let Some(number) = step.descriptor()
                    && let Some(descriptor) = call.at_entry.descriptor(number)
                    && let Some((_, usage)) =
                        self.descriptors(step.process).used(number, descriptor)
                {
                    usage.syncs.add(step, 0);
                }
            }
            _ => {}
        }
        if step.shape.may_return_descriptor
            && let Some(number) = step.result().map(|result| result as i32)
            && let Some(descriptor) = call.at_exit.descriptor(number)
        {
            self.note_new(step, number, descriptor);
        }
        self.note_socket_call(step);
    }

    fn note_new(&mut self, step: Step, number: i32, descriptor: &Descriptor) {
        let all = self.descriptors(step.process);
        let is_telling = all.open.len() >= FEW && number > all.highest;
        let has_stack = step.call.stack().frames().next().is_some();
        let is_kept = is_telling && (has_stack || all.open.len() < MOST_SAMPLES);
        let call = is_kept.then(|| step.call.clone().into());
        let is_copy = step.call.call.name.starts_with("dup") || step.shape.kind == Kind::Control;
        let opening = Opening { time: step.call.ended, ordinal: all.opened, is_copy, call };
        all.opened += 1;
        all.add(number, descriptor, Some(opening));
        if is_copy {
            let copies_errors = step.descriptor() == Some(STANDARD_ERROR);
            all.open.entry(number).and_modify(|copy| copy.is_for_errors |= copies_errors);
        } else {
            // A copy can take any number, and says nothing of how many are open.
            all.highest = all.highest.max(number);
        }
        if step.shape.kind == Kind::Open
            && let Some((_, usage)) = all.used(number, descriptor)
        {
            usage.opens.add(step, 0);
        }
        if all.usages.len() >= MOST_USAGES + 2 * all.open.len() {
            let usages = all.take_closed_usages();
            self.sum_up_usages(step.process, usages);
        }
    }

    fn note_close(&mut self, step: Step, number: i32) {
        if let Some(open) = self.descriptors(step.process).open.remove(&number)
            && let Some(connection) = open.connection
        {
            self.note_end_of_connection(step, &connection);
        }
    }

    #[inline]
    fn note_transfer(&mut self, step: Step, number: i32, flow: Flow) {
        let call = step.call;
        let Some(descriptor) = call.at_entry.descriptor(number) else { return };
        let activity = self.processes[step.process].activity();
        let Some((open, usage)) = activity.descriptors.used(number, descriptor) else { return };
        let (is_socket, is_for_errors) = (open.connection.is_some(), open.is_for_errors);
        let bytes = match step.result() {
            // What is peeked at is read again.
            _ if is_socket && flow == Flow::Read && is_peek(call) => 0,
            Some(count) if call.call.traffic.shape == Some(DataShape::Messages) => {
                message_bytes(call, count)
            }
            Some(bytes) if !call.call.traffic.is_uncounted => bytes,
            _ => 0,
        };
        match flow {
            _ if bytes == 0 => {}
            Flow::Read => usage.reads.add(step, bytes),
            Flow::Written => usage.writes.add(step, bytes),
        }
        if is_socket {
            self.note_traffic(step, number, descriptor, flow, bytes);
        }
        if flow == Flow::Written && bytes > 0 {
            self.note_words(
                step,
                if is_for_errors { STANDARD_ERROR } else { number },
                descriptor,
                bytes,
            );
        }
    }

    #[inline]
    fn note_words(&mut self, step: Step, number: i32, descriptor: &Descriptor, bytes: u64) {
        let (call, activity) = (step.call, self.processes[step.process].activity());
        let is_traffic =
            descriptor.socket.as_ref().is_some_and(|it| it.protocol.starts_with("TCP"));
        let may_complain = activity.troubles.are_fresh(activity.calls) && !is_traffic;
        let mut tail = match number {
            STANDARD_ERROR => Some(&mut activity.words.errors),
            STANDARD_OUTPUT if !activity.troubles.is_empty() => Some(&mut activity.words.output),
            _ if may_complain => None,
            _ => return,
        };
        let is_heard = may_complain && descriptor.name != b"/dev/null";
        let is_diverted = self.first_error_stream.as_ref().is_some_and(|it| it != descriptor);
        let mut add = |text: &[u8], is_cut| {
            tail.iter_mut().for_each(|tail| tail.add(text, is_cut));
            if is_heard {
                activity.troubles.hear(text, number == STANDARD_ERROR, is_diverted);
            }
        };
        match call.call.traffic.shape {
            Some(DataShape::Bytes) if call.call.inner.is_none() => {
                let text = call.at_entry.read(call.registers[1], bytes);
                add(text, (text.len() as u64) < bytes);
            }
            _ => {
                let pieces = sysbeam_filter::data_of(call, &self.session);
                pieces.iter().for_each(|(text, is_cut)| add(text, *is_cut));
            }
        }
        if number == STANDARD_ERROR {
            activity.words.are_errors_diverted = is_diverted;
            activity.troubles.note_words(activity.calls);
        }
    }

    /// At the end of a program, or of the trace.
    pub(super) fn sum_up_descriptors(&mut self, process: ProcessId, time: u64) {
        self.judge_descriptors(process, time);
        let all = std::mem::take(self.descriptors(process));
        self.sum_up_usages(process, all.usages);
    }

    fn sum_up_usages(&mut self, process: ProcessId, usages: Vec<Usage>) {
        for usage in usages {
            if usage.name.starts_with(b"/") && (usage.reads.bytes > 0 || usage.writes.bytes > 0) {
                self.change_file(&usage.name, |file| {
                    file.read = file.read.saturating_add(usage.reads.bytes);
                    file.written = file.written.saturating_add(usage.writes.bytes);
                });
            }
            self.judge_usage(process, usage);
        }
    }
}

fn is_peek(call: &Invocation) -> bool {
    call.call.name.starts_with("recv")
        && argument(call, "flags").is_some_and(|flags| flags & libc::MSG_PEEK as u64 != 0)
}

/// The bytes of the first `count` messages of `sendmmsg` or `recvmmsg`, as far as they were captured.
fn message_bytes(call: &Invocation, count: u64) -> u64 {
    // An `mmsghdr` is the seven words of a `msghdr`, and then its length.
    let word = u64::from(call.abi.word_size());
    let length = |index: u64| {
        let at = call.registers[1].wrapping_add((8 * index + 7) * word);
        Some(u64::from(u32::from_le_bytes(call.at_exit.read(at, 4).try_into().ok()?)))
    };
    (0..count).map_while(length).sum()
}
