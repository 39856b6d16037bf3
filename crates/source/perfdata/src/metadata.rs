//! All that a recording holds besides its records.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use sysbeam_tracefmt::Format;

use crate::attr::{flag, pmu, sample};
use crate::features::{self, Features, TracingData};
use crate::wire::{Cursor, Wire};
use crate::{Attr, Gaps, Kind, Record};

/// One recorded event.
#[derive(Clone, Debug)]
pub struct Event {
    /// Such as `cycles` or `sched:sched_switch`.
    pub name: String,
    pub attr: Attr,
    /// What its records call it: one id for each CPU or thread on which it was opened.
    pub ids: Vec<u64>,
    /// For a tracepoint whose format was recorded.
    pub format: Option<Arc<Format>>,
}

/// How the list of names refers to an event: by an id if it has any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Label {
    Id(u64),
    Index(usize),
}

/// Where the parts of a file are. A pipe has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sections {
    /// As the header states it; empty if the recorder never finished the file.
    pub data: Range<u64>,
}

/// The events and features of a recording. In a pipe, or a cut file, they grow as it is read.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub features: Features,
    pub sections: Option<Sections>,
    pub big_endian: bool,
    /// Whether the recording has sysbeam's additions.
    pub has_additions: bool,
    /// Where records were lost, if [`Reader::find_gaps`](crate::Reader::find_gaps) was called.
    pub gaps: Gaps,
    events: Vec<Event>,
    by_id: FxHashMap<u64, usize>,
    formats: FxHashMap<u64, (String, Arc<Format>)>,
    /// The names of events that are still to come, as in the pipes of perf 4.
    early_names: FxHashMap<Label, String>,
}

impl Metadata {
    /// The recorded events.
    #[inline]
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Adds an event, and gives its index. Without a name it gets its format's or its counter's.
    pub fn add_event(&mut self, name: Option<String>, attr: Attr, ids: Vec<u64>) -> usize {
        let index = self.events.len();
        self.by_id.extend(ids.iter().map(|id| (*id, index)));
        let mut labels = ids.iter().map(|id| Label::Id(*id)).chain([Label::Index(index)]);
        let early_name = labels.find_map(|label| self.early_names.remove(&label));
        let name = name.or(early_name).unwrap_or_else(|| attr.generic_name());
        self.events.push(Event { name, attr, ids, format: None });
        self.find_format(index);
        index
    }

    fn find_format(&mut self, index: usize) {
        let event = &mut self.events[index];
        if event.attr.pmu == pmu::TRACEPOINT
            && let Some((name, format)) = self.formats.get(&event.attr.config)
        {
            if event.name == event.attr.generic_name() {
                event.name.clone_from(name);
            }
            event.format = Some(format.clone());
        }
    }

    /// The index of the event that has this id.
    pub fn event_with_id(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    pub(crate) fn rename(&mut self, id: u64, name: String) {
        if let Some(index) = self.event_with_id(id) {
            self.events[index].name = name;
        }
    }

    /// All events keep their ids at the same place, so the first one's layout finds any.
    #[inline]
    pub(crate) fn event_of(&self, record: &Record<'_>) -> Option<usize> {
        let first = &self.events.first()?.attr;
        let is_sample = record.kind == Kind::SAMPLE;
        if self.events.len() == 1
            || !first.samples(sample::IDENTIFIER | sample::ID)
            || !(is_sample || first.has(flag::SAMPLE_ID_ALL))
        {
            return Some(0);
        }
        let bytes_of = |parts: u64| match first.samples(sample::IDENTIFIER) {
            true => 0,
            false => 8 * (first.sample_type & parts).count_ones() as usize,
        };
        let offset = match is_sample {
            true => bytes_of(sample::IP | sample::TID | sample::TIME | sample::ADDR),
            false => {
                record.data.len().checked_sub(8 + bytes_of(sample::STREAM_ID | sample::CPU))?
            }
        };
        match Cursor::new(record.data.get(offset..)?, self.big_endian).u64()? {
            // Perf leaves the id out of the records that it makes up.
            0 => Some(0),
            id => self.event_with_id(id),
        }
    }

    /// Takes in a feature; `None` if it is damaged.
    pub(crate) fn read_feature(&mut self, number: u64, body: &[u8]) -> Option<()> {
        let body = Cursor::new(body, self.big_endian);
        if number == features::EVENT_DESC {
            self.read_names(body)?;
        }
        self.features.read(number, body)?;
        if number == features::TRACING_DATA {
            let tracing = self.features.tracing.take()?;
            self.add_formats(tracing);
        }
        Some(())
    }

    /// Adds tracepoints' formats, for the events that have them as their `config`.
    pub fn add_formats(&mut self, tracing: TracingData) {
        for (system, text) in &tracing.formats {
            if let Ok(format) = Format::parse(text, tracing.layout) {
                let name = format!("{system}:{}", format.name());
                self.formats.insert(format.id().into(), (name, Arc::new(format)));
            }
        }
        match &mut self.features.tracing {
            Some(known) => {
                known.formats.extend(tracing.formats);
                known.strings += &tracing.strings;
            }
            none => *none = Some(tracing),
        }
        (0..self.events.len()).for_each(|index| self.find_format(index));
    }

    fn read_names(&mut self, mut body: Cursor<'_>) -> Option<()> {
        let (count, attr_size) = (body.u32()?, body.u32()?);
        self.early_names.clear();
        for index in 0..count as usize {
            body.bytes(attr_size.into())?;
            let (id_count, name): (u32, String) = body.get()?;
            let (label, known) = match body.many::<u64>(id_count.into())?.first() {
                Some(id) => (Label::Id(*id), self.event_with_id(*id)),
                None => (Label::Index(index), Some(index)),
            };
            match known.and_then(|index| self.events.get_mut(index)) {
                _ if name.is_empty() => {}
                Some(event) => event.name = name,
                None => _ = self.early_names.insert(label, name),
            }
        }
        Some(())
    }

    /// The number and body of each feature, ascending.
    pub(crate) fn encode_features(&self) -> Vec<(u64, Vec<u8>)> {
        let mut names = Vec::new();
        (self.events.len() as u32, Attr::SIZE as u32).put(&mut names);
        for event in &self.events {
            names.extend(event.attr.to_bytes());
            (event.ids.len() as u32, event.name.clone()).put(&mut names);
            event.ids.iter().for_each(|id| id.put(&mut names));
        }
        let mut all = self.features.encode();
        all.push((features::EVENT_DESC, names));
        all.sort_by_key(|(number, _)| *number);
        all
    }
}
