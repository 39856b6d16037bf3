//! One module for each command.

pub mod analyze;
pub mod doctor;
pub mod list;
pub mod record;
pub mod strace;
pub mod top;
pub mod trace;
pub mod trace_record;

use std::io::Write;
use std::process::ExitCode;

use crate::failure::Failure;

const OVERVIEW: &str = "\
sysbeam traces Linux system calls, with their arguments, at little cost.

Examples:
  sysbeam cat /etc/hosts              every call of a command and its children
  sysbeam -p 1234 -e %file            a running process's calls on files
  sysbeam --json -o trace.json make   JSON Lines, to a file

Usage:
  sysbeam [OPTIONS] [--] COMMAND...   short for `sysbeam trace`
  sysbeam trace [OPTIONS] [COMMAND]   trace, with perf trace's options and lines
  sysbeam strace [OPTIONS] COMMAND    trace, with strace's options and lines
  sysbeam trace record [COMMAND]      write the calls to perf.data, for `sysbeam trace -i`
  sysbeam record [OPTIONS] [COMMAND]  write samples or tracepoints to perf.data
  sysbeam script [-i FILE]            one line for each recorded event
  sysbeam report [-i FILE]            a recording's profile, header and BPF programs
  sysbeam top [OPTIONS] [COMMAND]     a live view of calls by process, call and file
  sysbeam list [GLOB]                 system calls, their groups, tracepoints
  sysbeam doctor                      what this kernel and user can do

`sysbeam trace --help` lists the options.
";

/// Prints what `sysbeam` alone does.
pub fn overview() -> Result<ExitCode, Failure> {
    let _ = std::io::stdout().write_all(OVERVIEW.as_bytes());
    Ok(ExitCode::SUCCESS)
}
