//! The members that tracepoints, page faults and stacks add to a line.

use std::io::Write;

use sysbeam_decode::{EventClass, FieldValue, KernelEvent, Place, Stack};
use sysbeam_tracefmt::Value;

use super::strings::{put_bytes, put_string};
use crate::buffer::Put;

fn put_address(out: &mut Vec<u8>, address: u64) {
    let _ = write!(out, "\"{address:#x}\"");
}

fn put_place(out: &mut Vec<u8>, place: &Place) {
    out.put("{\"address\":");
    put_address(out, place.address);
    if !place.symbol.is_empty() {
        out.put(",\"symbol\":");
        put_bytes(out, place.symbol, false);
        out.put(",\"symbol_offset\":");
        out.put_int(place.symbol_offset);
    }
    if !place.module.is_empty() {
        out.put(",\"module\":");
        put_bytes(out, place.module, false);
    }
    if place.module_offset != place.address {
        out.put(",\"module_offset\":");
        out.put_int(place.module_offset);
    }
    out.push(b'}');
}

fn put_value(out: &mut Vec<u8>, value: FieldValue) {
    match value {
        FieldValue::Signed(number) => out.put_int(number),
        FieldValue::Unsigned(number) => out.put_int(number),
        FieldValue::Address(address) | FieldValue::Function(Place { address, .. }) => {
            put_address(out, address);
        }
        FieldValue::Bytes { bytes, is_cut } => put_bytes(out, bytes, is_cut),
        FieldValue::Array(array) => {
            out.push(b'[');
            for (index, item) in array.iter().enumerate() {
                out.put(if index == 0 { "" } else { "," });
                match item {
                    Value::Signed(number) => out.put_int(number),
                    other => out.put_int(other.as_u64().unwrap_or(0)),
                }
            }
            out.push(b']');
        }
        FieldValue::Unreadable(address) => put_place(out, &nameless(address)),
        FieldValue::Missing => out.put("null"),
    }
}

fn nameless(address: u64) -> Place<'static> {
    Place { address, module_offset: address, ..Place::default() }
}

/// The fields of any class of event.
fn fields<'a>(
    event: &KernelEvent<'a>,
    limit: u64,
) -> impl Iterator<Item = (&'a str, FieldValue<'a>)> {
    let places = match event.of_type.class {
        EventClass::Fault { .. } => 2,
        EventClass::Sample => 1,
        _ => 0,
    };
    let places = [("ip", event.code()), ("address", event.data())].into_iter().take(places);
    event.fields(limit).chain(places.map(|(name, place)| (name, FieldValue::Function(place))))
}

pub fn put_event(out: &mut Vec<u8>, event: &KernelEvent, limit: u64) {
    if event.cpu != sysbeam_stream::UNKNOWN_CPU {
        out.put(",\"cpu\":");
        out.put_int(event.cpu);
    }
    out.put(",\"name\":");
    put_string(out, &event.of_type.name);
    out.put(",\"fields\":{");
    let mut places = Vec::new();
    for (index, (name, value)) in fields(event, limit).enumerate() {
        out.put(if index == 0 { "" } else { "," });
        put_string(out, name);
        out.push(b':');
        put_value(out, value);
        if let FieldValue::Function(place) = value {
            places.push((name, place));
        }
    }
    for (index, (name, place)) in places.iter().enumerate() {
        out.put(if index == 0 { "},\"places\":{" } else { "," });
        put_string(out, name);
        out.push(b':');
        put_place(out, place);
    }
    out.push(b'}');
    put_stack(out, event.stack());
}

pub fn put_stack(out: &mut Vec<u8>, stack: Stack) {
    let mut closing = "";
    for frame in stack.frames() {
        out.put(if closing.is_empty() { ",\"stack\":[" } else { "," });
        put_place(out, &frame);
        closing = "]";
    }
    out.put(closing);
    out.put(if stack.cut().is_some() { ",\"stack_truncated\":true" } else { "" });
}
