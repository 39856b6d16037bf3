//! Filters on system calls.
//!
//! All criteria become one tree of checks for each call. [`CallFilter`] evaluates it on decoded
//! calls, and always has the last word. Its [`sieve`](CallFilter::sieve) is the same tree for the
//! kernel, which lets through whatever depends on a check that it cannot make.

mod bind;
mod check;
mod criteria;
mod data;
mod kernel;
mod paths;
mod pattern;
mod searches;
mod texts;
mod values;

use rustc_hash::FxHashMap;
use sysbeam_abi::Abi;
use sysbeam_decode::{Filter, Invocation, KernelEvent, Session, Signal, Task, TaskExit, Verdict};
use sysbeam_expression::{Logic, Mistake};
use sysbeam_plan::layout::CALLS_PER_ABI;
use sysbeam_plan::{Search, Selection, Sieve, planned_calls};

use self::bind::Condition;
use self::check::Check;
pub use self::criteria::Criteria;
use self::paths::OpenFiles;
pub use self::paths::{absolute, lacks_a_descriptor, lacks_a_path};
pub use self::pattern::Pattern;
pub use self::values::parse_time;

/// Decides on decoded calls and other events.
pub struct CallFilter {
    criteria: Criteria,
    conditions: Vec<Condition>,
    selection: Selection,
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
        let (trees, session, open_files) = Default::default();
        Ok(CallFilter { criteria, conditions, selection, trees, session, open_files, undecided: 0 })
    }

    /// What the kernel can do of this filter, and whether that is all of it.
    pub fn sieve(&self) -> (Sieve, bool) {
        let sieve = Sieve { delay: self.criteria.delay, ..Sieve::default() };
        if !self.criteria.chooses_calls() && self.criteria.comms.is_empty() {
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

    /// Whether the call passes; None if that depends on what is not known, or not yet. With it,
    /// whether a text was missed.
    fn decide(&mut self, call: &Invocation) -> (Option<bool>, bool) {
        if self.is_too_early(call.entered) {
            return (Some(false), false);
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
        u128::from(self.session.since_start(time)) < self.criteria.delay.as_nanos()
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
        if !self.criteria.paths.is_empty() {
            self.open_files.follow(call, &self.session, &self.criteria.paths);
        }
    }

    fn concerns(&self, task: &Task, time: u64) -> bool {
        let comms = &self.criteria.comms;
        !self.is_too_early(time)
            && (comms.is_empty() || comms.iter().any(|comm| comm.matches(task.name())))
    }

    fn keeps_event(&mut self, event: &KernelEvent) -> bool {
        self.concerns(&event.task, event.time)
    }

    fn keeps_signal(&mut self, signal: &Signal) -> bool {
        !self.criteria.chooses_calls() && self.concerns(&signal.task, signal.time)
    }

    fn keeps_exit(&mut self, exit: &TaskExit) -> bool {
        self.open_files.forget(&exit.task);
        !self.criteria.chooses_calls() && self.concerns(&exit.task, exit.time)
    }
}
