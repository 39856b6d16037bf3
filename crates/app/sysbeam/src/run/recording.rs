//! Runs a live source, or the kernel's samples, into a recorder.

use sysbeam_bpf::state::{RunningKernel, ScriptPrograms};
use sysbeam_filter::selects;
use sysbeam_plan::Selection;
use sysbeam_recording::{
    Choose, Contents, Destination, Excerpt, Recorded, Recorder, RecordingOptions,
};
use sysbeam_stream::Source;
use sysbeam_text::Error;

use super::live::Setup;
use crate::config::Config;
use crate::destination;
use crate::messages::tell;
use crate::pipeline::Finished;
use crate::replay::Input;
use crate::shown::Shown;

pub fn live(
    setup: Setup,
    mut config: Config,
    options: &RecordingOptions,
    is_shown: bool,
) -> Result<Finished, Error> {
    let Setup { mut source, flight, .. } = setup;
    let destination = Destination::new(options, tell)?;
    let screen = is_shown.then(|| destination::Destination::open(None)).transpose()?;
    let channel = destination.channel().or(screen.as_ref().and_then(|screen| screen.channel()));
    let programs = ScriptPrograms::default();
    source.scripts = source.scripts.map(|scripts| programs.observe(scripts));
    let (calls, samples) = (!config.events.without_calls, config.samples.take());
    let (source, recorder) = source.start(&config, channel, |live, command| {
        let contents = Contents {
            source: true,
            calls,
            samples,
            bpf: Some(&RunningKernel),
            programs: programs.take(),
            ..Contents::default()
        };
        Recorder::start(destination, contents, &live.target, command)
    })?;
    let source = flight.around(Box::new(source));
    let source: Box<dyn Source> = match screen {
        Some(screen) => Box::new(Shown::new(source, screen, config.capture.limit)),
        None => source,
    };
    finished(sysbeam_recording::record_source(source, recorder, tell)?)
}

/// Copies a recording, with only the selected calls and events, and less of their data.
pub fn copy(
    mut input: Input,
    config: &Config,
    options: &RecordingOptions,
) -> Result<Finished, Error> {
    let (selection, events) = (config.selection.clone(), input.events.take());
    let has_calls = !config.events.without_calls;
    let string_limit =
        Some(config.capture.limit).filter(|it| Some(*it) < input.source.string_limit());
    let choose = Choose {
        leaves_out_calls: selection != Selection::all() || !has_calls,
        keeps_call: Box::new(move |call| {
            has_calls && selection.contains(call.abi, call.number.into())
        }),
        keeps_event: Box::new(move |name| {
            events.as_ref().is_none_or(|all| all.iter().any(|it| selects(&it.0, name)))
        }),
        keeps_maps: !options.withholds_payloads,
        string_limit,
    };
    let origin = Some(input.source.machine());
    let contents =
        Contents { source: true, calls: has_calls, origin, string_limit, ..Contents::default() };
    let recorder =
        Recorder::start(Destination::new(options, tell)?, contents, &config.target, None)?;
    finished(sysbeam_recording::record_source(
        Box::new(Excerpt::new(input.source, choose)),
        recorder,
        tell,
    )?)
}

/// Samples alone need no BPF program of sysbeam's.
pub fn samples(mut config: Config, options: &RecordingOptions) -> Result<Finished, Error> {
    config.target.resolve_ids()?;
    let contents =
        Contents { samples: config.samples, bpf: Some(&RunningKernel), ..Contents::default() };
    let destination = Destination::new(options, tell)?;
    finished(sysbeam_recording::record_samples(destination, contents, &config.target, tell)?)
}

fn finished(recorded: Recorded) -> Result<Finished, Error> {
    // The failure has been told already.
    let lost = recorded.lost.ok_or_else(|| Error::other(""))?;
    Ok(Finished { completion: recorded.completion, has_lost_events: lost > 0 })
}
