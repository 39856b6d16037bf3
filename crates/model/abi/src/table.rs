//! The calls of one ABI, by number and by name.

use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;

use crate::{Abi, Call, Set, Type, parse};

/// Everything that is described for one ABI.
pub struct Table {
    pub(crate) by_number: Vec<Option<&'static Call>>,
    pub(crate) unknown: &'static Call,
    pub(crate) types: FxHashMap<&'static str, &'static Type>,
    pub(crate) sets: FxHashMap<&'static str, &'static Set>,
    pub(crate) constants: FxHashMap<&'static str, u64>,
    /// Goes on with the types that are parsed later.
    pub(crate) parser: Mutex<parse::Parser>,
}

static TABLES: [OnceLock<Table>; Abi::ALL.len()] = [const { OnceLock::new() }; Abi::ALL.len()];

pub(crate) fn is_parsed(abi: Abi) -> bool {
    TABLES[abi as usize].get().is_some()
}

#[inline]
pub(crate) fn of(abi: Abi) -> &'static Table {
    TABLES[abi as usize].get_or_init(|| {
        // The descriptions are part of the binary, and every test parses them.
        parse::table(abi).unwrap_or_else(|error| panic!("{} description: {error}", abi.name()))
    })
}

impl Table {
    /// The call with this number.
    pub fn call(&self, number: i64) -> Option<&'static Call> {
        *self.by_number.get(usize::try_from(number).ok()?)?
    }

    /// What stands in for a number that has no call: six arguments in hexadecimal.
    pub fn unknown_call(&self) -> &'static Call {
        self.unknown
    }

    /// Every call that has a number in the kernel, by rising number.
    pub fn calls(&self) -> impl Iterator<Item = &'static Call> {
        self.all_calls().filter(|call| call.is_direct())
    }

    /// The same, and then the requests of io_uring.
    pub fn calls_and_requests(&self) -> impl Iterator<Item = &'static Call> {
        self.all_calls().filter(|call| call.inner.is_none())
    }

    /// The same, and then the calls inside multiplexers.
    pub fn all_calls(&self) -> impl Iterator<Item = &'static Call> {
        self.by_number.iter().flatten().copied()
    }

    /// The call with this name.
    pub fn call_named(&self, name: &str) -> Option<&'static Call> {
        self.calls().find(|call| call.name == name)
    }

    /// A `struct`, or a `type` without parameters that refers to no argument.
    pub fn type_named(&self, name: &str) -> Option<&'static Type> {
        self.types.get(name).copied()
    }

    /// An `enum` or `flags` set.
    pub fn set(&self, name: &str) -> Option<&'static Set> {
        self.sets.get(name).copied()
    }

    /// A constant that some description mentions.
    pub fn constant(&self, name: &str) -> Option<u64> {
        self.constants.get(name).copied()
    }
}
