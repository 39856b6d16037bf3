//! What programs are attached to: by links, perf events, cgroups and network devices.

mod cgroups;
mod links;
mod network;

use sysbeam_perfdata::features::{Attachment, BpfProgram};

use crate::state::{fdinfo, sys};

// `enum bpf_prog_type`: kprobe, tracepoint; sched_cls, xdp; those that cgroups take.
const PROBE_TYPES: [u32; 2] = [2, 5];
const NETWORK_TYPES: [u32; 2] = [3, 6];
const CGROUP_TYPES: [u32; 8] = [8, 9, 13, 15, 18, 23, 25, 29];

type Found = Vec<(u32, Attachment)>;

fn unlinked(program: u32, kind: &str, target: String) -> (u32, Attachment) {
    (program, Attachment { link_id: 0, kind: kind.into(), target })
}

/// The attachments of these programs, each with its program's id. Perf events are sought in
/// the processes `pids`, or with `None` in all.
pub fn attachments(programs: &[&BpfProgram], pids: Option<&[u32]>) -> Vec<(u32, Attachment)> {
    let any_of = |types: &[u32]| programs.iter().any(|program| types.contains(&program.kind()));
    let mut found = if programs.is_empty() { Vec::new() } else { links::all(programs) };
    let mut others = Vec::new();
    if any_of(&PROBE_TYPES) {
        others.extend(probes(&pids.map_or_else(|| fdinfo::numbered("/proc").collect(), Vec::from)));
    }
    if any_of(&CGROUP_TYPES) {
        others.extend(cgroups::all());
    }
    if any_of(&NETWORK_TYPES) {
        others.extend(network::all().unwrap_or_default());
    }
    others.retain(|(id, _)| programs.iter().any(|program| program.id() == *id));
    // These searches also meet what a link attached, and may describe it better.
    for (id, other) in others {
        let same = |(_, link): &&mut (u32, Attachment)| {
            let is_vague = link.link_id != 0 && link.target.is_empty();
            is_vague || (link.kind == other.kind && link.target == other.target)
        };
        match found.iter_mut().filter(|(program, _)| *program == id).find(same) {
            Some((_, link)) => *link = Attachment { link_id: link.link_id, ..other },
            None => found.push((id, other)),
        }
    }
    found
}

fn at_offset(name: &str, offset: u64) -> String {
    if offset == 0 { name.into() } else { format!("{name}+{offset:#x}") }
}

fn probes(pids: &[u32]) -> Found {
    let kinds = ["raw_tracepoint", "tracepoint", "kprobe", "kretprobe", "uprobe", "uretprobe"];
    let describe = |pid: u32, fd: i32| {
        let probe = sys::probe(pid, fd).ok()?;
        let target = match probe.name.is_empty() {
            true => format!("{:#x}", probe.address),
            false => at_offset(&probe.name, probe.offset),
        };
        Some(unlinked(probe.program, kinds.get(probe.kind as usize)?, target))
    };
    let events = |pid| fdinfo::descriptors(pid, |target| target == "anon_inode:[perf_event]");
    pids.iter()
        .flat_map(|&pid| events(pid).into_iter().filter_map(move |fd| describe(pid, fd)))
        .collect()
}
