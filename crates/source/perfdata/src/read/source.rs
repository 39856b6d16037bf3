//! Splits the data into records, in the order in which they are stored, inflating as it goes.

use std::io::{self, Read};
use std::ops::Range;

use zstd::stream::raw::{Decoder, Operation};

use super::window::Window;
use crate::record::HEADER_SIZE;
use crate::wire::Cursor;
use crate::{Error, Kind};

/// Where a record is, until the source is next asked for something.
#[derive(Clone, Debug)]
pub(super) struct RecordPosition {
    inflated: bool,
    range: Range<usize>,
    pub kind: Kind,
    pub offset: u64,
}

pub(super) struct Source {
    input: Box<dyn Read + Send>,
    window: Window,
    inflater: Option<Inflater>,
    big_endian: bool,
    /// The input ended within a record, or within the data that follows one, at this offset.
    pub cut_at: Option<u64>,
}

/// All compressed records together are one zstd stream, and a record may straddle two of them.
struct Inflater {
    decoder: Decoder<'static>,
    window: Window,
    pending: Vec<u8>,
    consumed: usize,
    offset: u64,
}

/// Takes the next record from the window, or returns `None` once `read` gives no more.
#[inline]
fn take_record(
    window: &mut Window,
    big_endian: bool,
    offset: u64,
    mut read: impl FnMut(&mut [u8]) -> io::Result<usize>,
) -> Result<Option<(Kind, Range<usize>)>, Error> {
    window.fill(HEADER_SIZE, &mut read)?;
    let mut header = Cursor::new(window.unread(), big_endian);
    let (Some(kind), Some(_misc), Some(size)) = (header.u32(), header.u16(), header.u16()) else {
        return Ok(None);
    };
    if usize::from(size) < HEADER_SIZE {
        let cause =
            format!("a record of type {kind} claims {size} bytes, less than its own header");
        return Err(Error::damaged(offset, cause));
    }
    Ok(window.fill(size.into(), read)?.then(|| (Kind(kind), window.take(size.into()))))
}

impl Inflater {
    #[inline]
    fn next(&mut self, big_endian: bool) -> Result<Option<RecordPosition>, Error> {
        let Inflater { decoder, window, pending, consumed, offset } = self;
        let inflate = |out: &mut [u8]| loop {
            let status = decoder.run_on_buffers(&pending[*consumed..], out)?;
            *consumed += status.bytes_read;
            if status.bytes_written > 0 || status.bytes_read == 0 || *consumed == pending.len() {
                return Ok(status.bytes_written);
            }
        };
        let record =
            take_record(window, big_endian, *offset, inflate).map_err(|error| match error {
                Error::Io(cause) => {
                    Error::damaged(*offset, format!("zstd cannot inflate it: {cause}"))
                }
                other => other,
            })?;
        Ok(record.map(|(kind, range)| RecordPosition {
            inflated: true,
            range,
            kind,
            offset: *offset,
        }))
    }
}

impl Source {
    pub fn new(input: Box<dyn Read + Send>, offset: u64, big_endian: bool) -> Source {
        Source { input, window: Window::new(offset), inflater: None, big_endian, cut_at: None }
    }

    #[inline]
    pub fn bytes(&self, place: &RecordPosition) -> &[u8] {
        match &self.inflater {
            Some(inflater) if place.inflated => inflater.window.taken(place.range.clone()),
            _ => self.window.taken(place.range.clone()),
        }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<RecordPosition>, Error> {
        if let Some(inflater) = &mut self.inflater
            && let Some(place) = inflater.next(self.big_endian)?
        {
            return Ok(Some(place));
        }
        let (offset, input) = (self.window.offset, &mut self.input);
        let Some((kind, range)) =
            take_record(&mut self.window, self.big_endian, offset, |out| input.read(out))?
        else {
            let half_inflated =
                self.inflater.as_ref().is_some_and(|it| !it.window.unread().is_empty());
            if half_inflated || !self.window.unread().is_empty() {
                self.cut_at.get_or_insert(offset);
            }
            return Ok(None);
        };
        if matches!(kind, Kind::COMPRESSED | Kind::COMPRESSED2) {
            self.inflate(kind, range.clone(), offset)?;
        }
        Ok(Some(RecordPosition { inflated: false, range, kind, offset }))
    }

    fn inflate(&mut self, kind: Kind, record: Range<usize>, offset: u64) -> Result<(), Error> {
        let mut body = Cursor::new(&self.window.taken(record)[HEADER_SIZE..], self.big_endian);
        let data = match kind {
            Kind::COMPRESSED => Some(body.rest),
            _ => body.u64().and_then(|size| body.bytes(size)),
        };
        let data =
            data.ok_or_else(|| Error::damaged(offset, "compressed data overruns its record"))?;
        let inflater = match &mut self.inflater {
            Some(inflater) => inflater,
            none => none.insert(Inflater {
                decoder: Decoder::new()?,
                window: Window::new(0),
                pending: Vec::new(),
                consumed: 0,
                offset,
            }),
        };
        inflater.pending.clear();
        inflater.pending.extend_from_slice(data);
        (inflater.consumed, inflater.offset) = (0, offset);
        Ok(())
    }

    /// Passes on the `size` bytes that follow the record at `place` outside its own size.
    /// The record itself is then no longer at `place`.
    pub fn trailing(
        &mut self,
        place: &RecordPosition,
        mut size: u64,
        mut each: impl FnMut(&[u8]),
    ) -> Result<bool, Error> {
        if place.inflated {
            return Err(Error::damaged(place.offset, "a record with trailing data is compressed"));
        }
        while size > 0 {
            if !self.window.fill(1, |out| self.input.read(out))? {
                self.cut_at = Some(place.offset);
                return Ok(false);
            }
            let piece = self.window.take(size.min(self.window.unread().len() as u64) as usize);
            size -= piece.len() as u64;
            each(self.window.taken(piece));
        }
        Ok(true)
    }
}
