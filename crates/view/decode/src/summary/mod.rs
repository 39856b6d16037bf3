//! Statistics of calls, from a source's counts or from the calls themselves.

mod blocked;
mod group;
mod stats;

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use sysbeam_abi::{Abi, FileSource};
use sysbeam_stream::Counts;
use sysbeam_stream::layout::*;

pub use self::blocked::BlockedCall;
pub(crate) use self::blocked::open_call;
pub use self::group::{Group, Row, Subject};
pub use self::stats::{Bucket, Stats};
use crate::{Descriptor, Invocation, Outcome, Task};

/// What stands for a name that the source could not send.
const UNKNOWN: &[u8] = b"(unknown)";

/// What a summary has a table for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    #[default]
    Thread,
    Total,
    /// Only from a source's counts: a call's records do not name its cgroup.
    Cgroup,
    Comm,
    File,
}

/// What a call's time is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallTime {
    /// From its entry to its exit.
    #[default]
    Wall,
    /// That, less what it spent off the CPU. The source must measure it.
    Cpu,
    /// The time on the CPU, with the other in [`Summary::wall_clock`]. Not from a source's counts.
    CpuAndWall,
}

/// What a summary holds, and how much of it sinks show.
#[derive(Clone, Copy, Debug, Default)]
pub struct SummaryOptions {
    pub grouping: Grouping,
    /// The source does not count, so the calls that pass the filter are counted here.
    pub counts_calls: bool,
    pub time: CallTime,
    /// Nanoseconds taken off each call that is counted here.
    pub overhead: u64,
    pub shows_errnos: bool,
    pub shows_histograms: bool,
    pub shows_runtime: bool,
    /// Set by the pairer, if the source measures what calls wait for.
    pub shows_split: bool,
    /// The most rows in a table.
    pub most_rows: Option<usize>,
}

/// The statistics so far.
#[derive(Debug, Default)]
pub struct Summary {
    pub options: SummaryOptions,
    /// Calls that the source could not count.
    pub uncounted: u64,
    groups: Vec<Group>,
    blocked: Vec<BlockedCall>,
    by_thread: FxHashMap<(u32, u64), usize>,
    by_name: FxHashMap<Vec<u8>, usize>,
    /// The names of files and cgroups, by the source's keys.
    names: FxHashMap<u64, Vec<u8>>,
    label: Vec<u8>,
    wall_clock: Option<Box<Summary>>,
}

/// The cell of a single call.
fn cell_of(duration: Option<u64>, error: u16, result: u64) -> Cell {
    let (time, bucket) = duration.map_or((0, UNTIMED as u8), |time| (time, stats::bucket_of(time)));
    let square = u128::from(time).pow(2);
    Cell {
        key: CellKey { file: 0, number: 0, error, bucket, abi_and_flags: 0 },
        calls: 1,
        total: time,
        least: time,
        most: time,
        squares: [square as u64, (square >> 64) as u64],
        results: result,
    }
}

impl Summary {
    pub fn new(options: SummaryOptions) -> Summary {
        let wall_clock = (options.time == CallTime::CpuAndWall)
            .then(|| Box::new(Summary::new(SummaryOptions { time: CallTime::Wall, ..options })));
        Summary { options, wall_clock, ..Summary::default() }
    }

    /// The same calls with their wall times, if both times are kept, and otherwise this summary.
    pub fn wall_clock(&self) -> &Summary {
        self.wall_clock.as_deref().unwrap_or(self)
    }

    /// The group that `self.label` names.
    fn labelled(&mut self, subject: fn(Vec<u8>) -> Subject) -> &mut Group {
        let at = self.by_name.get(&self.label).copied().unwrap_or_else(|| {
            self.by_name.insert(self.label.clone(), self.groups.len());
            self.groups.push(Group::new(subject(self.label.clone())));
            self.groups.len() - 1
        });
        &mut self.groups[at]
    }

    fn label_with_name(&mut self, key: u64) {
        self.label.clear();
        self.label.extend_from_slice(self.names.get(&key).map_or(UNKNOWN, Vec::as_slice));
    }

    /// The group of a thread's calls, unless they are grouped by file.
    fn group_of(&mut self, task: Task, born: u64, cgroup: u64) -> &mut Group {
        self.label.clear();
        match self.options.grouping {
            Grouping::Thread => {
                let at = *self.by_thread.entry((task.tid, born)).or_insert_with(|| {
                    self.groups.push(Group::new(Subject::Total));
                    self.groups.len() - 1
                });
                self.groups[at].subject = Subject::Thread(task);
                &mut self.groups[at]
            }
            Grouping::Comm => {
                self.label.extend_from_slice(task.name());
                self.labelled(Subject::Comm)
            }
            Grouping::Cgroup => {
                self.label_with_name(cgroup);
                self.labelled(Subject::Cgroup)
            }
            Grouping::Total | Grouping::File => self.labelled(|_| Subject::Total),
        }
    }

    /// Adds a record of a source that counts.
    pub fn add_counts(&mut self, counts: &Counts) {
        let abi_of =
            |cell: &Cell| Abi::from_number(cell.key.abi_and_flags >> 4).unwrap_or_default();
        let side_of = |cell: &Cell| usize::from(cell.key.abi_and_flags & CELL_SECOND_FILE != 0);
        match *counts {
            Counts::Cells(_, cells) if self.options.grouping == Grouping::File => {
                for cell in cells.filter(|cell| cell.key.file != 0) {
                    self.label_with_name(cell.key.file);
                    let group = self.labelled(Subject::File);
                    group.add(abi_of(&cell), cell.key.number, &cell, Some(side_of(&cell)));
                }
            }
            Counts::Cells(record, cells) => {
                let task = Task::new(&record.header, record.comm);
                let group = self.group_of(task, record.born, record.cgroup);
                group.runtime = group.runtime.saturating_add(record.runtime);
                for cell in cells.filter(|cell| side_of(cell) == 0) {
                    group.add(abi_of(&cell), cell.key.number, &cell, None);
                }
            }
            Counts::Name(record, mut payloads) => {
                let descriptor = payloads.next().and_then(|(head, body)| match head.kind {
                    PAYLOAD_SOCKET => Descriptor::from_socket(body),
                    _ => Descriptor::from_file(body),
                });
                if let Some(descriptor) = descriptor {
                    let name = self.names.entry(record.key).or_default();
                    name.clear();
                    descriptor.write_label(name);
                }
            }
            Counts::Blocked(record) => self.add_blocked(&open_call(&record)),
            Counts::Uncounted(record) => self.uncounted = record.total,
        }
    }

    /// Adds a call, if it has returned.
    pub fn add_call(&mut self, call: &Invocation) {
        if let Some(wall_clock) = &mut self.wall_clock {
            wall_clock.add_call(call);
        }
        let off_cpu = if self.options.time == CallTime::Wall { 0 } else { call.off_cpu };
        let time = call
            .duration()
            .map(|it| it.saturating_sub(off_cpu).saturating_sub(self.options.overhead));
        let cell = match call.outcome {
            Outcome::Returned(result) => cell_of(time, 0, result),
            Outcome::Failed(error) | Outcome::Interrupted(error) => cell_of(time, error as u16, 0),
            _ => return,
        };
        let split = call.split().unwrap_or_default();
        if self.options.grouping != Grouping::File {
            let stats = self.group_of(call.task, 0, 0).add(call.abi, call.number, &cell, None);
            return stats.split.add(&split);
        }
        for (side, source) in call.call.files().into_iter().enumerate() {
            let (snapshot, number) = match (source, call.outcome) {
                (Some(FileSource::Register(index)), _) => (&call.at_entry, call.registers[index]),
                (Some(FileSource::Result), Outcome::Returned(result)) => (&call.at_exit, result),
                _ => continue,
            };
            if let Some(descriptor) = snapshot.descriptor(number as i32) {
                self.label.clear();
                descriptor.write_label(&mut self.label);
                self.labelled(Subject::File)
                    .add(call.abi, call.number, &cell, Some(side))
                    .split
                    .add(&split);
            }
        }
    }

    /// Adds a call that has not returned.
    pub(crate) fn add_blocked(&mut self, call: &Invocation) {
        self.blocked.push(BlockedCall::of(call));
    }

    /// The calls that have not returned, the one that has waited longest first.
    pub fn blocked(&self) -> Vec<BlockedCall> {
        let mut blocked = self.blocked.clone();
        blocked.sort_by_key(|call| {
            (
                !call.began_unseen,
                Reverse(call.waited * u64::from(!call.began_unseen)),
                call.task.tid,
            )
        });
        blocked
    }

    /// Later calls with this id are another thread's.
    pub(crate) fn thread_ended(&mut self, tid: u32) {
        self.by_thread.remove(&(tid, 0));
    }

    /// Removes the tables, so that the next ones have only what is new.
    pub fn take_groups(&mut self) -> Vec<Group> {
        self.by_thread.clear();
        self.by_name.clear();
        self.blocked.clear();
        std::mem::take(&mut self.groups)
    }

    /// Forgets the name that the source gave a key.
    pub fn forget_name(&mut self, key: u64) {
        self.names.remove(&key);
    }

    /// The tables: files with the most time first, all others with the most calls last.
    pub fn groups(&self) -> Vec<&Group> {
        let mut groups: Vec<&Group> = self.groups.iter().collect();
        if self.options.grouping == Grouping::File {
            groups.sort_by_cached_key(|group| Reverse(group.time()));
        } else {
            groups.sort_by_cached_key(|group| group.calls());
        }
        groups
    }
}
