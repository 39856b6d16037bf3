//! The keeper's work when ptrace is the source: it follows every stop of every thread.

use std::time::Duration;

use nix::errno::Errno;
use rustc_hash::FxHashMap;
use sysbeam_abi::{Abi, Int};
use sysbeam_host::Target;
use sysbeam_host::start::now;
use sysbeam_stream::header;
use sysbeam_stream::layout::*;
use zerocopy::FromZeros;

use super::calls::{Calls, Onward, Tracee, abi_index};
use super::recorder::{Outbox, RecordOwner};
use super::requests::{CallStage, Stop, Tid, next_stop};
use super::seize::process_of;
use super::waiter::Waiter;

/// How long a new thread waits for its parent to report it, which a killed parent never does.
const ORPHAN_WAIT: u64 = 200_000_000;
const DELAY_PRECISION: Duration = Duration::from_micros(200);

/// What becomes of the threads when the trace is over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parting {
    Detach,
    /// Their filter would fail its calls without a tracer, so they are served in silence until they end.
    Serve,
    /// The kernel kills them as the keeper exits.
    Kill,
}

pub struct Tracer<'a> {
    target: &'a Target,
    calls: Calls,
    out: Outbox,
    parting: Parting,
    /// Those of ptrace, with which the threads were seized.
    options: i32,
    /// The seccomp filter alone stops the threads.
    relies_on_filter: bool,
    threads: FxHashMap<Tid, Tracee>,
    /// Threads that have stopped before their parents reported them, with when and how.
    newborn: Vec<(Tid, u64, Stop)>,
    /// Threads that an injection delays, with when they go on and with which signal.
    delayed: Vec<(Tid, u64, i32)>,
}

impl<'a> Tracer<'a> {
    pub fn new(
        target: &'a Target,
        calls: Calls,
        out: Outbox,
        parting: Parting,
        options: i32,
    ) -> Self {
        let relies_on_filter = options & libc::PTRACE_O_TRACESECCOMP != 0;
        let (threads, newborn, delayed) = Default::default();
        Tracer { target, calls, out, parting, options, relies_on_filter, threads, newborn, delayed }
    }

    pub fn add_thread(&mut self, tid: Tid) -> &mut Tracee {
        let thread = Tracee::new(
            RecordOwner::new(tid, process_of(tid).unwrap_or(tid.0)),
            &self.target.excluded,
        );
        self.threads.entry(tid).insert_entry(thread).into_mut()
    }

    pub fn run(mut self) {
        let mut waiter = Waiter::default();
        loop {
            match if self.delayed.is_empty() { waiter.next_stop() } else { next_stop(false) } {
                Ok(Some((tid, stop))) => self.handle(tid, stop),
                Ok(None) => std::thread::sleep(DELAY_PRECISION),
                Err(Errno::EINTR) => {}
                // No thread is left to let go.
                Err(_) => return self.out.flush(),
            }
            if !self.delayed.is_empty() {
                self.end_delays(now());
            }
            if self.out.line.as_ref().is_some_and(|line| line.has_ticked()) && self.tick() {
                break;
            }
        }
        self.out.flush();
        if self.parting != Parting::Kill {
            self.let_go();
        }
    }

    /// Returns whether the trace is over.
    fn tick(&mut self) -> bool {
        let time = now();
        while let Some(&(tid, ..)) =
            self.newborn.iter().find(|(_, since, _)| time - since > ORPHAN_WAIT)
        {
            self.adopt(tid);
        }
        self.out.add(&header(RECORD_TICK, time));
        self.out.flush();
        self.out.line.as_ref().is_some_and(|line| line.is_dismissed())
    }

    fn end_delays(&mut self, time: u64) {
        for (tid, _, signal) in
            self.delayed.extract_if(.., |(_, until, _)| *until <= time).collect::<Vec<_>>()
        {
            self.resume(tid, Onward { signal, delay: None });
        }
    }

    fn resume(&mut self, tid: Tid, onward: Onward) {
        match onward.delay {
            Some(delay) => self.delayed.push((tid, now().saturating_add(delay), onward.signal)),
            None => {
                let is_in_call =
                    || self.threads.get(&tid).is_some_and(|thread| thread.call.is_some());
                tid.resume(!self.relies_on_filter || is_in_call(), onward.signal);
            }
        }
    }

    fn handle(&mut self, tid: Tid, stop: Stop) {
        let Some(thread) = self.threads.get_mut(&tid) else {
            if stop == Stop::Executed {
                // A thread that was traced alone has taken over the id of one that was not.
                self.add_thread(tid);
                return self.handle(tid, stop);
            }
            return self.newborn.push((tid, now(), stop));
        };
        let mut onward = Onward::default();
        match stop {
            // The stop at its entry has dealt with this call.
            Stop::Filtered if thread.call.is_some() => {}
            Stop::Call | Stop::Filtered => onward = self.at_call(tid),
            Stop::Signal(signal) => {
                onward.signal = signal;
                self.signal(tid, signal, 0);
            }
            Stop::Group(signal) => {
                self.signal(tid, signal, SIGNAL_STOPPED);
                return tid.listen();
            }
            Stop::Paused => {}
            Stop::Exiting => thread.exiting(&mut self.out),
            Stop::Forked => self.forked(tid),
            Stop::Executed if self.executed(tid) => return tid.detach(0),
            Stop::Executed => {}
            Stop::Ended(status) => return self.ended(tid, status as u32, 0),
        }
        self.resume(tid, onward);
    }

    fn at_call(&mut self, tid: Tid) -> Onward {
        let (Some(thread), Some(stop)) = (self.threads.get_mut(&tid), tid.call_stop()) else {
            return Onward::default();
        };
        match stop.stage {
            CallStage::Entry { number, arguments } => {
                // Not from the start: a seize waits for an exec, which would wait for such a stop.
                if !std::mem::replace(&mut thread.stops_at_end, true) {
                    tid.set_options(self.options | libc::PTRACE_O_TRACEEXIT);
                }
                let onward = self.calls.enter(thread, &stop, number, arguments, &mut self.out);
                let call = Abi::HOST[abi_index(&stop)].table().call(number.into());
                if let Some(call) = call.filter(|call| call.alters_thread) {
                    thread.who.forget_comm();
                    // What the program's own filter refuses would not get to ours.
                    let adds_filter =
                        call.name == "seccomp" || arguments[0] as i32 == libc::PR_SET_SECCOMP;
                    self.relies_on_filter &= !adds_filter;
                }
                onward
            }
            CallStage::Exit { result } => self.calls.exit(thread, result, &mut self.out),
            CallStage::Neither => Onward::default(),
        }
    }

    fn signal(&mut self, tid: Tid, signal: i32, flags: u32) {
        let Some(thread) =
            self.threads.get_mut(&tid).filter(|it| !it.is_excluded && !it.is_before_exec)
        else {
            return;
        };
        if flags == 0 {
            self.out.add_stack(&thread.who, STACK_OF_SIGNAL);
        }
        let (time, info) = (now(), tid.signal_info().unwrap_or([0; SIGINFO_SIZE]));
        let (header, comm) = (thread.who.header(RECORD_SIGNAL, time), thread.who.comm(time));
        self.out.add(&SignalRecord { header, comm, signal: signal as u32, flags, info });
    }

    /// Starts to follow a new thread, from the stops that it has made already.
    fn adopt(&mut self, tid: Tid) {
        if !self.threads.contains_key(&tid) {
            self.add_thread(tid);
        }
        for (_, _, stop) in
            self.newborn.extract_if(.., |(other, ..)| *other == tid).collect::<Vec<_>>()
        {
            self.handle(tid, stop);
        }
    }

    fn forked(&mut self, tid: Tid) {
        let Some(child) = tid.event_thread().filter(|child| !self.threads.contains_key(child))
        else {
            return;
        };
        let child_pid = self.add_thread(child).who.pid;
        if let Some(parent) = self.threads.get_mut(&tid).filter(|parent| !parent.is_excluded) {
            let time = now();
            let (header, comm) = (parent.who.header(RECORD_FORK, time), parent.who.comm(time));
            self.out.add(&ForkRecord {
                header,
                comm,
                child_pid,
                child_tid: child.0,
                ..ForkRecord::new_zeroed()
            });
        }
        self.adopt(child);
    }

    /// Returns whether the thread is to be let go.
    fn executed(&mut self, tid: Tid) -> bool {
        let old_tid = tid.event_thread().unwrap_or(tid);
        if let Some(mut thread) = (old_tid != tid).then(|| self.threads.remove(&old_tid)).flatten()
        {
            self.ended(tid, 0, TASK_SUPERSEDED);
            thread.who.tid = tid;
            self.threads.insert(tid, thread);
        }
        let Some(thread) = self.threads.get_mut(&tid) else { return false };
        let is_launch = std::mem::take(&mut thread.is_before_exec);
        thread.who.forget_comm();
        if !thread.is_excluded {
            let is_32_bit = tid.call_stop().is_some_and(|stop| stop.is_32_bit);
            self.out.capture_exec_path(&thread.who, Int::unsigned(if is_32_bit { 4 } else { 8 }));
            self.out.capture_command_line(&thread.who);
            let time = now();
            let (header, comm) = (thread.who.header(RECORD_EXEC, time), thread.who.comm(time));
            self.out.add(&ExecRecord {
                header,
                comm,
                old_tid: old_tid.0,
                sequence: thread.who.sequence,
            });
        }
        let lets_go = self.target.detaches_at_exec && !is_launch;
        if lets_go {
            self.ended(tid, 0, TASK_DETACHED);
        }
        lets_go
    }

    fn ended(&mut self, tid: Tid, status: u32, flags: u32) {
        self.delayed.retain(|(other, ..)| *other != tid);
        let Some(mut thread) = self.threads.remove(&tid).filter(|thread| !thread.is_excluded)
        else {
            return;
        };
        self.out.stacks.iter_mut().for_each(|stacks| stacks.forget(thread.who.pid));
        self.out.add(&TaskExitRecord {
            header: thread.who.header(RECORD_TASK_EXIT, now()),
            // By now the id may be another thread's, so the name is the last that was read.
            comm: thread.who.last_comm(),
            status,
            flags: flags | if thread.call.take().is_some() { TASK_IN_CALL } else { 0 },
            sequence: thread.who.sequence,
            ..TaskExitRecord::new_zeroed()
        });
    }

    /// Leaves every thread as it would be untraced.
    fn let_go(&mut self) {
        let serves = self.parting == Parting::Serve;
        self.end_delays(u64::MAX);
        let waiting: Vec<(Tid, Stop)> =
            self.newborn.drain(..).map(|(tid, _, stop)| (tid, stop)).collect();
        if let Some(line) = self.out.line.take_if(|_| serves) {
            line.stay_behind();
        }
        // A call whose result is still to be injected must not return what the skipped call does.
        let is_owed_result =
            |thread: &Tracee| thread.call.as_ref().is_some_and(|call| call.is_owed_result());
        self.threads.retain(|_, thread| is_owed_result(thread));
        let mut waiting = waiting.into_iter();
        while serves || !self.threads.is_empty() {
            let (tid, stop) =
                match waiting.next().map_or_else(|| next_stop(true), |stop| Ok(Some(stop))) {
                    Ok(Some(stop)) => stop,
                    Ok(None) | Err(Errno::EINTR) => continue,
                    Err(_) => return,
                };
            if self.threads.contains_key(&tid) && stop == Stop::Call {
                self.at_call(tid);
            }
            self.threads.remove(&tid);
            match stop {
                Stop::Group(_) => tid.listen(),
                Stop::Signal(signal) => tid.resume(false, signal),
                _ => tid.resume(false, 0),
            }
        }
        // The keeper's exit detaches the rest, without interrupting their calls.
    }
}
