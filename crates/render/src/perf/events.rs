//! The lines of tracepoints, page faults and stacks, as perf trace has them.

use sysbeam_decode::{EventClass, FieldValue, KernelEvent, Place, Stack, StackCut};
use sysbeam_tracefmt::Value;

use crate::buffer::{Buffer, Put};
use crate::escape::{Escapes, escape};

const FRAME_INDENT: usize = 39;

/// Names are not quoted, so only what could drive a terminal is escaped.
fn put_name(out: &mut Vec<u8>, name: &[u8]) {
    sysbeam_tracefmt::escape_into(name, out);
}

fn put_offset(out: &mut Vec<u8>, offset: u64) {
    out.put(if offset == 0 { "0x" } else { "" });
    out.put_hex(offset);
}

/// `module@0x1c`, or the address alone.
fn put_in_module(out: &mut Vec<u8>, place: &Place) {
    if place.module.is_empty() {
        return put_offset(out, place.address);
    }
    put_name(out, place.module);
    out.push(b'@');
    put_offset(out, place.module_offset);
}

/// `symbol+0x1c`, or else as much as is known.
fn put_in_symbol(out: &mut Vec<u8>, place: &Place) {
    if place.symbol.is_empty() {
        return put_in_module(out, place);
    }
    put_name(out, place.symbol);
    out.push(b'+');
    put_offset(out, place.symbol_offset);
}

fn put_value(out: &mut Vec<u8>, value: FieldValue) {
    match value {
        FieldValue::Signed(number) => out.put_int(number),
        FieldValue::Unsigned(number) if number >> 63 == 0 => out.put_int(number),
        FieldValue::Address(0) | FieldValue::Unreadable(0) => out.put("NULL"),
        FieldValue::Unsigned(bits) | FieldValue::Address(bits) | FieldValue::Unreadable(bits) => {
            out.put_hex(bits);
        }
        FieldValue::Function(place) => put_in_symbol(out, &place),
        FieldValue::Bytes { bytes, is_cut } => {
            out.push(b'"');
            escape(out, bytes, Escapes::Octal, &[]);
            out.put(if is_cut { "\"..." } else { "\"" });
        }
        FieldValue::Array(array) => {
            out.push(b'[');
            for (index, item) in array.iter().enumerate() {
                out.put(if index == 0 { "" } else { ", " });
                match item {
                    Value::Signed(number) => out.put_int(number),
                    other => put_value(out, FieldValue::Unsigned(other.as_u64().unwrap_or(0))),
                }
            }
            out.push(b']');
        }
        FieldValue::Missing => out.push(b'?'),
    }
}

/// What follows the thread's name.
pub fn put_event(out: &mut Vec<u8>, event: &KernelEvent, uses_print_format: bool) {
    if let EventClass::Fault { is_major } = event.of_type.class {
        out.put(if is_major { "majfault [" } else { "minfault [" });
        put_in_symbol(out, &event.code());
        out.put("] => ");
        put_in_module(out, &event.data());
        out.put(event.data_is_code().map_or(" (?", |is_code| if is_code { " (x" } else { " (d" }));
        return out.put(if event.is_in_kernel() { "k)" } else { ".)" });
    }
    put_name(out, event.of_type.name.as_bytes());
    out.push(b'(');
    match &event.of_type.class {
        EventClass::Tracepoint(format) if uses_print_format => {
            format.print(event.raw(), event, out)
        }
        EventClass::Sample => {
            out.put("ip: ");
            put_in_symbol(out, &event.code());
        }
        _ => {
            for (index, (name, value)) in event.fields().enumerate() {
                out.put(if index == 0 { "" } else { ", " });
                put_name(out, name.as_bytes());
                out.put(": ");
                put_value(out, value);
            }
        }
    }
    out.push(b')');
}

/// A line for each frame.
pub fn put_stack(out: &mut Buffer, stack: Stack) {
    for frame in stack.frames() {
        out.extend([b' '; FRAME_INDENT]);
        if frame.symbol.is_empty() {
            out.push(b'[');
            put_offset(out, frame.module_offset);
            out.push(b']');
        }
        put_name(out, frame.symbol);
        out.put(" (");
        put_name(out, if frame.module.is_empty() { b"[unknown]" } else { frame.module });
        out.push(b')');
        out.end_line();
    }
    if stack.cut() == Some(StackCut::AtEndOfCopy) {
        out.extend([b' '; FRAME_INDENT]);
        out.put("... beyond the copied stack; --call-graph dwarf,BYTES copies more");
        out.end_line();
    }
}
