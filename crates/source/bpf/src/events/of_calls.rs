//! The tracepoints of single calls, such as `syscalls:sys_enter_write`.
//!
//! Linux 7 can preempt their programs, and then skips them. It does not preempt those on the two
//! tracepoints of `raw_syscalls`, whose fields begin alike. So with classic hooks, what is meant
//! for a single call runs there, chosen by the call's number.

use sysbeam_abi::Abi;

pub const ALL_CALLS: &str = "raw_syscalls";

/// The calls that the kernel's functions and tracepoints know under another name than the UAPI's.
pub const KERNEL_NAMES: [(&str, &str); 6] = [
    ("newfstat", "fstat"),
    ("newlstat", "lstat"),
    ("newstat", "stat"),
    ("newuname", "uname"),
    ("sendfile64", "sendfile"),
    ("umount", "umount2"),
];

/// One of the two ends of a system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    Entry,
    Exit,
}

impl End {
    /// The name of the raw_syscalls event, with which the events of single calls begin.
    pub fn event(self) -> &'static str {
        if self == End::Entry { "sys_enter" } else { "sys_exit" }
    }
}

/// The kernel's name for the call with this UAPI name.
pub fn kernel_name(call: &str) -> &str {
    KERNEL_NAMES.iter().find(|names| names.1 == call).map_or(call, |names| names.0)
}

/// The end of a call at which a tracepoint fires, and the call's number unless it fires for all.
pub fn call_at(system: &str, name: &str) -> Option<(End, Option<u32>)> {
    let (end, rest) = [End::Entry, End::Exit]
        .into_iter()
        .find_map(|end| Some((end, name.strip_prefix(end.event())?)))?;
    match system {
        ALL_CALLS => Some((end, None)),
        "syscalls" => {
            let name = rest.strip_prefix('_')?;
            let name = KERNEL_NAMES.iter().find(|names| names.0 == name).map_or(name, |n| n.1);
            Some((end, Some(Abi::HOST[0].table().call_named(name)?.number)))
        }
        _ => None,
    }
}
