//! `--input`: a recording in place of the live source.

use std::ffi::OsString;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};
use sysbeam_abi::Abi;
use sysbeam_host::Target;
use sysbeam_text::Error;

use super::args::StraceArgs;
use super::{getopt, values};
use crate::replay::Input;

/// Parses the options again, now that the recording can say what its calls are named and how
/// much of each buffer it has.
fn options_for(input: &Input, arguments: &[OsString]) -> Result<StraceArgs, Error> {
    let abis: &'static [Abi] = input.abis();
    let mut command = StraceArgs::command().no_binary_name(true);
    for id in ["trace", "abbrev", "verbose", "raw"] {
        command = command
            .mut_arg(id, |arg| arg.value_parser(move |text: &str| values::calls_of(text, abis)));
    }
    command.build();
    let words = getopt::spell_out(&command, arguments)?;
    let matches = command.try_get_matches_from(words).map_err(crate::cli::refusal)?;
    let mut args = StraceArgs::from_arg_matches(&matches).map_err(crate::cli::refusal)?;
    if matches.value_source("string_limit") != Some(ValueSource::CommandLine) {
        args.output.string_limit = input.source.string_limit().unwrap_or(args.output.string_limit);
    }
    args.target.replays_command = input.source.command().is_some() && args.target.attach.is_empty();
    Ok(args)
}

/// Opens the recording, and gives the options as they read for it.
pub fn open(
    given: &StraceArgs,
    path: &Path,
    arguments: &[OsString],
) -> Result<(Input, StraceArgs), Error> {
    let output = given.files.file.as_deref().map(Path::new);
    let mut input = Input::open(path, &Target::default(), output)?;
    let mut args = options_for(&input, arguments)?;
    if crate::replay::is_piped() && !args.files.output_separately && args.target.follow_count < 2 {
        args.files.file.get_or_insert("-".into());
    }
    if args.summary.is_wanted() && !args.summary.summary_wall_clock && input.source.is_from_perf() {
        return Err(Error::usage(
            "this recording does not have the calls' CPU time; add -w to count the time that passed",
        ));
    }
    if args.stacks.limit() > 0 {
        super::checks::warn(
            "-k shows only the stacks that were recorded; `sysbeam trace record --call-graph dwarf` keeps them",
        );
    }
    input.events = args.filter.trace.is_some().then(Vec::new);
    Ok((input, args))
}
