//! The file header, and the sections that it points to.

use std::io::{Read, Seek, SeekFrom};

use crate::extension::{MAGIC, MAX_ITEM, VERSION};
use crate::wire::Cursor;
use crate::{Attr, Error, Metadata, Sections, features};

pub(crate) const FILE_HEADER_SIZE: u64 = 104;
pub(crate) const PIPE_HEADER_SIZE: u64 = 16;
/// Before Linux 2.6.33 there was no bitmap of features.
const OLD_HEADER_SIZE: u64 = 72;

/// What the first 16 bytes say.
pub(super) struct Opening {
    pub big_endian: bool,
    pub header_size: u64,
}

impl Opening {
    pub fn parse(bytes: &[u8]) -> Result<Opening, Error> {
        let foreign = |cause: &str| Err(Error::Foreign(cause.into()));
        let big_endian = match bytes.get(..8) {
            _ if bytes.is_empty() => return foreign("there is no data"),
            Some(b"PERFILE2") => false,
            Some(b"2ELIFREP") => true,
            Some(b"PERFFILE") => return foreign("the magic is that of perf before 3.4"),
            _ => {
                let start = bytes[..bytes.len().min(8)].escape_ascii();
                return foreign(&format!("it has \"{start}\" in place of \"PERFILE2\""));
            }
        };
        match Cursor::new(&bytes[8..], big_endian).u64() {
            Some(header_size @ (PIPE_HEADER_SIZE | OLD_HEADER_SIZE | FILE_HEADER_SIZE..=4096)) => {
                Ok(Opening { big_endian, header_size })
            }
            Some(size) => Err(Error::damaged(8, format!("the header claims {size} bytes"))),
            None => Err(Error::damaged(8, "the file ends within its header")),
        }
    }
}

/// Each feature's number, offset and size.
type FeatureTable = Vec<(u64, (u64, u64))>;

pub(super) struct File<'a, R> {
    pub input: &'a mut R,
    pub size: u64,
    pub big_endian: bool,
    /// Sections that overlap must not add up to more memory than the file has bytes.
    pub unclaimed: u64,
}

impl<R: Read + Seek> File<'_, R> {
    /// `None` if the section does not lie within the file.
    fn section(&mut self, (offset, size): (u64, u64)) -> Result<Option<Vec<u8>>, Error> {
        if size > self.unclaimed || offset.checked_add(size).is_none_or(|end| end > self.size) {
            return Ok(None);
        }
        if size > MAX_ITEM as u64 {
            return Err(Error::oversized(offset, size));
        }
        self.unclaimed -= size;
        let mut bytes = vec![0; size as usize];
        self.input.seek(SeekFrom::Start(offset))?;
        self.input.read_exact(&mut bytes)?;
        Ok(Some(bytes))
    }

    fn required(&mut self, what: &str, place: (u64, u64), at: u64) -> Result<Vec<u8>, Error> {
        let ((offset, size), end) = (place, self.size);
        let cause =
            || format!("{what} ({size} bytes at {offset}) does not fit the file's {end} bytes");
        self.section(place)?.ok_or_else(|| Error::damaged(at, cause()))
    }

    /// Reads the events and the features. Returns whether the file is whole.
    pub fn read(
        &mut self,
        header_size: u64,
        metadata: &mut Metadata,
        warnings: &mut Vec<String>,
    ) -> Result<bool, Error> {
        let mut header = self.required("the header", (0, header_size), 0)?;
        header.resize(FILE_HEADER_SIZE as usize, 0);
        let word = |at: usize| Cursor::new(&header[at..], metadata.big_endian).u64().unwrap_or(0);
        let (entry_size, attrs, data) = (word(16), (word(24), word(32)), (word(40), word(48)));
        self.read_events(attrs, entry_size, metadata)?;
        if data.0 < header_size {
            return Err(Error::damaged(40, format!("the data is said to begin at {}", data.0)));
        }
        let data_end = data.0.saturating_add(data.1);
        metadata.sections = Some(Sections { data: data.0..data_end });
        let numbers = feature_numbers(&header[OLD_HEADER_SIZE as usize..], self.big_endian);
        let Some(mut features) = self.perfs_features(&numbers, data_end)? else { return Ok(false) };
        let end = features.iter().map(|(_, (offset, size))| offset.saturating_add(*size)).max();
        // A recorder that was killed has stated no size. Its records, taken for the table of
        // features, then point far beyond any file.
        if data.1 == 0 && end.is_none_or(|end| end > self.size) {
            return Ok(false);
        }
        // What follows the last feature of another writer's file means nothing.
        if self.section((data.0.saturating_add(8), 8))?.is_some_and(|start| start == MAGIC) {
            let Some(own) = self.own_features(end.unwrap_or(data_end))? else { return Ok(false) };
            features.extend(own);
        }
        let mut whole = true;
        for (number, place) in features {
            match self.section(place)? {
                Some(body) => super::read_feature(metadata, number, &body, place.0, warnings),
                None => whole = false,
            }
        }
        Ok(whole)
    }

    fn read_events(
        &mut self,
        attrs: (u64, u64),
        entry_size: u64,
        metadata: &mut Metadata,
    ) -> Result<(), Error> {
        if entry_size < Attr::LEAST_SIZE as u64 + 16 || !attrs.1.is_multiple_of(entry_size) {
            let cause =
                format!("{} bytes of events are no list of entries of {entry_size}", attrs.1);
            return Err(Error::damaged(16, cause));
        }
        let entries = self.required("the list of events", attrs, 24)?;
        for (index, entry) in entries.chunks(entry_size as usize).enumerate() {
            let (attr, ids) = entry.split_at(entry.len() - 16);
            let place = Cursor::new(ids, self.big_endian).get().unwrap_or_default();
            let at = attrs.0 + (index * entry.len() + attr.len()) as u64;
            let ids = self.required("an event's list of ids", place, at)?;
            let ids = Cursor::new(&ids, self.big_endian).many(place.1 / 8).unwrap_or_default();
            metadata.add_event(None, Attr::parse(attr, self.big_endian), ids);
        }
        Ok(())
    }

    /// The table that follows the data; `None` if it is cut.
    fn perfs_features(
        &mut self,
        numbers: &[u64],
        start: u64,
    ) -> Result<Option<FeatureTable>, Error> {
        let table = self.section((start, 16 * numbers.len() as u64))?;
        let places =
            table.and_then(|it| Cursor::new(&it, self.big_endian).many(numbers.len() as u64));
        Ok(places.map(|places| numbers.iter().copied().zip(places).collect()))
    }

    /// The table of sysbeam's features, which follows perf's last; `None` if it is cut.
    fn own_features(&mut self, start: u64) -> Result<Option<FeatureTable>, Error> {
        let head = self.section((start, 16))?.unwrap_or_default();
        let Some(head) = head.strip_prefix(MAGIC) else { return Ok(None) };
        let (version, (_reserved, count)): (u16, (u16, u32)) =
            Cursor::new(head, false).get().unwrap_or_default();
        if version != VERSION {
            return Err(Error::TooNew { offset: start, version });
        }
        let table = self.section((start + 16, 24 * u64::from(count)))?;
        Ok(table.and_then(|table| Cursor::new(&table, false).many(count.into())))
    }
}

/// The bitmap is of the writer's `long`s. Only a host name, which all files have, tells whether
/// a big-endian writer's were of 64 bits or 32.
fn feature_numbers(bitmap: &[u8], big_endian: bool) -> Vec<u64> {
    let is_set = |bit: u64, flip: usize| bitmap[(bit as usize / 8) ^ flip] >> (bit % 8) & 1 == 1;
    let flip = match big_endian {
        false => 0,
        true if is_set(features::HOSTNAME, 3) && !is_set(features::HOSTNAME, 7) => 3,
        true => 7,
    };
    (0..256).filter(|bit| is_set(*bit, flip)).collect()
}
