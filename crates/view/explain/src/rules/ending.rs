//! How it ended: a crash, a killer, or the failure behind an exit status.

use sysbeam_decode::Ending;
use sysbeam_stream::layout::{KILLER_KERNEL, KILLER_PROCESS};
use sysbeam_text::harmless;

use super::{failures, stuck};
use crate::finding::{Evidence, Finding, FindingKind, Rank};
use crate::phrases;
use crate::study::processes::{Fate, Process, is_fault};
use crate::study::troubles::{Fit, Trouble};
use crate::study::words::{names, says};
use crate::study::{ProcessId, Study};

const LAST_EVENTS: &str = "trace --last 50";

fn signal_of(process: &Process) -> Option<u32> {
    if let Ending::Killed { signal, .. } = process.ending? { Some(signal) } else { None }
}

fn fate_of(process: &Process) -> Option<&Fate> {
    process.fate.as_deref()
}

/// Whether the signal came from the process's own family, which thus knows of it.
fn is_killed_by_kin(study: &Study, id: ProcessId) -> bool {
    let killer = fate_of(&study.processes[id]).and_then(|fate| fate.exit?.killer);
    let killer =
        killer.filter(|it| it.kind == KILLER_PROCESS).and_then(|it| study.process_with(it.pid));
    killer.is_some_and(|killer| study.lineage(killer).last() == study.lineage(id).last())
}

fn last_words(process: &Process) -> &[String] {
    fate_of(process).map_or(&[], |fate| &fate.last_words)
}

/// Whether neither the process nor a child that has failed gives any reason.
fn is_silent(study: &Study, id: ProcessId) -> bool {
    let mut waiting = vec![id];
    while let Some(process) = waiting.pop().map(|id| &study.processes[id]) {
        let has_blame = fate_of(process).is_some_and(|fate| fate.blame.is_some());
        if signal_of(process).is_some() || !last_words(process).is_empty() || has_blame {
            return false;
        }
        waiting
            .extend(process.children.iter().filter(|&&child| study.processes[child].has_failed()));
    }
    true
}

/// Whether a parent's last words are about this child's end, and not about a trouble of its own.
fn tells_of_child(words: &[String], child: &Process) -> bool {
    const ENDS: [&str; 9] =
        ["exit", "status", "returned", "fail", "signal", "kill", "terminated", "time", "] error "];
    // A parent that hides what its child says expects it to fail.
    let is_heard = !fate_of(child).is_some_and(|it| it.are_words_diverted);
    let has_crashed = signal_of(child).is_some_and(is_fault);
    words.iter().map(String::as_bytes).any(|line| {
        has_crashed
            || names(line, child.name.as_bytes())
            || says(line, "exit status")
            || is_heard && ENDS.iter().any(|end| says(line, end))
    })
}

/// The child whose failure has probably led to this process's.
fn failed_child(study: &Study, id: ProcessId) -> Option<ProcessId> {
    let (all, process) = (&study.processes, &study.processes[id]);
    let (fate, own_words) = (fate_of(process)?, last_words(process));
    // A shell passes a child's signal on by raising it.
    let is_raised = fate.exit.and_then(|it| it.killer).is_some_and(|it| it.pid == process.pid);
    if signal_of(process).is_some_and(|signal| is_fault(signal) || !is_raised) {
        return None;
    }
    let own_failure =
        fate.blame.as_ref().filter(|it| it.fit == Fit::Whole).map(|it| it.trouble.last_time);
    let tells_of_timeout = own_words
        .iter()
        .any(|line| ["timeout", "timed out"].iter().any(|it| says(line.as_bytes(), it)));
    // The parent's own words say more than a silent test, or a helper that it has killed.
    let fits_words = |id: ProcessId| {
        tells_of_child(own_words, &all[id])
            && !is_silent(study, id)
            && (tells_of_timeout || !is_killed_by_kin(study, id))
    };
    let may_be_cause = |&id: &ProcessId| {
        let child = &all[id];
        child.has_failed()
            && child.ended <= process.ended
            && own_failure < child.ended
            && signal_of(child) != Some(libc::SIGPIPE as u32)
            && !fate_of(child).is_some_and(|it| it.is_failed_launch)
            && (own_words.is_empty() || fits_words(id))
    };
    let failed = process.children.iter().copied().filter(may_be_cause);
    // One after which the parent went on to start others was taken in its stride.
    let last_start = process.children.last().map(|&child| all[child].began);
    let last = failed.clone().filter(|&child| all[child].ended >= last_start);
    // Unless that was only to clean up, and the parent has then passed the status on without a word.
    let is_passed_on = |&child: &ProcessId| {
        let is_heard = fate_of(&all[child])
            .is_some_and(|it| !it.last_words.is_empty() && !it.are_words_diverted);
        is_heard && own_words.is_empty() && all[child].ending == process.ending
    };
    last.min_by_key(|&it| (is_killed_by_kin(study, it), all[it].ended))
        .or_else(|| failed.rev().find(is_passed_on))
}

fn of_crash(process: &Process, fate: &Fate, signal: u32) -> Finding {
    let faults = fate.faults.iter().filter(|it| it.number == signal);
    let mut text = format!("{} crashed with {}", process.who(), phrases::signal(signal));
    let top = faults.clone().next().and_then(|fault| fault.stack().frames().next());
    if let Some(frame) =
        top.filter(|frame| !frame.symbol.is_empty() && signal != libc::SIGABRT as u32)
    {
        text += &format!(" in {}", harmless(frame.symbol));
    }
    let mut finding = Finding::new(FindingKind::Crashed, Rank::Crash, text, LAST_EVENTS);
    if let Some(call) = &fate.forbidden_call {
        finding.text =
            format!("{} was killed by seccomp for calling {}", process.who(), call.call.name);
        finding = Finding { kind: FindingKind::Denied, ..finding }.with_calls([call]);
    }
    finding.evidence.extend(faults.take(1).cloned().map(Evidence::Signal));
    finding
}

fn of_kill(study: &Study, id: ProcessId, fate: &Fate, signal: u32) -> Finding {
    let process = &study.processes[id];
    let mut text =
        format!("{} was killed by {}", process.who(), phrases::signal(signal)).into_bytes();
    fate.exit
        .and_then(|it| it.killer)
        .inspect(|it| sysbeam_output::put_killer(&mut text, signal, it));
    let mut finding = Finding::new(FindingKind::Killed, Rank::End, harmless(text), LAST_EVENTS);
    finding.details.extend(stuck::last_wait(study, id));
    finding
}

fn of_exit(study: &Study, process: &Process, fate: &Fate, ending: Ending) -> Finding {
    let (who, ended) = (process.who(), phrases::ending(ending));
    let Some(blame) = &fate.blame else {
        return Finding::new(FindingKind::Failed, Rank::End, format!("{who} {ended}"), LAST_EVENTS);
    };
    let what = failures::sentence(&blame.trouble);
    let text = match blame.fit {
        Fit::Last => format!("{who} {ended}; its last failure, and probably the reason: it {what}"),
        Fit::Half | Fit::Whole => format!("{who} {what}, and {ended}"),
    };
    Finding { text, rank: Rank::End, ..failures::finding(study, &blame.trouble) }
}

fn of_process(study: &Study, id: ProcessId) -> Option<Finding> {
    let process = &study.processes[id];
    let (fate, ending) = (fate_of(process)?, process.ending?);
    let killer = fate.exit.and_then(|it| it.killer);
    // Others can send the signals of faults too.
    let is_own = killer.is_none_or(|it| it.kind == KILLER_KERNEL || it.pid == process.pid);
    let mut finding = match signal_of(process) {
        Some(signal) if is_fault(signal) && is_own => of_crash(process, fate, signal),
        Some(signal) => of_kill(study, id, fate, signal),
        None => of_exit(study, process, fate, ending),
    };
    if let Some(blame) = fate.blame.as_ref().filter(|_| signal_of(process).is_some()) {
        finding.details.push(format!("before that it {}", failures::sentence(&blame.trouble)));
        finding.evidence.insert(0, (&blame.trouble.first).into());
    }
    finding.details.retain(|detail| !detail.starts_with(failures::SAID));
    let telling = fate.blame.as_ref().and_then(|blame| blame.line.as_ref());
    let words = telling.map_or(&fate.last_words[..], std::slice::from_ref);
    finding.details.extend(words.iter().map(|line| format!("{}{line}", failures::SAID)));
    finding.evidence.extend(fate.exit.map(Evidence::Exit));
    Some(finding)
}

/// If the target has failed: its process, the child that made it fail, and so on.
pub fn line_of_failures(study: &Study) -> Vec<ProcessId> {
    let all = &study.processes;
    // Among many processes from before the trace, a status other than 0 is no news. A service's start is.
    let roots = || (0..all.len()).filter(|&id| all[id].parent.is_none());
    let start = || roots().rfind(|&id| all[id].has_executed && all[id].has_failed());
    let only =
        study.command().or_else(start).or(roots().next().filter(|_| roots().nth(1).is_none()));
    std::iter::successors(only.filter(|&root| all[root].has_failed()), |&id| {
        failed_child(study, id)
    })
    .collect()
}

/// The findings, and the failures that they tell of.
pub fn findings<'a>(study: &'a Study, covered: &[ProcessId]) -> (Vec<Finding>, Vec<&'a Trouble>) {
    let (all, mut findings, mut told) = (&study.processes, Vec::<Finding>::new(), Vec::new());
    if let Some((&cause, others)) = covered.split_last() {
        if let Some(mut finding) = of_process(study, cause) {
            if !others.is_empty() {
                finding.details.insert(0, format!("its command: {}", all[cause].title(160)));
            }
            let then = |&id: &ProcessId| {
                Some(format!("{} {}", all[id].who(), phrases::ending(all[id].ending?)))
            };
            let sequel = phrases::list(others.iter().rev().filter_map(then), 4);
            finding.details.extend((!others.is_empty()).then(|| format!("then {sequel}")));
            let last = others.first().and_then(|&root| last_words(&all[root]).last());
            finding.details.extend(last.map(|line| format!("whose last words were: {line}")));
            findings.push(finding);
        }
        told.extend(
            covered.iter().filter_map(|&id| Some(&fate_of(&all[id])?.blame.as_ref()?.trouble)),
        );
    }
    // The deaths that nobody has asked for, one for each program and signal.
    let mut deaths = Vec::<(ProcessId, usize)>::new();
    for (id, process) in all.iter().enumerate().filter(|(id, _)| !covered.contains(id)) {
        let Some(signal) = signal_of(process) else { continue };
        let is_harsh = matches!(signal as i32, libc::SIGKILL | libc::SIGXCPU | libc::SIGXFSZ);
        let killer = fate_of(process).and_then(|fate| fate.exit?.killer);
        let is_sent = killer.is_some_and(|it| it.pid != process.pid) && is_killed_by_kin(study, id);
        // With ptrace, the sender of SIGKILL is not known.
        if is_fault(signal) && !is_sent
            || is_harsh && killer.is_some() && !is_killed_by_kin(study, id)
        {
            let is_like = |it: &&mut (ProcessId, usize)| {
                (&all[it.0].name, all[it.0].ending) == (&process.name, process.ending)
            };
            match deaths.iter_mut().find(is_like) {
                Some((_, others)) => *others += 1,
                None => deaths.push((id, 0)),
            }
        }
    }
    for (id, others) in deaths {
        let Some(mut finding) = of_process(study, id) else { continue };
        finding.details.extend(
            (others > 0)
                .then(|| format!("and so did {}", phrases::count(others, "more such process"))),
        );
        findings.push(finding);
    }
    (findings, told)
}
