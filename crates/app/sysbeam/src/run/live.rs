//! Sets up the live source. This is the one place that fills in `LiveOptions`.

use std::rc::Rc;

use sysbeam_abi::Abi;
use sysbeam_bpf::scripts::Scripts;
use sysbeam_bpf::{Extension, RingSize};
use sysbeam_decode::{Filter, Grouping, Invocation, SummaryOptions};
use sysbeam_filter::CallFilter;
use sysbeam_host::Output;
use sysbeam_live::{EntryTest, Live, LiveOptions};
use sysbeam_plan::{Counting, Plan, Search, Selection, Surplus};
use sysbeam_text::Error;

use super::hints;
use crate::cli::flight::Flight;
use crate::config::{Config, Outlet, Requests, View};
use crate::ending::ignore_terminal_stops;
use crate::messages::tell;

/// The ring's size when stacks are copied through it.
const RING_FOR_STACKS: u64 = 64 << 20;
/// Enough for the forks, signals and exits that are all that is sent besides the counts.
const RING_FOR_COUNTS: u64 = 2 << 20;

/// A live trace that has been checked, but not started.
pub struct Setup {
    pub source: Unstarted,
    pub filter: CallFilter,
    pub flight: Flight,
    pub summary: Option<SummaryOptions>,
}

pub struct Unstarted {
    options: LiveOptions,
    pub scripts: Option<Box<dyn Extension>>,
    /// With the calls that the scripts take over.
    selection: Selection,
    searches: Vec<Search>,
    keeps_data: bool,
    /// Whether the kernel has all of the filter, if there is one.
    filter_is_exact: Option<bool>,
    has_summary: bool,
}

/// The options that follow directly from what was asked for.
fn asked_for(config: &Config, outlet: &Outlet, filter: &CallFilter) -> LiveOptions {
    let limit = config.planner.map_or(config.capture.limit, |planner| planner.capture_limit());
    let (mut options, tracer) = (LiveOptions::new(config.target.clone(), limit), &config.tracer);
    config.common.buffers.apply(&mut options);
    options.events = config.events.clone();
    options.when_over = crate::ending::leave_at_next_signal;
    options.shows_requests = config.requests != Requests::LeftOut;
    // A recording may be replayed with `strace -c`.
    let records_calls = matches!(outlet, Outlet::Recording { .. }) && !config.events.without_calls;
    options.measures_cpu_time = tracer.measures_cpu_time || records_calls;
    options.finds_causes = config.finds_causes;
    let is_in_parts = matches!(outlet, Outlet::Recording { options, .. }
        if options.switch_output.is_some() || options.max_size.is_some());
    options.is_narrowed = is_in_parts || config.is_narrowed();
    options.reads_file_states = tracer.reads_file_states;
    options.finds_namespaces = tracer.finds_namespaces;
    options.on_signal = tracer.on_signal;
    options.kills_on_exit = tracer.kills_on_exit;
    options.tampering.injections = tracer.injections.clone();
    let only_if = filter.test_of_files().filter(|_| !tracer.injections.is_empty());
    options.tampering.only_if = only_if.map(|test| -> EntryTest {
        Rc::new(move |record| Invocation::entered_by(record).is_some_and(|call| test(&call)))
    });
    options
}

/// The features that only BPF has, beyond those that `LiveOptions` can see for itself.
fn needs_of_bpf(config: &Config, outlet: &Outlet) -> impl Iterator<Item = &'static str> {
    let of_outlet = match outlet {
        Outlet::View(view) => view.summary.and_then(|summary| summary.needs_kernel),
        Outlet::Recording { .. } => None,
        Outlet::Top(_) => Some("top"),
    };
    let requests = (config.requests == Requests::Required).then_some("tracing io_uring's requests");
    [of_outlet, requests, config.scripts.as_ref().map(|_| "a script")].into_iter().flatten()
}

/// A view's summary, and what the kernel can count of it.
fn counts_for(
    view: &View,
    options: &LiveOptions,
    filter_is_exact: bool,
) -> Result<(Option<SummaryOptions>, Option<Counting>), Error> {
    let Some(summary) = view.summary else { return Ok((None, None)) };
    let obstacles = [
        (options.uses_ptrace(), "ptrace"),
        (options.finds_causes, "--why"),
        (!filter_is_exact, "a filter on paths, texts or names"),
        (view.max_events.is_some(), "--max-events"),
        (view.max_calls.is_some(), "--syscall-limit"),
        (view.min_stack.is_some(), "--min-stack"),
    ];
    let options = summary.given(obstacles.iter().find(|it| it.0).map(|it| it.1))?;
    let counting = (!options.counts_calls).then_some(Counting {
        is_quiet: summary.is_quiet,
        by_comm: options.grouping == Grouping::Comm,
        by_cgroup: options.grouping == Grouping::Cgroup,
        by_file: options.grouping == Grouping::File,
        runtime: options.shows_runtime,
        interval: None,
    });
    Ok((Some(options), counting))
}

fn ring_size(config: &Config, outlet: &Outlet, options: &LiveOptions) -> RingSize {
    // `top` may ask for the calls later.
    let only_counts = matches!(outlet, Outlet::View(_))
        && options.sieve.only_counts()
        && config.events.is_empty()
        && config.scripts.is_none();
    let has_running_tasks = config.target.attaches() || config.target.is_open_ended();
    let fitting = match () {
        _ if only_counts => RingSize::at_least(RING_FOR_COUNTS),
        // Only an attach takes many of these at once.
        _ if config.events.are_only_rare_stacks() && !has_running_tasks => None,
        _ if config.events.copies_stacks() => RingSize::at_least(RING_FOR_STACKS),
        _ => None,
    };
    config.common.buffers.mmap_pages.or(fitting).unwrap_or(options.ring_size)
}

impl Setup {
    pub fn new(config: &Config, outlet: &Outlet) -> Result<Setup, Error> {
        let filter = config.filter(Abi::HOST)?;
        let mut options = asked_for(config, outlet, &filter);
        // This chooses the backend, on which all that follows depends.
        options.check()?;
        needs_of_bpf(config, outlet).try_for_each(|feature| options.require_bpf(feature))?;

        options.notices.extend_from_slice(&config.notices);
        options.notices.extend(options.target.programs.iter().filter_map(hints::of_program));
        if config.hints_at_children {
            options.notices.extend(hints::of_children(&options.target));
        }

        let (is_exact, summary);
        (options.sieve, is_exact) = filter.sieve();
        if !matches!(outlet, Outlet::View(_)) && !config.criteria.is_empty() {
            // Only a view decodes the calls, and can finish what the kernel leaves undecided.
            options.require_bpf("filtering calls that are not shown one by one")?;
            if !is_exact {
                return Err(Error::usage(
                    "the kernel cannot decide this filter alone; give it to `sysbeam trace`, live or with -i",
                ));
            }
        }
        (summary, options.sieve.counting) = match outlet {
            Outlet::View(view) => counts_for(view, &options, is_exact)?,
            Outlet::Recording { .. } => (None, None),
            &Outlet::Top(interval) => {
                let quiet = Counting { is_quiet: true, by_file: true, ..Counting::default() };
                (None, Some(Counting { interval: Some(interval), ..quiet }))
            }
        };
        options.ring_size = ring_size(config, outlet, &options);

        let mut selection = config.selection.clone();
        let scripts = (config.scripts.as_ref())
            .map(|scripts| Scripts::open(scripts, &mut options.events, &mut selection))
            .transpose()
            .map_err(Error::other)?;
        let flight = config.flight.prepare(&options.target, &selection, Abi::HOST)?;
        options.sieve.surplus = match outlet {
            Outlet::View(_) if !config.flight.is_wanted() => Surplus::Harmless,
            Outlet::Recording { .. } => Surplus::Withdrawn,
            Outlet::View(_) | Outlet::Top(_) => Surplus::Tolerated,
        };
        let mut searches = config.flight.searches(&selection, config.capture.limit)?;
        searches.extend(filter.searches(config.capture.limit));
        let source = Unstarted {
            options,
            scripts: scripts.map(|scripts| Box::new(scripts) as _),
            selection,
            searches,
            keeps_data: !matches!(outlet, Outlet::Recording { options, .. } if options.withholds_payloads),
            filter_is_exact: filter.can_drop().then_some(is_exact),
            has_summary: summary.is_some(),
        };
        Ok(Setup { source, filter, flight, summary })
    }
}

impl Unstarted {
    /// Starts the trace, without the readers of `output`. `prepare` is called just before it
    /// begins, with the final options and the process that waits to run the command.
    pub fn start<T>(
        mut self,
        config: &Config,
        output: Option<Output>,
        prepare: impl FnOnce(&LiveOptions, Option<u32>) -> Result<T, Error>,
    ) -> Result<(Live, T), Error> {
        self.options.output = output;
        let (capture, planner) = (config.capture, config.planner);
        let plan = || match planner {
            Some(planner) => planner.plan(&self.selection, &self.searches),
            None if !self.keeps_data => Plan::compile_without_data(&self.selection, capture),
            None if self.searches.is_empty() => sysbeam_presets::plan(&self.selection, capture),
            None => Plan::compile_each(&self.selection, |_, _| Some(capture), &self.searches),
        };
        let started =
            Live::start_extended(self.options, plan, self.scripts, |options, command| {
                if config.is_verbose {
                    describe(options, self.filter_is_exact, self.has_summary);
                }
                prepare(options, command)
            })?;
        if config.tracer.ignores_terminal_stops {
            ignore_terminal_stops();
        }
        Ok(started)
    }
}

fn describe(options: &LiveOptions, filter_is_exact: Option<bool>, has_summary: bool) {
    if options.uses_ptrace() {
        return tell("with ptrace, filters and summaries work on the calls' records");
    }
    tell(format_args!("the kernel's buffer has {} KiB", options.ring_layout().size / 1024));
    match filter_is_exact {
        Some(true) => tell("the filter is decided in the kernel"),
        Some(false) => {
            tell("the kernel narrows the calls down, and the filter is decided on their records")
        }
        None => {}
    }
    match (has_summary, options.sieve.counting) {
        (true, Some(_)) => tell("the summary is counted in the kernel"),
        (true, None) => tell("the summary is made from the calls' records"),
        _ => {}
    }
}
