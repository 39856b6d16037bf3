//! Asks the running kernel about its BPF programs, their maps and their attachments.
//!
//! No object is held for longer than it takes to ask, so none lives longer for being watched.
//! All of it needs `CAP_SYS_ADMIN`.

mod attachments;
mod fdinfo;
mod scripts;
mod sys;

use std::io;
use std::os::fd::AsRawFd;

use libbpf_rs::{MapCore, MapHandle, libbpf_sys as bpf};
pub use scripts::ScriptPrograms;
use sysbeam_perfdata::features::{Attachment, BpfMap, BpfProgram, BpfQueries, Btf};

use crate::state::fdinfo::FdInfo;

/// The kernel of this machine.
pub struct RunningKernel;

impl BpfQueries for RunningKernel {
    fn program_ids(&self) -> io::Result<Vec<u32>> {
        sys::ids(bpf::bpf_prog_get_next_id)
    }

    fn programs_of(&self, pid: u32) -> Vec<u32> {
        let held = fdinfo::descriptors(pid, |target| target.starts_with("anon_inode:bpf"));
        held.into_iter()
            .filter_map(|fd| FdInfo::read(&pid.to_string(), fd).number("prog_id"))
            .collect()
    }

    fn program(&self, id: u32) -> io::Result<(BpfProgram, u64)> {
        let fd = sys::open(bpf::bpf_prog_get_fd_by_id, id)?;
        let memlock = FdInfo::read("self", fd.as_raw_fd()).number("memlock").unwrap_or(0);
        Ok((sys::program(&fd)?, memlock))
    }

    fn btf(&self, id: u32) -> io::Result<Btf> {
        Ok(Btf { id, data: sys::btf(&sys::open(bpf::bpf_btf_get_fd_by_id, id)?)? })
    }

    fn map(&self, id: u32) -> io::Result<BpfMap> {
        let map = MapHandle::from_map_id(id).map_err(io::Error::other)?;
        let bpf::bpf_map_info { type_, key_size, value_size, max_entries, map_flags, .. } =
            map.info().map_err(io::Error::other)?.info;
        let name = map.name().to_string_lossy().into();
        Ok(BpfMap { id, kind: type_, key_size, value_size, max_entries, flags: map_flags, name })
    }

    fn attachments(
        &self,
        programs: &[&BpfProgram],
        pids: Option<&[u32]>,
    ) -> Vec<(u32, Attachment)> {
        attachments::attachments(programs, pids)
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(sysbeam_stream::until_nul(bytes)).into()
}
