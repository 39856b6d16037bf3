//! A program's BTF: just enough to name its functions and show its source lines.

use crate::wire::{Cursor, Wire, until_nul};

/// One BTF object, as the kernel gave it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Btf {
    pub id: u32,
    pub data: Vec<u8>,
}

impl Wire for Btf {
    fn get(cursor: &mut Cursor<'_>) -> Option<Self> {
        Some(Btf { id: cursor.u32()?, data: cursor.sized()?.to_vec() })
    }

    fn put(&self, out: &mut Vec<u8>) {
        (self.id, self.data.len() as u32).put(out);
        out.extend(&self.data);
    }
}

impl Btf {
    /// Section 0 has the types, 1 the strings.
    fn section(&self, index: u64) -> Option<Cursor<'_>> {
        let big_endian = self.data.starts_with(&[0xeb, 0x9f]);
        let mut header = Cursor::new(self.data.get(4..)?, big_endian);
        let start = header.u32()? as usize;
        header.bytes(8 * index)?;
        let (offset, size) = (header.u32()? as usize, header.u32()? as usize);
        Some(Cursor::new(self.data.get(start..)?.get(offset..)?.get(..size)?, big_endian))
    }

    /// The string at an offset: a name, a path or a line of source.
    pub fn string(&self, offset: u32) -> Option<&[u8]> {
        self.section(1)?.rest.get(offset as usize..).map(until_nul)
    }

    /// The name of a type, such as a function.
    pub fn type_name(&self, id: u32) -> Option<&[u8]> {
        let mut types = self.section(0)?;
        for _ in 0..id.checked_sub(1)? {
            let (_name, info, _size) = (types.u32()?, types.u32()?, types.u32()?);
            let members = u64::from(info & 0xff_ffff);
            // What follows each `BTF_KIND_*` of <linux/btf.h>.
            types.bytes(match info >> 24 & 0x7f {
                1 | 14 | 17 => 4,
                3 => 12,
                4 | 5 | 15 | 19 => 12 * members,
                6 | 13 => 8 * members,
                2 | 7..=12 | 16 | 18 => 0,
                _ => return None,
            })?;
        }
        self.string(types.u32()?)
    }
}
