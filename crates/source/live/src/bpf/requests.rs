//! Sets up the hooks for io_uring's requests, and ends those that are left in flight.

use std::os::fd::AsFd;

use libbpf_rs::{Map, MapCore, MapFlags, OpenObject};
use sysbeam_stream::layout::*;
use sysbeam_stream::{RecordBuilder, header};
use zerocopy::{FromBytes, IntoBytes};

use self::state::{RequestFacts, TRAIT_LOST, TRAIT_WANTED, Uring};
use super::hooks::Hook;
use super::log::BpfFailing;
use super::shared::{SKIPPED_OTHER, STAGE_SENT, TaskState};
use super::{Tracer, map_named, mapped};
use crate::Error;

#[allow(dead_code, reason = "much of it is only for the programs")]
mod state {
    include!(concat!(env!("OUT_DIR"), "/request_state.rs"));
}

const SUBMISSION_PROGRAMS: [&str; 2] = ["sysbeam_submit", "sysbeam_refused"];
const COMPLETION_PROGRAMS: [&str; 2] = ["sysbeam_done", "sysbeam_spilled"];
const MAPS: [&str; 4] = ["requests", "blank_request", "multishots", "urings"];

/// Leaves out the programs and their maps unless `is_wanted`.
pub fn prepare(object: &mut OpenObject, is_wanted: bool) -> Result<(), Error> {
    let names = [SUBMISSION_PROGRAMS, COMPLETION_PROGRAMS].concat();
    let programs = object.progs_mut().filter(|it| names.iter().any(|name| it.name() == *name));
    programs.for_each(|mut program| program.set_autoload(is_wanted));
    let mut maps = object.maps_mut().filter(|map| MAPS.iter().any(|name| map.name() == *name));
    maps.try_for_each(|mut map| map.set_autocreate(is_wanted)).bpf_failing_to("set up a BPF map")
}

fn value_of(map: &Map, key: &[u8]) -> Option<Vec<u8>> {
    map.lookup(key, MapFlags::ANY).ok()?
}

fn uring_at(urings: &Map, key: &[u8]) -> Option<Uring> {
    Uring::read_from_bytes(&value_of(urings, key)?).ok()
}

/// The wanted requests, by thread and in the order of their submission.
fn in_flight(requests: &Map) -> Vec<(RequestFacts, TaskState)> {
    let read = |key: Vec<u8>| {
        let value = value_of(requests, &key)?;
        let (facts, call) = RequestFacts::read_from_prefix(&value).ok()?;
        Some((facts, TaskState::read_from_bytes(call).ok()?))
    };
    let mut found: Vec<_> = requests.keys().filter_map(read).collect();
    found.retain(|(facts, _)| facts.traits & (TRAIT_WANTED | TRAIT_LOST) == TRAIT_WANTED);
    found.sort_by_key(|(_, call)| (call.tid, !call.sequence));
    found
}

/// Whether the request's ring has posted no completion unseen between its submission and the latest seen.
fn has_no_gap(urings: &Map, request: &RequestFacts) -> bool {
    let uring = uring_at(urings, request.uring.as_bytes());
    uring.is_some_and(|uring| request.serial > uring.completion_missed)
}

/// The submissions that were missed with no later one to show the gap.
fn last_missed(urings: &Map) -> u64 {
    let ahead = |uring: Uring| (uring.head_at_completion.wrapping_sub(uring.head) as i32).max(0);
    urings.keys().filter_map(|key| uring_at(urings, &key)).map(|uring| ahead(uring) as u64).sum()
}

impl Tracer {
    /// Ends each request that is still in flight: without a result, or as lost if it may have had one.
    pub(super) fn end_requests(&self, records: &mut Vec<u8>, time: u64) {
        let [requests, urings] = ["requests", "urings"].map(|name| map_named(&self.object, name));
        let (Ok(requests), Ok(urings)) = (requests, urings) else { return };
        self.status.add_lost(last_missed(&urings));
        // A ring's last completion leaves no gap if it is missed.
        let hooks = COMPLETION_PROGRAMS.iter().filter_map(|name| Hook::named(&self.hooks, name));
        let misses: u64 = hooks.map(|hook| mapped::skipped_runs(hook.as_fd())).sum();
        let saw_all = misses + self.status.dropped_runs(SKIPPED_OTHER) == 0;
        for (facts, TaskState { pid, tid, stage, .. }) in in_flight(&requests) {
            let is_known = saw_all && has_no_gap(&urings, &facts);
            self.status.add_lost((!is_known).into());
            if stage != STAGE_SENT {
                continue;
            }
            let header = Header { pid, tid, ..header(RECORD_COMPLETION, time) };
            let flags = if is_known { EXIT_NO_RESULT } else { COMPLETION_LOST };
            let completion = CompletionRecord { header, id: facts.id, result: 0, flags };
            let mut record = RecordBuilder::new(records, &completion);
            if facts.last_completed != 0 {
                record.payload(PAYLOAD_SINCE, 0, facts.last_completed, &[]);
            }
        }
    }
}
