//! Walks a call's values by their types and hands the pieces to a visitor.

mod aggregates;
mod read;
mod scalars;
mod show;

use std::cell::RefCell;

use arrayvec::ArrayVec;
use sysbeam_abi::{Abi, Direction, Field, Format, Int, Length, Storage, Type, names};

pub(crate) use self::aggregates::Link;
pub(crate) use self::read::{Moment, Value, Whereabouts};
use crate::scrub::{Use, Uses};
use crate::{Dialect, FlagPart, Invocation, Outcome, Session, Signal, Visitor, formatters};

/// How much is shown.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    /// Bytes of a buffer, and elements of an array.
    pub limit: u64,
    /// Abbreviate nothing, the environment included.
    pub verbose: bool,
    /// Show structures and arrays; otherwise only their addresses.
    pub follow_structures: bool,
    /// Show every field of a structure, and its constants and flags as numbers.
    pub bare_structures: bool,
}

impl Detail {
    /// The usual detail, with this limit.
    pub fn with_limit(limit: u64) -> Detail {
        Detail { limit, verbose: false, follow_structures: true, bare_structures: false }
    }
}

/// When an argument's value is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Entry,
    /// It has a value at entry, and another at exit.
    Both,
    Exit,
}

/// Shows the values of one call.
pub struct Walker<'a> {
    pub(crate) call: &'a Invocation,
    pub(crate) session: &'a Session,
    pub(crate) detail: Detail,
    pub(crate) out: &'a mut dyn Visitor,
    /// What `take` may still hand out.
    budget: u64,
    /// Values that may still be shown, so that no record can make a walk endless.
    fuel: u32,
    /// Whether the walk is inside a structure whose constants and flags show as numbers.
    is_bare: bool,
    /// The last pointer that was followed out of an `extended` window, for lengths beside it.
    left_window: Option<Value>,
    /// Within a list of buffers, the bytes of a netlink message that are still to come.
    pub(crate) rest_of_message: Option<u64>,
    /// Where to note which bytes are used, if the walk is made to find that out.
    uses: Option<&'a RefCell<Uses>>,
}

/// Enough for the largest call that a source captures.
const FUEL: u32 = 1 << 21;
/// Terms in one set of flags: a bit each, and a few fields.
const MOST_FLAG_PARTS: usize = 72;

/// The terms of a set of flags, collected without allocating.
pub(crate) struct FlagParts(ArrayVec<FlagPart, MOST_FLAG_PARTS>);

impl FlagParts {
    pub(crate) fn new() -> Self {
        FlagParts(ArrayVec::new())
    }

    pub(crate) fn push(&mut self, part: FlagPart) {
        let _ = self.0.try_push(part);
    }

    pub(crate) fn as_slice(&self) -> &[FlagPart] {
        &self.0
    }
}

impl<'a> Walker<'a> {
    pub fn new(
        call: &'a Invocation,
        session: &'a Session,
        detail: Detail,
        out: &'a mut dyn Visitor,
    ) -> Self {
        Walker {
            call,
            session,
            detail,
            out,
            budget: u64::MAX,
            fuel: FUEL,
            is_bare: false,
            left_window: None,
            rest_of_message: None,
            uses: None,
        }
    }

    pub(crate) fn noting(self, uses: &'a RefCell<Uses>) -> Self {
        Walker { uses: Some(uses), ..self }
    }

    /// Notes a use of captured bytes. A recording has zeros in place of those that have none.
    #[inline(always)]
    pub(crate) fn used(&self, bytes: &'a [u8], used: Use) -> &'a [u8] {
        if let Some(uses) = self.uses {
            uses.borrow_mut().add(bytes, used);
        }
        bytes
    }

    /// Whether the style is strace's, for a choice that changes which bytes show.
    pub(crate) fn follows_strace(&self) -> bool {
        self.uses.inspect(|uses| uses.borrow_mut().depends_on_style = true);
        self.out.dialect() == Dialect::Strace
    }

    /// The visitor, for what the sink writes between values.
    pub fn visitor(&mut self) -> &mut dyn Visitor {
        self.out
    }

    /// Whether this call shows the argument or note at all: `open` has a mode only with `O_CREAT`.
    #[inline]
    pub fn has(&mut self, field: &Field) -> bool {
        let holds =
            field.condition.as_ref().is_none_or(|condition| self.holds(condition, Value::OF_CALL));
        holds && !matches!(self.argument_value(field).ty, Type::None)
    }

    /// Shows an argument as the next of a list, if the call has it. Without `shows_zero` it leaves
    /// out a zero or `NULL` that is not a descriptor.
    #[inline]
    pub fn list_argument(&mut self, field: &Field, shows_zero: bool, shows_name: bool) {
        if field.condition.as_ref().is_some_and(|it| !self.holds(it, Value::OF_CALL)) {
            return;
        }
        let value = self.argument_value(field);
        let number = self.int(value);
        let is_blank = || {
            // In a request of io_uring, a registered file's index takes the descriptor's place.
            !matches!(value.ty, Type::Int(_, Format::Descriptor | Format::Directory))
                && field.name != "fixed_file"
        };
        if matches!(value.ty, Type::None) || !shows_zero && number == Some(0) && is_blank() {
            return;
        }
        if shows_name {
            self.out.field(field.name)
        } else {
            self.out.item()
        }
        match (value.ty, number) {
            (Type::Int(int, format), Some(number)) => {
                self.show_int(number, *int, format, value.moment)
            }
            _ => self.show(value),
        }
    }

    /// The argument's name in strace's style.
    pub fn label(&mut self, field: &Field) -> &'static str {
        let Some(labels) = &field.labels else { return field.label };
        let on = self.evaluate(&labels.on, Value::OF_CALL);
        labels.cases.iter().find(|case| Some(case.0) == on).map_or(field.label, |case| case.1)
    }

    /// The argument's register as the number that its type makes of it.
    pub fn number(&mut self, field: &Field) -> Option<u64> {
        let value = self.argument_value(field);
        self.int(value)
    }

    /// When the argument can be shown.
    pub fn timing(&mut self, field: &Field) -> Timing {
        let value = self.argument_value(field);
        let mut needs_exit = |ty: &Type| match ty {
            Type::Pointer { direction, .. } => direction.needs_exit(),
            Type::Switch(switch) => switch.on.needs_result(),
            _ => false,
        };
        match value.ty {
            Type::Pointer { direction: both @ Direction::InOut(..), .. }
                if both.needs_exit() && self.int(value) != Some(0) =>
            {
                Timing::Both
            }
            _ if matches!(field.ty, Type::Switch(switch) if switch.on.needs_result()) => {
                Timing::Exit
            }
            ty if ty.contains(&mut needs_exit) => Timing::Exit,
            _ => Timing::Entry,
        }
    }

    /// Shows an argument with all that is known of it so far.
    pub fn argument(&mut self, field: &Field) {
        let value = self.argument_value(field);
        self.show(value);
    }

    /// Shows ` => after` for an argument whose timing is `Both` and whose entry has been shown.
    pub fn argument_change(&mut self, field: &Field) {
        let value = self.argument_value(field);
        if let Some(after) = self.value_after(value) {
            self.out.arrow();
            self.show_target(after);
        }
    }

    /// Whether the note applies to the call's result.
    pub fn has_note(&mut self, note: &Field) -> bool {
        let holds = |walker: &mut Self| {
            note.condition.as_ref().is_none_or(|it| walker.holds(it, Value::OF_CALL))
        };
        matches!(self.call.outcome, Outcome::Returned(_))
            && holds(self)
            && !self.is_empty_set(note)
            && !self.is_nameless(note)
    }

    /// Whether a note would only repeat the result, since nothing in it has a name.
    fn is_nameless(&mut self, note: &Field) -> bool {
        let value = self.argument_value(note);
        let (Type::Int(int, format), Some(number)) = (value.ty, self.int(value)) else {
            return false;
        };
        match format {
            Format::Signal => names::signal(number).is_none(),
            Format::Enum(set) => set.name_of(number, int.mask()).is_none(),
            Format::Flags(set) => {
                let mut parts = FlagParts::new();
                parts.push_flags(number, set);
                matches!(parts.as_slice(), [FlagPart::Unknown(..) | FlagPart::Number(..)])
            }
            _ => false,
        }
    }

    /// Whether a note points to a list of which nothing would show, as do most sets after a `select`.
    fn is_empty_set(&mut self, note: &Field) -> bool {
        let pointer = self.argument_value(note);
        let Type::Pointer { target, .. } = pointer.ty else { return false };
        let set = self.resolve(self.target(pointer, target, Moment::Exit));
        let list = set.cast(set.ty.wrapped().unwrap_or(set.ty));
        let Type::Array { element, length: Length::Count(count), .. } = list.ty else {
            return matches!(list.ty, Type::None) && self.out.dialect() == Dialect::Strace;
        };
        if let Type::Via { formatter: "descriptor_set", .. } = set.ty {
            return formatters::has_no_ready_descriptor(self, list);
        }
        for index in 0..self.evaluate(count, list).unwrap_or(0) {
            let item = list.at(index * element.size(), element);
            if (self.memory(item, element.size()).len() as u64) < element.size() {
                return index == 0 && self.out.dialect() == Dialect::Strace;
            }
            if !matches!(self.resolve(item).ty, Type::None) {
                return false;
            }
        }
        true
    }

    /// Shows a note's value. Returns false if it has none, and is only its label.
    pub fn note(&mut self, note: &Field) -> bool {
        let value = Value { moment: Moment::Exit, ..self.argument_value(note) };
        // The number is the result itself.
        if matches!(value.ty, Type::Int(..)) {
            self.by_name(|walker| walker.show(value));
        } else {
            self.show(value);
        }
        !matches!(value.ty, Type::None)
    }

    /// Shows the result of a call that succeeded.
    #[inline]
    pub fn result(&mut self) {
        let Outcome::Returned(result) = self.call.outcome else { return };
        let (place, moment) = (Whereabouts::Immediate(result), Moment::Exit);
        match self.call.call.result {
            Type::Int(_, Format::Address)
                if result == 0 && self.out.dialect() == Dialect::Strace =>
            {
                self.out.signed(0)
            }
            Type::Int(int, format) if int.value(result) == result => {
                self.show_int(result, *int, format, moment)
            }
            Type::Int(int, format) => self.show_wide_result(result, *int, format),
            ty => self.show(Value { ty, place, moment, ..Value::OF_CALL }),
        }
    }

    /// A result with more bits than its type has, as only an injection gives. The program gets them all.
    #[cold]
    fn show_wide_result(&mut self, result: u64, int: Int, format: &Format) {
        if self.call.abi.word_size() < 8 || self.out.dialect() != Dialect::Strace {
            return self.show_int(int.value(result), int, format, Moment::Exit);
        }
        let is_decimal = !matches!(format, Format::Hex | Format::Octal);
        let format = if is_decimal { &Format::Decimal } else { format };
        self.show_int(result, Int { size: 8, ..int }, format, Moment::Exit);
    }

    /// The result of a call that succeeded, as the number that its type makes of it.
    pub fn result_number(&self) -> Option<i128> {
        let (Outcome::Returned(result), Some(int)) =
            (self.call.outcome, self.call.call.result.as_int())
        else {
            return None;
        };
        Some(if int.signed { (int.value(result) as i64).into() } else { int.value(result).into() })
    }

    /// Shows a signal's `siginfo`.
    pub fn signal_info(signal: &Signal, session: &Session, out: &mut dyn Visitor) {
        let (holder, value) = Walker::holding_signal_info(&signal.info);
        Walker::new(&holder, session, Detail::with_limit(u64::MAX), out).show(value);
    }

    /// A call that has only a `siginfo` in its memory, and that value.
    pub(crate) fn holding_signal_info(info: &[u8]) -> (Invocation, Value) {
        const ANYWHERE: u64 = 0x1000;
        let mut holder = Invocation { abi: Abi::X86_64, ..Invocation::default() };
        let ty = holder.abi.table().type_named("siginfo").unwrap_or(&Type::None);
        let mut info = info.to_vec();
        info.resize(info.len().max(ty.size() as usize), 0);
        holder.at_entry.add_memory(ANYWHERE, &info, false);
        (holder, Value { ty, place: Whereabouts::Memory(ANYWHERE), ..Value::OF_CALL })
    }

    /// The argument with its switches decided.
    #[inline(always)]
    pub(crate) fn argument_value(&mut self, field: &Field) -> Value {
        let value = self.unresolved_argument(field);
        self.resolve(value)
    }

    #[inline(always)]
    fn unresolved_argument(&mut self, field: &Field) -> Value {
        let registers = &self.call.registers;
        let raw = match &field.storage {
            Storage::Register(index) => registers[*index],
            Storage::RegisterPair(index) => {
                registers[*index] & 0xffff_ffff | registers[index + 1] << 32
            }
            Storage::Computed(expr) => self.evaluate(expr, Value::OF_CALL).unwrap_or(0),
            Storage::Offset(_) => 0,
        };
        Value { ty: field.ty, place: Whereabouts::Immediate(raw), ..Value::OF_CALL }
    }
}
