//! The options of `record` and `trace record` for the file, and those of `record` for samples.

use std::path::PathBuf;
use std::time::Duration;

use sysbeam_perfevent::CallGraph;
use sysbeam_recording::{RecordingOptions, SamplingOptions, Switch};
use sysbeam_text::{parse_size, parse_time};

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size(text, None)
        .filter(|&size| size > 0)
        .ok_or("expected a size with its unit: B, K, M or G")
}

/// As in perf, `2m` is a time and `2M` a size.
fn switch(text: &str) -> Result<Switch, &'static str> {
    match (parse_time(text, None), size(text)) {
        _ if text == "signal" => Ok(Switch::Signal),
        (Some(time), _) if time >= Duration::from_secs(1) => Ok(Switch::Time(time)),
        (None, Ok(bytes)) => Ok(Switch::Size(bytes)),
        _ => Err("expected `signal`, a size (B, K, M, G) or a time (s, m, h, d) of at least 1s"),
    }
}

fn frequency(text: &str) -> Result<u64, &'static str> {
    let number =
        if text == "max" { Some(SamplingOptions::highest_frequency()) } else { text.parse().ok() };
    number.filter(|number| *number > 0).ok_or("expected a number above 0, or `max`")
}

fn ring_size(text: &str) -> Result<u64, &'static str> {
    text.parse::<u32>().map_or_else(|_| size(text), |pages| Ok(u64::from(pages) * 4096))
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Recording")]
pub struct RecordingArgs {
    /// The file to write, of mode 0600; an existing one is kept as FILE.old; `-` is standard output
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    output: PathBuf,
    /// Compress with zstd, at level 1 or as in -z=LEVEL
    #[arg(short = 'z', long, value_name = "LEVEL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = clap::value_parser!(i32).range(1..=22))]
    compression_level: Option<i32>,
    /// Stop recording once this much is written, such as 100M
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,
    /// Write FILE.TIMESTAMP, and begin the next at SIGUSR2, after a size (10M) or after a time (30s)
    #[arg(long, value_name = "WHEN", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "signal", value_parser = switch)]
    switch_output: Option<Switch>,
    /// Keep only the newest N files of --switch-output
    #[arg(long, value_name = "N", requires = "switch_output", value_parser = clap::value_parser!(u32).range(1..))]
    switch_max_files: Option<u32>,
    /// Do not save BPF programs
    #[arg(long)]
    no_bpf_event: bool,
    /// Do not say what was written
    #[arg(short, long)]
    quiet: bool,
    /// Exit with status 3, in place of the command's, if any event was lost
    #[arg(long)]
    pub fail_on_loss: bool,
}

impl RecordingArgs {
    pub fn resolve(&self) -> RecordingOptions {
        RecordingOptions {
            output: self.output.clone(),
            compression_level: self.compression_level,
            max_size: self.max_size,
            switch_output: self.switch_output,
            switch_max_files: self.switch_max_files,
            no_bpf_event: self.no_bpf_event,
            quiet: self.quiet,
            withholds_payloads: false,
        }
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Sampling")]
pub struct SamplingArgs {
    /// Samples a second, or `max` [default: 4000 for counters; tracepoints are taken every time]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = frequency, conflicts_with = "count")]
    freq: Option<u64>,
    /// One sample for this many occurrences
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..1 << 63))]
    count: Option<u64>,
    /// Record call chains, by frame pointers
    #[arg(short = 'g')]
    callchains: bool,
    /// Call chains by frame pointers, as -g, or from a copy of the stack
    #[arg(long, value_name = "fp|dwarf[,BYTES]")]
    call_graph: Option<CallGraph>,
    /// Keep only the tracepoints' events that match this expression of the kernel's, such as 'id == 1'
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// The size of each CPU's ring, in pages or as a size such as 16M
    #[arg(short, long, value_name = "PAGES", value_parser = ring_size)]
    mmap_pages: Option<u64>,
}

impl SamplingArgs {
    pub fn resolve(self) -> SamplingOptions {
        let SamplingArgs { freq, count, callchains, call_graph, filter, mmap_pages } = self;
        SamplingOptions { freq, count, callchains, call_graph, filter, mmap_pages }
    }
}
