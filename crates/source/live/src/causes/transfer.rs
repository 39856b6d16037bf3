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
        "write" | "writev" | "send" | "sendto" | "sendmsg" | "sendmmsg" => Some(Direction::Out),
        // It may as well be waiting for its input, unless that is a file.
        "sendfile" | "sendfile64" => {
            let input = call.at_entry.descriptor(call.registers[1] as i32)?;
            (u32::from(input.mode) & libc::S_IFMT == libc::S_IFREG).then_some(Direction::Out)
        }
        _ => None,
    }
}

pub fn first_descriptor(call: &Invocation) -> i32 {
    call.registers[0] as i32
}

/// What that descriptor is: a path, or a name such as `pipe:[88]`. None if another thread has
/// closed it since the entry, and its number is now another file's.
pub fn first_link(call: &Invocation) -> Option<PathBuf> {
    let (tid, number) = (call.task.tid, first_descriptor(call));
    let link = fs::read_link(format!("/proc/{tid}/fd/{number}")).ok()?;
    let Some(named) = call.at_entry.descriptor(number) else { return Some(link) };
    let info = fs::read_to_string(format!("/proc/{tid}/fdinfo/{number}")).ok()?;
    let inode = info.lines().find_map(|line| line.strip_prefix("ino:")?.trim().parse().ok());
    inode.is_none_or(|inode: u64| inode == named.inode).then_some(link)
}

/// Whether it may send to another socket than the one that it is connected to.
pub fn may_address(call: &Invocation) -> bool {
    let socket = call.at_entry.descriptor(first_descriptor(call)).and_then(|it| it.socket.as_ref());
    let names_peer = match call.call.name {
        "sendto" => call.registers[4] != 0,
        "sendmsg" => call.at_entry.read(call.registers[1], 4) != [0; 4],
        name => name == "sendmmsg",
    };
    names_peer && socket.is_none_or(|it| it.protocol != "UNIX-STREAM")
}

/// The inode in a link such as `socket:[88]`.
pub fn socket_inode(link: &std::path::Path) -> Option<u64> {
    link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}
