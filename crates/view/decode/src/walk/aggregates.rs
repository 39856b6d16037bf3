//! Shows structures, arrays and chains of records.

use sysbeam_abi::{Length, Storage, Struct, Type};

use super::{Value, Walker};
use crate::{Bracket, Dialect};

/// A place in a chain.
#[derive(Clone, Copy)]
pub(crate) enum Link {
    /// With the offset of the next.
    Record(Value, u64),
    /// Bytes at the end that are too few for a header.
    Rest(Value),
    /// It was not captured.
    Missing(Value),
}

/// Where the fields end that go along with the last one in the window.
#[cold]
fn end_of_group(whole: Value, layout: &Struct) -> u64 {
    let (mut end, mut is_shown) = (0, false);
    for field in &layout.fields {
        let Storage::Offset(offset) = field.storage else { continue };
        is_shown = offset < whole.room() || is_shown && field.goes_along;
        if is_shown && field.goes_along {
            end = whole.address().saturating_add(offset + field.ty.size());
        }
    }
    end
}

impl Walker<'_> {
    /// Whether fields that are marked `verbose` show.
    pub(crate) fn shows_all_fields(&self) -> bool {
        self.detail.verbose
            || self.detail.bare_structures
            || self.out.dialect() == Dialect::Structured
    }

    pub(super) fn show_struct(&mut self, value: Value, layout: &'static Struct) {
        self.out.open(Bracket::Struct);
        if self.show_fields(value, layout) {
            self.out.ellipsis();
        }
        self.out.close(Bracket::Struct);
    }

    /// Shows fields without the braces. Returns whether some were left out for brevity.
    pub(crate) fn show_fields(&mut self, mut whole: Value, layout: &'static Struct) -> bool {
        let mut is_abbreviated = false;
        let was_bare = std::mem::replace(&mut self.is_bare, self.detail.bare_structures);
        let inside = Value { parent: Some((layout, whole.address())), ..whole };
        if whole.zeros.is_some() {
            whole = whole.extended_to(end_of_group(whole, layout));
        }
        for field in layout.shown_fields() {
            if field.verbose_only && !self.shows_all_fields() {
                is_abbreviated = true;
                continue;
            }
            if field.condition.as_ref().is_some_and(|condition| !self.holds(condition, inside)) {
                continue;
            }
            let member = self.member(whole, layout, field);
            let member = self.resolve(member);
            let needed = if member.ty.as_int().is_some() && member.zeros.is_none() {
                member.ty.size()
            } else {
                1
            };
            match member.ty {
                Type::None => {}
                _ if matches!(field.storage, Storage::Offset(_)) && member.room() < needed => {}
                Type::Struct(inner) if field.name == "_" => {
                    is_abbreviated |= self.show_fields(member, inner)
                }
                // A formatter in this place writes fields of its own.
                Type::Via { .. } if field.name == "_" && !self.is_readable(member) => {
                    self.show_unreadable_fields(member)
                }
                _ if field.name == "_" => self.show(member),
                _ => {
                    self.out.field(if self.out.dialect() == Dialect::Strace {
                        field.label
                    } else {
                        field.name
                    });
                    match field.ty {
                        Type::After { .. } => _ = self.show_if_readable(member),
                        _ => self.show(member),
                    }
                }
            }
        }
        self.is_bare = was_bare;
        is_abbreviated
    }

    /// Stands for the end of a structure, which was not captured.
    pub(crate) fn show_unreadable_fields(&mut self, rest: Value) {
        if self.out.dialect() == Dialect::Strace {
            self.out.item();
            return self.out.syntax("???");
        }
        self.out.field("unknown_bytes");
        self.out.unreadable(rest.address());
    }

    /// Shows one element unless its type is `none`. Returns false if the array ends here instead.
    pub(crate) fn show_element(&mut self, element: Value, shown: &mut u64, limit: u64) -> bool {
        let element = self.resolve(element);
        self.fuel = self.fuel.saturating_sub(1);
        if matches!(element.ty, Type::None) && self.fuel > 0 {
            return true;
        }
        if *shown >= limit || self.fuel == 0 {
            self.out.ellipsis();
            return false;
        }
        *shown += 1;
        self.out.item();
        self.show(element);
        true
    }

    /// Ends an array at an element that was not captured.
    pub(crate) fn show_missing(&mut self, element: Value, is_at_limit: bool) {
        self.out.ellipsis();
        if !is_at_limit {
            self.out.comment(format_args!("{:#x}", element.address()));
        }
    }

    /// Whether the capture's own limit, which in a replay can be the lower, ends before this element.
    fn is_past_capture(&self, index: u64) -> bool {
        !self.detail.verbose && index >= self.session.string_limit
    }

    /// Whether this is a pointer to something that was not captured.
    fn dangles(&mut self, element: Value) -> bool {
        let element = self.resolve(element);
        let Type::Pointer { target, .. } = element.ty else { return false };
        let target = self.target(element, target, element.moment);
        !self.is_readable(target)
    }

    /// How many elements of an array or chain are shown.
    pub(crate) fn element_limit(&self) -> u64 {
        if self.detail.verbose { u64::MAX } else { self.detail.limit }
    }

    pub(super) fn show_array(
        &mut self,
        value: Value,
        ty: &'static Type,
        length: &Length,
        most: u64,
    ) {
        let size = ty.size().max(1);
        let (count, limit) = match length {
            Length::Fixed(count) => (*count, u64::MAX),
            Length::Count(count) => {
                (self.evaluate(count, value).unwrap_or(0), self.element_limit().min(most))
            }
            Length::Terminated => (u64::MAX, self.element_limit()),
        };
        self.out.open(Bracket::Array);
        let mut shown = 0;
        for index in 0..count.min(value.room() / size) {
            let element = value.at(index * size, ty);
            let bytes = self.memory(element, size);
            if (bytes.len() as u64) < size {
                self.show_missing(element, index >= limit || self.is_past_capture(index));
                break;
            }
            let is_terminator =
                matches!(length, Length::Terminated) && bytes.iter().all(|&byte| byte == 0);
            // One pointer more than the limit is captured, to see whether the list ends there.
            if matches!(length, Length::Terminated)
                && !is_terminator
                && self.is_past_capture(index)
                && self.dangles(element)
            {
                self.out.ellipsis();
                break;
            }
            if is_terminator || !self.show_element(element, &mut shown, limit) {
                break;
            }
        }
        self.out.close(Bracket::Array);
    }

    /// What is at `offset` in a chain; None at its end.
    pub(crate) fn chain_link(&mut self, chain: Value, offset: u64) -> Option<Link> {
        let Type::Chain { size, record_size, align, header, record } = chain.ty else {
            return None;
        };
        let all = chain.within(self.evaluate(size, chain)?);
        if offset >= all.room() {
            return None;
        }
        let record = all.at(offset, record);
        if (self.memory(record, *header).len() as u64) < record.room().min(*header) {
            return Some(Link::Missing(record));
        }
        Some(match self.evaluate(record_size, record) {
            _ if record.room() < *header => Link::Rest(record),
            Some(size) if size < *header => Link::Record(record.within(*header), u64::MAX),
            Some(size) => {
                let record = record.within(size);
                let padded = record.room().saturating_add(align - 1) / align * align;
                Link::Record(record, offset.saturating_add(padded))
            }
            None => Link::Missing(record),
        })
    }

    pub(super) fn show_chain(&mut self, chain: Value) {
        self.out.open(Bracket::Array);
        let (mut offset, mut shown, limit) = (0, 0, self.element_limit());
        while let Some(link) = self.chain_link(chain, offset) {
            match link {
                Link::Record(record, next) if self.show_element(record, &mut shown, limit) => {
                    // After a record that is shorter than its header, no other can be found.
                    let after = record.at(record.room(), record.ty);
                    let goes_on = |walker: &mut Self| {
                        walker.chain_link(chain, offset + record.room()).is_some()
                    };
                    if next == u64::MAX && goes_on(self) {
                        self.show_missing(after, false);
                    }
                    offset = next;
                    continue;
                }
                Link::Record(..) => {}
                Link::Rest(bytes) => self.show_missing(bytes, false),
                Link::Missing(missing) => {
                    self.show_missing(missing, shown >= limit || self.is_past_capture(shown))
                }
            }
            break;
        }
        self.out.close(Bracket::Array);
    }
}
