//! Joins the entry of a call with its stack and its exit.

use sysbeam_stream::layout::*;
use sysbeam_stream::{Entry, Payloads};

use super::Pairer;
use crate::{Event, Outcome, Pause, Verdict};

impl Pairer {
    /// Lets the sink show the latest entry, since something else is about to show.
    pub(super) fn interleave(&mut self) {
        if let Some(thread) = self.latest_entry.take().and_then(|tid| self.follower.get(tid))
            && thread.is_in_call()
            && !thread.invocation.announced
            // With a limit, each line is to be an event.
            && !self.limits_all_events
        {
            thread.invocation.announced =
                self.sink.unfinished(&thread.invocation, Pause::Interleaved);
        }
    }

    pub(super) fn enter(&mut self, entry: &EnterRecord, payloads: Payloads) {
        let tid = entry.header.tid;
        let (mut thread, meaning) = self.follower.enter(entry);
        // The call for whose end these were held was never sent.
        if thread.held_signals.first().is_some_and(|signal| signal.time < entry.header.time)
            && matches!(meaning, Entry::New)
        {
            self.release_signals(tid);
            thread = self.follower.thread(tid);
        }
        let ahead = thread.fragments(entry.sequence);
        match meaning {
            Entry::New => {
                thread.invocation.begin(entry);
                thread.reported_blocked = false;
            }
            Entry::Again => {}
            Entry::Stale => return,
        }
        thread.absorb(&ahead, payloads, false);
        thread.invocation.look_inside();
        // With a least depth, the verdict waits for the call's stack.
        thread.verdict = if self.min_stack > 0 {
            Verdict::Drop
        } else {
            self.filter.at_entry(&thread.invocation)
        };
        // An incomplete entry waits for its exit, which may bring what is missing.
        if thread.verdict == Verdict::Keep
            && !thread.invocation.is_incomplete()
            && self.latest_entry != Some(tid)
        {
            self.interleave();
            self.latest_entry = Some(tid);
        }
        if entry.flags & (ENTER_UNDER_WAY | ENTER_WHY_FOLLOWS | ENTER_STACK_FOLLOWS)
            == ENTER_UNDER_WAY
        {
            self.report_blocked(tid);
        }
    }

    pub(super) fn stack(&mut self, record: &StackRecord, payloads: Payloads) {
        let thread = self.follower.thread(record.header.tid);
        if record.flags & STACK_OF_SIGNAL != 0 {
            payloads.0.clone_into(&mut thread.signal_frames);
        } else if thread.is_in(record.sequence) {
            payloads.0.clone_into(&mut thread.invocation.frames);
            if self.min_stack > 0 && thread.invocation.stack().may_reach(self.min_stack) {
                thread.verdict = self.filter.at_entry(&thread.invocation);
            }
            let is_due = thread.reported_blocked || !thread.invocation.entry_was_seen();
            if record.flags & STACK_WHILE_BLOCKED != 0 && is_due {
                self.report_blocked(record.header.tid);
            }
        }
    }

    pub(super) fn why(&mut self, record: &WhyRecord, payloads: Payloads) {
        let tid = record.header.tid;
        let Some(thread) = self.follower.in_call(tid, record.sequence) else { return };
        let is_blocked = record.flags & WHY_WHILE_BLOCKED != 0;
        payloads.0.clone_into(&mut thread.invocation.causes);
        thread.invocation.causes_are_interim = is_blocked;
        // The call was found under way, or a sink with little patience has shown it already.
        let call = &thread.invocation;
        let awaits_stack = call.flags & ENTER_STACK_FOLLOWS != 0 && call.frames.is_empty();
        if is_blocked && (thread.reported_blocked || !call.entry_was_seen() && !awaits_stack) {
            self.report_blocked(tid);
        }
    }

    pub(super) fn exit(&mut self, exit: &ExitRecord, payloads: Payloads) {
        let Some(thread) = self.follower.in_call(exit.header.tid, exit.sequence) else { return };
        let ahead = thread.fragments(exit.sequence);
        thread.absorb(&ahead, payloads, true);
        let call = &mut thread.invocation;
        call.take_exit(exit);
        call.has_measured_waits = self.session.splits_time;
        if std::mem::take(&mut call.causes_are_interim) {
            call.causes.clear();
        }
        let outcome = call.outcome_at(exit);
        self.finish_call(exit.header.tid, exit.header.time, outcome);
    }

    /// Returns whether the call has passed the filter.
    pub(super) fn finish_call(&mut self, tid: u32, time: u64, outcome: Outcome) -> bool {
        let Some(mut thread) = self.follower.get(tid) else { return false };
        thread.leave_call();
        (thread.invocation.ended, thread.invocation.outcome) = (time, outcome);
        let is_kept = match thread.verdict {
            Verdict::Wait => self.filter.keeps_call(&thread.invocation),
            Verdict::Keep => true,
            Verdict::Drop => false,
        } && self.calls_left != Some(0);
        self.filter.call_ended(&thread.invocation);
        if self.latest_entry == Some(tid) {
            self.latest_entry = None;
        } else if is_kept && self.latest_entry.is_some() {
            self.interleave();
            let Some(again) = self.follower.get(tid) else { return false };
            thread = again;
        }
        if is_kept {
            self.sink.event(Event::Call(&thread.invocation));
            self.calls_left = self.calls_left.map(|left| left.saturating_sub(1));
            if let Some(summary) = self.summary.as_mut().filter(|it| it.options.counts_calls) {
                summary.add_call(&thread.invocation);
            }
        }
        if !thread.held_signals.is_empty() {
            self.release_signals(tid);
        }
        is_kept
    }
}
