//! `sysbeam strace`

mod args;
mod checks;
mod ending;
mod filter;
mod getopt;
mod inject;
mod input;
mod look;
mod output;
mod refused;
mod stacks;
mod target;
mod values;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use sysbeam_abi::Abi;
use sysbeam_decode::{Detail, Pairer, Sink};
use sysbeam_live::{Live, LiveOptions};
use sysbeam_output::JsonSink;
use sysbeam_output::strace::{StraceOutput, StraceSink};
use sysbeam_plan::Selection;
use sysbeam_text::Error;

pub use self::args::StraceArgs;
use self::output::{Place, Reader, thread_files};
use self::values::Interruptible;
use crate::cli::output::{ColorChoice, Format};
use crate::late_output::LateOutput;
use crate::pipeline;

/// Scripts take the fourth word for the version of the options and lines.
const VERSION: &str =
    concat!("strace -- version 7.2 as sysbeam ", env!("CARGO_PKG_VERSION"), " provides it");

impl StraceArgs {
    /// Opens the output, and starts the trace.
    fn start(&self, mut options: LiveOptions) -> Result<(Live, (Place, Option<Reader>)), Error> {
        let file = self.files.file.as_deref().filter(|_| self.files.is_file());
        // In this order, a failure closes the pipe before its reader is waited for.
        let open = || self.open_output().map(|(reader, place)| (place, reader));
        let output = LateOutput::new(file.map(Path::new), open)?;
        if let Some((Place::One(destination), _)) = &output.opened {
            options.output = destination.channel();
        }
        let selection = self.filter.trace.clone().unwrap_or_else(Selection::all);
        let searches = self.flight.searches(&selection, self.output.string_limit)?;
        let started =
            Live::start_with(options, || self.plan(&selection, &searches), |_, _| output.take())?;
        if self.interruptible() == Interruptible::NeverStopped {
            ending::ignore_terminal_stops();
        }
        Ok(started)
    }

    /// The sink, and what to call its output in a message.
    fn sink(&self, place: Place) -> (Box<dyn Sink>, String) {
        let destination = match place {
            Place::One(destination) => destination,
            Place::PerThread { prefix, appends } => {
                let name = format!("{}.PID", prefix.display());
                let output = StraceOutput::Separately(Box::new(thread_files(prefix, appends)));
                let options = self.text_options(self.output.color == ColorChoice::Always);
                return (Box::new(StraceSink::new(output, options)), name);
            }
        };
        let (name, has_color) =
            (destination.name.clone(), self.output.color.applies_to(&destination));
        let json = self.output.json_options(&destination);
        let out = self.output.buffer(destination);
        let detail = Detail {
            verbose: self.lines.no_abbrev,
            ..Detail::with_limit(self.output.string_limit)
        };
        let sink: Box<dyn Sink> = match self.output.format() {
            Format::Text => {
                Box::new(StraceSink::new(StraceOutput::Together(out), self.text_options(has_color)))
            }
            Format::Json | Format::Perfetto | Format::Parquet => {
                Box::new(JsonSink::new(out, detail).with_options(json))
            }
        };
        (sink, name)
    }
}

fn trace(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let args = StraceArgs::parse(arguments)?;
    if args.version > 0 {
        let _ = writeln!(io::stdout(), "{VERSION}");
        return Ok(ExitCode::SUCCESS);
    }
    args.check()?;
    if let Some(path) = &args.target.input {
        return input::replay(&args, path, arguments);
    }
    let selection = args.filter.trace.clone().unwrap_or_else(Selection::all);
    let filter = args.call_filter(selection.clone(), Abi::HOST)?;
    let options = args.live_options(&filter)?;
    let flight = args.flight.prepare(&options.target, &selection, Abi::HOST)?;
    let (source, (place, reader)) = args.start(options)?;
    let source = flight.around(Box::new(source));
    let (sink, name) = args.sink(place);
    let mut pairer = Pairer::new(sink, Box::new(filter));
    pairer.end_after_calls(args.target.syscall_limit);
    let finished = pipeline::run(source, pairer, &name)?;
    drop(reader);
    Ok(ending::end(&finished, args.output.fail_on_loss))
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    // strace has one status for all its own failures.
    trace(arguments).map_err(Error::other)
}
