//! The hooks at the entry and the exit of system calls, which carry out the plan.

pub mod cold;

use libbpf_rs::OpenObject;
use sysbeam_plan::Plan;
use sysbeam_stream::layout::{EndLostRecord, Header, RECORD_END_LOST};
use sysbeam_stream::{RecordBuilder, header};
use sysbeam_text::Error;
use zerocopy::{FromBytes, IntoBytes};

use crate::loader::loaded::{Loaded, want_programs};
use crate::loader::settings::Settings;
use crate::loader::sites::{ENTRY_PROGRAM, EXIT_PROGRAM};

pub fn prepare(object: &mut OpenObject, settings: &Settings) {
    want_programs(object, &[ENTRY_PROGRAM, EXIT_PROGRAM], !settings.events.without_calls);
    want_programs(object, &["sysbeam_switch"], settings.measures_cpu_time);
}

pub fn set_plan(loaded: &Loaded, plan: &Plan) -> Result<(), Error> {
    loaded.fill("calls", plan.calls.as_bytes())?;
    loaded.fill("steps", plan.steps.as_bytes())
}

/// Tells the decoder of each thread whose last call's end was lost, so that it does not show as unfinished.
pub fn write_lost_ends(loaded: &Loaded, records: &mut Vec<u8>, time: u64) {
    for (tid, sequence) in loaded.entries("lost_ends") {
        if let [Some(tid), Some(sequence)] =
            [tid, sequence].map(|it| u32::read_from_bytes(&it).ok())
        {
            let header = Header { tid, ..header(RECORD_END_LOST, time) };
            RecordBuilder::new(records, &EndLostRecord { header, sequence, reserved: 0 });
        }
    }
}
