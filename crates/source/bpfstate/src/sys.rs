//! The commands of `bpf(2)` that only ask. Each `union bpf_attr` is built from 64-bit words.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use sysbeam_perfdata::features::BpfProgram;

// `enum bpf_cmd` of <linux/bpf.h>.
const PROG_GET_NEXT_ID: u32 = 11;
const PROG_GET_FD_BY_ID: u32 = 13;
const MAP_GET_NEXT_ID: u32 = 12;
const MAP_GET_FD_BY_ID: u32 = 14;
const OBJ_GET_INFO_BY_FD: u32 = 15;
const PROG_QUERY: u32 = 16;
const BTF_GET_FD_BY_ID: u32 = 19;
const TASK_FD_QUERY: u32 = 20;
const BTF_GET_NEXT_ID: u32 = 23;
const LINK_GET_FD_BY_ID: u32 = 30;
const LINK_GET_NEXT_ID: u32 = 31;

/// The most programs that one cgroup hook takes.
const MAX_ATTACHED: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Class {
    Program,
    Map,
    Btf,
    Link,
}

impl Class {
    fn next_and_open(self) -> (u32, u32) {
        match self {
            Class::Program => (PROG_GET_NEXT_ID, PROG_GET_FD_BY_ID),
            Class::Map => (MAP_GET_NEXT_ID, MAP_GET_FD_BY_ID),
            Class::Btf => (BTF_GET_NEXT_ID, BTF_GET_FD_BY_ID),
            Class::Link => (LINK_GET_NEXT_ID, LINK_GET_FD_BY_ID),
        }
    }
}

fn pair(first: u32, second: u32) -> u64 {
    u64::from(second) << 32 | u64::from(first)
}

fn high(word: u64) -> u32 {
    (word >> 32) as u32
}

/// Runs a command, and gives its result with the attribute as the kernel left it.
///
/// # Safety
/// Each pointer in `words` leads to a buffer of the size that `words` states.
unsafe fn bpf(command: u32, words: &[u64]) -> io::Result<(i32, [u64; 32])> {
    // Some commands write fields that lie beyond the size they were given.
    let mut attr = [0; 32];
    attr[..words.len()].copy_from_slice(words);
    // SAFETY: `attr` is larger than `union bpf_attr`, and the caller vouches for its pointers.
    let result =
        unsafe { libc::syscall(libc::SYS_bpf, command, attr.as_mut_ptr(), size_of_val(&attr)) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok((result as i32, attr)) }
}

pub(crate) fn ids(class: Class) -> io::Result<Vec<u32>> {
    let mut ids = Vec::<u32>::new();
    loop {
        // SAFETY: the command takes no pointer.
        match unsafe { bpf(class.next_and_open().0, &[pair(ids.last().copied().unwrap_or(0), 0)]) }
        {
            Ok((_, attr)) => ids.push(high(attr[0])),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(ids),
            Err(error) => return Err(error),
        }
    }
}

pub(crate) fn open(class: Class, id: u32) -> io::Result<OwnedFd> {
    // SAFETY: the command takes no pointer, and returns a new descriptor.
    unsafe { bpf(class.next_and_open().1, &[pair(id, 0)]).map(|(fd, _)| OwnedFd::from_raw_fd(fd)) }
}

/// # Safety
/// Any bytes are a valid `T`, and its pointers lead to buffers of the sizes that it states.
unsafe fn info<T: ?Sized>(fd: &OwnedFd, info: &mut T) -> io::Result<()> {
    let words = [
        pair(fd.as_raw_fd() as u32, size_of_val(info) as u32),
        (&raw mut *info).cast::<u8>() as u64,
    ];
    // SAFETY: the size is that of `info`, and the caller vouches for what is in it.
    unsafe { bpf(OBJ_GET_INFO_BY_FD, &words) }.map(drop)
}

pub(crate) fn program(fd: &OwnedFd) -> io::Result<BpfProgram> {
    // SAFETY: `query` promises buffers of the sizes that the structure states.
    BpfProgram::query(|bytes| unsafe { info(fd, bytes) })
}

pub(crate) fn btf(fd: &OwnedFd) -> io::Result<Vec<u8>> {
    // `struct bpf_btf_info` begins with the buffer and its size.
    let mut words = [0u64; 2];
    // SAFETY: the size is 0.
    unsafe { info(fd, &mut words) }?;
    let mut data = vec![0u8; words[1] as u32 as usize];
    words = [data.as_mut_ptr() as u64, data.len() as u64];
    // SAFETY: the buffer has that size.
    unsafe { info(fd, &mut words) }.map(|()| data)
}

/// The beginning of `struct bpf_map_info`.
#[derive(Default)]
#[repr(C, align(8))]
pub(crate) struct MapInfo {
    /// Type, id, key size, value size, entries and flags.
    pub numbers: [u32; 6],
    pub name: [u8; 16],
}

pub(crate) fn map(fd: &OwnedFd) -> io::Result<MapInfo> {
    let mut map = MapInfo::default();
    // SAFETY: it holds only integers, and no pointer.
    unsafe { info(fd, &mut map) }.map(|()| map)
}

/// The programs on one hook of a cgroup.
pub(crate) fn attached(cgroup: &impl AsRawFd, attach_type: u32) -> Vec<u32> {
    let mut ids = [0u32; MAX_ATTACHED];
    let words = [
        pair(cgroup.as_raw_fd() as u32, attach_type),
        0,
        ids.as_mut_ptr() as u64,
        ids.len() as u64,
    ];
    // SAFETY: the array has that many ids.
    let count = unsafe { bpf(PROG_QUERY, &words) }.map_or(0, |(_, attr)| attr[3] as u32 as usize);
    ids.into_iter().take(count).collect()
}

/// A program on a perf event.
pub(crate) struct Probe {
    pub program: u32,
    /// `enum bpf_task_fd_type`.
    pub kind: u32,
    pub name: String,
    pub offset: u64,
    pub address: u64,
}

pub(crate) fn probe(pid: u32, fd: i32) -> io::Result<Probe> {
    let mut name = [0u8; 4096];
    let words = [pair(pid, fd as u32), pair(0, name.len() as u32), name.as_mut_ptr() as u64];
    // SAFETY: the buffer has that size.
    let (_, attr) = unsafe { bpf(TASK_FD_QUERY, &words) }?;
    Ok(Probe {
        program: attr[3] as u32,
        kind: high(attr[3]),
        name: crate::text(&name),
        offset: attr[4],
        address: attr[5],
    })
}

/// A routing socket.
pub(crate) fn route_socket() -> io::Result<OwnedFd> {
    // SAFETY: the call takes no pointer.
    match unsafe {
        libc::socket(libc::AF_NETLINK, libc::SOCK_RAW | libc::SOCK_CLOEXEC, libc::NETLINK_ROUTE)
    } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new.
        fd => Ok(unsafe { OwnedFd::from_raw_fd(fd) }),
    }
}
