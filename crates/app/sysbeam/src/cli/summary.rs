//! perf's options for summaries.

use clap::ValueEnum;
use sysbeam_decode::{Grouping, Sink, SummaryOptions};
use sysbeam_output::SummaryOnly;
use sysbeam_text::Error;

use crate::config::Summary;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Mode {
    Thread,
    Total,
    Cgroup,
    Comm,
    File,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Summaries")]
pub struct SummaryArgs {
    /// Show only statistics of the calls, counted in the kernel; the options below imply it
    #[arg(short, long)]
    summary: bool,

    /// Show the calls, and then their statistics
    #[arg(short = 'S', long)]
    with_summary: bool,

    /// Count each error of each call
    #[arg(long)]
    errno_summary: bool,

    /// What to make a table for [default: thread]
    #[arg(long, value_name = "MODE")]
    summary_mode: Option<Mode>,

    /// At most so many rows in each table; 0 is no limit
    #[arg(long, value_name = "N")]
    max_summary: Option<usize>,

    /// Draw how long each kind of call took
    #[arg(long)]
    histogram: bool,

    /// Add each table's time on the CPU; alone it implies -S
    #[arg(long)]
    sched: bool,

    /// Count in the kernel, as is done anyway wherever possible, or else fail
    #[arg(long)]
    bpf_summary: bool,
}

impl SummaryArgs {
    /// Whether the summary is all that shows.
    pub fn is_quiet(&self) -> bool {
        let is_implied = self.errno_summary
            || self.summary_mode.is_some()
            || self.max_summary.is_some()
            || self.histogram
            || self.bpf_summary;
        self.summary || is_implied && !self.with_summary
    }

    pub fn is_wanted(&self) -> bool {
        self.is_quiet() || self.with_summary || self.sched
    }

    fn grouping(&self) -> Grouping {
        match self.summary_mode.unwrap_or(Mode::Thread) {
            Mode::Thread => Grouping::Thread,
            Mode::Total => Grouping::Total,
            Mode::Cgroup => Grouping::Cgroup,
            Mode::Comm => Grouping::Comm,
            Mode::File => Grouping::File,
        }
    }

    /// The first option that only the kernel's own counts can honour.
    fn needs_kernel(&self) -> Option<&'static str> {
        let needs_kernel = [
            (self.grouping() == Grouping::Cgroup, "--summary-mode cgroup"),
            (self.sched, "--sched"),
            (self.bpf_summary, "--bpf-summary"),
        ];
        needs_kernel.into_iter().find_map(|(is_given, option)| is_given.then_some(option))
    }

    pub fn resolve(&self) -> Result<Option<Summary>, Error> {
        let grouping = self.grouping();
        if self.sched && grouping == Grouping::File {
            return Err(Error::usage(
                "--sched gives the time on the CPU, which files do not have; leave it out, or choose another --summary-mode",
            ));
        }
        let options = SummaryOptions {
            grouping,
            shows_errnos: self.errno_summary,
            shows_histograms: self.histogram,
            shows_runtime: self.sched,
            most_rows: self.max_summary.filter(|&rows| rows > 0),
            ..SummaryOptions::default()
        };
        let (is_quiet, needs_kernel) = (self.is_quiet(), self.needs_kernel());
        Ok(self.is_wanted().then_some(Summary { options, is_quiet, needs_kernel }))
    }

    /// Keeps the events from the sink if only the summary is to show.
    pub fn narrow(&self, sink: Box<dyn Sink>) -> Box<dyn Sink> {
        if self.is_quiet() { Box::new(SummaryOnly(sink)) } else { sink }
    }
}
