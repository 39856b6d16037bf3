//! Why sysbeam gives up, and with which exit status.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use sysbeam_live::Error;

const FAILED: u8 = 1;
const BAD_USAGE: u8 = 2;
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// A message that gives the cause and the remedy.
#[derive(Debug)]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

impl Failure {
    pub fn usage(message: impl Display) -> Failure {
        Failure { status: BAD_USAGE, message: message.to_string() }
    }

    pub fn other(message: impl Display) -> Failure {
        Failure { status: FAILED, message: message.to_string() }
    }

    /// Prints the message, unless it is empty. Names in it cannot drive the terminal.
    pub fn report(self) -> ExitCode {
        let is_unsafe =
            |character: char| character.is_control() && !matches!(character, '\n' | '\t');
        let safe = |character: char| {
            if is_unsafe(character) {
                character.escape_default().to_string()
            } else {
                character.into()
            }
        };
        let message: String = self.message.trim_end().chars().map(safe).collect();
        if !message.is_empty() {
            let _ = writeln!(std::io::stderr(), "sysbeam: {message}");
        }
        ExitCode::from(self.status)
    }
}

/// Says something on standard error, and goes on.
pub fn tell(message: impl Display) {
    Failure::other(message).report();
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let status = match error {
            Error::CommandNotFound(_) => NOT_FOUND,
            Error::CommandNotExecutable { .. } => NOT_EXECUTABLE,
            Error::Usage(_) => BAD_USAGE,
            _ => FAILED,
        };
        Failure { status, message: error.to_string() }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        error
            .downcast::<Error>()
            .map_or_else(|other| Failure::other(format!("{other:#}")), Failure::from)
    }
}

impl From<clap::Error> for Failure {
    /// clap also ends this way when it was asked for help or the version.
    fn from(error: clap::Error) -> Failure {
        if !error.use_stderr() {
            let _ = error.print();
            return Failure { status: 0, message: String::new() };
        }
        Failure::usage(error.to_string().trim_start_matches("error: "))
    }
}
