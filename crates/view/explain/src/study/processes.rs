//! Processes and threads, from their births to their ends.

use std::rc::Rc;

use sysbeam_decode::{CommandLine, Ending, Exec, Fork, Invocation, Signal, Task, TaskExit};
use sysbeam_text::harmless;

use super::descriptors::Descriptors;
use super::troubles::{Blame, Troubles};
use super::waits::{Stuck, Wait};
use super::waste::Polling;
use super::words::Words;
use super::{ProcessId, Study, ThreadId};
use crate::phrases::{SECOND, who};

/// Once the command lines take so many bytes, only the start of each further one is kept.
const COMMAND_LINE_ROOM: usize = 48 << 20;
const SHORT_COMMAND_LINE: usize = 128;
/// The time in which a process that is told to end does so.
pub const AFTERMATH: u64 = 2 * SECOND;

pub struct Process {
    pub pid: u32,
    pub parent: Option<ProcessId>,
    pub children: Vec<ProcessId>,
    /// That of its first thread, as of its latest exec.
    pub name: Rc<str>,
    /// Its parent's, until it runs a program. Empty if that was before the trace.
    pub command_line: Rc<CommandLine>,
    pub has_executed: bool,
    /// Its birth, or when it was first seen.
    pub began: u64,
    pub ended: Option<u64>,
    pub ending: Option<Ending>,
    /// The sum over its threads that have ended, unless one's is not known.
    pub cpu_time: Option<u64>,
    /// It listens for connections, so a wait for events is no delay.
    pub is_server: bool,
    /// The thread that has ended it, or else its first.
    pub last_thread: ThreadId,
    live_threads: u32,
    has_lost_leader: bool,
    activity: Option<Box<Activity>>,
    pub fate: Option<Box<Fate>>,
    /// When it last got SIGCONT, which only one of its threads shows.
    continued: u64,
}

/// What is needed only while a process runs.
#[derive(Default)]
pub struct Activity {
    pub calls: u64,
    pub descriptors: Descriptors,
    pub troubles: Troubles,
    pub words: Words,
    pub polling: Polling,
}

/// What is known of an end that is not a good one.
#[derive(Default)]
pub struct Fate {
    pub exit: Option<TaskExit>,
    /// The last two of the signals that a fault raises. A handler may raise its signal again.
    pub faults: Vec<Signal>,
    pub forbidden_call: Option<Invocation>,
    /// When the latest volley of signals that ask it to end began.
    pub told_to_end: Option<u64>,
    pub last_words: Vec<String>,
    /// They went somewhere else than to the standard error that the target began with.
    pub are_words_diverted: bool,
    pub blame: Option<Blame>,
    /// It could not run its program, and has left it to its parent to say so.
    pub is_failed_launch: bool,
}

pub struct Thread {
    pub task: Task,
    pub process: ProcessId,
    /// When it was made, and by whom.
    pub birth: Option<(u64, ThreadId)>,
    /// When it ended, or left the trace.
    pub ended: Option<u64>,
    pub waits: Vec<Wait>,
    pub stuck: Option<Box<Stuck>>,
    /// The signal that has stopped it, until it goes on.
    pub stop: Option<Box<Signal>>,
    /// The polls in a row that have found nothing.
    pub vain_polls: u32,
}

pub fn is_fault(signal: u32) -> bool {
    [
        libc::SIGSEGV,
        libc::SIGBUS,
        libc::SIGILL,
        libc::SIGFPE,
        libc::SIGABRT,
        libc::SIGTRAP,
        libc::SIGSYS,
    ]
    .contains(&(signal as i32))
}

fn asks_to_end(signal: u32) -> bool {
    [libc::SIGINT, libc::SIGTERM, libc::SIGKILL, libc::SIGHUP, libc::SIGQUIT, libc::SIGALRM]
        .contains(&(signal as i32))
}

impl Process {
    #[inline]
    pub fn activity(&mut self) -> &mut Activity {
        self.activity.get_or_insert_default()
    }

    pub fn fate(&mut self) -> &mut Fate {
        self.fate.get_or_insert_default()
    }

    pub fn has_failed(&self) -> bool {
        self.ending.is_some_and(|ending| ending != Ending::Exited(0))
    }

    /// `name/pid`
    pub fn who(&self) -> String {
        format!("{}/{}", self.name, self.pid)
    }

    /// Its command line, or else its name.
    pub fn title(&self, most: usize) -> String {
        match self.command_line.bytes.is_empty() {
            true => self.name.to_string(),
            false => harmless(self.command_line.joined(most)),
        }
    }
}

impl Fate {
    fn tell_to_end(&mut self, time: u64) {
        self.told_to_end =
            self.told_to_end.filter(|first| time.saturating_sub(*first) < AFTERMATH).or(Some(time));
    }
}

impl Thread {
    pub fn who(&self) -> String {
        who(&self.task)
    }
}

impl Study {
    fn add_process(&mut self, task: &Task, time: u64, parent: Option<ProcessId>) -> ProcessId {
        let (id, elder) = (self.processes.len(), parent.map(|parent| &self.processes[parent]));
        self.processes.push(Process {
            pid: task.pid,
            parent,
            children: Vec::new(),
            name: elder.map_or_else(|| harmless(task.name()).into(), |it| it.name.clone()),
            command_line: elder.map(|it| it.command_line.clone()).unwrap_or_default(),
            has_executed: false,
            began: time,
            ended: None,
            ending: None,
            // That of a process from before the trace would count from its birth.
            cpu_time: (parent.is_some() || self.session.command_pid == Some(task.pid)).then_some(0),
            is_server: elder.is_some_and(|it| it.is_server),
            last_thread: self.threads.len(),
            live_threads: 0,
            has_lost_leader: false,
            activity: None,
            fate: None,
            continued: 0,
        });
        parent.into_iter().for_each(|parent| self.processes[parent].children.push(id));
        self.by_pid.insert(task.pid, id);
        id
    }

    fn add_thread(
        &mut self,
        task: Task,
        process: ProcessId,
        birth: Option<(u64, ThreadId)>,
    ) -> ThreadId {
        let (waits, stuck, stop) = Default::default();
        self.threads.push(Thread {
            task,
            process,
            birth,
            ended: None,
            waits,
            stuck,
            stop,
            vain_polls: 0,
        });
        let owner = &mut self.processes[process];
        owner.live_threads += 1;
        if task.tid == task.pid && birth.is_none() {
            owner.name = harmless(task.name()).into();
        }
        self.by_tid.insert(task.tid, self.threads.len() - 1);
        self.threads.len() - 1
    }

    /// The living thread with this id, which is added if it is new.
    #[inline]
    pub(super) fn thread_of(&mut self, task: &Task, time: u64) -> ThreadId {
        if let Some(&id) = self.by_tid.get(&task.tid)
            && let thread = &mut self.threads[id]
            && thread.ended.is_none()
            && thread.task.pid == task.pid
        {
            thread.task.comm = task.comm;
            return id;
        }
        // A thread that had made no call may show only as its process ends.
        let is_it = |&id: &ProcessId| self.processes[id].ended.is_none() || task.tid != task.pid;
        let known = self.process_with(task.pid).filter(is_it);
        let process = known.unwrap_or_else(|| self.add_process(task, time, None));
        self.add_thread(*task, process, None)
    }

    /// The latest with this id, even if it has ended.
    pub fn thread_with(&self, tid: u32) -> Option<ThreadId> {
        self.by_tid.get(&tid).copied()
    }

    pub fn process_with(&self, pid: u32) -> Option<ProcessId> {
        self.by_pid.get(&pid).copied()
    }

    /// The signal that has stopped the thread, unless it has gone on since.
    pub fn stop_of(&self, thread: ThreadId) -> Option<&Signal> {
        let thread = &self.threads[thread];
        let since = self.processes[thread.process].continued.max(self.last_gap);
        thread.stop.as_deref().filter(|stop| stop.time > since)
    }

    /// The process, its parent, and so on.
    pub fn lineage(&self, process: ProcessId) -> impl Iterator<Item = ProcessId> {
        std::iter::successors(Some(process), |&id| self.processes[id].parent)
    }

    pub(super) fn fork(&mut self, fork: &Fork) {
        let maker = self.thread_of(&fork.task, fork.time);
        let child = Task { pid: fork.child_pid, tid: fork.child_tid, ..fork.task };
        let mut process = self.threads[maker].process;
        if child.pid != fork.task.pid {
            process = self.add_process(&child, fork.time, Some(process));
        }
        self.add_thread(child, process, Some((fork.time, maker)));
    }

    pub(super) fn exec(&mut self, exec: &Exec) {
        let thread = self.thread_of(&exec.task, exec.time);
        let id = self.threads[thread].process;
        if exec.old_tid != exec.task.tid {
            self.let_go(&Task { tid: exec.old_tid, ..exec.task });
        }
        let mut line = exec.command_line.clone();
        if self.command_line_bytes > COMMAND_LINE_ROOM && line.bytes.len() > SHORT_COMMAND_LINE {
            line = CommandLine { bytes: line.bytes[..SHORT_COMMAND_LINE].into(), is_cut: true };
        }
        if self.launch.is_none() && self.session.command_pid == Some(exec.task.pid) {
            self.launch = Some((exec.time, line.clone()));
        }
        self.command_line_bytes += line.bytes.len();
        self.sum_up_descriptors(id, exec.time);
        let process = &mut self.processes[id];
        (process.name, process.command_line) = (harmless(exec.task.name()).into(), line.into());
        (process.has_executed, process.is_server, process.fate) = (true, false, None);
        process.activity().words.errors.forget();
        if let Some(facts) = &mut self.facts {
            facts.note_exec(exec);
        }
    }

    pub(super) fn signal(&mut self, signal: &Signal) {
        let id = self.thread_of(&signal.task, signal.time);
        let thread = &mut self.threads[id];
        if signal.stopped {
            thread.stop = Some(signal.clone().into());
        }
        let process = &mut self.processes[thread.process];
        if is_fault(signal.number) {
            let faults = &mut process.fate().faults;
            faults.drain(..faults.len().saturating_sub(1));
            faults.push(signal.clone());
        } else if asks_to_end(signal.number) {
            process.fate().tell_to_end(signal.time);
            self.last_told_to_end = signal.time;
        } else if signal.number == libc::SIGCONT as u32
            && process.fate.as_ref().is_none_or(|it| it.told_to_end.is_none())
        {
            process.continued = signal.time;
        }
    }

    /// The thread is no longer traced under this id.
    pub(super) fn let_go(&mut self, task: &Task) {
        let Some(thread) = self.thread_with(task.tid).map(|id| &mut self.threads[id]) else {
            return;
        };
        if thread.ended.is_none() {
            (thread.ended, thread.stuck, thread.stop) = (Some(0), None, None);
            self.processes[thread.process].live_threads -= 1;
        }
    }

    pub(super) fn task_exit(&mut self, exit: &TaskExit) {
        let thread = self.thread_of(&exit.task, exit.time);
        let thread = &mut self.threads[thread];
        thread.ended = Some(exit.time);
        // Its wait is of interest only if somebody has just lost patience.
        if exit.ending == Ending::Exited(0)
            && exit.time.saturating_sub(self.last_told_to_end) > AFTERMATH
        {
            (thread.stuck, thread.stop) = (None, None);
        }
        let (id, process) = (thread.process, &mut self.processes[thread.process]);
        process.live_threads -= 1;
        process.has_lost_leader |= exit.task.tid == exit.task.pid;
        process.cpu_time = process.cpu_time.zip(exit.cpu_time).map(|(sum, own)| sum + own);
        if let Ending::Killed { signal, .. } = exit.ending
            && asks_to_end(signal)
        {
            process.fate().tell_to_end(exit.time);
            self.last_told_to_end = exit.time;
        }
        if exit.ending != Ending::Exited(0) {
            let known = &mut process.fate().exit;
            if known
                .is_none_or(|known| known.ending != exit.ending || exit.task.tid == exit.task.pid)
            {
                *known = Some(TaskExit {
                    killer: exit.killer.or(known.and_then(|it| it.killer)),
                    ..*exit
                });
            }
        }
        if process.live_threads == 0 && process.has_lost_leader && process.ended.is_none() {
            (process.ended, process.ending) = (Some(exit.time), Some(exit.ending));
            if let Some(facts) = &mut self.facts {
                facts.note_exit(process, exit);
            }
            self.sum_up(id, exit.time);
        }
    }

    /// Draws the conclusions from a process's activity, and forgets it.
    pub(super) fn sum_up(&mut self, id: ProcessId, time: u64) {
        if self.processes[id].activity.is_none() {
            return;
        }
        self.sum_up_descriptors(id, time);
        let process = &mut self.processes[id];
        let Some(activity) = process.activity.take() else { return };
        if process.ending == Some(Ending::Exited(0)) {
            process.fate = None;
        }
        self.judge_polling(id, activity.polling);
        self.judge_troubles(id, activity.troubles, &activity.words, activity.calls);
    }
}
