//! Which calls are traced: names, globs, groups, regular expressions and their negation.

use sysbeam_abi::{Abi, Call, Group, REQUESTS};

use crate::call_index;
use crate::layout::{CALLS_PER_ABI, FIRST_REQUEST, REQUEST_KINDS};

/// A set of calls in every ABI.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    calls: Vec<bool>,
    names_requests: bool,
}

/// A term that selects nothing.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectionError {
    #[error("no system call is named '{name}'{}", suggestion(nearest))]
    UnknownCall { name: String, nearest: Option<String> },
    #[error("no group of calls is named '%{name}'{}", suggestion(nearest))]
    UnknownGroup { name: String, nearest: Option<String> },
    #[error("no system call matches '{0}'; `sysbeam list` shows them all")]
    NoMatch(String),
    #[error("'{pattern}' is not a valid pattern: {problem}")]
    BadPattern { pattern: String, problem: String },
    #[error("'@{0}' is no ABI; use @64 or @32")]
    UnknownAbi(String),
    #[error("the list of calls is empty; name some, such as openat,%network")]
    Empty,
}

fn suggestion(nearest: &Option<String>) -> String {
    nearest.as_ref().map_or("; `sysbeam list` shows them all".into(), |name| {
        format!("; did you mean '{name}'?")
    })
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest_name<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    let scored = candidates
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&typed, &name.to_lowercase()), name));
    scored.min().filter(|(distance, _)| *distance <= (typed.len() / 2).max(1)).map(|(_, name)| name)
}

type Matcher = Box<dyn Fn(&Call) -> bool>;

/// strace's older spellings of groups, without the `%`.
const BARE_GROUPS: [&str; 7] = ["file", "desc", "process", "network", "signal", "ipc", "memory"];

fn matcher(pattern: &str) -> Result<Matcher, SelectionError> {
    let bad = |problem: String| SelectionError::BadPattern { pattern: pattern.into(), problem };
    if let Some(name) =
        pattern.strip_prefix('%').or(BARE_GROUPS.contains(&pattern).then_some(pattern))
    {
        let group = Group::named(name).ok_or_else(|| SelectionError::UnknownGroup {
            name: name.into(),
            nearest: nearest_name(name, Group::names()).map(|name| format!("%{name}")),
        })?;
        Ok(Box::new(move |call| call.groups.contains(group)))
    } else if let Some(expression) = pattern.strip_prefix('/') {
        let regex = regex_lite::Regex::new(expression).map_err(|error| bad(error.to_string()))?;
        Ok(Box::new(move |call| regex.is_match(call.name)))
    } else {
        let glob = sysbeam_text::Glob::new(pattern).map_err(|error| bad(error.message().into()))?;
        Ok(Box::new(move |call| glob.matches(call.name)))
    }
}

fn no_match(pattern: &str) -> SelectionError {
    if pattern.contains(['*', '?', '[', '/', '%']) {
        return SelectionError::NoMatch(pattern.into());
    }
    let names = Abi::HOST[0].table().calls_and_requests().map(|call| call.name);
    SelectionError::UnknownCall {
        name: pattern.into(),
        nearest: nearest_name(pattern, names).map(String::from),
    }
}

impl Selection {
    /// Every call, the unknown ones too.
    pub fn all() -> Selection {
        Selection { calls: vec![true; Abi::ALL.len() * CALLS_PER_ABI], names_requests: false }
    }

    pub fn none() -> Selection {
        Selection { calls: vec![false; Abi::ALL.len() * CALLS_PER_ABI], names_requests: false }
    }

    /// Parses a list such as `openat,%network,*stat*`, for the ABIs of this machine.
    ///
    /// A `!` before the first term negates the whole list; before a later one it takes that
    /// term out. `?` lets a term match nothing, and `@32` or `@64` limits it to an ABI.
    pub fn parse(list: &str) -> Result<Selection, SelectionError> {
        Selection::parse_for(list, Abi::HOST)
    }

    /// As [`Selection::parse`], for other ABIs, such as those of a recording.
    pub fn parse_for(list: &str, abis: &[Abi]) -> Result<Selection, SelectionError> {
        Abi::prepare(abis);
        let mut terms = list
            .split(|it: char| it == ',' || it.is_whitespace())
            .filter(|term| !term.is_empty())
            .peekable();
        let is_negated = terms.peek().ok_or(SelectionError::Empty)?.starts_with('!');
        let mut selection = if is_negated { Selection::all() } else { Selection::none() };
        for term in terms.filter(|&term| term != "!") {
            let is_wanted = !is_negated && !term.starts_with('!');
            selection.apply(term.trim_start_matches('!'), is_wanted, abis)?;
        }
        Ok(selection)
    }

    fn apply(&mut self, term: &str, is_wanted: bool, abis: &[Abi]) -> Result<(), SelectionError> {
        let (pattern, word_size) = match term.rsplit_once('@') {
            None => (term, None),
            Some((pattern, "64")) => (pattern, Some(8)),
            Some((pattern, "32")) => (pattern, Some(4)),
            Some((_, other)) => return Err(SelectionError::UnknownAbi(other.into())),
        };
        let mut is_satisfied = pattern.starts_with('?');
        let pattern = pattern.trim_start_matches('?');
        let matches = matcher(pattern)?;
        self.names_requests |= is_wanted && pattern.contains("IORING");
        for &abi in abis.iter().filter(|abi| word_size.is_none_or(|size| abi.word_size() == size)) {
            let numbers: Vec<i64> = match (pattern, pattern.parse::<u16>()) {
                ("none", _) => Vec::new(),
                ("all" | "*", _) => (0..CALLS_PER_ABI as i64).collect(),
                (_, Ok(number)) if usize::from(number) < CALLS_PER_ABI - 1 => vec![number.into()],
                _ => abi
                    .table()
                    .all_calls()
                    .filter(|call| matches(call))
                    .map(|call| call.number.into())
                    .collect(),
            };
            is_satisfied |= pattern == "none" || !numbers.is_empty();
            for number in numbers {
                self.set(abi, number, is_wanted);
            }
        }
        if is_satisfied { Ok(()) } else { Err(no_match(pattern)) }
    }

    /// Whether the call with this number is in the set.
    pub fn contains(&self, abi: Abi, number: i64) -> bool {
        self.calls[call_index(abi as usize, number)]
    }

    /// Whether requests of io_uring were asked for by name, not just taken in with a group.
    pub fn names_requests(&self) -> bool {
        self.names_requests
    }

    /// Whether any request of io_uring is in the set.
    pub fn has_requests(&self) -> bool {
        const _: () = assert!(FIRST_REQUEST == REQUESTS.start as usize);
        const _: () = assert!(FIRST_REQUEST + REQUEST_KINDS == REQUESTS.end as usize);
        REQUESTS.into_iter().any(|number| self.contains(Abi::HOST[0], number.into()))
    }

    pub fn remove_requests(&mut self) {
        for abi in Abi::ALL {
            REQUESTS.for_each(|number| self.set(abi, number.into(), false));
        }
    }

    /// Puts a call into the set, or takes it out.
    pub fn set(&mut self, abi: Abi, number: i64, is_wanted: bool) {
        self.calls[call_index(abi as usize, number)] = is_wanted;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(list: &str, abi: Abi) -> Vec<&'static str> {
        let selection = Selection::parse_for(list, &Abi::ALL).unwrap();
        abi.table()
            .calls()
            .filter(|call| selection.contains(abi, call.number.into()))
            .map(|call| call.name)
            .collect()
    }

    #[test]
    fn names_globs_and_expressions_select_their_calls() {
        assert_eq!(names("write, read", Abi::X86_64), ["read", "write"]);
        assert_eq!(
            names("*msg", Abi::X86_64),
            ["sendmsg", "recvmsg", "getpmsg", "putpmsg", "recvmmsg", "sendmmsg"]
        );
        assert_eq!(names("/^dup[0-9]", Abi::Aarch64), ["dup3"]);
        assert_eq!(names("dup*,!dup2,?nothing", Abi::X86_64), ["dup", "dup3"]);
        assert_eq!(
            (names("read@32", Abi::I386), names("read@32", Abi::X86_64)),
            (vec!["read"], vec![])
        );
    }

    #[test]
    fn a_leading_mark_negates_the_whole_list() {
        let rest = names("!read,%file", Abi::X86_64);
        assert!(rest.contains(&"write") && !rest.contains(&"read") && !rest.contains(&"openat"));
        assert!(Selection::parse("!read").unwrap().contains(Abi::HOST[0], -1));
    }

    #[test]
    fn slips_get_the_nearest_name() {
        let message = |list| Selection::parse(list).unwrap_err().to_string();
        assert_eq!(
            message("read,opnat"),
            "no system call is named 'opnat'; did you mean 'openat'?"
        );
        assert_eq!(message("%fiel"), "no group of calls is named '%fiel'; did you mean '%file'?");
        assert!(message("zz*").starts_with("no system call matches 'zz*'"));
        assert_eq!(Selection::parse(" ,"), Err(SelectionError::Empty));
    }
}
