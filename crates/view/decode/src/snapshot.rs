//! What was captured of a program at one moment: pieces of memory, and descriptors' names.

use std::cell::Cell;
use std::sync::Arc;

use sysbeam_text::Put;

use crate::{Descriptor, State};

/// A buffer larger than this is given back once its call is over.
const KEPT_CAPACITY: usize = 16 * 1024;
const INTERFACE_NAME_SIZE: usize = 16;

#[derive(Clone, Copy, Debug)]
struct Region {
    address: u64,
    start: usize,
    length: usize,
}

impl Region {
    fn end(&self) -> u64 {
        self.address.saturating_add(self.length as u64)
    }
}

/// Regions in the order of their addresses, each with the furthest end up to it.
struct ByAddress(Vec<(Region, u64)>);

impl ByAddress {
    fn of(regions: &[Region]) -> ByAddress {
        let mut sorted = regions.to_vec();
        sorted.sort_unstable_by_key(|it| it.address);
        let with_reach = |reach: &mut u64, region: Region| {
            *reach = region.end().max(*reach);
            Some((region, *reach))
        };
        ByAddress(sorted.into_iter().scan(0, with_reach).collect())
    }

    fn overlapping(&self, other: &Region) -> impl Iterator<Item = &Region> {
        let first = self.0.partition_point(|(_, reach)| *reach <= other.address);
        let near = self.0[first..].iter().map(|(region, _)| region);
        near.take_while(|it| it.address < other.end()).filter(|it| it.end() > other.address)
    }
}

/// Sparse memory and descriptors. It is reused from call to call, so it rarely allocates.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    bytes: Vec<u8>,
    regions: Vec<Region>,
    descriptors: Vec<(i32, Arc<Descriptor>)>,
    /// Names of network interfaces by index, padded with NULs.
    interfaces: Vec<(u32, [u8; INTERFACE_NAME_SIZE])>,
    /// The kinds and inodes of the namespaces that the call has entered.
    pub namespaces: Vec<(Vec<u8>, u64)>,
    /// The regions read last. A walk returns to the arrays that it is in, and otherwise goes on
    /// in about the order of capture.
    recent: Cell<[usize; 4]>,
}

impl Snapshot {
    #[inline]
    pub(crate) fn clear(&mut self) {
        if self.bytes.capacity() > KEPT_CAPACITY {
            (self.bytes, self.regions) = Default::default();
        }
        self.bytes.clear();
        self.regions.clear();
        self.descriptors.clear();
        self.interfaces.clear();
        self.namespaces.clear();
        self.recent.take();
    }

    /// Adds memory. With `continues`, it lengthens the last piece if it follows on from it.
    pub(crate) fn add_memory(&mut self, address: u64, bytes: &[u8], continues: bool) {
        match self.regions.last_mut() {
            Some(last) if continues && last.address.wrapping_add(last.length as u64) == address => {
                last.length += bytes.len();
            }
            _ => {
                self.regions.push(Region { address, start: self.bytes.len(), length: bytes.len() })
            }
        }
        self.bytes.put_short(bytes);
    }

    #[inline]
    pub(crate) fn piece_count(&self) -> usize {
        self.regions.len()
    }

    /// Corrects the pieces from `first` on, which an entry got only at its exit. What the entry
    /// had of them is the truth, and one that is among the call's outputs has been written over.
    #[cold]
    pub(crate) fn correct_late_pieces(&mut self, first: usize, at_exit: &Snapshot) {
        let late = self.regions.split_off(first);
        let Some(start) = late.first().map(|it| it.start) else { return };
        let bytes = self.bytes.split_off(start);
        let (early, written) = (ByAddress::of(&self.regions), ByAddress::of(&at_exit.regions));
        for piece in late.iter().filter(|piece| written.overlapping(piece).next().is_none()) {
            let start = self.bytes.len();
            self.add_memory(
                piece.address,
                &bytes[piece.start - late[0].start..][..piece.length],
                false,
            );
            for known in early.overlapping(piece) {
                let from = known.address.max(piece.address);
                let source = known.start + (from - known.address) as usize;
                let length = (known.end().min(piece.end()) - from) as usize;
                self.bytes
                    .copy_within(source..source + length, start + (from - piece.address) as usize);
            }
        }
    }

    pub(crate) fn add_descriptor(&mut self, number: i32, descriptor: Arc<Descriptor>) {
        self.descriptors.push((number, descriptor));
    }

    #[cold]
    pub(crate) fn add_interface(&mut self, index: u32, name: &[u8]) {
        let mut padded = [0; INTERFACE_NAME_SIZE];
        if let Some(room) = padded.get_mut(..name.len()) {
            room.copy_from_slice(name);
            self.interfaces.push((index, padded));
        }
    }

    /// The name of the network interface with this index.
    pub(crate) fn interface(&self, index: u32) -> Option<&[u8]> {
        let (_, name) = self.interfaces.iter().find(|(known, _)| *known == index)?;
        Some(sysbeam_stream::until_nul(name))
    }

    /// Adds to the descriptor that was named last, if it has this number.
    pub(crate) fn set_state(&mut self, number: i32, state: Option<State>) {
        if let Some((_, descriptor)) = self.descriptors.last_mut().filter(|last| last.0 == number) {
            Arc::make_mut(descriptor).state = state;
        }
    }

    /// The first piece from `address` that satisfies `is_enough`, or else the longest.
    #[inline]
    fn search(&self, address: u64, is_enough: impl Fn(&[u8]) -> bool) -> &[u8] {
        let [only] = &self.regions[..] else { return self.search_all(address, is_enough) };
        self.bytes.get(address.wrapping_sub(only.address) as usize..).unwrap_or_default()
    }

    #[inline(never)]
    fn search_all(&self, address: u64, is_enough: impl Fn(&[u8]) -> bool) -> &[u8] {
        let mut longest: &[u8] = &[];
        let mut recent = self.recent.get();
        let furthest = recent.into_iter().max().unwrap_or(0);
        for index in recent.into_iter().chain(furthest..self.regions.len()).chain(0..furthest) {
            let Some(region) = self.regions.get(index) else { break };
            let offset = address.wrapping_sub(region.address);
            if offset < region.length as u64 {
                let bytes =
                    &self.bytes[region.start + offset as usize..region.start + region.length];
                if is_enough(bytes) {
                    let at =
                        recent.iter().position(|&known| known == index).unwrap_or(recent.len() - 1);
                    recent[..=at].rotate_right(1);
                    recent[0] = index;
                    self.recent.set(recent);
                    return bytes;
                }
                longest = if bytes.len() > longest.len() { bytes } else { longest };
            }
        }
        longest
    }

    /// Up to `length` bytes at `address`: fewer where no more were captured.
    #[inline]
    pub fn read(&self, address: u64, length: u64) -> &[u8] {
        let bytes = self.search(address, |bytes| bytes.len() as u64 >= length);
        &bytes[..length.min(bytes.len() as u64) as usize]
    }

    /// Up to `limit` bytes of the string at `address`, and whether it goes on.
    pub fn string(&self, address: u64, limit: u64) -> Option<(&[u8], bool)> {
        let bytes = self.search(address, |bytes| bytes.len() as u64 > limit || bytes.contains(&0));
        let text = sysbeam_stream::until_nul(bytes);
        let shown = &text[..limit.min(text.len() as u64) as usize];
        (!bytes.is_empty()).then_some((shown, bytes.get(shown.len()) != Some(&0)))
    }

    /// Each piece of memory, with its address.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.regions.iter().map(|it| (it.address, &self.bytes[it.start..][..it.length]))
    }

    /// Where the program had the byte that lies at `place` in our memory, if it is one of these.
    pub(crate) fn address_of(&self, place: usize) -> Option<u64> {
        let offset = place.wrapping_sub(self.bytes.as_ptr().addr());
        let region =
            self.regions[..self.regions.partition_point(|it| it.start <= offset)].last()?;
        let within = offset - region.start;
        (within < region.length).then(|| region.address.wrapping_add(within as u64))
    }

    /// What the descriptor with this number was; `AT_FDCWD` is the working directory.
    pub fn descriptor(&self, number: i32) -> Option<&Descriptor> {
        self.descriptors().find(|(known, _)| *known == number).map(|(_, descriptor)| descriptor)
    }

    /// Every descriptor that was named.
    pub fn descriptors(&self) -> impl Iterator<Item = (i32, &Descriptor)> {
        self.descriptors.iter().map(|(number, descriptor)| (*number, &**descriptor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_piece_neither_hides_what_the_entry_had_nor_stands_for_an_output() {
        let (mut at_entry, mut at_exit) = (Snapshot::default(), Snapshot::default());
        at_entry.add_memory(100, b"old", false);
        at_entry.add_memory(200, b"written", false);
        at_entry.add_memory(100, b"new and more", false);
        at_exit.add_memory(204, b"ten", false);
        at_entry.correct_late_pieces(1, &at_exit);
        assert_eq!(at_entry.read(100, 12), b"old and more");
        assert_eq!(at_entry.read(200, 4), b"");
    }
}
