//! Finds values and reads them, without showing anything.

use sysbeam_abi::{BytesStyle, Expr, Field, Int, Length, Storage, Struct, Type};

use super::Walker;
use crate::scrub::Use;
use crate::{Descriptor, Outcome, Snapshot};

/// Which snapshot a value is read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    Entry,
    Exit,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Whereabouts {
    Immediate(u64),
    Memory(u64),
}

/// A typed value, with what its expressions can refer to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    pub ty: &'static Type,
    pub place: Whereabouts,
    pub moment: Moment,
    /// The nearest enclosing structure, and its address.
    pub parent: Option<(&'static Struct, u64)>,
    /// The address at which the enclosing `sized` window ends.
    pub end: u64,
}

impl Value {
    /// The surroundings of an argument.
    pub const OF_CALL: Value = Value {
        ty: &Type::None,
        place: Whereabouts::Immediate(0),
        moment: Moment::Entry,
        parent: None,
        end: u64::MAX,
    };

    /// Where the value is in memory; 0 for one in a register.
    pub fn address(self) -> u64 {
        match self.place {
            Whereabouts::Memory(address) => address,
            Whereabouts::Immediate(_) => 0,
        }
    }

    /// The same bytes as another type.
    pub fn cast(self, ty: &'static Type) -> Value {
        Value { ty, ..self }
    }

    /// A value of type `ty`, `offset` bytes further on.
    pub fn at(self, offset: u64, ty: &'static Type) -> Value {
        Value { ty, place: Whereabouts::Memory(self.address().wrapping_add(offset)), ..self }
    }

    /// Bytes from here to the end of the window.
    pub fn room(self) -> u64 {
        self.end.saturating_sub(self.address())
    }

    /// The value in a window of at most `size` bytes.
    pub fn within(self, size: u64) -> Value {
        Value { end: self.end.min(self.address().saturating_add(size)), ..self }
    }
}

impl<'a> Walker<'a> {
    pub(crate) fn snapshot(&self, moment: Moment) -> &'a Snapshot {
        match moment {
            Moment::Entry => &self.call.at_entry,
            Moment::Exit => &self.call.at_exit,
        }
    }

    /// What a descriptor that the call uses stood for, if it was named.
    pub(crate) fn descriptor(&self, number: u64) -> Option<&'a Descriptor> {
        let named = |moment| self.snapshot(moment).descriptor(number as i32);
        named(Moment::Entry).or_else(|| named(Moment::Exit))
    }

    /// What was captured of the first `length` bytes of a value in memory. Whoever shows them
    /// other than as a quote must say so with [`Walker::used`].
    #[inline(always)]
    pub(crate) fn memory(&self, value: Value, length: u64) -> &'a [u8] {
        let length = length.min(value.room());
        let bytes = self.snapshot(value.moment).read(value.address(), length);
        if bytes.len() as u64 == length { self.used(bytes, Use::Present) } else { bytes }
    }

    /// The value as an integer of this shape, if it was captured.
    #[inline(always)]
    pub(crate) fn read_int(&self, value: Value, int: Int) -> Option<u64> {
        match value.place {
            Whereabouts::Immediate(raw) => Some(int.value(raw)),
            Whereabouts::Memory(address) => {
                let size = value.room().min(int.size.into());
                int.read(self.used(self.snapshot(value.moment).read(address, size), Use::Number))
            }
        }
    }

    /// The value of an integer or a pointer, if it was captured.
    #[inline(always)]
    pub(crate) fn int(&self, value: Value) -> Option<u64> {
        self.read_int(value, value.ty.as_int()?)
    }

    /// None if the expression needs something that was not captured.
    #[inline(always)]
    pub(crate) fn evaluate(&mut self, expr: &Expr, at: Value) -> Option<u64> {
        self.evaluate_at(expr, &at)
    }

    fn evaluate_at(&mut self, expr: &Expr, at: &Value) -> Option<u64> {
        Some(match expr {
            Expr::Constant(value) => *value,
            Expr::Argument(index) => {
                let value = self.unresolved_argument(self.call.call.arguments.fields.get(*index)?);
                self.int(value)?
            }
            Expr::Field(index) => {
                let (layout, address) = at.parent?;
                let value = self.member(
                    Value { place: Whereabouts::Memory(address), end: u64::MAX, ..*at },
                    layout,
                    &layout.fields[*index],
                );
                self.int(value)?
            }
            Expr::Result => self.call.raw_result()?,
            Expr::Succeeded => self
                .call
                .raw_result()
                .map(|_| matches!(self.call.outcome, Outcome::Returned(_)))?
                .into(),
            Expr::StackPointer => self.call.sp,
            Expr::Here => at.address(),
            Expr::Size => at.room().min(i64::MAX as u64),
            Expr::Limit => self.detail.limit,
            Expr::Verbose => self.detail.verbose.into(),
            Expr::Load { address, int, at_entry } => {
                let address = self.evaluate_at(address, at)?;
                let moment = if *at_entry { Moment::Entry } else { at.moment };
                let bytes = self.snapshot(moment).read(address, int.size.into());
                int.read(self.used(bytes, Use::Number))?
            }
            Expr::Take(wanted) => {
                let taken = self.evaluate_at(wanted, at)?.min(self.budget);
                self.budget -= taken;
                taken
            }
            Expr::Netlink(number) => {
                let number = self.evaluate_at(number, at)?;
                let protocol = self.descriptor(number).and_then(Descriptor::netlink_protocol);
                protocol.map_or(0, |protocol| u64::from(protocol) + 1)
            }
            Expr::Major(number) => {
                let number = self.evaluate_at(number, at)?;
                self.descriptor(number).and_then(Descriptor::character_major).unwrap_or(0).into()
            }
            Expr::Binary(operator, left, right) => {
                operator.apply(self.evaluate_at(left, at)?, self.evaluate_at(right, at)?)
            }
        })
    }

    #[inline(always)]
    pub(crate) fn holds(&mut self, condition: &Expr, at: Value) -> bool {
        self.evaluate(condition, at).is_some_and(|value| value != 0)
    }

    /// The value with its switches decided and its windows applied.
    #[inline(always)]
    pub(crate) fn resolve(&mut self, value: Value) -> Value {
        if matches!(value.ty, Type::Switch(_) | Type::Sized { .. }) {
            self.decide(value)
        } else {
            value
        }
    }

    fn decide(&mut self, mut value: Value) -> Value {
        loop {
            value = match value.ty {
                Type::Switch(switch) => value.cast(
                    self.evaluate(&switch.on, value).map_or(switch.default, |on| switch.select(on)),
                ),
                Type::Sized { size, most, inner } => {
                    value.within(self.evaluate(size, value).unwrap_or(0).min(*most)).cast(inner)
                }
                _ => return value,
            };
        }
    }

    /// One field of the structure at `whole`.
    pub(crate) fn member(&mut self, whole: Value, layout: &'static Struct, field: &Field) -> Value {
        let whole = Value { parent: Some((layout, whole.address())), ..whole };
        match &field.storage {
            Storage::Offset(offset) => whole.at(*offset, field.ty),
            Storage::Computed(expr) => match self.evaluate(expr, whole) {
                Some(value) => {
                    Value { ty: field.ty, place: Whereabouts::Immediate(value), ..whole }
                }
                None => whole.cast(&Type::None),
            },
            _ => whole.cast(&Type::None),
        }
    }

    /// The field called `name`; a value of no type if there is none.
    pub(crate) fn field(&mut self, whole: Value, name: &str) -> Value {
        let whole = self.resolve(whole);
        let Type::Struct(layout) = whole.ty else { return whole.cast(&Type::None) };
        layout
            .field(name)
            .map_or(whole.cast(&Type::None), |field| self.member(whole, layout, field))
    }

    /// The integer in the field called `name`; 0 if it was not captured.
    pub(crate) fn field_int(&mut self, whole: Value, name: &str) -> u64 {
        let field = self.field(whole, name);
        self.int(field).unwrap_or(0)
    }

    /// The length of a `bytes` value, and as many of them as are shown and were captured.
    #[inline(always)]
    pub(crate) fn bytes(&mut self, value: Value) -> Option<(u64, &'a [u8])> {
        let (length, bytes) = self.find_bytes(value)?;
        if let Some(uses) = self.uses {
            uses.borrow_mut().add_buffer(bytes);
        }
        Some((length, bytes))
    }

    #[inline(always)]
    fn find_bytes(&mut self, value: Value) -> Option<(u64, &'a [u8])> {
        let Type::Bytes { length, style } = value.ty else { return None };
        let is_limited = matches!(style, BytesStyle::Data | BytesStyle::Hex)
            && !matches!(length, Expr::Constant(_));
        let length = self.evaluate(length, value)?.min(value.room());
        let bytes =
            self.memory(value, if is_limited { length.min(self.detail.limit) } else { length });
        let needs_none = length == 0 || is_limited && self.detail.limit == 0;
        (needs_none || !bytes.is_empty()).then_some((length, bytes))
    }

    /// Whether enough was captured to show something other than an address.
    pub(crate) fn is_readable(&mut self, value: Value) -> bool {
        if let Whereabouts::Immediate(_) = value.place {
            return true;
        }
        let budget = self.budget;
        let value = self.resolve(value);
        let is_captured = |walker: &Self, size: u64| {
            walker.memory(value, size).len() as u64 == size.min(value.room())
        };
        let is_readable = match value.ty {
            Type::None => false,
            Type::Int(..) | Type::Pointer { .. } => self.int(value).is_some(),
            Type::Struct(layout) => value.room() > 0 && is_captured(self, layout.size),
            Type::Array { element, length: Length::Count(count) } => self
                .evaluate(count, value)
                .is_some_and(|count| count == 0 || is_captured(self, element.size())),
            Type::Array { element, length: Length::Terminated } => {
                is_captured(self, element.size())
            }
            Type::Array { .. } => is_captured(self, value.ty.size()),
            Type::Bytes { .. } => self.find_bytes(value).is_some(),
            Type::String { .. } => is_captured(self, 1),
            Type::Chain { size, .. } => {
                self.evaluate(size, value).is_some_and(|size| is_captured(self, size.min(1)))
            }
            other => other.wrapped().is_some_and(|inner| self.is_readable(value.cast(inner))),
        };
        self.budget = budget;
        is_readable
    }
}
