//! Where the trace goes: standard error, a file, a file for each thread, or a command.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sysbeam_host::{IfExists, OutputPlace, open_output};
use sysbeam_output::Buffer;
use sysbeam_output::strace::{StraceOutput, StraceSink};
use sysbeam_text::Error;

use super::args::{FileArgs, StraceArgs};
use crate::cli::output::ColorChoice;
use crate::config::OpenOutput;
use crate::destination::{Destination, Reader};

fn cannot_write(name: &Path, cause: impl std::fmt::Display) -> Error {
    Error::other(format!(
        "cannot write the trace to {}: {cause}; choose another file with -o",
        name.display()
    ))
}

impl FileArgs {
    fn shell_command(&self) -> Option<&OsStr> {
        match self.file.as_deref()?.as_bytes() {
            [b'|' | b'!', command @ ..] => Some(OsStr::from_bytes(command)),
            _ => None,
        }
    }

    pub fn is_file(&self) -> bool {
        self.file.as_ref().is_some_and(|name| name != "-") && self.shell_command().is_none()
    }
}

impl StraceArgs {
    pub fn writes_separately(&self) -> bool {
        self.files.file.is_some() && (self.files.output_separately || self.target.follow_count > 1)
    }

    pub fn open_output(&self) -> Result<OpenOutput<'_>, Error> {
        let (path, appends) =
            (self.files.file.as_deref().map(Path::new), self.files.output_append_mode);
        let together = |destination| OpenOutput::new(destination, |out| self.sink(out));
        if let Some(command) = self.files.shell_command() {
            let failed = |cause| cannot_write(command.as_ref(), cause);
            let (input, pipe) = io::pipe().map_err(failed)?;
            let shell =
                Command::new("/bin/sh").arg("-c").arg(command).stdin(Stdio::from(input)).spawn();
            let name = format!("the command `{}`", command.display());
            let destination = Destination::of(OwnedFd::from(pipe).into(), name);
            let reader = Some(Reader(shell.map_err(failed)?));
            return Ok(OpenOutput { reader, ..together(destination) });
        }
        Ok(match path.filter(|_| self.files.is_file()) {
            Some(path) if self.writes_separately() => {
                let sample =
                    PathBuf::from(OsString::from_iter([path.as_os_str(), ".PID".as_ref()]));
                OutputPlace::of(&sample)
                    .and_then(|place| place.check_folder())
                    .map_err(|cause| cannot_write(&sample, cause))?;
                let sink = Box::new(move || {
                    let output = StraceOutput::Separately {
                        open: Box::new(thread_files(path.into(), appends)),
                        tell: crate::messages::print,
                    };
                    let options = self.text_options(self.output.color == ColorChoice::Always);
                    Box::new(StraceSink::new(output, options)) as _
                });
                let name = sample.display().to_string();
                OpenOutput { name, channel: None, is_file: false, sink, reader: None }
            }
            Some(path) if appends => {
                let file = open_output(path, IfExists::Append);
                together(Destination::of(
                    file.map_err(|cause| cannot_write(path, cause))?,
                    path.display().to_string(),
                ))
            }
            _ => together(Destination::open(path)?),
        })
    }
}

/// A file that is open only while it is written, since threads may outnumber descriptors.
struct ThreadFile {
    path: OsString,
    /// Why it could not be made.
    error: Option<io::Error>,
}

impl Write for ThreadFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        open_output(self.path.as_ref(), IfExists::Append)?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }
}

/// Makes each thread's file. If an id comes again, its file goes on.
fn thread_files(prefix: OsString, appends: bool) -> impl FnMut(u32) -> Buffer {
    let mut seen = HashSet::new();
    move |tid| {
        let mut path = prefix.clone();
        path.push(format!(".{tid}"));
        let replaces = seen.insert(tid) && !appends;
        let if_exists = if replaces { IfExists::Empty } else { IfExists::Append };
        let error = open_output(path.as_ref(), if_exists).err();
        Buffer::new(Box::new(ThreadFile { path, error }), crate::messages::print)
    }
}
