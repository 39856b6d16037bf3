//! Parses expressions. Operators bind as in Rust.

use super::cursor::Cursor;
use super::{Parser, Result, Scope};
use crate::{Expr, Int, Operator, text_key};

/// How tightly an operator binds.
fn level_of(symbol: &str) -> Option<usize> {
    Some(match symbol {
        "||" => 0,
        "&&" => 1,
        "==" | "!=" | "<" | ">" | "<=" | ">=" => 2,
        "|" => 3,
        "&" => 4,
        "<<" | ">>" => 5,
        "+" | "-" => 6,
        "*" | "/" => 7,
        _ => return None,
    })
}

fn combine(symbol: &str, left: Expr, right: Expr) -> Expr {
    let plain = match symbol {
        "||" => return Expr::binary(Operator::Or, left, right).logical_not().logical_not(),
        "&&" => {
            return Expr::binary(Operator::Or, left.logical_not(), right.logical_not())
                .logical_not();
        }
        "!=" => return combine("==", left, right).logical_not(),
        ">" => return combine("<", right, left),
        "<=" => return combine(">", left, right).logical_not(),
        ">=" => return combine("<", left, right).logical_not(),
        "==" => Operator::Equal,
        "<" => Operator::Less,
        "|" => Operator::Or,
        "&" => Operator::And,
        "<<" => Operator::ShiftLeft,
        ">>" => Operator::ShiftRight,
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        _ => Operator::Divide,
    };
    Expr::binary(plain, left, right)
}

fn number(text: &str) -> Option<u64> {
    match (text.strip_prefix("0x"), text.strip_prefix("0o")) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok(),
        (_, Some(digits)) => u64::from_str_radix(digits, 8).ok(),
        _ => text.parse().ok(),
    }
}

impl Parser {
    pub(super) fn expr(&mut self, at: &mut Cursor, scope: Scope) -> Result<Expr> {
        self.binary_expr(at, scope, 0)
    }

    pub(super) fn constant_expr(&mut self, at: &mut Cursor) -> Result<u64> {
        match self.expr(at, Scope::default())? {
            Expr::Constant(value) => Ok(value),
            _ => at.fail("expected a constant"),
        }
    }

    pub(super) fn constant(&self, name: &str, at: &Cursor) -> Result<u64> {
        match self.constants.get(name) {
            Some(&value) => Ok(value),
            None => at.fail(format!("unknown constant `{name}`; run tools/generate-abi")),
        }
    }

    fn binary_expr(&mut self, at: &mut Cursor, scope: Scope, loosest: usize) -> Result<Expr> {
        let mut left = self.operand(at, scope)?;
        while let Some(level) = level_of(at.peek()).filter(|&level| level >= loosest) {
            let symbol = at.advance()?.text;
            left = combine(symbol, left, self.binary_expr(at, scope, level + 1)?);
        }
        Ok(left)
    }

    fn operand(&mut self, at: &mut Cursor, scope: Scope) -> Result<Expr> {
        let token = at.advance()?;
        let name = token.text;
        if token.is_word() && at.peek() == "(" {
            return self.function(name, at, scope);
        }
        if let Some(index) = scope.fields.iter().position(|&field| field == name) {
            return Ok(Expr::Field(index));
        }
        if let Some(index) = scope.arguments.iter().position(|&argument| argument == name) {
            return Ok(Expr::Argument(index));
        }
        Ok(match name {
            "(" => {
                let inner = self.expr(at, scope)?;
                at.expect(")")?;
                inner
            }
            "!" => self.operand(at, scope)?.logical_not(),
            "-" => combine("-", Expr::Constant(0), self.operand(at, scope)?),
            "~" => combine("-", Expr::Constant(u64::MAX), self.operand(at, scope)?),
            "ret" => Expr::Result,
            "$ok" => Expr::Succeeded,
            "$sp" => Expr::StackPointer,
            "$here" => Expr::Here,
            "$size" => Expr::Size,
            "$limit" => Expr::Limit,
            "$strace" => Expr::Strace,
            "$trace" => Expr::Trace,
            "$numbers" => Expr::Numbers,
            "$verbose" => Expr::Verbose,
            _ if name.starts_with('"') => {
                Expr::Constant(text_key(name.trim_matches('"').as_bytes()))
            }
            _ if token.is_constant() => Expr::Constant(self.constant(name, at)?),
            _ => match number(name) {
                Some(value) => Expr::Constant(value),
                None => return at.fail(format!("`{name}` is no argument, field or constant")),
            },
        })
    }

    fn function(&mut self, name: &str, at: &mut Cursor, scope: Scope) -> Result<Expr> {
        at.expect("(")?;
        let expr = match name {
            "sizeof" => Expr::Constant(self.ty(at, scope)?.size()),
            "take" => Expr::Take(Box::new(self.expr(at, scope)?)),
            "netlink" => Expr::Netlink(Box::new(self.expr(at, scope)?)),
            "family" => Expr::Family(Box::new(self.expr(at, scope)?)),
            "major" => Expr::Major(Box::new(self.expr(at, scope)?)),
            "attribute" => Expr::Attribute(self.constant_expr(at)?),
            "file_name" => Expr::FileName(Box::new(self.expr(at, scope)?)),
            "copied" => {
                let descriptor = Box::new(self.expr(at, scope)?);
                at.expect(",")?;
                Expr::Copied { descriptor, flags: Box::new(self.expr(at, scope)?) }
            }
            "readable" | "was_set" => {
                let address = Box::new(self.expr(at, scope)?);
                at.expect(",")?;
                let length = Box::new(self.expr(at, scope)?);
                Expr::Probe { address, length, is_set: name == "was_set" }
            }
            "nonzero" => {
                let size = self.constant_expr(at)?;
                let start = if at.accept(",") { self.constant_expr(at)? } else { 0 };
                let word = |offset| Expr::Load {
                    address: Box::new(combine("+", Expr::Here, Expr::Constant(start + offset))),
                    int: Int::unsigned(4),
                    at_entry: false,
                };
                (4..size).step_by(4).fold(word(0), |all, offset| combine("|", all, word(offset)))
            }
            "min" => {
                let left = self.expr(at, scope)?;
                at.expect(",")?;
                Expr::binary(Operator::Min, left, self.expr(at, scope)?)
            }
            "load" | "old" | "peek" => {
                let int = self.int(at)?;
                at.expect(",")?;
                let place = self.expr(at, scope)?;
                let address = if name == "peek" { combine("+", Expr::Here, place) } else { place };
                Expr::Load { address: Box::new(address), int, at_entry: name == "old" }
            }
            _ => return at.fail(format!("unknown function `{name}`")),
        };
        at.expect(")")?;
        Ok(expr)
    }
}
