//! Where the trace is written.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use sysbeam_capture::Output;

use crate::failure::Failure;

/// An open file, pipe or terminal.
pub struct Destination {
    file: File,
    /// What to call it in a message.
    pub name: String,
    /// For a file that holds only the trace: the bytes written, and those of them in whole lines.
    written: Option<(u64, u64)>,
}

impl Destination {
    /// Standard error without a path, and standard output for `-`.
    pub fn open(path: Option<&Path>) -> Result<Destination, Failure> {
        let (name, file) = match path {
            None => {
                ("standard error".into(), io::stderr().as_fd().try_clone_to_owned().map(File::from))
            }
            Some(path) if path == "-" => (
                "standard output".into(),
                io::stdout().as_fd().try_clone_to_owned().map(File::from),
            ),
            Some(path) => (path.display().to_string(), File::create(path)),
        };
        match file {
            Ok(file) => Ok(Destination {
                file,
                name,
                written: path.filter(|path| *path != "-").map(|_| (0, 0)),
            }),
            Err(cause) => Err(Failure::other(format!(
                "cannot write the trace to {name}: {cause}; choose another file with -o"
            ))),
        }
    }

    /// A file or pipe that is open already.
    pub fn of(file: File, name: String) -> Destination {
        Destination { file, name, written: None }
    }

    pub fn is_terminal(&self) -> bool {
        self.file.is_terminal()
    }

    /// The pipe or terminal that it is, if it is one.
    pub fn channel(&self) -> Option<Output> {
        Output::of(self.file.as_fd())
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.file.write(bytes) {
                // The command shares the stream, and may have made it non-blocking.
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    let _ = poll(
                        &mut [PollFd::new(self.file.as_fd(), PollFlags::POLLOUT)],
                        PollTimeout::NONE,
                    );
                }
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => {
                    // Half a line would make JSON invalid, and text wrong.
                    let _ = self.written.map(|(_, whole)| self.file.set_len(whole));
                    return Err(cause);
                }
                Ok(length) => {
                    if let Some((all, whole)) = &mut self.written {
                        let line_end = bytes[..length].iter().rposition(|&byte| byte == b'\n');
                        *whole = line_end.map_or(*whole, |at| *all + at as u64 + 1);
                        *all += length as u64;
                    }
                    return Ok(length);
                }
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
