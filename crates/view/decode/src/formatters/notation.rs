//! Other ways to write a number or a structure, which mean nothing by themselves.

use sysbeam_abi::{Format, Length, Type, Unknown};

use super::Formatter;
use super::common::{date_text, unknown_bytes};
use crate::walk::{Value, Walker};
use crate::{Bracket, Dialect, Radix};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("hex_then_name", |walker, value| number_then_name(walker, value, Radix::Hex)),
    ("number_then_name", |walker, value| number_then_name(walker, value, Radix::Decimal)),
    ("hex_of_eight", hex_of_eight),
    ("only_field", only_field),
    ("with_excess", with_excess),
    ("date", date),
    ("limited_array", limited_array),
    ("ellipsis", |walker, _| walker.out.ellipsis()),
];

/// An `enum` or `flags` whose names strace puts in a comment: `3 /* SYSLOG_ACTION_READ_ALL */`.
fn number_then_name(walker: &mut Walker, value: Value, radix: Radix) {
    let (Type::Int(int, format), Dialect::Strace) = (value.ty, walker.out.dialect()) else {
        return walker.show(value);
    };
    let number = walker.int(value).unwrap_or(0);
    let plain = if radix == Radix::Hex { Format::Hex } else { Format::Decimal };
    walker.show_int(number, *int, &plain, value.moment);
    match format {
        Format::Flags(_) if number == 0 => {}
        Format::Enum(set) if set.name_of(number, int.mask()).is_none() => {
            if let Unknown::Hinted(hint) = set.unknown {
                walker.out.comment(format_args!("{hint}"));
            }
        }
        _ => {
            walker.out.syntax(" /* ");
            walker.show(value);
            walker.out.syntax(" */");
        }
    }
}

/// At least eight characters, as C's `%#08x` gives.
fn hex_of_eight(walker: &mut Walker, value: Value) {
    match (walker.out.dialect(), walker.int(value).unwrap_or(0)) {
        (Dialect::Strace, 0) => walker.out.word(format_args!("00000000")),
        (Dialect::Strace, number) => walker.out.word(format_args!("{number:#08x}")),
        (_, number) => walker.out.unsigned(number, Radix::Hex),
    }
}

/// The one field of a structure, so that a number behind a pointer shows without brackets.
fn only_field(walker: &mut Walker, value: Value) {
    match value.ty {
        Type::Struct(layout) if layout.fields.len() == 1 => {
            let field = walker.member(value, layout, &layout.fields[0]);
            walker.show(field);
        }
        _ => walker.show(value),
    }
}

/// An array of fixed length that is cut at the user's limit all the same.
fn limited_array(walker: &mut Walker, value: Value) {
    let Type::Array { element, length: Length::Fixed(count) } = *value.ty else {
        return walker.show(value);
    };
    walker.out.open(Bracket::Array);
    for index in 0..count.min(walker.element_limit()) {
        walker.out.item();
        walker.show(value.at(index * element.size(), element));
    }
    if count > walker.element_limit() {
        walker.out.ellipsis();
    }
    walker.out.close(Bracket::Array);
}

/// A `sized` structure, then what its window holds beyond the known fields, unless that is all zeros.
fn with_excess(walker: &mut Walker, value: Value) {
    let Type::Struct(layout) = value.ty else { return walker.show(value) };
    walker.out.open(Bracket::Struct);
    walker.show_fields(value, layout);
    let excess = walker.memory(value.at(layout.size, &Type::None), u64::MAX);
    unknown_bytes(walker, layout.size, excess.len() as u64, excess);
    walker.out.close(Bracket::Struct);
}

/// Seconds since the epoch as their date alone.
fn date(walker: &mut Walker, value: Value) {
    let seconds = walker.int(value).unwrap_or(0) as i64;
    match date_text(walker, seconds, (0, 9)) {
        Some(text) => walker.out.word(format_args!("{text}")),
        None => walker.show(value),
    }
}
