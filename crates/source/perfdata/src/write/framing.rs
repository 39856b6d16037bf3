//! What surrounds the records of a file: the header and events before, the features after.

use crate::extension::{MAGIC, VERSION};
use crate::features::FIRST_OWN;
use crate::read::FILE_HEADER_SIZE;
use crate::wire::Wire;
use crate::{Attr, Event};

const ENTRY_SIZE: u64 = Attr::SIZE as u64 + 16;

/// All before the data. Until the file is finished, `data_size` is 0 and there are no features.
pub(super) fn front(events: &[Event], data_size: u64, features: &[(u64, Vec<u8>)]) -> Vec<u8> {
    let ids_size: u64 = events.iter().map(|event| 8 * event.ids.len() as u64).sum();
    let attrs = (FILE_HEADER_SIZE + ids_size, ENTRY_SIZE * events.len() as u64);
    let mut out = b"PERFILE2".to_vec();
    ((FILE_HEADER_SIZE, ENTRY_SIZE), (attrs, (attrs.0 + attrs.1, data_size))).put(&mut out);
    let (no_event_types, mut bitmap) = ([0; 16], [0u8; 32]);
    for (number, _) in features.iter().filter(|(number, _)| *number < FIRST_OWN) {
        bitmap[*number as usize / 8] |= 1 << (number % 8);
    }
    out.extend(no_event_types.iter().chain(&bitmap));
    events.iter().flat_map(|event| &event.ids).for_each(|id| id.put(&mut out));
    let mut ids = (FILE_HEADER_SIZE, 0);
    for event in events {
        ids = (ids.0 + ids.1, 8 * event.ids.len() as u64);
        out.extend(event.attr.to_bytes());
        ids.put(&mut out);
    }
    out
}

/// All after the data, which ends at `start`: perf's features, then sysbeam's.
pub(super) fn back(start: u64, features: &[(u64, Vec<u8>)]) -> Vec<u8> {
    let (perfs, own) =
        features.split_at(features.partition_point(|(number, _)| *number < FIRST_OWN));
    let mut out = Vec::new();
    put_sections(start, perfs, false, &mut out);
    out.extend(MAGIC);
    ((VERSION, 0u16), own.len() as u32).put(&mut out);
    put_sections(start, own, true, &mut out);
    out
}

fn put_sections(start: u64, features: &[(u64, Vec<u8>)], numbered: bool, out: &mut Vec<u8>) {
    let table_size = features.len() * if numbered { 24 } else { 16 };
    let mut offset = start + (out.len() + table_size) as u64;
    for (number, body) in features {
        if numbered {
            number.put(out);
        }
        (offset, body.len() as u64).put(out);
        offset += body.len() as u64;
    }
    features.iter().for_each(|(_, body)| out.extend(body));
}
