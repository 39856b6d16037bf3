//! Rings for the side band alone, which tell when it had a gap.
//!
//! The kernel reports a loss only with the next record that fits, which may come much later or
//! never. Whoever names addresses must know at once, and must know when the gap began.

use std::ops::RangeInclusive;

use nix::time::{ClockId, clock_gettime};

use crate::{OpenError, PerfEvent, Record, Rings, uapi};

/// Shared among the CPUs, where the user may lock so much.
const TOTAL_SIZE: usize = 32 << 20;
const LARGEST_RING: usize = 4 << 20;
/// A mapping with the longest path, behind a report of a loss.
const LARGEST_RECORD: usize = 4096 + 256;

/// The times between which records were dropped.
pub type Gap = RangeInclusive<u64>;

#[derive(Clone, Copy, Default)]
struct Reading {
    last_time: u64,
    /// What the last drain took.
    bytes: usize,
    /// A gap after the last record has been told of, before the kernel's report of it.
    is_told: bool,
}

/// The rings, with the events that write to them. These must have `PERF_FORMAT_LOST`.
pub struct SideRings {
    pub rings: Rings,
    pub events: Vec<PerfEvent>,
    size: usize,
    readings: Vec<Reading>,
    reported: u64,
}

fn now() -> u64 {
    let time = clock_gettime(ClockId::CLOCK_MONOTONIC).map(std::time::Duration::from);
    time.map_or(u64::MAX, |time| time.as_nanos() as u64)
}

impl SideRings {
    /// Large rings, or else rings of `least` bytes. They wake their reader at each record.
    pub fn new(cpus: &[u32], least: usize) -> Result<SideRings, OpenError> {
        let share = TOTAL_SIZE / cpus.len().next_power_of_two();
        Self::of_size(cpus, share.clamp(least, LARGEST_RING))
            .or_else(|_| Self::of_size(cpus, least))
    }

    /// `size` is a power of two of pages.
    pub fn of_size(cpus: &[u32], size: usize) -> Result<SideRings, OpenError> {
        let (rings, readings) = (Rings::new(cpus, size, 1)?, vec![Reading::default(); cpus.len()]);
        Ok(SideRings { rings, events: Vec::new(), size, readings, reported: 0 })
    }

    /// How many dropped records the kernel has not reported in a ring. None if it does not say.
    pub fn unreported(&self) -> Option<u64> {
        let counts = self.events.iter().map(|event| event.read().ok()?.get(1).copied());
        Some(counts.sum::<Option<u64>>()?.saturating_sub(self.reported))
    }

    /// Gives each waiting record to `take`, which returns its time. Every gap that began before
    /// this call is in its result or an earlier one's.
    pub fn drain(&mut self, mut take: impl FnMut(Record<'_>) -> Option<u64>) -> Vec<Gap> {
        let (mut gaps, mut were_full) = (Vec::new(), Vec::new());
        for (index, ring) in self.rings.each().enumerate() {
            let reading = &mut self.readings[index];
            let earlier_bytes = std::mem::take(&mut reading.bytes);
            ring.drain(|record| {
                let time = take(record).unwrap_or(reading.last_time);
                if record.kind() == uapi::PERF_RECORD_LOST {
                    let count = record.body().get(8..).and_then(<[u8]>::first_chunk);
                    self.reported += count.map_or(0, |count| u64::from_ne_bytes(*count));
                    gaps.extend((!reading.is_told).then_some(reading.last_time..=time));
                }
                reading.bytes += record.bytes().len();
                (reading.last_time, reading.is_told) = (time, false);
            });
            // It can have filled up while the last drain was under way.
            let may_have_filled = earlier_bytes + reading.bytes + LARGEST_RECORD > self.size;
            were_full.extend((may_have_filled && !reading.is_told).then_some(index));
        }
        if !were_full.is_empty() && self.unreported() != Some(0) {
            let end = now();
            for index in were_full {
                self.readings[index].is_told = true;
                gaps.push(self.readings[index].last_time..=end);
            }
        }
        gaps
    }
}
