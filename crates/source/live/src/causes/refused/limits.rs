//! The limit that a call has reached.

use std::fs;
use std::path::Path;

use nix::errno::Errno;
use rustix::thread::CapabilitySet;
use sysbeam_bpf::causes::evidence::Standing;
use sysbeam_decode::Invocation;
use sysbeam_stream::Cause;
use sysbeam_stream::layout::CAUSE_LIMIT;

/// The innermost of the thread's cgroups that has as many tasks as it may.
fn full_cgroup(tid: u32) -> Option<String> {
    let cgroups = fs::read_to_string(format!("/proc/{tid}/cgroup")).ok()?;
    let path_after = |mark: &str| cgroups.lines().find_map(|line| Some(line.split_once(mark)?.1));
    let version_1 = path_after(":pids:").map(|path| ("/sys/fs/cgroup/pids", path));
    let (mount, path) = version_1.or(path_after("0::").map(|path| ("/sys/fs/cgroup", path)))?;
    Path::new(path).ancestors().find_map(|cgroup| {
        let cgroup = cgroup.display();
        let read = |file: &str| -> Option<u64> {
            fs::read_to_string(format!("{mount}{cgroup}/{file}")).ok()?.trim().parse().ok()
        };
        let most = read("pids.max")?;
        (read("pids.current")? >= most)
            .then(|| format!("the limit of {most} tasks of cgroup {cgroup} (pids.max)"))
    })
}

fn too_many_processes(standing: &Standing) -> Option<String> {
    let exempting = CapabilitySet::SYS_RESOURCE | CapabilitySet::SYS_ADMIN;
    let is_exempt = standing.real_uid == 0 || standing.capabilities & exempting.bits() != 0;
    let (most, uid) = (standing.most_processes, standing.real_uid);
    (!is_exempt && standing.processes >= most)
        .then(|| format!("the limit of {most} processes and threads of uid {uid} (RLIMIT_NPROC)"))
}

pub fn explain(call: &Invocation, error: Errno, standing: &Standing) -> Option<Cause> {
    let text = match (error, call.call.name) {
        // These have limits of their own with the same error.
        (Errno::EMFILE, "inotify_init" | "inotify_init1" | "fanotify_init") => return None,
        (Errno::EMFILE, "mount" | "fsconfig" | "ioctl" | "mq_open" | "io_uring_register") => {
            return None;
        }
        (Errno::EMFILE, _) => {
            format!("the limit of {} open files (RLIMIT_NOFILE)", standing.most_files)
        }
        (Errno::EFBIG, name) if standing.most_bytes != u64::MAX => {
            // A file system has a largest size too, with the same error. None is below 4 GiB.
            let is_lower = standing.most_bytes < u32::MAX.into();
            let is_reached = match name {
                "truncate" | "ftruncate" => call.registers[1] > standing.most_bytes,
                _ => {
                    is_lower
                        && ["write", "pwrite", "truncate", "ftruncate", "fallocate", "sendfile"]
                            .iter()
                            .any(|it| name.starts_with(it))
                }
            };
            is_reached.then_some(())?;
            format!("the limit of {} bytes in a file (RLIMIT_FSIZE)", standing.most_bytes)
        }
        (Errno::EAGAIN, _) => {
            too_many_processes(standing).or_else(|| full_cgroup(call.task.tid))?
        }
        _ => return None,
    };
    Some(Cause::probable(CAUSE_LIMIT, text))
}
