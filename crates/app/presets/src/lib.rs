//! The capture plans of the default options, compiled when sysbeam is built. Parsing the
//! descriptions of every ABI and compiling them would be a fifth of the work of starting.

mod usual;

use sysbeam_abi::Abi;
use sysbeam_plan::layout::{CALLS_PER_ABI, CallPlan};
use sysbeam_plan::{Capture, Plan, Selection};
use zerocopy::FromBytes;

use self::usual::USUAL;

static COMPILED: [&[u8]; USUAL.len()] = [
    include_bytes!(concat!(env!("OUT_DIR"), "/0.plan")),
    include_bytes!(concat!(env!("OUT_DIR"), "/1.plan")),
    include_bytes!(concat!(env!("OUT_DIR"), "/2.plan")),
];

fn read_all<T: FromBytes>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks(size_of::<T>()).filter_map(|bytes| T::read_from_bytes(bytes).ok()).collect()
}

fn of_all_calls(capture: Capture) -> Option<Plan> {
    let bytes = COMPILED[USUAL.iter().position(|usual| *usual == capture)?];
    let (calls, steps) =
        bytes.split_at_checked(Abi::HOST.len() * CALLS_PER_ABI * size_of::<CallPlan>())?;
    Some(Plan { calls: read_all(calls), steps: read_all(steps) })
}

/// What [`Plan::compile`] gives, without the work if the options are the usual ones.
pub fn plan(selection: &Selection, capture: Capture) -> Plan {
    let preset = (*selection == Selection::all()).then(|| of_all_calls(capture)).flatten();
    preset.unwrap_or_else(|| Plan::compile(selection, capture))
}

#[cfg(test)]
mod tests {
    use zerocopy::IntoBytes;

    use super::*;

    #[test]
    fn each_preset_is_what_would_be_compiled() {
        for capture in USUAL {
            let preset = of_all_calls(capture).unwrap();
            let compiled = Plan::compile(&Selection::all(), capture);
            assert!(preset.calls.as_bytes() == compiled.calls.as_bytes(), "{capture:?}");
            assert!(preset.steps.as_bytes() == compiled.steps.as_bytes(), "{capture:?}");
        }
    }
}
