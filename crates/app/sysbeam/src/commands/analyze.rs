//! `sysbeam script` and `sysbeam report`

use std::ffi::OsString;
use std::process::ExitCode;

use sysbeam_analyze::CallFlames;
use sysbeam_decode::{KeepAll, Pairer};
use sysbeam_recording::Replay;
use sysbeam_text::Error;

use crate::cli;
use crate::messages::tell;

const SCRIPT: &str = "\
Prints one line for each event of a recording, as perf script does.

Examples:
  sysbeam script                          all of perf.data
  sysbeam script -i old.data --comms dd   one program's events
  sysbeam script -F time,event,trace      only these columns";

const REPORT: &str = "\
Shows a recording's profile, header or BPF programs, as perf report --stdio does.

Examples:
  sysbeam report                  where the samples of perf.data fell
  sysbeam report --flamegraph     the same as a flame graph, in SVG
  sysbeam report --header-only    the machine, the command and the events
  sysbeam report --bpf            the BPF programs that were loaded there
  sysbeam report --bpf-dump 42    one program's instructions and source";

#[derive(Debug, clap::Parser)]
#[command(name = "sysbeam", bin_name = "sysbeam script", version, about = SCRIPT, long_about = None, infer_long_args = true, args_override_self = true)]
pub struct ScriptArgs {
    #[command(flatten)]
    options: cli::analyze::ScriptOptionArgs,
}

#[derive(Debug, clap::Parser)]
#[command(name = "sysbeam", bin_name = "sysbeam report", version, about = REPORT, long_about = None, infer_long_args = true, args_override_self = true)]
pub struct ReportArgs {
    #[command(flatten)]
    options: cli::analyze::ReportOptionArgs,
}

pub fn script(arguments: &[OsString]) -> Result<ExitCode, Error> {
    sysbeam_analyze::script(&cli::parse::<ScriptArgs>(arguments)?.options.resolve())?;
    Ok(ExitCode::SUCCESS)
}

pub fn report(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let options = cli::parse::<ReportArgs>(arguments)?.options.resolve();
    if let Some(style) = options.flames.filter(|_| options.weighs_calls) {
        let replay = Box::new(Replay::open(&options.input.path(), tell)?);
        let pairer =
            Pairer::new(Box::new(CallFlames::new(style, options.selection)), Box::new(KeepAll));
        if crate::pipeline::run(replay, pairer, "standard output")?.has_lost_events {
            tell("events were lost while recording, and the time of those calls is missing");
        }
        return Ok(ExitCode::SUCCESS);
    }
    sysbeam_analyze::report(&options)?;
    Ok(ExitCode::SUCCESS)
}
