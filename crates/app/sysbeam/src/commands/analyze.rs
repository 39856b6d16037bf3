//! `sysbeam script` and `sysbeam report`

use std::ffi::OsString;
use std::process::ExitCode;

use sysbeam_text::Error;

use crate::cli;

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
    sysbeam_analyze::report(&cli::parse::<ReportArgs>(arguments)?.options.resolve())?;
    Ok(ExitCode::SUCCESS)
}
