//! What tracing with BPF needs of the kernel and the user, and the remedy where it is missing.

use std::fs;
use std::path::Path;

pub use crate::bpf::try_loading;
use crate::procfs::status_field;

const OLDEST_KERNEL: (u32, u32) = (6, 1);
pub(crate) const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";
const CAP_SYS_ADMIN: u32 = 21;
const CAP_PERFMON: u32 = 38;
const CAP_BPF: u32 = 39;

/// What was found, or what is wrong and how to mend it.
pub type Finding = Result<String, String>;

pub(crate) fn kernel_release() -> String {
    nix::sys::utsname::uname()
        .map(|name| name.release().to_string_lossy().into_owned())
        .unwrap_or_default()
}

fn version(release: &str) -> (u32, u32) {
    let mut numbers =
        release.split(|it: char| !it.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}

pub(crate) fn kernel_is_at_least(wanted: (u32, u32)) -> bool {
    version(&kernel_release()) >= wanted
}

fn judge_release(release: &str) -> Finding {
    let (major, minor) = OLDEST_KERNEL;
    if version(release) >= OLDEST_KERNEL {
        Ok(format!("Linux {release}"))
    } else {
        Err(format!(
            "Linux {release} is too old for tracing with BPF; boot Linux {major}.{minor} or later"
        ))
    }
}

/// The kernel is recent enough.
pub fn kernel() -> Finding {
    judge_release(&kernel_release())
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
    let Some(effective) =
        status_field("self", "CapEff").and_then(|mask| u64::from_str_radix(&mask, 16).ok())
    else {
        return Err("/proc does not show this process; mount the proc file system of its PID namespace on /proc".into());
    };
    let has = |capability: u32| effective >> capability & 1 != 0;
    let is_contained =
        fs::read_to_string("/proc/self/uid_map").is_ok_and(|map| !map.contains("4294967295"));
    if is_contained {
        Err("tracing with BPF is not possible from inside a user namespace; run sysbeam as root on the host".into())
    } else if has(CAP_SYS_ADMIN) {
        Ok("CAP_SYS_ADMIN".into())
    } else if has(CAP_BPF) && has(CAP_PERFMON) {
        Ok("CAP_BPF and CAP_PERFMON".into())
    } else {
        Err("tracing with BPF needs root, or CAP_BPF and CAP_PERFMON; run sysbeam with sudo".into())
    }
}

/// The first requirement that is not met.
pub fn check() -> Result<(), crate::Error> {
    [privilege, kernel, btf]
        .into_iter()
        .try_for_each(|check| check().map(drop))
        .map_err(crate::Error::Unsupported)
}

#[cfg(test)]
mod tests {
    use super::judge_release;

    #[test]
    fn releases_compare_as_numbers() {
        for release in ["6.1.0-18-amd64", "6.12.9+bpo", "10.0"] {
            assert!(judge_release(release).is_ok(), "{release}");
        }
        assert!(judge_release("5.15.0").unwrap_err().contains("boot Linux 6.1 or later"));
        assert!(judge_release("6.0.19").is_err());
    }
}
