//! At a process's end: which failure explains that, and which others are worth keeping.

use sysbeam_decode::Ending;

use super::{SOON, Topic, Trouble, Troubles, Weight};
use crate::study::files::is_absence;
use crate::study::words::{self, Words};
use crate::study::{ProcessId, Study};

const MOST_IN_ALL: usize = 2000;

/// How well a failure fits a bad end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// Nothing else came between them.
    Last,
    /// The last words have its name, or its error.
    Half,
    /// They have both.
    Whole,
}

pub struct Blame {
    pub trouble: Trouble,
    pub fit: Fit,
    /// The line of the last words that tells of it.
    pub line: Option<String>,
}

impl Trouble {
    /// How well one line fits it.
    fn fit_of(&self, line: &[u8]) -> Option<Fit> {
        let is_usual = self.weight > Weight::Routine;
        match (words::names(line, &self.name), self.is_error_in(line)) {
            (true, true) => Some(Fit::Whole),
            (true, false)
                if is_usual && self.topic != Topic::Call && words::tells_of_lack(line) =>
            {
                Some(Fit::Half)
            }
            // Any of many files may be the one that is missing.
            (false, true) if self.topic != Topic::Path || is_usual && !is_absence(self.error) => {
                Some(Fit::Half)
            }
            _ => None,
        }
    }
}

impl Troubles {
    /// The failure that best explains a bad end.
    fn blame(&self, words: &Words, calls: u64) -> Option<Blame> {
        let fit_of = |trouble: &Trouble| {
            let [errors, output] = trouble.said_before;
            // Only what was said last tells why it ended.
            let last_lines = |text, most| words::lines(text).rev().take(most);
            let lines = last_lines(words.errors.since(errors), 60)
                .chain(last_lines(words.output.since(output), 6));
            let is_just_before = self.before_words == Some(trouble.last_call);
            let fit_of = |line| {
                trouble
                    .fit_of(line)
                    .or((is_just_before && trouble.is_error_in(line)).then_some(Fit::Last))
            };
            let told = lines.filter_map(|line| Some((fit_of(line)?, Some(words::shown(line)))));
            let was_last = match words.errors.since(errors) {
                [] => {
                    self.unanswered == Some(trouble.last_call)
                        && calls - trouble.last_call <= SOON
                        && words.output.since(output).is_empty()
                }
                // Words that are whole, and do not tell of it, have another reason.
                _ => {
                    is_just_before
                        && (words.errors.is_cut_since(errors) || trouble.weight == Weight::Grave)
                }
            };
            told.min_by_key(|(fit, _)| std::cmp::Reverse(*fit))
                .or(was_last.then_some((Fit::Last, None)))
        };
        let fitting = self
            .all
            .iter()
            .filter(|(_, it)| !it.is_past)
            .filter_map(|(_, trouble)| Some((fit_of(trouble)?, trouble)));
        let ((fit, line), trouble) =
            fitting.max_by_key(|((fit, _), it)| (*fit, it.weight == Weight::Grave))?;
        Some(Blame { trouble: (**trouble).clone(), fit, line })
    }
}

impl Study {
    /// At the end of a process, or of the trace.
    pub fn judge_troubles(&mut self, id: ProcessId, troubles: Troubles, words: &Words, calls: u64) {
        let process = &mut self.processes[id];
        let has_failed = process.has_failed();
        if has_failed {
            let is_killed = matches!(process.ending, Some(Ending::Killed { .. }));
            let fate = process.fate();
            fate.blame = troubles.blame(words, calls).filter(|it| !is_killed || it.fit > Fit::Last);
            (fate.last_words, fate.are_words_diverted) =
                (words.errors.last_lines(), words.are_errors_diverted);
        }
        // A child that cannot run its program leaves it to its parent to say so.
        let is_failed_launch = has_failed && !process.has_executed && words.errors.place() == 0;
        if let Some(parent) = process.parent.filter(|_| is_failed_launch)
            && let Some((_, trouble)) = troubles
                .all
                .iter()
                .filter(|(_, it)| it.first.call.executes)
                .max_by_key(|(_, it)| it.weight)
            && self.processes[parent].ended.is_none()
        {
            let activity = self.processes[parent].activity();
            let said_before = [activity.words.errors.place(), activity.words.output.place()];
            let trouble = Trouble {
                process: parent,
                last_call: activity.calls,
                said_before,
                ..(**trouble).clone()
            };
            activity.troubles.add(trouble.into());
            self.processes[id].fate().is_failed_launch = true;
            return;
        }
        for (_, trouble) in troubles.all {
            // A parent that diverts a child's errors expects that it may fail.
            let is_expected =
                has_failed && trouble.is_complaint_diverted && trouble.weight < Weight::Grave;
            if !trouble.is_reportable() || is_expected {
                continue;
            }
            let is_same = |it: &&mut Trouble| {
                (it.topic, it.error) == (trouble.topic, trouble.error)
                    && it.name == trouble.name
                    && it.places == trouble.places
            };
            if let Some(known) = self.troubles.iter_mut().find(is_same) {
                (known.count, known.last_time) =
                    (known.count + trouble.count, known.last_time.max(trouble.last_time));
            } else if self.troubles.len() < MOST_IN_ALL {
                self.troubles.push(*trouble);
            } else {
                self.note_full("failures");
            }
        }
    }
}
