//! The records that flow from a source to the decoders, and checked views over their bytes.

mod build;
mod counts;
mod fragments;
mod map;
mod payload;
mod record;
mod source;

/// The layouts of `include/records.h`.
pub mod layout {
    include!(concat!(env!("OUT_DIR"), "/records.rs"));
    include!(concat!(env!("OUT_DIR"), "/counts.rs"));
}

pub use build::{RecordBuilder, header};
pub use counts::{Cells, Counts};
pub use fragments::Fragments;
pub use map::{MapDump, MapValue};
pub use payload::Payloads;
pub use record::{Malformed, Record, Records, RequestCompletion};
pub use source::{Completion, Source};
pub use sysbeam_text::Error;

/// In a header, where the source does not say on which CPU a thread ran.
pub const UNKNOWN_CPU: u16 = u16::MAX;

/// The text in a fixed buffer, up to its first NUL.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())]
}
