//! The target's address spaces at the time that the trace's reader has come to.
//!
//! A name must never be stale. After a gap in the changes, all that was known is forgotten. A
//! process's mappings are then read from `/proc`, which is ahead of the reader: what it says
//! holds already only where nothing is mapped in between.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use sysbeam_symbols::{AddressSpaces, Region};

/// Processes that have gone are never taken out of the set of those that could not be read.
const MOST_UNREADABLE: usize = 1 << 16;

pub(super) enum Step {
    Map(Region),
    Fork {
        parent: u32,
        tid: u32,
    },
    Exec,
    Exit {
        tid: u32,
    },
    /// Changes of any process are missing from now on.
    Gap {
        until: u64,
    },
    Snapshot(Snapshot),
}

/// What `/proc` said of a process, in a reading that ended at `until`.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub regions: Vec<Region>,
    pub threads: Vec<u32>,
    pub until: u64,
}

/// Steps with their times and processes, by time.
#[derive(Default)]
pub(super) struct Steps(VecDeque<(u64, u32, Step)>);

impl Steps {
    pub fn push(&mut self, time: u64, pid: u32, step: Step) {
        let place = self.0.partition_point(|(earlier, ..)| *earlier <= time);
        self.0.insert(place, (time, pid, step));
    }
}

struct Process {
    threads: FxHashSet<u32>,
    /// Until then, some of its mappings may be missing.
    whole_from: u64,
}

#[derive(Default)]
pub(super) struct Timeline {
    pub spaces: AddressSpaces,
    /// Those whose mappings are known.
    processes: FxHashMap<u32, Process>,
    /// Those for which no snapshot will do before the next gap, or their next exec.
    unreadable: FxHashSet<u32>,
    coming: Steps,
    time: u64,
    /// The end of the latest gap that has begun.
    pub gap_end: Option<u64>,
}

impl Timeline {
    pub fn add(&mut self, steps: &mut Steps) {
        steps.0.drain(..).for_each(|(time, pid, step)| self.coming.push(time, pid, step));
    }

    /// Applies the changes up to `time`.
    pub fn advance(&mut self, time: u64) {
        while self.coming.0.front().is_some_and(|(next, ..)| *next <= time)
            && let Some((at, pid, step)) = self.coming.0.pop_front()
        {
            if matches!(step, Step::Gap { .. }) || !self.is_in_gap(at) {
                self.apply(pid, step);
            }
        }
        self.time = time;
    }

    fn is_in_gap(&self, time: u64) -> bool {
        self.gap_end.is_some_and(|end| time <= end)
    }

    /// Whether a gap may have cost the process some of the mappings that it has now.
    pub fn has_lost_mappings(&self, pid: u32) -> bool {
        self.gap_end.is_some()
            && self.processes.get(&pid).is_none_or(|it| self.time < it.whole_from)
    }

    /// Whether the process was not seen to begin, and a snapshot of it might help.
    pub fn lacks(&self, pid: u32) -> bool {
        let is_settled = self.processes.contains_key(&pid) || self.unreadable.contains(&pid);
        pid != 0 && !is_settled && !self.is_in_gap(self.time)
    }

    /// The first of the process's snapshots that is still to come.
    pub fn next_snapshot(&self, pid: u32) -> Option<Snapshot> {
        self.coming.0.iter().find_map(|(_, of, step)| match step {
            Step::Snapshot(snapshot) if *of == pid => Some(snapshot.clone()),
            _ => None,
        })
    }

    /// Where the process maps something from now `until` then. None if that is not known.
    fn changes(&self, pid: u32, until: u64) -> Option<Vec<Range<u64>>> {
        let mut changes = Vec::new();
        for (_, of, step) in self.coming.0.iter().take_while(|(time, ..)| *time <= until) {
            match step {
                Step::Gap { .. } => return None,
                _ if *of != pid => {}
                Step::Exec => return None,
                Step::Fork { parent, .. } if *parent != pid => return None,
                Step::Map(region) => changes.push(region.addresses()),
                _ => {}
            }
        }
        Some(changes)
    }

    /// Takes from a snapshot what holds already. All steps up to its end must have been added.
    pub fn recover(&mut self, pid: u32, snapshot: Snapshot) {
        let Snapshot { regions, threads, until } = snapshot;
        let Some(changes) = self.changes(pid, until).filter(|_| !threads.is_empty()) else {
            if self.unreadable.len() >= MOST_UNREADABLE {
                self.unreadable.clear();
            }
            self.unreadable.insert(pid);
            return;
        };
        // A process that is exiting has no mappings left.
        let whole_from = if regions.is_empty() { u64::MAX } else { until };
        self.spaces.fill(pid, regions, &changes);
        self.processes.insert(pid, Process { threads: threads.into_iter().collect(), whole_from });
    }

    fn begin(&mut self, pid: u32, tid: u32) {
        self.processes.insert(pid, Process { threads: [tid].into_iter().collect(), whole_from: 0 });
    }

    fn apply(&mut self, pid: u32, step: Step) {
        match step {
            Step::Map(region) => self.spaces.map(pid, region),
            Step::Fork { parent, tid } if parent == pid => {
                self.processes.entry(pid).and_modify(|process| process.threads.extend([tid]));
            }
            Step::Fork { parent, tid } => {
                self.spaces.fork(parent, pid);
                self.processes.remove(&pid);
                self.unreadable.remove(&pid);
                if self.processes.contains_key(&parent) && !self.has_lost_mappings(parent) {
                    self.begin(pid, tid);
                }
            }
            Step::Exec => {
                self.spaces.clear(pid);
                self.begin(pid, pid);
            }
            Step::Exit { tid } => {
                let is_last = |process: &mut Process| {
                    process.threads.remove(&tid);
                    process.threads.is_empty()
                };
                if self.processes.get_mut(&pid).is_none_or(is_last) {
                    self.processes.remove(&pid);
                    self.spaces.clear(pid);
                }
            }
            Step::Gap { until } => {
                (self.spaces, self.processes, self.unreadable) = Default::default();
                self.gap_end = self.gap_end.max(Some(until));
            }
            Step::Snapshot(snapshot) if !self.processes.contains_key(&pid) => {
                self.recover(pid, snapshot)
            }
            Step::Snapshot(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use sysbeam_symbols::{Files, Mapping};

    use super::*;

    const PID: u32 = 7;
    const LIBC: u64 = 0x1000;
    const PLUGIN: u64 = 0x2000;

    fn region(start: u64, name: &str) -> Region {
        let mapping =
            Mapping { start, end: start + 0x1000, path: name.into(), ..Mapping::default() };
        Files::live().open(PID, mapping)
    }

    fn snapshot(plugin: &str, until: u64) -> Step {
        let regions = vec![region(LIBC, "libc"), region(PLUGIN, plugin)];
        Step::Snapshot(Snapshot { regions, threads: vec![PID], until })
    }

    /// The names of the two libraries at each of these times, after `steps`.
    fn names(steps: Vec<(u64, Step)>, times: &[u64]) -> Vec<String> {
        let start = [Step::Exec, Step::Map(region(LIBC, "libc")), Step::Map(region(PLUGIN, "a"))];
        let mut timeline = Timeline::default();
        for (time, step) in start.map(|step| (1, step)).into_iter().chain(steps) {
            timeline.coming.push(time, PID, step);
        }
        let name_at = |&time: &u64| {
            timeline.advance(time);
            if let Some(snapshot) = timeline.next_snapshot(PID).filter(|_| timeline.lacks(PID)) {
                timeline.recover(PID, snapshot);
            }
            let name = |address| match timeline.spaces.locate(PID, address) {
                Some(found) => found.mapping.path.display().to_string(),
                None => "?".into(),
            };
            let mark = if timeline.has_lost_mappings(PID) { " lost" } else { "" };
            format!("{} {}{mark}", name(LIBC), name(PLUGIN))
        };
        times.iter().map(name_at).collect()
    }

    #[test]
    fn after_a_gap_a_later_snapshot_names_only_what_has_not_changed_since() {
        let steps = vec![
            (10, Step::Gap { until: 20 }),
            (12, Step::Map(region(PLUGIN, "in the gap"))),
            (30, Step::Map(region(PLUGIN, "b"))),
            (40, Step::Map(region(PLUGIN, "c"))),
            (50, snapshot("c", 51)),
        ];
        assert_eq!(
            names(steps, &[5, 15, 25, 35, 60]),
            ["libc a", "? ? lost", "libc ? lost", "libc b lost", "libc c"]
        );
    }

    #[test]
    fn a_snapshot_says_nothing_of_the_time_before_an_exec_or_another_gap() {
        for (step, after) in [(Step::Exec, "? ?"), (Step::Gap { until: 35 }, "libc c lost")] {
            let steps = vec![(10, Step::Gap { until: 20 }), (30, step), (50, snapshot("c", 51))];
            assert_eq!(names(steps, &[25, 40]), ["? ? lost", after]);
        }
    }
}
