//! Changing what a call does: strace's `-e inject`.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use sysbeam_abi::Abi;
use sysbeam_plan::Selection;

use super::requests::Tid;

/// Bytes to write where an argument points.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Poke {
    pub argument: usize,
    pub bytes: Vec<u8>,
}

/// Which of a thread's calls with one number are tampered with, counting from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occasions {
    pub first: u32,
    pub last: u32,
    pub step: u32,
}

impl Default for Occasions {
    fn default() -> Self {
        Occasions { first: 1, last: u32::MAX, step: 1 }
    }
}

impl Occasions {
    pub(super) fn include(self, count: u32) -> bool {
        (self.first..=self.last).contains(&count) && (count - self.first).is_multiple_of(self.step)
    }
}

/// What is done to a call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Injection {
    /// The call is not made, and gives this; a negated error number for a failure.
    pub result: Option<i64>,
    /// With a result, the harmless call that is made in its place.
    pub substitute: Option<String>,
    pub signal: Option<i32>,
    /// In nanoseconds.
    pub delay_enter: Option<u64>,
    pub delay_exit: Option<u64>,
    pub poke_enter: Vec<Poke>,
    pub poke_exit: Vec<Poke>,
    pub when: Occasions,
}

/// Says whether the call that this record enters is among those that the user's filters show.
pub type EntryTest = Rc<dyn Fn(&[u8]) -> bool>;

/// All the tampering of a trace.
#[derive(Clone, Default)]
pub struct Tampering {
    /// Of two that select one call, the later counts.
    pub injections: Vec<(Selection, Injection)>,
    pub only_if: Option<EntryTest>,
}

impl std::fmt::Debug for Tampering {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_list()
            .entries(self.injections.iter().map(|(_, injection)| injection))
            .finish()
    }
}

impl Tampering {
    pub(super) fn injection_for(&self, abi: Abi, number: i32) -> Option<usize> {
        self.injections.iter().rposition(|(calls, _)| calls.contains(abi, number.into()))
    }
}

/// Writes into the thread's memory, also where it is read-only. Returns whether anything was written.
pub(super) fn poke(tid: Tid, pokes: &[Poke], arguments: &[u64; 6]) -> bool {
    let write = |poke: &Poke| {
        let memory = File::options().write(true).open(format!("/proc/{}/mem", tid.0));
        memory.and_then(|memory| memory.write_all_at(&poke.bytes, arguments[poke.argument])).is_ok()
    };
    pokes.iter().filter(|poke| write(poke)).count() > 0
}
