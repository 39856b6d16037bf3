//! Formatters for the words of `prctl` that hold several fields.

use std::fmt::Write;

use sysbeam_abi::{Format, Member, Type};

use super::Formatter;
use crate::walk::{Moment, Value, Walker};
use crate::{Dialect, Radix};

pub(super) const ALL: &[(&str, Formatter)] =
    &[("every_field", every_field), ("flags_then_number", flags_then_number)];

/// After a result the names stand alone, since the number is the result itself.
fn show_names(walker: &mut Walker, value: Value, bits: u64, names: &str) {
    let show = |walker: &mut Walker| walker.out.word(format_args!("{names}"));
    if value.moment == Moment::Exit { show(walker) } else { walker.named(bits, Radix::Hex, show) }
}

/// Flags of which strace also shows those that are not set: `!PR_TAGGED_ADDR_ENABLE|PR_MTE_TCF_NONE`.
fn every_field(walker: &mut Walker, value: Value) {
    let (Type::Int(_, Format::Flags(set)), Dialect::Strace, Some(bits)) =
        (value.ty, walker.out.dialect(), walker.int(value))
    else {
        return walker.show(value);
    };
    let (mut names, mut rest) = (String::new(), bits);
    for member in &set.members {
        let (Member::Constant(_, mask) | Member::Field { mask, .. } | Member::Shifted { mask, .. }) =
            *member;
        let (part, lowest) = (bits & mask, mask.trailing_zeros());
        rest &= !mask;
        let _ = match *member {
            Member::Constant(name, _) => {
                write!(names, "|{}{}", if part == 0 { "!" } else { "" }, name.full)
            }
            Member::Field { format: Format::Enum(set), .. } => match set.name_of(part, u64::MAX) {
                Some(name) => write!(names, "|{}", name.full),
                None if lowest == 0 => write!(names, "|{part:#x}"),
                None => write!(names, "|{:#x}<<{lowest}", part >> lowest),
            },
            Member::Shifted { name, .. } if part != 0 => {
                write!(names, "|{:#x}<<{name}", part >> lowest)
            }
            _ => Ok(()),
        };
    }
    if rest != 0 {
        let _ = write!(names, "|{rest:#x}");
    }
    show_names(walker, value, bits, names.trim_start_matches('|'));
}

/// Flags above a number of 16 bits, which shows even if it is 0: `PR_SVE_VL_INHERIT|0x10`.
fn flags_then_number(walker: &mut Walker, value: Value) {
    let (Type::Int(_, Format::Flags(set)), Dialect::Strace, Some(bits @ 0x1_0000..)) =
        (value.ty, walker.out.dialect(), walker.int(value))
    else {
        return walker.show(value);
    };
    let (mut names, mut rest) = (String::new(), bits & !0xffff);
    for (name, bit) in set.constants().filter(|(_, bit)| bits & bit != 0) {
        let _ = write!(names, "{}|", name.full);
        rest &= !bit;
    }
    if rest != 0 {
        let _ = write!(names, "{rest:#x}|");
    }
    let _ = match bits & 0xffff {
        0 => write!(names, "0"),
        number => write!(names, "{number:#x}"),
    };
    show_names(walker, value, bits, &names);
}
