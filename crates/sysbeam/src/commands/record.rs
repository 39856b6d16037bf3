//! `sysbeam record`

use std::ffi::OsString;
use std::process::ExitCode;

use sysbeam_record::{Choice, Contents, Destination, Recorded, RecordingOptions, SamplingOptions};

use crate::cli;
use crate::cli::target::TargetArgs;
use crate::failure::Failure;
use crate::pipeline::Finished;

const EXAMPLES: &str = "\
Records samples and tracepoints to perf.data, with perf record's options.

Examples:
  sysbeam record -g make                   a profile with call chains; then `sysbeam report`
  sysbeam record -e 'sched:*' -p 1234      tracepoints, until Ctrl-C; then `sysbeam script`
  sysbeam record -a sleep 2                the whole machine, with all its BPF programs";

#[derive(Debug, clap::Parser)]
#[command(name = "sysbeam", bin_name = "sysbeam record", version, about = EXAMPLES, long_about = None, infer_long_args = true, args_override_self = true)]
struct RecordArgs {
    /// Tracepoints such as sched:*, and counters such as page-faults [default: cycles, or else cpu-clock]
    #[arg(short, long, value_name = "LIST", help_heading = "Events")]
    event: Vec<String>,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    sampling: SamplingOptions,

    #[command(flatten)]
    recording: RecordingOptions,

    /// Exit with status 3, in place of the command's, if any event was lost
    #[arg(long)]
    fail_on_loss: bool,
}

/// Tells of a failure while the command may still be running.
pub fn report_now(error: anyhow::Error) {
    Failure::from(error).report();
}

pub fn exit_code(recorded: Recorded, fail_on_loss: bool) -> Result<ExitCode, Failure> {
    let lost = recorded.lost.ok_or_else(|| Failure::other(""))?;
    Ok(Finished { completion: recorded.completion, has_lost_events: lost > 0 }
        .exit_code(fail_on_loss))
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Failure> {
    let args = cli::parse::<RecordArgs>(arguments)?;
    let samples = Some(Choice::new(&args.event, &args.sampling).map_err(Failure::of_choice)?);
    let mut target = args.target.resolve()?;
    target.resolve_ids()?;
    let (destination, contents) =
        (Destination::new(&args.recording)?, Contents { samples, ..Contents::default() });
    exit_code(
        sysbeam_record::record_samples(destination, contents, &target, report_now)?,
        args.fail_on_loss,
    )
}

impl Failure {
    /// A mistake in `-e` is bad usage, unless it is the system that refused.
    fn of_choice(error: anyhow::Error) -> Failure {
        if Choice::is_mistake(&error) { Failure::usage(format!("{error:#}")) } else { error.into() }
    }
}
