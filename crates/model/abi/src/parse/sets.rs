//! Parses `enum` and `flags` items.

use super::cursor::Cursor;
use super::{Parser, Result, Scope, keep};
use crate::{Member, Name, Set, Split, Type, Unknown};

/// The words that all of a set's names begin with, such as `MAP_`.
fn common_prefix(members: &[Member]) -> &'static str {
    let mut names = members.iter().filter_map(|member| match member {
        Member::Constant(name, _) => Some(name.full.trim_start_matches('_')),
        _ => None,
    });
    let first = names.next().unwrap_or("");
    let shared = names.fold(first.len(), |shared, name| {
        first
            .bytes()
            .zip(name.bytes())
            .take(shared)
            .take_while(|(left, right)| left == right)
            .count()
    });
    &first[..first[..shared].rfind('_').map_or(0, |at| at + 1)]
}

fn shorten(name: &'static str, affix: &str) -> &'static str {
    let bare = name.trim_start_matches('_');
    bare.strip_prefix(affix)
        .or_else(|| bare.strip_suffix(affix))
        .filter(|short| !short.is_empty())
        .unwrap_or(name)
}

impl Parser {
    pub(super) fn set(&mut self, name: &'static str, used_at: &Cursor) -> Result<&'static Set> {
        if let Some(set) = self.sets.get(name) {
            return Ok(set);
        }
        let Some(&item) = self.set_items.get(name) else {
            return used_at.fail(format!("unknown set `{name}`"));
        };
        let set = keep(self.set_body(item)?);
        self.sets.insert(name, set);
        Ok(set)
    }

    fn set_body(&mut self, mut at: Cursor) -> Result<Set> {
        let (mut unknown, mut affix, mut split) = (None, None, Split::Never);
        while !at.accept("{") {
            match (at.word()?, at.string()) {
                ("strip", Some(text)) => affix = Some(text),
                ("unknown", Some(hint)) => unknown = Some(Unknown::Hinted(hint)),
                ("decimal", None) => unknown = Some(Unknown::Decimal),
                ("split", None) => split = Split::Always,
                ("split", Some("verbose")) => split = Split::WithNames,
                ("hex", None) => unknown = Some(Unknown::Hex),
                (other, _) => return at.fail(format!("unknown option `{other}`")),
            }
        }
        let mut members = Vec::new();
        while !at.accept("}") {
            self.member(&mut at, &mut members)?;
        }
        at.expect_end()?;

        let affix = affix.unwrap_or_else(|| common_prefix(&members));
        for member in &mut members {
            if let Member::Constant(name, _) = member {
                name.short = shorten(name.full, affix);
            }
        }
        Ok(Set {
            members,
            split,
            unknown: unknown.unwrap_or_else(|| Unknown::Hinted(format!("{affix}???").leak())),
        })
    }

    fn member(&mut self, at: &mut Cursor, members: &mut Vec<Member>) -> Result<()> {
        let applies = at.applies_to(self.abi)?;
        let token = at.advance()?;
        let new = match token.text {
            "-" => {
                let unwanted = self.matching_constants(at.word()?, at)?;
                let is_unwanted =
                    |name: &Name| unwanted.iter().any(|(other, _)| *other == name.full);
                members.retain(
                    |member| !matches!(member, Member::Constant(name, _) if is_unwanted(name)),
                );
                return Ok(());
            }
            "field" | "shifted" | "named" => vec![self.compound_member(token.text, at)?],
            _ if !applies => return Ok(()),
            name if !token.is_constant() => self.set(name, at)?.members.clone(),
            pattern => {
                let constants = self.matching_constants(pattern, at)?;
                constants
                    .into_iter()
                    .map(|(name, value)| Member::Constant(Name::whole(name), value))
                    .collect()
            }
        };
        if applies {
            members.extend(new);
        }
        Ok(())
    }

    fn compound_member(&mut self, kind: &str, at: &mut Cursor) -> Result<Member> {
        at.expect("(")?;
        let value = self.constant_expr(at)?;
        at.expect(",")?;
        let member = match (kind, at.string()) {
            ("named", Some(name)) => Member::Constant(Name::whole(name), value),
            ("shifted", None) => {
                let name = at.word()?;
                let shift = self.constant(name, at)? as u32;
                Member::Shifted { mask: value << shift, shift, name }
            }
            _ => match self.ty(at, Scope::default())? {
                Type::Int(_, format) => Member::Field { mask: value, format: *format },
                _ => return at.fail("a field among flags must be an integer"),
            },
        };
        at.expect(")")?;
        Ok(member)
    }

    /// The constant with this name, those that a glob such as `MADV_*` matches, or a run such as `RTA_UNSPEC..`.
    fn matching_constants(
        &self,
        pattern: &'static str,
        at: &Cursor,
    ) -> Result<Vec<(&'static str, u64)>> {
        if let Some(first) = pattern.strip_suffix("..") {
            // The generator lists them after the pattern, whose value is their number.
            let from = self.constant_lists[at.source].iter().skip_while(|it| it.0 != pattern);
            self.constant(first, at)?;
            return Ok(from.skip(1).take(self.constant(pattern, at)? as usize).copied().collect());
        }
        let Some(prefix) = pattern.strip_suffix('*') else {
            return Ok(vec![(pattern, self.constant(pattern, at)?)]);
        };
        let found: Vec<_> = self.constant_lists[at.source]
            .iter()
            .copied()
            .take_while(|(name, _)| !name.ends_with('.'))
            .filter(|(name, _)| name.starts_with(prefix))
            .collect();
        if found.is_empty() {
            at.fail(format!("nothing matches `{pattern}`; run tools/generate-abi"))
        } else {
            Ok(found)
        }
    }
}
