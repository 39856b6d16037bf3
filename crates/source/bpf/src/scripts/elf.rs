//! Reads a script's object file and makes it one that libbpf 1 opens.
//!
//! libbpf refuses the old section `maps`. Renamed, it passes for global data; the maps are
//! then made from its contents, and the references to it are pointed at them.

use object::read::elf::ElfFile64;
use object::{Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use sysbeam_stream::until_nul;
use sysbeam_text::{Context, Result, bail, ensure};

use crate::scripts::sys;

/// The name under which libbpf sees the section `maps`.
pub const RENAMED_MAPS: &str = ".data.sysbeam_maps";

/// Places in an ELF64 file header and section header.
const SECTION_TABLE_AT: usize = 0x28;
const NAMES_INDEX_AT: usize = 0x3e;
const SECTION_HEADER_SIZE: usize = 64;
const CONTENTS_AT: usize = 0x18;

/// A map declared in the section `maps`.
#[derive(Debug)]
pub struct OldMap {
    pub name: String,
    /// Where its declaration lies in the section.
    pub offset: u32,
    pub kind: u32,
    pub key_size: u32,
    pub value_size: u32,
    pub max_entries: u32,
    pub flags: u32,
}

/// An object file, ready for libbpf.
pub struct Image {
    pub bytes: Vec<u8>,
    pub license: Vec<u8>,
    pub old_maps: Vec<OldMap>,
    /// The BTF type of the functions that are put around the script's; `None` without BTF.
    pub glue_type: Option<u32>,
}

impl Image {
    pub fn new(original: &[u8]) -> Result<Self> {
        const REMEDY: &str = "compile it with `clang -target bpf -O2 -g -c`, or give the .c file";
        let Ok(file) = ElfFile64::<LittleEndian>::parse(original) else {
            bail!("it is not a whole BPF object file; {REMEDY}");
        };
        ensure!(file.architecture() == Architecture::Bpf, "it holds no BPF code; {REMEDY}");
        let contents = |name| file.section_by_name(name).and_then(|section| section.data().ok());
        let mut image = Self {
            bytes: original.to_vec(),
            license: until_nul(contents("license").unwrap_or_default()).to_vec(),
            old_maps: Vec::new(),
            glue_type: None,
        };
        if let Some(maps) = file.section_by_name("maps") {
            for symbol in file.symbols() {
                if symbol.section_index() == Some(maps.index())
                    && symbol.kind() != SymbolKind::Section
                {
                    let (name, offset) = (symbol.name()?, symbol.address());
                    let bytes = maps.data()?.get(offset as usize..).unwrap_or_default();
                    let bytes = bytes.get(..symbol.size() as usize).unwrap_or(bytes);
                    image.old_maps.push(OldMap::parse(name, offset as u32, bytes)?);
                }
            }
            let names = u16::from_le_bytes(image.field(NAMES_INDEX_AT)?).into();
            let old_names = file.section_by_index(object::SectionIndex(names))?.data()?;
            image.replace(names, &[old_names, RENAMED_MAPS.as_bytes(), b"\0"].concat())?;
            let header = image.header_at(maps.index().0)?;
            image.bytes[header..][..4].copy_from_slice(&(old_names.len() as u32).to_le_bytes());
        }
        if let Some(btf) = file.section_by_name(".BTF") {
            let (amended, glue_type) = sys::btf::amend(btf.data()?, ("maps", RENAMED_MAPS))?;
            image.replace(btf.index().0, &amended)?;
            image.glue_type = Some(glue_type);
        }
        Ok(image)
    }

    fn field<const N: usize>(&self, at: usize) -> Result<[u8; N]> {
        self.bytes.get(at..).and_then(|rest| rest.first_chunk().copied()).context("it is cut short")
    }

    /// Where the header of a section is. The parser has checked that the table is in the file.
    fn header_at(&self, section: usize) -> Result<usize> {
        let table = u64::from_le_bytes(self.field(SECTION_TABLE_AT)?) as usize;
        Ok(table + section * SECTION_HEADER_SIZE)
    }

    /// Gives a section new contents, at the end of the file.
    fn replace(&mut self, section: usize, contents: &[u8]) -> Result<()> {
        let header = self.header_at(section)?;
        let start = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(contents);
        let place = [start.to_le_bytes(), contents.len().to_le_bytes()].concat();
        self.bytes[header + CONTENTS_AT..][..place.len()].copy_from_slice(&place);
        Ok(())
    }
}

impl OldMap {
    fn parse(name: &str, offset: u32, bytes: &[u8]) -> Result<Self> {
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let &[kind, key_size, value_size, max_entries, ref rest @ ..] = words.as_slice() else {
            bail!(
                "`{name}` is in the section \"maps\" but is no map: it must begin with type, \
                 key_size, value_size and max_entries, as `struct bpf_map` in <bpf.h> does"
            );
        };
        ensure!(
            rest.iter().skip(1).all(|&word| word == 0),
            "the map `{name}` sets fields after map_flags, which loaders do not agree on; \
             declare it in the section \".maps\""
        );
        let flags = rest.first().copied().unwrap_or(0);
        Ok(Self { name: name.into(), offset, kind, key_size, value_size, max_entries, flags })
    }
}
