//! The kernel's place in memory, and the few of its symbols that a recording needs.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::io;

use rustc_hash::FxHashSet;
use sysbeam_perfdata::features::{BpfProgram, ProgramArray};
use sysbeam_perfdata::{Body, Features, FileIdentity, Mmap, Origin};
use sysbeam_symbols::KernelSymbols;
use sysbeam_tracefmt::Names;

use crate::{Output, host};

const HELPER_BASE: &str = "__bpf_call_base";

#[derive(Default)]
pub(crate) struct Kernel {
    symbols: OnceCell<KernelSymbols>,
    wanted: RefCell<FxHashSet<u64>>,
}

/// Printing an event with these names notes the addresses that it would name.
impl Names for Kernel {
    fn symbol(&self, address: u64) -> Option<(&str, u64)> {
        self.wanted.borrow_mut().insert(address);
        None
    }
}

/// The distances from [`HELPER_BASE`] of the kernel functions that a program calls.
fn helper_distances(program: &BpfProgram) -> impl Iterator<Item = i32> {
    const CALL: u8 = 0x85;
    const LOCAL: u8 = 0x10;
    let code = program.array(ProgramArray::Instructions).as_chunks::<8>().0.iter();
    code.filter(|word| word[0] == CALL && word[1] != LOCAL)
        .map(|word| (i64::from_le_bytes(*word) >> 32) as i32)
}

impl Kernel {
    fn symbols(&self) -> &KernelSymbols {
        self.symbols.get_or_init(|| KernelSymbols::running().unwrap_or_default())
    }

    #[inline]
    pub fn want(&mut self, address: u64) {
        self.wanted.get_mut().insert(address);
    }

    /// Writes the mappings of the kernel and its modules, if it shows their addresses.
    pub fn describe(&self, out: &mut Output) -> io::Result<()> {
        let mut map = |path: String, start: u64, size: u64, offset: u64| {
            let (path, identity) = (path.as_bytes(), FileIdentity::Unknown);
            let mmap = Mmap {
                pid: u32::MAX,
                tid: 0,
                start,
                size,
                offset,
                executable: true,
                identity,
                path,
            };
            out.record(0, Origin::default(), &Body::Mmap(mmap))
        };
        let Some((start, end)) =
            self.symbols().address_of("_text").zip(self.symbols().address_of("_etext"))
        else {
            return Ok(());
        };
        map(format!("{}_text", KernelSymbols::IMAGE), start, end.saturating_sub(start), start)?;
        for line in host::line("/proc/modules".into()).unwrap_or_default().lines() {
            if let [name, size, _, _, _, start, ..] = line.split(' ').collect::<Vec<_>>()[..]
                && let (Ok(size), Ok(start)) =
                    (size.parse(), u64::from_str_radix(start.trim_start_matches("0x"), 16))
            {
                map(format!("[{name}]"), start, size, 0)?;
            }
        }
        Ok(())
    }

    /// Saves the symbols of the addresses wanted since the last call, and of the programs' helpers.
    pub fn save(&mut self, features: &mut Features) {
        let mut wanted = self.wanted.take();
        let mut distances = features.bpf_programs.iter().flat_map(helper_distances).peekable();
        if distances.peek().is_some()
            && let Some(base) = self.symbols().address_of(HELPER_BASE)
        {
            wanted.extend(
                distances.chain([0]).map(|distance| base.wrapping_add_signed(distance.into())),
            );
        }
        let mut lines = BTreeMap::new();
        let mut ends = BTreeMap::<u64, u64>::new();
        for address in wanted {
            // BPF programs come and go, and have records of their own.
            if let Some((symbol, owner)) =
                self.symbols().find(address).filter(|(_, owner)| *owner != "[bpf]")
            {
                let (start, owner) =
                    (address - symbol.offset, owner.replace(KernelSymbols::IMAGE, ""));
                lines.insert(start, format!("t {} {owner}", symbol.name));
                ends.entry(start).and_modify(|end| *end = (*end).max(address)).or_insert(address);
            }
        }
        // Without its neighbour, a symbol would seem to go on; so mark how far it is known to.
        for last in ends.into_values() {
            lines.entry(last + 1).or_insert_with(|| "? end".into());
        }
        let mut text = String::new();
        lines
            .iter()
            .for_each(|(address, line)| _ = writeln!(text, "{address:x} {}", line.trim_end()));
        features.kernel_symbols = Some(text).filter(|text| !text.is_empty());
    }
}
