//! The table's columns, and the rows that are held in memory until they make a group.

use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::Result;
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::TypePtr;

use super::group::Group;
use crate::structured::{Line, Piece, Tree};

#[derive(Clone, Copy)]
enum Kind {
    Number,
    /// In microseconds, since Spark reads no finer ones.
    Time,
    Text,
    Json,
}

/// `other` takes the members that have no column, or do not fit theirs.
const COLUMNS: [(&str, Kind); 29] = [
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
    ("why", Kind::Json),
    ("service", Kind::Text),
    ("abspath", Kind::Text),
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

    fn add_text(&mut self, text: &[u8]) {
        self.texts.push(text.to_vec().into());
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
}

/// The rows since the last full group.
pub struct Rows {
    pub schema: TypePtr,
    pub count: usize,
    /// About how much text they hold.
    pub bytes: usize,
    columns: Vec<Column>,
    /// The member that is being written, and how many objects and arrays are open in it.
    key: &'static str,
    depth: usize,
    /// That member's value, as JSON.
    value: Vec<u8>,
    /// The members of the row's `other` so far, each after a comma.
    other: Vec<u8>,
}

impl Rows {
    pub fn new() -> Result<Rows> {
        let column =
            |(name, kind)| Column { name, kind, levels: vec![], numbers: vec![], texts: vec![] };
        let columns: Vec<_> = COLUMNS.map(column).into();
        let declared: String = columns.iter().map(Column::declaration).collect();
        let schema = Arc::new(parse_message_type(&format!("message sysbeam {{ {declared} }}"))?);
        let (value, other) = Default::default();
        Ok(Rows { schema, count: 0, bytes: 0, columns, key: "", depth: 0, value, other })
    }

    /// The group of the rows from `first` on, if there are any.
    pub fn encode(&self, first: usize) -> Result<Option<Group>> {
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

    pub fn take(&mut self) -> Result<Option<Group>> {
        let group = self.encode(0)?;
        for column in &mut self.columns {
            column.levels.clear();
            column.numbers.clear();
            column.texts.clear();
        }
        (self.count, self.bytes) = (0, 0);
        Ok(group)
    }

    /// Gives a member to its column or to `other`. `last` is its value, or closes the one in `value`.
    fn end_member(&mut self, last: Piece) {
        let column = self.columns[DERIVED..].iter_mut().find(|column| column.name == self.key);
        match (column.map(|column| (column.kind, column)), last) {
            (_, Piece::Null) => {}
            (Some((Kind::Number, column)), Piece::Signed(number)) => column.add_number(number),
            (Some((Kind::Number, column)), Piece::Unsigned(number)) if number >> 63 == 0 => {
                column.add_number(number as i64)
            }
            (
                Some((Kind::Text, column)),
                Piece::Plain(_) | Piece::Text(_) | Piece::Word(_) | Piece::Hex(_),
            ) => {
                let text = last.string(&mut self.value).unwrap_or_default();
                self.bytes += text.len();
                column.add_text(text);
            }
            (column, _) => {
                self.value.add(last);
                self.bytes += self.value.len();
                if let Some((Kind::Json, column)) = column {
                    column.add_text(&self.value);
                } else {
                    self.other.add(Piece::Member(self.key));
                    self.other.extend_from_slice(&self.value);
                }
            }
        }
        self.value.clear();
    }

    pub fn add(&mut self, piece: Piece) {
        match piece {
            Piece::Line(kind) => {
                self.key = "type";
                return self.end_member(Piece::Text(kind));
            }
            Piece::Member(key) => return self.key = key,
            Piece::Open(_) => self.depth += 1,
            Piece::Close(_) => self.depth -= 1,
            _ => {}
        }
        if self.depth == 0 { self.end_member(piece) } else { self.value.add(piece) }
    }

    pub fn end_row(&mut self, line: &Line) {
        let Some([host, time, unix_time, other]) = self.columns.first_chunk_mut::<DERIVED>() else {
            return;
        };
        if let Some(comma) = self.other.first_mut() {
            *comma = b'{';
            self.other.push(b'}');
            other.add_text(&self.other);
            self.other.clear();
        }
        host.add_text(line.session.host.as_bytes());
        if let Some(nanos) = line.unix_time() {
            time.add_number(nanos.div_euclid(1000));
            unix_time.add_number(nanos);
        }
        self.count += 1;
        self.columns.iter_mut().for_each(|column| column.levels.resize(self.count, 0));
    }
}
