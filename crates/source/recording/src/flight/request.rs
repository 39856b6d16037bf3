//! SIGUSR2, which asks for a dump.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

const NEVER: u64 = u64::MAX;

/// The time of the oldest request that has not been answered.
static ASKED_AT: AtomicU64 = AtomicU64::new(NEVER);

extern "C" fn note(_: i32) {
    ASKED_AT.fetch_min(sysbeam_host::now(), Relaxed);
}

fn handle() -> nix::Result<SigAction> {
    // The clock reads a file at its first use, which a handler must not.
    sysbeam_host::now();
    let action = SigAction::new(SigHandler::Handler(note), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler only reads the clock and writes an atomic.
    unsafe { sigaction(Signal::SIGUSR2, &action) }
}

/// For the time before the command's fork, which must inherit an ignored signal as ignored.
pub(crate) fn listen_unless_ignored() {
    if let Some(old) = handle().ok().filter(|old| matches!(old.handler(), SigHandler::SigIgn)) {
        // SAFETY: ignoring a signal runs no code.
        let _ = unsafe { sigaction(Signal::SIGUSR2, &old) };
    }
}

pub(crate) fn listen() {
    let _ = (handle(), SigSet::from(Signal::SIGUSR2).thread_unblock());
}

/// Whether a dump was asked for before `time`.
#[inline]
pub(crate) fn is_before(time: u64) -> bool {
    ASKED_AT.load(Relaxed) < time
}

/// The same, and the request is then answered.
pub(crate) fn take_if_before(time: u64) -> bool {
    is_before(time) && ASKED_AT.swap(NEVER, Relaxed) != NEVER
}
