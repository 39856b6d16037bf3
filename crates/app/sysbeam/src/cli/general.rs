//! perf trace's remaining options: those on sysbeam itself, and those that need no doing here.

use std::fmt::Display;
use std::time::Duration;

use crate::messages::tell;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct GeneralArgs {
    /// Show only a thread's id, without its name
    #[arg(long, overrides_with = "comm")]
    pub no_comm: bool,

    /// Show a thread's name beside its id; the default
    #[arg(long)]
    comm: bool,

    /// Show the CPU on which each call began, or each event came
    #[arg(long)]
    pub show_cpu: bool,

    /// Show a tracepoint's masks, such as those of CPUs, as lists: 0-3,8
    #[arg(long, conflicts_with = "uses_print_format")]
    pub bitmask_list: bool,

    /// Abbreviate no structure and no environment, and say how the trace is set up
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub verbose: u8,

    /// End with figures on sysbeam's own work, on standard error
    #[arg(long = "tool_stats", alias = "tool-stats")]
    pub tool_stats: bool,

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
    #[arg(long, value_name = "TIME", value_parser = super::values::milliseconds, conflicts_with = "input", help_heading = "Stacks")]
    pub proc_map_timeout: Option<Duration>,
}

impl GeneralArgs {
    /// Says something if `-v` was given.
    pub fn note(&self, text: impl Display) {
        if self.verbose > 0 {
            tell(text);
        }
    }
}
