//! The events that are not tracepoints.

use crate::uapi::*;

/// A software or hardware event with a fixed name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    pub name: &'static str,
    /// Another name for it, or `""`.
    pub alias: &'static str,
    /// `perf_event_attr.type`.
    pub kind: u32,
    /// `perf_event_attr.config`.
    pub config: u64,
}

const fn software(name: &'static str, alias: &'static str, config: u32) -> Counter {
    Counter { name, alias, kind: PERF_TYPE_SOFTWARE, config: config as u64 }
}

const fn hardware(name: &'static str, alias: &'static str, config: u32) -> Counter {
    Counter { name, alias, kind: PERF_TYPE_HARDWARE, config: config as u64 }
}

impl Counter {
    pub const MINOR_FAULTS: Self = software("minor-faults", "", PERF_COUNT_SW_PAGE_FAULTS_MIN);
    pub const MAJOR_FAULTS: Self = software("major-faults", "", PERF_COUNT_SW_PAGE_FAULTS_MAJ);

    /// Every counter. A machine may lack the hardware ones.
    pub const ALL: &[Self] = &[
        software("alignment-faults", "", PERF_COUNT_SW_ALIGNMENT_FAULTS),
        software("cgroup-switches", "", PERF_COUNT_SW_CGROUP_SWITCHES),
        software("context-switches", "cs", PERF_COUNT_SW_CONTEXT_SWITCHES),
        software("cpu-clock", "", PERF_COUNT_SW_CPU_CLOCK),
        software("cpu-migrations", "migrations", PERF_COUNT_SW_CPU_MIGRATIONS),
        software("emulation-faults", "", PERF_COUNT_SW_EMULATION_FAULTS),
        Self::MAJOR_FAULTS,
        Self::MINOR_FAULTS,
        software("page-faults", "faults", PERF_COUNT_SW_PAGE_FAULTS),
        software("task-clock", "", PERF_COUNT_SW_TASK_CLOCK),
        hardware("branch-misses", "", PERF_COUNT_HW_BRANCH_MISSES),
        hardware("branches", "branch-instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
        hardware("bus-cycles", "", PERF_COUNT_HW_BUS_CYCLES),
        hardware("cache-misses", "", PERF_COUNT_HW_CACHE_MISSES),
        hardware("cache-references", "", PERF_COUNT_HW_CACHE_REFERENCES),
        hardware("cycles", "cpu-cycles", PERF_COUNT_HW_CPU_CYCLES),
        hardware("instructions", "", PERF_COUNT_HW_INSTRUCTIONS),
        hardware("ref-cycles", "", PERF_COUNT_HW_REF_CPU_CYCLES),
        hardware("stalled-cycles-backend", "", PERF_COUNT_HW_STALLED_CYCLES_BACKEND),
        hardware("stalled-cycles-frontend", "", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND),
    ];

    /// The counter with this name or alias.
    pub fn named(name: &str) -> Option<Self> {
        let is_it = |counter: &&Self| counter.name == name || counter.alias == name;
        Self::ALL.iter().find(is_it).filter(|_| !name.is_empty()).copied()
    }

    /// Whether it needs a performance-monitoring unit, which virtual machines often lack.
    pub fn is_hardware(&self) -> bool {
        self.kind == PERF_TYPE_HARDWARE
    }

    /// Whether it counts too fast to take each occurrence, and must be sampled.
    pub fn needs_sampling(&self) -> bool {
        self.is_hardware() || self.name.ends_with("-clock")
    }
}
