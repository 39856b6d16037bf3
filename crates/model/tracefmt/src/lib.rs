//! Tracepoint formats, as tracefs publishes them and perf.data carries them.
//!
//! A [`Format`] is parsed once; reading and printing an event then allocate nothing. Neither the
//! format's text nor the event's bytes are trusted.

mod field;
mod format;
mod layout;
mod names;
mod print;
mod strings;
pub mod tracefs;
mod value;

pub use field::Field;
pub use format::{Format, FormatError};
pub use layout::Layout;
pub use names::{Names, NoNames};
pub use strings::constant_strings;
pub use value::{Array, Value};
