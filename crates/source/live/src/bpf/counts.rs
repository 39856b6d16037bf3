//! Sets up the kernel's filters and counts, and fetches the counts.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use libbpf_rs::OpenObject;
use sysbeam_plan::Sieve;
use sysbeam_plan::layout::{SIEVE_COUNTS, SIEVE_FILTERS, SIEVE_RUNTIME};
use sysbeam_stream::layout::{Header, LostRecord, RECORD_UNCOUNTED};
use sysbeam_stream::{Record, RecordBuilder, Records, header};
use zerocopy::{FromBytes, IntoBytes};

use super::hooks::TaskWalk;
use super::log::BpfFailing;
use super::{Ring, SharedStatus, Tracer, map_named, mapped};
use crate::Error;
use crate::Failing;
use crate::spool::Spool;
use crate::start::write_notice;

const COUNTS_PROGRAM: &str = "sysbeam_counts";
const RUNTIME_PROGRAM: &str = "sysbeam_runtime";
/// How often the last walk is repeated for a thread that was stopped while it counted.
const MOST_LAST_WALKS: usize = 2000;

/// Leaves out the maps and programs that the sieve has no use for.
pub fn prepare(object: &mut OpenObject, sieve: &Sieve) -> Result<(), Error> {
    let flags = sieve.flags();
    for mut map in object.maps_mut() {
        match map.name().to_str().unwrap_or_default() {
            ".rodata.sieve" => map.set_initial_value(flags.as_bytes()),
            "rules" => map.set_autocreate(sieve.has_rules()),
            "call_tests" => map.set_autocreate(flags & SIEVE_FILTERS != 0),
            "tallies" | "counts_ring" => map.set_autocreate(flags & SIEVE_COUNTS != 0),
            _ => Ok(()),
        }
        .bpf_failing_to("set up a BPF map")?;
    }
    for mut program in object.progs_mut() {
        match program.name().to_str().unwrap_or_default() {
            COUNTS_PROGRAM => program.set_autoload(flags & SIEVE_COUNTS != 0),
            RUNTIME_PROGRAM => program.set_autoload(flags & SIEVE_RUNTIME != 0),
            _ => {}
        }
    }
    Ok(())
}

impl Tracer {
    /// Lets the delay count from the `Start` that `records` begin with.
    pub fn set_delay(&self, records: &[u8], delay: Duration) {
        let start = Header::read_from_prefix(records).map_or(0, |(header, _)| header.time);
        self.status.delay_until(start.saturating_add(delay.as_nanos() as u64));
    }

    /// Hands the sieve to the kernel. Returns the reader of the counts, if there will be any.
    pub fn set_sieve(&self, sieve: &Sieve) -> Result<Option<CountsReader>, Error> {
        let fill = |name, bytes: &[u8]| {
            mapped::fill_array(map_named(&self.object, name)?.as_fd(), bytes)
                .failing_to("hand over the filter")
        };
        if sieve.has_rules() {
            fill("rules", sieve.rules().as_bytes())?;
        }
        if let Some(tests) = &sieve.tests {
            fill("call_tests", tests.tests.as_bytes())?;
        }
        let walk = TaskWalk::of(&self.hooks, COUNTS_PROGRAM)?;
        let (Some(counting), Some(walk)) = (sieve.counting, walk) else { return Ok(None) };
        let map = map_named(&self.object, "counts_ring")?;
        let size = libbpf_rs::MapCore::max_entries(&map) as usize;
        let reader = CountsReader {
            ring: Ring::new(map.as_fd(), size).failing_to("map the ring of counts")?,
            walk,
            status: self.status.clone(),
            interval: counting.interval,
            last_walk: 0,
        };
        if counting.runtime {
            reader.walk_tasks()?;
        }
        Ok(Some(reader))
    }
}

/// Moves counts from the kernel to the spool, even when that is full: they are few.
pub struct CountsReader {
    ring: Ring,
    walk: TaskWalk,
    status: Arc<SharedStatus>,
    interval: Option<Duration>,
    last_walk: u64,
}

impl CountsReader {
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

    /// Moves the counts that were sent, and at each interval all others too.
    pub fn poll(&mut self, spool: &Arc<Spool>, time: u64) {
        let waited = Duration::from_nanos(time - self.last_walk);
        if self.interval.is_some_and(|interval| waited >= interval) {
            self.last_walk = time;
            // What a failed walk leaves in the kernel comes with the next.
            let _ = self.collect(spool);
            self.end_counts(spool, Vec::new(), time);
        }
        self.empty_ring(spool);
    }

    /// Moves all that is left. Counting has stopped, but the exit hook must still be attached.
    pub fn finish(&mut self, spool: &Arc<Spool>, time: u64) {
        let mut outcome = Ok(true);
        for round in 0..MOST_LAST_WALKS {
            if !matches!(outcome, Ok(true)) {
                break;
            }
            std::thread::sleep(Duration::from_millis((round > 1).into()));
            outcome = self.collect(spool);
        }
        let mut last = Vec::new();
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
        self.ring.as_fd()
    }
}
