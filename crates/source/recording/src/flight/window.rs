//! The newest records, as bytes.

use std::collections::VecDeque;
use std::time::Duration;

use sysbeam_stream::layout::Header;
use sysbeam_stream::{Record, header_of};

const CHUNK_SIZE: usize = 64 * 1024;

/// How much of the past is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Events(u64),
    Time(Duration),
}

pub(crate) struct Window {
    extent: Extent,
    most_bytes: usize,
    /// Each holds whole records.
    chunks: VecDeque<Vec<u8>>,
    /// Where the oldest record is in the first chunk.
    start: usize,
    bytes: usize,
    events: u64,
}

impl Window {
    pub fn new(extent: Extent, most_bytes: usize) -> Window {
        Window { extent, most_bytes, chunks: VecDeque::new(), start: 0, bytes: 0, events: 0 }
    }

    pub fn events(&self) -> u64 {
        self.events
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    pub fn push(&mut self, record: &[u8], is_event: bool) {
        match self.chunks.back_mut().filter(|last| last.capacity() - last.len() >= record.len()) {
            Some(last) => last.extend_from_slice(record),
            None => {
                let mut chunk = Vec::with_capacity(CHUNK_SIZE.max(record.len()));
                chunk.extend_from_slice(record);
                self.chunks.push_back(chunk);
            }
        }
        self.bytes += record.len();
        self.events += u64::from(is_event);
    }

    fn oldest(&mut self) -> Option<Header> {
        if self.bytes == 0 {
            return None;
        }
        if self.start == self.chunks.front()?.len() {
            self.chunks.pop_front();
            self.start = 0;
        }
        Some(header_of(&self.chunks.front()?[self.start..]))
    }

    /// Whether the oldest record lies beyond the extent.
    pub fn is_oldest_due(&mut self, now: u64) -> bool {
        match self.extent {
            Extent::Events(most) => self.events > most,
            Extent::Time(span) => self
                .oldest()
                .is_some_and(|oldest| Duration::from_nanos(now.saturating_sub(oldest.time)) > span),
        }
    }

    pub fn is_overfull(&self) -> bool {
        self.bytes > self.most_bytes
    }

    /// Removes the oldest record.
    pub fn pop(&mut self) -> Option<(Record<'_>, &[u8])> {
        let size = self.oldest()?.size as usize;
        let bytes = &self.chunks.front()?[self.start..][..size];
        self.start += size;
        self.bytes -= size;
        let record = Record::parse(bytes).ok()?;
        self.events -= u64::from(record.role().is_event());
        Some((record, bytes))
    }
}
