//! Writes records, for sources in user space.

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::layout::{Header, Payload};

/// The header of a record that belongs to no thread. The builder fills in the size.
pub fn header(kind: u16, time: u64) -> Header {
    Header { size: 0, kind, cpu: 0, time, pid: 0, tid: 0 }
}

/// The header with which a record's bytes begin; zeros if they are too few.
pub fn header_of(record: &[u8]) -> Header {
    Header::read_from_prefix(record).map_or(Header::new_zeroed(), |(header, _)| header)
}

/// Appends one record to a buffer. The record is whole after every step.
pub struct RecordBuilder<'a> {
    buffer: &'a mut Vec<u8>,
    start: usize,
}

impl<'a> RecordBuilder<'a> {
    /// Begins a record with its fixed part, which starts with a [`Header`].
    pub fn new(buffer: &'a mut Vec<u8>, fixed: &(impl IntoBytes + Immutable + ?Sized)) -> Self {
        let mut builder = RecordBuilder { start: buffer.len(), buffer };
        builder.bytes(fixed.as_bytes());
        builder
    }

    /// Adds bytes, padded with zeros to a multiple of 8.
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.buffer.extend_from_slice(bytes);
        let size = (self.buffer.len() - self.start).next_multiple_of(8);
        self.buffer.resize(self.start + size, 0);
        self.buffer[self.start..][..4].copy_from_slice(&(size as u32).to_le_bytes());
        self
    }

    /// Adds a payload whose body comes in parts.
    pub fn payload_of(&mut self, kind: u16, key: u64, parts: &[&[u8]]) -> &mut Self {
        let size = parts.iter().map(|part| part.len() as u32).sum();
        self.buffer.extend_from_slice(Payload { size, kind, flags: 0, key }.as_bytes());
        parts.iter().for_each(|part| self.buffer.extend_from_slice(part));
        self.bytes(&[])
    }

    /// Adds a payload.
    pub fn payload(&mut self, kind: u16, flags: u16, key: u64, body: &[u8]) -> &mut Self {
        self.bytes(Payload { size: body.len() as u32, kind, flags, key }.as_bytes()).bytes(body)
    }
}
