//! The envelope of sysbeam's additions.
//!
//! They ride in `EVENT_TYPE` records, which perf has skipped since 3.12 and no longer writes,
//! whereas a record of an unknown type makes it stop.

use crate::record::{HEADER_SIZE, MAX_SIZE};

/// Stands where a real `EVENT_TYPE` record has a small event id.
pub(crate) const MAGIC: &[u8; 8] = b"SYSBEAM\0";
pub(crate) const VERSION: u16 = 1;

/// The magic, the version, what is carried, whether it goes on, and the size of this piece.
pub(crate) const ENVELOPE_SIZE: usize = 16;
pub(crate) const MAX_PIECE: usize = MAX_SIZE - HEADER_SIZE - ENVELOPE_SIZE;
/// Perf 7 warns of an `EVENT_TYPE` record that is shorter than a real one.
pub(crate) const LEAST_RECORD: usize = 80;
/// Bounds a section of the header, and what the pieces of one item may add up to.
pub(crate) const MAX_ITEM: usize = 256 << 20;

/// The bytes given to [`Writer::carry`](crate::Writer::carry).
pub(crate) const ITEM_DATA: u8 = 1;
/// A feature: its `u64` number and its body.
pub(crate) const ITEM_FEATURE: u8 = 2;
