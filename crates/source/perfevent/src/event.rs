//! One open perf event.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};

use perf_event_open_sys::{ioctls, perf_event_open};

use crate::access::{self, Capabilities};
use crate::uapi;

/// `struct perf_event_attr`. Start from `Attr::default()`; its `size` is filled in.
pub type Attr = uapi::perf_event_attr;

/// Whose events are seen.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// Every task's.
    All,
    /// One thread's and, with `inherit`, its later children's. 0 is the calling thread.
    Thread(u32),
    /// Those of the tasks in and below this cgroup directory.
    Cgroup(BorrowedFd<'a>),
}

/// Why the kernel refused an event, with the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{cause}{remedy}")]
pub struct OpenError {
    pub cause: io::Error,
    remedy: String,
}

impl From<io::Error> for OpenError {
    fn from(cause: io::Error) -> Self {
        let remedy = match cause.raw_os_error().unwrap_or(0) {
            libc::EACCES | libc::EPERM => format!("; {}", way_to_be_admitted()),
            libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV => {
                "; this machine lacks the event".into()
            }
            libc::EMFILE => "; raise `ulimit -n`, or choose fewer events".into(),
            libc::ENOSYS => "; this kernel or sandbox has no perf events".into(),
            _ => String::new(),
        };
        Self { cause, remedy }
    }
}

impl OpenError {
    /// Why an event's ring could not be mapped.
    pub(crate) fn of_mapping(cause: io::Error) -> Self {
        if cause.raw_os_error() != Some(libc::EPERM) {
            return cause.into();
        }
        let remedy = "; the buffers exceed what may be locked in memory: raise `ulimit -l`, or give sysbeam CAP_IPC_LOCK";
        Self { cause, remedy: remedy.into() }
    }
}

fn way_to_be_admitted() -> String {
    let is_admin = access::has(Capabilities::SYS_ADMIN);
    let is_monitor = access::has(Capabilities::PERFMON);
    let level = access::kernel_setting("perf_event_paranoid").unwrap_or(0);
    if access::is_in_user_namespace() {
        "capabilities in a user namespace do not count; run sysbeam as root on the host".into()
    } else if level > 2 && !is_admin {
        // Debian's and Ubuntu's kernels have these levels, and ignore CAP_PERFMON at them.
        format!(
            "kernel.perf_event_paranoid is {level}, which asks for CAP_SYS_ADMIN; {}{}",
            access::way_to_get(Capabilities::SYS_ADMIN),
            if is_monitor { ", or set `sysctl kernel.perf_event_paranoid=2`" } else { "" }
        )
    } else if !is_admin && !is_monitor {
        format!("that needs CAP_PERFMON; {}", access::way_to_get(Capabilities::PERFMON))
    } else {
        access::lockdown().map_or_else(|| access::policy_against("perf_event_open"), String::from)
    }
}

/// A perf event, which ends when this is dropped.
#[derive(Debug)]
pub struct PerfEvent(File);

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

impl PerfEvent {
    /// Opens an event on one CPU, or for a thread on any. No command inherits the descriptor.
    pub fn open(attr: &Attr, scope: Scope<'_>, cpu: Option<u32>) -> Result<Self, OpenError> {
        let mut attr = Attr { size: size_of::<Attr>() as u32, ..*attr };
        let (pid, flags) = match scope {
            Scope::All => (-1, 0),
            Scope::Thread(tid) => (tid.try_into().unwrap_or(i32::MAX), 0),
            Scope::Cgroup(directory) => (directory.as_raw_fd(), uapi::PERF_FLAG_PID_CGROUP),
        };
        let cpu = cpu.map_or(-1, |cpu| cpu.try_into().unwrap_or(i32::MAX));
        let flags = (flags | uapi::PERF_FLAG_FD_CLOEXEC).into();
        // SAFETY: `attr` is as large as its `size` says, and the kernel writes nowhere else.
        let descriptor = check(unsafe { perf_event_open(&mut attr, pid, cpu, -1, flags) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { File::from_raw_fd(descriptor) }))
    }

    /// Starts it, and its inherited copies.
    pub fn enable(&self) -> io::Result<()> {
        // SAFETY: the request takes no pointer.
        check(unsafe { ioctls::ENABLE(self.0.as_raw_fd(), 0) }).map(drop)
    }

    /// Stops it, and its inherited copies.
    pub fn disable(&self) -> io::Result<()> {
        // SAFETY: the request takes no pointer.
        check(unsafe { ioctls::DISABLE(self.0.as_raw_fd(), 0) }).map(drop)
    }

    /// The number by which samples name it.
    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: the request writes one `u64`.
        check(unsafe { ioctls::ID(self.0.as_raw_fd(), &mut id) }).map(|_| id)
    }

    /// Sends its records to the ring of another event on the same CPU and clock.
    pub fn set_output(&self, owner: impl AsFd) -> io::Result<()> {
        // SAFETY: the request takes no pointer.
        check(unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), owner.as_fd().as_raw_fd()) })
            .map(drop)
    }

    /// Has a BPF program run wherever a tracepoint fires, until the event ends.
    pub fn set_program(&self, program: BorrowedFd<'_>) -> io::Result<()> {
        // A tracepoint takes 64 programs, and those of traces that have ended can be slow to go.
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(20);
        loop {
            // SAFETY: the request takes no pointer.
            let done =
                check(unsafe { ioctls::SET_BPF(self.0.as_raw_fd(), program.as_raw_fd() as u32) });
            let is_full = done.as_ref().is_err_and(|it| it.raw_os_error() == Some(libc::E2BIG));
            if !is_full || std::time::Instant::now() > deadline {
                return done.map(drop);
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }

    /// Gives a tracepoint the kernel's own filter expression.
    pub fn set_filter(&self, expression: &str) -> io::Result<()> {
        let text = CString::new(expression)?;
        // SAFETY: the request only reads the C string.
        check(unsafe { ioctls::SET_FILTER(self.0.as_raw_fd(), text.as_ptr().cast_mut()) }).map(drop)
    }

    /// Its count, followed by the words that its `read_format` asks for.
    pub fn read(&self) -> io::Result<Vec<u64>> {
        let mut bytes = [0; 64];
        let length = (&self.0).read(&mut bytes)?;
        Ok(bytes[..length].as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect())
    }
}

impl AsFd for PerfEvent {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The numbers of the CPUs that are running.
pub fn online_cpus() -> io::Result<Vec<u32>> {
    let list = fs::read_to_string("/sys/devices/system/cpu/online")?;
    let mut cpus = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let number = |text: &str| text.parse::<u32>().map_err(io::Error::other);
        cpus.extend(number(first)?..=number(last)?);
    }
    Ok(cpus)
}
