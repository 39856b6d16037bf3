//! What a call's duration was spent on, and which call its waker was in.

use sysbeam_abi::{Abi, Call};
use sysbeam_stream::layout::Waker;
use sysbeam_stream::{Payloads, Why};

use crate::Invocation;

/// The parts of a duration, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Split {
    pub cpu: u64,
    /// Ready to run, and waiting for a CPU.
    pub runqueue: u64,
    pub io: u64,
    pub sleep: u64,
}

impl Split {
    pub fn add(&mut self, other: &Split) {
        self.cpu = self.cpu.saturating_add(other.cpu);
        self.runqueue = self.runqueue.saturating_add(other.runqueue);
        self.io = self.io.saturating_add(other.io);
        self.sleep = self.sleep.saturating_add(other.sleep);
    }
}

/// The call that a waker was in, if it was in one that is known.
pub fn call_of_waker(waker: &Waker) -> Option<&'static Call> {
    let table = Abi::from_number(waker.abi).filter(|_| waker.interrupt().is_none())?.table();
    table.call(waker.number.into()).filter(|call| call.is_direct())
}

impl Invocation {
    /// Why it was slow or failed, or what it is blocked on. Empty unless causes were asked for.
    #[inline]
    pub fn why(&self) -> Why<'_> {
        Why(Payloads(&self.causes))
    }

    /// The parts of its duration, which add up to it, if the source measures them.
    pub fn split(&self) -> Option<Split> {
        let mut left = self.duration().filter(|_| self.has_measured_waits)?;
        let waits = self.why().waits().map_or([0; 3], |it| [it.sleep, it.io, it.runqueue]);
        let [sleep, io, runqueue] = waits.map(|wait| {
            let part = wait.min(left);
            left -= part;
            part
        });
        Some(Split { cpu: left, runqueue, io, sleep })
    }
}
