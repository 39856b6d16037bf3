//! `sysbeam trace`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use sysbeam_abi::Abi;
use sysbeam_decode::{Detail, Sink};
use sysbeam_output::{Parallel, PerfOptions, PerfSink, Timestamps};
use sysbeam_plan::{Capture, Naming};
use sysbeam_text::Error;

use crate::cli::common::CommonArgs;
use crate::cli::events::EventArgs;
use crate::cli::filters::CriteriaArgs;
use crate::cli::flight::FlightArgs;
use crate::cli::general::GeneralArgs;
use crate::cli::output::OutputArgs;
use crate::cli::scripts::ScriptArgs;
use crate::cli::summary::SummaryArgs;
use crate::cli::target::{InputArgs, TargetArgs};
use crate::cli::why::WhyArgs;
use crate::cli::{abbreviations, habits};
use crate::config::{Config, OpenOutput, Outlet, View};
use crate::destination::Destination;
use crate::perfconfig::PerfConfig;
use crate::replay::{self, Input};

const EXAMPLES: &str = "\
Traces system calls, with perf trace's options and lines.

Examples:
  sysbeam trace cat /etc/hosts           every call of a command and its children
  sysbeam trace -p 1234 sleep 5          a running process, for five seconds
  sysbeam trace --exe nginx              a program's processes, also those still to come
  sysbeam trace -e '%file,!*stat*' make  the calls that take a path, but for stat and its kin
  sysbeam trace -u www-data --json -o f  all that a user runs, as JSON Lines, until Ctrl-C";

#[derive(Debug, clap::Parser)]
#[command(name = "sysbeam", bin_name = "sysbeam trace", version, about = EXAMPLES, infer_long_args = true, args_override_self = true)]
pub struct TraceArgs {
    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    events: EventArgs,

    #[command(flatten)]
    scripts: ScriptArgs,

    #[command(flatten)]
    replay: InputArgs,

    /// Write the trace to this file, or with - to standard output [default: standard error]
    #[arg(short = 'o', long = "output", value_name = "FILE", help_heading = "Output")]
    output_file: Option<PathBuf>,

    /// Times on the monotonic clock, in place of those since the start
    #[arg(short = 'T', long, conflicts_with = "wall_clock", help_heading = "Output")]
    time: bool,

    /// Threads that format the lines [default: one, and on 8 CPUs or more up to 4 if it falls behind]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..), help_heading = "Output")]
    format_threads: Option<u8>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    general: GeneralArgs,

    #[command(flatten)]
    criteria: CriteriaArgs,

    #[command(flatten)]
    summary: SummaryArgs,

    #[command(flatten)]
    why: WhyArgs,

    #[command(flatten)]
    flight: FlightArgs,

    #[arg(skip)]
    settings: PerfConfig,

    #[command(flatten)]
    common: CommonArgs,
}

impl TraceArgs {
    fn parse(arguments: &mut [OsString]) -> Result<TraceArgs, Error> {
        let parsed = abbreviations::parse::<TraceArgs>(arguments);
        // The first word of the command is looked at too: it is the 256 of `-s 256`.
        let command_arguments =
            parsed.as_ref().map_or(0, |args| args.target.command.len().saturating_sub(1));
        habits::check(&arguments[..arguments.len() - command_arguments])?;
        parsed.map_err(crate::cli::refusal)
    }

    /// Reads perf's settings, which the options override.
    fn configure(&mut self) -> Result<(), Error> {
        self.settings = PerfConfig::read()?;
        self.settings.layout.shows_comm = !self.general.no_comm;
        self.settings.layout.shows_cpu = self.general.show_cpu;
        self.settings.layout.shows_service = self.output.show_service;
        self.settings.layout.lists_bitmasks = self.general.bitmask_list;
        self.settings.layout.shows_samples = self.general.print_sample;
        self.settings.layout.shows_timestamp |= self.time || self.output.wall_clock;
        self.events.uses_print_format |= self.settings.uses_print_format;
        self.events
            .lists
            .extend(self.settings.added_events.take().filter(|_| self.replay.input.is_none()));
        self.scripts.take_from(&mut self.events)?;
        for file in &self.settings.files {
            self.general.note(format_args!("read the settings in {}", file.display()));
        }
        Ok(())
    }

    /// `string_limit_is_given` says whether a recording's own limit is overridden.
    fn resolve(&mut self, string_limit_is_given: bool) -> Result<Config<'static>, Error> {
        if self.replay.input.is_some() && self.scripts.has_scripts() {
            return Err(Error::usage("a script runs only in a live trace; drop it, or -i"));
        }
        let mut target = self.target.resolve()?;
        let open = |path: &Path| {
            let events = self.events.for_replay()?;
            let mut input = Input::open(path, &target, self.output_file.as_deref())?;
            input.events = events;
            Ok::<_, Error>(input)
        };
        let input = self.replay.input.as_deref().map(open).transpose()?;
        let recorded_limit = input.as_ref().and_then(|input| input.source.string_limit());
        if let Some(limit) = recorded_limit.filter(|_| !string_limit_is_given) {
            self.output.string_limit = limit;
        }
        let abis = input.as_ref().map_or(Abi::HOST, Input::abis);
        target.inherit &= !self.settings.no_inherit
            || self.general.inherit
            || target.is_open_ended()
            || self.common.own_target().is_some() && !target.attaches()
            || input.is_some();
        let capture = Capture {
            limit: self.output.string_limit,
            verbose: self.general.verbose > 0,
            naming: Naming::Descriptors,
        };
        let mut config = Config::new(&self.common, target, self.events.selection(abis)?, capture);
        if input.is_none() {
            config.events = self.events.resolve()?;
        }
        config.events.without_calls = !self.events.traces_calls();
        config.events.map_timeout = self.general.proc_map_timeout;
        config.scripts = self.scripts.resolve(self.events.stacks(&Default::default()))?;
        config.criteria = self.criteria.resolve(&self.events, abis, input.is_none())?;
        config.finds_causes = self.why.finds_causes;
        config.flight = self.flight.clone();
        config.is_verbose = self.general.verbose > 0;
        config.shows_tool_stats = self.general.tool_stats;
        config.input = input;
        Ok(config)
    }

    fn view(&self) -> Result<View<'_>, Error> {
        let file = self.output_file.as_deref();
        let open = move || Ok(OpenOutput::new(Destination::open(file)?, |out| self.sink(out)));
        Ok(View {
            summary: self.summary.resolve()?,
            max_events: self.criteria.max_events,
            min_stack: self.events.min_stack,
            ..View::new(file, open)
        })
    }

    fn sink(&self, destination: Destination) -> Box<dyn Sink> {
        let detail = Detail {
            verbose: self.general.verbose > 0,
            bare_structures: self.general.force_btf,
            ..Detail::with_limit(self.output.string_limit)
        };
        let color = self.output.color.applies_to(&destination);
        let timestamps = match (self.time, self.output.wall_clock) {
            (true, _) => Timestamps::Full,
            (_, true) => Timestamps::TimeOfDay,
            _ => Timestamps::Relative,
        };
        let (threads, layout) = (self.format_threads.map(usize::from), self.settings.layout);
        let options = PerfOptions {
            detail,
            timestamps,
            color,
            uses_print_format: self.events.uses_print_format,
        };
        let sink = self.output.sink(destination, detail, threads, |out| {
            Parallel::boxed(out, threads, move |out| {
                PerfSink::new(out, options).with_layout(layout)
            })
        });
        self.summary.narrow(sink)
    }
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let arguments = &mut arguments.to_vec();
    let mut args = TraceArgs::parse(arguments)?;
    if args.replay.input.is_some() && replay::is_piped() {
        args.output_file.get_or_insert("-".into());
    }
    args.output.refuse_text_options(&[
        ("-T", args.time),
        ("--force-btf", args.general.force_btf),
        ("--no-comm", args.general.no_comm),
        ("--show-cpu", args.general.show_cpu),
        ("--bitmask-list", args.general.bitmask_list),
        ("--print-sample", args.general.print_sample),
        ("--libtraceevent_print", args.events.uses_print_format),
    ])?;
    args.output.check_services(args.common.has_services() || args.replay.input.is_some())?;
    let tables =
        [("a summary", args.summary.is_wanted()), ("--map-dump", args.scripts.dumps_maps())];
    args.output.check_binary(
        args.output_file.as_deref(),
        !args.target.command.is_empty(),
        &tables,
    )?;
    if args.general.print_sample && args.summary.is_quiet() {
        return Err(Error::usage(
            "--print-sample adds to the calls' lines, and a summary alone has none; use -S for both",
        ));
    }
    args.flight.refuse_summary(args.summary.is_wanted())?;
    args.configure()?;
    // Only a replay needs this second look at the arguments.
    let is_given =
        args.replay.input.is_some() && replay::is_given::<TraceArgs>("string_limit", arguments);
    let config = args.resolve(is_given)?;
    let finished = crate::run::run(config, &Outlet::View(args.view()?))?;
    Ok(finished.exit_code(args.output.fail_on_loss))
}
