//! Reads what is needed of an ELF file.
//!
//! Files are read and never mapped: one that is truncated meanwhile must not raise SIGBUS.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use object::read::ReadCache;
use object::read::elf::{ElfFile, ElfFile64, FileHeader, Sym};
use object::{
    Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadRef, SectionKind,
    SymbolKind,
};

use crate::bare_code::BareCode;
use crate::cfi::{CallFrames, Section};
use crate::go::GoTable;
use crate::identity::open_regular;
use crate::lines::DebugInfo;
use crate::table::Entry;

/// A larger section is not read, whatever its file says.
const LARGEST_SECTION: u64 = 1 << 30;
/// Between functions, a shorter stretch without rules is padding.
const LEAST_BARE_CODE: u64 = 32;
const MOST_BARE_CODE: u64 = 4 << 20;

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
    /// The address at which the program begins, if it is one.
    pub entry: u64,
    pub bare_code: BareCode,
    pub go: Option<GoTable>,
    pub debug_info: Option<DebugInfo>,
    /// The path and build id of the file that has the rest of `debug_info`.
    pub shared_debug_link: Option<(Vec<u8>, Vec<u8>)>,
}

/// The build id of the ELF file at `path`, if it is one and has one.
pub fn build_id_of(path: &Path) -> Option<Vec<u8>> {
    build_id(&open_regular(path, 0)?)
}

pub(crate) fn build_id(file: &File) -> Option<Vec<u8>> {
    let cache = ReadCache::new(file);
    Some(object::File::parse(&cache).ok()?.build_id().ok()??.to_vec())
}

pub(crate) fn read_file(file: &File, reads_lines: bool) -> Option<Contents> {
    read(&ReadCache::new(file), reads_lines)
}

pub(crate) fn read<'data>(data: impl ReadRef<'data>, reads_lines: bool) -> Option<Contents> {
    match object::File::parse(data).ok()? {
        object::File::Elf32(elf) => Some(contents(&elf, reads_lines)),
        object::File::Elf64(elf) => Some(contents(&elf, reads_lines)),
        _ => None,
    }
}

fn unpack<'data>(section: &impl ObjectSection<'data>) -> Option<Section> {
    let packed = section.compressed_file_range().ok()?;
    let bytes =
        (packed.uncompressed_size <= LARGEST_SECTION).then(|| section.uncompressed_data())?;
    Some(Section { address: section.address(), bytes: bytes.ok()?.into_owned() })
}

fn debug_info(section: impl Fn(&str) -> Option<Section>) -> Option<DebugInfo> {
    let load = |id: gimli::SectionId| {
        let is_unused = id.name().starts_with(".debug_loc") || id.name().starts_with(".debug_mac");
        let bytes = (!is_unused).then(|| section(id.name())).flatten().map(|it| it.bytes);
        match bytes {
            None if id == gimli::SectionId::DebugInfo => Err(()),
            _ => Ok(gimli::EndianArcSlice::new(
                Arc::from(bytes.unwrap_or_default()),
                gimli::LittleEndian,
            )),
        }
    };
    DebugInfo::load(load).ok()
}

/// The symbols that Fedora and its kin leave in a stripped file, as a small one of their own.
fn embedded_symbols(packed: Section) -> Option<Vec<Entry>> {
    let (reader, mut bytes) = (lzma_rust2::XzReader::new(&packed.bytes[..], false), Vec::new());
    reader.take(LARGEST_SECTION / 8).read_to_end(&mut bytes).ok()?;
    let elf = ElfFile64::<object::Endianness>::parse(&bytes[..]).ok()?;
    Some(symbols(&elf, unpack(&elf.section_by_name(".strtab")?), None))
}

fn go_table<'data>(elf: &impl Object<'data>) -> Option<GoTable> {
    let first_of = |names: [&str; 2]| unpack(&names.iter().find_map(|it| elf.section_by_name(it))?);
    let table = first_of([".gopclntab", ".data.rel.ro.gopclntab"])?;
    let variables = first_of([".go.module", ".noptrdata"]).map(|it| it.bytes);
    GoTable::new(table, &variables.unwrap_or_default(), |address| {
        let holder = elf.sections().find(|it| address.wrapping_sub(it.address()) < it.size())?;
        Some(holder.data().ok()?.get((address - holder.address()) as usize..)?.to_vec())
    })
}

/// The stretches of `.text` that no rules cover.
fn bare_code<'data, H: FileHeader, R: ReadRef<'data>>(
    elf: &ElfFile<'data, H, R>,
    frames: &CallFrames,
) -> Option<BareCode> {
    let text = elf.section_by_name(".text")?;
    let (start, (offset, size)) = (text.address(), text.file_range()?);
    let mut gaps = frames.gaps_in(start..start.checked_add(size)?);
    gaps.retain(|gap| (LEAST_BARE_CODE..=MOST_BARE_CODE).contains(&(gap.end - gap.start)));
    let read = gaps.into_iter().filter_map(|gap| {
        let at = offset.checked_add(gap.start - start)?;
        let bytes = elf.data().read_bytes_at(at, gap.end - gap.start).ok()?;
        Some(Section { address: gap.start, bytes: bytes.to_vec() })
    });
    Some(BareCode(read.collect()))
}

fn contents<'data, H: FileHeader, R: ReadRef<'data>>(
    elf: &ElfFile<'data, H, R>,
    reads_lines: bool,
) -> Contents {
    let segments = elf.segments().map(|segment| {
        let (offset, size) = segment.file_range();
        Segment { offset, size, address: segment.address() }
    });
    let section = |name: &str| unpack(&elf.section_by_name(name)?);
    let is_native = matches!(elf.architecture(), Architecture::X86_64 | Architecture::Aarch64)
        && elf.is_little_endian();
    let is_x86 = elf.architecture() == Architecture::X86_64;
    let (has_symtab, go) = (elf.symbols().next().is_some(), go_table(elf));
    let frames = match is_native {
        true => CallFrames::new(section(".eh_frame"), section(".debug_frame")),
        false => CallFrames::default(),
    };
    let mut symbols = symbols(elf, section(".strtab"), section(".dynstr"));
    if !has_symtab {
        symbols.extend(section(".gnu_debugdata").and_then(embedded_symbols).unwrap_or_default());
        symbols.extend(go.iter().flat_map(GoTable::symbols));
    }
    let shared = elf.gnu_debugaltlink().ok().flatten();
    Contents {
        segments: segments.collect(),
        symbols,
        has_symtab,
        build_id: elf.build_id().ok().flatten().map(<[u8]>::to_vec),
        debug_link: elf.gnu_debuglink().ok().flatten().map(|(name, _)| name.to_vec()),
        entry: elf.entry(),
        bare_code: (is_x86 && go.is_none())
            .then(|| bare_code(elf, &frames))
            .flatten()
            .unwrap_or_default(),
        debug_info: (reads_lines && elf.is_little_endian() && go.is_none())
            .then(|| debug_info(section))
            .flatten(),
        shared_debug_link: shared.map(|(path, id)| (path.to_vec(), id.to_vec())),
        frames,
        go,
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
pub(crate) fn name_at(strings: &[u8], offset: u32) -> Option<Cow<'_, str>> {
    let name = strings.get(offset as usize..)?.split(|&byte| byte == 0 || byte == b'@').next()?;
    (!name.is_empty()).then(|| String::from_utf8_lossy(name))
}
