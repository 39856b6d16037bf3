//! What happens to a thread besides its calls.

use sysbeam_stream::layout::*;
use sysbeam_stream::{Payloads, until_nul};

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
    /// Nanoseconds that it ran in its life, as of the scheduler's last tick or switch, if known.
    pub cpu_time: Option<u64>,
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
    pub command_line: &'a CommandLine,
}

/// A new program's arguments, as it finds them. Empty where they were not captured.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandLine {
    /// Each word ends with a NUL, unless it is cut.
    pub bytes: Vec<u8>,
    pub is_cut: bool,
}

impl CommandLine {
    pub(crate) fn read(payloads: Payloads) -> CommandLine {
        let (mut bytes, mut whole_size) = (Vec::new(), 0);
        for (head, body) in payloads {
            if matches!(head.kind, PAYLOAD_EXEC_ARGS | PAYLOAD_COMMAND_LINE) {
                bytes.extend_from_slice(body);
                whole_size = head.key;
            }
        }
        let is_cut = whole_size > bytes.len() as u64 || bytes.last().is_some_and(|it| *it != 0);
        CommandLine { bytes, is_cut }
    }

    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.split_inclusive(|byte| *byte == 0).map(until_nul)
    }

    /// Its words with spaces between them: at most `most` bytes, and then `...` if there is more.
    pub fn joined(&self, most: usize) -> Vec<u8> {
        let all = self.bytes.strip_suffix(b"\0").unwrap_or(&self.bytes);
        let mut end = all.len().min(most);
        // The cut goes before a whole character.
        while end > 0 && all.get(end).is_some_and(|byte| byte & 0xc0 == 0x80) {
            end -= 1;
        }
        let shown = all[..end].iter().map(|&byte| if byte == 0 { b' ' } else { byte });
        shown.chain(if self.is_cut || end < all.len() { "..." } else { "" }.bytes()).collect()
    }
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
