//! The lines of tracepoints, page faults and stacks, as perf trace has them.

use sysbeam_abi::Abi;
use sysbeam_decode::{
    EventClass, FieldValue, Invocation, KernelEvent, NamedAddress, Session, Signal, Stack, StackCut,
};
use sysbeam_text::{Escapes, escape};
use sysbeam_tracefmt::Value;

use super::PerfSink;
use crate::buffer::{Buffer, Put};
use crate::text::CallText;
use crate::text::frame::put_source;

const FRAME_INDENT: usize = 39;
const USUAL_FRAMES: usize = 127;

fn put_name(out: &mut Vec<u8>, name: &[u8]) {
    sysbeam_text::escape_controls(name, out);
}

fn put_offset(out: &mut Vec<u8>, offset: u64) {
    out.put(if offset == 0 { "0x" } else { "" });
    out.put_hex(offset);
}

/// `module@0x1c`, or the address alone.
fn put_in_module(out: &mut Vec<u8>, place: &NamedAddress) {
    if place.module.is_empty() {
        return put_offset(out, place.address);
    }
    put_name(out, place.module);
    out.push(b'@');
    put_offset(out, place.module_offset);
}

/// `symbol+0x1c`, or else as much as is known.
fn put_in_symbol(out: &mut Vec<u8>, place: &NamedAddress) {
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

/// The call whose own tracepoint this is.
fn as_call(event: &KernelEvent, session: &Session) -> Option<Invocation> {
    event.of_type.name.strip_prefix("syscalls:sys_enter_")?;
    // After the common fields come the number and the registers.
    let mut words = event.raw().as_chunks().0.iter().skip(1).map(|word| u64::from_le_bytes(*word));
    let mut call = Invocation::default();
    call.abi = Abi::ALL.into_iter().find(|abi| abi.name() == session.arch)?;
    call.number = words.next()? as i32;
    call.call = call.abi.table().call(call.number.into()).filter(|call| call.described)?;
    let EventClass::Tracepoint(format) = &event.of_type.class else { return None };
    let count = format.fields().iter().skip(1).filter(|field| field.is_scalar()).count();
    call.registers.iter_mut().zip(words.take(count)).for_each(|(register, word)| *register = word);
    Some(call)
}

/// Writes a number as the call's own line has it, with the names of its flags.
fn put_argument(out: &mut Vec<u8>, text: &CallText, name: &str) -> bool {
    let field = text.call.call.arguments.shown_fields().find(|field| field.name == name);
    let Some(field) = field else { return false };
    text.walk(out, |walker| walker.has(field).then(|| walker.argument(field)).is_some())
}

/// What follows the thread's name.
pub fn put_event(sink: &mut PerfSink, event: &KernelEvent) {
    let (out, uses_print_format) = (&mut *sink.out, sink.options.uses_print_format);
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
            let call = as_call(event, &sink.session);
            let (session, detail, style) = (&sink.session, sink.options.detail, &sink.style);
            let call = call.as_ref().map(|call| CallText { call, session, detail, style });
            for (index, (name, value)) in event.fields(detail.limit).enumerate() {
                out.put(if index == 0 { "" } else { ", " });
                put_name(out, name.as_bytes());
                out.put(": ");
                if sink.layout.lists_bitmasks
                    && let EventClass::Tracepoint(format) = &event.of_type.class
                    && format.print_bit_list(name, event.raw(), out).is_some()
                {
                    continue;
                }
                let is_number = matches!(value, FieldValue::Signed(_) | FieldValue::Unsigned(_));
                if !(is_number && call.as_ref().is_some_and(|call| put_argument(out, call, name))) {
                    put_value(out, value);
                }
            }
        }
    }
    out.push(b')');
}

/// Whether it is SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV or SIGSYS. Where a thread was
/// when another signal came says little, and a shell's SIGCHLDs would bury the calls.
pub fn is_crash(signal: &Signal) -> bool {
    matches!(signal.number, 4..=8 | 11 | 31)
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
        if !frame.is_python {
            out.put(if frame.is_inlined { " [inlined] (" } else { " (" });
            put_name(out, if frame.module.is_empty() { b"[unknown]" } else { frame.module });
            out.push(b')');
        }
        put_source(out, &frame);
        out.end_line();
    }
    let why = match stack.cut() {
        Some(StackCut::AtEndOfCopy) => {
            "... beyond the copied stack; --call-graph dwarf,BYTES copies more"
        }
        Some(StackCut::AtLostMapping) => "... mappings were lost, so there may be more",
        Some(StackCut::AtUnknownCaller) => "... the next caller cannot be found",
        // A lower limit is the user's own choice.
        Some(StackCut::AtLimit) if stack.frames().count() >= USUAL_FRAMES => {
            "... --max-stack shows more"
        }
        Some(StackCut::AtLimit) | None => return,
    };
    out.extend([b' '; FRAME_INDENT]);
    out.put(why);
    out.end_line();
}
