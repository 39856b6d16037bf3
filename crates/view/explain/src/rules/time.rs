//! Where the time went: the waits on the way to a result, each followed to whoever ended it.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use sysbeam_decode::Invocation;

use crate::finding::{Finding, FindingKind, Rank};
use crate::phrases::{self, MILLISECOND};
use crate::study::waits::{Group, Reason, Wait};
use crate::study::{Study, ThreadId};

const NOTICEABLE: u64 = 100 * MILLISECOND;
/// Computing is what programs are for, so it takes more of that to be a finding.
const LONG_RUN: u64 = 1000 * MILLISECOND;
const DEEPEST: usize = 32;
/// Waits that one walk may look at.
const FUEL: u32 = 8_000_000;
const MOST_FINDINGS: usize = 3;
const MORE: &str = "explain --show waits";

/// What follows "waited".
pub fn awaited(reason: Reason, object: &str, call: &str) -> String {
    match (reason, object) {
        (Reason::Child, _) => "for a child".into(),
        (Reason::Mutex, _) => "for a mutex".into(),
        (Reason::Cpu, _) => "for a CPU".into(),
        (_, "") => format!("in {call}"),
        (Reason::FileLock, _) => format!("for a lock on {object}"),
        (Reason::Answer, _) => format!("for an answer from {object}"),
        (Reason::Connect, _) => format!("to connect to {object}"),
        (Reason::Room, _) => format!("for room to write to {object}"),
        (Reason::Pipe, _) => format!("for data from {object}"),
        (Reason::File | Reason::Sleep | Reason::Events | Reason::Other, _) => {
            format!("in {call} on {object}")
        }
    }
}

/// What time is spent on.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Use {
    Waiting(u32),
    /// This program has run, or made calls that did not wait.
    Running(Rc<str>),
}

/// A thread, and its wait for the next one on the way.
type Link = (ThreadId, Wait);

#[derive(Default)]
struct Share {
    time: u64,
    count: u64,
    /// The longest piece: its length, its thread, its wait if it is one, and who waited for it.
    longest: u64,
    thread: ThreadId,
    wait: Option<Wait>,
    way: Vec<Link>,
    has_many_threads: bool,
}

struct Walk<'a> {
    study: &'a Study,
    shares: FxHashMap<Use, Share>,
    way: Vec<Link>,
    fuel: u32,
}

impl<'a> Walk<'a> {
    fn new(study: &'a Study) -> Walk<'a> {
        Walk { study, shares: FxHashMap::default(), way: Vec::new(), fuel: FUEL }
    }

    fn add(&mut self, thread: ThreadId, wait: Option<Wait>, time: u64) {
        let program = || self.study.processes[self.study.threads[thread].process].name.clone();
        // In a narrowed trace, what seems to be running may be a call that was left out.
        if time == 0 || wait.is_none() && self.study.is_narrowed {
            return;
        }
        let share = self
            .shares
            .entry(wait.map_or_else(|| Use::Running(program()), |it| Use::Waiting(it.group)))
            .or_default();
        share.has_many_threads |= share.count > 0 && share.thread != thread;
        (share.time, share.count) = (share.time.saturating_add(time), share.count + 1);
        if time > share.longest {
            (share.longest, share.thread, share.wait) = (time, thread, wait);
            share.way.clone_from(&self.way);
        }
    }

    /// Accounts for a stretch of a thread's time. `is_asked` if a client waits for it meanwhile.
    fn follow(&mut self, id: ThreadId, mut from: u64, to: u64, is_asked: bool) {
        let (study, thread) = (self.study, &self.study.threads[id]);
        if let Some((born, maker)) = thread.birth.filter(|(born, _)| *born > from) {
            // Before that its maker was on the way, unless that is the one who waits.
            if self.way.iter().all(|(waiter, _)| *waiter != maker) && self.fuel > 0 {
                self.fuel = self.fuel.saturating_sub(FUEL / 1000);
                self.follow(maker, from, born.min(to), is_asked);
            }
            from = born;
        }
        from = from.max(study.processes[thread.process].began);
        let first = thread.waits.partition_point(|wait| wait.end <= from);
        for wait in thread.waits[first..].iter().take_while(|wait| wait.start < to) {
            let Some(fuel) = self.fuel.checked_sub(1) else { return };
            self.fuel = fuel;
            self.add(id, None, wait.start.saturating_sub(from));
            self.take(id, wait, wait.start.max(from), wait.end.min(to), is_asked);
            from = from.max(wait.end);
        }
        self.add(id, None, to.saturating_sub(from));
    }

    fn take(&mut self, id: ThreadId, wait: &Wait, from: u64, to: u64, is_asked: bool) {
        let study = self.study;
        let (reason, process) = (
            study.waits.groups[wait.group as usize].reason,
            &study.processes[study.threads[id].process],
        );
        if process.is_server
            && !is_asked
            && matches!(reason, Reason::Events | Reason::Sleep | Reason::Child | Reason::Pipe)
        {
            return;
        }
        let is_new = |waker: &ThreadId| self.way.iter().all(|(waiter, _)| waiter != waker);
        // A signal that cuts a sleep short is not what it waited for.
        let is_followed = self.way.len() < DEEPEST && reason != Reason::Sleep;
        match wait.waker.map(|it| it as ThreadId).filter(|it| is_followed && is_new(it)) {
            Some(waker) => {
                self.way.push((id, *wait));
                self.follow(waker, from, to, is_asked || reason == Reason::Answer);
                self.way.pop();
            }
            None => self.add(id, Some(*wait), to.saturating_sub(from)),
        }
    }

    /// The largest first.
    fn shares(self) -> Vec<(Use, Share)> {
        let mut shares = Vec::from_iter(self.shares);
        shares.sort_by(|a, b| (b.1.time, &a.0).cmp(&(a.1.time, &b.0)));
        shares
    }
}

fn sample<'a>(study: &'a Study, wait: &Wait) -> Option<&'a Invocation> {
    let samples = &study.waits.samples;
    let like = || {
        study
            .threads
            .iter()
            .flat_map(|it| &it.waits)
            .filter(|it| it.group == wait.group)
            .find_map(|it| it.sample)
    };
    samples.get(usize::from(wait.sample.or_else(like)?))
}

fn phrase_of(study: &Study, wait: &Wait) -> String {
    let Group { call, reason, object, .. } = &study.waits.groups[wait.group as usize];
    awaited(*reason, object, call)
}

fn finding(study: &Study, share: &Share, whole: u64) -> Finding {
    let thread = &study.threads[share.thread];
    let who = if share.has_many_threads {
        study.processes[thread.process].name.to_string()
    } else {
        thread.who()
    };
    let time = format!("{} of the {}", phrases::time(share.time), phrases::time(whole));
    let text = match &share.wait {
        Some(wait) if share.count > 1 => format!(
            "{who} waited {time} {}, in {}",
            phrase_of(study, wait),
            phrases::count(share.count, "wait")
        ),
        Some(wait) => format!("{who} waited {time} {}", phrase_of(study, wait)),
        None => format!("{who} ran for {time} without waiting in a call"),
    };
    let mut finding = Finding::new(
        FindingKind::Slow,
        Rank::Delay,
        text,
        if share.wait.is_some() { MORE } else { "explain --show tree" },
    );
    let threads = share.way.iter().map(|(id, _)| *id).chain([share.thread]);
    let names = Vec::from_iter(threads.map(|id| study.threads[id].who()));
    if names.len() > 1 {
        finding.details.push(format!("who waited for whom: {}", names.join(" -> ")));
    }
    let last_link = share
        .way
        .last()
        .map(|(_, wait)| wait)
        .filter(|it| study.waits.groups[it.group as usize].reason != Reason::Child);
    let calls = Vec::from_iter(
        last_link.into_iter().chain(&share.wait).filter_map(|wait| sample(study, wait)),
    );
    if let Some(waker) =
        calls.last().filter(|_| share.wait.is_some()).and_then(|call| call.why().woken_by())
        && waker.interrupt().is_none()
        && study.thread_with(waker.tid).is_none()
    {
        finding.details.push(format!(
            "{}/{}, which is not traced, ended the wait",
            sysbeam_text::harmless(waker.name()),
            waker.tid
        ));
    }
    finding.with_calls(calls)
}

/// The command's time from its start to its end, by what it went on.
fn shares_of_command(study: &Study) -> Vec<(Use, Share)> {
    let Some(command) = study.command().map(|id| &study.processes[id]) else { return Vec::new() };
    let mut walk = Walk::new(study);
    walk.follow(
        command.last_thread,
        command.began,
        command.ended.unwrap_or(study.end_time()),
        false,
    );
    walk.shares()
}

/// What the command's time went on, in words that are the same for another run.
pub fn uses_of_time(study: &Study) -> Vec<(String, u64)> {
    let name = |(used, share): (Use, Share)| match (used, share.wait) {
        (Use::Running(program), _) => (format!("{program} running"), share.time),
        (Use::Waiting(group), _) => {
            let Group { program, call, reason, object } = &study.waits.groups[group as usize];
            (format!("{program} waiting {}", awaited(*reason, object, call)), share.time)
        }
    };
    shares_of_command(study).into_iter().map(name).collect()
}

/// A server's slowest answers, one for each thing that held one up.
fn of_replies(study: &Study, told: &mut FxHashSet<Use>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for reply in &study.waits.replies {
        let mut walk = Walk::new(study);
        walk.follow(reply.thread, reply.asked, reply.call.entered, true);
        let Some((used, share)) = walk.shares().into_iter().next() else { continue };
        // An event loop that sleeps until its timer is holding the answer back on purpose, as for a long poll.
        let is_event_loop =
            |wait: &Wait| study.waits.groups[wait.group as usize].reason == Reason::Events;
        if share.time < reply.time() / 2
            || share.way.is_empty() && share.wait.as_ref().is_some_and(is_event_loop)
            || !told.insert(used)
        {
            continue;
        }
        let (server, client) =
            (study.threads[reply.thread].who(), study.peers.all[reply.peer].title());
        let mut finding = finding(study, &share, reply.time()).with_calls([&reply.call]);
        let slow = format!("{server} took {} to answer {client}", phrases::time(reply.time()));
        match share.way.first() {
            Some((_, wait)) => {
                let awaited =
                    study.threads[share.way.get(1).map_or(share.thread, |link| link.0)].who();
                let text =
                    format!("{slow}: it waited {} until {awaited} went on", phrase_of(study, wait));
                finding.details.retain(|_| share.way.len() > 1);
                finding.details.insert(0, std::mem::replace(&mut finding.text, text));
            }
            None => finding.text = format!("{slow}: {}", finding.text),
        }
        findings.push(finding);
    }
    findings
}

/// Without a result to go by, the waits that no idle thread would be in.
fn shares_of_work(study: &Study) -> Vec<(Use, Share)> {
    let mut walk = Walk::new(study);
    for (id, thread) in study.threads.iter().enumerate() {
        for wait in &thread.waits {
            use Reason::*;
            let is_work = matches!(
                study.waits.groups[wait.group as usize].reason,
                Mutex | FileLock | Answer | Connect | Room | File
            );
            // One that is still going on is for the rules on hangs.
            if is_work && wait.end < study.end_time() {
                walk.add(id, Some(*wait), wait.end - wait.start);
            }
        }
    }
    walk.shares()
}

pub fn findings(study: &Study) -> Vec<Finding> {
    let (whole, mut told) = (study.duration(), FxHashSet::default());
    let mut findings = of_replies(study, &mut told);
    let command = study.command().map(|id| &study.processes[id]);
    let shares = match command {
        // The time of a run that was cut off went on the hang.
        Some(command) if command.has_failed() => Vec::new(),
        Some(command) if !command.is_server => shares_of_command(study),
        _ => shares_of_work(study),
    };
    let matters = |(used, share): &&(Use, Share)| {
        let least = if share.wait.is_some() { NOTICEABLE } else { LONG_RUN };
        share.time >= least.max(whole / 5) && !told.contains(used)
    };
    findings.extend(shares.iter().filter(matters).map(|(_, share)| finding(study, share, whole)));
    findings.truncate(MOST_FINDINGS);
    findings
}
