//! How a run differs from a good one.
//!
//! A run is taken as a set of facts: that a program did something to something, and how that went.
//! So ids, addresses, times and the order of threads play no part.

mod facts;

pub use self::facts::COMPARED_BYTES;
use rustc_hash::FxHashMap;

pub use self::facts::Facts;
use self::facts::{Area, DONE, Deed, Outcome};
use crate::finding::{Finding, FindingKind, Rank};
use crate::phrases::{self, MILLISECOND};
use crate::study::Study;

const SHOWN: usize = 4;
const NOTICEABLE: u64 = 100 * MILLISECOND;

struct Difference<'a> {
    deed: &'a Deed,
    /// None if only the good run has the deed.
    outcome: Option<&'a Outcome>,
    good: &'a [Outcome],
    time: u64,
}

impl Difference<'_> {
    fn text(&self) -> String {
        let Deed { program, what, .. } = self.deed;
        let what = phrases::shortened(what.clone(), 200);
        let deed = if program.is_empty() { what } else { format!("{program}: {what}") };
        let told = |outcome: &Outcome| {
            if outcome.text == DONE { String::new() } else { format!(" ({})", outcome.text) }
        };
        let good = phrases::list(self.good.iter().map(|it| it.text.clone()), SHOWN);
        match (self.outcome, self.good) {
            (None, good) => format!(
                "{deed}{}, only in the good run",
                good.first().map(told).unwrap_or_default()
            ),
            (Some(outcome), []) => format!("{deed}{}, only in this run", told(outcome)),
            (Some(outcome), _) if self.deed.what == "end" => {
                format!("{program} {}; in the good run it {good}", outcome.text)
            }
            (Some(outcome), _) if outcome.text == good => {
                format!("{deed}: other content than in the good run")
            }
            (Some(outcome), _) => format!("{deed}: {}; in the good run: {good}", outcome.text),
        }
    }
}

fn differences<'a>(good: &'a Facts, bad: &'a Facts) -> (Vec<Difference<'a>>, Vec<Difference<'a>>) {
    let mut new = Vec::new();
    for (deed, outcomes) in &bad.deeds {
        let known = good.deeds.get(deed).map_or(&[][..], |all| all);
        let outcome =
            outcomes.iter().find(|it| !known.iter().any(|known| known.is(&it.text, &it.data)));
        // That a file is read follows from its opening, and a program's end from its running.
        let is_implied = known.is_empty()
            && (deed.what.starts_with("read ")
                || deed.what == "end" && outcome.is_some_and(|it| it.text.ends_with(" 0")));
        if let Some(outcome) = outcome.filter(|_| !(is_implied || known.is_empty() && good.is_full))
        {
            new.push(Difference { deed, outcome: Some(outcome), good: known, time: outcome.time });
        }
    }
    let is_missing = |deed: &Deed| {
        !bad.is_full
            && !bad.deeds.contains_key(deed)
            && deed.area != Area::Results
            && !deed.what.starts_with("read ")
    };
    let missing = good.deeds.iter().filter(|(deed, _)| is_missing(deed));
    let mut missing = Vec::from_iter(missing.map(|(deed, good)| Difference {
        deed,
        outcome: None,
        good,
        time: good.first().map_or(0, |it| it.time),
    }));
    [&mut new, &mut missing].into_iter().for_each(|all| all.sort_by_key(|it| (it.time, it.deed)));
    (new, missing)
}

fn of_time(good: &Study, bad: &Study) -> Option<Finding> {
    let (before, now) = (good.duration(), bad.duration());
    let least = if now > before { NOTICEABLE } else { phrases::SECOND };
    if now.abs_diff(before) < least.max(before.min(now) / 2) {
        return None;
    }
    let text =
        format!("time: {}, against {} in the good run", phrases::time(now), phrases::time(before));
    let mut finding = Finding::new(FindingKind::Differs, Rank::End, text, "explain --show waits");
    let earlier = FxHashMap::from_iter(crate::rules::time::uses_of_time(good));
    for (what, time) in crate::rules::time::uses_of_time(bad) {
        let before_this = earlier.get(&what).copied().unwrap_or(0);
        if now > before && time.saturating_sub(before_this) >= (now - before) / 5 {
            finding.details.push(format!(
                "{what}: {}, against {}",
                phrases::time(time),
                phrases::time(before_this)
            ));
        }
    }
    Some(finding)
}

/// None unless the study was made against a good one.
pub fn findings(study: &Study) -> Option<Vec<Finding>> {
    let facts = study.facts.as_ref()?;
    let good = facts.good.as_deref()?;
    let (new, missing) = differences(good.facts.as_ref()?, facts);
    let mut all = Vec::from_iter(new.into_iter().chain(missing));
    let finding = |text, more| Finding::new(FindingKind::Differs, Rank::End, text, more);
    let evidence = |it: &Difference| it.outcome.and_then(|it| it.evidence.clone());
    let mut findings = Vec::new();
    // That the two commands are spelled differently is no news to whoever ran them.
    let launch = study.launch.as_ref().map_or(0, |(time, _)| *time);
    let first = all.iter().position(|it| it.deed.area != Area::Programs || it.time != launch);
    if let Some(first) = first.map(|place| all.remove(place)) {
        let when = first
            .outcome
            .map(|_| format!(" at {}", phrases::time(study.session.since_start(first.time))));
        let text = format!("the runs first part{}: {}", when.unwrap_or_default(), first.text());
        findings
            .push(Finding { evidence: Vec::from_iter(evidence(&first)), ..finding(text, "trace") });
    }
    let areas = [
        (Area::Results, "results", "trace --failure"),
        (Area::Programs, "programs run", "explain --show tree"),
        (Area::Files, "files", "explain --show files"),
        (Area::Peers, "peers", "explain --show network"),
    ];
    for (area, name, more) in areas {
        let mut own = Vec::from_iter(all.iter().filter(|it| it.deed.area == area));
        // The same deed with another outcome says more than a deed of one run alone.
        own.sort_by_key(|it| it.outcome.is_none() || it.good.is_empty());
        if !own.is_empty() {
            let mut finding =
                finding(format!("{name}: {}", phrases::count(own.len(), "difference")), more);
            finding.details.extend(own.iter().take(SHOWN).map(|it| it.text()));
            finding.evidence.extend(own.iter().take(SHOWN).filter_map(|it| evidence(it)));
            findings.push(finding);
        }
    }
    findings.extend(of_time(good, study));
    Some(findings)
}

/// What limits the comparison.
pub fn notes(study: &Study) -> Vec<String> {
    let Some((facts, good)) = study.facts.as_ref().and_then(|it| Some((it, it.good.as_deref()?)))
    else {
        return Vec::new();
    };
    let is_full = facts.is_full || good.facts.as_ref().is_some_and(|it| it.is_full);
    let has_holes = good.is_narrowed
        || good.end.is_none_or(|end| end.is_cut || end.lost > 0 || end.skipped_runs > 0);
    let notes = [
        (is_full, "the runs are too large to be compared to their ends"),
        (has_holes, "the good run's recording lacks events, which may show as differences"),
    ];
    notes.into_iter().filter(|it| it.0).map(|it| it.1.into()).collect()
}
