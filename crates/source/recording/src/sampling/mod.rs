//! Counters and tracepoints, whose records the kernel makes and the recording keeps as they are.

mod choice;
mod history;
mod processes;
mod side_band;

use std::io;

use choice::Wanted;
pub use choice::{Choice, SamplingOptions};
use processes::Processes;
use side_band::SideBand;
use sysbeam_perfdata::attr::{flag, pmu, read};
use sysbeam_perfdata::{Attr, Body, Metadata, Mode, Origin, Record, Sample};
use sysbeam_perfevent::{OpenError, PerfEvent, Rings};
use sysbeam_text::{Context, Result};

use crate::Output;
use crate::kernel::Kernel;
use crate::subject::{Subject, Tasks};

const RING_SIZE: usize = 4 << 20;
/// What `kernel.perf_event_mlock_kb` allows any user.
const SMALL_RING_SIZE: usize = 256 << 10;

pub(crate) struct Sampler {
    subject: Subject,
    rings: Rings,
    events: Vec<PerfEvent>,
    side_band: SideBand,
    /// Of these events alone, for reading their records.
    metadata: Metadata,
    /// For each event, whether its format prints kernel symbols.
    prints_symbols: Vec<bool>,
    processes: Processes,
    /// Samples and records of the side band.
    pub lost: u64,
    pub hotplug: sysbeam_perfevent::Hotplug,
    scratch: Vec<u8>,
}

/// The attribute as the file has it.
pub(crate) fn recorded(attr: &sysbeam_perfevent::Attr) -> Attr {
    let bits = [
        (attr.disabled(), flag::DISABLED),
        (attr.inherit(), flag::INHERIT),
        (attr.exclude_user(), flag::EXCLUDE_USER),
        (attr.exclude_kernel(), flag::EXCLUDE_KERNEL),
        (attr.exclude_callchain_user(), flag::EXCLUDE_CALLCHAIN_USER),
        (attr.mmap(), flag::MMAP | flag::MMAP2),
        (attr.mmap_data(), flag::MMAP_DATA),
        (attr.comm(), flag::COMM | flag::COMM_EXEC),
        (attr.freq(), flag::FREQ),
        (attr.enable_on_exec(), flag::ENABLE_ON_EXEC),
        (attr.task(), flag::TASK),
        (attr.build_id(), flag::BUILD_ID),
        (attr.sample_id_all(), flag::SAMPLE_ID_ALL | flag::USE_CLOCKID),
    ];
    Attr {
        pmu: attr.type_,
        config: attr.config,
        period: attr.sample_period,
        sample_type: attr.sample_type,
        flags: bits.iter().map(|(set, bits)| set * bits).sum(),
        clockid: libc::CLOCK_MONOTONIC as u32,
        sample_regs_user: attr.sample_regs_user,
        sample_stack_user: attr.sample_stack_user,
        sample_max_stack: attr.sample_max_stack,
        ..Attr::default()
    }
}

/// Opens an event, making do with less where the machine or the user's rights have less.
fn open(
    wanted: &mut Wanted,
    subject: &Subject,
    rings: &Rings,
) -> Result<Vec<PerfEvent>, OpenError> {
    loop {
        let attr = &mut wanted.attr;
        let error = match subject.open(rings, attr) {
            Ok(events) => return Ok(events),
            Err(error) => error,
        };
        let may_leave_kernel =
            attr.type_ != pmu::TRACEPOINT && attr.exclude_kernel() + attr.exclude_user() == 0;
        match (error.cause.raw_os_error(), wanted.otherwise) {
            (Some(libc::EACCES), _) if may_leave_kernel => {
                attr.set_exclude_kernel(1);
                wanted.name += ":u";
            }
            (Some(libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::ENXIO), Some(counter)) => {
                (attr.type_, attr.config, wanted.otherwise) = (counter.kind, counter.config, None);
                wanted.name = wanted.name.replace("cycles", counter.name);
            }
            // Linux before 6.0 cannot count an event's lost records.
            (Some(libc::EINVAL), _) if attr.read_format != 0 => attr.read_format = 0,
            _ => return Err(error),
        }
    }
}

impl Sampler {
    /// Opens the events, and adds them to `metadata`.
    pub fn new(
        choice: Choice,
        subject: &Subject,
        switches: bool,
        metadata: &mut Metadata,
    ) -> Result<Sampler> {
        sysbeam_text::ensure!(
            subject.is_exact,
            "samples can be taken of a cgroup, or of processes or a user, but not of both at once"
        );
        // To unwind a copy of the stack, perf also needs the mappings that are not code.
        let has_copies = choice.events.iter().any(|it| it.attr.sample_stack_user != 0);
        let rings = |size: usize| Rings::new(&subject.cpus, size, (size / 4).min(1 << 20) as u32);
        let rings = match choice.options.mmap_pages {
            Some(size) => rings(size as usize),
            None if has_copies => rings(4 * RING_SIZE).or_else(|_| rings(SMALL_RING_SIZE)),
            None => rings(RING_SIZE).or_else(|_| rings(SMALL_RING_SIZE)),
        };
        let rings = rings.context("cannot make the rings for samples")?;
        let mut side_band = None;
        let (mut own, mut events) = (Metadata::default(), Vec::new());
        let prints_symbols = |name: &str| {
            let header = format!("name: {}\n", name.split_once(':').unwrap_or_default().1);
            let mut texts =
                choice.tracing.iter().flat_map(|tracing| &tracing.formats).map(|(_, text)| text);
            texts.any(|text| {
                text.starts_with(&header) && (text.contains("%ps") || text.contains("%pS"))
            })
        };
        let prints_symbols =
            choice.events.iter().map(|event| prints_symbols(&event.name)).collect();
        if let Some(tracing) = choice.tracing {
            own.add_formats(tracing.clone());
            metadata.add_formats(tracing);
        }
        for mut wanted in choice.events {
            wanted.attr.read_format = read::LOST;
            let opened = open(&mut wanted, subject, &rings)
                .with_context(|| format!("cannot record {}", wanted.name))?;
            if let Some(filter) =
                choice.options.filter.as_ref().filter(|_| wanted.attr.type_ == pmu::TRACEPOINT)
            {
                let refused =
                    || format!("the kernel refuses the filter `{filter}` for {}", wanted.name);
                opened
                    .iter()
                    .try_for_each(|event| event.set_filter(filter))
                    .with_context(refused)?;
            }
            let mut ids: Vec<u64> = opened.iter().map(PerfEvent::id).collect::<Result<_, _>>()?;
            sysbeam_text::ensure!(
                !ids.is_empty(),
                "nothing to record: the target has no running thread"
            );
            if side_band.is_none() {
                // In the file, its records are the first event's.
                let opened = SideBand::open(subject, wanted.attr.sample_type, has_copies)
                    .context("cannot watch what the target maps")?;
                for event in &side_band.insert(opened).rings.events {
                    ids.push(event.id()?);
                }
                side_band::ask_for_changes(&mut wanted.attr, has_copies);
            }
            own.add_event(None, recorded(&wanted.attr), ids.clone());
            metadata.add_event(Some(wanted.name), recorded(&wanted.attr), ids);
            events.extend(opened);
        }

        let side_band = side_band.context("nothing to record")?;
        // Before the processes are read, so that nothing is mapped unseen in between.
        subject.enable(&side_band.rings.events)?;
        let (subject, processes) = (subject.clone(), Processes::new(switches, has_copies));
        Ok(Sampler {
            subject,
            rings,
            events,
            side_band,
            metadata: own,
            prints_symbols,
            processes,
            lost: 0,
            hotplug: sysbeam_perfevent::Hotplug::now(),
            scratch: Vec::new(),
        })
    }

    pub fn enable(&self) -> io::Result<()> {
        self.subject.enable(&self.events)
    }

    /// Writes what a reader of a new file must know of the processes that run already.
    pub fn describe(&mut self, is_first_file: bool, out: &mut Output) -> io::Result<()> {
        match &self.subject.tasks {
            _ if !is_first_file => self.processes.repeat(out),
            // Until its exec it is a copy of sysbeam.
            Tasks::Command(_) => Ok(()),
            tasks => {
                let pids = tasks.processes();
                self.side_band.note_running(&pids);
                self.processes.describe(&pids, out)
            }
        }
    }

    pub fn wait(&self, milliseconds: u16) -> io::Result<()> {
        self.rings.wait(milliseconds)
    }

    /// Moves all that the rings hold to the recording.
    pub fn drain(&mut self, kernel: &mut Kernel, out: &mut Output) -> io::Result<()> {
        let Sampler { subject, rings, metadata, prints_symbols, lost, scratch, .. } = self;
        let (side_band, processes) = (&mut self.side_band, &mut self.processes);
        let mut note_addresses = |sample: &Sample<'_>| {
            side_band.note_sample(&sample.origin);
            let frames = sample.callchain.frames(sample.mode).chain([(sample.mode, sample.ip)]);
            frames
                .filter(|(mode, _)| *mode == Mode::Kernel)
                .for_each(|(_, address)| kernel.want(address));
            if let Some(format) = metadata.events()[sample.event]
                .format
                .as_ref()
                .filter(|_| prints_symbols[sample.event])
            {
                scratch.clear();
                format.print(sample.raw, kernel, scratch);
            }
        };
        let (mut result, mut cleared) = (Ok(()), Vec::new());
        rings.drain(|record| {
            let mut bytes = record.bytes();
            let parsed = Record::new(record.bytes(), 0, metadata);
            match parsed.map(|record| record.body()) {
                Some(Ok(Body::Sample(sample))) if subject.excludes(&sample.origin) => return,
                Some(Ok(Body::Sample(sample))) => {
                    note_addresses(&sample);
                    if let Some(format) = &metadata.events()[sample.event].format
                        && !sample.raw.is_empty()
                    {
                        let start = sample.raw.as_ptr().addr() - bytes.as_ptr().addr();
                        bytes.clone_into(&mut cleared);
                        format.clear_unshown(&mut cleared[start..][..sample.raw.len()], u64::MAX);
                        bytes = &cleared;
                    }
                }
                Some(Ok(Body::Lost(count))) => *lost += count,
                _ => {}
            }
            if result.is_ok() {
                result = out.copy(bytes);
            }
        });
        result?;
        *lost += side_band.drain(metadata, processes, out)?;
        processes.settle();
        Ok(())
    }

    fn all_events(&self) -> impl Iterator<Item = &PerfEvent> {
        self.events.iter().chain(&self.side_band.rings.events)
    }

    /// Stops the events, and writes their last records and losses.
    pub fn stop(&mut self, kernel: &mut Kernel, out: &mut Output) -> io::Result<()> {
        self.all_events().try_for_each(PerfEvent::disable)?;
        self.drain(kernel, out)?;
        // The kernel reports a loss only with the next record that fits.
        let total: u64 =
            self.all_events().filter_map(|event| event.read().ok()?.get(1).copied()).sum();
        if total > self.lost {
            let unreported = total - std::mem::replace(&mut self.lost, total);
            out.record(
                0,
                Origin { time: sysbeam_host::now(), ..Origin::default() },
                &Body::Lost(unreported),
            )?;
        }
        Ok(())
    }

    /// Puts the build ids of the files mapped since the last call into the header.
    pub fn save_build_ids(&mut self, out: &mut Output) {
        out.features_mut().build_ids.extend(self.processes.take_build_ids());
    }
}
