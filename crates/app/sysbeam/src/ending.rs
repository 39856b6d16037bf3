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

/// Once the trace is over, only a slow output can keep sysbeam. Another signal then ends it.
pub fn leave_at_next_signal() {
    let _ = std::thread::Builder::new().spawn(|| {
        let Ok(signal) = sysbeam_host::ending_signals().wait() else { return };
        // The same signal may come twice, or from the keyboard as the command ends: give the sink a moment.
        std::thread::sleep(std::time::Duration::from_secs(1));
        // Standard error may be the very output that has stalled.
        let message =
            "the rest of the trace is dropped, since the output is not being read fast enough";
        let _ = std::thread::Builder::new().spawn(move || crate::messages::tell(message));
        std::thread::sleep(std::time::Duration::from_millis(100));
        std::process::exit(128 + signal as i32);
    });
}
