//! What is known of the threads that are traced.

use rustc_hash::FxHashMap;
use sysbeam_abi::Abi;
use sysbeam_decode::{Fork, Task, TaskExit};
use sysbeam_text::{Escapes, escape};

use super::{AttachedThread, StraceOptions};
use crate::buffer::Put;

/// How far the arguments have been shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The first that is yet to be looked at.
    pub next: usize,
    pub has_shown_any: bool,
    /// The one before `next` has shown its value at entry, and will have another.
    pub awaits_change: bool,
    /// Nothing is left for the exit.
    pub is_complete: bool,
}

/// One thread.
#[derive(Clone, Debug)]
pub struct Tracee {
    pub task: Task,
    /// Who it was before an exec that is yet to be shown.
    pub before_exec: Option<Task>,
    pub abi: Abi,
    pub last_call: Option<i32>,
    /// How much of its unfinished call has been shown.
    pub progress: Progress,
    /// A leader's end, which is shown after those of its threads, as `wait` reports it.
    pub held_exit: Option<TaskExit>,
    own_tid: u32,
    pid_namespace: u32,
}

impl Tracee {
    fn new(task: Task) -> Tracee {
        Tracee {
            task,
            before_exec: None,
            abi: Abi::HOST[0],
            last_call: None,
            progress: Progress::default(),
            held_exit: None,
            own_tid: task.tid,
            pid_namespace: 0,
        }
    }
}

#[derive(Default)]
pub struct Tracees {
    by_tid: FxHashMap<u32, Tracee>,
    /// How many there are in each process.
    thread_counts: FxHashMap<u32, usize>,
    /// Those that have been made, but not announced: the call that made them is shown first.
    pub newborn: Vec<u32>,
}

/// `<bash>`
pub fn put_name(out: &mut Vec<u8>, task: &Task, escapes: Escapes) {
    if !task.name().is_empty() {
        out.push(b'<');
        escape(out, task.name(), escapes, b"<>");
        out.push(b'>');
    }
}

impl Tracees {
    /// The thread, which becomes known if it was not.
    #[inline]
    pub fn of(&mut self, task: &Task) -> &mut Tracee {
        self.by_tid.entry(task.tid).or_insert_with(|| {
            *self.thread_counts.entry(task.pid).or_default() += 1;
            Tracee::new(*task)
        })
    }

    pub fn get(&self, tid: u32) -> Option<&Tracee> {
        self.by_tid.get(&tid)
    }

    pub fn attach(&mut self, thread: &AttachedThread) {
        let tracee = self.of(&thread.task);
        (tracee.own_tid, tracee.pid_namespace) = (thread.own_tid, thread.pid_namespace);
    }

    pub fn fork(&mut self, fork: &Fork) {
        let abi = self.of(&fork.task).abi;
        let task = Task { pid: fork.child_pid, tid: fork.child_tid, ..fork.task };
        if self.remove(task.tid).is_none() {
            self.newborn.push(task.tid);
        }
        self.attach(&AttachedThread {
            task,
            own_tid: fork.own_tid,
            pid_namespace: fork.pid_namespace,
        });
        self.of(&task).abi = abi;
    }

    pub fn remove(&mut self, tid: u32) -> Option<Tracee> {
        let tracee = self.by_tid.remove(&tid)?;
        match self.threads_in(tracee.task.pid) {
            0 | 1 => self.thread_counts.remove(&tracee.task.pid),
            count => self.thread_counts.insert(tracee.task.pid, count - 1),
        };
        Some(tracee)
    }

    pub fn threads_in(&self, pid: u32) -> usize {
        self.thread_counts.get(&pid).copied().unwrap_or(0)
    }

    pub fn are_several(&self) -> bool {
        self.by_tid.len() > 1 + self.newborn.len()
    }

    /// Their ids, in rising order.
    pub fn ids(&self) -> Vec<u32> {
        let mut ids: Vec<u32> = self.by_tid.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    /// Writes what follows an id that the thread `viewer` has used or got.
    pub fn put_pid_notes(&self, out: &mut Vec<u8>, id: i32, viewer: u32, options: &StraceOptions) {
        let namespace = self.get(viewer).map_or(0, |viewer| viewer.pid_namespace);
        let Ok(id) = u32::try_from(id) else { return };
        let is_meant = |it: &&Tracee| (it.pid_namespace, it.own_tid) == (namespace, id);
        let found = if namespace == 0 { self.get(id) } else { self.by_tid.values().find(is_meant) };
        let Some(Tracee { task, .. }) = found else { return };
        if options.names_pids {
            put_name(out, task, options.escapes);
        }
        if options.translates_pids && task.tid != id {
            out.put(" /* ");
            out.put_int(task.tid);
            out.put(" in strace's PID NS */");
        }
    }
}
