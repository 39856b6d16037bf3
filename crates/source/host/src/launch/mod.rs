//! The command to trace: finding it, and holding it until the hooks are live.

mod child;
mod identity;
mod inherited;
mod privileges;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use nix::unistd::{AccessFlags, eaccess};

pub use self::child::Child;
pub use self::identity::Identity;
pub use self::inherited::ending_signals;
pub use self::inherited::survive_size_limits;
use crate::{Error, ErrorKind};

/// Where programs are looked for when there is no PATH.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// A program to start, with what it starts with.
#[derive(Clone, Debug)]
pub struct Command {
    pub path: PathBuf,
    /// From `argv[0]` on.
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    /// Who it runs as, if not as sysbeam's own user.
    pub identity: Option<Identity>,
    /// The command takes over sysbeam's process, and the trace goes on in a grandchild.
    pub daemon: Option<Daemon>,
}

/// How far a tracer that is not the command's parent moves away from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Daemon {
    Grandchild,
    OwnProcessGroup,
    OwnSession,
}

fn check_executable(path: &Path) -> io::Result<()> {
    if fs::metadata(path)?.is_dir() {
        return Err(io::Error::from_raw_os_error(libc::EISDIR));
    }
    Ok(eaccess(path, AccessFlags::X_OK)?)
}

fn not_found(path: &Path) -> Error {
    let message = format!("{}: command not found; check the name and PATH", path.display());
    Error::new(ErrorKind::CommandNotFound, message)
}

fn not_executable(path: &Path, cause: io::Error) -> Error {
    let message = format!(
        "{}: cannot run it: {cause}; check that it is a program, that it may be executed, and that its interpreter exists",
        path.display()
    );
    Error::new(ErrorKind::CommandNotExecutable, message)
}

fn failure_to_run(path: PathBuf, cause: io::Error) -> Error {
    if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
        && !path.exists()
    {
        not_found(&path)
    } else {
        not_executable(&path, cause)
    }
}

/// Searches PATH as a shell does, so that the trace begins with the one execve that succeeds.
fn find_program(name: &OsStr) -> Result<PathBuf, Error> {
    if name.as_bytes().contains(&b'/') {
        return check_executable(name.as_ref())
            .map(|()| name.into())
            .map_err(|cause| failure_to_run(name.into(), cause));
    }
    let mut failure = not_found(name.as_ref());
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into())) {
        let path = if folder.as_os_str().is_empty() { Path::new(".") } else { &folder }.join(name);
        match check_executable(&path) {
            Ok(()) => return Ok(path),
            Err(cause) if path.is_file() => failure = not_executable(&path, cause),
            Err(_) => {}
        }
    }
    Err(failure)
}

impl Command {
    /// The command that these words give, with sysbeam's own environment. None if there are none.
    pub fn find(words: &[OsString]) -> Result<Option<Command>, Error> {
        let Some(name) = words.first() else { return Ok(None) };
        let path = find_program(name)?;
        Ok(Some(Command {
            path,
            arguments: words.to_vec(),
            environment: env::vars_os().collect(),
            identity: None,
            daemon: None,
        }))
    }
}
