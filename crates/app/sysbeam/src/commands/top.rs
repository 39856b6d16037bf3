//! `sysbeam top`

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use sysbeam_output::top::Terminal;
use sysbeam_plan::{Capture, Naming, Selection};
use sysbeam_text::{Error, parse_time};

use crate::cli;
use crate::cli::common::CommonArgs;
use crate::cli::target::TargetArgs;
use crate::config::{Config, Outlet};

const CAPTURE: Capture = Capture { limit: 32, verbose: false, naming: Naming::Descriptors };
const EXAMPLES: &str = "\
Shows calls per second, errors and latency by process, call and file, live.

Examples:
  sysbeam top                           the whole system
  sysbeam top -p 1234                   a running process
  sysbeam top --container web -e %net   a container's network calls

Keys: Tab or 1 2 3 view, s sort, / filter, Space pause, Enter open a row, Esc back, q quit";

#[derive(Debug, clap::Parser)]
#[command(name = "sysbeam", bin_name = "sysbeam top", version, about = EXAMPLES, infer_long_args = true)]
pub struct TopArgs {
    /// Calls to count: names, globs such as '*msg', groups such as %file, and ! to leave out
    #[arg(short, long, value_name = "LIST", help_heading = "View")]
    event: Vec<String>,

    /// Seconds between refreshes
    #[arg(short, long, value_name = "SECONDS", default_value = "1", value_parser = interval, help_heading = "View")]
    delay: Duration,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    common: CommonArgs,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(100)..=Duration::from_secs(3600);
    let time = parse_time(text, Some(Duration::from_secs(1))).filter(|time| allowed.contains(time));
    time.ok_or("give a number of seconds from 0.1 to 3600")
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let args: TopArgs = cli::parse(arguments)?;
    let selection = match args.event.is_empty() {
        true => Selection::all(),
        false => Selection::parse(&args.event.join(",")).map_err(Error::usage)?,
    };
    let target = args.target.resolve()?;
    if !Terminal::is_there() {
        return Err(Error::usage(
            "top needs a terminal as its input and output; `sysbeam trace -s` prints the same counts",
        ));
    }
    let config = Config::new(&args.common, target, selection, CAPTURE);
    Ok(crate::run::run(config, &Outlet::Top(args.delay))?.exit_code(false))
}
