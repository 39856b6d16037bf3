//! The ptrace requests and related calls that have no safe wrapper.
//!
//! A request fails only if its task has just been killed, and the next wait then says so.

#![allow(unsafe_code)]

use std::io::IoSliceMut;

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use sysbeam_stream::layout::SIGINFO_SIZE;

const AUDIT_ARCH_64BIT: u32 = 0x8000_0000;
/// Marks the numbers of 32-bit Arm, which has no table, as `bpf/number.h` does.
const UNDECODED_ABI: i32 = if cfg!(target_arch = "aarch64") { 0x4000_0000 } else { 0 };

const REGISTER_WORDS: usize = size_of::<libc::user_regs_struct>() / 8;

/// A traced thread, by its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tid(pub u32);

/// Where in a call a thread has stopped.
#[derive(Clone, Copy, Debug)]
pub enum CallStage {
    Entry { number: i32, arguments: [u64; 6] },
    Exit { result: i64 },
    Neither,
}

#[derive(Clone, Copy, Debug)]
pub struct CallStop {
    pub stage: CallStage,
    pub is_32_bit: bool,
    pub ip: u64,
    pub sp: u64,
}

impl Tid {
    /// False too if that cannot be told. It is much quicker than reading the thread's status.
    pub fn leads_its_process(self) -> bool {
        // SAFETY: it takes no pointer, and the signal 0 is never sent.
        unsafe { libc::syscall(libc::SYS_tgkill, self.0, self.0, 0) == 0 }
    }

    /// A request whose arguments are plain numbers.
    fn request(self, request: libc::c_uint, address: usize, data: usize) -> nix::Result<()> {
        // SAFETY: callers pass no request that treats an argument as a pointer into this process.
        Errno::result(unsafe { libc::ptrace(request, self.0, address, data) }).map(drop)
    }

    /// A request that fills one `T`.
    fn fetch<T: Copy>(self, request: libc::c_uint, address: usize) -> Option<(T, i64)> {
        // SAFETY: every `T` here is plain data for which zeros are valid, and the request writes no more than one.
        unsafe {
            let mut value: T = std::mem::zeroed();
            let result = libc::ptrace(request, self.0, address, &raw mut value);
            (result >= 0).then_some((value, result))
        }
    }

    pub fn seize(self, options: i32) -> nix::Result<()> {
        self.request(libc::PTRACE_SEIZE, 0, options as usize)
    }

    /// Replaces the options of a thread that has stopped.
    pub fn set_options(self, options: i32) {
        let _ = self.request(libc::PTRACE_SETOPTIONS, 0, options as usize);
    }

    pub fn interrupt(self) {
        let _ = self.request(libc::PTRACE_INTERRUPT, 0, 0);
    }

    /// Lets the thread run with this signal, or with 0; up to its next call's entry or exit if asked.
    pub fn resume(self, stops_at_calls: bool, signal: i32) {
        let _ = self.request(
            if stops_at_calls { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT },
            0,
            signal as usize,
        );
    }

    /// Leaves the thread in its group stop, to report when that ends.
    pub fn listen(self) {
        let _ = self.request(libc::PTRACE_LISTEN, 0, 0);
    }

    pub fn detach(self, signal: i32) {
        let _ = self.request(libc::PTRACE_DETACH, 0, signal as usize);
    }

    /// The new thread of a fork, or the old id of an exec.
    pub fn event_thread(self) -> Option<Tid> {
        self.fetch::<libc::c_ulong>(libc::PTRACE_GETEVENTMSG, 0).map(|(id, _)| Tid(id as u32))
    }

    /// The start of the siginfo of the signal that the thread is about to take.
    pub fn signal_info(self) -> Option<[u8; SIGINFO_SIZE]> {
        self.fetch::<[u8; size_of::<libc::siginfo_t>()]>(libc::PTRACE_GETSIGINFO, 0)?
            .0
            .first_chunk()
            .copied()
    }

    /// Whether the thread has yet to take a SIGSYS from seccomp.
    pub fn has_signal_from_seccomp(self) -> bool {
        const SYS_SECCOMP: i32 = 1;
        let mut queued = (0..).map_while(|off| {
            let which = libc::ptrace_peeksiginfo_args { off, flags: 0, nr: 1 };
            let address = (&raw const which).expose_provenance();
            self.fetch::<libc::siginfo_t>(libc::PTRACE_PEEKSIGINFO, address).filter(|it| it.1 == 1)
        });
        queued.any(|(info, _)| info.si_signo == libc::SIGSYS && info.si_code == SYS_SECCOMP)
    }

    /// The status with which a thread that is about to end will do so.
    pub fn exit_status(self) -> Option<i32> {
        self.fetch::<libc::c_ulong>(libc::PTRACE_GETEVENTMSG, 0).map(|(status, _)| status as i32)
    }

    pub fn call_stop(self) -> Option<CallStop> {
        let size = size_of::<libc::ptrace_syscall_info>();
        let (info, _) =
            self.fetch::<libc::ptrace_syscall_info>(libc::PTRACE_GET_SYSCALL_INFO, size)?;
        // SAFETY: the union is all integers, and a seccomp stop begins as an entry does.
        let (entry, exit) = unsafe { (info.u.entry, info.u.exit) };
        let is_32_bit = info.arch & AUDIT_ARCH_64BIT == 0;
        let mark = if is_32_bit { UNDECODED_ABI } else { 0 };
        let stage = match info.op {
            libc::PTRACE_SYSCALL_INFO_EXIT => CallStage::Exit { result: exit.sval },
            libc::PTRACE_SYSCALL_INFO_NONE => CallStage::Neither,
            _ => CallStage::Entry { number: entry.nr as i32 | mark, arguments: entry.args },
        };
        Some(CallStop { stage, is_32_bit, ip: info.instruction_pointer, sp: info.stack_pointer })
    }

    /// The registers of a 64-bit thread, in the order of the kernel's `pt_regs`.
    pub fn registers(self) -> Option<[u64; REGISTER_WORDS]> {
        let mut words = [0; REGISTER_WORDS];
        let mut vector =
            libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(&words) };
        // SAFETY: the kernel writes no more than the vector describes, and then its length.
        let result = unsafe {
            libc::ptrace(
                libc::PTRACE_GETREGSET,
                self.0,
                libc::NT_PRSTATUS as usize,
                &raw mut vector,
            )
        };
        (result == 0 && vector.iov_len == size_of_val(&words)).then_some(words)
    }

    /// Reads the thread's memory, and returns how much of it could be read.
    pub fn read(self, address: u64, bytes: &mut [u8]) -> usize {
        let there = RemoteIoVec { base: address as usize, len: bytes.len() };
        process_vm_readv(Pid::from_raw(self.0 as i32), &mut [IoSliceMut::new(bytes)], &[there])
            .unwrap_or(0)
    }
}

#[cfg(target_arch = "x86_64")]
impl Tid {
    /// At a call's entry, makes it another call; -1 for none.
    pub fn set_call(self, number: i64) -> nix::Result<()> {
        self.request(libc::PTRACE_POKEUSER, libc::ORIG_RAX as usize * 8, number as usize)
    }

    /// At a call's exit, replaces its result.
    pub fn set_result(self, result: i64) -> nix::Result<()> {
        self.request(libc::PTRACE_POKEUSER, libc::RAX as usize * 8, result as usize)
    }
}

#[cfg(target_arch = "aarch64")]
impl Tid {
    /// Replaces the first registers of a set.
    fn set_registers(self, set: usize, bytes: &[u8]) -> nix::Result<()> {
        let vector =
            libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        // SAFETY: the kernel only reads the bytes that the vector describes.
        Errno::result(unsafe {
            libc::ptrace(libc::PTRACE_SETREGSET, self.0, set, &raw const vector)
        })
        .map(drop)
    }

    /// At a call's entry, makes it another call; -1 for none.
    pub fn set_call(self, number: i64) -> nix::Result<()> {
        const NT_ARM_SYSTEM_CALL: usize = 0x404;
        self.set_registers(NT_ARM_SYSTEM_CALL, &(number as i32).to_ne_bytes())
    }

    /// At a call's exit, replaces its result.
    pub fn set_result(self, result: i64) -> nix::Result<()> {
        self.set_registers(libc::NT_PRSTATUS as usize, &result.to_ne_bytes())
    }
}

/// Why a thread has stopped, or that it has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// At a call's entry or exit.
    Call,
    /// At the entry of a call that the seccomp filter selects.
    Filtered,
    /// About to take this signal.
    Signal(i32),
    /// Stopped, with its whole process, by this signal.
    Group(i32),
    /// Newly made, interrupted on request, or woken from a group stop.
    Paused,
    Forked,
    Executed,
    /// About to end.
    Exiting,
    /// With this status.
    Ended(i32),
}

/// The next stop of any traced thread. `EINTR` at the timer's tick, and `ECHILD` if none is left.
pub fn next_stop(blocks: bool) -> nix::Result<Option<(Tid, Stop)>> {
    let mut status = 0;
    // SAFETY: the pointer is to a live integer.
    let tid = Errno::result(unsafe {
        libc::waitpid(-1, &mut status, libc::__WALL | if blocks { 0 } else { libc::WNOHANG })
    })?;
    let stop = match (status >> 16, libc::WSTOPSIG(status)) {
        _ if !libc::WIFSTOPPED(status) => Stop::Ended(status),
        (0, signal) if signal == libc::SIGTRAP | 0x80 => Stop::Call,
        (0, signal) => Stop::Signal(signal),
        (libc::PTRACE_EVENT_SECCOMP, _) => Stop::Filtered,
        (libc::PTRACE_EVENT_EXEC, _) => Stop::Executed,
        (libc::PTRACE_EVENT_EXIT, _) => Stop::Exiting,
        (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Stop::Paused,
        (libc::PTRACE_EVENT_STOP, signal) => Stop::Group(signal),
        _ => Stop::Forked,
    };
    Ok((tid > 0).then_some((Tid(tid as u32), stop)))
}
