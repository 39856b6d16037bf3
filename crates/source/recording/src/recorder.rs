//! Brings a source's records, the samples and the BPF state together in one series of files.

use std::fs::File;
use std::io;
use std::time::Instant;

use sysbeam_decode::Scrubber;
use sysbeam_host::Target;
use sysbeam_perfdata::attr::flag;
use sysbeam_perfdata::features::BpfQueries;
use sysbeam_perfdata::{Container, Features, Metadata, Writer};
use sysbeam_stream::{Record, Records};
use sysbeam_text::{Context, Result};

use crate::bpf::BpfState;
use crate::embed::Embedder;
use crate::embed::calls::add_dummy;
use crate::kernel::Kernel;
use crate::options::Switch;
use crate::sampling::Sampler;
use crate::subject::Subject;
use crate::{Choice, Destination, Output, host};

/// What a recording is to hold.
#[derive(Default)]
pub struct Contents {
    /// The records of a source.
    pub source: bool,
    /// System calls are among them.
    pub calls: bool,
    /// Counters and tracepoints.
    pub samples: Option<Choice>,
    /// The BPF programs that this finds, unless the options say otherwise.
    pub bpf: Option<&'static dyn BpfQueries>,
    /// The ids of the scripts' BPF programs.
    pub programs: Vec<u32>,
    /// For a copy: the original's header, which says where it was made.
    pub origin: Option<Features>,
    /// For a copy: the most that it keeps of each buffer, if that is less than the original has.
    pub string_limit: Option<u64>,
}

/// Writes a recording.
pub struct Recorder {
    destination: Destination,
    /// The events and formats with which each file begins.
    metadata: Metadata,
    /// The first file, until the source has said what events it has.
    unopened: Option<(File, Container)>,
    /// `None` before that, and once the recording has ended.
    out: Option<Output>,
    embedder: Option<Embedder>,
    scrubber: Scrubber,
    scrubbed: Vec<u8>,
    /// For the header.
    command_line: Vec<String>,
    origin: Option<Features>,
    sampler: Option<Sampler>,
    bpf: Option<BpfState>,
    kernel: Kernel,
    file_began: Instant,
    /// The size at which to look at `--max-size` and `--switch-output` again.
    size_limit: u64,
    earlier_files_size: u64,
}

/// Ours. The traced command's arguments are in it, and any option's value may be a secret too.
fn command_line(withholds_payloads: bool) -> Vec<String> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    if !withholds_payloads {
        return words.collect();
    }
    let rest = ["trace", "record", "--no-payloads", "..."].map(String::from);
    words.next().into_iter().chain(rest).collect()
}

impl Recorder {
    /// Begins the first file. `command` is the process that waits to run the target's command.
    pub fn start(
        mut destination: Destination,
        contents: Contents,
        target: &Target,
        command: Option<u32>,
    ) -> Result<Recorder> {
        destination.listen()?;
        let (options, subject) = (&destination.options, Subject::new(target, command)?);
        let bpf = contents.bpf.filter(|_| !options.no_bpf_event).and_then(|kernel| {
            let warn =
                |error| (destination.tell)(format!("warning: BPF programs are not saved: {error}"));
            BpfState::watch(kernel, &subject, &contents.programs).map_err(warn).ok()
        });
        let (mut metadata, switches) = (Metadata::default(), options.switch_output.is_some());
        let sampler = contents
            .samples
            .map(|choice| Sampler::new(choice, &subject, switches, &mut metadata))
            .transpose()?;

        let embedder = contents
            .source
            .then(|| Embedder::new(&mut metadata, contents.calls, sampler.is_none(), switches));
        let scrubber = Scrubber::new(options.withholds_payloads).with_limit(contents.string_limit);
        let command_line = command_line(options.withholds_payloads);
        let unopened = Some(destination.create()?);
        let mut recorder = Recorder {
            destination,
            unopened,
            metadata,
            out: None,
            embedder,
            scrubber,
            scrubbed: Vec::new(),
            command_line,
            origin: contents.origin,
            sampler,
            bpf,
            kernel: Kernel::default(),
            file_began: Instant::now(),
            size_limit: 0,
            earlier_files_size: 0,
        };
        if !contents.source {
            recorder.begin_file()?;
        }
        recorder.sampler.iter().try_for_each(Sampler::enable)?;
        Ok(recorder)
    }

    fn cannot_write(&self) -> String {
        format!(
            "the recording ends here, and can be read up to this point: cannot write {}",
            self.destination.name()
        )
    }

    fn begin_file(&mut self) -> Result<()> {
        let is_first = self.unopened.is_some();
        let (file, container) =
            self.unopened.take().map_or_else(|| self.destination.create(), Ok)?;
        if self.metadata.events().is_empty() {
            add_dummy(&mut self.metadata);
        }
        let options = &self.destination.options;
        let mut metadata = self.metadata.clone();
        metadata.features = Features {
            tracing: metadata.features.tracing,
            command_line: Some(self.command_line.clone()),
            ..self.origin.clone().unwrap_or_else(host::features)
        };
        let switch_size = match options.switch_output {
            Some(Switch::Size(size)) => Some(size),
            _ => None,
        };
        let room = options.max_size.map(|size| size.saturating_sub(self.earlier_files_size));
        let begin = || {
            let mut out = Writer::new(file, container, metadata, options.compression_level)?;
            self.embedder.iter_mut().try_for_each(|embedder| embedder.begin_file(&mut out))?;
            // Perf warns if a sample may be in the kernel and the file does not say where that is.
            let may_be_in_kernel =
                out.metadata().events().iter().any(|it| !it.attr.has(flag::EXCLUDE_KERNEL));
            if may_be_in_kernel && self.origin.is_none() {
                self.kernel.describe(&mut out)?;
            }
            if let Some(sampler) = &mut self.sampler {
                sampler.describe(is_first, &mut out)?;
            }
            self.bpf.iter_mut().try_for_each(|bpf| bpf.describe(&mut out))?;
            out.flush().map(|()| out)
        };
        let out =
            { begin }().with_context(|| format!("cannot write {}", self.destination.name()))?;
        // Each file gets that much of its own, however large its beginning is.
        let switch_size = switch_size.map(|size| size.saturating_add(out.size()));
        self.size_limit = switch_size.into_iter().chain(room).min().unwrap_or(u64::MAX);
        (self.out, self.file_began) = (Some(out), Instant::now());
        Ok(())
    }

    /// Whether it takes no more: `--max-size` is reached, or a write has failed.
    pub fn has_ended(&self) -> bool {
        self.out.is_none() && self.unopened.is_none()
    }

    /// Writes a source's records.
    pub fn feed(&mut self, records: &[u8]) -> Result<()> {
        let mut scrubbed = std::mem::take(&mut self.scrubbed);
        scrubbed.clear();
        self.scrubber.scrub(records, &mut scrubbed)?;
        let written = self.write(&scrubbed);
        self.scrubbed = scrubbed;
        written
    }

    fn write(&mut self, records: &[u8]) -> Result<()> {
        for bytes in Records(records) {
            let (record, bytes) = (Record::parse(bytes?)?, bytes?);
            if let Record::Notice(_, text) = record {
                // It is for whoever records, as well as for whoever replays.
                let mut line = Vec::new();
                sysbeam_text::escape_controls(text, &mut line);
                (self.destination.tell)(String::from_utf8_lossy(&line).into());
            }
            if let (Some(_), Some(embedder)) = (&self.unopened, &mut self.embedder) {
                if embedder.open_with(&record, bytes, &mut self.metadata) {
                    continue;
                }
                self.begin_file()?;
            }
            let (Some(out), Some(embedder)) = (&mut self.out, &mut self.embedder) else { break };
            let written = embedder.write(&record, bytes, &mut self.kernel, out);
            let is_full = out.size() >= self.size_limit;
            self.check(written)?;
            match record {
                Record::Tick(tick) => self.poll(tick.time)?,
                Record::End(_) => return self.end_file(true, false),
                _ if is_full => self.poll(0)?,
                _ => {}
            }
        }
        Ok(())
    }

    #[inline]
    fn check(&mut self, written: io::Result<()>) -> Result<()> {
        if written.is_err() {
            self.out = None;
        }
        written.with_context(|| self.cannot_write())
    }

    /// Waits at most so long for samples.
    pub(crate) fn wait(&self, milliseconds: u16) -> io::Result<()> {
        self.sampler.iter().try_for_each(|sampler| sampler.wait(milliseconds))
    }

    /// Writes out all that waits. The source has sent everything before `time`.
    pub(crate) fn poll(&mut self, time: u64) -> Result<()> {
        let Some(out) = &mut self.out else { return Ok(()) };
        let written =
            (self.sampler.iter_mut().try_for_each(|sampler| sampler.drain(&mut self.kernel, out)))
                .and_then(|()| self.bpf.iter_mut().try_for_each(|bpf| bpf.write(false, out)))
                .and_then(|()| out.complete_until(time))
                .and_then(|()| out.flush());
        let (size, options) = (out.size(), &self.destination.options);
        let is_at_limit =
            options.max_size.is_some_and(|most| self.earlier_files_size + size >= most);
        let switches = match options.switch_output {
            Some(Switch::Signal) => self.destination.was_signalled(),
            Some(Switch::Time(length)) => self.file_began.elapsed() >= length,
            _ => size >= self.size_limit,
        };
        self.check(written)?;
        if is_at_limit {
            (self.destination.tell)(
                "warning: the recording has reached --max-size, and ends here".into(),
            );
            self.end_file(true, true)
        } else if switches {
            self.end_file(false, true).and_then(|()| self.begin_file())
        } else {
            Ok(())
        }
    }

    fn end_file(&mut self, is_last: bool, source_goes_on: bool) -> Result<()> {
        let Some(mut out) = self.out.take() else { return Ok(()) };
        let end = || {
            if let Some(sampler) = &mut self.sampler {
                if is_last {
                    sampler.stop(&mut self.kernel, &mut out)?;
                }
                sampler.save_build_ids(&mut out);
            }
            if let Some(bpf) = &mut self.bpf {
                bpf.write(is_last, &mut out)?;
                bpf.carry_over(&out.metadata().features);
            }
            if let Some(embedder) = self.embedder.as_mut().filter(|_| source_goes_on) {
                embedder.end_file(&mut out)?;
            }
            if self.origin.is_none() {
                self.kernel.save(out.features_mut());
            }
            let samples = out.samples();
            out.finish().map(|(_, size)| (samples, size))
        };
        let (samples, size) = { end }().with_context(|| self.cannot_write())?;
        self.earlier_files_size += size;
        let name = self.destination.put_away()?;
        if !self.destination.options.quiet {
            let size = size as f64 / f64::from(1 << 20);
            (self.destination.tell)(format!("wrote {size:.3} MB to {name} ({samples} samples)"));
        }
        Ok(())
    }

    /// Completes the recording, and says how many events it lacks at most.
    pub fn finish(mut self) -> Result<u64> {
        self.end_file(true, true)?;
        let warn = |text: String| (self.destination.tell)(format!("warning: {text}"));
        self.sampler.iter().filter_map(|sampler| sampler.hotplug.warning()).for_each(warn);
        let skipped = self.embedder.as_ref().map_or(0, |it| it.skipped);
        let lost = self.embedder.map_or(0, |it| it.lost) + self.sampler.map_or(0, |it| it.lost);
        if lost > 0 {
            warn(format!("{lost} events were lost; a larger -m, or fewer events, would help"));
        }
        if skipped > 0 {
            warn(format!("up to {skipped} events are missing: the kernel skipped the hooks"));
        }
        if let Some(lost @ 1..) = self.bpf.map(|bpf| bpf.lost) {
            warn(format!(
                "{lost} notices of BPF programs were lost, so some programs may be missing"
            ));
        }
        Ok(lost.saturating_add(skipped))
    }
}
