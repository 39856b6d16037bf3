//! Turns counts into rows by process, call and file.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sysbeam_decode::{Grouping, Stats, Subject, Summary, SummaryOptions};
use sysbeam_stream::Counts;

/// What a table has a row for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Processes,
    Calls,
    Files,
}

pub const TABS: [Tab; 3] = [Tab::Processes, Tab::Calls, Tab::Files];

/// What a row stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Process(u32),
    Call(String),
    File(Vec<u8>),
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub name: String,
    /// Since the start.
    pub stats: Stats,
    /// Per second, in the last interval.
    pub call_rate: u64,
    pub error_rate: u64,
}

pub type Rows = BTreeMap<Key, Row>;

pub struct Column {
    pub title: &'static str,
    pub is_time: bool,
    pub value: fn(&Row) -> Option<u64>,
}

pub const COLUMNS: [Column; 7] = [
    Column { title: "CALLS/s", is_time: false, value: |row| Some(row.call_rate) },
    Column { title: "ERR/s", is_time: false, value: |row| Some(row.error_rate) },
    Column { title: "CALLS", is_time: false, value: |row| Some(row.stats.calls) },
    Column { title: "ERRORS", is_time: false, value: |row| Some(row.stats.errors()) },
    Column {
        title: "TIME",
        is_time: true,
        value: |row| row.stats.max().and(Some(row.stats.total)),
    },
    Column { title: "MEAN", is_time: true, value: |row| row.stats.mean() },
    Column { title: "P99", is_time: true, value: |row| row.stats.percentile(99) },
];

/// A traced program's bytes as text that cannot drive a terminal.
pub fn harmless(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.extend(chunk.valid().chars().flat_map(char::escape_debug));
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// The rows whose names hold `filter`, the highest in `column` first.
pub fn arrange<'a>(rows: &'a Rows, filter: &str, column: usize) -> Vec<(&'a Key, &'a Row)> {
    let mut kept: Vec<_> = rows.iter().filter(|(_, row)| row.name.contains(filter)).collect();
    kept.sort_by_cached_key(|(_, row)| Reverse(((COLUMNS[column].value)(row), row.stats.calls)));
    kept
}

/// All that has been counted.
pub struct Tables {
    threads: Summary,
    files: Summary,
    /// For each of [`TABS`], as of `time`.
    pub rows: [Rows; 3],
    pub time: u64,
}

impl Tables {
    pub fn new() -> Tables {
        let summary = |grouping| Summary::new(SummaryOptions { grouping, ..Default::default() });
        let (threads, files) = (summary(Grouping::Thread), summary(Grouping::File));
        Tables { threads, files, rows: Default::default(), time: 0 }
    }

    pub fn add(&mut self, counts: &Counts) {
        if !matches!(counts, Counts::Name(..)) {
            self.threads.add_counts(counts);
        }
        self.files.add_counts(counts);
    }

    /// Calls that are in no row.
    pub fn uncounted(&self) -> u64 {
        self.threads.uncounted
    }

    /// Ends an interval.
    pub fn refresh(&mut self, time: u64) {
        let [mut processes, mut calls, mut files] = <[Rows; 3]>::default();
        for group in self.threads.groups() {
            let Subject::Thread(task) = &group.subject else { continue };
            let process = processes.entry(Key::Process(task.pid)).or_default();
            if process.name.is_empty() || task.tid == task.pid {
                process.name = format!("{}/{}", harmless(task.name()), task.pid);
            }
            for of_thread in group.rows() {
                process.stats.merge(&of_thread.stats);
                let call = calls.entry(Key::Call(of_thread.name().into())).or_default();
                call.name = of_thread.name().into();
                call.stats.merge(&of_thread.stats);
            }
        }
        for group in self.files.groups() {
            let Subject::File(name) = &group.subject else { continue };
            let row = Row { name: harmless(name), stats: group.total(), ..Row::default() };
            files.insert(Key::File(name.clone()), row);
        }
        let seconds = time.saturating_sub(self.time).max(1) as f64 / 1e9;
        let rate = |now: u64, then| (now.saturating_sub(then) as f64 / seconds).round() as u64;
        for (old, mut new) in self.rows.iter_mut().zip([processes, calls, files]) {
            for (key, row) in &mut new {
                let before = old.remove(key).unwrap_or_default().stats;
                row.call_rate = rate(row.stats.calls, before.calls);
                row.error_rate = rate(row.stats.errors(), before.errors());
            }
            *old = new;
        }
        self.time = time;
    }
}
