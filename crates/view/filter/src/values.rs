//! What the right side of a comparison stands for.

use std::time::Duration;

use sysbeam_abi::{AT_FDCWD, Format, Int, Member, Name, Type, names};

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
pub type Constants = Vec<(Name, i128)>;

fn add_format(format: Format, constants: &mut Constants) {
    match format {
        Format::Directory => {
            constants.push((Name { full: "AT_FDCWD", short: "CWD" }, AT_FDCWD.into()))
        }
        Format::Signal => constants.extend(
            (1..=names::MAX_SIGNAL).filter_map(|it| Some((names::signal(it.into())?, it.into()))),
        ),
        Format::Enum(set) | Format::Flags(set) => {
            for member in &set.members {
                match *member {
                    Member::Constant(name, value) => constants.push((name, (value as i64).into())),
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
        Type::Pointer { .. } => constants.push((Name::whole("NULL"), 0)),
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
        all.map(|it| (Name::whole(it.name), sign * i128::from(it.number))).collect();
    for (alias, name) in
        [("EWOULDBLOCK", "EAGAIN"), ("ENOTSUP", "EOPNOTSUPP"), ("EDEADLOCK", "EDEADLK")]
    {
        let value = errors.iter().find(|(known, _)| known.full == name).map(|(_, value)| *value);
        errors.extend(value.map(|value| (Name::whole(alias), value)));
    }
    errors
}

/// `number` as C would store it in `int`, if it fits there with either sign.
pub fn stored(number: i128, int: Int) -> u64 {
    let bits = 8 * u32::from(int.size);
    let fits = (-(1 << (bits - 1))..1 << bits).contains(&number);
    if fits { int.value(number as u64) } else { number as u64 }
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
