//! `sysbeam record`

use std::ffi::OsString;
use std::process::ExitCode;

use sysbeam_plan::{Capture, Naming, Selection};
use sysbeam_recording::{Choice, SamplingOptions};
use sysbeam_text::Error;

use crate::cli;
use crate::cli::common::{CommonArgs, CommonTargetArgs};
use crate::cli::output::DEFAULT_STRING_LIMIT;
use crate::cli::recording::{RecordingArgs, SamplingArgs};
use crate::cli::scripts::ScriptArgs;
use crate::cli::target::TargetArgs;
use crate::config::{Config, Outlet};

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

    #[command(flatten)]
    common_target: CommonTargetArgs,

    /// Tracepoints such as sched:*, counters such as page-faults, and scripts such as x.c [default: cycles, or else cpu-clock]
    #[arg(short, long, value_name = "LIST", help_heading = "Events")]
    event: Vec<String>,

    #[command(flatten)]
    scripts: ScriptArgs,

    #[command(flatten)]
    sampling: SamplingArgs,

    #[command(flatten)]
    recording: RecordingArgs,
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let mut args = cli::parse::<RecordArgs>(arguments)?;
    args.scripts.take_from_plain(&mut args.event)?;
    let has_samples = !args.event.is_empty() || !args.scripts.has_scripts();
    let sampling = args.sampling.resolve();
    let samples = has_samples.then(|| Choice::new(&args.event, &sampling)).transpose()?;
    if samples.is_none() && sampling != SamplingOptions::default() {
        return Err(Error::usage(
            "-F, -c, -g, -m and --filter apply to counters and tracepoints, and -e names only scripts; \
             for a script's stacks use `sysbeam trace record --call-graph`",
        ));
    }
    let capture =
        Capture { limit: DEFAULT_STRING_LIMIT, verbose: false, naming: Naming::Everything };
    let common = CommonArgs::of_target(args.common_target);
    let mut config = Config::new(&common, args.target.resolve()?, Selection::none(), capture);
    config.events.without_calls = true;
    (config.samples, config.scripts) = (samples, args.scripts.resolve(None)?);
    let outlet = Outlet::Recording { options: args.recording.resolve(), is_shown: false };
    Ok(crate::run::run(config, &outlet)?.exit_code(args.recording.fail_on_loss))
}
