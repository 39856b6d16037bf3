//! Calls that are counted in the kernel, and the fetching of the counts.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use libbpf_rs::{MapCore, OpenObject};
use sysbeam_host::spool::Spool;
use sysbeam_host::start::write_notice;
use sysbeam_plan::Counting;
use sysbeam_stream::layout::{BlockedRecord, ENTER_UNDER_WAY, LostRecord, RECORD_UNCOUNTED};
use sysbeam_stream::{Record, RecordBuilder, Records, header};
use sysbeam_text::Error;
use sysbeam_text::Failing;
use zerocopy::{FromBytes, IntoBytes};

use crate::loader::hooks::TaskWalk;
use crate::loader::loaded::{Loaded, set_up_maps, want_programs};
use crate::loader::mapped::{Ring, SharedStatus};

const COUNTS_PROGRAM: &str = "sysbeam_counts";
const BLOCKED_PROGRAM: &str = "sysbeam_blocked";
/// How often the last walk is repeated for a thread that was stopped while it counted.
const MOST_LAST_WALKS: usize = 2000;

pub fn prepare(object: &mut OpenObject, counting: Option<Counting>) -> Result<(), Error> {
    want_programs(object, &[COUNTS_PROGRAM, BLOCKED_PROGRAM], counting.is_some());
    want_programs(object, &["sysbeam_runtime"], counting.is_some_and(|it| it.runtime));
    set_up_maps(object, &["tallies", "counts_ring"], |map| map.set_autocreate(counting.is_some()))
}

/// Moves counts from the kernel to the spool, even when that is full: they are few.
pub struct CountsReader {
    ring: Ring,
    /// The ring's map.
    waker: OwnedFd,
    walk: TaskWalk,
    blocked_walk: TaskWalk,
    /// The first moment at which all the target was known to be traced.
    attached: Option<u64>,
    status: Arc<SharedStatus>,
    interval: Option<Duration>,
    last_walk: u64,
}

impl CountsReader {
    pub(crate) fn new(loaded: &Loaded, counting: Counting) -> Result<Option<CountsReader>, Error> {
        let walk_of = |program| TaskWalk::of(&loaded.hooks, program);
        let walks = walk_of(COUNTS_PROGRAM)?.zip(walk_of(BLOCKED_PROGRAM)?);
        let Some((walk, blocked_walk)) = walks else { return Ok(None) };
        let map = loaded.map("counts_ring")?;
        let ring = Ring::new(map.as_fd(), map.max_entries() as usize);
        let (ring, status) = (ring.failing_to("map the ring of counts")?, loaded.status.clone());
        let reader = CountsReader {
            ring,
            waker: map.as_fd().try_clone_to_owned().failing_to("keep a BPF map")?,
            walk,
            blocked_walk,
            attached: None,
            status,
            interval: counting.interval,
            last_walk: 0,
        };
        if counting.runtime {
            reader.walk_tasks()?;
        }
        Ok(Some(reader))
    }

    fn walk_tasks(&self) -> Result<Vec<u8>, Error> {
        self.walk.run().failing_to("walk the counts")
    }

    fn empty_ring(&mut self, spool: &Arc<Spool>) {
        let head = self.ring.head();
        while self.ring.tail() < head {
            let mut records = Vec::new();
            self.ring.read_until(head, &mut records);
            if records.is_empty() {
                // A program is still writing the next record.
                std::thread::sleep(Duration::from_micros(100));
            }
            spool.push_all(Records(&records).flatten());
        }
    }

    /// Fetches what the threads hold. Returns whether any held something, or was busy.
    fn collect(&mut self, spool: &Arc<Spool>) -> Result<bool, Error> {
        let records = self.walk_tasks()?;
        // The names that these counts refer to go first.
        self.empty_ring(spool);
        let has_counts = |bytes: &&[u8]| matches!(Record::parse(bytes), Ok(Record::Counts(_)));
        spool.push_all(Records(&records).flatten().filter(has_counts));
        Ok(!records.is_empty())
    }

    /// A record for each thread that is inside a call.
    fn list_blocked(&self, time: u64) -> Vec<u8> {
        let mut records = Vec::new();
        let written = self.blocked_walk.run().unwrap_or_else(|cause| {
            write_notice(&mut records, &format!("cannot list the blocked threads: {cause}"));
            Vec::new()
        });
        for mut record in Records(&written).flatten().flat_map(BlockedRecord::read_from_bytes) {
            if record.entry.flags & ENTER_UNDER_WAY != 0 {
                record.entry.header.time = self.attached.unwrap_or(time);
            }
            records.extend_from_slice(record.as_bytes());
        }
        records
    }

    /// Moves the counts that were sent, and at each interval all others too.
    pub fn poll(&mut self, spool: &Arc<Spool>, time: u64) {
        self.attached.get_or_insert(time);
        let waited = Duration::from_nanos(time - self.last_walk);
        if self.interval.is_some_and(|interval| waited >= interval) {
            self.last_walk = time;
            // What a failed walk leaves in the kernel comes with the next.
            let _ = self.collect(spool);
            self.end_counts(spool, self.list_blocked(time), time);
        }
        self.empty_ring(spool);
    }

    /// Moves all that is left. Counting has stopped, but the exit hook must still be attached.
    pub fn finish(&mut self, spool: &Arc<Spool>, time: u64) {
        // At once: a thread that makes another call forgets the one that it was in.
        let mut last = self.list_blocked(time);
        let mut outcome = Ok(true);
        for round in 0..MOST_LAST_WALKS {
            if !matches!(outcome, Ok(true)) {
                break;
            }
            std::thread::sleep(Duration::from_millis((round > 1).into()));
            outcome = self.collect(spool);
        }
        match outcome {
            Ok(false) => {}
            Ok(true) => write_notice(&mut last, "a thread kept its counts; the summary lacks them"),
            Err(error) => write_notice(&mut last, &format!("the summary is incomplete: {error}")),
        }
        self.end_counts(spool, last, time);
    }

    /// Sends `last`, and the record that says that all counts up to `time` have come.
    fn end_counts(&self, spool: &Arc<Spool>, mut last: Vec<u8>, time: u64) {
        let total = self.status.uncounted();
        RecordBuilder::new(
            &mut last,
            &LostRecord { header: header(RECORD_UNCOUNTED, time), total },
        );
        spool.push_all(Records(&last).flatten());
    }
}

impl AsFd for CountsReader {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.waker.as_fd()
    }
}
