//! Runs a command with empty programs on `sys_enter` and `sys_exit`: the least that any
//! tracer on these hooks can cost. With `--classic` first, they are on the classic tracepoints.

#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::CString;
use std::io;
use std::os::fd::BorrowedFd;
use std::process::{Command, ExitCode};

use libbpf_rs::libbpf_sys::{self as bpf, bpf_insn};
use sysbeam_perfevent::{Attr, PerfEvent, Scope, uapi};
use sysbeam_tracefmt::tracefs::Tracefs;

fn checked(descriptor: i32) -> io::Result<i32> {
    if descriptor < 0 { Err(io::Error::from_raw_os_error(-descriptor)) } else { Ok(descriptor) }
}

fn empty_program(kind: bpf::bpf_prog_type) -> io::Result<i32> {
    let instruction = |code: u32, imm| bpf_insn { code: code as u8, imm, ..bpf_insn::default() };
    let return_one = [
        instruction(bpf::BPF_ALU64 | bpf::BPF_MOV, 1),
        instruction(bpf::BPF_JMP | bpf::BPF_EXIT, 0),
    ];
    let (name, license, options) = (c"empty".as_ptr(), c"GPL".as_ptr(), std::ptr::null_mut());
    // SAFETY: the strings and the two instructions outlive the call.
    checked(unsafe { bpf::bpf_prog_load(kind, name, license, return_one.as_ptr(), 2, options) })
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut words = std::env::args_os().skip(1).peekable();
    let is_classic = words.next_if_eq("--classic").is_some();
    let mut events = Vec::new();
    for hook in ["sys_enter", "sys_exit"] {
        if is_classic {
            let config = Tracefs::open()?.id("raw_syscalls", hook)?.into();
            let mut attr = Attr { type_: uapi::PERF_TYPE_TRACEPOINT, config, ..Attr::default() };
            attr.set_disabled(1);
            let event = PerfEvent::open(&attr, Scope::Thread(0), None)?;
            let program = empty_program(bpf::BPF_PROG_TYPE_TRACEPOINT)?;
            // SAFETY: the descriptor stays open until the exit.
            event.set_program(unsafe { BorrowedFd::borrow_raw(program) })?;
            events.push(event);
        } else {
            let program = empty_program(bpf::BPF_PROG_TYPE_RAW_TRACEPOINT)?;
            // SAFETY: the name outlives the call. The link stays open until the exit.
            checked(unsafe {
                bpf::bpf_raw_tracepoint_open(CString::new(hook)?.as_ptr(), program)
            })?;
        }
    }
    let status = Command::new(words.next().ok_or("give a command")?).args(words).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
