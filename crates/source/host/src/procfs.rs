//! What `/proc` says of tasks. One that has gone, or is hidden, has no threads and no fields.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

fn ids_in(directory: String) -> impl Iterator<Item = u32> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The ids of all processes.
pub fn processes() -> impl Iterator<Item = u32> {
    ids_in("/proc".into())
}

/// The threads of the process that has the thread `id`.
pub fn threads_of(id: u32) -> impl Iterator<Item = u32> {
    ids_in(format!("/proc/{id}/task"))
}

/// A line's value in `/proc/PROCESS/status`.
pub fn status_field(process: &str, name: &str) -> Option<String> {
    let [value] = status_fields(process, [name]);
    value
}

/// Several of those, from one reading.
pub fn status_fields<const N: usize>(process: &str, names: [&str; N]) -> [Option<String>; N] {
    let status = fs::read(format!("/proc/{process}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    names.map(|name| {
        status
            .lines()
            .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
    })
}

/// A process's name.
pub fn name_of(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default().trim_end().into()
}

/// A process's command line.
pub fn arguments_of(pid: u32) -> Vec<OsString> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    line.split(|&byte| byte == 0).map(|word| OsStr::from_bytes(word).into()).collect()
}

/// False if the process is known to have none. This is much cheaper than [`parents`].
pub fn may_have_children(pid: u32) -> bool {
    let list = |tid| fs::read(format!("/proc/{pid}/task/{tid}/children"));
    threads_of(pid).any(|tid| !list(tid).is_ok_and(|children| children.is_empty()))
}

/// The parent of each process that has not ended.
pub fn parents() -> BTreeMap<u32, u32> {
    let with_parent = |pid: u32| {
        let [parent, state, threads] =
            status_fields(&pid.to_string(), ["PPid", "State", "Threads"]);
        let has_ended = state?.starts_with(['Z', 'X']) && threads? == "1";
        Some((pid, parent?.parse().ok().filter(|_| !has_ended)?))
    };
    processes().filter_map(with_parent).collect()
}

/// The children of these processes, theirs, and so on. `tracer` and its own are not among them.
pub fn descendants_of(ancestors: &[u32], tracer: u32) -> Vec<u32> {
    let mut children = BTreeMap::<u32, Vec<u32>>::new();
    parents().into_iter().for_each(|(pid, parent)| children.entry(parent).or_default().push(pid));
    let (mut waiting, mut found) = (ancestors.to_vec(), BTreeSet::new());
    while let Some(parent) = waiting.pop() {
        let of_parent = children.remove(&parent).unwrap_or_default().into_iter();
        waiting.extend(of_parent.filter(|&pid| pid != tracer && found.insert(pid)));
    }
    found.into_iter().collect()
}

/// Where file systems of this type are mounted.
pub fn mounts_of(kind: &str) -> Vec<PathBuf> {
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    let place = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [_, place, its_kind, ..] if its_kind == kind => Some(place.replace("\\040", " ").into()),
        _ => None,
    };
    String::from_utf8_lossy(&mounts).lines().filter_map(place).collect()
}
