//! The dump of a script's map, as text and as JSON.

use sysbeam_decode::{Bracket, Quoted, Radix, Visitor};
use sysbeam_stream::{MapDump, MapValue};

use crate::buffer::{Buffer, Put};
use crate::text::{TextStyle, TextValues};

/// A line for the map's name, and one for each entry.
pub fn put_text(out: &mut Buffer, style: &TextStyle, map: &MapDump) {
    out.put(&map.name);
    out.put(if map.entries.is_empty() { ": no entries" } else { ":" });
    out.end_line();
    for (key, value) in &map.entries {
        out.put("  [");
        show(key, &mut TextValues::new(out, style));
        out.put("] = ");
        show(value, &mut TextValues::new(out, style));
        out.end_line();
    }
}

/// The entries as an array of structures with a `key` and a `value`.
pub fn show_entries(map: &MapDump, out: &mut dyn Visitor) {
    out.open(Bracket::Array);
    for (key, value) in &map.entries {
        out.item();
        show_struct([("key", key), ("value", value)].into_iter(), out);
    }
    out.close(Bracket::Array);
}

fn show_struct<'a>(fields: impl Iterator<Item = (&'a str, &'a MapValue)>, out: &mut dyn Visitor) {
    out.open(Bracket::Struct);
    for (name, value) in fields {
        out.field(name);
        show(value, out);
    }
    out.close(Bracket::Struct);
}

fn show(value: &MapValue, out: &mut dyn Visitor) {
    match value {
        MapValue::Signed(number) => out.signed(*number),
        MapValue::Unsigned(number) => out.unsigned(*number, Radix::Decimal),
        MapValue::Address(address) => out.address(*address),
        MapValue::Word(word) => out.word(format_args!("{word}")),
        MapValue::Text(text) => out.bytes(Quoted::whole(text)),
        MapValue::List(items) => {
            out.open(Bracket::Array);
            for item in items {
                out.item();
                show(item, out);
            }
            out.close(Bracket::Array);
        }
        MapValue::Struct(fields) => show_struct(fields.iter().map(|(n, v)| (n.as_str(), v)), out),
    }
}
