//! The process that is the target's ptrace tracer.
//!
//! It is not sysbeam itself, so that it can let every thread go unharmed however sysbeam ends,
//! and keep them running while sysbeam is stopped. It has a session and a name of its own, so
//! that what kills sysbeam by group or by name misses it.

#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::socket::{
    AddressFamily, MsgFlags, Shutdown, SockFlag, SockType, recv, send, shutdown, socketpair,
};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, setsid};
use sysbeam_text::{Error, Failing};

/// The most bytes in one message.
pub const LARGEST_MESSAGE: usize = 64 * 1024;
const TICK_MICROSECONDS: i64 = 20_000;
const READY: &[u8] = b"ready";
/// The last message of a keeper that outlives the trace. No record is so short.
const STAYING: &[u8] = b"stays";
/// How long the keeper's end is waited for: it may be stopped, or wait for a thread that is stuck.
const PATIENCE: Duration = Duration::from_secs(2);

static HAS_TICKED: AtomicBool = AtomicBool::new(false);

/// sysbeam's end of the line to the keeper. Dropping it dismisses the keeper, and reaps it.
pub struct Keeper {
    pub pid: u32,
    socket: OwnedFd,
    has_closed: bool,
    /// Its work was cut short, as by SIGKILL.
    pub has_died: bool,
}

/// The keeper's end.
pub struct Line(OwnedFd);

fn retrying<T>(mut call: impl FnMut() -> nix::Result<T>) -> nix::Result<T> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            result => return result,
        }
    }
}

/// Leaves the new process with nothing of sysbeam's but the socket, and starts its timer.
fn settle(socket: &OwnedFd) {
    extern "C" fn tick(_: i32) {
        HAS_TICKED.store(true, Ordering::Relaxed);
    }
    let _ = setsid();
    let _ = nix::sys::prctl::set_name(c"trace-keeper");
    let mut blocked = SigSet::all();
    blocked.remove(Signal::SIGALRM);
    let _ = blocked.thread_set_mask();
    let interval = libc::timeval { tv_sec: 0, tv_usec: TICK_MICROSECONDS };
    let kept = socket.as_raw_fd() as u32;
    // SAFETY: the process never returns to the code that owns the other descriptors, the
    // handler only stores to an atomic, and the timer's pointer is to a live value.
    unsafe {
        for (first, last) in [(0, kept - 1), (kept + 1, u32::MAX)] {
            if libc::syscall(libc::SYS_close_range, first, last, 0) < 0 {
                (first..=last.min(4096)).for_each(|descriptor| _ = libc::close(descriptor as i32));
            }
        }
        // Without SA_RESTART, so that each tick ends a wait.
        let _ = sigaction(
            Signal::SIGALRM,
            &SigAction::new(SigHandler::Handler(tick), SaFlags::empty(), SigSet::empty()),
        );
        let timer = libc::itimerval { it_interval: interval, it_value: interval };
        libc::syscall(libc::SYS_setitimer, libc::ITIMER_REAL, &raw const timer, 0);
    }
}

impl Keeper {
    /// Forks the keeper. `prepare` runs there and may fail with a message; then `work` does.
    pub fn start<T>(
        prepare: impl FnOnce() -> Result<T, String>,
        work: impl FnOnce(T, Line),
    ) -> Result<Keeper, Error> {
        let pair =
            socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC);
        let (socket, theirs) = pair.failing_to("make a socket")?;
        // SAFETY: no other thread holds a lock that the keeper takes, and the allocator survives a fork.
        let ForkResult::Parent { child } =
            unsafe { fork() }.failing_to("start the ptrace process")?
        else {
            settle(&theirs);
            let line = Line(theirs);
            match prepare() {
                Ok(prepared) => {
                    line.send(READY);
                    work(prepared, line);
                }
                Err(message) => line.send(message.as_bytes()),
            }
            // SAFETY: nothing of sysbeam's is to be flushed or dropped here.
            unsafe { libc::_exit(0) }
        };
        drop(theirs);
        let keeper =
            Keeper { pid: child.as_raw() as u32, socket, has_closed: false, has_died: false };
        let mut answer = vec![0; LARGEST_MESSAGE];
        let length = retrying(|| recv(keeper.socket.as_raw_fd(), &mut answer, MsgFlags::empty()))
            .failing_to("start the ptrace process")?;
        match &answer[..length] {
            READY => Ok(keeper),
            message => Err(Error::unsupported(String::from_utf8_lossy(message).into_owned())),
        }
    }

    /// Appends the next message. Returns its length: 0 once there are no more, None if none is ready.
    pub fn receive(&mut self, into: &mut Vec<u8>) -> Option<usize> {
        let start = into.len();
        into.resize(start + LARGEST_MESSAGE, 0);
        let received =
            retrying(|| recv(self.socket.as_raw_fd(), &mut into[start..], MsgFlags::MSG_DONTWAIT));
        into.truncate(start + received.unwrap_or(0));
        match &into[start..] {
            _ if received == Err(Errno::EAGAIN) => return None,
            STAYING => self.has_closed = true,
            [] if !self.has_closed => self.reap(),
            message => return Some(message.len()),
        }
        into.truncate(start);
        Some(0)
    }

    /// An orphan would stay a zombie where process 1 reaps none, as in many containers.
    fn reap(&mut self) {
        let status = retrying(|| waitpid(Pid::from_raw(self.pid as i32), None));
        self.has_died = status.is_ok_and(|status| !matches!(status, WaitStatus::Exited(_, 0)));
        self.has_closed = true;
    }

    /// Asks the keeper to let the threads go. It closes the line when it has.
    pub fn dismiss(&self) {
        let _ = shutdown(self.socket.as_raw_fd(), Shutdown::Write);
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.dismiss();
        let (deadline, mut unread) = (Instant::now() + PATIENCE, Vec::new());
        while !self.has_closed && Instant::now() < deadline {
            match self.receive(&mut unread) {
                Some(_) => unread.clear(),
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }
}

impl AsFd for Keeper {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Line {
    /// Waits until there is room for the message. It is dropped if sysbeam has gone.
    pub fn send(&self, message: &[u8]) {
        let _ = retrying(|| send(self.0.as_raw_fd(), message, MsgFlags::MSG_NOSIGNAL));
    }

    /// Closes the line, and tells sysbeam not to wait for the keeper's end.
    pub fn stay_behind(self) {
        self.send(STAYING);
    }

    /// Whether the timer has ticked since this was last asked.
    pub fn has_ticked(&self) -> bool {
        HAS_TICKED.load(Ordering::Relaxed) && HAS_TICKED.swap(false, Ordering::Relaxed)
    }

    /// Whether sysbeam has asked for the end, or has gone.
    pub fn is_dismissed(&self) -> bool {
        !matches!(
            recv(self.0.as_raw_fd(), &mut [0], MsgFlags::MSG_DONTWAIT),
            Err(Errno::EAGAIN | Errno::EINTR)
        )
    }
}
