//! What is traced.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::sys::statfs::{CGROUP2_SUPER_MAGIC, statfs};

use crate::procfs::{self, status_field};
use crate::services::Service;
use crate::{Command, Error, Program};

/// The tasks to trace: those that are listed or started, or else all, narrowed by user, cgroup and CPU.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// Started once the hooks are live. The trace lasts as long as it does.
    pub command: Option<Command>,
    /// The command only sets the trace's length, and is traced no more than any other task.
    pub command_is_timer: bool,
    /// Every thread of these processes.
    pub processes: Vec<u32>,
    pub threads: Vec<u32>,
    /// Also the descendants that those have already.
    pub with_descendants: bool,
    /// sysbeam's own id, for its helper processes. [`Target::resolve_ids`] sets it.
    pub tracer: Option<u32>,
    /// Every process that runs one of these, now or later, and its descendants.
    pub programs: Vec<Program>,
    /// Follow the threads and children that they make.
    pub inherit: bool,
    /// Let go of a task once it has started another program.
    pub detaches_at_exec: bool,
    /// Only tasks with this real user id.
    pub user: Option<u32>,
    /// Only tasks in the cgroup of one of these, or below it.
    pub services: Vec<Service>,
    /// The cgroups that they had at first.
    pub cgroups: Vec<Cgroup>,
    /// Only calls that begin on one of these.
    pub cpus: Option<CpuList>,
    /// Never these processes or threads.
    pub excluded: Vec<u32>,
}

impl Target {
    /// Whether any task on the machine may be part of it.
    pub fn is_open_ended(&self) -> bool {
        !self.attaches() && (self.command.is_none() || self.command_is_timer)
    }

    /// Whether a task can be part of it without having been marked.
    pub fn tests_every_task(&self) -> bool {
        self.is_open_ended() && self.programs.is_empty()
    }

    /// The processes of which it has every thread, as far as `/proc` can tell now.
    pub fn running_processes(&self) -> Vec<u32> {
        let mut all = self.processes.clone();
        all.extend(self.programs.iter().flat_map(|program| program.processes().0));
        if self.with_descendants || !self.programs.is_empty() {
            let tracer = self.tracer.unwrap_or_else(std::process::id);
            all.extend(procfs::descendants_of(&[&all[..], &self.threads].concat(), tracer));
            all.sort_unstable();
            all.dedup();
        }
        all
    }

    /// Whether it lists tasks that are running already.
    pub fn attaches(&self) -> bool {
        !self.processes.is_empty() || !self.threads.is_empty()
    }

    /// Checks that the listed tasks exist, and takes a thread's id among processes for its process.
    pub fn resolve_ids(&mut self) -> Result<(), Error> {
        self.tracer = Some(std::process::id());
        for id in &mut self.processes {
            *id = process_of(*id, "process")?;
        }
        self.threads.iter().try_for_each(|&id| process_of(id, "thread").map(drop))
    }
}

fn process_of(id: u32, kind: &str) -> Result<u32, Error> {
    let field = |name| status_field(&id.to_string(), name);
    match field("Tgid").and_then(|process| process.parse().ok()) {
        None => Err(Error::no_such_target(format!(
            "there is no {kind} {id}; `ps -eT` lists the ids in this PID namespace"
        ))),
        Some(process) if process == std::process::id() => Err(Error::usage(format!(
            "{id} is sysbeam itself, which it never traces; give another id"
        ))),
        Some(process) => Ok(process),
    }
}

/// A cgroup of the unified hierarchy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cgroup {
    pub path: PathBuf,
    pub id: u64,
}

impl Cgroup {
    /// Where the unified hierarchy is mounted.
    pub fn root() -> Option<PathBuf> {
        procfs::mounts_of("cgroup2").into_iter().next()
    }

    /// The cgroup at this path, if it is one.
    pub fn at(path: &Path) -> Option<Cgroup> {
        let is_cgroup = statfs(path).is_ok_and(|it| it.filesystem_type() == CGROUP2_SUPER_MAGIC);
        let directory = fs::metadata(path).ok().filter(|found| found.is_dir() && is_cgroup)?;
        Some(Cgroup { path: path.into(), id: directory.ino() })
    }

    /// The cgroup with this name below the root, as in `/proc/PID/cgroup`, or at this path.
    pub fn named(name: &Path) -> Result<Cgroup, Error> {
        let root = Cgroup::root().ok_or_else(|| {
            Error::unsupported(
                "cgroup v2 is not mounted; mount it with `mount -t cgroup2 none DIRECTORY`",
            )
        })?;
        let below_root = root.join(name.strip_prefix("/").unwrap_or(name));
        let found = Cgroup::at(&below_root).or_else(|| Cgroup::at(name));
        found.ok_or_else(|| {
            Error::no_such_target(format!(
                "there is no cgroup '{}' in {}; the line that begins with 0:: in /proc/PID/cgroup names a process's",
                name.display(),
                root.display()
            ))
        })
    }
}

/// CPU numbers, in rising order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CpuList(pub Vec<u32>);

impl CpuList {
    fn parse(text: &str) -> Option<CpuList> {
        let mut cpus = Vec::new();
        for range in
            text.split(|it: char| it == ',' || it.is_whitespace()).filter(|range| !range.is_empty())
        {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last): (u16, u16) = (first.parse().ok()?, last.parse().ok()?);
            cpus.extend((first <= last).then_some(u32::from(first)..=u32::from(last))?);
            cpus.sort_unstable();
            cpus.dedup();
        }
        (!cpus.is_empty()).then_some(CpuList(cpus))
    }

    /// Parses a list such as `0,2-3`, of CPUs that are online.
    pub fn online(text: &str) -> Result<CpuList, Error> {
        let wanted = CpuList::parse(text).ok_or_else(|| {
            Error::usage(format!(
                "'{text}' is not a list of CPUs; write numbers and ranges, such as 0,2-3"
            ))
        })?;
        let online = fs::read_to_string("/sys/devices/system/cpu/online").unwrap_or_default();
        let missing = CpuList::parse(&online)
            .and_then(|online| wanted.0.iter().find(|cpu| !online.0.contains(cpu)).copied());
        match missing {
            Some(cpu) => Err(Error::no_such_target(format!(
                "there is no CPU {cpu} online; choose among {}",
                online.trim()
            ))),
            None => Ok(wanted),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CpuList;

    #[test]
    fn cpu_lists_take_ranges_commas_and_spaces() {
        assert_eq!(CpuList::parse("4, 0-2 1\n"), Some(CpuList(vec![0, 1, 2, 4])));
        for bad in ["", "2-1", "a", "1-", "-1", "0-99999999"] {
            assert_eq!(CpuList::parse(bad), None, "{bad}");
        }
    }
}
