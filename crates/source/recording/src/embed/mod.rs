//! Writes a source's records into perf.data, so that perf sees the samples and records that it
//! would have made itself, and a replay gets back every byte.

pub(crate) mod calls;
mod continuity;
mod events;
mod tasks;

use std::io;

use calls::{CallEvents, origin};
use continuity::Continuity;
use events::Events;
use sysbeam_perfdata::{Body, Metadata};
use sysbeam_stream::layout::*;
use sysbeam_stream::{Record, Records, header};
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
    continuity: Option<Continuity>,
    adapted: Vec<u8>,
    /// The records with which each file begins.
    preamble: Vec<u8>,
    /// Of the last record that was written, and of the last that was not a tick.
    last_written: u64,
    last_event: u64,
    skipped_tick: Option<Header>,
    /// Since the start, and before this file.
    pub lost: u64,
    lost_before: u64,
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
            continuity: switches.then(Continuity::default),
            adapted: Vec::new(),
            preamble: Vec::new(),
            last_written: 0,
            last_event: 0,
            skipped_tick: None,
            lost: 0,
            lost_before: 0,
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
        match record {
            Record::EventType(of_type, payloads) => {
                self.events.declare(of_type, *payloads, metadata)
            }
            Record::Start(..) | Record::Notice(..) => {}
            _ => return false,
        }
        self.preamble.extend_from_slice(bytes);
        true
    }

    /// Repeats in a new file what its reader needs of the earlier ones.
    pub fn begin_file(&mut self, out: &mut Output) -> io::Result<()> {
        self.lost_before = self.lost;
        self.tasks.forget_names();
        Records(&self.preamble).flatten().try_for_each(|bytes| out.carry(bytes))?;
        let Some(continuity) = &mut self.continuity else { return Ok(()) };
        for bytes in Records(&continuity.begin_file()).flatten() {
            continuity.follow(
                &Record::parse(bytes).map_err(io::Error::other)?,
                bytes,
                &mut self.adapted,
            );
            out.carry(&self.adapted)?;
        }
        Ok(())
    }

    /// Ends a file that is not the source's last.
    pub fn end_file(&mut self, out: &mut Output) -> io::Result<()> {
        let header =
            Header { size: size_of::<EndRecord>() as u32, ..header(RECORD_END, self.last_written) };
        out.carry(
            EndRecord { header, lost: self.lost - self.lost_before, skipped_runs: 0 }.as_bytes(),
        )
    }

    #[inline]
    pub fn write(
        &mut self,
        record: &Record<'_>,
        bytes: &[u8],
        kernel: &mut Kernel,
        out: &mut Output,
    ) -> io::Result<()> {
        let Some(continuity) = &mut self.continuity else {
            return self.put(record, bytes, kernel, out);
        };
        let mut adapted = std::mem::take(&mut self.adapted);
        continuity.follow(record, bytes, &mut adapted);
        let result = self.put(record, &adapted, kernel, out);
        self.adapted = adapted;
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
        match (record, self.calls) {
            // The entry of a call that was under way is sent again when it ends.
            (Record::Enter(entry, _), Some(calls)) if entry.flags & ENTER_UNDER_WAY == 0 => {
                self.tasks.enter(entry, out)?;
                calls.enter(entry, bytes, out)
            }
            (Record::Exit(exit, _), Some(calls)) => match self.tasks.entry_of(exit) {
                Some(entry) => calls.exit(exit, entry, bytes, out),
                None => out.carry(bytes),
            },
            (Record::Lost(lost), _) => {
                let total = self.note_loss(&lost.header, lost.total, out)?;
                out.carry(LostRecord { total, ..*lost }.as_bytes())
            }
            (Record::End(end), _) => {
                let lost = self.note_loss(&end.header, end.lost, out)?;
                out.carry(EndRecord { lost, ..*end }.as_bytes())
            }
            (Record::Event(event, payloads), _) => {
                self.tasks.named(&event.header, &event.comm, out)?;
                self.events.write(event, *payloads, kernel, out)?;
                out.carry(bytes)
            }
            (Record::EventType(..) | Record::Clock(_), _) => {
                self.preamble.extend_from_slice(bytes);
                out.carry(bytes)
            }
            _ => self.tasks.follow(record, out).and_then(|()| out.carry(bytes)),
        }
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
