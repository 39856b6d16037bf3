//! Descriptors that keep growing.

use crate::finding::{Finding, FindingKind, Rank};
use crate::phrases;
use crate::study::Study;
use crate::study::leaks::Leak;

fn finding(study: &Study, leak: &Leak) -> Finding {
    let (who, count) = (study.processes[leak.process].who(), phrases::number(leak.count as u64));
    let what = match leak.what.starts_with('/') || leak.what.contains("inode:") {
        true => format!("{} {count} times", leak.what),
        false => format!("{count} {}", leak.what),
    };
    let span = phrases::time(leak.last_time.saturating_sub(leak.first_time));
    let mut text = format!("{who} opened {what} in {span}, and left them open");
    let mut rank = Rank::Leak;
    if leak.refused.is_some() {
        (text, rank) = (text + " until it had no descriptor left", Rank::Exhaustion);
    }
    let mut finding = Finding::new(FindingKind::Leak, rank, text, "explain --show leaks");
    if leak.closed_by_peer > 0 {
        finding.details.push(format!(
            "the peer has closed {} of them",
            phrases::number(leak.closed_by_peer as u64)
        ));
    }
    finding.with_calls(leak.sample.iter().chain(&leak.refused))
}

pub fn findings(study: &Study) -> Vec<Finding> {
    let mut leaks = Vec::from_iter(study.leaks.iter().filter(|leak| leak.is_suspect));
    leaks.sort_by_key(|leak| std::cmp::Reverse((leak.refused.is_some(), leak.count)));
    // The workers of one server have one leak.
    let mut seen = rustc_hash::FxHashSet::default();
    leaks.retain(|leak| seen.insert((&study.processes[leak.process].name, &leak.what)));
    leaks.into_iter().map(|leak| finding(study, leak)).collect()
}
