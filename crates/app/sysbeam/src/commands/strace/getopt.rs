//! getopt's habits. Rewrites a command line so that each option is one word in full, for clap.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use clap::{Arg, Command};
use sysbeam_text::Error;

/// strace's long options, with `=` between the names of one. An abbreviation of these keeps
/// its meaning, whatever options sysbeam adds.
const STRACE_OPTIONS: &str = "abbrev absolute-timestamps=timestamps always-show-pid arg-names argv0 \
    attach color columns const-print-style daemonize=daemonized=daemonised debug decode-fds \
    decode-pids detach-on env failed-only=failing-only fault follow-forks help inject \
    instruction-pointer interruptible kill-on-exit kvm namespace no-abbrev output \
    output-append-mode output-separately pidns-translation quiet=silent=silence raw read \
    relative-timestamps seccomp-bpf secontext signal=signals stack-trace=stack-traces \
    stack-trace-frame-limit status string-limit strings-in-hex successful-only summary \
    summary-columns summary-only summary-sort-by summary-syscall-overhead summary-wall-clock \
    syscall-limit syscall-number syscall-times tips trace trace-fds trace-path user verbose \
    version write";

/// The words before `=` in `-e WORD=SET`. The first of each is the long option that it stands for.
const QUALIFIERS: &str = "trace=t trace-fds=trace-fd=fds=fd abbrev=a verbose=v raw=x \
    signal=signals=s status quiet=silent=silence=q read=reads=r write=writes=w fault inject kvm \
    namespace decode-fds=decode-fd decode-pids=decode-pid secontext";

/// The first name of each entry that has a name for which `matches` holds.
fn entries(table: &'static str, matches: impl Fn(&str) -> bool) -> Vec<&'static str> {
    let found = table.split(' ').filter(|names| names.split('=').any(&matches));
    found.filter_map(|names| names.split('=').next()).collect()
}

/// The long option that `typed` is or abbreviates.
fn long_option<'a>(command: &'a Command, typed: &str) -> Result<&'a Arg, Error> {
    let all = || command.get_arguments().filter_map(Arg::get_long);
    let choices = [
        entries(STRACE_OPTIONS, |name| name == typed),
        all().filter(|&name| name == typed).collect(),
        entries(STRACE_OPTIONS, |name| name.starts_with(typed)),
        all().filter(|name| name.starts_with(typed)).collect(),
    ];
    let names = choices.into_iter().find(|names| !names.is_empty()).unwrap_or_default();
    if names.len() > 1 {
        return Err(Error::usage(format!(
            "--{typed} is ambiguous; it could be --{}",
            names.join(", --")
        )));
    }
    let found =
        command.get_arguments().find(|arg| arg.get_long().is_some_and(|name| names == [name]));
    found.ok_or_else(|| match sysbeam_plan::nearest_name(typed, all()) {
        Some(nearest) => {
            Error::usage(format!("there is no option --{typed}; did you mean --{nearest}?"))
        }
        None => unknown(&format!("--{typed}")),
    })
}

fn unknown(option: &str) -> Error {
    Error::usage(format!("there is no option {option}; `sysbeam strace -h` lists them"))
}

fn split_at_equals(word: &[u8]) -> (&[u8], Option<&[u8]>) {
    word.iter()
        .position(|&byte| byte == b'=')
        .map_or((word, None), |at| (&word[..at], Some(&word[at + 1..])))
}

fn joined(option: &str, value: Option<&[u8]>) -> OsString {
    let value = value.into_iter().flat_map(|value| b"=".iter().chain(value));
    OsString::from_vec(option.as_bytes().iter().chain(value).copied().collect())
}

/// `-e read=3` as `--read=3`, and `-e open` as `--trace=open`.
fn qualified(expression: &[u8]) -> OsString {
    let (word, set) = split_at_equals(expression);
    match entries(QUALIFIERS, |name| name.as_bytes() == word).first().zip(set) {
        Some((option, set)) => joined(&format!("--{option}"), Some(set)),
        None => joined("--trace", Some(expression)),
    }
}

fn needs_value(arg: &Arg) -> bool {
    arg.get_action().takes_values() && !arg.is_require_equals_set()
}

/// The options in full, then `--` and the command.
pub fn spell_out(command: &Command, arguments: &[OsString]) -> Result<Vec<OsString>, Error> {
    let mut words = arguments.iter().map(|word| word.as_bytes()).peekable();
    let mut spelled = Vec::new();
    let lacks_value = |option: &str| {
        Error::usage(format!("{option} needs a value; `sysbeam strace -h` says which"))
    };
    while let Some(word) = words.next_if(|word| word.len() > 1 && word[0] == b'-') {
        if word == b"--" {
            break;
        }
        if let Some(long) = word.strip_prefix(b"--") {
            let (name, mut value) = split_at_equals(long);
            let arg = long_option(command, &String::from_utf8_lossy(name))?;
            let option = format!("--{}", arg.get_long().unwrap_or_default());
            if value.is_none() && needs_value(arg) {
                value = Some(words.next().ok_or_else(|| lacks_value(&option))?);
            }
            spelled.push(joined(&option, value));
            continue;
        }
        for (at, &letter) in word.iter().enumerate().skip(1) {
            let option = format!("-{}", letter.escape_ascii());
            let arg = command.get_arguments().find(|arg| arg.get_short() == Some(letter.into()));
            if !needs_value(arg.ok_or_else(|| unknown(&option))?) {
                spelled.push(option.into());
                continue;
            }
            let value =
                Some(&word[at + 1..]).filter(|rest| !rest.is_empty()).or_else(|| words.next());
            let value = value.ok_or_else(|| lacks_value(&option))?;
            spelled.push(if letter == b'e' {
                qualified(value)
            } else {
                joined(&option, Some(value))
            });
            break;
        }
    }
    spelled.push("--".into());
    spelled.extend(words.map(|word| OsStr::from_bytes(word).to_owned()));
    Ok(spelled)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::super::args::StraceArgs;
    use super::*;

    fn spelled(line: &str) -> Result<String, String> {
        let mut command = StraceArgs::command();
        command.build();
        let words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        let words = spell_out(&command, &words).map_err(|failure| failure.to_string())?;
        Ok(words.join(OsStr::new(" ")).into_string().unwrap())
    }

    #[test]
    fn clusters_values_and_qualifiers_are_spelled_out() {
        assert_eq!(spelled("-ffos -s9 ls -l").unwrap(), "-f -f -o=s -s=9 -- ls -l");
        assert_eq!(spelled("-o -x -o=a -- -f").unwrap(), "-o=-x -o==a -- -f");
        assert_eq!(
            spelled("-feopen -e w=1 -et=/a=b").unwrap(),
            "-f --trace=open --write=1 --trace=/a=b --"
        );
        assert_eq!(spelled("--quiet ls").unwrap(), "--quiet -- ls");
    }

    #[test]
    fn abbreviations_mean_what_they_do_in_strace() {
        assert_eq!(
            spelled("--fo --fail --w 1 --sile --form json --fail-o").unwrap(),
            "--follow-forks --failed-only --write=1 --quiet --format=json --fail-on-loss --"
        );
        assert!(spelled("--sum").unwrap_err().contains("ambiguous"));
    }

    #[test]
    fn every_option_of_strace_is_known() {
        for name in STRACE_OPTIONS.split([' ', '=']).chain(entries(QUALIFIERS, |_| true)) {
            assert!(spelled(&format!("--{name}=x")).is_ok(), "{name}");
        }
    }
}
