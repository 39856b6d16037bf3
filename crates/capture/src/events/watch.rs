//! Follows what the target's processes map, so that their addresses can be named later.
//!
//! A thread opens each file as soon as it is mapped. The changes then wait, with their files,
//! until the trace's reader has come to their time.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::SigSet;
use rustc_hash::{FxHashMap, FxHashSet};
use sysbeam_perfevent::{Change, OpenError, PerfEvent, Rings, Scope, SideBand, online_cpus};
use sysbeam_symbols::{AddressSpaces, Files, Mapping, Region};

use super::EventOptions;
use crate::error::Failing;
use crate::live::try_setting_niceness;
use crate::procfs::{processes, threads_of};
use crate::start::{now, write_notice};
use crate::{Error, Target};

/// What a user may lock for each CPU without privilege.
const RING_SIZE: usize = 512 << 10;
/// Beyond so many perf events, one for each thread and CPU, the whole machine is watched.
const MOST_EVENTS: usize = 4096;
/// A short-lived process gives little time to open its files.
const COLLECTOR_NICENESS: i32 = -10;
const IDLE_MS: u16 = 200;

enum Step {
    Map(Region),
    Fork {
        parent: u32,
        tid: u32,
    },
    Exec,
    Exit {
        tid: u32,
    },
    /// Changes were lost, so nothing that is known can be trusted.
    Forget,
    /// All that the process had mapped, and its threads.
    Snapshot(Vec<Region>, Vec<u32>),
}

struct Collector {
    rings: Rings,
    files: Files,
    has_data: bool,
    map_timeout: Option<Duration>,
    /// The processes whose mappings took longer, of which the user is still to be told.
    timed_out: Vec<u32>,
    /// Each step with its time and process, by time.
    waiting: VecDeque<(u64, u32, Step)>,
}

/// The address spaces, at the time that the reader has come to.
pub struct Watch {
    pub spaces: AddressSpaces,
    /// The threads of each process whose mappings are known.
    threads: FxHashMap<u32, FxHashSet<u32>>,
    collector: Arc<Mutex<Collector>>,
    ready: VecDeque<(u64, u32, Step)>,
    _events: Vec<PerfEvent>,
}

fn lock(collector: &Mutex<Collector>) -> MutexGuard<'_, Collector> {
    collector.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Opens the side band for no more tasks than need be.
fn open_events(
    rings: &Rings,
    target: &Target,
    command: Option<u32>,
    has_data: bool,
) -> Result<Vec<PerfEvent>, OpenError> {
    let attr = SideBand::attr(has_data);
    let mut events = Vec::new();
    let mut open = |scope: Scope<'_>| {
        let opened = rings.open(&attr, scope)?;
        opened.iter().try_for_each(PerfEvent::enable)?;
        events.extend(opened);
        Ok::<_, OpenError>(())
    };
    let listed = || -> Vec<u32> {
        let of_processes = target.processes.iter().flat_map(|&pid| threads_of(pid));
        // What one thread maps, the others use.
        let siblings = target.threads.iter().flat_map(|&tid| threads_of(tid));
        of_processes.chain(siblings).chain(command).collect()
    };
    if target.is_open_ended() && !target.cgroups.is_empty() {
        for cgroup in &target.cgroups {
            open(Scope::Cgroup(File::open(&cgroup.path)?.as_fd()))?;
        }
    } else if target.is_open_ended() || listed().len() * rings.descriptors().count() > MOST_EVENTS {
        open(Scope::All)?;
    } else {
        // The second look finds the threads that were made during the first.
        let mut seen = FxHashSet::default();
        for tid in [(); 2].into_iter().flat_map(|()| listed()).filter(|&tid| seen.insert(tid)) {
            match open(Scope::Thread(tid)) {
                Err(error) if error.cause.raw_os_error() != Some(libc::ESRCH) => return Err(error),
                _ => {}
            }
        }
    }
    Ok(events)
}

/// The target's processes that run already. Others are read when they first show.
fn running_processes(target: &Target) -> Vec<u32> {
    if !target.is_open_ended() {
        return target.processes.clone();
    }
    let members = |path: &std::path::Path| fs::read_to_string(path.join("cgroup.procs"));
    if !target.cgroups.is_empty() {
        let lists: String = target.cgroups.iter().flat_map(|it| members(&it.path)).collect();
        return lists.lines().filter_map(|pid| pid.parse().ok()).collect();
    }
    let owner = |pid: &u32| fs::metadata(format!("/proc/{pid}")).map(|status| status.uid()).ok();
    let is_target = |pid: &u32| target.user.is_none_or(|user| owner(pid) == Some(user));
    processes().filter(is_target).collect()
}

impl Collector {
    fn push(&mut self, time: u64, pid: u32, step: Step) {
        let place = self.waiting.partition_point(|(earlier, ..)| *earlier <= time);
        self.waiting.insert(place, (time, pid, step));
    }

    fn collect(&mut self) {
        let mut changes = Vec::new();
        self.rings.drain(|record| changes.extend(SideBand::parse(record)));
        changes.sort_by_key(|change| change.time);
        for SideBand { time, pid, tid, change } in changes {
            let step = match change {
                Change::Map(mapping) => Step::Map(self.files.open(pid, mapping)),
                Change::Fork { parent } => {
                    self.files.note_neighbour(parent);
                    Step::Fork { parent, tid }
                }
                Change::Exec => Step::Exec,
                Change::Exit => Step::Exit { tid },
                Change::Lost => Step::Forget,
            };
            self.push(time, pid, step);
        }
    }

    fn snapshot(&mut self, pid: u32) -> Step {
        let (mut mappings, are_all) =
            Mapping::of_process_within(pid, self.map_timeout).unwrap_or((Vec::new(), true));
        self.timed_out.extend((!are_all).then_some(pid));
        mappings.retain(|mapping| self.has_data || mapping.executable);
        let regions = mappings.into_iter().map(|mapping| self.files.open(pid, mapping)).collect();
        Step::Snapshot(regions, threads_of(pid).collect())
    }
}

fn keep_collecting(collector: &Weak<Mutex<Collector>>, rings: &[OwnedFd]) {
    let _ = SigSet::all().thread_block();
    try_setting_niceness(COLLECTOR_NICENESS);
    let mut polled: Vec<_> =
        rings.iter().map(|it| PollFd::new(it.as_fd(), PollFlags::POLLIN)).collect();
    loop {
        let _ = poll(&mut polled, IDLE_MS);
        let Some(collector) = collector.upgrade() else { return };
        let mut collector = lock(&collector);
        collector.collect();
        collector.files.close_unused();
    }
}

impl Watch {
    /// Watches the mappings of code, and for page faults those of data.
    pub fn start(
        target: &Target,
        command: Option<u32>,
        options: &EventOptions,
    ) -> Result<Watch, Error> {
        let (has_data, map_timeout) = (options.has_faults(), options.map_timeout);
        let refused =
            |cause| Error::Unsupported(format!("cannot watch what the target maps: {cause}"));
        let cpus = online_cpus().failing_to("list the CPUs")?;
        let rings = Rings::new(&cpus, RING_SIZE, 1).map_err(refused)?;
        let events = open_events(&rings, target, command, has_data).map_err(refused)?;
        let descriptors: Result<Vec<_>, _> =
            rings.descriptors().map(|it| it.try_clone_to_owned()).collect();
        let descriptors = descriptors.failing_to("copy a descriptor")?;
        let (files, (timed_out, waiting)) = (Files::live(), Default::default());
        let mut collector = Collector { rings, files, has_data, map_timeout, timed_out, waiting };
        for pid in running_processes(target) {
            let (time, snapshot) = (now(), collector.snapshot(pid));
            collector.push(time, pid, snapshot);
            collector.collect();
        }
        let collector = Arc::new(Mutex::new(collector));
        let shared = Arc::downgrade(&collector);
        let thread = std::thread::Builder::new().name("sysbeam-maps".into());
        thread
            .spawn(move || keep_collecting(&shared, &descriptors))
            .failing_to("start a thread")?;
        let (spaces, threads, ready) = Default::default();
        Ok(Watch { spaces, threads, collector, ready, _events: events })
    }

    /// Takes in the changes up to now. The kernel writes each before any record that needs it.
    pub fn catch_up(&mut self) {
        let mut collector = lock(&self.collector);
        collector.collect();
        for step in collector.waiting.drain(..) {
            let place = self.ready.partition_point(|(earlier, ..)| *earlier <= step.0);
            self.ready.insert(place, step);
        }
    }

    /// Adds a notice for each process whose mappings were not all read.
    pub fn write_notices(&self, records: &mut Vec<u8>) {
        for pid in lock(&self.collector).timed_out.drain(..) {
            let text = format!(
                "the mappings of process {pid} were not all read in time, so addresses may lack names and stacks end early; raise --proc-map-timeout"
            );
            write_notice(records, &text);
        }
    }

    /// Applies the changes up to `time`.
    pub fn advance(&mut self, time: u64) {
        while self.ready.front().is_some_and(|(next, ..)| *next <= time)
            && let Some((_, pid, step)) = self.ready.pop_front()
        {
            self.apply(pid, step);
        }
    }

    /// Reads the mappings of a process that was not seen to begin, such as one that has joined
    /// the cgroup, unless it has run another program since.
    pub fn ensure_known(&mut self, pid: u32) {
        if pid == 0 || self.threads.contains_key(&pid) {
            return;
        }
        let snapshot = lock(&self.collector).snapshot(pid);
        self.catch_up();
        let has_changed =
            |(_, of, step): &(u64, u32, Step)| *of == pid && matches!(step, Step::Exec);
        if self.ready.iter().any(has_changed) {
            self.threads.entry(pid).or_default();
        } else {
            self.apply(pid, snapshot);
        }
    }

    fn apply(&mut self, pid: u32, step: Step) {
        match step {
            Step::Map(region) => self.spaces.map(pid, region),
            Step::Fork { parent, tid } if parent == pid => {
                self.threads.entry(pid).and_modify(|threads| threads.extend([tid]));
            }
            Step::Fork { parent, tid } => {
                self.spaces.fork(parent, pid);
                self.threads.remove(&pid);
                if self.threads.contains_key(&parent) {
                    self.threads.entry(pid).or_default().insert(tid);
                }
            }
            Step::Exec => {
                self.spaces.clear(pid);
                self.threads.insert(pid, [pid].into_iter().collect());
            }
            Step::Exit { tid } => {
                let is_last = |threads: &mut FxHashSet<u32>| {
                    threads.remove(&tid);
                    threads.is_empty()
                };
                if self.threads.get_mut(&pid).is_none_or(is_last) {
                    self.threads.remove(&pid);
                    self.spaces.clear(pid);
                }
            }
            Step::Forget => (self.spaces, self.threads) = Default::default(),
            Step::Snapshot(regions, threads) => {
                regions.into_iter().for_each(|region| self.spaces.map(pid, region));
                if !threads.is_empty() {
                    self.threads.insert(pid, threads.into_iter().collect());
                }
            }
        }
    }
}
