//! Records traces, samples and the BPF state to perf.data, and replays them.
//!
//! A [`Recorder`] takes the records of a live source, or the kernel's samples, or both. A
//! [`Replay`] is a source that gives the same records back. A [`FlightRecorder`] keeps only
//! the newest records of any source.

mod bpf;
mod destination;
mod embed;
mod excerpt;
mod flight;
mod host;
mod kernel;
mod options;
mod recorder;
mod replay;
mod sampling;
mod session;
mod subject;

pub use destination::Destination;
pub use excerpt::{Choose, Excerpt};
pub use flight::{Extent, FlightRecorder};
pub use options::{RecordingOptions, Switch};
pub use recorder::{Contents, Recorder};
pub use replay::Replay;
pub use sampling::{Choice, SamplingOptions};
pub use session::{Recorded, record_samples, record_source};

type Output = sysbeam_perfdata::Writer<std::fs::File>;

/// Takes what the user should be told, a message at a time.
pub type Tell = fn(String);
