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
use sysbeam_tracefmt::tracefs::Tracefs;

use super::classic::{ClassicLink, Tracepoint};
use super::offsets::KernelLayout;
use super::preemption::HookKind;
use super::sites::{SITES, Site, Way};
use super::{binding, log};
use crate::Error;
use crate::Failing;

const LICENSE: &CStr = c"Dual MIT/GPL";
/// With these, the largest program is all that is waited for.
const MOST_HELPERS: usize = 3;
const LOG_SIZE: usize = 1 << 20;

/// What runs a program. The numbers are ids in the kernel's BTF.
#[derive(Clone, Copy)]
enum Trigger {
    Raw,
    Typed(u32),
    Classic(Tracepoint),
    /// A walk over all tasks.
    Walk {
        iterator: u32,
        may_sleep: bool,
    },
    Loader,
}

/// A program that is ready for the verifier.
struct Prepared {
    site: &'static Site,
    trigger: Trigger,
    instructions: Vec<bpf_insn>,
    functions: Vec<bpf_func_info>,
    btf: i32,
}

/// A program that the kernel has accepted.
pub struct Hook {
    pub site: &'static Site,
    trigger: Trigger,
    program: OwnedFd,
}

/// Runs a program on every task, as often as is asked.
pub struct TaskWalk(OwnedFd);

/// Takes what libbpf returns: a new descriptor, or a negated error.
pub fn owned(descriptor: i32) -> io::Result<OwnedFd> {
    if descriptor < 0 {
        return Err(io::Error::from_raw_os_error(-descriptor));
    }
    // SAFETY: libbpf has just made the descriptor, and keeps no copy.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

impl Prepared {
    fn submit(&self, log: &mut [u8]) -> io::Result<OwnedFd> {
        let (kind, expected_attach_type, attach_btf_id) = match self.trigger {
            Trigger::Raw | Trigger::Loader => (bpf::BPF_PROG_TYPE_RAW_TRACEPOINT, 0, 0),
            Trigger::Classic(_) => (bpf::BPF_PROG_TYPE_TRACEPOINT, 0, 0),
            Trigger::Typed(id) => (bpf::BPF_PROG_TYPE_TRACING, bpf::BPF_TRACE_RAW_TP, id),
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
        let name = CString::new(self.site.program)?;
        // SAFETY: every pointer is to something that outlives the call, with its length beside it.
        owned(unsafe {
            bpf::bpf_prog_load(kind, name.as_ptr(), LICENSE.as_ptr(), code, length, &mut options)
        })
    }

    fn load(mut self) -> Result<Hook, Error> {
        binding::bind_kind(&mut self.instructions, matches!(self.trigger, Trigger::Classic(_)));
        let program = self.submit(&mut []).map_err(|cause| {
            let mut verdict = vec![0; LOG_SIZE];
            let _ = self.submit(&mut verdict);
            log::failure(
                "load the BPF programs",
                format!("{}: {cause}", self.site.program),
                &String::from_utf8_lossy(sysbeam_stream::until_nul(&verdict)),
            )
        })?;
        Ok(Hook { site: self.site, trigger: self.trigger, program })
    }
}

/// Has libbpf make the maps and relocate the programs, and takes the hooks out of its hands.
fn prepare(
    object: &mut OpenObject,
    kernel: &KernelLayout,
    kind: HookKind,
) -> Result<Vec<Prepared>, Error> {
    for mut program in
        object.progs_mut().filter(|program| SITES.iter().any(|site| program.name() == site.program))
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
    let mut prepared = Vec::new();
    for (site, &typed) in SITES.iter().zip(&kernel.tracepoints) {
        let mut programs = object.progs_mut().filter(|program| program.autoload());
        let Some(mut program) = programs.find(|it| it.name() == site.program) else { continue };
        program.set_autoload(false);
        let raw = program.as_libbpf_object().as_ptr();
        // SAFETY: libbpf gives an array of the program's with its length, which is copied at once.
        let functions = unsafe {
            bpf::bpf_program__func_info(raw).as_ref().map(|first| {
                std::slice::from_raw_parts(first, bpf::bpf_program__func_info_cnt(raw) as usize)
                    .to_vec()
            })
        };
        let functions =
            functions.ok_or(io::ErrorKind::NotFound).failing_to("find the BPF programs")?;
        let triggers = match (site.way, kind) {
            (Way::Typed, _) => vec![Trigger::Typed(typed)],
            (Way::Either(point), HookKind::Classic) => vec![Trigger::Classic(point)],
            (Way::Both(point), HookKind::Classic) => vec![Trigger::Classic(point), Trigger::Raw],
            (Way::Raw | Way::Either(_) | Way::Both(_), _) => vec![Trigger::Raw],
            (Way::Walk { may_sleep }, _) => {
                vec![Trigger::Walk { iterator: kernel.task_iterator, may_sleep }]
            }
            (Way::Loader, _) => vec![Trigger::Loader],
        };
        prepared.extend(triggers.into_iter().map(|trigger| Prepared {
            site,
            trigger,
            instructions: program.insns().to_vec(),
            functions: functions.clone(),
            btf,
        }));
    }
    Ok(prepared)
}

/// Loads the hooks, on up to four threads. The rest of the object is left for libbpf to load.
pub fn load(
    object: &mut OpenObject,
    kernel: &KernelLayout,
    kind: HookKind,
) -> Result<Vec<Hook>, Error> {
    let queue = Mutex::new(prepare(object, kernel, kind)?);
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

/// Keeps the hooks attached.
#[derive(Default)]
pub struct Links {
    raw: Vec<OwnedFd>,
    classic: Vec<ClassicLink>,
}

/// Attaches the hooks that tracepoints run. `tracefs` is for the classic ones.
pub fn attach(hooks: &[Hook], tracefs: Option<&Tracefs>) -> Result<Links, Error> {
    let mut links = Links::default();
    for hook in hooks {
        let link = match hook.trigger {
            Trigger::Raw => hook.site.try_names(|name| hook.attach_to(Some(&CString::new(name)?))),
            Trigger::Typed(_) => hook.attach_to(None),
            _ => continue,
        };
        links.raw.push(link.failing_to("attach a BPF program")?);
    }
    // These second, so that they run second: an exec's raw hook is told more.
    for hook in hooks {
        let (Trigger::Classic(point), Some(tracefs)) = (hook.trigger, tracefs) else { continue };
        let link = hook.site.try_names(|name| ClassicLink::open(tracefs, point, name));
        let link = link.map_err(io::Error::other).and_then(|link| link.run(hook.as_fd()));
        links.classic.push(link.failing_to("attach a BPF program")?);
    }
    Ok(links)
}

impl Hook {
    pub fn named<'a>(hooks: &'a [Hook], program: &str) -> Option<&'a Hook> {
        hooks.iter().find(|hook| hook.site.program == program)
    }

    /// Runs a program of the loader's once, in this thread.
    pub fn run(&self, arguments: &[u64]) -> io::Result<()> {
        let mut options = bpf::bpf_test_run_opts {
            sz: size_of::<bpf::bpf_test_run_opts>() as _,
            ctx_in: arguments.as_ptr().cast(),
            ctx_size_in: size_of_val(arguments) as u32,
            ..Default::default()
        };
        // SAFETY: the one pointer is to `arguments`, with their size beside it.
        match unsafe { bpf::bpf_prog_test_run_opts(self.program.as_raw_fd(), &mut options) } {
            0 => Ok(()),
            error => Err(io::Error::from_raw_os_error(-error)),
        }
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
        Hook::named(hooks, name)
            .map(|hook| link(hook).map(TaskWalk))
            .transpose()
            .failing_to("attach a task iterator")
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
