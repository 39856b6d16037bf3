//! What is remembered of a trace. Every table has a bound, and no call is kept but as evidence.

pub mod descriptors;
mod dns;
pub mod files;
pub mod kinds;
pub mod leaks;
pub mod peers;
pub mod processes;
pub mod sockets;
pub mod troubles;
pub mod waits;
pub mod waste;
pub mod words;

use rustc_hash::FxHashMap;
use sysbeam_decode::{CommandLine, Descriptor, End, Event, Invocation, Outcome, Session};

use self::kinds::{Kind, Kinds, Shape};
use self::processes::{Process, Thread};
use crate::compare::Facts;

/// A place in [`Study::processes`]. Unlike a pid, it is never used again.
pub type ProcessId = usize;
pub type ThreadId = usize;

#[derive(Default)]
pub struct Study {
    pub session: Session,
    pub end: Option<End>,
    pub is_narrowed: bool,
    /// The time of the latest place at which events are missing.
    pub last_gap: u64,
    pub calls: u64,
    pub kinds: Kinds,
    pub processes: Vec<Process>,
    pub threads: Vec<Thread>,
    by_pid: FxHashMap<u32, ProcessId>,
    by_tid: FxHashMap<u32, ThreadId>,
    /// When the command was started, and with what arguments.
    pub launch: Option<(u64, CommandLine)>,
    command_line_bytes: usize,
    last_told_to_end: u64,
    /// The standard error that the command began with, once a call has named it.
    first_error_stream: Option<Descriptor>,
    pub files: files::Files,
    pub peers: peers::Peers,
    pub waits: waits::Waits,
    /// Those that matter even if their process ends well.
    pub troubles: Vec<troubles::Trouble>,
    pub leaks: Vec<leaks::Leak>,
    pub wastes: Vec<waste::Waste>,
    /// Only for a comparison.
    pub facts: Option<Facts>,
    /// The tables that have reached their bounds.
    pub full: Vec<&'static str>,
}

/// A call that has ended, with what every part of the study needs to know of it.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub call: &'a Invocation,
    pub shape: Shape,
    pub thread: ThreadId,
    pub process: ProcessId,
}

impl Step<'_> {
    pub fn error(&self) -> Option<i32> {
        if let Outcome::Failed(number) = self.call.outcome { Some(number as i32) } else { None }
    }

    pub fn result(&self) -> Option<u64> {
        if let Outcome::Returned(result) = self.call.outcome { Some(result) } else { None }
    }

    /// At least so long, if the call began before the trace or outlasted it.
    pub fn time(&self) -> u64 {
        self.call.ended.saturating_sub(self.call.entered)
    }

    /// The number of the descriptor that it works on.
    pub fn descriptor(&self) -> Option<i32> {
        self.descriptor_in(self.shape.files[0].map_or(0, |(register, _)| register))
    }

    fn descriptor_in(&self, register: usize) -> Option<i32> {
        match self.call.call.inner {
            None => Some(self.call.registers[register] as i32),
            Some(_) => Some(self.call.leading_arguments()?[0] as i32),
        }
    }
}

impl Study {
    pub fn take(&mut self, event: Event) {
        match event {
            Event::Start(session) => {
                self.is_narrowed |= session.is_narrowed == Some(true);
                self.session = session.clone();
            }
            Event::Call(call) => self.call(call),
            Event::Signal(signal) => self.signal(signal),
            Event::TaskExit(exit) => self.task_exit(exit),
            Event::Fork(fork) => self.fork(fork),
            Event::Exec(exec) => self.exec(exec),
            Event::Detached(task) => self.let_go(task),
            Event::Lost(gap) => self.last_gap = gap.time,
            Event::End(end) => {
                self.end = Some(*end);
                (0..self.processes.len()).for_each(|process| self.sum_up(process, end.time));
            }
            Event::Kernel(_) | Event::Map { .. } | Event::ClockStep { .. } => {}
            Event::Notice { .. } | Event::Summary { .. } => {}
        }
    }

    #[inline]
    fn call(&mut self, call: &Invocation) {
        let (shape, thread) = (self.kinds.of(call), self.thread_of(&call.task, call.entered));
        let step = Step { call, shape, thread, process: self.threads[thread].process };
        self.calls += 1;
        self.processes[step.process].activity().calls += 1;
        // A request of io_uring runs beside its thread.
        if !call.call.is_request() {
            self.note_wait(step);
        }
        self.note_polling(step);
        self.note_descriptors(step);
        if shape.kind.has_path() {
            self.note_paths(step);
        } else if let Some(error) = step.error() {
            self.note_error(step, error);
        }
        if shape.kind == Kind::ExitGroup {
            self.processes[step.process].last_thread = thread;
        } else if call.is_killed_by_seccomp() {
            self.processes[step.process].fate().forbidden_call = Some(call.clone());
        }
        if let Some(mut facts) = self.facts.take() {
            facts.note_call(self, step);
            self.facts = Some(facts);
        }
    }

    pub fn end_time(&self) -> u64 {
        self.end.map_or(self.session.start, |end| end.time)
    }

    /// How long the command ran, or else the trace.
    pub fn duration(&self) -> u64 {
        match self.command().map(|process| &self.processes[process]) {
            Some(it) => it.ended.unwrap_or(self.end_time()).saturating_sub(it.began),
            None => self.session.since_start(self.end_time()),
        }
    }

    /// The process that was started for the trace.
    pub fn command(&self) -> Option<ProcessId> {
        let pid = self.session.command_pid?;
        self.processes.iter().position(|process| process.pid == pid)
    }

    fn note_full(&mut self, table: &'static str) {
        if !self.full.contains(&table) {
            self.full.push(table);
        }
    }
}
