//! Typed expression trees. The constructors fold constants, so flag masks cost nothing per event.

use super::IntType;

/// Bounds the recursion of parsing, evaluating and dropping.
pub(super) const MAX_DEPTH: u16 = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    /// The operator with its precedence; higher binds tighter.
    pub fn of(mark: &str) -> Option<(Operator, u8)> {
        use Operator::*;
        Some(match mark {
            "||" => (Or, 1),
            "&&" => (And, 2),
            "|" => (BitOr, 3),
            "^" => (BitXor, 4),
            "&" => (BitAnd, 5),
            "==" => (Equal, 6),
            "!=" => (NotEqual, 6),
            "<" => (Less, 7),
            "<=" => (LessOrEqual, 7),
            ">" => (Greater, 7),
            ">=" => (GreaterOrEqual, 7),
            "<<" => (ShiftLeft, 8),
            ">>" => (ShiftRight, 8),
            "+" => (Add, 9),
            "-" => (Subtract, 9),
            "*" => (Multiply, 10),
            "/" => (Divide, 10),
            "%" => (Remainder, 10),
            _ => return None,
        })
    }

    /// Computes in the type `int`; `None` where C leaves the result undefined.
    pub fn apply(self, int: IntType, left: u64, right: u64) -> Option<u64> {
        use Operator::*;
        let (a, b) = (int.wrap(left), int.wrap(right));
        let order = || if int.signed { (a as i64).cmp(&(b as i64)) } else { a.cmp(&b) };
        let count = || u32::try_from(right).ok();
        Some(int.wrap(match self {
            Or => (a != 0 || b != 0).into(),
            And => (a != 0 && b != 0).into(),
            BitOr => a | b,
            BitXor => a ^ b,
            BitAnd => a & b,
            Equal => (a == b).into(),
            NotEqual => (a != b).into(),
            Less => order().is_lt().into(),
            LessOrEqual => order().is_le().into(),
            Greater => order().is_gt().into(),
            GreaterOrEqual => order().is_ge().into(),
            ShiftLeft => a.checked_shl(count()?)?,
            ShiftRight if int.signed => (a as i64).checked_shr(count()?)? as u64,
            ShiftRight => a.checked_shr(count()?)?,
            Add => a.wrapping_add(b),
            Subtract => a.wrapping_sub(b),
            Multiply => a.wrapping_mul(b),
            Divide if int.signed => (a as i64).checked_div(b as i64)? as u64,
            Divide => a.checked_div(b)?,
            Remainder if int.signed => (a as i64).checked_rem(b as i64)? as u64,
            Remainder => a.checked_rem(b)?,
        }))
    }
}

/// An expression that yields an integer.
#[derive(Clone, Debug)]
pub(super) struct Number {
    pub int: IntType,
    pub node: Node,
    depth: u16,
}

#[derive(Clone, Debug)]
pub(super) enum Node {
    Constant(u64),
    Field(usize),
    Element(usize, Box<Number>),
    /// The bytes in an array field.
    Length(usize),
    Cast(Box<Number>),
    /// The type is that of the operands.
    Binary(Operator, IntType, Box<[Number; 2]>),
    Choice(Box<[Number; 3]>),
}

impl Number {
    /// Where it is in every event, if it is no more than a field or a fixed element of one.
    pub fn place(&self, fields: &[crate::Field]) -> Option<std::ops::Range<usize>> {
        match &self.node {
            Node::Field(field) => fields[*field].fixed_place(),
            Node::Element(field, index) => {
                let Node::Constant(index) = index.node else { return None };
                let (array, size) = (fields[*field].fixed_place()?, fields[*field].element_size());
                let start = array.start + usize::from(u16::try_from(index).ok()?) * size;
                Some(start..start + size).filter(|element| element.end <= array.end)
            }
            _ => None,
        }
    }

    pub fn constant(int: IntType, value: u64) -> Number {
        Number { int, node: Node::Constant(int.wrap(value)), depth: 0 }
    }

    pub fn new(int: IntType, node: Node) -> Option<Number> {
        let children: &[Number] = match &node {
            Node::Constant(_) | Node::Field(_) | Node::Length(_) => &[],
            Node::Element(_, one) | Node::Cast(one) => std::slice::from_ref(one),
            Node::Binary(_, _, two) => &two[..],
            Node::Choice(three) => &three[..],
        };
        let depth = children.iter().map(|child| child.depth + 1).max().unwrap_or(0);
        (depth <= MAX_DEPTH).then_some(Number { int, node, depth })
    }

    pub fn as_constant(&self) -> Option<u64> {
        match self.node {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn cast(self, int: IntType) -> Option<Number> {
        match self.as_constant() {
            Some(value) => Some(Number::constant(int, value)),
            None if self.int == int => Some(self),
            None => Number::new(int, Node::Cast(Box::new(self))),
        }
    }

    pub fn binary(operator: Operator, left: Number, right: Number) -> Option<Number> {
        use Operator::*;
        let operands = match operator {
            ShiftLeft | ShiftRight => left.int.promoted(),
            _ => left.int.common(right.int),
        };
        let result = match operator {
            Or | And | Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => {
                IntType::INT
            }
            _ => operands,
        };
        match (left.as_constant(), right.as_constant()) {
            (Some(a), Some(b)) => Some(Number::constant(result, operator.apply(operands, a, b)?)),
            _ => Number::new(result, Node::Binary(operator, operands, Box::new([left, right]))),
        }
    }

    pub fn choice(condition: Number, yes: Number, no: Number) -> Option<Number> {
        let int = yes.int.common(no.int);
        match condition.as_constant() {
            Some(0) => no.cast(int),
            Some(_) => yes.cast(int),
            None => Number::new(int, Node::Choice(Box::new([condition, yes, no]))),
        }
    }
}

/// Values with their names, escaped.
pub(super) type Table = Vec<(u64, Vec<u8>)>;

/// Any expression.
#[derive(Clone, Debug)]
pub(super) enum Expr {
    Number(Number),
    /// Escaped already.
    Literal(Vec<u8>),
    /// The bytes of an array field.
    Bytes(usize),
    Choice(Number, Box<[Expr; 2]>),
    Flags {
        value: Number,
        separator: Vec<u8>,
        table: Table,
    },
    Symbolic {
        value: Number,
        table: Table,
    },
    Hex {
        field: usize,
        length: Number,
        spaced: bool,
    },
    Array {
        field: usize,
        count: Number,
        element: usize,
    },
    Bitmask(usize),
    CpuList(usize),
}

impl Expr {
    pub fn number(self) -> Option<Number> {
        match self {
            Expr::Number(number) => Some(number),
            _ => None,
        }
    }
}
