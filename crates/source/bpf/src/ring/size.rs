//! How large a ring is, and what happens as it fills.

use crate::layout::{LANE_RECORD_SIZE, Lane};
use crate::loader::mapped::page_size;

/// So many CPUs share a ring, unless the user says otherwise.
const CPUS_PER_RING: u32 = 8;

/// Bytes in the ring between the kernel and the drain: a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RingSize(u32);

impl RingSize {
    /// Room for a few of the largest records.
    const SMALLEST: u64 = 64 << 10;
    const LARGEST: u64 = 1 << 30;

    /// The size that suits captures of `string_limit` bytes a buffer.
    pub fn usual(string_limit: u64) -> RingSize {
        RingSize(if string_limit >= 64 << 10 { 64 << 20 } else { 16 << 20 })
    }

    /// At least `bytes`. None if that is more than a ring can have.
    pub fn at_least(bytes: u64) -> Option<RingSize> {
        (bytes <= Self::LARGEST)
            .then(|| RingSize(bytes.max(Self::SMALLEST).next_power_of_two() as u32))
    }

    /// At least so many pages.
    pub fn of_pages(pages: u64) -> Option<RingSize> {
        Self::at_least(pages.checked_mul(page_size() as u64)?)
    }

    pub fn bytes(self) -> u32 {
        self.0
    }
}

/// The CPUs' lanes. See `lanes.h`.
#[derive(Clone, Copy, Debug)]
pub struct LaneLayout {
    /// A CPU with a higher number has only its ring.
    pub count: u32,
    /// Bytes for records in each: a power of two, or 0 if they are not used.
    pub size: u32,
}

impl LaneLayout {
    /// It holds a few milliseconds of the busiest thread's calls, and stays in the CPU's cache.
    const LARGEST: u32 = 1 << 20;

    fn new(online: &[u32], ring: RingSize) -> LaneLayout {
        // Records are merged by their times, which a clock that goes by ticks would make equal.
        let tick = nix::time::clock_getres(nix::time::ClockId::CLOCK_MONOTONIC);
        match online.iter().max() {
            Some(last) if tick.is_ok_and(|tick| tick.tv_nsec() == 1) => {
                LaneLayout { count: last + 1, size: (ring.bytes() / 16).min(Self::LARGEST) }
            }
            _ => LaneLayout { count: 1, size: 0 },
        }
    }

    /// Bytes from one lane to the next.
    pub fn stride(self) -> usize {
        size_of::<Lane>() + self.size as usize + LANE_RECORD_SIZE
    }
}

/// A ring as it is made, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct RingLayout {
    /// How many such rings the CPUs share.
    pub count: u32,
    pub size: u32,
    /// The drain is woken each time that so much has been written.
    pub wake_interval: u32,
    /// A lossless trace holds threads back from this much on.
    pub hold_at: u32,
    /// It lets them go when no more than this is left.
    pub release_at: u32,
    pub lanes: LaneLayout,
}

impl RingLayout {
    /// `count` and `asked` are the user's wishes, and `usual` the size that the trace would have without.
    pub fn new(count: Option<u32>, asked: RingSize, usual: RingSize, lossless: bool) -> RingLayout {
        let cpus = libbpf_rs::num_possible_cpus().unwrap_or(1) as u32;
        let online = sysbeam_perfevent::online_cpus().unwrap_or_default();
        let count = count.unwrap_or(online.len() as u32 / CPUS_PER_RING).clamp(1, cpus);
        // The calls that are under way when the waiting begins must still fit.
        let size = if lossless { asked.max(usual) } else { asked }.bytes();
        let release_at = asked.bytes() / 8;
        // With a longer interval, held threads would wait for the drain's timer.
        let wake_interval = release_at.min(512 << 10);
        let lanes = LaneLayout::new(&online, asked);
        RingLayout { count, size, wake_interval, hold_at: 2 * release_at, release_at, lanes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drain_is_woken_before_a_thread_is_held_whatever_size_is_asked_for() {
        for asked in (16..=30).map(|power| 1 << power) {
            let size = RingSize::at_least(asked).unwrap();
            let ring = RingLayout::new(None, size, RingSize::usual(32), true);
            assert!(ring.wake_interval.is_power_of_two(), "{ring:?}");
            assert!(ring.wake_interval <= ring.release_at, "{ring:?}");
            assert_eq!(u64::from(ring.hold_at), asked / 4);
            assert!(ring.size - ring.hold_at >= 12 << 20, "{ring:?}");
        }
    }
}
