//! Counts the calls of patterns that waste time.

use sysbeam_abi::Flow;
use sysbeam_decode::Invocation;

use super::kinds::Kind;
use super::{ProcessId, Step, Study};

/// The call with this number among its like is kept to show them.
const SAMPLED: u64 = 64;
const MANY_TINY: u64 = 4000;
/// Bytes in each call, on average.
const TINY: u64 = 64;
const MANY_SYNCS: u64 = 100;
/// Writes for each sync, on average.
const FEW_WRITES: u64 = 8;
const MANY_OPENS: u64 = 500;
const MANY_POLLS: u64 = 2000;
/// Polls count from so many in a row that find nothing.
const STREAK: u32 = 200;
/// A poll that takes more nanoseconds has slept.
const HASTY: u64 = 50_000;
const MOST_WASTES: usize = 1000;

#[derive(Default)]
pub struct Tally {
    pub calls: u64,
    pub bytes: u64,
    pub time: u64,
    pub sample: Option<Box<Invocation>>,
}

/// What one process has done with one file, or with all its pipes or sockets.
pub struct Usage {
    pub name: Box<[u8]>,
    pub file_type: u32,
    pub opens: Tally,
    pub reads: Tally,
    pub writes: Tally,
    pub syncs: Tally,
}

#[derive(Default)]
pub struct Polling(Tally);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Tiny(Flow),
    /// With so many writes in all.
    Syncs(u64),
    Reopening,
    Polling,
}

pub struct Waste {
    pub process: ProcessId,
    pub pattern: Pattern,
    pub name: Box<[u8]>,
    pub tally: Tally,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, step: Step, bytes: u64) {
        self.calls += 1;
        (self.bytes, self.time) =
            (self.bytes.saturating_add(bytes), self.time.saturating_add(step.time()));
        if self.calls == SAMPLED {
            self.sample = Some(step.call.clone().into());
        }
    }
}

impl Usage {
    pub fn new(name: &[u8], file_type: u32) -> Usage {
        let (opens, reads, writes, syncs) = Default::default();
        Usage { name: name.into(), file_type, opens, reads, writes, syncs }
    }
}

impl Study {
    #[inline]
    pub(super) fn note_polling(&mut self, step: Step) {
        let is_vain = match (step.shape.kind, step.result()) {
            (Kind::Transfer | Kind::Accept | Kind::Control, None) => {
                step.error() == Some(libc::EAGAIN)
            }
            (Kind::Poll | Kind::Yield, Some(result)) => result == 0,
            (Kind::Idle, Some(result)) => result == 0 && step.call.call.name.starts_with("epoll"),
            (Kind::ChildWait, Some(result)) => result == 0 && step.call.call.name != "waitid",
            // Asking for the time, say, is no progress.
            (Kind::Other, _) => return,
            _ => false,
        };
        let streak = &mut self.threads[step.thread].vain_polls;
        // One that was only kept from its CPU has not slept.
        let is_hasty = || step.call.split().map_or(step.time() < HASTY, |it| it.sleep == 0);
        *streak = if is_vain && is_hasty() { streak.saturating_add(1) } else { 0 };
        if *streak > STREAK {
            self.processes[step.process].activity().polling.0.add(step, 0);
        }
    }

    fn add_waste(&mut self, process: ProcessId, pattern: Pattern, name: &[u8], tally: Tally) {
        if self.wastes.len() < MOST_WASTES {
            self.wastes.push(Waste { process, pattern, name: name.into(), tally });
        }
    }

    pub(super) fn judge_polling(&mut self, process: ProcessId, Polling(tally): Polling) {
        if tally.calls >= MANY_POLLS && !self.is_narrowed {
            self.add_waste(process, Pattern::Polling, b"", tally);
        }
    }

    pub(super) fn judge_usage(&mut self, process: ProcessId, usage: Usage) {
        let Usage { name, file_type, opens, reads, writes, syncs } = usage;
        if syncs.calls >= MANY_SYNCS && (1..=FEW_WRITES * syncs.calls).contains(&writes.calls) {
            self.add_waste(process, Pattern::Syncs(writes.calls), &name, syncs);
        }
        if opens.calls >= MANY_OPENS && file_type == libc::S_IFREG {
            self.add_waste(process, Pattern::Reopening, &name, opens);
        }
        // Messages and wake-ups are as small as they are, but nothing speaks for single bytes of a stream.
        let is_file =
            name.starts_with(b"/") && !name.starts_with(b"/dev/pts") && !name.starts_with(b"/proc");
        for (flow, tally) in [(Flow::Read, reads), (Flow::Written, writes)] {
            let is_bytewise = flow == Flow::Read
                && tally.bytes == tally.calls
                && !name.starts_with(b"anon_inode");
            if tally.calls >= MANY_TINY
                && (is_bytewise || is_file && tally.bytes / tally.calls < TINY)
            {
                self.add_waste(process, Pattern::Tiny(flow), &name, tally);
            }
        }
    }
}
