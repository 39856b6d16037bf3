//! What sysbeam inherited, noted before Rust's runtime changes it, to be handed to the command.
//!
//! The runtime ignores SIGPIPE, and opens `/dev/null` for a standard stream that is closed.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

const STANDARD_SIGNALS: std::ops::Range<i32> = 1..32;
const STANDARD_STREAMS: std::ops::Range<i32> = 0..3;

static IGNORED_SIGNALS: AtomicU32 = AtomicU32::new(0);
static CLOSED_STREAMS: AtomicU8 = AtomicU8::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = take_note;

extern "C" fn take_note() {
    for signal in STANDARD_SIGNALS {
        // SAFETY: zeros are a valid sigaction, and without a new action the call only reads.
        let is_ignored = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        };
        IGNORED_SIGNALS.fetch_or(u32::from(is_ignored) << signal, Relaxed);
    }
    for stream in STANDARD_STREAMS {
        // SAFETY: asking for a descriptor's flags changes nothing.
        let is_closed = unsafe { libc::fcntl(stream, libc::F_GETFD) } < 0;
        CLOSED_STREAMS.fetch_or(u8::from(is_closed) << stream, Relaxed);
    }
}

/// Whether sysbeam started with this signal ignored, as under `nohup`.
pub fn was_ignored(signal: i32) -> bool {
    IGNORED_SIGNALS.load(Relaxed) >> signal & 1 != 0
}

/// Undoes what the runtime and the launcher did. Safe to call between fork and exec.
pub fn restore() {
    for signal in [libc::SIGPIPE, libc::SIGCHLD] {
        // SAFETY: neither disposition runs any code.
        unsafe {
            libc::signal(signal, if was_ignored(signal) { libc::SIG_IGN } else { libc::SIG_DFL })
        };
    }
    for stream in STANDARD_STREAMS.filter(|stream| CLOSED_STREAMS.load(Relaxed) >> stream & 1 != 0)
    {
        // SAFETY: only the child calls this, and it uses no stream before its exec.
        unsafe { libc::close(stream) };
    }
}

/// Lets sysbeam collect its child's status even if it was started with SIGCHLD ignored.
pub fn keep_child_statuses() {
    // SAFETY: the default disposition runs no code.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Makes a limit on file sizes fail a write as a full disk does, in place of killing the process.
pub fn survive_size_limits() {
    // Unlike an ignored or a blocked signal, a handler is not passed on by an exec.
    extern "C" fn do_nothing(_: i32) {}
    if !was_ignored(libc::SIGXFSZ) {
        // SAFETY: the handler touches nothing.
        unsafe { libc::signal(libc::SIGXFSZ, do_nothing as *const () as libc::sighandler_t) };
    }
}

/// The signals that end a trace. They are blocked in every thread, and read from a descriptor.
pub fn ending_signals() -> nix::sys::signal::SigSet {
    let hangup = (!was_ignored(libc::SIGHUP)).then_some(nix::sys::signal::Signal::SIGHUP);
    [
        nix::sys::signal::Signal::SIGINT,
        nix::sys::signal::Signal::SIGTERM,
        nix::sys::signal::Signal::SIGQUIT,
    ]
    .into_iter()
    .chain(hangup)
    .collect()
}
