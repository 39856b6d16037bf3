//! What the sampled processes map, in rings of its own, so that lost samples cost no names.
//!
//! If these have a gap all the same, readers would give samples the names of what was mapped
//! before. So a mapping is written over each process's whole address space, and what it has is
//! read anew from `/proc` at its next sample. perf understands that too.

use std::io;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use sysbeam_host::procfs::threads_of;
use sysbeam_perfdata::attr::{pmu, read, sample};
use sysbeam_perfdata::{Body, FileIdentity, Metadata, Mmap, Origin, Record};
use sysbeam_perfevent::{Attr, Gap, OpenError, SideRings, uapi};
use sysbeam_symbols::Mapping;

use super::processes::Processes;
use crate::Output;
use crate::subject::Subject;

/// With the samples' smallest ring, this is within what `kernel.perf_event_mlock_kb` allows.
const SMALL_RING_SIZE: usize = 128 << 10;
const LOST_NAME: &[u8] = b"[mappings lost]";
const USER_ADDRESSES: Range<u64> = 0..1 << 56;

/// A process has mapped something at this time.
struct Change {
    time: u64,
    pid: u32,
    addresses: Range<u64>,
}

pub(super) struct SideBand {
    pub rings: SideRings,
    /// The processes that readers have mappings of, each with its number of threads.
    mapped: FxHashMap<u32, u32>,
    /// Those whose last thread has exited in this round.
    ended: Vec<u32>,
    /// The changes of the last round, which can be later than this round's samples.
    recent: Vec<Change>,
    gap_end: Option<u64>,
    /// The processes that have been read since the latest gap.
    recovered: FxHashSet<u32>,
    /// Those that are to be, each with the time of its first sample.
    wanted: FxHashMap<u32, u64>,
}

/// Has an event report mappings, names, forks and exits.
pub(super) fn ask_for_changes(attr: &mut Attr, has_data: bool) {
    attr.set_mmap_data(has_data.into());
    attr.set_mmap(1);
    attr.set_mmap2(1);
    attr.set_build_id(1);
    attr.set_comm(1);
    attr.set_comm_exec(1);
    attr.set_task(1);
}

impl SideBand {
    /// Its records are laid out as those of an event with this `sample_type`.
    pub fn open(
        subject: &Subject,
        sample_type: u64,
        has_data: bool,
    ) -> Result<SideBand, OpenError> {
        let mut attr = Attr { type_: pmu::SOFTWARE, ..Attr::default() };
        attr.config = uapi::PERF_COUNT_SW_DUMMY.into();
        attr.sample_type =
            sample_type & (sample::IDENTIFIER | sample::TID | sample::TIME | sample::CPU);
        attr.read_format = read::LOST;
        attr.set_sample_id_all(1);
        attr.set_exclude_kernel(1);
        ask_for_changes(&mut attr, has_data);
        // A process can map on one CPU what it runs on another.
        let mut rings = SideRings::new(&sysbeam_perfevent::online_cpus()?, SMALL_RING_SIZE)?;
        rings.events = subject.open(&rings.rings, &mut attr).or_else(|_| {
            // Linux before 6.0 cannot count an event's lost records.
            attr.read_format = 0;
            subject.open(&rings.rings, &mut attr)
        })?;
        let (mapped, ended, recent, gap_end, recovered, wanted) = Default::default();
        Ok(SideBand { rings, mapped, ended, recent, gap_end, recovered, wanted })
    }

    /// Notes processes that ran before the recording began.
    pub fn note_running(&mut self, pids: &[u32]) {
        let threads = |pid| threads_of(pid).count() as u32;
        self.mapped.extend(pids.iter().map(|&pid| (pid, threads(pid))));
    }

    #[inline]
    pub fn note_sample(&mut self, origin: &Origin) {
        if self.gap_end.is_some_and(|end| origin.time > end)
            && !self.recovered.contains(&origin.pid)
        {
            let first = self.wanted.entry(origin.pid).or_insert(origin.time);
            *first = origin.time.min(*first);
        }
    }

    /// Follows a record, which must come in the order of time.
    fn follow(&mut self, time: u64, body: &Body<'_>) {
        let (pid, addresses) = match *body {
            Body::Mmap(Mmap { pid, start, size, .. }) => (pid, start..start.saturating_add(size)),
            Body::Comm { pid, exec: true, .. } => (pid, USER_ADDRESSES),
            Body::Fork(task) if task.pid == task.tid => {
                self.recovered.remove(&task.pid);
                self.mapped.insert(task.pid, 1);
                (task.pid, USER_ADDRESSES)
            }
            Body::Fork(task) => return *self.mapped.entry(task.pid).or_insert(1) += 1,
            Body::Exit(task) => {
                let threads = self.mapped.entry(task.pid).or_default();
                *threads = threads.saturating_sub(1);
                return self.ended.extend((*threads == 0).then_some(task.pid));
            }
            _ => return,
        };
        self.mapped.entry(pid).or_insert(1);
        self.recent.push(Change { time, pid, addresses });
    }

    fn cover(&mut self, gap: &Gap, processes: &mut Processes, out: &mut Output) -> io::Result<()> {
        self.gap_end = self.gap_end.max(Some(*gap.end()));
        self.recovered.clear();
        for &pid in self.mapped.keys() {
            let Range { start, end: size } = USER_ADDRESSES;
            let identity = FileIdentity::Inode { major: 0, minor: 0, inode: 0, generation: 0 };
            let (tid, path) = (pid, LOST_NAME);
            let mmap = Mmap { pid, tid, start, size, offset: 0, executable: true, identity, path };
            processes.write(*gap.start(), pid, &Body::Mmap(mmap), out)?;
        }
        Ok(())
    }

    /// Only after the round's gaps are covered, since a process may have been sampled in them.
    fn forget_ended(&mut self) {
        // A gap may have hidden threads.
        let lives_on = |pid| self.gap_end.is_some() && threads_of(pid).next().is_some();
        for pid in self.ended.drain(..) {
            if self.mapped.get(&pid) == Some(&0) && !lives_on(pid) {
                self.mapped.remove(&pid);
            }
        }
    }

    /// Moves all that the rings hold to the recording, after the round's samples. Returns how many
    /// records the kernel says were lost.
    pub fn drain(
        &mut self,
        metadata: &Metadata,
        processes: &mut Processes,
        out: &mut Output,
    ) -> io::Result<u64> {
        let read = |(pid, time)| (pid, time, Mapping::of_process(pid).unwrap_or_default());
        let snapshots: Vec<_> = self.wanted.drain().map(read).collect();
        let mut records = Vec::new();
        let gaps = self.rings.drain(|record| {
            let time = Record::new(record.bytes(), 0, metadata)?.origin().time;
            records.push((time, record.bytes().to_vec()));
            Some(time)
        });
        records.sort_by_key(|(time, _)| *time);
        let (older, mut lost) = (self.recent.len(), 0);
        for (time, bytes) in &records {
            let body = Record::new(bytes, 0, metadata).and_then(|record| record.body().ok());
            match body.unwrap_or(Body::Other) {
                Body::Lost(count) => lost += count,
                // A lost one may have replaced it.
                Body::Mmap(_) if gaps.iter().any(|gap| gap.contains(time)) => continue,
                body => {
                    self.follow(*time, &body);
                    processes.follow(*time, &body);
                }
            }
            out.copy(bytes)?;
        }
        gaps.iter().try_for_each(|gap| self.cover(gap, processes, out))?;
        for (pid, sampled, mut mappings) in snapshots.into_iter().filter(|_| gaps.is_empty()) {
            let later = self.recent.iter().filter(|it| it.pid == pid && it.time >= sampled);
            for Range { start, end } in later.map(|change| &change.addresses) {
                mappings.retain(|mapping| mapping.end <= *start || *end <= mapping.start);
            }
            self.recovered.insert(pid);
            if !mappings.is_empty() {
                self.mapped.entry(pid).or_insert(1);
            }
            processes.write_mappings(sampled - 1, pid, &mappings, out)?;
        }
        self.forget_ended();
        processes.forget_files();
        self.recent.drain(..older);
        Ok(lost)
    }
}
