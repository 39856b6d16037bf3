//! Checked views over the records of a source that counts calls.

use zerocopy::FromBytes;

use crate::Payloads;
use crate::layout::*;

/// One of the records in `include/counts.h`.
#[derive(Clone, Copy, Debug)]
pub enum Counts<'a> {
    Cells(CountsRecord, Cells<'a>),
    Name(CountedNameRecord, Payloads<'a>),
    Blocked(BlockedRecord),
    Uncounted(LostRecord),
}

/// Yields the cells that follow a [`CountsRecord`].
#[derive(Clone, Copy, Debug)]
pub struct Cells<'a>(pub(crate) &'a [u8]);

impl Iterator for Cells<'_> {
    type Item = Cell;

    fn next(&mut self) -> Option<Cell> {
        let (cell, rest) = Cell::read_from_prefix(self.0).ok()?;
        self.0 = rest;
        Some(cell)
    }
}
