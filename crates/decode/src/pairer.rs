//! Joins entries with their exits and hands events to the sink in order.

mod requests;

use std::io;

use rustc_hash::FxHashMap;
use sysbeam_stream::layout::*;
use sysbeam_stream::{Malformed, Payloads, Record, Records};
use zerocopy::FromBytes;

use crate::thread::Thread;
use crate::{
    End, Ending, Exec, Filter, Fork, Outcome, Pause, Session, Signal, Sink, Task, TaskExit,
    Verdict, exec_repair,
};

/// How long a signal is held back for the end of its thread's call, in nanoseconds.
const SIGNAL_HOLD: u64 = 500_000_000;

/// Nanoseconds for which an entry is held back in the hope that its missing arguments come.
fn least_wait(call: &crate::Invocation) -> u64 {
    match (call.is_incomplete(), call.call.executes) {
        (false, _) => 0,
        (true, false) => 150_000_000,
        // An exec is slow more often than it is stuck.
        (true, true) => 5_000_000_000,
    }
}

/// Turns a stream of records into events.
pub struct Pairer {
    sink: Box<dyn Sink>,
    filter: Box<dyn Filter>,
    summary: Option<crate::Summary>,
    threads: FxHashMap<u32, Box<Thread>>,
    /// The requests of io_uring that are in flight, by id.
    requests: FxHashMap<u64, Box<Thread>>,
    has_forgotten_requests: bool,
    /// The thread whose entry is the latest event, and has not been offered to the sink.
    latest_entry: Option<u32>,
    event_types: FxHashMap<u32, crate::EventType>,
    /// Calls and events with fewer frames are left out.
    min_stack: usize,
    lost: u64,
    last_gap: u64,
    last_tick: u64,
    /// The stream has begun and not ended.
    is_open: bool,
    has_skipped_runs: bool,
    /// How many more calls the sink takes, if there is a limit.
    calls_left: Option<u64>,
    /// Signals, exits and other events count towards that limit too.
    limits_all_events: bool,
}

impl Pairer {
    pub fn new(sink: Box<dyn Sink>, filter: Box<dyn Filter>) -> Pairer {
        Pairer {
            sink,
            filter,
            summary: None,
            threads: FxHashMap::default(),
            requests: FxHashMap::default(),
            has_forgotten_requests: false,
            latest_entry: None,
            event_types: FxHashMap::default(),
            min_stack: 0,
            lost: 0,
            last_gap: 0,
            last_tick: 0,
            is_open: false,
            has_skipped_runs: false,
            calls_left: None,
            limits_all_events: false,
        }
    }

    /// Leaves out the calls and events whose stacks have fewer frames.
    pub fn with_min_stack(self, frames: usize) -> Pairer {
        Pairer { min_stack: frames, ..self }
    }

    /// Takes a buffer of whole records.
    pub fn feed(&mut self, records: &[u8]) -> Result<(), Malformed> {
        for bytes in Records(records) {
            let bytes = bytes?;
            // Nearly all are entries and exits, which are quicker without a `Record` around them.
            match Header::read_from_prefix(bytes).map_or(0, |(header, _)| header.kind) {
                RECORD_ENTER if !self.is_at_limit() => {
                    let (entry, rest) = FromBytes::read_from_prefix(bytes).or(Err(Malformed))?;
                    self.enter(&entry, Payloads(rest));
                }
                RECORD_EXIT if !self.is_at_limit() => {
                    let (exit, rest) = FromBytes::read_from_prefix(bytes).or(Err(Malformed))?;
                    self.exit(&exit, Payloads(rest));
                }
                _ => self.record(&Record::parse(bytes)?),
            }
        }
        Ok(())
    }

    /// Keeps statistics of the calls, which the sink gets at the end.
    pub fn with_summary(self, options: Option<crate::SummaryOptions>) -> Pairer {
        Pairer { summary: options.map(crate::Summary::new), ..self }
    }

    /// The statistics so far.
    pub fn summary(&self) -> Option<&crate::Summary> {
        self.summary.as_ref()
    }

    /// Writes out what the sink has buffered.
    pub fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }

    /// Whether any event was lost, or may have been.
    pub fn has_lost_events(&self) -> bool {
        self.lost > 0 || self.has_skipped_runs || self.summary().is_some_and(|it| it.uncounted > 0)
    }

    /// Ends the trace once so many calls have reached the sink.
    pub fn end_after_calls(&mut self, limit: Option<u64>) {
        self.calls_left = limit;
    }

    /// Ends the trace once so many events of any kind have reached the sink.
    pub fn with_max_events(self, limit: Option<u64>) -> Pairer {
        Pairer { calls_left: limit, limits_all_events: limit.is_some(), ..self }
    }

    /// Makes way for an event that is not a call. False if it is beyond the limit.
    fn admit_event(&mut self) -> bool {
        self.interleave();
        let is_admitted = !(self.limits_all_events && self.is_at_limit());
        self.calls_left =
            self.calls_left.map(|left| left.saturating_sub(self.limits_all_events.into()));
        is_admitted
    }

    /// Whether the limit is reached, so that further records are of no use.
    pub fn is_at_limit(&self) -> bool {
        self.calls_left == Some(0)
    }

    /// Takes one record.
    pub fn record(&mut self, record: &Record) {
        if self.is_at_limit() && !matches!(record, Record::End(_)) {
            return;
        }
        match record {
            Record::Enter(entry, payloads) => self.enter(entry, *payloads),
            Record::Exit(exit, payloads) => self.exit(exit, *payloads),
            Record::Fragment(fragment, payloads) => {
                self.threads
                    .entry(fragment.header.tid)
                    .or_default()
                    .add_fragment(fragment.sequence, *payloads);
            }
            Record::Signal(signal) => self.signal(signal),
            Record::TaskExit(exit) => self.task_exit(exit),
            Record::Fork(ForkRecord {
                header,
                comm,
                child_pid,
                child_tid,
                own_tid,
                pid_namespace,
            }) => {
                // What is known under the child's id belongs to a thread whose end was lost.
                self.threads.remove(child_tid);
                let task = Task::new(header, *comm);
                if !self.filter.concerns(&task, header.time) {
                    return;
                }
                self.sink.fork(&Fork {
                    task,
                    time: header.time,
                    child_pid: *child_pid,
                    child_tid: *child_tid,
                    own_tid: *own_tid,
                    pid_namespace: *pid_namespace,
                });
            }
            Record::Exec(exec, payloads) => self.exec(exec, *payloads),
            Record::EndLost(lost) => {
                if let Some(thread) = self.threads.get_mut(&lost.header.tid) {
                    thread.in_call &= thread.invocation.sequence != lost.sequence;
                }
            }
            Record::Start(start, payloads) => {
                self.is_open = true;
                let session = Session::new(start, *payloads);
                self.filter.start(&session);
                self.sink.start(&session);
            }
            Record::Tick(header) => self.tick(header.time),
            Record::Lost(lost) => self.gap(lost.header.time, lost.total),
            Record::Notice(header, text) => {
                self.sink.notice(header.time, &String::from_utf8_lossy(text))
            }
            Record::End(end) => self.end(end, false),
            Record::EventType(record, payloads) => {
                self.event_types.insert(record.event, crate::EventType::new(record, *payloads));
            }
            Record::Event(event, payloads) => self.event(event, *payloads),
            Record::Stack(stack, payloads) => self.stack(stack, *payloads),
            Record::Counts(counts) => self.summary.iter_mut().for_each(|it| it.add_counts(counts)),
            Record::Map(header, payloads) => {
                // A dump comes after the trace, so the calls that are still open go before it.
                self.detach(header.time);
                match sysbeam_stream::MapDump::read(*payloads) {
                    Ok(map) => self.sink.map(header.time, &map),
                    Err(damage) => self.sink.notice(header.time, &damage.to_string()),
                }
            }
            Record::Request(entry, payloads) => self.request(entry, *payloads),
            Record::Completion(completion) => self.completion(completion),
            Record::Unknown(_) => {}
        }
    }

    /// Lets the sink show the latest entry, since something else is about to show.
    fn interleave(&mut self) {
        if let Some(thread) = self.latest_entry.take().and_then(|tid| self.threads.get_mut(&tid))
            && thread.in_call
            && !thread.invocation.announced
            // With a limit, each line is to be an event.
            && !self.limits_all_events
        {
            thread.invocation.announced =
                self.sink.unfinished(&thread.invocation, Pause::Interleaved);
        }
    }

    fn enter(&mut self, entry: &EnterRecord, payloads: Payloads) {
        let tid = entry.header.tid;
        let thread = self.threads.entry(tid).or_default();
        let under_way = entry.flags & ENTER_UNDER_WAY != 0;
        let known = &mut thread.invocation;
        if under_way && known.entered != 0 {
            return;
        }
        let is_same_call = known.is_under_way()
            && known.kernel_number() == entry.number
            && known.registers == entry.args;
        if thread.in_call && is_same_call && entry.flags & ENTER_LATE != 0 {
            known.sequence = entry.sequence;
        } else {
            // If a call is still open, its end was lost, and the source has counted it.
            known.begin(entry);
            (thread.in_call, thread.reported_blocked) = (true, false);
        }
        thread.absorb(entry.sequence, payloads, false);
        thread.invocation.look_inside();
        // With a least depth, the verdict waits for the call's stack.
        thread.verdict = if self.min_stack > 0 {
            Verdict::Drop
        } else {
            self.filter.at_entry(&thread.invocation)
        };
        // An incomplete entry waits for its exit, which may bring what is missing.
        if thread.verdict == Verdict::Keep
            && !thread.invocation.is_incomplete()
            && self.latest_entry != Some(tid)
        {
            self.interleave();
            self.latest_entry = Some(tid);
        }
        if under_way {
            self.report_blocked(tid);
        }
    }

    fn stack(&mut self, record: &StackRecord, payloads: Payloads) {
        let thread = self.threads.entry(record.header.tid).or_default();
        if record.flags & STACK_OF_SIGNAL != 0 {
            payloads.0.clone_into(&mut thread.signal_frames);
        } else if thread.in_call && thread.invocation.sequence == record.sequence {
            payloads.0.clone_into(&mut thread.invocation.frames);
            if self.min_stack > 0 && thread.invocation.stack().frames().count() >= self.min_stack {
                thread.verdict = self.filter.at_entry(&thread.invocation);
            }
        }
    }

    fn event(&mut self, record: &EventRecord, payloads: Payloads) {
        let Some(of_type) = self.event_types.get(&record.event) else { return };
        let event = crate::KernelEvent::new(of_type, record, payloads);
        let is_deep = self.min_stack == 0 || event.stack().frames().count() >= self.min_stack;
        if is_deep && self.filter.keeps_event(&event) && self.admit_event() {
            self.sink.event(&crate::KernelEvent::new(
                &self.event_types[&record.event],
                record,
                payloads,
            ));
        }
    }

    fn exit(&mut self, exit: &ExitRecord, payloads: Payloads) {
        let Some(thread) = self.threads.get_mut(&exit.header.tid) else { return };
        if !thread.in_call || thread.invocation.sequence != exit.sequence {
            return;
        }
        thread.absorb(exit.sequence, payloads, true);
        thread.invocation.off_cpu = exit.off_cpu;
        let [result, arguments, delayed] =
            [EXIT_RESULT_INJECTED, EXIT_ARGUMENTS_POKED, EXIT_DELAYED]
                .map(|flag| exit.flags & flag != 0);
        thread.invocation.tampered = crate::Tampered { result, arguments, delayed };
        let returned = exit.flags & EXIT_NO_RESULT == 0;
        let outcome = if returned {
            thread.invocation.outcome_of(exit.result)
        } else {
            Outcome::NeverReturned
        };
        self.finish_call(exit.header.tid, exit.header.time, outcome);
    }

    fn finish_call(&mut self, tid: u32, time: u64, outcome: Outcome) {
        let Some(mut thread) = self.threads.get_mut(&tid) else { return };
        (thread.in_call, thread.invocation.ended, thread.invocation.outcome) =
            (false, time, outcome);
        let is_kept = match thread.verdict {
            Verdict::Wait => self.filter.keeps_call(&thread.invocation),
            verdict => verdict == Verdict::Keep,
        } && self.calls_left != Some(0);
        self.filter.call_ended(&thread.invocation);
        if self.latest_entry == Some(tid) {
            self.latest_entry = None;
        } else if is_kept && self.latest_entry.is_some() {
            self.interleave();
            let Some(again) = self.threads.get_mut(&tid) else { return };
            thread = again;
        }
        if is_kept {
            self.sink.call(&thread.invocation);
            self.calls_left = self.calls_left.map(|left| left.saturating_sub(1));
            if let Some(summary) = self.summary.as_mut().filter(|it| it.options.counts_calls) {
                summary.add_call(&thread.invocation);
            }
        }
        if !thread.held_signals.is_empty() {
            self.release_signals(tid);
        }
    }

    fn signal(&mut self, record: &SignalRecord) {
        let taker = self.threads.get_mut(&record.header.tid).filter(|_| record.flags == 0);
        let signal = Signal {
            frames: taker
                .map(|thread| std::mem::take(&mut thread.signal_frames))
                .unwrap_or_default(),
            task: Task::new(&record.header, record.comm),
            time: record.header.time,
            number: record.signal,
            stopped: record.flags & SIGNAL_STOPPED != 0,
            info: record.info,
        };
        if !self.filter.keeps_signal(&signal) {
            return;
        }
        match self.threads.get_mut(&signal.task.tid) {
            Some(thread) if thread.in_call && record.flags & SIGNAL_AT_SENDING != 0 => {
                thread.held_signals.push(signal)
            }
            _ if signal.stopped && self.limits_all_events => self.sink.signal(&signal),
            _ => {
                if self.admit_event() {
                    self.sink.signal(&signal);
                }
            }
        }
    }

    fn release_signals(&mut self, tid: u32) {
        let held =
            self.threads.get_mut(&tid).map(|thread| std::mem::take(&mut thread.held_signals));
        for signal in held.unwrap_or_default() {
            if self.admit_event() {
                self.sink.signal(&signal);
            }
        }
    }

    fn task_exit(&mut self, record: &TaskExitRecord) {
        let Header { tid, time, .. } = record.header;
        let died_in = |thread: &Thread| {
            let call = &thread.invocation;
            thread.in_call
                && (call.is_under_way()
                    || record.flags & TASK_IN_CALL != 0 && call.sequence == record.sequence)
        };
        let lives_on = record.flags & TASK_DETACHED != 0;
        if self.threads.get(&tid).is_some_and(|thread| died_in(thread)) {
            let outcome = if lives_on { Outcome::Detached } else { Outcome::NeverReturned };
            self.finish_call(tid, time, outcome);
        }
        self.release_signals(tid);
        self.threads.remove(&tid);
        self.summary.iter_mut().for_each(|summary| summary.thread_ended(tid));
        let exit = TaskExit {
            task: Task::new(&record.header, record.comm),
            time,
            ending: Ending::from_status(record.status),
        };
        if lives_on {
            self.sink.detached(&exit.task);
        } else if record.flags & TASK_SUPERSEDED == 0
            && self.filter.keeps_exit(&exit)
            && self.admit_event()
        {
            self.sink.task_exit(&exit);
        }
    }

    fn exec(&mut self, record: &ExecRecord, payloads: Payloads) {
        let task = Task::new(&record.header, record.comm);
        let mut all = self.threads.entry(task.tid).or_default().take_fragments(record.sequence);
        all.extend_from_slice(payloads.0);
        let filename = sysbeam_stream::until_nul(
            Payloads(&all).body_of(PAYLOAD_EXEC_PATH).unwrap_or_default(),
        );
        if record.old_tid != task.tid {
            self.interleave();
        }
        if let Some(mut thread) = self.threads.remove(&record.old_tid) {
            let call = &mut thread.invocation;
            if thread.in_call && call.sequence == record.sequence {
                if call.is_incomplete() && !filename.is_empty() {
                    let pieces = Payloads(&all).filter(|(head, _)| head.kind == PAYLOAD_EXEC_ARGS);
                    let arguments: Vec<u8> = pieces.flat_map(|(_, body)| body).copied().collect();
                    exec_repair::repair(
                        call,
                        filename,
                        Some(&arguments[..]).filter(|bytes| !bytes.is_empty()),
                    );
                }
                // The entry shows under the id that made the call.
                if record.old_tid != task.tid && !call.announced && thread.verdict == Verdict::Keep
                {
                    call.announced = self.sink.unfinished(call, Pause::Interleaved);
                }
                call.task = task;
            }
            self.threads.insert(task.tid, thread);
        }
        if self.filter.concerns(&task, record.header.time) {
            self.sink.exec(&Exec {
                task,
                time: record.header.time,
                old_tid: record.old_tid,
                filename,
            });
        }
    }

    /// The threads that `is_wanted` picks, in the order in which they entered their calls.
    fn threads_where(&self, is_wanted: impl Fn(&Thread) -> bool) -> Vec<u32> {
        let wanted = self.threads.iter().filter(|(_, thread)| is_wanted(thread));
        let mut found: Vec<(u64, u32)> =
            wanted.map(|(&tid, thread)| (thread.invocation.entered, tid)).collect();
        found.sort_unstable();
        found.into_iter().map(|(_, tid)| tid).collect()
    }

    fn tick(&mut self, now: u64) {
        self.last_tick = now;
        let patience = self.sink.patience();
        let is_blocked = |thread: &Thread| {
            thread.in_call
                && !thread.reported_blocked
                && now.saturating_sub(thread.invocation.entered)
                    >= patience.max(least_wait(&thread.invocation))
        };
        for tid in self.threads_where(is_blocked) {
            self.report_blocked(tid);
        }
        let is_overdue = |signal: &Signal| now.saturating_sub(signal.time) >= SIGNAL_HOLD;
        for tid in self.threads_where(|thread| thread.held_signals.first().is_some_and(is_overdue))
        {
            self.release_signals(tid);
        }
    }

    fn report_blocked(&mut self, tid: u32) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        thread.reported_blocked = true;
        if thread.verdict == Verdict::Keep {
            // After a gap, it may just as well have ended unseen.
            let why = if thread.invocation.entered >= self.last_gap {
                Pause::Blocked
            } else {
                Pause::Interleaved
            };
            thread.invocation.announced |= self.sink.unfinished(&thread.invocation, why);
        }
    }

    fn gap(&mut self, time: u64, total: u64) {
        if total > self.lost {
            self.sink.lost(time, total - self.lost);
            (self.lost, self.last_gap) = (total, time);
        }
    }

    /// Ends a stream that was cut short; one that has had its last record is left as it is.
    pub fn finish(&mut self) {
        if self.is_open {
            let times =
                self.threads.values().map(|it| it.invocation.entered.max(it.invocation.ended));
            let header = sysbeam_stream::header(RECORD_END, times.fold(self.last_tick, u64::max));
            // A replay that is stopped at the limit has all that was asked for.
            self.end(&EndRecord { header, lost: self.lost, skipped_runs: 0 }, !self.is_at_limit());
        }
    }

    /// Ends the calls that are still open.
    pub fn detach(&mut self, time: u64) {
        for tid in self.threads_where(|thread| thread.in_call || !thread.held_signals.is_empty()) {
            if self.threads[&tid].in_call {
                self.finish_call(tid, time, Outcome::Detached);
            }
            self.release_signals(tid);
        }
    }

    fn end(&mut self, end: &EndRecord, is_cut: bool) {
        self.is_open = false;
        let time = end.header.time;
        if !self.is_at_limit() {
            self.detach(time);
            self.gap(time, end.lost);
        }
        if let Some(summary) = &mut self.summary {
            summary.uncounted += if summary.options.counts_calls { self.lost } else { 0 };
            self.sink.summary(time, summary);
        }
        self.has_skipped_runs = end.skipped_runs > 0;
        let lost_is_exact = end.skipped_runs == 0
            && (self.lost == 0 || !self.filter.can_drop() && self.min_stack == 0);
        self.sink.end(&End {
            time,
            lost: self.lost,
            skipped_runs: end.skipped_runs,
            lost_is_exact,
            is_cut,
        });
    }
}
