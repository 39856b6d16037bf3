//! `sysbeam trace`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use sysbeam_abi::Abi;
use sysbeam_decode::{Detail, Filter, Pairer, Sink, SummaryOptions};
use sysbeam_filter::CallFilter;
use sysbeam_live::{Live, LiveOptions};
use sysbeam_output::{JsonSink, Parallel, PerfOptions, PerfSink, Timestamps};
use sysbeam_plan::{Capture, Naming, Plan, Selection};
use sysbeam_text::Error;

use crate::cli::buffers::BufferArgs;
use crate::cli::events::{self, EventArgs};
use crate::cli::filters::CriteriaArgs;
use crate::cli::flight::FlightArgs;
use crate::cli::general::GeneralArgs;
use crate::cli::output::{Format, OutputArgs};
use crate::cli::scripts::ScriptArgs;
use crate::cli::summary::SummaryArgs;
use crate::cli::target::TargetArgs;
use crate::cli::{abbreviations, habits};
use crate::destination::Destination;
use crate::late_output::LateOutput;
use crate::perfconfig::PerfConfig;
use crate::pipeline;
use crate::replay::{self, Input};

const EXAMPLES: &str = "\
Traces system calls, with perf trace's options and lines.

Examples:
  sysbeam trace cat /etc/hosts           every call of a command and its children
  sysbeam trace -p 1234 sleep 5          a running process, for five seconds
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

    /// Read a recording in place of tracing; - is standard input
    #[arg(
        short,
        long,
        value_name = "FILE",
        conflicts_with = "BufferArgs",
        help_heading = "Target"
    )]
    input: Option<PathBuf>,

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
    flight: FlightArgs,

    #[arg(skip)]
    config: PerfConfig,

    #[command(flatten)]
    buffers: BufferArgs,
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
        self.config = PerfConfig::read()?;
        self.config.layout.shows_comm = !self.general.no_comm;
        self.config.layout.shows_samples = self.general.print_sample;
        self.config.layout.shows_timestamp |= self.time || self.output.wall_clock;
        self.events.uses_print_format |= self.config.uses_print_format;
        self.events.lists.extend(self.config.added_events.take().filter(|_| self.input.is_none()));
        self.scripts.take_from(&mut self.events)?;
        for file in &self.config.files {
            self.general.note(format_args!("read the settings in {}", file.display()));
        }
        Ok(())
    }

    /// Gives the kernel what it can do of the filter and the summary. Returns the summary, and
    /// whether the kernel has all of the filter, if there is one.
    fn sift(
        &self,
        filter: &CallFilter,
        options: &mut LiveOptions,
    ) -> Result<(Option<SummaryOptions>, Option<bool>), Error> {
        if let Some(option) = self.summary.needs_kernel() {
            options.require_bpf(option)?;
        }
        let is_exact;
        (options.sieve, is_exact) = filter.sieve();
        let obstacles = [
            (options.uses_ptrace(), "ptrace"),
            (!is_exact, "a filter on paths, texts or names"),
            (self.criteria.max_events.is_some(), "--max-events"),
            (self.events.min_stack.is_some(), "--min-stack"),
        ];
        let summary = self.summary.options(obstacles.iter().find(|it| it.0).map(|it| it.1))?;
        options.sieve.counting = summary.and_then(|summary| self.summary.counting(&summary));
        if !self.scripts.has_scripts() {
            self.buffers.fit_to_sieve(options);
        }
        Ok((summary, filter.can_drop().then_some(is_exact)))
    }

    fn pairer(
        &self,
        destination: Destination,
        filter: CallFilter,
        summary: Option<SummaryOptions>,
    ) -> Pairer {
        Pairer::new(self.sink(destination), Box::new(filter))
            .with_summary(summary)
            .with_max_events(self.criteria.max_events)
            .with_min_stack(self.events.min_stack.unwrap_or(0) as usize)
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
        let json = self.output.json_options(&destination);
        let out = self.output.buffer(destination);
        let (threads, layout) = (self.format_threads.map(usize::from), self.config.layout);
        let options = PerfOptions {
            detail,
            timestamps,
            color,
            uses_print_format: self.events.uses_print_format,
        };
        let sink = match self.output.format() {
            Format::Text => Parallel::boxed(out, threads, move |out| {
                PerfSink::new(out, options).with_layout(layout)
            }),
            Format::Json | Format::Perfetto | Format::Parquet => {
                Parallel::boxed(out, threads, move |out| {
                    JsonSink::new(out, detail).with_options(json)
                })
            }
        };
        self.summary.narrow(sink)
    }
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let arguments = &mut arguments.to_vec();
    let mut args = TraceArgs::parse(arguments)?;
    args.output.refuse_text_options(&[
        ("-T", args.time),
        ("--force-btf", args.general.force_btf),
        ("--no-comm", args.general.no_comm),
        ("--print-sample", args.general.print_sample),
        ("--libtraceevent_print", args.events.uses_print_format),
    ])?;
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
    if let Some(path) = args.input.clone() {
        return replay(args, &path, arguments);
    }
    let mut selection = args.events.selection(Abi::HOST)?;
    let mut options = LiveOptions::new(args.target.resolve()?, args.output.string_limit);
    events::set_events(&mut options, args.events.resolve()?);
    options.events.map_timeout = args.general.proc_map_timeout.map(Duration::from_millis);
    args.buffers.apply(&mut options);
    options.shows_requests = selection.has_requests();
    options.target.inherit &=
        !args.config.no_inherit || args.general.inherit || options.target.is_open_ended();
    options.check()?;
    if selection.names_requests() {
        options.require_bpf("showing io_uring's requests")?;
    }
    let filter = args.criteria.filter(&args.events, Abi::HOST, true)?;
    let (mut summary, filter_is_exact) = args.sift(&filter, &mut options)?;
    let stacks = args.events.stacks(&Default::default());
    let scripts = args.scripts.open(stacks, &mut options, &mut selection)?;
    let flight = args.flight.prepare(&options.target, &selection, Abi::HOST)?;
    let path = args.output_file.as_deref();
    let output = LateOutput::new(path, || Destination::open(path))?;
    options.output = output.opened.as_ref().and_then(Destination::channel);

    let capture = Capture {
        limit: args.output.string_limit,
        verbose: args.general.verbose > 0,
        naming: Naming::Descriptors,
    };
    let mut searches = args.flight.searches(&selection, capture.limit)?;
    searches.extend(filter.searches(capture.limit));
    let plan = || match searches.is_empty() {
        true => sysbeam_presets::plan(&selection, capture),
        false => Plan::compile_each(&selection, |_, _| Some(capture), &searches),
    };
    let (source, destination) = Live::start_extended(options, plan, scripts, |options, _| {
        // If the kernel has refused BPF since, nothing is counted there.
        summary.iter_mut().for_each(|summary| summary.counts_calls |= options.uses_ptrace());
        args.general.note_setup(options, filter_is_exact, summary.is_some());
        output.take()
    })?;
    let name = destination.name.clone();
    let pairer = args.pairer(destination, filter, summary);
    let finished =
        pipeline::run(flight.around(args.general.metered(Box::new(source))), pairer, &name)?;
    Ok(finished.exit_code(args.output.fail_on_loss))
}

fn replay(mut args: TraceArgs, path: &Path, arguments: &[OsString]) -> Result<ExitCode, Error> {
    if args.scripts.has_scripts() {
        return Err(Error::usage("a script runs only in a live trace; drop it, or -i"));
    }
    let events = args.events.for_replay()?;
    let target = args.target.resolve()?;
    let mut input = Input::open(path, &target, args.output_file.as_deref())?;
    let flight = args.flight.prepare(&target, &Selection::all(), input.abis())?;
    if !replay::is_given::<TraceArgs>("string_limit", arguments) {
        args.output.string_limit = input.source.string_limit().unwrap_or(args.output.string_limit);
    }
    let summary = args.summary.options(Some("-i"))?;
    let filter = args.criteria.filter(&args.events, input.abis(), false)?;
    let selection = args.events.selection(input.abis())?;
    input.check_requests(selection.names_requests())?;
    let filter = input.filter(filter, events)?;
    let destination = Destination::open(args.output_file.as_deref())?;
    input.show_progress(&destination);
    let name = destination.name.clone();
    let pairer = args.pairer(destination, filter, summary);
    let finished = pipeline::run(
        flight.around(args.general.metered(input.source.read_ahead())),
        pairer,
        &name,
    )?;
    Ok(finished.exit_code(args.output.fail_on_loss))
}
