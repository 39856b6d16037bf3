//! From what the study has kept to findings. Each module answers one question.

mod ending;
mod failures;
mod leaks;
mod stuck;
pub mod time;
mod waste;

pub use self::stuck::what_threads_await;
use crate::finding::Finding;
use crate::study::Study;

/// The most important first.
pub fn findings(study: &Study) -> Vec<Finding> {
    let failed = ending::line_of_failures(study);
    let (mut findings, told) = ending::findings(study, &failed);
    findings.extend(failures::findings(study, &told));
    findings.extend(stuck::findings(study, &failed));
    findings.extend(leaks::findings(study));
    findings.extend(waste::findings(study));
    findings.extend(time::findings(study));
    findings.sort_by_key(|finding| finding.rank);
    findings
}
