//! The hashes that `hashes.h` makes of names and paths.

use std::ffi::OsStr;
use std::path::{Component, Path};

pub fn mix(hash: u64, value: u64) -> u64 {
    let hash = (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    hash ^ hash >> 29
}

pub fn of_name(name: impl AsRef<OsStr>) -> u64 {
    name.as_ref().as_encoded_bytes().iter().fold(0, |hash, &byte| mix(hash, byte.into()))
}

pub fn of_path(path: &Path) -> u64 {
    let names = path.components().rev().filter(|part| matches!(part, Component::Normal(_)));
    names.fold(0, |hash, name| mix(hash, of_name(name)))
}
