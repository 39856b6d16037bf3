//! Symbols sorted by address.

use std::sync::OnceLock;

use crate::demangle;

/// The symbol that holds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// Demangled. It comes from a file of the traced program, so it may hold control characters.
    pub name: &'a str,
    /// How far the address is past the symbol's start.
    pub offset: u64,
}

pub(crate) struct Entry {
    pub start: u64,
    pub end: u64,
    /// Of several names for one address, the lowest rank is kept.
    pub rank: u8,
    name: Box<str>,
    demangled: OnceLock<Box<str>>,
}

impl Entry {
    pub fn new(start: u64, end: u64, rank: u8, name: &str) -> Self {
        Self { start, end, rank, name: name.into(), demangled: OnceLock::new() }
    }

    pub fn symbol(&self, address: u64) -> Symbol<'_> {
        let name = self.demangled.get_or_init(|| demangle(&self.name).into());
        Symbol { name, offset: address - self.start }
    }

    fn preference(&self) -> (u64, u8, usize, usize) {
        let underscores = self.name.bytes().take_while(|&byte| byte == b'_').count();
        (self.start, self.rank, underscores, self.name.len())
    }
}

#[derive(Default)]
pub(crate) struct Table(Vec<Entry>);

impl Table {
    /// How many symbols may lie inside another, before an address, without hiding it.
    const NESTING: usize = 8;

    pub fn new(mut entries: Vec<Entry>) -> Self {
        entries.sort_by_key(Entry::preference);
        entries.dedup_by_key(|entry| entry.start);
        Self(entries)
    }

    pub fn find(&self, address: u64) -> Option<Symbol<'_>> {
        let before = &self.0[..self.0.partition_point(|entry| entry.start <= address)];
        let entry = before.iter().rev().take(Self::NESTING).find(|entry| address < entry.end)?;
        Some(entry.symbol(address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_between_symbols_has_no_name() {
        let table = Table::new(vec![
            Entry::new(0x40, 0x50, 0, "later"),
            Entry::new(0x10, 0x30, 0, "__libc_write"),
            Entry::new(0x10, 0x30, 0, "write"),
            Entry::new(0x18, 0x1c, 0, "inner"),
        ]);
        let find = |address| table.find(address).map(|symbol| (symbol.name, symbol.offset));
        assert_eq!(find(0x0f), None);
        assert_eq!(find(0x19), Some(("inner", 1)));
        assert_eq!(find(0x2f), Some(("write", 0x1f)));
        assert_eq!(find(0x30), None);
        assert_eq!(find(0x50), None);
    }
}
