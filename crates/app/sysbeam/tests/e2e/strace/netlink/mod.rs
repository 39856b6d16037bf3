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

/// Both lines around the place where they part.
fn parting<'a>(ours: &'a str, theirs: &'a str) -> [&'a str; 2] {
    let same = ours.bytes().zip(theirs.bytes()).take_while(|(a, b)| a == b).count();
    [ours, theirs].map(|line| &line[same.saturating_sub(120)..line.len().min(same + 120)])
}
