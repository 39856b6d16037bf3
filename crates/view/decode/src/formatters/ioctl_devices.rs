//! Notations in the structures of devices.

use sysbeam_abi::{Format, Name, Type};

use super::Formatter;
use crate::walk::{Moment, Value, Walker, Whereabouts};
use crate::{Bracket, ConstantStyle, Dialect, Quoted, Radix};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("at_entry", at_entry),
    ("changed_field", changed_field),
    ("character", character),
    ("commented", commented),
    ("fraction", fraction),
    ("listed", listed),
    ("padded_address", padded_address),
    ("parameter_kind", parameter_kind),
    ("plain_if_raw", plain_if_raw),
    ("search_results", search_results),
    ("thousandths", thousandths),
    ("unsigned_enum", unsigned_enum),
    ("video_control", video_control),
];

/// The name that an enumeration has for this value of it.
pub(super) fn name_of(walker: &Walker, value: Value) -> Option<Name> {
    let Type::Int(int, Format::Enum(set)) = value.ty else { return None };
    set.name_of(walker.int(value)?, int.mask())
}

/// A field that the kernel leaves alone, as it was at the entry if that was seen.
fn at_entry(walker: &mut Walker, value: Value) {
    let before = Value { moment: Moment::Entry, ..value };
    let is_seen = walker.is_readable(before);
    walker.show(if is_seen { before } else { value });
}

/// An enumeration whose largest values are not negative numbers.
fn unsigned_enum(walker: &mut Walker, value: Value) {
    if walker.out.constant_style() == ConstantStyle::Names {
        return walker.show(value);
    }
    walker.out.unsigned(walker.int(value).unwrap_or(0), Radix::Decimal);
    if let Some(name) = name_of(walker, value) {
        walker.meaning(format_args!("{}", name.full));
    }
}

/// A structure's only field, whose name strace repeats if the call has changed it: `1 => name=2`.
fn changed_field(walker: &mut Walker, value: Value) {
    let Type::Struct(layout) = value.ty else { return };
    let Some(field) = layout.fields.first() else { return };
    let after = walker.member(value, layout, field);
    let before = Value { moment: Moment::Entry, ..after };
    if walker.int(before).is_some_and(|before| Some(before) != walker.int(after)) {
        walker.show(before);
        walker.out.arrow();
        walker.out.syntax(&format!("{}=", field.label));
    }
    walker.show(after);
}

/// A byte as C writes it: `'a'`, `'\n'` or `'\x80'`.
fn character(walker: &mut Walker, value: Value) {
    let byte = walker.int(value).unwrap_or(0) as u8;
    let escaped = match byte {
        _ if walker.out.dialect() == Dialect::Structured => {
            return walker.out.bytes(Quoted::whole(&[byte]));
        }
        b'\'' | b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        b'\t'..=b'\r' => format!("\\{}", b"tnvfr"[usize::from(byte - b'\t')] as char),
        _ => format!("\\x{byte:02x}"),
    };
    walker.out.word(format_args!("'{escaped}'"));
}

/// The field `value`, with the label of the field `comment` as a comment.
fn commented(walker: &mut Walker, whole: Value) {
    let value = walker.field(whole, "value");
    walker.show(value);
    if let Type::Struct(layout) = whole.ty
        && let Some(comment) = layout.field("comment")
    {
        walker.out.comment(format_args!("{}", comment.label));
    }
}

/// `1/30`
fn fraction(walker: &mut Walker, value: Value) {
    if walker.out.dialect() == Dialect::Structured {
        return walker.show(value);
    }
    let [above, below] = ["numerator", "denominator"].map(|name| walker.field_int(value, name));
    walker.out.unsigned(above, Radix::Decimal);
    walker.out.syntax("/");
    walker.out.unsigned(below, Radix::Decimal);
}

/// The members of the enumeration `names` whose bits are set among the first `count` of the array
/// `words`: `[KEY_A KEY_B]`. Where numbers are wanted, that array shows.
fn listed(walker: &mut Walker, value: Value) {
    let [names, words] = ["names", "words"].map(|name| walker.field(value, name));
    let Type::Array { element, .. } = words.ty else { return };
    let (count, width) = (walker.field_int(value, "count"), element.size() * 8);
    let word = |index| walker.int(words.at(index * element.size(), element));
    let Some(all) = (0..count.div_ceil(width)).map(word).collect::<Option<Vec<u64>>>() else {
        return walker.out.unreadable(value.address());
    };
    let style = walker.out.constant_style();
    if style == ConstantStyle::Numbers {
        return walker.show(words);
    }
    let set = (0..count).filter(|bit| all[(bit / width) as usize] >> (bit % width) & 1 != 0);
    walker.out.open(Bracket::Set);
    for (shown, bit) in set.enumerate() {
        if shown >= 4 && !walker.shows_all_fields() {
            walker.out.ellipsis();
            break;
        }
        walker.out.item();
        walker.show(Value { place: Whereabouts::Immediate(bit), ..names });
    }
    walker.out.close(Bracket::Set);
    if style == ConstantStyle::Both {
        walker.out.syntax(" /* ");
        walker.show(words);
        walker.out.syntax(" */");
    }
}

/// The link address `used`. As bytes it shows with the rest of its room, `all`.
fn padded_address(walker: &mut Walker, value: Value) {
    let [used, all] = ["used", "all"].map(|name| walker.field(value, name));
    let style = walker.out.constant_style();
    if style == ConstantStyle::Names {
        return walker.show(used);
    }
    walker.show(all);
    if style == ConstantStyle::Both {
        walker.out.syntax(" /* ");
        walker.by_name(|walker| walker.show(used));
        walker.out.syntax(" */");
    }
}

/// Flags that are a field and one bit, which strace shows by its name in every style.
fn parameter_kind(walker: &mut Walker, value: Value) {
    let bits = walker.int(value).unwrap_or(0);
    let Type::Int(_, Format::Flags(set)) = value.ty else { return walker.show(value) };
    match set.constants().find(|(_, bit)| bits & bit != 0) {
        Some((name, bit)) if walker.out.dialect() == Dialect::Strace => {
            walker.show(Value { place: Whereabouts::Immediate(bits & !bit), ..value });
            walker.out.syntax("|");
            walker.out.word(format_args!("{}", name.full));
        }
        _ => walker.show(value),
    }
}

/// A value that goes without its own formatter where only numbers are wanted.
fn plain_if_raw(walker: &mut Walker, value: Value) {
    let is_raw = walker.out.constant_style() == ConstantStyle::Numbers;
    walker.show(value.ty.wrapped().filter(|_| is_raw).map_or(value, |plain| value.cast(plain)));
}

/// The headers of the `count` items that a search of Btrfs has put in `size` bytes.
fn search_results(walker: &mut Walker, value: Value) {
    let (first, mut offset) = (walker.field(value, "first"), 0_u64);
    let first = walker.resolve(first);
    let [count, size] = ["count", "size"].map(|name| walker.field_int(value, name));
    walker.out.open(Bracket::Array);
    for _ in 0..count {
        let header = first.at(offset, first.ty);
        offset = offset.saturating_add(header.ty.size());
        if offset > size || !walker.is_readable(header) {
            walker.show_missing(header, offset > size);
            break;
        }
        walker.out.item();
        walker.show(header);
        offset = offset.saturating_add(walker.field_int(header, "len"));
    }
    walker.out.close(Bracket::Array);
}

/// `125 /* 12.5% */`
fn thousandths(walker: &mut Walker, value: Value) {
    walker.show(value);
    if let Some(share @ ..=1000) = walker.int(value) {
        walker.out.comment(format_args!("{}.{}%", share / 10, share % 10));
    }
}

/// A control by its name, or by its class as in `V4L2_CTRL_CLASS_USER+0xfff`, after the flags that
/// ask for the next one.
fn video_control(walker: &mut Walker, value: Value) {
    let [whole, search, control, class] =
        ["whole", "search", "control", "class"].map(|name| walker.field(value, name));
    let control = walker.resolve(control);
    let (is_search, number) = (walker.int(search) != Some(0), walker.int(control).unwrap_or(0));
    if walker.out.dialect() == Dialect::Structured {
        return walker.show(if is_search { whole } else { control });
    }
    if walker.out.constant_style() == ConstantStyle::Numbers {
        return walker.show(whole);
    }
    if is_search {
        walker.show(search);
        walker.out.syntax("|");
    }
    match (name_of(walker, control), name_of(walker, class)) {
        (None, Some(class)) => walker.named(number, Radix::Hex, |walker| {
            walker.out.word(format_args!("{}+", class.full));
            walker.out.unsigned(number & 0xffff, Radix::Hex);
        }),
        _ => walker.show(control),
    }
}
