//! Patterns that waste time, with their cost.

use sysbeam_abi::Flow;
use sysbeam_text::harmless;

use crate::finding::{Finding, FindingKind, Rank};
use crate::phrases::{self, count};
use crate::study::Study;
use crate::study::waste::{Pattern, Waste};

const MOST_FINDINGS: usize = 3;
/// The time from one call to the next, on average.
const OFTEN: u64 = 10 * phrases::MILLISECOND;

fn finding(study: &Study, Waste { process, pattern, name, tally }: &Waste) -> Finding {
    let (name, times) = (harmless(name), count(tally.calls, "time"));
    let each = || count(tally.bytes / tally.calls.max(1), "byte");
    let what = match pattern {
        Pattern::Tiny(Flow::Read) => {
            format!("read from {name} {times}, {} at a time on average", each())
        }
        Pattern::Tiny(Flow::Written) => {
            format!("wrote to {name} {times}, {} at a time on average", each())
        }
        Pattern::Syncs(writes) => format!("synced {name} {times} for {}", count(*writes, "write")),
        Pattern::Reopening => format!("opened {name} {times}"),
        Pattern::Polling => format!("polled more than {times} in vain, without sleeping"),
    };
    let text = format!(
        "{} {what}; those calls took {}",
        study.processes[*process].who(),
        phrases::time(tally.time)
    );
    let more =
        if *pattern == Pattern::Polling { "trace -s" } else { "trace -s --summary-mode file" };
    Finding::new(FindingKind::Slow, Rank::Waste, text, more).with_calls(tally.sample.as_deref())
}

pub fn findings(study: &Study) -> Vec<Finding> {
    // In a long trace, what is done now and then adds up to the same counts.
    let is_dense =
        |calls: u64| calls >= study.calls / 50 && study.duration() / calls.max(1) <= OFTEN;
    let matters = |it: &&Waste| it.tally.time >= study.duration() / 100 || is_dense(it.tally.calls);
    let mut wastes = Vec::from_iter(study.wastes.iter().filter(matters));
    wastes.sort_by_key(|waste| std::cmp::Reverse(waste.tally.time));
    let of_waste = |waste: &Waste| {
        let is_large = waste.tally.time >= study.duration() / 10;
        Finding { rank: if is_large { Rank::Waste } else { Rank::Trifle }, ..finding(study, waste) }
    };
    wastes.into_iter().take(MOST_FINDINGS).map(of_waste).collect()
}
