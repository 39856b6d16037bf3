//! Becomes the tracer of a target's threads.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use sysbeam_host::Target;
use sysbeam_host::procfs::{status_field, threads_of};
use sysbeam_perfevent::access::{self, Capabilities};
use sysbeam_text::Error;

use super::keeper::Keeper;
use super::requests::Tid;

const MOST_TRIES: u32 = 8;
const REAP_INTERVAL: Duration = Duration::from_millis(50);

/// The process that the thread belongs to.
pub fn process_of(tid: Tid) -> Option<u32> {
    if tid.leads_its_process() {
        return Some(tid.0);
    }
    status_field(&tid.0.to_string(), "Tgid")?.parse().ok()
}

fn tracer_of(tid: Tid) -> Option<u32> {
    status_field(&tid.0.to_string(), "TracerPid")?.parse().ok().filter(|&tracer| tracer != 0)
}

/// What lets this process use ptrace on a task that nobody else is tracing.
fn way_to_be_admitted(tid: Tid) -> String {
    let status = |name| status_field(&tid.0.to_string(), name);
    let to_get = || access::way_to_get(Capabilities::SYS_PTRACE);
    match access::kernel_setting("yama/ptrace_scope") {
        Some(3) => "kernel.yama.ptrace_scope is 3, which forbids ptrace to root too and cannot be lowered; use BPF, or boot without that setting".into(),
        _ if status("Kthread").is_some_and(|flag| flag == "1") => {
            "it is a kernel thread, which makes no system calls; give a program's id".into()
        }
        _ if access::has(Capabilities::SYS_PTRACE) && access::is_in_user_namespace() => {
            "it may be outside this user namespace; run sysbeam as root on the host".into()
        }
        _ if access::has(Capabilities::SYS_PTRACE) => access::policy_against("ptrace"),
        Some(scope @ (1 | 2)) => {
            format!("kernel.yama.ptrace_scope is {scope}, which asks for CAP_SYS_PTRACE; {}", to_get())
        }
        _ => format!(
            "unless a sandbox forbids ptrace, it is another user's or has privileges, which asks for CAP_SYS_PTRACE; {}",
            to_get()
        ),
    }
}

/// Why the kernel refused, and what to do about it.
fn refusal(tid: Tid, errno: Errno) -> String {
    let remedy = match tracer_of(tid) {
        Some(tracer) => format!("it is being debugged by process {tracer}; detach that first"),
        None => way_to_be_admitted(tid),
    };
    format!("cannot use ptrace on {}: {}; {remedy}", tid.0, errno.desc())
}

fn has_ended(tid: Tid) -> bool {
    status_field(&tid.0.to_string(), "State").is_none_or(|state| state.starts_with(['Z', 'X']))
}

fn is_ours(tid: Tid) -> bool {
    tracer_of(tid) == Some(std::process::id())
}

/// Returns false if there is no need: the thread has ended, or its parent is seized and will report it.
fn seize(tid: Tid, options: i32) -> Result<bool, String> {
    let mut tries = 0;
    loop {
        tries += 1;
        match tid.seize(options) {
            Ok(()) => return Ok(true),
            Err(_) if is_ours(tid) || has_ended(tid) => return Ok(false),
            // The refusal may have been for a dead leader, whose id another thread's exec has taken since.
            Err(_) if tries < MOST_TRIES => {}
            Err(errno) => return Err(refusal(tid, errno)),
        }
    }
}

fn seize_all(target: &Target, command: Option<u32>, options: i32) -> Result<Vec<Tid>, String> {
    let (mut tried, mut seized) = (BTreeSet::new(), BTreeSet::new());
    let mut processes = BTreeSet::new();
    // A thread that is not seized yet may make another meanwhile, so the lists are read until they stand still.
    loop {
        processes.extend(target.running_processes());
        let threads = processes.iter().flat_map(|&process| threads_of(process));
        let listed = command.into_iter().chain(target.threads.iter().copied()).chain(threads);
        // It may also exec, and so become a leader that has been tried.
        let is_new_leader =
            |tid| processes.contains(&tid) && !is_ours(Tid(tid)) && !has_ended(Tid(tid));
        let fresh: Vec<u32> =
            listed.filter(|&tid| tried.insert(tid) || is_new_leader(tid)).collect();
        if fresh.is_empty() {
            break;
        }
        for tid in fresh {
            seized.extend(seize(Tid(tid), options)?.then_some(tid));
        }
    }
    // An exec may have ended some, and given one its leader's id.
    seized.extend(processes);
    seized.retain(|&tid| Some(tid) == command || is_ours(Tid(tid)));
    Ok(seized.into_iter().map(Tid).collect())
}

/// An exec waits until the tracer has reaped the other threads, and a seize waits for the exec.
/// So while one thread seizes, another must reap, or the target would hang for ever.
fn reap_until(is_done: &Receiver<()>, target: &Target) {
    let of_threads = target.threads.iter().filter_map(|&tid| process_of(Tid(tid)));
    let processes: BTreeSet<u32> = of_threads.chain(target.running_processes()).collect();
    while is_done.recv_timeout(REAP_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        for &process in &processes {
            for tid in threads_of(process).filter(|&tid| tid != process && has_ended(Tid(tid))) {
                let flags = WaitPidFlag::WNOHANG | WaitPidFlag::__WALL;
                let _ = waitpid(Pid::from_raw(tid as i32), Some(flags));
            }
        }
    }
}

/// The options that every thread of this target is seized with.
pub fn options_for(target: &Target) -> i32 {
    let follows = libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE;
    libc::PTRACE_O_TRACEEXEC | if target.inherit { follows } else { 0 }
}

/// Seizes the command and the listed tasks, and returns them.
pub fn seize_target(
    target: &Target,
    command: Option<u32>,
    options: i32,
) -> Result<Vec<Tid>, String> {
    let options = options | options_for(target);
    let seized = thread::scope(|scope| {
        let (_seizing, is_done) = channel();
        if target.attaches() {
            let reaper =
                thread::Builder::new().spawn_scoped(scope, move || reap_until(&is_done, target));
            reaper.map_err(|cause| format!("cannot start a thread: {cause}"))?;
        }
        seize_all(target, command, options)
    })?;
    if seized.is_empty() {
        Err("the target has exited; give a running program's id".into())
    } else {
        Ok(seized)
    }
}

impl Keeper {
    /// Seizes a held command, and lets it go again.
    pub fn try_seizing(command: u32) -> Result<(), Error> {
        Keeper::start(|| seize_target(&Target::default(), Some(command), 0), |_, _| ()).map(drop)
    }
}
