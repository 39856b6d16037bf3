//! Why a trace cannot start or go on. Each message gives the cause and the remedy.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{}: command not found; check the name and PATH", .0.display())]
    CommandNotFound(PathBuf),
    #[error("{}: cannot run it: {cause}; check that it is a program, that it may be executed, and that its interpreter exists", .path.display())]
    CommandNotExecutable { path: PathBuf, cause: io::Error },
    /// The target or another option names something that cannot be.
    #[error("{0}")]
    Usage(String),
    /// The target is well formed, but this machine does not have it.
    #[error("{0}")]
    NoSuchTarget(String),
    /// This kernel or user cannot trace in the way that was asked for.
    #[error("{0}")]
    Unsupported(String),
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
    /// The kernel does not take the BPF programs. `log` is the end of the verifier's or libbpf's.
    #[error("cannot {action}: {cause}")]
    Bpf { action: &'static str, cause: String, log: String },
}

/// Names the action that a system error stopped.
pub(crate) trait Failing<T> {
    fn failing_to(self, action: &'static str) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Failing<T> for Result<T, E> {
    fn failing_to(self, action: &'static str) -> Result<T, Error> {
        self.map_err(|cause| Error::System { action, cause: cause.into() })
    }
}
