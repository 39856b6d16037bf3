//! One module for each command, and the choice among them.

mod analyze;
mod doctor;
mod help;
mod list;
mod record;
mod strace;
mod top;
mod trace;
mod trace_record;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::CommandFactory;
use sysbeam_text::Error;

type Runner = fn(&[OsString]) -> Result<ExitCode, Error>;

struct Subcommand {
    words: &'static [&'static str],
    command_line: fn() -> clap::Command,
    run: Runner,
}

impl Subcommand {
    const fn new<T: CommandFactory>(words: &'static [&'static str], run: Runner) -> Subcommand {
        Subcommand { words, command_line: T::command, run }
    }

    /// The arguments after its words, if they begin with those.
    fn strip<'a>(&self, arguments: &'a [OsString]) -> Option<&'a [OsString]> {
        let (words, rest) = arguments.split_at_checked(self.words.len())?;
        words.iter().eq(self.words).then_some(rest)
    }
}

/// The first that matches is taken.
const SUBCOMMANDS: [Subcommand; 9] = [
    Subcommand::new::<trace_record::TraceRecordArgs>(&["trace", "record"], trace_record::run),
    Subcommand::new::<trace::TraceArgs>(&["trace"], trace::run),
    Subcommand::new::<strace::StraceArgs>(&["strace"], strace::run),
    Subcommand::new::<top::TopArgs>(&["top"], top::run),
    Subcommand::new::<record::RecordArgs>(&["record"], record::run),
    Subcommand::new::<analyze::ScriptArgs>(&["script"], analyze::script),
    Subcommand::new::<analyze::ReportArgs>(&["report"], analyze::report),
    Subcommand::new::<list::ListArgs>(&["list"], list::run),
    Subcommand::new::<doctor::DoctorArgs>(&["doctor"], doctor::run),
];

fn find(arguments: &[OsString]) -> Option<(Runner, &[OsString])> {
    SUBCOMMANDS.iter().find_map(|subcommand| Some((subcommand.run, subcommand.strip(arguments)?)))
}

/// Runs the command that the arguments, without the program's name, ask for.
pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    if let Some((run, rest)) = find(arguments) {
        return run(rest);
    }
    let Some((first, rest)) = arguments.split_first() else { return help::overview() };
    match (first.to_str(), find(rest)) {
        (Some("help" | "--help" | "-h"), _) if rest.is_empty() => help::overview(),
        (Some("help" | "--help" | "-h"), Some((run, []))) => run(&["--help".into()]),
        (Some("--write-help"), _) => help::write_files(rest),
        _ => trace::run(arguments),
    }
}
