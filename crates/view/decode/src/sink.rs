//! Where decoded events go, and what chooses among them.

use std::io;

use crate::{End, Exec, Fork, Gap, Invocation, KernelEvent, Session, Signal, Task, TaskExit};

/// Why a call that has not ended is offered to the sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Another event comes before its end.
    Interleaved,
    /// It has waited for the sink's patience, or was under way at the attach.
    Blocked,
}

/// Takes events in the order in which they happened. Output is buffered until `flush`.
#[allow(unused_variables)]
pub trait Sink {
    /// Nanoseconds after which a call that has not ended counts as blocked.
    fn patience(&self) -> u64 {
        100_000_000
    }

    fn start(&mut self, session: &Session) {}

    /// A call has not ended yet. Returns whether its entry is now shown.
    fn unfinished(&mut self, call: &Invocation, why: Pause) -> bool {
        false
    }

    /// A call has ended, in one way or another.
    fn call(&mut self, call: &Invocation);

    /// A tracepoint, a page fault or a sample.
    fn event(&mut self, event: &KernelEvent) {}

    fn signal(&mut self, signal: &Signal) {}

    fn task_exit(&mut self, exit: &TaskExit) {}

    /// A thread lives on, but is no longer traced.
    fn detached(&mut self, task: &Task) {}

    fn fork(&mut self, fork: &Fork) {}

    fn exec(&mut self, exec: &Exec) {}

    /// What a script's map holds at the end.
    fn map(&mut self, time: u64, map: &sysbeam_stream::MapDump) {}

    /// The time of day was set. The session already gives the new one from `time` on.
    fn clock_step(&mut self, time: u64) {}

    fn lost(&mut self, gap: Gap) {}

    /// Something that the user should know about the trace itself.
    fn notice(&mut self, time: u64, text: &str) {}

    /// The statistics of the whole trace, if they were asked for. Only `end` follows.
    fn summary(&mut self, time: u64, summary: &crate::Summary) {}

    fn end(&mut self, end: &End) {}

    /// Writes out what is buffered.
    fn flush(&mut self) -> io::Result<()>;
}

/// What a filter makes of a call's entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    #[default]
    Keep,
    Drop,
    /// It depends on how the call ends, and nothing shows until then.
    Wait,
}

/// Chooses among the events that the source could not leave out itself.
#[allow(unused_variables)]
pub trait Filter {
    fn start(&mut self, session: &Session) {}

    fn at_entry(&mut self, call: &Invocation) -> Verdict {
        Verdict::Keep
    }

    /// Decides on a call whose verdict was to wait.
    fn keeps_call(&mut self, call: &Invocation) -> bool {
        true
    }

    /// How many calls it has dropped since it needed more of them than was captured.
    fn undecided(&self) -> u64 {
        0
    }

    /// Sees every call that ends, whatever its verdict was.
    fn call_ended(&mut self, call: &Invocation) {}

    /// Whether a thread's fork or exec at this time belongs in the trace.
    fn concerns(&self, task: &crate::Task, time: u64) -> bool {
        true
    }

    fn keeps_event(&mut self, event: &KernelEvent) -> bool {
        true
    }

    fn keeps_signal(&mut self, signal: &Signal) -> bool {
        true
    }

    fn keeps_exit(&mut self, exit: &TaskExit) -> bool {
        true
    }

    /// Whether it can drop events, so that some of the lost ones might not have shown anyway.
    fn can_drop(&self) -> bool {
        true
    }
}

/// The filter that drops nothing.
pub struct KeepAll;

impl Filter for KeepAll {
    fn can_drop(&self) -> bool {
        false
    }
}
