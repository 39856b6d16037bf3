//! Becomes the tracer of a target's threads.

use std::collections::BTreeSet;
use std::fs;

use nix::errno::Errno;

use super::requests::Tid;
use crate::Target;
use crate::requirements::status_field;

/// The process that the thread belongs to.
pub fn process_of(tid: Tid) -> Option<u32> {
    status_field(&tid.0.to_string(), "Tgid")?.parse().ok()
}

fn tracer_of(tid: Tid) -> Option<u32> {
    status_field(&tid.0.to_string(), "TracerPid")?.parse().ok().filter(|&tracer| tracer != 0)
}

fn threads_of(process: u32) -> impl Iterator<Item = u32> {
    let entries = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Why the kernel refused, and what to do about it.
fn refusal(tid: Tid, errno: Errno) -> String {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let remedy = match (tracer_of(tid), scope.trim()) {
        (Some(tracer), _) => format!("it is being debugged by process {tracer}; detach that first"),
        (None, scope @ ("1" | "2" | "3")) => {
            format!("kernel.yama.ptrace_scope is {scope}; run sysbeam with sudo")
        }
        _ => "it may belong to another user, or a sandbox may forbid ptrace; run sysbeam with sudo"
            .into(),
    };
    format!("cannot use ptrace on {}: {}; {remedy}", tid.0, errno.desc())
}

/// Seizes the command and the listed tasks, and returns them.
pub fn seize_target(
    target: &Target,
    command: Option<u32>,
    options: i32,
) -> Result<Vec<Tid>, String> {
    let follows = libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE;
    let options = options | libc::PTRACE_O_TRACEEXEC | if target.inherit { follows } else { 0 };
    let (mut tried, mut seized) = (BTreeSet::new(), Vec::new());
    // A thread that is not seized yet may make another meanwhile, so the lists are read until they stand still.
    loop {
        let threads = target.processes.iter().flat_map(|&process| threads_of(process));
        let listed = command.into_iter().chain(target.threads.iter().copied()).chain(threads);
        let fresh: Vec<Tid> = listed.filter(|&tid| tried.insert(tid)).map(Tid).collect();
        if fresh.is_empty() {
            break;
        }
        for tid in fresh {
            let has_ended = || {
                status_field(&tid.0.to_string(), "State")
                    .is_none_or(|state| state.starts_with(['Z', 'X']))
            };
            match tid.seize(options) {
                Ok(()) => seized.push(tid),
                // It is the new thread of one that is seized, whose fork is still to be reported.
                Err(_) if tracer_of(tid) == Some(std::process::id()) || has_ended() => {}
                Err(errno) => return Err(refusal(tid, errno)),
            }
        }
    }
    if seized.is_empty() {
        Err("the target has exited; give a running program's id".into())
    } else {
        Ok(seized)
    }
}
