//! Finds values and reads them, without showing anything.

use sysbeam_abi::{BytesStyle, Expr, Field, Int, Length, Storage, Struct, Type, text_key};

use super::Walker;
use crate::scrub::Use;
use crate::{ConstantStyle, Descriptor, Dialect, Outcome, Snapshot};

const SMALLEST_PAGE: u64 = 4096;
/// A longer buffer may have been cut for want of room, and not by an unreadable page.
const LONGEST_PART: u64 = 1 << 20;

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
    /// In an `extended` window, how many bytes before its end are zeros and not the program's.
    pub zeros: Option<u16>,
}

impl Value {
    /// The surroundings of an argument.
    pub const OF_CALL: Value = Value {
        ty: &Type::None,
        place: Whereabouts::Immediate(0),
        moment: Moment::Entry,
        parent: None,
        end: u64::MAX,
        zeros: None,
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
    #[inline(always)]
    pub fn room(self) -> u64 {
        // Without a window, a value at the last addresses is unreadable, not short.
        if self.end == u64::MAX { u64::MAX } else { self.end.saturating_sub(self.address()) }
    }

    /// The value in a window of at most `size` bytes.
    pub fn within(self, size: u64) -> Value {
        // The last address would stand for no window at all.
        let last = if size == 0 { u64::MAX - 1 } else { u64::MAX };
        let end = self.end.min(self.address().saturating_add(size).min(last));
        let zeros = self.zeros.map(|zeros| u64::from(zeros).saturating_sub(self.end - end) as u16);
        Value { end, zeros, ..self }
    }

    /// The value in an `extended` window that has zeros up to this address, if it ends before.
    pub fn extended_to(self, end: u64) -> Value {
        let more = end.saturating_sub(self.end) as u16;
        match self.zeros {
            Some(zeros) => Value { end: self.end.max(end), zeros: Some(zeros + more), ..self },
            None => self,
        }
    }

    /// Bytes from here to the end of what the program gave.
    #[inline(always)]
    pub fn given(self) -> u64 {
        self.room().saturating_sub(self.zeros.unwrap_or(0).into())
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
        let length = length.min(value.given());
        let bytes = self.snapshot(value.moment).read(value.address(), length);
        if bytes.len() as u64 == length { self.used(bytes, Use::Present) } else { bytes }
    }

    /// Whether a value of which only `captured` bytes are there is to show as its address. strace
    /// shows nothing of what runs into an unreadable page; the other styles show the rest, marked.
    #[cold]
    pub(crate) fn hides_part(&self, value: Value, captured: usize) -> bool {
        let (captured, limit) = (captured as u64, self.session.string_limit);
        self.out.dialect() == Dialect::Strace
            // A recording keeps the part, which a lower limit shows.
            && self.uses.is_none()
            && value.address().wrapping_add(captured).is_multiple_of(SMALLEST_PAGE)
            // In a replay with a higher limit, it may be the recording that ends here.
            && (self.detail.limit <= limit || !(limit..=limit + 1).contains(&captured))
            && captured < LONGEST_PART
    }

    /// Up to `limit` bytes of a string, and whether it goes on.
    #[inline(always)]
    pub(crate) fn string(&self, value: Value, limit: u64) -> Option<(&'a [u8], bool)> {
        let snapshot = self.snapshot(value.moment);
        let (bytes, cut) = snapshot.string(value.address(), limit)?;
        let ends_here =
            || snapshot.read(value.address(), bytes.len() as u64 + 1).len() == bytes.len();
        // Only at the user's limit does strace look at one byte more.
        let is_full = bytes.len() as u64 == limit && limit != self.detail.limit;
        (!cut || is_full || !ends_here() || !self.hides_part(value, bytes.len()))
            .then_some((bytes, cut))
    }

    /// The value as an integer of this shape, if it was captured.
    #[inline(always)]
    pub(crate) fn read_int(&self, value: Value, int: Int) -> Option<u64> {
        match value.place {
            Whereabouts::Immediate(raw) => Some(int.value(raw)),
            Whereabouts::Memory(address) => {
                let size = value.given().min(int.size.into());
                let bytes = self.used(self.snapshot(value.moment).read(address, size), Use::Number);
                int.read(bytes).or_else(|| {
                    let mut whole = [0; 8];
                    whole[..bytes.len()].copy_from_slice(bytes);
                    int.read(&whole).filter(|_| value.zeros.is_some() && bytes.len() as u64 == size)
                })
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
                let is_beside = |pointer: &&Value| {
                    pointer.parent.is_some_and(|it| std::ptr::eq(it.0, layout) && it.1 == address)
                };
                let window = self.left_window.as_ref().filter(is_beside).unwrap_or(at);
                let (end, zeros) = (window.zeros.map_or(u64::MAX, |_| window.end), window.zeros);
                let whole = Value { place: Whereabouts::Memory(address), end, zeros, ..*at };
                let value = self.member(whole, layout, &layout.fields[*index]);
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
            Expr::Strace => self.follows_strace().into(),
            Expr::Trace => (!self.follows_strace()).into(),
            Expr::Copied { descriptor, flags } => {
                let (number, flags) =
                    (self.evaluate_at(descriptor, at)?, self.evaluate_at(flags, at)?);
                if self.discards(number, flags) { 0 } else { self.call.raw_result()? }
            }
            Expr::Numbers => (self.out.constant_style() == ConstantStyle::Numbers).into(),
            Expr::Probe { address, length, is_set } => {
                let place = Whereabouts::Memory(self.evaluate_at(address, at)?);
                let length = self.evaluate_at(length, at)?;
                let bytes = |moment| self.memory(Value { place, moment, ..Value::OF_CALL }, length);
                if *is_set {
                    let first = bytes(Moment::Entry).chunks(1).find(|byte| byte[0] != 0);
                    first.map(|byte| self.used(byte, Use::Number)).is_some().into()
                } else {
                    let is_whole = |moment| bytes(moment).len() as u64 == length;
                    (is_whole(Moment::Entry) || is_whole(Moment::Exit)).into()
                }
            }
            Expr::FileName(number) => {
                let number = self.evaluate_at(number, at)?;
                text_key(self.descriptor(number).map_or(&[], |descriptor| &descriptor.name))
            }
            Expr::Limit => self.detail.limit,
            Expr::Verbose => self.detail.verbose.into(),
            Expr::Load { address, int, at_entry } => {
                let address = self.evaluate_at(address, at)?;
                let moment = if *at_entry { Moment::Entry } else { at.moment };
                // An `extended` window has zeros where the program gave nothing.
                let window =
                    if at.zeros.is_some() && address < at.end { *at } else { Value::OF_CALL };
                self.read_int(
                    Value { place: Whereabouts::Memory(address), moment, ..window },
                    *int,
                )?
            }
            Expr::Take(wanted) => {
                let taken = self.evaluate_at(wanted, at)?.min(self.budget);
                self.budget -= if self.budget == u64::MAX { 0 } else { taken };
                taken
            }
            Expr::Netlink(number) => {
                let number = self.evaluate_at(number, at)?;
                self.netlink_protocol(number).map_or(0, |protocol| u64::from(protocol) + 1)
            }
            Expr::Attribute(kind) => self.attribute_text(*at, *kind).map_or(0, text_key),
            Expr::Family(number) => {
                let number = self.evaluate_at(number, at)?;
                self.session.family(number as u16).map_or(0, |name| text_key(name.as_bytes()))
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

    /// strace learns a socket's protocol only once that has a port, so its style shows none before.
    #[inline]
    fn netlink_protocol(&self, descriptor: u64) -> Option<u16> {
        const NETLINK_UNUSED: u16 = 1;
        let socket = self.descriptor(descriptor)?.socket.as_ref()?;
        let protocol = socket.netlink_protocol?;
        Some(if socket.netlink_port == 0 && self.follows_strace() {
            NETLINK_UNUSED
        } else {
            protocol
        })
    }

    /// With `MSG_TRUNC`, TCP copies nothing into the buffers. strace shows what they held.
    #[inline]
    fn discards(&self, descriptor: u64, flags: u64) -> bool {
        const MSG_TRUNC: u64 = 0x20;
        const MSG_ERRQUEUE: u64 = 0x2000;
        let socket = || self.descriptor(descriptor)?.socket.as_ref();
        flags & (MSG_TRUNC | MSG_ERRQUEUE) == MSG_TRUNC
            && socket().is_some_and(|it| it.protocol.contains("TCP"))
            && !self.follows_strace()
    }

    /// The value of the first netlink attribute of this type, among those that begin at `first`.
    pub(crate) fn attribute(&self, first: Value, kind: u64) -> Option<Value> {
        let mut at = first;
        loop {
            let header = self.read_int(at, Int::unsigned(4))?;
            let size = (header & 0xffff).checked_sub(4)?;
            if header >> 16 & 0x3fff == kind {
                return Some(at.at(4, at.ty).within(size));
            }
            at = at.at(4 + size.next_multiple_of(4), at.ty);
        }
    }

    fn attribute_text(&self, first: Value, kind: u64) -> Option<&'a [u8]> {
        let bytes = self.memory(self.attribute(first, kind)?, u64::MAX);
        Some(self.used(sysbeam_stream::until_nul(bytes), Use::Number))
    }

    #[inline(always)]
    pub(crate) fn holds(&mut self, condition: &Expr, at: Value) -> bool {
        self.evaluate(condition, at).is_some_and(|value| value != 0)
    }

    /// The value with its switches decided and its windows applied.
    #[inline(always)]
    pub(crate) fn resolve(&mut self, value: Value) -> Value {
        if matches!(
            value.ty,
            Type::Switch(_) | Type::Sized { .. } | Type::Later(_) | Type::After { .. }
        ) {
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
                Type::Sized { size, most, least, inner } => {
                    let size = self.evaluate(size, value);
                    let least = size.and(*least);
                    let window = value.cast(inner).within(size.unwrap_or(0).min(*most));
                    least.map_or(window, |least| {
                        let end = value.address().saturating_add(least.into());
                        Value { zeros: window.zeros.or(Some(0)), ..window }.extended_to(end)
                    })
                }
                Type::After { offset, inner } => value
                    .at(self.evaluate(offset, value).unwrap_or(u64::MAX).min(value.room()), inner),
                Type::Later(later) => value.cast(later.shown()),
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
        // The zeros that extend a window are not the program's.
        let length = if value.zeros.is_some() { length.min(value.given()) } else { length };
        let wanted = if is_limited { length.min(self.detail.limit) } else { length };
        let bytes = self.memory(value, wanted);
        let is_enough = bytes.len() as u64 == wanted
            || !bytes.is_empty() && !self.hides_part(value, bytes.len());
        is_enough.then_some((length, bytes))
    }

    /// Whether all is there but a last field called `spare`, which older recordings lack.
    #[cold]
    fn lacks_only_spare(&self, value: Value, layout: &Struct) -> bool {
        let Some(Field { name: "spare", storage: Storage::Offset(used), .. }) =
            layout.fields.last()
        else {
            return false;
        };
        let captured = self.snapshot(value.moment).read(value.address(), layout.size).len();
        self.memory(value, *used).len() as u64 == *used && !self.hides_part(value, captured)
    }

    /// Whether enough was captured to show something other than an address.
    pub(crate) fn is_readable(&mut self, value: Value) -> bool {
        if let Whereabouts::Immediate(_) = value.place {
            return true;
        }
        let budget = self.budget;
        let value = self.resolve(value);
        let is_captured = |walker: &Self, size: u64| {
            walker.memory(value, size).len() as u64 == size.min(value.given())
        };
        let is_readable = match value.ty {
            Type::None => false,
            Type::Int(..) | Type::Pointer { .. } => self.int(value).is_some(),
            Type::Struct(layout) => {
                value.room() > 0
                    && (is_captured(self, layout.size) || self.lacks_only_spare(value, layout))
            }
            Type::Array { element, length: Length::Count(count), .. } => {
                self.evaluate(count, value).is_some_and(|count| {
                    let end = count
                        .checked_mul(element.size())
                        .and_then(|size| size.checked_add(value.address()));
                    count == 0 || end.is_some() && is_captured(self, element.size().max(1))
                })
            }
            Type::Array { element, .. } => is_captured(self, element.size()),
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
