//! The groups of options that commands share, and the parsers of their values.

pub mod abbreviations;
pub mod analyze;
pub mod buffers;
pub mod common;
pub mod events;
pub mod filters;
pub mod flight;
pub mod follow;
pub mod general;
pub mod habits;
pub mod output;
pub mod recording;
pub mod scripts;
pub mod selectors;
pub mod summary;
pub mod target;
pub mod values;
pub mod why;

use std::ffi::OsString;

use sysbeam_text::Error;

/// Why clap has refused a command line. If it asked for help or the version, sysbeam ends here.
pub fn refusal(error: clap::Error) -> Error {
    if !error.use_stderr() {
        error.exit();
    }
    Error::usage(error.to_string().trim_start_matches("error: "))
}

/// Parses a command's arguments, which do not include its name.
pub fn parse<T: clap::Parser>(arguments: &[OsString]) -> Result<T, Error> {
    T::try_parse_from([OsString::from("sysbeam")].iter().chain(arguments)).map_err(refusal)
}
