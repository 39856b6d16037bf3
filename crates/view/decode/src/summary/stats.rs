//! The statistics of a set of calls.

use sysbeam_stream::layout::{BUCKET_BITS, Cell, UNTIMED};

use crate::Split;

const BUCKETS_PER_OCTAVE: u64 = 1 << BUCKET_BITS;

/// The bucket of a time in nanoseconds: its highest bit's position, and the bits after that.
pub(super) fn bucket_of(time: u64) -> u8 {
    let dropped = (time | BUCKETS_PER_OCTAVE).ilog2() - BUCKET_BITS as u32;
    ((u64::from(dropped) << BUCKET_BITS) + (time >> dropped)) as u8
}

fn lowest_in(bucket: u8) -> u64 {
    let bucket = u64::from(bucket);
    match (bucket >> BUCKET_BITS).checked_sub(1) {
        Some(dropped) => (BUCKETS_PER_OCTAVE + bucket % BUCKETS_PER_OCTAVE) << dropped,
        None => bucket,
    }
}

/// Calls that took from `from` up to, but not, `to` nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket {
    pub from: u64,
    pub to: u64,
    pub calls: u64,
}

/// Counts and times, in nanoseconds.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    pub calls: u64,
    pub total: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// The parts of `total`, if they are measured.
    pub split: Split,
    /// Calls whose duration is known.
    timed: u64,
    least: u64,
    most: u64,
    squares: u128,
    /// Both are sorted by their first part.
    buckets: Vec<(u8, u64)>,
    errors: Vec<(u16, u64)>,
}

fn add_count<K: Ord + Copy>(counts: &mut Vec<(K, u64)>, key: K, more: u64) {
    match counts.binary_search_by_key(&key, |(known, _)| *known) {
        Ok(at) => counts[at].1 = counts[at].1.saturating_add(more),
        Err(at) => {
            // Most rows of a short process never get a second entry.
            counts.reserve_exact(1);
            counts.insert(at, (key, more));
        }
    }
}

fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

impl Stats {
    fn add_times(&mut self, calls: u64, total: u64, (least, most): (u64, u64), squares: u128) {
        self.least = if self.timed == 0 { least } else { self.least.min(least) };
        self.most = self.most.max(most);
        self.squares = self.squares.saturating_add(squares);
        add(&mut self.timed, calls);
        add(&mut self.total, total);
    }

    pub(super) fn add_cell(&mut self, cell: &Cell) {
        add(&mut self.calls, cell.calls);
        if cell.key.error != 0 {
            add_count(&mut self.errors, cell.key.error, cell.calls);
        }
        if usize::from(cell.key.bucket) != UNTIMED {
            let squares = u128::from(cell.squares[1]) << 64 | u128::from(cell.squares[0]);
            self.add_times(cell.calls, cell.total, (cell.least, cell.most), squares);
            add_count(&mut self.buckets, cell.key.bucket, cell.calls);
        }
    }

    /// Adds the calls of `other`.
    pub fn merge(&mut self, other: &Stats) {
        add(&mut self.calls, other.calls);
        add(&mut self.bytes_read, other.bytes_read);
        add(&mut self.bytes_written, other.bytes_written);
        self.split.add(&other.split);
        if other.timed > 0 {
            self.add_times(other.timed, other.total, (other.least, other.most), other.squares);
        }
        other.buckets.iter().for_each(|&(key, more)| add_count(&mut self.buckets, key, more));
        other.errors.iter().for_each(|&(key, more)| add_count(&mut self.errors, key, more));
    }

    /// Calls that failed, or that a signal interrupted.
    pub fn errors(&self) -> u64 {
        self.errors.iter().fold(0, |sum, (_, calls)| sum.saturating_add(*calls))
    }

    /// Each error's number and how often it came, by rising number.
    pub fn errnos(&self) -> impl Iterator<Item = (u32, u64)> {
        self.errors.iter().map(|&(number, calls)| (number.into(), calls))
    }

    /// Calls whose entry was not seen. They are in none of the times.
    pub fn untimed(&self) -> u64 {
        self.calls.saturating_sub(self.timed)
    }

    pub fn min(&self) -> Option<u64> {
        (self.timed > 0).then_some(self.least)
    }

    pub fn max(&self) -> Option<u64> {
        (self.timed > 0).then_some(self.most)
    }

    pub fn mean(&self) -> Option<u64> {
        self.total.checked_div(self.timed)
    }

    /// The sample's standard deviation.
    pub fn deviation(&self) -> Option<f64> {
        let spread = self
            .squares
            .saturating_sub(u128::from(self.total).pow(2).checked_div(self.timed.into())?);
        Some((spread as f64 / (self.timed - 1).max(1) as f64).sqrt())
    }

    /// The standard error of the mean, in percent of the mean: what perf calls stddev.
    pub fn relative_error(&self) -> Option<f64> {
        Some(100.0 * self.deviation()? * (self.timed as f64).sqrt() / self.total.max(1) as f64)
    }

    /// The buckets that have calls, the fastest first.
    pub fn buckets(&self) -> impl Iterator<Item = Bucket> {
        self.buckets.iter().map(|&(bucket, calls)| {
            let from = lowest_in(bucket);
            Bucket {
                from,
                to: from.saturating_add(1 << (bucket >> BUCKET_BITS).saturating_sub(1)),
                calls,
            }
        })
    }

    /// The time within which `percent` of the calls ended: the middle of its bucket, so within an eighth.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        let rank = (u128::from(self.timed) * u128::from(percent)).div_ceil(100) as u64;
        if rank >= self.timed {
            return self.max();
        }
        if rank <= 1 {
            return self.min();
        }
        let mut seen = 0;
        let bucket = self.buckets().find(|bucket| {
            add(&mut seen, bucket.calls);
            seen >= rank
        })?;
        Some(bucket.from.max(self.least).midpoint(bucket.to.min(self.most)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::cell_of;
    use super::*;

    fn stats_of(times: impl IntoIterator<Item = u64>) -> Stats {
        let mut stats = Stats::default();
        times.into_iter().for_each(|time| stats.add_cell(&cell_of(Some(time), 0, 0)));
        stats
    }

    #[test]
    fn a_time_lies_in_its_bucket() {
        let edges = (0..63).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + (1 << bit) / 3]);
        for time in (0..100).chain(edges) {
            let bucket = stats_of([time]).buckets().next().unwrap();
            assert!((bucket.from..bucket.to).contains(&time), "{time} {bucket:?}");
            assert!(bucket.to - bucket.from <= (bucket.from / 4).max(1), "{bucket:?}");
        }
    }

    #[test]
    fn percentiles_are_within_an_eighth() {
        let stats = stats_of((1..=1000).map(|step| step * 1000));
        for (percent, exact) in [(50, 500_000_u64), (99, 990_000)] {
            assert!(stats.percentile(percent).unwrap().abs_diff(exact) <= exact / 8);
        }
        assert_eq!([50, 99].map(|percent| stats_of([7000]).percentile(percent)), [Some(7000); 2]);
    }

    #[test]
    fn the_spread_is_what_perf_prints() {
        let stats = stats_of([8_137_000, 14_955_000]);
        assert_eq!(format!("{:.2}", stats.relative_error().unwrap()), "29.53");
        assert_eq!(stats_of([60_000_000_000; 3]).deviation(), Some(0.0));
    }

    #[test]
    fn untimed_calls_change_no_time() {
        let mut stats = stats_of([10, 30]);
        stats.add_cell(&cell_of(None, 2, 0));
        assert_eq!((stats.calls, stats.errors(), stats.untimed()), (3, 1, 1));
        assert_eq!((stats.min(), stats.mean(), stats.max()), (Some(10), Some(20), Some(30)));
    }
}
