//! Tells a source which calls to leave out, and how to count them.

use std::time::Duration;

use sysbeam_abi::{Abi, Call, FileSource};

use crate::layout::*;

/// How calls are counted. Counts are always by thread, call, error and duration.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counting {
    /// Send no calls, only their counts.
    pub is_quiet: bool,
    /// Keep apart what a thread does under each of its names.
    pub by_comm: bool,
    pub by_cgroup: bool,
    pub by_file: bool,
    /// Add up each thread's time on the CPU.
    pub runtime: bool,
    /// Send the new counts this often. Otherwise they may wait until the trace ends.
    pub interval: Option<Duration>,
}

/// Branching programs that decide on calls.
#[derive(Clone, Debug)]
pub struct Tests {
    /// Where each call begins, at the index of its plan.
    pub first: Vec<u16>,
    pub tests: Vec<CallTest>,
}

/// A branching program that decides on one type of event.
#[derive(Clone, Debug)]
pub struct FieldTests {
    /// A decision, or the number of the test to begin with.
    pub first: u32,
    /// Their numbers begin after `SIEVE_ACCEPT`.
    pub tests: Vec<FieldTest>,
}

impl FieldTests {
    /// Appends the tests to those of other events, and returns where they now begin.
    pub fn append_to(&self, all: &mut Vec<FieldTest>) -> u32 {
        let before = all.len() as u32;
        let moved = |next| if next > SIEVE_ACCEPT.into() { next + before } else { next };
        all.extend(self.tests.iter().map(|test| FieldTest {
            if_true: moved(test.if_true),
            if_false: moved(test.if_false),
            ..*test
        }));
        moved(self.first)
    }
}

/// What becomes of a call whose entry is sent, and that the tests then reject.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Surplus {
    /// User space drops it, but it takes up room until then.
    #[default]
    Tolerated,
    /// User space drops it at once.
    Harmless,
    /// Nothing would drop it, so the source takes the entry back.
    Withdrawn,
}

/// What a source may decide by itself. The default leaves every call as it is.
#[derive(Clone, Debug, Default)]
pub struct Sieve {
    pub tests: Option<Tests>,
    /// Calls that begin sooner after the start are left out.
    pub delay: Duration,
    pub counting: Option<Counting>,
    pub surplus: Surplus,
}

fn set_flags(switches: impl IntoIterator<Item = (bool, u32)>) -> u32 {
    switches.into_iter().filter(|(is_on, _)| *is_on).fold(0, |flags, (_, flag)| flags | flag)
}

/// Each call of this machine, in the order of the plans.
pub fn planned_calls() -> impl Iterator<Item = (Abi, i32, &'static Call)> {
    Abi::prepare(Abi::HOST);
    Abi::HOST.iter().flat_map(|&abi| {
        let table = abi.table();
        (0..CALLS_PER_ABI as i32).map(move |number| {
            (abi, number, table.call(number.into()).unwrap_or(table.unknown_call()))
        })
    })
}

impl Sieve {
    /// The `SIEVE_` flags; none if there is nothing to do.
    pub fn flags(&self) -> u32 {
        let counting = self.counting.unwrap_or_default();
        set_flags([
            (self.tests.is_some(), SIEVE_FILTERS),
            (!self.delay.is_zero(), SIEVE_DELAYS),
            (self.counting.is_some(), SIEVE_COUNTS),
            (counting.is_quiet, SIEVE_QUIET),
            (counting.by_comm, SIEVE_BY_COMM),
            (counting.by_cgroup, SIEVE_BY_CGROUP),
            (counting.by_file, SIEVE_BY_FILE),
            (counting.runtime, SIEVE_RUNTIME),
        ])
    }

    /// Whether no call will ever be sent. Whoever watches the counts live may ask for calls too.
    pub fn only_counts(&self) -> bool {
        self.counting.is_some_and(|counting| counting.is_quiet && counting.interval.is_none())
    }

    /// Whether some entries wait in the kernel for the verdict on their calls.
    pub fn defers_entries(&self) -> bool {
        let mut tests = self.tests.iter().flat_map(|tests| &tests.tests);
        !self.only_counts() && tests.any(|test| test.flags & CALL_TEST_AT_EXIT != 0)
    }

    /// The shortest time after which a call may pass even though it has not ended.
    pub fn least_duration(&self) -> Option<Duration> {
        let tests = self.tests.iter().flat_map(|tests| &tests.tests);
        let bounds = tests.filter(|test| test.source == SOURCE_DURATION).map(|test| test.value);
        bounds.min().filter(|_| self.defers_entries()).map(Duration::from_nanos)
    }

    /// Whether the source needs [`Sieve::rules`].
    pub fn has_rules(&self) -> bool {
        self.flags() & (SIEVE_FILTERS | SIEVE_BY_FILE) != 0
    }

    /// The rule for each of [`planned_calls`].
    pub fn rules(&self) -> Vec<Rule> {
        let source = |file| match file {
            Some(FileSource::Register(index)) => index as u8,
            Some(FileSource::Result) => SOURCE_RESULT,
            None => SOURCE_NONE,
        };
        let rule = |(index, (_, _, call)): (usize, (Abi, i32, &Call))| Rule {
            first_test: self.tests.as_ref().map_or(SIEVE_ACCEPT, |tests| tests.first[index]),
            files: call.files().map(source),
            padding: 0,
        };
        planned_calls().enumerate().map(rule).collect()
    }
}
