//! Notations that types alone cannot express. A description picks one with `via(name, type)`.
//!
//! A formatter shows exactly one value, and only runs when that value was captured.

mod addresses;
mod answers;
mod common;
mod files;
mod ioctl;
mod ioctl_console;
mod ioctl_devices;
mod ioctl_mapper;
mod mounts;
mod netlink;
mod notation;
mod prctl;
mod process;
mod sockets;
mod structures;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub(crate) use self::answers::has_no_ready_descriptor;
use crate::walk::{Value, Walker};

pub(crate) type Formatter = fn(&mut Walker, Value);

const FAMILIES: &[&[(&str, Formatter)]] = &[
    // One for each module.
    addresses::ALL,
    answers::ALL,
    common::ALL,
    notation::ALL,
    prctl::ALL,
    process::ALL,
    files::ALL,
    ioctl::ALL,
    ioctl_console::ALL,
    ioctl_devices::ALL,
    ioctl_mapper::ALL,
    mounts::ALL,
    netlink::ALL,
    sockets::ALL,
    structures::ALL,
];

pub(crate) fn named(name: &str) -> Option<Formatter> {
    static BY_NAME: LazyLock<FxHashMap<&str, Formatter>> =
        LazyLock::new(|| FAMILIES.concat().into_iter().collect());
    BY_NAME.get(name).copied()
}

#[cfg(test)]
mod tests {
    use sysbeam_abi::{Abi, Type};

    fn lacks_formatter(ty: &Type) -> bool {
        ty.contains(&mut |ty| match ty {
            Type::Via { formatter, .. } => super::named(formatter).is_none(),
            Type::Later(later) => lacks_formatter(later.shown()),
            _ => false,
        })
    }

    #[test]
    fn every_formatter_that_a_call_names_exists() {
        for call in Abi::ALL.into_iter().flat_map(|abi| abi.table().all_calls()) {
            let fields = call.arguments.fields.iter().chain(&call.notes);
            for ty in fields.map(|field| field.ty).chain([call.result]) {
                assert!(
                    !lacks_formatter(ty),
                    "{} names a formatter that does not exist",
                    call.name
                );
            }
        }
    }

    #[test]
    fn no_two_formatters_share_a_name() {
        let mut names: Vec<&str> =
            super::FAMILIES.concat().into_iter().map(|(name, _)| name).collect();
        names.sort_unstable();
        assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
}
