//! What `/proc` says of tasks. One that has gone, or is hidden, has no threads and no fields.

use std::fs;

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
