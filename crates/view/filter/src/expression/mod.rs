//! The syntax of filter expressions: perf's, such as `fd == 2 && !(comm ~ "sh*")`.
//!
//! What the fields and values mean is said elsewhere, by turning each
//! [`Comparison`] into a test of its own with [`Logic::try_map`].

mod logic;
mod parse;

use std::ops::Range;

pub use logic::Logic;
use sysbeam_text::Mistake;

/// What stands between a field and a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    /// `&`: they have a bit in common.
    AnyBit,
    /// `~`: the text matches a glob.
    Matches,
}

/// A piece of an expression, and the bytes of the text that it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    /// Without its quotes, and with its escapes resolved.
    pub text: String,
    pub is_quoted: bool,
    pub place: Range<usize>,
}

impl Word {
    /// The word as a number in C's notation: `-5`, `0x1f`, `0644`.
    pub fn number(&self) -> Option<i128> {
        let (sign, digits) = self.text.strip_prefix('-').map_or((1, &*self.text), |it| (-1, it));
        let (radix, digits) = match digits.as_bytes() {
            [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
            [b'0', _, ..] => (8, digits),
            _ => (10, digits),
        };
        let number = sign * i128::from(u64::from_str_radix(digits, radix).ok()?);
        (!self.is_quoted && number >= i64::MIN.into()).then_some(number)
    }

    /// The terms of `A|B|C`.
    pub fn terms(&self) -> Vec<Word> {
        if self.is_quoted {
            return vec![self.clone()];
        }
        let mut next = self.place.start;
        let term = |piece: &str| {
            let start = next + piece.len() - piece.trim_start().len();
            next += piece.len() + 1;
            let text = piece.trim().to_owned();
            Word { place: start..start + text.len(), text, is_quoted: false }
        };
        self.text.split('|').map(term).collect()
    }
}

/// `field operator value`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub field: Word,
    pub operator: Operator,
    pub value: Word,
}

/// A parsed expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression {
    pub text: String,
    pub(crate) logic: Logic<Comparison>,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Expression, Mistake> {
        Ok(Expression { logic: parse::expression(text)?, text: text.into() })
    }

    /// Whether it has a field such as `why.runqueue`.
    pub fn tests_causes(&self) -> bool {
        self.logic.contains(&mut |it| it.field.text.starts_with("why."))
    }

    /// An error that points at a place in this expression.
    pub(crate) fn mistake(&self, message: impl Into<String>, place: &Range<usize>) -> Mistake {
        Mistake::new(message, &self.text, place.clone())
    }
}
