//! Writes a source's records into perf.data, so that perf sees the samples and records that it
//! would have made itself, and a replay gets back every byte.

#![deny(clippy::wildcard_enum_match_arm)]

pub(crate) mod calls;
mod events;
mod tasks;

use std::io;

use calls::{CallEvents, origin};
use events::Events;
use sysbeam_perfdata::{Body, Metadata};
use sysbeam_stream::layout::*;
use sysbeam_stream::{Record, Records, Relay, Role, Step, header};
use tasks::Tasks;
use zerocopy::IntoBytes;

use crate::Output;
use crate::kernel::Kernel;

/// After this long without an event no call can newly count as blocked, so few ticks are kept.
const QUIET: u64 = 1_000_000_000;

pub(crate) struct Embedder {
    calls: Option<CallEvents>,
    events: Events,
    tasks: Tasks,
    /// Lets each file of `--switch-output` stand alone.
    relay: Option<Relay>,
    relayed: Vec<u8>,
    /// The records with which each file begins.
    preamble: Vec<u8>,
    /// Of the last record that was written, and of the last that was not a tick.
    last_written: u64,
    last_event: u64,
    skipped_tick: Option<Header>,
    /// Events lost since the start, and before this file.
    pub lost: u64,
    lost_before: u64,
    /// The same for the events that skipped runs of the hooks may have cost.
    pub skipped: u64,
    skipped_before: u64,
}

impl Embedder {
    /// With `describes_tasks`, it also writes perf's records of names, forks and exits.
    pub fn new(
        metadata: &mut Metadata,
        has_calls: bool,
        describes_tasks: bool,
        switches: bool,
    ) -> Embedder {
        Embedder {
            calls: has_calls.then(|| CallEvents::add(metadata)),
            events: Events::default(),
            tasks: Tasks::new(describes_tasks),
            relay: switches.then(Relay::default),
            relayed: Vec::new(),
            preamble: Vec::new(),
            last_written: 0,
            last_event: 0,
            skipped_tick: None,
            lost: 0,
            lost_before: 0,
            skipped: 0,
            skipped_before: 0,
        }
    }

    /// Takes one of the records that open a stream, which the header depends on and each file
    /// repeats. Returns false for any other.
    pub fn open_with(
        &mut self,
        record: &Record<'_>,
        bytes: &[u8],
        metadata: &mut Metadata,
    ) -> bool {
        if let Record::EventType(of_type, payloads) = record {
            self.events.declare(of_type, *payloads, metadata);
        }
        let opens = matches!(record.role(), Role::Setting) || matches!(record, Record::Notice(..));
        if opens {
            self.preamble.extend_from_slice(bytes);
        }
        opens
    }

    /// Repeats in a new file what its reader needs of the earlier ones.
    pub fn begin_file(&mut self, out: &mut Output) -> io::Result<()> {
        (self.lost_before, self.skipped_before) = (self.lost, self.skipped);
        self.tasks.forget_names();
        let mut records = self.preamble.clone();
        if let Some(relay) = &mut self.relay {
            relay.change_reader(&mut records);
        }
        Records(&records).flatten().try_for_each(|bytes| out.carry(bytes))
    }

    /// Ends a file that is not the source's last.
    pub fn end_file(&mut self, out: &mut Output) -> io::Result<()> {
        let header =
            Header { size: size_of::<EndRecord>() as u32, ..header(RECORD_END, self.last_written) };
        let (lost, skipped_runs) =
            (self.lost - self.lost_before, self.skipped - self.skipped_before);
        out.carry(EndRecord { header, lost, skipped_runs }.as_bytes())
    }

    #[inline]
    pub fn write(
        &mut self,
        record: &Record<'_>,
        bytes: &[u8],
        kernel: &mut Kernel,
        out: &mut Output,
    ) -> io::Result<()> {
        let Some(relay) = &mut self.relay else { return self.put(record, bytes, kernel, out) };
        let mut relayed = std::mem::take(&mut self.relayed);
        relayed.clear();
        relay.pass(record, bytes, &mut relayed);
        // The record comes last, after its fragments.
        let mut parts = Records(&relayed).flatten().peekable();
        let mut result = Ok(());
        while let (Some(part), Ok(())) = (parts.next(), &result) {
            let is_last = parts.peek().is_none();
            result = if is_last { self.put(record, part, kernel, out) } else { out.carry(part) };
        }
        self.relayed = relayed;
        result
    }

    #[inline]
    fn put(
        &mut self,
        record: &Record<'_>,
        bytes: &[u8],
        kernel: &mut Kernel,
        out: &mut Output,
    ) -> io::Result<()> {
        let time = bytes
            .get(8..)
            .and_then(<[u8]>::first_chunk)
            .map_or(0, |time| u64::from_le_bytes(*time));
        if let Record::Tick(tick) = record {
            return self.tick(tick, out);
        }
        if let Some(tick) = self.skipped_tick.take() {
            out.carry(tick.as_bytes())?;
        }
        self.last_written = self.last_written.max(time);
        self.last_event = self.last_written;
        if let Record::End(end) = record {
            let lost = self.note_loss(&end.header, end.lost, out)?;
            self.skipped = self.skipped.max(end.skipped_runs);
            let skipped_runs = self.skipped - self.skipped_before;
            return out.carry(EndRecord { lost, skipped_runs, ..*end }.as_bytes());
        }
        if let Record::Event(event, payloads) = record {
            self.tasks.name(&event.header, &event.comm, false, out)?;
            self.events.write(event, *payloads, kernel, out)?;
        }
        match record.role() {
            Role::Step(step) => return self.step(step, bytes, out),
            Role::Lost(lost) => {
                let total = self.note_loss(&lost.header, lost.total, out)?;
                return out.carry(LostRecord { total, ..*lost }.as_bytes());
            }
            Role::Skipped(skipped) => self.skipped = self.skipped.saturating_add(skipped.count),
            Role::Setting => self.preamble.extend_from_slice(bytes),
            Role::Report | Role::Progress | Role::Event | Role::Aside => {}
        }
        out.carry(bytes)
    }

    #[inline]
    fn step(&mut self, step: Step, bytes: &[u8], out: &mut Output) -> io::Result<()> {
        match step {
            Step::Enter(entry, _) => {
                if let Some(calls) = self.calls
                    && self.tasks.enter(entry, out)?
                {
                    return calls.enter(entry, bytes, out);
                }
            }
            Step::Exit(exit, _) => {
                if let Some((calls, entry)) = self.calls.zip(self.tasks.exit(exit)) {
                    return calls.exit(exit, entry, bytes, out);
                }
            }
            Step::Fork(fork) => self.tasks.fork(fork, out)?,
            Step::Exec(exec) => self.tasks.exec(exec, out)?,
            Step::TaskExit(exit) => self.tasks.task_exit(exit, out)?,
            // Perf has no record for these.
            Step::Fragment(..)
            | Step::Detail { .. }
            | Step::EndLost { .. }
            | Step::AllEndsLost
            | Step::Request(_)
            | Step::Completion(_) => {}
        }
        out.carry(bytes)
    }

    fn tick(&mut self, tick: &Header, out: &mut Output) -> io::Result<()> {
        let is_idle = self.last_written.saturating_sub(self.last_event) > QUIET;
        self.skipped_tick =
            Some(*tick).filter(|_| is_idle && tick.time.saturating_sub(self.last_written) < QUIET);
        if self.skipped_tick.is_some() {
            return Ok(());
        }
        self.last_written = self.last_written.max(tick.time);
        out.carry(tick.as_bytes())
    }

    /// Tells perf of a loss, and gives this file's total.
    fn note_loss(&mut self, header: &Header, total: u64, out: &mut Output) -> io::Result<u64> {
        if total > self.lost {
            out.record(
                0,
                origin(header),
                &Body::Lost(total - std::mem::replace(&mut self.lost, total)),
            )?;
        }
        Ok(self.lost - self.lost_before)
    }
}
