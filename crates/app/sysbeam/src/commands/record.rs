//! `sysbeam record`

use std::ffi::OsString;
use std::process::ExitCode;

use sysbeam_live::{LiveOptions, Target};
use sysbeam_plan::{Capture, Naming, Plan, Selection};
use sysbeam_recording::{
    Choice, Contents, Destination, Recorded, RecordingOptions, SamplingOptions,
};
use sysbeam_text::Error;

use crate::cli;
use crate::cli::output::DEFAULT_STRING_LIMIT;
use crate::cli::scripts::ScriptArgs;
use crate::cli::target::TargetArgs;
use crate::messages::from_anyhow;
use crate::recording::{LiveRecording, exit_code, report_now};

const EXAMPLES: &str = "\
Records samples, tracepoints and BPF scripts' events to perf.data, with perf record's options.

Examples:
  sysbeam record -g make                   a profile with call chains; then `sysbeam report`
  sysbeam record -e 'sched:*' -p 1234      tracepoints, until Ctrl-C; then `sysbeam script`
  sysbeam record -a sleep 2                the whole machine, with all its BPF programs";

#[derive(Debug, clap::Parser)]
#[command(name = "sysbeam", bin_name = "sysbeam record", version, about = EXAMPLES, long_about = None, infer_long_args = true, args_override_self = true)]
pub struct RecordArgs {
    #[command(flatten)]
    target: TargetArgs,

    /// Tracepoints such as sched:*, counters such as page-faults, and scripts such as x.c [default: cycles, or else cpu-clock]
    #[arg(short, long, value_name = "LIST", help_heading = "Events")]
    event: Vec<String>,

    #[command(flatten)]
    scripts: ScriptArgs,

    #[command(flatten)]
    sampling: SamplingOptions,

    #[command(flatten)]
    recording: RecordingOptions,

    /// Exit with status 3, in place of the command's, if any event was lost
    #[arg(long, help_heading = "Recording")]
    fail_on_loss: bool,
}

/// Records the scripts' events through BPF, and any others as without scripts.
fn with_scripts(
    args: &RecordArgs,
    target: Target,
    samples: Option<Choice>,
) -> Result<Recorded, Error> {
    if samples.is_none() && args.sampling != SamplingOptions::default() {
        return Err(Error::usage(
            "-F, -c, -g, -m and --filter apply to counters and tracepoints, and -e names only scripts; \
             for a script's stacks use `sysbeam trace record --call-graph`",
        ));
    }
    let (mut options, mut selection) =
        (LiveOptions::new(target, DEFAULT_STRING_LIMIT), Selection::none());
    options.events.without_calls = true;
    let scripts = args.scripts.open(None, &mut options, &mut selection)?;
    let capture =
        Capture { limit: DEFAULT_STRING_LIMIT, verbose: false, naming: Naming::Everything };
    LiveRecording { options, scripts, flight: Default::default(), samples, shows: false }
        .run(&args.recording, || Plan::compile(&selection, capture))
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let mut args = cli::parse::<RecordArgs>(arguments)?;
    args.scripts.take_from_plain(&mut args.event)?;
    let has_samples = !args.event.is_empty() || !args.scripts.has_scripts();
    let samples = has_samples
        .then(|| Choice::new(&args.event, &args.sampling))
        .transpose()
        .map_err(of_choice)?;
    let mut target = args.target.resolve()?;
    let recorded = if args.scripts.has_scripts() {
        with_scripts(&args, target, samples)?
    } else {
        target.resolve_ids()?;
        let contents = Contents { samples, ..Contents::default() };
        sysbeam_recording::record_samples(
            Destination::new(&args.recording).map_err(from_anyhow)?,
            contents,
            &target,
            report_now,
        )
        .map_err(from_anyhow)?
    };
    exit_code(recorded, args.fail_on_loss)
}

/// A mistake in `-e` is bad usage, unless it is the system that refused.
fn of_choice(error: anyhow::Error) -> Error {
    if Choice::is_mistake(&error) { Error::usage(format!("{error:#}")) } else { from_anyhow(error) }
}
