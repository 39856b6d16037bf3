//! A process that kills the traced tasks once sysbeam is gone, even if SIGKILL took it.

#![allow(unsafe_code)]

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};

use nix::fcntl::OFlag;
use nix::sys::signal::SigSet;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, fork, pipe2, setsid};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use sysbeam_bpf::Tracer;
use sysbeam_text::{Error, Failing};

/// The reaper acts when this is dropped, or when the process that holds it dies.
pub struct Reaper {
    lifeline: Option<OwnedFd>,
    pid: nix::unistd::Pid,
}

/// Kills every marked process. One may fork meanwhile, so this goes on until none is new.
fn kill_marked(tracer: &Tracer) {
    let mut killed = HashSet::new();
    loop {
        let before = killed.len();
        for id in sysbeam_host::procfs::processes().map(u32::cast_signed) {
            let pidfd = Pid::from_raw(id).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
            if let Some(pidfd) = pidfd.filter(|pidfd| tracer.is_marked(pidfd.as_fd())) {
                let _ = pidfd_send_signal(pidfd, Signal::KILL);
                killed.insert(id);
            }
        }
        if killed.len() == before {
            return;
        }
    }
}

impl Reaper {
    /// Forks. The reaper inherits the attached hooks, so marks are still handed down while it works.
    pub fn start(tracer: &Tracer) -> Result<Reaper, Error> {
        let (watched, lifeline) = pipe2(OFlag::O_CLOEXEC).failing_to("make a pipe")?;
        // SAFETY: sysbeam has a single thread at this point, and the child never returns.
        match unsafe { fork() }.failing_to("start the process for --kill-on-exit")? {
            ForkResult::Parent { child } => Ok(Reaper { lifeline: Some(lifeline), pid: child }),
            ForkResult::Child => {
                drop(lifeline);
                let _ = (SigSet::all().thread_block(), setsid());
                let _ = File::from(watched).read_to_end(&mut Vec::new());
                kill_marked(tracer);
                // SAFETY: nothing that this process inherited needs cleaning up.
                unsafe { libc::_exit(0) }
            }
        }
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        self.lifeline = None;
        let _ = waitpid(self.pid, None);
    }
}
