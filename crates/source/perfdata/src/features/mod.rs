//! The header's features: what a recording says of its machine and of itself.

mod bpf;
mod bpf_details;
mod bpf_queries;
mod btf;
mod build_id;
mod machine;
mod tracing;

use std::collections::BTreeSet;

pub use bpf::{BpfProgram, ProgramArray, SourceLine};
pub use bpf_details::{Attachment, BpfDetails, BpfMap, ProgramDetails};
pub use bpf_queries::BpfQueries;
pub use btf::Btf;
pub use build_id::BuildId;
pub use machine::*;
pub use tracing::TracingData;

use crate::wire::{Cursor, Wire};

/// Perf's names for the features, by number.
pub const NAMES: [&str; 35] = [
    "RESERVED",
    "TRACING_DATA",
    "BUILD_ID",
    "HOSTNAME",
    "OSRELEASE",
    "VERSION",
    "ARCH",
    "NRCPUS",
    "CPUDESC",
    "CPUID",
    "TOTAL_MEM",
    "CMDLINE",
    "EVENT_DESC",
    "CPU_TOPOLOGY",
    "NUMA_TOPOLOGY",
    "BRANCH_STACK",
    "PMU_MAPPINGS",
    "GROUP_DESC",
    "AUXTRACE",
    "STAT",
    "CACHE",
    "SAMPLE_TIME",
    "MEM_TOPOLOGY",
    "CLOCKID",
    "DIR_FORMAT",
    "BPF_PROG_INFO",
    "BPF_BTF",
    "COMPRESSED",
    "CPU_PMU_CAPS",
    "CLOCK_DATA",
    "HYBRID_TOPOLOGY",
    "PMU_CAPS",
    "CPU_DOMAIN_INFO",
    "E_MACHINE",
    "CLN_SIZE",
];

pub(crate) const TRACING_DATA: u64 = 1;
pub(crate) const BUILD_ID: u64 = 2;
pub(crate) const HOSTNAME: u64 = 3;
pub(crate) const EVENT_DESC: u64 = 12;
const CPU_TOPOLOGY: u64 = 13;
/// Samples hold branch stacks.
pub const BRANCH_STACK: u64 = 15;
/// There is an AUX area, such as an instruction trace.
pub const AUXTRACE: u64 = 18;
/// `perf stat record` wrote the file.
pub const STAT: u64 = 19;
const BPF_PROG_INFO: u64 = 25;
const BPF_BTF: u64 = 26;
/// The first that perf 6 does not know.
pub const CPU_DOMAIN_INFO: u64 = 32;
/// Numbers from here on are sysbeam's; they do not fit perf's bitmap.
pub(crate) const FIRST_OWN: u64 = 256;
const BPF_DETAILS: u64 = 256;

macro_rules! features {
    ($($(#[$doc:meta])* $number:pat = $field:ident: $type:ty,)*) => {
        /// The features of a recording.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Features {
            $($(#[$doc])* pub $field: Option<$type>,)*
            pub cpu_topology: Option<CpuTopology>,
            pub build_ids: Vec<BuildId>,
            /// By id.
            pub bpf_programs: Vec<BpfProgram>,
            /// By id.
            pub btfs: Vec<Btf>,
            /// What sysbeam saves beyond perf.
            pub bpf_details: Option<BpfDetails>,
            /// The numbers of those that were read, known or not.
            pub present: BTreeSet<u64>,
        }

        impl Features {
            fn read_plain(&mut self, number: u64, mut body: Cursor<'_>) -> Option<()> {
                match number {
                    $($number => self.$field = Some(body.get()?),)*
                    _ => {}
                }
                Some(())
            }

            fn put_plain(&self, number: u64, out: &mut Vec<u8>) -> Option<()> {
                match number {
                    $($number => self.$field.as_ref().map(|value| value.put(out)),)*
                    _ => None,
                }
            }
        }
    };
}

features! {
    TRACING_DATA = tracing: TracingData,
    HOSTNAME = hostname: String,
    4 = os_release: String,
    /// Of the tool that recorded.
    5 = version: String,
    6 = arch: String,
    7 = cpus: CpuCount,
    8 = cpu_description: String,
    9 = cpu_id: String,
    /// In kilobytes.
    10 = total_memory: u64,
    11 = command_line: Vec<String>,
    14 = numa_nodes: Vec<NumaNode>,
    /// Each PMU's number and name.
    16 = pmus: Vec<(u32, String)>,
    17 = groups: Vec<Group>,
    20 = caches: Caches,
    /// Of the first and the last sample.
    21 = sample_times: (u64, u64),
    22 = memory_topology: MemoryTopology,
    /// In nanoseconds.
    23 = clock_resolution: u64,
    /// The samples are in other files of a directory.
    24 = directory_version: u64,
    27 = compression: Compression,
    28 = cpu_capabilities: Vec<(String, String)>,
    29 = clock: Clock,
    /// Each PMU's name and CPUs.
    30 = hybrid_cpus: Vec<(String, String)>,
    31 = pmu_capabilities: Vec<PmuCapabilities>,
    CPU_DOMAIN_INFO = scheduler_domains: SchedulerDomains,
    /// `e_machine` and `e_flags`, as in an ELF header.
    33 = elf_machine: (u32, u32),
    /// In bytes.
    34 = cache_line_size: u32,
    /// The kernel's symbols that samples fell in, as lines of kallsyms.
    257 = kernel_symbols: String,
}

const LAST_OWN: u64 = 257;

/// Whether this version can read the feature.
pub fn is_known(number: u64) -> bool {
    (1..NAMES.len() as u64).contains(&number) || (FIRST_OWN..=LAST_OWN).contains(&number)
}

/// Inserts into a list that is sorted by id, in place of any item of the same id.
fn upsert<T>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>, id: impl Fn(&T) -> u32) {
    for item in items {
        match list.binary_search_by_key(&id(&item), &id) {
            Ok(index) => list[index] = item,
            Err(index) => list.insert(index, item),
        }
    }
}

impl Features {
    /// Takes in one feature. Those of BPF and the build ids add to what is known.
    pub(crate) fn read(&mut self, number: u64, mut body: Cursor<'_>) -> Option<()> {
        match number {
            BUILD_ID => {
                while !body.rest.is_empty() {
                    self.build_ids.push(body.get()?);
                }
            }
            CPU_TOPOLOGY => {
                let cpus = self.cpus.as_ref().map_or(0, |cpus| cpus.available);
                self.cpu_topology = Some(CpuTopology::parse(body, cpus)?);
            }
            BPF_PROG_INFO => self.add_bpf(body.get()?, Vec::new(), None),
            BPF_BTF => self.add_bpf(Vec::new(), body.get()?, None),
            BPF_DETAILS => self.add_bpf(Vec::new(), Vec::new(), Some(body.get()?)),
            _ => self.read_plain(number, body)?,
        }
        self.present.insert(number);
        Some(())
    }

    /// Adds BPF state; what has the id of something known replaces it.
    pub fn add_bpf(
        &mut self,
        programs: Vec<BpfProgram>,
        btfs: Vec<Btf>,
        details: Option<BpfDetails>,
    ) {
        upsert(&mut self.bpf_programs, programs, BpfProgram::id);
        upsert(&mut self.btfs, btfs, |btf| btf.id);
        if let Some(new) = details {
            let known = self.bpf_details.get_or_insert_default();
            known.boot_time = new.boot_time;
            upsert(&mut known.programs, new.programs, |program| program.id);
            upsert(&mut known.maps, new.maps, |map| map.id);
        }
    }

    /// The BTF of a program, if it was saved.
    pub fn btf_of(&self, program: &BpfProgram) -> Option<&Btf> {
        let index = self.btfs.binary_search_by_key(&program.btf_id(), |btf| btf.id);
        index.ok().map(|index| &self.btfs[index])
    }

    /// The number and body of each feature that has a value, ascending.
    pub(crate) fn encode(&self) -> Vec<(u64, Vec<u8>)> {
        let encode = |number| {
            let mut body = Vec::new();
            match number {
                BUILD_ID => self.build_ids.iter().for_each(|id| id.put(&mut body)),
                CPU_TOPOLOGY => self.cpu_topology.as_ref()?.put(&mut body),
                BPF_PROG_INFO if !self.bpf_programs.is_empty() => self.bpf_programs.put(&mut body),
                BPF_BTF if !self.btfs.is_empty() => self.btfs.put(&mut body),
                BPF_DETAILS => self.bpf_details.as_ref()?.put(&mut body),
                _ => self.put_plain(number, &mut body)?,
            }
            (!body.is_empty()).then_some((number, body))
        };
        (1..=LAST_OWN).filter_map(encode).collect()
    }
}
