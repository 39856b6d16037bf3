//! The options that `record` and `trace record` share.

use std::path::PathBuf;
use std::time::Duration;

/// When to begin the next file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Switch {
    Signal,
    Size(u64),
    Time(Duration),
}

/// Where and how to write a recording.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Recording")]
pub struct RecordingOptions {
    /// The file to write, of mode 0600; an existing one is kept as FILE.old; `-` is standard output
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    pub(crate) output: PathBuf,
    /// Compress with zstd, at level 1 or as in -z=LEVEL
    #[arg(short = 'z', long, value_name = "LEVEL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = clap::value_parser!(i32).range(1..=22))]
    pub(crate) compression_level: Option<i32>,
    /// Stop recording once this much is written, such as 100M
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub(crate) max_size: Option<u64>,
    /// Write FILE.TIMESTAMP, and begin the next at SIGUSR2, after a size (10M) or after a time (30s)
    #[arg(long, value_name = "WHEN", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "signal", value_parser = switch)]
    pub(crate) switch_output: Option<Switch>,
    /// Keep only the newest N files of --switch-output
    #[arg(long, value_name = "N", requires = "switch_output", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) switch_max_files: Option<u32>,
    /// Do not save BPF programs
    #[arg(long)]
    pub(crate) no_bpf_event: bool,
    /// Do not say what was written
    #[arg(short, long)]
    pub(crate) quiet: bool,
    #[arg(skip)]
    pub(crate) withholds_payloads: bool,
}

impl RecordingOptions {
    /// Keeps all text and data out of the file, except paths, the programs' names and addresses.
    pub fn withhold_payloads(&mut self) {
        // A BPF program's instructions and source lines have its strings.
        (self.withholds_payloads, self.no_bpf_event) = (true, true);
    }
}

fn scaled(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let (_, scale) = units.iter().find(|(name, _)| *name == unit)?;
    digits.parse::<u64>().ok()?.checked_mul(*scale).filter(|amount| *amount > 0)
}

pub(crate) fn size(text: &str) -> Result<u64, &'static str> {
    let units = [("B", 1), ("K", 1 << 10), ("k", 1 << 10), ("M", 1 << 20), ("G", 1 << 30)];
    scaled(text, &units).ok_or("expected a size with its unit: B, K, M or G")
}

fn switch(text: &str) -> Result<Switch, &'static str> {
    let seconds = scaled(text, &[("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)]);
    match (size(text), seconds) {
        _ if text == "signal" => Ok(Switch::Signal),
        (Ok(bytes), _) => Ok(Switch::Size(bytes)),
        (_, Some(seconds)) => Ok(Switch::Time(Duration::from_secs(seconds))),
        _ => Err("expected `signal`, a size (B, K, M, G) or a time (s, m, h, d)"),
    }
}
