//! Sets up the hooks for io_uring's requests, and ends those that are left in flight.

use libbpf_rs::{MapCore, MapFlags, OpenObject};
use sysbeam_stream::layout::{CompletionRecord, EXIT_NO_RESULT, Header, RECORD_COMPLETION};
use sysbeam_stream::{RecordBuilder, header};
use zerocopy::FromBytes;

use super::log::BpfFailing;
use super::shared::{STAGE_SENT, TaskState};
use super::{Tracer, map_named};
use crate::Error;

const PROGRAMS: [&str; 3] = ["sysbeam_submit", "sysbeam_refused", "sysbeam_done"];
const MAP: &str = "requests";

/// Leaves out the programs and their map unless `is_wanted`.
pub fn prepare(object: &mut OpenObject, is_wanted: bool) -> Result<(), Error> {
    let programs = object.progs_mut().filter(|it| PROGRAMS.iter().any(|name| it.name() == *name));
    programs.for_each(|mut program| program.set_autoload(is_wanted));
    let mut maps = object.maps_mut().filter(|map| map.name() == MAP);
    maps.try_for_each(|mut map| map.set_autocreate(is_wanted)).bpf_failing_to("set up a BPF map")
}

impl Tracer {
    /// Appends a completion without a result for each request that is still in flight.
    pub(super) fn end_requests(&self, records: &mut Vec<u8>, time: u64) {
        let Ok(requests) = map_named(&self.object, MAP) else { return };
        let states = requests.keys().filter_map(|key| {
            TaskState::read_from_bytes(&requests.lookup(&key, MapFlags::ANY).ok()??).ok()
        });
        let mut states: Vec<_> = states.filter(|state| state.stage == STAGE_SENT).collect();
        states.sort_by_key(|state| (state.tid, !state.sequence));
        for TaskState { pid, tid, request_id: id, .. } in states {
            let header = Header { pid, tid, ..header(RECORD_COMPLETION, time) };
            let flags = EXIT_NO_RESULT;
            RecordBuilder::new(records, &CompletionRecord { header, id, result: 0, flags });
        }
    }
}
