//! Puts records in time order, in bounded memory.
//!
//! A recorder empties each CPU's ring in turn and then marks a round. Nothing after the mark of
//! round N+1 is older than the newest record of round N, so that much can then be released.

use std::ops::Range;

/// Where rounds are absent or huge, the older half is released once this much is held.
const MAX_HELD: usize = 256 << 20;

#[derive(Clone, Copy)]
struct Entry {
    time: u64,
    offset: u64,
    start: u32,
    size: u32,
}

#[derive(Default)]
pub(super) struct Sorter {
    bytes: Vec<u8>,
    spare: Vec<u8>,
    entries: Vec<Entry>,
    /// The entries that are being given out; those before them have been.
    released: Range<usize>,
    newest: u64,
    newest_of_last_round: u64,
    pub last_given: u64,
    /// Records that came after a newer one had been given out.
    pub late: u64,
}

impl Sorter {
    /// Only once [`pop`](Self::pop) gives no more.
    #[inline]
    pub fn push(&mut self, time: u64, offset: u64, record: &[u8]) {
        self.forget_released();
        let (start, size) = (self.bytes.len() as u32, record.len() as u32);
        self.entries.push(Entry { time, offset, start, size });
        self.bytes.extend_from_slice(record);
        self.newest = self.newest.max(time);
        self.late += u64::from(time < self.last_given);
        if self.bytes.len() > MAX_HELD {
            self.release(0);
            self.released = 0..self.entries.len() / 2;
        }
    }

    pub fn end_round(&mut self) {
        let limit = std::mem::replace(&mut self.newest_of_last_round, self.newest);
        self.release(limit);
    }

    /// Lets out all up to this time.
    pub fn release(&mut self, limit: u64) {
        self.forget_released();
        // Stable, and quick on the sorted runs that rings yield.
        self.entries.sort_by_key(|entry| entry.time);
        self.released = 0..self.entries.partition_point(|entry| entry.time <= limit);
    }

    #[inline]
    fn forget_released(&mut self) {
        if self.released.start == 0 {
            return;
        }
        self.entries.drain(..self.released.start);
        self.released = 0..0;
        self.spare.clear();
        for entry in &mut self.entries {
            let record = &self.bytes[entry.start as usize..][..entry.size as usize];
            entry.start = self.spare.len() as u32;
            self.spare.extend_from_slice(record);
        }
        std::mem::swap(&mut self.bytes, &mut self.spare);
    }

    /// The next released entry, for [`get`](Self::get).
    #[inline]
    pub fn pop(&mut self) -> Option<usize> {
        let index = self.released.next()?;
        self.last_given = self.last_given.max(self.entries[index].time);
        Some(index)
    }

    /// An entry's record and offset.
    #[inline]
    pub fn get(&self, index: usize) -> (&[u8], u64) {
        let entry = self.entries[index];
        (&self.bytes[entry.start as usize..][..entry.size as usize], entry.offset)
    }
}
