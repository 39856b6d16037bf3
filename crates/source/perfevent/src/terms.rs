//! The settings of one event: `/nr=2,max-stack=4/`.

use std::ops::Range;
use std::str::FromStr;

use sysbeam_text::Mistake;

/// How the user-mode part of a stack is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallGraph {
    /// No stacks.
    None,
    /// By frame pointers.
    FramePointers,
    /// By call frame information, from a copy of this many bytes of the stack.
    Dwarf(u32),
}

impl CallGraph {
    /// `dwarf` without a size.
    pub const DWARF: Self = Self::Dwarf(8192);
    /// The most stack that a perf sample can hold.
    pub const LARGEST_COPY: u32 = 65528;

    fn dwarf(size: &str) -> Result<Self, String> {
        match sysbeam_text::parse_size(size, Some(1)).and_then(|size| u32::try_from(size).ok()) {
            Some(size @ 1..=Self::LARGEST_COPY) => Ok(Self::Dwarf(size.next_multiple_of(8))),
            _ => Err(format!("the stack's size must be 1 to {} bytes", Self::LARGEST_COPY)),
        }
    }
}

impl FromStr for CallGraph {
    type Err = String;

    /// Parses `fp`, `dwarf`, `dwarf,SIZE` or `no`.
    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "fp" => Ok(Self::FramePointers),
            "dwarf" => Ok(Self::DWARF),
            "no" | "none" => Ok(Self::None),
            "lbr" => Err("branch records (`lbr`) are not supported; use `dwarf`".into()),
            _ => match text.strip_prefix("dwarf,") {
                Some(size) => Self::dwarf(size),
                None => Err("expected `fp`, `dwarf`, `dwarf,BYTES` or `no`".into()),
            },
        }
    }
}

/// What stands between an event's slashes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// `nr`: how many of the event to show.
    pub count: Option<u64>,
    /// `max-stack`.
    pub max_stack: Option<u32>,
    /// `call-graph` and `stack-size`.
    pub call_graph: Option<CallGraph>,
    /// `period`: one sample for this many occurrences.
    pub period: Option<u64>,
    /// `freq`: samples a second.
    pub frequency: Option<u64>,
}

const NAMES: [&str; 6] = ["nr", "max-stack", "call-graph", "stack-size", "period", "freq"];

impl Terms {
    /// Parses `text[place]`, which is without the slashes.
    pub(crate) fn parse(text: &str, place: Range<usize>) -> Result<Self, Mistake> {
        let mut terms = Self::default();
        let mut sized = None;
        let mut next = place.start;
        for padded in text[place].split(',') {
            let start = next + padded.len() - padded.trim_start().len();
            next += padded.len() + 1;
            let term = padded.trim();
            let (name, value) = term.split_once('=').unwrap_or((term, ""));
            let end = start + term.len();
            let bad_value = |message| Mistake::new(message, text, end - value.len()..end);
            let number = || {
                let number = value.parse::<u64>().ok().filter(|n| (1..1 << 63).contains(n));
                number.ok_or_else(|| bad_value(format!("`{name}` needs a number above 0")))
            };
            match name {
                "" if term.is_empty() => {}
                "nr" => terms.count = Some(number()?),
                "max-stack" => terms.max_stack = Some(number()?.try_into().unwrap_or(u32::MAX)),
                "call-graph" => terms.call_graph = Some(value.parse().map_err(bad_value)?),
                "stack-size" => {
                    sized = Some((CallGraph::dwarf(value).map_err(bad_value)?, start..end))
                }
                "period" => (terms.period, terms.frequency) = (Some(number()?), None),
                "freq" => (terms.period, terms.frequency) = (None, Some(number()?)),
                _ => {
                    let place = start..start + name.len();
                    let mistake = Mistake::new(format!("unknown term `{name}`"), text, place);
                    return Err(mistake.offering(NAMES, &format!("there are {}", NAMES.join(", "))));
                }
            }
        }
        match (sized, terms.call_graph) {
            (None, _) => {}
            (Some((sized, _)), None | Some(CallGraph::Dwarf(_))) => terms.call_graph = Some(sized),
            (Some((_, place)), _) => {
                return Err(Mistake::new("`stack-size` needs `call-graph=dwarf`", text, place));
            }
        }
        Ok(terms)
    }
}
