//! Opens the recording, walks it, and tells the user what it lacked.

use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use sysbeam_perfdata::attr::sample;
use sysbeam_perfdata::{Body, Error, Metadata, Order, Reader, Record, features};
use sysbeam_text::{Result, error};

use crate::deferred::Deferred;
use crate::groups::Groups;
use crate::text::Escaped;

/// The bit of `branch_sample_type` with which `--call-graph lbr` records.
const BRANCH_CALL_STACK: u64 = 1 << 11;

/// Which recording to read, and where its names are.
#[derive(Clone, Debug, Default)]
pub struct InputOptions {
    pub input: Option<PathBuf>,
    /// The folder below which the recorded programs are looked for.
    pub symfs: PathBuf,
    pub kallsyms: Option<PathBuf>,
}

pub(crate) struct Input {
    pub path: PathBuf,
    reader: Reader,
    lost: u64,
    lost_samples: u64,
    /// What the output lacks, beyond what the reader knows of.
    warnings: Vec<String>,
}

impl InputOptions {
    pub fn path(&self) -> PathBuf {
        self.input.clone().unwrap_or_else(|| default_path().into())
    }
}

fn default_path() -> &'static Path {
    let is_piped = std::fs::metadata("/dev/stdin").is_ok_and(|it| it.file_type().is_fifo());
    let file = Path::new("perf.data");
    if is_piped && !file.exists() { Path::new("-") } else { file }
}

fn in_file(path: &Path, error: Error) -> sysbeam_text::Error {
    let remedy = match &error {
        Error::Io(cause) if cause.kind() == io::ErrorKind::NotFound => {
            "; make one with `sysbeam record`, or name it with -i"
        }
        Error::Io(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            "; recordings are private to whoever made them, so ask for a copy or a chown"
        }
        _ => "",
    };
    error!("{}: {error}{remedy}", path.display())
}

/// Warnings of what the samples hold and sysbeam cannot show.
fn undecoded_parts(metadata: &Metadata) -> impl Iterator<Item = String> {
    let chains = metadata.events().iter().filter_map(|event| {
        let attr = &event.attr;
        let is_lbr =
            attr.samples(sample::BRANCH_STACK) && attr.branch_sample_type & BRANCH_CALL_STACK != 0;
        let form = if is_lbr {
            "branch records (--call-graph lbr)"
        } else if attr.samples(sample::STACK_USER)
            && crate::machine::arch_of(&metadata.features).is_none()
        {
            "copies of the stack on a machine other than x86-64 and aarch64"
        } else {
            return None;
        };
        Some(format!(
            "the call chains of {} lack their user frames, which were recorded as {form}; \
             read it with perf, or record with -g",
            Escaped(&event.name)
        ))
    });
    let has_aux = metadata.features.present.contains(&features::AUXTRACE);
    let aux = "its AUX data, such as an instruction trace, is not decoded; perf can decode it";
    chains.chain(has_aux.then(|| aux.into()))
}

impl Input {
    /// `streaming` says that output appears during the read, where it would mix with progress.
    pub fn open(options: &InputOptions, order: Order, streaming: bool) -> Result<Input> {
        let path = options.path();
        let mut reader = Reader::open(&path, order).map_err(|error| in_file(&path, error))?;
        let to_file = || std::fs::metadata("/dev/stdout").is_ok_and(|it| !it.file_type().is_fifo());
        if io::stderr().is_terminal() && (!streaming || (!io::stdout().is_terminal() && to_file()))
        {
            reader.show_progress(Box::new(io::stderr()));
        }
        Ok(Input { path, reader, lost: 0, lost_samples: 0, warnings: Vec::new() })
    }

    pub fn metadata(&self) -> &Metadata {
        self.reader.metadata()
    }

    pub fn is_cut(&self) -> bool {
        self.reader.is_cut()
    }

    /// Calls `each` for every record that is left, with a sample for each member of a group, and
    /// with deferred call chains merged.
    #[inline]
    pub fn for_each(
        &mut self,
        mut each: impl FnMut(&Record<'_>, &Body<'_>) -> Result<()>,
    ) -> Result<()> {
        let (mut groups, mut deferred) = (Groups::default(), Deferred::default());
        let read = self.for_each_stored(|record, body| {
            match body {
                Body::Sample(sample) => {
                    let pass_on = |sample: &_| deferred.sample(record, sample, &mut each);
                    return groups.split(sample, record.metadata, pass_on);
                }
                Body::DeferredCallchain { cookie, callchain } => {
                    deferred.complete(record, *cookie, callchain, &mut each)?
                }
                Body::Exit(task) => {
                    groups.forget_thread(task.tid);
                    deferred.end_thread(task.tid, record.metadata, &mut each)?;
                }
                _ => {}
            }
            each(record, body)
        });
        // What came before any damage is still shown.
        let rest = deferred.finish(self.metadata(), &mut each);
        for (count, what) in [
            (groups.strays, "counts of unknown events skipped"),
            (
                deferred.incomplete,
                "call chains whose deferred user frames are not in the recording",
            ),
        ] {
            self.warnings.extend((count > 0).then(|| format!("{what}: {count}")));
        }
        self.warnings.extend(undecoded_parts(self.reader.metadata()));
        read.and(rest)
    }

    /// Calls `each` for every record that is left, as it is.
    #[inline]
    pub fn for_each_stored(
        &mut self,
        mut each: impl FnMut(&Record<'_>, &Body<'_>) -> Result<()>,
    ) -> Result<()> {
        while let Some(record) =
            self.reader.next_record().map_err(|error| in_file(&self.path, error))?
        {
            let body = record.body().map_err(|error| in_file(&self.path, error))?;
            match body {
                Body::Lost(count) => self.lost = self.lost.saturating_add(count),
                Body::LostSamples(count) => {
                    self.lost_samples = self.lost_samples.saturating_add(count)
                }
                _ => {}
            }
            each(&record, &body)?;
        }
        Ok(())
    }

    /// Reads as far as it takes to have all the metadata.
    pub fn complete_metadata(&mut self) -> Result<()> {
        if self.reader.header_is_whole() { Ok(()) } else { self.for_each_stored(|_, _| Ok(())) }
    }

    /// Since 6.1, perf repeats the total of its LOST records as LOST_SAMPLES: they do not add up.
    pub fn lost(&self) -> u64 {
        self.lost.max(self.lost_samples)
    }

    /// Adds to what [`warn`](Self::warn) says.
    pub fn add_warnings(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(warnings);
    }

    pub fn warn(&self) {
        // sysbeam marks where mappings were lost. In perf's files nothing tells what was.
        let version = self.metadata().features.version.as_deref();
        let doubt = match self.lost > 0 && !version.is_some_and(|it| it.starts_with("sysbeam ")) {
            true => "; if mappings were among them, some names are stale",
            false => "",
        };
        let lost = (self.lost() > 0)
            .then(|| format!("events lost while recording: {}{doubt}", self.lost()));
        for warning in self.reader.warnings().iter().chain(&self.warnings).chain(&lost) {
            _ = writeln!(io::stderr(), "sysbeam: warning: {}: {warning}", self.path.display());
        }
    }
}
