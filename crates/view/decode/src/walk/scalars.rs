//! Shows integers by what they mean.

use sysbeam_abi::{AT_FDCWD, Format, Int, Member, Name, Set, Split, Unknown, names};

use super::{FlagParts, Moment, Walker};
use crate::{ConstantStyle, FlagPart, Radix};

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
        self.push_members(value, &set.members, set.unknown);
    }

    #[inline(always)]
    fn push_members(&mut self, value: u64, members: &[Member], unknown: Unknown) {
        let first = self.0.len();
        let (mut rest, mut after_flags) = (value, first);
        for member in members {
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
            // Where there are only fields, the rest comes last.
            if !members.iter().any(|member| matches!(member, Member::Constant(..))) {
                return self.push(match unknown {
                    Unknown::Hinted(hint) => FlagPart::Unknown(rest, hint),
                    _ => FlagPart::Number(rest, Radix::Hex),
                });
            }
            self.push(match unknown {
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

    /// Shows a number by the pieces that `names` writes, by its digits, or both, as the style has it.
    pub(crate) fn named(&mut self, value: u64, radix: Radix, names: impl FnOnce(&mut Self)) {
        if self.out.begin_names(value, radix) {
            names(self);
            self.out.end_names();
        }
    }

    /// Shows constants by their names alone, whatever the style.
    pub(crate) fn by_name(&mut self, show: impl FnOnce(&mut Self)) {
        let style = self.out.set_constant_style(ConstantStyle::Names);
        show(self);
        self.out.set_constant_style(style);
    }

    fn splits(&self, split: Split) -> bool {
        match self.out.constant_style() {
            ConstantStyle::Names => false,
            ConstantStyle::Numbers => split == Split::Always,
            ConstantStyle::Both => true,
        }
    }

    /// A comment that says what a number means, which is left out where only numbers are wanted.
    pub(crate) fn meaning(&mut self, text: std::fmt::Arguments) {
        if self.out.constant_style() != ConstantStyle::Numbers {
            self.out.comment(text);
        }
    }

    /// Shows each field among flags as a value of its own, and the named bits together as another.
    pub(crate) fn show_split_flags(&mut self, bits: u64, int: Int, set: &Set, moment: Moment) {
        let is_constant = |member: &Member| matches!(member, Member::Constant(..));
        let (mut rest, mut is_first) = (bits, true);
        let mut separate = |walker: &mut Self| {
            walker.out.syntax(if std::mem::take(&mut is_first) { "" } else { "|" })
        };
        for member in &set.members {
            if let Member::Field { mask, .. } | Member::Shifted { mask, .. } = member {
                rest &= !mask;
            }
        }
        for run in set.members.chunk_by(|left, right| is_constant(left) && is_constant(right)) {
            match run[0] {
                Member::Constant(..) if rest != 0 => {
                    let mut parts = FlagParts::new();
                    parts.push_members(rest, run, set.unknown);
                    separate(self);
                    self.out.flags(std::mem::take(&mut rest), Radix::Hex, parts.as_slice());
                }
                Member::Field { mask, format } if field_part(bits & mask, format).is_some() => {
                    separate(self);
                    match field_part(bits & mask, format) {
                        Some(FlagPart::Name(Name { full: "0", .. })) => self.out.signed(0),
                        _ => self.show_int(bits & mask, int, &format, moment),
                    }
                }
                Member::Shifted { mask, shift, name } if bits & mask != 0 => {
                    separate(self);
                    self.out.unsigned((bits & mask) >> shift, Radix::Decimal);
                    self.out.syntax("<<");
                    self.out.constant(Name::whole(name), shift.into(), Radix::Decimal);
                }
                _ => {}
            }
        }
        if rest != 0 || is_first {
            self.out.syntax(if is_first { "" } else { "|" });
            match set.unknown {
                Unknown::Hinted(hint) if rest != 0 => self.out.unknown(rest, hint),
                _ => self.out.unsigned(rest, Radix::Hex),
            }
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
            Format::Interface => match self.snapshot(moment).interface(bits as u32) {
                Some(name) => self.out.interface(bits as u32, name),
                None => self.show_int(value, int, &Format::Decimal, moment),
            },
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
            Format::Flags(set) if set.split != Split::Never && self.splits(set.split) => {
                self.show_split_flags(bits, int, set, moment)
            }
            Format::Flags(set) => {
                let mut parts = FlagParts::new();
                parts.push_flags(bits, set);
                let is_mode = matches!(
                    set.members[..],
                    [Member::Field { .. }, .., Member::Field { format: Format::Octal, .. }]
                );
                let is_octal =
                    matches!(set.members.last(), Some(Member::Field { format: Format::Octal, .. }));
                if is_mode && matches!(parts.as_slice(), [FlagPart::Number(_, Radix::Hex), ..]) {
                    // A file of no known type.
                    return self.out.unsigned(bits, Radix::Octal);
                }
                self.out.flags(
                    bits,
                    if is_octal { Radix::Octal } else { Radix::Hex },
                    parts.as_slice(),
                );
            }
        }
    }
}
