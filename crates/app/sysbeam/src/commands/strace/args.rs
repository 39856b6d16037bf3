//! The options of `sysbeam strace`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, CommandFactory};
use sysbeam_host::Daemon;
use sysbeam_output::strace::{ConstantStyle, NumberSet, Precision};
use sysbeam_plan::Selection;
use sysbeam_text::{Error, Escapes};

use super::inject::TamperArgs;
use super::refused::RefusedArgs;
use super::values::{Columns, Interruptible, SortKey, Timestamps};
use super::{getopt, values};
use crate::cli;
use crate::cli::common::CommonArgs;
use crate::cli::flight::FlightArgs;
use crate::cli::output::OutputArgs;
use crate::cli::values::Ids;
use crate::cli::why::WhyArgs;

const EXAMPLES: &str = "\
Traces system calls, with strace's options and lines.

Examples:
  sysbeam strace -f -e trace=%file make   the calls that take a path, in all of make's children
  sysbeam strace -p 1234 -tt -T -y        a running process, with times and descriptors' names
  sysbeam strace -c -f ./server           counts and times for each call

A SET is all, none, or a list with commas; ! before it means all but those.";

#[derive(Debug, clap::Parser)]
#[command(
    name = "sysbeam",
    bin_name = "sysbeam strace",
    about = EXAMPLES,
    args_override_self = true,
    mut_arg("string_limit", |arg| arg.short('s')),
)]
pub struct StraceArgs {
    /// Print the version
    #[arg(short = 'V', long, action = ArgAction::Count)]
    pub version: u8,

    /// OPTION=SET for --OPTION=SET, such as -e signal=INT; a bare SET is --trace=SET
    #[arg(short = 'e', value_name = "EXPR")]
    _spelled_out_before_parsing: Option<String>,

    #[command(flatten)]
    pub target: TargetArgs,

    #[command(flatten)]
    pub filter: FilterArgs,

    #[command(flatten)]
    pub tampering: TamperArgs,

    #[command(flatten)]
    pub files: FileArgs,

    #[command(flatten)]
    pub output: OutputArgs,

    #[command(flatten)]
    pub lines: LineArgs,

    #[command(flatten)]
    pub stacks: super::stacks::StackArgs,

    #[command(flatten)]
    pub summary: SummaryArgs,

    #[command(flatten)]
    pub why: WhyArgs,

    #[command(flatten)]
    pub flight: FlightArgs,

    #[command(flatten)]
    pub common: CommonArgs,

    #[command(flatten)]
    pub refused: RefusedArgs,
}

impl StraceArgs {
    pub fn parse(arguments: &[OsString]) -> Result<StraceArgs, Error> {
        let mut command = StraceArgs::command();
        command.build();
        let mut args: StraceArgs = cli::parse(&getopt::spell_out(&command, arguments)?)?;
        let is_service = args.common.own_target().is_some() && args.target.attach.is_empty();
        args.target.follow_forks |= is_service || args.common.has_children();
        Ok(args)
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// Running threads; with -f, their whole processes
    #[arg(short = 'p', long, value_name = "PIDS", value_parser = cli::values::ids)]
    pub attach: Vec<Ids>,

    /// Follow new threads and children; -ff adds --output-separately
    #[arg(short = 'f', action = ArgAction::Count)]
    pub follow_count: u8,

    /// The same as -f
    #[arg(long)]
    pub follow_forks: bool,

    /// Set a variable for the command, or without =VALUE remove it
    #[arg(short = 'E', long, value_name = "NAME[=VALUE]", requires = "command")]
    pub env: Vec<OsString>,

    /// Start the command as this user, or as UID:GID
    #[arg(short = 'u', long, value_name = "USER", requires = "command")]
    pub user: Option<String>,

    /// Give the command this as its name
    #[arg(long, value_name = "NAME", requires = "command")]
    pub argv0: Option<OsString>,

    /// Let go of a process when it starts another program
    #[arg(short = 'b', long, value_name = "CALL", value_parser = ["execve"])]
    pub detach_on: Option<String>,

    /// Trace from a grandchild; -DD from its own process group, -DDD from its own session
    #[arg(short = 'D', action = ArgAction::Count, conflicts_with = "daemonize")]
    pub daemon_count: u8,

    /// The same: grandchild, pgroup or session
    #[arg(long, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "grandchild", value_parser = values::daemon)]
    pub daemonize: Option<Daemon>,

    /// What a signal to the tracer does: 1 ends the trace, 2 also passes it on, 3 nothing, 4 not even SIGTSTP
    #[arg(short = 'I', long, value_name = "N", value_parser = values::interruptible)]
    pub interruptible: Option<Interruptible>,

    /// Kill the traced processes when the tracer ends, however it ends
    #[arg(long, conflicts_with = "attach")]
    pub kill_on_exit: bool,

    /// Also show the requests of io_uring, as calls
    #[arg(long)]
    pub io_uring: bool,

    /// End the trace after so many calls
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub syscall_limit: Option<u64>,

    /// Read a recording in place of tracing; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "detach_on", "daemon_count", "daemonize", "interruptible", "kill_on_exit", "env", "user", "argv0", "BufferArgs", "TamperArgs"])]
    pub input: Option<PathBuf>,
    /// That recording is of a command, which stands for the one not given.
    #[arg(skip)]
    pub replays_command: bool,

    /// The command to trace
    #[arg(value_name = "COMMAND", help_heading = None)]
    pub command: Vec<OsString>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Calls: names, groups such as %file, /REGEX; ? before one that may not exist, @32 or @64 after it
    #[arg(long, value_name = "SET", value_parser = values::calls)]
    pub trace: Option<Selection>,

    /// Signals, by name or number
    #[arg(long, value_name = "SET", value_parser = values::signals)]
    pub signal: Option<NumberSet>,

    /// Calls that end so: successful, failed, unfinished, unavailable, detached
    #[arg(long, value_name = "SET", value_parser = values::statuses, overrides_with_all = ["successful_only", "failed_only"])]
    pub status: Option<NumberSet>,

    /// Calls that succeed
    #[arg(short = 'z', long, overrides_with = "failed_only")]
    pub successful_only: bool,

    /// Calls that fail
    #[arg(short = 'Z', long)]
    pub failed_only: bool,

    /// Calls on these descriptors
    #[arg(long, value_name = "SET", value_parser = values::descriptors)]
    pub trace_fds: Option<NumberSet>,

    /// Calls on this path, by name or through a descriptor
    #[arg(short = 'P', long, value_name = "PATH")]
    pub trace_path: Vec<PathBuf>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct FileArgs {
    /// Write to this file, to `|command`, or with - to standard output [default: standard error]
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    pub file: Option<OsString>,

    /// Add to the file, rather than replace it
    #[arg(short = 'A', long)]
    pub output_append_mode: bool,

    /// Write each thread's lines to FILE.ID
    #[arg(long)]
    pub output_separately: bool,

    /// Leave out messages: -q on attaching and ABIs, -qq also on exits, -qqq all
    #[arg(short = 'q', action = ArgAction::Count, conflicts_with = "quiet")]
    pub quiet_count: u8,

    /// The same: attach, exit, path-resolution, personality, thread-execve
    #[arg(long, value_name = "SET", num_args = 0..=1, require_equals = true, default_missing_value = "attach,personality", value_parser = values::messages)]
    pub quiet: Option<NumberSet>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Lines")]
pub struct LineArgs {
    /// Align results at this column [default: 40]
    #[arg(short = 'a', long, value_name = "COLUMN", value_parser = clap::value_parser!(u16))]
    pub columns: Option<u16>,

    /// Abbreviate nothing
    #[arg(short = 'v', long, overrides_with = "abbrev")]
    pub no_abbrev: bool,

    /// Abbreviate large structures only in these calls
    #[arg(long, value_name = "SET", value_parser = values::calls)]
    pub abbrev: Option<Selection>,

    /// Show structures only in these calls, and their addresses in the others
    #[arg(long, value_name = "SET", value_parser = values::calls)]
    pub verbose: Option<Selection>,

    /// Show these calls' arguments as bare numbers
    #[arg(long, value_name = "SET", value_parser = values::calls)]
    pub raw: Option<Selection>,

    /// Dump all that is read from these descriptors
    #[arg(long, value_name = "SET", value_parser = values::descriptors)]
    pub read: Option<NumberSet>,

    /// Dump all that is written to these descriptors
    #[arg(long, value_name = "SET", value_parser = values::descriptors)]
    pub write: Option<NumberSet>,

    /// Show binary strings in hexadecimal; -xx all strings
    #[arg(short = 'x', action = ArgAction::Count, overrides_with = "strings_in_hex")]
    pub hex_count: u8,

    /// The same: none, non-ascii-chars, non-ascii or all
    #[arg(long, value_name = "WHICH", num_args = 0..=1, require_equals = true, default_missing_value = "all", value_parser = values::escapes)]
    pub strings_in_hex: Option<Escapes>,

    /// Constants as numbers (raw), names (abbrev) or both (verbose)
    #[arg(short = 'X', long, value_name = "STYLE", value_parser = values::constant_style)]
    pub const_print_style: Option<ConstantStyle>,

    /// Show descriptors' paths; -yy all that is known of them
    #[arg(short = 'y', action = ArgAction::Count, conflicts_with = "decode_fds")]
    pub descriptor_count: u8,

    /// The same: path, socket, dev, pidfd, eventfd, signalfd
    #[arg(long, value_name = "SET", num_args = 0..=1, require_equals = true, default_missing_value = "path", value_parser = values::descriptor_details)]
    pub decode_fds: Option<NumberSet>,

    /// Follow the ids of traced threads with their names
    #[arg(short = 'Y')]
    pub names_pids: bool,

    /// The same (comm), and with their ids in the tracer's PID namespace (pidns)
    #[arg(long, value_name = "SET", value_parser = values::pid_details)]
    pub decode_pids: Vec<NumberSet>,

    /// Short for --decode-pids=pidns
    #[arg(long)]
    pub pidns_translation: bool,

    /// Begin each line with the time of day; -tt with microseconds, -ttt since the epoch
    #[arg(short = 't', action = ArgAction::Count, conflicts_with = "absolute_timestamps")]
    pub time_count: u8,

    /// The same: none, time or unix, and s, ms, us or ns
    #[arg(long, value_name = "FORMAT,PRECISION", num_args = 0..=1, require_equals = true, default_missing_value = "time", value_parser = values::timestamps)]
    pub absolute_timestamps: Vec<Timestamps>,

    /// Begin each line with the time since the one before: in s, ms, us or ns
    #[arg(short = 'r', long, value_name = "PRECISION", num_args = 0..=1, require_equals = true, default_missing_value = "us", value_parser = values::precision)]
    pub relative_timestamps: Option<Precision>,

    /// End each line with the time that the call took
    #[arg(short = 'T', long, value_name = "PRECISION", num_args = 0..=1, require_equals = true, default_missing_value = "us", value_parser = values::precision)]
    pub syscall_times: Option<Precision>,

    /// Show where in the program each call was made
    #[arg(short = 'i', long)]
    pub instruction_pointer: bool,

    /// Show each call's number
    #[arg(short = 'n', long)]
    pub syscall_number: bool,

    /// Show the namespaces that calls enter, through ptrace
    #[arg(long, value_name = "new", value_parser = ["new"], hide_possible_values = true)]
    pub namespace: Option<String>,

    /// Show the arguments' names
    #[arg(short = 'N', long)]
    pub arg_names: bool,

    /// Begin every line with the thread's id
    #[arg(long)]
    pub always_show_pid: bool,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Summary")]
pub struct SummaryArgs {
    /// Show only a table of each call's count, errors and CPU time
    #[arg(short = 'c', long, conflicts_with = "summary")]
    pub summary_only: bool,

    /// Show that table after the lines
    #[arg(short = 'C', long)]
    pub summary: bool,

    /// Count the time that passes in a call, rather than CPU time
    #[arg(short = 'w', long)]
    pub summary_wall_clock: bool,

    /// Take so many microseconds off each call, or s, ms or ns with that unit
    #[arg(short = 'O', long, value_name = "TIME", value_parser = cli::values::microseconds)]
    pub summary_syscall_overhead: Option<u64>,

    /// Sort by this column, or by nothing [default: time]
    #[arg(short = 'S', long, value_name = "COLUMN", value_parser = values::sort_key)]
    pub summary_sort_by: Option<SortKey>,

    /// Of time-percent, total-time, min-time, max-time, avg-time, wall-total, wall-min, wall-max, wall-avg, calls, errors, name
    #[arg(short = 'U', long, value_name = "COLUMNS", value_parser = values::columns)]
    pub summary_columns: Option<Columns>,
}
