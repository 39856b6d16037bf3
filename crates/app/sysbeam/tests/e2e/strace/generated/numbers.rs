//! Numbers that are likely to be shown wrongly.

use fastrand::Rng;
use sysbeam_abi::{AT_FDCWD, Format, Member, Set};

use super::memory::UNMAPPED;

pub fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

/// No large one is an address in the program, whose layout differs from run to run.
fn any(rng: &mut Rng) -> u64 {
    match rng.u32(..13) {
        0..3 => 0,
        3..6 => rng.u64(1..20),
        6 => u64::MAX,
        7 => 1 << rng.u32(..64),
        8 => rng.u64(..0x1_0000),
        9 => rng.u64(20..300),
        10 => rng.u64(1..130).wrapping_neg(),
        11 => (1_u64 << rng.u32(..33)).wrapping_sub(1) ^ if rng.bool() { u64::MAX } else { 0 },
        _ => rng.u64(..) | 0xf << 60,
    }
}

fn member(rng: &mut Rng, set: &Set) -> u64 {
    match rng.choice(&set.members) {
        Some(Member::Constant(_, value)) => *value,
        Some(Member::Field { mask, format }) => of_format(rng, format) & mask,
        Some(Member::Shifted { mask, .. }) => rng.u64(..) & mask,
        None => 0,
    }
}

pub fn of_format(rng: &mut Rng, format: &Format) -> u64 {
    match format {
        _ if one_in(rng, 5) => any(rng),
        Format::Enum(set) => member(rng, set),
        Format::Flags(set) => (0..rng.u32(..4)).fold(0, |bits, _| bits | member(rng, set)),
        Format::Descriptor | Format::Directory => {
            [0, 3, 4, 50, -1, AT_FDCWD][rng.usize(..6)] as u64
        }
        Format::Interface => rng.u64(..3),
        Format::Signal => rng.u64(..66),
        Format::Address if rng.bool() => UNMAPPED,
        _ => any(rng),
    }
}

/// A length that is mostly the right one.
pub fn near(rng: &mut Rng, right: u64) -> u64 {
    match rng.u32(..12) {
        0 => right.saturating_sub(rng.u64(1..5)),
        1 => right.saturating_add(rng.u64(1..9)),
        2 => rng.u64(..=right),
        _ => right,
    }
}

/// A count of bytes or elements, at times beyond the usual limit of 32.
pub fn count(rng: &mut Rng) -> u64 {
    if one_in(rng, 8) { rng.u64(30..36) } else { rng.u64(..5) }
}

/// What seccomp answers: a small success, or an error that no tracer takes for an interruption.
pub fn result(rng: &mut Rng) -> u64 {
    let errors = [libc::EINVAL, libc::EINVAL, libc::EFAULT, libc::E2BIG, libc::EOVERFLOW];
    match rng.u32(..5) {
        0 | 1 => -errors[rng.usize(..errors.len())] as u64,
        2 => rng.u64(1..5),
        _ => 0,
    }
}
