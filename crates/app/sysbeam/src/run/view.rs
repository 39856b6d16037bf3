//! Shows a live trace or a replay: through the decoder, to a sink.

use std::path::Path;

use nix::unistd::{AccessFlags, eaccess};
use sysbeam_decode::{Pairer, SummaryOptions};
use sysbeam_filter::CallFilter;
use sysbeam_plan::Selection;
use sysbeam_stream::Source;
use sysbeam_text::Error;

use super::live::Setup;
use crate::cli::flight::Flight;
use crate::config::{Config, OpenOutput, Requests, View};
use crate::pipeline::{self, Finished};
use crate::replay::Input;
use crate::tool_stats;

fn would_replace(path: &Path) -> bool {
    path != "-" && path.is_file() && eaccess(path, AccessFlags::W_OK).is_ok()
}

fn wrapped(source: Box<dyn Source>, config: &Config, flight: Flight) -> Box<dyn Source> {
    flight.around(if config.shows_tool_stats { tool_stats::metered(source) } else { source })
}

pub fn live(setup: Setup, config: &Config, view: &View) -> Result<Finished, Error> {
    let Setup { source, filter, flight, mut summary } = setup;
    // A pipe or terminal must be known early, so that its readers can be left out of the trace.
    // An old file is kept until it is certain that the trace starts.
    let early = (!view.file.is_some_and(would_replace)).then(&view.open).transpose()?;
    let channel = early.as_ref().and_then(|output| output.channel);
    let (source, output) = source.start(config, channel, |options, _| {
        // If the kernel has refused BPF since, nothing is counted there.
        if let Some(summary) = &mut summary {
            summary.counts_calls |= options.uses_ptrace();
        }
        early.map_or_else(&view.open, Ok)
    })?;
    let mut source = wrapped(Box::new(source), config, flight);
    if let Some(time) = view.time_limit {
        source = crate::timed::limited(source, time);
    }
    show(source, filter, summary, output, view)
}

pub fn replay(mut input: Input, mut config: Config, view: &View) -> Result<Finished, Error> {
    input.narrow(&config.target);
    input.check_requests(config.requests == Requests::Required)?;
    if config.requests == Requests::LeftOut {
        config.selection.remove_requests();
    }
    let flight = config.flight.prepare(&config.target, &Selection::all(), input.abis())?;
    let summary = view.summary.map(|summary| summary.given(Some("-i"))).transpose()?;
    let filter = input.filter(config.filter(input.abis())?)?;
    let output = (view.open)()?;
    if output.is_file && std::io::IsTerminal::is_terminal(&std::io::stderr()) {
        input.source.show_progress(Box::new(std::io::stderr()));
    }
    show(wrapped(input.source.read_ahead(), &config, flight), filter, summary, output, view)
}

fn show(
    source: Box<dyn Source>,
    filter: CallFilter,
    summary: Option<SummaryOptions>,
    output: OpenOutput,
    view: &View,
) -> Result<Finished, Error> {
    let mut pairer = Pairer::new((output.sink)(), Box::new(filter))
        .with_summary(summary)
        .with_max_events(view.max_events)
        .with_min_stack(view.min_stack.unwrap_or(0) as usize);
    if view.max_calls.is_some() {
        pairer.end_after_calls(view.max_calls);
    }
    let finished = pipeline::run(source, pairer, &output.name);
    drop(output.reader);
    finished
}
