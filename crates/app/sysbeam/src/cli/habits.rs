//! Hints for people who type strace's options where perf trace's are meant.

use std::ffi::OsString;

use sysbeam_text::Error;

const QUALIFIERS: [&str; 12] = [
    "trace",
    "signal",
    "status",
    "abbrev",
    "verbose",
    "raw",
    "read",
    "write",
    "inject",
    "fault",
    "quiet",
    "decode-fds",
];

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// The habit that `word` and the one after it show, and what does the same here.
fn habit(word: &str, next: &str) -> Option<(String, String)> {
    let value_of = |option: &str| {
        word.strip_prefix(option).map(|joined| if joined.is_empty() { next } else { joined })
    };
    if let Some(limit) = value_of("-s").filter(|limit| is_number(limit)) {
        return Some((format!("-s {limit}"), format!("--string-limit {limit}")));
    }
    if let Some((qualifier, set)) = value_of("-e")
        .and_then(|value| value.split_once('='))
        .filter(|(it, _)| QUALIFIERS.contains(it))
    {
        let here = if qualifier == "trace" { format!("-e {set}") } else { "no such option".into() };
        return Some((format!("-e {qualifier}={set}"), here));
    }
    let here = match word {
        "-tt" | "-ttt" => "--wall-clock",
        "-t" if !next.starts_with(|first: char| first.is_ascii_digit()) => "--wall-clock",
        "-ff" | "--follow-forks" => {
            "no option for it: children are followed unless --no-inherit is given"
        }
        "-y" | "-yy" => "no option for it: descriptors are always named",
        "-c" => "-s",
        "-Z" => "--failure",
        "-k" => "--call-graph dwarf",
        "-P" => "--path",
        _ => return None,
    };
    Some((word.into(), here.into()))
}

/// Refuses the first of strace's habits among `options`.
pub fn check(options: &[OsString]) -> Result<(), Error> {
    let words: Vec<&str> = options
        .iter()
        .map(|word| word.to_str().unwrap_or("?"))
        .take_while(|&word| word != "--")
        .collect();
    let found = words
        .iter()
        .enumerate()
        .find_map(|(index, word)| habit(word, words.get(index + 1).unwrap_or(&"")));
    found.map_or(Ok(()), |(typed, here)| {
        Err(Error::usage(format!(
            "`{typed}` is strace's; `sysbeam trace` follows perf trace, and has {here}. `sysbeam strace` takes strace's options as they are"
        )))
    })
}
