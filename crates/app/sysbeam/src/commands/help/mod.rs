//! `sysbeam --help`, and `sysbeam --write-help`: the same text as man pages and completions.

mod completions;
mod man;

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use sysbeam_text::Error;

use super::SUBCOMMANDS;

const OVERVIEW: &str = "\
Traces Linux system calls, with their arguments, at little cost.

Examples:
  sysbeam explain make                what went wrong, or took the time
  sysbeam cat /etc/hosts              every call of a command and its children
  sysbeam -p 1234 -e %file            a running process's calls on files
  sysbeam -s -p 1234 sleep 10         its counts and latencies, for ten seconds
  sysbeam --json -o trace.json make   JSON Lines, to a file

Tracing:
  sysbeam [OPTIONS] [--] COMMAND...   short for `sysbeam trace`
  sysbeam trace [OPTIONS] [COMMAND]   with perf trace's options and lines
  sysbeam strace [OPTIONS] COMMAND    with strace's options and lines
  sysbeam explain [OPTIONS] COMMAND   the findings, in place of the lines
  sysbeam top [OPTIONS] [COMMAND]     a live view by process, call and file

Recordings:
  sysbeam trace record [COMMAND]      write the calls to perf.data
  sysbeam record [OPTIONS] [COMMAND]  write samples or tracepoints to perf.data
  sysbeam trace -i FILE               the recorded calls, as in a live trace
  sysbeam script [-i FILE]            one line for each recorded event
  sysbeam report [-i FILE]            the profile, header and BPF programs

Information:
  sysbeam list [GLOB]                 system calls, their groups, tracepoints
  sysbeam doctor                      what this kernel and user can do
  sysbeam trace --help                a command's options; so for the others
  sysbeam --version                   the version
  sysbeam --write-help DIR            write man pages and completions below DIR,
                                      such as ~/.local/share

Exit status:
  The traced command's, or 128 + the signal that killed it. 127: it was not
  found; 126: it is not executable; 2: bad usage; 1: another failure of sysbeam.
  `sysbeam strace` ends as strace does.
";

/// Prints what `sysbeam` alone does.
pub fn overview() -> Result<ExitCode, Error> {
    let _ = std::io::stdout().write_all(OVERVIEW.as_bytes());
    Ok(ExitCode::SUCCESS)
}

/// The sentence that a help text begins with, without its full stop.
fn summary(help: &str) -> &str {
    help.lines().next().unwrap_or_default().trim_end_matches('.')
}

fn about(command: &clap::Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

/// Writes the man pages and completions, each where it is looked for below a `share` folder.
pub fn write_files(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let folder = match arguments {
        [folder] if !folder.is_empty() && !folder.as_encoded_bytes().starts_with(b"-") => folder,
        _ => return Err(Error::usage("--write-help takes one folder, such as ~/.local/share")),
    };
    let pages = SUBCOMMANDS.iter().map(man::page).chain([man::overview(OVERVIEW)]);
    for (name, contents) in pages.chain(completions::files()) {
        let path = Path::new(folder).join(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all);
        written.and_then(|()| fs::write(&path, contents)).map_err(|cause| {
            Error::other(format!(
                "cannot write {}: {cause}; name a folder that you may write to",
                path.display()
            ))
        })?;
    }
    Ok(ExitCode::SUCCESS)
}
