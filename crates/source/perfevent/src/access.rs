//! What this process is allowed, so that a refusal by the kernel gets a remedy that works.

use std::fs;

pub use rustix::thread::CapabilitySet as Capabilities;
use rustix::thread::{capabilities, capability_is_in_bounding_set};

/// Whether this process has all of `wanted`, in its own user namespace.
pub fn has(wanted: Capabilities) -> bool {
    capabilities(None).is_ok_and(|sets| sets.effective.contains(wanted))
}

/// Capabilities in a user namespace count for neither BPF nor perf events.
pub fn is_in_user_namespace() -> bool {
    fs::read_to_string("/proc/self/uid_map").is_ok_and(|map| !map.contains("4294967295"))
}

/// How to get `wanted`. sudo does not help root, nor anyone whose container withholds it.
pub fn way_to_get(wanted: Capabilities) -> String {
    let is_withheld = wanted.iter().any(|one| capability_is_in_bounding_set(one) == Ok(false));
    let is_root = rustix::process::geteuid().is_root();
    if !is_withheld && !is_root {
        return "run sysbeam with sudo".into();
    }
    let options: Vec<_> =
        wanted.iter_names().map(|(name, _)| format!("--cap-add {name}")).collect();
    format!(
        "this container or service withholds that from root too; grant it (Docker: {}){}",
        options.join(" "),
        if is_root { "" } else { ", and run sysbeam as root" }
    )
}

/// A number in `/proc/sys/kernel`, such as `yama/ptrace_scope`.
pub fn kernel_setting(name: &str) -> Option<i32> {
    fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

/// Says so if the kernel hides its memory from everyone.
pub fn lockdown() -> Option<&'static str> {
    let modes = fs::read_to_string("/sys/kernel/security/lockdown").ok()?;
    modes.contains("[confidentiality]").then_some(LOCKDOWN)
}

/// The cause and the remedy of a refusal under lockdown.
pub const LOCKDOWN: &str = "the kernel is locked down (lockdown=confidentiality), which hides its memory from root too; boot with lockdown=integrity";

/// What is left to refuse `call` to a process that has the privilege for it.
pub fn policy_against(call: &str) -> String {
    let status = fs::read("/proc/self/status").unwrap_or_default();
    let is_filtered = String::from_utf8_lossy(&status).contains("\nSeccomp:\t2");
    let label = fs::read_to_string("/proc/self/attr/current").unwrap_or_default();
    let label = label.trim_end_matches(['\0', '\n']);
    format!(
        "the privilege is there, so {}a security module{} forbids it; allow {call} in that policy",
        if is_filtered { "this process's seccomp filter or " } else { "" },
        if matches!(label, "" | "unconfined") {
            String::new()
        } else {
            format!(" (label {label})")
        },
    )
}
