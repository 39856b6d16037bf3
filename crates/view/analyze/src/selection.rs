//! Which samples to consider.

use std::ops::RangeInclusive;

use sysbeam_perfdata::attr::sample;
use sysbeam_perfdata::{Event, Origin};
use sysbeam_text::{Result, bail};

use crate::text::Escaped;

/// The filters that `script` and `report` share.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub pid: Vec<u32>,
    pub tid: Vec<u32>,
    pub comms: Vec<String>,
    pub cpu: Vec<RangeInclusive<u32>>,
    /// Spans of nanoseconds.
    pub time: Vec<RangeInclusive<u64>>,
}

impl Selection {
    /// Refuses a filter that an event's samples cannot answer.
    pub fn check(&self, event: &Event) -> Result<()> {
        let by_thread = !(self.pid.is_empty() && self.tid.is_empty() && self.comms.is_empty());
        for (used, part, what) in [
            (by_thread, sample::TID, "thread"),
            (!self.cpu.is_empty(), sample::CPU, "CPU"),
            (!self.time.is_empty(), sample::TIME, "time"),
        ] {
            if used && !event.attr.samples(part) {
                bail!("cannot select by {what}: the samples of {} have none", Escaped(&event.name));
            }
        }
        Ok(())
    }

    #[inline]
    pub fn admits(&self, origin: &Origin, comm: &[u8]) -> bool {
        fn any<T>(list: &[T], test: impl Fn(&T) -> bool) -> bool {
            list.is_empty() || list.iter().any(test)
        }
        any(&self.pid, |pid| *pid == origin.pid)
            && any(&self.tid, |tid| *tid == origin.tid)
            && any(&self.comms, |name| name.as_bytes() == comm)
            && any(&self.cpu, |cpus| cpus.contains(&origin.cpu))
            && any(&self.time, |span| span.contains(&origin.time))
    }
}
