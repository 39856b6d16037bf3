//! Who is stuck: what each thread waits for, and who holds that, to the end of the chain.

use rustc_hash::{FxHashMap, FxHashSet};
use sysbeam_stream::layout::*;

use super::time::awaited;
use crate::finding::{Evidence, Finding, FindingKind, Rank};
use crate::phrases::{self, MILLISECOND};
use crate::study::processes::AFTERMATH;
use crate::study::waits::{Reason, Stuck};
use crate::study::{ProcessId, Study, ThreadId};

/// A wait that began during the trace is a hang from this length on.
const LONG: u64 = 400 * MILLISECOND;
const SIGNAL_DELAY: u64 = 200 * MILLISECOND;
const LONGEST_CHAIN: usize = 64;
const SHOWN_CALLS: usize = 4;
const MORE: &str = "trace --why --duration 100ms";

/// The threads as they were at one moment.
struct Scene<'a> {
    study: &'a Study,
    moment: u64,
    by_process: FxHashMap<ProcessId, Vec<ThreadId>>,
}

/// Threads of which each waits for the next.
struct Chain {
    threads: Vec<ThreadId>,
    /// The place of the one that the last waits for.
    loops_to: Option<usize>,
    /// Nobody outside can end any of the waits.
    is_tight: bool,
}

fn length(stuck: &Stuck) -> u64 {
    let before = stuck.call.waited_before().unwrap_or(0);
    stuck.until.unwrap_or(stuck.since).saturating_sub(stuck.since).saturating_add(before)
}

fn is_futex(stuck: &Stuck) -> bool {
    matches!(stuck.call.call.name, "futex" | "futex_time64")
}

impl<'a> Scene<'a> {
    fn new(study: &'a Study, moment: u64) -> Scene<'a> {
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
    fn stuck(&self, id: ThreadId) -> Option<&'a Stuck> {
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

    fn threads_of(&self, process: ProcessId) -> &[ThreadId] {
        self.by_process.get(&process).map_or(&[], |threads| threads)
    }

    /// The thread for whose end a `pthread_join` waits: glibc has its id in the futex.
    fn joined(&self, id: ThreadId, stuck: &Stuck) -> Option<ThreadId> {
        let other =
            self.study.thread_with(stuck.call.registers[2] as u32).filter(|_| is_futex(stuck))?;
        let is_shared = stuck.call.registers[1] as i32 & libc::FUTEX_PRIVATE_FLAG == 0;
        (is_shared
            && other != id
            && self.study.threads[other].process == self.study.threads[id].process)
            .then_some(other)
    }

    /// Whether the wait is one that a thread with nothing to do would not be in.
    fn is_hard(&self, id: ThreadId) -> bool {
        let thread = &self.study.threads[id];
        let Some(stuck) = self.stuck(id) else { return false };
        let is_main = thread.task.tid == thread.task.pid;
        match stuck.reason {
            Reason::Mutex | Reason::FileLock | Reason::Connect | Reason::Room | Reason::File => {
                true
            }
            // A library's thread may do nothing but read what a server sends.
            Reason::Answer => is_main || stuck.call.entry_was_seen(),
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
    fn next(&self, id: ThreadId) -> Option<(ThreadId, bool)> {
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

    fn chain_from(&self, first: ThreadId) -> Chain {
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

    /// `a/1 waits for a mutex, which b/2 probably holds`
    fn link(&self, id: ThreadId) -> String {
        let (study, thread) = (self.study, &self.study.threads[id]);
        let who = thread.who();
        let Some(stuck) = self.stuck(id) else {
            return match study.stop_of(id) {
                Some(stop) => format!("{who} is stopped by {}", phrases::signal(stop.number)),
                None if thread.ended.is_none_or(|time| time >= self.moment) => {
                    format!("{who} is not blocked")
                }
                None => format!("{who} has ended"),
            };
        };
        let children = stuck.call.why().holders().filter(|(held, _)| *held == HELD_BY_CHILD);
        let name = |&pid: &u32| Some(study.processes[study.process_with(pid)?].who());
        let children =
            children.and_then(|(_, ids)| ids.iter().map(name).collect::<Option<Vec<_>>>());
        let cause = phrases::cause(&stuck.call).filter(|_| children.is_none());
        let what = match self.joined(id, stuck) {
            None if children.is_some() => {
                let children = children.unwrap_or_default();
                format!(
                    "for {}{}",
                    if children.len() > 1 { "one of " } else { "its child " },
                    phrases::list(children, 3)
                )
            }
            Some(other) => format!("for {} to end", study.threads[other].who()),
            None if stuck.reason == Reason::Answer && !stuck.call.entry_was_seen() => {
                format!("for data from {}", stuck.object)
            }
            None => awaited(stuck.reason, &stuck.object, stuck.call.call.name),
        };
        let least = match stuck.call.waited_before() {
            _ if stuck.call.entry_was_seen() => "",
            Some(_) => "about ",
            None => "at least ",
        };
        let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        format!("{who} has waited {least}{} {what}{cause}", phrases::time(length(stuck)))
    }

    fn finding(&self, chain: &Chain, others: usize) -> Finding {
        let who = |&id: &ThreadId| self.study.threads[id].who();
        let (kind, rank, text, shown, said) =
            match chain.loops_to.map(|place| &chain.threads[place..]) {
                Some([only])
                    if chain.is_tight
                        && self.stuck(*only).is_some_and(|it| it.reason != Reason::Pipe) =>
                {
                    (
                        FindingKind::Deadlock,
                        Rank::Deadlock,
                        format!("{} waits for what it probably holds itself", who(only)),
                        &chain.threads[chain.threads.len() - 1..],
                        0,
                    )
                }
                Some(cycle @ [_, _, ..]) if chain.is_tight => {
                    let names = phrases::list(cycle.iter().map(who), 4);
                    (
                        FindingKind::Deadlock,
                        Rank::Deadlock,
                        format!("{names} wait for each other"),
                        cycle,
                        0,
                    )
                }
                _ => (
                    FindingKind::Blocked,
                    Rank::Hang,
                    self.link(chain.threads[0]),
                    &chain.threads[..],
                    1,
                ),
            };
        let calls = shown.iter().filter_map(|&id| self.stuck(id)).map(|stuck| &stuck.call);
        let mut finding = Finding::new(kind, rank, text, MORE).with_calls(calls.take(SHOWN_CALLS));
        finding.details.extend(shown[said..].iter().map(|&id| self.link(id)));
        if others > 0 {
            finding
                .details
                .push(format!("also held up: {}", phrases::count(others, "other thread")));
        }
        finding
    }

    /// A pool in which one worker holds a lock to wait for work, and the others wait for their turns.
    fn is_taking_turns(&self, chain: &Chain) -> bool {
        let program = |id: ThreadId| &self.study.processes[self.study.threads[id].process].name;
        let [first, last] = chain.threads[..] else { return false };
        let is_lock = self
            .stuck(first)
            .is_some_and(|it| matches!(it.reason, Reason::Mutex | Reason::FileLock));
        let is_idle =
            self.stuck(last).is_some_and(|it| it.reason == Reason::Events && !is_futex(it));
        is_lock && is_idle && program(first) == program(last)
    }

    /// A process whose threads all wait for each other, on locks that keep no owner.
    fn standstill(&self, process: ProcessId) -> Option<Finding> {
        let (study, threads) = (self.study, self.threads_of(process));
        let is_endless = |&id: &ThreadId| {
            let stuck = self.stuck(id).filter(|it| {
                is_futex(it)
                    && it.call.registers[3] == 0
                    && (length(it) >= LONG || !it.call.entry_was_seen())
            })?;
            let is_private = stuck.call.registers[1] as i32 & libc::FUTEX_PRIVATE_FLAG != 0;
            (is_private || self.joined(id, stuck).is_some()).then_some(stuck)
        };
        let waits = threads.iter().map(is_endless).collect::<Option<Vec<_>>>()?;
        // A thread from before the trace that only computes has never been seen.
        let listed = waits
            .iter()
            .filter_map(|it| it.call.why().holders())
            .find(|it| it.0 == HELD_IN_PROCESS);
        let are_all_seen =
            listed.is_some_and(|(_, ids)| ids.iter().all(|&tid| study.thread_with(tid).is_some()));
        let owner = &study.processes[process];
        if study.is_narrowed
            || !(are_all_seen || owner.parent.is_some() || study.command() == Some(process))
        {
            return None;
        }
        let time = phrases::time(waits.iter().map(|it| length(it)).min()?);
        let all = if waits.len() == 1 {
            "its only thread has".into()
        } else {
            format!("each of its {} threads has", waits.len())
        };
        let text = format!(
            "{} stands still: {all} waited {time} or more for a lock or a condition, with no timeout",
            owner.who()
        );
        Some(
            Finding::new(FindingKind::Blocked, Rank::Hang, text, MORE)
                .with_calls(waits.iter().map(|it| &it.call).take(SHOWN_CALLS)),
        )
    }
}

fn told_to_end(study: &Study, id: ProcessId) -> Option<u64> {
    let process = &study.processes[id];
    process
        .fate
        .as_ref()?
        .told_to_end
        .filter(|told| process.ended.is_some_and(|it| it.saturating_sub(*told) < AFTERMATH))
}

/// `failed` has the processes whose failures make up the target's.
pub fn findings(study: &Study, failed: &[ProcessId]) -> Vec<Finding> {
    // If somebody has lost patience, what counts is the moment before that.
    let told = failed.iter().filter_map(|&id| told_to_end(study, id)).min();
    let scene = Scene::new(study, told.unwrap_or(study.end_time()));
    let is_long =
        |id| scene.stuck(id).is_some_and(|it| length(it) >= LONG || !it.call.entry_was_seen());
    let chains =
        (0..study.threads.len()).filter(|&id| scene.is_hard(id)).map(|id| scene.chain_from(id));
    let mut chains = Vec::from_iter(
        chains.filter(|it| it.is_tight || is_long(it.threads[0]) && !scene.is_taking_turns(it)),
    );
    chains.sort_by_key(|chain| std::cmp::Reverse(chain.threads.len()));
    // Chains that end alike are one finding.
    let end_of = |chain: &Chain| {
        let last = chain.threads[chain.loops_to.unwrap_or(chain.threads.len() - 1)..]
            .iter()
            .min()
            .copied();
        match last
            .and_then(|id| scene.stuck(id))
            .filter(|_| chain.loops_to.is_none() && chain.threads.len() == 1)
        {
            Some(stuck) if !stuck.object.is_empty() && stuck.reason != Reason::Room => {
                Err((stuck.reason, &stuck.object))
            }
            _ => Ok(last),
        }
    };
    let (mut groups, mut places) =
        (Vec::<(&Chain, FxHashSet<ThreadId>)>::new(), FxHashMap::default());
    for chain in &chains {
        let place = *places.entry(end_of(chain)).or_insert(groups.len());
        groups.extend((place == groups.len()).then(|| (chain, FxHashSet::default())));
        groups[place].1.extend(&chain.threads);
    }
    let shown = |chain: &Chain| {
        chain.threads.len() - chain.loops_to.filter(|_| chain.is_tight).unwrap_or(0)
    };
    let mut findings = Vec::from_iter(
        groups.iter().map(|(chain, all)| scene.finding(chain, all.len() - shown(chain))),
    );

    let told = FxHashSet::from_iter(
        groups.iter().flat_map(|it| &it.1).map(|&id| study.threads[id].process),
    );
    let mut others =
        Vec::from_iter(scene.by_process.keys().copied().filter(|it| !told.contains(it)));
    others.sort_unstable();
    for process in others {
        let stop =
            scene.threads_of(process).iter().find_map(|&id| study.stop_of(id));
        let of_stop = |stop: &sysbeam_decode::Signal| {
            let text = format!(
                "{} is stopped by {}",
                study.processes[process].who(),
                phrases::signal(stop.number)
            );
            Finding {
                evidence: vec![Evidence::Signal(stop.clone())],
                ..Finding::new(FindingKind::Blocked, Rank::Hang, text, MORE)
            }
        };
        findings.extend(stop.map(of_stop).or_else(|| scene.standstill(process)));
    }
    findings
}

/// What a process was waiting for when it was killed, unless that is a finding of its own.
pub fn last_wait(study: &Study, process: ProcessId) -> Vec<String> {
    let Some(told) = told_to_end(study, process) else { return Vec::new() };
    let scene = Scene::new(study, told);
    let first = scene
        .threads_of(process)
        .first()
        .filter(|&&id| scene.stuck(id).is_some_and(|it| length(it) >= LONG));
    let threads = first.map(|&first| scene.chain_from(first).threads).unwrap_or_default();
    let is_told = threads.iter().any(|&id| scene.is_hard(id));
    threads
        .iter()
        .filter(|&&id| !is_told && scene.stuck(id).is_some())
        .take(SHOWN_CALLS)
        .map(|&id| scene.link(id))
        .collect()
}

/// A sentence on the threads that wait as the trace ends.
pub fn what_threads_await(study: &Study) -> Option<String> {
    let scene = Scene::new(study, study.end_time());
    let waiting = Vec::from_iter((0..study.threads.len()).filter(|&id| scene.stuck(id).is_some()));
    if let [only] = waiting[..] {
        return Some(format!("{}.", scene.link(only)));
    }
    let mut counts = FxHashMap::<_, usize>::default();
    for stuck in waiting.iter().filter_map(|&id| scene.stuck(id)) {
        *counts.entry(awaited(stuck.reason, &stuck.object, stuck.call.call.name)).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
    let parts = phrases::list(counts.iter().map(|(what, count)| format!("{count} {what}")), 4);
    (!waiting.is_empty()).then(|| {
        format!("At the end {} were waiting: {parts}.", phrases::count(waiting.len(), "thread"))
    })
}
