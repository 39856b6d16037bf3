//! Completions for bash, zsh and fish, each as its path and its text.

use clap::{Arg, Command, ValueHint};
use clap_complete::Shell;

use super::{about, summary};
use crate::commands::{SUBCOMMANDS, Subcommand};

const FILES: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/sysbeam"),
    (Shell::Zsh, "zsh/site-functions/_sysbeam"),
    (Shell::Fish, "fish/vendor_completions.d/sysbeam.fish"),
];

/// What a shell needs of an argument. Its ties to others stay behind, since those may be hidden.
fn offered(arg: &Arg) -> Arg {
    let mut copy = Arg::new(arg.get_id())
        .short(arg.get_short())
        .help(arg.get_help().cloned().unwrap_or_default())
        .action(arg.get_action().clone());
    if let Some(long) = arg.get_long() {
        copy = copy.long(long.to_owned());
    }
    if !arg.get_action().takes_values() {
        return copy;
    }
    copy = copy
        .value_names(arg.get_value_names().unwrap_or_default())
        .value_parser(arg.get_value_parser().clone())
        .num_args(arg.get_num_args().unwrap_or_default())
        .require_equals(arg.is_require_equals_set());
    if arg.get_id() == "command" {
        return copy.trailing_var_arg(true).value_hint(ValueHint::CommandWithArguments);
    }
    copy
}

/// A subcommand, and below it those that go on from its words.
fn tree(subcommand: &Subcommand) -> Command {
    let mut own = (subcommand.command_line)();
    own.build();
    let below = SUBCOMMANDS.iter().filter(|it| it.words[..it.words.len() - 1] == *subcommand.words);
    let below: Vec<_> = below.map(tree).collect();
    // zsh's completion cannot have both a subcommand and other words in one place.
    let is_offered = |arg: &&Arg| !arg.is_hide_set() && (below.is_empty() || !arg.is_positional());
    Command::new(subcommand.words[subcommand.words.len() - 1])
        .about(summary(&about(&own)).to_owned())
        .disable_help_flag(true)
        .args(own.get_arguments().filter(is_offered).map(offered))
        .subcommands(below)
}

pub fn files() -> [(String, Vec<u8>); 3] {
    let subcommands: Vec<_> =
        SUBCOMMANDS.iter().filter(|it| it.words.len() == 1).map(tree).collect();
    let trace = subcommands.iter().filter(|it| it.get_name() == "trace");
    let mut root = Command::new("sysbeam")
        .version(env!("CARGO_PKG_VERSION"))
        .propagate_version(true)
        .disable_version_flag(true)
        .disable_help_flag(true)
        .disable_help_subcommand(true)
        .args(trace.flat_map(Command::get_arguments))
        .subcommands(&subcommands);
    FILES.map(|(shell, path)| {
        let mut text = Vec::new();
        clap_complete::generate(shell, &mut root, "sysbeam", &mut text);
        (path.to_owned(), text)
    })
}
