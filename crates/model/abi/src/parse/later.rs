//! Types that are parsed only when a value of theirs is shown, so that they cost nothing at the start.

use std::fmt;
use std::sync::{OnceLock, PoisonError};

use super::cursor::Cursor;
use super::lexer::Token;
use super::{Parser, Result, Scope};
use crate::{Abi, Type};

/// A value that is captured as one type, and shown as another from a folder of descriptions.
pub struct Later {
    pub captured: &'static Type,
    abi: Abi,
    folder: &'static str,
    source: usize,
    tokens: Vec<Token>,
    arguments: Vec<&'static str>,
    fields: Vec<&'static str>,
    shown: OnceLock<&'static Type>,
}

impl fmt::Debug for Later {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "later({}, {:?})", self.folder, self.captured)
    }
}

impl Later {
    /// Whether it is the messages on a netlink socket, which refer to interfaces and families.
    pub fn is_netlink(&self) -> bool {
        self.folder == "netlink"
    }

    /// The type that shows. It sees only the memory that `captured` has.
    pub fn shown(&self) -> &'static Type {
        // The descriptions are part of the binary, and a test parses all of them.
        let fail = |error| panic!("{} description: {error}", self.abi.name());
        self.shown.get_or_init(|| self.parse().unwrap_or_else(fail))
    }

    fn parse(&self) -> Result<&'static Type> {
        let table = self.abi.table();
        let mut parser = table.parser.lock().unwrap_or_else(PoisonError::into_inner);
        if parser.constants.is_empty() {
            parser.constants.clone_from(&table.constants);
            parser.types.clone_from(&table.types);
            parser.sets.clone_from(&table.sets);
        }
        parser.read_folder(self.folder)?;
        let mut at = Cursor::new(self.source, &self.tokens);
        let ty = parser.ty(&mut at, Scope { arguments: &self.arguments, fields: &self.fields })?;
        at.expect_end().map(|()| ty)
    }
}

impl Parser {
    /// `(FOLDER, SHOWN, CAPTURED)`
    pub(super) fn later(&mut self, at: &mut Cursor, scope: Scope) -> Result<Later> {
        let [mut folder, shown, mut captured] = at.list("(", self.abi)?[..] else {
            return at.fail("`later` takes a folder and two types");
        };
        let later = Later {
            captured: self.ty(&mut captured, scope)?,
            abi: self.abi,
            folder: folder.word()?,
            source: shown.source,
            tokens: shown.tokens.to_vec(),
            arguments: scope.arguments.to_vec(),
            fields: scope.fields.to_vec(),
            shown: OnceLock::new(),
        };
        captured.expect_end().map(|()| later)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_later(ty: &Type) -> usize {
        let mut count = 0;
        ty.contains(&mut |ty| {
            if let Type::Later(later) = ty {
                count += 1 + count_later(later.shown());
            }
            false
        });
        count
    }

    #[test]
    fn every_later_type_parses() {
        for abi in Abi::ALL {
            let fields = abi.table().all_calls().flat_map(|call| &call.arguments.fields);
            assert!(fields.map(|field| count_later(field.ty)).sum::<usize>() > 10);
        }
    }
}
