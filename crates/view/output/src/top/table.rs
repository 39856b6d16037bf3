//! Turns counts into rows by process, call and file.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sysbeam_decode::{BlockedCall, Grouping, Stats, Subject, Summary, SummaryOptions};
use sysbeam_stream::Counts;
use sysbeam_text::harmless;

use super::names::NamesInUse;

/// Beyond so many rows in a table, those that have been idle longest become one.
const MOST_ROWS: usize = 4096;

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
    /// The rows that had to make room.
    Others,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub name: String,
    /// Since the start.
    pub stats: Stats,
    /// Per second, in the last interval.
    pub call_rate: u64,
    pub error_rate: u64,
    /// The end of the last interval in which it had a call.
    last_active: u64,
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

/// The rows whose names hold `filter`, the highest in `column` first.
pub fn arrange<'a>(rows: &'a Rows, filter: &str, column: usize) -> Vec<(&'a Key, &'a Row)> {
    let mut kept: Vec<_> = rows.iter().filter(|(_, row)| row.name.contains(filter)).collect();
    kept.sort_by_cached_key(|(_, row)| Reverse(((COLUMNS[column].value)(row), row.stats.calls)));
    kept
}

/// Adds the rows of the interval that ends at `time`, which took `seconds`.
fn add_interval(rows: &mut Rows, new: Rows, time: u64, seconds: f64) {
    let rate = |count: u64| (count as f64 / seconds).round() as u64;
    rows.values_mut().for_each(|row| (row.call_rate, row.error_rate) = (0, 0));
    for (key, Row { name, stats, .. }) in new {
        let row = rows.entry(key).or_default();
        (row.name, row.last_active) = (name, time);
        (row.call_rate, row.error_rate) = (rate(stats.calls), rate(stats.errors()));
        row.stats.merge(&stats);
    }
}

/// Folds idle rows into one until few enough are left.
fn make_room(rows: &mut Rows, time: u64, open: Option<&Key>) {
    let excess = rows.len().saturating_sub(MOST_ROWS);
    if excess == 0 {
        return;
    }
    let mut others = rows.remove(&Key::Others).unwrap_or_default();
    let idle = rows.iter().filter(|(key, row)| row.last_active != time && Some(*key) != open);
    let mut idle: Vec<_> = idle.map(|(key, row)| (row.last_active, key.clone())).collect();
    idle.sort_by_key(|(last_active, _)| *last_active);
    for row in idle.iter().take(excess).filter_map(|(_, key)| rows.remove(key)) {
        others.stats.merge(&row.stats);
    }
    if others.stats.calls > 0 {
        rows.insert(Key::Others, Row { name: "(others, long idle)".into(), ..others });
    }
}

/// All that has been counted.
pub struct Tables {
    /// Both have only the current interval.
    threads: Summary,
    files: Summary,
    names: NamesInUse,
    /// For each of [`TABS`], as of `time`.
    pub rows: [Rows; 3],
    pub blocked: Vec<BlockedCall>,
    pub time: u64,
}

impl Tables {
    pub fn new() -> Tables {
        let summary = |grouping| Summary::new(SummaryOptions { grouping, ..Default::default() });
        let (threads, files) = (summary(Grouping::Thread), summary(Grouping::File));
        Tables {
            threads,
            files,
            names: NamesInUse::default(),
            rows: Default::default(),
            blocked: Vec::new(),
            time: 0,
        }
    }

    pub fn add(&mut self, counts: &Counts) {
        if !matches!(counts, Counts::Name(..)) {
            self.threads.add_counts(counts);
        }
        if !matches!(counts, Counts::Blocked(_)) {
            self.files.add_counts(counts);
        }
        self.names.follow(counts);
    }

    /// Calls that are in no row.
    pub fn uncounted(&self) -> u64 {
        self.threads.uncounted
    }

    /// The rows of the interval that has ended.
    fn take_rows(&mut self) -> [Rows; 3] {
        let [mut processes, mut calls, mut files] = <[Rows; 3]>::default();
        for group in self.threads.take_groups() {
            let Subject::Thread(task) = &group.subject else { continue };
            let key = Key::Process(task.pid);
            let known = self.rows[Tab::Processes as usize].get(&key);
            let process = processes.entry(key).or_insert_with(|| Row {
                name: known.map(|row| row.name.clone()).unwrap_or_default(),
                ..Row::default()
            });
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
        for group in self.files.take_groups() {
            let Subject::File(name) = &group.subject else { continue };
            let row = Row { name: harmless(name), stats: group.total(), ..Row::default() };
            files.insert(Key::File(name.clone()), row);
        }
        [processes, calls, files]
    }

    /// Ends an interval. The `open` row stays, however long it has been idle.
    pub fn refresh(&mut self, time: u64, open: Option<&Key>) {
        let seconds = time.saturating_sub(self.time).max(1) as f64 / 1e9;
        self.blocked = self.threads.blocked();
        for (new, rows) in self.take_rows().into_iter().zip(&mut self.rows) {
            add_interval(rows, new, time, seconds);
            make_room(rows, time, open);
        }
        self.names.end_interval().into_iter().for_each(|key| self.files.forget_name(key));
        self.time = time;
    }
}

#[cfg(test)]
mod tests {
    use sysbeam_stream::layout::*;
    use sysbeam_stream::{Record, RecordBuilder, Records, header};
    use zerocopy::{FromZeros, IntoBytes};

    use super::*;

    /// Above the kernel's highest id, so no thread has it.
    const DEAD: u32 = 1 << 23;

    fn add(tables: &mut Tables, bytes: &[u8]) {
        for record in Records(bytes).map(|bytes| Record::parse(bytes.unwrap()).unwrap()) {
            let Record::Counts(counts) = record else { panic!("{record:?}") };
            tables.add(&counts);
        }
    }

    fn name(tables: &mut Tables, tid: u32, descriptor: u64, key: u64) {
        let (header, mut bytes) = (Header { tid, ..header(RECORD_COUNTED_NAME, 0) }, Vec::new());
        let file = FileName { flags: FILE_WHOLE, ..FileName::new_zeroed() };
        let body = [file.as_bytes(), format!("/{key}").as_bytes()].concat();
        RecordBuilder::new(&mut bytes, &CountedNameRecord { header, key }).payload(
            PAYLOAD_FILE,
            0,
            descriptor,
            &body,
        );
        add(tables, &bytes);
    }

    fn count(tables: &mut Tables, tid: u32, file: u64) {
        let header = Header { pid: tid, tid, ..header(RECORD_COUNTS, 0) };
        let (mut cell, mut bytes) = (Cell { calls: 1, ..Cell::new_zeroed() }, Vec::new());
        cell.key.file = file;
        RecordBuilder::new(&mut bytes, &CountsRecord { header, ..CountsRecord::new_zeroed() })
            .bytes(cell.as_bytes());
        add(tables, &bytes);
    }

    #[test]
    fn endless_processes_and_files_keep_their_sum_in_bounded_tables() {
        let (mut tables, alive) = (Tables::new(), std::process::id());
        let open = Key::Process(DEAD + 100);
        name(&mut tables, alive, 3, 2);
        for number in 100..30_100 {
            let tid = DEAD + number;
            name(&mut tables, [tid, alive][number as usize % 2], 4, number.into());
            count(&mut tables, tid, number.into());
            if number % 1000 == 99 {
                tables.refresh(number.into(), Some(&open));
            }
        }
        for rows in &tables.rows {
            assert!(rows.len() <= MOST_ROWS);
            assert_eq!(rows.values().map(|row| row.stats.calls).sum::<u64>(), 30_000);
        }
        assert!(tables.rows[Tab::Processes as usize].contains_key(&open));

        // A live thread may come back to a descriptor at any time, without naming it again.
        [2, 100, 101].into_iter().for_each(|file| count(&mut tables, alive, file));
        tables.refresh(40_000, None);
        let calls =
            |name: &str| tables.rows[Tab::Files as usize][&Key::File(name.into())].stats.calls;
        assert_eq!((calls("/2"), calls("(unknown)")), (1, 2));
    }
}
