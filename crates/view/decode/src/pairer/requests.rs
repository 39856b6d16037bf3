//! Joins io_uring's requests with their completions. A thread can have any number in flight.

use sysbeam_stream::layout::*;
use sysbeam_stream::{Payloads, RequestCompletion};

use super::Pairer;
use crate::caller::Caller;
use crate::{Event, Outcome, Verdict};

impl Pairer {
    pub(super) fn request(&mut self, entry: &EnterRecord, payloads: Payloads) {
        let mut request = Box::<Caller>::default();
        request.invocation.begin(entry);
        let ahead = self.follower.fragments(entry.header.tid, entry.sequence);
        request.absorb(&ahead, payloads, false);
        request.invocation.become_request();
        request.verdict = match self.min_stack {
            0 => self.filter.at_entry(&request.invocation),
            _ => Verdict::Drop,
        };
        self.requests.submit(entry, request);
    }

    pub(super) fn completion(&mut self, completion: &RequestCompletion) {
        let record = &completion.record;
        if self.requests.get(record).is_none() && self.requests.has_forgotten() {
            self.notice(record.header.time, "the completion of a forgotten request is left out");
        } else if record.flags & COMPLETION_LOST == 0 {
            self.show_completion(completion);
        }
        self.requests.complete(record);
    }

    fn show_completion(&mut self, completion: &RequestCompletion) {
        let record = &completion.record;
        let Some(request) = self.requests.get(record) else { return };
        let call = &mut request.invocation;
        call.entered = completion.since.unwrap_or(call.entered);
        call.sp = match completion.is_last() {
            true => call.sp & !REQUEST_GOES_ON,
            false => call.sp | REQUEST_GOES_ON,
        };
        call.ended = record.header.time;
        call.outcome = match record.flags & EXIT_NO_RESULT {
            0 => call.outcome_of(record.result.into()),
            _ => Outcome::NeverReturned,
        };
        let is_kept = match request.verdict {
            Verdict::Wait => self.filter.keeps_call(call),
            Verdict::Keep => true,
            Verdict::Drop => false,
        };
        self.filter.call_ended(call);
        if is_kept {
            self.interleave();
            let Some(call) = self.requests.get(record).map(|it| &it.invocation) else { return };
            self.sink.event(Event::Call(call));
            self.calls_left = self.calls_left.map(|left| left.saturating_sub(1));
            if let Some(summary) = self.summary.as_mut().filter(|it| it.options.counts_calls) {
                summary.add_call(call);
            }
        }
    }
}
