//! A view's rows, as text and as JSON.

use std::io::Write;
use std::rc::Rc;

use sysbeam_decode::CommandLine;
use sysbeam_output::structured::{Piece, Tree};
use sysbeam_text::harmless;

use crate::phrases;

/// A deeper process is indented no further.
const DEEPEST: usize = 40;
/// A longer text does not widen its column.
const WIDEST: usize = 60;

pub enum Cell {
    Unknown,
    Id(u32),
    Count(u64),
    Time(u64),
    Mark(bool),
    Text(Vec<u8>),
    Words(Vec<&'static str>),
    Command { depth: usize, line: Rc<CommandLine>, name: Rc<str> },
}

pub struct Table {
    /// The member that has the rows in JSON.
    name: &'static str,
    columns: &'static [&'static str],
    /// The columns that only JSON has.
    pub hidden: &'static [&'static str],
    pub rows: Vec<Vec<Cell>>,
}

/// As a shell would take it.
pub fn quoted(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+=/.,:@%".contains(byte);
    match harmless(word) {
        text if !word.is_empty() && word.iter().all(is_plain) => text,
        text if text.as_bytes() == word => format!("'{}'", text.replace('\'', r"'\''")),
        _ => format!("$'{}'", word.escape_ascii()),
    }
}

impl Cell {
    pub fn text(text: impl AsRef<str>) -> Cell {
        Cell::Text(text.as_ref().into())
    }

    fn is_number(&self) -> bool {
        matches!(self, Cell::Id(_) | Cell::Count(_) | Cell::Time(_))
    }

    fn shown(&self) -> String {
        match self {
            Cell::Unknown => "-".into(),
            Cell::Id(id) => id.to_string(),
            Cell::Count(count) => phrases::number(*count),
            Cell::Time(time) => phrases::time(*time),
            Cell::Mark(is_set) => if *is_set { "*" } else { "" }.into(),
            Cell::Text(text) => harmless(text),
            Cell::Words(words) => words.join(", ").replace('_', " "),
            Cell::Command { depth, line, name } => {
                let mut words = Vec::from_iter(line.words().map(quoted));
                words.extend(line.is_cut.then(|| "...".into()));
                words.extend(words.is_empty().then(|| format!("[{name}]")));
                "  ".repeat(DEEPEST.min(*depth)) + &words.join(" ")
            }
        }
    }

    fn add_to(&self, out: &mut Vec<u8>) {
        match self {
            Cell::Command { line, .. } if !line.bytes.is_empty() => out.command_line(line),
            Cell::Unknown | Cell::Command { .. } => out.add(Piece::Null),
            Cell::Id(id) => out.add(Piece::Unsigned((*id).into())),
            Cell::Count(number) | Cell::Time(number) => out.add(Piece::Unsigned(*number)),
            Cell::Mark(is_set) => out.add(Piece::Bool(*is_set)),
            Cell::Text(text) => Tree::bytes(out, text, false),
            Cell::Words(words) => out.array(words, |out, word| out.add(Piece::Text(word))),
        }
    }
}

impl Table {
    pub fn new(name: &'static str, columns: &'static [&'static str]) -> Table {
        Table { name, columns, hidden: &[], rows: Vec::new() }
    }

    pub fn put_text(&self, out: &mut Vec<u8>) {
        let shown = (0..self.columns.len()).filter(|&at| !self.hidden.contains(&self.columns[at]));
        let layout = Vec::from_iter(shown.map(|at| {
            let title = self.columns[at].trim_end_matches("_ns").replace('_', " ");
            let cells = || self.rows.iter().map(|row| &row[at]);
            let widths =
                cells().map(|cell| cell.shown().chars().count()).filter(|it| *it <= WIDEST);
            (at, widths.fold(title.len(), usize::max), cells().any(Cell::is_number), title)
        }));
        for row in [None].into_iter().chain(self.rows.iter().map(Some)) {
            for &(at, width, is_number, ref title) in &layout {
                let text = row.map_or_else(|| title.clone(), |row| row[at].shown());
                let _ = if is_number {
                    write!(out, "{text:>width$}  ")
                } else {
                    write!(out, "{text:width$}  ")
                };
            }
            out.truncate(out.trim_ascii_end().len());
            out.push(b'\n');
        }
    }

    /// Adds a field to an object.
    pub fn put_json(&self, out: &mut Vec<u8>) {
        out.add(Piece::Field(self.name));
        out.array(&self.rows, |out, row| {
            out.object(|out| {
                for (column, cell) in self.columns.iter().zip(row) {
                    out.add(Piece::Field(column));
                    cell.add_to(out);
                }
            });
        });
    }
}
