//! Samples as the `event` objects of sysbeam's JSON Lines.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use sysbeam_perfdata::{Metadata, Mode};
use sysbeam_text::Put;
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

fn string(text: &str, out: &mut Vec<u8>) {
    _ = serde_json::to_writer(out, text);
}

fn lossy(text: &[u8], out: &mut Vec<u8>) {
    string(&String::from_utf8_lossy(text), out);
}

fn bytes(bytes: &[u8], out: &mut Vec<u8>) {
    match str::from_utf8(bytes) {
        Ok(text) => string(text, out),
        Err(_) => _ = write!(out, r#"{{"base64":"{}"}}"#, BASE64_STANDARD.encode(bytes)),
    }
}

fn separated<T>(
    items: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    mut each: impl FnMut(T, &mut Vec<u8>),
) {
    for (index, item) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        each(item, out);
    }
}

fn value(value: Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Signed(number) => out.put_signed(number),
        Value::Unsigned(number) => out.put_unsigned(number),
        Value::Pointer(address) => _ = write!(out, "\"{address:#x}\""),
        Value::Text(text) => bytes(text, out),
        Value::Array(array) => {
            out.push(b'[');
            separated(array.iter(), out, self::value);
            out.push(b']');
        }
    }
}

fn frame(shown: &Shown<'_>, frame: (Mode, u64), out: &mut Vec<u8>) {
    _ = write!(out, r#"{{"address":"{:#x}""#, frame.1);
    shown.locate(frame, |place| {
        if let Some((name, offset)) = place.symbol {
            out.extend(br#","symbol":"#);
            string(name, out);
            _ = write!(out, r#","offset":{offset}"#);
        }
        if let Some(object) = place.object {
            out.extend(br#","object":"#);
            bytes(object, out);
        }
    });
    out.push(b'}');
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
            let rest = [
                ("time", &wall),
                ("host", &features.hostname),
                ("kernel", &features.os_release),
                ("arch", &features.arch),
            ];
            out.extend(br#"{"type":"start","version":1"#);
            for (key, text) in rest {
                _ = write!(out, r#","{key}":{}"#, serde_json::json!(text));
            }
            _ = writeln!(out, r#","clock_ns":{time}}}"#);
            time
        });
        time.saturating_sub(start)
    }

    pub fn sample(&mut self, shown: &Shown<'_>, out: &mut Vec<u8>) {
        let (sample, origin) = (shown.sample, &shown.sample.origin);
        let event = &shown.metadata.events()[sample.event];
        let time = self.since_start(origin.time, shown.metadata, out);
        let (pid, tid) = (origin.pid as i32, origin.tid as i32);
        self.events += 1;
        _ = write!(out, r#"{{"type":"event","time_ns":{time},"pid":{pid},"tid":{tid},"comm":"#);
        lossy(shown.comm, out);
        out.extend(br#","name":"#);
        string(&event.name, out);
        out.extend(br#","fields":{"#);
        if let Some(format) = &event.format {
            separated(format.fields().iter(), out, |field, out| {
                string(field.name(), out);
                out.push(b':');
                match field.value(sample.raw) {
                    Some(known) => value(known, out),
                    None => out.extend(b"null"),
                }
            });
        } else if !sample.raw.is_empty() {
            out.extend(br#""raw":"#);
            bytes(sample.raw, out);
        }
        out.push(b'}');
        if shown.style.fields & CPU != 0 && origin.cpu != u32::MAX {
            _ = write!(out, r#","cpu":{}"#, origin.cpu);
        }
        if shown.style.fields & PERIOD != 0 {
            _ = write!(out, r#","period":{}"#, sample.period);
        }
        if shown.style.fields & IP != 0 {
            out.extend(br#","stack":["#);
            match shown.style.with_callchain {
                true => separated(sample.callchain.frames(sample.mode), out, |one, out| {
                    frame(shown, one, out)
                }),
                false => frame(shown, (sample.mode, sample.ip), out),
            }
            out.push(b']');
        }
        out.extend(b"}\n");
    }

    pub fn lost(&mut self, count: u64, time: u64, metadata: &Metadata, out: &mut Vec<u8>) {
        let time = self.since_start(time, metadata, out);
        _ = writeln!(out, r#"{{"type":"lost","time_ns":{time},"count":{count}}}"#);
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
            _ = writeln!(
                out,
                r#"{{"type":"end","events":{},"lost":{}}}"#,
                self.events,
                input.lost()
            );
        }
    }
}
