//! Why slow: the kernel function that a call waited in, and a cgroup's CPU limit.

use std::cell::OnceCell;
use std::fs;

use rustc_hash::FxHashMap;
use sysbeam_bpf::causes::evidence::EVIDENCE_WAIT_PLACE;
use sysbeam_stream::Cause;
use sysbeam_stream::layout::{CAUSE_LIMIT, PAYLOAD_WAITED_IN, Waits};
use sysbeam_symbols::KernelSymbols;

use super::case::{Case, Finder, Findings};

#[derive(Default)]
pub struct WaitFinder {
    symbols: OnceCell<KernelSymbols>,
    /// By address. There are only so many places to sleep in.
    names: FxHashMap<u64, Option<String>>,
}

/// Without the ending that a compiler gives to its copy of a function, such as `.isra.0`.
fn source_name(symbol: &str) -> &str {
    symbol.split('.').next().unwrap_or(symbol)
}

fn throttling(waits: Waits) -> Option<Cause> {
    let parts = [(waits.throttled, "in the call"), (waits.throttled_before, "before the call")];
    let parts = parts.iter().filter(|(time, _)| *time > 0);
    let parts =
        Vec::from_iter(parts.map(|(time, when)| format!("{:.3} ms {when}", *time as f64 / 1e6)));
    let text = || format!("throttled by a cgroup's CPU limit for {}", parts.join(" and "));
    (!parts.is_empty()).then(|| Cause::certain(CAUSE_LIMIT, text()))
}

impl WaitFinder {
    fn function_at(&mut self, address: u64) -> Option<&str> {
        let look_up = || {
            let symbols = self.symbols.get_or_init(|| KernelSymbols::running().unwrap_or_default());
            // It is a return address, which may lie just past the function.
            let (symbol, _) = symbols.find(address.wrapping_sub(1))?;
            Some(source_name(symbol.name).to_owned())
        };
        self.names.entry(address).or_insert_with(look_up).as_deref()
    }
}

impl Finder for WaitFinder {
    fn at_exit(&mut self, case: &Case, findings: &mut Findings) {
        let place = { case.evidence.0 }.find(|(head, _)| head.kind == EVIDENCE_WAIT_PLACE);
        if let Some(name) = place.and_then(|(head, _)| self.function_at(head.key)) {
            findings.add(PAYLOAD_WAITED_IN, 0, name.as_bytes());
        }
        findings.blame(|| throttling(case.evidence.waits()?));
    }

    fn while_blocked(&mut self, case: &Case, findings: &mut Findings) {
        let path = format!("/proc/{}/wchan", case.call.task.tid);
        let symbol = fs::read_to_string(path).unwrap_or_default();
        // With ptrace the thread may be stopped for sysbeam itself, at either end of the call.
        let is_ours = !case.has_hooks && symbol.starts_with("ptrace_stop");
        if !matches!(symbol.as_str(), "" | "0") && !is_ours {
            findings.add(PAYLOAD_WAITED_IN, 0, source_name(&symbol).as_bytes());
        }
    }
}
