//! The programs on cgroups, which systemd and container runtimes attach without links.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use nix::sys::statfs::{CGROUP2_SUPER_MAGIC, statfs};

use super::{Found, unlinked};
use crate::sys;

/// The members of `enum bpf_attach_type` that cgroups take.
const HOOKS: [(u32, &str); 29] = [
    (0, "inet_ingress"),
    (1, "inet_egress"),
    (2, "inet_sock_create"),
    (3, "sock_ops"),
    (6, "device"),
    (8, "inet4_bind"),
    (9, "inet6_bind"),
    (10, "inet4_connect"),
    (11, "inet6_connect"),
    (12, "inet4_post_bind"),
    (13, "inet6_post_bind"),
    (14, "udp4_sendmsg"),
    (15, "udp6_sendmsg"),
    (18, "sysctl"),
    (19, "udp4_recvmsg"),
    (20, "udp6_recvmsg"),
    (21, "getsockopt"),
    (22, "setsockopt"),
    (29, "inet4_getpeername"),
    (30, "inet6_getpeername"),
    (31, "inet4_getsockname"),
    (32, "inet6_getsockname"),
    (34, "inet_sock_release"),
    (43, "lsm"),
    (49, "unix_connect"),
    (50, "unix_sendmsg"),
    (51, "unix_recvmsg"),
    (52, "unix_getpeername"),
    (53, "unix_getsockname"),
];

pub(super) fn all() -> Found {
    let is_cgroup2 =
        |path: &&Path| statfs(*path).is_ok_and(|it| it.filesystem_type() == CGROUP2_SUPER_MAGIC);
    let root =
        ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(Path::new).into_iter().find(is_cgroup2);
    let (mut waiting, mut found) = (Vec::from_iter(root.map(PathBuf::from)), Vec::new());
    while let Some(path) = waiting.pop() {
        let Ok(directory) = File::open(&path) else { continue };
        for (hook, name) in HOOKS {
            let attach = |id| unlinked(id, &format!("cgroup_{name}"), path.display().to_string());
            found.extend(sys::attached(&directory, hook).into_iter().map(attach));
        }
        let entries = fs::read_dir(&path).into_iter().flatten().flatten();
        waiting.extend(
            entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()),
        );
    }
    found
}
