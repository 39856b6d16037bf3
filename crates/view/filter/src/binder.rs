//! What a comparison means for a number or a text, be it a call's or a tracepoint's.

use std::cmp::Ordering;

use sysbeam_abi::{Abi, Int};
use sysbeam_plan::layout::*;
use sysbeam_text::{Glob, Mistake};

use crate::expression::{Comparison, Expression, Logic, Operator, Word};
use crate::values::{self, Constants};

pub const WORD: Int = Int::unsigned(8);
pub const INT: Int = Int { signed: true, ..Int::unsigned(4) };
/// A thread's name is cut to so many bytes.
const LONGEST_COMM: usize = 15;

/// A comparison with a number, in the form in which the kernel makes it too.
#[derive(Clone, Copy, Debug)]
pub struct NumberTest {
    pub int: Int,
    /// `COMPARE_…`
    pub comparison: u8,
    pub value: u64,
}

impl NumberTest {
    pub fn holds(&self, raw: u64) -> bool {
        let (left, right) = (self.int.value(raw), self.value);
        let order =
            if self.int.signed { (left as i64).cmp(&(right as i64)) } else { left.cmp(&right) };
        match self.comparison {
            COMPARE_EQUAL => order == Ordering::Equal,
            COMPARE_LESS => order == Ordering::Less,
            COMPARE_GREATER => order == Ordering::Greater,
            _ => left & right != 0,
        }
    }
}

/// A glob for a thread's name. A whole name is cut as the kernel cuts it.
pub fn comm_glob(glob: Glob) -> Glob {
    let text = glob.text();
    if glob.is_exact() { Glob::exact(&text[..text.len().min(LONGEST_COMM)]) } else { glob }
}

/// Why a comparison means nothing for a field.
pub enum Misfit {
    Wrong(String),
    /// With the names that the field does have.
    UnknownName(Word, Constants),
}

pub type Bound<T> = Result<Logic<T>, Misfit>;

fn wrong<T>(problem: &str) -> Result<T, Misfit> {
    Err(Misfit::Wrong(problem.into()))
}

/// Tells why a comparison fits none of the fields that it was tried on, if there were any.
pub fn explain(
    expression: &Expression,
    comparison: &Comparison,
    misfits: Vec<Misfit>,
) -> Option<Mistake> {
    let (mut unknown, mut names) = (None, Vec::new());
    for misfit in misfits {
        match misfit {
            Misfit::Wrong(why) => return Some(expression.mistake(why, &comparison.value.place)),
            Misfit::UnknownName(word, constants) => {
                unknown.get_or_insert(word);
                names.extend(constants.into_iter().map(|(name, _)| name));
            }
        }
    }
    let (word, field) = (unknown?, &comparison.field.text);
    let problem = format!("`{}` is neither a number nor a name that `{field}` has", word.text);
    Some(expression.mistake(problem, &word.place).offering(names, "give a number"))
}

/// Reads the operator and the value of one comparison.
#[derive(Clone, Copy)]
pub struct Binder<'a> {
    pub comparison: &'a Comparison,
    /// Any constant of this ABI will do, not only those that the field is shown by.
    pub any_name_of: Option<Abi>,
}

impl Binder<'_> {
    /// The value as a number. `constants` gives the field's own names.
    pub fn value(&self, constants: impl Fn() -> Constants) -> Result<i128, Misfit> {
        self.comparison.value.terms().into_iter().try_fold(0, |value, term| {
            let named = || {
                // A field's own constant for an error has its sign already.
                let name = term.text.strip_prefix("-E").map_or(&*term.text, |_| &term.text[1..]);
                let own = values::find(&constants(), name);
                own.or_else(|| values::any_constant(self.any_name_of?, &term.text))
            };
            match term.number().or_else(named) {
                Some(more) => Ok(value | more),
                None => Err(Misfit::UnknownName(term, constants())),
            }
        })
    }

    pub fn compare(&self, int: Int, value: i128) -> Bound<NumberTest> {
        let (comparison, is_negated) = match self.comparison.operator {
            Operator::Equal => (COMPARE_EQUAL, false),
            Operator::NotEqual => (COMPARE_EQUAL, true),
            Operator::Less => (COMPARE_LESS, false),
            Operator::AtLeast => (COMPARE_LESS, true),
            Operator::Greater => (COMPARE_GREATER, false),
            Operator::AtMost => (COMPARE_GREATER, true),
            Operator::AnyBit if value == 0 => wrong(
                "this is 0, so & never holds; test the other bits, as in !(flags & (O_WRONLY|O_RDWR))",
            )?,
            Operator::AnyBit => (COMPARE_ANY_BIT, false),
            Operator::Matches => wrong("the field is a number, and ~ is for texts; use ==")?,
        };
        let is_order = matches!(comparison, COMPARE_LESS | COMPARE_GREATER);
        // An order is that of the numbers as they are written, whatever the field can hold.
        let test = match value {
            ..0 if is_order && !int.signed => Logic::constant(comparison == COMPARE_GREATER),
            _ if is_order && int.signed && value > i64::MAX.into() => {
                Logic::constant(comparison == COMPARE_LESS)
            }
            _ if is_order || !values::fits(value, int) => {
                Logic::Test(NumberTest { int, comparison, value: value as u64 })
            }
            _ => Logic::Test(NumberTest { int, comparison, value: int.value(value as u64) }),
        };
        Ok(test.negated_if(is_negated))
    }

    /// For a field in nanoseconds.
    pub fn time(&self) -> Bound<NumberTest> {
        let value = &self.comparison.value;
        let time = sysbeam_text::parse_time(&value.text, None).map(|time| time.as_nanos() as i128);
        match time.or(value.number().filter(|&number| number == 0)) {
            Some(time) => self.compare(WORD, time),
            None => wrong("a time needs a unit: ns, us, ms or s"),
        }
    }

    /// `test` makes the test that a text matches the glob.
    pub fn text<T>(&self, test: impl FnOnce(Glob) -> Logic<T>) -> Bound<T> {
        let Comparison { operator, value, .. } = self.comparison;
        let glob = match operator {
            Operator::Equal | Operator::NotEqual => Glob::exact(value.text.as_bytes()),
            Operator::Matches => Glob::new(&value.text).or_else(|bad| wrong(bad.message()))?,
            _ => wrong("a text can only be compared with ==, != and ~")?,
        };
        Ok(test(glob).negated_if(*operator == Operator::NotEqual))
    }
}
