//! Parses one argument of a `print fmt`. Whatever it does not know gives `None`.

use sysbeam_text::escape_controls;

use super::IntType;
use super::expr::{Expr, MAX_DEPTH, Node, Number, Operator, Table};
use super::lexer::{self, Token};
use crate::{Field, Layout};

#[derive(Clone, Copy)]
pub(super) struct Parser<'t> {
    rest: &'t [Token<'t>],
    fields: &'t [Field],
    layout: Layout,
    depth: u16,
}

impl<'t> Parser<'t> {
    pub fn new(fields: &'t [Field], layout: Layout) -> Self {
        Parser { rest: &[], fields, layout, depth: 0 }
    }

    /// Parses all of `tokens` as one expression.
    pub fn parse(&self, tokens: &'t [Token<'t>]) -> Option<Expr> {
        let mut inner = Parser { rest: tokens, ..*self };
        inner.conditional().filter(|_| inner.rest.is_empty())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth >= MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn next(&mut self) -> Option<&'t Token<'t>> {
        self.rest.split_off_first()
    }

    fn eat(&mut self, mark: &str) -> Option<()> {
        (self.rest.first() == Some(&Token::Mark(mark))).then(|| self.rest = &self.rest[1..])
    }

    /// The tokens up to the bracket that closes the one just taken.
    fn bracketed(&mut self) -> Option<&'t [Token<'t>]> {
        let mut depth = 1usize;
        let close = self.rest.iter().position(|token| {
            match token {
                Token::Mark("(" | "[" | "{") => depth += 1,
                Token::Mark(")" | "]" | "}") => depth -= 1,
                _ => {}
            }
            depth == 0
        })?;
        let inside = &self.rest[..close];
        self.rest = &self.rest[close + 1..];
        Some(inside)
    }

    fn conditional(&mut self) -> Option<Expr> {
        let condition = self.binary(1)?;
        if self.eat("?").is_none() {
            return Some(condition);
        }
        let condition = condition.number()?;
        let yes = self.nested(Self::conditional)?;
        self.eat(":")?;
        Some(match (yes, self.nested(Self::conditional)?) {
            (Expr::Number(yes), Expr::Number(no)) => {
                Expr::Number(Number::choice(condition, yes, no)?)
            }
            (yes, no) => Expr::Choice(condition, Box::new([yes, no])),
        })
    }

    fn binary(&mut self, least: u8) -> Option<Expr> {
        let mut left = self.nested(Self::unary)?;
        while let Some(Token::Mark(mark)) = self.rest.first()
            && let Some((operator, precedence)) = Operator::of(mark)
            && precedence >= least
        {
            self.next();
            let right = self.nested(|parser| parser.binary(precedence + 1))?.number()?;
            left = Expr::Number(Number::binary(operator, left.number()?, right)?);
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Expr> {
        let (operator, left) = match self.next()? {
            Token::Mark("-") => (Operator::Subtract, 0),
            Token::Mark("+") => (Operator::Add, 0),
            Token::Mark("!") => (Operator::Equal, 0),
            Token::Mark("~") => (Operator::BitXor, u64::MAX),
            Token::Mark("&") => {
                return self.nested(Self::unary).filter(|array| matches!(array, Expr::Bytes(_)));
            }
            token => return self.primary(token).and_then(|primary| self.indexed(primary)),
        };
        let operand = self.nested(Self::unary)?.number()?;
        Number::binary(operator, Number::constant(IntType::INT, left), operand).map(Expr::Number)
    }

    fn indexed(&mut self, array: Expr) -> Option<Expr> {
        if self.eat("[").is_none() {
            return Some(array);
        }
        let Expr::Bytes(field) = array else { return None };
        let inside = self.bracketed()?;
        let index = Box::new(self.number(inside)?);
        Number::new(self.type_of(field), Node::Element(field, index)).map(Expr::Number)
    }

    fn primary(&mut self, token: &'t Token<'t>) -> Option<Expr> {
        let int = |value| Some(Expr::Number(Number::constant(IntType::INT, value)));
        match token {
            Token::Number(text) => literal(text, self.layout).map(Expr::Number),
            Token::Char(byte) => int((*byte).into()),
            Token::Text(text) => {
                let mut escaped = Vec::new();
                escape_controls(text, &mut escaped);
                Some(Expr::Literal(escaped))
            }
            Token::Word("true") => int(1),
            Token::Word("false" | "NULL") => int(0),
            Token::Word("REC") => self.member(),
            Token::Word(name) => {
                self.eat("(")?;
                let inside = self.bracketed()?;
                self.call(name, &lexer::arguments(inside))
            }
            Token::Mark("(") => match self.bracketed()? {
                [Token::Word("REC")] => self.member(),
                inside => match type_name(inside) {
                    Some(name) if self.operand_follows(&name) => self.cast(&name),
                    _ => self.parse(inside),
                },
            },
            Token::Mark(_) => None,
        }
    }

    /// Tells the cast `(foo_t)x` from the constant in `(FOO) - x`.
    fn operand_follows(&self, name: &str) -> bool {
        match self.rest.first() {
            Some(Token::Mark("-" | "+" | "&")) => IntType::named(name, self.layout).is_some(),
            Some(Token::Mark(mark)) => matches!(*mark, "(" | "~" | "!"),
            other => other.is_some(),
        }
    }

    fn cast(&mut self, name: &str) -> Option<Expr> {
        let operand = self.nested(Self::unary)?;
        // Arithmetic on a pointer, or its elements, depend on a type whose size is not known.
        if name.contains('*') && matches!(self.rest.first(), Some(Token::Mark("+" | "-"))) {
            return None;
        }
        match (operand, IntType::named(name, self.layout)) {
            (Expr::Number(number), Some(int)) => number.cast(int).map(Expr::Number),
            // An unknown typedef is most likely wider than its operand: `(flags_t)1 << 40`.
            (Expr::Number(number), None) if number.as_constant().is_some() => {
                number.cast(IntType { bits: 64, signed: false }).map(Expr::Number)
            }
            (Expr::Bytes(field), _) if !self.points_to_elements(name, field) => None,
            (other, _) => Some(other),
        }
    }

    fn points_to_elements(&self, pointer: &str, field: usize) -> bool {
        let target = IntType::named(pointer.trim_end_matches(['*', ' ']), self.layout);
        target.is_none_or(|target| target.bits == self.type_of(field).bits)
    }

    fn member(&mut self) -> Option<Expr> {
        self.eat("->")?;
        let name = self.next()?;
        let field = self.field(std::slice::from_ref(name))?;
        if !self.fields[field].is_scalar() {
            return Some(Expr::Bytes(field));
        }
        Number::new(self.type_of(field), Node::Field(field)).map(Expr::Number)
    }

    fn type_of(&self, field: usize) -> IntType {
        let field = &self.fields[field];
        IntType { bits: 8 * field.element_size() as u8, signed: field.is_signed() }
    }

    fn field(&self, tokens: &[Token<'_>]) -> Option<usize> {
        let [Token::Word(name)] = tokens else { return None };
        self.fields.iter().position(|field| field.name() == *name)
    }

    fn number(&self, tokens: &'t [Token<'t>]) -> Option<Number> {
        self.parse(tokens)?.number()
    }

    fn array(&self, tokens: &'t [Token<'t>]) -> Option<usize> {
        match self.parse(tokens)? {
            Expr::Bytes(field) => Some(field),
            _ => None,
        }
    }

    fn element_size(&self, tokens: &'t [Token<'t>]) -> Option<usize> {
        let size = self.number(tokens)?.as_constant()?;
        matches!(size, 1 | 2 | 4 | 8).then_some(size as usize)
    }

    fn call(&self, name: &str, arguments: &[&'t [Token<'t>]]) -> Option<Expr> {
        let length = |field| Number::new(IntType::INT, Node::Length(field));
        Some(match (name.replace("__get_rel_", "__get_").as_str(), arguments) {
            ("__get_str" | "__get_dynamic_array", [name]) => Expr::Bytes(self.field(name)?),
            ("__get_dynamic_array_len", [name]) => Expr::Number(length(self.field(name)?)?),
            ("__get_bitmask", [name]) => Expr::Bitmask(self.field(name)?),
            ("__get_cpumask", [name]) => Expr::CpuList(self.field(name)?),
            ("__get_sockaddr", [name]) => Expr::Bytes(self.field(name)?),
            ("__builtin_expect", [value, _]) => self.parse(value)?,
            ("sizeof", [operand]) => {
                let named = type_name(operand).and_then(|name| IntType::named(&name, self.layout));
                let size = match named {
                    Some(int) => usize::from(int.bits / 8),
                    None => match self.parse(operand)? {
                        Expr::Bytes(field) => self.fields[field].size(),
                        other => usize::from(other.number()?.int.bits / 8),
                    },
                };
                Expr::Number(Number::constant(IntType::pointer(self.layout), size as u64))
            }
            ("__print_flags" | "__print_flags_u64", [value, separator, entries @ ..]) => {
                let Expr::Literal(separator) = self.parse(separator)? else { return None };
                let value = self.number(value)?;
                Expr::Flags { table: self.table(entries, value.int), value, separator }
            }
            ("__print_symbolic" | "__print_symbolic_u64", [value, entries @ ..]) => {
                let value = self.number(value)?;
                Expr::Symbolic { table: self.table(entries, value.int), value }
            }
            ("__print_hex" | "__print_hex_str", [array, length]) => Expr::Hex {
                field: self.array(array)?,
                length: self.number(length)?,
                spaced: name == "__print_hex",
            },
            ("__print_array", [array, count, size]) => Expr::Array {
                field: self.array(array)?,
                count: self.number(count)?,
                element: self.element_size(size)?,
            },
            ("__print_dynamic_array", [name, size]) => {
                let (field, element) = (self.field(name)?, self.element_size(size)?);
                let size = Number::constant(IntType::INT, element as u64);
                let count = Number::binary(Operator::Divide, length(field)?, size)?;
                Expr::Array { field, count, element }
            }
            _ => return None,
        })
    }

    /// Entries whose value is an enumerator that the kernel left unresolved are dropped, so
    /// that value prints as a number.
    fn table(&self, entries: &[&'t [Token<'t>]], int: IntType) -> Table {
        let entry = |tokens: &&'t [Token<'t>]| {
            let [Token::Mark("{"), inside @ .., Token::Mark("}")] = *tokens else { return None };
            let [value, name, ..] = lexer::arguments(inside)[..] else { return None };
            let Expr::Literal(name) = self.parse(name)? else { return None };
            let value = self.number(value)?.as_constant()?;
            let unsigned = IntType { bits: int.promoted().bits, signed: false };
            let fits = unsigned.wrap(value) == value || int.promoted().wrap(value) == value;
            (fits || value >> 31 == u64::MAX >> 31).then(|| (unsigned.wrap(value), name))
        };
        entries.iter().filter_map(entry).collect()
    }
}

/// The text of tokens that could be a type: words, then stars.
fn type_name(tokens: &[Token<'_>]) -> Option<String> {
    let mut name = String::new();
    for token in tokens {
        match token {
            Token::Word(word) if !name.contains('*') => name.extend([word, " "]),
            Token::Mark("*") if !name.is_empty() => name.push('*'),
            _ => return None,
        }
    }
    (!name.is_empty()).then_some(name)
}

fn literal(text: &str, layout: Layout) -> Option<Number> {
    let text = text.to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l']);
    let suffix = &text[digits.len()..];
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x', ..] => (&digits[2..], 16),
        [b'0', b'b', ..] => (&digits[2..], 2),
        [b'0', _, ..] => (digits, 8),
        _ => (digits, 10),
    };
    let value = u64::from_str_radix(digits, radix).ok()?;
    let least = [32, IntType::pointer(layout).bits, 64][suffix.matches('l').count().min(2)];
    let unsigned = suffix.contains('u');
    let int = [(32, true), (32, false), (64, true)]
        .map(|(bits, signed)| IntType { bits, signed })
        .into_iter()
        .filter(|int| if int.signed { !unsigned } else { unsigned || radix != 10 })
        .find(|int| int.bits >= least && value >> (int.bits - u8::from(int.signed)) == 0);
    Some(Number::constant(int.unwrap_or(IntType { bits: 64, signed: false }), value))
}
