//! One event's profile as perf's table.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::profile::{Histogram, Key, ProfileOptions, Row, SEPARATOR};
use crate::text::joined;

/// One very long name must not push every row's next column off the screen.
const MAX_WIDTH: usize = 80;

fn title(key: &Key) -> &'static str {
    match key {
        Key::Comm => "Command",
        Key::Pid => "    Pid:Command",
        Key::Cpu => "CPU",
        Key::Dso => "Shared Object",
        Key::Sym => "Symbol",
    }
}

fn aligned<T: AsRef<str>>(cells: &[T], widths: &[usize]) -> String {
    let padded = cells.iter().zip(widths).map(|(cell, width)| format!("{:width$}", cell.as_ref()));
    joined(padded, "  ").trim_end().to_owned()
}

pub(super) fn print(
    histogram: &Histogram,
    options: &ProfileOptions,
    out: &mut dyn Write,
) -> io::Result<()> {
    let share = |period: u128| 100.0 * period as f64 / histogram.total.max(1) as f64;
    let mut rows: Vec<_> = histogram.rows.iter().collect();
    rows.retain(|(_, row)| share(row.with_children) >= options.percent_limit);
    rows.sort_by_key(|(key, row)| (Reverse(row.with_children), row.own, key));
    let cells = |key: &[u8], row: &Row| {
        let percent = |period| format!("{:7.2}%", share(period));
        let names =
            key.split(|byte| *byte == SEPARATOR).map(|name| String::from_utf8_lossy(name).into());
        (histogram.has_children.then(|| percent(row.with_children)).into_iter())
            .chain([percent(row.own)])
            .chain(options.show_nr_samples.then(|| format!("{:12}", row.samples)))
            .chain(names)
            .collect::<Vec<String>>()
    };
    let mut titles =
        if histogram.has_children { vec!["Children", "    Self"] } else { vec!["Overhead"] };
    titles.extend(options.show_nr_samples.then_some("     Samples"));
    titles.extend(options.sort.iter().map(title));
    let mut widths: Vec<_> = titles.iter().map(|title| title.len()).collect();
    for (key, row) in &rows {
        for (width, cell) in widths.iter_mut().zip(cells(key, row)) {
            *width = cell.chars().count().min(MAX_WIDTH).max(*width);
        }
    }
    let dots = joined(widths.iter().map(|width| ".".repeat(*width)), "  ");
    writeln!(out, "# {}\n# {dots}\n#", aligned(&titles, &widths))?;
    for (key, row) in rows {
        writeln!(out, "  {}", aligned(&cells(key, row), &widths))?;
        let mut chains: Vec<_> = row.chains.iter().collect();
        chains.sort_by_key(|(chain, period)| (Reverse(**period), *chain));
        for (chain, period) in chains {
            writeln!(out, "{:.2}% {}", share(*period), String::from_utf8_lossy(chain))?;
        }
    }
    writeln!(out, "\n")
}
