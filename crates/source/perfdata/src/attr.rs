//! `struct perf_event_attr`, with the constants of `<linux/perf_event.h>`.

use crate::wire::{Cursor, Wire, wire_structs};

macro_rules! bits {
    ($(#[$doc:meta])* $module:ident { $($name:ident = $bit:expr),* $(,)? }) => {
        $(#[$doc])*
        pub mod $module {
            $(pub const $name: u64 = 1 << $bit;)*
            /// Each bit with its name.
            pub const NAMES: &[(u64, &str)] = &[$(($name, stringify!($name))),*];
        }
    };
}

bits! {
    /// The bits of [`Attr::sample_type`].
    sample {
        IP = 0, TID = 1, TIME = 2, ADDR = 3, READ = 4, CALLCHAIN = 5, ID = 6, CPU = 7, PERIOD = 8,
        STREAM_ID = 9, RAW = 10, BRANCH_STACK = 11, REGS_USER = 12, STACK_USER = 13, WEIGHT = 14,
        DATA_SRC = 15, IDENTIFIER = 16, TRANSACTION = 17, REGS_INTR = 18, PHYS_ADDR = 19, AUX = 20,
        CGROUP = 21, DATA_PAGE_SIZE = 22, CODE_PAGE_SIZE = 23, WEIGHT_STRUCT = 24,
    }
}

bits! {
    /// The bits of [`Attr::read_format`].
    read { TOTAL_TIME_ENABLED = 0, TOTAL_TIME_RUNNING = 1, ID = 2, GROUP = 3, LOST = 4 }
}

bits! {
    /// The bits of [`Attr::flags`]. `PRECISE_IP` is the lower of two.
    flag {
        DISABLED = 0, INHERIT = 1, PINNED = 2, EXCLUSIVE = 3, EXCLUDE_USER = 4, EXCLUDE_KERNEL = 5,
        EXCLUDE_HV = 6, EXCLUDE_IDLE = 7, MMAP = 8, COMM = 9, FREQ = 10, INHERIT_STAT = 11,
        ENABLE_ON_EXEC = 12, TASK = 13, WATERMARK = 14, PRECISE_IP = 15, MMAP_DATA = 17,
        SAMPLE_ID_ALL = 18, EXCLUDE_HOST = 19, EXCLUDE_GUEST = 20, EXCLUDE_CALLCHAIN_KERNEL = 21,
        EXCLUDE_CALLCHAIN_USER = 22, MMAP2 = 23, COMM_EXEC = 24, USE_CLOCKID = 25,
        CONTEXT_SWITCH = 26, WRITE_BACKWARD = 27, NAMESPACES = 28, KSYMBOL = 29, BPF_EVENT = 30,
        AUX_OUTPUT = 31, CGROUP = 32, TEXT_POKE = 33, BUILD_ID = 34, INHERIT_THREAD = 35,
        REMOVE_ON_EXEC = 36, SIGTRAP = 37, DEFER_CALLCHAIN = 38, DEFER_OUTPUT = 39,
    }
}

/// The values of [`Attr::pmu`] that are the same on every machine.
pub mod pmu {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const RAW: u32 = 4;
}

/// The names of the hardware events, by `config`.
pub const HARDWARE_EVENTS: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];

/// The names of the software events, by `config`.
pub const SOFTWARE_EVENTS: [&str; 12] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
    "cgroup-switches",
];

wire_structs! {
    /// What an event counts, and what its records hold: the first 128 bytes, as Linux 5.13 has them.
    Attr {
        /// The kernel's `type`.
        pmu: u32,
        size: u32,
        config: u64,
        /// A frequency with [`flag::FREQ`].
        period: u64,
        sample_type: u64,
        read_format: u64,
        flags: u64,
        wakeup: u32,
        bp_type: u32,
        config1: u64,
        config2: u64,
        branch_sample_type: u64,
        sample_regs_user: u64,
        sample_stack_user: u32,
        clockid: u32,
        sample_regs_intr: u64,
        aux_watermark: u32,
        sample_max_stack: u16,
        reserved: u16,
        aux_sample_size: u32,
        aux_action: u32,
        sig_data: u64,
    }
}

impl Attr {
    /// The size that is written: the most that perf 6.1 accepts.
    pub const SIZE: usize = 128;
    /// The size of the first version.
    pub(crate) const LEAST_SIZE: usize = 64;

    /// Reads an attribute of any size.
    pub(crate) fn parse(bytes: &[u8], big_endian: bool) -> Attr {
        let mut whole = [0; Attr::SIZE];
        let known = bytes.len().min(Attr::SIZE);
        whole[..known].copy_from_slice(&bytes[..known]);
        let mut attr: Attr = Cursor::new(&whole, big_endian).get().unwrap_or_default();
        if big_endian {
            // Bit fields fill a word from its top there; within one, bits keep their order.
            let precise = attr.flags >> 47 & 3;
            let others = attr.flags.reverse_bits() & !(3 * flag::PRECISE_IP);
            attr.flags = others | (precise * flag::PRECISE_IP);
        }
        attr
    }

    /// The bytes that `perf_event_open` takes and files hold.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(Attr::SIZE);
        Attr { size: Attr::SIZE as u32, ..*self }.put(&mut bytes);
        bytes
    }

    /// Whether samples hold any of these [`sample`] parts.
    #[inline]
    pub fn samples(&self, parts: u64) -> bool {
        self.sample_type & parts != 0
    }

    /// Whether any of these [`flag`]s is set.
    #[inline]
    pub fn has(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }

    /// A name for an event that the recording does not name.
    pub(crate) fn generic_name(&self) -> String {
        let among = |names: &[&'static str]| names.get(usize::try_from(self.config).ok()?).copied();
        let known = match self.pmu {
            pmu::HARDWARE => among(&HARDWARE_EVENTS),
            pmu::SOFTWARE => among(&SOFTWARE_EVENTS),
            pmu::TRACEPOINT => return format!("tracepoint-{}", self.config),
            pmu::RAW => return format!("r{:x}", self.config),
            _ => None,
        };
        known.map_or_else(|| format!("type-{}/config={:#x}/", self.pmu, self.config), Into::into)
    }
}
