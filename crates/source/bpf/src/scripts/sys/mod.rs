//! The calls into libbpf and the kernel for which libbpf-rs has no safe form.
#![allow(unsafe_code)]

pub mod btf;
pub mod messages;
pub mod object;
pub mod perf_event;
pub mod program;

use std::io;

/// libbpf returns errors as negative error numbers.
fn check(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::from_raw_os_error(-result)) } else { Ok(result) }
}
