//! Formatters that several families of calls use.

use sysbeam_abi::{Name, Type, names};

use super::Formatter;
use crate::walk::{Value, Walker};
use crate::{Bracket, Dialect, Quoted, Radix};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("base_address", base_address),
    ("device", device),
    ("sigset", sigset),
    ("environment", environment),
    ("dated", dated),
    ("errno", errno),
];

/// An address that is no pointer, so that in text zero is `0` and not `NULL`.
fn base_address(walker: &mut Walker, value: Value) {
    match walker.int(value) {
        Some(0) if walker.out.dialect() != Dialect::Structured => {
            walker.out.unsigned(0, Radix::Hex)
        }
        _ => walker.show(value),
    }
}

/// A device number: `makedev(0x1, 0x3)`.
fn device(walker: &mut Walker, value: Value) {
    let number = walker.int(value).unwrap_or(0);
    let major = (number >> 8) & 0xfff | (number >> 32) & 0xffff_f000;
    let minor = number & 0xff | (number >> 12) & 0xffff_ff00;
    let out = &mut *walker.out;
    if out.dialect() == Dialect::Structured {
        out.open(Bracket::Struct);
        for (name, part) in [("major", major), ("minor", minor)] {
            out.field(name);
            out.unsigned(part, Radix::Decimal);
        }
        return out.close(Bracket::Struct);
    }
    let prefix = |part| if part == 0 { "" } else { "0x" };
    out.notation(
        number,
        Radix::Hex,
        format_args!("makedev({}{major:x}, {}{minor:x})", prefix(major), prefix(minor)),
    );
}

/// A set of signals in an integer or in `raw` bytes: `[INT TERM]`, or `~[KILL]` if most are in it.
fn sigset(walker: &mut Walker, value: Value) {
    let (mut bits, mut count) = (walker.int(value).unwrap_or(0), value.ty.size() as u32 * 8);
    if let Some((_, bytes)) = walker.bytes(value) {
        let bytes = &bytes[..bytes.len().min(8)];
        bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        count = bytes.len().next_multiple_of(4) as u32 * 8;
    }
    let out = &mut *walker.out;
    if out.dialect() != Dialect::Structured && count > 0 && bits.count_ones() >= count * 2 / 3 {
        out.syntax("~");
        bits = !bits;
    }
    out.open(Bracket::Set);
    for number in (1..=u64::from(count)).filter(|number| bits >> (number - 1) & 1 != 0) {
        let Some(name) = names::signal(number) else { continue };
        out.item();
        let name =
            if out.dialect() == Dialect::Structured { name } else { Name::whole(name.short) };
        out.constant(name, number, Radix::Decimal);
    }
    out.close(Bracket::Set);
}

/// A list of pointers that is only counted: `0x7ffc… /* 23 vars */`.
fn environment(walker: &mut Walker, list: Value) {
    let Type::Array { element, .. } = list.ty else { return };
    let pointer = |index: u64| walker.int(list.at(index * element.size(), element));
    let count = (0..)
        .take_while(|&index| pointer(index).is_some_and(|address| address != 0))
        .count() as u64;
    let ending = if pointer(count).is_some() { "" } else { ", unterminated" };
    walker.out.address(list.address());
    walker.out.comment(format_args!("{count} var{}{ending}", if count == 1 { "" } else { "s" }));
}

/// Seconds since the epoch, alone or in a structure with `tv_sec` or `sec`, and then their date.
fn dated(walker: &mut Walker, value: Value) {
    walker.show(value);
    let seconds = walker
        .int(value)
        .unwrap_or_else(|| walker.field_int(value, "tv_sec") | walker.field_int(value, "sec"));
    let fraction = [("tv_nsec", 9), ("tv_usec", 6), ("nsec", 9)]
        .map(|(name, digits)| (walker.field_int(value, name), digits));
    date_comment(
        walker,
        seconds as i64,
        fraction.into_iter().find(|(part, _)| *part != 0).unwrap_or((0, 9)),
    );
}

/// `/* 2026-01-02T03:04:05.123456789+0000 */`, for a fraction of a second with so many digits.
pub(super) fn date_comment(walker: &mut Walker, seconds: i64, fraction: (u64, usize)) {
    // Only text has comments, and a recording walks every value.
    if walker.out.dialect() != Dialect::Structured
        && let Some(text) = date_text(walker, seconds, fraction)
    {
        walker.out.comment(format_args!("{text}"));
    }
}

/// The local date and time, unless it is the epoch itself or not valid.
pub(super) fn date_text(
    walker: &Walker,
    seconds: i64,
    (fraction, digits): (u64, usize),
) -> Option<String> {
    let is_valid = (seconds != 0 || fraction != 0) && fraction < 10_u64.pow(digits as u32);
    let time = walker.session.local_time((seconds, 0)).filter(|_| is_valid)?;
    let offset = time.local_time_type().ut_offset() / 60;
    let (sign, offset) = if offset < 0 { ('-', -offset) } else { ('+', offset) };
    let fraction = if fraction == 0 { String::new() } else { format!(".{fraction:0digits$}") };
    Some(format!(
        "{}-{:02}-{:02}T{:02}:{:02}:{:02}{fraction}{sign}{:02}{:02}",
        time.year(),
        time.month(),
        time.month_day(),
        time.hour(),
        time.minute(),
        time.second(),
        offset / 60,
        offset % 60,
    ))
}

/// What a structure holds beyond its known fields, unless that is all zeros: `length` bytes from
/// offset `first`, of which `bytes` were captured. strace has it as `/* bytes 24..25 */ "\x01\x00"`.
pub(super) fn unknown_bytes(walker: &mut Walker, first: u64, length: u64, bytes: &[u8]) {
    if bytes.iter().all(|&byte| byte == 0) {
        return;
    }
    if walker.out.dialect() == Dialect::Strace {
        walker.out.item();
        walker.out.syntax(&format!("/* bytes {first}..{} */ ", first.wrapping_add(length - 1)));
    } else {
        walker.out.field("unknown_bytes");
    }
    let bytes = &bytes[..(bytes.len() as u64).min(walker.detail.limit) as usize];
    let cut = (bytes.len() as u64) < length;
    walker.out.bytes(Quoted { bytes, cut, binary: true, is_path: false });
}

/// An error number by its name: `ENOENT`, or `-ENOENT` if it is negative.
fn errno(walker: &mut Walker, value: Value) {
    let number = walker.int(value).unwrap_or(0) as i64;
    match u32::try_from(number.unsigned_abs()).ok().and_then(names::errno) {
        Some(errno) if number < 0 => walker.named(number as u64, Radix::Decimal, |walker| {
            walker.out.word(format_args!("-{}", errno.name))
        }),
        Some(errno) => walker.out.constant(Name::whole(errno.name), number as u64, Radix::Decimal),
        None => walker.show(value),
    }
}
