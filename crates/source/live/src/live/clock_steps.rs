//! Notices when the time of day is set, or the machine has slept, and says so in the stream.

use std::collections::VecDeque;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::eventfd::EventFd;
use nix::sys::time::TimeSpec;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use sysbeam_host::start::coarse_clocks;
use sysbeam_stream::layout::{ClockRecord, Header, RECORD_CLOCK};
use sysbeam_stream::{RecordBuilder, Records, header};
use sysbeam_text::{Error, Failing};
use zerocopy::FromBytes;

use super::{DRAIN_NICENESS, try_setting_niceness};

/// In seconds since the epoch. The timer is there only to be cancelled by a step.
const NEVER: i64 = 1 << 40;

struct Steps {
    /// How far the time of day is ahead of the records' clock. Only a step changes that.
    offset: u64,
    /// Those that are not in the stream yet, oldest first.
    waiting: VecDeque<ClockRecord>,
}

impl Steps {
    fn note(&mut self, (time, wall_time): (u64, u64)) {
        let offset = wall_time.wrapping_sub(time);
        if std::mem::replace(&mut self.offset, offset) != offset {
            self.waiting.push_back(ClockRecord { header: header(RECORD_CLOCK, time), wall_time });
        }
    }

    /// Puts each step before the first record that is not earlier.
    fn merge_into(&mut self, batch: &mut Vec<u8>) {
        if self.waiting.is_empty() {
            return;
        }
        let (mut merged, mut copied) = (Vec::with_capacity(batch.len()), 0);
        for record in Records(batch).flatten() {
            let time = Header::read_from_prefix(record).map_or(0, |(header, _)| header.time);
            let due = self.waiting.partition_point(|step| step.header.time <= time);
            self.waiting.drain(..due).for_each(|step| _ = RecordBuilder::new(&mut merged, &step));
            merged.extend_from_slice(record);
            copied += record.len();
        }
        // Damage is for the decoder to report.
        merged.extend_from_slice(&batch[copied..]);
        *batch = merged;
    }
}

#[derive(Clone)]
pub struct ClockSteps(Arc<Mutex<Steps>>);

impl ClockSteps {
    /// Made before the stream's first record, so that no step falls between the two.
    pub fn new() -> ClockSteps {
        let (time, wall_time) = coarse_clocks();
        let steps = Steps { offset: wall_time.wrapping_sub(time), waiting: VecDeque::new() };
        ClockSteps(Arc::new(Mutex::new(steps)))
    }

    fn up_to_date(&self) -> MutexGuard<'_, Steps> {
        let mut steps = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        steps.note(coarse_clocks());
        steps
    }

    /// Starts a thread that looks at the clocks at each step, however far behind the reader is.
    /// A step brings the coarse clocks up to its very moment, and they stay there for a tick.
    pub fn watch_until(&self, stop: Arc<EventFd>) -> Result<(), Error> {
        let timer = TimerFd::new(ClockId::CLOCK_REALTIME, TimerFlags::TFD_CLOEXEC);
        let (timer, steps) = (timer.failing_to("watch the clock")?, self.clone());
        let flags =
            TimerSetTimeFlags::TFD_TIMER_ABSTIME | TimerSetTimeFlags::TFD_TIMER_CANCEL_ON_SET;
        let watch = move || {
            try_setting_niceness(DRAIN_NICENESS);
            let mut waits =
                [stop.as_fd(), timer.as_fd()].map(|it| PollFd::new(it, PollFlags::POLLIN));
            while waits[0].any() != Some(true) {
                // After a step this fails with ECANCELED, and sets the timer all the same.
                let _ = timer.set(Expiration::OneShot(TimeSpec::new(NEVER, 0)), flags);
                drop(steps.up_to_date());
                let _ = poll(&mut waits, PollTimeout::NONE);
            }
        };
        let thread = thread::Builder::new().name("sysbeam-clock".into()).spawn(watch);
        thread.map(drop).failing_to("start a thread")
    }

    /// Adds the steps that came before any of the batch's records.
    pub fn add_to(&self, batch: &mut Vec<u8>) {
        self.up_to_date().merge_into(batch);
    }
}

#[cfg(test)]
mod tests {
    use sysbeam_stream::layout::RECORD_TICK;

    use super::*;

    #[test]
    fn each_step_enters_the_stream_once_and_at_its_time() {
        let mut steps = Steps { offset: 1000, waiting: VecDeque::new() };
        for reading in [(5, 1005), (15, 9015), (17, 9017), (30, 2)] {
            steps.note(reading);
        }
        let mut merged = |times: [u64; 2]| {
            let mut batch = Vec::new();
            for time in times {
                RecordBuilder::new(&mut batch, &header(RECORD_TICK, time));
            }
            steps.merge_into(&mut batch);
            let headers =
                Records(&batch).map(|it| Header::read_from_prefix(it.unwrap()).unwrap().0);
            headers.map(|it| (it.kind == RECORD_CLOCK, it.time)).collect::<Vec<_>>()
        };
        assert_eq!(merged([10, 20]), [(false, 10), (true, 15), (false, 20)]);
        assert_eq!(merged([25, 30]), [(false, 25), (true, 30), (false, 30)]);
        assert_eq!(merged([40, 50]), [(false, 40), (false, 50)]);
    }
}
