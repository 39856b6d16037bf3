//! `sysbeam strace`

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use sysbeam_capture::{Command, Live, LiveOptions, Target};
use sysbeam_decode::{Detail, KeepAll, Pairer};
use sysbeam_plan::{Capture, Naming, Plan, Selection};
use sysbeam_render::{Buffer, StraceOptions, StraceSink};

use crate::cli::output::DEFAULT_STRING_LIMIT;
use crate::destination::Destination;
use crate::failure::Failure;
use crate::{cli, pipeline};

/// Traces system calls, with strace's options and lines.
#[derive(Debug, clap::Parser)]
#[command(bin_name = "sysbeam strace")]
struct StraceArgs {
    #[arg(short = 'o')]
    output: Option<PathBuf>,
    #[arg(short = 's', default_value_t = DEFAULT_STRING_LIMIT)]
    string_limit: u64,
    #[arg(short = 'a', default_value_t = 40)]
    column: usize,
    #[arg(short = 'v')]
    verbose: bool,
    #[arg(short = 'y')]
    names_descriptors: bool,
    #[arg(trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Failure> {
    let StraceArgs { output, string_limit: limit, column, verbose, names_descriptors, command } =
        cli::parse(arguments)?;
    let options =
        LiveOptions::new(Target { command: Command::find(&command)?, ..Target::default() }, limit);
    let destination = Destination::open(output.as_deref())?;
    let naming = if names_descriptors { Naming::Everything } else { Naming::Off };
    let source = Live::start(options, || {
        Plan::compile(&Selection::all(), Capture { limit, verbose, naming })
    })?;
    let (name, detail) =
        (destination.name.clone(), Detail { verbose, ..Detail::with_limit(limit) });
    let sink = StraceSink::new(
        Buffer::new(Box::new(destination)),
        StraceOptions { detail, column, names_descriptors },
    );
    Ok(pipeline::run(Box::new(source), Pairer::new(Box::new(sink), Box::new(KeepAll)), &name)?
        .exit_code(false))
}
