//! One thing that the report has to say.

use sysbeam_decode::{Invocation, Signal, TaskExit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FindingKind {
    Crashed,
    Killed,
    Deadlock,
    Blocked,
    Denied,
    NotFound,
    Connection,
    Failed,
    Slow,
    Leak,
    Differs,
}

/// The order of findings, the most important first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Deadlock,
    /// A leak that has used up the descriptors, which is the cause of whatever fails next.
    Exhaustion,
    Crash,
    /// A hang comes before the timeout or the Ctrl-C that has ended it.
    Hang,
    End,
    Failure,
    Leak,
    Waste,
    Delay,
    /// Waste that is a small part of the time.
    Trifle,
}

/// An event of the trace.
#[derive(Clone)]
pub enum Evidence {
    Call(Box<Invocation>),
    Signal(Signal),
    Exit(TaskExit),
}

pub struct Finding {
    pub kind: FindingKind,
    pub rank: Rank,
    /// A sentence. Like the details, it is safe for a terminal.
    pub text: String,
    pub details: Vec<String>,
    pub evidence: Vec<Evidence>,
    /// The command that shows more, up to its target.
    pub more: String,
}

impl FindingKind {
    pub fn name(self) -> &'static str {
        match self {
            FindingKind::Crashed => "crashed",
            FindingKind::Killed => "killed",
            FindingKind::Deadlock => "deadlock",
            FindingKind::Blocked => "blocked",
            FindingKind::Denied => "denied",
            FindingKind::NotFound => "not_found",
            FindingKind::Connection => "connection",
            FindingKind::Failed => "failed",
            FindingKind::Slow => "slow",
            FindingKind::Leak => "leak",
            FindingKind::Differs => "differs",
        }
    }
}

impl From<&Invocation> for Evidence {
    fn from(call: &Invocation) -> Evidence {
        Evidence::Call(call.clone().into())
    }
}

impl Finding {
    pub fn new(kind: FindingKind, rank: Rank, text: String, more: impl Into<String>) -> Finding {
        Finding { kind, rank, text, details: Vec::new(), evidence: Vec::new(), more: more.into() }
    }

    pub fn with_calls<'a>(mut self, calls: impl IntoIterator<Item = &'a Invocation>) -> Finding {
        self.evidence.extend(calls.into_iter().map(Evidence::from));
        self
    }
}
