//! Walks over all tasks now and then, for what no hook will come to report. See `census.h`.

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use libbpf_rs::OpenObject;
use sysbeam_stream::layout::RECORD_DESERTED;
use sysbeam_stream::{RecordBuilder, header};
use sysbeam_text::Error;
use zerocopy::FromBytes;

use crate::layout::{CONFIG_DEFERS_ENTRIES, CONFIG_MAY_SKIP, Config, Status};
use crate::loader::hooks::TaskWalk;
use crate::loader::loaded::{Loaded, want_programs};
use crate::loader::mapped::SharedStatus;
use sysbeam_host::spool::Spool;
use sysbeam_host::start::now;

const PROGRAM: &str = "sysbeam_census";

const MILLISECOND: u64 = 1_000_000;
/// Also how long a call must have waited: no sink shows one as blocked any sooner.
const LEAST_INTERVAL: u64 = 100 * MILLISECOND;
/// On a machine with many tasks, walks take at most one part in so many of the time.
const PARTS: u64 = 100;
/// How long the hook at the freeing of a task is waited for, once no task is found alive.
const PATIENCE: u64 = 2000 * MILLISECOND;

pub struct Census {
    walk: TaskWalk,
    status: Arc<SharedStatus>,
    /// Nanoseconds after which a call's deferred entry is fetched.
    overdue_after: Option<u64>,
    next_walk: u64,
    deserted_since: Option<u64>,
}

/// The records in what the program wrote. Each follows its size, and a size of 0 takes one back.
fn entries_in(mut written: &[u8]) -> Vec<&[u8]> {
    let mut entries = Vec::new();
    while let Ok((size, rest)) = u64::read_from_prefix(written)
        && let Some((entry, rest)) = rest.split_at_checked(size as usize)
    {
        written = rest;
        if entry.is_empty() {
            entries.pop();
        } else {
            entries.push(entry);
        }
    }
    entries
}

pub fn prepare(object: &mut OpenObject, config: &Config) {
    want_programs(
        object,
        &[PROGRAM],
        config.flags & (CONFIG_MAY_SKIP | CONFIG_DEFERS_ENTRIES) != 0,
    );
}

impl Census {
    pub(crate) fn new(
        loaded: &Loaded,
        overdue_after: Option<Duration>,
    ) -> Result<Option<Census>, Error> {
        let overdue_after = overdue_after.map(|time| time.as_nanos() as u64);
        let (walk, status) = (TaskWalk::of(&loaded.hooks, PROGRAM)?, loaded.status.clone());
        Ok(walk.map(|walk| Census {
            walk,
            status,
            overdue_after,
            next_walk: 0,
            deserted_since: None,
        }))
    }

    /// All that was sent before `drained` must be in the spool, and nothing may be moved there
    /// meanwhile. Then an entry comes after its thread's earlier calls, and before its own exit.
    fn take(&self, spool: &Arc<Spool>, drained: u64, least_wait: u64) -> Option<u64> {
        let before = self.overdue_after.map(|wait| drained.saturating_sub(wait.max(least_wait)));
        self.status.word(offset_of!(Status, overdue_before)).store(before.unwrap_or(0), SeqCst);
        let written = self.walk.run();
        let alive = self.status.word(offset_of!(Status, found_alive)).swap(0, SeqCst);
        spool.push_all(entries_in(written.as_ref().ok()?));
        Some(alive)
    }

    /// Walks if it is time to. A task can die unseen only if `has_seen_skips`.
    pub fn poll(&mut self, spool: &Arc<Spool>, drained: u64, has_seen_skips: bool) {
        if drained < self.next_walk || !has_seen_skips && self.overdue_after.is_none() {
            return;
        }
        let began = now();
        let alive = self.take(spool, drained, LEAST_INTERVAL);
        self.next_walk = began + LEAST_INTERVAL.max((now() - began) * PARTS);
        self.deserted_since = self.deserted_since.or(Some(began)).filter(|_| alive == Some(0));
        // One walk can overlook a task that is born during it. So many in a row cannot.
        if self.deserted_since.is_some_and(|since| began - since >= PATIENCE)
            && let unburied @ 1.. = self.status.live_tasks().swap(0, SeqCst)
        {
            self.status.add_uncertain(unburied);
            let mut record = Vec::new();
            RecordBuilder::new(&mut record, &header(RECORD_DESERTED, began));
            spool.push_all([&record[..]]);
        }
    }

    /// Fetches the entries of the calls that outlast the trace, which ended at `time`.
    pub fn finish(&self, spool: &Arc<Spool>, time: u64) {
        if self.overdue_after.is_some() {
            self.take(spool, time, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::IntoBytes;

    #[test]
    fn an_entry_that_its_thread_took_meanwhile_is_left_out() {
        let written = [8, 1, 16, 2, 2, 0, 8, 3_u64];
        assert_eq!(super::entries_in(written.as_bytes()), [1_u64.as_bytes(), 3_u64.as_bytes()]);
    }
}
