//! Shows integers by what they mean.

use sysbeam_abi::{AT_FDCWD, Format, Int, Member, Set, Unknown, names};

use super::{FlagParts, Moment, Walker};
use crate::{FlagPart, Radix};

/// The term for a field among flags, if it has one.
fn field_part(value: u64, format: Format) -> Option<FlagPart> {
    let number = |radix| FlagPart::Number(value, radix);
    match format {
        Format::Enum(set) => match (set.name_of(value, u64::MAX), set.unknown) {
            (Some(name), _) => Some(FlagPart::Name(name)),
            (None, Unknown::Hinted(hint)) => Some(FlagPart::Unknown(value, hint)),
            (None, _) if value == 0 => None,
            (None, Unknown::Hex) => Some(number(Radix::Hex)),
            (None, Unknown::Decimal) => Some(number(Radix::Decimal)),
        },
        Format::Octal => Some(number(Radix::Octal)),
        _ if value == 0 => None,
        Format::Signal => Some(names::signal(value).map_or(number(Radix::Decimal), FlagPart::Name)),
        Format::Decimal => Some(number(Radix::Decimal)),
        _ => Some(number(Radix::Hex)),
    }
}

impl FlagParts {
    /// Adds the terms of `value`. Bits without a name follow the last named flag.
    pub(crate) fn push_flags(&mut self, value: u64, set: &Set) {
        let first = self.0.len();
        let (mut rest, mut after_flags) = (value, first);
        for member in &set.members {
            match *member {
                Member::Constant(name, bits) => {
                    if if bits == 0 {
                        value == 0 && self.0.len() == first
                    } else {
                        rest & bits == bits
                    } {
                        self.push(FlagPart::Name(name));
                        rest &= !bits;
                    }
                    after_flags = self.0.len();
                }
                Member::Field { mask, format } => {
                    field_part(value & mask, format).into_iter().for_each(|part| self.push(part));
                    rest &= !mask;
                }
                Member::Shifted { mask, shift, name } => {
                    if rest & mask != 0 {
                        self.push(FlagPart::Shifted((rest & mask) >> shift, name));
                    }
                    rest &= !mask;
                }
            }
        }
        if rest != 0 {
            self.push(match set.unknown {
                Unknown::Hinted(hint) if after_flags == first => FlagPart::Unknown(rest, hint),
                _ => FlagPart::Number(rest, Radix::Hex),
            });
            let last = self.0.len() - 1;
            self.0[after_flags.min(last)..].rotate_right(1);
        }
    }
}

impl Walker<'_> {
    #[inline(always)]
    pub(crate) fn show_int(&mut self, value: u64, int: Int, format: &Format, moment: Moment) {
        match format {
            Format::Decimal if int.signed => self.out.signed(value as i64),
            Format::Decimal => self.out.unsigned(value & int.mask(), Radix::Decimal),
            Format::Descriptor | Format::Directory => {
                let number = value as i32;
                let is_cwd = number == AT_FDCWD && matches!(format, Format::Directory);
                let name = (number >= 0 || is_cwd)
                    .then(|| self.snapshot(moment).descriptor(number))
                    .flatten();
                self.out.descriptor(number, is_cwd, name);
            }
            _ => self.show_rarer_int(value, int, format, moment),
        }
    }

    #[inline(never)]
    fn show_rarer_int(&mut self, value: u64, int: Int, format: &Format, moment: Moment) {
        let bits = value & int.mask();
        match *format {
            Format::Decimal | Format::Descriptor | Format::Directory => {
                self.show_int(value, int, format, moment)
            }
            Format::Signal | Format::Enum(_) | Format::Flags(_) if self.is_bare => {
                self.show_int(value, int, &Format::Decimal, moment)
            }
            Format::Id if bits == int.mask() => self.out.signed(-1),
            Format::Id => self.out.unsigned(bits, Radix::Decimal),
            Format::Hex => self.out.unsigned(bits, Radix::Hex),
            Format::Octal => self.out.unsigned(bits, Radix::Octal),
            Format::Address => self.out.address(bits),
            Format::Pid => self.out.pid(value as i32),
            Format::Signal => match names::signal(value) {
                Some(name) => self.out.constant(name, value, Radix::Decimal),
                None => self.show_int(value, int, &Format::Decimal, moment),
            },
            Format::Enum(set) => match (set.name_of(value, int.mask()), set.unknown) {
                (Some(name), Unknown::Decimal) => self.out.constant(name, value, Radix::Decimal),
                (Some(name), _) => self.out.constant(name, bits, Radix::Hex),
                (None, Unknown::Hinted(hint)) => self.out.unknown(bits, hint),
                (None, Unknown::Hex) => self.out.unsigned(bits, Radix::Hex),
                (None, Unknown::Decimal) => self.show_int(value, int, &Format::Decimal, moment),
            },
            Format::Flags(set) => {
                let mut parts = FlagParts::new();
                parts.push_flags(bits, set);
                let is_mode =
                    matches!(set.members.last(), Some(Member::Field { format: Format::Octal, .. }));
                self.out.flags(
                    bits,
                    if is_mode { Radix::Octal } else { Radix::Hex },
                    parts.as_slice(),
                );
            }
        }
    }
}
