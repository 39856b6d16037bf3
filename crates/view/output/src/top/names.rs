//! Which files' names later counts may still refer to.
//!
//! The kernel sends a name once for each slot of a thread, and after that only its key.

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use rustc_hash::FxHashMap;
use sysbeam_stream::Counts;
use sysbeam_stream::layout::NAME_SLOTS;

/// Names that are in no slot stay for a while: a request of io_uring can outlast its slot.
const SPARE_NAMES: usize = 8192;
/// Counts that were busy in one interval come in the next.
const SAFE_INTERVALS: u64 = 2;

#[derive(Default)]
pub struct NamesInUse {
    /// By thread, the keys that it will not name again.
    slots: FxHashMap<u32, [u64; NAME_SLOTS]>,
    /// By key, the last interval that had a use for it.
    last_used: FxHashMap<u64, u64>,
    interval: u64,
}

fn has_ended(tid: u32) -> bool {
    kill(Pid::from_raw(tid as i32), None) == Err(Errno::ESRCH)
}

impl NamesInUse {
    pub fn follow(&mut self, counts: &Counts) {
        match *counts {
            Counts::Name(record, mut payloads) => {
                let Some((head, _)) = payloads.next() else { return };
                let slots = self.slots.entry(record.header.tid).or_default();
                slots[head.key as u32 as usize % NAME_SLOTS] = record.key;
                self.last_used.insert(record.key, self.interval);
            }
            Counts::Cells(_, cells) => {
                self.last_used.extend(cells.map(|cell| (cell.key.file, self.interval)));
            }
            Counts::Blocked(_) | Counts::Uncounted(_) => {}
        }
    }

    /// Returns the keys whose names can go.
    pub fn end_interval(&mut self) -> Vec<u64> {
        self.last_used.extend(self.slots.values().flatten().map(|&key| (key, self.interval)));
        self.slots.retain(|&tid, _| !has_ended(tid));
        let unused =
            self.last_used.iter().filter(|(_, used)| *used + SAFE_INTERVALS < self.interval);
        let mut unused: Vec<_> = unused.map(|(&key, &used)| (used, key)).collect();
        unused.sort_unstable();
        unused.truncate(unused.len().saturating_sub(SPARE_NAMES));
        unused.iter().for_each(|(_, key)| _ = self.last_used.remove(key));
        self.interval += 1;
        unused.into_iter().map(|(_, key)| key).collect()
    }
}
