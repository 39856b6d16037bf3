//! Parquet: a row for each line, with the host and the absolute time in every row.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::TypePtr;

use crate::Format;
use crate::json::{self, Line};
use crate::salvage::Salvage;

/// A row group is held in memory until it has so many rows, or bytes of text.
const GROUP_ROWS: usize = 1 << 16;
const GROUP_BYTES: usize = 32 << 20;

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

type Output = Box<dyn Write + Send>;

pub struct Table {
    /// The output, until the first row group is written.
    unopened: Option<Output>,
    writer: Option<SerializedFileWriter<Output>>,
    salvage: Option<Salvage>,
    columns: Vec<Column>,
    rows: usize,
    bytes: usize,
    host: String,
    start: Option<i64>,
}

/// The system's own error, where that is the cause.
fn cause_of(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => io::Error::other(cause),
        other => io::Error::other(other),
    }
}

impl Table {
    pub fn new(out: Output, file: Option<File>) -> Table {
        let column =
            |(name, kind)| Column { name, kind, levels: vec![], numbers: vec![], texts: vec![] };
        let columns = COLUMNS.map(column).into();
        Table {
            unopened: Some(out),
            writer: None,
            salvage: file.map(Salvage::new),
            columns,
            rows: 0,
            bytes: 0,
            host: String::new(),
            start: None,
        }
    }

    fn schema(&self) -> Result<TypePtr> {
        let columns: String = self.columns.iter().map(Column::declaration).collect();
        parse_message_type(&format!("message sysbeam {{ {columns} }}")).map(Arc::new)
    }

    /// Leaves the file readable, if it can.
    fn fail(&mut self, error: ParquetError) -> io::Error {
        self.salvage.iter_mut().for_each(Salvage::note_failure);
        // As it is dropped, its buffer tries to write once more.
        self.writer = None;
        if let (Some(salvage), Ok(schema)) = (self.salvage.take(), self.schema()) {
            salvage.finish(&schema);
        }
        cause_of(error)
    }

    fn write_group(&mut self) -> Result<()> {
        if let Some(out) = self.unopened.take() {
            let properties =
                WriterProperties::builder().set_compression(Compression::SNAPPY).build();
            self.writer =
                Some(SerializedFileWriter::new(out, self.schema()?, Arc::new(properties))?);
        }
        let Some(writer) = self.writer.as_mut().filter(|_| self.rows > 0) else { return Ok(()) };
        let mut group = writer.next_row_group()?;
        for column in &mut self.columns {
            let Some(mut out) = group.next_column()? else { break };
            let levels = Some(&column.levels[..]);
            match column.kind {
                Kind::Number | Kind::Time => {
                    out.typed::<Int64Type>().write_batch(&column.numbers, levels, None)
                }
                Kind::Text | Kind::Json => {
                    out.typed::<ByteArrayType>().write_batch(&column.texts, levels, None)
                }
            }?;
            out.close()?;
            column.levels.clear();
            column.numbers.clear();
            column.texts.clear();
        }
        (self.rows, self.bytes) = (0, 0);
        let group = group.close()?;
        if let Some(salvage) = &mut self.salvage {
            salvage.note_group(&group, writer.bytes_written() as u64);
        }
        Ok(())
    }
}

impl Format for Table {
    fn line(&mut self, line: &Line) -> io::Result<()> {
        let is_start = line.kind() == "start";
        if is_start {
            (self.host, self.start) =
                (line.text("host").unwrap_or_default().into(), line.start_time());
        }
        let Some(([host, time, unix_time, other], members)) =
            self.columns.split_first_chunk_mut::<DERIVED>()
        else {
            return Ok(());
        };
        let mut rest = String::new();
        for &(key, value) in &line.0 {
            self.bytes += value.len();
            if members.iter_mut().find(|it| it.name == key).and_then(|it| it.add(value)).is_none() {
                rest.extend([if rest.is_empty() { "{\"" } else { ",\"" }, key, "\":", value]);
            }
        }
        if !rest.is_empty() {
            other.add_text(&(rest + "}"));
        }
        host.add_text(&self.host);
        let elapsed = line.number("time_ns").or(is_start.then_some(0));
        if let Some(nanos) =
            self.start.zip(elapsed).and_then(|(start, it)| start.checked_add_unsigned(it))
        {
            time.add_number(nanos.div_euclid(1000));
            unix_time.add_number(nanos);
        }
        self.rows += 1;
        self.columns.iter_mut().for_each(|column| column.levels.resize(self.rows, 0));
        if self.rows >= GROUP_ROWS || self.bytes >= GROUP_BYTES {
            self.write_group().map_err(|error| self.fail(error))?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.write_group()
            .and_then(|()| self.writer.iter_mut().try_for_each(|writer| writer.finish().map(drop)))
            .map_err(|error| self.fail(error))
    }
}
