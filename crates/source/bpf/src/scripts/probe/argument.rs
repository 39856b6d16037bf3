//! The syntax of a probe's arguments: `[NAME=]START{->member|.member|[index]}[:TYPE]`.

use sysbeam_text::{Context, Result};

use crate::scripts::text::is_identifier;

/// One value that a probe passes to its program.
#[derive(Debug, PartialEq)]
pub struct Argument {
    /// As the script wrote it.
    pub text: String,
    /// Its name in the event.
    pub name: String,
    /// A parameter's name, `%register`, `$argN` or `$retval`.
    pub start: String,
    pub steps: Vec<Step>,
    pub cast: Option<Cast>,
}

/// A step from one value to another.
#[derive(Debug, PartialEq)]
pub enum Step {
    Arrow(String),
    Dot(String),
    Index(u32),
}

/// A type such as `u32`, `s64` or `x16`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cast {
    pub bits: u8,
    pub signed: bool,
    pub hex: bool,
}

impl Argument {
    pub fn parse(text: &str) -> Result<Self> {
        Self::try_parse(text).with_context(|| {
            format!(
                "`{text}` is not an argument such as dfd, how->flags, $arg1, $retval, %di or \
                 size=count:u32"
            )
        })
    }

    fn try_parse(text: &str) -> Option<Self> {
        let (label, rest) = text.split_once('=').map_or((None, text), |(a, b)| (Some(a), b));
        let (path, cast) = match rest.split_once(':') {
            Some((path, cast)) => (path, Some(Cast::parse(cast)?)),
            None => (rest, None),
        };
        let (mut name, mut rest) = identifier(path.strip_prefix(['%', '$']).unwrap_or(path))?;
        let start = path[..path.len() - rest.len()].to_owned();
        let mut steps = Vec::new();
        while !rest.is_empty() {
            if let Some(after) = rest.strip_prefix("->") {
                (name, rest) = identifier(after)?;
                steps.push(Step::Arrow(name.into()));
            } else if let Some(after) = rest.strip_prefix('.') {
                (name, rest) = identifier(after)?;
                steps.push(Step::Dot(name.into()));
            } else {
                let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
                steps.push(Step::Index(index.parse().ok()?));
                rest = after;
            }
        }
        let name = label.unwrap_or(name);
        is_identifier(name).then(|| Self {
            text: text.into(),
            name: name.into(),
            start,
            steps,
            cast,
        })
    }
}

fn identifier(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    Some(text.split_at(end)).filter(|(name, _)| is_identifier(name))
}

impl Cast {
    fn parse(text: &str) -> Option<Self> {
        let bits = text.strip_prefix(['u', 's', 'x'])?.parse().ok()?;
        let cast = Self { bits, signed: text.starts_with('s'), hex: text.starts_with('x') };
        matches!(bits, 8 | 16 | 32 | 64).then_some(cast)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_is_named_after_its_last_member() {
        let argument = Argument::parse("file->f_path.dentry[2]:x32").unwrap();
        assert_eq!((&*argument.name, &*argument.start), ("dentry", "file"));
        let steps = [Step::Arrow("f_path".into()), Step::Dot("dentry".into()), Step::Index(2)];
        assert_eq!(argument.steps, steps);
        assert_eq!(argument.cast, Some(Cast { bits: 32, signed: false, hex: true }));
        assert_eq!(Argument::parse("n=%di").unwrap().name, "n");
    }

    #[test]
    fn malformed_arguments_are_refused() {
        for text in ["", "a.", "a[", "a[x]", "a:u7", "a:string", "=a", "1a", "%", "a-b", "é"] {
            assert!(Argument::parse(text).is_err(), "{text}");
        }
    }
}
