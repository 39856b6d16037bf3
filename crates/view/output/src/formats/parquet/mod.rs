//! Parquet: a row for each line, with the host and the absolute time in every row.

mod group;
mod rows;
mod store;

use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

use parquet::errors::{ParquetError, Result};
use sysbeam_decode::Sink;

use self::group::{Group, MAGIC};
use self::rows::Rows;
use self::store::{Store, Stream};
use crate::Buffer;
use crate::structured::{Encoder, Line, Piece, StructuredSink, Tree};
use crate::target::Target;

/// A row group is held in memory until it has so many rows, or bytes of text.
const GROUP_ROWS: usize = 1 << 16;
const GROUP_BYTES: usize = 32 << 20;
/// How long rows wait for the file, unless saving would then take more than its share of the time.
const SAVE_EVERY: Duration = Duration::from_secs(1);
const SAVING_SHARE: u32 = 20;
/// A group that is not full yet lies in the file in at most so many pieces.
const MOST_PIECES: usize = 16;

/// A file that is brought up to date as the trace goes.
struct Saved {
    store: Store,
    /// How many of its groups are full. The rest are pieces of the next, which will replace them.
    full_groups: usize,
    /// The rows that those pieces have.
    rows_in_pieces: usize,
    /// Full groups that are not in it yet.
    waiting: Vec<Group>,
    next_save: Instant,
}

enum Output {
    File(Saved),
    Stream(Stream),
}

struct Table {
    output: Output,
    rows: Rows,
}

/// Fills a table until it is finished or fails.
struct TableEncoder {
    /// Takes the table's bytes unless they go to a file of their own.
    out: Buffer,
    table: Option<Table>,
    error: Option<ParquetError>,
}

pub fn sink(target: Target) -> Box<dyn Sink> {
    let Target { mut out, own_file, detail, .. } = target;
    let (table, error) = match Table::new(own_file, &mut out) {
        Ok(table) => (Some(table), None),
        Err(cause) => (None, Some(cause)),
    };
    Box::new(StructuredSink::new(TableEncoder { out, table, error }, detail))
}

/// The system's own error, where that is the cause.
fn cause_of(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => io::Error::other(cause),
        other => io::Error::other(other),
    }
}

impl Saved {
    fn is_due(&self, rows: &Rows) -> bool {
        let has_news = !self.waiting.is_empty() || rows.count > self.rows_in_pieces;
        let held: usize = self.waiting.iter().map(|group| group.bytes.len()).sum();
        has_news && (Instant::now() >= self.next_save || held >= GROUP_BYTES)
    }

    fn save(&mut self, rows: &Rows) -> Result<()> {
        let mut new = std::mem::take(&mut self.waiting);
        let adds_piece = new.is_empty() && self.store.groups() - self.full_groups < MOST_PIECES;
        let (kept, first_row) = match adds_piece {
            true => (self.store.groups(), self.rows_in_pieces),
            false => (self.full_groups, 0),
        };
        (self.full_groups, self.rows_in_pieces) = (self.full_groups + new.len(), rows.count);
        new.extend(rows.encode(first_row)?);
        let began = Instant::now();
        self.store.replace(kept, &new)?;
        // Each save writes the whole index, which grows with the file.
        self.next_save = began + SAVE_EVERY.max(began.elapsed() * SAVING_SHARE);
        Ok(())
    }
}

impl Table {
    /// The table goes to `file` if there is one, and otherwise to `out`.
    fn new(file: Option<File>, out: &mut Buffer) -> Result<Table> {
        let rows = Rows::new()?;
        let Some(file) = file else {
            out.extend_from_slice(MAGIC);
            return Ok(Table { output: Output::Stream(Stream::default()), rows });
        };
        let saved = Saved {
            store: Store::new(Box::new(file), rows.schema.clone())?,
            full_groups: 0,
            rows_in_pieces: 0,
            waiting: Vec::new(),
            next_save: Instant::now(),
        };
        Ok(Table { output: Output::File(saved), rows })
    }

    fn end_group(&mut self, out: &mut Buffer) -> Result<()> {
        let Some(group) = self.rows.take()? else { return Ok(()) };
        match &mut self.output {
            Output::File(file) => file.waiting.push(group),
            Output::Stream(stream) => stream.add(&group, out)?,
        }
        out.spill();
        Ok(())
    }

    fn save_if_due(&mut self) -> Result<()> {
        match &mut self.output {
            Output::File(file) if file.is_due(&self.rows) => file.save(&self.rows),
            _ => Ok(()),
        }
    }
}

impl TableEncoder {
    /// Gives up the table if the step fails.
    fn attempt(&mut self, step: impl FnOnce(&mut Table, &mut Buffer) -> Result<()>) {
        if let Some(Err(cause)) = self.table.as_mut().map(|table| step(table, &mut self.out)) {
            (self.table, self.error) = (None, Some(cause));
        }
    }
}

impl Tree for TableEncoder {
    fn add(&mut self, piece: Piece) {
        if let Some(table) = &mut self.table {
            table.rows.add(piece);
        }
    }
}

impl Encoder for TableEncoder {
    fn end_line(&mut self, line: &Line) {
        self.attempt(|table, out| {
            table.rows.end_row(line);
            if table.rows.count < GROUP_ROWS && table.rows.bytes < GROUP_BYTES {
                return Ok(());
            }
            table.end_group(out)?;
            table.save_if_due()
        });
    }

    fn tell_notice(&mut self, text: &str) {
        self.out.tell_user(text);
    }

    fn finish(&mut self) {
        self.attempt(|table, out| {
            table.end_group(out)?;
            match &mut table.output {
                Output::File(file) => file.save(&table.rows)?,
                Output::Stream(stream) => out.extend(stream.footer(&table.rows.schema)?),
            }
            Ok(())
        });
        self.table = None;
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(|table, _| table.save_if_due());
        self.error.take().map_or_else(|| self.out.flush_all(), |error| Err(cause_of(error)))
    }
}
