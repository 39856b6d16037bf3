//! The contents of a script's map: a tree of values, flattened into a record's payloads.

use crate::layout::*;
use crate::{Malformed, Payloads, RecordBuilder, header};

/// Types nest no deeper in any map, and a damaged record must not exhaust the stack.
const MAX_DEPTH: usize = 48;

/// A key or value in a map.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MapValue {
    Signed(i64),
    Unsigned(u64),
    Address(u64),
    /// An enumerator's name, or a floating-point number.
    Word(String),
    /// A character array, up to its NUL.
    Text(Vec<u8>),
    /// An array, or the values of a per-CPU map by CPU.
    List(Vec<MapValue>),
    Struct(Vec<(String, MapValue)>),
}

/// A map at the end of a trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapDump {
    pub name: String,
    /// Keys and values.
    pub entries: Vec<(MapValue, MapValue)>,
}

impl MapDump {
    /// Appends it as one record.
    pub fn write(&self, records: &mut Vec<u8>, time: u64) {
        let mut record = RecordBuilder::new(records, &header(RECORD_MAP, time));
        record.payload(MAP_WORD, 0, 0, self.name.as_bytes());
        for (key, value) in &self.entries {
            key.write(&mut record);
            value.write(&mut record);
        }
    }

    /// Reads a record's payloads. Names come out as ASCII that needs no escapes.
    pub fn read(mut payloads: Payloads) -> Result<MapDump, Malformed> {
        let name = word(payloads.next().ok_or(Malformed)?.1);
        let mut entries = Vec::new();
        while !payloads.0.is_empty() {
            entries.push((MapValue::read(&mut payloads, 0)?, MapValue::read(&mut payloads, 0)?));
        }
        Ok(MapDump { name, entries })
    }
}

fn word(bytes: &[u8]) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
    bytes.iter().map(|&byte| if is_plain(byte) { byte.into() } else { '?' }).collect()
}

impl MapValue {
    fn write(&self, record: &mut RecordBuilder) {
        let mut put = |kind, number, body: &[u8]| _ = record.payload(kind, 0, number, body);
        match self {
            MapValue::Signed(number) => put(MAP_SIGNED, *number as u64, &[]),
            MapValue::Unsigned(number) => put(MAP_UNSIGNED, *number, &[]),
            MapValue::Address(address) => put(MAP_ADDRESS, *address, &[]),
            MapValue::Word(word) => put(MAP_WORD, 0, word.as_bytes()),
            MapValue::Text(text) => put(MAP_TEXT, 0, text),
            MapValue::List(items) => {
                put(MAP_LIST, items.len() as u64, &[]);
                items.iter().for_each(|item| item.write(record));
            }
            MapValue::Struct(fields) => {
                put(MAP_STRUCT, fields.len() as u64, &[]);
                for (name, value) in fields {
                    value.write(record.payload(MAP_WORD, 0, 0, name.as_bytes()));
                }
            }
        }
    }

    fn read(payloads: &mut Payloads, depth: usize) -> Result<MapValue, Malformed> {
        let (head, body) = payloads.next().filter(|_| depth < MAX_DEPTH).ok_or(Malformed)?;
        let inner = |payloads: &mut Payloads| MapValue::read(payloads, depth + 1);
        Ok(match head.kind {
            MAP_SIGNED => MapValue::Signed(head.key as i64),
            MAP_UNSIGNED => MapValue::Unsigned(head.key),
            MAP_ADDRESS => MapValue::Address(head.key),
            MAP_WORD => MapValue::Word(word(body)),
            MAP_TEXT => MapValue::Text(body.to_vec()),
            MAP_LIST => {
                MapValue::List((0..head.key).map(|_| inner(payloads)).collect::<Result<_, _>>()?)
            }
            MAP_STRUCT => {
                let field = |_| Ok((word(payloads.next().ok_or(Malformed)?.1), inner(payloads)?));
                MapValue::Struct((0..head.key).map(field).collect::<Result<_, _>>()?)
            }
            _ => return Err(Malformed),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dump_reads_back_unless_it_is_cut() {
        let list = MapValue::List(vec![MapValue::Signed(-1), MapValue::Text(b"a\"".to_vec())]);
        let value = MapValue::Struct(vec![("list".into(), list)]);
        let dump = MapDump { name: "m".into(), entries: vec![(MapValue::Unsigned(7), value)] };
        let mut record = Vec::new();
        dump.write(&mut record, 0);
        let payloads = &record[size_of::<Header>()..];
        assert_eq!(MapDump::read(Payloads(payloads)), Ok(dump));
        assert_eq!(MapDump::read(Payloads(&payloads[..payloads.len() - 24])), Err(Malformed));
    }
}
