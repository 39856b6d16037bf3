//! What the right side of a comparison stands for.

use std::borrow::Cow;
use std::sync::LazyLock;

use sysbeam_abi::{AT_FDCWD, Abi, Format, Int, Member, Name, Type, names};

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
