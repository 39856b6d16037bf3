//! What `/proc` says of descriptors.

use std::fs;
use std::str::FromStr;

/// The `key: value` lines of a descriptor's `fdinfo`; none if it could not be read.
pub(crate) struct FdInfo(String);

impl FdInfo {
    pub fn read(process: &str, fd: i32) -> FdInfo {
        let bytes = fs::read(format!("/proc/{process}/fdinfo/{fd}")).unwrap_or_default();
        FdInfo(String::from_utf8_lossy(&bytes).into())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.0.lines().filter_map(|line| line.split_once(':'));
        pairs.map(|(key, value)| (key, value.trim()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs().find(|(found, _)| *found == key).map(|(_, value)| value)
    }

    /// The number with which a value begins.
    pub fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.split(' ').next()?.parse().ok()
    }
}

/// The entries of a directory whose names are numbers.
pub(crate) fn numbered<T: FromStr>(directory: &str) -> impl Iterator<Item = T> + use<T> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// A process's descriptors whose names `is_wanted` accepts.
pub(crate) fn descriptors(pid: u32, is_wanted: impl Fn(&str) -> bool) -> Vec<i32> {
    let target = |fd: &i32| fs::read_link(format!("/proc/{pid}/fd/{fd}"));
    let wanted = |fd: &i32| target(fd).is_ok_and(|path| path.to_str().is_some_and(&is_wanted));
    numbered(&format!("/proc/{pid}/fd")).filter(wanted).collect()
}
