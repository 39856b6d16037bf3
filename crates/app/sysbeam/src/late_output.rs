//! Keeps a file that the trace would replace, until it is certain that the trace starts.

use std::path::Path;

use nix::unistd::{AccessFlags, eaccess};
use sysbeam_text::Error;

/// An output that is opened at once, unless that would empty a file.
pub struct LateOutput<T, F> {
    /// A pipe or terminal is known early, so that its readers can be left out of the trace.
    pub opened: Option<T>,
    open: F,
}

impl<T, F: Fn() -> Result<T, Error>> LateOutput<T, F> {
    /// `open` opens the output at `path`.
    pub fn new(path: Option<&Path>, open: F) -> Result<Self, Error> {
        let would_replace = path.is_some_and(|path| {
            path != "-" && path.is_file() && eaccess(path, AccessFlags::W_OK).is_ok()
        });
        Ok(LateOutput { opened: (!would_replace).then(&open).transpose()?, open })
    }

    /// For the moment just before the trace begins.
    pub fn take(self) -> Result<T, Error> {
        self.opened.map_or_else(self.open, Ok)
    }
}
