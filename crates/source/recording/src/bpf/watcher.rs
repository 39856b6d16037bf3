//! The thread that follows loads and unloads. A program may live for a millisecond, so it is
//! asked about at once, whatever the writer is busy with.

use std::collections::BTreeSet;
use std::io::{self, PipeReader};
use std::os::fd::AsFd;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use sysbeam_perfdata::attr::{pmu, sample};
use sysbeam_perfdata::features::{BpfProgram, BpfQueries};
use sysbeam_perfdata::{Body, Metadata, Record};
use sysbeam_perfevent::{Attr, PerfEvent, Rings, uapi};
use sysbeam_text::{Context, Result};

use super::inventory::Inventory;
use super::{Change, News};
use crate::sampling;
use crate::subject::{Subject, Tasks};

const RING_SIZE: usize = 64 << 10;
/// A program is attached some time after its load: look then, at growing intervals up to the last.
const FIRST_LOOK: Duration = Duration::from_millis(10);
const LAST_LOOK: Duration = Duration::from_secs(5);

pub(super) struct Watcher {
    rings: Rings,
    _events: Vec<PerfEvent>,
    metadata: Metadata,
    inventory: Inventory,
    /// The processes that hold or loaded programs; `None` for all.
    holders: Option<BTreeSet<u32>>,
    /// When to look for attachments next, and the interval before that.
    next_look: Option<(Instant, Duration)>,
    /// The first symbol since the last program: a load's symbols come just before it.
    last_name: Option<Vec<u8>>,
    lost: u64,
}

impl Watcher {
    /// `scripts` are the ids of programs to save besides the subject's.
    pub fn new(
        kernel: &'static dyn BpfQueries,
        subject: &Subject,
        scripts: &[u32],
    ) -> Result<Watcher> {
        let mut attr = Attr {
            type_: pmu::SOFTWARE,
            config: uapi::PERF_COUNT_SW_DUMMY.into(),
            ..Attr::default()
        };
        attr.sample_type = sample::TID | sample::TIME | sample::CPU;
        attr.set_sample_id_all(1);
        attr.set_exclude_kernel(1);
        attr.set_bpf_event(1);
        attr.set_ksymbol(1);
        let rings = Rings::new(&sysbeam_perfevent::online_cpus()?, RING_SIZE, 1)?;
        let events = subject.open(&rings, &mut attr)?;
        subject.enable(&events)?;
        let mut metadata = Metadata::default();
        metadata.add_event(None, sampling::recorded(&attr), Vec::new());
        let (holders, ids) = match &subject.tasks {
            Tasks::All => (None, kernel.program_ids().context("listing them needs CAP_SYS_ADMIN")?),
            // It holds sysbeam's own descriptors until its exec.
            Tasks::Command(_) => (Some(BTreeSet::new()), Vec::new()),
            tasks => {
                let pids = tasks.processes();
                (
                    Some(pids.iter().copied().collect()),
                    pids.into_iter().flat_map(|pid| kernel.programs_of(pid)).collect(),
                )
            }
        };
        let mut inventory = Inventory::new(kernel);
        for id in ids.iter().chain(scripts) {
            match inventory.fetch(*id) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(error).context("reading them needs CAP_SYS_ADMIN");
                }
                _ => {}
            }
        }
        let mut watcher = Watcher {
            rings,
            _events: events,
            metadata,
            inventory,
            holders,
            next_look: None,
            last_name: None,
            lost: 0,
        };
        watcher
            .holders
            .iter_mut()
            .for_each(|pids| pids.extend(scripts.first().map(|_| std::process::id())));
        watcher.find_attachments();
        Ok(watcher)
    }

    fn find_attachments(&mut self) {
        let pids = self.holders.as_ref().map(|pids| Vec::from_iter(pids.iter().copied()));
        self.inventory.find_attachments(pids.as_deref());
    }

    pub fn news(&mut self, changes: Vec<Change>) -> News {
        News { state: self.inventory.take_news(), changes, lost: std::mem::take(&mut self.lost) }
    }

    /// Runs until the other end of `stop` is closed.
    pub fn run(mut self, stop: &PipeReader, sender: &Sender<Result<News>>) {
        loop {
            let stopping = self.wait(stop);
            let changes = self.drain();
            if stopping {
                self.inventory.refresh();
                self.find_attachments();
            } else if let Some((_, interval)) =
                self.next_look.filter(|(time, _)| *time <= Instant::now())
            {
                let started = Instant::now();
                self.find_attachments();
                // Where a search is slow, it takes no more than a tenth of the time.
                let pause = (interval * 3).max(started.elapsed() * 10);
                self.next_look =
                    (interval < LAST_LOOK).then(|| (Instant::now() + pause, interval * 3));
            }
            if sender.send(Ok(self.news(changes))).is_err() || stopping {
                return;
            }
        }
    }

    fn wait(&self, stop: &PipeReader) -> bool {
        let all = [stop.as_fd()].into_iter().chain(self.rings.descriptors());
        let mut all: Vec<_> =
            all.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        let left = self.next_look.map(|(time, _)| time.saturating_duration_since(Instant::now()));
        let timeout = left.map(|left| (left.as_millis() + 1).min(u16::MAX.into()) as u16);
        _ = poll(&mut all, PollTimeout::from(timeout));
        all[0].any().unwrap_or(true)
    }

    fn drain(&mut self) -> Vec<Change> {
        let mut changes = Vec::new();
        self.rings.drain(|record| {
            let Some(record) = Record::new(record.bytes(), 0, &self.metadata) else { return };
            let origin = record.origin();
            match record.body() {
                Ok(Body::KernelSymbol(symbol)) => {
                    if !symbol.removed && symbol.name.starts_with(b"bpf_prog_") {
                        self.last_name.get_or_insert_with(|| symbol.name.into());
                    }
                    let (address, size, removed) = (symbol.address, symbol.size, symbol.removed);
                    changes.push(Change::Symbol {
                        origin,
                        address,
                        size,
                        removed,
                        name: symbol.name.into(),
                    });
                }
                Ok(Body::Bpf { id, tag, loaded }) => {
                    let symbol = self.last_name.take().unwrap_or_default();
                    if loaded
                        && self.inventory.fetch(id).is_err()
                        && self.inventory.program(id).is_none()
                    {
                        // The symbol is `bpf_prog_`, a tag, `_` and the name.
                        self.inventory.add_remnant(BpfProgram::remnant(
                            id,
                            tag,
                            symbol.get(26..).unwrap_or_default(),
                        ));
                    }
                    if loaded {
                        self.holders.iter_mut().for_each(|pids| _ = pids.insert(origin.pid));
                        let soon = (Instant::now() + FIRST_LOOK, FIRST_LOOK);
                        self.next_look = Some(
                            self.next_look.filter(|look| look.1 <= FIRST_LOOK * 3).unwrap_or(soon),
                        );
                    }
                    changes.push(Change::Program { origin, id, tag, loaded });
                }
                Ok(Body::Lost(count)) => self.lost += count,
                _ => {}
            }
        });
        // Only now, since an unload may be in the ring of an earlier CPU than its load.
        for change in &changes {
            if let Change::Program { id, loaded: false, .. } = change {
                self.inventory.unloaded(*id);
            }
        }
        changes
    }
}
