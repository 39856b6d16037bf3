//! Where the trace is written.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use sysbeam_host::{IfExists, Output, open_output};
use sysbeam_text::Error;

/// The command of `-o '|command'`. Dropping this waits for it, so its input must be closed first.
pub struct Reader(pub std::process::Child);

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

/// An open file, pipe or terminal.
pub struct Destination {
    file: File,
    /// What to call it in a message.
    pub name: String,
    /// For a file that holds only the trace: the bytes written, and those of them in whole lines.
    written: Option<(u64, u64)>,
    /// It has no lines: it is whole after each piece that is handed to it.
    pub is_binary: bool,
}

impl Destination {
    /// Standard error without a path, and standard output for `-`.
    pub fn open(path: Option<&Path>) -> Result<Destination, Error> {
        let (name, file) = match path {
            None => {
                ("standard error".into(), io::stderr().as_fd().try_clone_to_owned().map(File::from))
            }
            Some(path) if path == "-" => (
                "standard output".into(),
                io::stdout().as_fd().try_clone_to_owned().map(File::from),
            ),
            Some(path) => (path.display().to_string(), open_output(path, IfExists::Empty)),
        };
        match file {
            Ok(file) => Ok(Destination {
                file,
                name,
                written: path.filter(|path| *path != "-").map(|_| (0, 0)),
                is_binary: false,
            }),
            Err(cause) => Err(Error::other(format!(
                "cannot write the trace to {name}: {cause}; choose another file with -o"
            ))),
        }
    }

    /// A file or pipe that is open already.
    pub fn of(file: File, name: String) -> Destination {
        Destination { file, name, written: None, is_binary: false }
    }

    /// The file once more, if it is a regular one that holds only the trace.
    pub fn own_file(&self) -> Option<File> {
        let is_regular = self.file.metadata().is_ok_and(|status| status.is_file());
        self.written.filter(|_| is_regular).and_then(|_| self.file.try_clone().ok())
    }

    pub fn is_standard_error(&self) -> bool {
        let identity = |file| nix::sys::stat::fstat(file).ok().map(|it| (it.st_dev, it.st_ino));
        identity(self.file.as_fd()) == identity(io::stderr().as_fd())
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
                        let end = match self.is_binary {
                            true => (length == bytes.len()).then_some(length),
                            false => {
                                bytes[..length].iter().rposition(|&it| it == b'\n').map(|at| at + 1)
                            }
                        };
                        *whole = end.map_or(*whole, |end| *all + end as u64);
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
