//! A recording as a source of records.

mod abis;
mod ahead;
mod import;
mod narrow;

use std::path::{Path, PathBuf};

use ahead::ReadAhead;
use import::Importer;
use narrow::Narrower;
use sysbeam_abi::Abi;
use sysbeam_host::Target;
use sysbeam_perfdata::{Body, Features, Kind, Order, Reader};
use sysbeam_stream::layout::PAYLOAD_ARCH;
use sysbeam_stream::{Completion, Error, Record, Records, Source};

use crate::Tell;
use crate::embed::calls;

/// Stays in the CPU's cache on its way to the decoder.
const BATCH_SIZE: usize = 128 << 10;

/// Gives back the records from which a recording was made.
pub struct Replay {
    path: PathBuf,
    tell: Tell,
    reader: Reader,
    /// Until the recording shows that it has a source's own records.
    importer: Option<Importer>,
    batch: Vec<u8>,
    /// `batch` was read to see how the recording starts, and has yet to be given out.
    is_batch_held: bool,
    /// Set at the end, with the error that follows the last batch.
    ended: Option<Option<String>>,
    has_end_record: bool,
    narrower: Option<Narrower>,
}

impl Replay {
    /// Opens a recording, and reads as far as its first record; `-` is standard input.
    pub fn open(path: &Path, tell: Tell) -> Result<Replay, Error> {
        let mut reader = Reader::open(path, Order::Time).map_err(|error| failure(path, error))?;
        reader.find_gaps(true);
        let mut replay = Replay {
            path: path.into(),
            tell,
            reader,
            importer: Some(Importer::new(path)),
            batch: Vec::new(),
            is_batch_held: false,
            ended: None,
            has_end_record: false,
            narrower: None,
        };
        replay.is_batch_held = replay.next_batch()?.is_some();
        Ok(replay)
    }

    /// Shows how far a long replay has come.
    pub fn show_progress(&mut self, terminal: Box<dyn std::io::Write + Send>) {
        self.reader.show_progress(terminal);
    }

    /// Reads on in another thread, unless the recording is a stream, which may have to be waited for.
    pub fn read_ahead(self: Box<Self>) -> Box<dyn Source> {
        if self.reader.header_is_whole() { ReadAhead::around(self) } else { self }
    }

    /// Keeps only the records of the target's processes and threads.
    pub fn narrow(&mut self, target: &Target) {
        self.narrower = Some(Narrower::new(target));
    }

    /// Whether it is made from perf's samples, which have no payloads and count losses by sample.
    pub fn is_from_perf(&self) -> bool {
        self.importer.is_some()
    }

    /// What the header says of the machine that recorded, without BPF programs and their like.
    pub fn machine(&self) -> Features {
        let all = self.reader.metadata().features.clone();
        Features {
            hostname: all.hostname,
            os_release: all.os_release,
            arch: all.arch,
            version: all.version,
            cpus: all.cpus,
            cpu_description: all.cpu_description,
            cpu_id: all.cpu_id,
            total_memory: all.total_memory,
            cpu_topology: all.cpu_topology,
            numa_nodes: all.numa_nodes,
            pmus: all.pmus,
            caches: all.caches,
            memory_topology: all.memory_topology,
            clock_resolution: all.clock_resolution,
            clock: all.clock,
            kernel_symbols: all.kernel_symbols,
            ..Features::default()
        }
    }

    /// The first batch, which has the types of event; before any batch is taken.
    pub fn first_records(&self) -> &[u8] {
        &self.batch
    }

    fn first_record(&self) -> Option<Record<'_>> {
        Record::parse(Records(&self.batch).next()?.ok()?).ok()
    }

    /// The bytes of each buffer that were recorded; before any batch is taken.
    pub fn string_limit(&self) -> Option<u64> {
        match self.first_record()? {
            Record::Start(start, _) if !self.is_from_perf() => Some(start.string_limit.into()),
            _ => None,
        }
    }

    /// Whether it was made with `--why`; before any batch is taken.
    pub fn has_causes(&self) -> bool {
        let Some(Record::Start(_, payloads)) = self.first_record() else { return false };
        payloads.body_of(sysbeam_stream::layout::PAYLOAD_CAUSES).is_some()
    }

    /// The process of the command that was recorded, if there was one; before any batch is taken.
    pub fn command(&self) -> Option<u32> {
        match self.first_record()? {
            Record::Start(start, _) => Some(start.header.pid).filter(|pid| *pid != 0),
            _ => None,
        }
    }

    /// The ABIs of the machine that recorded; before any batch is taken.
    pub fn abis(&self) -> &'static [Abi] {
        let Some(Record::Start(_, payloads)) = self.first_record() else { return &Abi::ALL };
        match payloads.body_of(PAYLOAD_ARCH) {
            Some(b"x86_64") => &[Abi::X86_64, Abi::I386],
            Some(b"i386") => &[Abi::I386],
            Some(b"aarch64") => &[Abi::Aarch64],
            _ => &Abi::ALL,
        }
    }

    /// Adds to the batch until it is full or, in a pipe, might have to wait.
    fn fill(&mut self) -> Result<(), String> {
        let may_wait = !self.reader.header_is_whole();
        while self.batch.len() < BATCH_SIZE {
            let Some(record) = self.reader.next_record().map_err(|error| error.to_string())? else {
                self.ended = Some(None);
                return self
                    .importer
                    .iter()
                    .try_for_each(|it| it.end(self.reader.is_cut(), &mut self.batch));
            };
            let (start, offset) = (self.batch.len(), record.offset);
            let body = record.body().map_err(|error| error.to_string())?;
            match (record.carried, &mut self.importer, &body) {
                (None, None, Body::Sample(sample)) => {
                    calls::restore(
                        record.metadata.events()[sample.event].attr.config,
                        sample,
                        &mut self.batch,
                    );
                }
                (Some(bytes), importer, _) => {
                    self.batch.extend_from_slice(bytes);
                    *importer = None;
                    self.reader.set_order(Order::File);
                    self.reader.find_gaps(false);
                }
                _ if record.kind == Kind::FINISHED_ROUND && may_wait && start > 0 => break,
                (None, Some(importer), body) => {
                    importer.follow(&record, body, &mut self.batch)?;
                    continue;
                }
                _ => {}
            }
            if self.batch.len() > start && !self.is_one_record(start) {
                self.batch.truncate(start);
                return Err(sysbeam_perfdata::Error::damaged(
                    offset,
                    "one of sysbeam's records has a wrong size",
                )
                .to_string());
            }
        }
        Ok(())
    }

    #[inline]
    fn is_one_record(&mut self, start: usize) -> bool {
        let bytes = &self.batch[start..];
        let record = Record::parse(bytes);
        self.has_end_record |= matches!(record, Ok(Record::End(_)));
        record.is_ok()
            && Records(bytes).next().is_some_and(|first| first.map(<[u8]>::len) == Ok(bytes.len()))
    }
}

fn failure(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::other(format!("{}: {cause}", path.display()))
}

impl Source for Replay {
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error> {
        if !std::mem::take(&mut self.is_batch_held) {
            self.batch.clear();
            if self.ended.is_none()
                && let Err(cause) = self.fill()
            {
                self.ended = Some(Some(cause));
            }
        }
        if !self.batch.is_empty() {
            return Ok(Some(
                self.narrower.as_mut().map_or(&self.batch, |it| it.apply(&self.batch)),
            ));
        }
        self.ended.replace(None).flatten().map_or(Ok(None), |cause| Err(failure(&self.path, cause)))
    }

    fn stop(&mut self) {
        (self.ended, self.has_end_record) = (Some(None), true);
    }

    fn finish(self: Box<Self>) -> Result<Completion, Error> {
        let mut warnings = self.reader.warnings();
        warnings.extend(self.importer.iter().flat_map(|it| it.warnings(self.reader.metadata())));
        // A pipe can be cut between two records, which only the missing end shows.
        let was_read_through = self.reader.is_at_end() && self.importer.is_none();
        if was_read_through && !self.has_end_record && !self.reader.is_cut() {
            warnings
                .push("the recording was cut short; it is read up to its last whole event".into());
        }
        for warning in warnings {
            (self.tell)(format!("warning: {}: {warning}", self.path.display()));
        }
        Ok(Completion::default())
    }
}
