//! The interpreter for `print fmt`: a printf format whose arguments are C expressions.

mod conversion;
mod eval;
mod expr;
mod int_type;
mod lexer;
mod parser;
pub(crate) mod pointer;
mod program;

use std::io::Write;

pub(crate) use int_type::IntType;
pub(crate) use program::Program;

use sysbeam_text::{Put, escape_controls};

use crate::{Field, Value};

pub(crate) fn fields(fields: &[Field], event: &[u8], out: &mut Vec<u8>) {
    for (index, field) in fields.iter().enumerate() {
        if index > 0 {
            out.push(b' ');
        }
        out.extend_from_slice(field.name().as_bytes());
        out.push(b'=');
        match field.value(event) {
            Some(known) => value(known, out),
            None => out.push(b'?'),
        }
    }
}

fn value(value: Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Signed(number) => out.put_signed(number),
        Value::Unsigned(number) => out.put_unsigned(number),
        Value::Pointer(address) => _ = write!(out, "{address:#x}"),
        Value::Text(text) => escape_controls(text, out),
        Value::Array(array) => {
            out.extend_from_slice(b"ARRAY[");
            for (index, element) in array.iter().enumerate() {
                if index > 0 {
                    out.extend_from_slice(b", ");
                }
                match array.element_size() {
                    1 => _ = write!(out, "{:02x}", array.bytes()[index]),
                    _ => self::value(element, out),
                }
            }
            out.push(b']');
        }
    }
}
