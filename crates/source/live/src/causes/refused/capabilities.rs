//! The capability that a call lacked. The kernel also tests capabilities that a call can do
//! without, so only one that fits the call and its error is blamed.

use nix::errno::Errno;
use rustix::thread::CapabilitySet as Set;
use sysbeam_bpf::causes::evidence::Standing;
use sysbeam_decode::Invocation;
use sysbeam_stream::Cause;
use sysbeam_stream::layout::CAUSE_CAPABILITY;

use crate::causes::case::Case;

/// Below this port, a bind needs a capability unless the machine is set up otherwise.
const FIRST_FREE_PORT: u16 = 1024;

fn binds_low_port(call: &Invocation) -> Option<bool> {
    let [_, address, _] = call.leading_arguments()?;
    let [a, b, c, d] = *call.at_entry.read(address, 4).first_chunk()?;
    let is_ip = matches!(u16::from_ne_bytes([a, b]).into(), libc::AF_INET | libc::AF_INET6);
    Some(is_ip && (1..FIRST_FREE_PORT).contains(&u16::from_be_bytes([c, d])))
}

/// The capability without which the call fails with this error, and for hardly another reason.
fn usual(call: &Invocation, error: Errno) -> Option<Set> {
    if error == Errno::EACCES {
        return match call.call.name {
            "bind" => binds_low_port(call)?.then_some(Set::NET_BIND_SERVICE),
            "setpriority" => Some(Set::SYS_NICE),
            _ => None,
        };
    }
    Some(match call.call.name.trim_end_matches("32") {
        _ if error != Errno::EPERM => return None,
        "setuid" | "setreuid" | "setresuid" => Set::SETUID,
        "setgid" | "setregid" | "setresgid" | "setgroups" => Set::SETGID,
        "chown" | "fchown" | "lchown" | "fchownat" => Set::CHOWN,
        "kill" | "tkill" | "tgkill" => Set::KILL,
        "chroot" => Set::SYS_CHROOT,
        "mount" | "umount2" | "pivot_root" | "sethostname" | "setdomainname" => Set::SYS_ADMIN,
        "swapon" | "swapoff" | "fsopen" => Set::SYS_ADMIN,
        "init_module" | "finit_module" | "delete_module" => Set::SYS_MODULE,
        "settimeofday" | "clock_settime" => Set::SYS_TIME,
        "reboot" => Set::SYS_BOOT,
        "nice" | "sched_setscheduler" => Set::SYS_NICE,
        "socket" => {
            let [family, kind, _] = call.leading_arguments()?.map(|it| it as i32);
            let is_ip = matches!(family, libc::AF_INET | libc::AF_INET6);
            let is_raw = family == libc::AF_PACKET || is_ip && kind & 0xf == libc::SOCK_RAW;
            is_raw.then_some(Set::NET_RAW)?
        }
        _ => return None,
    })
}

/// Those that explain an EPERM of the call, if the kernel was seen to refuse them.
fn possible(call: &Invocation) -> Set {
    match call.call.name {
        "chmod" | "fchmod" | "fchmodat" | "fchmodat2" | "utimensat" => Set::FOWNER,
        "unlink" | "unlinkat" | "rmdir" | "rename" | "renameat" | "renameat2" => Set::FOWNER,
        "mknod" | "mknodat" => Set::MKNOD,
        "setrlimit" | "prlimit64" => Set::SYS_RESOURCE,
        "setpriority" | "sched_setattr" | "sched_setaffinity" => Set::SYS_NICE,
        "mlock" | "mlock2" | "mlockall" => Set::IPC_LOCK,
        "ptrace" | "process_vm_readv" | "process_vm_writev" | "pidfd_getfd" => Set::SYS_PTRACE,
        "setsockopt" | "ioctl" => Set::NET_ADMIN | Set::NET_RAW,
        "unshare" | "setns" => Set::SYS_ADMIN,
        "bpf" => Set::BPF,
        "syslog" => Set::SYSLOG,
        _ => Set::empty(),
    }
}

fn needs(capabilities: Set, standing: &Standing) -> String {
    let names = Vec::from_iter(capabilities.iter_names().map(|(name, _)| format!("CAP_{name}")));
    let has_it = standing.capabilities & capabilities.bits() != 0;
    let place = if has_it { " outside its own user namespace" } else { "" };
    format!("needs {}{place}", names.join(" or "))
}

pub fn explain(case: &Case, error: Errno, standing: &Standing) -> Option<Cause> {
    let refused = Set::from_bits_retain(standing.refused_capabilities);
    if let Some(usual) = usual(case.call, error) {
        if refused.contains(usual) {
            return Some(Cause::certain(CAUSE_CAPABILITY, needs(usual, standing)));
        }
        // Where the kernel tells of its tests, the call has failed before it came to that one.
        let was_watched = case.has_hooks && sysbeam_bpf::causes::sees_capabilities();
        let is_lacking = standing.capabilities & usual.bits() == 0;
        return (is_lacking && !was_watched)
            .then(|| Cause::probable(CAUSE_CAPABILITY, needs(usual, standing)));
    }
    let fitting = refused & possible(case.call);
    (error == Errno::EPERM && !fitting.is_empty())
        .then(|| Cause::probable(CAUSE_CAPABILITY, needs(fitting, standing)))
}
