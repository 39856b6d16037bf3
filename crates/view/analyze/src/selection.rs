//! Which samples to consider.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Result, bail};
use sysbeam_perfdata::attr::sample;
use sysbeam_perfdata::{Event, Origin};
use sysbeam_text::parse_time;

use crate::text::Escaped;

/// The filters that `script` and `report` share.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Filters")]
pub(crate) struct Selection {
    /// Only these processes
    #[arg(long, value_name = "PID,...", value_delimiter = ',')]
    pid: Vec<u32>,
    /// Only these threads
    #[arg(long, value_name = "TID,...", value_delimiter = ',')]
    tid: Vec<u32>,
    /// Only threads with these names
    #[arg(short, long, visible_alias = "comm", value_name = "NAME,...", value_delimiter = ',')]
    comms: Vec<String>,
    /// Only these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_name = "LIST", value_delimiter = ',', value_parser = cpu_range)]
    cpu: Vec<RangeInclusive<u32>>,
    /// Only this span, in seconds as printed; either end may be left out, and spaces part several
    #[arg(long, value_name = "START,STOP", value_delimiter = ' ', value_parser = time_range)]
    time: Vec<RangeInclusive<u64>>,
}

fn cpu_range(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a CPU or a range, such as 2 or 0-3"),
    }
}

fn time_range(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let time = |text: &str, absent: u64| match text {
        "" => Some(absent),
        _ => parse_time(text, Some(Duration::from_secs(1))).map(|time| time.as_nanos() as u64),
    };
    let (start, stop) = text.split_once(',').unwrap_or((text, ""));
    match (time(start, 0), time(stop, u64::MAX)) {
        _ if text.contains('%') => {
            Err("percentages are not supported; give seconds, such as 12.5,13")
        }
        (Some(start), Some(stop)) if start <= stop => Ok(start..=stop),
        (Some(_), Some(_)) => Err("the span ends before it starts"),
        _ => Err("expected seconds, such as 12.5,13"),
    }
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
