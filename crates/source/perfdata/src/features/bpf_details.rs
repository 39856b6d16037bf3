//! The BPF state that sysbeam saves beyond perf.

use crate::wire::wire_structs;

wire_structs! {
    /// The BPF state that perf does not save.
    BpfDetails {
        /// When the machine booted, in nanoseconds since the epoch.
        boot_time: u64,
        /// By id.
        programs: Vec<ProgramDetails>,
        /// By id.
        maps: Vec<BpfMap>,
    }

    /// More of one program.
    ProgramDetails {
        id: u32,
        /// Bytes of kernel memory.
        memlock: u64,
        /// Nanoseconds from boot to its unloading; 0 if that was not seen.
        unload_time: u64,
        attachments: Vec<Attachment>,
    }

    /// Something that a program was attached to.
    Attachment {
        /// 0 if it was attached without a link.
        link_id: u32,
        /// Such as `raw_tracepoint`, `kprobe` or `cgroup`.
        kind: String,
        /// Such as the tracepoint, the function or the cgroup.
        target: String,
    }

    /// The definition of a map.
    BpfMap {
        id: u32,
        /// Its `enum bpf_map_type`.
        kind: u32,
        key_size: u32,
        value_size: u32,
        max_entries: u32,
        flags: u32,
        name: String,
    }
}
