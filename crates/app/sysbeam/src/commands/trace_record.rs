//! `sysbeam trace record`

use std::ffi::OsString;
use std::process::ExitCode;

use sysbeam_abi::Abi;
use sysbeam_bpf::events::EventOptions;
use sysbeam_plan::{Capture, Naming};
use sysbeam_text::Error;
use sysbeam_tracefmt::Field;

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

const EXAMPLES: &str = "\
Records system calls with their payloads to perf.data.

Examples:
  sysbeam trace record make                          a command and its children
  sysbeam trace record -z -p 1234 sleep 60           a running process for a minute, compressed
  sysbeam trace record --no-payloads -e %file make   calls on files, without the data in them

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
fn check_no_payloads(events: &EventOptions, scripts: &ScriptArgs) -> Result<(), Error> {
    let tracepoint = events.formats().find_map(|(name, format)| {
        let has_data = format.fields().iter().any(may_hold_data);
        (has_data || name.starts_with("syscalls:sys_enter_")).then_some(name)
    });
    match tracepoint.or(scripts.has_scripts().then_some("a script's output")) {
        Some(name) => Err(Error::usage(format!(
            "{name} may hold the data itself, which --no-payloads is to keep out; leave out one of the two"
        ))),
        None => Ok(()),
    }
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let mut args = cli::parse::<TraceRecordArgs>(arguments)?;
    args.scripts.take_from(&mut args.events)?;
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
    config.flight = args.flight;
    let mut options = args.recording.resolve();
    if args.no_payloads {
        check_no_payloads(&config.events, &args.scripts)?;
        options.withhold_payloads();
    }
    let outlet = Outlet::Recording { options, is_shown: args.show };
    Ok(crate::run::run(config, &outlet)?.exit_code(args.recording.fail_on_loss))
}
