//! The build ids of the files that samples fell in.

use crate::Mode;
use crate::wire::{Cursor, Wire, put_padded, until_nul};

const HAS_SIZE: u16 = 1 << 15;
const MAX_ID: usize = 20;
/// The record's header, a process id and the id's field.
const FIXED_SIZE: usize = 8 + 4 + 24;

/// The build id of a file, or of `[kernel.kallsyms]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildId {
    pub mode: Mode,
    /// Old recordings pad it with zeros to 20 bytes.
    pub id: Vec<u8>,
    pub path: Vec<u8>,
}

impl Wire for BuildId {
    fn get(cursor: &mut Cursor<'_>) -> Option<Self> {
        let (_kind, misc, size, _pid) =
            (cursor.u32()?, cursor.u16()?, cursor.u16()?, cursor.u32()?);
        let field = cursor.bytes(24)?;
        let length = if misc & HAS_SIZE != 0 { usize::from(field[MAX_ID]) } else { MAX_ID };
        let path = until_nul(cursor.bytes(u64::from(size).checked_sub(FIXED_SIZE as u64)?)?);
        let id = field[..length.min(MAX_ID)].to_vec();
        Some(BuildId { mode: Mode::of(misc), id, path: path.to_vec() })
    }

    fn put(&self, out: &mut Vec<u8>) {
        let path = &self.path[..self.path.len().min(4095)];
        let size = FIXED_SIZE + (path.len() + 1).next_multiple_of(8);
        let host = u32::MAX;
        ((0u32, (self.mode as u16 | HAS_SIZE, size as u16)), host).put(out);
        out.extend(self.id.iter().chain(&[0; MAX_ID]).take(MAX_ID));
        (self.id.len().min(MAX_ID) as u32).put(out);
        put_padded(path, out);
    }
}
