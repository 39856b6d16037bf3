//! What calls for a dump: a death, a call that matches the trigger, or an end that was asked for.

use std::cell::Cell;
use std::io;
use std::rc::Rc;

use nix::sys::signal::Signal::{self, *};
use sysbeam_decode::{Ending, Event, Filter, Invocation, Pairer, Pause, Sink};
use sysbeam_stream::Record;
use sysbeam_stream::layout::{
    TASK_DETACHED, TASK_OF_MAIN_PROCESS, TASK_SUPERSEDED, TaskExitRecord,
};

/// Death by one of these is news of any traced process. SIGKILL is how memory runs out.
const CRASHES: [Signal; 8] = [SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGKILL];

/// Nanoseconds. A call that ends sooner gets one dump, which has its result.
const HANGS_AFTER: u64 = 1_000_000_000;

pub(crate) enum Cause {
    New(String),
    /// Another thread ends of the process whose death was the last cause.
    Same,
}

/// A call's name, its thread, and whether it hangs.
type Matched = (&'static str, u32, bool);

/// What the trigger has found.
#[derive(Clone, Default)]
struct Match {
    last_call: Rc<Cell<Option<Matched>>>,
    undecided: Rc<Cell<u64>>,
}

impl Sink for Match {
    fn patience(&self) -> u64 {
        HANGS_AFTER
    }

    fn unfinished(&mut self, call: &Invocation, why: Pause) -> bool {
        // `ended` has moved on only if the trigger had to wait, and passed the call by its duration.
        if why == Pause::Blocked && call.ended > call.entered {
            self.last_call.set(Some((call.call.name, call.task.tid, true)));
        }
        false
    }

    fn event(&mut self, event: Event) {
        if let Event::Call(call) = event {
            self.last_call.set(Some((call.call.name, call.task.tid, false)));
        } else if let Event::End(end) = event {
            self.undecided.set(end.undecided);
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Causes {
    targets: Vec<u32>,
    trigger: Option<(Pairer, Match)>,
    dying: Option<u32>,
}

impl Causes {
    pub fn new(targets: Vec<u32>, trigger: Option<Box<dyn Filter>>) -> Causes {
        let found = Match::default();
        let trigger = trigger.map(|filter| (Pairer::new(Box::new(found.clone()), filter), found));
        Causes { targets, trigger, dying: None }
    }

    pub fn has_trigger(&self) -> bool {
        self.trigger.is_some()
    }

    /// Once the trace has ended: the calls of which the trigger needed more than was captured.
    pub fn undecided(&self) -> u64 {
        self.trigger.as_ref().map_or(0, |(_, found)| found.undecided.get())
    }

    #[inline]
    pub fn see(&mut self, record: &Record) -> Option<Cause> {
        let matched = self.trigger.as_mut().and_then(|(pairer, found)| {
            pairer.record(record);
            found.last_call.take()
        });
        if let Record::Start(start, _) = record {
            self.targets.extend(Some(start.header.pid).filter(|&pid| pid != 0));
        } else if let Record::Fork(fork) = record
            && fork.child_pid == fork.child_tid
        {
            // The id has a new owner.
            self.targets.retain(|&pid| pid != fork.child_pid);
            self.dying.take_if(|pid| *pid == fork.child_pid);
        } else if let Record::Stopping(stop) = record {
            return Some(Cause::New(match Signal::try_from(stop.signal as i32) {
                Ok(signal) => format!("the trace ends after {signal}"),
                Err(_) => "the time is up".into(),
            }));
        }
        let death = if let Record::TaskExit(exit) = record { self.death(exit) } else { None };
        death.or_else(|| {
            let (name, tid, hangs) = matched?;
            let state = if hangs { " hangs, and has" } else { "" };
            Some(Cause::New(format!("{name} in thread {tid}{state} matched --trigger")))
        })
    }

    fn death(&mut self, exit: &TaskExitRecord) -> Option<Cause> {
        if exit.flags & (TASK_DETACHED | TASK_SUPERSEDED) != 0 {
            return None;
        }
        let pid = exit.header.pid;
        let is_target = exit.flags & TASK_OF_MAIN_PROCESS != 0
            || self.targets.contains(&pid)
            || self.targets.contains(&exit.header.tid);
        let how = match Ending::from_status(exit.status) {
            Ending::Exited(code) if code != 0 && is_target => format!("exited with {code}"),
            Ending::Exited(_) => return None,
            Ending::Killed { signal, .. } => match Signal::try_from(signal as i32) {
                Ok(name) if is_target || CRASHES.contains(&name) => format!("was killed by {name}"),
                Err(_) if is_target => format!("was killed by signal {signal}"),
                _ => return None,
            },
        };
        let is_new = self.dying.replace(pid) != Some(pid);
        Some(if is_new { Cause::New(format!("process {pid} {how}")) } else { Cause::Same })
    }
}
