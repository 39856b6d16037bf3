//! Counts the runs of BPF programs that the kernel has skipped, and marks them in the stream.
//! `skips.h` is the kernel's half.

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use libbpf_rs::OpenObject;
use sysbeam_host::spool::Spool;
use sysbeam_stream::layout::{RECORD_SKIPPED, SkippedRecord};
use sysbeam_stream::{RecordBuilder, header};
use sysbeam_text::Error;
use sysbeam_text::Failing;

use crate::layout::*;
use crate::loader::hooks::Hook;
use crate::loader::loaded::{Loaded, want_programs};
use crate::loader::mapped::{SharedStatus, skipped_runs};
use crate::loader::sites::{ENTRY_PROGRAM, EXIT_PROGRAM};

const LOCATE_PROGRAM: &str = "sysbeam_locate";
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

pub fn prepare(object: &mut OpenObject, config: &Config) {
    want_programs(object, &[LOCATE_PROGRAM, "sysbeam_freed"], config.flags & CONFIG_MAY_SKIP != 0);
    want_programs(object, &["sysbeam_born"], config.flags & CONFIG_PREEMPTIBLE != 0);
}

/// Shows the hooks on calls where the kernel counts their skips.
pub fn locate_counts(loaded: &Loaded) -> Result<(), Error> {
    let hooks =
        [LOCATE_PROGRAM, ENTRY_PROGRAM, EXIT_PROGRAM].map(|it| Hook::named(&loaded.hooks, it));
    let [Some(locate), Some(entry), Some(exit)] = hooks else { return Ok(()) };
    let descriptors = [entry, exit].map(|hook| hook.as_fd().as_raw_fd() as u64);
    locate.run(&descriptors).failing_to("find the kernel's count of skipped hooks")
}

impl Witnesses {
    /// `more` are the programs of an extension.
    pub(crate) fn new(loaded: &Loaded, more: Vec<OwnedFd>) -> Result<Witnesses, Error> {
        let copy = |program: BorrowedFd| program.try_clone_to_owned().failing_to("keep a program");
        let mut by_event = BTreeMap::<&str, Vec<OwnedFd>>::new();
        for hook in &loaded.hooks {
            if let Some(event) = hook.site.event() {
                by_event.entry(event).or_default().push(copy(hook.as_fd())?);
            }
        }
        let [at_entry, at_exit] =
            ["sys_enter", "sys_exit"].map(|event| by_event.remove(event)?.pop());
        let mut others: Vec<_> = by_event.into_values().collect();
        for program in loaded.object.progs().filter(|program| program.autoload()) {
            others.push(vec![copy(program.as_fd())?]);
        }
        others.extend(more.into_iter().map(|program| vec![program]));
        Ok(Witnesses { at_entry, at_exit, others })
    }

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
