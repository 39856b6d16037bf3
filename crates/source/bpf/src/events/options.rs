//! All the events of one trace.

use std::time::Duration;

use sysbeam_perfevent::{CallGraph, Terms};
use sysbeam_plan::layout::{FieldTest, SIEVE_ACCEPT};
use sysbeam_stream::layout::*;
use sysbeam_stream::{RecordBuilder, header};
use sysbeam_tracefmt::{Format, FormatError, Layout};

use super::event::{Event, Kind, Stacks};
use super::layout::*;
use crate::Error;
use sysbeam_host::start::now;

/// What is traced beside the calls.
#[derive(Clone, Debug, Default)]
pub struct EventOptions {
    /// The stack that comes with each call.
    pub call_stacks: Option<Stacks>,
    /// No call is traced, so their hooks stay off.
    pub without_calls: bool,
    /// How long the mappings of a running process may take to read.
    pub map_timeout: Option<Duration>,
    /// An event's place here is its number in the records.
    pub(crate) events: Vec<Event>,
}

impl EventOptions {
    /// Adds an event. One that is there already takes the new settings.
    pub fn add(&mut self, event: Event) -> Result<(), Error> {
        match self.events.iter_mut().find(|known| known.name == event.name) {
            Some(known) if known.filter.is_some() => {
                return Err(Error::usage(format!(
                    "{} has a filter and is named again; name it once, and join filters with ||",
                    event.name
                )));
            }
            Some(known) => *known = event,
            None => self.events.push(event),
        }
        Ok(())
    }

    /// Adds an event that an [`Extension`](crate::Extension) sends, after all the others, and
    /// gives its number. `text` is a tracepoint's format.
    pub fn add_scripted(
        &mut self,
        name: String,
        text: String,
        stacks: Option<Stacks>,
    ) -> Result<u32, FormatError> {
        let format = Format::parse(&text, Layout::NATIVE)?;
        let event = Event::new(name, Kind::Tracepoint { text, format }, Terms::default());
        self.events.push(Event { stacks, flags: event.flags | PLAN_SCRIPTED, ..event });
        Ok(self.events.len() as u32 - 1)
    }

    /// Makes an event switch the trace on, or off. One that was not added is not shown otherwise.
    pub fn add_switch(&mut self, event: Event, switches_on: bool, is_shown: bool) {
        let flags = if switches_on { PLAN_SWITCHES_ON } else { PLAN_SWITCHES_OFF }
            | if is_shown { PLAN_SHOWS_SWITCHING } else { 0 };
        match self.events.iter_mut().find(|known| known.name == event.name) {
            Some(known) => known.flags |= flags,
            None => self.events.push(Event { flags, ..event }),
        }
    }

    /// The events' names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.events.iter().map(|event| event.name.as_str())
    }

    /// The tracepoints, by name.
    pub fn formats(&self) -> impl Iterator<Item = (&str, &Format)> {
        self.events.iter().filter_map(|event| Some((event.name.as_str(), event.format()?)))
    }

    /// Whether there are neither events nor stacks.
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.call_stacks.is_none()
    }

    /// Whether there is nothing but the stacks of [`Stacks::WHERE_NEEDED`].
    pub fn are_only_rare_stacks(&self) -> bool {
        self.events.is_empty()
            && Stacks::plan(self.call_stacks) == Stacks::plan(Some(Stacks::WHERE_NEEDED))
    }

    fn stacks(&self) -> impl Iterator<Item = Stacks> {
        self.events.iter().filter_map(|event| event.stacks).chain(self.call_stacks)
    }

    /// Whether pieces of stack go through the ring, which then fills much faster.
    pub fn copies_stacks(&self) -> bool {
        self.stacks().any(|stacks| matches!(stacks.user, CallGraph::Dwarf(_)))
    }

    pub(crate) fn has_lines(&self) -> bool {
        self.stacks().any(|stacks| stacks.has_lines)
    }

    /// Whether there is more than the calls' user stacks, which ptrace can give too.
    pub fn need_bpf(&self) -> bool {
        !self.events.is_empty() || self.call_stacks.is_some_and(|stacks| stacks.kernel)
    }

    pub(crate) fn has_faults(&self) -> bool {
        self.events.iter().any(Event::is_fault)
    }

    pub(crate) fn has_user_addresses(&self) -> bool {
        self.stacks().any(|stacks| stacks.user != CallGraph::None)
            || !self.events.iter().all(Event::is_tracepoint)
    }

    pub(crate) fn starts_switched_off(&self) -> bool {
        self.events.iter().any(|event| event.flags & PLAN_SWITCHES_ON != 0)
    }

    /// How many events have a count, if nothing else is traced.
    pub(crate) fn spent_at(&self) -> Option<u64> {
        let shown = || self.events.iter().filter(|event| event.flags & PLAN_SHOWN != 0);
        let all_end = self.without_calls && shown().all(|event| event.terms.count.is_some());
        Some(shown().count() as u64).filter(|&count| all_end && count > 0)
    }

    pub(crate) fn config(&self) -> EventConfig {
        EventConfig {
            call_stacks: Stacks::plan(self.call_stacks),
            has_stacks: self.events.iter().any(|event| event.stacks.is_some()).into(),
            has_tests: self.events.iter().any(|event| event.filter.is_some()).into(),
        }
    }

    /// Each event's plan, and the tests of them all.
    pub(crate) fn plans(&self) -> (Vec<EventPlan>, Vec<FieldTest>) {
        let (mut plans, mut tests) = (Vec::new(), Vec::new());
        for event in &self.events {
            let first = event.filter.as_ref().map(|filter| filter.append_to(&mut tests));
            plans.push(event.plan(first.unwrap_or(SIEVE_ACCEPT.into())));
        }
        (plans, tests)
    }

    /// Appends the records that say what each event's number stands for.
    pub fn write_types(&self, records: &mut Vec<u8>) {
        for (number, event) in (0..).zip(&self.events) {
            let header = header(RECORD_EVENT_TYPE, now());
            let fixed = EventTypeRecord { header, event: number, class: event.class() };
            RecordBuilder::new(records, &fixed)
                .payload(PAYLOAD_EVENT_NAME, 0, 0, event.name.as_bytes())
                .payload(PAYLOAD_EVENT_FORMAT, 0, 0, event.format_text().as_bytes());
        }
    }
}
