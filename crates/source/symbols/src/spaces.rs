//! What each process has mapped, at one moment.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::module::Image;
use crate::{Mapping, Region, SourceFrame, Symbol};

/// The mappings of every process. Tell it of changes in the order in which they happened.
#[derive(Default)]
pub struct AddressSpaces {
    pub(crate) processes: FxHashMap<u32, Space>,
}

/// The parts of regions that nothing has replaced: each one's end and region, by its start.
#[derive(Clone, Default)]
pub(crate) struct Space(BTreeMap<u64, (u64, Arc<Region>)>);

/// Where an address lies.
pub struct Location<'a> {
    pub mapping: &'a Mapping,
    /// The offset in the mapped file; the address itself where there is no file.
    pub offset: u64,
    symbol: Option<Symbol<'a>>,
    jit: Option<(Arc<str>, u64)>,
    image: Option<(&'a Image, u64)>,
}

impl Location<'_> {
    /// The function or variable there, if it is known.
    pub fn symbol(&self) -> Option<Symbol<'_>> {
        self.symbol.or(self.jit.as_ref().map(|(name, offset)| Symbol { name, offset: *offset }))
    }

    /// The inlined functions there, innermost first, and then the one that holds them.
    pub fn sources(&self) -> Option<Arc<[SourceFrame]>> {
        self.image.and_then(|(image, at)| image.sources(at))
    }

    /// Whether the name is from a JIT compiler's perf map.
    pub fn is_jit(&self) -> bool {
        self.jit.is_some()
    }
}

impl AddressSpaces {
    /// Adds a region, in place of whatever was at its addresses.
    pub fn map(&mut self, pid: u32, region: Region) {
        self.processes.entry(pid).or_default().map(region);
    }

    /// Adds regions of a later moment where nothing is known, but for the addresses that change before then.
    pub fn fill(&mut self, pid: u32, regions: Vec<Region>, changing: &[Range<u64>]) {
        let mut space = Space::default();
        regions.into_iter().for_each(|region| space.map(region));
        let mut known = self.processes.remove(&pid).unwrap_or_default();
        let taken = known.0.iter().map(|(start, (end, _))| *start..*end);
        changing.iter().cloned().chain(taken).for_each(|addresses| space.unmap(addresses));
        space.0.append(&mut known.0);
        self.processes.insert(pid, space);
    }

    /// Gives a new process its parent's mappings. A new thread (`child == parent`) changes nothing.
    pub fn fork(&mut self, parent: u32, child: u32) {
        if parent != child {
            let space = self.processes.get(&parent).cloned().unwrap_or_default();
            self.processes.insert(child, space);
        }
    }

    /// Forgets a process's mappings: at an exec, and when its last thread has gone.
    pub fn clear(&mut self, pid: u32) {
        self.processes.remove(&pid);
    }

    /// The mapping and symbol at an address. For a caller's frame, pass [`crate::Frame::place`].
    pub fn locate(&self, pid: u32, address: u64) -> Option<Location<'_>> {
        let region = self.processes.get(&pid)?.region(address)?;
        let image = region.image_at(address);
        let symbol = image.and_then(|(image, at)| image.symbol(at));
        let perf_map = region.perf_map.as_ref().filter(|_| symbol.is_none());
        let jit = perf_map.and_then(|map| map.find(address));
        let mapping = &region.mapping;
        let has_offsets = mapping.has_file() || mapping.is_vdso();
        let offset = if has_offsets { region.offset_of(address) } else { address };
        Some(Location { mapping, offset, symbol, jit, image })
    }

    /// What a process has mapped.
    pub(crate) fn mappings(&self, pid: u32) -> impl Iterator<Item = &Mapping> {
        self.processes.get(&pid).into_iter().flat_map(|it| it.0.values()).map(|it| &it.1.mapping)
    }
}

impl Space {
    fn map(&mut self, region: Region) {
        let Mapping { start, end, .. } = region.mapping;
        if start < end {
            self.unmap(start..end);
            self.0.insert(start, (end, Arc::new(region)));
        }
    }

    fn unmap(&mut self, Range { start, end }: Range<u64>) {
        while start < end
            && let Some((&old_start, (old_end, old))) = self.0.range(..end).next_back()
            && *old_end > start
        {
            let (old_end, old) = (*old_end, old.clone());
            self.0.remove(&old_start);
            if old_end > end {
                self.0.insert(end, (old_end, old.clone()));
            }
            if old_start < start {
                self.0.insert(old_start, (start, old));
            }
        }
    }

    pub fn region(&self, address: u64) -> Option<&Region> {
        let (_, (end, region)) = self.0.range(..=address).next_back()?;
        (address < *end).then_some(region)
    }
}

impl Region {
    pub fn addresses(&self) -> Range<u64> {
        self.mapping.start..self.mapping.end
    }

    /// The CPython whose code this is, and how far that lies from the addresses in its file.
    pub fn python(&self) -> Option<(&crate::python::Interpreter, u64)> {
        let python = self.module.as_ref()?.python.as_ref().filter(|_| self.mapping.executable)?;
        let Mapping { start, offset, .. } = self.mapping;
        Some((python, start.wrapping_sub(offset).wrapping_sub(python.code_shift)))
    }

    fn offset_of(&self, address: u64) -> u64 {
        // The vDSO's recorded offset is not one into its image.
        let base = if self.mapping.is_vdso() { 0 } else { self.mapping.offset };
        (address - self.mapping.start).wrapping_add(base)
    }

    /// The parsed file, and what its tables call `address`.
    pub(crate) fn image_at(&self, address: u64) -> Option<(&Image, u64)> {
        let image = self.module.as_ref()?.image()?;
        Some((image, image.address_of(self.offset_of(address))?))
    }
}
