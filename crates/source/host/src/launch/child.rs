//! The forked process that waits at a gate, and then becomes the command.

#![allow(unsafe_code)]

use std::ffi::{CString, OsStr, c_char};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, getpid, pipe2, setpgid, setsid};
use sysbeam_perfevent::access::{self, Capabilities};

use super::{Command, Daemon, Identity, failure_to_run, inherited, privileges};
use crate::Error;
use crate::Failing;

const SHELL: &std::ffi::CStr = c"/bin/sh";

/// Strings for `execve`, made before the fork since the child may not allocate.
struct Strings {
    _owned: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl Strings {
    fn new<T: AsRef<OsStr>>(texts: impl IntoIterator<Item = T>) -> Strings {
        let owned: Vec<CString> = texts
            .into_iter()
            .filter_map(|text| CString::new(text.as_ref().as_bytes()).ok())
            .collect();
        let pointers = owned.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect();
        Strings { _owned: owned, pointers }
    }
}

struct Program<'a> {
    arguments: Strings,
    /// The shell, the program's path and its arguments: how a script without `#!` is run.
    as_script: Strings,
    environment: Strings,
    identity: Option<&'a Identity>,
    /// sysbeam's process, if ptrace will be used.
    ptracer: Option<rustix::process::Pid>,
    /// Installed last, since its calls fail until the tracer has seized the process.
    filter: Option<&'a [libc::sock_filter]>,
}

/// A command that has been forked. Unless it is released, it ends without running.
pub struct Child {
    pub pid: u32,
    path: PathBuf,
    pidfd: OwnedFd,
    gate: Option<File>,
    /// Carries an error number if the child fails, and closes at its exec.
    report: File,
    status: Option<i32>,
}

/// What runs in the child.
fn become_command(program: &Program, gate: RawFd, report: RawFd) -> ! {
    // SAFETY: these calls are safe after a fork; each pointer is to a live value or a
    // NUL-terminated string, and each list of strings ends with a null pointer.
    unsafe {
        let tell = |errno: i32| libc::write(report, (&raw const errno).cast(), size_of::<i32>());
        inherited::restore();
        let has_identity = program.identity.is_none_or(|Identity { uid, gid, groups }| {
            libc::setgroups(groups.len(), groups.as_ptr()) == 0
                && libc::setgid(*gid) == 0
                && libc::setuid(*uid) == 0
        });
        program.ptracer.into_iter().for_each(privileges::admit_tracer);
        tell(if has_identity { 0 } else { Errno::last_raw() });
        let mut go = 0_u8;
        if has_identity && libc::read(gate, (&raw mut go).cast(), 1) == 1 {
            if program.filter.is_some_and(|filter| !privileges::install_filter(filter)) {
                tell(Errno::last_raw());
                libc::_exit(126)
            }
            let (script, environment) =
                (&program.as_script.pointers, program.environment.pointers.as_ptr());
            libc::execve(script[1], program.arguments.pointers.as_ptr(), environment);
            if Errno::last() == Errno::ENOEXEC {
                libc::execve(SHELL.as_ptr(), script.as_ptr(), environment);
            }
            tell(Errno::last_raw());
        }
        libc::_exit(126)
    }
}

/// Makes two processes of one. Returns the command's id in the tracer, and None in the command.
fn split(daemon: Option<Daemon>) -> nix::Result<Option<Pid>> {
    let caller = getpid();
    // SAFETY: sysbeam has a single thread so far.
    let fork = || unsafe { fork() };
    match (fork()?, daemon) {
        (ForkResult::Parent { child }, None) => Ok(Some(child)),
        (ForkResult::Child, None) => Ok(None),
        (ForkResult::Parent { child }, Some(_)) => waitpid(child, None).map(|_| None),
        (ForkResult::Child, Some(daemon)) => {
            if fork()?.is_parent() {
                // SAFETY: this process was only the way to the grandchild.
                unsafe { libc::_exit(0) }
            }
            match daemon {
                Daemon::Grandchild => {}
                Daemon::OwnProcessGroup => setpgid(getpid(), getpid())?,
                Daemon::OwnSession => _ = setsid()?,
            }
            Ok(Some(caller))
        }
    }
}

impl Child {
    /// Forks. Called before sysbeam changes its own signal mask, limits or priority.
    pub fn hold(command: &Command) -> Result<Child, Error> {
        Child::hold_for_ptrace(command, false, None)
    }

    /// Forks a command that may let the keeper seize it, and install a seccomp filter as it starts.
    pub fn hold_for_ptrace(
        command: &Command,
        is_ptraced: bool,
        filter: Option<&[libc::sock_filter]>,
    ) -> Result<Child, Error> {
        let script = [OsStr::from_bytes(SHELL.to_bytes()), command.path.as_os_str()];
        let program = Program {
            arguments: Strings::new(&command.arguments),
            as_script: Strings::new(
                script.into_iter().chain(command.arguments.iter().skip(1).map(AsRef::as_ref)),
            ),
            environment: Strings::new(
                command
                    .environment
                    .iter()
                    .map(|(name, value)| [&**name, value].join(OsStr::new("="))),
            ),
            identity: command.identity.as_ref(),
            ptracer: is_ptraced.then(rustix::process::getpid),
            filter,
        };
        let (gate_reader, gate) = pipe2(OFlag::O_CLOEXEC).failing_to("make a pipe")?;
        let (report, report_writer) = pipe2(OFlag::O_CLOEXEC).failing_to("make a pipe")?;
        inherited::keep_child_statuses();
        let pid = match split(command.daemon).failing_to("start the command")? {
            Some(pid) => pid.as_raw(),
            None => {
                drop(gate);
                privileges::drop_tracing_capabilities();
                become_command(&program, gate_reader.as_raw_fd(), report_writer.as_raw_fd())
            }
        };
        drop(report_writer);
        // SAFETY: pidfd_open takes no pointer.
        let pidfd = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) })
            .failing_to("watch the command")?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        let pidfd = unsafe { OwnedFd::from_raw_fd(pidfd as RawFd) };
        let (path, gate) = (command.path.clone(), Some(gate.into()));
        let mut child =
            Child { pid: pid as u32, path, pidfd, gate, report: report.into(), status: None };
        match child.reported_error() {
            None => Ok(child),
            Some(cause) => Err(Error::unsupported(format!(
                "cannot run the command as another user: {cause}; that needs CAP_SETUID and CAP_SETGID; {}",
                access::way_to_get(Capabilities::SETUID | Capabilities::SETGID)
            ))),
        }
    }

    fn reported_error(&mut self) -> Option<io::Error> {
        let mut errno = [0; size_of::<i32>()];
        self.report.read_exact(&mut errno).ok()?;
        Some(i32::from_ne_bytes(errno))
            .filter(|&errno| errno != 0)
            .map(io::Error::from_raw_os_error)
    }

    /// Readable once the child has ended.
    pub fn pidfd(&self) -> BorrowedFd<'_> {
        self.pidfd.as_fd()
    }

    /// Sends a signal, unless the child has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.status(false).is_none() {
            let _ = kill(Pid::from_raw(self.pid as i32), signal);
        }
    }

    /// Lets the command run.
    pub fn release(&mut self) {
        // If it has been killed at the gate, its status says so.
        let _ = self.gate.take().map(|mut gate| gate.write_all(b"!"));
    }

    /// The status as `wait` gives it; None if the child runs on and `blocks` is false.
    pub fn status(&mut self, blocks: bool) -> Option<i32> {
        let mut status = 0;
        while self.status.is_none() {
            // SAFETY: the pointer is to a live integer.
            match unsafe {
                libc::waitpid(self.pid as i32, &mut status, if blocks { 0 } else { libc::WNOHANG })
            } {
                -1 if Errno::last() == Errno::EINTR => {}
                -1 | 0 => break,
                _ => self.status = Some(status),
            }
        }
        self.status
    }

    /// Fails if the child has ended because the command could not be executed.
    pub fn check_executed(&mut self) -> Result<(), Error> {
        let cause = self.status.and_then(|_| self.reported_error());
        cause.map_or(Ok(()), |cause| Err(failure_to_run(self.path.clone(), cause)))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.gate.take().is_some() {
            self.status(true);
        }
    }
}
