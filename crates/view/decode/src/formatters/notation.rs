//! Other ways to write a number or a structure, which mean nothing by themselves.

use sysbeam_abi::{Format, Length, Type, Unknown};

use super::Formatter;
use super::common::{date_text, unknown_bytes};
use crate::walk::{FlagParts, Value, Walker, Whereabouts};
use crate::{Bracket, ConstantStyle, Dialect, FlagPart, Radix};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("hex_then_name", |walker, value| number_then_name(walker, value, Radix::Hex)),
    ("number_then_name", |walker, value| number_then_name(walker, value, Radix::Decimal)),
    ("hex_of_two", hex_of_two),
    ("by_name", |walker, value| walker.by_name(|walker| walker.show(value))),
    ("remark", remark),
    ("hex_of_eight", hex_of_eight),
    ("bit_numbers", bit_numbers),
    ("only_field", only_field),
    ("with_excess", with_excess),
    ("whole", whole),
    ("date", date),
    ("microseconds", |walker, value| in_seconds(walker, value, 6)),
    ("nanoseconds", |walker, value| in_seconds(walker, value, 9)),
    ("four_characters", four_characters),
    ("uuid", uuid),
    ("limited_array", limited_array),
    ("as_styled", |walker, value| walker.show(value)),
    ("apart", apart),
    ("highest_by_name", highest_by_name),
    ("from_nearest", from_nearest),
    ("signed_hex", signed_hex),
    ("name_in_comment", name_in_comment),
    ("with_address", with_address),
    ("or_unknown", or_unknown),
    ("unnamed", unnamed),
    ("unknown", |walker, _| walker.out.word(format_args!("???"))),
    ("dots", |walker, _| walker.out.word(format_args!("..."))),
    ("unknown_fields", |walker, value| {
        let start = value.parent.map_or(0, |(layout, start)| start + layout.size);
        walker.show_unreadable_fields(Value { place: Whereabouts::Memory(start), ..value })
    }),
    ("ellipsis", |walker, _| walker.out.ellipsis()),
];

fn is_nameless(format: &Format, number: u64, mask: u64) -> bool {
    match format {
        Format::Enum(set) => set.name_of(number, mask).is_none(),
        Format::Flags(set) => set.constants().all(|(_, bits)| number & bits != bits),
        _ => false,
    }
}

/// An `enum` or `flags` whose names strace puts in a comment: `3 /* SYSLOG_ACTION_READ_ALL */`.
fn number_then_name(walker: &mut Walker, value: Value, radix: Radix) {
    let (Type::Int(int, format), Dialect::Strace) = (value.ty, walker.out.dialect()) else {
        return walker.show(value);
    };
    let number = walker.int(value).unwrap_or(0);
    let plain = if radix == Radix::Hex { Format::Hex } else { Format::Decimal };
    walker.show_int(number, *int, &plain, value.moment);
    match format {
        _ if radix == Radix::Hex && walker.out.constant_style() == ConstantStyle::Numbers => {}
        Format::Flags(_) if number == 0 => {}
        Format::Enum(set) | Format::Flags(set) if is_nameless(format, number, int.mask()) => {
            if let Unknown::Hinted(hint) = set.unknown {
                walker.out.comment(format_args!("{hint}"));
            }
        }
        _ => {
            walker.out.syntax(" /* ");
            walker.by_name(|walker| walker.show(value));
            walker.out.syntax(" */");
        }
    }
}

/// A bit for each member of an enumeration: `1<<TCP_LISTEN|1<<TCP_CLOSE`.
fn bit_numbers(walker: &mut Walker, value: Value) {
    let (Type::Int(_, Format::Enum(set)), Some(bits)) = (value.ty, walker.int(value)) else {
        return walker.show(value);
    };
    let is_strace = walker.out.dialect() == Dialect::Strace;
    let (mut parts, mut unnamed) = (FlagParts::new(), bits);
    for bit in (0..64).filter(|bit| bits >> bit & 1 != 0) {
        let Some(name) = set.name_of(bit, u64::MAX) else { continue };
        parts.push(if is_strace { FlagPart::Shifted(1, name.full) } else { FlagPart::Name(name) });
        unnamed &= !(1 << bit);
    }
    match set.unknown {
        _ if unnamed == 0 => {}
        Unknown::Hinted(hint) if unnamed == bits => parts.push(FlagPart::Unknown(unnamed, hint)),
        _ => parts.push(FlagPart::Number(unnamed, Radix::Hex)),
    }
    walker.out.flags(bits, Radix::Hex, parts.as_slice());
}

/// At least two characters, as C's `%#02x` gives.
fn hex_of_two(walker: &mut Walker, value: Value) {
    match (walker.out.dialect(), walker.int(value).unwrap_or(0)) {
        (Dialect::Strace, 0) => walker.out.word(format_args!("00")),
        (_, number) => walker.out.unsigned(number, Radix::Hex),
    }
}

/// As a field called `_`, a structure's only field, which strace has in a comment: `/* op: 0x5 */`.
fn remark(walker: &mut Walker, value: Value) {
    let Type::Struct(layout) = value.ty else { return };
    let Some(field) = layout.fields.first().filter(|_| walker.out.dialect() == Dialect::Strace)
    else {
        walker.show_fields(value, layout);
        return;
    };
    for text in [" /* ", field.label, ": "] {
        walker.out.syntax(text);
    }
    let member = walker.member(value, layout, field);
    walker.show(member);
    walker.out.syntax(" */");
}

/// A span in units with so many decimal digits: `12 /* 0.000012 s */`.
fn in_seconds(walker: &mut Walker, value: Value, digits: usize) {
    walker.show(value);
    if let Some(span) = walker.int(value).map(|span| span as i64).filter(|&span| span != 0) {
        let (unit, sign) = (10_u64.pow(digits as u32), if span < 0 { "-" } else { "" });
        let span = span.unsigned_abs();
        walker.meaning(format_args!("{sign}{}.{:0digits$} s", span / unit, span % unit));
    }
}

/// A code of four characters: `v4l2_fourcc('Y', 'U', 'Y', 'V')`, with its name in a comment.
fn four_characters(walker: &mut Walker, value: Value) {
    let (Type::Int(_, Format::Enum(set)), Dialect::Strace) = (value.ty, walker.out.dialect())
    else {
        return walker.show(value);
    };
    let code = walker.int(value).unwrap_or(0);
    let spelled = (code as u32).to_le_bytes().map(|byte| match byte {
        b'\'' | b'\\' => format!("'\\{}'", byte as char),
        b' '..=b'~' => format!("'{}'", byte as char),
        _ => format!("'\\x{byte:02x}'"),
    });
    if walker.out.constant_style() == ConstantStyle::Numbers {
        return walker.out.unsigned(code, Radix::Hex);
    }
    walker.out.word(format_args!("v4l2_fourcc({})", spelled.join(", ")));
    if let Some(name) = set.name_of(code, u64::MAX) {
        walker.out.comment(format_args!("{}", name.full));
    }
}

/// `6b797969-6f64-6975-6966-686b726e686d`
fn uuid(walker: &mut Walker, value: Value) {
    let Some(Ok(bytes)) = walker.bytes(value).map(|(_, bytes)| <[u8; 16]>::try_from(bytes)) else {
        return walker.show(value);
    };
    let all = format!("{:032x}", u128::from_be_bytes(bytes));
    let parts = [&all[..8], &all[8..12], &all[12..16], &all[16..20], &all[20..]];
    walker.out.word(format_args!("{}", parts.join("-")));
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
        Type::Struct(layout) if layout.shown.len() == 1 => {
            let field = walker.member(value, layout, &layout.fields[layout.shown[0]]);
            walker.show(field);
        }
        _ => walker.show(value),
    }
}

/// An array of fixed length that is cut at the user's limit all the same.
fn limited_array(walker: &mut Walker, value: Value) {
    let Type::Array { element, length: Length::Fixed(count), .. } = *value.ty else {
        return walker.show(value);
    };
    walker.out.open(Bracket::Array);
    for index in 0..count.min(value.room() / element.size()) {
        let (item, is_at_limit) =
            (value.at(index * element.size(), element), index >= walker.element_limit());
        if is_at_limit || !walker.is_readable(item) {
            walker.show_missing(item, is_at_limit);
            break;
        }
        walker.out.item();
        walker.show(item);
    }
    walker.out.close(Bracket::Array);
}

/// A `sized` structure, then what its window holds beyond the known fields, unless that is all zeros.
fn with_excess(walker: &mut Walker, value: Value) {
    let Type::Struct(layout) = value.ty else { return walker.show(value) };
    walker.out.open(Bracket::Struct);
    walker.show_fields(value, layout);
    let rest = value.at(layout.size, &Type::None);
    let excess = walker.memory(rest, u64::MAX);
    if (excess.len() as u64) < rest.room() {
        walker.show_unreadable_fields(rest);
    } else {
        unknown_bytes(walker, layout.size, rest.room(), excess);
    }
    walker.out.close(Bracket::Struct);
}

/// A value in a window, which strace shows only if all of the window can be read.
fn whole(walker: &mut Walker, value: Value) {
    let captured = walker.snapshot(value.moment).read(value.address(), value.given()).len();
    if (captured as u64) < value.given() && walker.hides_part(value, captured) {
        return walker.out.unreadable(value.address());
    }
    walker.memory(value, value.room());
    walker.show(value);
}

/// Seconds since the epoch as their date alone.
fn date(walker: &mut Walker, value: Value) {
    let seconds = walker.int(value).unwrap_or(0) as i64;
    match date_text(walker, seconds, (0, 9)) {
        Some(text) => walker.out.word(format_args!("{text}")),
        None => walker.show(value),
    }
}

/// Flags whose field and whose other bits are two values, each with a hint of its own.
fn apart(walker: &mut Walker, value: Value) {
    match (value.ty, walker.int(value), walker.out.dialect()) {
        (Type::Int(int, Format::Flags(set)), Some(bits), Dialect::Strace) => {
            walker.show_split_flags(bits, *int, set, value.moment)
        }
        _ => walker.show(value),
    }
}

/// A number by the nearest member of an enumeration that is not above it: `8*R14+1`.
fn from_nearest(walker: &mut Walker, value: Value) {
    let (Type::Int(_, Format::Enum(set)), Some(number)) = (value.ty, walker.int(value)) else {
        return walker.show(value);
    };
    match set.constants().filter(|(_, base)| *base <= number).max_by_key(|(_, base)| *base) {
        Some((name, base)) if base < number => walker.named(number, Radix::Hex, |walker| {
            walker.out.word(format_args!("{}+{}", name.full, number - base))
        }),
        _ => walker.show(value),
    }
}

/// A signed enumeration whose negative values have a sign: `-0x1 /* TIPC_???_SCOPE */`.
fn signed_hex(walker: &mut Walker, value: Value) {
    match (value.ty, walker.int(value).unwrap_or(0) as i64, walker.out.dialect()) {
        (Type::Int(_, Format::Enum(set)), number @ ..0, Dialect::Strace) => {
            walker.out.word(format_args!("-{:#x}", number.unsigned_abs()));
            if let Unknown::Hinted(hint) = set.unknown {
                walker.meaning(format_args!("{hint}"));
            }
        }
        _ => walker.show(value),
    }
}

/// An enumeration that strace shows as with `-X verbose`, whatever the style.
fn name_in_comment(walker: &mut Walker, value: Value) {
    if walker.out.dialect() != Dialect::Strace {
        return walker.show(value);
    }
    let style = walker.out.set_constant_style(ConstantStyle::Both);
    walker.show(value);
    walker.out.set_constant_style(style);
}

/// Whether the pointer's target was captured. None if it is no pointer, or NULL.
fn has_target(walker: &mut Walker, pointer: Value) -> Option<bool> {
    let Type::Pointer { target, .. } = pointer.ty else { return None };
    let target = walker.target(pointer, target, pointer.moment);
    (target.address() != 0).then(|| walker.is_readable(target))
}

/// What a pointer points to, and then the pointer: `{…} /* 0x1000 */`.
fn with_address(walker: &mut Walker, pointer: Value) {
    walker.show(pointer);
    if has_target(walker, pointer) == Some(true) {
        let address = walker.int(pointer).unwrap_or(0);
        walker.out.comment(format_args!("{address:#x}"));
    }
}

/// What a pointer points to, for which strace has `???` if it is not readable.
fn or_unknown(walker: &mut Walker, pointer: Value) {
    match (has_target(walker, pointer), walker.out.dialect()) {
        (Some(false), Dialect::Strace) => walker.out.word(format_args!("???")),
        _ => walker.show(pointer),
    }
}

/// As a field called `_`, a value to which strace gives no name.
fn unnamed(walker: &mut Walker, value: Value) {
    match walker.out.dialect() {
        Dialect::Strace => walker.out.item(),
        _ => walker.out.field("data"),
    }
    walker.show(value);
}

/// A number of 64 bits, of which strace has a name for the highest.
fn highest_by_name(walker: &mut Walker, value: Value) {
    match (walker.int(value), walker.out.dialect()) {
        (Some(u64::MAX), Dialect::Strace) => {
            walker.out.notation(u64::MAX, Radix::Decimal, format_args!("UINT64_MAX"))
        }
        _ => walker.show(value),
    }
}
