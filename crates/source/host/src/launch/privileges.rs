//! What the forked command gives up, or allows, before its exec.

#![allow(unsafe_code)]

use rustix::process::{
    DumpableBehavior, PTracer, Pid, geteuid, getuid, set_dumpable_behavior, set_ptracer,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};

/// A user's command gets neither of the capabilities that sysbeam was given for tracing.
pub fn drop_tracing_capabilities() {
    if let Some(mut sets) = capabilities(None).ok().filter(|_| !geteuid().is_root()) {
        // The ambient set follows by itself.
        for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
            set.remove(CapabilitySet::BPF | CapabilitySet::PERFMON);
        }
        let _ = set_capabilities(None, sets);
    }
}

/// Lets the keeper seize this process. Yama allows that to the descendants of the one that is named.
pub fn admit_tracer(sysbeam: Pid) {
    let _ = set_ptracer(PTracer::ProcessID(sysbeam));
    // File capabilities have hidden the process from its own user.
    if getuid() == geteuid() && capabilities(None).is_ok_and(|sets| sets.permitted.is_empty()) {
        let _ = set_dumpable_behavior(DumpableBehavior::Dumpable);
    }
}

/// Installs a seccomp filter. Without CAP_SYS_ADMIN, that takes giving up new privileges.
pub fn install_filter(filter: &[libc::sock_filter]) -> bool {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads the program, which outlives the call.
    let install = || unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as libc::c_ulong, &raw const program) } == 0;
    install() || set_no_new_privs(true).is_ok() && install()
}
