//! Counts the runs of BPF programs that the kernel has skipped, and marks them in the stream.
//! `skips.h` is the kernel's half.

use std::mem::offset_of;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use sysbeam_stream::layout::{RECORD_SKIPPED, SkippedRecord};
use sysbeam_stream::{RecordBuilder, header};

use super::mapped::{SharedStatus, skipped_runs};
use super::shared::{SKIPPED_ENTRY, SKIPPED_EXIT, SKIPPED_OTHER, Status};
use crate::spool::Spool;

/// Nanoseconds between two looks at the kernel's counts. It is well below the time after which a
/// call shows as blocked, so that a call whose exit was skipped does not.
const INTERVAL: u64 = 20_000_000;

/// The programs whose skips cost events.
#[derive(Default)]
pub struct Witnesses {
    pub at_entry: Option<OwnedFd>,
    pub at_exit: Option<OwnedFd>,
    /// Programs that see the same events. One is missed only if all of them are skipped.
    pub others: Vec<Vec<OwnedFd>>,
}

pub struct SkipWatch {
    witnesses: Arc<Witnesses>,
    status: Arc<SharedStatus>,
    last_look: u64,
    /// How much of `Status::uncertain` the stream has been told.
    marked: u64,
}

impl Witnesses {
    fn misses_of_calls(&self) -> [u64; 2] {
        [&self.at_entry, &self.at_exit]
            .map(|it| it.as_ref().map_or(0, |it| skipped_runs(it.as_fd())))
    }

    /// At most so many events were missed, of all the machine's tasks.
    fn bound(&self, status: &SharedStatus) -> u64 {
        let dropped = |what| status.dropped_runs(what);
        let [entries, exits] = self.misses_of_calls();
        let least = |all: &Vec<OwnedFd>| all.iter().map(|it| skipped_runs(it.as_fd())).min();
        // The hooks count a call themselves if they see one of its ends.
        (entries + dropped(SKIPPED_ENTRY)).max(exits + dropped(SKIPPED_EXIT))
            + self.others.iter().filter_map(least).sum::<u64>()
            + dropped(SKIPPED_OTHER)
    }

    /// Lets off the skips so far, which came before the trace.
    pub fn begin(&self, status: &SharedStatus) {
        status.word(offset_of!(Status, known_bound)).store(self.bound(status), SeqCst);
        let misses = self.misses_of_calls().iter().sum();
        status.word(offset_of!(Status, known_misses)).store(misses, SeqCst);
    }
}

impl SkipWatch {
    pub fn new(witnesses: Arc<Witnesses>, status: Arc<SharedStatus>) -> SkipWatch {
        SkipWatch { witnesses, status, last_look: 0, marked: 0 }
    }

    pub fn has_seen_any(&self) -> bool {
        self.marked > 0
    }

    pub fn poll(&mut self, spool: &Arc<Spool>, time: u64) {
        if time - self.last_look >= INTERVAL {
            self.look(spool, time);
        }
    }

    /// Marks the skips since the last look, even if the spool is full.
    pub fn look(&mut self, spool: &Arc<Spool>, time: u64) {
        self.last_look = time;
        let bound = self.witnesses.bound(&self.status);
        let more = bound - self.status.word(offset_of!(Status, known_bound)).swap(bound, SeqCst);
        if more > 0 {
            self.status.add_uncertain(more);
            // The hooks read only their own two counts, and not those of scripts.
            self.status.word(offset_of!(Status, skip_epoch)).fetch_add(1, SeqCst);
        }
        let count = self.status.uncertain() - self.marked;
        if let Some(mut chunk) = (count > 0).then(|| spool.open_chunk(true)).flatten() {
            let record = SkippedRecord { header: header(RECORD_SKIPPED, time), count };
            RecordBuilder::new(&mut chunk, &record);
            spool.push(chunk);
            self.marked += count;
        }
    }
}
