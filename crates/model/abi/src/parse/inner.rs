//! Parses the calls inside a multiplexer such as `socketcall`.

use super::cursor::Cursor;
use super::{Parser, Result, Scope, fields, keep};
use crate::{
    BytesStyle, Call, Direction, Expr, Field, INNER_CALLS, Inner, Int, Operator, Storage, Type,
};

impl Parser {
    /// The entries `KEY: ITEM ["name"] [reads POINTER COUNT] [with (EXPRS)]` of the multiplexer `outer`.
    pub(super) fn inner_calls(&mut self, outer: &Call) -> Result<Vec<Call>> {
        let (Some(multiplexing), Some(&(mut item))) =
            (outer.multiplexes, self.call_items.get(outer.name))
        else {
            return Ok(Vec::new());
        };
        let registers = item.list("(", self.abi)?;
        while item.peek() != "{" {
            item.advance()?;
        }
        let mut calls = Vec::new();
        for mut entry in item.list("{", self.abi)? {
            let key = self.constant_expr(&mut entry)?;
            entry.expect(":")?;
            let name = entry.word()?;
            if key >= INNER_CALLS.into() || !self.call_items.contains_key(name) {
                return entry.fail(format!("`{name}` is not described, or its key is too large"));
            }
            let mut call = self.call(name, multiplexing.first_number + key as u32)?;
            call.name = entry.string().unwrap_or(name);
            self.redirect_arguments(&mut call, outer.number, &registers, entry)?;
            calls.push(call);
        }
        Ok(calls)
    }

    /// Computes the call's arguments from the multiplexer's, which are added to them as hidden ones.
    fn redirect_arguments(
        &mut self,
        call: &mut Call,
        outer: u32,
        registers: &[Cursor],
        mut entry: Cursor,
    ) -> Result<()> {
        let (own, word) = (call.arguments.fields.len(), self.abi.word_size());
        let mut hidden = self.fields(registers, &mut entry, Scope::default())?;
        self.assign_registers(&mut hidden, &entry)?;
        let names = [vec![""; own], fields::names(registers)].concat();
        let scope = Scope { arguments: &names, fields: &[] };

        let (mut values, mut reads) = (Vec::new(), None);
        if entry.accept("reads") {
            let Expr::Argument(index) = self.expr(&mut entry, scope)? else {
                return entry.fail("expected an argument of the multiplexer");
            };
            let size = self.constant_expr(&mut entry)? * u64::from(word);
            values.extend((0..size).step_by(word.into()).map(|offset| Expr::Load {
                address: Box::new(Expr::binary(
                    Operator::Add,
                    Expr::Argument(index),
                    Expr::Constant(offset),
                )),
                int: Int::unsigned(word),
                at_entry: true,
            }));
            let target = keep(Type::Bytes { length: Expr::Constant(size), style: BytesStyle::Raw });
            let pointer = keep(Type::Pointer { size: word, direction: Direction::In, target });
            hidden.fields[index - own].ty = pointer;
            reads = Some((index - own, size));
        }
        if entry.accept("with") {
            let given = entry.list("(", self.abi)?.into_iter();
            values = given.map(|mut value| self.expr(&mut value, scope)).collect::<Result<_>>()?;
        }
        if values.len() != own {
            return entry.fail(format!("`{}` has {own} arguments", call.name));
        }
        for (field, value) in call.arguments.fields.iter_mut().zip(values) {
            field.storage = Storage::Computed(value);
        }
        // Without a name, none is mistaken for an argument of the call's own.
        call.arguments
            .fields
            .extend(hidden.fields.into_iter().map(|field| Field { name: "", ..field }));
        call.inner = Some(Inner { outer_number: outer, reads });
        entry.expect_end()
    }
}
