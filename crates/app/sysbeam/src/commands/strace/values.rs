//! Parsers for the values of strace's options.

use sysbeam_abi::{Abi, names};
use sysbeam_host::Daemon;
use sysbeam_output::strace::{Clock, Column, ConstantStyle, NumberSet, Precision, Statistic};
use sysbeam_plan::Selection;
use sysbeam_text::Escapes;

/// Values by their names. Spaces separate the names of one value, of which the first is the usual one.
type Names<T> = [(&'static str, T)];

fn named<T: Copy>(table: &Names<T>, word: &str) -> Result<T, String> {
    let is_meant = |names: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(word));
    table.iter().find(|(names, _)| is_meant(names)).map(|&(_, value)| value).ok_or_else(|| {
        let usual: Vec<_> = table.iter().filter_map(|(names, _)| names.split(' ').next()).collect();
        format!("'{word}' is none of {}", usual.join(", "))
    })
}

/// `all`, `none` or a list, with `!` before it for the opposite.
fn set(text: &str, member: impl Fn(&str) -> Result<u32, String>) -> Result<NumberSet, String> {
    let list = text.trim_start_matches('!');
    let is_inverted = (text.len() - list.len()) % 2 == 1;
    if matches!(list, "all" | "none") {
        return Ok(NumberSet { listed: Vec::new(), is_inverted: is_inverted != (list == "all") });
    }
    let listed: Vec<u32> =
        list.split(',').filter(|word| !word.is_empty()).map(member).collect::<Result<_, _>>()?;
    if listed.is_empty() {
        return Err("the list is empty; give all, none, or some with commas between them".into());
    }
    Ok(NumberSet { listed, is_inverted })
}

pub fn calls(text: &str) -> Result<Selection, String> {
    calls_of(text, Abi::HOST)
}

pub fn calls_of(text: &str, abis: &[Abi]) -> Result<Selection, String> {
    let list = text.trim_start_matches('!');
    Selection::parse_for(&text[(text.len() - list.len()) / 2 * 2..], abis)
        .map_err(|error| error.to_string())
}

pub fn descriptors(text: &str) -> Result<NumberSet, String> {
    set(text, |word| word.parse().map_err(|_| format!("'{word}' is not a descriptor's number")))
}

pub fn signals(text: &str) -> Result<NumberSet, String> {
    set(text, |word| {
        let number = word.parse::<u8>().ok().map(u32::from).or_else(|| names::signal_number(word));
        number.ok_or_else(|| format!("there is no signal '{word}'; `kill -l` lists them"))
    })
}

/// Declares the members of a set, and the function that parses such a set.
macro_rules! members {
    ($(#[$doc:meta])* $parser:ident, $kind:ident { $($member:ident: $names:literal),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub enum $kind { $($member),* }

        impl $kind {
            pub fn is_in(self, set: &NumberSet) -> bool {
                set.contains(self as u32)
            }
        }

        pub fn $parser(text: &str) -> Result<NumberSet, String> {
            set(text, |word| named(&[$(($names, $kind::$member as u32)),*], word))
        }
    };
}

members!(
    /// How a call ends.
    statuses, Status {
        Successful: "successful", Failed: "failed", Unfinished: "unfinished",
        Unavailable: "unavailable", Detached: "detached"
    }
);
members!(
    /// A kind of message that can be left out.
    messages, Message {
        Attach: "attach", Exit: "exit exits", PathResolution: "path-resolution",
        Personality: "personality", ThreadExecve: "thread-execve superseded"
    }
);
members!(
    /// What is said of a descriptor.
    descriptor_details, DescriptorDetail {
        Path: "path", Socket: "socket", Device: "dev", Pidfd: "pidfd", Eventfd: "eventfd",
        Signalfd: "signalfd"
    }
);
members!(
    /// What is said of a process id.
    pid_details, PidDetail { Comm: "comm", Namespace: "pidns" }
);

pub fn precision(word: &str) -> Result<Precision, String> {
    named(&[("s", 0), ("ms", 3), ("us", 6), ("ns", 9)], word)
}

/// What one `--absolute-timestamps` sets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timestamps {
    pub clock: Option<Option<Clock>>,
    pub precision: Option<Precision>,
}

pub fn timestamps(list: &str) -> Result<Timestamps, String> {
    let clocks =
        [("none", None), ("time", Some(Clock::TimeOfDay)), ("unix", Some(Clock::SinceEpoch))];
    let mut chosen = Timestamps::default();
    for word in list.split(',').filter(|word| !word.is_empty()) {
        match word.split_once(':') {
            Some(("format", name)) => chosen.clock = Some(named(&clocks, name)?),
            Some(("precision", name)) => chosen.precision = Some(precision(name)?),
            _ => match (named(&clocks, word), precision(word)) {
                (Ok(clock), _) => chosen.clock = Some(clock),
                (_, Ok(digits)) => chosen.precision = Some(digits),
                _ => return Err(format!("'{word}' is none of none, time, unix, s, ms, us, ns")),
            },
        }
    }
    Ok(chosen)
}

pub fn escapes(word: &str) -> Result<Escapes, String> {
    use Escapes::*;
    named(
        &[("none", Octal), ("non-ascii-chars", Hex), ("non-ascii", HexIfBinary), ("all", AllHex)],
        word,
    )
}

pub fn constant_style(word: &str) -> Result<ConstantStyle, String> {
    use ConstantStyle::*;
    named(&[("raw", Numbers), ("abbrev", Names), ("verbose", Both)], word)
}

pub fn daemon(word: &str) -> Result<Daemon, String> {
    use Daemon::*;
    named(
        &[("grandchild", Grandchild), ("pgroup pgrp", OwnProcessGroup), ("session", OwnSession)],
        word,
    )
}

/// When a signal may end the tracer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruptible {
    Anywhere,
    Waiting,
    Never,
    /// Nor does SIGTSTP stop it.
    NeverStopped,
}

pub fn interruptible(word: &str) -> Result<Interruptible, String> {
    use Interruptible::*;
    named(
        &[
            ("anywhere always 1", Anywhere),
            ("waiting 2", Waiting),
            ("never 3", Never),
            ("never_tstp 4", NeverStopped),
        ],
        word,
    )
}

const COLUMNS: &Names<Column> = &[
    ("time-percent time", Column::Percent),
    ("total-time time-total", Column::Time(Statistic::Total)),
    ("min-time time-min shortest", Column::Time(Statistic::Shortest)),
    ("max-time time-max longest", Column::Time(Statistic::Longest)),
    ("avg-time time-avg", Column::Time(Statistic::Average)),
    ("wall-total total-wall", Column::Wall(Statistic::Total)),
    ("wall-min min-wall", Column::Wall(Statistic::Shortest)),
    ("wall-max max-wall", Column::Wall(Statistic::Longest)),
    ("wall-avg avg-wall", Column::Wall(Statistic::Average)),
    ("calls count", Column::Calls),
    ("errors error", Column::Errors),
    ("name syscall syscall-name", Column::Name),
];

/// The column that the summary is sorted by, if any.
#[derive(Clone, Copy, Debug)]
pub struct SortKey(pub Option<Column>);

pub fn sort_key(word: &str) -> Result<SortKey, String> {
    if matches!(word, "nothing" | "none") {
        return Ok(SortKey(None));
    }
    named(COLUMNS, &word.replace('_', "-")).map(|column| SortKey(Some(column)))
}

/// The columns of the summary, the name among them.
#[derive(Clone, Debug)]
pub struct Columns(pub Vec<Column>);

impl Default for Columns {
    fn default() -> Columns {
        use Column::*;
        Columns(vec![
            Percent,
            Time(Statistic::Total),
            Time(Statistic::Average),
            Calls,
            Errors,
            Name,
        ])
    }
}

pub fn columns(list: &str) -> Result<Columns, String> {
    let mut columns = Vec::new();
    for word in list.split(',') {
        let column = named(COLUMNS, &word.replace('_', "-"))?;
        if columns.contains(&column) {
            return Err(format!("the column '{word}' is given twice"));
        }
        columns.push(column);
    }
    if !columns.contains(&Column::Name) {
        columns.push(Column::Name);
    }
    Ok(Columns(columns))
}
