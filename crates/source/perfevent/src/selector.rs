//! The argument of `-e`: a list such as `openat,sched:*switch/nr=2,max-stack=4/,cpu-clock:u`.

use std::ops::Range;

use sysbeam_text::{Glob, Mistake};

use crate::{Counter, Terms};

const SEE_LIST: &str = "`sysbeam list` shows what this kernel has";

/// One entry of a list, which may name anything: a system call, an event, a script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item<'a> {
    list: &'a str,
    place: Range<usize>,
}

/// Splits a list at commas and spaces, but not inside an event's terms.
pub fn split(list: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    let (mut start, mut in_terms) = (0, false);
    for (at, character) in list.char_indices() {
        if character == '/' {
            in_terms = !in_terms && names_event(&list[start..at]) && !list[start..at].contains('/');
        } else if !in_terms && (character == ',' || character.is_ascii_whitespace()) {
            items.push(Item { list, place: start..at });
            start = at + 1;
        }
    }
    items.push(Item { list, place: start..list.len() });
    items.retain(|item| !item.place.is_empty());
    items
}

fn names_event(name: &str) -> bool {
    name.contains(':') || Counter::named(name).is_some()
}

impl<'a> Item<'a> {
    /// The entry as it was typed.
    pub fn text(&self) -> &'a str {
        &self.list[self.place.clone()]
    }

    /// Whether it has the form of a tracepoint or is a counter's name.
    pub fn is_event(&self) -> bool {
        names_event(self.text().split('/').next().unwrap_or_default())
    }

    /// An error that points at this entry.
    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(message, self.list, self.place.clone())
    }

    /// Reads the entry as an event.
    pub fn parse(&self) -> Result<Selector, Mistake> {
        let Range { start, end } = self.place;
        let mistake = |message: &str, place| Mistake::new(message, self.list, place);
        let (mut name, mut terms, mut modifiers) = (self.text(), Terms::default(), "");
        if let Some((before, rest)) = name.split_once('/') {
            let slash = start + before.len();
            let (inside, after) = (rest.split_once('/'))
                .ok_or_else(|| mistake("these terms lack their closing `/`", slash..end))?;
            terms = Terms::parse(self.list, slash + 1..slash + 1 + inside.len())?;
            (name, modifiers) = (before, after.strip_prefix(':').unwrap_or(after));
        } else if let Some((before, after)) = name.rsplit_once(':')
            && names_event(before)
        {
            (name, modifiers) = (before, after);
        }
        let place = start..start + name.len();
        let names = if let Some(counter) = Counter::named(name) {
            Names::Counter(counter)
        } else if name.starts_with('!') {
            return Err(mistake("`!` applies to system calls only", start..start + 1));
        } else if let Some((system, event)) = name.split_once(':') {
            if system.is_empty() || event.is_empty() {
                return Err(mistake(
                    "expected `SYSTEM:NAME`, in which `*` matches anything",
                    place,
                ));
            }
            let pattern =
                |text| Glob::new(text).map_err(|bad| mistake(bad.message(), place.clone()));
            Names::Tracepoints(pattern(system)?, pattern(event)?)
        } else {
            let counters = Counter::ALL.iter().map(|counter| counter.name);
            let unknown = mistake(&format!("unknown event `{name}`"), place);
            return Err(unknown.offering(counters, SEE_LIST));
        };
        let allowed = if matches!(names, Names::Counter(_)) { "uk" } else { "" };
        if !modifiers.chars().all(|modifier| allowed.contains(modifier)) {
            let message = "the only modifiers are `u` and `k`, for events that are not tracepoints";
            return Err(mistake(message, end - modifiers.len()..end));
        }
        let in_user = modifiers.is_empty() || modifiers.contains('u');
        let in_kernel = modifiers.is_empty() || modifiers.contains('k');
        Ok(Selector { list: self.list.into(), place, names, terms, in_user, in_kernel })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Names {
    Counter(Counter),
    Tracepoints(Glob, Glob),
}

/// A counter or some tracepoints, with their settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    list: String,
    /// Of the name, without terms.
    place: Range<usize>,
    names: Names,
    pub terms: Terms,
    /// False with the modifier `k` alone.
    pub in_user: bool,
    /// False with the modifier `u` alone.
    pub in_kernel: bool,
}

impl Selector {
    /// The name or pattern as it was typed, without terms.
    pub fn name(&self) -> &str {
        &self.list[self.place.clone()]
    }

    /// The counter, unless it selects tracepoints.
    pub fn counter(&self) -> Option<Counter> {
        match self.names {
            Names::Counter(counter) => Some(counter),
            Names::Tracepoints(..) => None,
        }
    }

    /// The system and name, if it is one tracepoint spelled out, which needs no list to be found.
    pub fn literal(&self) -> Option<(&str, &str)> {
        let is_literal = self.counter().is_none() && !self.name().contains(['*', '?', '[']);
        self.name().split_once(':').filter(|_| is_literal)
    }

    /// Whether it selects this tracepoint.
    pub fn matches(&self, system: &str, name: &str) -> bool {
        matches!(&self.names, Names::Tracepoints(s, n) if s.matches(system) && n.matches(name))
    }

    /// The tracepoints that it selects of `available`; to select none is a mistake.
    pub fn expand<'a>(
        &self,
        available: &'a [(String, String)],
    ) -> Result<Vec<&'a (String, String)>, Mistake> {
        let found: Vec<_> = available.iter().filter(|(s, name)| self.matches(s, name)).collect();
        if !found.is_empty() {
            return Ok(found);
        }
        let whole_systems = self.name().ends_with(":*");
        let names = (available.iter())
            .map(|(system, name)| format!("{system}:{}", if whole_systems { "*" } else { name }));
        Err(self
            .mistake(format!("no tracepoint matches `{}`", self.name()))
            .offering(names, SEE_LIST))
    }

    /// An error that points at the name.
    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(message, &self.list, self.place.clone())
    }
}
