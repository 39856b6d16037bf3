//! Joins entries with their exits and hands events to the sink in order.

#![deny(clippy::wildcard_enum_match_arm)]

mod calls;
mod requests;
mod tasks;
mod waiting;

use std::collections::BTreeSet;
use std::io;

use rustc_hash::FxHashMap;
use sysbeam_stream::layout::*;
use sysbeam_stream::{Counts, Follower, InFlight, Malformed, Payloads, Record, Records};
use zerocopy::FromBytes;

use crate::caller::Caller;
use crate::{End, Event, Filter, Gap, Outcome, Session, Sink, Verdict};

/// Turns a stream of records into events.
pub struct Pairer {
    sink: Box<dyn Sink>,
    filter: Box<dyn Filter>,
    session: Session,
    summary: Option<crate::Summary>,
    follower: Follower<Caller>,
    /// By thread, the killer that its end, which comes next, will name.
    killers: FxHashMap<u32, Killer>,
    /// By thread, the service for the record that comes next.
    services: FxHashMap<u32, u16>,
    requests: InFlight<Box<Caller>>,
    /// The thread whose entry is the latest event, and has not been offered to the sink.
    latest_entry: Option<u32>,
    /// The leaders that another thread's exec has ended, until that exec is seen.
    superseded: BTreeSet<u32>,
    event_types: FxHashMap<u32, crate::EventType>,
    /// Calls and events with fewer frames are left out.
    min_stack: usize,
    lost: u64,
    last_gap: u64,
    last_tick: u64,
    /// The stream has begun and not ended.
    is_open: bool,
    skipped_runs: u64,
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
            session: Session::default(),
            summary: None,
            follower: Follower::default(),
            killers: FxHashMap::default(),
            services: FxHashMap::default(),
            requests: InFlight::default(),
            latest_entry: None,
            superseded: BTreeSet::new(),
            event_types: FxHashMap::default(),
            min_stack: 0,
            lost: 0,
            last_gap: 0,
            last_tick: 0,
            is_open: false,
            skipped_runs: 0,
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
        self.lost > 0 || self.skipped_runs > 0 || self.summary().is_some_and(|it| it.uncounted > 0)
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
            Record::Fragment(fragment, payloads) => self.follower.fragment(fragment, *payloads),
            Record::Signal(signal) => self.signal(signal),
            Record::Killer(bytes) => self.killer(bytes),
            Record::Service(it) => _ = self.services.insert(it.header.tid, it.service as u16),
            Record::ServiceName(it, name) => self.session.name_service(it.service as u16, name),
            Record::Family(it, name) => self.session.name_family(it.number as u16, name),
            Record::TaskExit(exit) => self.task_exit(exit),
            Record::Fork(fork) => self.fork(fork),
            Record::Exec(exec, payloads) => self.exec(exec, *payloads),
            Record::EndLost(lost) => _ = self.follower.end_call(lost.header.tid, lost.sequence),
            Record::Deserted(_) => self.follower.end_all_calls(),
            Record::Start(start, payloads) => {
                self.is_open = true;
                self.session = Session::new(start, *payloads);
                if let Some(summary) = &mut self.summary {
                    summary.options.shows_split = self.session.splits_time;
                }
                self.filter.start(&self.session);
                self.sink.event(Event::Start(&self.session));
            }
            Record::Clock(step) => {
                self.session.add_step(step);
                self.sink.event(Event::ClockStep { time: step.header.time });
            }
            Record::Tick(header) => self.tick(header.time),
            Record::Lost(lost) => self.gap(lost.header.time, lost.total),
            &Record::Skipped(SkippedRecord { header: Header { time, .. }, count }) => {
                if count > 0 {
                    self.sink.event(Event::Lost(&Gap { time, count, is_exact: false }));
                }
                (self.skipped_runs, self.last_gap) =
                    (self.skipped_runs.saturating_add(count), time);
            }
            Record::Notice(header, text) => {
                self.notice(header.time, &String::from_utf8_lossy(text))
            }
            Record::End(end) => self.end(end, false),
            Record::EventType(record, payloads) => {
                self.event_types.insert(record.event, crate::EventType::new(record, *payloads));
            }
            Record::Event(event, payloads) => self.event(event, *payloads),
            Record::Stack(stack, payloads) => self.stack(stack, *payloads),
            Record::Why(why, payloads) => self.why(why, *payloads),
            Record::Counts(Counts::Blocked(record))
                if self.filter.at_entry(&crate::summary::open_call(record)) != Verdict::Keep => {}
            Record::Counts(counts) => self.summary.iter_mut().for_each(|it| it.add_counts(counts)),
            Record::Map(header, payloads) => {
                // A dump comes after the trace, so the calls that are still open go before it.
                self.detach(header.time);
                match sysbeam_stream::MapDump::read(*payloads) {
                    Ok(map) => self.sink.event(Event::Map { time: header.time, map: &map }),
                    Err(damage) => self.notice(header.time, &damage.to_string()),
                }
            }
            Record::Request(entry, payloads) => self.request(entry, *payloads),
            Record::Completion(completion) => self.completion(completion),
            Record::Stopping(_) | Record::Unknown(_) => {}
        }
    }

    fn event(&mut self, record: &EventRecord, payloads: Payloads) {
        let task = self.task_of(&record.header, record.comm);
        let Some(of_type) = self.event_types.get(&record.event) else { return };
        let event = crate::KernelEvent::new(of_type, record, payloads);
        let is_deep = self.min_stack == 0 || event.stack().may_reach(self.min_stack);
        if is_deep && self.filter.keeps_event(&event) && self.admit_event() {
            let mut event =
                crate::KernelEvent::new(&self.event_types[&record.event], record, payloads);
            event.task = task;
            self.sink.event(Event::Kernel(&event));
        }
    }

    fn notice(&mut self, time: u64, text: &str) {
        self.sink.event(Event::Notice { time, text });
    }

    fn gap(&mut self, time: u64, total: u64) {
        if total > self.lost {
            self.sink.event(Event::Lost(&Gap { time, count: total - self.lost, is_exact: true }));
            (self.lost, self.last_gap) = (total, time);
        }
    }

    /// Ends a stream that was cut short; one that has had its last record is left as it is.
    pub fn finish(&mut self) {
        if self.is_open {
            let times = self
                .follower
                .threads()
                .map(|(_, it)| it.invocation.entered.max(it.invocation.ended));
            let header = sysbeam_stream::header(RECORD_END, times.fold(self.last_tick, u64::max));
            // A replay that is stopped at the limit has all that was asked for.
            self.end(&EndRecord { header, lost: self.lost, skipped_runs: 0 }, !self.is_at_limit());
        }
    }

    /// Ends the calls that are still open.
    pub fn detach(&mut self, time: u64) {
        for tid in
            self.threads_where(|thread| thread.is_in_call() || !thread.held_signals.is_empty())
        {
            // The line that was shown for its entry has no stack.
            let thread = self.follower.thread(tid);
            let call = &thread.invocation;
            if thread.is_in_call()
                && call.announced
                && !thread.reported_blocked
                && !call.frames.is_empty()
            {
                self.report_blocked(tid);
            }
            if self.follower.thread(tid).is_in_call()
                && self.finish_call(tid, time, Outcome::Detached)
                && let Some(summary) = self.summary.as_mut().filter(|it| it.options.counts_calls)
            {
                summary.add_blocked(&self.follower.thread(tid).invocation);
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
        let undecided = self.filter.undecided();
        if undecided > 0 {
            let calls = if undecided == 1 { "call is" } else { "calls are" };
            let text = format!(
                "{undecided} {calls} left out undecided: the filter needs what was cut or could not be read; a higher --string-limit captures more, in a live trace or a new recording"
            );
            self.notice(time, &text);
        }
        self.tell_of_unseen_execs(time);
        self.skipped_runs = self.skipped_runs.max(end.skipped_runs);
        if let Some(summary) = &mut self.summary {
            let lost = if summary.options.counts_calls { self.lost } else { 0 };
            let lost = lost.saturating_add(self.skipped_runs);
            summary.uncounted = summary.uncounted.saturating_add(lost);
            self.sink.event(Event::Summary { time, summary });
        }
        let lost_is_exact = self.skipped_runs == 0
            && (self.lost == 0 || !self.filter.can_drop() && self.min_stack == 0);
        self.sink.event(Event::End(&End {
            time,
            lost: self.lost,
            skipped_runs: self.skipped_runs,
            lost_is_exact,
            is_cut,
            undecided,
        }));
    }
}
