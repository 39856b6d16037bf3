//! Ends as strace does: with the command's status, or by the signal that ended it or the trace.

#![allow(unsafe_code)]

use std::process::ExitCode;

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::SigSet;
use sysbeam_decode::Ending;

use crate::pipeline::Finished;

fn die_of(signal: i32) {
    // A core of the tracer could replace the command's.
    let _ = (setrlimit(Resource::RLIMIT_CORE, 0, 0), nix::sys::prctl::set_dumpable(false));
    // SAFETY: the default disposition runs no code.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    let _ = SigSet::empty().thread_set_mask();
    // SAFETY: raise takes no pointer.
    unsafe { libc::raise(signal) };
}

/// Returns only if the tracer is not to die of a signal, or as a namespace's init cannot.
pub fn end(finished: &Finished, fail_on_loss: bool) -> ExitCode {
    let completion = &finished.completion;
    let of_command =
        match completion.command_status.map(|status| Ending::from_status(status as u32)) {
            Some(Ending::Killed { signal, .. }) => Some(signal as i32),
            _ => None,
        };
    if !(fail_on_loss && finished.has_lost_events) {
        completion.signal.or(of_command).into_iter().for_each(die_of);
    }
    finished.exit_code(fail_on_loss)
}

/// Keeps Ctrl-Z from stopping the tracer. The command must have been forked before.
pub fn ignore_terminal_stops() {
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGTSTP, libc::SIG_IGN) };
}
