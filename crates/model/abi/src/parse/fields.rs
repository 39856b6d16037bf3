//! Parses lists of fields and lays structures out as the C compiler does.

use super::cursor::Cursor;
use super::{Parser, Result, Scope};
use crate::{Field, Labels, Storage, Struct, Type};

/// The name of each entry in a list of fields.
pub fn names(entries: &[Cursor]) -> Vec<&'static str> {
    entries.iter().map(|entry| entry.peek()).collect()
}

impl Parser {
    /// `[packed] { fields } [order { names }]`
    pub(super) fn struct_body(
        &mut self,
        at: &mut Cursor,
        arguments: &[&'static str],
    ) -> Result<Struct> {
        let widest = if at.accept("packed") { 1 } else { u64::from(self.abi.word_size()) };
        let entries = at.list("{", self.abi)?;
        let mut layout =
            self.fields(&entries, at, Scope { arguments, fields: &names(&entries) })?;
        layout.align = 1;
        for field in &mut layout.fields {
            if let Storage::Offset(offset) = &mut field.storage {
                let align = field.ty.align(widest).min(widest);
                *offset = layout.size.next_multiple_of(align);
                layout.size = *offset + field.ty.size();
                layout.align = layout.align.max(align);
            }
        }
        layout.size = layout.size.next_multiple_of(layout.align);
        Ok(layout)
    }

    /// Fields that have no place yet, and the `order` clause that may follow at `after`.
    pub(super) fn fields(
        &mut self,
        entries: &[Cursor],
        after: &mut Cursor,
        scope: Scope,
    ) -> Result<Struct> {
        let mut layout = Struct::default();
        for mut entry in entries.iter().copied() {
            let name = entry.word()?;
            let (mut label, mut labels) = (name, None);
            while entry.accept("/") {
                if entry.accept("switch") {
                    labels = Some(Box::new(self.labels(&mut entry, scope)?));
                } else {
                    label = entry.string().map_or_else(|| entry.word(), Ok)?;
                }
            }
            let (field, hidden) = self.field(name, label, &mut entry, scope)?;
            let field = Field { labels, ..field };
            entry.expect_end()?;
            if !hidden {
                layout.shown.push(layout.fields.len());
            }
            layout.fields.push(field);
        }
        if after.accept("order") {
            after.expect("{")?;
            layout.shown.clear();
            while !after.accept("}") {
                let name = after.word()?;
                match layout.fields.iter().position(|field| field.name == name) {
                    Some(index) => layout.shown.push(index),
                    None => return after.fail(format!("no field is called `{name}`")),
                }
            }
        }
        Ok(layout)
    }

    /// `EXPR { A B: label, … }`
    fn labels(&mut self, at: &mut Cursor, scope: Scope) -> Result<Labels> {
        let mut labels = Labels { on: self.expr(at, scope)?, cases: Vec::new() };
        for mut entry in at.list("{", self.abi)? {
            let mut values = Vec::new();
            while !entry.accept(":") {
                values.push(self.constant_expr(&mut entry)?);
            }
            let label = entry.word()?;
            labels.cases.extend(values.into_iter().map(|value| (value, label)));
            entry.expect_end()?;
        }
        Ok(labels)
    }

    /// What follows a field's name, and whether the field is hidden.
    pub(super) fn field(
        &mut self,
        name: &'static str,
        label: &'static str,
        at: &mut Cursor,
        scope: Scope,
    ) -> Result<(Field, bool)> {
        let ty = if at.accept(":") { self.ty(at, scope)? } else { &Type::None };
        let storage = if at.accept("=") {
            Storage::Computed(self.expr(at, scope)?)
        } else {
            Storage::Offset(0)
        };
        let (hidden, verbose_only, labelled) =
            (at.accept("hidden"), at.accept("verbose"), at.accept("labelled"));
        let (goes_along, labels) = (at.accept("along"), None);
        let condition = if at.accept("if") { Some(self.expr(at, scope)?) } else { None };
        Ok((
            Field {
                name,
                label,
                ty,
                storage,
                condition,
                verbose_only,
                labelled,
                goes_along,
                labels,
            },
            hidden,
        ))
    }
}
