//! `sysbeam top`

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use sysbeam_live::{Live, LiveOptions, Source};
use sysbeam_plan::{Capture, Counting, Naming, Plan, Selection};
use sysbeam_text::Error;
use sysbeam_top::{Terminal, Top};

use crate::cli::{self, target::TargetArgs};
use crate::pipeline::Finished;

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
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.1..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds from 0.1 to 3600")
}

fn terminal_failure(cause: std::io::Error) -> Error {
    Error::other(format!("cannot use the terminal: {cause}"))
}

/// Shows the view until the source ends. Returns whether the user ended it.
fn show(source: &mut Live, top: &mut Top, mut terminal: Terminal) -> Result<bool, Error> {
    let mut has_quit = false;
    while let Some(batch) = source.next_batch()? {
        top.feed(batch).map_err(Error::other)?;
        if !has_quit && !top.interact(&mut terminal).map_err(terminal_failure)? {
            has_quit = true;
            source.stop();
        }
        source.send_calls(top.wants_calls());
    }
    Ok(has_quit)
}

/// Asks the command to end, and reaps it unless it takes its time.
fn end_command(pid: u32) {
    let (pid, deadline) = (Pid::from_raw(pid as i32), Instant::now() + Duration::from_secs(1));
    let runs = || waitpid(pid, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive);
    // Once it has been reaped, its id may be another's.
    if runs() && kill(pid, Signal::SIGTERM).is_ok() {
        while runs() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let args: TopArgs = cli::parse(arguments)?;
    let selection = match args.event.is_empty() {
        true => Selection::all(),
        false => Selection::parse(&args.event.join(",")).map_err(Error::usage)?,
    };
    let mut options = LiveOptions::new(args.target.resolve()?, CAPTURE.limit);
    if !Terminal::is_there() {
        return Err(Error::usage(
            "top needs a terminal as its input and output; `sysbeam trace -s` prints the same counts",
        ));
    }
    let interval = Some(args.delay);
    options.sieve.counting =
        Some(Counting { is_quiet: true, by_file: true, interval, ..Counting::default() });
    options.shows_requests = selection.has_requests();
    options.check()?;
    options.require_bpf("top")?;

    let terminal = Terminal::take().map_err(terminal_failure)?;
    let plan = || Plan::compile(&selection, CAPTURE);
    let start = || Live::start_with(options, plan, |_, command| Ok(command));
    let (mut source, command) = terminal.hidden_from(start).map_err(terminal_failure)??;
    let mut top = Top::new(CAPTURE.limit);
    let has_quit = show(&mut source, &mut top, terminal)?;
    let _ = std::io::stdout().write_all(top.into_totals().as_bytes());
    if has_quit {
        // Its output goes nowhere, so it would run on unnoticed.
        command.into_iter().for_each(end_command);
        return Ok(ExitCode::SUCCESS);
    }
    let completion = Box::new(source).finish()?;
    Ok(Finished { completion, has_lost_events: false }.exit_code(false))
}
