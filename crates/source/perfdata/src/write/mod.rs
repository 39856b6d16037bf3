//! The writer.

mod framing;
mod output;

use std::io::{self, Seek, Write};

use output::Output;

use crate::attr::sample;
use crate::extension::{ITEM_DATA, ITEM_FEATURE, LEAST_RECORD, MAGIC, MAX_PIECE, VERSION};
use crate::features::{self, BpfDetails, BpfProgram, Btf, Compression};
use crate::read::PIPE_HEADER_SIZE;
use crate::record::{HEADER_SIZE, MAX_SIZE};
use crate::wire::Wire;
use crate::{Body, Features, Kind, Metadata, Origin, Record, Sample};

/// The two shapes of perf.data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// The features follow the data, and the header is rewritten at the end.
    File,
    /// Everything is a record, and the writer never seeks.
    Pipe,
}

/// Writes a recording. What has been flushed can be read even if it is never finished.
pub struct Writer<W> {
    output: Output<W>,
    metadata: Metadata,
    container: Container,
    data_start: u64,
    samples: u64,
    newest: u64,
    newest_of_last_round: u64,
    round_is_empty: bool,
}

impl<W: Write + Seek> Writer<W> {
    /// The most raw data that fits a sample, with its call chain.
    pub const MAX_RAW: usize = MAX_SIZE - 128;

    /// Writes the events and the features that are known so far. `level` is zstd's.
    ///
    /// There must be an event. With several, all must sample `IDENTIFIER` and have ids.
    pub fn new(
        target: W,
        container: Container,
        mut metadata: Metadata,
        level: Option<i32>,
    ) -> io::Result<Self> {
        if metadata.events().is_empty() {
            return Err(io::Error::other("a recording needs an event"));
        }
        metadata.features.compression = level.map(|level| Compression {
            version: 1,
            method: 1,
            level: level as u32,
            ratio: 0,
            chunk_size: output::CHUNK_SIZE as u32,
        });
        let mut writer = Writer {
            output: Output::new(target),
            metadata,
            container,
            data_start: 0,
            samples: 0,
            newest: 0,
            newest_of_last_round: 0,
            round_is_empty: true,
        };
        match container {
            Container::File => writer.begin_file()?,
            Container::Pipe => writer.begin_pipe()?,
        }
        writer.output.compress(level)?;
        Ok(writer)
    }

    /// A copy of the features leads the data, for the file that never gets its end.
    fn begin_file(&mut self) -> io::Result<()> {
        self.output.buffer.extend(framing::front(self.metadata.events(), 0, &[]));
        self.data_start = self.output.buffer.len() as u64;
        self.features(&self.metadata.encode_features())
    }

    fn begin_pipe(&mut self) -> io::Result<()> {
        self.output.buffer.extend(b"PERFILE2");
        PIPE_HEADER_SIZE.put(&mut self.output.buffer);
        for event in self.metadata.events() {
            let start = self.output.begin();
            self.output.buffer.extend(event.attr.to_bytes());
            event.ids.iter().for_each(|id| id.put(&mut self.output.buffer));
            self.output.end(start, Kind::ATTR, 0)?;
        }
        let mut all = self.metadata.encode_features();
        let tracing = (all[0].0 == features::TRACING_DATA).then(|| all.remove(0).1);
        // No mark ends them: each perf wants another number for it, and all do without.
        self.features(&all)?;
        if let Some(mut data) = tracing {
            data.resize(data.len().next_multiple_of(8), 0);
            let start = self.output.begin();
            (data.len() as u32).put(&mut self.output.buffer);
            self.output.end(start, Kind::TRACING_DATA, 0)?;
            self.output.buffer.extend(data);
        }
        Ok(())
    }

    /// Writes features among the records: as perf's where it takes them so, else as sysbeam's.
    fn features(&mut self, features: &[(u64, Vec<u8>)]) -> io::Result<()> {
        for (number, body) in features {
            let item = [&number.to_le_bytes(), &body[..]].concat();
            let perf_takes_it = self.container == Container::Pipe
                && (features::HOSTNAME..features::FIRST_OWN).contains(number)
                && HEADER_SIZE + item.len() <= MAX_SIZE;
            if perf_takes_it {
                let start = self.output.begin();
                self.output.buffer.extend(item);
                self.output.end(start, Kind::FEATURE, 0)?;
            } else {
                self.item(ITEM_FEATURE, &item)?;
            }
        }
        Ok(())
    }

    fn item(&mut self, kind: u8, mut rest: &[u8]) -> io::Result<()> {
        loop {
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(MAX_PIECE));
            let start = self.output.begin();
            let out = &mut self.output.buffer;
            out.extend(MAGIC);
            ((VERSION, (kind, u8::from(!rest.is_empty()))), piece.len() as u32).put(out);
            out.extend_from_slice(piece);
            out.resize(out.len().max(start + LEAST_RECORD), 0);
            self.output.end(start, Kind::EVENT_TYPE, 0)?;
            if rest.is_empty() {
                return Ok(());
            }
        }
    }

    /// The events and features.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The features, for those that are known only at the end, such as build ids.
    pub fn features_mut(&mut self) -> &mut Features {
        &mut self.metadata.features
    }

    /// Adds BPF state, at once and to the features at the end.
    pub fn add_bpf(
        &mut self,
        programs: Vec<BpfProgram>,
        btfs: Vec<Btf>,
        details: BpfDetails,
    ) -> io::Result<()> {
        // One at a time, so that most fit the records that perf reads from a pipe.
        let each_btf =
            btfs.iter().map(|btf| Features { btfs: vec![btf.clone()], ..Features::default() });
        let each_program = programs
            .iter()
            .map(|program| Features { bpf_programs: vec![program.clone()], ..Features::default() });
        let rest = Features { bpf_details: Some(details.clone()), ..Features::default() };
        for part in each_btf.chain(each_program).chain([rest]) {
            self.features(&part.encode())?;
        }
        self.metadata.features.add_bpf(programs, btfs, Some(details));
        Ok(())
    }

    /// Writes bytes that perf skips and that come back as [`Record::carried`].
    pub fn carry(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.item(ITEM_DATA, bytes)
    }

    #[inline]
    fn note_time(&mut self, time: u64, is_sample: bool) {
        self.newest = self.newest.max(time);
        self.round_is_empty = false;
        if is_sample {
            self.samples += 1;
            let times = self.metadata.features.sample_times.get_or_insert((time, time));
            *times = (times.0.min(time), times.1.max(time));
        }
    }

    /// Writes the parts of a sample that its event records. `tail` follows the raw data.
    #[inline]
    pub fn sample(&mut self, sample: &Sample<'_>, tail: &[u8]) -> io::Result<()> {
        let event = &self.metadata.events()[sample.event];
        let (attr, id) = (&event.attr, event.ids.first().copied().unwrap_or(0));
        let Origin { pid, tid, time, cpu } = sample.origin;
        let start = self.output.begin();
        let out = &mut self.output.buffer;
        for (part, word) in [
            (sample::IDENTIFIER, id),
            (sample::IP, sample.ip),
            (sample::TID, u64::from(tid) << 32 | u64::from(pid)),
            (sample::TIME, time),
            (sample::ADDR, sample.address),
            (sample::ID, id),
            (sample::STREAM_ID, id),
            (sample::CPU, cpu.into()),
            (sample::PERIOD, sample.period),
        ] {
            if attr.samples(part) {
                word.put(out);
            }
        }
        if attr.samples(sample::CALLCHAIN) {
            (sample.callchain.words.len() as u64 / 8).put(out);
            out.extend_from_slice(sample.callchain.words);
        }
        if attr.samples(sample::RAW) {
            ((4 + sample.raw.len() + tail.len()).next_multiple_of(8) as u32 - 4).put(out);
            out.extend_from_slice(sample.raw);
            out.extend_from_slice(tail);
        }
        self.note_time(time, true);
        self.output.end(start, Kind::SAMPLE, sample.mode as u16)
    }

    /// Writes a record of the kernel's kind for an event. A time of 0 means "from the start".
    pub fn record(&mut self, event: usize, origin: Origin, body: &Body<'_>) -> io::Result<()> {
        if let Body::Sample(sample) = body {
            return self.sample(&Sample { event, origin, ..*sample }, &[]);
        }
        self.note_time(origin.time, false);
        let event = &self.metadata.events()[event];
        let id = event.ids.first().copied().unwrap_or(0);
        let start = self.output.begin();
        let Some((kind, misc)) = body.put(id, origin.time, &mut self.output.buffer) else {
            self.output.buffer.truncate(start);
            return Err(io::Error::other("a record of no known kind cannot be written"));
        };
        origin.put_trailer(&event.attr, id, &mut self.output.buffer);
        self.output.end(start, kind, misc)
    }

    /// Writes a whole record as the kernel made it.
    pub fn copy(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Some(record) = Record::new(bytes, 0, &self.metadata) {
            self.note_time(record.origin().time, record.kind == Kind::SAMPLE);
        }
        self.output.buffer.extend_from_slice(bytes);
        self.output.flush_if_full()
    }

    /// Says that all before `time` has been written, which lets readers sort in little memory.
    pub fn complete_until(&mut self, time: u64) -> io::Result<()> {
        if self.round_is_empty || time < self.newest_of_last_round {
            return Ok(());
        }
        (self.newest_of_last_round, self.round_is_empty) = (self.newest, true);
        let start = self.output.begin();
        self.output.end(start, Kind::FINISHED_ROUND, 0)
    }

    /// Hands all that is buffered to the target.
    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }

    /// The bytes so far. Those that await compression are not yet counted.
    #[inline]
    pub fn size(&self) -> u64 {
        let buffered = if self.output.is_compressing() { 0 } else { self.output.buffer.len() };
        self.output.written + buffered as u64
    }

    /// The samples so far.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// Writes the features, and gives back the target and the recording's size.
    pub fn finish(mut self) -> io::Result<(W, u64)> {
        self.output.compress(None)?;
        let Output { plain, written: data_end, .. } = self.output;
        let features = &mut self.metadata.features;
        if let Some(compression) = &mut features.compression {
            compression.ratio = ((plain + data_end / 2) / data_end) as u32;
        }
        if self.container == Container::Pipe {
            let late = Features {
                build_ids: std::mem::take(&mut features.build_ids),
                sample_times: features.sample_times,
                kernel_symbols: features.kernel_symbols.take(),
                ..Features::default()
            };
            self.features(&late.encode())?;
            self.output.flush()?;
            return Ok((self.output.target, self.output.written));
        }
        let features = self.metadata.encode_features();
        // The header first: should the disk fill up now, the features are not taken for records.
        let front = framing::front(self.metadata.events(), data_end - self.data_start, &features);
        let (mut target, back) = (self.output.target, framing::back(data_end, &features));
        target.rewind()?;
        target.write_all(&front)?;
        target.seek(io::SeekFrom::Start(data_end))?;
        target.write_all(&back)?;
        Ok((target, data_end + back.len() as u64))
    }
}
