//! The leaves of a call's tree, and their value for a decoded call.

use std::rc::Rc;

use sysbeam_abi::{Call, Field, Int};
use sysbeam_decode::{Invocation, Outcome, Session};
use sysbeam_plan::layout::*;
use sysbeam_text::Glob;

use crate::binder::{INT, NumberTest};
use crate::data::DataPlaces;
use crate::expression::Logic;
use crate::paths::{self, NamedFiles, OpenFiles};
use crate::texts::{self, Texts};
use crate::why::WhyCheck;

/// A number that a call has.
#[derive(Clone, Copy, Debug)]
pub enum Subject {
    Register(usize),
    /// The `int` that a register points to, once the call has returned.
    Pointee(usize),
    /// An argument that is not simply a register.
    Field(&'static Field),
    /// Negative for an error, as the kernel has it.
    Result,
    Errno,
    Duration,
    /// From the trace's start to the call's.
    Time,
    Pid,
    Tid,
}

/// How a call has ended, in strace's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Successful,
    Failed,
    Unfinished,
    Detached,
}

impl Status {
    fn of(outcome: Outcome) -> Option<Status> {
        Some(match outcome {
            Outcome::Returned(_) => Status::Successful,
            Outcome::Failed(_) | Outcome::Interrupted(_) => Status::Failed,
            Outcome::NeverReturned => Status::Unfinished,
            Outcome::Detached => Status::Detached,
            Outcome::Pending => return None,
        })
    }
}

#[derive(Clone)]
pub enum Check {
    Number(Subject, NumberTest),
    /// An exec shows under the name that it ends with.
    Comm {
        pattern: Glob,
        is_at_exit: bool,
    },
    /// Seccomp has answered the call with a signal, or with the thread's death.
    Killed,
    Ended(Status),
    Why(WhyCheck),
    /// One of the call's arguments is among them.
    Takes(Rc<NamedFiles>),
    /// A string, a buffer or a descriptor's name, anywhere in an argument; or only its data.
    Text {
        field: &'static Field,
        data: Option<DataPlaces>,
        pattern: Glob,
    },
    /// With `follows_files`, also a file that was opened by a matching path.
    Path {
        patterns: Vec<Glob>,
        follows_files: bool,
        /// The arguments with lists of descriptors.
        lists: Vec<&'static Field>,
    },
}

impl Check {
    pub fn number(subject: Subject, int: Int, comparison: u8, value: u64) -> Logic<Check> {
        Logic::Test(Check::Number(subject, NumberTest { int, comparison, value }))
    }

    pub fn failed() -> Logic<Check> {
        Check::number(Subject::Errno, INT, COMPARE_GREATER, 0)
    }

    pub fn comm(pattern: &Glob, call: &Call) -> Logic<Check> {
        Logic::Test(Check::Comm { pattern: pattern.clone(), is_at_exit: call.executes })
    }

    pub fn path(patterns: Vec<Glob>, follows_files: bool, call: &'static Call) -> Logic<Check> {
        let lists = paths::descriptor_lists(call).collect();
        match paths::can_have_path(call) {
            true => Logic::Test(Check::Path { patterns, follows_files, lists }),
            false => Logic::constant(false),
        }
    }

    /// Whether it depends on how much was captured.
    pub fn needs_text(&self) -> bool {
        matches!(self, Check::Text { .. } | Check::Path { .. } | Check::Takes(_))
    }

    /// None if it is not known, or not yet.
    pub fn holds(&self, call: &Invocation, session: &Session, files: &OpenFiles) -> Option<bool> {
        let is_pending = call.outcome == Outcome::Pending;
        match *self {
            Check::Number(subject, test) => {
                let raw = match subject {
                    Subject::Register(index) => call.registers[index],
                    Subject::Pointee(index) => {
                        INT.read(call.at_exit.read(call.registers[index], INT.size.into()))?
                    }
                    Subject::Field(field) => match texts::number(call, session, field) {
                        Some(number) => number,
                        None => return (!is_pending).then_some(false),
                    },
                    Subject::Result => call.raw_result()?,
                    Subject::Errno => match call.outcome {
                        Outcome::Failed(number) | Outcome::Interrupted(number) => number.into(),
                        _ => call.raw_result().map(|_| 0)?,
                    },
                    Subject::Duration => {
                        // Without an entry or a return, it has taken at least as long as it was seen.
                        let seen = call.ended.saturating_sub(call.entered);
                        call.duration().or((seen > test.value).then_some(seen))?
                    }
                    // Each completion of a multishot request has a time of its own.
                    Subject::Time if is_pending && call.call.is_request() => return None,
                    Subject::Time => session.since_start(call.entered),
                    Subject::Pid => call.task.pid.into(),
                    Subject::Tid => call.task.tid.into(),
                };
                Some(test.holds(raw))
            }
            Check::Comm { ref pattern, is_at_exit } => {
                (!(is_at_exit && is_pending)).then(|| pattern.matches(call.task.name()))
            }
            Check::Killed => (!is_pending).then_some(call.is_killed_by_seccomp()),
            Check::Ended(status) => {
                (!is_pending).then_some(Status::of(call.outcome) == Some(status))
            }
            Check::Why(ref check) => check.holds(call),
            Check::Takes(ref files) => paths::takes(call, session, files),
            Check::Text { field, ref data, ref pattern } => {
                Texts::of(call, session, field, data.as_ref()).matches(pattern)
            }
            Check::Path { follows_files: true, .. } if files.are_used_by(call) => Some(true),
            Check::Path { ref patterns, ref lists, .. } => {
                let is_whole = || {
                    !(is_pending && paths::may_learn_more(call))
                        && lists.iter().all(|it| !Texts::of(call, session, it, None).is_partial)
                };
                paths::touches(call, session, patterns).filter(|&holds| holds || is_whole())
            }
        }
    }
}
