//! Netlink's messages, and the names of interfaces and generic families.

mod builder;
mod generated;
mod names;
mod tools;

use crate::support::{Run, command, repository};

/// The command that runs a program from one of Debian's packages.
fn fetched(package: &str, program: &str) -> String {
    let run = command(repository("tools/fetch-debian"), &[package]).succeed().stdout;
    format!("{} {program}", run.trim())
}

/// Without the names that strace gets wrong: those of IPv6's counters, and of ethtool's operations.
fn without_false_names(line: &str) -> String {
    let names = r"(\w+ /\* )?(IPSTATS_MIB|ETHTOOL_MSG)_[\w?]+( \*/)?";
    regex_lite::Regex::new(names).unwrap().replace_all(line, "$2").into()
}

/// Both lines around the place where they part.
fn parting<'a>(ours: &'a str, theirs: &'a str) -> [&'a str; 2] {
    let same = ours.bytes().zip(theirs.bytes()).take_while(|(a, b)| a == b).count();
    [ours, theirs].map(|line| &line[same.saturating_sub(120)..line.len().min(same + 120)])
}
