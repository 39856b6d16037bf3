//! The settings that are fixed when the programs are loaded.

use std::os::unix::fs::MetadataExt;

use sysbeam_abi::Abi;
use sysbeam_plan::Surplus;
use zerocopy::FromZeros;

use super::mapped::page_size;
use super::offsets::KernelLayout;
use super::preemption::HookKind;
use super::settings::Settings;
use crate::Error;
use crate::Failing;
use crate::layout::*;

fn unmapped_uid() -> u64 {
    const KERNELS_DEFAULT: u64 = 65534;
    let setting = std::fs::read_to_string("/proc/sys/kernel/overflowuid").unwrap_or_default();
    setting.trim().parse().unwrap_or(KERNELS_DEFAULT)
}

pub fn build(settings: &Settings, kernel: &KernelLayout, hooks: HookKind) -> Result<Config, Error> {
    let (target, ring) = (settings.target, settings.ring);
    // Scripts are on classic tracepoints on every kernel.
    let may_skip = kernel.is_preemptible
        || hooks == HookKind::Classic
        || settings.has_extension
        || settings.drops.is_some();
    let surplus = settings.sieve.defers_entries().then_some(settings.sieve.surplus);
    let switches = [
        (kernel.is_preemptible, CONFIG_PREEMPTIBLE),
        (may_skip, CONFIG_MAY_SKIP),
        (settings.drops.is_some(), CONFIG_DROPS_RUNS),
        (settings.sieve.defers_entries(), CONFIG_DEFERS_ENTRIES),
        (surplus == Some(Surplus::Harmless), CONFIG_MAY_OVERSEND),
        (surplus == Some(Surplus::Withdrawn), CONFIG_WITHDRAWS),
        (target.tests_every_task(), CONFIG_EVERY_TASK),
        (!target.programs.is_empty(), CONFIG_BY_PROGRAM),
        (target.inherit, CONFIG_INHERIT),
        (settings.lossless, CONFIG_LOSSLESS),
        (target.detaches_at_exec, CONFIG_DETACH_AT_EXEC),
        (settings.reads_file_states, CONFIG_FILE_STATES),
        (settings.finds_causes, CONFIG_WHY),
        (target.user.is_some(), CONFIG_BY_USER),
        (!target.services.is_empty(), CONFIG_BY_CGROUP),
        (target.cpus.is_some(), CONFIG_BY_CPU),
    ];
    let mut config = Config {
        flags: switches
            .into_iter()
            .filter(|(is_on, _)| *is_on)
            .fold(0, |flags, (_, flag)| flags | flag),
        uid: target.user.unwrap_or(0),
        pid_namespace: std::fs::metadata("/proc/self/ns/pid")
            .failing_to("identify the PID namespace")?
            .ino() as u32,
        word_type: kernel.cast.map_or(0, |(_, word_type)| word_type),
        page_size: page_size() as u64,
        cpu_count: libbpf_rs::num_possible_cpus().unwrap_or(1) as u32,
        ring_count: ring.count,
        unmapped_uid: unmapped_uid(),
        drop_one_in: settings.drops.map_or(0, |drops| drops.one_in),
        drop_seed: settings.drops.map_or(0, |drops| drops.seed),
        wake_interval: ring.wake_interval,
        lane_size: ring.lanes.size.into(),
        call_budget: ring.size / 4,
        native_abi: Abi::HOST[0] as u32,
        compat_abi: Abi::HOST[Abi::HOST.len() - 1] as u32,
        ..Config::new_zeroed()
    };
    for &cpu in
        target.cpus.iter().flat_map(|cpus| &cpus.0).filter(|&&cpu| (cpu as usize) < MAX_CPUS)
    {
        config.cpus[cpu as usize / 64] |= 1 << (cpu % 64);
    }
    Ok(config)
}
