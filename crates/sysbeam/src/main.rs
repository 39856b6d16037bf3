//! The command lines, and the wiring from a source through the decoder to a sink.

mod cli;
mod commands;
mod container;
mod destination;
mod failure;
mod perfconfig;
mod pipeline;
mod recording;
mod replay;
mod shown;
mod tool_stats;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use failure::Failure;

fn dispatch(words: &[OsString]) -> Result<ExitCode, Failure> {
    let program = words.first().and_then(|path| Path::new(path).file_name()?.to_str());
    let arguments = words.get(1..).unwrap_or_default();
    // Called by a command's name, the binary is that command.
    let (command, rest) = match program {
        Some(name @ ("trace" | "strace")) => (name, arguments),
        _ => (
            arguments.first().and_then(|word| word.to_str()).unwrap_or(""),
            arguments.get(1..).unwrap_or_default(),
        ),
    };
    match command {
        "trace" if rest.first().is_some_and(|word| word == "record") => {
            commands::trace_record::run(&rest[1..])
        }
        "trace" => commands::trace::run(rest),
        "record" => commands::record::run(rest),
        "script" => commands::analyze::script(rest),
        "report" => commands::analyze::report(rest),
        "strace" => commands::strace::run(rest),
        "top" => commands::top::run(rest),
        "list" => commands::list::run(rest),
        "doctor" => commands::doctor::run(rest),
        "help" | "--help" | "-h" if rest.is_empty() => commands::overview(),
        _ if arguments.is_empty() => commands::overview(),
        _ => commands::trace::run(arguments),
    }
}

fn main() -> ExitCode {
    dispatch(&std::env::args_os().collect::<Vec<_>>()).unwrap_or_else(Failure::report)
}
