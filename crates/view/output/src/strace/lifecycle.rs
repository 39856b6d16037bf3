//! The lines and messages about threads that come, change and go.

use std::io::Write;

use sysbeam_decode::{Ending, Exec, Invocation, Task, TaskExit};

use super::Role;
use super::StraceSink;
use crate::text::put_ending;

impl StraceSink {
    /// One of strace's own messages. It goes to standard error, after all that came before it.
    pub(super) fn say(&mut self, message: &str) {
        self.outputs.shared.buffer.tell_user_as("strace", message);
    }

    fn say_of_process(&mut self, tid: u32, what: &str) {
        if !self.options.quiet.attach {
            self.say(&format!("Process {tid} {what}"));
        }
    }

    /// Takes in the threads that are traced from the start.
    pub(super) fn attach_all(&mut self) {
        if let Some(pid) = self.session.command_pid {
            self.tracees.of(&Task { pid, tid: pid, ..Task::default() });
        }
        for (id, threads) in std::mem::take(&mut self.options.attached) {
            threads.iter().for_each(|thread| self.tracees.attach(thread));
            match threads.len() {
                0 | 1 => self.say_of_process(id, "attached"),
                count => self.say_of_process(id, &format!("attached with {count} threads")),
            }
        }
        for tid in self.tracees.ids() {
            self.outputs.of(tid);
        }
    }

    #[inline]
    pub(super) fn announce_newborn(&mut self) {
        if !self.tracees.newborn.is_empty() {
            for tid in std::mem::take(&mut self.tracees.newborn) {
                self.outputs.of(tid);
                self.say_of_process(tid, "attached");
            }
        }
    }

    /// Notes what a call tells of its thread, and says if that has changed to another ABI.
    /// Returns who made the call.
    pub(super) fn note_entry(&mut self, call: &Invocation) -> Task {
        // A thread's first event may be a call that makes the next.
        if !call.call.forks || self.tracees.newborn.contains(&call.task.tid) {
            self.announce_newborn();
        }
        let tracee = self.tracees.of(&call.task);
        let before_exec = tracee.before_exec.take().filter(|_| call.call.executes);
        (tracee.task, tracee.last_call) = (call.task, Some(call.kernel_number()));
        let task = before_exec.unwrap_or(call.task);
        if std::mem::replace(&mut tracee.abi, call.abi) != call.abi
            && !self.options.quiet.personality
        {
            self.begin_line(&task, call.entered, Some(call));
            let (output, bits) = (self.outputs.of(task.tid), 8 * call.abi.word_size());
            let _ = write!(output.buffer, "[ Process PID={} runs in {bits} bit mode. ]", task.tid);
            output.end_line();
        }
        task
    }

    pub(super) fn note_exec(&mut self, exec: &Exec) {
        let (task, old_tid) = (exec.task, exec.old_tid);
        let tracee = self.tracees.of(&task);
        let before = std::mem::replace(&mut tracee.task, task);
        tracee.before_exec = Some(before).filter(|before| !before.name().is_empty());
        if old_tid == task.tid {
            return;
        }
        self.announce_newborn();
        let old = self.tracees.remove(old_tid);
        let leader = self.tracees.of(&task);
        (leader.held_exit, leader.progress) =
            (None, old.map(|old| old.progress).unwrap_or_default());
        let output = self.outputs.of(old_tid);
        if output.open_for == Some(old_tid) {
            let _ = write!(output.buffer, " <pid changed to {} ...>", task.tid);
            output.end_line();
        }
        self.outputs.close(old_tid);
        if self.options.shows_lines && !self.options.quiet.thread_execve {
            self.begin_line(&task, exec.time, None);
            let output = self.outputs.of(task.tid);
            let _ = write!(output.buffer, "+++ superseded by execve in pid {old_tid} +++");
            output.end_line();
        }
    }

    fn show_exit(&mut self, exit: &TaskExit) {
        let is_wanted = match exit.ending {
            Ending::Exited(_) => !self.options.quiet.exit,
            Ending::Killed { signal, .. } => self.options.signals.contains(signal),
        };
        if is_wanted && self.options.shows_lines {
            let killer = exit.killer.as_ref().filter(|_| self.options.shows_causes);
            self.begin_line(&exit.task, exit.time, None);
            let output = self.outputs.of(exit.task.tid);
            output.write(Role::Plain, |out| put_ending(out, exit.ending, killer));
            output.end_line();
        }
        self.tracees.remove(exit.task.tid);
        self.outputs.close(exit.task.tid);
    }

    pub(super) fn note_exit(&mut self, exit: &TaskExit) {
        self.announce_newborn();
        let Task { pid, tid, .. } = exit.task;
        self.tracees.of(&exit.task);
        if tid == pid && self.tracees.threads_in(pid) > 1 {
            self.tracees.of(&exit.task).held_exit = Some(*exit);
            return;
        }
        self.show_exit(exit);
        if self.tracees.threads_in(pid) == 1
            && let Some(leader) = self.tracees.get(pid).and_then(|leader| leader.held_exit)
        {
            // The last thread's status is the process's.
            self.show_exit(&TaskExit { task: leader.task, ..*exit });
        }
    }

    pub(super) fn detach_all(&mut self) {
        self.tracees.ids().into_iter().for_each(|tid| self.detach(tid));
    }

    /// Lets go of a thread, whose line may be waiting for a call's end.
    pub(super) fn detach(&mut self, tid: u32) {
        self.announce_newborn();
        let Some(tracee) = self.tracees.get(tid) else { return };
        if let Some(exit) = tracee.held_exit {
            return self.show_exit(&exit);
        }
        self.tracees.remove(tid);
        self.say_of_process(tid, "detached");
        let output = self.outputs.of(tid);
        if output.open_for == Some(tid) {
            output.text(Role::Plain, " <detached ...>");
            output.end_line();
        }
        self.outputs.close(tid);
    }
}
