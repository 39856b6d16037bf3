//! The records that flow from a source to the decoders, and checked views over their bytes.

#![deny(clippy::wildcard_enum_match_arm)]

mod build;
mod counts;
mod follower;
mod map;
mod payload;
mod record;
mod relay;
mod source;
pub mod testing;
mod why;

/// The layouts of `include/records.h`.
pub mod layout {
    include!(concat!(env!("OUT_DIR"), "/records.rs"));
    include!(concat!(env!("OUT_DIR"), "/counts.rs"));
    include!(concat!(env!("OUT_DIR"), "/why.rs"));
    include!(concat!(env!("OUT_DIR"), "/killer.rs"));
    include!(concat!(env!("OUT_DIR"), "/membership.rs"));
}

pub use build::{RecordBuilder, header, header_of};
pub use counts::{Cells, Counts};
pub use follower::{Entry, Followed, Follower, Fragments, InFlight, Names};
pub use map::{MapDump, MapValue};
pub use payload::Payloads;
pub use record::{Malformed, Record, Records, RequestCompletion, Role, Step};
pub use relay::Relay;
pub use source::{Completion, Source};
pub use sysbeam_text::Error;
pub use why::{Cause, Why};

/// In a header, where the source does not say on which CPU a thread ran.
pub const UNKNOWN_CPU: u16 = u16::MAX;

/// The text in a fixed buffer, up to its first NUL.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())]
}
