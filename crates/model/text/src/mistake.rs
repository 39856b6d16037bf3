//! An error that points at a place in what the user typed.

use std::fmt;
use std::ops::Range;

const LONGEST_TYPO: usize = 128;

/// What is wrong, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    message: String,
    text: String,
    place: Range<usize>,
}

impl Mistake {
    /// `place` is a range of bytes in `text`.
    pub fn new(message: impl Into<String>, text: &str, place: Range<usize>) -> Self {
        Self { message: message.into(), text: text.into(), place }
    }

    /// What is wrong, without the text.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Offers the name nearest to what is at the place, or else adds `remedy`.
    pub fn offering<S: AsRef<str>>(
        mut self,
        names: impl IntoIterator<Item = S>,
        remedy: &str,
    ) -> Self {
        let typed = self.text.get(self.place.clone()).unwrap_or_default();
        let distance = |name: &str| {
            // `sched:switch` and `sched_switch` both leave out a part of `sched:sched_switch`.
            let tail = typed.rsplit(':').next().unwrap_or_default();
            let head = &typed[..typed.len() - tail.len()];
            let is_part = tail.len() >= 4 && name.starts_with(head) && name.ends_with(tail);
            let edits = strsim::damerau_levenshtein(typed, name);
            (if is_part { edits.min(2) } else { edits }, edits)
        };
        let nearest = (names.into_iter())
            // No name is near so long a word, and measuring it against each would take minutes.
            .filter(|_| typed.len() <= LONGEST_TYPO)
            .map(|name| (distance(name.as_ref()), name))
            .filter(|((edits, _), _)| *edits <= typed.len().div_ceil(3).clamp(1, 5))
            .min_by_key(|(distance, _)| *distance);
        self.message += &match nearest {
            Some((_, name)) => format!("; did you mean `{}`?", name.as_ref()),
            None => format!("; {remedy}"),
        };
        self
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |text: &str| text.replace(char::is_control, " ");
        let width = |range| self.text.get(range).map_or(0, |text: &str| text.chars().count());
        let indent = " ".repeat(width(0..self.place.start));
        let carets = "^".repeat(width(self.place.clone()).max(1));
        write!(out, "{}\n    {}\n    {indent}{carets}", plain(&self.message), plain(&self.text))
    }
}

impl std::error::Error for Mistake {}
