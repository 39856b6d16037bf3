//! Why a recording cannot be read.

use std::io;

/// Why a recording cannot be read, or read further.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The input is something else.
    #[error("not a perf.data file: at offset 0, {0}")]
    Foreign(String),
    /// The input contradicts the format.
    #[error("damaged at offset {offset} ({offset:#x}): {cause}")]
    Damaged {
        /// In the file; for compressed data, that of the compressed record.
        offset: u64,
        /// What is wrong there.
        cause: String,
    },
    /// A later sysbeam wrote it.
    #[error(
        "at offset {offset}, sysbeam's additions are of version {version}, and this sysbeam reads \
         only version {}; use a newer one",
        crate::extension::VERSION
    )]
    TooNew {
        /// In the file.
        offset: u64,
        /// The version found.
        version: u16,
    },
}

impl Error {
    pub(crate) fn oversized(offset: u64, size: u64) -> Error {
        let most = crate::extension::MAX_ITEM >> 20;
        Error::damaged(offset, format!("a section claims {size} bytes, and the most is {most} MiB"))
    }

    /// An [`Error::Damaged`].
    #[cold]
    pub fn damaged(offset: u64, cause: impl Into<String>) -> Error {
        Error::Damaged { offset, cause: cause.into() }
    }
}
