//! Names for the recorded kernel's addresses. Another kernel's symbols are never used.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use rustc_hash::FxHashMap;
use sysbeam_perfdata::{Features, KernelSymbol, Mmap};
use sysbeam_symbols::KernelSymbols;
use sysbeam_text::{Result, error};
use sysbeam_tracefmt::Names;

use crate::machine::ResolvedAddress;

const IMAGE: &[u8] = KernelSymbols::IMAGE.as_bytes();

struct Table {
    symbols: KernelSymbols,
    /// What to add to a recorded address, where the kernel has since booted at another place.
    shift: u64,
    /// Whether its modules and BPF programs are those of the recording.
    is_of_that_time: bool,
}

#[derive(Default)]
pub(crate) struct Kernel {
    table: OnceCell<Option<Table>>,
    strings: OnceCell<FxHashMap<u64, String>>,
    /// A symbol, such as `_text`, and where it was.
    anchor: Option<(String, u64)>,
    /// The end and name of each module and BPF function, by its start.
    modules: BTreeMap<u64, (u64, Vec<u8>)>,
    bpf: BTreeMap<u64, (u64, String)>,
}

fn containing<T>(ranges: &BTreeMap<u64, (u64, T)>, address: u64) -> Option<(&T, u64)> {
    let (start, (end, value)) = ranges.range(..=address).next_back()?;
    (address < *end).then(|| (value, address - start))
}

fn read_kallsyms(path: &Path) -> Result<String> {
    const LARGEST: u64 = 128 << 20;
    let text = io::read_to_string(io::Read::take(fs::File::open(path)?, LARGEST + 1))?;
    sysbeam_text::ensure!(
        text.len() as u64 <= LARGEST,
        "it has over 128 MiB, so it is no copy of /proc/kallsyms"
    );
    Ok(text)
}

impl Kernel {
    pub fn new(kallsyms: Option<&Path>) -> Result<Kernel> {
        let mut kernel = Kernel::default();
        if let Some(path) = kallsyms {
            let symbols = KernelSymbols::parse(
                read_kallsyms(path)
                    .map_err(|cause| error!("cannot read {}: {cause}", path.display()))?,
            );
            sysbeam_text::ensure!(
                !symbols.is_empty(),
                "{} has no addresses; copy /proc/kallsyms as root, with kernel.kptr_restrict below 2",
                path.display()
            );
            kernel.table = Some(Table { symbols, shift: 0, is_of_that_time: true }).into();
        }
        Ok(kernel)
    }

    pub fn map(&mut self, mmap: &Mmap<'_>) {
        match mmap.path.strip_prefix(IMAGE) {
            Some(anchor) => {
                self.anchor = Some((String::from_utf8_lossy(anchor).into(), mmap.offset))
            }
            None => {
                _ = self
                    .modules
                    .insert(mmap.start, (mmap.start.saturating_add(mmap.size), mmap.path.into()))
            }
        }
    }

    pub fn update(&mut self, symbol: &KernelSymbol<'_>) {
        if symbol.removed {
            self.bpf.remove(&symbol.address);
        } else {
            let end = symbol.address.saturating_add(symbol.size.into());
            self.bpf.insert(symbol.address, (end, String::from_utf8_lossy(symbol.name).into()));
        }
    }

    /// The symbols that were saved, or else this machine's if it runs the recorded kernel.
    fn load(&self, features: &Features) -> Option<Table> {
        if let Some(text) = &features.kernel_symbols {
            return Some(Table {
                symbols: KernelSymbols::parse(text.clone()),
                shift: 0,
                is_of_that_time: true,
            });
        }
        let same_build = features.build_ids.iter().find(|file| file.path == IMAGE).map(|file| {
            let notes = fs::read("/sys/kernel/notes").unwrap_or_default();
            file.id.len() >= 16 && notes.windows(16).any(|bytes| *bytes == file.id[..16])
        });
        let is_ours = |name: &str, recorded: &Option<String>| {
            let own = fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap_or_default();
            recorded.as_deref() == Some(own.trim_end())
        };
        let same_name = || {
            is_ours("osrelease", &features.os_release) && is_ours("hostname", &features.hostname)
        };
        if !same_build.unwrap_or_else(same_name) {
            return None;
        }
        let (symbols, (anchor, then)) = (KernelSymbols::running().ok()?, self.anchor.as_ref()?);
        let shift = symbols.address_of(anchor).filter(|_| *then != 0)?.wrapping_sub(*then);
        Some(Table { symbols, shift, is_of_that_time: false })
    }

    /// The address of a symbol that the recording saved, or that the user's kallsyms has.
    pub fn address_of(&self, name: &str, features: &Features) -> Option<u64> {
        let table = self.table.get_or_init(|| self.load(features)).as_ref()?;
        Some(table.symbols.address_of(name)?.wrapping_sub(table.shift))
    }

    pub fn locate<'a>(&'a self, address: u64, features: &Features) -> ResolvedAddress<'a> {
        if let Some((name, offset)) = containing(&self.bpf, address) {
            return ResolvedAddress {
                object: Some(name.as_bytes()),
                symbol: Some((name, offset)),
                offset: address,
            };
        }
        // An imprecise sample in kernel mode may have a user's address.
        if address >> 63 == 0 && self.anchor.as_ref().is_some_and(|(_, at)| at >> 63 == 1) {
            return ResolvedAddress { object: None, symbol: None, offset: address };
        }
        let module = containing(&self.modules, address).map(|(path, _)| &path[..]);
        let found = self.table.get_or_init(|| self.load(features)).as_ref().and_then(|table| {
            let (symbol, owner) = table.symbols.find(address.wrapping_add(table.shift))?;
            // A module is where it was if the kernel is, and the recording had that module there.
            let still_there =
                || table.shift == 0 && module.is_some_and(|path| is_module(path, owner));
            let trusted = table.is_of_that_time || owner == KernelSymbols::IMAGE || still_there();
            trusted.then_some(((symbol.name, symbol.offset), owner.as_bytes()))
        });
        let object = module.or(found.map(|(_, owner)| owner)).unwrap_or(IMAGE);
        ResolvedAddress {
            object: Some(object),
            symbol: found.map(|(symbol, _)| symbol),
            offset: address,
        }
    }
}

/// Whether `/lib/modules/…/a-b.ko.xz` or `[a_b]` is the module that kallsyms calls `[a_b]`.
fn is_module(path: &[u8], owner: &str) -> bool {
    let file = path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    let name = String::from_utf8_lossy(file).replace('-', "_");
    let name = name.split(".ko").next().unwrap_or_default();
    name.trim_matches(['[', ']']) == owner.trim_matches(['[', ']'])
}

/// Names the addresses in tracepoints' fields.
pub(crate) struct KernelNames<'a>(pub &'a Kernel, pub &'a Features);

impl Names for KernelNames<'_> {
    fn symbol(&self, address: u64) -> Option<(&str, u64)> {
        self.0.locate(address, self.1).symbol
    }

    fn string(&self, address: u64) -> Option<&str> {
        let list = &self.1.tracing.as_ref()?.strings;
        self.0
            .strings
            .get_or_init(|| sysbeam_tracefmt::constant_strings(list).collect())
            .get(&address)
            .map(String::as_str)
    }
}
