//! The keeper's work for a lossless BPF trace: it holds threads back while the ring is full.
//!
//! The exit hook then sends its thread a SIGSTOP. The thread never takes it: the keeper, as its
//! tracer, keeps it waiting between two calls, and swallows the signal.

use std::time::Duration;

use nix::errno::Errno;

use super::keeper::Line;
use super::requests::{Stop, Tid, next_stop};

const RECHECK: Duration = Duration::from_micros(200);
/// Ticks after the dismissal during which holds that were on their way are still swallowed.
const LAST_TICKS: u32 = 2;

fn is_hold(tid: Tid) -> bool {
    const SI_CODE: std::ops::Range<usize> = 8..12;
    tid.signal_info().is_some_and(|info| info[SI_CODE] == libc::SI_KERNEL.to_ne_bytes())
}

/// Whether a thread that this process traces has yet to take a SIGSTOP of its own.
fn has_pending_stop(tid: &Tid) -> bool {
    let pending = crate::procfs::status_field(&tid.0.to_string(), "SigPnd");
    pending
        .and_then(|mask| u64::from_str_radix(&mask, 16).ok())
        .is_some_and(|mask| mask >> (libc::SIGSTOP - 1) & 1 != 0)
}

/// Serves the seized threads until the trace is over. `has_room` says when held ones may go on.
pub fn hold(seized: Vec<Tid>, line: &Line, has_room: impl Fn() -> bool) {
    let mut threads: rustc_hash::FxHashSet<Tid> = seized.into_iter().collect();
    let (mut held, mut ticks_since_dismissal, mut may_leave) = (Vec::new(), 0, false);
    loop {
        match next_stop(held.is_empty() && !may_leave) {
            Ok(Some((tid, Stop::Ended(_)))) => _ = threads.remove(&tid),
            Ok(Some((tid, stop))) => {
                threads.insert(tid);
                match stop {
                    Stop::Signal(libc::SIGSTOP) if is_hold(tid) => held.push(tid),
                    Stop::Signal(signal) => tid.resume(false, signal),
                    Stop::Group(_) => tid.listen(),
                    _ => tid.resume(false, 0),
                }
            }
            // The keeper's exit detaches the threads, and none is about to take a hold for real.
            Ok(None) if may_leave => return,
            Ok(None) => std::thread::sleep(RECHECK),
            Err(Errno::EINTR) => {}
            Err(_) => return,
        }
        let has_ticked = line.has_ticked();
        ticks_since_dismissal += u32::from(has_ticked && line.is_dismissed());
        if ticks_since_dismissal > 0 || has_room() {
            held.drain(..).for_each(|tid: Tid| tid.resume(false, 0));
        }
        may_leave |= has_ticked
            && ticks_since_dismissal >= LAST_TICKS
            && !threads.iter().any(has_pending_stop);
    }
}
