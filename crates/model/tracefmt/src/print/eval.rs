//! Evaluates expressions on one event. `None` means that the event does not fit its format.

use std::io::Write;

use sysbeam_text::escape_controls;

use super::expr::{Expr, Node, Number, Operator};
use super::{IntType, pointer};
use crate::field::until_nul;
use crate::{Field, Layout, Names};

pub(super) struct Event<'a> {
    pub fields: &'a [Field],
    pub bytes: &'a [u8],
    pub layout: Layout,
    pub names: &'a dyn Names,
}

impl<'a> Event<'a> {
    #[inline]
    pub fn field(&self, index: usize) -> Option<&'a [u8]> {
        self.fields[index].bytes(self.bytes)
    }

    pub fn number(&self, number: &Number) -> Option<u64> {
        Some(number.int.wrap(match &number.node {
            Node::Constant(value) => *value,
            Node::Field(field) => self.layout.unsigned(self.field(*field)?),
            Node::Element(field, index) => {
                let size = self.fields[*field].element_size();
                let start = usize::try_from(self.number(index)?).ok()?.checked_mul(size)?;
                self.layout.unsigned(self.field(*field)?.get(start..)?.get(..size)?)
            }
            Node::Length(field) => self.field(*field)?.len() as u64,
            Node::Cast(operand) => self.number(operand)?,
            Node::Binary(operator, int, operands) => match (operator, self.number(&operands[0])?) {
                (Operator::And, 0) => 0,
                (Operator::Or, 1..) => 1,
                (_, left) => operator.apply(*int, left, self.number(&operands[1])?)?,
            },
            Node::Choice(parts) => {
                self.number(&parts[if self.number(&parts[0])? != 0 { 1 } else { 2 }])?
            }
        }))
    }

    /// The branch of any `?:` that this event takes.
    pub fn chosen<'e>(&self, mut expr: &'e Expr) -> Option<&'e Expr> {
        while let Expr::Choice(condition, branches) = expr {
            expr = &branches[usize::from(self.number(condition)? == 0)];
        }
        Some(expr)
    }

    /// The bits of a number, not sign-extended beyond its promoted type.
    fn bits(&self, number: &Number) -> Option<u64> {
        Some(IntType { bits: number.int.promoted().bits, signed: false }.wrap(self.number(number)?))
    }

    /// Appends what `%s` prints, of at most `limit` bytes of a string.
    pub fn text(&self, expr: &Expr, limit: usize, out: &mut Vec<u8>) -> Option<()> {
        let mut limited = |text: &[u8]| escape_controls(&text[..text.len().min(limit)], out);
        match expr {
            Expr::Choice(..) => self.text(self.chosen(expr)?, limit, out)?,
            Expr::Literal(text) => limited(text),
            Expr::Bytes(field) => limited(until_nul(self.field(*field)?)),
            Expr::Number(address) => match self.bits(address)? {
                0 => limited(b"(null)"),
                address => match self.names.string(address) {
                    Some(text) => limited(text.as_bytes()),
                    None => _ = write!(out, "{address:x}"),
                },
            },
            Expr::Flags { value, separator, table } => {
                let (mut left, mut before) = (self.bits(value)?, &[][..]);
                for (mask, name) in table {
                    if *mask != 0 && left & mask == *mask {
                        out.extend_from_slice(std::mem::replace(&mut before, separator));
                        out.extend_from_slice(name);
                        left &= !mask;
                    }
                }
                if left != 0 {
                    out.extend_from_slice(before);
                    _ = write!(out, "{left:#x}");
                }
            }
            Expr::Symbolic { value, table } => {
                let value = self.bits(value)?;
                match table.iter().find(|(known, _)| *known == value) {
                    Some((_, name)) => out.extend_from_slice(name),
                    None => _ = write!(out, "{value:#x}"),
                }
            }
            Expr::Hex { field, length, spaced } => {
                let length = usize::try_from(self.number(length)?).ok()?;
                pointer::hex(
                    self.field(*field)?.get(..length)?,
                    if *spaced { " " } else { "" },
                    out,
                );
            }
            Expr::Array { field, count, element } => {
                let length = usize::try_from(self.number(count)?).ok()?.checked_mul(*element)?;
                let elements = self.field(*field)?.get(..length)?.chunks(*element);
                out.push(b'{');
                for (index, one) in elements.enumerate() {
                    let comma = if index > 0 { "," } else { "" };
                    _ = write!(out, "{comma}{:#x}", self.layout.unsigned(one));
                }
                out.push(b'}');
            }
            Expr::Bitmask(field) => pointer::bitmask(self.field(*field)?, self.layout, out),
            Expr::CpuList(field) => {
                pointer::bit_list(self.field(*field)?, usize::MAX, self.layout, out);
            }
        }
        Some(())
    }
}
