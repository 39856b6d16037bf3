//! The functions that a probe's name or glob stands for.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol, SymbolKind};
use sysbeam_symbols::KernelSymbols;
use sysbeam_text::Glob;
use sysbeam_text::{Context, Result, ensure};

use crate::scripts::machine::MACHINE;
use crate::scripts::section::Probe;

/// Each probe takes a descriptor, and the kernel takes its time to remove one.
const MAX_PLACES: usize = 256;

/// One function to probe.
#[derive(Debug, PartialEq)]
pub struct ProbedFunction {
    pub function: String,
    /// A uprobe's offset in its file, or a kprobe's address where the name is ambiguous.
    pub address: Option<u64>,
}

/// Whether the running kernel can place kprobes.
pub fn kernel_has_kprobes() -> bool {
    Path::new("/sys/bus/event_source/devices/kprobe").exists()
}

/// The system call, by the kernel's name for it, whose entry point `function` names.
pub fn call_entered_by(function: &str) -> Option<&str> {
    ["sys_", "SyS_", MACHINE.entry_point].iter().find_map(|prefix| function.strip_prefix(prefix))
}

/// The functions that `probe` matches; at least one.
pub fn places(probe: &Probe) -> Result<Vec<ProbedFunction>> {
    let places = match &probe.executable {
        Some(path) => in_executable(path, &probe.function)?,
        None => {
            let symbols = KernelSymbols::running().context("cannot read kallsyms")?;
            in_kernel(&symbols, &probe.function, probe.module.as_deref())?
        }
    };
    ensure!(
        places.len() <= MAX_PLACES,
        "`{}` matches {} functions, and at most {MAX_PLACES} can be probed; narrow it",
        probe.function,
        places.len()
    );
    Ok(places)
}

fn pattern(glob: &str) -> Result<Glob> {
    Glob::new(glob).with_context(|| format!("`{glob}` is not a valid glob"))
}

/// Padding and the split-off parts of functions have symbols too, but nothing calls them.
fn is_entered(name: &str) -> bool {
    !name.starts_with("__pfx_") && !name.starts_with("__cfi_") && !name.contains(".cold")
}

fn in_kernel(
    symbols: &KernelSymbols,
    function: &str,
    module: Option<&str>,
) -> Result<Vec<ProbedFunction>> {
    // A module may be named by its file.
    let module = module.map(|name| {
        let file = name.rsplit('/').next().unwrap_or(name);
        format!("[{}]", file.split('.').next().unwrap_or(file).replace('-', "_"))
    });
    let functions = || symbols.functions().filter(|(name, ..)| is_entered(name));
    let entry_point = call_entered_by(function).map(|call| [MACHINE.entry_point, call].concat());
    for glob in entry_point.as_deref().into_iter().chain([function]) {
        let (pattern, mut by_name) = (pattern(glob)?, BTreeMap::<_, Vec<_>>::new());
        for (name, address, owner) in functions() {
            if pattern.matches(name) {
                by_name.entry(name).or_default().push((address, owner));
            }
        }
        let mut places = Vec::new();
        for (name, copies) in by_name {
            for (address, _) in
                copies.iter().filter(|c| module.is_none() || c.1 == module.as_deref())
            {
                let address = Some(*address).filter(|&address| address != 0 && copies.len() > 1);
                places.push(ProbedFunction { function: name.into(), address });
            }
        }
        if !places.is_empty() {
            return Ok(places);
        }
    }
    let variant = format!("{function}.");
    let hint = match functions().find(|(name, ..)| name.starts_with(&variant)) {
        Some((name, ..)) => format!("the compiler renamed it to `{name}`"),
        None => "it may be inlined, or in a module that is not loaded (see /proc/kallsyms)".into(),
    };
    sysbeam_text::bail!(
        "{} has no function `{function}`; {hint}",
        module.as_deref().unwrap_or("the kernel")
    )
}

fn in_executable(path: &Path, function: &str) -> Result<Vec<ProbedFunction>> {
    let shown = path.display();
    ensure!(path.is_file(), "{shown} is not a file");
    let bytes = fs::read(path).with_context(|| format!("cannot read {shown}"))?;
    let file = ElfFile64::<LittleEndian>::parse(bytes.as_slice())
        .with_context(|| format!("{shown} is not a 64-bit program or library"))?;
    let (pattern, mut seen, mut places) = (pattern(function)?, BTreeSet::new(), Vec::new());
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let name = symbol.name().unwrap_or_default().split('@').next().unwrap_or_default();
        // An IFUNC's symbol is its resolver, which is not what callers run.
        let is_function = symbol.kind() == SymbolKind::Text && symbol.is_definition();
        if !is_function || !is_entered(name) || !pattern.matches(name) {
            continue;
        }
        let offset = file.segments().find_map(|segment| {
            let (start, size) = segment.file_range();
            symbol
                .address()
                .checked_sub(segment.address())
                .filter(|&at| at < size)?
                .checked_add(start)
        });
        if offset.is_some_and(|offset| seen.insert(offset)) {
            places.push(ProbedFunction { function: name.into(), address: offset });
        }
    }
    ensure!(
        !places.is_empty(),
        "{shown} has no function `{function}`; it may be stripped, inlined, indirect (IFUNC) \
         or in a library"
    );
    Ok(places)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KALLSYMS: &str = "10 T __pfx_vfs_read\n20 T vfs_read\n30 t vfs_read.cold\n40 T vfs_write\n\
        50 D vfs_data\n60 T __x64_sys_write\n70 t helper\n80 t helper\t[my_fs]\n90 t walk.isra.0\n";

    fn found(function: &str, module: Option<&str>) -> Vec<(String, Option<u64>)> {
        let places = in_kernel(&KernelSymbols::parse(KALLSYMS.into()), function, module).unwrap();
        places.into_iter().map(|place| (place.function, place.address)).collect()
    }

    #[test]
    fn names_globs_and_modules_select_functions() {
        assert_eq!(found("*vfs_*", None), [("vfs_read".into(), None), ("vfs_write".into(), None)]);
        assert_eq!(found("sys_write", None), [("__x64_sys_write".into(), None)]);
        assert_eq!(found("helper", None).len(), 2);
        assert_eq!(found("helper", Some("/lib/my-fs.ko")), [("helper".into(), Some(0x80))]);
    }

    #[test]
    fn a_renamed_function_is_suggested() {
        assert!(
            in_kernel(&KernelSymbols::parse(KALLSYMS.into()), "walk", None)
                .unwrap_err()
                .to_string()
                .contains("walk.isra.0")
        );
    }
}
