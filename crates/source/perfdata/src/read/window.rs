//! A buffer that slides over a stream of bytes.

use std::io;
use std::ops::Range;

/// Holds several of the largest records, and stays in the CPU's cache.
const CAPACITY: usize = 256 << 10;

pub(super) struct Window {
    buffer: Box<[u8]>,
    unread: Range<usize>,
    /// Of the first unread byte, in the stream.
    pub offset: u64,
}

impl Window {
    pub fn new(offset: u64) -> Window {
        Window { buffer: vec![0; CAPACITY].into(), unread: 0..0, offset }
    }

    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }

    /// Makes at least `count` bytes unread, or returns false once `read` gives none.
    #[inline]
    pub fn fill(
        &mut self,
        count: usize,
        mut read: impl FnMut(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<bool> {
        while self.unread.len() < count {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
            match read(&mut self.buffer[self.unread.end..]) {
                Ok(0) => return Ok(false),
                Ok(size) => self.unread.end += size,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// Marks bytes as read. They stay at the returned place until the next `fill`.
    #[inline]
    pub fn take(&mut self, count: usize) -> Range<usize> {
        self.offset += count as u64;
        self.unread.start += count;
        self.unread.start - count..self.unread.start
    }

    #[inline]
    pub fn taken(&self, place: Range<usize>) -> &[u8] {
        &self.buffer[place]
    }
}
