//! `sysbeam script`: one line for each sample.

pub(crate) mod fields;
mod json;
mod line;

use std::io::Write;

use sysbeam_perfdata::attr::sample;
use sysbeam_perfdata::{Body, Kind, Metadata, Order};
use sysbeam_text::Result;

use crate::input::{Input, InputOptions};
use crate::machine::Machine;
use crate::report::header;
use crate::selection::Selection;

const FLUSH_AT: usize = 96 << 10;

/// The options of `sysbeam script`.
#[derive(Clone, Debug, Default)]
pub struct ScriptOptions {
    pub input: InputOptions,
    pub fields: Vec<fields::Choice>,
    pub selection: Selection,
    /// Times to the nanosecond.
    pub ns: bool,
    pub hide_call_graph: bool,
    pub header: bool,
    pub header_only: bool,
    /// The header has the topology too.
    pub show_info: bool,
    pub json: bool,
}

/// How the samples of one event are printed.
struct Style {
    fields: u16,
    with_callchain: bool,
    /// The name, right-aligned to the longest.
    label: Vec<u8>,
}

impl Style {
    fn new(metadata: &Metadata, index: usize, options: &ScriptOptions) -> Result<Style> {
        let event = &metadata.events()[index];
        options.selection.check(event)?;
        let with_callchain = event.attr.samples(sample::CALLCHAIN) && !options.hide_call_graph;
        let width = metadata.events().iter().map(|event| event.name.len()).max().unwrap_or(0);
        let mut label = Vec::new();
        crate::text::right_aligned(
            sysbeam_text::harmless(&event.name).as_bytes(),
            width,
            b' ',
            &mut label,
        );
        label.extend(b": ");
        Ok(Style {
            fields: fields::of_event(event, &options.fields, with_callchain)?,
            with_callchain,
            label,
        })
    }
}

pub(crate) fn run(options: &ScriptOptions, target: &mut dyn Write) -> Result<()> {
    let mut input = Input::open(&options.input, Order::Time, true)?;
    let mut out = Vec::new();
    let result = if options.header_only {
        input.complete_metadata().and(Ok(header::print(
            input.metadata(),
            &input.path,
            options.show_info,
            &mut out,
        )?))
    } else {
        samples(options, &mut input, &mut out, target)
    };
    target.write_all(&out)?;
    target.flush()?;
    input.warn();
    result
}

fn samples(
    options: &ScriptOptions,
    input: &mut Input,
    out: &mut Vec<u8>,
    target: &mut dyn Write,
) -> Result<()> {
    let mut machine = Machine::new(&options.input)?;
    let mut styles: Vec<Option<Style>> = Vec::new();
    let mut json = options.json.then(json::Stream::default);
    // A pipe's header is complete only when its first sample comes.
    let mut header_of = (options.header || options.show_info).then(|| input.path.clone());
    let mut chain = Vec::new();
    let read = input.for_each(|record, body| {
        let metadata = record.metadata;
        machine.update(body, &metadata.features);
        match body {
            Body::Sample(sample) => {
                let sample = &machine.unwound(sample, metadata, &mut chain);
                if let Some(path) = header_of.take() {
                    header::print(metadata, &path, options.show_info, out)?;
                }
                styles.resize_with(metadata.events().len(), || None);
                let style = match &mut styles[sample.event] {
                    Some(style) => style,
                    none => none.insert(Style::new(metadata, sample.event, options)?),
                };
                let comm = machine.comm(&sample.origin);
                if options.selection.admits(&sample.origin, comm) {
                    let shown = line::Shown { sample, comm, style, machine: &machine, metadata };
                    match &mut json {
                        Some(json) => json.sample(&shown, out),
                        None => shown.print(options.ns, out),
                    }
                }
            }
            Body::Lost(count) => {
                json.iter_mut()
                    .for_each(|json| json.lost(*count, record.origin().time, metadata, out));
            }
            _ => {}
        }
        // At the end of a round too, so that a live pipe shows its events as they come.
        if out.len() >= FLUSH_AT || record.kind == Kind::FINISHED_ROUND {
            target.write_all(out)?;
            out.clear();
        }
        Ok(())
    });
    input.add_warnings(machine.warnings());
    read?;
    if let Some(path) = header_of {
        header::print(input.metadata(), &path, options.show_info, out)?;
    }
    if let Some(json) = json {
        json.end(input, out);
    }
    Ok(())
}
