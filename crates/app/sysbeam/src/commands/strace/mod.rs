//! `sysbeam strace`

mod args;
mod checks;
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

use sysbeam_decode::{Detail, Sink};
use sysbeam_output::strace::{StraceOutput, StraceSink};
use sysbeam_plan::{Capture, Naming, Selection};
use sysbeam_text::Error;

pub use self::args::StraceArgs;
use crate::config::{Config, Outlet, Requests, Summary, View};
use crate::destination::Destination;
use crate::ending;
use crate::replay::Input;

/// Scripts take the fourth word for the version of the options and lines.
const VERSION: &str =
    concat!("strace -- version 7.2 as sysbeam ", env!("CARGO_PKG_VERSION"), " provides it");

impl StraceArgs {
    fn config(&self, input: Option<Input>) -> Result<Config<'_>, Error> {
        let has_target = self.target.has_command() || !self.target.attach.is_empty();
        if !has_target && input.is_none() && self.common.own_target().is_none() {
            return Err(Error::usage(
                "there is nothing to trace; give a command or -p PID. `sysbeam strace -h` lists the options",
            ));
        }
        let target =
            self.target.resolve(input.as_ref().and_then(|input| input.source.command()))?;
        let selection = self.filter.trace.clone().unwrap_or_else(Selection::all);
        let capture =
            Capture { limit: self.output.string_limit, verbose: false, naming: Naming::Off };
        let mut config = Config::new(&self.common, target, selection, capture);
        config.input = input;
        config.hints_at_children = !self.quiet().contains(values::Message::Attach as u32);
        config.requests =
            if self.asks_for_requests() { Requests::Required } else { Requests::LeftOut };
        config.events.call_stacks = self.stacks.resolve()?;
        config.criteria = self.criteria();
        config.planner = Some(self);
        config.tracer = self.tracer();
        config.finds_causes = self.why.finds_causes;
        config.flight = self.flight.clone();
        Ok(config)
    }

    fn view(&self) -> View<'_> {
        let file = self.files.file.as_deref().filter(|_| self.files.is_file()).map(Path::new);
        let summary = self.summary.table().map(|table| Summary {
            options: table.options(),
            is_quiet: self.summary.summary_only,
            needs_kernel: None,
        });
        View {
            summary,
            max_calls: self.target.syscall_limit,
            ..View::new(file, || self.open_output())
        }
    }

    fn sink(&self, destination: Destination) -> Box<dyn Sink> {
        let has_color = self.output.color.applies_to(&destination);
        let detail = Detail {
            verbose: self.lines.no_abbrev,
            ..Detail::with_limit(self.output.string_limit)
        };
        self.output.sink(destination, detail, None, |out| {
            Box::new(StraceSink::new(StraceOutput::Together(out), self.text_options(has_color)))
        })
    }
}

fn trace(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let args = StraceArgs::parse(arguments)?;
    if args.version > 0 {
        let _ = writeln!(io::stdout(), "{VERSION}");
        return Ok(ExitCode::SUCCESS);
    }
    args.check()?;
    let (input, args) = match &args.target.input {
        Some(path) => {
            input::open(&args, path, arguments).map(|(input, args)| (Some(input), args))?
        }
        None => (None, args),
    };
    let finished = crate::run::run(args.config(input)?, &Outlet::View(args.view()))?;
    Ok(match args.target.input {
        Some(_) => finished.exit_code(args.output.fail_on_loss),
        None => ending::end(&finished, args.output.fail_on_loss),
    })
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    // strace has one status for all its own failures.
    trace(arguments).map_err(Error::other)
}
