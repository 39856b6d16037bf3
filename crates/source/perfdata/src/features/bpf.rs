//! BPF programs as perf saves them.

use super::Btf;
use crate::wire::{Cursor, Wire, text};

/// The most of `struct bpf_prog_info` that perf 6.1 accepts.
const INFO_SIZE: usize = 232;

/// The arrays that `struct bpf_prog_info` points to, in the order of perf's mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramArray {
    JitedCode,
    Instructions,
    MapIds,
    FunctionAddresses,
    FunctionSizes,
    Functions,
    Lines,
    JitedLines,
    FunctionTags,
}

enum Element {
    Fixed(u64),
    /// The offset of the field that has the size.
    SizedBy(usize),
}

impl ProgramArray {
    /// All of them.
    pub const ALL: [ProgramArray; 9] = {
        use ProgramArray::*;
        [
            JitedCode,
            Instructions,
            MapIds,
            FunctionAddresses,
            FunctionSizes,
            Functions,
            Lines,
            JitedLines,
            FunctionTags,
        ]
    };

    /// The offsets in `struct bpf_prog_info` of its pointer and count, and its element's size.
    fn fields(self) -> (usize, usize, Element) {
        use Element::*;
        match self {
            ProgramArray::JitedCode => (24, 16, Fixed(1)),
            ProgramArray::Instructions => (32, 20, Fixed(1)),
            ProgramArray::MapIds => (56, 52, Fixed(4)),
            ProgramArray::FunctionAddresses => (112, 104, Fixed(8)),
            ProgramArray::FunctionSizes => (120, 108, Fixed(4)),
            ProgramArray::Functions => (136, 144, SizedBy(132)),
            ProgramArray::Lines => (152, 148, SizedBy(172)),
            ProgramArray::JitedLines => (160, 168, SizedBy(176)),
            ProgramArray::FunctionTags => (184, 180, Fixed(8)),
        }
    }
}

/// Where a line of source begins in a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The index of its first BPF instruction.
    pub instruction: u32,
    /// Of its first machine instruction.
    pub address: Option<u64>,
    /// Its file's path, for [`Btf::string`].
    pub file: u32,
    /// Its text, for [`Btf::string`].
    pub text: u32,
    pub number: u32,
}

/// A `struct bpf_prog_info` with its arrays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BpfProgram {
    info: [u8; INFO_SIZE],
    arrays: [Vec<u8>; 9],
    big_endian: bool,
}

macro_rules! getters {
    ($($(#[$doc:meta])* $name:ident: $int:ident at $offset:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> $int {
            self.at($offset).$int().unwrap_or(0)
        }
    )*};
}

impl BpfProgram {
    fn empty() -> BpfProgram {
        BpfProgram { info: [0; INFO_SIZE], arrays: Default::default(), big_endian: false }
    }

    /// Asks the kernel. `get_info` is `BPF_OBJ_GET_INFO_BY_FD`; the structure that it is given
    /// points to buffers of the sizes that it states.
    pub fn query<E>(mut get_info: impl FnMut(&mut [u8]) -> Result<(), E>) -> Result<BpfProgram, E> {
        let (mut sizes, mut program) = (BpfProgram::empty(), BpfProgram::empty());
        get_info(&mut sizes.info)?;
        for (array, buffer) in ProgramArray::ALL.into_iter().zip(&mut program.arrays) {
            let (pointer, count, element) = array.fields();
            buffer.resize(sizes.size_of(array) as usize, 0);
            let address = if buffer.is_empty() { 0 } else { buffer.as_mut_ptr() as u64 };
            program.info[pointer..][..8].copy_from_slice(&address.to_ne_bytes());
            let size = if let Element::SizedBy(size) = element { size } else { count };
            for field in [count, size] {
                program.info[field..][..4].copy_from_slice(&sizes.info[field..][..4]);
            }
        }
        get_info(&mut program.info)?;
        for array in ProgramArray::ALL {
            let (pointer, size) = (array.fields().0, program.size_of(array) as usize);
            // The kernel clears the pointer of what the caller may not see.
            let hidden = program.at(pointer).u64() == Some(0);
            program.arrays[array as usize].resize(if hidden { 0 } else { size }, 0);
            program.info[pointer..][..8].fill(0);
        }
        Ok(program)
    }

    /// A program that was gone before it could be asked about; its type is 0.
    pub fn remnant(id: u32, tag: [u8; 8], name: &[u8]) -> BpfProgram {
        let mut program = BpfProgram::empty();
        program.info[4..8].copy_from_slice(&id.to_le_bytes());
        program.info[8..16].copy_from_slice(&tag);
        program.info[64..79].iter_mut().zip(name).for_each(|(to, from)| *to = *from);
        program
    }

    fn at(&self, offset: usize) -> Cursor<'_> {
        Cursor::new(&self.info[offset..], self.big_endian)
    }

    fn element_size(&self, array: ProgramArray) -> u64 {
        match array.fields().2 {
            Element::Fixed(size) => size,
            Element::SizedBy(field) => self.at(field).u32().unwrap_or(0).into(),
        }
    }

    fn size_of(&self, array: ProgramArray) -> u64 {
        u64::from(self.at(array.fields().1).u32().unwrap_or(0)) * self.element_size(array)
    }

    fn elements<T: Wire>(&self, array: ProgramArray) -> impl Iterator<Item = T> {
        let elements = self.array(array).chunks_exact(self.element_size(array).max(1) as usize);
        elements.filter_map(|element| Cursor::new(element, self.big_endian).get())
    }

    getters! {
        /// Its `enum bpf_prog_type`.
        kind: u32 at 0;
        /// The number that the kernel gave it.
        id: u32 at 4;
        /// Bytes of machine code.
        jited_size: u32 at 16;
        /// Bytes of instructions after the verifier.
        translated_size: u32 at 20;
        /// Nanoseconds from boot to its loading.
        load_time: u64 at 40;
        /// Who loaded it.
        uid: u32 at 48;
        /// How many maps it uses. Perf does not save which.
        map_count: u32 at 52;
        /// 0 if it has no BTF.
        btf_id: u32 at 128;
        /// Nanoseconds that it ran while the kernel kept statistics.
        run_time: u64 at 192;
        /// Its runs while the kernel kept statistics.
        run_count: u64 at 200;
        /// Runs that the kernel skipped.
        recursion_misses: u64 at 208;
        /// The BTF object that has the function to which it attaches.
        attach_btf_object: u32 at 220;
        /// That function's type there.
        attach_btf_type: u32 at 224;
    }

    /// The hash of its instructions.
    pub fn tag(&self) -> [u8; 8] {
        std::array::from_fn(|index| self.info[8 + index])
    }

    /// Whether its licence is compatible with the GPL.
    pub fn is_gpl(&self) -> bool {
        self.info[84] & if self.big_endian { 0x80 } else { 1 } != 0
    }

    /// Whether its instructions are big-endian.
    pub fn is_big_endian(&self) -> bool {
        self.big_endian
    }

    /// Its name. The kernel keeps 15 bytes; the BTF may have the rest.
    pub fn name(&self, btf: Option<&Btf>) -> String {
        let short = text(&self.info[64..80]);
        let long = || btf?.type_name(self.functions().next()?.1).map(text);
        let long = (short.len() >= 15).then(long).flatten();
        long.filter(|long| long.starts_with(&short)).unwrap_or(short)
    }

    /// The bytes of an array; empty if it was not saved.
    pub fn array(&self, array: ProgramArray) -> &[u8] {
        &self.arrays[array as usize]
    }

    /// The ids of the maps that it uses.
    pub fn map_ids(&self) -> impl Iterator<Item = u32> {
        self.elements(ProgramArray::MapIds)
    }

    /// Each function's first instruction and BTF type.
    pub fn functions(&self) -> impl Iterator<Item = (u32, u32)> {
        self.elements(ProgramArray::Functions)
    }

    /// Its source lines, in the order of the code.
    pub fn lines(&self) -> impl Iterator<Item = SourceLine> {
        let mut addresses = self.elements(ProgramArray::JitedLines);
        let lines = self.elements::<((u32, u32), (u32, u32))>(ProgramArray::Lines);
        lines.map(move |((instruction, file), (text, place))| SourceLine {
            instruction,
            address: addresses.next(),
            file,
            text,
            number: place >> 10,
        })
    }

    /// The address, size and kallsyms name of each function's machine code.
    pub fn symbols(&self, btf: Option<&Btf>) -> Vec<(u64, u32, String)> {
        let (mut types, mut tags) =
            (self.functions(), self.array(ProgramArray::FunctionTags).chunks(8));
        let places = self
            .elements(ProgramArray::FunctionAddresses)
            .zip(self.elements(ProgramArray::FunctionSizes));
        let name = |(index, (address, size))| {
            let own = self.tag();
            let tag: String =
                tags.next().unwrap_or(&own).iter().map(|byte| format!("{byte:02x}")).collect();
            let in_btf = types.next().and_then(|(_, id)| btf?.type_name(id)).map(text);
            let name =
                in_btf.unwrap_or_else(|| if index == 0 { self.name(None) } else { "F".into() });
            let joint = if name.is_empty() { "" } else { "_" };
            (address, size, format!("bpf_prog_{tag}{joint}{name}"))
        };
        places.enumerate().map(name).collect()
    }
}

impl Wire for BpfProgram {
    fn get(cursor: &mut Cursor<'_>) -> Option<Self> {
        let (info_size, data_size, mask) = (cursor.u32()?, cursor.u32()?, cursor.u64()?);
        let (info, data) = (cursor.bytes(info_size.into())?, cursor.bytes(data_size.into())?);
        let mut program = BpfProgram { big_endian: cursor.big_endian, ..BpfProgram::empty() };
        program.info.iter_mut().zip(info).for_each(|(to, from)| *to = *from);
        for array in ProgramArray::ALL {
            let pointer = array.fields().0;
            let mut data = Cursor::new(data, false);
            let offset = program.at(pointer).u64().filter(|_| mask >> array as u32 & 1 == 1);
            let bytes = offset
                .and_then(|offset| data.bytes(offset).and(data.bytes(program.size_of(array))));
            program.arrays[array as usize] = bytes.unwrap_or_default().to_vec();
            program.info[pointer..][..8].fill(0);
        }
        (info.len() >= 16).then_some(program)
    }

    fn put(&self, out: &mut Vec<u8>) {
        let (mut info, mut data, mut mask) = (self.info, Vec::new(), 0u64);
        for array in ProgramArray::ALL {
            let (pointer, count, _) = array.fields();
            if !self.array(array).is_empty() {
                mask |= 1 << array as u32;
                info[pointer..][..8].copy_from_slice(&(data.len() as u64).to_le_bytes());
                data.extend(self.array(array));
                data.resize(data.len().next_multiple_of(8), 0);
            } else if !matches!(array, ProgramArray::JitedCode | ProgramArray::Instructions) {
                // Perf follows the pointer of any array that has a count.
                info[count..][..4].fill(0);
            }
        }
        ((INFO_SIZE as u32, data.len() as u32), mask).put(out);
        out.extend(info.iter().chain(&data));
    }
}
