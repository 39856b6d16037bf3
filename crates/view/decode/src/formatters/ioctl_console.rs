//! Notations of the console's keys and sounds.

use super::Formatter;
use super::ioctl_devices::name_of;
use crate::walk::{Value, Walker};
use crate::{ConstantStyle, Dialect, Radix};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("key_function", key_function),
    ("key_value", key_value),
    ("screen_character", screen_character),
    ("sound", sound),
    ("tone", tone),
];

/// A sound's period is counted in ticks of the PC's interval timer, which has so many a second.
const TICK_RATE: u64 = 1_193_182;

/// The index of a function key: `KVAL(K_F1)`.
fn key_function(walker: &mut Walker, value: Value) {
    let (index, action) = (walker.field_int(value, "index"), walker.field(value, "action"));
    match name_of(walker, action).filter(|_| walker.out.dialect() != Dialect::Structured) {
        Some(name) => walker.named(index, Radix::Hex, |walker| {
            walker.out.word(format_args!("KVAL({})", name.full))
        }),
        None => walker.out.unsigned(index, Radix::Hex),
    }
}

/// What a key does: `0x100 /* K_F1 */`, or `0x41 /* K(KT_LATIN, 'A') */`.
fn key_value(walker: &mut Walker, whole: Value) {
    let [action, kind, value] = ["action", "kind", "value"].map(|name| walker.field(whole, name));
    let number = walker.int(action).unwrap_or(0);
    walker.out.unsigned(number, Radix::Hex);
    if walker.out.dialect() == Dialect::Structured
        || walker.out.constant_style() == ConstantStyle::Numbers
    {
        return;
    }
    if let Some(name) = name_of(walker, action) {
        return walker.out.comment(format_args!("{}", name.full));
    }
    walker.out.syntax(" /* K(");
    match name_of(walker, kind) {
        Some(name) => walker.out.word(format_args!("{}", name.full)),
        None => walker.out.unsigned(number >> 8, Radix::Hex),
    }
    walker.out.syntax(", ");
    walker.show(value);
    walker.out.syntax(") */");
}

/// A character of the screen's map. Those of the field `base`'s page stand for a font's glyphs:
/// `UNI_DIRECT_BASE+0x41`.
fn screen_character(walker: &mut Walker, value: Value) {
    let [code, glyph] = ["code", "glyph"].map(|name| walker.field_int(value, name));
    let base = walker.field(value, "base");
    match name_of(walker, base).filter(|_| walker.out.dialect() != Dialect::Structured) {
        Some(base) => walker.named(code, Radix::Hex, |walker| {
            walker.out.word(format_args!("{}+", base.full));
            walker.out.unsigned(glyph, Radix::Hex);
        }),
        None => walker.out.unsigned(code, Radix::Hex),
    }
}

/// `440 /* 2711 Hz */`
fn sound(walker: &mut Walker, value: Value) {
    walker.show(value);
    match TICK_RATE.checked_div(walker.int(value).unwrap_or(0)) {
        Some(frequency @ 1..) => walker.meaning(format_args!("{frequency} Hz")),
        _ => walker.meaning(format_args!("off")),
    }
}

/// A sound with its length in the high half: `5<<16|1280 /* 932 Hz, 5 ms */`.
fn tone(walker: &mut Walker, value: Value) {
    let both = walker.int(value).unwrap_or(0);
    let (length, period) = (both >> 16, both & 0xffff);
    if walker.out.dialect() == Dialect::Structured {
        return walker.show(value);
    }
    if length != 0 {
        walker.out.unsigned(length, Radix::Decimal);
        walker.out.syntax("<<16|");
    }
    walker.out.unsigned(period, Radix::Decimal);
    match TICK_RATE.checked_div(period).filter(|_| length != 0) {
        Some(frequency) => walker.meaning(format_args!("{frequency} Hz, {length} ms")),
        None => walker.meaning(format_args!("off")),
    }
}
