//! Perf's records of threads' names, births and deaths, made from the source's.

use std::io;

use rustc_hash::FxHashMap;
use sysbeam_perfdata::{Body, Task};
use sysbeam_stream::layout::{COMM_SIZE, EnterRecord, ExitRecord, Header};
use sysbeam_stream::{Record, until_nul};

use super::calls::origin;
use crate::Output;

#[derive(Clone, Copy, Default)]
struct Thread {
    /// As this file has it.
    comm: Option<[u8; COMM_SIZE]>,
    /// The sequence, number and address of its last entry.
    entry: Option<(u32, i32, u64)>,
}

pub(super) struct Tasks {
    threads: FxHashMap<u32, Thread>,
    /// False where the kernel's own records are in the file.
    writes: bool,
}

impl Tasks {
    pub fn new(writes: bool) -> Tasks {
        Tasks { threads: FxHashMap::default(), writes }
    }

    pub fn forget_names(&mut self) {
        self.threads.values_mut().for_each(|thread| thread.comm = None);
    }

    #[inline]
    fn thread(
        &mut self,
        header: &Header,
        comm: &[u8; COMM_SIZE],
        exec: bool,
        out: &mut Output,
    ) -> io::Result<&mut Thread> {
        let thread = self.threads.entry(header.tid).or_default();
        if self.writes && (thread.comm.replace(*comm) != Some(*comm) || exec) {
            out.record(
                0,
                origin(header),
                &Body::Comm { pid: header.pid, tid: header.tid, name: until_nul(comm), exec },
            )?;
        }
        Ok(thread)
    }

    #[inline]
    pub fn enter(&mut self, entry: &EnterRecord, out: &mut Output) -> io::Result<()> {
        self.thread(&entry.header, &entry.comm, false, out)?.entry =
            Some((entry.sequence, entry.number, entry.ip));
        Ok(())
    }

    /// Writes a thread's name if it is new.
    pub fn named(
        &mut self,
        header: &Header,
        comm: &[u8; COMM_SIZE],
        out: &mut Output,
    ) -> io::Result<()> {
        self.thread(header, comm, false, out).map(drop)
    }

    /// The number and address of the call that ends.
    #[inline]
    pub fn entry_of(&self, exit: &ExitRecord) -> Option<(i32, u64)> {
        let (sequence, number, ip) = self.threads.get(&exit.header.tid)?.entry?;
        (sequence == exit.sequence).then_some((number, ip))
    }

    pub fn follow(&mut self, record: &Record<'_>, out: &mut Output) -> io::Result<()> {
        let (header, body) = match record {
            Record::Fork(fork) => {
                self.thread(&fork.header, &fork.comm, false, out)?;
                self.threads.insert(fork.child_tid, Thread { comm: Some(fork.comm), entry: None });
                let Header { pid: parent_pid, tid: parent_tid, .. } = fork.header;
                (
                    fork.header,
                    Body::Fork(Task {
                        pid: fork.child_pid,
                        tid: fork.child_tid,
                        parent_pid,
                        parent_tid,
                    }),
                )
            }
            Record::TaskExit(exit) => {
                let Header { pid, tid, .. } = exit.header;
                self.threads.remove(&tid);
                (exit.header, Body::Exit(Task { pid, tid, parent_pid: pid, parent_tid: tid }))
            }
            Record::Exec(exec, _) => {
                let entry = self.threads.remove(&exec.old_tid).and_then(|thread| thread.entry);
                self.thread(&exec.header, &exec.comm, true, out)?.entry = entry;
                return Ok(());
            }
            _ => return Ok(()),
        };
        if self.writes { out.record(0, origin(&header), &body) } else { Ok(()) }
    }
}
