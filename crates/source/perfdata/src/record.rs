//! A record, as the reader lends it.

use std::borrow::Cow;

use crate::wire::Cursor;
use crate::{Body, Error, Kind, Metadata, Origin, Sample};

pub(crate) const HEADER_SIZE: usize = 8;
/// The largest aligned size that fits a record's `u16`.
pub(crate) const MAX_SIZE: usize = 65528;

/// One record, parsed on demand.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub kind: Kind,
    pub misc: u16,
    /// What follows the record's header.
    pub data: &'a [u8],
    /// Where it is in the input; for compressed data, where the compressed record is.
    pub offset: u64,
    /// What is known of the recording at this point.
    pub metadata: &'a Metadata,
    /// What sysbeam carried in the `EVENT_TYPE` records that end with this one.
    pub carried: Option<&'a [u8]>,
}

impl<'a> Record<'a> {
    /// Views the bytes of one record, header included, such as a perf event's ring holds.
    #[inline]
    pub fn new(bytes: &'a [u8], offset: u64, metadata: &'a Metadata) -> Option<Record<'a>> {
        let mut cursor = Cursor::new(bytes, metadata.big_endian);
        let (kind, misc, _size) = (Kind(cursor.u32()?), cursor.u16()?, cursor.u16()?);
        Some(Record { kind, misc, data: cursor.rest, offset, metadata, carried: None })
    }

    #[inline]
    pub(crate) fn cursor(&self) -> Cursor<'a> {
        Cursor::new(self.data, self.metadata.big_endian)
    }

    /// The index of the event that it belongs to, if it is the kernel's and its id is known.
    #[inline]
    pub fn event(&self) -> Option<usize> {
        self.kind.is_kernel().then(|| self.metadata.event_of(self)).flatten()
    }

    /// The thread, time and CPU, as far as the event records them.
    #[inline]
    pub fn origin(&self) -> Origin {
        let attr = self.event().map(|event| &self.metadata.events()[event].attr);
        let origin = attr.and_then(|attr| match self.kind {
            Kind::SAMPLE => Sample::parse_head(&mut self.cursor(), attr).map(|head| head.origin),
            _ => Origin::parse_trailer(self.cursor(), attr),
        });
        origin.unwrap_or(Origin::UNKNOWN)
    }

    /// The time of its [`origin`](Self::origin), which in a sample of this event is quick to find.
    #[inline]
    pub(crate) fn time_in(&self, event: Option<usize>) -> u64 {
        let Some(event) = event.filter(|_| self.kind == Kind::SAMPLE) else {
            return self.origin().time;
        };
        Sample::time(self.cursor(), &self.metadata.events()[event].attr).unwrap_or(0)
    }

    /// Its contents.
    #[inline]
    pub fn body(&self) -> Result<Body<'a>, Error> {
        Body::parse(self).ok_or_else(|| self.too_short())
    }

    #[cold]
    pub(crate) fn too_short(&self) -> Error {
        let name = self.kind.name().map_or_else(|| self.kind.0.to_string().into(), Cow::from);
        let size = self.data.len() + HEADER_SIZE;
        Error::damaged(
            self.offset,
            format!("a {name} record of {size} bytes lacks some of its fields"),
        )
    }
}
