//! Sets up the hooks for io_uring's requests, and ends those that are left in flight.

use std::os::fd::AsFd;

use libbpf_rs::OpenObject;
use sysbeam_stream::layout::*;
use sysbeam_stream::{RecordBuilder, header};
use zerocopy::{FromBytes, IntoBytes};

use self::state::{RequestFacts, TRAIT_LOST, TRAIT_WANTED, Uring};
use crate::Error;
use crate::layout::{SKIPPED_OTHER, STAGE_SENT, TaskState};
use crate::loader::hooks::Hook;
use crate::loader::loaded::{Loaded, set_up_maps, want_programs};
use crate::loader::mapped;

#[allow(dead_code, reason = "much of it is only for the programs")]
mod state {
    include!(concat!(env!("OUT_DIR"), "/request_state.rs"));
}

const SUBMISSION_PROGRAMS: [&str; 2] = ["sysbeam_submit", "sysbeam_refused"];
const COMPLETION_PROGRAMS: [&str; 2] = ["sysbeam_done", "sysbeam_spilled"];
const MAPS: [&str; 4] = ["requests", "blank_request", "multishots", "urings"];

/// Leaves out the programs and their maps unless `is_wanted`.
pub fn prepare(object: &mut OpenObject, is_wanted: bool) -> Result<(), Error> {
    want_programs(object, &[SUBMISSION_PROGRAMS, COMPLETION_PROGRAMS].concat(), is_wanted);
    set_up_maps(object, &MAPS, |map| map.set_autocreate(is_wanted))
}

/// The wanted requests, by thread and in the order of their submission.
fn in_flight(loaded: &Loaded) -> Vec<(RequestFacts, TaskState)> {
    let read = |(_, value): (Vec<u8>, Vec<u8>)| {
        let (facts, call) = RequestFacts::read_from_prefix(&value).ok()?;
        Some((facts, TaskState::read_from_bytes(call).ok()?))
    };
    let mut found: Vec<_> = loaded.entries("requests").into_iter().filter_map(read).collect();
    found.retain(|(facts, _)| facts.traits & (TRAIT_WANTED | TRAIT_LOST) == TRAIT_WANTED);
    found.sort_by_key(|(_, call)| (call.tid, !call.sequence));
    found
}

/// Whether the request's ring has posted no completion unseen between its submission and the latest seen.
fn has_no_gap(loaded: &Loaded, request: &RequestFacts) -> bool {
    let uring = loaded
        .get("urings", request.uring.as_bytes())
        .and_then(|it| Uring::read_from_bytes(&it).ok());
    uring.is_some_and(|uring| request.serial > uring.completion_missed)
}

/// The submissions that were missed with no later one to show the gap.
fn last_missed(loaded: &Loaded) -> u64 {
    let ahead = |uring: Uring| (uring.head_at_completion.wrapping_sub(uring.head) as i32).max(0);
    let urings = loaded.entries("urings");
    urings
        .iter()
        .filter_map(|(_, it)| Uring::read_from_bytes(it).ok())
        .map(|uring| ahead(uring) as u64)
        .sum()
}

/// Ends each request that is still in flight: without a result, or as lost if it may have had one.
pub fn end_requests(loaded: &Loaded, records: &mut Vec<u8>, time: u64) {
    loaded.status.add_lost(last_missed(loaded));
    // A ring's last completion leaves no gap if it is missed.
    let hooks = COMPLETION_PROGRAMS.iter().filter_map(|name| Hook::named(&loaded.hooks, name));
    let misses: u64 = hooks.map(|hook| mapped::skipped_runs(hook.as_fd())).sum();
    let saw_all = misses + loaded.status.dropped_runs(SKIPPED_OTHER) == 0;
    for (facts, TaskState { pid, tid, stage, .. }) in in_flight(loaded) {
        let is_known = saw_all && has_no_gap(loaded, &facts);
        loaded.status.add_lost((!is_known).into());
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
