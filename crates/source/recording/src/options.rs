//! The options that `record` and `trace record` share.

use std::path::PathBuf;
use std::time::Duration;

/// When to begin the next file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    Signal,
    Size(u64),
    Time(Duration),
}

/// Where and how to write a recording.
#[derive(Clone, Debug, Default)]
pub struct RecordingOptions {
    /// `-` is standard output.
    pub output: PathBuf,
    /// zstd's level, if the file is compressed.
    pub compression_level: Option<i32>,
    /// The recording stops once so many bytes are written.
    pub max_size: Option<u64>,
    pub switch_output: Option<Switch>,
    /// Only so many of the newest files are kept.
    pub switch_max_files: Option<u32>,
    /// BPF programs are not saved.
    pub no_bpf_event: bool,
    pub quiet: bool,
    pub withholds_payloads: bool,
}

impl RecordingOptions {
    /// Keeps all text and data out of the file, except paths, the programs' names and addresses.
    pub fn withhold_payloads(&mut self) {
        // A BPF program's instructions and source lines have its strings.
        (self.withholds_payloads, self.no_bpf_event) = (true, true);
    }
}
