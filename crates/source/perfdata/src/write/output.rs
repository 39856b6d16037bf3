//! Buffers records, compresses them if asked, and counts the bytes.

use std::io::{self, Write};

use zstd::stream::write::Encoder;

use crate::Kind;
use crate::record::{HEADER_SIZE, MAX_SIZE};
use crate::wire::Wire;

/// Stays in the CPU's cache between being filled and being written.
const FLUSH_AT: usize = 128 << 10;
/// More than one flush can hold.
pub(super) const CHUNK_SIZE: usize = 4 * FLUSH_AT;

pub(super) struct Output<W> {
    pub target: W,
    pub buffer: Vec<u8>,
    encoder: Option<Encoder<'static, Vec<u8>>>,
    /// Bytes given to the target.
    pub written: u64,
    /// The same, before compression.
    pub plain: u64,
    failed: bool,
}

impl<W: Write> Output<W> {
    pub fn new(target: W) -> Self {
        let buffer = Vec::with_capacity(FLUSH_AT + MAX_SIZE);
        Output { target, buffer, encoder: None, written: 0, plain: 0, failed: false }
    }

    /// Compresses all that follows, or with `None` stops doing so.
    pub fn compress(&mut self, level: Option<i32>) -> io::Result<()> {
        self.flush()?;
        self.encoder = level.map(|level| Encoder::new(Vec::new(), level)).transpose()?;
        Ok(())
    }

    pub fn is_compressing(&self) -> bool {
        self.encoder.is_some()
    }

    /// Begins a record, for [`end`](Self::end).
    #[inline]
    pub fn begin(&mut self) -> usize {
        self.buffer.extend_from_slice(&[0; HEADER_SIZE]);
        self.buffer.len() - HEADER_SIZE
    }

    /// Pads the record and fills in its header.
    #[inline]
    pub fn end(&mut self, start: usize, kind: Kind, misc: u16) -> io::Result<()> {
        let size = (self.buffer.len() - start).next_multiple_of(8);
        if size > MAX_SIZE {
            self.buffer.truncate(start);
            return Err(io::Error::other(format!(
                "a record of {size} bytes does not fit perf.data"
            )));
        }
        self.buffer.resize(start + size, 0);
        let header = u64::from(kind.0) | u64::from(misc) << 32 | (size as u64) << 48;
        self.buffer[start..][..HEADER_SIZE].copy_from_slice(&header.to_le_bytes());
        self.flush_if_full()
    }

    #[inline]
    pub fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= FLUSH_AT { self.flush() } else { Ok(()) }
    }

    /// After a failure nothing more is written: the file then ends as a cut one does.
    pub fn flush(&mut self) -> io::Result<()> {
        let result = match self.failed {
            true => Err(io::Error::other("an earlier write failed")),
            false => self.write_buffer(),
        };
        self.buffer.clear();
        self.failed = result.is_err();
        result
    }

    fn write_buffer(&mut self) -> io::Result<()> {
        self.plain += self.buffer.len() as u64;
        if let Some(encoder) = self.encoder.as_mut().filter(|_| !self.buffer.is_empty()) {
            encoder.write_all(&self.buffer)?;
            encoder.flush()?;
            self.buffer.clear();
            for piece in encoder.get_ref().chunks(MAX_SIZE - HEADER_SIZE) {
                (Kind::COMPRESSED.0, (0u16, (HEADER_SIZE + piece.len()) as u16))
                    .put(&mut self.buffer);
                self.buffer.extend_from_slice(piece);
            }
            encoder.get_mut().clear();
        }
        self.target.write_all(&self.buffer)?;
        self.written += self.buffer.len() as u64;
        Ok(())
    }
}
