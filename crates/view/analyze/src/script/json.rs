//! Samples as the `event` objects of sysbeam's JSON Lines.

use sysbeam_decode::{FieldValue, NamedAddress};
use sysbeam_output::structured::{Piece, Tree};
use sysbeam_perfdata::{Metadata, Mode};
use sysbeam_tracefmt::Value;

use super::fields::{CPU, IP, PERIOD};
use super::line::Shown;
use crate::input::Input;
use crate::text::{NANOS, utc};

#[derive(Default)]
pub(super) struct Stream {
    /// From which `time_ns` counts, once the `start` object is out.
    start: Option<u64>,
    events: u64,
}

fn end_line(out: &mut Vec<u8>) {
    out.extend(b"}\n");
}

fn field_value(value: Option<Value<'_>>) -> FieldValue<'_> {
    match value {
        Some(Value::Signed(number)) => FieldValue::Signed(number),
        Some(Value::Unsigned(number)) => FieldValue::Unsigned(number),
        Some(Value::Pointer(address)) => FieldValue::Address(address),
        Some(Value::Text(bytes)) => FieldValue::Bytes { bytes, is_cut: false },
        Some(Value::Array(array)) => FieldValue::Array(array),
        None => FieldValue::Missing,
    }
}

fn add_frame(shown: &Shown<'_>, frame: (Mode, u64), out: &mut Vec<u8>) {
    shown.locate(frame, |found| {
        let (symbol, symbol_offset) = found.symbol.unwrap_or_default();
        out.place(&NamedAddress {
            address: frame.1,
            symbol: symbol.as_bytes(),
            symbol_offset,
            module: found.object.unwrap_or_default(),
            module_offset: found.offset,
            ..NamedAddress::default()
        });
    });
}

impl Stream {
    /// Writes `start` if it is due, and gives the time since.
    fn since_start(&mut self, time: u64, metadata: &Metadata, out: &mut Vec<u8>) -> u64 {
        let features = &metadata.features;
        let start = *self.start.get_or_insert_with(|| {
            let wall = features
                .clock
                .as_ref()
                .map(|it| it.wall_time.wrapping_add(time).wrapping_sub(it.time));
            let wall = wall.map(|wall| format!("{}.{:09}Z", utc(wall), wall % NANOS));
            out.start(
                [&wall, &features.hostname, &features.os_release, &features.arch]
                    .map(Option::as_deref),
            );
            out.member("clock_ns", Piece::Unsigned(time));
            end_line(out);
            time
        });
        time.saturating_sub(start)
    }

    pub fn sample(&mut self, shown: &Shown<'_>, out: &mut Vec<u8>) {
        let (sample, origin) = (shown.sample, &shown.sample.origin);
        let event = &shown.metadata.events()[sample.event];
        let time = self.since_start(origin.time, shown.metadata, out);
        self.events += 1;
        out.add(Piece::Line("event"));
        out.member("time_ns", Piece::Unsigned(time));
        // An id that was not recorded is -1.
        out.member("pid", Piece::Signed((origin.pid as i32).into()));
        out.member("tid", Piece::Signed((origin.tid as i32).into()));
        out.add(Piece::Member("comm"));
        out.bytes(shown.comm, false);
        out.member("name", Piece::Text(&event.name));
        out.add(Piece::Member("fields"));
        out.object(|out| match &event.format {
            Some(format) => {
                for field in format.fields() {
                    out.event_field(field.name(), field_value(field.value(sample.raw)));
                }
            }
            None if sample.raw.is_empty() => {}
            None => out.event_field("raw", field_value(Some(Value::Text(sample.raw)))),
        });
        if shown.style.fields & CPU != 0 && origin.cpu != u32::MAX {
            out.member("cpu", Piece::Unsigned(origin.cpu.into()));
        }
        if shown.style.fields & PERIOD != 0 {
            out.member("period", Piece::Unsigned(sample.period));
        }
        if shown.style.fields & IP != 0 {
            out.add(Piece::Member("stack"));
            let add = |out: &mut Vec<u8>, frame| add_frame(shown, frame, out);
            match shown.style.with_callchain {
                true => out.array(sample.callchain.frames(sample.mode), add),
                false => out.array([(sample.mode, sample.ip)], add),
            }
        }
        end_line(out);
    }

    pub fn lost(&mut self, count: u64, time: u64, metadata: &Metadata, out: &mut Vec<u8>) {
        let time = self.since_start(time, metadata, out);
        out.add(Piece::Line("lost"));
        out.member("time_ns", Piece::Unsigned(time));
        out.member("count", Piece::Unsigned(count));
        end_line(out);
    }

    /// A recording that was cut short gets no `end`.
    pub fn end(mut self, input: &Input, out: &mut Vec<u8>) {
        let metadata = input.metadata();
        self.since_start(
            metadata.features.clock.as_ref().map_or(0, |clock| clock.time),
            metadata,
            out,
        );
        if !input.is_cut() {
            out.add(Piece::Line("end"));
            out.member("events", Piece::Unsigned(self.events));
            out.member("lost", Piece::Unsigned(input.lost()));
            end_line(out);
        }
    }
}
