//! The command lines, and the wiring from a source through the decoder to a sink.

mod cli;
mod commands;
mod config;
mod destination;
mod ending;
mod explaining;
mod messages;
mod perfconfig;
mod pipeline;
mod replay;
mod run;
mod shown;
mod timed;
mod tool_stats;

use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    sysbeam_host::heap::grow_heaps_in_large_steps();
    sysbeam_host::survive_size_limits();
    let mut words = std::env::args_os();
    // Called by a command's name, the binary is that command.
    let name = words.next().and_then(|path| Some(Path::new(&path).file_name()?.to_owned()));
    let command = name.filter(|name| name == "trace" || name == "strace");
    commands::run(&command.into_iter().chain(words).collect::<Vec<_>>()).unwrap_or_else(|error| {
        messages::tell(&error);
        ExitCode::from(error.exit_status())
    })
}
