//! One table of a summary: the calls of a thread, a name, a cgroup or a file.

use std::borrow::Cow;
use std::cmp::Reverse;

use sysbeam_abi::{Abi, Call, Flow};
use sysbeam_stream::layout::Cell;

use super::Stats;
use crate::Task;

/// Whose calls a group holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Total,
    /// With the last name that it had.
    Thread(Task),
    Comm(Vec<u8>),
    Cgroup(Vec<u8>),
    File(Vec<u8>),
}

/// One kind of call within a group.
#[derive(Clone, Debug)]
pub struct Row {
    pub abi: Abi,
    pub number: i32,
    pub stats: Stats,
    flows: [Option<Flow>; 2],
}

impl Row {
    /// The call's name; for an unknown one, its number.
    pub fn name(&self) -> Cow<'static, str> {
        name_of_call(self.abi, self.number)
    }
}

pub(super) fn name_of_call(abi: Abi, number: i32) -> Cow<'static, str> {
    let call = abi.table().call(number.into());
    call.map_or_else(|| format!("syscall_{number}").into(), |call| call.name.into())
}

/// The calls of one subject.
#[derive(Clone, Debug)]
pub struct Group {
    pub subject: Subject,
    /// Nanoseconds on the CPU, if that was measured.
    pub runtime: u64,
    /// Sorted by ABI and number.
    rows: Vec<Row>,
}

impl Group {
    pub(super) fn new(subject: Subject) -> Group {
        Group { subject, runtime: 0, rows: Vec::new() }
    }

    /// `side` says which of a call's files the group stands for, if it stands for one.
    pub(super) fn add(
        &mut self,
        abi: Abi,
        number: i32,
        cell: &Cell,
        side: Option<usize>,
    ) -> &mut Stats {
        let found = self.rows.binary_search_by_key(&(abi, number), |row| (row.abi, row.number));
        let at = found.unwrap_or_else(|at| {
            let call = abi.table().call(number.into());
            let flows = call.map(Call::flows).unwrap_or_default();
            self.rows.insert(at, Row { abi, number, stats: Stats::default(), flows });
            at
        });
        let Row { stats, flows, .. } = &mut self.rows[at];
        stats.add_cell(cell);
        for flow in flows[side.map_or(0..2, |side| side..side + 1)].iter().flatten() {
            let bytes = match flow {
                Flow::Read => &mut stats.bytes_read,
                Flow::Written => &mut stats.bytes_written,
            };
            *bytes = bytes.saturating_add(cell.results);
        }
        stats
    }

    /// The rows, the one with the most time first.
    pub fn rows(&self) -> Vec<&Row> {
        let mut rows: Vec<&Row> = self.rows.iter().collect();
        rows.sort_by_key(|row| Reverse((row.stats.total, row.stats.calls)));
        rows
    }

    pub fn calls(&self) -> u64 {
        self.rows.iter().fold(0, |sum, row| sum.saturating_add(row.stats.calls))
    }

    pub(super) fn time(&self) -> u64 {
        self.rows.iter().fold(0, |sum, row| sum.saturating_add(row.stats.total))
    }

    /// All rows as one.
    pub fn total(&self) -> Stats {
        let mut total = Stats::default();
        self.rows.iter().for_each(|row| total.merge(&row.stats));
        total
    }
}
