//! `sysbeam trace record`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::CommandFactory;
use clap::parser::ValueSource;
use sysbeam_abi::Abi;
use sysbeam_decode::{EventClass, EventType};
use sysbeam_plan::{Capture, Naming};
use sysbeam_stream::{Record, Records};
use sysbeam_text::Error;
use sysbeam_tracefmt::{Field, Format};

use crate::cli::common::CommonArgs;
use crate::cli::events::EventArgs;
use crate::cli::flight::FlightArgs;
use crate::cli::output::DEFAULT_STRING_LIMIT;
use crate::cli::recording::RecordingArgs;
use crate::cli::scripts::ScriptArgs;
use crate::cli::target::TargetArgs;
use crate::cli::why::WhyArgs;
use crate::cli::{self, values};
use crate::config::{Config, Outlet};
use crate::explaining::{STACKS, WithWords};
use crate::replay::{self, Input};

const EXAMPLES: &str = "\
Records system calls with their payloads to perf.data.

Examples:
  sysbeam trace record make                          a command and its children
  sysbeam trace record -z -p 1234 sleep 60           a running process for a minute, compressed
  sysbeam trace record --no-payloads -e %file make   calls on files, without the data in them
  sysbeam trace record --no-payloads -i a -o b       a copy of a recording, to hand over

`sysbeam trace -i`, `sysbeam strace --input` and perf read the file.";

#[derive(Debug, clap::Parser)]
#[command(name = "sysbeam", bin_name = "sysbeam trace record", version, about = EXAMPLES, long_about = None, infer_long_args = true, args_override_self = true)]
#[command(mut_arg("last", |last| last.conflicts_with("switch_output")))]
#[command(mut_arg("uses_print_format", |refused| refused.hide(true)))]
#[command(mut_arg("min_stack", |refused| refused.hide(true)))]
pub struct TraceRecordArgs {
    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    events: EventArgs,

    #[command(flatten)]
    scripts: ScriptArgs,

    /// Copy this recording in place of tracing, narrowed by -e, --no-payloads and --string-limit; - is standard input
    #[arg(short, long, value_name = "FILE", help_heading = "Target")]
    input: Option<PathBuf>,

    #[command(flatten)]
    recording: RecordingArgs,

    /// Bytes kept of each data buffer, and elements of each array; paths are always whole
    #[arg(long, value_name = "N", default_value_t = DEFAULT_STRING_LIMIT, value_parser = values::size, help_heading = "Recording")]
    string_limit: u64,

    /// Keep all data and text out of the file, command lines too; paths, programs' names, addresses and numbers stay
    #[arg(long, help_heading = "Recording")]
    no_payloads: bool,

    /// Also keep what `strace -v` shows, the environment of each execve included
    #[arg(long, help_heading = "Recording")]
    no_abbrev: bool,

    /// Keep what `sysbeam explain` would capture: --why, stacks where they are needed, and 512 bytes of each write
    #[arg(long, conflicts_with_all = ["string_limit", "no_payloads", "no_abbrev"], help_heading = "Recording")]
    for_explain: bool,

    /// Also show the trace on standard error, as `sysbeam trace` does
    #[arg(long, help_heading = "Recording")]
    show: bool,

    #[command(flatten)]
    why: WhyArgs,

    #[command(flatten)]
    flight: FlightArgs,

    #[command(flatten)]
    common: CommonArgs,
}

/// Whether a tracepoint's field can hold a message or a buffer, as opposed to a name.
fn may_hold_data(field: &Field) -> bool {
    let is_name = ["comm", "name", "path", "interp", "dev", "cpu"];
    let is_open_ended = field.is_dynamic() || field.size() == 0;
    let is_buffer = !field.is_scalar() && matches!(field.name(), "buf" | "data" | "msg");
    (is_open_ended || is_buffer) && !is_name.iter().any(|part| field.name().contains(part))
}

/// Scripts, and in newer kernels the calls' tracepoints, copy what the caller's pointers lead to.
fn check_no_payloads<'a>(
    mut formats: impl Iterator<Item = (&'a str, &'a Format)>,
    has_scripts: bool,
) -> Result<(), Error> {
    let tracepoint = formats.find_map(|(name, format)| {
        let has_data = format.fields().iter().any(may_hold_data);
        (has_data || name.starts_with("syscalls:sys_enter_")).then_some(name)
    });
    match tracepoint.or(has_scripts.then_some("a script's output")) {
        Some(name) => Err(Error::usage(format!(
            "{name} may hold the data itself, which --no-payloads is to keep out; leave out one of the two"
        ))),
        None => Ok(()),
    }
}

/// Refuses the options that only a live trace can honour.
fn check_options_of_copy(arguments: &[OsString]) -> Result<(), Error> {
    const OF_A_COPY: [&str; 10] = [
        "input",
        "output",
        "event",
        "syscalls",
        "no-syscalls",
        "no-payloads",
        "string-limit",
        "compression-level",
        "quiet",
        "fail-on-loss",
    ];
    let command = TraceRecordArgs::command().no_binary_name(true);
    let matches = command.clone().try_get_matches_from(arguments).map_err(cli::refusal)?;
    let mut given = command
        .get_arguments()
        .filter(|it| matches.value_source(it.get_id().as_str()) == Some(ValueSource::CommandLine));
    match given.find(|it| !OF_A_COPY.contains(&it.get_long().unwrap_or_default())) {
        None => Ok(()),
        Some(option) => Err(Error::usage(format!(
            "{} needs a live trace; a copy takes -e, --no-payloads, --string-limit and -z",
            option.get_long().map_or("a command".into(), |long| format!("--{long}"))
        ))),
    }
}

fn copy(args: &TraceRecordArgs, path: &Path, arguments: &[OsString]) -> Result<ExitCode, Error> {
    check_options_of_copy(arguments)?;
    let (target, mut options) = (args.target.resolve()?, args.recording.resolve());
    let mut input = Input::open(path, &target, Some(&options.output))?;
    let recorded_limit = input.source.string_limit().filter(|_| !args.scripts.has_scripts()).ok_or_else(|| {
        Error::usage("only a recording of `sysbeam trace record` can be copied, and no script runs on it")
    })?;
    let is_given = replay::is_given::<TraceRecordArgs>("string_limit", arguments);
    if is_given && args.string_limit > recorded_limit {
        return Err(Error::usage(format!(
            "the recording has only {recorded_limit} bytes of each buffer; give a lower --string-limit, or none"
        )));
    }
    input.events = args.events.for_replay()?;
    if args.no_payloads {
        let records = Records(input.source.first_records()).flatten().flat_map(Record::parse);
        let types = Vec::from_iter(records.filter_map(|record| match record {
            Record::EventType(of_type, payloads) => Some(EventType::new(&of_type, payloads)),
            _ => None,
        }));
        let is_kept = |it: &&EventType| {
            input.events.as_ref().is_none_or(|all| {
                all.iter().any(|(selector, _)| sysbeam_filter::selects(selector, &it.name))
            })
        };
        let formats = types.iter().filter(is_kept).filter_map(|it| match &it.class {
            EventClass::Tracepoint(format) => Some((it.name.as_str(), format)),
            _ => None,
        });
        // An event that sysbeam cannot read may hold anything.
        let has_unknown =
            types.iter().filter(is_kept).any(|it| matches!(it.class, EventClass::Unknown));
        check_no_payloads(formats, has_unknown)?;
        options.withhold_payloads();
    }
    let limit = if is_given { args.string_limit } else { recorded_limit };
    let capture = Capture { limit, verbose: false, naming: Naming::Everything };
    let mut config =
        Config::new(&args.common, target, args.events.selection(input.abis())?, capture);
    (config.events.without_calls, config.input) = (!args.events.traces_calls(), Some(input));
    let finished = crate::run::run(config, &Outlet::Recording { options, is_shown: false })?;
    Ok(finished.exit_code(args.recording.fail_on_loss))
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let mut args = cli::parse::<TraceRecordArgs>(arguments)?;
    args.scripts.take_from(&mut args.events)?;
    if let Some(path) = &args.input {
        return copy(&args, path, arguments);
    }
    if args.events.uses_print_format || args.events.min_stack.is_some() {
        return Err(Error::usage(
            "--libtraceevent_print and --min-stack change what is shown, so give them to `sysbeam trace -i`",
        ));
    }
    args.events.refuse_filters_of_calls()?;
    // A replay may be in any style, so this captures what the most demanding one shows.
    let capture =
        Capture { limit: args.string_limit, verbose: args.no_abbrev, naming: Naming::Everything };
    let selection = args.events.selection(Abi::HOST)?;
    let mut config = Config::new(&args.common, args.target.resolve()?, selection, capture);
    config.events = args.events.resolve()?;
    config.scripts = args.scripts.resolve(args.events.stacks(&Default::default()))?;
    config.finds_causes = args.why.finds_causes;
    if args.for_explain {
        config.finds_causes = true;
        config.planner = Some(&WithWords(Naming::Everything));
        config.events.call_stacks.get_or_insert(STACKS);
    }
    config.flight = args.flight;
    let mut options = args.recording.resolve();
    if args.no_payloads {
        check_no_payloads(config.events.formats(), args.scripts.has_scripts())?;
        options.withhold_payloads();
    }
    let outlet = Outlet::Recording { options, is_shown: args.show };
    Ok(crate::run::run(config, &outlet)?.exit_code(args.recording.fail_on_loss))
}
