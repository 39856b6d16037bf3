//! Finds the spans of time in which the kernel dropped records.
//!
//! A `LOST` record does not tell: it is written only with the next record that fits that CPU's
//! ring, which may be much later, and its time can be after that record's. What tells is its place
//! among the records of its CPU as they are stored.

use rustc_hash::FxHashMap;

use crate::gaps::Gap;
use crate::{Body, Kind, Record};

#[derive(Clone, Copy, Default)]
struct Ring {
    /// The time of its last sample.
    last: u64,
    /// The round that has its last record.
    round: u64,
    /// A time by which the recorder had emptied it after that record, if one is known yet.
    emptied_by: Option<u64>,
}

#[derive(Default)]
pub(super) struct GapFinder {
    rings: FxHashMap<u32, Ring>,
    round: u64,
    round_has_sample: bool,
    /// The CPU and time of the last record, if that was a `LOST`.
    report: Option<(u32, u64)>,
    /// The sums of the `LOST` records, and of perf's closing totals.
    reported: u64,
    total: u64,
}

impl GapFinder {
    pub fn end_round(&mut self) {
        (self.round, self.round_has_sample) = (self.round + 1, false);
    }

    /// Takes the kernel's records as they are stored, and gives the gaps that one reveals.
    pub fn follow(&mut self, record: &Record<'_>) -> Vec<Gap> {
        let origin = record.origin();
        let found = match self.report.take() {
            None => Vec::new(),
            Some((cpu, time)) if cpu == origin.cpu => vec![self.gap(cpu, time.min(origin.time))],
            // The kernel's own is followed by a record of its ring. This one is the recorder's.
            Some((_, time)) => self.gaps_of_all(time),
        };
        if record.kind == Kind::SAMPLE {
            self.sample(origin.cpu, origin.time);
            return found;
        }
        match record.body() {
            Ok(Body::Lost(count)) => {
                self.reported = self.reported.saturating_add(count);
                self.report = Some((origin.cpu, origin.time));
            }
            Ok(Body::LostSamples(count)) => self.total = self.total.saturating_add(count),
            _ => {
                let ring = self.rings.entry(origin.cpu).or_default();
                (ring.round, ring.emptied_by) = (self.round, None);
            }
        }
        found
    }

    fn sample(&mut self, cpu: u32, time: u64) {
        // The samples of a round were all taken after the last round but one had ended.
        if !std::mem::replace(&mut self.round_has_sample, true) {
            for ring in self.rings.values_mut().filter(|ring| ring.round + 2 <= self.round) {
                ring.emptied_by.get_or_insert(time);
            }
        }
        self.rings.insert(cpu, Ring { last: time, round: self.round, emptied_by: None });
    }

    /// From the ring's last sample until it had room again, which was no later than `end`.
    fn gap(&self, cpu: u32, end: u64) -> Gap {
        let ring = self.rings.get(&cpu).copied().unwrap_or_default();
        // Where rings are by thread, a CPU's samples are not stored in order.
        let start = ring.last.min(end.saturating_sub(1));
        (cpu, start..ring.emptied_by.unwrap_or(end).min(end).max(start))
    }

    fn gaps_of_all(&self, end: u64) -> Vec<Gap> {
        let sampled = self.rings.iter().filter(|(_, ring)| ring.last != 0);
        sampled.map(|(cpu, _)| self.gap(*cpu, end)).collect()
    }

    /// A loss that no record followed may be at the end of any ring.
    pub fn finish(self) -> Vec<Gap> {
        let is_unplaced = self.report.is_some() || self.total > self.reported;
        if is_unplaced { self.gaps_of_all(u64::MAX) } else { Vec::new() }
    }
}
