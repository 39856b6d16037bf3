//! Compiles expressions, conditions and switches.

use sysbeam_abi::names::MAX_ERRNO;
use sysbeam_abi::{Expr, Int, Operator, Storage, Switch, Type};

use super::assembler::{Jump, Operand, Register, int_flags};
use super::{Compiler, Phase, Site, ValueLocation};
use crate::Naming;
use crate::layout::*;

/// With more cases than this, a switch halves them first.
const CASES_IN_A_ROW: usize = 4;
/// As an unsigned number, every result from here up is an error.
const FIRST_ERROR: Operand = Operand::Constant(-MAX_ERRNO as u64);

impl Compiler {
    pub(super) fn address(&mut self, site: Site) -> Operand {
        match site.place {
            ValueLocation::Memory { base, offset } => {
                self.code.binary(Operator::Add, Operand::Register(base), Operand::Constant(offset))
            }
            ValueLocation::Immediate(_) => Operand::Constant(0),
        }
    }

    pub(super) fn load(&mut self, place: ValueLocation, int: Int) -> Operand {
        match place {
            ValueLocation::Immediate(value) => self.code.narrow(value, int),
            ValueLocation::Memory { base, offset } => {
                let to = self.code.fresh();
                let step = self.code.emit(OP_LOAD, to, base, Operand::Constant(offset));
                (step.size, step.flags) = (int.size, int_flags(int));
                Operand::Register(to)
            }
        }
    }

    /// The same, but with zeros for the bytes beyond an `extended` window.
    pub(super) fn load_given(&mut self, site: Site, int: Int) -> Operand {
        let mark = self.code.mark();
        let value = self.load(site.place, int);
        if !site.is_extended || matches!(site.place, ValueLocation::Immediate(_)) {
            return value;
        }
        let room = self.expr(&Expr::Size, site);
        let bytes = self.code.binary(Operator::Min, room, Operand::Constant(8));
        // In two halves, since nothing shifts by 64.
        let half = self.code.binary(Operator::Multiply, bytes, Operand::Constant(4));
        let bound = self.code.binary(Operator::ShiftLeft, Operand::Constant(1), half);
        let bound = self.code.binary(Operator::ShiftLeft, bound, half);
        let mask = self.code.binary(Operator::Subtract, bound, Operand::Constant(1));
        let given = self.code.combine(mark, Operator::And, value, mask);
        if int.signed { self.code.narrow(given, int) } else { given }
    }

    fn load_as(&mut self, place: ValueLocation, ty: &Type) -> Operand {
        ty.as_int().map_or(Operand::Constant(0), |int| self.load(place, int))
    }

    pub(super) fn expr(&mut self, expr: &Expr, site: Site) -> Operand {
        match expr {
            Expr::Constant(value) => Operand::Constant(*value),
            Expr::Argument(index) => {
                let field = &self.arguments[*index];
                let raw = self.raw_argument(field);
                self.load_as(ValueLocation::Immediate(raw), field.ty)
            }
            Expr::Field(index) => {
                let Some((layout, place)) = site.parent else { return Operand::Constant(0) };
                let member = self.member(&layout.fields[*index].storage, Site { place, ..site });
                let int = layout.fields[*index].ty.as_int();
                int.map_or(Operand::Constant(0), |int| self.load_given(member, int))
            }
            // It may yet be anything, so `min(ret, count)` captures all that may be needed.
            Expr::Result if self.phase == Phase::Entry => Operand::Constant(u64::MAX),
            Expr::Result => Operand::Register(REGISTER_RESULT as Register),
            Expr::Copied { .. } => self.expr(&Expr::Result, site),
            Expr::Succeeded => {
                let (mark, result) = (self.code.mark(), self.expr(&Expr::Result, site));
                let clamped = self.code.binary(Operator::Min, result, FIRST_ERROR);
                let failed = self.code.combine(mark, Operator::Equal, clamped, FIRST_ERROR);
                self.code.combine(mark, Operator::Equal, failed, Operand::Constant(0))
            }
            Expr::StackPointer => Operand::Register(REGISTER_SP as Register),
            Expr::Here => self.address(site),
            Expr::Size => site.end.map_or(Operand::Constant(i64::MAX as u64), |end| {
                let mark = self.code.mark();
                let here = self.address(site);
                let here = self.code.binary(Operator::Min, here, end);
                self.code.combine(mark, Operator::Subtract, end, here)
            }),
            Expr::Strace | Expr::Trace | Expr::Numbers | Expr::Attribute(_) | Expr::Family(_) => {
                Operand::Constant(0)
            }
            Expr::Probe { .. } => Operand::Constant(1),
            Expr::Limit => Operand::Constant(self.capture.limit),
            Expr::Verbose => Operand::Constant(self.capture.verbose.into()),
            Expr::Load { address, int, at_entry } => self.load_expr(address, *int, *at_entry, site),
            Expr::Take(wanted) => {
                let wanted = self.expr(wanted, site);
                let Some(budget) = site.budget else { return wanted };
                let taken = self.code.binary(Operator::Min, Operand::Register(budget), wanted);
                self.code.emit(OP_SUBTRACT, budget, budget, taken);
                taken
            }
            Expr::Netlink(descriptor) => {
                let number = self.expr(descriptor, site);
                let (number, to) = (self.code.register(number), self.code.fresh());
                self.code.emit(OP_DESCRIPTOR, to, number, Operand::Register(0)).flags |=
                    STEP_IF_NETLINK;
                Operand::Register(to)
            }
            Expr::Major(descriptor) | Expr::FileName(descriptor) => {
                if self.phase == Phase::Entry && self.capture.naming == Naming::Off {
                    let number = self.expr(descriptor, site);
                    let number = self.code.register(number);
                    self.code.emit(OP_DESCRIPTOR, 0, number, Operand::Register(0));
                }
                Operand::Constant(0)
            }
            Expr::Binary(operator, left, right) => {
                let mark = self.code.mark();
                let (left, right) = (self.expr(left, site), self.expr(right, site));
                self.code.combine(mark, *operator, left, right)
            }
        }
    }

    fn load_expr(&mut self, address: &Expr, int: Int, at_entry: bool, site: Site) -> Operand {
        if let Expr::Binary(Operator::Add, base, offset) = address
            && let (Expr::Here, Expr::Constant(offset)) = (&**base, &**offset)
        {
            return self.load(site.offset_by(*offset).place, int);
        }
        let address = self.expr(address, site);
        let source = site.at(self.code.register(address));
        // The decoder needs it too, and it may lie outside all that is captured otherwise.
        if site.is_due && !(at_entry && self.phase == Phase::Exit) {
            self.copy(source, Operand::Constant(int.size.into()), u64::MAX);
        }
        self.load(source.place, int)
    }

    /// A field's site in the structure at `whole`.
    pub(super) fn member(&mut self, storage: &Storage, whole: Site) -> Site {
        match storage {
            Storage::Offset(offset) => whole.offset_by(*offset),
            Storage::Computed(expr) => {
                Site { place: ValueLocation::Immediate(self.expr(expr, whole)), ..whole }
            }
            Storage::Register(_) | Storage::RegisterPair(_) => whole,
        }
    }

    /// Compiles `part` to run if the condition holds, or may yet hold once the result is known.
    pub(super) fn when(
        &mut self,
        condition: Option<&Expr>,
        site: Site,
        part: impl FnOnce(&mut Self),
    ) {
        let mark = self.code.mark();
        let condition =
            condition.filter(|condition| self.phase == Phase::Exit || !condition.needs_result());
        let skip = match condition {
            None => None,
            // The commonest condition takes one step.
            Some(Expr::Succeeded) => {
                Some(self.code.jump(OP_JUMP_UNLESS_BELOW, REGISTER_RESULT as Register, FIRST_ERROR))
            }
            Some(condition) => match self.expr(condition, site) {
                Operand::Constant(0) => return,
                Operand::Constant(_) => None,
                Operand::Register(value) => {
                    Some(self.code.jump(OP_JUMP_IF_EQUAL, value, Operand::Constant(0)))
                }
            },
        };
        part(self);
        skip.into_iter().for_each(|skip| self.code.land(skip));
        self.code.keep_if_capturing(mark);
    }

    /// Compiles `each` for the type that a switch selects.
    pub(super) fn switch(
        &mut self,
        switch: &'static Switch,
        site: Site,
        each: fn(&mut Self, &'static Type, Site),
    ) {
        let mut types: Vec<&'static Type> = Vec::new();
        for ty in switch.types() {
            if !types.iter().any(|known| std::ptr::eq(*known, ty)) {
                types.push(ty);
            }
        }
        if self.phase == Phase::Entry && switch.on.needs_result() {
            return types
                .into_iter()
                .for_each(|ty| _ = self.if_useful(|compiler| each(compiler, ty, site)));
        }
        let on = match self.expr(&switch.on, site) {
            Operand::Constant(value) => return each(self, switch.select(value), site),
            Operand::Register(register) => register,
        };

        // The bodies come first, so that the cases with nothing to capture are known.
        let to_dispatch = self.code.jump_always();
        let mut to_end = Vec::new();
        let mut bodies = Vec::new();
        for &ty in &types {
            let start = self.code.here();
            if self.if_useful(|compiler| each(compiler, ty, site)) {
                bodies.push((ty, start));
                to_end.push(self.code.jump_always());
            }
        }
        let body_of = |ty: &Type| {
            bodies.iter().find(|(known, _)| std::ptr::eq(*known, ty)).map(|(_, start)| *start)
        };
        let default = body_of(switch.default);
        let cases = switch.cases.iter().map(|case| (case.value, body_of(case.ty)));
        let cases: Vec<(u64, Option<u16>)> = cases.filter(|(_, body)| *body != default).collect();
        self.code.land(to_dispatch);
        self.dispatch(on, &cases, default, &mut to_end);
        to_end.into_iter().for_each(|jump| self.code.land(jump));
    }

    fn dispatch(
        &mut self,
        on: Register,
        cases: &[(u64, Option<u16>)],
        default: Option<u16>,
        to_end: &mut Vec<Jump>,
    ) {
        if cases.len() > CASES_IN_A_ROW {
            let (low, high) = cases.split_at(cases.len() / 2);
            let to_high = self.code.jump(OP_JUMP_UNLESS_BELOW, on, Operand::Constant(high[0].0));
            self.dispatch(on, low, default, to_end);
            self.code.land(to_high);
            return self.dispatch(on, high, default, to_end);
        }
        let jumps = cases.iter().map(|&(value, body)| (OP_JUMP_IF_EQUAL, value, body));
        for (operation, value, body) in jumps.chain([(OP_JUMP, 0, default)]) {
            let jump = self.code.jump(operation, on, Operand::Constant(value));
            match body {
                Some(start) => self.code.aim(jump, start),
                None => to_end.push(jump),
            }
        }
    }
}
