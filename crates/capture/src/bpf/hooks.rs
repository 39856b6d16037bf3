//! Loads and attaches the programs, other than those that perf events run.
//!
//! The verifier takes most of the time to start. libbpf would hand it one program after
//! another, having read the kernel's BTF once more; here it only prepares them.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Mutex;

use libbpf_rs::libbpf_sys::{self as bpf, bpf_func_info, bpf_insn};
use libbpf_rs::{AsRawLibbpf, OpenObject, ProgramType};

use super::log;
use super::offsets::KernelLayout;
use crate::Error;
use crate::error::Failing;

/// Each program, and its tracepoint if it needs that one's types. The largest come last.
const HOOKS: [(&str, &str); 14] = [
    ("sysbeam_switch", "sched_switch"),
    ("sysbeam_runtime", "sched_stat_runtime"),
    ("sysbeam_counts", ""),
    ("sysbeam_done", ""),
    ("sysbeam_deliver", ""),
    ("sysbeam_fork", "sched_process_fork"),
    ("sysbeam_gone", ""),
    ("sysbeam_send", "signal_generate"),
    ("sysbeam_exec", ""),
    ("sysbeam_refused", ""),
    ("sysbeam_attach", ""),
    ("sysbeam_submit", ""),
    ("sysbeam_enter", ""),
    ("sysbeam_exit", ""),
];
/// A tracepoint, and what older kernels call it.
const RENAMED: (&CStr, &CStr) = (c"io_uring_submit_req", c"io_uring_submit_sqe");
const LICENSE: &CStr = c"Dual MIT/GPL";
/// With these, the largest program is all that is waited for.
const MOST_HELPERS: usize = 3;
const LOG_SIZE: usize = 1 << 20;

/// The name in the kernel's BTF of each hook's tracepoint. That of an untyped hook is not found there.
pub fn tracepoint_types() -> [String; HOOKS.len()] {
    HOOKS.map(|(_, tracepoint)| format!("btf_trace_{tracepoint}"))
}

/// What runs a program. The numbers are ids in the kernel's BTF.
enum Trigger {
    Tracepoint(CString),
    TypedTracepoint(u32),
    /// A walk over all tasks.
    Walk {
        iterator: u32,
        may_sleep: bool,
    },
}

/// A program that is ready for the verifier.
struct Prepared {
    name: CString,
    trigger: Trigger,
    instructions: Vec<bpf_insn>,
    functions: Vec<bpf_func_info>,
    btf: i32,
}

/// A program that the kernel has accepted.
pub struct Hook {
    name: CString,
    trigger: Trigger,
    program: OwnedFd,
}

/// Runs a program on every task, as often as is asked.
pub struct TaskWalk(OwnedFd);

fn owned(descriptor: i32) -> io::Result<OwnedFd> {
    if descriptor < 0 {
        return Err(io::Error::from_raw_os_error(-descriptor));
    }
    // SAFETY: libbpf has just made the descriptor, and keeps no copy.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

impl Prepared {
    fn submit(&self, log: &mut [u8]) -> io::Result<OwnedFd> {
        let (kind, expected_attach_type, attach_btf_id) = match self.trigger {
            Trigger::Tracepoint(_) => (bpf::BPF_PROG_TYPE_RAW_TRACEPOINT, 0, 0),
            Trigger::TypedTracepoint(id) => (bpf::BPF_PROG_TYPE_TRACING, bpf::BPF_TRACE_RAW_TP, id),
            Trigger::Walk { iterator, .. } => {
                (bpf::BPF_PROG_TYPE_TRACING, bpf::BPF_TRACE_ITER, iterator)
            }
        };
        let may_sleep = matches!(self.trigger, Trigger::Walk { may_sleep: true, .. });
        let mut options = bpf::bpf_prog_load_opts {
            sz: size_of::<bpf::bpf_prog_load_opts>() as _,
            expected_attach_type,
            attach_btf_id,
            prog_flags: if may_sleep { bpf::BPF_F_SLEEPABLE } else { 0 },
            prog_btf_fd: self.btf as u32,
            func_info: self.functions.as_ptr().cast(),
            func_info_cnt: self.functions.len() as u32,
            func_info_rec_size: size_of::<bpf_func_info>() as u32,
            log_buf: if log.is_empty() { std::ptr::null_mut() } else { log.as_mut_ptr().cast() },
            log_size: log.len() as u32,
            ..Default::default()
        };
        let (code, length) = (self.instructions.as_ptr(), self.instructions.len() as _);
        // SAFETY: every pointer is to something that outlives the call, with its length beside it.
        owned(unsafe {
            bpf::bpf_prog_load(
                kind,
                self.name.as_ptr(),
                LICENSE.as_ptr(),
                code,
                length,
                &mut options,
            )
        })
    }

    fn load(self) -> Result<Hook, Error> {
        let program = self.submit(&mut []).map_err(|cause| {
            let mut verdict = vec![0; LOG_SIZE];
            let _ = self.submit(&mut verdict);
            log::failure(
                "load the BPF programs",
                format!("{:?}: {cause}", self.name),
                &String::from_utf8_lossy(sysbeam_stream::until_nul(&verdict)),
            )
        })?;
        Ok(Hook { name: self.name, trigger: self.trigger, program })
    }
}

/// Has libbpf make the maps and relocate the programs, and takes the hooks out of its hands.
fn prepare(object: &mut OpenObject, kernel: &KernelLayout) -> Result<Vec<Prepared>, Error> {
    for mut program in
        object.progs_mut().filter(|program| HOOKS.iter().any(|(name, _)| program.name() == *name))
    {
        program.set_prog_type(ProgramType::RawTracepoint);
    }
    let raw = object.as_libbpf_object().as_ptr();
    // SAFETY: the object is open, and borrowed exclusively.
    let (status, btf) = unsafe { (bpf::bpf_object__prepare(raw), bpf::bpf_object__btf_fd(raw)) };
    if status < 0 {
        return Err(log::failure(
            "make the BPF maps",
            io::Error::from_raw_os_error(-status).to_string(),
            &log::take(),
        ));
    }
    let is_wanted = |(name, _): &(&str, u32)| {
        object.progs().any(|program| program.name() == *name && program.autoload())
    };
    let wanted: Vec<(&str, u32)> = HOOKS
        .iter()
        .map(|hook| hook.0)
        .zip(kernel.tracepoints.iter().copied())
        .filter(is_wanted)
        .collect();
    let take_out = |(name, tracepoint_type): (&str, u32)| {
        let mut program = object.progs_mut().find(|program| program.name() == name)?;
        program.set_autoload(false);
        let (raw, section) = (program.as_libbpf_object().as_ptr(), program.section().to_str()?);
        // SAFETY: libbpf gives an array of the program's with its length, which is copied at once.
        let functions = unsafe {
            bpf::bpf_program__func_info(raw).as_ref().map(|first| {
                std::slice::from_raw_parts(first, bpf::bpf_program__func_info_cnt(raw) as usize)
                    .to_vec()
            })
        }?;
        let trigger = match section.split_once('/')? {
            ("raw_tp", tracepoint) => Trigger::Tracepoint(CString::new(tracepoint).ok()?),
            ("tp_btf", _) => Trigger::TypedTracepoint(tracepoint_type),
            (kind, _) => {
                Trigger::Walk { iterator: kernel.task_iterator, may_sleep: kind == "iter.s" }
            }
        };
        Some(Prepared {
            name: CString::new(name).ok()?,
            trigger,
            instructions: program.insns().to_vec(),
            functions,
            btf,
        })
    };
    let prepared: Option<Vec<Prepared>> = wanted.into_iter().map(take_out).collect();
    prepared.ok_or(io::ErrorKind::NotFound).failing_to("find the BPF programs")
}

/// Loads the hooks, on up to four threads. The rest of the object is left for libbpf to load.
pub fn load(object: &mut OpenObject, kernel: &KernelLayout) -> Result<Vec<Hook>, Error> {
    let queue = Mutex::new(prepare(object, kernel)?);
    let next = || queue.lock().ok()?.pop();
    let work = || std::iter::from_fn(next).map(Prepared::load).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let cpus = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0));
        let usable = |cpu: &usize| cpus.is_ok_and(|cpus| cpus.is_set(*cpu) == Ok(true));
        let spare = (0..nix::sched::CpuSet::count()).filter(usable).skip(1).take(MOST_HELPERS);
        let helpers: Vec<_> =
            spare.flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, work)).collect();
        let mut loaded = work();
        loaded.extend(helpers.into_iter().flat_map(|helper| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        }));
        loaded.into_iter().collect()
    })
}

impl Hook {
    /// Returns the link, with which the program is detached again. A walk has none.
    pub fn attach(&self) -> Option<Result<OwnedFd, Error>> {
        let name = match &self.trigger {
            Trigger::Tracepoint(name) => Some(name.as_c_str()),
            Trigger::TypedTracepoint(_) => None,
            Trigger::Walk { .. } => return None,
        };
        let link = self.attach_to(name).or_else(|cause| match name == Some(RENAMED.0) {
            true => self.attach_to(Some(RENAMED.1)),
            false => Err(cause),
        });
        Some(link.failing_to("attach a BPF program"))
    }

    fn attach_to(&self, name: Option<&CStr>) -> io::Result<OwnedFd> {
        let name = name.map_or(std::ptr::null(), CStr::as_ptr);
        // SAFETY: the name is null or a live string.
        owned(unsafe { bpf::bpf_raw_tracepoint_open(name, self.program.as_raw_fd()) })
    }
}

impl TaskWalk {
    /// The walk of the program with this name, if that was loaded.
    pub fn of(hooks: &[Hook], name: &str) -> Result<Option<TaskWalk>, Error> {
        let link = |hook: &Hook| {
            let program = hook.program.as_raw_fd();
            // SAFETY: the options may be null.
            owned(unsafe {
                bpf::bpf_link_create(program, 0, bpf::BPF_TRACE_ITER, std::ptr::null())
            })
        };
        let hook = hooks.iter().find(|hook| hook.name.as_bytes() == name.as_bytes());
        hook.map(|hook| link(hook).map(TaskWalk)).transpose().failing_to("attach a task iterator")
    }

    /// Returns what the program has written.
    pub fn run(&self) -> io::Result<Vec<u8>> {
        // SAFETY: it takes no pointer.
        let mut walk = File::from(owned(unsafe { bpf::bpf_iter_create(self.0.as_raw_fd()) })?);
        let mut written = Vec::new();
        while let Err(cause) = walk.read_to_end(&mut written) {
            // The kernel takes a break after a million tasks.
            if cause.kind() != io::ErrorKind::WouldBlock {
                return Err(cause);
            }
        }
        Ok(written)
    }
}

impl AsFd for Hook {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.program.as_fd()
    }
}
