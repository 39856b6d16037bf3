//! What sysbeam says of itself, on standard error.

use std::fmt::Display;
use std::io::Write;

/// Prints the message, unless it is empty. Names in it cannot drive the terminal.
pub fn tell(message: impl Display) {
    let message = sysbeam_text::harmless_lines(message.to_string().trim_end());
    if !message.is_empty() {
        print(&format!("sysbeam: {message}"));
    }
}

/// Prints a line that is safe already, in one write, since the command may be writing too.
pub fn print(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
