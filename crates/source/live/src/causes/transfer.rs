//! The calls that move data through the descriptor in their first argument.

use std::fs;
use std::path::PathBuf;

use sysbeam_decode::Invocation;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
}

pub fn direction(call: &Invocation) -> Option<Direction> {
    match call.call.name {
        // A multiplexer has something else in that register.
        _ if call.call.inner.is_some() => None,
        "read" | "readv" | "recv" | "recvfrom" | "recvmsg" | "recvmmsg" => Some(Direction::In),
        "write" | "writev" | "send" | "sendto" | "sendmsg" | "sendmmsg" | "sendfile"
        | "sendfile64" => Some(Direction::Out),
        _ => None,
    }
}

pub fn first_descriptor(call: &Invocation) -> i32 {
    call.registers[0] as i32
}

/// What that descriptor is now: a path, or a name such as `pipe:[88]`.
pub fn first_link(call: &Invocation) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{}/fd/{}", call.task.tid, first_descriptor(call))).ok()
}

/// The inode in a link such as `socket:[88]`.
pub fn socket_inode(link: &std::path::Path) -> Option<u64> {
    link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}
