//! Compiles the copying of what a pointer points to.

use sysbeam_abi::{BytesStyle, Expr, Length, Operator, Type};

use super::assembler::Operand;
use super::{Compiler, Site};
use crate::layout::*;

impl Compiler {
    fn copy_flags(&self, site: Site) -> u8 {
        let searches = if self.is_searching { STEP_SEARCHES } else { 0 };
        searches | if site.is_overwritten { STEP_OVERWRITTEN } else { 0 }
    }

    /// Copies `length` bytes at a site, but no more than `most`.
    pub(super) fn copy(&mut self, site: Site, length: Operand, most: u64) {
        if length == Operand::Constant(0) || most == 0 {
            return;
        }
        let address = self.address(site);
        let address = self.code.register(address);
        let flags = self.copy_flags(site);
        let step = self.code.emit(OP_BUFFER, 0, address, length);
        step.value = if let Operand::Constant(length) = length { length.min(most) } else { most };
        step.flags |= flags;
    }

    /// How many elements of an array are captured.
    pub(super) fn element_limit(&self, element: &Type, site: Site) -> u64 {
        // Elements that turn out not to show do not count towards the limit.
        let may_hide = matches!(element, Type::Switch(switch) if switch.types().any(|ty| matches!(ty, Type::None)));
        if self.capture.verbose || site.is_wanted_whole || may_hide {
            u32::MAX.into()
        } else {
            self.capture.limit
        }
    }

    /// Copies the value at a site, but not what it points to.
    pub(super) fn copy_value(&mut self, ty: &'static Type, site: Site) {
        match ty {
            Type::Bytes { length, style } => {
                let is_whole = matches!(style, BytesStyle::Text | BytesStyle::Raw)
                    || matches!(length, Expr::Constant(_));
                let length = self.expr(length, site);
                let limit = if self.keeps_data { self.capture.limit } else { 0 };
                self.copy(site, length, if is_whole { u64::MAX } else { limit });
            }
            Type::String { is_path: false, .. } if !self.keeps_data => {}
            // Bytes that only the decoder understands may hold any data.
            Type::Later(_) if !self.keeps_data => {}
            Type::Later(later) => self.copy_value(later.captured, site),
            Type::String { limit, is_path } => self.copy_string(limit, *is_path, site),
            Type::Array { element, length: Length::Count(count), most } => {
                let count = self.expr(count, site);
                let count = self.code.binary(
                    Operator::Min,
                    count,
                    Operand::Constant(self.element_limit(element, site).min(*most)),
                );
                let length =
                    self.code.binary(Operator::Multiply, count, Operand::Constant(element.size()));
                self.copy(site, length, u64::MAX);
            }
            Type::Array { element, length: Length::Terminated, .. } => {
                self.copy_list(element, site)
            }
            Type::Chain { size, .. } => {
                let size = self.expr(size, site);
                self.copy(site, size, u64::MAX);
            }
            Type::Sized { size, most, .. } => {
                let size = self.expr(size, site);
                self.copy(site, size, *most);
            }
            Type::Switch(switch) => self.switch(switch, site, Self::copy_value),
            Type::Budget { amount, inner } => {
                let site = self.with_budget(amount, site);
                self.copy_value(inner, site);
            }
            Type::Via { inner, .. } => {
                self.copy_value(inner, Site { is_wanted_whole: true, ..site })
            }
            Type::Changed(inner) => self.copy_value(inner, site),
            _ => self.copy(site, Operand::Constant(ty.size()), u64::MAX),
        }
    }

    fn copy_string(&mut self, limit: &Expr, is_path: bool, site: Site) {
        let limit = match self.expr(limit, site) {
            Operand::Constant(limit) => limit,
            Operand::Register(_) => self.capture.limit.max(sysbeam_abi::PATH_MAX),
        };
        let address = self.address(site);
        let (address, first) = (self.code.register(address), self.code.fresh());
        let flags = self.copy_flags(site);
        // One byte more tells a string that just fits from one that is cut.
        let step =
            self.code.emit(OP_STRING, first, address, Operand::Constant(limit.saturating_add(1)));
        step.flags |= flags;
        if is_path {
            self.name_working_directory(first);
        }
    }

    /// Finds a list's end, then copies it with its terminator.
    fn copy_list(&mut self, element: &Type, site: Site) {
        let Some(int) = element.as_int() else { return };
        let (start, size) = (self.address(site), element.size());
        let most = self.element_limit(element, site).saturating_add(1).saturating_mul(size);
        let end = self.code.binary(Operator::Add, start, Operand::Constant(most));
        let cursor = self.code.variable(start);

        let again = self.code.here();
        let at_limit = self.code.jump(OP_JUMP_UNLESS_BELOW, cursor, end);
        let value = self.load(site.at(cursor).place, int);
        let value = self.code.register(value);
        self.code.emit(OP_ADD, cursor, cursor, Operand::Constant(size));
        let repeat = self.code.jump(OP_JUMP_UNLESS_EQUAL, value, Operand::Constant(0));
        self.code.aim(repeat, again);
        self.code.land(at_limit);

        let length = self.code.binary(Operator::Subtract, Operand::Register(cursor), start);
        self.copy(site, length, most);
    }
}
