//! The table of counts and times.

use std::cmp::Reverse;
use std::io::Write;

use rustc_hash::FxHashMap;
use sysbeam_abi::Abi;
use sysbeam_decode::{Invocation, Outcome};

/// One way to sum up the times of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    Total,
    Shortest,
    Longest,
    Average,
}

/// A column of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Percent,
    /// Of CPU time, or of wall time if the whole table is.
    Time(Statistic),
    Wall(Statistic),
    Calls,
    Errors,
    Name,
}

/// What the table shows.
#[derive(Clone, Debug)]
pub struct SummaryOptions {
    pub columns: Vec<Column>,
    /// None keeps the order of the calls' numbers.
    pub sort_by: Option<Column>,
    /// Count the time that passed, and not that spent on a CPU.
    pub is_wall_clock: bool,
    /// Nanoseconds taken off each call.
    pub overhead: u64,
}

#[derive(Clone, Copy)]
struct Times {
    total: u64,
    shortest: u64,
    longest: u64,
}

impl Times {
    fn of_one(nanos: u64) -> Times {
        Times { total: nanos, shortest: nanos, longest: nanos }
    }

    fn add(&mut self, other: Times) {
        self.total = self.total.saturating_add(other.total);
        self.shortest = self.shortest.min(other.shortest);
        self.longest = self.longest.max(other.longest);
    }
}

#[derive(Clone, Copy)]
struct Counts {
    calls: u64,
    errors: u64,
    time: Times,
    wall: Times,
}

impl Counts {
    fn add(&mut self, other: &Counts) {
        self.calls += other.calls;
        self.errors += other.errors;
        self.time.add(other.time);
        self.wall.add(other.wall);
    }

    /// The number in a column, with times in nanoseconds.
    fn number(&self, column: Column) -> u64 {
        let (times, statistic) = match column {
            Column::Calls => return self.calls,
            Column::Errors => return self.errors,
            Column::Percent | Column::Name => return self.time.total,
            Column::Time(statistic) => (self.time, statistic),
            Column::Wall(statistic) => (self.wall, statistic),
        };
        match statistic {
            Statistic::Total => times.total,
            Statistic::Shortest => times.shortest,
            Statistic::Longest => times.longest,
            Statistic::Average => times.total / self.calls,
        }
    }

    fn cell(&self, column: Column, name: &str, share: f64) -> String {
        let number = self.number(column);
        match column {
            Column::Name => name.into(),
            Column::Percent => format!("{:.2}", 100.0 * share),
            Column::Errors if number == 0 => String::new(),
            Column::Calls | Column::Errors => number.to_string(),
            Column::Time(Statistic::Average) | Column::Wall(Statistic::Average) => {
                (number / 1000).to_string()
            }
            Column::Time(_) | Column::Wall(_) => format!("{:.6}", number as f64 / 1e9),
        }
    }
}

/// A column's heading and its least width.
fn heading(column: Column) -> (&'static str, usize) {
    use Statistic::*;
    match column {
        Column::Percent => ("% time", 6),
        Column::Time(Total) => ("seconds", 11),
        Column::Time(Shortest) => ("shortest", 8),
        Column::Time(Longest) => ("longest", 8),
        Column::Time(Average) => ("usecs/call", 11),
        Column::Wall(Total) => ("wall-total", 11),
        Column::Wall(Shortest) => ("wall-min", 8),
        Column::Wall(Longest) => ("wall-max", 8),
        Column::Wall(Average) => ("wall-avg", 11),
        Column::Calls => ("calls", 9),
        Column::Errors => ("errors", 9),
        Column::Name => ("syscall", 16),
    }
}

/// Adds up calls.
pub struct Summary {
    options: SummaryOptions,
    by_call: FxHashMap<(Abi, i32), Counts>,
}

impl Summary {
    pub fn new(options: SummaryOptions) -> Summary {
        Summary { options, by_call: FxHashMap::default() }
    }

    /// Counts a call, if it has returned.
    pub fn add(&mut self, call: &Invocation) {
        if call.raw_result().is_none() {
            return;
        }
        let wall = call.ended.saturating_sub(call.entered).saturating_sub(self.options.overhead);
        let time = match call.entry_was_seen() {
            _ if self.options.is_wall_clock => wall,
            true => wall.saturating_sub(call.off_cpu),
            // It was found asleep, and how long it stayed so was not measured.
            false => 0,
        };
        let errors = u64::from(!matches!(call.outcome, Outcome::Returned(_)));
        let one = Counts { calls: 1, errors, time: Times::of_one(time), wall: Times::of_one(wall) };
        self.by_call.entry((call.abi, call.number)).and_modify(|it| it.add(&one)).or_insert(one);
    }

    fn rows(&self, abi: Abi) -> Vec<(String, Counts)> {
        let mut counted: Vec<_> = self.by_call.iter().filter(|(key, _)| key.0 == abi).collect();
        counted.sort_by_key(|(key, _)| key.1);
        let name = |number: i32| match abi.table().call(number.into()) {
            Some(call) => call.name.to_owned(),
            None => format!("syscall_{number:#x}"),
        };
        let mut rows: Vec<_> =
            counted.into_iter().map(|(key, counts)| (name(key.1), *counts)).collect();
        match self.options.sort_by {
            Some(Column::Name) => rows.sort_by(|left, right| left.0.cmp(&right.0)),
            Some(column) => rows.sort_by_key(|(_, counts)| Reverse(counts.number(column))),
            None => {}
        }
        rows
    }

    fn table(&self, out: &mut Vec<u8>, rows: &[(String, Counts)]) {
        let columns = &self.options.columns;
        let mut sum = rows[0].1;
        rows[1..].iter().for_each(|(_, counts)| sum.add(counts));
        let cells = |name: &str, counts: &Counts, share| -> Vec<String> {
            columns.iter().map(|&column| counts.cell(column, name, share)).collect()
        };
        let share = |counts: &Counts| counts.time.total as f64 / sum.time.total.max(1) as f64;
        let body: Vec<_> =
            rows.iter().map(|(name, counts)| cells(name, counts, share(counts))).collect();
        let total = cells("total", &sum, 1.0);
        let width = |at: usize| {
            let cells = body.iter().chain([&total]).map(|row| row[at].len());
            cells.fold(heading(columns[at]).1, usize::max)
        };
        let widths: Vec<usize> = (0..columns.len()).map(width).collect();
        let headings: Vec<String> =
            columns.iter().map(|&column| heading(column).0.into()).collect();
        let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
        for row in [&headings, &rule].into_iter().chain(&body).chain([&rule, &total]) {
            for (at, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                let _ = match (columns[at], at + 1 == columns.len()) {
                    (Column::Name, true) => writeln!(out, "{cell}"),
                    (Column::Name, false) => write!(out, "{cell:<width$} "),
                    (_, true) => writeln!(out, "{cell:>width$}"),
                    (_, false) => write!(out, "{cell:>width$} "),
                };
            }
        }
    }

    /// Writes a table for each ABI in which calls were made.
    pub fn write(&self, out: &mut Vec<u8>) {
        for abi in Abi::ALL {
            let rows = self.rows(abi);
            if !rows.is_empty() {
                if abi.word_size() == 4 {
                    out.extend_from_slice(b"System call usage summary for 32 bit mode:\n");
                }
                self.table(out, &rows);
            }
        }
    }
}
