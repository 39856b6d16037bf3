//! perf trace's remaining options: those on sysbeam itself, and those that need no doing here.

use std::fmt::Display;

use sysbeam_live::{LiveOptions, Source};

use crate::messages::tell;
use crate::tool_stats;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct GeneralArgs {
    /// Show only a thread's id, without its name
    #[arg(long, overrides_with = "comm")]
    pub no_comm: bool,

    /// Show a thread's name beside its id; the default
    #[arg(long)]
    comm: bool,

    /// Abbreviate no structure and no environment, and say how the trace is set up
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub verbose: u8,

    /// End with figures on sysbeam's own work, on standard error
    #[arg(long = "tool_stats", alias = "tool-stats")]
    tool_stats: bool,

    /// Follow new threads and processes, although trace.no_inherit is set
    #[arg(long, overrides_with = "no_inherit", help_heading = "Target")]
    pub inherit: bool,

    /// Show events in their order; this always happens
    #[arg(long)]
    sort_events: bool,

    /// Read a recording whoever owns it; this always happens
    #[arg(short, long, help_heading = "Target")]
    force: bool,

    /// Show every field of a structure, and its constants and flags as numbers
    #[arg(long)]
    pub force_btf: bool,

    /// Before each call, show the time and the CPU of its entry and of its exit
    #[arg(long)]
    pub print_sample: bool,

    /// Read a running process's mappings for at most so many milliseconds [default: no limit]
    #[arg(long, value_name = "MS", conflicts_with = "input", help_heading = "Stacks")]
    pub proc_map_timeout: Option<u64>,
}

impl GeneralArgs {
    /// Says something if `-v` was given.
    pub fn note(&self, text: impl Display) {
        if self.verbose > 0 {
            tell(text);
        }
    }

    /// `filter_is_exact` says whether the kernel has all of the filter, if there is one.
    pub fn note_setup(
        &self,
        options: &LiveOptions,
        filter_is_exact: Option<bool>,
        summarises: bool,
    ) {
        if options.uses_ptrace() {
            return self.note("with ptrace, filters and summaries work on the calls' records");
        }
        self.note(format_args!(
            "the kernel's buffer has {} KiB",
            options.ring_layout().size / 1024
        ));
        match filter_is_exact {
            Some(true) => self.note("the filter is decided in the kernel"),
            Some(false) => self.note(
                "the kernel narrows the calls down, and the filter is decided on their records",
            ),
            None => {}
        }
        match (summarises, options.sieve.counting) {
            (true, Some(_)) => self.note("the summary is counted in the kernel"),
            (true, None) => self.note("the summary is made from the calls' records"),
            _ => {}
        }
    }

    /// `source`, with its figures at the end if they were asked for.
    pub fn metered(&self, source: Box<dyn Source>) -> Box<dyn Source> {
        if self.tool_stats { tool_stats::metered(source) } else { source }
    }
}
