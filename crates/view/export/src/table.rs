//! Parquet: a row for each line, with the host and the absolute time in every row.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::TypePtr;

use crate::Format;
use crate::group::Group;
use crate::json::{self, Line};
use crate::store::{Store, Stream};

/// A row group is held in memory until it has so many rows, or bytes of text.
const GROUP_ROWS: usize = 1 << 16;
const GROUP_BYTES: usize = 32 << 20;
/// How long rows wait for the file, unless saving would then take more than its share of the time.
const SAVE_EVERY: Duration = Duration::from_secs(1);
const SAVING_SHARE: u32 = 20;
/// A group that is not full yet lies in the file in at most so many pieces.
const MOST_PIECES: usize = 16;

#[derive(Clone, Copy)]
enum Kind {
    Number,
    /// In microseconds, since Spark reads no finer ones.
    Time,
    Text,
    Json,
}

/// `other` takes the members that have no column, or do not fit theirs.
const COLUMNS: [(&str, Kind); 26] = [
    ("host", Kind::Text),
    ("time", Kind::Time),
    ("unix_time_ns", Kind::Number),
    ("other", Kind::Json),
    ("type", Kind::Text),
    ("time_ns", Kind::Number),
    ("duration_ns", Kind::Number),
    ("pid", Kind::Number),
    ("tid", Kind::Number),
    ("comm", Kind::Text),
    ("abi", Kind::Text),
    ("nr", Kind::Number),
    ("name", Kind::Text),
    ("args", Kind::Json),
    ("ret", Kind::Number),
    ("errno", Kind::Text),
    ("fds", Kind::Json),
    ("signal", Kind::Text),
    ("code", Kind::Number),
    ("fields", Kind::Json),
    ("stack", Kind::Json),
    ("child_pid", Kind::Number),
    ("child_tid", Kind::Number),
    ("filename", Kind::Text),
    ("count", Kind::Number),
    ("text", Kind::Text),
];
/// So many of the first columns are not a line's members.
const DERIVED: usize = 4;

struct Column {
    name: &'static str,
    kind: Kind,
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
    numbers: Vec<i64>,
    texts: Vec<ByteArray>,
}

impl Column {
    fn declaration(&self) -> String {
        let (physical, logical) = match self.kind {
            Kind::Number => ("INT64", ""),
            Kind::Time => ("INT64", "(TIMESTAMP(MICROS,true))"),
            Kind::Text => ("BYTE_ARRAY", "(STRING)"),
            Kind::Json => ("BYTE_ARRAY", "(JSON)"),
        };
        format!("OPTIONAL {physical} {} {logical};", self.name)
    }

    fn add_number(&mut self, number: i64) {
        self.numbers.push(number);
        self.levels.push(1);
    }

    fn add_text(&mut self, text: &str) {
        self.texts.push(text.into());
        self.levels.push(1);
    }

    /// Writes the rows from `first` on.
    fn write(&self, first: usize, out: &mut SerializedColumnWriter) -> Result<usize> {
        let (earlier, levels) = self.levels.split_at(first);
        let (skipped, levels) = (earlier.iter().filter(|&&it| it != 0).count(), Some(levels));
        match self.kind {
            Kind::Number | Kind::Time => {
                out.typed::<Int64Type>().write_batch(&self.numbers[skipped..], levels, None)
            }
            Kind::Text | Kind::Json => {
                out.typed::<ByteArrayType>().write_batch(&self.texts[skipped..], levels, None)
            }
        }
    }

    /// None if the value is not of the column's kind.
    fn add(&mut self, value: &str) -> Option<()> {
        match self.kind {
            Kind::Number | Kind::Time => self.add_number(value.parse().ok()?),
            Kind::Text => self.add_text(&json::string(value)?),
            Kind::Json => self.add_text(value),
        }
        Some(())
    }
}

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

pub struct Table {
    output: Output,
    rows: Rows,
    host: String,
    /// In the order of time.
    clock_settings: Vec<(u64, i64)>,
}

/// The rows since the last full group.
struct Rows {
    schema: TypePtr,
    columns: Vec<Column>,
    count: usize,
    bytes: usize,
}

/// Nanoseconds by the setting that held at that time: a call's row may come after a later one.
fn since_epoch(settings: &[(u64, i64)], elapsed: u64) -> Option<i64> {
    let &(since, nanos) = settings[..settings.partition_point(|it| it.0 <= elapsed)].last()?;
    nanos.checked_add_unsigned(elapsed.checked_sub(since)?)
}

/// The system's own error, where that is the cause.
fn cause_of(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => io::Error::other(cause),
        other => io::Error::other(other),
    }
}

impl Rows {
    fn new() -> Result<Rows> {
        let column =
            |(name, kind)| Column { name, kind, levels: vec![], numbers: vec![], texts: vec![] };
        let columns: Vec<_> = COLUMNS.map(column).into();
        let declared: String = columns.iter().map(Column::declaration).collect();
        let schema = Arc::new(parse_message_type(&format!("message sysbeam {{ {declared} }}"))?);
        Ok(Rows { schema, columns, count: 0, bytes: 0 })
    }

    /// The group of the rows from `first` on, if there are any.
    fn encode(&self, first: usize) -> Result<Option<Group>> {
        let encode = || {
            Group::encode(&self.schema, |group| {
                for column in &self.columns {
                    let Some(mut out) = group.next_column()? else { break };
                    column.write(first, &mut out)?;
                    out.close()?;
                }
                Ok(())
            })
        };
        (first < self.count).then(encode).transpose()
    }

    fn take(&mut self) -> Result<Option<Group>> {
        let group = self.encode(0)?;
        for column in &mut self.columns {
            column.levels.clear();
            column.numbers.clear();
            column.texts.clear();
        }
        (self.count, self.bytes) = (0, 0);
        Ok(group)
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
    pub fn new(out: Box<dyn Write + Send>, file: Option<File>) -> io::Result<Table> {
        let rows = Rows::new().map_err(cause_of)?;
        let output = match file {
            Some(file) => Output::File(Saved {
                store: Store::new(Box::new(file), rows.schema.clone()).map_err(cause_of)?,
                full_groups: 0,
                rows_in_pieces: 0,
                waiting: Vec::new(),
                next_save: Instant::now(),
            }),
            None => Output::Stream(Stream::new(out, rows.schema.clone()).map_err(cause_of)?),
        };
        Ok(Table { output, rows, host: String::new(), clock_settings: Vec::new() })
    }

    fn end_group(&mut self) -> Result<()> {
        let Some(group) = self.rows.take()? else { return Ok(()) };
        match &mut self.output {
            Output::File(file) => file.waiting.push(group),
            Output::Stream(stream) => stream.add(&group)?,
        }
        Ok(())
    }
}

impl Format for Table {
    fn line(&mut self, line: &Line) -> io::Result<()> {
        let is_start = line.kind() == "start";
        if is_start {
            self.host = line.text("host").unwrap_or_default().into();
        }
        self.clock_settings.extend(line.clock_setting());
        let Some(([host, time, unix_time, other], members)) =
            self.rows.columns.split_first_chunk_mut::<DERIVED>()
        else {
            return Ok(());
        };
        let mut rest = String::new();
        for &(key, value) in &line.0 {
            self.rows.bytes += value.len();
            if members.iter_mut().find(|it| it.name == key).and_then(|it| it.add(value)).is_none() {
                rest.extend([if rest.is_empty() { "{\"" } else { ",\"" }, key, "\":", value]);
            }
        }
        if !rest.is_empty() {
            other.add_text(&(rest + "}"));
        }
        host.add_text(&self.host);
        let elapsed = line.number("time_ns").or(is_start.then_some(0));
        if let Some(nanos) = elapsed.and_then(|it| since_epoch(&self.clock_settings, it)) {
            time.add_number(nanos.div_euclid(1000));
            unix_time.add_number(nanos);
        }
        let rows = &mut self.rows;
        rows.count += 1;
        rows.columns.iter_mut().for_each(|column| column.levels.resize(rows.count, 0));
        if rows.count >= GROUP_ROWS || rows.bytes >= GROUP_BYTES {
            self.end_group().map_err(cause_of)?;
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.output {
            Output::File(file) if file.is_due(&self.rows) => {
                file.save(&self.rows).map_err(cause_of)
            }
            _ => Ok(()),
        }
    }

    fn finish(&mut self) -> io::Result<()> {
        let ended = self.end_group().and_then(|()| match &mut self.output {
            Output::File(file) => file.save(&self.rows),
            Output::Stream(stream) => stream.finish(),
        });
        ended.map_err(cause_of)
    }
}
