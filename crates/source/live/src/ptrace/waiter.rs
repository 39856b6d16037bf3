//! Waits for the next stop. It mostly comes within microseconds, sooner than a sleeping CPU wakes.

use super::requests::{Stop, Tid, next_stop};
use sysbeam_host::start::now;

/// For so many nanoseconds a stop is polled for.
const POLLING: u64 = 20_000;
const MOST_MISSES: u32 = 64;

/// Polls less the more often that fails, as when the threads block or need this very CPU.
#[derive(Default)]
pub struct Waiter {
    /// Doubles at each failure, and halves at each success.
    misses: u32,
    waits_to_sleep: u32,
}

impl Waiter {
    /// As [`next_stop`] does when it blocks.
    pub fn next_stop(&mut self) -> nix::Result<Option<(Tid, Stop)>> {
        if self.waits_to_sleep > 0 {
            self.waits_to_sleep -= 1;
            return next_stop(true);
        }
        let deadline = now() + POLLING;
        while now() < deadline {
            if let Some(stop) = next_stop(false)? {
                self.misses /= 2;
                return Ok(Some(stop));
            }
        }
        self.misses = (2 * self.misses + 1).min(MOST_MISSES);
        self.waits_to_sleep = self.misses / 2;
        next_stop(true)
    }
}
