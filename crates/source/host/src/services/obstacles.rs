//! Why a service that runs may be out of sysbeam's sight.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Place;
use super::places::{below, folders_at};
use crate::{Cgroup, Error, procfs};

/// The inodes of the machine's first namespaces: `PROC_PID_INIT_INO` and `PROC_CGROUP_INIT_INO`.
const FIRST_PID_NAMESPACE: u64 = 0xefff_fffc;
const FIRST_CGROUP_NAMESPACE: u64 = 0xefff_fffb;

const REMEDY_FOR_V1: &str = "sysbeam follows only cgroup v2; use --exe, or -p with --children, or boot with systemd.unified_cgroup_hierarchy=1";

fn is_private(namespace: &str, first: u64) -> bool {
    fs::metadata(format!("/proc/self/ns/{namespace}")).is_ok_and(|it| it.ino() != first)
}

pub(super) fn without_unified_hierarchy() -> Error {
    Error::unsupported(match procfs::mounts_of("cgroup").is_empty() {
        true => "cgroup v2 is not mounted; mount it with `mount -t cgroup2 none DIRECTORY`".into(),
        false => format!("this machine has only cgroup v1, and {REMEDY_FOR_V1}"),
    })
}

/// Refuses a service that has a cgroup of v1, and none in the unified hierarchy at `root`.
pub(super) fn check_old_hierarchies(
    title: &str,
    root: &Path,
    places: &[Place],
) -> Result<(), Error> {
    for old in procfs::mounts_of("cgroup") {
        let moved = |place: &Place| match place {
            Place::Path(path) => Place::Path(old.join(path.strip_prefix(root).unwrap_or(path))),
            other => other.clone(),
        };
        let found = folders_at(&old, &Vec::from_iter(places.iter().map(moved)));
        // An empty one may be left over from a run that has ended.
        if let Some(path) = found.iter().find(|path| !members(path).is_empty()) {
            return Err(Error::unsupported(format!(
                "{title} is in cgroup v1, at {}, and {REMEDY_FOR_V1}",
                path.display()
            )));
        }
    }
    Ok(())
}

/// What to say if a runtime may choose cgroup v1.
pub(super) fn hybrid() -> Option<String> {
    let text = "this machine has cgroup v1 too, and sysbeam sees it only if it is also put in v2";
    (!procfs::mounts_of("cgroup").is_empty()).then(|| text.into())
}

/// What to say if processes may be out of sight.
pub fn hidden_processes() -> Option<&'static str> {
    is_private("pid", FIRST_PID_NAMESPACE).then_some(
        "sysbeam is in a private PID namespace, and sees no process outside it; run it with --pid=host, or hostPID in a pod",
    )
}

/// What to say if the service may be out of sight.
pub(super) fn namespaces() -> Option<String> {
    let hidden_cgroups = is_private("cgroup", FIRST_CGROUP_NAMESPACE).then_some(
        "sysbeam is in a private cgroup namespace, and sees no cgroup outside it; run it with --cgroupns=host, or privileged in a pod",
    );
    let causes = Vec::from_iter(hidden_cgroups.into_iter().chain(hidden_processes()));
    (!causes.is_empty()).then(|| causes.join("; and "))
}

/// The processes in and below a cgroup. One of another PID namespace is 0.
fn members(cgroup: &Path) -> Vec<u32> {
    let all = below(cgroup, |_| true).into_iter().chain([cgroup.into()]);
    let lists: String = all.flat_map(|it| fs::read_to_string(it.join("cgroup.procs"))).collect();
    lists.lines().filter_map(|pid| pid.parse().ok()).collect()
}

/// Refuses a service all of whose processes are out of sight.
pub(super) fn check_visible(title: &str, cgroups: &[Cgroup]) -> Result<(), Error> {
    let Some(cause) = hidden_processes() else { return Ok(()) };
    match cgroups.iter().flat_map(|it| members(&it.path)).max() {
        Some(0) => Err(Error::unsupported(format!("{title} is running, but {cause}"))),
        _ => Ok(()),
    }
}
