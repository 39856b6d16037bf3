//! Merges the records of many rings and lanes by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use sysbeam_host::spool::CHUNK_SIZE;
use sysbeam_stream::header_of;

use crate::loader::mapped::Ring;

/// How far a ring is read, and how far it was written when the round began.
struct Cursor<'a> {
    ring: &'a mut Ring,
    tail: u64,
    head: u64,
}

/// Why a run of records has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    ChunkFull,
    /// A program is still writing the next record.
    Unfinished,
    /// All that is left is later than the horizon.
    CaughtUp,
}

impl Cursor<'_> {
    /// Copies the records up to `time`. Gives the time of the next, or the end of time if there is none.
    #[inline]
    fn copy_until(&mut self, time: u64, chunk: &mut Vec<u8>) -> Result<u64, Halt> {
        while self.tail < self.head {
            let (record, next) = self.ring.record_at(self.tail).ok_or(Halt::Unfinished)?;
            let own_time = header_of(record).time;
            if own_time > time {
                return Ok(own_time);
            }
            if chunk.len() + record.len() > CHUNK_SIZE {
                return Err(Halt::ChunkFull);
            }
            chunk.extend_from_slice(record);
            self.tail = next;
        }
        Ok(u64::MAX)
    }
}

/// One pass over what the rings held when it began.
pub struct Round<'a> {
    cursors: Vec<Cursor<'a>>,
    /// Each cursor's index, after a time that its next record is not before.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    horizon: u64,
}

impl<'a> Round<'a> {
    /// `horizon` is a time that has passed. A thread finishes one record before it stamps the
    /// next, so whatever it sent before a record of that time lies before the heads that are read here.
    pub fn new(rings: &'a mut [Ring], horizon: u64) -> Round<'a> {
        let cursors =
            rings.iter_mut().map(|ring| Cursor { tail: ring.tail(), head: ring.head(), ring });
        let cursors = Vec::from_iter(cursors.filter(|cursor| cursor.tail < cursor.head));
        let queue = (0..cursors.len()).map(|index| Reverse((0, index))).collect();
        Round { cursors, queue, horizon }
    }

    pub fn is_empty(&self) -> bool {
        self.cursors.is_empty()
    }

    /// Copies records, always from the ring whose next one is the earliest, and frees their room.
    pub fn fill(&mut self, chunk: &mut Vec<u8>) -> Halt {
        let halt = self.merge(chunk).err().unwrap_or(Halt::CaughtUp);
        self.cursors.iter_mut().for_each(|cursor| cursor.ring.free_until(cursor.tail));
        halt
    }

    fn merge(&mut self, chunk: &mut Vec<u8>) -> Result<(), Halt> {
        while self.queue.peek().is_some_and(|&Reverse((time, _))| time <= self.horizon) {
            // The second earliest is a child of the heap's root.
            let others = self.queue.as_slice().iter().skip(1).take(2);
            let until = others.fold(self.horizon, |until, &Reverse((time, _))| until.min(time));
            let Some(mut first) = self.queue.peek_mut() else { break };
            let index = first.0.1;
            match self.cursors[index].copy_until(until, chunk)? {
                u64::MAX => _ = PeekMut::pop(first),
                time => *first = Reverse((time, index)),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::mem::offset_of;
    use std::os::fd::AsFd;
    use std::os::unix::fs::FileExt;
    use std::time::Instant;

    use sysbeam_stream::layout::RECORD_NOTICE;
    use sysbeam_stream::{RecordBuilder, Records, header};

    use super::*;
    use crate::layout::Lane;
    use crate::ring::size::LaneLayout;

    /// Lanes in a file, written as the hooks write them.
    struct Lanes {
        file: File,
        layout: LaneLayout,
        heads: Vec<u64>,
    }

    impl Lanes {
        fn new(count: u32, size: u32) -> (Lanes, Vec<Ring>) {
            let (file, layout) = (tempfile::tempfile().unwrap(), LaneLayout { count, size });
            file.set_len(u64::from(count) * layout.stride() as u64).unwrap();
            let rings = Ring::lanes(file.as_fd(), layout).unwrap();
            (Lanes { file, layout, heads: vec![0; count as usize] }, rings)
        }

        fn write(&mut self, lane: usize, time: u64, length: usize) {
            let mut record = Vec::new();
            RecordBuilder::new(&mut record, &header(RECORD_NOTICE, time))
                .bytes(&vec![time as u8; length]);
            let (start, head) = ((lane * self.layout.stride()) as u64, &mut self.heads[lane]);
            let place = start + size_of::<Lane>() as u64 + *head % u64::from(self.layout.size);
            self.file.write_all_at(&record, place).unwrap();
            *head += record.len() as u64;
            let place = start + offset_of!(Lane, head) as u64;
            self.file.write_all_at(&head.to_ne_bytes(), place).unwrap();
        }
    }

    fn times_until(rings: &mut [Ring], horizon: u64) -> Vec<u64> {
        let (mut round, mut times, mut halt) = (Round::new(rings, horizon), vec![], None);
        while halt != Some(Halt::CaughtUp) {
            let mut chunk = Vec::new();
            halt = Some(round.fill(&mut chunk));
            for record in Records(&chunk).map(Result::unwrap) {
                times.push(header_of(record).time);
                assert_eq!(record.last(), Some(&(header_of(record).time as u8)));
            }
        }
        times
    }

    #[test]
    fn records_come_whole_and_by_time_while_the_lanes_go_round() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut lanes, mut rings) = Lanes::new(5, 1 << 18);
        let mut merged = Vec::new();
        for round in 0..8 {
            for time in 1 + 1000 * round..=1000 * (round + 1) {
                lanes.write(random.usize(..5), time, 8 * random.usize(1..100));
            }
            merged.extend(times_until(&mut rings, 1000 * round + 900));
            assert_eq!(merged, Vec::from_iter(1..=1000 * round + 900));
        }
    }

    #[test]
    fn a_record_with_an_old_time_keeps_its_place_in_its_ring() {
        let (mut lanes, mut rings) = Lanes::new(2, 4096);
        for (lane, time) in [(0, 5), (0, 2), (0, 7), (1, 3), (1, 6)] {
            lanes.write(lane, time, 8);
        }
        assert_eq!(times_until(&mut rings, 9), [3, 5, 2, 6, 7]);
    }

    #[test]
    #[ignore = "a measurement, for docs/performance.md"]
    fn rate_of_merging() {
        const RECORDS: u64 = 1 << 19;
        for count in [2, 8, 64, 256] {
            let mut random = fastrand::Rng::with_seed(1);
            let (mut lanes, mut rings) = Lanes::new(count, (128 << 20) / count);
            (1..=RECORDS).for_each(|time| lanes.write(random.usize(..count as usize), time, 104));
            let mut chunk = Vec::with_capacity(CHUNK_SIZE);
            let time_once = |_| {
                rings.iter_mut().for_each(|ring| ring.free_until(0));
                let (began, mut round) = (Instant::now(), Round::new(&mut rings, RECORDS));
                while round.fill(&mut chunk) == Halt::ChunkFull {
                    chunk.clear();
                }
                began.elapsed()
            };
            let best = (0..9).map(time_once).min().unwrap().as_secs_f64();
            assert!(rings.iter().all(|ring| ring.tail() == ring.head()));
            println!("{count} lanes: {:.0} million records a second", RECORDS as f64 / best / 1e6);
        }
    }
}
