//! Formatters for the calls on files, descriptors and memory.

use sysbeam_abi::Type;

use super::Formatter;
use super::common::{date_comment, unknown_bytes};
use crate::walk::{Link, Moment, Value, Walker};
use crate::{Bracket, ConstantStyle, Dialect, Outcome, Quoted, Radix};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("advanced_offset", advanced_offset),
    ("directory_entries", directory_entries),
    ("handle_request", handle_request),
    ("newer_fields", newer_fields),
    ("padded_hex", padded_hex),
    ("seconds_before_nanoseconds", seconds_before_nanoseconds),
    ("time_mark", time_mark),
    ("whole_binary", whole_binary),
    ("without_final_nul", without_final_nul),
];

pub(super) fn show_change(walker: &mut Walker, before: Value, after: Value) {
    walker.out.open(Bracket::Change);
    walker.show(before);
    walker.out.arrow();
    walker.show(after);
    walker.out.close(Bracket::Change);
}

/// An offset that moves if any bytes are transferred: `0 => 512`.
fn advanced_offset(walker: &mut Walker, value: Value) {
    let before = Value { moment: Moment::Entry, ..value };
    if matches!(walker.call.outcome, Outcome::Returned(1..)) {
        show_change(walker, before, value);
    } else {
        walker.show(value);
    }
}

/// A chain of directory entries, which abbreviated text only counts: `0x55d0… /* 12 entries */`.
fn directory_entries(walker: &mut Walker, chain: Value) {
    if walker.shows_all_fields() {
        return walker.show(chain);
    }
    let (mut offset, mut count, mut more) = (0, 0, "");
    while let Some(found) = walker.chain_link(chain, offset) {
        match found {
            Link::Record(_, next) => (offset, count) = (next, count + 1),
            _ => {
                more = "+";
                break;
            }
        }
    }
    walker.out.address(chain.address());
    walker.out.comment(format_args!("{count}{more} entries"));
}

/// The room that a program offers for a file handle, and then what the kernel made of it.
fn handle_request(walker: &mut Walker, request: Value) {
    let answer = match walker.field(request, "answer").ty {
        Type::Pointer { target, .. } => Value { moment: Moment::Exit, ..request.cast(target) },
        _ => return walker.show(request),
    };
    let (before, after) =
        (walker.field(request, "handle_bytes"), walker.field(answer, "handle_bytes"));
    walker.out.open(Bracket::Struct);
    walker.out.field("handle_bytes");
    if walker.int(after).is_some_and(|needed| Some(needed) != walker.int(before)) {
        show_change(walker, before, after);
    } else {
        walker.show(before);
    }
    if matches!(walker.call.outcome, Outcome::Returned(_)) {
        for name in ["handle_type", "f_handle"] {
            let field = walker.field(answer, name);
            walker.out.field(name);
            walker.show(field);
        }
    }
    walker.out.close(Bracket::Struct);
}

/// As a field called `_`, the bytes after a structure's known fields.
fn newer_fields(walker: &mut Walker, value: Value) {
    if let (Some((length, bytes)), Some((_, start))) = (walker.bytes(value), value.parent) {
        unknown_bytes(walker, value.address().wrapping_sub(start), length, bytes);
    }
}

/// A word of a bit mask, padded with zeros to two characters for each of its bytes.
fn padded_hex(walker: &mut Walker, value: Value) {
    let (word, width) = (walker.int(value).unwrap_or(0), value.ty.size() as usize * 2);
    match word {
        _ if walker.out.dialect() != Dialect::Strace => walker.out.unsigned(word, Radix::Hex),
        0 => walker.out.word(format_args!("{word:0width$}")),
        _ => walker.out.word(format_args!("{word:#0width$x}")),
    }
}

/// Seconds since the epoch, dated with the nanoseconds that follow them in memory.
fn seconds_before_nanoseconds(walker: &mut Walker, value: Value) {
    walker.show(value);
    let seconds = walker.int(value).unwrap_or(0);
    let nanoseconds = walker.int(value.at(value.ty.size(), value.ty)).unwrap_or(0);
    date_comment(walker, seconds as i64, (nanoseconds, 9));
}

/// A time whose nanoseconds say all: `UTIME_NOW`.
fn time_mark(walker: &mut Walker, time: Value) {
    let (seconds, mark) = (walker.field(time, "tv_sec"), walker.field(time, "tv_nsec"));
    let style = walker.out.constant_style();
    if style == ConstantStyle::Names {
        // The other styles show it, so a recording must keep it.
        walker.int(seconds);
        return walker.show(mark);
    }
    walker.out.open(Bracket::Struct);
    walker.out.field("tv_sec");
    walker.show(seconds);
    walker.out.field("tv_nsec");
    walker.out.unsigned(walker.int(mark).unwrap_or(0), Radix::Decimal);
    walker.out.close(Bracket::Struct);
    if style == ConstantStyle::Both {
        walker.out.syntax(" /* ");
        walker.by_name(|walker| walker.show(mark));
        walker.out.syntax(" */");
    }
}

/// `raw` bytes in hexadecimal, whatever the user's limit.
fn whole_binary(walker: &mut Walker, value: Value) {
    let (Type::Bytes { length, .. }, Some((_, bytes))) = (value.ty, walker.bytes(value)) else {
        return walker.show(value);
    };
    let cut = walker.evaluate(length, value).is_none_or(|length| (bytes.len() as u64) < length);
    walker.out.bytes(Quoted { bytes, cut, binary: true, is_path: false });
}

/// Data that is often a C string, whose terminator text leaves out.
fn without_final_nul(walker: &mut Walker, value: Value) {
    match walker.bytes(value) {
        Some((length, [text @ .., 0]))
            if text.len() as u64 + 1 == length && walker.out.dialect() != Dialect::Structured =>
        {
            walker.out.bytes(Quoted::whole(text))
        }
        _ => walker.show(value),
    }
}
