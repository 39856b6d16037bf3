//! Formatters for what a call hands back in memory that it was given.

use sysbeam_abi::{Length, Type};

use super::Formatter;
use super::files::show_change;
use crate::scrub::Use;
use crate::walk::{Moment, Value, Walker, Whereabouts};
use crate::{Bracket, Dialect};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("descriptor_set", descriptor_set),
    ("with_answer", with_answer),
    ("trailing", trailing),
    ("own_address", |walker, value| walker.out.address(value.address())),
];

fn argument(walker: &mut Walker, name: &str) -> u64 {
    walker.call.call.arguments.field(name).and_then(|field| walker.number(field)).unwrap_or(0)
}

/// The bytes of an `fd_set` of `count` bits, unless it shows as its address.
fn set_bytes<'a>(walker: &Walker<'a>, set: Value, count: u64) -> Option<&'a [u8]> {
    let words = count.div_ceil(8).next_multiple_of(walker.call.abi.word_size().into());
    let captured = walker.memory(set, words).len();
    let is_hidden = captured == 0 || (captured as u64) < words && walker.hides_part(set, captured);
    (!is_hidden).then(|| walker.used(walker.memory(set, count.div_ceil(8)), Use::Number))
}

fn members(bytes: &[u8], count: u64) -> impl Iterator<Item = i32> {
    let in_use = bytes.iter().enumerate().filter(|(_, byte)| **byte != 0);
    let numbers = in_use.flat_map(|(index, byte)| {
        (0..8).filter(move |bit| byte >> bit & 1 != 0).map(move |bit| index as i32 * 8 + bit)
    });
    numbers.take_while(move |&number| (number as u64) < count)
}

/// How many members of a set may show: after the call, what the sets before it leave of the result.
fn quota(walker: &mut Walker, set: Value, count: u64) -> usize {
    let (Moment::Exit, Some(ready)) = (set.moment, walker.call.raw_result()) else {
        return usize::MAX;
    };
    let sets = ["inp", "outp"].map(|name| argument(walker, name));
    let earlier = sets.into_iter().take_while(|&address| address != set.address());
    let bytes = earlier
        .filter_map(|it| set_bytes(walker, set.at(it.wrapping_sub(set.address()), set.ty), count));
    (ready as usize).saturating_sub(bytes.map(|bytes| members(bytes, count).count()).sum())
}

/// Whether a set is left out after the result of a `select`.
pub(crate) fn has_no_ready_descriptor(walker: &mut Walker, set: Value) -> bool {
    let count = argument(walker, "n");
    match set_bytes(walker, set, count) {
        Some(bytes) if (bytes.len() as u64) < count.div_ceil(8) => false,
        Some(bytes) => members(bytes, count).next().is_none() || quota(walker, set, count) == 0,
        None => walker.out.dialect() == Dialect::Strace,
    }
}

/// The bits of an `fd_set`, as many as the argument `n` says: `[3 4]`.
fn descriptor_set(walker: &mut Walker, set: Value) {
    let count = argument(walker, "n");
    let Some(bytes) = set_bytes(walker, set, count) else {
        return walker.out.unreadable(set.address());
    };
    let (snapshot, quota) = (walker.snapshot(set.moment), quota(walker, set, count));
    walker.out.open(Bracket::Set);
    for number in members(bytes, count).take(quota) {
        walker.out.item();
        walker.out.descriptor(number, false, snapshot.descriptor(number));
    }
    if (bytes.len() as u64) < count.div_ceil(8) {
        walker.out.ellipsis();
    }
    walker.out.close(Bracket::Set);
}

/// The field `given`, and then what the call made of it, if the pointer `answer` has captured that.
fn with_answer(walker: &mut Walker, value: Value) {
    let given = walker.field(value, "given");
    let answer = Value { moment: Moment::Exit, ..given };
    if walker.is_readable(answer) { show_change(walker, given, answer) } else { walker.show(given) }
}

/// The array that a computed pointer leads to, as far as it lies in the pointer's own window.
fn trailing(walker: &mut Walker, pointer: Value) {
    let Type::Pointer { target, .. } = pointer.ty else { return walker.show(pointer) };
    let Some(Type::Array { element, length: Length::Count(count), .. }) = target.wrapped() else {
        return walker.show(pointer);
    };
    let first = Value { place: Whereabouts::Memory(walker.int(pointer).unwrap_or(0)), ..pointer };
    walker.out.open(Bracket::Array);
    for index in 0..walker.evaluate(count, pointer).unwrap_or(0) {
        let item = first.at(index * element.size(), element);
        let is_there = walker.memory(item, element.size()).len() as u64 == element.size();
        if !is_there || index >= walker.element_limit() {
            walker.out.ellipsis();
            break;
        }
        walker.out.item();
        walker.show(item);
    }
    walker.out.close(Bracket::Array);
}
