//! Finds the namespaces that a call has put a thread into.

use std::fs;
use std::os::unix::fs::MetadataExt;

use sysbeam_abi::Call;

use super::requests::Tid;

const KINDS: [(i32, &str); 8] = [
    (libc::CLONE_NEWCGROUP, "cgroup"),
    (libc::CLONE_NEWIPC, "ipc"),
    (libc::CLONE_NEWNS, "mnt"),
    (libc::CLONE_NEWNET, "net"),
    (libc::CLONE_NEWPID, "pid"),
    (CLONE_NEWTIME, "time"),
    (libc::CLONE_NEWUSER, "user"),
    (libc::CLONE_NEWUTS, "uts"),
];
/// The crate lacks it for musl.
const CLONE_NEWTIME: i32 = 0x80;

fn inode(task: &str, kind: &str) -> Option<u64> {
    fs::metadata(format!("/proc/{task}/ns/{kind}")).ok().map(|file| file.ino())
}

/// The kind and the inode of each, after a call that has returned `result` and is still stopped.
pub fn entered(
    call: &Call,
    arguments: &[u64; 6],
    result: i64,
    tid: Tid,
) -> Vec<(&'static str, u64)> {
    const EXIT_SIGNAL: u64 = 0xff;
    let flags = match call.name {
        _ if result < 0 => 0,
        "unshare" => arguments[0],
        "setns" => arguments[1],
        "clone" => arguments[0] & !EXIT_SIGNAL,
        "clone3" => {
            let mut bytes = [0; 8];
            tid.read(arguments[0], &mut bytes);
            u64::from_le_bytes(bytes)
        }
        _ => 0,
    };
    let caller = tid.0.to_string();
    let task = if call.forks { result.to_string() } else { caller.clone() };
    // In another PID namespace, the result is not the child's id here.
    let is_known = || !call.forks || inode(&caller, "pid") == inode("self", "pid");
    let asked = KINDS.into_iter().filter(|&(flag, _)| flags as i32 & flag != 0 && is_known());
    asked.filter_map(|(_, kind)| Some((kind, inode(&task, kind)?))).collect()
}
