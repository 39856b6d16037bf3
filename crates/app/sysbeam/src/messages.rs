//! What sysbeam says of itself, on standard error.

use std::fmt::Display;
use std::io::Write;

use sysbeam_text::Error;

/// Prints the message, unless it is empty. Names in it cannot drive the terminal.
pub fn tell(message: impl Display) {
    let safe = |character: char| match character.is_control() && !matches!(character, '\n' | '\t') {
        true => character.escape_default().to_string(),
        false => character.into(),
    };
    let message: String = message.to_string().trim_end().chars().map(safe).collect();
    if !message.is_empty() {
        let _ = writeln!(std::io::stderr(), "sysbeam: {message}");
    }
}

/// The error of a crate that still uses anyhow.
pub fn from_anyhow(error: anyhow::Error) -> Error {
    Error::other(format!("{error:#}"))
}
