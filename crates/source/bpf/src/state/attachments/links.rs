//! Links, as their `fdinfo` describes them; that way a new kind needs no new code.

use std::cell::LazyCell;
use std::fs;
use std::os::fd::AsRawFd;

use libbpf_rs::libbpf_sys as bpf;
use sysbeam_perfdata::features::{Attachment, BpfProgram, Btf};

use super::{Found, at_offset};
use crate::state::fdinfo::FdInfo;
use crate::state::sys;

/// The kernel's own BTF is the first that it registers.
const KERNEL_BTF: u32 = 1;

pub(super) fn all(programs: &[&BpfProgram]) -> Found {
    let kernel = LazyCell::new(|| Btf {
        id: KERNEL_BTF,
        data: fs::read("/sys/kernel/btf/vmlinux").unwrap_or_default(),
    });
    let describe = |link_id: u32| {
        let fd = sys::open(bpf::bpf_link_get_fd_by_id, link_id).ok()?;
        let info = FdInfo::read("self", fd.as_raw_fd());
        let id = info.number("prog_id")?;
        let program = programs.iter().find(|program| program.id() == id)?;
        let function = || {
            let in_kernel = program.attach_btf_object() == KERNEL_BTF;
            in_kernel.then(|| kernel.type_name(program.attach_btf_type()))?.map(crate::state::text)
        };
        let (kind, target) = match info.get("link_type")? {
            "perf" => perf_event(&info),
            "raw_tracepoint" => ("raw_tracepoint", info.get("tp_name")?.into()),
            "tracing" => ("tracing", function().unwrap_or_else(|| details(&info))),
            // The search of the cgroups, or of the devices, names these.
            kind @ ("cgroup" | "xdp") => (kind, String::new()),
            kind => (kind, details(&info)),
        };
        Some((id, Attachment { link_id, kind: kind.into(), target }))
    };
    sys::ids(bpf::bpf_link_get_next_id)
        .unwrap_or_default()
        .into_iter()
        .filter_map(describe)
        .collect()
}

/// Older kernels do not say which event it is.
fn perf_event(info: &FdInfo) -> (&str, String) {
    let offset = info
        .get("offset")
        .and_then(|text| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok());
    match (info.get("event_type"), info.get("tp_name").or(info.get("name"))) {
        (Some(kind), Some(name)) => (kind, at_offset(name, offset.unwrap_or(0))),
        _ => ("perf_event", details(info)),
    }
}

/// The lines that are particular to a kind of link.
fn details(info: &FdInfo) -> String {
    let own = info.pairs().skip_while(|(key, _)| *key != "prog_id").skip(1);
    let own = own.filter(|(key, _)| !key.contains("cookie") && !key.contains("missed")).take(8);
    own.map(|(key, value)| format!("{key} {value}")).collect::<Vec<_>>().join(" ")
}
