//! Who is stuck: what each thread waits for, and who holds that, to the end of the chain.

mod scene;

use rustc_hash::{FxHashMap, FxHashSet};
use sysbeam_stream::layout::*;

use self::scene::{Chain, Scene, has_sent_last, is_futex, length};
use super::time::awaited;
use crate::finding::{Evidence, Finding, FindingKind, Rank};
use crate::phrases::{self, MILLISECOND};
use crate::study::processes::AFTERMATH;
use crate::study::waits::Reason;
use crate::study::{ProcessId, Study, ThreadId};

/// A wait that began during the trace is a hang from this length on.
const LONG: u64 = 400 * MILLISECOND;
const SHOWN_CALLS: usize = 4;
const MORE: &str = "trace --why --duration 100ms";

impl Scene<'_> {
    /// `a/1 has waited 2.0 s for a mutex: probably the mutex is held by b/2`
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
        let last = chain.threads.last().and_then(|&id| self.stuck(id));
        if last.is_some_and(|it| it.reason == Reason::Answer && has_sent_last(it)) {
            finding.details.push(
                "that began before the trace; this side probably sent last, so the peer may owe an answer, or just have no news yet".into(),
            );
        }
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
        let stop = scene.threads_of(process).iter().find_map(|&id| study.stop_of(id));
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
