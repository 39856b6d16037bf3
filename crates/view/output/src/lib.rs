//! The sinks: text in the styles of perf trace and strace, the structured formats, and the live
//! view of `top`.

mod buffer;
mod formats;
mod map;
mod parallel;
mod perf;
pub mod strace;
pub mod structured;
mod summary;
mod target;
mod task_text;
mod text;
pub mod top;

pub use buffer::Buffer;
pub use formats::{FORMATS, Format};
pub use parallel::Parallel;
pub use perf::{Layout, PerfOptions, PerfSink, Timestamps};
pub use summary::SummaryOnly;
pub use target::Target;
pub use text::{loss_warning, put_killer};
