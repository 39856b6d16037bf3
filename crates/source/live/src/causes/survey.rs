//! Looks at all of the machine's processes or sockets, without holding up the trace for long.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

fn time_on(clock: ClockId) -> Duration {
    clock_gettime(clock).map_or(Duration::ZERO, Duration::from)
}

/// The CPU time that surveys may take at once. It comes back at a tenth of the clock's rate.
const ALLOWANCE: Duration = Duration::from_millis(500);
/// For how long a result serves other calls. Many are often found blocked at the same moment.
const FRESH_FOR: Duration = Duration::from_millis(20);

/// The thread's CPU time at which a survey has to give up.
#[derive(Clone, Copy)]
pub struct Deadline(Duration);

impl Deadline {
    pub fn check(self) -> Option<()> {
        (time_on(ClockId::CLOCK_THREAD_CPUTIME_ID) < self.0).then_some(())
    }
}

#[derive(Default)]
pub struct Survey<T> {
    result: Option<T>,
    began: Duration,
    ended: Duration,
    spent: Duration,
}

impl<T> Survey<T> {
    /// A result from after `time`, a record's. None if the survey gave up.
    pub fn since(&mut self, time: u64, take: impl FnOnce(Deadline) -> Option<T>) -> Option<&T> {
        let now = time_on(ClockId::CLOCK_MONOTONIC);
        let age = now.saturating_sub(self.ended);
        if age > FRESH_FOR || self.began < Duration::from_nanos(time) {
            self.spent = self.spent.saturating_sub(age / 10);
            let before = time_on(ClockId::CLOCK_THREAD_CPUTIME_ID);
            self.result =
                ALLOWANCE.checked_sub(self.spent).and_then(|it| take(Deadline(before + it)));
            self.spent += time_on(ClockId::CLOCK_THREAD_CPUTIME_ID) - before;
            (self.began, self.ended) = (now, time_on(ClockId::CLOCK_MONOTONIC));
        }
        self.result.as_ref()
    }
}
