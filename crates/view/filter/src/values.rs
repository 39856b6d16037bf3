//! What the right side of a comparison stands for.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::Duration;

use sysbeam_abi::{AT_FDCWD, Abi, Format, Int, Member, Name, Type, names};

/// A time such as `1.5ms`. A bare number is in `bare_unit`, if there is one.
pub fn parse_time(text: &str, bare_unit: Option<Duration>) -> Option<Duration> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[digits.len()..] {
        "" => bare_unit?,
        "ns" => Duration::from_nanos(1),
        "us" | "µs" => Duration::from_micros(1),
        "ms" => Duration::from_millis(1),
        "s" => Duration::from_secs(1),
        _ => return None,
    };
    let nanoseconds = digits.trim().parse::<f64>().ok()? * unit.as_nanos() as f64;
    (0.0..i64::MAX as f64)
        .contains(&nanoseconds)
        .then(|| Duration::from_nanos(nanoseconds.round() as u64))
}

/// Names with their values.
pub type Constants = Vec<(Cow<'static, str>, i128)>;

pub fn find(constants: &Constants, name: &str) -> Option<i128> {
    constants.iter().find(|(known, _)| known == name).map(|(_, value)| *value)
}

fn spellings(name: Name, value: i128) -> [(Cow<'static, str>, i128); 2] {
    [(name.full.into(), value), (name.short.into(), value)]
}

fn add_format(format: Format, constants: &mut Constants) {
    match format {
        Format::Directory => {
            constants.extend(spellings(Name { full: "AT_FDCWD", short: "CWD" }, AT_FDCWD.into()))
        }
        Format::Signal => {
            let named = |number: u8| Some(spellings(names::signal(number.into())?, number.into()));
            constants.extend((1..=names::MAX_SIGNAL as u8).filter_map(named).flatten());
        }
        Format::Enum(set) | Format::Flags(set) => {
            for member in &set.members {
                match *member {
                    Member::Constant(name, value) => {
                        constants.extend(spellings(name, (value as i64).into()))
                    }
                    Member::Field { format, .. } => add_format(format, constants),
                    Member::Shifted { .. } => {}
                }
            }
        }
        _ => {}
    }
}

fn add_type(ty: &Type, constants: &mut Constants) {
    match ty {
        Type::Int(_, format) => add_format(*format, constants),
        Type::Pointer { .. } => constants.push(("NULL".into(), 0)),
        Type::Switch(switch) => switch.types().for_each(|ty| add_type(ty, constants)),
        _ => ty.wrapped().into_iter().for_each(|inner| add_type(inner, constants)),
    }
}

/// The names that values of this type are shown by.
pub fn constants_of(ty: &Type) -> Constants {
    let mut constants = Vec::new();
    add_type(ty, &mut constants);
    constants
}

/// The errors, with the sign that their numbers get.
pub fn errors(sign: i128) -> Constants {
    let all = names::errnos().iter();
    let mut errors: Constants =
        all.map(|it| (it.name.into(), sign * i128::from(it.number))).collect();
    for (alias, name) in
        [("EWOULDBLOCK", "EAGAIN"), ("ENOTSUP", "EOPNOTSUPP"), ("EDEADLOCK", "EDEADLK")]
    {
        errors.extend(find(&errors, name).map(|value| (alias.into(), value)));
    }
    errors
}

/// A name that belongs to no field in particular: `O_CREAT`, `SIGKILL`, `EPERM` or `-EPERM`.
pub fn any_constant(abi: Abi, name: &str) -> Option<i128> {
    static BUILT_IN: LazyLock<Constants> = LazyLock::new(|| {
        let mut constants = errors(1);
        add_format(Format::Signal, &mut constants);
        add_format(Format::Directory, &mut constants);
        constants.push(("NULL".into(), 0));
        constants
    });
    let (sign, name) = name.strip_prefix('-').map_or((1, name), |rest| (-1, rest));
    let described = abi.table().constant(name).map(|value| (value as i64).into());
    described.or_else(|| find(&BUILT_IN, name)).map(|value| sign * value)
}

/// Whether `int` can hold the number, with either sign: -1 and 0xffffffff are the same to 32 bits.
pub fn fits(number: i128, int: Int) -> bool {
    let bits = 8 * u32::from(int.size);
    (-(1 << (bits - 1))..1 << bits).contains(&number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_take_units() {
        let nanoseconds =
            |text| parse_time(text, Some(Duration::from_millis(1))).map(|it| it.as_nanos());
        assert_eq!(
            ["0.5", "2s", "10us", "7 ns"].map(nanoseconds),
            [500_000, 2_000_000_000, 10_000, 7].map(Some)
        );
        assert_eq!(["", "-1", "1h", "1e300", "nan", "1,5"].map(nanoseconds), [None; 6]);
        assert_eq!(parse_time("5", None), None);
    }
}
