//! What the user asks for, and the checks that this means for one call.

use std::rc::Rc;
use std::time::Duration;

use sysbeam_abi::{Abi, Call};
use sysbeam_plan::Selection;
use sysbeam_plan::layout::{COMPARE_EQUAL, COMPARE_GREATER};
use sysbeam_text::Glob;

use crate::binder::{INT, WORD};
use crate::calls::Condition;
use crate::check::{Check, Status, Subject};
use crate::expression::{Expression, Logic};
use crate::paths::NamedFiles;

/// All of these must hold. Within a list of patterns, one is enough.
#[derive(Clone, Default)]
pub struct Criteria {
    /// Each applies to the calls of its selection only.
    pub expressions: Vec<(Selection, Expression)>,
    pub longer_than: Duration,
    pub only_failures: bool,
    pub paths: Vec<Glob>,
    pub comms: Vec<Glob>,
    /// Nothing shows that begins sooner after the start.
    pub delay: Duration,
    /// The ways in which a call may end. This and the rest are strace's, which hide no signal or
    /// exit unless they say so.
    pub statuses: Option<Vec<Status>>,
    pub files: Option<Rc<NamedFiles>>,
    pub hidden_signals: Vec<u32>,
    /// The signals by which a thread may die unseen.
    pub hidden_deaths: Vec<u32>,
    pub hides_exits: bool,
    /// Only user space tests `statuses`, since a trigger must see the hidden calls too.
    pub tests_statuses_late: bool,
}

const ERESTART_RESTARTBLOCK: u64 = 516;

/// The check that a call has ended so, as far as possible in terms that the kernel can test.
fn ends_as(status: Status) -> Logic<Check> {
    let errno_is = |number| Check::number(Subject::Errno, INT, COMPARE_EQUAL, number);
    let in_user_space = Logic::Test(Check::Ended(status));
    match status {
        Status::Failed => Check::failed(),
        // The line of `restart_syscall` names the call that was interrupted, so that must be seen.
        Status::Successful => Logic::All(vec![
            Logic::Any(vec![errno_is(0), errno_is(ERESTART_RESTARTBLOCK)]),
            in_user_space,
        ]),
        // The kernel judges a call at its return, which these never reach.
        Status::Unfinished | Status::Detached => in_user_space,
    }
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

    pub(crate) fn tests_calls(&self) -> bool {
        self.chooses_calls()
            || !self.comms.is_empty()
            || self.statuses.is_some()
            || self.files.is_some()
    }

    /// Whether everything passes.
    pub fn is_empty(&self) -> bool {
        !self.tests_calls()
            && self.delay.is_zero()
            && self.hidden_signals.is_empty()
            && self.hidden_deaths.is_empty()
            && !self.hides_exits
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
        if let Some(statuses) = &self.statuses {
            let check = |&status| match self.tests_statuses_late {
                true => Logic::Test(Check::Ended(status)),
                false => ends_as(status),
            };
            parts.push(Logic::Any(statuses.iter().map(check).collect()));
        }
        parts.extend(self.files.clone().map(|files| Logic::Test(Check::Takes(files))));
        Logic::All(parts)
    }
}
