//! Where each program is attached, other than those for the events that the user names.

use super::classic::Tracepoint;

#[derive(Clone, Copy)]
pub enum Way {
    /// To a raw tracepoint under a lock, where nothing preempts it.
    Raw,
    /// The same, with the arguments' types known to the verifier.
    Typed,
    /// To a raw or a classic tracepoint, as the kind of hook says.
    Either(Tracepoint),
    /// To a raw tracepoint, and with classic hooks to the classic one too. The two are skipped for
    /// different reasons, and the program acts only the first time.
    Both(Tracepoint),
    Walk {
        may_sleep: bool,
    },
    /// The loader runs it.
    Loader,
}

pub struct Site {
    pub program: &'static str,
    /// Its tracepoint, then what older kernels call it.
    pub names: &'static [&'static str],
    pub way: Way,
}

pub const ENTRY_PROGRAM: &str = "sysbeam_enter";
pub const EXIT_PROGRAM: &str = "sysbeam_exit";
/// They note what the kernel refuses. Many kernels lack some of their tracepoints.
pub const REFUSAL_PROGRAMS: [&str; 7] = [
    "sysbeam_capable",
    "sysbeam_selinux",
    "sysbeam_ll_file",
    "sysbeam_ll_port",
    "sysbeam_ll_kill",
    "sysbeam_ll_unix",
    "sysbeam_netlink",
];
pub const ENTRY_POINT: Tracepoint = point("raw_syscalls", "id", 8);

const fn point(system: &'static str, field: &'static str, offset: usize) -> Tracepoint {
    Tracepoint { system, field: Some((field, offset)) }
}

const fn site(program: &'static str, names: &'static [&'static str], way: Way) -> Site {
    Site { program, names, way }
}

/// The largest come last, and are verified first.
#[rustfmt::skip]
pub static SITES: &[Site] = &[
    site("sysbeam_locate", &[], Way::Loader),
    site("sysbeam_switch", &["sched_switch"], Way::Typed),
    site("sysbeam_capable", &["cap_capable"], Way::Raw),
    site("sysbeam_selinux", &["selinux_audited"], Way::Raw),
    site("sysbeam_ll_file", &["landlock_deny_access_fs"], Way::Raw),
    site("sysbeam_ll_port", &["landlock_deny_access_net"], Way::Raw),
    site("sysbeam_ll_kill", &["landlock_deny_scope_signal"], Way::Raw),
    site("sysbeam_ll_unix", &["landlock_deny_scope_abstract_unix_socket"], Way::Raw),
    site("sysbeam_netlink", &["netlink_extack"], Way::Raw),
    site("sysbeam_softirq", &["softirq_entry"], Way::Raw),
    site("sysbeam_timer", &["hrtimer_expire_entry"], Way::Raw),
    site("sysbeam_timed", &["hrtimer_expire_exit"], Way::Raw),
    site("sysbeam_mkdir", &["cgroup_mkdir"], Way::Raw),
    site("sysbeam_rmdir", &["cgroup_rmdir"], Way::Raw),
    site("sysbeam_waits", &["sched_switch"], Way::Typed),
    site("sysbeam_waking", &["sched_waking"], Way::Typed),
    site("sysbeam_runtime", &["sched_stat_runtime"], Way::Typed),
    site("sysbeam_counts", &[], Way::Walk { may_sleep: false }),
    site("sysbeam_blocked", &[], Way::Walk { may_sleep: false }),
    site("sysbeam_census", &[], Way::Walk { may_sleep: false }),
    site("sysbeam_freed", &["sched_process_free"], Way::Typed),
    site("sysbeam_spilled", &["io_uring_cqe_overflow"], Way::Either(point("io_uring", "user_data", 16))),
    site("sysbeam_done", &["io_uring_complete"], Way::Either(point("io_uring", "cflags", 36))),
    site("sysbeam_deliver", &["signal_deliver"], Way::Raw),
    site("sysbeam_born", &["sched_wakeup_new"], Way::Typed),
    site("sysbeam_fork", &["sched_process_fork"], Way::Typed),
    site("sysbeam_gone", &["sched_process_exit"], Way::Both(Tracepoint { system: "sched", field: None })),
    site("sysbeam_send", &["signal_generate"], Way::Typed),
    site("sysbeam_exec", &["sched_process_exec"], Way::Both(point("sched", "filename", 8))),
    site("sysbeam_refused", &["io_uring_req_failed"], Way::Either(point("io_uring", "req", 16))),
    site("sysbeam_asleep", &[], Way::Walk { may_sleep: true }),
    site("sysbeam_attach", &[], Way::Walk { may_sleep: true }),
    site("sysbeam_submit", &["io_uring_submit_req", "io_uring_submit_sqe"], Way::Either(point("io_uring", "req", 16))),
    site(ENTRY_PROGRAM, &["sys_enter"], Way::Either(ENTRY_POINT)),
    site(EXIT_PROGRAM, &["sys_exit"], Way::Either(point("raw_syscalls", "ret", 16))),
];

/// Whether the kernel has the program's tracepoint. `found` has an id, or 0, for each of [`tracepoint_types`].
pub fn has_tracepoint(program: &str, found: &[u32]) -> bool {
    SITES.iter().zip(found).any(|(site, id)| site.program == program && *id != 0)
}

/// The name in the kernel's BTF of each site's tracepoint.
pub fn tracepoint_types() -> Vec<String> {
    SITES.iter().map(|site| format!("btf_trace_{}", site.names.first().unwrap_or(&""))).collect()
}

impl Site {
    /// The outcome for the first of its names that the kernel knows, or else for its current name.
    pub fn try_names<T, E>(&self, attempt: impl Fn(&str) -> Result<T, E>) -> Result<T, E> {
        let older = |cause| self.names[1..].iter().find_map(|it| attempt(it).ok()).ok_or(cause);
        attempt(self.names[0]).or_else(older)
    }

    /// Programs with the same event stand in for each other. None if a skip costs no event.
    pub fn event(&self) -> Option<&'static str> {
        match *self.names.first()? {
            "sched_wakeup_new" => Some("sched_process_fork"),
            "sched_process_free" | "sched_waking" | "cgroup_mkdir" | "cgroup_rmdir" => None,
            _ if REFUSAL_PROGRAMS.contains(&self.program) => None,
            "softirq_entry" | "hrtimer_expire_entry" | "hrtimer_expire_exit" => None,
            name => Some(name),
        }
    }
}
