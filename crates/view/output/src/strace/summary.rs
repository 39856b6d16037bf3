//! The table of counts and times.

use std::cmp::Reverse;
use std::io::Write;

use sysbeam_abi::Abi;
use sysbeam_decode::{CallTime, Grouping, Row, Stats, Summary, SummaryOptions};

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
pub struct SummaryTable {
    pub columns: Vec<Column>,
    /// None keeps the order of the calls' numbers.
    pub sort_by: Option<Column>,
    /// Count the time that passed, and not that spent on a CPU.
    pub is_wall_clock: bool,
    /// Nanoseconds taken off each call.
    pub overhead: u64,
}

/// One line of the table.
#[derive(Default)]
struct Counts {
    stats: Stats,
    wall: Stats,
}

impl Counts {
    /// The number in a column, with times in nanoseconds.
    fn number(&self, column: Column) -> u64 {
        let (stats, statistic) = match column {
            Column::Calls => return self.stats.calls,
            Column::Errors => return self.stats.errors(),
            Column::Percent | Column::Name => return self.stats.total,
            Column::Time(statistic) => (&self.stats, statistic),
            Column::Wall(statistic) => (&self.wall, statistic),
        };
        match statistic {
            Statistic::Total => stats.total,
            Statistic::Shortest => stats.min().unwrap_or(0),
            Statistic::Longest => stats.max().unwrap_or(0),
            Statistic::Average => stats.mean().unwrap_or(0),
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

impl SummaryTable {
    /// What must be counted for this table.
    pub fn options(&self) -> SummaryOptions {
        let shows_wall =
            self.columns.iter().chain(&self.sort_by).any(|it| matches!(it, Column::Wall(_)));
        let time = match (self.is_wall_clock, shows_wall) {
            (true, _) => CallTime::Wall,
            (false, false) => CallTime::Cpu,
            (false, true) => CallTime::CpuAndWall,
        };
        // A source's counts have one time for a call, and take nothing off it.
        let counts_calls = time == CallTime::CpuAndWall || self.overhead > 0;
        SummaryOptions {
            grouping: Grouping::Total,
            counts_calls,
            time,
            overhead: self.overhead,
            ..SummaryOptions::default()
        }
    }

    fn rows(&self, summary: &Summary, abi: Abi) -> Vec<(String, Counts)> {
        let rows_of = |summary: &Summary| {
            let all = summary.groups().into_iter().flat_map(|group| group.rows());
            let mut rows: Vec<Row> = all.filter(|row| row.abi == abi).cloned().collect();
            rows.sort_by_key(|row| row.number);
            rows.into_iter()
        };
        let name = |number: i32| match abi.table().call(number.into()) {
            Some(call) => call.name.to_owned(),
            None => format!("syscall_{number:#x}"),
        };
        let mut rows: Vec<_> = rows_of(summary)
            .zip(rows_of(summary.wall_clock()))
            .map(|(row, wall)| (name(row.number), Counts { stats: row.stats, wall: wall.stats }))
            .collect();
        match self.sort_by {
            Some(Column::Name) => rows.sort_by(|left, right| left.0.cmp(&right.0)),
            Some(column) => rows.sort_by_key(|(_, counts)| Reverse(counts.number(column))),
            None => {}
        }
        rows
    }

    fn table(&self, out: &mut Vec<u8>, rows: &[(String, Counts)]) {
        let columns = &self.columns;
        let mut sum = Counts::default();
        for (_, counts) in rows {
            sum.stats.merge(&counts.stats);
            sum.wall.merge(&counts.wall);
        }
        let cells = |name: &str, counts: &Counts, share| -> Vec<String> {
            columns.iter().map(|&column| counts.cell(column, name, share)).collect()
        };
        let share = |counts: &Counts| counts.stats.total as f64 / sum.stats.total.max(1) as f64;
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
    pub(super) fn write(&self, out: &mut Vec<u8>, summary: &Summary) {
        for abi in Abi::ALL {
            let rows = self.rows(summary, abi);
            if !rows.is_empty() {
                if abi.word_size() == 4 {
                    out.extend_from_slice(b"System call usage summary for 32 bit mode:\n");
                }
                self.table(out, &rows);
            }
        }
        if summary.uncounted > 0 {
            let _ = writeln!(out, "LOST: up to {} calls are not counted here!", summary.uncounted);
        }
    }
}
