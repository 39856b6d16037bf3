//! Checked views over the records of a source that counts calls.

use zerocopy::FromBytes;

use crate::layout::*;
use crate::{Malformed, Payloads};

/// One of the records in `include/counts.h`.
#[derive(Clone, Copy, Debug)]
pub enum Counts<'a> {
    Cells(CountsRecord, Cells<'a>),
    Name(CountedNameRecord, Payloads<'a>),
    Uncounted(LostRecord),
}

impl<'a> Counts<'a> {
    pub(crate) fn parse(kind: u16, bytes: &'a [u8]) -> Result<Counts<'a>, Malformed> {
        match kind {
            RECORD_COUNTS => CountsRecord::read_from_prefix(bytes)
                .map(|(fixed, rest)| Counts::Cells(fixed, Cells(rest)))
                .ok(),
            RECORD_COUNTED_NAME => CountedNameRecord::read_from_prefix(bytes)
                .map(|(fixed, rest)| Counts::Name(fixed, Payloads(rest)))
                .ok(),
            _ => LostRecord::read_from_prefix(bytes).map(|(lost, _)| Counts::Uncounted(lost)).ok(),
        }
        .ok_or(Malformed)
    }
}

/// Yields the cells that follow a [`CountsRecord`].
#[derive(Clone, Copy, Debug)]
pub struct Cells<'a>(&'a [u8]);

impl Iterator for Cells<'_> {
    type Item = Cell;

    fn next(&mut self) -> Option<Cell> {
        let (cell, rest) = Cell::read_from_prefix(self.0).ok()?;
        self.0 = rest;
        Some(cell)
    }
}
