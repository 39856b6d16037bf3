//! What scripts depend on that differs between architectures.

pub struct Machine {
    /// Where distributions keep `<asm/…>`, which clang does not search for the BPF target.
    pub headers: &'static str,
    /// The macro by which libbpf's headers lay out the registers.
    pub target_macro: &'static str,
    /// What the name of a call's entry point begins with.
    pub entry_point: &'static str,
    /// At a kprobe the instruction pointer is already past the breakpoint, of one byte.
    pub stops_past_breakpoint: bool,
    /// Whether `probe::fetch` knows its registers and calling convention.
    pub has_probe_arguments: bool,
}

#[cfg(target_arch = "x86_64")]
pub const MACHINE: Machine = Machine {
    headers: "/usr/include/x86_64-linux-gnu",
    target_macro: "__TARGET_ARCH_x86",
    entry_point: "__x64_sys_",
    stops_past_breakpoint: true,
    has_probe_arguments: true,
};

#[cfg(target_arch = "aarch64")]
pub const MACHINE: Machine = Machine {
    headers: "/usr/include/aarch64-linux-gnu",
    target_macro: "__TARGET_ARCH_arm64",
    entry_point: "__arm64_sys_",
    stops_past_breakpoint: false,
    has_probe_arguments: false,
};
