//! What is captured for `explain`, live or with `trace record --for-explain`.

use sysbeam_abi::Call;
use sysbeam_bpf::events::Stacks;
use sysbeam_explain::WORDS_LIMIT;
use sysbeam_plan::{Capture, Plan, Search, Selection};

use crate::cli::output::DEFAULT_STRING_LIMIT;
use crate::config::Planner;

/// Enough for the name in nearly any DNS query.
const DATAGRAM_LIMIT: u64 = 128;

/// Captures what a trace does, and more of the calls that carry messages and DNS queries.
pub struct WithWords(pub sysbeam_plan::Naming);

pub const STACKS: Stacks = Stacks::WHERE_NEEDED;

impl Planner for WithWords {
    fn capture_limit(&self) -> u64 {
        WORDS_LIMIT
    }

    fn plan(&self, selection: &Selection, searches: &[Search]) -> Plan {
        let limit = |call: &Call| match call.name {
            "write" | "writev" => WORDS_LIMIT,
            "sendto" | "send" | "sendmmsg" => DATAGRAM_LIMIT,
            _ => DEFAULT_STRING_LIMIT,
        };
        let capture = |call: &Call| Capture { limit: limit(call), verbose: false, naming: self.0 };
        Plan::compile_each(selection, |_, call| Some(capture(call)), searches)
    }
}
