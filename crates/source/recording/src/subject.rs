//! Whose events are recorded, in the terms of `perf_event_open`.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::PathBuf;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use sysbeam_host::Target;
use sysbeam_host::procfs::{self, status_field, threads_of};
use sysbeam_perfdata::Origin;
use sysbeam_perfevent::{Attr, OpenError, PerfEvent, Rings, Scope};

/// The tasks to record, with the threads and processes that they go on to make.
#[derive(Clone, Debug)]
pub(crate) enum Tasks {
    /// Everything on the machine.
    All,
    /// A process that is held just before its exec.
    Command(u32),
    /// Threads that run already, as `(pid, tid)`.
    Threads(Vec<(u32, u32)>),
    /// All in and below these cgroup directories.
    Cgroups(Vec<PathBuf>),
}

/// The tasks to record, and the CPUs on which.
#[derive(Clone, Debug)]
pub(crate) struct Subject {
    pub tasks: Tasks,
    pub cpus: Vec<u32>,
    /// False where perf events cannot narrow the tasks as far as the target does.
    pub is_exact: bool,
    inherit: bool,
    excluded: Vec<u32>,
}

impl Tasks {
    /// The threads of these processes, these single threads, and all of this real user's.
    fn running(pids: &[u32], tids: &[u32], uid: Option<u32>) -> Tasks {
        let field = |tid: u32, key: &str| {
            status_field(&tid.to_string(), key)?.split_whitespace().next()?.parse::<u32>().ok()
        };
        let everyone = uid.into_iter().flat_map(|_| procfs::processes());
        let owned = everyone.filter(|pid| *pid != std::process::id() && field(*pid, "Uid") == uid);
        let whole = pids.iter().filter_map(|pid| field(*pid, "Tgid")).chain(owned);
        let mut threads: Vec<_> =
            whole.flat_map(|pid| threads_of(pid).map(move |tid| (pid, tid))).collect();
        threads.extend(tids.iter().filter_map(|tid| Some((field(*tid, "Tgid")?, *tid))));
        threads.sort_unstable();
        threads.dedup();
        Tasks::Threads(threads)
    }

    /// The processes that belong to it now.
    pub(crate) fn processes(&self) -> Vec<u32> {
        match self {
            Tasks::All => procfs::processes().collect(),
            Tasks::Command(pid) => vec![*pid],
            Tasks::Threads(threads) => {
                threads.chunk_by(|a, b| a.0 == b.0).map(|same| same[0].0).collect()
            }
            Tasks::Cgroups(roots) => {
                let (mut waiting, mut pids) = (roots.clone(), Vec::new());
                while let Some(path) = waiting.pop() {
                    let members =
                        std::fs::read_to_string(path.join("cgroup.procs")).unwrap_or_default();
                    pids.extend(members.lines().filter_map(|pid| pid.parse::<u32>().ok()));
                    let entries = path.read_dir().into_iter().flatten().flatten();
                    waiting.extend(entries.map(|entry| entry.path()).filter(|path| path.is_dir()));
                }
                pids
            }
        }
    }
}

impl Subject {
    /// `command` is the process that waits to run the target's command.
    pub fn new(target: &Target, command: Option<u32>) -> std::io::Result<Subject> {
        let by_task = target.attaches() || target.user.is_some() || !target.programs.is_empty();
        let tasks = match command.filter(|_| !target.command_is_timer) {
            Some(pid) => Tasks::Command(pid),
            None if by_task => {
                Tasks::running(&target.running_processes(), &target.threads, target.user)
            }
            None if target.services.is_empty() => Tasks::All,
            None => {
                Tasks::Cgroups(target.cgroups.iter().map(|cgroup| cgroup.path.clone()).collect())
            }
        };
        let cpus =
            target.cpus.clone().map_or_else(sysbeam_perfevent::online_cpus, |list| Ok(list.0))?;
        let is_exact = !by_task || target.services.is_empty();
        Ok(Subject {
            tasks,
            cpus,
            is_exact,
            inherit: target.inherit,
            excluded: target.excluded.clone(),
        })
    }

    #[inline]
    pub fn excludes(&self, origin: &Origin) -> bool {
        self.excluded.iter().any(|id| *id == origin.pid || *id == origin.tid)
    }

    /// Opens an event, disabled, for each task on each CPU; `attr` is left as it was used.
    pub(crate) fn open(&self, rings: &Rings, attr: &mut Attr) -> Result<Vec<PerfEvent>, OpenError> {
        // The command has been forked by now, so it keeps its own limit.
        if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
            _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
        }
        attr.set_disabled(1);
        attr.set_inherit(self.inherit.into());
        attr.set_enable_on_exec(matches!(self.tasks, Tasks::Command(_)).into());
        let mut events = Vec::new();
        match &self.tasks {
            Tasks::All => events = rings.open(attr, Scope::All)?,
            Tasks::Command(pid) => events = rings.open(attr, Scope::Thread(*pid))?,
            Tasks::Threads(threads) => {
                for (_, tid) in threads {
                    match rings.open(attr, Scope::Thread(*tid)) {
                        Err(error) if error.cause.raw_os_error() == Some(libc::ESRCH) => {}
                        opened => events.extend(opened?),
                    }
                }
            }
            Tasks::Cgroups(paths) => {
                for path in paths {
                    events.extend(rings.open(attr, Scope::Cgroup(File::open(path)?.as_fd()))?);
                }
            }
        }
        Ok(events)
    }

    /// Starts events; a command's start by themselves, at its exec.
    pub(crate) fn enable(&self, events: &[PerfEvent]) -> std::io::Result<()> {
        match self.tasks {
            Tasks::Command(_) => Ok(()),
            _ => events.iter().try_for_each(PerfEvent::enable),
        }
    }
}
