//! Shows a value of any type, following pointers.

use sysbeam_abi::{BytesStyle, Direction, Length, Type};

use super::{Moment, Value, Walker, Whereabouts};
use crate::{Bracket, Dialect, Outcome, Quoted, formatters};

/// Whether the type is one number, which behind a pointer is shown in brackets.
fn is_number(ty: &Type) -> bool {
    match ty {
        Type::Int(..) | Type::Pointer { .. } => true,
        Type::Changed(inner) | Type::Via { inner, .. } => is_number(inner),
        _ => false,
    }
}

fn is_aggregate(ty: &Type) -> bool {
    matches!(ty, Type::Struct(_) | Type::Array { .. } | Type::Chain { .. })
        || ty.wrapped().is_some_and(is_aggregate)
}

impl Walker<'_> {
    /// Shows exactly one value, unless its type is `none`.
    pub(crate) fn show(&mut self, value: Value) {
        let value = self.resolve(value);
        self.fuel = self.fuel.saturating_sub(1);
        match value.ty {
            Type::None
            | Type::Switch(_)
            | Type::Sized { .. }
            | Type::Later(_)
            | Type::After { .. } => {}
            Type::Int(int, format) => match self.read_int(value, *int) {
                Some(number) => self.show_int(number, *int, format, value.moment),
                None => self.out.unreadable(value.address()),
            },
            Type::Pointer { direction, target, .. } => self.show_pointer(value, direction, target),
            Type::Struct(layout) => self.show_struct(value, layout),
            Type::Array { element, length, most } => self.show_array(value, element, length, *most),
            Type::Chain { .. } => self.show_chain(value),
            Type::Bytes { style, .. } => self.show_bytes(value, *style),
            Type::String { limit, is_path } => {
                let limit = self.evaluate(limit, value).unwrap_or(0);
                match self.string(value, limit) {
                    Some((bytes, cut)) => {
                        self.out.bytes(Quoted { bytes, cut, binary: false, is_path: *is_path })
                    }
                    None => self.out.unreadable(value.address()),
                }
            }
            Type::Budget { amount, inner } => {
                let amount = self.evaluate(amount, value).unwrap_or(0);
                let outer = std::mem::replace(&mut self.budget, amount);
                self.show(value.cast(inner));
                self.budget = outer;
            }
            Type::Changed(inner) => self.show_changed(value.cast(inner)),
            Type::Via { formatter, inner } => {
                let value = self.resolve(value.cast(inner));
                match formatters::named(formatter) {
                    Some(format) if self.is_readable(value) => format(self, value),
                    _ => self.show(value),
                }
            }
        }
    }

    #[inline(always)]
    fn show_bytes(&mut self, value: Value, style: BytesStyle) {
        let Some((length, all)) = self.bytes(value) else {
            return self.out.unreadable(value.address());
        };
        let bytes = if style == BytesStyle::Text { sysbeam_stream::until_nul(all) } else { all };
        let cut = bytes.len() == all.len() && (all.len() as u64) < length;
        self.out.bytes(Quoted { bytes, cut, binary: style == BytesStyle::Hex, is_path: false });
    }

    fn show_changed(&mut self, value: Value) {
        let before = Value { moment: Moment::Entry, ..value };
        let size = value.ty.size().min(value.given());
        let (old, new) = (self.memory(before, size), self.memory(value, size));
        // Equal values are shown once, but only both together say that they are equal.
        if old == new && self.uses.is_none() || (old.len() as u64) < size {
            return self.show(value);
        }
        self.out.open(Bracket::Change);
        self.show(before);
        self.out.arrow();
        self.show(value);
        self.out.close(Bracket::Change);
    }

    /// What the pointer `value` points to, as this type at this moment.
    pub(crate) fn target(&self, value: Value, ty: &'static Type, moment: Moment) -> Value {
        Value {
            ty,
            place: Whereabouts::Memory(self.int(value).unwrap_or(0)),
            moment,
            end: u64::MAX,
            zeros: None,
            ..value
        }
    }

    /// What an `inout` pointer's target became, if the call succeeded and that is to be shown.
    #[inline]
    pub(super) fn value_after(&mut self, pointer: Value) -> Option<Value> {
        let Type::Pointer { direction: Direction::InOut(ty, condition), .. } = pointer.ty else {
            return None;
        };
        let after = self.resolve(self.target(pointer, ty, Moment::Exit));
        let is_due = self.call.raw_result().is_some() && self.holds(condition, pointer);
        (is_due && self.is_readable(after)).then_some(after)
    }

    /// Whether strace shows `[]` here, although the call has written nothing.
    fn is_empty_array(&mut self, target: Value) -> bool {
        if self.out.dialect() != Dialect::Strace
            || matches!(target.ty, Type::Bytes { .. } | Type::Struct(_))
        {
            return false;
        }
        match self.resolve(target).ty {
            Type::Array { length: Length::Count(count), .. } => {
                self.evaluate(count, target) == Some(0)
            }
            _ => false,
        }
    }

    /// Takes the share of the budget of a buffer that is not shown.
    fn pass_over(&mut self, buffer: Value) {
        if self.budget != u64::MAX
            && let Type::Bytes { length, .. } = self.resolve(buffer).ty
        {
            self.evaluate(length, buffer);
        }
    }

    fn show_pointer(&mut self, pointer: Value, direction: &Direction, ty: &'static Type) {
        let Some(address) = self.int(pointer) else {
            return self.out.unreadable(pointer.address());
        };
        let moment = match direction {
            _ if address == 0 => {
                self.pass_over(pointer.cast(ty));
                return self.out.address(0);
            }
            Direction::In => pointer.moment,
            Direction::Out(condition)
                if self.call.raw_result().is_some() && self.holds(condition, pointer) =>
            {
                Moment::Exit
            }
            Direction::Out(_) if self.is_empty_array(pointer.cast(ty)) => Moment::Exit,
            Direction::Out(_) => return self.out.address(address),
            // Older recordings have nothing of a failed call's exit.
            Direction::Both(condition)
                if self.call.raw_result().is_some()
                    && self.holds(condition, pointer)
                    && (matches!(self.call.outcome, Outcome::Returned(_))
                        || !self.call.at_exit.read(address, 1).is_empty()) =>
            {
                Moment::Exit
            }
            Direction::Both(_) | Direction::InOut(..) => Moment::Entry,
        };
        if pointer.zeros.is_some() {
            self.left_window = Some(pointer);
        }
        let target = Value {
            ty,
            place: Whereabouts::Memory(address),
            moment,
            end: u64::MAX,
            zeros: None,
            ..pointer
        };
        if let (Type::Bytes { style, .. }, Direction::In | Direction::Out(_)) = (ty, direction) {
            // The most common pointer, by the shortest way.
            return self.show_bytes(target, *style);
        }
        let Some(after) = self.value_after(pointer) else { return self.show_target(target) };
        self.out.open(Bracket::Change);
        self.show_target(target);
        self.out.arrow();
        self.show_target(after);
        self.out.close(Bracket::Change);
    }

    /// Shows a value that lies beyond what is known to be captured, or failing that its address.
    pub(crate) fn show_if_readable(&mut self, value: Value) -> bool {
        let is_readable = self.is_readable(value);
        if is_readable {
            self.show(value)
        } else {
            self.out.unreadable(value.address())
        }
        is_readable
    }

    /// Shows what a pointer points to, or failing that its address.
    pub(crate) fn show_target(&mut self, target: Value) {
        let target = self.resolve(target);
        if matches!(target.ty, Type::None)
            || !self.detail.follow_structures && is_aggregate(target.ty)
        {
            self.out.address(target.address());
        } else if !self.is_readable(target) {
            self.out.unreadable(target.address());
        } else if is_number(target.ty) {
            self.out.open(Bracket::Boxed);
            self.show(target);
            self.out.close(Bracket::Boxed);
        } else {
            self.show(target);
        }
    }
}
