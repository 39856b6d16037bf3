//! What BPF needs of the kernel and the user, and the remedy where it is missing.

use std::path::Path;

use sysbeam_host::procfs::status_field;
use sysbeam_perfevent::access::{self, Capabilities};
use sysbeam_text::Error;

pub(crate) const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";

/// What was found, or what is wrong and how to mend it.
pub type Finding = Result<String, String>;

/// The kernel lets BPF read its memory. Its release decides nothing: distributions backport BPF.
pub fn kernel() -> Finding {
    if let Some(lockdown) = access::lockdown() {
        return Err(lockdown.into());
    }
    let names = nix::sys::utsname::uname().map_err(|cause| cause.to_string())?;
    Ok(format!("Linux {}", names.release().display()))
}

/// The kernel describes its own types.
pub fn btf() -> Finding {
    if Path::new(KERNEL_BTF).exists() {
        return Ok(KERNEL_BTF.into());
    }
    Err(format!(
        "the kernel's BTF is missing ({KERNEL_BTF}); mount sysfs on /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y"
    ))
}

/// This process may load tracing programs.
pub fn privilege() -> Finding {
    let least = Capabilities::BPF | Capabilities::PERFMON;
    if status_field("self", "Pid").is_none() {
        Err("/proc does not show this process; mount the proc file system of its PID namespace on /proc".into())
    } else if access::is_in_user_namespace() {
        Err("tracing with BPF is not possible from inside a user namespace; run sysbeam as root on the host".into())
    } else if access::has(Capabilities::SYS_ADMIN) {
        Ok("CAP_SYS_ADMIN".into())
    } else if access::has(least) {
        Ok("CAP_BPF and CAP_PERFMON".into())
    } else {
        Err(format!(
            "tracing with BPF needs CAP_BPF and CAP_PERFMON; {}",
            access::way_to_get(least)
        ))
    }
}

/// The first requirement of BPF that is not met, of those that show without loading anything.
pub fn check() -> Result<(), Error> {
    // Privilege comes last, since it does not help against the others.
    [kernel, btf, privilege]
        .into_iter()
        .try_for_each(|check| check().map(drop))
        .map_err(Error::unsupported)
}
