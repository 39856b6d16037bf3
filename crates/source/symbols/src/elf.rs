//! Reads what is needed of an ELF file.
//!
//! Files are read and never mapped: one that is truncated meanwhile must not raise SIGBUS.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

use object::read::ReadCache;
use object::read::elf::{ElfFile, FileHeader, Sym};
use object::{
    Architecture, CompressionFormat, Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadRef,
    SectionKind, SymbolKind,
};

use crate::cfi::{CallFrames, Section};
use crate::identity::open_regular;
use crate::table::Entry;

/// A loaded part of the file.
pub(crate) struct Segment {
    pub offset: u64,
    pub size: u64,
    pub address: u64,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub segments: Vec<Segment>,
    pub symbols: Vec<Entry>,
    /// Whether the file has its full symbol table, and not just the exported names.
    pub has_symtab: bool,
    pub build_id: Option<Vec<u8>>,
    pub debug_link: Option<Vec<u8>>,
    pub frames: CallFrames,
}

/// The build id of the ELF file at `path`, if it is one and has one.
pub fn build_id_of(path: &Path) -> Option<Vec<u8>> {
    build_id(&open_regular(path, 0)?)
}

pub(crate) fn build_id(file: &File) -> Option<Vec<u8>> {
    let cache = ReadCache::new(file);
    Some(object::File::parse(&cache).ok()?.build_id().ok()??.to_vec())
}

pub(crate) fn read_file(file: &File) -> Option<Contents> {
    read(&ReadCache::new(file))
}

pub(crate) fn read<'data>(data: impl ReadRef<'data>) -> Option<Contents> {
    match object::File::parse(data).ok()? {
        object::File::Elf32(elf) => Some(contents(&elf)),
        object::File::Elf64(elf) => Some(contents(&elf)),
        _ => None,
    }
}

fn contents<'data, H: FileHeader, R: ReadRef<'data>>(elf: &ElfFile<'data, H, R>) -> Contents {
    let segments = elf.segments().map(|segment| {
        let (offset, size) = segment.file_range();
        Segment { offset, size, address: segment.address() }
    });
    let section = |name| {
        let section = elf.section_by_name(name)?;
        let is_plain = section.compressed_file_range().ok()?.format == CompressionFormat::None;
        let bytes = is_plain.then(|| section.data().ok())??.to_vec();
        Some(Section { address: section.address(), bytes })
    };
    let can_unwind = matches!(elf.architecture(), Architecture::X86_64 | Architecture::Aarch64);
    let frames = match can_unwind && elf.is_little_endian() {
        true => CallFrames::new(section(".eh_frame"), section(".debug_frame")),
        false => CallFrames::default(),
    };
    Contents {
        segments: segments.collect(),
        symbols: symbols(elf, section(".strtab"), section(".dynstr")),
        has_symtab: elf.symbols().next().is_some(),
        build_id: elf.build_id().ok().flatten().map(<[u8]>::to_vec),
        debug_link: elf.gnu_debuglink().ok().flatten().map(|(name, _)| name.to_vec()),
        frames,
    }
}

fn symbols<'data, H: FileHeader, R: ReadRef<'data>>(
    elf: &ElfFile<'data, H, R>,
    strtab: Option<Section>,
    dynstr: Option<Section>,
) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut unsized_code = Vec::new();
    for (symbols, strings) in [(elf.symbols(), strtab), (elf.dynamic_symbols(), dynstr)] {
        let Some(strings) = strings else { continue };
        for symbol in symbols {
            let (start, size) = (symbol.address(), symbol.size());
            let Some(section) = symbol.section_index() else { continue };
            let name_offset = symbol.elf_symbol().st_name(elf.endian());
            let Some(name) = name_at(&strings.bytes, name_offset) else { continue };
            let rank = u8::from(symbol.is_local());
            match symbol.kind() {
                SymbolKind::Text | SymbolKind::Data if size > 0 => {
                    entries.push(Entry::new(start, start.saturating_add(size), rank, &name));
                }
                SymbolKind::Text | SymbolKind::Unknown if !name.starts_with(['$', '.']) => {
                    let section = elf.section_by_index(section).ok();
                    let Some(section) = section.filter(|it| it.kind() == SectionKind::Text) else {
                        continue;
                    };
                    let end = section.address().saturating_add(section.size());
                    unsized_code.push(Entry::new(start, end, 2 + rank, &name));
                }
                _ => {}
            }
        }
    }
    // Assembly often gives no size. Such a function reaches to the next, which is known only
    // where no symbol has been stripped.
    if elf.symbols().next().is_some() {
        let mut starts: Vec<u64> = entries.iter().chain(&unsized_code).map(|e| e.start).collect();
        starts.sort_unstable();
        entries.sort_unstable_by_key(|entry| entry.start);
        unsized_code.retain(|label| {
            let before = entries[..entries.partition_point(|it| it.start <= label.start)].last();
            before.is_none_or(|function| function.end <= label.start)
        });
        for mut entry in unsized_code {
            let next = starts.get(starts.partition_point(|&start| start <= entry.start));
            entry.end = next.map_or(entry.end, |&next| next.min(entry.end));
            entries.push(entry);
        }
    }
    entries
}

/// The name without its version. It is cut from the whole string table, because to ask `object`
/// would cost a system call for each symbol.
fn name_at(strings: &[u8], offset: u32) -> Option<Cow<'_, str>> {
    let name = strings.get(offset as usize..)?.split(|&byte| byte == 0 || byte == b'@').next()?;
    (!name.is_empty()).then(|| String::from_utf8_lossy(name))
}
