//! Runs a command with empty programs on `sys_enter` and `sys_exit`: the least that any
//! tracer on these hooks can cost.

#![allow(unsafe_code)]

use std::io;
use std::process::{Command, ExitCode};

use libbpf_rs::libbpf_sys::{self as bpf, bpf_insn};

fn main() -> io::Result<ExitCode> {
    let instruction = |code: u32| bpf_insn { code: code as u8, ..bpf_insn::default() };
    let return_zero =
        [instruction(bpf::BPF_ALU64 | bpf::BPF_MOV), instruction(bpf::BPF_JMP | bpf::BPF_EXIT)];
    for hook in [c"sys_enter", c"sys_exit"] {
        let (kind, options) = (bpf::BPF_PROG_TYPE_RAW_TRACEPOINT, std::ptr::null_mut());
        // SAFETY: the strings and the two instructions outlive the calls. The descriptors stay open until the exit.
        let link = unsafe {
            let program = bpf::bpf_prog_load(
                kind,
                c"empty".as_ptr(),
                c"GPL".as_ptr(),
                return_zero.as_ptr(),
                2,
                options,
            );
            if program < 0 { program } else { bpf::bpf_raw_tracepoint_open(hook.as_ptr(), program) }
        };
        if link < 0 {
            return Err(io::Error::from_raw_os_error(-link));
        }
    }
    let mut words = std::env::args_os().skip(1);
    let status =
        Command::new(words.next().ok_or(io::ErrorKind::InvalidInput)?).args(words).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
