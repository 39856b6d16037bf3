//! Names for the kernel's addresses, read when first needed.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use sysbeam_symbols::KernelSymbols;
use sysbeam_tracefmt::tracefs::Tracefs;

#[derive(Default)]
pub struct KernelNames {
    symbols: OnceCell<KernelSymbols>,
    strings: OnceCell<FxHashMap<u64, String>>,
}

pub fn is_kernel_address(address: u64) -> bool {
    address >> 56 == 0xff
}

/// Whether the function is part of the tracing itself, and so on top of every kernel stack.
pub fn is_tracing(function: &str) -> bool {
    ["bpf_", "__bpf_", "perf_trace_", "do_perf_trace_", "perf_call_bpf_", "__traceiter_"]
        .iter()
        .any(|prefix| function.starts_with(prefix))
}

impl KernelNames {
    pub fn symbols(&self) -> &KernelSymbols {
        self.symbols.get_or_init(|| KernelSymbols::running().unwrap_or_default())
    }

    /// The constant at an address, if it is one that tracepoints point to.
    pub fn string(&self, address: u64) -> Option<&str> {
        let read = || {
            let list = Tracefs::open().and_then(|it| it.read("printk_formats")).unwrap_or_default();
            sysbeam_tracefmt::constant_strings(&list).collect()
        };
        self.strings.get_or_init(read).get(&address).map(String::as_str)
    }
}
