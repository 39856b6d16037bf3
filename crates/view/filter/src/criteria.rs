//! What the user asks for, and the checks that this means for one call.

use std::time::Duration;

use sysbeam_abi::{Abi, Call};
use sysbeam_expression::{Expression, Logic};
use sysbeam_plan::Selection;
use sysbeam_plan::layout::{COMPARE_EQUAL, COMPARE_GREATER};

use crate::Pattern;
use crate::bind::Condition;
use crate::check::{Check, INT, Subject, WORD};

/// All of these must hold. Within a list of patterns, one is enough.
#[derive(Clone, Debug, Default)]
pub struct Criteria {
    /// Each applies to the calls of its selection only.
    pub expressions: Vec<(Selection, Expression)>,
    pub longer_than: Duration,
    pub only_failures: bool,
    pub paths: Vec<Pattern>,
    pub comms: Vec<Pattern>,
    /// Nothing shows that begins sooner after the start.
    pub delay: Duration,
}

/// A connection that fails in the background reports it only in `getsockopt(SO_ERROR)`.
fn reports_socket_error(abi: Abi, call: &Call) -> Option<Logic<Check>> {
    let is = |register, name| {
        let value = abi.table().constant(name)?;
        Some(Check::number(Subject::Register(register), INT, COMPARE_EQUAL, value))
    };
    let is_clear = Check::number(Subject::Pointee(3), INT, COMPARE_EQUAL, 0);
    (call.name == "getsockopt").then_some(())?;
    Some(Logic::All(vec![is(1, "SOL_SOCKET")?, is(2, "SO_ERROR")?, is_clear.negated_if(true)]))
}

impl Criteria {
    /// Whether only certain calls are asked for, so that signals and exits would be noise.
    pub(crate) fn chooses_calls(&self) -> bool {
        !self.expressions.is_empty()
            || !self.longer_than.is_zero()
            || self.only_failures
            || !self.paths.is_empty()
    }

    /// Whether everything passes.
    pub fn is_empty(&self) -> bool {
        !self.chooses_calls() && self.comms.is_empty() && self.delay.is_zero()
    }

    pub(crate) fn tree(&self, conditions: &[Condition], abi: Abi, number: i32) -> Logic<Check> {
        let call = abi.table().call(number.into()).unwrap_or(abi.table().unknown_call());
        let mut parts: Vec<_> = conditions.iter().map(|it| it.tree(abi, number, call)).collect();
        if !self.comms.is_empty() {
            parts.push(Logic::Any(self.comms.iter().map(|it| Check::comm(it, call)).collect()));
        }
        if !self.longer_than.is_zero() {
            let least = self.longer_than.as_nanos() as u64;
            parts.push(Check::number(Subject::Duration, WORD, COMPARE_GREATER, least));
        }
        if self.only_failures {
            let ways = [Check::failed(), Logic::Test(Check::Killed)];
            let ways = ways.into_iter().chain(reports_socket_error(abi, call));
            parts.push(Logic::Any(ways.collect()));
        }
        if !self.paths.is_empty() {
            parts.push(Check::path(self.paths.clone(), true, call));
        }
        Logic::All(parts)
    }
}
