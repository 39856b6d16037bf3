//! The sinks: text in the styles of perf trace and strace, and JSON Lines.

mod buffer;
mod escape;
mod json;
mod map;
mod parallel;
mod perf;
pub mod strace;
mod summary;
mod task_text;
mod text;

pub use buffer::Buffer;
pub use escape::{Escapes, printable};
pub use json::{JsonOptions, JsonSink};
pub use parallel::Parallel;
pub use perf::{Layout, PerfOptions, PerfSink, Timestamps};
pub use summary::SummaryOnly;
