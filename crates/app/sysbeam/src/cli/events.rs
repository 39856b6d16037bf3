//! The options for calls, tracepoints, page faults and stacks.

use sysbeam_abi::Abi;
use sysbeam_bpf::events::{Catalog, Event, EventOptions, Stacks};
use sysbeam_filter::field_tests;
use sysbeam_perfevent::selector::Selector;
use sysbeam_perfevent::{CallGraph, Counter, Terms, selector};
use sysbeam_plan::{Selection, SelectionError};
use sysbeam_text::Error;
use sysbeam_tracefmt::tracefs::Tracefs;

use super::selectors::{EVENT, FilterArgs};
use crate::replay::ReplayedEvents;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Faults {
    All,
    Maj,
    Min,
}

/// The value of `--call-graph`.
#[derive(Clone, Copy, Debug)]
struct Unwinding {
    method: CallGraph,
    /// perf's `fp,N`.
    most_frames: Option<u32>,
}

fn unwinding(text: &str) -> Result<Unwinding, String> {
    let Some(frames) = text.strip_prefix("fp,") else {
        return Ok(Unwinding { method: text.parse()?, most_frames: None });
    };
    let frames = frames.parse().map_err(|_| "`fp,` takes the most frames, such as fp,32")?;
    Ok(Unwinding { method: CallGraph::FramePointers, most_frames: Some(frames) })
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Events")]
pub struct EventArgs {
    // Before `lists`: clap forgets an option's places once it has taken its values.
    #[command(flatten)]
    pub filters: FilterArgs,

    /// Calls: names, globs such as '*msg', groups such as %file, and ! to leave out; and tracepoints, such as sched:*
    #[arg(id = EVENT, short = 'e', long = "event", alias = "expr", value_name = "LIST", display_order = 0)]
    pub lists: Vec<String>,

    /// Trace page faults: all, maj or min [default: maj]
    #[arg(short = 'F', long = "pf", value_name = "KIND", num_args = 0..=1, default_missing_value = "maj", hide_possible_values = true)]
    faults: Vec<Faults>,

    /// Trace no system calls
    #[arg(long, overrides_with = "syscalls")]
    no_syscalls: bool,

    /// Trace system calls although -e names only other events
    #[arg(long)]
    syscalls: bool,

    /// Show nothing until this event
    #[arg(long, value_name = "EVENT")]
    switch_on: Option<String>,

    /// Show nothing after this event, until the one of --switch-on
    #[arg(long, value_name = "EVENT")]
    switch_off: Option<String>,

    /// Show the events that switch, too
    #[arg(long)]
    show_on_off_events: bool,

    /// Print tracepoints as the kernel's own format says
    #[arg(long = "libtraceevent_print", alias = "libtraceevent-print")]
    pub uses_print_format: bool,

    /// Show who called: fp, dwarf, or dwarf,BYTES to copy more than 8192 bytes of stack
    #[arg(long, value_name = "MODE", value_parser = unwinding, help_heading = "Stacks")]
    call_graph: Option<Unwinding>,

    /// Show the kernel's frames of system calls too
    #[arg(long, help_heading = "Stacks")]
    kernel_syscall_graph: bool,

    /// At most so many frames [default: 127]; implies --call-graph dwarf
    #[arg(long, value_name = "N", help_heading = "Stacks")]
    max_stack: Option<u32>,

    /// Only calls and events with at least so many frames; implies --call-graph dwarf
    #[arg(long, value_name = "N", help_heading = "Stacks")]
    pub min_stack: Option<u32>,

    /// `-e` has also named scripts, which have events of their own.
    #[arg(skip)]
    pub has_scripts: bool,
}

/// Leaves only the system calls in the lists of `-e`.
pub fn calls_among(lists: &[String]) -> Vec<&str> {
    let items = lists.iter().flat_map(|list| selector::split(list));
    items.filter(|item| !is_event(item)).map(|item| item.text()).collect()
}

/// No call has a `-` in its name, so that is a slip for a counter.
fn is_event(item: &selector::Item) -> bool {
    let is_word = |it: char| it.is_ascii_lowercase() || it == '-';
    item.is_event() || item.text().contains('-') && item.text().chars().all(is_word)
}

/// What is no call's name may be a tracepoint's, without its system.
fn refuse_calls(error: SelectionError) -> Error {
    if let SelectionError::UnknownCall { name, .. } = &error
        && let Ok(tracepoints) = Tracefs::open().and_then(|tracefs| tracefs.events())
        && let Some((system, _)) = tracepoints.iter().find(|(_, known)| known == name)
    {
        return Error::usage(format!(
            "no system call is named '{name}'; did you mean the tracepoint '{system}:{name}'?"
        ));
    }
    Error::usage(error)
}

impl EventArgs {
    /// Whether system calls are traced.
    pub fn traces_calls(&self) -> bool {
        let mut items = self.lists.iter().flat_map(|list| selector::split(list)).peekable();
        let only_events = items.peek().is_some() && items.all(|item| is_event(&item));
        !self.no_syscalls && (self.syscalls || !only_events)
    }

    fn method(&self) -> Option<CallGraph> {
        self.call_graph.map(|unwinding| unwinding.method)
    }

    fn most_frames(&self) -> Option<u32> {
        self.max_stack.or(self.call_graph.and_then(|unwinding| unwinding.most_frames))
    }

    pub fn stacks(&self, terms: &Terms) -> Option<Stacks> {
        let limit = terms.max_stack.or(self.most_frames());
        let is_implied = limit.is_some() || self.min_stack.is_some();
        let user = terms.call_graph.or(self.method()).or(is_implied.then_some(CallGraph::DWARF));
        let limit = limit.unwrap_or(Stacks::USUAL_LIMIT.max(self.min_stack.unwrap_or(0)));
        user.filter(|&user| user != CallGraph::None).map(|user| Stacks {
            user,
            kernel: true,
            limit,
            ..Stacks::USUAL
        })
    }

    fn call_stacks(&self) -> Option<Stacks> {
        let kernel = self.kernel_syscall_graph;
        let limit = self.max_stack.unwrap_or(Stacks::USUAL_LIMIT);
        let of_kernel =
            kernel.then_some(Stacks { user: CallGraph::None, kernel, limit, ..Stacks::USUAL });
        self.stacks(&Terms::default()).map(|stacks| Stacks { kernel, ..stacks }).or(of_kernel)
    }

    fn check(&self) -> Result<(), Error> {
        let has_switch = self.switch_on.is_some() || self.switch_off.is_some();
        let problem = if self.no_syscalls && !calls_among(&self.lists).is_empty() {
            "-e names system calls, and --no-syscalls leaves them out; drop one of the two"
        } else if self.no_syscalls
            && self.lists.is_empty()
            && self.faults.is_empty()
            && !self.has_scripts
        {
            "--no-syscalls leaves nothing to trace; add events with -e or -F"
        } else if self.kernel_syscall_graph && !self.traces_calls() {
            "--kernel-syscall-graph is for system calls, and none are traced; use --call-graph"
        } else if self.show_on_off_events && !has_switch {
            "--show-on-off-events needs --switch-on or --switch-off"
        } else if self.min_stack.zip(self.most_frames()).is_some_and(|(least, most)| least > most) {
            "--min-stack is more than --max-stack, so nothing could show; lower it"
        } else if self.min_stack.is_some() && self.method() == Some(CallGraph::None) {
            "--min-stack needs stacks; use --call-graph fp or dwarf"
        } else {
            return Ok(());
        };
        Err(Error::usage(problem))
    }

    /// For a recording, which holds every selected call.
    pub fn refuse_filters_of_calls(&self) -> Result<(), Error> {
        let has_calls = |&number: &usize| !calls_among(&self.lists[number..=number]).is_empty();
        for list in (0..self.lists.len()).filter(has_calls).map(Some).chain([None]) {
            if self.filters.after(list)?.is_some() {
                return Err(Error::usage(
                    "here --filter must follow an -e that names only tracepoints; filter the calls when they are replayed, with `sysbeam trace -i`",
                ));
            }
        }
        Ok(())
    }

    /// The calls that the lists of `-e` select.
    pub fn selection(&self, abis: &[Abi]) -> Result<Selection, Error> {
        let calls = calls_among(&self.lists);
        if !self.traces_calls() {
            Ok(Selection::none())
        } else if calls.is_empty()
            && self.lists.iter().all(|list| !list.trim_matches([',', ' ']).is_empty())
        {
            Ok(Selection::all())
        } else {
            Selection::parse_for(&calls.join(","), abis).map_err(refuse_calls)
        }
    }

    /// The events that a replay shows, or `None` for all. Refuses what only a live trace can do.
    pub fn for_replay(&self) -> Result<Option<ReplayedEvents>, Error> {
        let mut selectors = Vec::new();
        for (number, list) in self.lists.iter().enumerate() {
            for item in selector::split(list).into_iter().filter(is_event) {
                selectors.push((item.parse()?, self.filters.after(Some(number))?));
            }
        }
        let is_modified =
            |it: &Selector| it.terms != Terms::default() || !it.in_user || !it.in_kernel;
        let options = [
            ("an event's term or modifier", selectors.iter().any(|it| is_modified(&it.0))),
            ("-F", !self.faults.is_empty()),
            ("--switch-on", self.switch_on.is_some()),
            ("--switch-off", self.switch_off.is_some()),
            ("--show-on-off-events", self.show_on_off_events),
            ("--call-graph", self.call_graph.is_some()),
            ("--max-stack", self.max_stack.is_some()),
            ("--kernel-syscall-graph", self.kernel_syscall_graph),
        ];
        match options.into_iter().find(|(_, is_given)| *is_given) {
            None => Ok((!self.lists.is_empty()).then_some(selectors)),
            Some((option, _)) => Err(Error::usage(format!(
                "{option} chooses what is captured, so give it to `sysbeam trace record`; a replay shows what was recorded"
            ))),
        }
    }

    fn find(&self, catalog: &mut Catalog, item: &selector::Item) -> Result<Vec<Event>, Error> {
        let mut events = catalog.find(&item.parse().map_err(Error::usage)?)?;
        events.iter_mut().for_each(|event| event.stacks = self.stacks(&event.terms));
        Ok(events)
    }

    /// What is to be traced beside the calls.
    pub fn resolve(&self) -> Result<EventOptions, Error> {
        self.check()?;
        let mut options = EventOptions::default();
        options.without_calls = !self.traces_calls();
        options.call_stacks = self.call_stacks().filter(|_| !options.without_calls);
        for (kind, counter) in
            [(Faults::Maj, Counter::MAJOR_FAULTS), (Faults::Min, Counter::MINOR_FAULTS)]
        {
            if self.faults.contains(&kind) || self.faults.contains(&Faults::All) {
                let mut event = Event::of_counter(counter);
                event.stacks = self.stacks(&event.terms);
                options.add(event)?;
            }
        }
        let mut catalog = Catalog::default();
        for (number, list) in self.lists.iter().enumerate() {
            let filter = self.filters.after(Some(number))?;
            for item in selector::split(list).iter().filter(|item| is_event(item)) {
                for mut event in self.find(&mut catalog, item)? {
                    if let Some(filter) = &filter {
                        event.filter = Some(field_tests(filter, &event.name, event.format())?);
                    }
                    options.add(event)?;
                }
            }
        }
        for (list, switches_on) in [(&self.switch_on, true), (&self.switch_off, false)] {
            let Some(list) = list else { continue };
            let items = selector::split(list);
            if items.is_empty() {
                return Err(Error::usage(
                    "a switch needs an event, such as sched:sched_process_exec",
                ));
            }
            for item in items {
                if !is_event(&item) {
                    let tracepoint = format!("syscalls:sys_enter_{}", item.text());
                    let message =
                        format!("a switch is a tracepoint; that of a call is `{tracepoint}`");
                    return Err(Error::usage(item.mistake(message)));
                }
                for event in self.find(&mut catalog, &item)? {
                    options.add_switch(event, switches_on, self.show_on_off_events);
                }
            }
        }
        Ok(options)
    }
}
