//! Output that is collected in memory and written in whole lines.

use std::io::{self, Write};
use std::ops::{Deref, DerefMut};

pub use sysbeam_text::{HEX_DIGITS, Put};

/// Beyond this, output is written without waiting for a flush.
const SPILL_AT: usize = 128 * 1024;

/// Bytes on their way to a writer. An error is kept for the next flush, so sinks need not handle any.
pub struct Buffer {
    bytes: Vec<u8>,
    writer: Box<dyn Write>,
    /// Shows the user a line that is no part of the output.
    tell: fn(&str),
    error: Option<io::Error>,
    /// Nothing is written after a failure, since it would follow a hole.
    has_failed: bool,
}

impl Buffer {
    /// `tell` gets each message for the user, as one line that is safe for a terminal.
    pub fn new(writer: Box<dyn Write>, tell: fn(&str)) -> Buffer {
        Buffer { bytes: Vec::new(), writer, tell, error: None, has_failed: false }
    }

    /// Ends a line, and writes if much has gathered.
    pub fn end_line(&mut self) {
        self.bytes.push(b'\n');
        self.spill();
    }

    /// Writes if much has gathered. What is in the buffer must make sense without what follows.
    #[inline]
    pub fn spill(&mut self) {
        if self.bytes.len() >= SPILL_AT {
            self.write_out();
        }
    }

    fn write_out(&mut self) {
        if !self.has_failed {
            self.error = self.writer.write_all(&self.bytes).err();
            self.has_failed = self.error.is_some();
        }
        self.bytes.clear();
    }

    /// Writes everything, and reports the first error since the last flush.
    pub fn flush_all(&mut self) -> io::Result<()> {
        self.write_out();
        self.error.take().map_or_else(|| self.writer.flush(), Err)
    }

    /// Says something about the trace itself, after all that came before it.
    pub fn tell_user(&mut self, text: &str) {
        self.tell_user_as("sysbeam", text);
    }

    /// The same, under another program's name.
    pub fn tell_user_as(&mut self, program: &str, text: &str) {
        self.write_out();
        (self.tell)(&format!("{program}: {}", sysbeam_text::printable(text.as_bytes())));
    }
}

impl Deref for Buffer {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.bytes
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }
}
