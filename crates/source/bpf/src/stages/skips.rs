//! Counts the runs of BPF programs that the kernel has skipped, and marks them in the stream.
//! `skips.h` is the kernel's half.

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use libbpf_rs::OpenObject;
use sysbeam_host::spool::Spool;
use sysbeam_stream::layout::{LostRecord, RECORD_LOST, RECORD_SKIPPED, SkippedRecord};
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
    /// Those of scripts, which may stand in for the first two.
    pub scripts: Vec<OwnedFd>,
}

/// The runs that have been skipped so far, of all the machine's tasks.
struct Misses {
    of_calls: u64,
    of_scripts: u64,
    /// At most so many events were missed.
    bound: u64,
}

pub struct SkipWatch {
    witnesses: Arc<Witnesses>,
    status: Arc<SharedStatus>,
    last_look: u64,
    /// How much of `Status::uncertain` the stream has been told.
    marked: u64,
    /// The same for `Status::lost`.
    marked_lost: u64,
    misses_of_scripts: u64,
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
        Ok(Witnesses { at_entry, at_exit, others, scripts: more })
    }

    fn misses_of_calls(&self, status: &SharedStatus) -> [u64; 2] {
        [(&self.at_entry, SKIPPED_ENTRY), (&self.at_exit, SKIPPED_EXIT)].map(|(program, what)| {
            program.as_ref().map_or(0, |it| skipped_runs(it.as_fd())) + status.dropped_runs(what)
        })
    }

    fn misses(&self, status: &SharedStatus) -> Misses {
        let [entries, exits] = self.misses_of_calls(status);
        let of_scripts = self.scripts.iter().map(|it| skipped_runs(it.as_fd())).sum();
        let least = |all: &Vec<OwnedFd>| all.iter().map(|it| skipped_runs(it.as_fd())).min();
        let of_others = self.others.iter().filter_map(least).sum::<u64>();
        // The hooks count a call themselves if they see one of its ends.
        let bound =
            entries.max(exits) + of_scripts + of_others + status.dropped_runs(SKIPPED_OTHER);
        Misses { of_calls: entries + exits, of_scripts, bound }
    }

    /// Lets off the skips so far, which came before the trace.
    pub fn begin(&self, status: &SharedStatus) {
        let misses = self.misses(status);
        status.word(offset_of!(Status, known_bound)).store(misses.bound, SeqCst);
        status.word(offset_of!(Status, known_misses)).store(misses.of_calls, SeqCst);
    }
}

impl SkipWatch {
    pub fn new(witnesses: Arc<Witnesses>, status: Arc<SharedStatus>) -> SkipWatch {
        SkipWatch {
            witnesses,
            status,
            last_look: 0,
            marked: 0,
            marked_lost: 0,
            misses_of_scripts: 0,
        }
    }

    pub fn has_seen_any(&self) -> bool {
        self.marked > 0
    }

    pub fn poll(&mut self, spool: &Arc<Spool>, time: u64) {
        // The hooks mark a loss only with their next record, which may never come.
        let total = self.status.lost();
        if let Some(mut chunk) =
            (total > self.marked_lost).then(|| spool.open_chunk(false)).flatten()
        {
            RecordBuilder::new(
                &mut chunk,
                &LostRecord { header: header(RECORD_LOST, time), total },
            );
            spool.push(chunk);
            self.marked_lost = total;
        }
        if time - self.last_look >= INTERVAL {
            self.look(spool, time);
        }
    }

    /// Marks the skips since the last look, even if the spool is full.
    pub fn look(&mut self, spool: &Arc<Spool>, time: u64) {
        self.last_look = time;
        let Misses { of_calls, of_scripts, bound } = self.witnesses.misses(&self.status);
        let word = |offset| self.status.word(offset);
        self.status
            .add_uncertain(bound - word(offset_of!(Status, known_bound)).swap(bound, SeqCst));
        // Otherwise the hooks would notice these only later, and doubt calls that began after them.
        let known_misses = word(offset_of!(Status, known_misses));
        if known_misses.load(SeqCst) < of_calls || self.misses_of_scripts < of_scripts {
            word(offset_of!(Status, skip_epoch)).fetch_add(1, SeqCst);
            known_misses.fetch_max(of_calls, SeqCst);
            self.misses_of_scripts = of_scripts;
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
