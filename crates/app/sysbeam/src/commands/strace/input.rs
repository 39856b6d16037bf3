//! `--input`: a recording in place of the live source.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};
use sysbeam_abi::Abi;
use sysbeam_decode::Pairer;
use sysbeam_live::Target;
use sysbeam_plan::Selection;
use sysbeam_text::Error;

use super::args::StraceArgs;
use super::output::Place;
use super::{getopt, values};
use crate::pipeline;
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

pub fn replay(given: &StraceArgs, path: &Path, arguments: &[OsString]) -> Result<ExitCode, Error> {
    let output = given.files.file.as_deref().map(Path::new);
    let mut input = Input::open(path, &Target::default(), output)?;
    let args = options_for(&input, arguments)?;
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
    // As live: without -f, only the threads of -p, or the command's first.
    let (ids, inherit) = (args.target.ids(), args.target.follows());
    let (processes, mut threads) = if inherit { (ids, vec![]) } else { (vec![], ids) };
    threads.extend(input.source.command().filter(|_| args.target.replays_command && !inherit));
    let target = Target { processes, threads, inherit, ..Target::default() };
    input.narrow(&target);
    let flight = args.flight.prepare(&target, &Selection::all(), input.abis())?;

    let mut selection = args.filter.trace.clone().unwrap_or_else(Selection::all);
    input.check_requests(args.asks_for_requests())?;
    if !args.asks_for_requests() {
        selection.remove_requests();
    }
    let events = args.filter.trace.is_some().then(Vec::new);
    let filter = input.filter(args.call_filter(selection, input.abis())?, events)?;
    let (reader, place) = args.open_output()?;
    if let Place::One(destination) = &place {
        input.show_progress(destination);
    }
    let (sink, name) = args.sink(place);
    let mut pairer = Pairer::new(sink, Box::new(filter));
    pairer.end_after_calls(args.target.syscall_limit);
    let finished = pipeline::run(flight.around(input.source.read_ahead()), pairer, &name)?;
    drop(reader);
    Ok(finished.exit_code(args.output.fail_on_loss))
}
