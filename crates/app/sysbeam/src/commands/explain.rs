//! `sysbeam explain`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use sysbeam_decode::Sink;
use sysbeam_explain::{Explainer, Handover, Options};
use sysbeam_output::Buffer;
use sysbeam_plan::{Capture, Naming, Selection};
use sysbeam_text::Error;

use crate::cli;
use crate::cli::common::CommonArgs;
use crate::cli::output::DEFAULT_STRING_LIMIT;
use crate::cli::target::{InputArgs, TargetArgs};
use crate::config::{Config, OpenOutput, Outlet, View};
use crate::destination::Destination;
use crate::explaining::{STACKS, WithWords};
use crate::replay::Input;

const EXAMPLES: &str = "\
Says what went wrong, who is stuck, or where the time went.

Examples:
  sysbeam explain make                              run a command, and explain how it went
  sysbeam explain -p 1234                           a running process, for one second
  sysbeam explain -i bad.data --against good.data   where two recordings part
  sysbeam explain --show tree make                  one view in full";

const CAPTURE: Capture =
    Capture { limit: DEFAULT_STRING_LIMIT, verbose: false, naming: Naming::Descriptors };
/// How long a target that has no command, not even as a timer, is traced.
const GLANCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum ViewChoice {
    /// Processes with their command lines, status, times and the critical path
    Tree,
    /// What was read, written, created, removed and not found
    Files,
    /// Peers with their bytes, times and failures
    Network,
    /// What threads waited for, and for how long
    Waits,
    /// Descriptors that were left open
    Leaks,
    /// The profile that allows the calls that were seen, for Docker, Podman and Kubernetes
    Seccomp,
}

#[derive(Debug, clap::Parser)]
#[command(name = "sysbeam", bin_name = "sysbeam explain", version, about = EXAMPLES, args_override_self = true)]
pub struct ExplainArgs {
    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    replay: InputArgs,

    /// Say how the recording of -i differs from this one, of a good run
    #[arg(
        long,
        value_name = "FILE",
        requires = "input",
        conflicts_with = "show",
        help_heading = "Report"
    )]
    against: Option<PathBuf>,

    /// Show one view in full, in place of the findings
    #[arg(long, value_name = "VIEW", help_heading = "Report")]
    show: Option<ViewChoice>,

    /// Write one JSON object
    #[arg(long, help_heading = "Report")]
    json: bool,

    /// Write the report to this file [default: standard output]
    #[arg(short, long, value_name = "FILE", help_heading = "Report")]
    output: Option<PathBuf>,

    /// Exit with status 3, in place of the command's, if any event was lost
    #[arg(long, help_heading = "Report")]
    fail_on_loss: bool,

    #[command(flatten)]
    common: CommonArgs,
}

/// The arguments without the report's own options, as a shell would take them.
fn target_words(arguments: &[OsString], command: &[OsString]) -> String {
    let (mut options, mut words) =
        (arguments[..arguments.len() - command.len()].iter(), Vec::new());
    while let Some(word) = options.next() {
        let text = word.to_string_lossy();
        match text.split('=').next().unwrap_or_default() {
            "--json" | "--fail-on-loss" => {}
            name @ ("-o" | "--output" | "--show" | "--against") if name == text => {
                _ = options.next()
            }
            "--output" | "--show" | "--against" => {}
            name if name.starts_with("-o") => {}
            _ => words.push(word),
        }
    }
    let words =
        words.into_iter().chain(command).map(|it| sysbeam_explain::quoted(it.as_encoded_bytes()));
    Vec::from_iter(words).join(" ")
}

impl ExplainArgs {
    fn config(&self, input: Option<&Path>) -> Result<Config<'static>, Error> {
        let target = self.target.resolve()?;
        let input =
            input.map(|path| Input::open(path, &target, self.output.as_deref())).transpose()?;
        let mut config = Config::new(&self.common, target, Selection::all(), CAPTURE);
        if input.is_none() {
            config.finds_causes = matches!(self.show, None | Some(ViewChoice::Waits));
            config.planner = self.show.is_none().then_some(&WithWords(Naming::Descriptors));
            config.events.call_stacks =
                matches!(self.show, None | Some(ViewChoice::Leaks)).then_some(STACKS);
        }
        config.input = input;
        Ok(config)
    }

    fn read_good_run(&self, path: &Path) -> Result<Handover, Error> {
        if path == "-" && self.replay.input.as_deref() == Some(path) {
            return Err(Error::usage("only one of the two recordings can be standard input"));
        }
        let (mut config, good) = (self.config(Some(path))?, Handover::default());
        // The ids of -p are those of the other run.
        config.target = Default::default();
        let open = || {
            let sink = Box::new(|| Box::new(Explainer::of_good_run(good.clone())) as Box<dyn Sink>);
            Ok(OpenOutput { name: String::new(), channel: None, is_file: true, sink, reader: None })
        };
        crate::run::run(config, &Outlet::View(View::new(None, open)))?;
        Ok(good)
    }
}

fn no_profile(problem: &str) -> String {
    format!("there is no seccomp profile, since it might lack calls: {problem}")
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let args: ExplainArgs = cli::parse(arguments)?;
    let config = args.config(args.replay.input.as_deref())?;
    let is_replay_narrowed = config
        .input
        .as_ref()
        .is_some_and(|it| config.target.attaches() || it.source.is_from_perf());
    let is_narrowed = is_replay_narrowed || args.common.narrows() || config.is_narrowed();
    if is_narrowed && args.show == Some(ViewChoice::Seccomp) {
        return Err(Error::usage(no_profile(
            "the trace leaves out calls or threads; leave out the options that narrow it",
        )));
    }
    let time_limit = (config.input.is_none() && config.target.command.is_none()).then_some(GLANCE);
    let options = Options {
        view: args.show.map(|choice| match choice {
            ViewChoice::Tree => sysbeam_explain::View::Tree,
            ViewChoice::Files => sysbeam_explain::View::Files,
            ViewChoice::Network => sysbeam_explain::View::Network,
            ViewChoice::Waits => sysbeam_explain::View::Waits,
            ViewChoice::Leaks => sysbeam_explain::View::Leaks,
            ViewChoice::Seccomp => sysbeam_explain::View::Seccomp,
        }),
        is_json: args.json,
        is_narrowed,
        target: target_words(arguments, &args.target.command)
            + if time_limit.is_some() { " sleep 1" } else { "" },
        against: args.against.as_deref().map(|path| args.read_good_run(path)).transpose()?,
    };
    let (file, handover) = (args.output.as_deref().unwrap_or("-".as_ref()), Handover::default());
    let open = || {
        Ok(OpenOutput::new(Destination::open(Some(file))?, |destination| {
            let out = Buffer::new(Box::new(destination), crate::messages::print);
            Box::new(Explainer::new(out, options.clone(), handover.clone()))
        }))
    };
    let finished =
        crate::run::run(config, &Outlet::View(View { time_limit, ..View::new(Some(file), open) }))?;
    match handover.refusal() {
        Some(problem) => Err(Error::other(no_profile(&problem))),
        None => Ok(finished.exit_code(args.fail_on_loss)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_that_shows_more_has_the_same_target() {
        let words =
            ["--json", "-o", "f", "--show=tree", "-ox", "-u", "www", "--", "sh", "-o", "a'b"]
                .map(Into::into);
        assert_eq!(super::target_words(&words, &words[8..]), r"-u www -- sh -o 'a'\''b'");
    }
}
