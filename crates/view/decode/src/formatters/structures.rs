//! Formatters for structures and chains that strace writes in a notation of their own.

use sysbeam_abi::{Field, Format, Length, Storage, Type, Unknown};

use super::Formatter;
use super::common::unknown_bytes;
use crate::walk::{Value, Walker};
use crate::{Bracket, Dialect, Quoted, Radix};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("positional", positional),
    ("first_or_all", first_or_all),
    ("indexed", indexed),
    ("shifted_fields", shifted_fields),
    ("summed", summed),
    ("extra_data", extra_data),
    ("decimal_enum", decimal_enum),
    ("classic_instruction", classic_instruction),
    ("kernel_version", kernel_version),
];

/// The fields of a structure that show, with those of the structures that are merged into it.
pub(super) fn members(walker: &mut Walker, whole: Value) -> Vec<(&'static Field, Value)> {
    let Type::Struct(layout) = whole.ty else { return Vec::new() };
    let inside = Value { parent: Some((layout, whole.address())), ..whole };
    let mut found = Vec::new();
    for field in layout.shown_fields() {
        if field.condition.as_ref().is_some_and(|condition| !walker.holds(condition, inside)) {
            continue;
        }
        let member = walker.member(whole, layout, field);
        let member = walker.resolve(member);
        match member.ty {
            _ if member.room() == 0 => {}
            Type::None => {}
            Type::Struct(_) if field.name == "_" => found.extend(members(walker, member)),
            _ => found.push((field, member)),
        }
    }
    found
}

/// A structure without its fields' names: `[a, b]`, or `a` if that is all.
pub(super) fn positional(walker: &mut Walker, value: Value) {
    if walker.out.dialect() == Dialect::Structured {
        return walker.show(value);
    }
    let members = members(walker, value);
    if let [(_, only)] = members[..] {
        return walker.show(only);
    }
    walker.out.open(Bracket::Array);
    for (_, member) in members {
        walker.out.item();
        if !walker.show_if_readable(member) {
            break;
        }
    }
    walker.out.close(Bracket::Array);
}

/// The same, but `a` alone in every style if that is all.
fn first_or_all(walker: &mut Walker, value: Value) {
    match members(walker, value)[..] {
        [(_, only)] => walker.show(only),
        _ => positional(walker, value),
    }
}

/// An array whose indexes have names: `[[SK_MEMINFO_RCVBUF]=8, …]`, which elsewhere is a structure.
/// The field `first` names the first element, and `values` is the array. A field `count` may
/// say how many elements there are.
fn indexed(walker: &mut Walker, value: Value) {
    let (first, values) = (walker.field(value, "first"), walker.field(value, "values"));
    let (Type::Int(int, Format::Enum(set)), Type::Array { element, length, .. }) =
        (first.ty, values.ty)
    else {
        return walker.show(value);
    };
    let count = match length {
        Length::Fixed(count) => *count,
        Length::Count(count) if values.room() == u64::MAX => {
            walker.evaluate(count, values).unwrap_or(0)
        }
        _ => values.room() / element.size(),
    };
    let (base, is_c) = (walker.int(first).unwrap_or(0), walker.out.dialect() == Dialect::Strace);
    let bracket = if is_c { Bracket::Array } else { Bracket::Struct };
    walker.out.open(bracket);
    let wanted = walker.field(value, "count");
    let wanted = walker.int(wanted).unwrap_or(count);
    for index in 0..wanted {
        if index == count {
            walker.out.ellipsis();
            break;
        }
        let (item, name) =
            (values.at(index * element.size(), element), set.name_of(base + index, u64::MAX));
        if is_c && index >= walker.element_limit() || !walker.is_readable(item) {
            walker.show_missing(item, index >= walker.element_limit());
            break;
        }
        if is_c {
            walker.out.item();
            walker.out.syntax("[");
            match name {
                Some(name) => walker.named(index, Radix::Decimal, |walker| {
                    walker.out.constant(name, base + index, Radix::Decimal);
                    walker.out.syntax(if base == 0 { "" } else { "-1" });
                }),
                None => walker.show_int(index, *int, &Format::Decimal, value.moment),
            }
            if let (None, Unknown::Hinted(hint)) = (name, set.unknown) {
                walker.meaning(format_args!("{hint}"));
            }
            walker.out.syntax("]=");
        } else {
            walker.out.field(&name.map_or_else(|| (base + index).to_string(), |it| it.full.into()));
        }
        walker.show(item);
    }
    walker.out.close(bracket);
}

/// A structure that C has as one integer, the highest field first: `A<<16|B<<8|C`.
fn shifted_fields(walker: &mut Walker, value: Value) {
    let members = members(walker, value);
    match members[..] {
        [(_, only)] => walker.show(only),
        _ if walker.out.dialect() == Dialect::Structured => walker.show(value),
        _ => {
            for (field, member) in members.into_iter().rev() {
                walker.show(member);
                if let Storage::Offset(offset @ 1..) = field.storage {
                    walker.out.syntax(&format!("<<{}|", offset * 8));
                }
            }
        }
    }
}

/// A number, and then the terms whose sum it is. Text has those: `SKF_NET_OFF+14`.
fn summed(walker: &mut Walker, value: Value) {
    let members = members(walker, value);
    let [(_, whole), terms @ ..] = &members[..] else { return };
    if walker.out.dialect() == Dialect::Structured {
        return walker.show(*whole);
    }
    for (index, (_, term)) in terms.iter().enumerate() {
        walker.out.syntax(if index == 0 { "" } else { "+" });
        walker.show(*term);
    }
}

/// As a field called `_`, the bytes after the known fields unless all are zero.
fn extra_data(walker: &mut Walker, value: Value) {
    let Some((length, bytes)) = walker.bytes(value) else { return };
    if bytes.iter().all(|&byte| byte == 0) {
        return;
    }
    if !walker.shows_all_fields() {
        return walker.out.ellipsis();
    }
    let first = value.parent.map_or(0, |(_, start)| value.address().wrapping_sub(start));
    if walker.out.dialect() != Dialect::Strace {
        return unknown_bytes(walker, first, length, bytes);
    }
    let cut = (bytes.len() as u64) < length;
    walker.out.field("extra_data");
    walker.out.bytes(Quoted { binary: true, cut, ..Quoted::whole(bytes) });
    walker.out.comment(format_args!("bytes {first}..{}", first + length - 1));
}

/// An enumeration whose unknown values are decimal, yet have their hint: `7 /* KEY_??? */`.
fn decimal_enum(walker: &mut Walker, value: Value) {
    let (Type::Int(int, Format::Enum(set)), Some(number)) = (value.ty, walker.int(value)) else {
        return walker.show(value);
    };
    match (set.name_of(number, int.mask()), set.unknown) {
        (Some(name), _) => walker.out.constant(name, number, Radix::Decimal),
        (None, unknown) => {
            walker.show_int(number, *int, &Format::Decimal, value.moment);
            match unknown {
                _ if walker.out.dialect() != Dialect::Strace => {}
                // Of a set without names, the hint is a remark that always shows.
                Unknown::Hinted(hint) if set.members.is_empty() => {
                    walker.out.comment(format_args!("{hint}"))
                }
                Unknown::Hinted(hint) => walker.meaning(format_args!("{hint}")),
                _ => {}
            }
        }
    }
}

/// `BPF_STMT(code, k)`, or `BPF_JUMP(code, k, jt, jf)` if it has jump offsets.
fn classic_instruction(walker: &mut Walker, value: Value) {
    if walker.out.dialect() != Dialect::Strace {
        return walker.show(value);
    }
    let jumps = walker.field_int(value, "jt") | walker.field_int(value, "jf") != 0;
    let (mut before, count) = if jumps { ("BPF_JUMP(", 4) } else { ("BPF_STMT(", 2) };
    for name in &["code", "k", "jt", "jf"][..count] {
        walker.out.syntax(std::mem::replace(&mut before, ", "));
        let field = walker.field(value, name);
        walker.show(field);
    }
    walker.out.syntax(")");
}

/// `KERNEL_VERSION(6, 1, 0)`, or `6.1.0`.
fn kernel_version(walker: &mut Walker, value: Value) {
    let version = walker.int(value).unwrap_or(0);
    let [major, minor, patch] = [version >> 16, version >> 8 & 0xff, version & 0xff];
    if walker.out.dialect() != Dialect::Strace {
        return walker.out.word(format_args!("{major}.{minor}.{patch}"));
    }
    walker.named(version, Radix::Hex, |walker| {
        for (before, part) in [("KERNEL_VERSION(", major), (", ", minor), (", ", patch)] {
            walker.out.syntax(before);
            walker.out.unsigned(part, Radix::Decimal);
        }
        walker.out.syntax(")");
    });
}
