//! Formatters for ioctl requests and terminal settings.

use sysbeam_abi::{Format, Int, Member, Name, Type, names};

use super::Formatter;
use super::ioctl_devices::name_of;
use crate::walk::{FlagParts, Value, Walker, Whereabouts};
use crate::{Bracket, ConstantStyle, Dialect, FlagPart, Radix};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("ioctl_request", request),
    ("terminal_flags", terminal_flags),
    ("control_characters", control_characters),
];

/// A request's name, all of them where drivers share the number, or else its parts.
fn request(walker: &mut Walker, value: Value) {
    let number = walker.int(value).unwrap_or(0);
    let mut known = names::ioctl_requests(walker.call.abi, number as u32);
    let (first, second) = (known.next(), known.next());
    // The oldest requests, which are the commonest, have no direction and no parameters.
    let is_sought =
        number >> 30 != 0 && (first.is_none() || walker.out.dialect() == Dialect::Strace);
    let parameters = is_sought.then(|| parameters_of(walker, number)).flatten();
    if let (Some(name), None, None) = (first, second, parameters) {
        return walker.out.constant(Name::whole(name), number, Radix::Hex);
    }
    let is_comment = walker.out.constant_style() == ConstantStyle::Both;
    walker.named(number, Radix::Hex, |walker| {
        let mut all: Vec<&str> = first.into_iter().chain(second).chain(known).collect();
        // These only spell out `MIXER_READ(n)`.
        all.retain(|name| parameters.is_none() || !name.starts_with("SOUND_MIXER_READ_"));
        if let Some(parameters) = parameters {
            show_parameters(walker, parameters, is_comment);
            walker.out.syntax(if all.is_empty() { "" } else { " or " });
        } else if all.is_empty() {
            unnamed_request(walker, value, number);
        }
        if !all.is_empty() {
            walker.out.word(format_args!("{}", all.join(" or ")));
        }
    });
}

/// The macro and its parameters, if a request is made by one that has some.
fn parameters_of(walker: &mut Walker, number: u64) -> Option<Value> {
    let ty = walker.call.abi.table().type_named("request_with_parameters")?;
    let parts = walker.resolve(Value { ty, place: Whereabouts::Memory(number), ..Value::OF_CALL });
    matches!(parts.ty, Type::Struct(_)).then_some(parts)
}

/// `EVIOCGNAME(256)`, or outside text only the macro's name.
fn show_parameters(walker: &mut Walker, parts: Value, is_comment: bool) {
    let Type::Struct(layout) = parts.ty else { return };
    let Some((name, parameters)) = layout.fields.split_first() else { return };
    walker.out.word(format_args!("{}", name.label));
    if walker.out.dialect() == Dialect::Structured {
        return;
    }
    for (index, field) in parameters.iter().enumerate() {
        walker.out.syntax(if index == 0 { "(" } else { ", " });
        let parameter = walker.member(parts, layout, field);
        match (parameter.ty, walker.int(parameter)) {
            // Comments do not nest, so there is no hint.
            (Type::Int(_, Format::Enum(_)), Some(number))
                if is_comment && name_of(walker, parameter).is_none() =>
            {
                walker.out.unsigned(number, Radix::Hex)
            }
            _ => walker.show(parameter),
        }
    }
    walker.out.syntax(")");
}

/// `_IOC(_IOC_READ, 0x45, 0x6, 0x20)`: the direction, the driver, the number and the size.
fn unnamed_request(walker: &mut Walker, value: Value, number: u64) {
    let directions = walker.call.abi.table().set("ioctl_direction");
    let Some(directions) = directions.filter(|_| walker.out.dialect() != Dialect::Structured)
    else {
        return walker.show(value);
    };
    walker.out.syntax("_IOC(");
    walker.show_int(number >> 30, Int::unsigned(4), &Format::Flags(directions), value.moment);
    for part in [number >> 8 & 0xff, number & 0xff, number >> 16 & 0x3fff] {
        walker.out.syntax(", ");
        walker.out.unsigned(part, Radix::Hex);
    }
    walker.out.syntax(")");
}

/// Where `c_cflag` has the speed of input, which is named like that of output, its first field.
const INPUT_SPEED_SHIFT: u64 = 16;

/// Terminal modes. Where no flag is set, strace shows nothing in their place: `B0|CS5|`.
fn terminal_flags(walker: &mut Walker, value: Value) {
    let Type::Int(_, Format::Flags(set)) = value.ty else { return walker.show(value) };
    let bits = walker.int(value).unwrap_or(0);
    let fields = set.members.iter().fold(0, |all, member| match member {
        Member::Field { mask, .. } => all | mask,
        _ => all,
    });
    if walker.out.dialect() != Dialect::Strace {
        return walker.show(value);
    }
    let mut first_format = None;
    for member in &set.members {
        let Member::Field { mask, format } = member else { continue };
        let speeds = *first_format.get_or_insert(format);
        if mask >> INPUT_SPEED_SHIFT == 0 {
            walker.show_int(bits & mask, Int::unsigned(4), format, value.moment);
        } else if bits & mask != 0 {
            walker.show_int(
                (bits & mask) >> INPUT_SPEED_SHIFT,
                Int::unsigned(4),
                speeds,
                value.moment,
            );
            walker.out.syntax("<<");
            walker.out.constant(Name::whole("IBSHIFT"), INPUT_SPEED_SHIFT, Radix::Hex);
        } else {
            continue;
        }
        walker.out.syntax("|");
    }
    let (mut parts, mut rest) = (FlagParts::new(), bits & !fields);
    for (name, flag) in set.constants().filter(|(_, flag)| bits & flag == *flag) {
        parts.push(FlagPart::Name(name));
        rest &= !flag;
    }
    if rest != 0 {
        parts.push(FlagPart::Number(rest, Radix::Hex));
    }
    if bits & !fields != 0 {
        walker.out.flags(bits & !fields, Radix::Hex, parts.as_slice());
    }
}

/// `[[VINTR]=0x3, [VQUIT]=0x1c, …]`, which elsewhere is a structure.
fn control_characters(walker: &mut Walker, value: Value) {
    let (Some((_, characters)), Some(set)) =
        (walker.bytes(value), walker.call.abi.table().set("control_character"))
    else {
        return walker.show(value);
    };
    let out = &mut *walker.out;
    let is_c = out.dialect() == Dialect::Strace;
    let bracket = if is_c { Bracket::Array } else { Bracket::Struct };
    out.open(bracket);
    for (index, &character) in (0..).zip(characters) {
        let name = set.name_of(index, u64::MAX);
        if is_c {
            out.item();
            out.syntax("[");
            match name {
                Some(name) => out.word(format_args!("{}", name.full)),
                None => out.unsigned(index, Radix::Decimal),
            }
            out.syntax("]=");
        } else {
            out.field(&name.map_or_else(|| index.to_string(), |name| name.full.into()));
        }
        out.unsigned(character.into(), Radix::Hex);
    }
    out.close(bracket);
}
