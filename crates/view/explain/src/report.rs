//! The findings on one screen, or as JSON.

use std::io::Write;

use sysbeam_decode::Ending;
use sysbeam_output::structured::{Piece, Tree};

use crate::finding::{Evidence, Finding, FindingKind};
use crate::phrases::{self, count};
use crate::study::Study;
use crate::{compare, rules};

/// Findings are shown in full until so many lines are used, and then by their sentences.
const SCREEN: usize = 22;
const MOST_FINDINGS: usize = 8;
const LONGEST_TITLE: usize = 80;

pub struct Report<'a> {
    study: &'a Study,
    summary: String,
    findings: Vec<Finding>,
    /// The words that name the trace's target on a command line.
    target: &'a str,
}

/// What the reader must know of the trace itself.
pub fn notes(study: &Study) -> Vec<String> {
    let mut notes = Vec::from_iter(study.end.as_ref().and_then(sysbeam_output::loss_warning));
    let others = [
        (study.end.is_none_or(|end| end.is_cut), "the trace is cut short"),
        (
            study.is_narrowed,
            "the trace leaves out calls or threads, so this may miss what they did",
        ),
    ];
    notes.extend(others.into_iter().filter(|it| it.0).map(|it| it.1.into()));
    notes.extend(
        study
            .full
            .iter()
            .map(|table| format!("there are too many {table}, and the later ones are left out")),
    );
    notes.extend(compare::notes(study));
    notes
}

fn summary(study: &Study) -> String {
    let (time, calls) = (phrases::time(study.duration()), count(study.calls, "call"));
    let processes = count(study.processes.len(), "process");
    match (study.command().map(|id| &study.processes[id]), &study.processes[..]) {
        (Some(command), all) => {
            let title = study.launch.as_ref().map_or_else(
                || command.name.to_string(),
                |(_, it)| sysbeam_text::harmless(it.joined(LONGEST_TITLE)),
            );
            let ended = command.ending.map_or("was still running".into(), phrases::ending);
            let size = if all.len() > 1 { format!("{calls} in {processes}") } else { calls };
            format!("`{title}` {ended} after {time} ({size}).")
        }
        (None, []) => format!(
            "No thread made a call in {time}, nor waited in one. If the target runs, it only computes, and `sysbeam record` shows where."
        ),
        (None, [only]) => format!("{} was traced for {time} ({calls}).", only.who()),
        (None, _) => format!("{processes} were traced for {time} ({calls})."),
    }
}

impl<'a> Report<'a> {
    pub fn new(study: &'a Study, target: &'a str) -> Report<'a> {
        let differences = compare::findings(study);
        let (mut summary, is_comparison) = (summary(study), differences.is_some());
        let findings = differences.unwrap_or_else(|| rules::findings(study));
        if is_comparison && findings.is_empty() {
            summary += &format!(
                " It does not differ from the good run; of files, only the first {} bytes are compared.",
                crate::compare::COMPARED_BYTES
            );
        } else if !is_comparison
            && !study.processes.is_empty()
            && findings.iter().all(|it| it.kind == FindingKind::Slow)
        {
            summary += " No fault was found.";
            summary
                .extend(rules::what_threads_await(study).map(|sentence| format!("\n{sentence}")));
        }
        Report { study, summary, findings, target }
    }

    fn notes(&self) -> Vec<String> {
        let (study, mut notes) = (self.study, notes(self.study));
        let has = |kinds: &[FindingKind]| self.findings.iter().any(|it| kinds.contains(&it.kind));
        use FindingKind::*;
        if !study.session.has_causes && has(&[Denied, Blocked, Slow]) {
            notes.push(
                "`trace record --for-explain` would have kept causes, holders and wakers".into(),
            );
        }
        let is_cut = |detail: &String| detail.starts_with("it said") && detail.ends_with("...");
        if study.session.string_limit < crate::WORDS_LIMIT
            && self.findings.iter().any(|it| it.details.iter().any(is_cut))
        {
            notes.push(
                "`trace record --for-explain` would have kept more of the program's words".into(),
            );
        }
        notes
    }

    fn command(&self, finding: &Finding) -> String {
        let more = match self.study.session.has_causes {
            true => finding.more.clone(),
            false => finding.more.replace(" --why", ""),
        };
        format!("sysbeam {more} {}", self.target).trim_end().into()
    }

    pub fn put_text(&self, out: &mut Vec<u8>) {
        let mut lines = vec![self.summary.clone()];
        for (number, finding) in self.findings.iter().enumerate().take(MOST_FINDINGS) {
            let (is_in_full, is_first) = (lines.len() < SCREEN, number == 0);
            lines.extend(is_in_full.then(String::new));
            lines.push(format!(
                "{}. {}: {}.",
                number + 1,
                finding.kind.name().replace('_', " "),
                finding.text
            ));
            if !is_in_full {
                continue;
            }
            // A comparison's details say the same as its evidence, and a sentence has its exit.
            let has_lines = |it: &&Evidence| {
                (is_first || finding.kind != FindingKind::Differs)
                    && (finding.evidence.len() == 1 || !matches!(it, Evidence::Exit(_)))
            };
            let shown = Vec::from_iter(finding.evidence.iter().filter(has_lines));
            let most_frames = if is_first { (10 / shown.len().max(1)).max(3) } else { 3 };
            let evidence = shown.iter().flat_map(|it| it.lines(&self.study.session, most_frames));
            lines.extend(finding.details.iter().map(|detail| format!("   {detail}")));
            lines.extend(evidence.map(|line| format!("   | {line}")));
            lines.push(format!("   more: {}", self.command(finding)));
        }
        if let Some(more @ 1..) = self.findings.len().checked_sub(MOST_FINDINGS) {
            lines.push(format!("--json has {}.", count(more, "more finding")));
        }
        lines.extend(self.notes().iter().map(|note| format!("Note: {note}.")));
        let _ = writeln!(out, "{}", lines.join("\n"));
    }

    /// Adds its fields to an object.
    pub fn put_json(&self, out: &mut Vec<u8>) {
        let study = self.study;
        out.field("summary", Piece::Text(&self.summary));
        out.field("duration_ns", Piece::Unsigned(study.duration()));
        out.field("calls", Piece::Unsigned(study.calls));
        let ending = study.command().and_then(|id| study.processes[id].ending);
        out.field(
            "code",
            if let Some(Ending::Exited(code)) = ending {
                Piece::Unsigned(code.into())
            } else {
                Piece::Null
            },
        );
        match ending {
            Some(Ending::Killed { signal, .. }) => {
                out.field("signal", Piece::Text(&phrases::signal(signal)))
            }
            _ => out.field("signal", Piece::Null),
        }
        out.add(Piece::Field("findings"));
        out.array(&self.findings, |out, finding| {
            out.object(|out| {
                out.field("kind", Piece::Text(finding.kind.name()));
                out.field("text", Piece::Text(&finding.text));
                put_texts(out, "details", &finding.details);
                out.add(Piece::Field("evidence"));
                out.array(&finding.evidence, |out, it| out.extend(it.json(&study.session)));
                out.field("more", Piece::Text(&self.command(finding)));
            });
        });
        put_texts(out, "notes", &self.notes());
    }
}

pub fn put_texts(out: &mut Vec<u8>, name: &str, texts: &[String]) {
    out.add(Piece::Field(name));
    out.array(texts, |out, text| out.add(Piece::Text(text)));
}
