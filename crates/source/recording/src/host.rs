//! Describes this machine for a recording's header.

use std::collections::BTreeSet;
use std::fs;
use std::str::FromStr;

use nix::time::{ClockId, clock_getres, clock_gettime};
use sysbeam_host::now;
use sysbeam_perfdata::features::*;
use sysbeam_perfdata::{Features, Mode};
use sysbeam_symbols::KernelSymbols;

const CPUS: &str = "/sys/devices/system/cpu";
const NODES: &str = "/sys/devices/system/node";
const PMUS: &str = "/sys/bus/event_source/devices";

fn nanos(time: nix::Result<nix::sys::time::TimeSpec>) -> u64 {
    time.map_or(0, |time| std::time::Duration::from(time).as_nanos() as u64)
}

/// Nanoseconds since boot, suspensions included, as BPF programs' load times are.
pub(crate) fn since_boot() -> u64 {
    nanos(clock_gettime(ClockId::CLOCK_BOOTTIME))
}

pub(crate) fn wall_time() -> u64 {
    nanos(clock_gettime(ClockId::CLOCK_REALTIME))
}

pub(crate) fn line(path: String) -> Option<String> {
    fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).trim_end_matches('\n').into())
}

fn number<T: FromStr>(path: String) -> Option<T> {
    line(path)?.parse().ok()
}

fn names(directory: &str) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.file_name().into_string().ok())
}

/// The numbers of a directory's entries such as `cpu3`.
fn numbered(directory: &str, prefix: &str) -> BTreeSet<u32> {
    names(directory).filter_map(|name| name.strip_prefix(prefix)?.parse().ok()).collect()
}

/// The value of the first `key: value` line whose key ends so.
fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(found, _)| found.trim_end().ends_with(key)).map(|(_, value)| value.trim())
}

fn kilobytes(meminfo: &str, key: &str) -> Option<u64> {
    value(meminfo, key)?.trim_end_matches(" kB").parse().ok()
}

pub(crate) fn features() -> Features {
    let (system, cpus) = (nix::sys::utsname::uname().ok(), numbered(CPUS, "cpu"));
    let text = |part: &std::ffi::OsStr| part.to_string_lossy().into_owned();
    let available = cpus.last().map_or(1, |last| last + 1);
    let online = sysbeam_perfevent::online_cpus().map_or(available, |cpus| cpus.len() as u32);
    let cpuinfo = line("/proc/cpuinfo".into()).unwrap_or_default();
    let x86_id = ["vendor_id", "cpu family", "model", "stepping"].map(|key| value(&cpuinfo, key));
    let x86_id = x86_id.into_iter().collect::<Option<Vec<_>>>().map(|parts| parts.join(","));
    let pmu = |name: String| Some((number(format!("{PMUS}/{name}/type"))?, name));
    let kernel = kernel_build_id().map(|id| BuildId {
        mode: Mode::Kernel,
        id,
        path: KernelSymbols::IMAGE.into(),
    });
    Features {
        hostname: system.map(|it| text(it.nodename())),
        os_release: system.map(|it| text(it.release())),
        arch: system.map(|it| text(it.machine())),
        version: Some(concat!("sysbeam ", env!("CARGO_PKG_VERSION")).into()),
        cpus: Some(CpuCount { available, online }),
        cpu_description: value(&cpuinfo, "model name").map(Into::into),
        cpu_id: x86_id.or_else(|| line(format!("{CPUS}/cpu0/regs/identification/midr_el1"))),
        total_memory: line("/proc/meminfo".into()).and_then(|text| kilobytes(&text, "MemTotal")),
        cpu_topology: Some(cpu_topology(available)),
        numa_nodes: Some(
            numbered(NODES, "node").into_iter().filter_map(numa_node).collect::<Vec<_>>(),
        )
        .filter(|nodes| !nodes.is_empty()),
        pmus: Some(names(PMUS).filter_map(pmu).collect()),
        caches: Some(Caches { version: 1, caches: caches(&cpus) }),
        memory_topology: memory_topology(),
        clock_resolution: Some(nanos(clock_getres(ClockId::CLOCK_MONOTONIC))),
        clock: Some(Clock {
            version: 1,
            id: libc::CLOCK_MONOTONIC as u32,
            wall_time: wall_time(),
            time: now(),
        }),
        build_ids: kernel.into_iter().collect(),
        ..Features::default()
    }
}

fn cpu_topology(cpus: u32) -> CpuTopology {
    let path = |cpu: u32, name: &str| format!("{CPUS}/cpu{cpu}/topology/{name}");
    let lists = |name: &str| {
        let mut seen = BTreeSet::new();
        (0..cpus)
            .filter_map(|cpu| line(path(cpu, name)))
            .filter(|list| seen.insert(list.clone()))
            .collect()
    };
    let id = |cpu, name| number(path(cpu, name)).unwrap_or(u32::MAX);
    CpuTopology {
        sockets: lists("core_siblings_list"),
        threads: lists("thread_siblings_list"),
        places: (0..cpus).map(|cpu| (id(cpu, "core_id"), id(cpu, "physical_package_id"))).collect(),
        dies: lists("die_cpus_list"),
        die_ids: (0..cpus).map(|cpu| id(cpu, "die_id")).collect(),
    }
}

fn numa_node(number: u32) -> Option<NumaNode> {
    let meminfo = line(format!("{NODES}/node{number}/meminfo"))?;
    let (total, free) = (kilobytes(&meminfo, "MemTotal")?, kilobytes(&meminfo, "MemFree")?);
    Some(NumaNode { number, total, free, cpus: line(format!("{NODES}/node{number}/cpulist"))? })
}

fn caches(cpus: &BTreeSet<u32>) -> Vec<Cache> {
    let (mut caches, mut seen) = (Vec::<Cache>::new(), BTreeSet::new());
    for cpu in cpus {
        for index in numbered(&format!("{CPUS}/cpu{cpu}/cache"), "index") {
            let path = |name: &str| format!("{CPUS}/cpu{cpu}/cache/index{index}/{name}");
            let (text, count) = (
                |name| line(path(name)).unwrap_or_default(),
                |name| number(path(name)).unwrap_or(0),
            );
            let cpus = text("shared_cpu_list");
            if seen.insert((index, cpus.clone())) {
                caches.push(Cache {
                    level: count("level"),
                    line_size: count("coherency_line_size"),
                    sets: count("number_of_sets"),
                    ways: count("ways_of_associativity"),
                    kind: text("type"),
                    size: text("size"),
                    cpus,
                });
            }
        }
    }
    caches.sort_by_key(|cache| cache.level);
    caches
}

fn memory_topology() -> Option<MemoryTopology> {
    let block_size = line("/sys/devices/system/memory/block_size_bytes".into())?;
    let node = |number: u32| {
        let present = numbered(&format!("{NODES}/node{number}"), "memory");
        let mut blocks = vec![0; *present.last()? as usize / 64 + 1];
        present.iter().for_each(|block| blocks[*block as usize / 64] |= 1 << (block % 64));
        Some(MemoryNode { number: number.into(), blocks })
    };
    let nodes = numbered(NODES, "node").into_iter().filter_map(node).collect();
    Some(MemoryTopology { block_size: u64::from_str_radix(&block_size, 16).ok()?, nodes })
}

fn kernel_build_id() -> Option<Vec<u8>> {
    const NT_GNU_BUILD_ID: usize = 3;
    let notes = fs::read("/sys/kernel/notes").ok()?;
    let mut rest = &notes[..];
    loop {
        let word = |at: usize| Some(u32::from_ne_bytes(*rest.get(at..)?.first_chunk()?) as usize);
        let (name_size, size, kind) = (word(0)?, word(4)?, word(8)?);
        let (name, body) = rest[12..].split_at_checked(name_size.next_multiple_of(4))?;
        if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return body.get(..size).map(Into::into);
        }
        rest = body.get(size.next_multiple_of(4)..)?;
    }
}
