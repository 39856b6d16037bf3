//! The calls that are under way, for a source that adds to a stream what it finds out about them.

use sysbeam_stream::layout::*;
use sysbeam_stream::{Entry, Follower, Payloads, Record, Role, Step};

use crate::caller::Caller;
use crate::{Invocation, Outcome};

/// Follows a stream as the pairer does, without a filter or a sink.
#[derive(Default)]
pub struct OpenCalls(Follower<Caller>);

impl OpenCalls {
    /// Takes an entry, and gives its call unless the entry is void.
    #[inline]
    pub fn enter(&mut self, entry: &EnterRecord, payloads: Payloads) -> Option<&Invocation> {
        let (thread, meaning) = self.0.enter(entry);
        let ahead = thread.fragments(entry.sequence);
        match meaning {
            Entry::New => thread.invocation.begin(entry),
            Entry::Again => {}
            Entry::Stale => return None,
        }
        // One that was under way is looked at as it is found.
        thread.reported_blocked = entry.flags & ENTER_UNDER_WAY != 0;
        thread.absorb(&ahead, payloads, false);
        thread.invocation.look_inside();
        Some(&thread.invocation)
    }

    /// Takes an exit, and gives the whole call if its entry is known.
    #[inline]
    pub fn exit(&mut self, exit: &ExitRecord, payloads: Payloads) -> Option<&Invocation> {
        let thread = self.0.end_call(exit.header.tid, exit.sequence)?;
        let ahead = thread.fragments(exit.sequence);
        thread.absorb(&ahead, payloads, true);
        let call = &mut thread.invocation;
        call.take_exit(exit);
        (call.ended, call.outcome) = (exit.header.time, call.outcome_at(exit));
        Some(call)
    }

    /// Takes any record.
    pub fn follow(&mut self, record: &Record) {
        let Role::Step(step) = record.role() else { return };
        match step {
            Step::Enter(entry, payloads) => _ = self.enter(entry, payloads),
            Step::Exit(exit, payloads) => _ = self.exit(exit, payloads),
            Step::Fragment(fragment, payloads) => self.0.fragment(fragment, payloads),
            Step::Fork(fork) => self.0.fork(fork),
            Step::TaskExit(exit) => _ = self.0.task_exit(exit),
            Step::Exec(exec) => {
                self.0.fragments(exec.header.tid, exec.sequence);
                if let Some(thread) = self.0.exec(exec) {
                    thread.invocation.task = crate::Task::new(&exec.header, exec.comm);
                }
            }
            Step::Request(request) => _ = self.0.fragments(request.header.tid, request.sequence),
            Step::EndLost { .. } => {
                if let Record::EndLost(lost) = record {
                    self.0.end_call(lost.header.tid, lost.sequence);
                }
            }
            Step::AllEndsLost => self.0.end_all_calls(),
            Step::Detail { .. } | Step::Completion(_) => {}
        }
    }

    /// The open calls that were entered by `time`, each with its sequence. None is given twice.
    pub fn newly_blocked(&mut self, time: u64) -> impl Iterator<Item = (u32, &Invocation)> {
        self.0.threads().filter_map(move |(_, thread)| {
            let sequence = thread.open_call().filter(|_| thread.invocation.entered <= time)?;
            let is_new = !std::mem::replace(&mut thread.reported_blocked, true);
            is_new.then_some((sequence, &thread.invocation))
        })
    }
}

impl Invocation {
    /// Notes what an exit says besides the outcome.
    #[inline]
    pub(crate) fn take_exit(&mut self, exit: &ExitRecord) {
        (self.off_cpu, self.exit_cpu) = (exit.off_cpu, exit.header.cpu);
        let [result, arguments, delayed] =
            [EXIT_RESULT_INJECTED, EXIT_ARGUMENTS_POKED, EXIT_DELAYED]
                .map(|flag| exit.flags & flag != 0);
        self.tampered = crate::Tampered { result, arguments, delayed };
    }

    #[inline]
    pub(crate) fn outcome_at(&self, exit: &ExitRecord) -> Outcome {
        match exit.flags & EXIT_NO_RESULT {
            0 => self.outcome_of(exit.result),
            _ => Outcome::NeverReturned,
        }
    }
}
