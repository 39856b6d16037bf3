//! The one glob: for texts, paths and the names of threads, calls, tracepoints and functions.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::Mistake;

/// A part of a [`Glob`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GlobPiece {
    Text(Vec<u8>),
    /// `*`, which also matches `/`.
    Star,
    /// `**/` as a whole component: any number of folders, or none.
    Folders,
    /// One character: `[a-z]`, `[!a]` or `[^a]`. `?` is the negation of an empty set.
    Set {
        members: Vec<RangeInclusive<char>>,
        is_negated: bool,
    },
}

/// A pattern to match bytes against. A backslash takes the meaning from a `*`, `?` or `[` after it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Glob {
    text: Arc<[u8]>,
    pieces: Arc<[GlobPiece]>,
}

/// The first character and its length. Bytes that are not UTF-8 count as U+FFFD.
fn first_character(text: &[u8]) -> Option<(char, usize)> {
    let (&first, rest) = text.split_first()?;
    if first.is_ascii() {
        return Some((first.into(), 1));
    }
    let length = 1 + rest.iter().take_while(|&&byte| byte & 0xc0 == 0x80).count();
    Some((String::from_utf8_lossy(&text[..length]).chars().next()?, length))
}

/// The set that follows a `[`, and its length with the closing bracket.
fn set(text: &[u8]) -> Option<(GlobPiece, usize)> {
    let is_negated = matches!(text.first(), Some(b'!' | b'^'));
    let start = usize::from(is_negated);
    // A `]` that comes first is a member.
    let end = start + 1 + memchr::memchr(b']', text.get(start + 1..)?)?;
    let characters: Vec<char> = String::from_utf8_lossy(&text[start..end]).chars().collect();
    let (mut members, mut list) = (Vec::new(), &characters[..]);
    while let [first, '-', last, rest @ ..] | [first @ last, rest @ ..] = list {
        members.push(*first..=*last);
        list = rest;
    }
    Some((GlobPiece::Set { members, is_negated }, end + 1))
}

impl Glob {
    /// Matches these bytes and nothing else.
    pub fn exact(text: &[u8]) -> Glob {
        let piece = (!text.is_empty()).then(|| GlobPiece::Text(text.into()));
        Glob { text: text.into(), pieces: piece.into_iter().collect() }
    }

    pub fn new(pattern: impl AsRef<[u8]>) -> Result<Glob, Mistake> {
        let pattern = pattern.as_ref();
        let (mut text, mut pieces, mut at) = (Vec::new(), Vec::new(), 0);
        while at < pattern.len() {
            let begins_component = at == 0 || pattern[at - 1] == b'/';
            let (piece, length) = match &pattern[at..] {
                [b'*', b'*', b'/', ..] if begins_component => (GlobPiece::Folders, 3),
                [b'*', ..] => (GlobPiece::Star, 1),
                [b'?', ..] => (GlobPiece::Set { members: Vec::new(), is_negated: true }, 1),
                [b'[', rest @ ..] => {
                    set(rest).map(|(set, length)| (set, length + 1)).ok_or_else(|| {
                        let problem = "a [ is not closed; write a bracket itself as [[]";
                        Mistake::new(problem, &String::from_utf8_lossy(pattern), at..at + 1)
                    })?
                }
                rest => {
                    at += usize::from(matches!(rest, [b'\\', b'*' | b'?' | b'[', ..]));
                    (GlobPiece::Text(vec![pattern[at]]), 1)
                }
            };
            text.extend(&pattern[at..at + length]);
            at += length;
            match (pieces.last_mut(), piece) {
                (Some(GlobPiece::Text(last)), GlobPiece::Text(more)) => last.extend(more),
                (Some(GlobPiece::Star), GlobPiece::Star) => {}
                (_, piece) => pieces.push(piece),
            }
        }
        Ok(Glob { text: text.into(), pieces: pieces.into() })
    }

    /// The pattern without its escapes. A glob matches this too, since `[` occurs in names.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn pieces(&self) -> &[GlobPiece] {
        &self.pieces
    }

    /// The bytes with which every match begins.
    pub fn prefix(&self) -> &[u8] {
        if let [GlobPiece::Text(text), ..] = self.pieces() { text } else { &[] }
    }

    /// Whether it has no wildcard.
    pub fn is_exact(&self) -> bool {
        matches!(self.pieces(), [] | [GlobPiece::Text(_)])
    }

    /// Whether anything may follow the prefix.
    pub fn is_only_prefix(&self) -> bool {
        matches!(self.pieces(), [GlobPiece::Star] | [GlobPiece::Text(_), GlobPiece::Star])
    }

    pub fn matches(&self, text: impl AsRef<[u8]>) -> bool {
        let text = text.as_ref();
        *self.text == *text || self.search(text).is_some()
    }

    /// Takes the pieces in turn. On a mismatch, the last star takes more of the text.
    fn search(&self, mut text: &[u8]) -> Option<()> {
        let (mut pieces, mut last_star) = (self.pieces(), None);
        loop {
            let length = match pieces {
                [] if text.is_empty() => return Some(()),
                [] => None,
                [GlobPiece::Star] => return Some(()),
                [GlobPiece::Star | GlobPiece::Folders, ..] => {
                    last_star = Some((pieces, text));
                    Some(0)
                }
                [GlobPiece::Text(own), ..] => text.starts_with(own).then_some(own.len()),
                [GlobPiece::Set { members, is_negated }, ..] => first_character(text)
                    .filter(|(it, _)| members.iter().any(|set| set.contains(it)) != *is_negated)
                    .map(|(_, length)| length),
            };
            if let Some(length) = length {
                (pieces, text) = (&pieces[1..], &text[length..]);
                continue;
            }
            (pieces, text) = last_star?;
            text = &text[match pieces {
                [GlobPiece::Folders, ..] => 1 + memchr::memchr(b'/', text)?,
                [_, GlobPiece::Text(next), ..] => 1 + memchr::memmem::find(text.get(1..)?, next)?,
                _ => first_character(text)?.1,
            }..];
        }
    }

    /// Whether a text that goes on after `start` matches, if that can be told.
    pub fn matches_cut(&self, start: &[u8]) -> Option<bool> {
        if self.prefix().iter().zip(start).any(|(ours, theirs)| ours != theirs)
            || self.is_exact() && start.len() >= self.text.len()
        {
            return Some(false);
        }
        (self.pieces.last() == Some(&GlobPiece::Star) && self.matches(start)).then_some(true)
    }

    /// Whether a text that has more before `end` matches, if that can be told.
    pub fn matches_end(&self, end: &[u8]) -> Option<bool> {
        if self.is_exact() && !self.text.ends_with(end) {
            return Some(false);
        }
        let is_open = matches!(self.pieces(), [GlobPiece::Star | GlobPiece::Folders, ..]);
        (is_open && self.matches(end)).then_some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::Glob;

    fn glob(text: &str) -> Glob {
        Glob::new(text).unwrap()
    }

    #[test]
    fn stars_cross_slashes() {
        for pattern in ["/etc/*", "*.conf", "/etc/**/b.conf", "/etc/**", "/etc/[^b]/?.conf"] {
            assert!(glob(pattern).matches("/etc/a/b.conf"), "{pattern}");
        }
        let deep = glob("/a/**/**/b");
        assert!(deep.matches("/a/b") && deep.matches("/a/x/y/b") && !deep.matches("/a/xb"));
        assert!(glob("**/b***").matches("/a/bc"));
        assert!(!glob("/etc/*").matches("/etcetera") && glob("/a[1]").matches("/a[1]"));
        assert!(glob("/a*").matches(b"/a\xff") && Glob::new("/a[").is_err());
    }

    #[test]
    fn sets_and_escapes_take_one_character() {
        for (pattern, matching, other) in [
            ("[^s]*", "cat", "sh"),
            ("[!s]*", "cat", "sh"),
            ("[]a-c-]", "-", "d"),
            ("caf?", "café", "caféé"),
            ("*[!é]", "éa", "aé"),
            ("[à-ü]", "é", "e"),
            (r"a\*", "a*", "ab"),
            (r"a\x2d*", r"a\x2db", "ax2db"),
        ] {
            assert!(glob(pattern).matches(matching) && !glob(pattern).matches(other), "{pattern}");
        }
    }

    #[test]
    fn a_cut_text_matches_only_where_that_is_certain() {
        let outcomes =
            ["GET*", "*T*", "PUT*", "GET ", "*T ", "GET /"].map(|it| glob(it).matches_cut(b"GET "));
        assert_eq!(outcomes, [Some(true), Some(true), Some(false), Some(false), None, None]);
        let outcomes = ["*/b", "/c", "/a/b", "/a/*"].map(|it| glob(it).matches_end(b"/b"));
        assert_eq!(outcomes, [Some(true), Some(false), None, None]);
    }
}
