//! The device mapper's messages: a header, and records that say where the next one is.

use sysbeam_abi::Type;

use super::Formatter;
use crate::scrub::Use;
use crate::walk::{Value, Walker, Whereabouts};
use crate::{Bracket, Dialect};

pub(super) const ALL: &[(&str, Formatter)] =
    &[("mapper_message", message), ("after_name", after_name)];

/// `[header, record, …]`. Records can hold keys, so they show only with `-v`.
fn message(walker: &mut Walker, value: Value) {
    let (header, data) = (walker.field(value, "header"), walker.field(value, "data"));
    walker.out.open(Bracket::Array);
    walker.out.item();
    walker.show(header);
    match walker.field_int(data, "count") {
        0 => {}
        count if walker.detail.verbose => records(walker, header, data, count),
        _ => walker.out.ellipsis(),
    }
    walker.out.close(Bracket::Array);
}

fn records(walker: &mut Walker, header: Value, data: Value, count: u64) {
    let Type::Struct(layout) = walker.resolve(data).ty else { return };
    let Some(field) = layout.field("record") else { return };
    let ty = field.ty.wrapped().unwrap_or(field.ty);
    let size = walker.field_int(header, "data_size");
    let (mut offset, mut earliest) = (walker.field_int(header, "data_start"), 0);
    for _ in 0..count {
        let record = header.at(offset, ty);
        let needed = walker.field_int(record, "needed").max(ty.size());
        walker.out.item();
        if offset < earliest || offset.saturating_add(needed) > size {
            return match walker.out.dialect() {
                Dialect::Strace => {
                    walker.out.syntax(&format!("??? /* misplaced {} */", field.label))
                }
                _ => walker.out.unreadable(record.address()),
            };
        }
        if !walker.show_if_readable(record) {
            return;
        }
        earliest = offset + needed + 1;
        match walker.field_int(record, "following") {
            0 => return,
            next => offset = next.wrapping_sub(header.address()),
        }
    }
}

/// As a field called `_` where a device's name begins: the fields after that name and its padding,
/// if the record has room for them.
fn after_name(walker: &mut Walker, value: Value) {
    let (Type::Struct(layout), Some((outer, start))) = (value.ty, value.parent) else { return };
    let record = Value { place: Whereabouts::Memory(start), ..value };
    let Some(next) = outer.field("next").map(|field| walker.member(record, outer, field)) else {
        return;
    };
    let next = walker.int(next).unwrap_or(0);
    let Some((name, false)) = walker.string(value, next) else { return };
    let name = walker.used(name, Use::Number);
    let offset = (value.address().wrapping_add(name.len() as u64 + 8) & !7).wrapping_sub(start);
    if offset.saturating_add(4) <= next {
        walker.show_fields(record.at(offset, value.ty), layout);
    }
}
