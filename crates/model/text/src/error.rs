//! The one error type. Its message gives the cause and the remedy, and its kind the exit status.

use std::fmt::{self, Display};
use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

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
    /// Nobody reads the output any more.
    ClosedPipe,
    /// A call of sysbeam's own failed in another way.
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

    /// Puts what was being done before the message.
    pub fn context(mut self, context: impl Display) -> Error {
        self.0.message = format!("{context}: {}", self.0.message);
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

/// The message has the whole chain of causes. `Error` is itself no `std::error::Error`, or this
/// conversion could not exist.
impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Error {
        let error: &dyn std::error::Error = &error;
        let kind = match error.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::PermissionDenied) => ErrorKind::Denied,
            Some(io::ErrorKind::BrokenPipe) => ErrorKind::ClosedPipe,
            Some(_) => ErrorKind::System,
            None if error.is::<crate::Mistake>() => ErrorKind::Usage,
            None => ErrorKind::Other,
        };
        let causes = std::iter::successors(Some(error), |&error| error.source());
        Error::new(kind, causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

/// Says what was being done, before an error's message or in place of a missing value.
pub trait Context<T>: Sized {
    fn with_context<C: Display>(self, context: impl FnOnce() -> C) -> Result<T>;

    fn context(self, context: impl Display) -> Result<T> {
        self.with_context(|| context)
    }
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn with_context<C: Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| error.into().context(context()))
    }
}

impl<T> Context<T> for Option<T> {
    fn with_context<C: Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.ok_or_else(|| Error::other(context()))
    }
}

/// Names the action that a system error stopped.
pub trait Failing<T> {
    fn failing_to(self, action: impl Display) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Failing<T> for Result<T, E> {
    fn failing_to(self, action: impl Display) -> Result<T, Error> {
        self.map_err(Into::<io::Error>::into).with_context(|| format!("cannot {action}"))
    }
}

/// An error of the kind `Other`, with the arguments of `format!`.
#[macro_export]
macro_rules! error {
    ($($message:tt)+) => { $crate::Error::other(format!($($message)+)) };
}

/// Returns such an error.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::error!($($message)+)) };
}

/// Returns such an error unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => $crate::bail!($($message)+),
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_and_its_status_survive_context() {
        let denied = Err::<(), _>(io::Error::new(io::ErrorKind::PermissionDenied, "no"));
        let error = denied.failing_to("load").context("x.c").unwrap_err();
        assert_eq!(error, Error::new(ErrorKind::Denied, "x.c: cannot load: no"));
        assert_eq!(error.exit_status(), 1);
        let mistake = Err::<(), _>(crate::Mistake::new("odd", "text", 0..1));
        assert_eq!(mistake.context("-e").unwrap_err().exit_status(), 2);
    }
}
