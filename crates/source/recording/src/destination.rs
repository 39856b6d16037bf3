//! The files of a recording: making them, and putting them in their places.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::Path;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use sysbeam_host::{IfExists, OutputPlace};
use sysbeam_perfdata::Container;
use sysbeam_text::{Context, Result, bail};

use crate::options::Switch;
use crate::{RecordingOptions, Tell, host};

/// Where a recording goes.
pub struct Destination {
    pub(crate) options: RecordingOptions,
    pub(crate) tell: Tell,
    /// Standard output, a named pipe or a device, until it is taken.
    stream: Option<File>,
    /// The suffixes of the files of `--switch-output` that are kept, oldest first.
    finished: VecDeque<String>,
    last_stamp: u64,
    switch_signal: Option<SignalFd>,
}

impl Destination {
    /// Call this before the command is started: where the recording goes to standard output, the
    /// command gets standard error in its place. No file is touched yet.
    pub fn new(options: &RecordingOptions, tell: Tell) -> Result<Destination> {
        let path = &options.output;
        let is_stdout = path == Path::new("-");
        // A link to anything but a stream is not followed: like a file, it is renamed.
        let place = OutputPlace::behind(path).ok().filter(|it| !is_stdout && it.is_stream());
        let is_stream = is_stdout || place.is_some();
        if is_stream && options.switch_output.is_some() {
            bail!("--switch-output needs a regular file, which {} is not", path.display());
        }
        let stream = if is_stdout {
            if io::stdout().is_terminal() {
                bail!("will not write a recording to a terminal; pipe it, or name a file with -o");
            }
            let stdout = io::stdout().as_fd().try_clone_to_owned()?;
            nix::unistd::dup2_stdout(io::stderr())?;
            Some(stdout.into())
        } else {
            place
                .map(|place| place.open(IfExists::Empty))
                .transpose()
                .with_context(|| format!("cannot write {}", path.display()))?
        };
        let (options, finished) = (options.clone(), VecDeque::new());
        Ok(Destination { options, tell, stream, finished, last_stamp: 0, switch_signal: None })
    }

    /// Takes over SIGUSR2 if it is to switch files: after the command's fork, before any thread.
    pub(crate) fn listen(&mut self) -> nix::Result<()> {
        if self.options.switch_output == Some(Switch::Signal) {
            let signals = SigSet::from(Signal::SIGUSR2);
            signals.thread_block()?;
            self.switch_signal = Some(SignalFd::with_flags(
                &signals,
                SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK,
            )?);
        }
        Ok(())
    }

    /// Whether SIGUSR2 has asked for the next file since the last call.
    pub(crate) fn was_signalled(&self) -> bool {
        self.switch_signal
            .as_ref()
            .is_some_and(|signal| matches!(signal.read_signal(), Ok(Some(_))))
    }

    /// The pipe that it is, if it is one.
    pub fn channel(&self) -> Option<sysbeam_host::Output> {
        sysbeam_host::Output::of(self.stream.as_ref()?.as_fd())
    }

    pub(crate) fn name(&self) -> String {
        let path = &self.options.output;
        if path == Path::new("-") { "standard output".into() } else { path.display().to_string() }
    }

    pub(crate) fn create(&mut self) -> Result<(File, Container)> {
        if let Some(stream) = self.stream.take() {
            return Ok((stream, Container::Pipe));
        }
        let name = self.name();
        let cannot_create = || format!("cannot create {name} (choose another with -o)");
        let place = OutputPlace::of(&self.options.output).with_context(cannot_create)?;
        if place.exists() {
            place
                .rename_with(".old")
                .with_context(|| format!("cannot keep {name} as {name}.old"))?;
        }
        Ok((place.open(IfExists::Fail).with_context(cannot_create)?, Container::File))
    }

    /// Gives a finished file its final name, which it returns.
    pub(crate) fn put_away(&mut self) -> Result<String> {
        let name = self.name();
        if self.options.switch_output.is_none() {
            return Ok(name);
        }
        self.last_stamp = (self.last_stamp + 1).max(host::wall_time() / 10_000_000);
        let suffix = stamp(self.last_stamp);
        let place = OutputPlace::of(&self.options.output)
            .and_then(|place| place.rename_with(&suffix).map(|()| place))
            .with_context(|| format!("cannot rename {name} to {name}{suffix}"))?;
        self.finished.push_back(suffix.clone());
        if self.options.switch_max_files.is_some_and(|most| self.finished.len() > most as usize) {
            // Someone may well have moved it away already.
            self.finished.pop_front().map(|oldest| place.remove_with(&oldest));
        }
        Ok(name + &suffix)
    }
}

/// `.YYYYMMDDhhmmsscc` in UTC, so that the names sort by age even when the clocks change.
fn stamp(centiseconds: u64) -> String {
    let Ok(time) = tz::UtcDateTime::from_timespec((centiseconds / 100) as i64, 0) else {
        return format!(".{centiseconds}");
    };
    let parts = [
        time.month(),
        time.month_day(),
        time.hour(),
        time.minute(),
        time.second(),
        (centiseconds % 100) as u8,
    ];
    format!(".{}{}", time.year(), parts.map(|part| format!("{part:02}")).concat())
}
