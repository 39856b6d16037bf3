//! The programs on cgroups, which systemd and container runtimes attach without links.

use std::fs::{self, File};

use super::{Found, unlinked};
use crate::state::sys;

pub(super) fn all() -> Found {
    let (mut waiting, mut found) = (Vec::from_iter(sysbeam_host::Cgroup::root()), Vec::new());
    while let Some(path) = waiting.pop() {
        let Ok(directory) = File::open(&path) else { continue };
        for (hook, name) in sys::cgroup_hooks() {
            let attach = |id| unlinked(id, &name, path.display().to_string());
            found.extend(sys::attached(&directory, hook).into_iter().map(attach));
        }
        let entries = fs::read_dir(&path).into_iter().flatten().flatten();
        waiting.extend(
            entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()),
        );
    }
    found
}
