//! One type of event, and how it is captured.

use sysbeam_perfevent::{Attr, CallGraph, Counter, Terms, uapi};
use sysbeam_plan::FieldTests;
use sysbeam_stream::layout::{
    CLASS_COUNTER, CLASS_MAJOR_FAULT, CLASS_MINOR_FAULT, CLASS_TRACEPOINT,
};
use sysbeam_tracefmt::{Field, Format};
use zerocopy::FromZeros;

use super::layout::*;

/// Samples a second of a counter that is too fast to take whole; perf's default.
const USUAL_FREQUENCY: u64 = 4000;
/// Copied beside a frame-pointer chain, to get out of the functions that have no frame pointer.
const LEAF_COPY: u32 = 1024;

/// Which stack comes with an event or a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stacks {
    pub user: CallGraph,
    pub kernel: bool,
    /// The most frames, of both parts together.
    pub limit: u32,
    /// With source lines and inlined functions.
    pub has_lines: bool,
    /// See [`Stacks::WHERE_NEEDED`].
    pub is_rare: bool,
}

impl Stacks {
    /// perf's default for `limit`.
    pub const USUAL_LIMIT: u32 = MAX_CHAIN as u32;

    /// Every call's, as `--call-graph dwarf` gives them.
    pub const USUAL: Stacks = Stacks {
        user: CallGraph::DWARF,
        kernel: false,
        limit: Self::USUAL_LIMIT,
        has_lines: true,
        is_rare: false,
    };

    /// Only for crashes, for calls that are blocked, and for some that return an ever higher descriptor.
    pub const WHERE_NEEDED: Stacks =
        Stacks { user: CallGraph::Dwarf(RARE_STACK_COPY as u32), is_rare: true, ..Self::USUAL };

    pub(super) fn plan(stacks: Option<Stacks>) -> StackPlan {
        let (flags, copy_size) = match stacks.map_or(CallGraph::None, |stacks| stacks.user) {
            CallGraph::None => (0, 0),
            CallGraph::FramePointers => (STACK_OF_USER | STACK_BY_CHAIN, LEAF_COPY),
            CallGraph::Dwarf(size) => (STACK_OF_USER, size.min(MAX_STACK_COPY as u32)),
        };
        let kernel = if stacks.is_some_and(|stacks| stacks.kernel) { STACK_OF_KERNEL } else { 0 };
        let rare = if stacks.is_some_and(|stacks| stacks.is_rare) { STACK_WHERE_NEEDED } else { 0 };
        StackPlan { flags: flags | kernel | rare, copy_size }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Tracepoint { text: String, format: Format },
    Counter { counter: Counter, in_user: bool, in_kernel: bool },
}

/// A tracepoint or a counter to trace.
#[derive(Clone, Debug)]
pub struct Event {
    /// `system:name`, or a counter's name.
    pub name: String,
    pub terms: Terms,
    pub stacks: Option<Stacks>,
    pub(super) kind: Kind,
    /// `PLAN_…`
    pub(super) flags: u32,
    /// Only the occurrences that pass are sent, or work a switch.
    pub filter: Option<FieldTests>,
}

impl Event {
    pub(super) fn new(name: String, kind: Kind, terms: Terms) -> Event {
        Event { name, terms, stacks: None, kind, flags: PLAN_SHOWN, filter: None }
    }

    /// Every occurrence of a counter, such as [`Counter::MAJOR_FAULTS`].
    pub fn of_counter(counter: Counter) -> Event {
        let kind = Kind::Counter { counter, in_user: true, in_kernel: true };
        Event::new(counter.name.into(), kind, Terms::default())
    }

    /// A tracepoint's format.
    pub fn format(&self) -> Option<&Format> {
        match &self.kind {
            Kind::Tracepoint { format, .. } => Some(format),
            Kind::Counter { .. } => None,
        }
    }

    pub(crate) fn is_tracepoint(&self) -> bool {
        self.format().is_some()
    }

    pub(crate) fn is_scripted(&self) -> bool {
        self.flags & PLAN_SCRIPTED != 0
    }

    pub(crate) fn format_text(&self) -> &str {
        match &self.kind {
            Kind::Tracepoint { text, .. } => text,
            Kind::Counter { .. } => "",
        }
    }

    pub(crate) fn class(&self) -> u32 {
        match self.kind {
            Kind::Tracepoint { .. } => CLASS_TRACEPOINT,
            Kind::Counter { counter: Counter::MINOR_FAULTS, .. } => CLASS_MINOR_FAULT,
            Kind::Counter { counter: Counter::MAJOR_FAULTS, .. } => CLASS_MAJOR_FAULT,
            Kind::Counter { .. } => CLASS_COUNTER,
        }
    }

    pub(super) fn is_fault(&self) -> bool {
        matches!(self.class(), CLASS_MINOR_FAULT | CLASS_MAJOR_FAULT)
    }

    /// The perf event that its program is attached to.
    pub(crate) fn attr(&self) -> Attr {
        let mut attr = Attr::default();
        attr.set_disabled(1);
        match self.kind {
            Kind::Tracepoint { ref format, .. } => {
                (attr.type_, attr.config) = (uapi::PERF_TYPE_TRACEPOINT, format.id().into());
            }
            Kind::Counter { counter, in_user, in_kernel } => {
                (attr.type_, attr.config) = (counter.kind, counter.config);
                attr.sample_type = uapi::PERF_SAMPLE_ADDR.into();
                attr.set_exclude_user((!in_user).into());
                attr.set_exclude_kernel((!in_kernel).into());
                let is_by_frequency = counter.needs_sampling() && self.terms.period.is_none();
                let frequency = self.terms.frequency.or(is_by_frequency.then_some(USUAL_FREQUENCY));
                attr.set_freq(frequency.is_some().into());
                attr.sample_period = frequency.or(self.terms.period).unwrap_or(1);
            }
        }
        attr
    }

    pub(super) fn plan(&self, first_test: u32) -> EventPlan {
        let mut plan = EventPlan {
            remaining: self.terms.count.unwrap_or(0) as i64,
            flags: self.flags
                | if self.terms.count.is_some() { PLAN_LIMITED } else { 0 }
                | if self.is_fault() { PLAN_IS_FAULT } else { 0 },
            first_test,
            stack: Stacks::plan(self.stacks),
            ..EventPlan::new_zeroed()
        };
        let Some(format) = self.format() else { return plan };
        // A call's arguments are whole registers, whatever their declared size.
        let alignment = if self.name.starts_with("syscalls:")
            && !format.fields().iter().any(Field::is_dynamic)
        {
            8
        } else {
            1
        };
        let mut given_size = format.fixed_size().next_multiple_of(alignment);
        (plan.tracepoint, plan.fixed_size) = (format.id() as u16, given_size as u16);
        let dynamic = format.fields().iter().filter(|field| field.is_dynamic());
        for (slot, field) in plan.dynamic.iter_mut().zip(dynamic) {
            let is_relative = field.type_name().starts_with("__rel_loc");
            slot.kind = if is_relative { DYNAMIC_RELATIVE } else { DYNAMIC_ABSOLUTE };
            slot.offset = field.offset() as u16;
            if let Some((pointer, is_sized)) = self.user_pointer(format, field) {
                slot.kind = if is_sized { DYNAMIC_USER_BUFFER } else { DYNAMIC_USER_STRING };
                slot.pointer = pointer.offset() as u16;
                given_size = given_size.min(field.offset());
            }
            plan.dynamic_count += 1;
        }
        plan.given_size = given_size as u16;
        plan
    }

    fn user_pointer<'a>(&self, format: &'a Format, field: &Field) -> Option<(&'a Field, bool)> {
        let (pointer, length) = format.user_data_source(field)?;
        self.name.starts_with("syscalls:").then_some((pointer, length.is_some()))
    }
}
