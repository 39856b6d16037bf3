//! Texts and globs to match bytes against.

use std::rc::Rc;

/// A thread's name is cut to so many bytes.
const LONGEST_COMM: usize = 15;

/// A text, or a glob in which `*` also matches `/`.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: Rc<[u8]>,
    glob: Option<Rc<glob::Pattern>>,
    /// What stands between the stars of `*TEXT*`. A search finds it much sooner than a glob does.
    infix: Option<Rc<str>>,
}

fn is_special(byte: &u8) -> bool {
    b"*?[".contains(byte)
}

/// Only as a whole component before another does `**` mean more than `*`: no folder at all, too.
fn with_single_stars(glob: &str) -> String {
    let single = |component: &str| {
        let mut characters: Vec<char> = component.chars().collect();
        characters.dedup_by(|next, last| component != "**/" && (*last, *next) == ('*', '*'));
        String::from_iter(characters)
    };
    glob.split_inclusive('/').map(single).collect()
}

impl Pattern {
    /// Matches these bytes and nothing else.
    pub fn exact(text: &[u8]) -> Pattern {
        Pattern { text: text.into(), glob: None, infix: None }
    }

    /// A glob also matches its own text, since `[` occurs in names. The error says what is wrong.
    pub fn glob(text: &[u8]) -> Result<Pattern, String> {
        if !text.iter().any(is_special) {
            return Ok(Pattern::exact(text));
        }
        let glob = String::from_utf8_lossy(text).replace("[^", "[!");
        let glob = glob::Pattern::new(&with_single_stars(&glob))
            .map_err(|error| format!("{}; write a bracket itself as [[]", error.msg))?;
        let inner = text.strip_prefix(b"*").and_then(|rest| rest.strip_suffix(b"*"));
        let infix = inner.filter(|inner| !inner.iter().any(is_special));
        let infix = infix.map(|infix| String::from_utf8_lossy(infix).into());
        Ok(Pattern { text: text.into(), glob: Some(Rc::new(glob)), infix })
    }

    /// A whole name is cut as the kernel cuts it.
    pub fn of_comm(self) -> Pattern {
        match self.glob {
            None => Pattern::exact(&self.text[..self.text.len().min(LONGEST_COMM)]),
            Some(_) => self,
        }
    }

    pub(crate) fn matches(&self, bytes: &[u8]) -> bool {
        let fits = |glob: &Rc<glob::Pattern>| {
            let text = String::from_utf8_lossy(bytes);
            self.infix.as_deref().map_or_else(|| glob.matches(&text), |it| text.contains(it))
        };
        *self.text == *bytes
            || bytes.starts_with(self.prefix()) && self.glob.as_ref().is_some_and(fits)
    }

    /// Whether a text that goes on after `start` matches, if that can be told.
    pub(crate) fn matches_cut(&self, start: &[u8]) -> Option<bool> {
        if self.prefix().iter().zip(start).any(|(ours, theirs)| ours != theirs)
            || self.glob.is_none() && start.len() >= self.text.len()
        {
            return Some(false);
        }
        (self.glob.is_some() && self.text.ends_with(b"*") && self.matches(start)).then_some(true)
    }

    /// Whether a text that has more before `end` matches, if that can be told.
    pub(crate) fn matches_end(&self, end: &[u8]) -> Option<bool> {
        if self.is_exact() && !self.text.ends_with(end) {
            return Some(false);
        }
        (self.glob.is_some() && self.text.starts_with(b"*") && self.matches(end)).then_some(true)
    }

    /// How many of a text's first bytes decide whether it matches, unless it takes them all.
    pub(crate) fn deciding_length(&self) -> Option<usize> {
        (self.is_exact() || self.is_only_prefix()).then(|| self.prefix().len())
    }

    /// The bytes with which every match begins.
    pub(crate) fn prefix(&self) -> &[u8] {
        let end = self.glob.as_ref().and_then(|_| self.text.iter().position(is_special));
        &self.text[..end.unwrap_or(self.text.len())]
    }

    pub(crate) fn is_exact(&self) -> bool {
        self.glob.is_none()
    }

    /// Whether anything may follow the prefix.
    pub(crate) fn is_only_prefix(&self) -> bool {
        &self.text[self.prefix().len()..] == b"*"
    }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    fn glob(text: &str) -> Pattern {
        Pattern::glob(text.as_bytes()).unwrap()
    }

    #[test]
    fn stars_cross_slashes() {
        for pattern in ["/etc/*", "*.conf", "/etc/**/b.conf", "/etc/**", "/etc/[^b]/?.conf"] {
            assert!(glob(pattern).matches(b"/etc/a/b.conf"), "{pattern}");
        }
        let deep = glob("/a/**/**/b");
        assert!(deep.matches(b"/a/b") && deep.matches(b"/a/x/y/b") && !deep.matches(b"/a/xb"));
        assert!(glob("**/b***").matches(b"/a/bc"));
        assert!(!glob("/etc/*").matches(b"/etcetera") && glob("/a[1]").matches(b"/a[1]"));
        assert!(glob("/a*").matches(b"/a\xff") && Pattern::glob(b"/a[").is_err());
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
