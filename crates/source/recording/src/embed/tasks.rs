//! Perf's records of threads' names, births and deaths, made from the source's.

use std::io;

use sysbeam_perfdata::{Body, Task};
use sysbeam_stream::layout::*;
use sysbeam_stream::{Entry, Follower, until_nul};

use super::calls::origin;
use crate::Output;

/// What perf needs of a thread.
#[derive(Default)]
struct Described {
    /// As this file has it.
    comm: Option<[u8; COMM_SIZE]>,
    /// The number and address of its open call, if the entry has a sample.
    call: Option<(i32, u64)>,
}

pub(super) struct Tasks {
    follower: Follower<Described>,
    /// False where the kernel's own records are in the file.
    writes: bool,
}

impl Described {
    /// Writes the thread's name if it is new.
    #[inline]
    fn name(
        &mut self,
        header: &Header,
        comm: &[u8; COMM_SIZE],
        exec: bool,
        out: &mut Output,
    ) -> io::Result<()> {
        if self.comm.replace(*comm) == Some(*comm) && !exec {
            return Ok(());
        }
        let Header { pid, tid, .. } = *header;
        out.record(0, origin(header), &Body::Comm { pid, tid, name: until_nul(comm), exec })
    }
}

impl Tasks {
    pub fn new(writes: bool) -> Tasks {
        Tasks { follower: Follower::default(), writes }
    }

    pub fn forget_names(&mut self) {
        self.follower.threads().for_each(|(_, thread)| thread.comm = None);
    }

    pub fn name(
        &mut self,
        header: &Header,
        comm: &[u8; COMM_SIZE],
        exec: bool,
        out: &mut Output,
    ) -> io::Result<()> {
        if self.writes {
            self.follower.thread(header.tid).name(header, comm, exec, out)
        } else {
            Ok(())
        }
    }

    /// Returns whether the entry gets a sample. One that was under way is sent again when it ends.
    #[inline]
    pub fn enter(&mut self, entry: &EnterRecord, out: &mut Output) -> io::Result<bool> {
        let (thread, meaning) = self.follower.enter(entry);
        let is_sampled = entry.flags & ENTER_UNDER_WAY == 0;
        if meaning != Entry::Stale {
            thread.call = is_sampled.then_some((entry.number, entry.ip));
        }
        if is_sampled && self.writes {
            thread.name(&entry.header, &entry.comm, false, out)?;
        }
        Ok(is_sampled)
    }

    /// The number and address of the call that ends.
    #[inline]
    pub fn exit(&mut self, exit: &ExitRecord) -> Option<(i32, u64)> {
        self.follower.end_call(exit.header.tid, exit.sequence)?.call
    }

    pub fn fork(&mut self, fork: &ForkRecord, out: &mut Output) -> io::Result<()> {
        self.name(&fork.header, &fork.comm, false, out)?;
        self.follower.fork(fork);
        self.follower.thread(fork.child_tid).comm = Some(fork.comm);
        let Header { pid: parent_pid, tid: parent_tid, .. } = fork.header;
        let child = Task { pid: fork.child_pid, tid: fork.child_tid, parent_pid, parent_tid };
        self.write(&fork.header, &Body::Fork(child), out)
    }

    pub fn exec(&mut self, exec: &ExecRecord, out: &mut Output) -> io::Result<()> {
        self.follower.exec(exec);
        self.name(&exec.header, &exec.comm, true, out)
    }

    pub fn task_exit(&mut self, exit: &TaskExitRecord, out: &mut Output) -> io::Result<()> {
        self.follower.task_exit(exit);
        let Header { pid, tid, .. } = exit.header;
        let task = Task { pid, tid, parent_pid: pid, parent_tid: tid };
        self.write(&exit.header, &Body::Exit(task), out)
    }

    fn write(&self, header: &Header, body: &Body, out: &mut Output) -> io::Result<()> {
        if self.writes { out.record(0, origin(header), body) } else { Ok(()) }
    }
}
