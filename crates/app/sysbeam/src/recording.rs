//! Runs a live source into a recorder, for both recording commands.

use std::process::ExitCode;

use sysbeam_live::{Extension, Live, LiveOptions, Source};
use sysbeam_plan::Plan;
use sysbeam_recording::{
    Choice, Contents, Destination, Recorded, Recorder, RecordingOptions, ScriptPrograms,
};
use sysbeam_text::Error;

use crate::cli::flight::Flight;
use crate::destination;
use crate::messages::{from_anyhow, tell};
use crate::pipeline::Finished;
use crate::shown::Shown;

/// What to record through BPF.
pub struct LiveRecording {
    pub options: LiveOptions,
    pub scripts: Option<Box<dyn Extension>>,
    /// For `--last`.
    pub flight: Flight,
    /// Taken from the kernel's perf events, beside the source.
    pub samples: Option<Choice>,
    /// Show the trace too.
    pub shows: bool,
}

impl LiveRecording {
    pub fn run(
        self,
        recording: &RecordingOptions,
        plan: impl Fn() -> Plan + Sync,
    ) -> Result<Recorded, Error> {
        let LiveRecording { mut options, scripts, flight, samples, shows } = self;
        let (calls, limit) = (!options.events.without_calls, options.string_limit);
        // For `strace --input -c`.
        options.measures_cpu_time = calls;
        options.check()?;
        let destination = Destination::new(recording).map_err(from_anyhow)?;
        let screen = shows.then(|| destination::Destination::open(None)).transpose()?;
        options.output =
            destination.channel().or(screen.as_ref().and_then(|screen| screen.channel()));

        let programs = ScriptPrograms::default();
        let scripts = scripts.map(|scripts| programs.observe(scripts));
        let prepare = |options: &LiveOptions, command| {
            let contents = Contents { source: true, calls, samples, programs: programs.take() };
            Recorder::start(destination, contents, &options.target, command)
                .map_err(|error| Error::other(format!("{error:#}")))
        };
        let (source, recorder) = Live::start_extended(options, plan, scripts, prepare)?;
        let source = flight.around(Box::new(source));
        let source: Box<dyn Source> = match screen {
            Some(screen) => Box::new(Shown::new(source, screen, limit)),
            None => source,
        };
        sysbeam_recording::record_source(source, recorder, report_now).map_err(from_anyhow)
    }
}

/// Tells of a failure while the command may still be running.
pub fn report_now(error: anyhow::Error) {
    tell(from_anyhow(error));
}

pub fn exit_code(recorded: Recorded, fail_on_loss: bool) -> Result<ExitCode, Error> {
    let lost = recorded.lost.ok_or_else(|| Error::other(""))?;
    Ok(Finished { completion: recorded.completion, has_lost_events: lost > 0 }
        .exit_code(fail_on_loss))
}
