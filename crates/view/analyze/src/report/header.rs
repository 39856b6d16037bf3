//! The header's listing, in perf's words.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sysbeam_perfdata::features::{self, MemoryNode};
use sysbeam_perfdata::{Features, Metadata};

use super::{bpf, event_line};
use crate::text::{Escaped, NANOS, hex, joined, utc};

struct Listing<'a> {
    features: &'a Features,
    lines: Vec<String>,
    /// `-I`
    detailed: bool,
}

macro_rules! line {
    ($listing:expr, $($format:tt)*) => { $listing.lines.push(format!($($format)*)) };
}

pub(crate) fn print(
    metadata: &Metadata,
    path: &Path,
    detailed: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut listing =
        Listing { features: &metadata.features, lines: vec!["========".into()], detailed };
    listing.file(metadata, path);
    listing.machine();
    listing.lines.extend(metadata.events().iter().map(event_line::describe));
    listing.cpus();
    listing.events(metadata);
    listing.times_and_memory();
    listing.bpf();
    listing.rest();
    for line in &listing.lines {
        writeln!(out, "# {}", Escaped(line))?;
    }
    writeln!(out, "# ========\n#")
}

fn seconds(time: u64) -> String {
    format!("{}.{:06}", time / NANOS, time % NANOS / 1000)
}

fn pairs(pairs: &[(String, String)]) -> String {
    if pairs.is_empty() {
        return "not available".into();
    }
    joined(pairs.iter().map(|(name, value)| format!("{name}={value}")), ", ")
}

/// Such as `0-23,32-199`.
fn block_list(node: &MemoryNode) -> String {
    let all = 0..64 * node.blocks.len();
    let blocks: Vec<_> = all.filter(|bit| node.blocks[bit / 64] >> (bit % 64) & 1 == 1).collect();
    let runs = blocks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        one => joined(one, ""),
    });
    joined(runs, ",")
}

impl Listing<'_> {
    /// Whether to list a long feature; if not, says how to.
    fn expands(&mut self, name: &str) -> bool {
        if !self.detailed {
            line!(self, "{name} info available, use -I to display");
        }
        self.detailed
    }

    fn file(&mut self, metadata: &Metadata, path: &Path) {
        let modified =
            path.metadata().ok().filter(|file| file.is_file()).map(|file| file.mtime() as u64);
        match (&self.features.clock, modified) {
            (Some(clock), _) => line!(self, "captured on    : {}Z", utc(clock.wall_time)),
            (None, Some(time)) => line!(
                self,
                "captured on    : {}Z (the file's time)",
                utc(time.saturating_mul(NANOS))
            ),
            (None, None) => {}
        }
        let data = metadata.sections.clone().unwrap_or_default().data;
        line!(self, "header version : 1");
        line!(self, "data offset    : {}", data.start);
        line!(self, "data size      : {}", data.end - data.start);
        line!(self, "feat offset    : {}", data.end);
    }

    fn machine(&mut self) {
        let features = self.features;
        let command = features
            .command_line
            .as_ref()
            .map(|words| words.iter().map(|word| word.clone() + " ").collect());
        for (name, value) in [
            ("hostname", &features.hostname),
            ("os release", &features.os_release),
            ("perf version", &features.version),
            ("arch", &features.arch),
            ("nrcpus online", &features.cpus.as_ref().map(|cpus| cpus.online.to_string())),
            ("nrcpus avail", &features.cpus.as_ref().map(|cpus| cpus.available.to_string())),
            ("cpudesc", &features.cpu_description),
            ("cpuid", &features.cpu_id),
            ("total memory", &features.total_memory.map(|size| format!("{size} kB"))),
            ("cmdline", &command),
        ] {
            self.lines.extend(value.as_ref().map(|value| format!("{name} : {value}")));
        }
    }

    fn cpus(&mut self) {
        if let Some(topology) = &self.features.cpu_topology
            && self.expands("CPU_TOPOLOGY")
        {
            for (name, lists) in [
                ("sockets", &topology.sockets),
                ("dies   ", &topology.dies),
                ("threads", &topology.threads),
            ] {
                self.lines.extend(lists.iter().map(|list| format!("sibling {name} : {list}")));
            }
            for (cpu, (core, socket)) in topology.places.iter().enumerate() {
                let die = topology.die_ids.get(cpu).map(|die| format!(" Die ID {},", *die as i32));
                let (core, die, socket) = (*core as i32, die.unwrap_or_default(), *socket as i32);
                line!(self, "CPU {cpu}: Core ID {core},{die} Socket ID {socket}");
            }
        }
        if let Some(nodes) = &self.features.numa_nodes
            && self.expands("NUMA_TOPOLOGY")
        {
            for node in nodes {
                line!(
                    self,
                    "node{} meminfo  : total = {} kB, free = {} kB",
                    node.number,
                    node.total,
                    node.free
                );
                line!(self, "node{} cpu list : {}", node.number, node.cpus);
            }
        }
    }

    fn events(&mut self, metadata: &Metadata) {
        let features = self.features;
        if features.present.contains(&features::BRANCH_STACK) {
            line!(self, "contains samples with branch stack");
        }
        if let Some(pmus) = &features.pmus {
            let list = joined(pmus.iter().map(|(number, name)| format!("{name} = {number}")), ", ");
            line!(self, "pmu mappings: {}", if pmus.is_empty() { "not available" } else { &list });
        }
        for group in features.groups.iter().flatten() {
            let members =
                metadata.events().iter().skip(group.leader as usize).take(group.members as usize);
            let name = if group.name == "{anon_group}" { "" } else { &group.name };
            line!(self, "group: {name}{{{}}}", joined(members.map(|event| &event.name), ","));
        }
        if features.present.contains(&features::AUXTRACE) {
            line!(self, "contains AUX area data (e.g. instruction trace)");
        }
        if features.present.contains(&features::STAT) {
            line!(self, "contains stat data");
        }
    }

    fn times_and_memory(&mut self) {
        if let Some(caches) = &self.features.caches
            && self.expands("CACHE")
        {
            line!(self, "CPU cache info:");
            for cache in &caches.caches {
                line!(
                    self,
                    " L{} {:15} {:>8} [{}]",
                    cache.level,
                    cache.kind,
                    cache.size,
                    cache.cpus
                );
            }
        }
        if let Some((first, last)) = self.features.sample_times {
            line!(self, "time of first sample : {}", seconds(first));
            line!(self, "time of last sample : {}", seconds(last));
            line!(self, "sample duration : {:10.3} ms", last.saturating_sub(first) as f64 / 1e6);
        }
        if let Some(memory) = &self.features.memory_topology
            && self.expands("MEM_TOPOLOGY")
        {
            line!(
                self,
                "memory nodes (nr {}, block size {:#x}):",
                memory.nodes.len(),
                memory.block_size
            );
            for node in &memory.nodes {
                let blocks: u64 = node.blocks.iter().map(|word| u64::from(word.count_ones())).sum();
                let size = blocks.saturating_mul(memory.block_size);
                let unit = (size.max(1).ilog2() / 10).min(3);
                let (size, unit) = (size >> (10 * unit), ['B', 'K', 'M', 'G'][unit as usize]);
                line!(self, " {:3} [{size}{unit}]: {}", node.number, block_list(node));
            }
        }
        if let Some(resolution) = self.features.clock_resolution {
            line!(self, "clockid frequency: {} MHz", 1000 / resolution.max(1));
        }
    }

    fn bpf(&mut self) {
        for program in &self.features.bpf_programs {
            let name = program.name(self.features.btf_of(program));
            let name = if name.is_empty() { "(no name)" } else { &name };
            let (kind, tag) = (bpf::program_type(program), hex(&program.tag()));
            line!(self, "bpf_prog_info of id {}: {name} type {kind} tag {tag}", program.id());
        }
        self.lines
            .extend(self.features.btfs.iter().map(|btf| format!("btf info of id {}", btf.id)));
    }

    fn since_perf_7(&mut self) {
        if let Some(all) = &self.features.scheduler_domains
            && self.expands("CPU_DOMAIN_INFO")
        {
            line!(self, "schedstat version : {}", all.version);
            for (cpu, domains) in &all.cpus {
                for domain in domains {
                    let name = domain.name.as_ref().map(|name| format!(" ({name})"));
                    let (number, name) = (domain.number, name.unwrap_or_default());
                    line!(self, "CPU {cpu}: scheduler domain {number}{name} : {}", domain.list);
                }
            }
        }
        if let Some((machine, flags)) = self.features.elf_machine {
            line!(self, "e_machine : {machine}");
            line!(self, "  e_flags : {flags}");
        }
        if let Some(size) = self.features.cache_line_size {
            line!(self, "cacheline size: {size}");
        }
    }

    fn rest(&mut self) {
        let features = self.features;
        if let Some(version) = features.directory_version {
            line!(self, "directory data version : {version}");
        }
        if let Some(how) = &features.compression {
            let method = if how.method == 1 { "Zstd" } else { "Unknown" };
            line!(self, "compressed : {method}, level = {}, ratio = {}", how.level, how.ratio);
        }
        if let Some(capabilities) = &features.cpu_capabilities {
            line!(self, "cpu pmu capabilities: {}", pairs(capabilities));
        }
        if let Some(clock) = &features.clock {
            let name = match clock.id {
                0 => "realtime",
                1 => "monotonic",
                4 => "monotonic_raw",
                7 => "boottime",
                11 => "tai",
                _ => "unknown",
            };
            let (date, micros) =
                (utc(clock.wall_time).replace('T', " "), clock.wall_time % NANOS / 1000);
            let (wall, own) = (
                seconds(clock.wall_time),
                format!("{}.{:09}", clock.time / NANOS, clock.time % NANOS),
            );
            line!(self, "clockid: {name} ({})", clock.id);
            line!(self, "reference time: {date}.{micros:06} = {wall} (TOD) = {own} ({name})");
        }
        if let Some(pmus) = &features.hybrid_cpus
            && self.expands("HYBRID_TOPOLOGY")
        {
            line!(self, "hybrid cpu system:");
            self.lines.extend(pmus.iter().map(|(name, cpus)| format!("{name} cpu list : {cpus}")));
        }
        for pmu in features.pmu_capabilities.iter().flatten() {
            line!(self, "{} pmu capabilities: {}", pmu.name, pairs(&pmu.capabilities));
        }
        self.since_perf_7();
        for file in features.build_ids.iter().filter(|_| self.detailed) {
            line!(self, "build id {} {}", hex(&file.id), String::from_utf8_lossy(&file.path));
        }
        // Those of perf 7 are missing only from a file that might have had them.
        let is_of_perf_7 = (features::CPU_DOMAIN_INFO..features::NAMES.len() as u64)
            .any(|number| features.present.contains(&number));
        let missing = (0..if is_of_perf_7 { u64::MAX } else { features::CPU_DOMAIN_INFO })
            .zip(features::NAMES)
            .skip(1)
            .filter(|(number, _)| !features.present.contains(number));
        line!(
            self,
            "missing features: {}",
            missing.map(|(_, name)| format!("{name} ")).collect::<String>()
        );
    }
}
