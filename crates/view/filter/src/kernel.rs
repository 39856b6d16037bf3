//! Compiles each call's tree into tests for the kernel.

use rustc_hash::FxHashMap;
use sysbeam_abi::Abi;
use sysbeam_plan::layout::*;
use sysbeam_plan::{Tests, planned_calls};
use sysbeam_text::Glob;

use crate::binder::NumberTest;
use crate::check::{Check, Subject};
use crate::expression::Logic;

const BLANK: CallTest = CallTest {
    source: 0,
    comparison: COMPARE_EQUAL,
    size: 8,
    flags: 0,
    if_true: 0,
    if_false: 0,
    value: 0,
};
const COMM_SIZE: usize = 16;

/// The tests that a name begins with the pattern's prefix, or equals it.
fn comm_tests(pattern: &Glob, flags: u8) -> Logic<CallTest> {
    let bytes = [pattern.prefix(), if pattern.is_exact() { b"\0" } else { b"" }].concat();
    let test = |(piece, source): (&[u8], u8)| {
        let value = piece.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
        Logic::Test(CallTest { source, size: piece.len() as u8, flags, value, ..BLANK })
    };
    if bytes.len() > COMM_SIZE {
        return Logic::constant(false);
    }
    Logic::All(bytes.chunks(8).zip([SOURCE_COMM_START, SOURCE_COMM_END]).map(test).collect())
}

/// The tests that do just what a check does, if there are any.
fn tests_of(check: &Check) -> Option<Logic<CallTest>> {
    match *check {
        Check::Number(subject, NumberTest { int, comparison, value }) => {
            let (source, flags) = match subject {
                Subject::Register(index) => (index as u8, 0),
                Subject::Pointee(index) => (index as u8, CALL_TEST_AT_EXIT | CALL_TEST_INDIRECT),
                Subject::Field(_) | Subject::Time => return None,
                Subject::Result => (SOURCE_RESULT, CALL_TEST_AT_EXIT),
                Subject::Errno => (SOURCE_ERRNO, CALL_TEST_AT_EXIT),
                Subject::Duration => (SOURCE_DURATION, CALL_TEST_AT_EXIT),
                Subject::Pid => (SOURCE_PID, 0),
                Subject::Tid => (SOURCE_TID, 0),
            };
            let flags = flags | if int.signed { CALL_TEST_SIGNED } else { 0 };
            let test = CallTest { source, comparison, size: int.size, flags, value, ..BLANK };
            (!int.big_endian).then_some(Logic::Test(test))
        }
        Check::Comm { ref pattern, is_at_exit } => (pattern.is_exact() || pattern.is_only_prefix())
            .then(|| comm_tests(pattern, if is_at_exit { CALL_TEST_AT_EXIT } else { 0 })),
        // The kernel sends such a call without asking the tests.
        Check::Killed => Some(Logic::constant(false)),
        Check::Text { .. } | Check::Path { .. } | Check::Takes(_) => None,
        Check::Ended(_) | Check::Why(_) => None,
    }
}

struct Compiler {
    tests: Vec<CallTest>,
    /// Most calls share their tests.
    known: FxHashMap<([u8; 4], u16, u16, u64), u16>,
    is_exact: bool,
}

impl Compiler {
    /// A check that the kernel cannot make gets the value `benefit`, which lets the call through.
    fn lower(&mut self, tree: &Logic<Check>, benefit: bool) -> Logic<CallTest> {
        let mut lower_all = |parts: &[Logic<Check>]| {
            let mut parts: Vec<_> = parts.iter().map(|part| self.lower(part, benefit)).collect();
            // What the entry can decide goes first, so that fewer entries are put off.
            parts
                .sort_by_key(|part| part.contains(&mut |test| test.flags & CALL_TEST_AT_EXIT != 0));
            parts
        };
        match tree {
            Logic::All(parts) => Logic::All(lower_all(parts)),
            Logic::Any(parts) => Logic::Any(lower_all(parts)),
            Logic::Not(inner) => self.lower(inner, !benefit).negated_if(true),
            Logic::Test(check) => tests_of(check).unwrap_or_else(|| {
                self.is_exact = false;
                Logic::constant(benefit)
            }),
        }
    }

    fn emit(&mut self, test: &CallTest, if_true: u16, if_false: u16) -> u16 {
        if if_true == if_false {
            return if_true;
        }
        let key =
            ([test.source, test.comparison, test.size, test.flags], if_true, if_false, test.value);
        *self.known.entry(key).or_insert_with(|| {
            self.tests.push(CallTest { if_true, if_false, ..*test });
            (self.tests.len() - 1) as u16
        })
    }
}

/// The tests for the trees of the selected calls, unless they are too many; and whether they are exact.
pub fn compile(tree_of: impl Fn(Abi, i32) -> Option<Logic<Check>>) -> (Option<Tests>, bool) {
    let tests = vec![BLANK; usize::from(SIEVE_ACCEPT) + 1];
    let mut compiler = Compiler { tests, known: FxHashMap::default(), is_exact: true };
    let (mut first, mut decides) = (Vec::new(), false);
    for (abi, number, _) in planned_calls() {
        let tree = tree_of(abi, number);
        let is_selected = tree.is_some();
        let tree = compiler.lower(&tree.unwrap_or(Logic::constant(false)), true);
        let start = tree
            .branch(SIEVE_ACCEPT, SIEVE_REJECT, &mut |test, yes, no| compiler.emit(test, yes, no));
        decides |= is_selected && start != SIEVE_ACCEPT;
        first.push(start);
        if compiler.tests.len() > MAX_CALL_TESTS {
            return (None, false);
        }
    }
    // The kernel is spared tests that let every selected call through.
    (decides.then_some(Tests { first, tests: compiler.tests }), compiler.is_exact)
}
