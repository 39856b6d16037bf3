//! Folded stacks and flame graphs: of samples, or of the time that calls took.

use std::collections::BTreeMap;
use std::io::{self, Write};

use sysbeam_decode::{Event, Invocation, Outcome, Sink};
use sysbeam_perfdata::attr::sample;
use sysbeam_perfdata::{Body, Origin};
use sysbeam_text::{Result, bail, escape_controls};

use super::ReportOptions;
use crate::input::Input;
use crate::machine::Machine;
use crate::selection::Selection;
use crate::text::Escaped;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlameStyle {
    /// A line for each stack: its frames, outermost first and with semicolons between, and its weight.
    Folded,
    Svg,
}

/// The weight of each stack.
#[derive(Default)]
struct Flames {
    weights: BTreeMap<Vec<u8>, u64>,
    /// The stack that is being put together.
    stack: Vec<u8>,
}

impl Flames {
    /// Adds the next inner frame: by its symbol, or else by its file.
    fn push(&mut self, symbol: &[u8], module: &[u8]) {
        self.stack.extend((!self.stack.is_empty()).then_some(b';'));
        let start = self.stack.len();
        if symbol.is_empty() {
            let name = module.rsplit(|byte| *byte == b'/').next().filter(|it| !it.is_empty());
            self.stack.push(b'[');
            escape_controls(name.unwrap_or(b"unknown"), &mut self.stack);
            self.stack.push(b']');
        }
        escape_controls(symbol, &mut self.stack);
        self.stack[start..].iter_mut().filter(|byte| **byte == b';').for_each(|byte| *byte = b':');
    }

    fn weigh(&mut self, weight: u64) {
        match self.weights.get_mut(&self.stack) {
            Some(total) => *total = total.saturating_add(weight),
            None => _ = self.weights.insert(self.stack.clone(), weight),
        }
        self.stack.clear();
    }

    fn print(
        &self,
        style: FlameStyle,
        title: &str,
        unit: &str,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let lines = self
            .weights
            .iter()
            .map(|(stack, weight)| format!("{} {weight}", String::from_utf8_lossy(stack)));
        let lines: Vec<String> = lines.collect();
        if style == FlameStyle::Folded {
            return lines.iter().try_for_each(|line| writeln!(out, "{line}"));
        }
        let mut options = inferno::flamegraph::Options::default();
        (options.title, options.count_name, options.deterministic) =
            (title.into(), unit.into(), true);
        inferno::flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)
    }
}

/// With several events, each has a root of its own, since their periods do not add up.
pub(super) fn of_samples(
    style: FlameStyle,
    options: &ReportOptions,
    input: &mut Input,
    out: &mut dyn Write,
) -> Result<()> {
    let (mut machine, mut flames) = (Machine::new(&options.input)?, Flames::default());
    let (mut chain, mut frames) = (Vec::new(), Vec::new());
    let read = input.for_each(|record, body| {
        let (features, events) = (&record.metadata.features, record.metadata.events());
        machine.update(body, features);
        let Body::Sample(sample) = body else { return Ok(()) };
        let event = &events[sample.event];
        options.selection.check(event)?;
        if !event.attr.samples(sample::CALLCHAIN) {
            bail!(
                "the samples of {} have no call chains; record with -g, or for the stacks of `sysbeam trace record` add --weight calls",
                Escaped(&event.name)
            );
        }
        if !options.selection.admits(&sample.origin, machine.comm(&sample.origin)) {
            return Ok(());
        }
        frames.clear();
        frames.extend(machine.unwound(sample, record.metadata, &mut chain).callchain.frames(sample.mode));
        if events.iter().filter(|it| it.attr.samples(sample::CALLCHAIN)).count() > 1 {
            flames.push(event.name.as_bytes(), b"");
        }
        flames.push(machine.comm(&sample.origin), b"");
        for frame in frames.iter().rev() {
            machine.locate(sample.origin.pid, *frame, features, |at| {
                flames.push(at.symbol.unwrap_or_default().0.as_bytes(), at.object.unwrap_or_default())
            });
        }
        flames.weigh(sample.period);
        Ok(())
    });
    input.add_warnings(machine.warnings());
    if flames.weights.is_empty() {
        read?;
        bail!("there are no samples to draw; record for longer, or select more of them");
    }
    flames.print(style, "Samples", "events", out)?;
    read
}

/// Takes the calls of a replay, and at its end writes their stacks to standard output.
pub struct CallFlames {
    style: FlameStyle,
    selection: Selection,
    flames: Flames,
    has_stacks: bool,
    has_ended: bool,
}

impl CallFlames {
    pub fn new(style: FlameStyle, selection: Selection) -> CallFlames {
        CallFlames {
            style,
            selection,
            flames: Flames::default(),
            has_stacks: false,
            has_ended: false,
        }
    }

    /// A call that began before the trace, or outlasts it, counts for the time that it was seen.
    fn add(&mut self, call: &Invocation) {
        let task = &call.task;
        let origin =
            Origin { pid: task.pid, tid: task.tid, time: call.entered, cpu: call.cpu.into() };
        let is_final = call.outcome == Outcome::NeverReturned && call.call.name.starts_with("exit");
        if is_final || !self.selection.admits(&origin, task.name()) {
            return;
        }
        self.has_stacks |= !call.stack().is_empty();
        self.flames.push(task.name(), b"");
        if call.stack().cut().is_some() {
            self.flames.push(b"[truncated]", b"");
        }
        for frame in Vec::from_iter(call.stack().frames()).iter().rev() {
            self.flames.push(frame.symbol, frame.module);
        }
        self.flames.push(format!("{}()", call.call.name).as_bytes(), b"");
        self.flames.weigh(call.ended.saturating_sub(call.entered));
    }
}

impl Sink for CallFlames {
    fn event(&mut self, event: Event) {
        if let Event::Call(call) = event {
            self.add(call);
        }
        self.has_ended |= matches!(event, Event::End(_));
    }

    fn flush(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.has_ended) {
            return Ok(());
        }
        if !self.has_stacks {
            return Err(io::Error::other(
                "no call has a stack; `sysbeam trace record --call-graph dwarf` keeps them",
            ));
        }
        let mut out = io::BufWriter::new(io::stdout().lock());
        self.flames.print(self.style, "Time in system calls", "ns", &mut out)?;
        out.flush()
    }
}
