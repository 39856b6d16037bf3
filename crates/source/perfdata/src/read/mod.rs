//! The reader.

mod gaps;
mod header;
mod inband;
mod progress;
mod sorter;
mod source;
mod window;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::path::Path;

use gaps::GapFinder;
use header::Opening;
pub(crate) use header::{FILE_HEADER_SIZE, PIPE_HEADER_SIZE};
use inband::{Found, Inband};
use progress::Progress;
use sorter::Sorter;
use source::{RecordPosition, Source};

use crate::{Error, Kind, Metadata, Record, features};

const MAX_WARNINGS: usize = 20;

/// The order in which a reader gives records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// As they are stored.
    File,
    /// By time; those that have none come as soon as they are met.
    Time,
}

/// Reads a recording from start to end, in memory that does not grow with it.
pub struct Reader {
    metadata: Metadata,
    source: Source,
    inband: Inband,
    sorter: Sorter,
    gap_finder: Option<GapFinder>,
    order: Order,
    size: Option<u64>,
    progress: Option<Progress>,
    /// Set at the end of the input, with the error that follows the records still held.
    ended: Option<Option<Error>>,
    warnings: Vec<String>,
    unknown_records: u64,
    strays: u64,
}

enum Next {
    Stored(RecordPosition, Found),
    Sorted(usize),
}

fn read_feature(
    metadata: &mut Metadata,
    number: u64,
    body: &[u8],
    offset: u64,
    warnings: &mut Vec<String>,
) {
    // Perf leaves a feature empty where it found nothing to say.
    let damaged = metadata.read_feature(number, body).is_none() && !body.is_empty();
    if damaged && warnings.len() < MAX_WARNINGS {
        let name = features::NAMES
            .get(number as usize)
            .map_or(number.to_string(), |name| name.to_string());
        warnings.push(format!("the feature {name} at offset {offset} is damaged, and was skipped"));
    }
}

fn opening_bytes(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(PIPE_HEADER_SIZE).read_to_end(&mut bytes).map(|_| bytes)
}

impl Reader {
    /// Opens a file or a named pipe; `-` is standard input.
    pub fn open(path: &Path, order: Order) -> Result<Reader, Error> {
        let mut file = match path.to_str() {
            Some("-") => File::from(io::stdin().as_fd().try_clone_to_owned()?),
            _ => File::open(path)?,
        };
        let kind = file.metadata()?.file_type();
        if kind.is_dir() {
            let cause = "it is a directory; for one from `perf record --threads`, \
                         `perf inject -i DIRECTORY -o FILE` makes a file";
            return Err(Error::Foreign(cause.into()));
        }
        if kind.is_file() && file.stream_position()? == 0 {
            Reader::new(file, order)
        } else {
            Reader::from_stream(file, order)
        }
    }

    /// Reads input that cannot seek. Unless it was written for a pipe, it is first copied to a
    /// temporary file, since its features come last.
    pub fn from_stream(
        mut input: impl Read + Send + 'static,
        order: Order,
    ) -> Result<Reader, Error> {
        let start = opening_bytes(&mut input)?;
        let Opening { big_endian, header_size } = Opening::parse(&start)?;
        if header_size == PIPE_HEADER_SIZE {
            let source = Source::new(Box::new(input), PIPE_HEADER_SIZE, big_endian);
            let mut metadata = Metadata::default();
            metadata.big_endian = big_endian;
            return Ok(Reader::with(metadata, source, order));
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut start.chain(input), &mut copy)?;
        Reader::new(copy, order)
    }

    /// Reads the header of a recording that fills `input`.
    pub fn new(
        mut input: impl Read + Seek + Send + 'static,
        order: Order,
    ) -> Result<Reader, Error> {
        let size = input.seek(SeekFrom::End(0))?;
        input.rewind()?;
        let Opening { big_endian, header_size } = Opening::parse(&opening_bytes(&mut input)?)?;
        if header_size == PIPE_HEADER_SIZE {
            input.rewind()?;
            return Ok(Reader { size: Some(size), ..Reader::from_stream(input, order)? });
        }
        let (mut metadata, mut warnings) = (Metadata::default(), Vec::new());
        metadata.big_endian = big_endian;
        let mut file =
            header::File { input: &mut input, size, big_endian, unclaimed: size.saturating_mul(2) };
        let header_is_whole = file.read(header_size, &mut metadata, &mut warnings)?;
        let data = metadata.sections.clone().unwrap_or_default().data;
        input.seek(SeekFrom::Start(data.start.min(size)))?;
        let limit =
            if data.is_empty() && !header_is_whole { u64::MAX } else { data.end - data.start };
        let source = Source::new(Box::new(input.take(limit)), data.start, big_endian);
        let mut reader =
            Reader { size: Some(size), warnings, ..Reader::with(metadata, source, order) };
        reader.inband.header_is_whole = header_is_whole;
        Ok(reader)
    }

    fn with(metadata: Metadata, source: Source, order: Order) -> Reader {
        Reader {
            metadata,
            source,
            inband: Inband::default(),
            sorter: Sorter::default(),
            gap_finder: None,
            order,
            size: None,
            progress: None,
            ended: None,
            warnings: Vec::new(),
            unknown_records: 0,
            strays: 0,
        }
    }

    /// What is known of the recording so far.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// Whether the metadata is all there before any record is read. If not, as in a pipe or a cut
    /// file, it comes with the records.
    pub fn header_is_whole(&self) -> bool {
        self.inband.header_is_whole
    }

    /// Changes the order, before any record that has a time has been read.
    pub fn set_order(&mut self, order: Order) {
        self.order = order;
    }

    /// From now on fills [`Metadata::gaps`], or stops doing so.
    pub fn find_gaps(&mut self, is_wanted: bool) {
        self.gap_finder = is_wanted.then(GapFinder::default);
    }

    /// Shows how far a long read has come.
    pub fn show_progress(&mut self, terminal: Box<dyn std::io::Write + Send>) {
        self.progress = Some(Progress::new(terminal, self.size));
    }

    /// The next record. After an error there are no more.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Error> {
        let (bytes, offset, carried) = match self.advance()? {
            None => return Ok(None),
            Some(Next::Sorted(index)) => {
                let (bytes, offset) = self.sorter.get(index);
                (bytes, offset, None)
            }
            Some(Next::Stored(place, Found::Displaced)) => {
                (&self.inband.displaced[..], place.offset, None)
            }
            Some(Next::Stored(place, found)) => {
                let carried = (found == Found::Carried).then(|| self.inband.item());
                (self.source.bytes(&place), place.offset, carried)
            }
        };
        Ok(Record::new(bytes, offset, &self.metadata).map(|record| Record { carried, ..record }))
    }

    #[inline]
    fn advance(&mut self) -> Result<Option<Next>, Error> {
        loop {
            if let Some(index) = self.sorter.pop() {
                return Ok(Some(Next::Sorted(index)));
            }
            if let Some(error) = &mut self.ended {
                return error.take().map_or(Ok(None), Err);
            }
            match self.read_one() {
                Ok(None) => {}
                Ok(next) => return Ok(next),
                Err(error) => self.end(Some(error)),
            }
        }
    }

    /// Reads a record, and gives it unless the sorter holds it.
    #[inline]
    fn read_one(&mut self) -> Result<Option<Next>, Error> {
        let Some(place) = self.source.next()? else {
            self.end(self.overrun());
            return Ok(None);
        };
        if let Some(progress) = &mut self.progress {
            progress.update(place.offset);
        }
        self.unknown_records += u64::from(place.kind.name().is_none());
        if !place.kind.is_kernel() {
            if place.kind == Kind::FINISHED_ROUND {
                self.sorter.end_round();
                self.gap_finder.iter_mut().for_each(GapFinder::end_round);
            }
            let found = self.inband.take(
                &place,
                &mut self.source,
                &mut self.metadata,
                &mut self.warnings,
            )?;
            return Ok(Some(Next::Stored(place, found)));
        }
        let bytes = self.source.bytes(&place);
        if let Some(record) = Record::new(bytes, place.offset, &self.metadata) {
            let event = record.event();
            self.strays += u64::from(place.kind == Kind::SAMPLE && event.is_none());
            let time = if self.order == Order::Time { record.time_in(event) } else { 0 };
            if let Some(finder) = &mut self.gap_finder {
                let found = finder.follow(&record);
                self.metadata.gaps.extend(found, self.sorter.last_given);
            }
            if time != 0 && time != u64::MAX {
                self.sorter.push(time, place.offset, bytes);
                return Ok(None);
            }
        }
        Ok(Some(Next::Stored(place, Found::Other)))
    }

    /// In a whole file, a record that the data does not hold is damage and not a cut.
    fn overrun(&self) -> Option<Error> {
        let offset = self.source.cut_at.filter(|_| self.header_is_whole())?;
        Some(Error::damaged(offset, "a record runs past the end of the data"))
    }

    fn end(&mut self, error: Option<Error>) {
        self.progress = None;
        if let Some(finder) = self.gap_finder.take() {
            self.metadata.gaps.extend(finder.finish(), self.sorter.last_given);
        }
        self.sorter.release(u64::MAX);
        self.ended = Some(error);
    }

    /// Whether the input has been read to its end.
    pub fn is_at_end(&self) -> bool {
        self.ended.is_some()
    }

    /// Whether the recording is known to lack its end.
    pub fn is_cut(&self) -> bool {
        !self.header_is_whole()
            && (self.metadata.sections.is_some() || self.source.cut_at.is_some())
    }

    /// What the user should know of the part that has been read: what is missing or was skipped.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        let features = &self.metadata.features;
        if self.is_cut() {
            let offset = self.source.cut_at.or(self.size).unwrap_or_default();
            warnings.push(format!(
                "the recording was cut short (a killed recorder, a full disk or a partial copy); \
                 it is read up to its last whole event, at offset {offset}"
            ));
        }
        if features.directory_version.is_some() {
            warnings.push(
                "the samples are in other files of this file's directory, which are not read"
                    .into(),
            );
        }
        let unknown_features =
            features.present.iter().filter(|number| !features::is_known(**number));
        for (count, what) in [
            (unknown_features.count() as u64, "unknown features skipped"),
            (self.unknown_records, "records of unknown types skipped"),
            (self.strays, "samples of unknown events skipped"),
            (self.sorter.late, "records out of time order"),
        ] {
            warnings.extend((count > 0).then(|| format!("{what}: {count}")));
        }
        warnings
    }
}
