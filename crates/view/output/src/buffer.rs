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
    error: Option<io::Error>,
}

impl Buffer {
    pub fn new(writer: Box<dyn Write>) -> Buffer {
        Buffer { bytes: Vec::new(), writer, error: None }
    }

    /// Ends a line, and writes if much has gathered.
    pub fn end_line(&mut self) {
        self.bytes.push(b'\n');
        if self.bytes.len() >= SPILL_AT {
            self.write_out();
        }
    }

    fn write_out(&mut self) {
        if self.error.is_none() {
            self.error = self.writer.write_all(&self.bytes).err();
        }
        self.bytes.clear();
    }

    /// Writes everything, and reports the first error since the last flush.
    pub fn flush_all(&mut self) -> io::Result<()> {
        self.write_out();
        self.error.take().map_or_else(|| self.writer.flush(), Err)
    }

    /// Says something about the trace itself on standard error, after all that came before it.
    pub fn tell_user(&mut self, text: &str) {
        self.tell_user_as("sysbeam", text);
    }

    /// The same, under another program's name.
    pub fn tell_user_as(&mut self, program: &str, text: &str) {
        self.write_out();
        let line = format!("{program}: {}\n", crate::printable(text.as_bytes()));
        let _ = io::stderr().write_all(line.as_bytes());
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
