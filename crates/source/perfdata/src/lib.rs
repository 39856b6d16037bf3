//! Reads and writes perf.data: files and pipes, plain or compressed.
//!
//! A [`Reader`] lends one [`Record`] at a time and trusts nothing in its input. A [`Writer`]
//! writes what stock perf reads; sysbeam's additions are described in `docs/recording-format.md`.

pub mod attr;
mod body;
mod error;
mod extension;
pub mod features;
mod gaps;
mod kind;
mod metadata;
mod read;
mod record;
mod sample;
mod wire;
mod write;

pub use attr::Attr;
pub use body::{Body, FileIdentity, KernelSymbol, Mmap, Task};
pub use error::Error;
pub use features::Features;
pub use gaps::Gaps;
pub use kind::{Kind, Mode};
pub use metadata::{Event, Metadata, Sections};
pub use read::{Order, Reader};
pub use record::Record;
pub use sample::{Callchain, Counters, Origin, Sample};
pub use write::{Container, Writer};
