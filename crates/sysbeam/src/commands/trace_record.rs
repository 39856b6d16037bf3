//! `sysbeam trace record`

use std::ffi::OsString;
use std::process::ExitCode;

use sysbeam_capture::{Error, Live, LiveOptions};
use sysbeam_plan::{Capture, Naming, Plan, Selection};
use sysbeam_record::{Contents, Destination, Recorder, RecordingOptions};

use super::record::{exit_code, report_now};
use crate::cli::buffers::BufferArgs;
use crate::cli::output::DEFAULT_STRING_LIMIT;
use crate::cli::target::TargetArgs;
use crate::cli::{self, values};
use crate::failure::Failure;

const EXAMPLES: &str = "\
Records system calls with their payloads to perf.data, for `sysbeam trace -i`, `sysbeam strace --input` and perf.

Examples:
  sysbeam trace record make                          a command and its children
  sysbeam trace record -z -p 1234 sleep 60           a running process for a minute, compressed
  sysbeam trace record --no-payloads -e %file make   calls on files, without the data in them";

#[derive(Debug, clap::Parser)]
#[command(name = "sysbeam", bin_name = "sysbeam trace record", version, about = EXAMPLES, long_about = None, infer_long_args = true, args_override_self = true)]
struct TraceRecordArgs {
    /// Calls to record: names, globs such as '*msg', groups such as %file, and ! to leave out
    #[arg(short, long, value_name = "LIST", alias = "expr", help_heading = "Events")]
    event: Vec<String>,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    recording: RecordingOptions,

    /// Bytes kept of each data buffer, and elements of each array; paths are always whole
    #[arg(long, value_name = "N", default_value_t = DEFAULT_STRING_LIMIT, value_parser = values::size)]
    string_limit: u64,

    /// Keep the data that is read and written out of the file; paths, command lines and addresses stay
    #[arg(long)]
    no_payloads: bool,

    /// Also keep what `strace -v` shows, the environment of each execve included
    #[arg(long)]
    no_abbrev: bool,

    /// Exit with status 3, in place of the command's, if any event was lost
    #[arg(long)]
    fail_on_loss: bool,

    #[command(flatten)]
    buffers: BufferArgs,
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Failure> {
    let args = cli::parse::<TraceRecordArgs>(arguments)?;
    let selection = match args.event.is_empty() {
        true => Selection::all(),
        false => Selection::parse(&args.event.join(",")).map_err(Failure::usage)?,
    };
    let limit = args.string_limit;
    let mut options = LiveOptions::new(args.target.resolve()?, limit);
    args.buffers.apply(&mut options);
    options.check()?;
    let destination = Destination::new(&args.recording)?;
    options.output = destination.channel();

    // A replay may be in any style, so this captures what the most demanding one shows.
    let capture = Capture { limit, verbose: args.no_abbrev, naming: Naming::Everything };
    let compile = if args.no_payloads { Plan::compile_without_data } else { Plan::compile };
    let (source, recorder) = Live::start_with(
        options,
        || compile(&selection, capture),
        |target, command| {
            let contents = Contents { calls: true, ..Contents::default() };
            Recorder::start(destination, contents, target, command)
                .map_err(|error| Error::Unsupported(format!("{error:#}")))
        },
    )?;
    exit_code(
        sysbeam_record::record_source(Box::new(source), recorder, report_now)?,
        args.fail_on_loss,
    )
}
