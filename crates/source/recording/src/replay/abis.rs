//! Which ABI each process of an imported recording calls in. Its samples do not say, but its
//! mappings do: only a 32-bit program has its vDSO below 4 GiB.

use rustc_hash::FxHashSet;
use sysbeam_abi::Abi;
use sysbeam_perfdata::Body;

/// Marks the calls of x32, whose programs have 32-bit addresses and no i386 numbers.
const X32_BIT: i32 = 1 << 30;

#[derive(Default)]
pub(super) struct Abis {
    pub native: Abi,
    /// The processes that run 32-bit programs.
    narrow: FxHashSet<u32>,
}

impl Abis {
    pub fn follow(&mut self, body: &Body<'_>) {
        let (pid, is_narrow) = match *body {
            Body::Mmap(mmap) if mmap.path == b"[vdso]" => (mmap.pid, mmap.start >> 32 == 0),
            Body::Comm { pid, exec: true, .. } => (pid, false),
            Body::Fork(task) => (task.pid, self.narrow.contains(&task.parent_pid)),
            _ => return,
        };
        _ = if is_narrow { self.narrow.insert(pid) } else { self.narrow.remove(&pid) };
    }

    /// Whether sysbeam has names for the calls of a process. For 32-bit Arm it has none.
    #[inline]
    pub fn has_names_for(&self, pid: u32) -> bool {
        self.native != Abi::Aarch64 || !self.narrow.contains(&pid)
    }

    /// The ABI of a call with this number.
    #[inline]
    pub fn of(&self, pid: u32, number: i32) -> Abi {
        let is_i386 = self.narrow.contains(&pid) && number < X32_BIT;
        if is_i386 { Abi::I386 } else { self.native }
    }
}
