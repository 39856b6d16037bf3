//! What a command line asks for. Every command that traces fills in a [`Config`], in any order,
//! and gives it to `run::run` with an [`Outlet`].

use std::path::Path;
use std::time::Duration;

use sysbeam_abi::Abi;
use sysbeam_bpf::events::EventOptions;
use sysbeam_bpf::scripts::ScriptOptions;
use sysbeam_decode::{Sink, SummaryOptions};
use sysbeam_filter::{CallFilter, Criteria};
use sysbeam_host::{Output, Target};
use sysbeam_live::{Injection, OnSignal};
use sysbeam_plan::{Capture, Plan, Search, Selection};
use sysbeam_recording::{Choice, RecordingOptions};
use sysbeam_text::Error;

use crate::cli::common::CommonArgs;
use crate::cli::flight::FlightArgs;
use crate::destination::{Destination, Reader};
use crate::replay::Input;

/// What is traced, and how.
pub struct Config<'a> {
    /// The options that all commands share. Only `run` reads them.
    pub common: CommonArgs,
    pub target: Target,
    /// A recording in place of a live trace.
    pub input: Option<Input>,
    /// The calls to trace.
    pub selection: Selection,
    pub requests: Requests,
    /// Tracepoints, page faults and stacks.
    pub events: EventOptions,
    pub scripts: Option<ScriptOptions>,
    /// Taken from the kernel's perf events, for a recording.
    pub samples: Option<Choice>,
    pub criteria: Criteria,
    /// How much is captured of each call.
    pub capture: Capture,
    /// For a command that captures more of some calls than of others.
    pub planner: Option<&'a dyn Planner>,
    pub tracer: Tracer,
    pub flight: FlightArgs,
    /// Say why calls are slow or fail.
    pub finds_causes: bool,
    /// What the user is told as a live trace starts.
    pub notices: Vec<String>,
    /// Say so if the target has children that are not traced.
    pub hints_at_children: bool,
    /// Say how the trace is set up.
    pub is_verbose: bool,
    /// End with figures on sysbeam's own work.
    pub shows_tool_stats: bool,
}

impl<'a> Config<'a> {
    /// A trace of the selected calls, and nothing else.
    pub fn new(
        common: &CommonArgs,
        target: Target,
        selection: Selection,
        capture: Capture,
    ) -> Config<'a> {
        Config {
            common: common.clone(),
            target,
            input: None,
            requests: match (selection.names_requests(), selection.has_requests()) {
                (true, _) => Requests::Required,
                (_, true) => Requests::WherePossible,
                _ => Requests::LeftOut,
            },
            selection,
            events: EventOptions::default(),
            scripts: None,
            samples: None,
            criteria: Criteria::default(),
            capture,
            planner: None,
            tracer: Tracer::default(),
            flight: FlightArgs::default(),
            finds_causes: false,
            notices: Vec::new(),
            hints_at_children: true,
            is_verbose: false,
            shows_tool_stats: false,
        }
    }

    /// Whether some calls or threads of the target may be left out.
    pub fn is_narrowed(&self) -> bool {
        let target = &self.target;
        self.selection != Selection::all()
            || self.events.without_calls
            || self.events.names().next().is_some()
            || self.scripts.is_some()
            || self.flight.is_wanted()
            || !self.criteria.is_empty()
            || !(target.inherit && target.threads.is_empty() && target.excluded.is_empty())
            || target.cpus.is_some()
    }

    /// The criteria, bound to the calls of `abis`.
    pub fn filter(&self, abis: &[Abi]) -> Result<CallFilter, Error> {
        let (criteria, without_calls) = (&self.criteria, self.events.without_calls);
        let of_calls = [
            ("--duration", !criteria.longer_than.is_zero()),
            ("--failure", criteria.only_failures),
            ("--path", !criteria.paths.is_empty()),
            ("a --filter before the first -e", !criteria.expressions.is_empty()),
        ];
        if let Some((option, _)) = of_calls.iter().find(|it| it.1 && without_calls) {
            return Err(Error::usage(format!(
                "{option} chooses among system calls, and none are traced; a tracepoint takes --filter after its -e"
            )));
        }
        // A script may take over calls although none are selected.
        let is_open = self.scripts.is_some() && without_calls;
        let selection = if is_open { Selection::all() } else { self.selection.clone() };
        Ok(CallFilter::new(criteria.clone(), selection, abis)?)
    }
}

/// Whether the requests of io_uring are traced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Requests {
    LeftOut,
    WherePossible,
    /// The user has asked for them, so a source without them is an error.
    Required,
}

/// Says for each call what is captured.
pub trait Planner: Sync {
    /// The most that is captured of any buffer.
    fn capture_limit(&self) -> u64;

    fn plan(&self, selection: &Selection, searches: &[Search]) -> Plan;
}

/// What the tracer does besides capturing calls.
#[derive(Clone, Default)]
pub struct Tracer {
    pub measures_cpu_time: bool,
    /// With a descriptor's name, send what a pidfd, an eventfd and their like hold.
    pub reads_file_states: bool,
    pub on_signal: OnSignal,
    /// Ctrl-Z does not stop sysbeam.
    pub ignores_terminal_stops: bool,
    pub kills_on_exit: bool,
    pub finds_namespaces: bool,
    pub injections: Vec<(Selection, Injection)>,
}

/// Where the records go.
pub enum Outlet<'a> {
    View(View<'a>),
    /// To perf.data, and if `is_shown` to standard error too.
    Recording {
        options: RecordingOptions,
        is_shown: bool,
    },
    /// The tables of `top`, refreshed at this interval.
    Top(Duration),
}

/// The records are decoded, and their events given to a sink.
pub struct View<'a> {
    /// The file that `open` would replace.
    pub file: Option<&'a Path>,
    pub open: Box<dyn Fn() -> Result<OpenOutput<'a>, Error> + 'a>,
    pub summary: Option<Summary>,
    pub max_events: Option<u64>,
    pub max_calls: Option<u64>,
    /// Only events with at least so many frames.
    pub min_stack: Option<u32>,
    /// A live trace ends after so long.
    pub time_limit: Option<Duration>,
}

impl<'a> View<'a> {
    /// Every event, and no summary.
    pub fn new(
        file: Option<&'a Path>,
        open: impl Fn() -> Result<OpenOutput<'a>, Error> + 'a,
    ) -> View<'a> {
        View {
            file,
            open: Box::new(open),
            summary: None,
            max_events: None,
            max_calls: None,
            min_stack: None,
            time_limit: None,
        }
    }
}

/// An output that waits for the trace to begin.
pub struct OpenOutput<'a> {
    /// What to call it in a message.
    pub name: String,
    /// The pipe or terminal that it is. Whoever reads there is not traced.
    pub channel: Option<Output>,
    /// Nobody is watching it, so a replay may show its progress.
    pub is_file: bool,
    pub sink: Box<dyn FnOnce() -> Box<dyn Sink> + 'a>,
    /// It is dropped after `sink`, which closes its input.
    pub reader: Option<Reader>,
}

impl<'a> OpenOutput<'a> {
    pub fn new(
        destination: Destination,
        sink: impl FnOnce(Destination) -> Box<dyn Sink> + 'a,
    ) -> OpenOutput<'a> {
        let (name, channel) = (destination.name.clone(), destination.channel());
        let is_file = channel.is_none() && !destination.is_terminal();
        OpenOutput { name, channel, is_file, sink: Box::new(|| sink(destination)), reader: None }
    }
}

/// The statistics that end a view.
#[derive(Clone, Copy)]
pub struct Summary {
    pub options: SummaryOptions,
    /// They are all that shows.
    pub is_quiet: bool,
    /// The first option that only the kernel's own counts can honour.
    pub needs_kernel: Option<&'static str>,
}

impl Summary {
    /// What to summarise. `obstacle` is the option, if any, that keeps the kernel from counting.
    pub fn given(&self, obstacle: Option<&str>) -> Result<SummaryOptions, Error> {
        if let (Some(obstacle), Some(option)) = (obstacle, self.needs_kernel) {
            return Err(Error::usage(format!(
                "{option} needs the kernel's counts, and with {obstacle} the summary is made from the calls' records; leave out one of them"
            )));
        }
        Ok(SummaryOptions {
            counts_calls: self.options.counts_calls || obstacle.is_some(),
            ..self.options
        })
    }
}
