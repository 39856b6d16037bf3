//! Who holds what a blocked call waits for: a lock, the other end of a pipe or socket, or a child.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use sysbeam_decode::Invocation;
use sysbeam_host::procfs::{processes, status_field, status_fields, threads_of};
use sysbeam_stream::Cause;
use sysbeam_stream::layout::*;
use zerocopy::IntoBytes;

use super::case::{Case, Finder, Findings};
use super::locks::in_the_way;
use super::mutex;
use super::survey::{Deadline, Survey};
use super::transfer::{
    Direction, direction, first_descriptor, first_link, may_address, socket_inode,
};

/// How many holders a line names.
const MOST_NAMED: usize = 4;
/// How many of their ids a record has.
const MOST_LISTED: usize = 256;

/// A process and one of its descriptors.
type Opening = (u32, i32);

#[derive(Default)]
pub struct HolderFinder {
    /// By what their links say.
    openings: Survey<FxHashMap<PathBuf, Vec<Opening>>>,
    /// Each process with its parent.
    parents: Survey<Vec<(u32, u32)>>,
    locks: Survey<String>,
}

fn all_openings(deadline: Deadline) -> Option<FxHashMap<PathBuf, Vec<Opening>>> {
    let mut openings = FxHashMap::<_, Vec<_>>::default();
    for pid in processes() {
        for entry in fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
            deadline.check()?;
            let number = entry.file_name().to_str().and_then(|name| name.parse().ok());
            if let (Some(number), Ok(link)) = (number, fs::read_link(entry.path())) {
                openings.entry(link).or_default().push((pid, number));
            }
        }
    }
    Some(openings)
}

fn all_parents(deadline: Deadline) -> Option<Vec<(u32, u32)>> {
    let parent = |pid: u32| status_field(&pid.to_string(), "PPid")?.parse().ok();
    processes().map(|pid| deadline.check().map(|()| (pid, parent(pid).unwrap_or(0)))).collect()
}

/// What `/proc` says of an open descriptor. Unlike `stat`, this asks no file system, which could hang.
struct DescriptorInfo(String);

impl DescriptorInfo {
    fn of((task, number): Opening) -> DescriptorInfo {
        DescriptorInfo(
            fs::read_to_string(format!("/proc/{task}/fdinfo/{number}")).unwrap_or_default(),
        )
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.lines().filter_map(move |line| Some(line.strip_prefix(key)?.trim()))
    }

    fn inode(&self) -> Option<&str> {
        self.values("ino:").next()
    }

    fn can_serve(&self, waiter: Direction) -> bool {
        let flags = self.values("flags:").next().and_then(|it| i32::from_str_radix(it, 8).ok());
        let useless = if waiter == Direction::In { libc::O_RDONLY } else { libc::O_WRONLY };
        flags.is_some_and(|it| it & libc::O_PATH == 0 && it & libc::O_ACCMODE != useless)
    }
}

/// `lead`, and those of the tasks that are still there.
fn naming(lead: &str, tasks: &[u32]) -> Option<Cause> {
    let name = |task: &u32| {
        let comm = fs::read(format!("/proc/{task}/comm")).ok()?;
        Some([comm.strip_suffix(b"\n")?, format!("/{task}").as_bytes()].concat())
    };
    let mut rest = tasks.iter();
    let names = Vec::from_iter(rest.by_ref().filter_map(name).take(MOST_NAMED));
    let more = if rest.len() > 0 { format!(" and {} more", rest.len()) } else { String::new() };
    let text = [lead.as_bytes(), &names.join(&b", "[..]), more.as_bytes()].concat();
    (!names.is_empty()).then(|| Cause::probable(CAUSE_HOLDER, text))
}

impl HolderFinder {
    /// The processes that have this open, in a way that `fits`.
    fn having(
        &mut self,
        call: &Invocation,
        link: &Path,
        fits: impl Fn(Opening) -> bool,
    ) -> Option<Vec<u32>> {
        let openings = self.openings.since(call.entered, all_openings)?.get(link)?;
        Some(openings.iter().filter(|&&it| fits(it)).map(|(pid, _)| *pid).collect())
    }

    fn other_end(&mut self, call: &Invocation) -> Option<Vec<u32>> {
        let (direction, link, number) =
            (direction(call)?, first_link(call)?, first_descriptor(call));
        if may_address(call) {
            return None;
        }
        let named = call.at_entry.descriptor(number);
        if let Some(inode) = socket_inode(&link) {
            let peer = match named.and_then(|it| it.socket.as_ref()) {
                Some(socket) => socket.endpoints.strip_prefix(&format!("{inode}->"))?.to_owned(),
                None => crate::sock_diag::unix_peer(inode)?.to_string(),
            };
            return self.having(call, Path::new(&format!("socket:[{peer}]")), |_| true);
        }
        let is_fifo = named.is_some_and(|it| u32::from(it.mode) & libc::S_IFMT == libc::S_IFIFO);
        if !is_fifo && !link.to_str()?.starts_with("pipe:[") {
            return None;
        }
        let own = DescriptorInfo::of((call.task.tid, number));
        self.having(call, &link, |opening| {
            let info = DescriptorInfo::of(opening);
            opening != (call.task.pid, number)
                && info.inode() == own.inode()
                && info.can_serve(direction)
        })
    }

    /// `waiter` is the process id that `/proc/locks` has for the call.
    fn lock_owners(&mut self, call: &Invocation, waiter: &str) -> Option<Vec<u32>> {
        let (link, own) =
            (first_link(call)?, DescriptorInfo::of((call.task.tid, first_descriptor(call))));
        let locks = self.locks.since(call.entered, |_| fs::read_to_string("/proc/locks").ok())?;
        let (of_processes, of_files): (Vec<_>, Vec<_>) = in_the_way(locks, waiter, own.inode()?)?
            .into_iter()
            .partition(|lock| lock.kind == "POSIX");
        let mut owners =
            Vec::from_iter(of_processes.iter().filter_map(|lock| lock.owner.parse().ok()));
        // The other kinds belong to an open file, which may have outlived the process that took them.
        let lines = Vec::from_iter(of_files.iter().map(|lock| lock.line.to_owned()));
        let asker = (call.task.pid, first_descriptor(call));
        if !lines.is_empty() {
            owners.extend(self.having(call, &link, |opening| {
                let is_it = |line: &str| {
                    line.split_once(": ").is_some_and(|(_, it)| lines.iter().any(|lock| lock == it))
                };
                opening != asker && DescriptorInfo::of(opening).values("lock:").any(is_it)
            })?);
        }
        owners.sort_unstable();
        Some(owners)
    }

    fn awaited_children(&mut self, call: &Invocation) -> Option<Vec<u32>> {
        const PROCESS: usize = 0;
        const GROUP: usize = 1;
        let [first, second, third, fourth, ..] = call.registers.map(|it| it as i32);
        let (wanted, options) = match (call.call.name, first) {
            ("waitid", _) => match first as libc::idtype_t {
                libc::P_ALL => (None, fourth),
                libc::P_PID => (Some((PROCESS, second)), fourth),
                libc::P_PGID => (Some((GROUP, second)), fourth),
                _ => return None,
            },
            (_, -1) => (None, third),
            (_, 1..) => (Some((PROCESS, first)), third),
            _ => (Some((GROUP, first.wrapping_neg())), third),
        };
        if wanted.is_none() && options & (libc::__WCLONE | libc::__WNOTHREAD) != 0 {
            return None;
        }
        // The call's ids are those of its own PID namespace.
        let depth = status_field(&call.task.pid.to_string(), "NSpid")?.matches('\t').count();
        let id = |pid: u32, kind: usize| -> Option<i32> {
            let ids = status_fields(&pid.to_string(), ["NSpid", "NSpgid"]);
            ids[kind].as_ref()?.split('\t').nth(depth)?.parse().ok()
        };
        let is_wanted = |child| match wanted {
            None => true,
            Some((kind, 0)) => id(child, kind) == id(call.task.pid, kind),
            Some((kind, wanted)) => id(child, kind) == Some(wanted),
        };
        let parents = self.parents.since(call.entered, all_parents)?.iter();
        let children = parents.filter(|(_, parent)| *parent == call.task.pid);
        Some(children.map(|(child, _)| *child).filter(|&child| is_wanted(child)).collect())
    }

    /// What the call waits for, as a `HELD_` kind, and who holds it.
    fn find(&mut self, call: &Invocation) -> Option<(u64, Vec<u32>)> {
        /// What 32-bit programs pass for `F_SETLKW`.
        const F_SETLKW64: i32 = 14;
        Some(match (call.call.name, call.registers[1] as i32) {
            ("futex" | "futex_time64", _) => (HELD_MUTEX, vec![mutex::owner(call)?]),
            ("flock", _) | ("fcntl" | "fcntl64", libc::F_SETLKW | F_SETLKW64) => {
                (HELD_FILE_LOCK, self.lock_owners(call, &call.task.pid.to_string())?)
            }
            ("fcntl" | "fcntl64", libc::F_OFD_SETLKW) => {
                (HELD_FILE_LOCK, self.lock_owners(call, "-1")?)
            }
            ("wait4" | "waitpid" | "waitid", _) => (HELD_BY_CHILD, self.awaited_children(call)?),
            _ => (HELD_OTHER_END, self.other_end(call)?),
        })
    }
}

impl Finder for HolderFinder {
    fn while_blocked(&mut self, case: &Case, findings: &mut Findings) {
        let call = case.call;
        let Some((held, mut tasks)) = self.find(call) else {
            // Threads from before the trace that only compute would otherwise stay unknown.
            if call.call.name.starts_with("futex") && call.task.tid == call.task.pid {
                let threads = Vec::from_iter(threads_of(call.task.pid));
                if (1..=MOST_LISTED).contains(&threads.len()) {
                    findings.add(PAYLOAD_HOLDERS, HELD_IN_PROCESS, threads.as_bytes());
                }
            }
            return;
        };
        tasks.dedup();
        let lead = match held {
            HELD_MUTEX => "the mutex is held by ",
            HELD_FILE_LOCK => "the file's lock is held by ",
            HELD_BY_CHILD if tasks.len() > 1 => "waiting for one of the children ",
            HELD_BY_CHILD => "waiting for the child ",
            _ => "the other end is held by ",
        };
        let Some(cause) = naming(lead, &tasks) else { return };
        findings.add(PAYLOAD_HOLDERS, held, tasks[..tasks.len().min(MOST_LISTED)].as_bytes());
        findings.blame(|| Some(cause));
    }
}
