//! The profile: samples added up by command, object and symbol.

use std::collections::BTreeMap;
use std::io::Write;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use sysbeam_perfdata::attr::sample;
use sysbeam_perfdata::{Body, Features, Mode, Sample};
use sysbeam_text::escape_controls;
use sysbeam_text::{Result, bail};

use super::{ReportOptions, table};
use crate::input::Input;
use crate::machine::{Machine, ResolvedAddress};
use crate::text::Escaped;

/// Parts the cells of a row's key; escaped text never holds it.
pub(super) const SEPARATOR: u8 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Comm,
    Pid,
    Cpu,
    Dso,
    Sym,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallGraph {
    None,
    Folded,
}

/// How to add up and show the profile.
#[derive(Clone, Debug, Default)]
pub struct ProfileOptions {
    /// What a row stands for.
    pub sort: Vec<Key>,
    pub show_nr_samples: bool,
    /// Leave out the column that counts a function's callees too.
    pub no_children: bool,
    pub call_graph: Option<CallGraph>,
    pub percent_limit: f64,
}

#[derive(Default)]
pub(super) struct Row {
    pub samples: u64,
    pub own: u128,
    pub with_children: u128,
    pub chains: FxHashMap<Box<[u8]>, u128>,
    /// The last sample that counted here, so that recursion counts once.
    last_sample: u64,
}

#[derive(Default)]
pub(super) struct Histogram {
    pub rows: Vec<(Rc<[u8]>, Row)>,
    by_key: FxHashMap<Rc<[u8]>, usize>,
    pub samples: u64,
    pub total: u128,
    pub has_children: bool,
}

impl Histogram {
    /// The row of this key, with the present sample counted among its children.
    fn count(&mut self, key: &[u8], period: u64) -> &mut Row {
        let index = self.by_key.get(key).copied().unwrap_or_else(|| {
            let key: Rc<[u8]> = key.into();
            self.by_key.insert(key.clone(), self.rows.len());
            self.rows.push((key, Row::default()));
            self.rows.len() - 1
        });
        let row = &mut self.rows[index].1;
        if std::mem::replace(&mut row.last_sample, self.samples) != self.samples {
            row.with_children += u128::from(period);
        }
        row
    }
}

#[derive(Default)]
pub(super) struct Profile {
    events: BTreeMap<usize, Histogram>,
    key: Vec<u8>,
    frames: Vec<(Mode, u64)>,
}

fn put_symbol(place: &ResolvedAddress<'_>, out: &mut Vec<u8>) {
    match place.symbol {
        Some((name, _)) => escape_controls(name.as_bytes(), out),
        None => _ = write!(out, "{:#018x}", place.offset),
    }
}

fn put_key(
    keys: &[Key],
    sample: &Sample<'_>,
    comm: &[u8],
    mode: Mode,
    place: &ResolvedAddress<'_>,
    out: &mut Vec<u8>,
) {
    out.clear();
    for key in keys {
        match key {
            Key::Comm => escape_controls(comm, out),
            Key::Pid => _ = write!(out, "{:7}:{}", sample.origin.tid as i32, Escaped(comm)),
            Key::Cpu => _ = write!(out, "{:03}", sample.origin.cpu as i32),
            Key::Dso => {
                let path = place.object.unwrap_or(b"[unknown]");
                escape_controls(path.rsplit(|byte| *byte == b'/').next().unwrap_or(path), out);
            }
            Key::Sym => {
                out.extend(match mode {
                    Mode::Kernel => b"[k] ",
                    Mode::User => b"[.] ",
                    Mode::GuestKernel => b"[g] ",
                    Mode::GuestUser => b"[u] ",
                    Mode::Hypervisor => b"[H] ",
                    Mode::Unknown => b"[?] ",
                });
                put_symbol(place, out);
            }
        }
        out.push(SEPARATOR);
    }
}

impl Profile {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub fn gather(&mut self, options: &ReportOptions, input: &mut Input) -> Result<()> {
        let mut machine = Machine::new(&options.input)?;
        let mut chain = Vec::new();
        let read = input.for_each(|record, body| {
            machine.update(body, &record.metadata.features);
            let Body::Sample(sample) = body else { return Ok(()) };
            let sample = &machine.unwound(sample, record.metadata, &mut chain);
            let event = &record.metadata.events()[sample.event];
            options.selection.check(event)?;
            let has_chains = event.attr.samples(sample::CALLCHAIN);
            if options.profile.call_graph == Some(CallGraph::Folded) && !has_chains {
                bail!(
                    "the samples of {} have no call chains; record with -g",
                    Escaped(&event.name)
                );
            }
            if options.selection.admits(&sample.origin, machine.comm(&sample.origin)) {
                self.add(sample, has_chains, &options.profile, &machine, &record.metadata.features);
            }
            Ok(())
        });
        input.add_warnings(machine.warnings());
        read
    }

    fn add(
        &mut self,
        sample: &Sample<'_>,
        has_chains: bool,
        options: &ProfileOptions,
        machine: &Machine,
        features: &Features,
    ) {
        let (histogram, key) = (self.events.entry(sample.event).or_default(), &mut self.key);
        histogram.samples += 1;
        histogram.total += u128::from(sample.period);
        histogram.has_children = has_chains && !options.no_children;
        let (pid, comm) = (sample.origin.pid, machine.comm(&sample.origin));
        let put = |frame: (Mode, u64), key: &mut Vec<u8>| {
            machine.locate(pid, frame, features, |place| {
                put_key(&options.sort, sample, comm, frame.0, &place, key)
            });
        };
        self.frames.clear();
        self.frames.extend(sample.callchain.frames(sample.mode));
        for frame in self.frames.iter().take(if histogram.has_children { usize::MAX } else { 0 }) {
            put(*frame, key);
            histogram.count(key, sample.period);
        }
        put((sample.mode, sample.ip), key);
        let row = histogram.count(key, sample.period);
        row.samples += 1;
        row.own += u128::from(sample.period);
        if options.call_graph == Some(CallGraph::Folded) {
            key.clear();
            for frame in self.frames.iter().rev() {
                key.extend((!key.is_empty()).then_some(b';'));
                machine.locate(pid, *frame, features, |place| put_symbol(&place, key));
            }
            match row.chains.get_mut(&key[..]) {
                Some(period) => *period += u128::from(sample.period),
                None => _ = row.chains.insert(key[..].into(), sample.period.into()),
            }
        }
    }

    pub fn print(
        &self,
        options: &ProfileOptions,
        input: &Input,
        out: &mut dyn Write,
    ) -> Result<()> {
        writeln!(out, "# Total Lost Samples: {}\n#", input.lost())?;
        if self.events.is_empty() {
            writeln!(out, "# No samples")?;
        }
        for (event, histogram) in &self.events {
            let name = Escaped(&input.metadata().events()[*event].name);
            writeln!(out, "# Samples: {}  of event '{name}'", histogram.samples)?;
            writeln!(out, "# Event count (approx.): {}\n#", histogram.total)?;
            table::print(histogram, options, out)?;
        }
        Ok(())
    }
}
