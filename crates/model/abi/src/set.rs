//! Sets of named constants: enumerations and flags.

use crate::Format;

/// A constant's name, whole (`O_RDONLY`) and as perf trace shortens it (`RDONLY`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name {
    pub full: &'static str,
    pub short: &'static str,
}

impl Name {
    /// A name that has no shorter form.
    pub const fn whole(name: &'static str) -> Name {
        Name { full: name, short: name }
    }
}

/// One entry of a set.
#[derive(Clone, Copy, Debug)]
pub enum Member {
    /// A value of an enumeration, or one or more bits of a set of flags.
    Constant(Name, u64),
    /// Bits among flags that hold a value of their own, such as the access mode.
    Field { mask: u64, format: Format },
    /// Bits that hold a number, shown as `21<<MAP_HUGE_SHIFT`.
    Shifted { mask: u64, shift: u32, name: &'static str },
}

/// How a value that has no name is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// In hexadecimal, with a hint at the set such as `SEEK_???`.
    Hinted(&'static str),
    Hex,
    Decimal,
}

/// When each field among flags has a number of its own, as in `0x100|0x2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    Never,
    /// Only where names follow the numbers.
    WithNames,
    Always,
}

/// Named constants, in the order in which they are shown.
#[derive(Debug)]
pub struct Set {
    pub members: Vec<Member>,
    pub unknown: Unknown,
    pub split: Split,
}

impl Set {
    /// The named constants, without the fields.
    pub fn constants(&self) -> impl Iterator<Item = (Name, u64)> {
        self.members.iter().filter_map(|member| match member {
            Member::Constant(name, value) => Some((*name, *value)),
            _ => None,
        })
    }

    /// The first name whose value equals `value` in the bits of `mask`.
    pub fn name_of(&self, value: u64, mask: u64) -> Option<Name> {
        self.constants().find(|(_, known)| (known ^ value) & mask == 0).map(|(name, _)| name)
    }
}
