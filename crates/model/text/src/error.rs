//! The one error type. Its message gives the cause and the remedy, and its kind the exit status.

use std::fmt::{self, Display};
use std::io;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The command line asks for something that cannot be.
    Usage,
    /// The target is well formed, but this machine does not have it.
    NoSuchTarget,
    /// This kernel or user cannot trace in the way that was asked for.
    Unsupported,
    CommandNotFound,
    CommandNotExecutable,
    /// The kernel did not permit a call of sysbeam's own.
    Denied,
    /// Such a call failed in another way.
    System,
    /// Anything else, such as a damaged file.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    kind: ErrorKind,
    message: String,
    log: String,
}

/// Why sysbeam cannot start or go on. It is boxed, so that a `Result` stays small on hot paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Parts>);

impl Error {
    pub fn new(kind: ErrorKind, message: impl Display) -> Error {
        Error(Box::new(Parts { kind, message: message.to_string(), log: String::new() }))
    }

    pub fn usage(message: impl Display) -> Error {
        Error::new(ErrorKind::Usage, message)
    }

    pub fn no_such_target(message: impl Display) -> Error {
        Error::new(ErrorKind::NoSuchTarget, message)
    }

    pub fn unsupported(message: impl Display) -> Error {
        Error::new(ErrorKind::Unsupported, message)
    }

    pub fn other(message: impl Display) -> Error {
        Error::new(ErrorKind::Other, message)
    }

    /// Adds what only `sysbeam doctor` shows, such as the end of the verifier's log.
    pub fn with_log(mut self, log: String) -> Error {
        self.0.log = log;
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn log(&self) -> &str {
        &self.0.log
    }

    pub fn exit_status(&self) -> u8 {
        match self.kind() {
            ErrorKind::Usage => 2,
            ErrorKind::CommandNotExecutable => 126,
            ErrorKind::CommandNotFound => 127,
            _ => 1,
        }
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<crate::Mistake> for Error {
    fn from(mistake: crate::Mistake) -> Error {
        Error::usage(mistake)
    }
}

/// Names the action that a system error stopped.
pub trait Failing<T> {
    fn failing_to(self, action: impl Display) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Failing<T> for Result<T, E> {
    fn failing_to(self, action: impl Display) -> Result<T, Error> {
        self.map_err(|cause| {
            let cause = cause.into();
            let is_denied = cause.kind() == io::ErrorKind::PermissionDenied;
            let kind = if is_denied { ErrorKind::Denied } else { ErrorKind::System };
            Error::new(kind, format_args!("cannot {action}: {cause}"))
        })
    }
}
