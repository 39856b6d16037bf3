//! One system call as it happened.

use sysbeam_abi::names::{self, MAX_ERRNO};
use sysbeam_abi::{Abi, Call, NAMELESS_REQUEST, REQUESTS};
use sysbeam_stream::UNKNOWN_CPU;
use sysbeam_stream::layout::{ENTER_INCOMPLETE, ENTER_LATE, ENTER_UNDER_WAY, EnterRecord};

use crate::{Snapshot, Task};

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It has not ended yet.
    Pending,
    Returned(u64),
    /// With this error number.
    Failed(u32),
    /// By a signal, with this kind of `ERESTARTSYS`. The program never sees it.
    Interrupted(u32),
    /// The thread died in it.
    NeverReturned,
    /// The trace ended first.
    Detached,
}

/// What was done to a call on purpose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tampered {
    pub result: bool,
    pub arguments: bool,
    pub delayed: bool,
}

/// A call with its arguments and, once it has ended, its outcome.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub task: Task,
    /// What the thread was at the entry, if the call has run another program.
    pub before_exec: Option<Task>,
    /// The CPUs that sent the entry and the exit, or `UNKNOWN_CPU`.
    pub cpu: u16,
    pub exit_cpu: u16,
    pub abi: Abi,
    /// The number in the ABI's table; see [`Invocation::kernel_number`].
    pub number: i32,
    /// The description; one with an empty name if the number is unknown.
    pub call: &'static Call,
    pub registers: [u64; 6],
    pub ip: u64,
    pub sp: u64,
    /// The entry's time; for a call whose entry was not seen, when it was first noticed.
    pub entered: u64,
    pub ended: u64,
    /// Nanoseconds spent off the CPU, where the source was asked to measure that.
    pub off_cpu: u64,
    pub outcome: Outcome,
    pub at_entry: Snapshot,
    pub at_exit: Snapshot,
    /// The payloads of its [`crate::Stack`].
    pub(crate) frames: Vec<u8>,
    /// The payloads of its [`Invocation::why`].
    pub(crate) causes: Vec<u8>,
    /// They are from while it was blocked.
    pub(crate) causes_are_interim: bool,
    pub(crate) has_measured_waits: bool,
    /// The sink has shown the entry, so the end is a continuation.
    pub announced: bool,
    /// The call that this one takes up again, after a signal interrupted it.
    pub interrupted_call: Option<&'static Call>,
    /// How an injection has changed the call.
    pub tampered: Tampered,
    /// The record of its exit has come.
    pub(crate) has_exited: bool,
    pub(crate) flags: u8,
    /// See `EnterRecord::waited`.
    pub(crate) waited: u32,
}

impl Default for Invocation {
    fn default() -> Self {
        let abi = Abi::HOST[0];
        Invocation {
            task: Task::default(),
            before_exec: None,
            cpu: 0,
            exit_cpu: UNKNOWN_CPU,
            abi,
            number: -1,
            call: abi.table().unknown_call(),
            registers: [0; 6],
            ip: 0,
            sp: 0,
            entered: 0,
            ended: 0,
            off_cpu: 0,
            outcome: Outcome::Pending,
            at_entry: Snapshot::default(),
            at_exit: Snapshot::default(),
            frames: Vec::new(),
            causes: Vec::new(),
            causes_are_interim: false,
            has_measured_waits: false,
            announced: false,
            interrupted_call: None,
            tampered: Tampered::default(),
            has_exited: false,
            flags: 0,
            waited: 0,
        }
    }
}

impl Invocation {
    /// Starts over as the call that `record` enters.
    pub(crate) fn begin(&mut self, record: &EnterRecord) {
        // A restart keeps the registers. Other ones mean that a filter has hidden the calls between.
        let is_resumed = matches!(self.outcome, Outcome::Interrupted(_))
            && (self.registers, self.sp) == (record.args, record.sp);
        self.interrupted_call = is_resumed.then(|| {
            self.interrupted_call
                .filter(|_| self.call.name == "restart_syscall")
                .unwrap_or(self.call)
        });
        (self.task, self.before_exec) = (Task::new(&record.header, record.comm), None);
        self.task.service = record.service;
        (self.cpu, self.exit_cpu) = (record.header.cpu, UNKNOWN_CPU);
        self.abi = Abi::from_number(record.abi).unwrap_or_default();
        self.number = record.number;
        let table = self.abi.table();
        let call = table.call(record.number.into()).filter(|call| call.is_direct());
        self.call = call.unwrap_or(table.unknown_call());
        (self.registers, self.ip, self.sp) = (record.args, record.ip, record.sp);
        (self.entered, self.ended, self.off_cpu) = (record.header.time, record.header.time, 0);
        (self.outcome, self.announced) = (Outcome::Pending, false);
        (self.flags, self.waited) = (record.flags, record.waited);
        (self.tampered, self.has_exited) = Default::default();
        self.at_entry.clear();
        self.at_exit.clear();
        self.frames.clear();
        self.causes.clear();
    }

    /// Who made the call, if stacks were asked for.
    pub fn stack(&self) -> crate::Stack<'_> {
        crate::Stack(sysbeam_stream::Payloads(&self.frames))
    }

    /// Becomes the request of io_uring that its number stands for.
    pub(crate) fn become_request(&mut self) {
        let opcode = (self.number as u32).wrapping_sub(REQUESTS.start);
        self.number = self.number.min(REQUESTS.end as i32 - 1);
        self.call = self.abi.table().call(self.number.into()).unwrap_or(self.call);
        self.ip = 0;
        if self.call.name == NAMELESS_REQUEST {
            self.sp = u64::from(opcode) << 32 | u64::from(self.sp as u32);
        }
    }

    /// Becomes the call inside, if this is a multiplexer and that call's arguments were captured.
    #[inline]
    pub(crate) fn look_inside(&mut self) {
        let Some(multiplexing) = self.call.multiplexes else { return };
        let key = self.registers[0] & multiplexing.mask;
        let number = i64::from(multiplexing.first_number) + key as i64;
        let call = self.abi.table().call(number).filter(|_| key < sysbeam_abi::INNER_CALLS.into());
        let Some(call) = call else { return };
        let is_captured = |(register, size): (usize, u64)| {
            self.at_entry.read(self.registers[register], size).len() as u64 == size
        };
        if call.inner.and_then(|inner| inner.reads).is_none_or(is_captured) {
            (self.call, self.number) = (call, number as i32);
        }
    }

    /// The first three arguments as they are, from memory if a multiplexer has them there.
    pub fn leading_arguments(&self) -> Option<[u64; 3]> {
        let [first, second, third, ..] = self.registers;
        let Some(inner) = self.call.inner else { return Some([first, second, third]) };
        let (register, size) = inner.reads?;
        let word = sysbeam_abi::Int::unsigned(self.abi.word_size());
        let bytes = self.at_entry.read(self.registers[register], size);
        let mut words = bytes.chunks(word.size.into()).filter_map(|bytes| word.read(bytes));
        Some([words.next()?, words.next()?, words.next()?])
    }

    /// The number that the program passed: for a call inside a multiplexer, the multiplexer's.
    pub fn kernel_number(&self) -> i32 {
        self.call.inner.map_or(self.number, |inner| inner.outer_number as i32)
    }

    /// What the value in the result register means for this call.
    pub(crate) fn outcome_of(&self, result: i64) -> Outcome {
        let signed = if self.abi.word_size() == 4 { i64::from(result as i32) } else { result };
        if self.call.never_fails || !(-MAX_ERRNO..0).contains(&signed) {
            return Outcome::Returned(result as u64);
        }
        let number = -signed as u32;
        if names::errno(number).is_some_and(|errno| errno.is_restart()) {
            Outcome::Interrupted(number)
        } else {
            Outcome::Failed(number)
        }
    }

    /// The result as the kernel gave it: a negative error number if the call failed.
    pub fn raw_result(&self) -> Option<u64> {
        match self.outcome {
            Outcome::Returned(value) => Some(value),
            Outcome::Failed(number) | Outcome::Interrupted(number) => {
                Some(-i64::from(number) as u64)
            }
            _ => None,
        }
    }

    /// Whether seccomp has answered with SIGSYS or the thread's death. No other exit lacks a result.
    pub fn is_killed_by_seccomp(&self) -> bool {
        self.has_exited && self.outcome == Outcome::NeverReturned && !self.call.is_request()
    }

    /// How long the call took, if both its entry and its return were seen.
    pub fn duration(&self) -> Option<u64> {
        (self.entry_was_seen() && self.raw_result().is_some())
            .then(|| self.ended.saturating_sub(self.entered))
    }

    /// False for a call that was under way at the attach, or that seccomp refused.
    pub fn entry_was_seen(&self) -> bool {
        self.flags & (ENTER_LATE | ENTER_UNDER_WAY) == 0
    }

    /// For a call that was under way at the attach: nanoseconds since its thread had last run, roughly.
    pub fn waited_before(&self) -> Option<u64> {
        (self.waited > 0).then(|| u64::from(self.waited) * 1_000_000)
    }

    /// Whether the exit may still bring arguments that could not be read at entry.
    pub fn is_incomplete(&self) -> bool {
        self.flags & ENTER_INCOMPLETE != 0
    }
}
