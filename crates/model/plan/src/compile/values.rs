//! Compiles the walk through a value to the pointers and descriptors in it.

use sysbeam_abi::{AT_FDCWD, Direction, Expr, Field, Format, Int, Length, Operator, Struct, Type};

use super::assembler::Operand;
use super::{Compiler, Phase, Site, ValueLocation};
use crate::Naming;
use crate::layout::*;

/// A list that has only descriptors is walked no further, so that steps are left for the other arguments.
const MOST_NAMED: u64 = 16_384;

impl Compiler {
    /// Captures what the value refers to. Its own bytes are in a register, or are copied already.
    pub(super) fn value(&mut self, ty: &'static Type, site: Site) {
        match ty {
            Type::Int(_, format @ (Format::Descriptor | Format::Directory)) => {
                self.descriptor(*format, site)
            }
            Type::Int(int, Format::Interface) => {
                let index = self.load(site.place, *int);
                let register = self.code.register(index);
                let none = self.code.jump(OP_JUMP_IF_EQUAL, register, Operand::Constant(0));
                self.interface(index, site);
                self.code.land(none);
            }
            Type::None
            | Type::Int(..)
            | Type::Bytes { .. }
            | Type::String { .. }
            | Type::After { .. } => {}
            Type::Pointer { size, direction, target } => {
                self.pointer(Int::unsigned(*size), direction, target, site)
            }
            Type::Struct(layout) => self.fields(layout, site),
            Type::Array { element, length, most } => self.elements(element, length, *most, site),
            Type::Chain { size, record_size, align, header, record } => {
                self.records(size, record_size, [*align, *header], record, site)
            }
            Type::Switch(switch) => self.switch(switch, site, Self::value),
            Type::Sized { size, most, least, inner } => {
                let size = self.expr(size, site);
                let size = self.code.binary(Operator::Min, size, Operand::Constant(*most));
                let site = self.within(size, site);
                self.value(inner, Site { is_extended: least.is_some(), ..site });
            }
            Type::Budget { amount, inner } => {
                let site = self.with_budget(amount, site);
                self.value(inner, site);
            }
            Type::Via { inner, .. } => self.value(inner, Site { is_wanted_whole: true, ..site }),
            Type::Changed(inner) => self.value(inner, site),
            Type::Later(_) if !self.keeps_data => {}
            Type::Later(later) => {
                if later.is_netlink() {
                    self.interface(Operand::Constant(0), site);
                }
                self.if_useful(|compiler| compiler.value(later.captured, site));
            }
        }
    }

    pub(super) fn with_budget(&mut self, amount: &Expr, site: Site) -> Site {
        let amount = self.expr(amount, site);
        Site { budget: Some(self.code.variable(amount)), ..site }
    }

    fn within(&mut self, size: Operand, site: Site) -> Site {
        let mark = self.code.mark();
        let start = self.address(site);
        let end = self.code.combine(mark, Operator::Add, start, size);
        Site {
            end: Some(
                site.end.map_or(end, |outer| self.code.combine(mark, Operator::Min, end, outer)),
            ),
            ..site
        }
    }

    fn descriptor(&mut self, format: Format, site: Site) {
        if !site.is_due || self.capture.naming == Naming::Off {
            return;
        }
        let skips_cwd =
            matches!(format, Format::Directory) && self.capture.naming != Naming::Everything;
        let number = match site.place {
            ValueLocation::Immediate(register) if !skips_cwd => register,
            _ => self.load_given(site, Int::unsigned(4)),
        };
        let number = self.code.register(number);
        let skip = skips_cwd.then(|| {
            self.code.jump(OP_JUMP_IF_EQUAL, number, Operand::Constant(AT_FDCWD as u32 as u64))
        });
        self.code.emit(OP_DESCRIPTOR, 0, number, Operand::Register(0));
        skip.into_iter().for_each(|skip| self.code.land(skip));
    }

    /// An index counts in the namespace of the call's socket, or without one in that of the thread.
    fn interface(&mut self, index: Operand, site: Site) {
        if !site.is_due || !self.keeps_data || self.is_searching || self.is_request {
            return;
        }
        let is_descriptor = |field: &Field| matches!(field.ty, Type::Int(_, Format::Descriptor));
        let socket = match self.arguments.iter().position(is_descriptor) {
            Some(position) => self.expr(&Expr::Argument(position), site),
            None => Operand::Constant(u64::MAX),
        };
        let socket = self.code.register(socket);
        self.code.emit(OP_INTERFACE, 0, socket, index);
    }

    fn pointer(&mut self, width: Int, direction: &Direction, target: &'static Type, site: Site) {
        let is_cut = &mut |ty: &Type| ty.is_limited_list() || ty.is_limited_text();
        let after = if let Direction::InOut(after, _) = direction { after } else { &Type::None };
        if self.is_searching && !target.contains(is_cut) && !after.contains(is_cut) {
            return;
        }
        // `deep` also captures what the target refers to.
        let follow = |ty: &'static Type, is_due: bool, is_overwritten: bool, deep: bool| {
            move |compiler: &mut Self| {
                let address = compiler.load_given(site, width);
                let base = compiler.code.register(address);
                let site = Site {
                    end: None,
                    is_extended: false,
                    is_due,
                    is_overwritten,
                    is_wanted_whole: false,
                    ..site.at(base)
                };
                if is_due {
                    compiler.if_useful(|compiler| compiler.copy_value(ty, site));
                }
                if deep {
                    compiler.if_useful(|compiler| {
                        compiler.value(ty, Site { is_overwritten: false, ..site })
                    });
                }
            }
        };
        match (self.phase, direction) {
            (_, Direction::In) => self.when(None, site, follow(target, site.is_due, false, true)),
            (Phase::Entry, Direction::Out(_)) => {}
            (Phase::Entry, Direction::Both(_)) => {
                let has_more_to_compare = target.contains(&mut |ty| {
                    matches!(ty, Type::Pointer { direction: Direction::Both(_), .. })
                });
                self.when(None, site, follow(target, true, true, has_more_to_compare))
            }
            (Phase::Entry, Direction::InOut(..)) => {
                self.when(None, site, follow(target, true, true, true))
            }
            (Phase::Exit, Direction::Out(condition) | Direction::Both(condition)) => {
                self.when(Some(condition), site, follow(target, true, false, true))
            }
            (Phase::Exit, Direction::InOut(after, condition)) => {
                self.when(Some(condition), site, follow(after, true, false, true))
            }
        }
    }

    fn fields(&mut self, layout: &'static Struct, site: Site) {
        let whole = Site { parent: Some((layout, site.place)), ..site };
        for field in layout.shown_fields() {
            self.when(field.condition.as_ref(), whole, |compiler| {
                let member = compiler.member(&field.storage, whole);
                // What lies beyond the window is not the caller's, and is not followed.
                let beyond = site
                    .end
                    .filter(|_| !site.is_extended)
                    .filter(|_| matches!(member.place, ValueLocation::Memory { .. }))
                    .map(|end| {
                        let address = compiler.address(member);
                        let address = compiler.code.register(address);
                        compiler.code.jump(OP_JUMP_UNLESS_BELOW, address, end)
                    });
                compiler.value(field.ty, member);
                beyond.into_iter().for_each(|jump| compiler.code.land(jump));
            });
        }
    }

    fn elements(&mut self, element: &'static Type, length: &Length, most: u64, site: Site) {
        let mark = self.code.mark();
        let most = match element.size() {
            _ if element.contains(&mut |ty| matches!(ty, Type::Pointer { .. })) => most,
            // A set, with several in each element.
            1 => most.min(MOST_NAMED / 4),
            _ => most.min(MOST_NAMED),
        };
        let limit = Operand::Constant(self.element_limit(element, site).min(most));
        let count = match length {
            Length::Fixed(count) => Operand::Constant(*count),
            Length::Count(count) => {
                let count = self.expr(count, site);
                self.code.combine(mark, Operator::Min, count, limit)
            }
            Length::Terminated => limit,
        };
        let size = Operand::Constant(element.size());
        let total = self.code.combine(mark, Operator::Multiply, count, size);
        let start = self.address(site);
        let end = self.code.combine(mark, Operator::Add, start, total);
        let start = self.address(site);
        let cursor = self.code.variable(start);

        let again = self.code.here();
        let mut exits = vec![self.code.jump(OP_JUMP_UNLESS_BELOW, cursor, end)];
        let mut item = site.at(cursor);
        if let (Length::Terminated, Some(int)) = (length, element.as_int()) {
            let value = self.load(item.place, int);
            item.place = ValueLocation::Immediate(value);
            let value = self.code.register(value);
            exits.push(self.code.jump(OP_JUMP_IF_EQUAL, value, Operand::Constant(0)));
        }
        self.if_useful(|compiler| compiler.value(element, item));
        self.code.emit(OP_ADD, cursor, cursor, size);
        self.code.jump_back(again);
        exits.into_iter().for_each(|jump| self.code.land(jump));
    }

    fn records(
        &mut self,
        size: &Expr,
        record_size: &Expr,
        [align, header]: [u64; 2],
        record: &'static Type,
        site: Site,
    ) {
        let size = self.expr(size, site);
        let chain = self.within(size, site);
        let start = self.address(site);
        let cursor = self.code.variable(start);

        let again = self.code.here();
        let at_end = self.code.jump(OP_JUMP_UNLESS_BELOW, cursor, chain.end.unwrap_or(start));
        let size = self.expr(record_size, chain.at(cursor));
        let size = self.code.register(size);
        let is_whole = self.code.jump(OP_JUMP_UNLESS_BELOW, size, Operand::Constant(header));
        let is_short = self.code.jump_always();
        self.code.land(is_whole);
        let item = self.within(Operand::Register(size), chain.at(cursor));
        self.if_useful(|compiler| compiler.value(record, item));
        let mark = self.code.mark();
        // So that no length leads back to an earlier record.
        let step =
            self.code.binary(Operator::Min, Operand::Register(size), Operand::Constant(1 << 32));
        let padded = self.code.combine(mark, Operator::Add, step, Operand::Constant(align - 1));
        let padded =
            self.code.combine(mark, Operator::And, padded, Operand::Constant(!(align - 1)));
        self.code.emit(OP_ADD, cursor, cursor, padded);
        self.code.jump_back(again);
        self.code.land(at_end);
        self.code.land(is_short);
    }
}
