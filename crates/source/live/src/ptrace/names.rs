//! Names a stopped thread's descriptors from `/proc`, in the payloads that the BPF programs send.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::sys::socket::{SockaddrLike, SockaddrStorage, getpeername, getsockname};
use nix::sys::stat::{major, minor};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use sysbeam_abi::AT_FDCWD;
use sysbeam_stream::layout::*;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::requests::Tid;
use crate::sock_diag::unix_peer;

const DELETED: &[u8] = b" (deleted)";

/// The kind and the body of the payload for a descriptor, if it is open.
pub fn describe(process: u32, tid: Tid, descriptor: i32) -> Option<(u16, Vec<u8>)> {
    let link = match descriptor {
        AT_FDCWD => format!("/proc/{}/cwd", tid.0),
        0.. => format!("/proc/{}/fd/{descriptor}", tid.0),
        _ => return None,
    };
    let path = fs::read_link(&link).ok()?;
    let file = fs::metadata(&link).ok();
    if let Some(socket) =
        file.as_ref().filter(|file| file.file_type().is_socket() && !path.has_root())
    {
        return Some((PAYLOAD_SOCKET, describe_socket(process, descriptor, &link, socket.ino())));
    }
    let mut name = FileName { flags: FILE_WHOLE, ..FileName::new_zeroed() };
    if let Some(file) = &file {
        (name.inode, name.mode) = (file.ino(), file.mode() as u16);
        name.device = (major(file.rdev()) << 20 | minor(file.rdev())) as u32;
    }
    // A file may really have such a name.
    let is_there = || fs::symlink_metadata(&path).is_ok_and(|found| found.ino() == name.inode);
    let is_deleted = path.as_os_str().as_bytes().ends_with(DELETED) && !is_there();
    let mut text = as_seen_by(tid, path).into_os_string().into_vec();
    if is_deleted {
        name.flags |= FILE_DELETED;
        text.truncate(text.len().saturating_sub(DELETED.len()));
    }
    Some((PAYLOAD_FILE, [name.as_bytes(), &text].concat()))
}

/// What a pidfd, an eventfd, a signalfd or a terminal's master holds now.
pub fn file_state(tid: Tid, descriptor: i32) -> Option<FileState> {
    const EFD_SEMAPHORE: u16 = libc::EFD_SEMAPHORE as u16;
    let info = fs::read_to_string(format!("/proc/{}/fdinfo/{descriptor}", tid.0)).ok()?;
    let number = |key: &str, radix| {
        info.lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix(key)?.trim(), radix).ok())
    };
    let state = |kind, id: u64| FileState { kind, id: id as u32, ..FileState::new_zeroed() };
    if let Some(value) = number("eventfd-count:", 16) {
        let flags = if number("eventfd-semaphore:", 10) == Some(1) { EFD_SEMAPHORE } else { 0 };
        return Some(FileState {
            value,
            flags,
            ..state(STATE_EVENTFD, number("eventfd-id:", 10)?)
        });
    }
    (number("sigmask:", 16).map(|taken| FileState { value: !taken, ..state(STATE_SIGNALFD, 0) }))
        .or_else(|| number("Pid:", 10).filter(|&pid| pid != 0).map(|pid| state(STATE_PIDFD, pid)))
        .or_else(|| number("tty-index:", 10).map(|index| state(STATE_TERMINAL_MASTER, index)))
}

/// A path from the thread's own root.
fn as_seen_by(tid: Tid, path: PathBuf) -> PathBuf {
    let root =
        path.has_root().then(|| fs::read_link(format!("/proc/{}/root", tid.0)).ok()).flatten();
    root.and_then(|root| {
        Some(Path::new("/").join(path.strip_prefix(root).ok()?).components().collect())
    })
    .unwrap_or(path)
}

fn endpoint(address: &SockaddrStorage) -> ([u8; 16], u16) {
    match (address.as_sockaddr_in(), address.as_sockaddr_in6()) {
        (Some(v4), _) => ((u128::from(v4.ip().to_bits()) << 96).to_be_bytes(), v4.port()),
        (_, Some(v6)) => (v6.ip().octets(), v6.port()),
        _ => Default::default(),
    }
}

pub fn borrow_socket(process: u32, descriptor: i32, inode: u64) -> Option<OwnedFd> {
    let pidfd = pidfd_open(Pid::from_raw(process as i32)?, PidfdFlags::empty()).ok()?;
    // A thread may have a table of descriptors that is not its process's.
    let socket = pidfd_getfd(pidfd, descriptor, PidfdGetfdFlags::empty()).ok()?;
    nix::sys::stat::fstat(&socket).is_ok_and(|found| found.st_ino == inode).then_some(socket)
}

/// Such as `TCPv6`, padded with NULs; empty for what is not a socket.
fn protocol_name(link: &str) -> [u8; 32] {
    let mut name = [0; 32];
    let _ = rustix::fs::getxattr(link, "system.sockprotoname", &mut name[..]);
    name
}

pub fn netlink_protocol(process: u32, tid: Tid, descriptor: i32) -> Option<u16> {
    let is_netlink =
        protocol_name(&format!("/proc/{}/fd/{descriptor}", tid.0)).starts_with(b"NETLINK\0");
    let (_, body) = is_netlink.then(|| describe(process, tid, descriptor))??;
    let (name, _) = SocketName::read_from_prefix(&body).ok()?;
    (i32::from(name.family) == libc::AF_NETLINK).then_some(name.protocol)
}

fn describe_socket(process: u32, descriptor: i32, link: &str, inode: u64) -> Vec<u8> {
    let mut name = SocketName { inode, ..SocketName::new_zeroed() };
    name.protocol_name[..15].copy_from_slice(&protocol_name(link)[..15]);
    let mut path = Vec::new();
    let socket = borrow_socket(process, descriptor, inode);
    if let Some((socket, local)) = socket
        .and_then(|it| getsockname::<SockaddrStorage>(it.as_raw_fd()).ok().map(|local| (it, local)))
    {
        name.family = local.family().map_or(0, |family| family as u16);
        (name.local_address, name.local_port) = endpoint(&local);
        (name.remote_address, name.remote_port) =
            getpeername(socket.as_raw_fd()).as_ref().map(endpoint).unwrap_or_default();
        name.protocol = rustix::net::sockopt::socket_protocol(&socket)
            .ok()
            .flatten()
            .map_or(0, |it| it.as_raw().get() as u16);
        name.netlink_port = local.as_netlink_addr().map_or(0, |netlink| netlink.pid());
        if let Some(unix) = local.as_unix_addr() {
            name.peer_inode = unix_peer(inode).unwrap_or(0).into();
            path.extend(unix.path().map(|path| path.as_os_str().as_bytes()).unwrap_or_default());
            path.extend(unix.as_abstract().map(|name| [b"\0", name].concat()).unwrap_or_default());
        }
    }
    [name.as_bytes(), &path].concat()
}
