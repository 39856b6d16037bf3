//! The evidence for `--why`. `causes.h` sends it; the live source makes causes of it.

use libbpf_rs::OpenObject;
use sysbeam_text::Error;

use crate::loader::loaded::want_programs;
use crate::loader::offsets::{self, KernelLayout};
use crate::loader::sites::{REFUSAL_PROGRAMS, has_tracepoint, tracepoint_types};

pub mod evidence;

const WAIT_PROGRAMS: [&str; 5] =
    ["sysbeam_waits", "sysbeam_waking", "sysbeam_softirq", "sysbeam_timer", "sysbeam_timed"];

/// The programs cost every process on the machine, so they load only if causes are asked for.
pub(crate) fn prepare(object: &mut OpenObject, kernel: &KernelLayout, finds_causes: bool) {
    for program in REFUSAL_PROGRAMS {
        let is_wanted = finds_causes && has_tracepoint(program, &kernel.tracepoints);
        want_programs(object, &[program], is_wanted);
    }
    want_programs(object, &WAIT_PROGRAMS, finds_causes);
}

/// Whether the kernel has a tracepoint for its tests of capabilities.
pub fn sees_capabilities() -> bool {
    static ANSWER: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        let kernel = offsets::read(&["btf_trace_cap_capable".into()]);
        kernel.is_ok_and(|kernel| kernel.tracepoints != [0])
    });
    *ANSWER
}

/// `interrupts.h` asks the same.
fn can_tell_interrupts(kernel: &KernelLayout) -> bool {
    let by_cpu = ["cpu_preempt_count", "cpu_run_queue", "queue_of_cpu"];
    kernel.has_field("task_preempt_count") || by_cpu.iter().all(|name| kernel.has_field(name))
}

/// What `--why` cannot say here, each with the reason.
pub fn lacks() -> Result<Vec<&'static str>, Error> {
    let kernel = offsets::read(&tracepoint_types())?;
    let has_names = sysbeam_symbols::KernelSymbols::running().is_ok_and(|it| !it.is_empty());
    let checks = [
        (can_tell_interrupts(&kernel), "who woke a call (needs CONFIG_FAIR_GROUP_SCHED)"),
        (
            sees_capabilities(),
            "for certain which capability a call lacked (needs the tracepoint cap_capable)",
        ),
        (
            has_tracepoint("sysbeam_ll_file", &kernel.tracepoints),
            "that Landlock refused a call (needs the tracepoint landlock_deny_access_fs)",
        ),
        (has_names, "where a call waited (needs CAP_SYSLOG, and kernel.kptr_restrict below 2)"),
    ];
    Ok(checks.into_iter().filter(|(has, _)| !has).map(|(_, what)| what).collect())
}
