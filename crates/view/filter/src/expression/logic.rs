//! Tests joined by and, or and not.

use std::convert::Infallible;

/// A tree with tests as its leaves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Logic<T> {
    Test(T),
    Not(Box<Logic<T>>),
    /// True if it is empty.
    All(Vec<Logic<T>>),
    /// False if it is empty.
    Any(Vec<Logic<T>>),
}

impl<T> Logic<T> {
    pub fn constant(holds: bool) -> Self {
        if holds { Logic::All(Vec::new()) } else { Logic::Any(Vec::new()) }
    }

    /// The opposite if `negates` is set.
    pub fn negated_if(self, negates: bool) -> Self {
        if negates { Logic::Not(Box::new(self)) } else { self }
    }

    /// Replaces each test with a tree.
    pub fn map<U>(&self, mut replace: impl FnMut(&T) -> Logic<U>) -> Logic<U> {
        let Ok(tree) = self.try_map(&mut |test| Ok::<_, Infallible>(replace(test)));
        tree
    }

    /// As [`Logic::map`], up to the first error.
    pub fn try_map<U, E>(
        &self,
        replace: &mut impl FnMut(&T) -> Result<Logic<U>, E>,
    ) -> Result<Logic<U>, E> {
        let mut map_all = |parts: &[Logic<T>]| {
            parts.iter().map(|part| part.try_map(replace)).collect::<Result<Vec<_>, E>>()
        };
        Ok(match self {
            Logic::All(parts) => Logic::All(map_all(parts)?),
            Logic::Any(parts) => Logic::Any(map_all(parts)?),
            Logic::Not(inner) => inner.try_map(replace)?.negated_if(true),
            Logic::Test(test) => replace(test)?,
        })
    }

    /// Whether `is_wanted` holds for one of the tests.
    pub fn contains(&self, is_wanted: &mut impl FnMut(&T) -> bool) -> bool {
        match self {
            Logic::Test(test) => is_wanted(test),
            Logic::Not(inner) => inner.contains(is_wanted),
            Logic::All(parts) | Logic::Any(parts) => parts.iter().any(|it| it.contains(is_wanted)),
        }
    }

    /// The tree's value. None, for a test or for the whole, means that it is not known.
    pub fn evaluate(&self, decide: &mut impl FnMut(&T) -> Option<bool>) -> Option<bool> {
        let (parts, decisive) = match self {
            Logic::Test(test) => return decide(test),
            Logic::Not(inner) => return inner.evaluate(decide).map(|holds| !holds),
            Logic::All(parts) => (parts, false),
            Logic::Any(parts) => (parts, true),
        };
        let mut outcome = Some(!decisive);
        for part in parts {
            match part.evaluate(decide) {
                Some(holds) if holds == decisive => return Some(decisive),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome
    }

    /// Compiles to a branching program, from its end to its start, and returns where it starts.
    /// `emit` adds a test that goes on at the first label if it holds, and else at the second.
    pub fn branch<L: Copy>(
        &self,
        if_true: L,
        if_false: L,
        emit: &mut impl FnMut(&T, L, L) -> L,
    ) -> L {
        match self {
            Logic::Test(test) => emit(test, if_true, if_false),
            Logic::Not(inner) => inner.branch(if_false, if_true, emit),
            Logic::All(parts) => {
                parts.iter().rfold(if_true, |next, part| part.branch(next, if_false, emit))
            }
            Logic::Any(parts) => {
                parts.iter().rfold(if_false, |next, part| part.branch(if_true, next, emit))
            }
        }
    }
}
