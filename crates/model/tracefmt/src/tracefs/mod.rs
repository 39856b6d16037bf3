//! The running kernel's tracefs.

mod sys;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;

use crate::{Format, FormatError, Layout};

const MOUNT_POINTS: [&str; 2] = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"];

/// Why tracefs could not answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is not mounted, or not readable, and a private mount was refused.
    #[error(
        "cannot open tracefs: {0}; mounting it needs CAP_SYS_ADMIN, so have root open it to your group \
         with `mount -t tracefs nodev /sys/kernel/tracing; mount -o remount,gid=GID,mode=750 /sys/kernel/tracing`"
    )]
    Unavailable(io::Error),
    /// The kernel has no such event.
    #[error("this kernel has no tracepoint `{0}`; `sysbeam list` shows those it has")]
    UnknownEvent(String),
    /// A file could not be read.
    #[error("cannot read `{path}` in tracefs: {cause}")]
    Read {
        /// The path below the root of tracefs.
        path: String,
        /// What the kernel said.
        cause: io::Error,
    },
    /// A format could not be parsed.
    #[error("tracepoint `{event}`: {cause}")]
    Format {
        /// `system:name`.
        event: String,
        /// What is wrong with it.
        cause: FormatError,
    },
}

/// An open tracefs.
#[derive(Debug)]
pub struct Tracefs {
    root: OwnedFd,
}

impl Tracefs {
    /// Opens the mounted tracefs, or else a detached mount that no other process sees and that
    /// ends with this value.
    pub fn open() -> Result<Tracefs, Error> {
        let mounted = MOUNT_POINTS.iter().filter_map(|path| File::open(path).ok());
        let mut usable =
            mounted.map(OwnedFd::from).filter(|root| sys::open(root, "events").is_ok());
        let root = usable.next().map_or_else(sys::mount_detached, Ok);
        root.map(|root| Tracefs { root }).map_err(Error::Unavailable)
    }

    /// Reads a file below the root, such as `printk_formats` or `events/header_page`.
    pub fn read(&self, path: &str) -> Result<String, Error> {
        let mut bytes = Vec::new();
        sys::open(&self.root, path)
            .and_then(|mut file| file.read_to_end(&mut bytes))
            .map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Every event that can be enabled, as `(system, name)`, sorted.
    pub fn events(&self) -> Result<Vec<(String, String)>, Error> {
        let list = self.read("available_events")?;
        let pairs = list.lines().filter_map(|line| line.split_once(':'));
        let mut events: Vec<_> = pairs.map(|(system, name)| (system.into(), name.into())).collect();
        events.sort();
        Ok(events)
    }

    /// The event's `format` file, as it is carried in recordings.
    pub fn format_text(&self, system: &str, name: &str) -> Result<String, Error> {
        let unknown = || Error::UnknownEvent(format!("{system}:{name}"));
        let is_name = |part: &str| !part.is_empty() && part != ".." && !part.contains(['/', '\0']);
        if !is_name(system) || !is_name(name) {
            return Err(unknown());
        }
        self.read(&format!("events/{system}/{name}/format")).map_err(|error| match &error {
            Error::Read { cause, .. }
                if matches!(cause.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR)) =>
            {
                unknown()
            }
            _ => error,
        })
    }

    /// The event's format, parsed.
    pub fn format(&self, system: &str, name: &str) -> Result<Format, Error> {
        Format::parse(&self.format_text(system, name)?, Layout::NATIVE)
            .map_err(|cause| Error::Format { event: format!("{system}:{name}"), cause })
    }

    /// The event's id: the `config` of its perf event.
    pub fn id(&self, system: &str, name: &str) -> Result<u32, Error> {
        self.format(system, name).map(|format| format.id())
    }
}
