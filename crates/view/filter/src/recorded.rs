//! Chooses among a recording's events, as the kernel does in a live trace.

use rustc_hash::FxHashMap;
use sysbeam_decode::{EventType, KernelEvent, Session};
use sysbeam_perfevent::selector::Selector;
use sysbeam_stream::{Record, Records};
use sysbeam_text::Mistake;

use crate::Expression;
use crate::events::EventFilter;

/// What a replay has to leave out itself.
#[derive(Default)]
pub struct Recorded {
    /// The events to show, each with its filter; None for all.
    events: Option<Vec<(Selector, Option<Expression>)>>,
    /// By the event's name.
    filters: FxHashMap<String, Option<EventFilter>>,
    /// Some of the events that were lost might not have shown, whatever is selected.
    is_narrowed: bool,
}

/// Whether a selector of `-e` means the recorded event of this name.
pub fn selects(selector: &Selector, event: &str) -> bool {
    match (selector.counter(), event.split_once(':')) {
        (Some(counter), _) => event.split(':').next() == Some(counter.name),
        (None, parts) => parts.is_some_and(|(system, name)| selector.matches(system, name)),
    }
}

impl Recorded {
    /// Checks the filters against the types of event in `first_records`.
    pub fn new(
        events: Option<Vec<(Selector, Option<Expression>)>>,
        first_records: &[u8],
        is_narrowed: bool,
    ) -> Result<Recorded, Mistake> {
        for bytes in Records(first_records).map_while(Result::ok) {
            let Ok(Record::EventType(record, payloads)) = Record::parse(bytes) else { continue };
            let of_type = EventType::new(&record, payloads);
            let named = events.iter().flatten().filter(|it| selects(&it.0, &of_type.name));
            for expression in named.filter_map(|it| it.1.as_ref()) {
                EventFilter::new(expression, &of_type)?;
            }
        }
        Ok(Recorded { events, filters: FxHashMap::default(), is_narrowed })
    }

    pub(crate) fn can_drop(&self) -> bool {
        self.is_narrowed || self.events.is_some()
    }

    /// None if its filter cannot tell.
    pub(crate) fn keeps(&mut self, event: &KernelEvent, session: &Session) -> Option<bool> {
        let (Some(events), name) = (&self.events, &event.of_type.name) else { return Some(true) };
        // As in a live trace, the last `-e` that names an event has the say.
        let Some((_, filter)) = events.iter().rfind(|it| selects(&it.0, name)) else {
            return Some(false);
        };
        let Some(expression) = filter else { return Some(true) };
        if !self.filters.contains_key(name) {
            self.filters.insert(name.clone(), EventFilter::new(expression, event.of_type).ok());
        }
        self.filters[name].as_ref()?.holds(event, session)
    }
}
