//! CPython: which files are an interpreter, where that keeps its frames, and their lines.

mod lines;
mod offsets;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::read::ReadCache;
use object::read::elf::{ElfFile64, Sym};
use object::{Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol};

pub use self::lines::line_at;
pub use self::offsets::Offsets;
use crate::elf::name_at;

/// An interpreter's program or library.
pub struct Interpreter {
    /// The address of its `_PyRuntime`, and its offsets. None for a version that is not known.
    pub known: Option<(u64, Offsets)>,
    /// What its code's addresses are more than their offsets in the file.
    pub(crate) code_shift: u64,
}

/// The 9 of `python3.9` or `libpython3.9.so.1.0`. Before 3.11 nothing else tells.
fn minor_in_name(name: &str) -> Option<u8> {
    name.split_once("python3.")?.1.split(['.', '-']).next()?.parse().ok()
}

impl Interpreter {
    /// Only a file with `python` in its name is looked into, since every mapped one comes by here.
    pub(crate) fn in_file(file: &File, path: &Path) -> Option<Interpreter> {
        let name = path.file_name()?.to_str()?;
        if !name.contains("python") || name.contains(".cpython-") {
            return None;
        }
        let cache = ReadCache::new(file);
        let elf = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
        let strings = elf.section_by_name(".dynstr")?.data().ok()?;
        let address_of = |wanted: &str| {
            let mut defined = elf.dynamic_symbols().filter(|it| !it.is_undefined());
            let is_it = |offset| name_at(strings, offset).is_some_and(|name| name == wanted);
            Some(defined.find(|it| is_it(it.elf_symbol().st_name(elf.endian())))?.address())
        };
        let offset_of = |address: u64| {
            let part =
                elf.segments().find(|it| address.wrapping_sub(it.address()) < it.file_range().1)?;
            part.file_range().0.checked_add(address - part.address())
        };
        let word_at = |address: u64| {
            let mut bytes = [0; 8];
            file.read_exact_at(&mut bytes, offset_of(address)?).ok()?;
            Some(u64::from_le_bytes(bytes))
        };
        let code = address_of("PyEval_EvalCode")?;
        let known = || {
            let runtime = address_of("_PyRuntime")?;
            let minor = match address_of("Py_Version").and_then(word_at) {
                Some(version) => (version >> 24 == 3).then_some((version >> 16) as u8)?,
                None => minor_in_name(name)?,
            };
            // Before 3.13, a build that traces references has larger objects.
            let offsets = Offsets::of(minor, |at| word_at(runtime.checked_add(at)?));
            Some((
                runtime,
                offsets.filter(|_| minor >= 13 || address_of("_Py_ForgetReference").is_none())?,
            ))
        };
        Some(Interpreter { known: known(), code_shift: code.wrapping_sub(offset_of(code)?) })
    }
}
