//! Expressions in descriptions: lengths, conditions and what a switch looks at.

use crate::Int;

/// A 64-bit expression. The capture plan and the decoder both evaluate it.
#[derive(Debug)]
pub enum Expr {
    Constant(u64),
    /// The call's argument with this index, cut to its type.
    Argument(usize),
    /// The field with this index in the structure being described.
    Field(usize),
    /// The call's result; a negative errno when it failed.
    Result,
    /// 1 unless the result is an error number.
    Succeeded,
    /// The stack pointer at the call's entry.
    StackPointer,
    /// The address of the value being described.
    Here,
    /// Bytes from `Here` to the end of the enclosing `sized` window.
    Size,
    /// The user's limit on strings and arrays.
    Limit,
    /// 1 when the user asked for nothing to be abbreviated.
    Verbose,
    /// 1 in strace's style, which may show less than the others. A capture plan sees 0.
    Strace,
    /// 1 in the other styles. A capture plan sees 0 here too, and so captures what strace's shows.
    Trace,
    /// 1 where constants show only as numbers, as with strace's `-X raw`. A capture plan sees 0.
    Numbers,
    /// Whether so many bytes at an address were captured, or with `is_set` whether any of them was
    /// other than zero at entry. It captures nothing itself, and a capture plan sees 1.
    Probe {
        address: Box<Expr>,
        length: Box<Expr>,
        is_set: bool,
    },
    /// The [`text_key`] of this descriptor's name, which is never 0. A capture plan only names the
    /// descriptor, and sees 0.
    FileName(Box<Expr>),
    /// An integer in the traced program's memory; `at_entry` asks for its value before the call.
    Load {
        address: Box<Expr>,
        int: Int,
        at_entry: bool,
    },
    /// As much of this length as the enclosing `budget` still allows, which then shrinks by it.
    Take(Box<Expr>),
    /// One more than the protocol if this descriptor is a netlink socket, and otherwise 0.
    Netlink(Box<Expr>),
    /// The [`text_key`] of the generic netlink family with this number, or 0. A capture plan sees 0.
    Family(Box<Expr>),
    /// The major number if this descriptor is a character device, and otherwise 0. A capture
    /// plan only names the descriptor, and sees 0.
    Major(Box<Expr>),
    /// The result of a receive with these flags, or 0 if it has only thrown the data away. A
    /// capture plan sees the result.
    Copied {
        descriptor: Box<Expr>,
        flags: Box<Expr>,
    },
    /// The [`text_key`] of the netlink attribute of this type among those from `Here` on, or 0.
    /// A capture plan sees 0.
    Attribute(u64),
    Binary(Operator, Box<Expr>, Box<Expr>),
}

/// The number that stands for a text in an expression: its FNV-1a hash.
pub fn text_key(text: &[u8]) -> u64 {
    let add = |key: u64, &byte| (key ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text.iter().fold(0xcbf2_9ce4_8422_2325, add)
}

/// An operation on two 64-bit values. Comparisons give 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    /// Unsigned; 0 for a divisor of 0.
    Divide,
    And,
    Or,
    ShiftLeft,
    ShiftRight,
    Equal,
    /// Signed.
    Less,
    /// Unsigned.
    Min,
}

impl Operator {
    /// The operation's result.
    pub fn apply(self, left: u64, right: u64) -> u64 {
        match self {
            Operator::Add => left.wrapping_add(right),
            Operator::Subtract => left.wrapping_sub(right),
            Operator::Multiply => left.wrapping_mul(right),
            Operator::Divide => left.checked_div(right).unwrap_or(0),
            Operator::And => left & right,
            Operator::Or => left | right,
            Operator::ShiftLeft => left << (right & 63),
            Operator::ShiftRight => left >> (right & 63),
            Operator::Equal => u64::from(left == right),
            Operator::Less => u64::from((left as i64) < right as i64),
            Operator::Min => left.min(right),
        }
    }
}

impl Expr {
    /// `left OPERATOR right`, folded when both are constants.
    pub(crate) fn binary(operator: Operator, left: Expr, right: Expr) -> Expr {
        match (&left, &right) {
            (Expr::Constant(left), Expr::Constant(right)) => {
                Expr::Constant(operator.apply(*left, *right))
            }
            _ => Expr::Binary(operator, Box::new(left), Box::new(right)),
        }
    }

    pub(crate) fn logical_not(self) -> Expr {
        Expr::binary(Operator::Equal, self, Expr::Constant(0))
    }

    /// Whether the value is known only once the call has returned.
    pub fn needs_result(&self) -> bool {
        match self {
            Expr::Result | Expr::Succeeded | Expr::Copied { .. } => true,
            Expr::Load { address: inner, .. } | Expr::Take(inner) => inner.needs_result(),
            Expr::Binary(_, left, right) => left.needs_result() || right.needs_result(),
            _ => false,
        }
    }
}
