//! Joins io_uring's requests with their completions. A thread can have any number in flight.

use sysbeam_stream::layout::*;
use sysbeam_stream::{Payloads, RequestCompletion};

use super::Pairer;
use crate::thread::Thread;
use crate::{Event, Outcome, Verdict};

/// Requests whose completions were lost are never claimed. The source has far fewer in flight.
const MOST_KEPT: usize = 1 << 17;

impl Pairer {
    pub(super) fn request(&mut self, entry: &EnterRecord, payloads: Payloads) {
        let mut request = Box::<Thread>::default();
        request.invocation.begin(entry);
        if let Some(submitter) = self.threads.get_mut(&entry.header.tid) {
            let fragments = submitter.fragments.take(entry.sequence);
            request.absorb(entry.sequence, Payloads(&fragments), false);
        }
        request.absorb(entry.sequence, payloads, false);
        request.invocation.become_request();
        request.verdict = match self.min_stack {
            0 => self.filter.at_entry(&request.invocation),
            _ => Verdict::Drop,
        };
        if self.requests.len() >= MOST_KEPT {
            self.forget_older_requests();
        }
        self.requests.insert(entry.ip, request);
    }

    fn forget_older_requests(&mut self) {
        self.has_forgotten_requests = true;
        let mut times: Vec<u64> = self.requests.values().map(|it| it.invocation.entered).collect();
        let middle = *times.select_nth_unstable(MOST_KEPT / 2).1;
        self.requests.retain(|_, request| request.invocation.entered > middle);
    }

    pub(super) fn completion(&mut self, completion: &RequestCompletion) {
        let record = &completion.record;
        let Some(mut request) = self.requests.remove(&record.id) else {
            // Otherwise its request came before a flight recorder's window.
            if self.has_forgotten_requests {
                self.notice(
                    record.header.time,
                    "the completion of a forgotten request is left out",
                );
            }
            return;
        };
        if record.flags & COMPLETION_LOST == 0 {
            self.show_completion(&mut request, completion);
        }
        if !completion.is_last() {
            self.requests.insert(record.id, request);
        }
    }

    fn show_completion(&mut self, request: &mut Thread, completion: &RequestCompletion) {
        let (call, record) = (&mut request.invocation, &completion.record);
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
            verdict => verdict == Verdict::Keep,
        };
        self.filter.call_ended(call);
        if is_kept {
            self.interleave();
            self.sink.event(Event::Call(call));
            self.calls_left = self.calls_left.map(|left| left.saturating_sub(1));
            if let Some(summary) = self.summary.as_mut().filter(|it| it.options.counts_calls) {
                summary.add_call(call);
            }
        }
    }
}
