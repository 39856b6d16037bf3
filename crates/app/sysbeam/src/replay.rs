//! A recording in place of the live source, for both tracing commands.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sysbeam_abi::Abi;
use sysbeam_decode::{Filter, Invocation, KernelEvent, Signal, TaskExit, Verdict};
use sysbeam_live::Target;
use sysbeam_perfevent::selector::Selector;
use sysbeam_plan::Selection;
use sysbeam_recording::Replay;
use sysbeam_text::Error;

use crate::destination::Destination;

/// An open recording.
pub struct Input {
    pub source: Box<Replay>,
    narrows_tasks: bool,
}

/// Leaves out what a live source would not have sent.
struct Selected {
    selection: Selection,
    /// `None` for all events.
    events: Option<Vec<Selector>>,
    /// Whether the count of lost events may include some that would not have shown.
    loss_is_a_bound: bool,
    inner: Box<dyn Filter>,
}

/// Whether the user gave an option, whose default a recording may otherwise replace.
pub fn is_given<T: clap::CommandFactory>(id: &str, arguments: &[OsString]) -> bool {
    let matches = T::command().no_binary_name(true).try_get_matches_from(arguments);
    matches.is_ok_and(|all| all.value_source(id) == Some(clap::parser::ValueSource::CommandLine))
}

impl Input {
    /// Opens `path`, for a trace that goes to `output`. Of `target`, only the lists of tasks apply.
    pub fn open(path: &Path, target: &Target, output: Option<&Path>) -> Result<Input, Error> {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        if identity(path).is_some() && identity(path) == output.and_then(identity) {
            return Err(Error::usage(format!(
                "the output would replace the recording {}; name another file",
                path.display()
            )));
        }
        let live_only = [
            (target.command.is_some(), "a command"),
            (target.user.is_some(), "a user"),
            (!target.cgroups.is_empty(), "a cgroup"),
            (target.cpus.is_some(), "CPUs (`sysbeam script --cpu` can)"),
        ];
        if let Some((_, what)) = live_only.iter().find(|(is_given, _)| *is_given) {
            return Err(Error::usage(format!(
                "a replay cannot take {what} as its target; -p chooses among the recorded processes"
            )));
        }
        let mut input = Input { source: Box::new(Replay::open(path)?), narrows_tasks: false };
        input.narrow(target);
        Ok(input)
    }

    /// Keeps only the tasks that `target` lists, if it lists any.
    pub fn narrow(&mut self, target: &Target) {
        if target.attaches() || !target.excluded.is_empty() {
            self.narrows_tasks = true;
            self.source.narrow(target);
        }
    }

    /// The ABIs by which to read the names of calls: the recording's, not this machine's.
    pub fn abis(&self) -> &'static [Abi] {
        self.source.abis()
    }

    /// Refuses to look for io_uring's requests where there can be none.
    pub fn check_requests(&self, are_asked_for: bool) -> Result<(), Error> {
        if are_asked_for && self.source.is_from_perf() {
            return Err(Error::usage(
                "this recording cannot have io_uring's requests; `sysbeam trace record` keeps them",
            ));
        }
        Ok(())
    }

    /// Shows progress unless the trace itself goes to the terminal.
    pub fn show_progress(&mut self, destination: &Destination) {
        if destination.channel().is_none() && !destination.is_terminal() {
            self.source.show_progress();
        }
    }

    /// Adds the selection of calls and events to the filter that a live trace would have.
    pub fn filter(
        &self,
        selection: Selection,
        events: Option<Vec<Selector>>,
        inner: Box<dyn Filter>,
    ) -> Box<dyn Filter> {
        Abi::prepare(self.abis());
        let is_whole = |abi: &Abi| {
            abi.table().calls().all(|call| selection.contains(*abi, call.number.into()))
        };
        let loss_is_a_bound = self.narrows_tasks
            || events.is_some()
            || self.source.is_from_perf()
            || !self.abis().iter().all(is_whole);
        Box::new(Selected { selection, events, loss_is_a_bound, inner })
    }
}

impl Filter for Selected {
    fn start(&mut self, session: &sysbeam_decode::Session) {
        self.inner.start(session);
    }

    fn call_ended(&mut self, call: &Invocation) {
        // A live source would not have sent the others.
        if self.selection.contains(call.abi, call.number.into()) {
            self.inner.call_ended(call);
        }
    }

    fn concerns(&self, task: &sysbeam_decode::Task, time: u64) -> bool {
        self.inner.concerns(task, time)
    }

    fn at_entry(&mut self, call: &Invocation) -> Verdict {
        match self.selection.contains(call.abi, call.number.into()) {
            true => self.inner.at_entry(call),
            false => Verdict::Drop,
        }
    }

    fn keeps_call(&mut self, call: &Invocation) -> bool {
        self.inner.keeps_call(call)
    }

    fn undecided(&self) -> u64 {
        self.inner.undecided()
    }

    fn keeps_event(&mut self, event: &KernelEvent) -> bool {
        let name = &event.of_type.name;
        let selects = |selector: &Selector| match (selector.counter(), name.split_once(':')) {
            (Some(counter), _) => name.split(':').next() == Some(counter.name),
            (None, parts) => parts.is_some_and(|(system, name)| selector.matches(system, name)),
        };
        self.events.as_ref().is_none_or(|all| all.iter().any(selects))
            && self.inner.keeps_event(event)
    }

    fn keeps_signal(&mut self, signal: &Signal) -> bool {
        self.inner.keeps_signal(signal)
    }

    fn keeps_exit(&mut self, exit: &TaskExit) -> bool {
        self.inner.keeps_exit(exit)
    }

    fn can_drop(&self) -> bool {
        self.loss_is_a_bound || self.inner.can_drop()
    }
}
