//! Filters: expressions on calls and tracepoints, and the options of perf trace and strace.
//!
//! All criteria become one tree of checks for each call. [`CallFilter`] evaluates it on decoded
//! calls, and always has the last word. Its [`sieve`](CallFilter::sieve) is the same tree for the
//! kernel, which lets through whatever depends on a check that it cannot make.
//!
//! A tracepoint's expression is decided once: by the kernel ([`field_tests`]), or in a replay
//! ([`Recorded`]). For calls and tracepoints alike, `binder` says what a comparison means.

mod binder;
mod calls;
mod check;
mod criteria;
mod data;
mod events;
mod expression;
mod kernel;
mod paths;
mod recorded;
mod searches;
mod texts;
mod values;
mod why;

use rustc_hash::FxHashMap;
use sysbeam_abi::Abi;
pub use sysbeam_decode::absolute;
use sysbeam_decode::{
    Ending, Filter, Invocation, KernelEvent, Session, Signal, Task, TaskExit, Verdict,
};
use sysbeam_plan::layout::CALLS_PER_ABI;
use sysbeam_plan::{Search, Selection, Sieve, planned_calls};
use sysbeam_text::Mistake;

pub use self::binder::comm_glob;
use self::calls::Condition;
use self::check::Check;
pub use self::check::Status;
pub use self::criteria::Criteria;
pub use self::data::data_of;
pub use self::events::field_tests;
pub use self::expression::Expression;
use self::expression::Logic;
pub use self::paths::NamedFiles;
use self::paths::OpenFiles;
pub use self::recorded::{Recorded, selects};

/// Decides on decoded calls and other events.
pub struct CallFilter {
    criteria: Criteria,
    conditions: Vec<Condition>,
    selection: Selection,
    /// Whether the criteria can reject a call at all.
    tests_calls: bool,
    recorded: Option<Recorded>,
    selects_every_call: bool,
    trees: FxHashMap<(Abi, i32), Logic<Check>>,
    session: Session,
    open_files: OpenFiles,
    undecided: u64,
}

impl CallFilter {
    /// Checks the expressions against the selected calls of `abis`.
    pub fn new(criteria: Criteria, selection: Selection, abis: &[Abi]) -> Result<Self, Mistake> {
        let expressions = criteria.expressions.iter();
        let conditions = expressions
            .map(|(scope, expression)| Condition::new(expression, scope, &selection, abis))
            .collect::<Result<_, _>>()?;
        Ok(CallFilter {
            tests_calls: criteria.tests_calls(),
            criteria,
            conditions,
            selection,
            recorded: None,
            selects_every_call: true,
            trees: FxHashMap::default(),
            session: Session::default(),
            open_files: OpenFiles::default(),
            undecided: 0,
        })
    }

    /// Also leaves out the calls and events that a live source would not have sent.
    pub fn for_replay(self, recorded: Recorded, abis: &[Abi]) -> CallFilter {
        Abi::prepare(abis);
        let is_whole = |abi: &Abi| {
            abi.table().calls().all(|call| self.selection.contains(*abi, call.number.into()))
        };
        let selects_every_call = abis.iter().all(is_whole);
        CallFilter { recorded: Some(recorded), selects_every_call, ..self }
    }

    /// A test of whether a call may be about strace's files, by its entry alone; None if all may.
    pub fn test_of_files(&self) -> Option<impl Fn(&Invocation) -> bool + use<>> {
        let (files, session) = (self.criteria.files.clone()?, Session::default());
        Some(move |call: &Invocation| paths::takes(call, &session, &files) != Some(false))
    }

    /// What the kernel can do of this filter, and whether that is all of it.
    pub fn sieve(&self) -> (Sieve, bool) {
        let sieve = Sieve { delay: self.criteria.delay, ..Sieve::default() };
        if !self.tests_calls {
            return (sieve, true);
        }
        let (tests, is_exact) = kernel::compile(|abi, number| {
            let is_selected = self.selection.contains(abi, number.into());
            is_selected.then(|| self.criteria.tree(&self.conditions, abi, number))
        });
        (Sieve { tests, ..sieve }, is_exact)
    }

    /// What this filter needs of the calls, where lines are cut at `limit`.
    pub fn searches(&self, limit: u64) -> Vec<Search> {
        let mut found = Vec::new();
        if !self.conditions.is_empty() || !self.criteria.paths.is_empty() {
            let selected = planned_calls().filter(|it| self.selection.contains(it.0, it.1.into()));
            for (abi, number, _) in selected {
                let tree = self.criteria.tree(&self.conditions, abi, number);
                searches::find(&tree, limit, &mut |argument, limit| {
                    found.push(Search { abi, number, argument, limit });
                });
            }
        }
        found
    }

    /// A live source sends only what is selected, and what a script adds.
    fn is_selected(&self, call: &Invocation) -> bool {
        self.recorded.is_none() || self.selection.contains(call.abi, call.number.into())
    }

    /// Whether the call passes; None if that depends on what is not known, or not yet. With it,
    /// whether a text was missed.
    fn decide(&mut self, call: &Invocation) -> (Option<bool>, bool) {
        let is_candidate = self.is_selected(call) && !self.is_too_early(call.entered);
        if !is_candidate || !self.tests_calls {
            return (Some(is_candidate), false);
        }
        let number = (call.number as u32).min(CALLS_PER_ABI as u32 - 1) as i32;
        let tree = (self.trees.entry((call.abi, number)))
            .or_insert_with(|| self.criteria.tree(&self.conditions, call.abi, number));
        let mut lacks_text = false;
        let passes = tree.evaluate(&mut |check| {
            let holds = check.holds(call, &self.session, &self.open_files);
            lacks_text |= holds.is_none() && check.needs_text();
            holds
        });
        (passes, lacks_text)
    }

    fn is_too_early(&self, time: u64) -> bool {
        let delay = self.criteria.delay;
        !delay.is_zero() && u128::from(self.session.since_start(time)) < delay.as_nanos()
    }
}

impl Filter for CallFilter {
    fn start(&mut self, session: &Session) {
        self.session = session.clone();
    }

    fn at_entry(&mut self, call: &Invocation) -> Verdict {
        match self.decide(call).0 {
            Some(true) => Verdict::Keep,
            Some(false) => Verdict::Drop,
            None => Verdict::Wait,
        }
    }

    fn keeps_call(&mut self, call: &Invocation) -> bool {
        let (passes, lacks_text) = self.decide(call);
        self.undecided += u64::from(passes.is_none() && lacks_text);
        passes == Some(true)
    }

    fn undecided(&self) -> u64 {
        self.undecided
    }

    fn call_ended(&mut self, call: &Invocation) {
        if !self.criteria.paths.is_empty() && self.is_selected(call) {
            self.open_files.follow(call, &self.session, &self.criteria.paths);
        }
    }

    fn concerns(&self, task: &Task, time: u64) -> bool {
        let comms = &self.criteria.comms;
        !self.is_too_early(time)
            && (comms.is_empty() || comms.iter().any(|comm| comm.matches(task.name())))
    }

    fn keeps_event(&mut self, event: &KernelEvent) -> bool {
        if !self.concerns(&event.task, event.time) {
            return false;
        }
        let passes = self.recorded.as_mut().map_or(Some(true), |it| it.keeps(event, &self.session));
        self.undecided += u64::from(passes.is_none());
        passes == Some(true)
    }

    fn keeps_signal(&mut self, signal: &Signal) -> bool {
        !self.criteria.chooses_calls()
            && !self.criteria.hidden_signals.contains(&signal.number)
            && self.concerns(&signal.task, signal.time)
    }

    fn keeps_exit(&mut self, exit: &TaskExit) -> bool {
        self.open_files.forget(&exit.task);
        let is_hidden = match exit.ending {
            Ending::Exited(_) => self.criteria.hides_exits,
            Ending::Killed { signal, .. } => self.criteria.hidden_deaths.contains(&signal),
        };
        !self.criteria.chooses_calls() && !is_hidden && self.concerns(&exit.task, exit.time)
    }

    fn can_drop(&self) -> bool {
        !self.criteria.is_empty()
            || !self.selects_every_call
            || self.recorded.as_ref().is_some_and(Recorded::can_drop)
    }
}
