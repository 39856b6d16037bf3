//! What happens to a thread besides its calls: signals, forks, execs and its end.

use sysbeam_stream::layout::*;
use sysbeam_stream::{Payloads, UNKNOWN_CPU};
use zerocopy::FromBytes;

use super::Pairer;
use crate::{
    Ending, Event, Exec, Fork, Outcome, Pause, Signal, Task, TaskExit, Verdict, exec_repair,
};

impl Pairer {
    /// The thread that a record names, in the service that came ahead of it or else with its last call.
    pub(super) fn task_of(&mut self, header: &Header, comm: [u8; COMM_SIZE]) -> Task {
        let of_call = || Some(self.follower.get(header.tid)?.invocation.task.service);
        let service = self.services.get(&header.tid).copied().or_else(of_call).unwrap_or(0);
        Task { service, ..Task::new(header, comm) }
    }

    pub(super) fn signal(&mut self, record: &SignalRecord) {
        let task = self.task_of(&record.header, record.comm);
        let taker = self.follower.get(record.header.tid).filter(|_| record.flags == 0);
        let signal = Signal {
            frames: taker
                .map(|thread| std::mem::take(&mut thread.signal_frames))
                .unwrap_or_default(),
            task,
            cpu: if record.flags == 0 { record.header.cpu } else { UNKNOWN_CPU },
            time: record.header.time,
            number: record.signal,
            stopped: record.flags & SIGNAL_STOPPED != 0,
            info: record.info,
        };
        if !self.filter.keeps_signal(&signal) {
            return;
        }
        if record.flags & SIGNAL_IN_UNSENT_CALL != 0 {
            return self.follower.thread(signal.task.tid).held_signals.push(signal);
        }
        match self.follower.get(signal.task.tid) {
            Some(thread) if thread.is_in_call() && record.flags & SIGNAL_AT_SENDING != 0 => {
                thread.held_signals.push(signal)
            }
            _ if signal.stopped && self.limits_all_events => {
                self.sink.event(Event::Signal(&signal))
            }
            _ => {
                if self.admit_event() {
                    self.sink.event(Event::Signal(&signal));
                }
            }
        }
    }

    pub(super) fn release_signals(&mut self, tid: u32) {
        let held = self.follower.get(tid).map(|thread| std::mem::take(&mut thread.held_signals));
        for signal in held.unwrap_or_default() {
            if self.admit_event() {
                self.sink.event(Event::Signal(&signal));
            }
        }
    }

    pub(super) fn fork(&mut self, record: &ForkRecord) {
        let ForkRecord { header, comm, child_pid, child_tid, own_tid, pid_namespace } = *record;
        self.follower.fork(record);
        let (task, time) = (self.task_of(&header, comm), header.time);
        if self.filter.concerns(&task, time) {
            let fork = Fork { task, time, child_pid, child_tid, own_tid, pid_namespace };
            self.sink.event(Event::Fork(&fork));
        }
    }

    pub(super) fn exec(&mut self, record: &ExecRecord, payloads: Payloads) {
        let task = self.task_of(&record.header, record.comm);
        let ahead = self.follower.fragments(task.tid, record.sequence);
        let all = Vec::from_iter(ahead.iter().map(|(_, it)| it.0).chain([payloads.0])).concat();
        let filename = sysbeam_stream::until_nul(
            Payloads(&all).body_of(PAYLOAD_EXEC_PATH).unwrap_or_default(),
        );
        let command_line = &crate::CommandLine::read(Payloads(&all));
        if record.old_tid != task.tid {
            self.superseded.remove(&task.tid);
            self.interleave();
        }
        if let Some(thread) = self.follower.exec(record).filter(|it| it.is_in(record.sequence)) {
            let is_kept = thread.verdict == Verdict::Keep;
            let call = &mut thread.invocation;
            if call.is_incomplete() && !filename.is_empty() {
                // A classic hook cannot tell whether an interpreter runs, but one is always given the path.
                let is_callers = Payloads(&all).body_of(PAYLOAD_EXEC_ARGS).is_some()
                    || !command_line.is_cut
                        && command_line.words().skip(1).all(|word| word != filename);
                let arguments =
                    Some(&command_line.bytes[..]).filter(|it| is_callers && !it.is_empty());
                exec_repair::repair(call, filename, arguments);
            }
            // The entry shows under the id that made the call.
            if record.old_tid != task.tid && !call.announced && is_kept {
                call.announced = self.sink.unfinished(call, Pause::Interleaved);
            }
            call.before_exec = Some(std::mem::replace(&mut call.task, task));
        }
        if self.filter.concerns(&task, record.header.time) {
            let (time, old_tid) = (record.header.time, record.old_tid);
            let exec = Exec { task, time, old_tid, filename, command_line };
            self.sink.event(Event::Exec(&exec));
        }
    }

    /// Without this, a process whose untraced thread ran an exec would leave the trace in silence.
    pub(super) fn tell_of_unseen_execs(&mut self, time: u64) {
        for pid in std::mem::take(&mut self.superseded) {
            if self.follower.get(pid).is_none() && !self.is_at_limit() {
                let text = format!(
                    "another thread of process {pid} ran a new program, which is not in this trace"
                );
                self.notice(time, &text);
            }
        }
    }

    pub(super) fn killer(&mut self, bytes: &[u8]) {
        if let Ok((record, _)) = KillerRecord::read_from_prefix(bytes) {
            self.killers.insert(record.header.tid, record.killer);
        }
    }

    pub(super) fn task_exit(&mut self, record: &TaskExitRecord) {
        let Header { tid, time, .. } = record.header;
        let task = self.task_of(&record.header, record.comm);
        self.services.remove(&tid);
        let lives_on = record.flags & TASK_DETACHED != 0;
        if self.follower.get(tid).is_some_and(|thread| thread.dies_in_call(record)) {
            let outcome = if lives_on { Outcome::Detached } else { Outcome::NeverReturned };
            self.finish_call(tid, time, outcome);
        }
        self.release_signals(tid);
        self.follower.task_exit(record);
        match record.flags & TASK_SUPERSEDED {
            0 => self.superseded.remove(&tid),
            _ => self.superseded.insert(tid),
        };
        self.summary.iter_mut().for_each(|summary| summary.thread_ended(tid));
        let exit = TaskExit {
            task,
            cpu: record.header.cpu,
            time,
            ending: Ending::from_status(record.status),
            killer: self.killers.remove(&tid).filter(|_| record.status & 0x7f != 0),
            cpu_time: u64::from(record.cpu_time).checked_sub(1).map(|it| it * CPU_TIME_UNIT as u64),
        };
        if lives_on {
            self.sink.event(Event::Detached(&exit.task));
        } else if record.flags & TASK_SUPERSEDED == 0
            && self.filter.keeps_exit(&exit)
            && self.admit_event()
        {
            self.sink.event(Event::TaskExit(&exit));
        }
    }
}
