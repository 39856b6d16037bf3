//! Shows the calls and signals that have waited long enough.

use sysbeam_stream::Followed;

use super::Pairer;
use crate::caller::Caller;
use crate::{Pause, Signal, Verdict};

/// How long a signal is held back for the end of its thread's call, in nanoseconds.
const SIGNAL_HOLD: u64 = 500_000_000;

/// Nanoseconds for which an entry is held back in the hope that its missing arguments come.
fn least_wait(call: &crate::Invocation) -> u64 {
    match (call.is_incomplete(), call.call.executes) {
        (false, _) => 0,
        (true, false) => 150_000_000,
        // An exec is slow more often than it is stuck.
        (true, true) => 5_000_000_000,
    }
}

impl Pairer {
    /// The threads that `is_wanted` picks, in the order in which they entered their calls.
    pub(super) fn threads_where(
        &mut self,
        is_wanted: impl Fn(&Followed<Caller>) -> bool,
    ) -> Vec<u32> {
        let wanted = self.follower.threads().filter(|(_, thread)| is_wanted(thread));
        let mut found: Vec<(u64, u32)> =
            wanted.map(|(tid, thread)| (thread.invocation.entered, tid)).collect();
        found.sort_unstable();
        found.into_iter().map(|(_, tid)| tid).collect()
    }

    pub(super) fn tick(&mut self, now: u64) {
        self.last_tick = now;
        let patience = self.sink.patience();
        let has_waited = |thread: &Followed<Caller>| {
            thread.is_in_call()
                && thread.verdict == Verdict::Wait
                && now.saturating_sub(thread.invocation.entered) >= patience
        };
        for tid in self.threads_where(has_waited) {
            self.judge_again(tid, now);
        }
        let is_blocked = |thread: &Followed<Caller>| {
            thread.is_in_call()
                && !thread.reported_blocked
                && now.saturating_sub(thread.invocation.entered)
                    >= patience.max(least_wait(&thread.invocation))
        };
        for tid in self.threads_where(is_blocked) {
            self.report_blocked(tid);
        }
        let is_overdue = |signal: &Signal| now.saturating_sub(signal.time) >= SIGNAL_HOLD;
        for tid in self.threads_where(|thread| thread.held_signals.first().is_some_and(is_overdue))
        {
            self.release_signals(tid);
        }
    }

    /// A call passes a filter on its duration once it has lasted that long, whether or not it ever ends.
    fn judge_again(&mut self, tid: u32, now: u64) {
        let Some(thread) = self.follower.get(tid) else { return };
        thread.invocation.ended = now;
        thread.verdict = self.filter.at_entry(&thread.invocation);
        thread.reported_blocked &= thread.verdict != Verdict::Keep;
    }

    pub(super) fn report_blocked(&mut self, tid: u32) {
        let Some(thread) = self.follower.get(tid) else { return };
        thread.reported_blocked = true;
        if thread.verdict == Verdict::Keep {
            // After a gap, it may just as well have ended unseen.
            let why = if thread.invocation.entered >= self.last_gap {
                Pause::Blocked
            } else {
                Pause::Interleaved
            };
            thread.invocation.announced |= self.sink.unfinished(&thread.invocation, why);
        }
    }
}
