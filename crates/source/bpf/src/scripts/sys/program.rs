//! Loads instructions as a program.

use std::ffi::CString;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use libbpf_rs::libbpf_sys::*;
use sysbeam_stream::until_nul;

use super::check;
use crate::scripts::code::Code;

/// Room for the verifier's log. Pages that it never writes cost nothing.
pub struct Log(pub(super) Vec<u8>);

impl Log {
    pub fn new() -> Self {
        Self(vec![0; 32 << 20])
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(until_nul(&self.0)).into_owned()
    }

    /// Kernels before 6.4 stop writing when the log is full, so its end is then missing.
    pub fn is_full(&self) -> bool {
        until_nul(&self.0).len() + 1 >= self.0.len()
    }
}

/// What the kernel is told about a program besides its code.
#[derive(Clone, Copy)]
pub struct Identity<'a> {
    pub kind: bpf_prog_type,
    pub name: &'a str,
    pub license: &'a [u8],
    /// The BTF that the code's functions and lines refer to.
    pub btf: RawFd,
}

/// Loads `code`. `log` gets the verifier's account of a refusal.
pub fn load(code: &Code, identity: Identity<'_>, log: &mut Log) -> io::Result<OwnedFd> {
    let name = CString::new(identity.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))?;
    let license = CString::new(identity.license)?;
    let mut options = bpf_prog_load_opts {
        sz: size_of::<bpf_prog_load_opts>() as _,
        log_buf: log.0.as_mut_ptr().cast(),
        log_size: log.0.len() as u32,
        prog_btf_fd: identity.btf as u32,
        func_info: code.functions.as_ptr().cast(),
        func_info_cnt: code.functions.len() as u32,
        func_info_rec_size: size_of::<bpf_func_info>() as u32,
        line_info: code.lines.as_ptr().cast(),
        line_info_cnt: code.lines.len() as u32,
        line_info_rec_size: size_of::<bpf_line_info>() as u32,
        ..Default::default()
    };
    let (instructions, count) = (code.instructions.as_ptr().cast(), code.instructions.len() as _);
    // SAFETY: every pointer is to data that outlives the call, with its true length. Given a
    // buffer and level 0, libbpf asks for the log only after a refusal.
    let descriptor = check(unsafe {
        bpf_prog_load(
            identity.kind,
            name.as_ptr(),
            license.as_ptr(),
            instructions,
            count,
            &mut options,
        )
    })?;
    // SAFETY: the descriptor is new.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}
