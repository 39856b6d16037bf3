//! The keeper's work for a lossless BPF trace: it holds threads back while the ring is full.
//!
//! The exit hook then sends its thread a signal that means nothing to it (`bpf/hold.h`). The
//! thread stops for the keeper, its tracer, which keeps it waiting between two calls.

use std::time::Duration;

use libc::{SIGCHLD, SIGCONT, SIGSTOP, SIGURG, SIGWINCH};
use nix::errno::Errno;
use rustc_hash::FxHashMap;

use super::keeper::Line;
use super::requests::{Stop, Tid, next_stop};

const RECHECK: Duration = Duration::from_micros(200);
/// Ticks after the dismissal during which holds that were on their way are still swallowed.
const LAST_TICKS: u32 = 2;
const SIGSETXID: i32 = 33;
/// Only a hold sends these in the kernel's name.
const SWALLOWED: [i32; 3] = [SIGCHLD, SIGSETXID, SIGSTOP];
/// These hold a thread that has no handler for them, so passing them on does nothing.
const PASSED_ON: [i32; 2] = [SIGURG, SIGWINCH];

#[derive(Clone, Copy, Default)]
struct SignalSet(u64);

impl SignalSet {
    fn has(self, signal: i32) -> bool {
        self.0 >> (signal - 1) & 1 != 0
    }
}

/// What a thread does with signals. All are empty if it has gone.
struct SignalSets {
    pending: SignalSet,
    pending_for_process: SignalSet,
    blocked: SignalSet,
    ignored: SignalSet,
    caught: SignalSet,
}

impl SignalSets {
    fn of(tid: Tid) -> SignalSets {
        let names = ["SigPnd", "ShdPnd", "SigBlk", "SigIgn", "SigCgt"];
        let parse = |hex: String| u64::from_str_radix(&hex, 16).ok().map(SignalSet);
        let [pending, pending_for_process, blocked, ignored, caught] =
            sysbeam_host::procfs::status_fields(&tid.0.to_string(), names)
                .map(|field| field.and_then(parse).unwrap_or_default());
        SignalSets { pending, pending_for_process, blocked, ignored, caught }
    }

    /// Whether only a SIGSTOP would hold the thread, and that would discard a SIGCONT.
    fn cannot_be_signalled(&self) -> bool {
        let is_open = |signal| !self.blocked.has(signal);
        let has_harmless_signal = is_open(SIGCHLD)
            || PASSED_ON.into_iter().any(|signal| is_open(signal) && !self.caught.has(signal))
            || is_open(SIGSETXID) && (self.caught.has(SIGSETXID) || self.ignored.has(SIGSETXID));
        !has_harmless_signal && (self.pending.has(SIGCONT) || self.pending_for_process.has(SIGCONT))
    }

    fn may_await_hold(&self) -> bool {
        SWALLOWED.into_iter().any(|signal| self.pending.has(signal) && !self.blocked.has(signal))
    }
}

#[derive(Default)]
struct HeldThread {
    /// With its whole process.
    is_stopped: bool,
    /// No signal can hold it for now, so it stops at each call.
    stops_at_calls: bool,
}

fn is_from_kernel(tid: Tid) -> bool {
    const SI_CODE: std::ops::Range<usize> = 8..12;
    tid.signal_info().is_some_and(|info| info[SI_CODE] == libc::SI_KERNEL.to_ne_bytes())
}

/// If a thread is to wait at this stop, the signal that it goes on with.
fn hold_at(tid: Tid, stop: Stop) -> Option<i32> {
    match stop {
        Stop::Call => Some(0),
        Stop::Signal(signal) if SWALLOWED.contains(&signal) => is_from_kernel(tid).then_some(0),
        Stop::Signal(signal) if PASSED_ON.contains(&signal) => {
            (!SignalSets::of(tid).caught.has(signal)).then_some(signal)
        }
        _ => None,
    }
}

/// Serves the seized threads until the trace is over. `has_room` says when held ones may go on.
pub fn hold(seized: Vec<Tid>, line: &Line, has_room: impl Fn() -> bool) {
    let cannot_be_signalled = |tid| SignalSets::of(tid).cannot_be_signalled();
    seized.iter().filter(|&&tid| cannot_be_signalled(tid)).for_each(|tid| tid.interrupt());
    let mut threads: FxHashMap<Tid, HeldThread> =
        seized.into_iter().map(|tid| (tid, HeldThread::default())).collect();
    let (mut held, mut ticks_since_dismissal, mut may_leave) = (Vec::new(), 0, false);
    loop {
        match next_stop(held.is_empty() && !may_leave) {
            Ok(Some((tid, Stop::Ended(_)))) => {
                threads.remove(&tid);
                held.retain(|&(other, _)| other != tid);
            }
            Ok(Some((tid, stop))) => {
                let thread = threads.entry(tid).or_default();
                thread.is_stopped = matches!(stop, Stop::Group(_));
                // Every SIGCONT pauses all seized threads of its process, even if they block it.
                if matches!(stop, Stop::Paused | Stop::Executed) {
                    thread.stops_at_calls = cannot_be_signalled(tid);
                }
                match (hold_at(tid, stop), stop) {
                    (Some(signal), _) => held.push((tid, signal)),
                    (_, Stop::Group(_)) => tid.listen(),
                    (_, Stop::Signal(signal)) => tid.resume(thread.stops_at_calls, signal),
                    _ => tid.resume(thread.stops_at_calls, 0),
                }
            }
            // The keeper's exit detaches the threads, and none is about to take a hold for real.
            Ok(None) if may_leave => return,
            Ok(None) => std::thread::sleep(RECHECK),
            Err(Errno::EINTR) => {}
            Err(_) => return,
        }
        let has_ticked = line.has_ticked();
        if has_ticked {
            ticks_since_dismissal += u32::from(line.is_dismissed());
            for (&tid, thread) in threads.iter_mut().filter(|(_, thread)| thread.stops_at_calls) {
                thread.stops_at_calls = ticks_since_dismissal == 0 && cannot_be_signalled(tid);
            }
        }
        if ticks_since_dismissal > 0 || has_room() {
            for (tid, signal) in held.drain(..) {
                tid.resume(threads.get(&tid).is_some_and(|thread| thread.stops_at_calls), signal);
            }
        }
        let awaits_hold = |(&tid, thread): (&Tid, &HeldThread)| {
            !thread.is_stopped && SignalSets::of(tid).may_await_hold()
        };
        may_leave |=
            has_ticked && ticks_since_dismissal >= LAST_TICKS && !threads.iter().any(awaits_hold);
    }
}
