//! Turns the verifier's log into an error that points into the script.

use std::fmt::Write;

use libbpf_rs::Btf;

use crate::loader::log::up_to_verdict;
use crate::scripts::code::Code;
use crate::scripts::sys;
use crate::scripts::sys::program::Log;

const TAIL_LINES: usize = 12;

/// The end of the log, and the line of the script at which the verifier gave up.
pub fn account(log: &Log, code: &Code, btf: Option<&Btf<'_>>) -> String {
    let text = sysbeam_text::harmless_lines(&log.text());
    let lines: Vec<_> = up_to_verdict(&text)
        .unwrap_or(&text)
        .lines()
        .map(str::trim_end)
        .filter(|l| !is_noise(l))
        .collect();
    let mut account = String::from(match log.is_full() {
        true => "the verifier refuses it; its log is too long, and the last that fits is:",
        false => "the verifier refuses it; its log ends:",
    });
    for line in &lines[lines.len().saturating_sub(TAIL_LINES)..] {
        let _ = write!(account, "\n    {line}");
    }
    let is_about_stack = lines.last().is_some_and(|line| line.contains("combined stack size"));
    let source = lines.iter().rev().find_map(|line| code.line_of(instruction_index(line)?));
    match (source, btf) {
        _ if is_about_stack => account.push_str(
            "\nthe tracer's code around the program needs some of the 512 bytes; move a buffer \
             into a PERCPU_ARRAY map",
        ),
        (Some(line), Some(btf)) => {
            let string =
                |offset| sysbeam_text::harmless_lines(sys::btf::string(btf, offset).trim());
            let (file, text) = (string(line.file_name_off), string(line.line_off));
            let _ = write!(account, "\nat {file}:{}: {text}", line.line_col >> 10);
        }
        (_, None) => account.push_str("\ncompile with -g to see the source line"),
        (None, Some(_)) => {}
    }
    account
}

/// Statistics, and the empty source lines of instructions that have none.
fn is_noise(line: &str) -> bool {
    matches!(line, "" | ";")
        || line.starts_with(";  @ ") && line.ends_with(":0")
        || ["processed ", "verification time", "stack depth"].iter().any(|s| line.starts_with(s))
}

/// The index in a line such as `12: (85) call bpf_probe_read#4`.
fn instruction_index(line: &str) -> Option<usize> {
    let (index, rest) = line.split_once(": ")?;
    index.parse().ok().filter(|_| rest.starts_with(['(', '<']))
}
