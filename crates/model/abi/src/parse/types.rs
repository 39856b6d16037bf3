//! Parses types.

use super::cursor::Cursor;
use super::lexer::Token;
use super::{Parser, Result, Scope, keep};
use crate::{BytesStyle, Case, Direction, Expr, Format, Int, Length, PATH_MAX, Switch, Type};

const I32: Int = Int { size: 4, signed: true, big_endian: false };
const U32: Int = Int::unsigned(4);

impl Parser {
    fn int_named(&self, name: &str) -> Option<Int> {
        let (size, signed, big_endian) = match name {
            "long" => (self.abi.word_size(), true, false),
            "ulong" => (self.abi.word_size(), false, false),
            "u8" | "i8" => (1, name == "i8", false),
            "u16" | "i16" | "be16" => (2, name == "i16", name == "be16"),
            "u32" | "i32" | "be32" => (4, name == "i32", name == "be32"),
            "u64" | "i64" | "be64" => (8, name == "i64", name == "be64"),
            _ => return None,
        };
        Some(Int { size, signed, big_endian })
    }

    pub(super) fn int(&mut self, at: &mut Cursor) -> Result<Int> {
        self.ty(at, Scope::default())?
            .as_int()
            .map_or_else(|| at.fail("expected an integer type"), Ok)
    }

    pub(super) fn ty(&mut self, at: &mut Cursor, scope: Scope) -> Result<&'static Type> {
        let name = at.word()?;
        if let Some(int) = self.int_named(name) {
            return Ok(keep(Type::Int(int, Format::Decimal)));
        }
        if let Some(&item) = self.struct_items.get(name) {
            return self.named_struct(name, item);
        }
        if let Some(&item) = self.alias_items.get(name) {
            return self.alias(name, item, at, scope);
        }
        let word = Int::unsigned(self.abi.word_size());
        Ok(keep(match name {
            "none" => Type::None,
            "struct" => Type::Struct(self.struct_body(at, scope.arguments)?),
            "later" => Type::Later(Box::new(self.later(at, scope)?)),
            "switch" => Type::Switch(self.switch(at, scope)?),
            "pathname" | "pathtext" => {
                Type::String { limit: Expr::Constant(PATH_MAX - 1), is_path: name == "pathname" }
            }
            "hex" => self.formatted(at, Format::Hex, word)?,
            "oct" => self.formatted(at, Format::Octal, U32)?,
            "addr" => self.formatted(at, Format::Address, word)?,
            "fd" => self.formatted(at, Format::Descriptor, I32)?,
            "dirfd" => self.formatted(at, Format::Directory, I32)?,
            "pid" => self.formatted(at, Format::Pid, I32)?,
            "uid" => self.formatted(at, Format::Id, U32)?,
            "ifindex" => self.formatted(at, Format::Interface, U32)?,
            "signal" => self.formatted(at, Format::Signal, I32)?,
            _ if at.accept("(") => {
                let ty = self.constructed(name, at, scope)?;
                at.expect(")")?;
                ty
            }
            _ => return at.fail(format!("unknown type `{name}`")),
        }))
    }

    /// `hex`, or `hex(u16)` for another width than the usual one.
    fn formatted(&mut self, at: &mut Cursor, format: Format, mut int: Int) -> Result<Type> {
        if at.accept("(") {
            int = self.int(at)?;
            at.expect(")")?;
        }
        Ok(Type::Int(int, format))
    }

    fn expr_then_comma(&mut self, at: &mut Cursor, scope: Scope) -> Result<Expr> {
        let expr = self.expr(at, scope)?;
        at.expect(",").map(|()| expr)
    }

    /// The inside of `name(…)`.
    fn constructed(&mut self, name: &str, at: &mut Cursor, scope: Scope) -> Result<Type> {
        Ok(match name {
            "enum" | "flags" => {
                let set = self.set(at.word()?, at)?;
                let int = if at.accept(",") { self.int(at)? } else { U32 };
                Type::Int(int, if name == "enum" { Format::Enum(set) } else { Format::Flags(set) })
            }
            "in" | "in64" | "out" | "out64" | "out_if" | "both" | "both64" | "both_if"
            | "both64_if" | "inout" | "inout_if" => self.pointer(name, at, scope)?,
            "array" | "list" => {
                let element = self.ty(at, scope)?;
                let length = match name {
                    "list" => Length::Terminated,
                    _ => match at.expect(",").and_then(|()| self.expr(at, scope))? {
                        Expr::Constant(count) => Length::Fixed(count),
                        count => Length::Count(count),
                    },
                };
                let most = if at.accept(",") { self.constant_expr(at)? } else { u64::MAX };
                Type::Array { element, length, most }
            }
            "bytes" => Type::Bytes { length: self.expr(at, scope)?, style: BytesStyle::Data },
            "binary" => Type::Bytes { length: self.expr(at, scope)?, style: BytesStyle::Hex },
            "text" => Type::Bytes { length: self.expr(at, scope)?, style: BytesStyle::Text },
            "raw" => Type::Bytes { length: self.expr(at, scope)?, style: BytesStyle::Raw },
            "cstring" => Type::String { limit: self.expr(at, scope)?, is_path: false },
            "sized" | "extended" => {
                let size = self.expr_then_comma(at, scope)?;
                let mut least = None;
                if name == "extended" {
                    least = Some(self.constant_expr(at)? as u16);
                    at.expect(",")?;
                }
                let inner = self.ty(at, scope)?;
                let most = if at.accept(",") { self.constant_expr(at)? } else { inner.size() };
                Type::Sized { size, most, least, inner }
            }
            "chain" => {
                let size = self.expr_then_comma(at, scope)?;
                let record_size = self.expr_then_comma(at, scope)?;
                let align = self.constant_expr(at)?.max(1);
                at.expect(",")?;
                let header = self.constant_expr(at)?.max(1);
                at.expect(",")?;
                Type::Chain { size, record_size, align, header, record: self.ty(at, scope)? }
            }
            "after" => {
                Type::After { offset: self.expr_then_comma(at, scope)?, inner: self.ty(at, scope)? }
            }
            "budget" => Type::Budget {
                amount: self.expr_then_comma(at, scope)?,
                inner: self.ty(at, scope)?,
            },
            "changed" => Type::Changed(self.ty(at, scope)?),
            "via" => {
                let formatter = at.word()?;
                at.expect(",")?;
                Type::Via { formatter, inner: self.ty(at, scope)? }
            }
            _ => return at.fail(format!("unknown type `{name}`")),
        })
    }

    fn pointer(&mut self, kind: &str, at: &mut Cursor, scope: Scope) -> Result<Type> {
        let condition =
            if kind.ends_with("_if") { Some(self.expr_then_comma(at, scope)?) } else { None };
        let target = self.ty(at, scope)?;
        let direction = match kind {
            "in" | "in64" => Direction::In,
            "both" | "both64" | "both_if" | "both64_if" => {
                Direction::Both(condition.unwrap_or(Expr::Succeeded))
            }
            "inout" | "inout_if" => {
                let after = if at.accept(",") { self.ty(at, scope)? } else { target };
                Direction::InOut(after, condition.unwrap_or(Expr::Succeeded))
            }
            _ => Direction::Out(condition.unwrap_or(Expr::Succeeded)),
        };
        Ok(Type::Pointer {
            size: if kind.contains("64") { 8 } else { self.abi.word_size() },
            direction,
            target,
        })
    }

    fn switch(&mut self, at: &mut Cursor, scope: Scope) -> Result<Switch> {
        let mut switch =
            Switch { on: self.expr(at, scope)?, cases: Vec::new(), default: &Type::None };
        for mut entry in at.list("{", self.abi)? {
            let mut values = Vec::new();
            let is_default = entry.accept("_");
            while !entry.accept(":") {
                values.push(self.constant_expr(&mut entry)?);
            }
            let ty = self.ty(&mut entry, scope)?;
            entry.expect_end()?;
            switch.cases.extend(values.into_iter().map(|value| Case { value, ty }));
            if is_default {
                switch.default = ty;
            }
        }
        // Of two cases with one value, the first counts.
        switch.cases.sort_by_key(|case| case.value);
        switch.cases.dedup_by_key(|case| case.value);
        Ok(switch)
    }

    pub(super) fn named_struct(
        &mut self,
        name: &'static str,
        mut item: Cursor,
    ) -> Result<&'static Type> {
        if let Some(ty) = self.types.get(name) {
            return Ok(ty);
        }
        let ty = keep(Type::Struct(self.struct_body(&mut item, &[])?));
        item.expect_end()?;
        self.types.insert(name, ty);
        Ok(ty)
    }

    /// A `type` without parameters refers to nothing around it, so it is parsed once.
    pub(super) fn closed_alias(
        &mut self,
        name: &'static str,
        mut body: Cursor,
    ) -> Result<&'static Type> {
        if let Some(ty) = self.types.get(name) {
            return Ok(ty);
        }
        let ty = self.ty(&mut body, Scope::default())?;
        body.expect_end()?;
        self.types.insert(name, ty);
        Ok(ty)
    }

    /// A `type` with parameters is parsed anew at each use, with their tokens put in.
    fn alias(
        &mut self,
        name: &'static str,
        mut item: Cursor,
        at: &mut Cursor,
        scope: Scope,
    ) -> Result<&'static Type> {
        if item.accept("=") {
            return self.closed_alias(name, item);
        }
        let (parameters, values) = (item.list("(", self.abi)?, at.list("(", self.abi)?);
        if parameters.len() != values.len() {
            return at.fail(format!("`{name}` takes {} parameters", parameters.len()));
        }
        item.expect("=")?;
        let mut tokens: Vec<Token> = Vec::new();
        for token in item.tokens {
            match parameters.iter().position(|parameter| parameter.peek() == token.text) {
                Some(index) => tokens.extend(values[index].tokens),
                None => tokens.push(*token),
            }
        }
        let mut body = Cursor::new(item.source, &tokens);
        let ty = self.ty(&mut body, scope)?;
        body.expect_end().map(|()| ty)
    }
}
