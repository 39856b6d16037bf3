//! Where decoded events go, and what chooses among them.

use std::io;

use sysbeam_stream::MapDump;

use crate::{
    End, Exec, Fork, Gap, Invocation, KernelEvent, Session, Signal, Summary, Task, TaskExit,
};

/// Why a call that has not ended is offered to the sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Another event comes before its end.
    Interleaved,
    /// It has waited for the sink's patience, or was under way at the attach.
    Blocked,
}

/// All that a sink can be told. A sink that shows events matches on this without a wildcard, so
/// that the compiler finds it when a kind is added.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    Start(&'a Session),
    /// A call has ended, in one way or another.
    Call(&'a Invocation),
    /// A tracepoint, a page fault or a sample.
    Kernel(&'a KernelEvent<'a>),
    Signal(&'a Signal),
    TaskExit(&'a TaskExit),
    /// A thread lives on, but is no longer traced.
    Detached(&'a Task),
    Fork(&'a Fork),
    Exec(&'a Exec<'a>),
    /// What a script's map holds at the end.
    Map {
        time: u64,
        map: &'a MapDump,
    },
    /// The time of day was set. The session already gives the new one from `time` on.
    ClockStep {
        time: u64,
    },
    Lost(&'a Gap),
    /// Something that the user should know about the trace itself.
    Notice {
        time: u64,
        text: &'a str,
    },
    /// The statistics of the whole trace, if they were asked for. Only `End` follows.
    Summary {
        time: u64,
        summary: &'a Summary,
    },
    End(&'a End),
}

impl Event<'_> {
    /// Whether it shows even if only a summary was asked for: it concerns the whole trace, or the
    /// user has asked for it by name.
    pub fn shows_beside_summary(self) -> bool {
        use Event::*;
        match self {
            Start(_) | Kernel(_) | Map { .. } | ClockStep { .. } | Lost(_) | Notice { .. } => true,
            Summary { .. } | End(_) => true,
            Call(_) | Signal(_) | TaskExit(_) | Detached(_) | Fork(_) | Exec(_) => false,
        }
    }
}

/// See [`Sink::patience`].
pub const USUAL_PATIENCE: u64 = 100_000_000;

/// Takes events in the order in which they happened. Output is buffered until `flush`.
#[allow(unused_variables)]
pub trait Sink {
    /// Nanoseconds after which a call that has not ended counts as blocked.
    fn patience(&self) -> u64 {
        USUAL_PATIENCE
    }

    /// A call has not ended yet. Returns whether its entry is now shown.
    fn unfinished(&mut self, call: &Invocation, why: Pause) -> bool {
        false
    }

    fn event(&mut self, event: Event);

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
