//! One module for each command, and the choice among them.

mod analyze;
mod doctor;
mod explain;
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
const SUBCOMMANDS: [Subcommand; 10] = [
    Subcommand::new::<trace_record::TraceRecordArgs>(&["trace", "record"], trace_record::run),
    Subcommand::new::<trace::TraceArgs>(&["trace"], trace::run),
    Subcommand::new::<strace::StraceArgs>(&["strace"], strace::run),
    Subcommand::new::<top::TopArgs>(&["top"], top::run),
    Subcommand::new::<explain::ExplainArgs>(&["explain"], explain::run),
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

#[cfg(test)]
mod tests {
    use clap::{Arg, Args, Command};

    use super::*;
    use crate::cli::common::CommonArgs;

    /// Gives `values` to each option of each command that has one of `names`, for its value or
    /// for itself. Returns the options.
    fn try_on_all(names: &[&str], values: &[&str]) -> String {
        let mut tried = std::collections::BTreeSet::new();
        for subcommand in &SUBCOMMANDS {
            for option in (subcommand.command_line)().get_arguments() {
                let value_name = option.get_value_names().map_or("", |all| all[0].as_str());
                let long = option.get_long().unwrap_or_default();
                let is_named = names.contains(&value_name) || names.contains(&long);
                if !is_named || !option.get_action().takes_values() {
                    continue;
                }
                let alone = Arg::new("value").value_parser(option.get_value_parser().clone());
                for value in values {
                    let parsed = Command::new("").arg(&alone).try_get_matches_from(["", value]);
                    assert!(parsed.is_ok(), "{:?} --{long} {value}", subcommand.words);
                }
                tried.insert(long.to_owned());
            }
        }
        Vec::from_iter(tried).join(" ")
    }

    #[test]
    fn every_size_takes_the_same_units() {
        let names = ["SIZE", "PAGES", "string-limit", "switch-output"];
        assert_eq!(
            try_on_all(&names, &["1M", "1MB", "1MiB", "1mib", "1024k", "1048576B", "1G"]),
            "last-size max-size mmap-pages spool-size string-limit switch-output"
        );
    }

    #[test]
    fn every_time_takes_the_same_units() {
        let names = ["TIME", "N|TIME", "SECONDS", "START,STOP", "switch-output"];
        assert_eq!(
            try_on_all(&names, &["2s", "1.5s", "1500ms", "1500000us", "1500000000ns", "2m", "1h"]),
            "delay duration last proc-map-timeout summary-syscall-overhead switch-output time"
        );
    }

    #[test]
    fn every_command_that_traces_calls_has_the_common_options() {
        let common = CommonArgs::augment_args(Command::new(""));
        for subcommand in &SUBCOMMANDS[..5] {
            let command = (subcommand.command_line)();
            for option in common.get_arguments() {
                assert!(
                    command.get_arguments().any(|it| it.get_id() == option.get_id()),
                    "{:?}",
                    subcommand.words
                );
            }
            // This finds two options of one name.
            command.debug_assert();
        }
    }
}
