//! Follows what the target's processes map, so that their addresses can be named later.
//!
//! A thread opens each file as soon as it is mapped. The changes then wait, with their files,
//! until the trace's reader has come to their time.

use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::SigSet;
use rustc_hash::FxHashSet;
use sysbeam_perfevent::{
    Change, OpenError, PerfEvent, Rings, Scope, SideBand, SideRings, online_cpus,
};
use sysbeam_stream::layout::{Header, RECORD_NOTICE};
use sysbeam_stream::{RecordBuilder, header};
use sysbeam_symbols::{Files, Mapping, Region};

use super::python::{self, Pythons};
use super::timeline::{Snapshot, Step, Steps, Timeline};
use crate::Failing;
use crate::events::options::EventOptions;
use crate::loader::loaded::Loaded;
use crate::loader::log::BpfFailing;
use crate::{Error, Target};
use sysbeam_host::procfs::{processes, threads_of};
use sysbeam_host::start::now;
use sysbeam_host::try_setting_niceness;

/// What a user may lock for each CPU without privilege.
const SMALL_RING_SIZE: usize = 512 << 10;
/// Beyond so many perf events, one for each thread and CPU, the whole machine is watched.
const MOST_EVENTS: usize = 4096;
/// A short-lived process gives little time to open its files.
const COLLECTOR_NICENESS: i32 = -10;
const IDLE_MS: u16 = 200;
/// Of snapshots in one go. Processes that come faster are left to the reader.
const MOST_ROUNDS: usize = 4;
/// Losses that follow each other more closely get one notice.
const NOTICE_INTERVAL: u64 = 1_000_000_000;
const LOSS_NOTICE: &str = "some of what the target mapped was missed, since sysbeam fell behind; addresses that may be affected have no names, and stacks end there";

struct Collector {
    side: SideRings,
    files: Files,
    has_data: bool,
    map_timeout: Option<Duration>,
    pythons: Pythons,
    /// What the user is still to be told.
    notices: Vec<String>,
    waiting: Steps,
    /// The end of the latest gap, and the processes that need no snapshot after it.
    last_gap: Option<(u64, FxHashSet<u32>)>,
}

/// The address spaces, at the time that the reader has come to.
pub struct Watch {
    pub(super) timeline: Timeline,
    collector: Arc<Mutex<Collector>>,
    /// Its time, and the end of its gap.
    last_loss_notice: Option<(u64, u64)>,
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
        let of_processes = target.running_processes().into_iter().flat_map(threads_of);
        // What one thread maps, the others use.
        let siblings = target.threads.iter().flat_map(|&tid| threads_of(tid));
        of_processes.chain(siblings).chain(command).collect()
    };
    // Not a service's cgroup alone, since it has another after a restart.
    if target.is_open_ended() || listed().len() * rings.descriptors().count() > MOST_EVENTS {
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
    if !target.tests_every_task() {
        return target.running_processes();
    }
    let members = |path: &std::path::Path| fs::read_to_string(path.join("cgroup.procs"));
    if !target.services.is_empty() {
        let lists: String = target.cgroups.iter().flat_map(|it| members(&it.path)).collect();
        return lists.lines().filter_map(|pid| pid.parse().ok()).collect();
    }
    let owner = |pid: &u32| fs::metadata(format!("/proc/{pid}")).map(|status| status.uid()).ok();
    let is_target = |pid: &u32| target.user.is_none_or(|user| owner(pid) == Some(user));
    processes().filter(is_target).collect()
}

impl Collector {
    fn open(&mut self, pid: u32, mapping: Mapping) -> Region {
        let region = self.files.open(pid, mapping);
        self.notices.extend(self.pythons.note(pid, &region));
        region
    }

    /// Empties the rings. Returns the processes that have first shown since a gap.
    fn drain(&mut self) -> Vec<u32> {
        let mut changes = Vec::new();
        let gaps = self.side.drain(|record| {
            changes.push(SideBand::parse(record)?);
            changes.last().map(|change| change.time)
        });
        for gap in gaps {
            let until = self.last_gap.take().map_or(0, |(end, _)| end).max(*gap.end());
            self.last_gap = Some((until, FxHashSet::default()));
            self.waiting.push(*gap.start(), 0, Step::Gap { until: *gap.end() });
        }
        changes.sort_by_key(|change| change.time);
        let mut unread = Vec::new();
        for SideBand { time, pid, tid, change } in changes {
            if let Some((_, read)) = self.last_gap.as_mut().filter(|(end, _)| time > *end) {
                match change {
                    Change::Lost => {}
                    Change::Exit => _ = pid == tid && read.remove(&pid),
                    Change::Exec => _ = read.insert(pid),
                    _ => unread.extend(read.insert(pid).then_some(pid)),
                }
            }
            let step = match change {
                Change::Map(mapping) => Step::Map(self.open(pid, mapping)),
                Change::Fork { parent } => {
                    self.files.note_neighbour(parent);
                    Step::Fork { parent, tid }
                }
                Change::Exec => Step::Exec,
                Change::Exit => Step::Exit { tid },
                Change::Lost => continue,
            };
            self.waiting.push(time, pid, step);
        }
        unread
    }

    /// Takes in the changes up to now. After a gap, a process is read before it can exit.
    fn collect(&mut self) {
        for _ in 0..MOST_ROUNDS {
            let unread = self.drain();
            if unread.is_empty() {
                return;
            }
            unread.into_iter().for_each(|pid| self.take_snapshot(pid));
        }
        self.drain();
    }

    /// The rings must be emptied before the reader gets it.
    fn take_snapshot(&mut self, pid: u32) {
        let (time, threads) = (now(), threads_of(pid).collect());
        let (mut mappings, are_all) =
            Mapping::of_process_within(pid, self.map_timeout).unwrap_or((Vec::new(), true));
        let until = now();
        if !are_all {
            self.notices.push(format!(
                "the mappings of process {pid} were not all read in time, so addresses may lack names and stacks end early; raise --proc-map-timeout"
            ));
        }
        mappings.retain(|mapping| self.has_data || mapping.executable);
        let regions = mappings.into_iter().map(|mapping| self.open(pid, mapping)).collect();
        self.waiting.push(time, pid, Step::Snapshot(Snapshot { regions, threads, until }));
    }
}

fn keep_collecting(collector: &Weak<Mutex<Collector>>, rings: &[OwnedFd]) {
    let _ = SigSet::all().thread_block();
    try_setting_niceness(COLLECTOR_NICENESS);
    let mut polled: Vec<_> =
        rings.iter().map(|it| PollFd::new(it.as_fd(), PollFlags::POLLIN)).collect();
    let mut timeout = 1;
    loop {
        let _ = poll(&mut polled, timeout);
        let Some(collector) = collector.upgrade() else { return };
        let mut collector = lock(&collector);
        collector.collect();
        timeout = if collector.pythons.settle() { IDLE_MS } else { 1 };
        collector.files.close_unused();
    }
}

impl Watch {
    /// Watches the mappings of code, and for page faults those of data.
    pub(crate) fn start(
        loaded: &Loaded,
        target: &Target,
        command: Option<u32>,
        options: &EventOptions,
    ) -> Result<Watch, Error> {
        let (has_data, map_timeout) = (options.has_faults(), options.map_timeout);
        let refused =
            |cause| Error::unsupported(format!("cannot watch what the target maps: {cause}"));
        let cpus = online_cpus().failing_to("list the CPUs")?;
        let mut side = SideRings::new(&cpus, SMALL_RING_SIZE).map_err(refused)?;
        side.events = open_events(&side.rings, target, command, has_data).map_err(refused)?;
        let descriptors: Result<Vec<_>, _> =
            side.rings.descriptors().map(|it| it.try_clone_to_owned()).collect();
        let descriptors = descriptors.failing_to("copy a descriptor")?;
        let map = libbpf_rs::MapHandle::try_from(&loaded.map(python::MAP)?);
        let pythons = Pythons::new(map.bpf_failing_to("find a BPF map")?);
        let files = Files::live().with_lines(options.has_lines());
        let (notices, waiting, last_gap) = Default::default();
        let mut collector =
            Collector { side, files, has_data, map_timeout, pythons, notices, waiting, last_gap };
        for pid in running_processes(target) {
            collector.take_snapshot(pid);
            collector.collect();
        }
        let collector = Arc::new(Mutex::new(collector));
        let shared = Arc::downgrade(&collector);
        let thread = std::thread::Builder::new().name("sysbeam-maps".into());
        thread
            .spawn(move || keep_collecting(&shared, &descriptors))
            .failing_to("start a thread")?;
        Ok(Watch { timeline: Timeline::default(), collector, last_loss_notice: None })
    }

    /// Takes in the changes up to now. The kernel writes each before any record that needs it.
    pub fn catch_up(&mut self) {
        let mut collector = lock(&self.collector);
        collector.collect();
        self.timeline.add(&mut collector.waiting);
    }

    /// What the user is to be told.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.collector).notices)
    }

    /// Applies the changes up to `time`, and reads the mappings of a process that was not seen to
    /// begin, such as one that has joined the cgroup.
    pub fn come_to(&mut self, time: u64, pid: u32) {
        self.timeline.advance(time);
        if !self.timeline.lacks(pid) {
            return;
        }
        let snapshot = self.timeline.next_snapshot(pid).or_else(|| {
            lock(&self.collector).take_snapshot(pid);
            self.catch_up();
            self.timeline.next_snapshot(pid)
        });
        snapshot.into_iter().for_each(|snapshot| self.timeline.recover(pid, snapshot));
    }

    /// Adds a notice before a record whose addresses may lack names because of a gap.
    pub fn tell_of_loss(&mut self, before: &Header, records: &mut Vec<u8>) {
        let Some(gap) = self.timeline.gap_end else { return };
        let is_news = |(time, told)| told != gap && before.time > time + NOTICE_INTERVAL;
        let is_due = self.last_loss_notice.is_none_or(is_news);
        if is_due && before.pid != 0 && self.timeline.has_lost_mappings(before.pid) {
            self.last_loss_notice = Some((before.time, gap));
            RecordBuilder::new(records, &header(RECORD_NOTICE, before.time))
                .bytes(LOSS_NOTICE.as_bytes());
        }
    }
}
