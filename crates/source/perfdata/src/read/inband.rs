//! Metadata that arrives among the records: all of a pipe's, and sysbeam's additions.

use super::source::{RecordPosition, Source};
use crate::extension::{ITEM_DATA, ITEM_FEATURE, MAGIC, MAX_ITEM, VERSION};
use crate::record::HEADER_SIZE;
use crate::wire::{Cursor, text};
use crate::{Attr, Error, Kind, Metadata, features};

const UPDATE_NAME: u64 = 2;
const MAX_EVENTS: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Inband {
    /// The header had all the features, so their copies among the records are of no use.
    pub header_is_whole: bool,
    /// The pieces so far of an item that sysbeam carries.
    item: Vec<u8>,
    item_is_whole: bool,
    /// A copy of the last record that had trailing data.
    pub displaced: Vec<u8>,
}

/// What a record of perf's own turned out to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    /// It describes the recording.
    Metadata,
    /// The same, or AUX data; it is now in [`Inband::displaced`].
    Displaced,
    /// It completes [`Inband::item`].
    Carried,
    Other,
}

impl Inband {
    pub fn item(&self) -> &[u8] {
        &self.item
    }

    pub fn take(
        &mut self,
        place: &RecordPosition,
        source: &mut Source,
        metadata: &mut Metadata,
        warnings: &mut Vec<String>,
    ) -> Result<Found, Error> {
        let record = source.bytes(place);
        let mut body = Cursor::new(&record[HEADER_SIZE..], metadata.big_endian);
        let name = place.kind.name().unwrap_or_default();
        let short =
            || Error::damaged(place.offset, format!("a {name} record lacks some of its fields"));
        match place.kind {
            Kind::ATTR if metadata.events().len() >= MAX_EVENTS => {
                return Err(Error::damaged(place.offset, format!("more than {MAX_EVENTS} events")));
            }
            Kind::ATTR => {
                let (_, size): (u32, u32) = { body }.get().ok_or_else(short)?;
                let attr =
                    body.bytes(u64::from(size).max(Attr::LEAST_SIZE as u64)).ok_or_else(short)?;
                let ids = body.many(body.rest.len() as u64 / 8).unwrap_or_default();
                metadata.add_event(None, Attr::parse(attr, body.big_endian), ids);
            }
            Kind::FEATURE => {
                let number = body.u64().ok_or_else(short)?;
                // An empty one, numbered past the writer's last, ends the features.
                if !body.rest.is_empty()
                    || matches!(number, features::BRANCH_STACK | features::STAT)
                {
                    super::read_feature(metadata, number, body.rest, place.offset, warnings);
                }
            }
            Kind::BUILD_ID => {
                super::read_feature(metadata, features::BUILD_ID, record, place.offset, warnings);
            }
            Kind::EVENT_UPDATE => {
                if let Some((UPDATE_NAME, id)) = body.get() {
                    metadata.rename(id, text(body.rest));
                }
            }
            Kind::EVENT_TYPE => {
                if let Some(envelope) = body.rest.strip_prefix(MAGIC) {
                    return self.take_piece(envelope, place.offset, metadata, warnings);
                }
            }
            Kind::TRACING_DATA => {
                let size = body.u32().ok_or_else(short)?;
                if size as usize > MAX_ITEM {
                    return Err(Error::oversized(place.offset, size.into()));
                }
                record.clone_into(&mut self.displaced);
                let mut data = Vec::new();
                if source.trailing(place, size.into(), |piece| data.extend(piece))? {
                    super::read_feature(
                        metadata,
                        features::TRACING_DATA,
                        &data,
                        place.offset,
                        warnings,
                    );
                }
                return Ok(Found::Displaced);
            }
            Kind::AUXTRACE => {
                let size = body.u64().ok_or_else(short)?;
                record.clone_into(&mut self.displaced);
                source.trailing(place, size, |_| {})?;
                return Ok(Found::Displaced);
            }
            _ => return Ok(Found::Other),
        }
        Ok(Found::Metadata)
    }

    fn take_piece(
        &mut self,
        envelope: &[u8],
        offset: u64,
        metadata: &mut Metadata,
        warnings: &mut Vec<String>,
    ) -> Result<Found, Error> {
        let damaged =
            || Error::damaged(offset, "a piece of sysbeam's data does not fit its record");
        let mut envelope = Cursor::new(envelope, false);
        let (version, (kind, goes_on)): (u16, (u8, u8)) = envelope.get().ok_or_else(damaged)?;
        if version != VERSION {
            return Err(Error::TooNew { offset, version });
        }
        metadata.has_additions = true;
        if std::mem::replace(&mut self.item_is_whole, goes_on == 0) {
            self.item.clear();
        }
        self.item
            .extend(envelope.sized().filter(|_| self.item.len() < MAX_ITEM).ok_or_else(damaged)?);
        match kind {
            ITEM_DATA if self.item_is_whole => return Ok(Found::Carried),
            ITEM_FEATURE if self.item_is_whole && !self.header_is_whole => {
                let mut item = Cursor::new(&self.item, false);
                let number = item.u64().ok_or_else(damaged)?;
                super::read_feature(metadata, number, item.rest, offset, warnings);
            }
            _ => {}
        }
        Ok(Found::Metadata)
    }
}
