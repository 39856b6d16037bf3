//! The columns of `script`, and `-F`.

use sysbeam_perfdata::Event;
use sysbeam_perfdata::attr::{pmu, sample};
use sysbeam_text::{Result, bail};

use crate::text::{Escaped, joined};

pub(super) const COMM: u16 = 1 << 0;
pub(super) const PID: u16 = 1 << 1;
pub(super) const TID: u16 = 1 << 2;
pub(super) const CPU: u16 = 1 << 3;
pub(super) const TIME: u16 = 1 << 4;
pub(super) const PERIOD: u16 = 1 << 5;
pub(super) const EVENT: u16 = 1 << 6;
pub(super) const TRACE: u16 = 1 << 7;
pub(super) const ADDR: u16 = 1 << 8;
pub(super) const IP: u16 = 1 << 9;
pub(super) const SYM: u16 = 1 << 10;
pub(super) const SYMOFF: u16 = 1 << 11;
pub(super) const DSO: u16 = 1 << 12;

/// Each field, with the part of a sample that it needs, if any.
const FIELDS: [(&str, u16, u64); 13] = [
    ("comm", COMM, sample::TID),
    ("pid", PID, sample::TID),
    ("tid", TID, sample::TID),
    ("cpu", CPU, sample::CPU),
    ("time", TIME, sample::TIME),
    ("period", PERIOD, 0),
    ("event", EVENT, 0),
    ("trace", TRACE, 0),
    ("addr", ADDR, sample::ADDR),
    ("ip", IP, sample::IP),
    ("sym", SYM, sample::IP),
    ("symoff", SYMOFF, sample::IP),
    ("dso", DSO, sample::IP),
];

/// One `-F`.
#[derive(Clone, Debug)]
pub struct Choice {
    pmu: Option<u32>,
    replaces: bool,
    add: u16,
    remove: u16,
}

impl Choice {
    pub fn parse(text: &str) -> Result<Choice> {
        let (pmu, list) = match text.split_once(':') {
            None => (None, text),
            Some(("hw", list)) => (Some(pmu::HARDWARE), list),
            Some(("sw", list)) => (Some(pmu::SOFTWARE), list),
            Some(("trace", list)) => (Some(pmu::TRACEPOINT), list),
            Some(("raw", list)) => (Some(pmu::RAW), list),
            Some((other, _)) => bail!("`{other}` is not hw, sw, trace or raw"),
        };
        let mut choice = Choice { pmu, replaces: !list.starts_with(['+', '-']), add: 0, remove: 0 };
        for word in list.split(',') {
            let name = word.strip_prefix(['+', '-']).unwrap_or(word);
            let Some((_, bit, _)) = FIELDS.iter().find(|(known, ..)| *known == name) else {
                let known = joined(FIELDS.map(|(name, ..)| name), ", ");
                bail!("there is no field `{name}`; there are {known}");
            };
            if choice.replaces != (name == word) {
                bail!("either list the fields, or give each a + or -");
            }
            *(if word.starts_with('-') { &mut choice.remove } else { &mut choice.add }) |= bit;
        }
        Ok(choice)
    }
}

/// The fields to print for an event.
pub(super) fn of_event(event: &Event, choices: &[Choice], with_callchain: bool) -> Result<u16> {
    let place = IP | SYM | SYMOFF | DSO;
    let own = match event.attr.pmu {
        pmu::TRACEPOINT if with_callchain => TRACE | place,
        pmu::TRACEPOINT => TRACE,
        _ => PERIOD | TRACE | place,
    };
    let (mut fields, mut asked) = (COMM | TID | CPU | TIME | EVENT | own, 0);
    for choice in choices.iter().filter(|choice| choice.pmu.is_none_or(|pmu| pmu == event.attr.pmu))
    {
        if choice.replaces {
            (fields, asked) = (0, 0);
        }
        fields = (fields | choice.add) & !choice.remove;
        asked |= choice.add;
    }
    for (name, bit, part) in FIELDS {
        if fields & bit != 0 && part != 0 && !event.attr.samples(part) {
            if asked & bit != 0 {
                bail!(
                    "cannot print `{name}`: the samples of {} do not hold it",
                    Escaped(&event.name)
                );
            }
            fields &= !bit;
        }
    }
    if fields & asked & place != 0 && fields & IP == 0 {
        bail!("the fields sym, symoff and dso describe `ip`; add it to -F");
    }
    Ok(fields)
}
