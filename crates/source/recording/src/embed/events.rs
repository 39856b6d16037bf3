//! A source's tracepoints, faults and counters as ordinary samples, for perf and for `script`.
//! Their records are carried as well, since only those have the names of their addresses.

use std::io;

use rustc_hash::FxHashMap;
use sysbeam_perfdata::attr::{flag, pmu, sample};
use sysbeam_perfdata::features::TracingData;
use sysbeam_perfdata::{Attr, Metadata, Mode, Sample};
use sysbeam_perfevent::{Counter, uapi};
use sysbeam_stream::Payloads;
use sysbeam_stream::layout::*;
use sysbeam_tracefmt::tracefs::Tracefs;
use sysbeam_tracefmt::{Format, Layout};

use super::calls::{add_event, origin, tracepoint};
use crate::Output;
use crate::kernel::Kernel;

/// Ids for the formats that no tracepoint of the kernel's has, below those of the calls.
const FIRST_OWN_ID: u32 = 0xf000;

#[derive(Default)]
pub(super) struct Events {
    /// The index in the recording of each of the source's events.
    known: FxHashMap<u32, usize>,
}

/// The format under this name and id.
fn relabelled(format: &str, name: &str, id: u32) -> String {
    let rest = format.find("\nformat:").map_or("", |start| &format[start..]);
    format!("name: {name}\nID: {id}{rest}")
}

impl Events {
    pub fn declare(
        &mut self,
        record: &EventTypeRecord,
        payloads: Payloads<'_>,
        metadata: &mut Metadata,
    ) {
        let text = |kind| String::from_utf8_lossy(payloads.body_of(kind).unwrap_or_default());
        let (name, format) = (text(PAYLOAD_EVENT_NAME), text(PAYLOAD_EVENT_FORMAT));
        let attr = if let Ok(parsed) = Format::parse(&format, Layout::NATIVE) {
            let is_taken = metadata.events().iter().any(|it| {
                it.attr.pmu == pmu::TRACEPOINT && it.attr.config == u64::from(parsed.id())
            });
            let id = if parsed.id() == 0 || is_taken {
                FIRST_OWN_ID + self.known.len() as u32
            } else {
                parsed.id()
            };
            let (system, own_name) = name.split_once(':').unwrap_or(("sysbeam", &name));
            let has_strings =
                metadata.features.tracing.as_ref().is_some_and(|it| !it.strings.is_empty());
            let strings =
                (!has_strings).then(|| Tracefs::open().ok()?.read("printk_formats").ok()).flatten();
            let formats = vec![(system.into(), relabelled(&format, own_name, id))];
            metadata.add_formats(TracingData {
                layout: Layout::NATIVE,
                formats,
                strings: strings.unwrap_or_default(),
            });
            Attr { flags: flag::EXCLUDE_KERNEL, ..tracepoint(id.into()) }
        } else {
            let unknown = (pmu::SOFTWARE, uapi::PERF_COUNT_SW_BPF_OUTPUT.into());
            let counter = Counter::named(name.split([':', '/']).next().unwrap_or_default());
            let (pmu, config) = counter.map_or(unknown, |counter| (counter.kind, counter.config));
            let sample_type = match record.class {
                CLASS_MINOR_FAULT | CLASS_MAJOR_FAULT => sample::ADDR,
                CLASS_COUNTER => 0,
                _ => sample::RAW,
            };
            Attr { pmu, config, sample_type, period: 1, ..Attr::default() }
        };

        self.known.insert(record.event, add_event(metadata, Some(name.into()), attr));
    }

    pub fn write(
        &self,
        record: &EventRecord,
        payloads: Payloads<'_>,
        kernel: &mut Kernel,
        out: &mut Output,
    ) -> io::Result<()> {
        let Some(&event) = self.known.get(&record.event) else { return Ok(()) };
        let mut raw: &[u8] = &[];
        for (head, body) in payloads {
            match head.kind {
                PAYLOAD_RAW => raw = &body[..body.len().min(Output::MAX_RAW)],
                PAYLOAD_FIELD_PLACE => kernel.want(head.key),
                _ => {}
            }
        }
        // A tracepoint has no address, and counts as the user's so that perf asks for no symbols.
        let mode = if record.ip >> 63 == 1 { Mode::Kernel } else { Mode::User };
        if mode == Mode::Kernel {
            kernel.want(record.ip);
        }
        let (origin, ip, address) = (origin(&record.header), record.ip, record.address);
        out.sample(&Sample { event, origin, mode, ip, address, raw, ..Sample::default() }, &[])
    }
}
