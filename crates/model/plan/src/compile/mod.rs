//! Compiles one call's description into the steps for its entry or its exit.

mod assembler;
mod exprs;
mod memory;
mod values;

use sysbeam_abi::{AT_FDCWD, Call, Field, Format, Int, Storage, Struct, Type};

use self::assembler::{Assembler, Operand, Register};
use crate::layout::*;
use crate::{Capture, Naming, Search};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Entry,
    Exit,
}

/// Where a value is.
#[derive(Clone, Copy, Debug)]
enum ValueLocation {
    Immediate(Operand),
    Memory { base: Register, offset: u64 },
}

/// A place, with what surrounds it.
#[derive(Clone, Copy)]
struct Site {
    place: ValueLocation,
    /// The nearest enclosing structure, and its place.
    parent: Option<(&'static Struct, ValueLocation)>,
    /// The address at which the enclosing window ends.
    end: Option<Operand>,
    /// The bytes beyond the window count as zeros.
    is_extended: bool,
    /// What `take` draws on.
    budget: Option<Register>,
    /// The value belongs to this phase. If not, it is only walked for the pointers in it.
    is_due: bool,
    /// The call writes to this memory.
    is_overwritten: bool,
    /// A formatter reads the value, so the user's limit does not apply.
    is_wanted_whole: bool,
}

impl Site {
    fn of_argument(value: Operand, is_due: bool) -> Site {
        let place = ValueLocation::Immediate(value);
        Site {
            place,
            parent: None,
            end: None,
            is_extended: false,
            budget: None,
            is_due,
            is_overwritten: false,
            is_wanted_whole: false,
        }
    }

    fn offset_by(self, more: u64) -> Site {
        match self.place {
            ValueLocation::Memory { base, offset } => Site {
                place: ValueLocation::Memory { base, offset: offset.wrapping_add(more) },
                ..self
            },
            ValueLocation::Immediate(_) => self,
        }
    }

    fn at(self, base: Register) -> Site {
        Site { place: ValueLocation::Memory { base, offset: 0 }, ..self }
    }
}

pub struct Compiler {
    code: Assembler,
    pub capture: Capture,
    /// False to leave out data buffers and the strings that are no paths, whatever the limit.
    pub keeps_data: bool,
    /// The argument has been captured once already, as far as lines show it.
    is_searching: bool,
    /// Its socket may be a registered file, whose namespace a plan cannot find.
    is_request: bool,
    phase: Phase,
    arguments: &'static [Field],
    /// The directory argument that the next path is relative to.
    directory: Option<&'static Field>,
}

impl Compiler {
    pub fn new(capture: Capture) -> Self {
        Compiler {
            code: Assembler::new(),
            capture,
            keeps_data: true,
            is_searching: false,
            is_request: false,
            phase: Phase::Entry,
            arguments: &[],
            directory: None,
        }
    }

    pub fn into_steps(self) -> Vec<Step> {
        self.code.steps
    }

    /// The index of the call's first step in this phase, or 0.
    pub fn call(&mut self, call: &'static Call, phase: Phase, searches: &[&Search]) -> u16 {
        (self.phase, self.arguments, self.directory) = (phase, &call.arguments.fields, None);
        self.is_request = call.is_request();
        let start = self.code.here();
        // A multiplexer's hidden pointers lead to the arguments or the result of the call inside.
        for (index, field) in call.arguments.fields.iter().enumerate() {
            if call.inner.is_some() && !call.arguments.shown.contains(&index) {
                self.argument(field, phase == Phase::Entry);
            }
        }
        for field in call.arguments.shown_fields() {
            self.argument(field, phase == Phase::Entry);
            if let Type::Int(_, Format::Directory) = field.ty {
                self.directory = Some(field);
            }
        }
        if phase == Phase::Exit {
            let result = Site::of_argument(Operand::Register(REGISTER_RESULT as Register), true);
            self.if_useful(|compiler| compiler.value(call.result, result));
            for note in &call.notes {
                self.argument(note, true);
            }
        }
        // This comes last, so that it cannot use up the room for what the line shows.
        call.arguments.shown_fields().for_each(|field| self.search(field, searches));
        if self.code.here() == start {
            return 0;
        }
        self.code.stop(start);
        start
    }

    /// Captures an argument once more, as far as the most demanding of its searches goes.
    fn search(&mut self, field: &'static Field, searches: &[&Search]) {
        let own = searches.iter().filter(|search| std::ptr::eq(search.argument, field));
        if let Some(limit) = own.map(|search| search.limit).max() {
            let shown = self.capture;
            (self.capture, self.is_searching) = (Capture { limit, verbose: true, ..shown }, true);
            self.argument(field, self.phase == Phase::Entry);
            (self.capture, self.is_searching) = (shown, false);
        }
    }

    fn argument(&mut self, field: &'static Field, is_due: bool) {
        let around = Site::of_argument(Operand::Constant(0), is_due);
        self.when(field.condition.as_ref(), around, |compiler| {
            let value = compiler.raw_argument(field);
            compiler.value(field.ty, Site::of_argument(value, is_due));
        });
    }

    /// An argument's register, whatever its upper bits hold.
    fn raw_argument(&mut self, field: &Field) -> Operand {
        use sysbeam_abi::Operator::{Or, ShiftLeft};
        let register = |index: usize| Operand::Register(index as Register);
        match &field.storage {
            Storage::Register(index) => register(*index),
            Storage::RegisterPair(index) => {
                let high = self.code.binary(ShiftLeft, register(index + 1), Operand::Constant(32));
                self.code.binary(Or, high, register(*index))
            }
            Storage::Computed(expr) => {
                self.expr(expr, Site::of_argument(Operand::Constant(0), true))
            }
            Storage::Offset(_) => Operand::Constant(0),
        }
    }

    /// Compiles a part, and keeps it only if it captures something. Returns whether it does.
    fn if_useful(&mut self, part: impl FnOnce(&mut Self)) -> bool {
        let mark = self.code.mark();
        part(self);
        self.code.keep_if_capturing(mark)
    }

    /// Names the working directory if a path, whose first byte is in `first`, is relative to it.
    fn name_working_directory(&mut self, first: Register) {
        let is_named_already =
            self.directory.is_some() && self.capture.naming == Naming::Everything;
        if self.capture.naming == Naming::Off || self.phase == Phase::Exit || is_named_already {
            return;
        }
        let cwd = Operand::Constant(AT_FDCWD as u32 as u64);
        let mut skips =
            vec![self.code.jump(OP_JUMP_IF_EQUAL, first, Operand::Constant(b'/'.into()))];
        if let Some(directory) = self.directory {
            let raw = self.raw_argument(directory);
            let number = self.code.narrow(raw, Int::unsigned(4));
            let number = self.code.register(number);
            skips.push(self.code.jump(OP_JUMP_UNLESS_EQUAL, number, cwd));
        }
        self.code.emit(OP_DESCRIPTOR, 0, 0, cwd);
        skips.into_iter().for_each(|skip| self.code.land(skip));
    }
}
