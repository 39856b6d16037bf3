//! Who waits for whom at one moment.

use rustc_hash::FxHashMap;
use sysbeam_stream::layout::*;

use crate::phrases::MILLISECOND;
use crate::study::waits::{Reason, Stuck};
use crate::study::{ProcessId, Study, ThreadId};

const SIGNAL_DELAY: u64 = 200 * MILLISECOND;
const LONGEST_CHAIN: usize = 64;

/// The threads as they were at one moment.
pub struct Scene<'a> {
    pub study: &'a Study,
    pub moment: u64,
    pub by_process: FxHashMap<ProcessId, Vec<ThreadId>>,
}

/// Threads of which each waits for the next.
pub struct Chain {
    pub threads: Vec<ThreadId>,
    /// The place of the one that the last waits for.
    pub loops_to: Option<usize>,
    /// Nobody outside can end any of the waits.
    pub is_tight: bool,
}

pub fn length(stuck: &Stuck) -> u64 {
    let before = stuck.call.waited_before().unwrap_or(0);
    stuck.until.unwrap_or(stuck.since).saturating_sub(stuck.since).saturating_add(before)
}

pub fn is_futex(stuck: &Stuck) -> bool {
    matches!(stuck.call.call.name, "futex" | "futex_time64")
}

/// For a read that began before the trace.
pub fn has_sent_last(stuck: &Stuck) -> bool {
    stuck.call.why().tcp().is_some_and(|tcp| tcp.flags & TCP_HAS_SENT_LAST != 0)
}

impl<'a> Scene<'a> {
    pub fn new(study: &'a Study, moment: u64) -> Scene<'a> {
        let mut by_process = FxHashMap::<_, Vec<_>>::default();
        for (id, thread) in study.threads.iter().enumerate() {
            let is_born = thread.birth.is_none_or(|(time, _)| time <= moment);
            if is_born && thread.ended.is_none_or(|time| time >= moment) {
                by_process.entry(thread.process).or_default().push(id);
            }
        }
        Scene { study, moment, by_process }
    }

    /// The thread's wait at the moment.
    pub fn stuck(&self, id: ThreadId) -> Option<&'a Stuck> {
        // After a gap, a call may have ended unseen.
        let stuck = self.study.threads[id]
            .stuck
            .as_deref()
            .filter(|it| it.call.entered >= self.study.last_gap)?;
        // A signal ends the call before it shows itself.
        let slack =
            if stuck.was_cut_off && self.moment < self.study.end_time() { SIGNAL_DELAY } else { 0 };
        (stuck.since <= self.moment && stuck.until?.saturating_add(slack) >= self.moment)
            .then_some(stuck)
    }

    pub fn threads_of(&self, process: ProcessId) -> &[ThreadId] {
        self.by_process.get(&process).map_or(&[], |threads| threads)
    }

    /// The thread for whose end a `pthread_join` waits: glibc has its id in the futex.
    pub fn joined(&self, id: ThreadId, stuck: &Stuck) -> Option<ThreadId> {
        let other =
            self.study.thread_with(stuck.call.registers[2] as u32).filter(|_| is_futex(stuck))?;
        let is_shared = stuck.call.registers[1] as i32 & libc::FUTEX_PRIVATE_FLAG == 0;
        (is_shared
            && other != id
            && self.study.threads[other].process == self.study.threads[id].process)
            .then_some(other)
    }

    /// Whether the wait is one that a thread with nothing to do would not be in.
    pub fn is_hard(&self, id: ThreadId) -> bool {
        let thread = &self.study.threads[id];
        let Some(stuck) = self.stuck(id) else { return false };
        let is_main = thread.task.tid == thread.task.pid;
        match stuck.reason {
            Reason::Mutex | Reason::FileLock | Reason::Connect | Reason::Room | Reason::File => {
                true
            }
            // A subscriber, or a library's thread, may do nothing but read what a server sends.
            Reason::Answer => stuck.call.entry_was_seen() || is_main && has_sent_last(stuck),
            Reason::Pipe => {
                let holders = stuck.call.why().holders().map(|(_, ids)| ids);
                is_main
                    && self.threads_of(thread.process).len() == 1
                    && holders == Some(vec![thread.task.pid])
            }
            _ => false,
        }
    }

    /// The thread that this one waits for, and whether no other can end the wait.
    pub fn next(&self, id: ThreadId) -> Option<(ThreadId, bool)> {
        let (study, stuck) = (self.study, self.stuck(id)?);
        let (held, ids) = match stuck.call.why().holders() {
            Some((HELD_MUTEX, ids)) => return Some((study.thread_with(*ids.first()?)?, true)),
            Some((held, ids)) if held != HELD_IN_PROCESS => (held, ids),
            _ => return Some((self.joined(id, stuck)?, true)),
        };
        let holders =
            ids.iter().filter_map(|&pid| study.process_with(pid)).map(|it| self.threads_of(it));
        let threads =
            holders.flat_map(|all| all.iter().filter(move |it| **it != id || all.len() == 1));
        let is_leader = |it: ThreadId| study.threads[it].task.tid == study.threads[it].task.pid;
        let next = *threads.max_by_key(|&&it| {
            (
                it != id,
                self.is_hard(it),
                self.stuck(it).is_some_and(|it| it.reason == Reason::Child),
                is_leader(it),
            )
        })?;
        let siblings = self.threads_of(study.threads[next].process);
        let is_all_there_is = siblings.len() == 1 || siblings.iter().all(|&it| self.is_hard(it));
        Some((next, is_all_there_is && (ids.len() == 1 || held == HELD_FILE_LOCK)))
    }

    pub fn chain_from(&self, first: ThreadId) -> Chain {
        let (mut threads, mut are_sole) = (vec![first], Vec::new());
        while let Some((next, is_sole)) = threads.last().and_then(|&last| self.next(last)) {
            are_sole.push(is_sole);
            if let Some(place) = threads.iter().position(|known| *known == next) {
                let waits = || threads[place..].iter().filter_map(|&it| self.stuck(it));
                let are_at_once =
                    waits().map(|it| Some(it.since)).max() < waits().map(|it| it.until).min();
                let is_tight = are_at_once && !are_sole[place..].contains(&false);
                return Chain { threads, loops_to: Some(place), is_tight };
            }
            threads.push(next);
            if threads.len() == LONGEST_CHAIN {
                break;
            }
        }
        Chain { threads, loops_to: None, is_tight: false }
    }
}
