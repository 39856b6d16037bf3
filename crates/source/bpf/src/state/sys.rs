//! The commands of `bpf(2)` that only ask, through libbpf. The queries of libbpf-rs take every
//! object on the machine at once, and do not give the raw `bpf_prog_info` that perf.data stores.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use libbpf_rs::libbpf_sys as bpf;
use sysbeam_perfdata::features::BpfProgram;

use crate::loader::hooks::owned;

/// The most programs that one cgroup hook takes.
const MAX_ATTACHED: usize = 64;

pub type NextId = unsafe extern "C" fn(u32, *mut u32) -> i32;
pub type Opener = unsafe extern "C" fn(u32) -> i32;

fn checked(status: i32) -> io::Result<()> {
    if status < 0 { Err(io::Error::from_raw_os_error(-status)) } else { Ok(()) }
}

/// `next` is one of libbpf's `bpf_*_get_next_id`.
pub fn ids(next: NextId) -> io::Result<Vec<u32>> {
    let (mut ids, mut id) = (Vec::new(), 0);
    loop {
        // SAFETY: it writes one id.
        match checked(unsafe { next(id, &mut id) }) {
            Ok(()) => ids.push(id),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(ids),
            Err(error) => return Err(error),
        }
    }
}

/// `opener` is one of libbpf's `bpf_*_get_fd_by_id`.
pub fn open(opener: Opener, id: u32) -> io::Result<OwnedFd> {
    // SAFETY: it takes no pointer.
    owned(unsafe { opener(id) })
}

/// # Safety
/// Any bytes are a valid `T`, and its pointers lead to buffers of the sizes that it states.
unsafe fn info<T: ?Sized>(fd: &OwnedFd, info: &mut T) -> io::Result<()> {
    let mut size = size_of_val(info) as u32;
    // SAFETY: the size is that of `info`, and the caller vouches for what is in it.
    checked(unsafe {
        bpf::bpf_obj_get_info_by_fd(fd.as_raw_fd(), (&raw mut *info).cast(), &mut size)
    })
}

pub fn program(fd: &OwnedFd) -> io::Result<BpfProgram> {
    // SAFETY: `query` promises buffers of the sizes that the structure states.
    BpfProgram::query(|bytes| unsafe { info(fd, bytes) })
}

pub fn btf(fd: &OwnedFd) -> io::Result<Vec<u8>> {
    let mut sizes = bpf::bpf_btf_info::default();
    // SAFETY: the buffers' sizes are 0.
    unsafe { info(fd, &mut sizes) }?;
    let mut data = vec![0_u8; sizes.btf_size as usize];
    let (btf, btf_size) = (data.as_mut_ptr() as u64, sizes.btf_size);
    // SAFETY: the buffer has that size.
    unsafe { info(fd, &mut bpf::bpf_btf_info { btf, btf_size, ..<_>::default() }) }.map(|()| data)
}

/// Each hook that cgroups have, with its name.
pub fn cgroup_hooks() -> impl Iterator<Item = (u32, String)> {
    (0..bpf::__MAX_BPF_ATTACH_TYPE).filter_map(|hook| {
        // SAFETY: libbpf gives null, or a static string.
        let name =
            unsafe { bpf::libbpf_bpf_attach_type_str(hook).as_ref().map(|it| CStr::from_ptr(it)) };
        match name?.to_str().ok()? {
            "lsm_cgroup" => Some((hook, "cgroup_lsm".into())),
            name => name.starts_with("cgroup_").then(|| (hook, name.into())),
        }
    })
}

/// The programs on one hook of a cgroup.
pub fn attached(cgroup: &impl AsRawFd, hook: u32) -> Vec<u32> {
    let (mut ids, mut count, no_flags) = ([0; MAX_ATTACHED], MAX_ATTACHED as u32, &mut 0);
    // SAFETY: the array has room for `count` ids.
    let status = unsafe {
        bpf::bpf_prog_query(cgroup.as_raw_fd(), hook, 0, no_flags, ids.as_mut_ptr(), &mut count)
    };
    ids.into_iter().take(if status < 0 { 0 } else { count as usize }).collect()
}

/// A program on a perf event.
#[derive(Default)]
pub struct Probe {
    pub program: u32,
    /// `enum bpf_task_fd_type`.
    pub kind: u32,
    pub name: String,
    pub offset: u64,
    pub address: u64,
}

pub fn probe(pid: u32, fd: i32) -> io::Result<Probe> {
    let (mut name, mut probe) = ([0_u8; 4096], Probe::default());
    let (text, size) = (name.as_mut_ptr().cast(), &mut (name.len() as u32));
    let Probe { program, kind, offset, address, .. } = &mut probe;
    // SAFETY: the buffer has that size, and the other pointers are to single numbers.
    checked(unsafe {
        bpf::bpf_task_fd_query(pid as i32, fd, 0, text, size, program, kind, offset, address)
    })?;
    Ok(Probe { name: super::text(&name), ..probe })
}
