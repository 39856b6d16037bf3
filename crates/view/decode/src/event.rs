//! What happens to a thread besides its calls.

use sysbeam_stream::layout::{COMM_SIZE, Header, Killer, SIGINFO_SIZE};
use sysbeam_stream::until_nul;

/// A thread, as it was called at some moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
    pub comm: [u8; COMM_SIZE],
    /// The followed cgroup, container or unit that has it, or 0; see `Session::with_service`.
    pub service: u16,
}

impl Task {
    /// The thread that a record's header names.
    pub fn new(header: &Header, comm: [u8; COMM_SIZE]) -> Task {
        Task { pid: header.pid, tid: header.tid, comm, service: 0 }
    }

    /// The thread's name: any bytes.
    pub fn name(&self) -> &[u8] {
        until_nul(&self.comm)
    }
}

/// A signal reaches a thread, or stops it.
#[derive(Clone, Debug)]
pub struct Signal {
    pub task: Task,
    pub time: u64,
    /// `UNKNOWN_CPU` unless the thread took the signal itself.
    pub cpu: u16,
    pub number: u32,
    /// The thread has now stopped for a signal that was reported before.
    pub stopped: bool,
    pub(crate) info: [u8; SIGINFO_SIZE],
    pub(crate) frames: Vec<u8>,
}

impl Signal {
    /// Where the thread was, if stacks were asked for and it took the signal itself.
    pub fn stack(&self) -> crate::Stack<'_> {
        crate::Stack(sysbeam_stream::Payloads(&self.frames))
    }
}

/// How a thread ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(u8),
    Killed { signal: u32, core_dumped: bool },
}

impl Ending {
    /// The meaning of a status as `wait` gives it.
    pub fn from_status(status: u32) -> Ending {
        match status & 0x7f {
            0 => Ending::Exited((status >> 8) as u8),
            signal => Ending::Killed { signal, core_dumped: status & 0x80 != 0 },
        }
    }
}

/// A thread ends.
#[derive(Clone, Copy, Debug)]
pub struct TaskExit {
    pub task: Task,
    pub time: u64,
    pub cpu: u16,
    pub ending: Ending,
    /// Where the signal that killed it came from, if that is known.
    pub killer: Option<Killer>,
}

/// A thread makes another.
#[derive(Clone, Copy, Debug)]
pub struct Fork {
    pub task: Task,
    pub time: u64,
    pub child_pid: u32,
    pub child_tid: u32,
    /// The child's id as it sees it itself.
    pub own_tid: u32,
    /// The inode of the child's PID namespace, or 0 if that is the tracer's.
    pub pid_namespace: u32,
}

/// A thread runs a new program, and takes over the process's id if it had another.
#[derive(Clone, Copy, Debug)]
pub struct Exec<'a> {
    pub task: Task,
    pub time: u64,
    pub old_tid: u32,
    pub filename: &'a [u8],
}

/// Events are missing at this place.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub time: u64,
    pub count: u64,
    /// False if the kernel skipped the hooks, and cannot say for which tasks.
    pub is_exact: bool,
}

/// The trace is over.
#[derive(Clone, Copy, Debug)]
pub struct End {
    pub time: u64,
    pub lost: u64,
    /// Runs of BPF programs that the kernel skipped. Each may have been an event.
    pub skipped_runs: u64,
    /// False if `lost` is only an upper bound.
    pub lost_is_exact: bool,
    /// The stream stopped without its last record, as a cut recording does.
    pub is_cut: bool,
    /// Calls that are left out since the filter needed more of them than was captured.
    pub undecided: u64,
}
