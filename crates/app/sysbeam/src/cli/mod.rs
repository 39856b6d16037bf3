//! The groups of options that commands share, and the parsers of their values.

pub mod abbreviations;
pub mod buffers;
pub mod events;
pub mod filters;
pub mod flight;
pub mod general;
pub mod habits;
pub mod output;
pub mod scripts;
pub mod selectors;
pub mod summary;
pub mod target;
pub mod values;

use std::ffi::OsString;

/// Parses a command's arguments, which do not include its name.
pub fn parse<T: clap::Parser>(arguments: &[OsString]) -> Result<T, clap::Error> {
    T::try_parse_from([OsString::from("sysbeam")].iter().chain(arguments))
}
