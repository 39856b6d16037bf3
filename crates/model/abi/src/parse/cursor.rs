//! A position in an item's tokens, with the small steps that every part of the parser takes.

use super::lexer::Token;
use super::{Result, SOURCES};
use crate::Abi;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// Index of the description file.
    pub source: usize,
    pub tokens: &'a [Token],
    line: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(source: usize, tokens: &'a [Token]) -> Self {
        Cursor { source, tokens, line: tokens.first().map_or(0, |token| token.line) }
    }

    #[cold]
    #[inline(never)]
    pub fn fail<T>(&self, problem: impl std::fmt::Display) -> Result<T> {
        Err(format!("{}.abi:{}: {problem}", SOURCES[self.source].name, self.line))
    }

    /// The next token's text; empty at the end.
    pub fn peek(&self) -> &'static str {
        self.tokens.first().map_or("", |token| token.text)
    }

    #[inline(always)]
    pub fn advance(&mut self) -> Result<Token> {
        let Some((&token, rest)) = self.tokens.split_first() else {
            return self.fail("the item ends too soon");
        };
        (self.tokens, self.line) = (rest, token.line);
        Ok(token)
    }

    #[inline(always)]
    pub fn accept(&mut self, text: &str) -> bool {
        let Some((token, rest)) = self.tokens.split_first().filter(|it| it.0.text == text) else {
            return false;
        };
        (self.tokens, self.line) = (rest, token.line);
        true
    }

    #[inline(always)]
    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text) { Ok(()) } else { self.fail_for_lack_of(format_args!("`{text}`")) }
    }

    #[cold]
    fn fail_for_lack_of<T>(&self, wanted: std::fmt::Arguments) -> Result<T> {
        self.fail(format!("expected {wanted}, found `{}`", self.peek()))
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.tokens.is_empty() {
            Ok(())
        } else {
            self.fail(format!("unexpected `{}`", self.peek()))
        }
    }

    #[inline(always)]
    pub fn word(&mut self) -> Result<&'static str> {
        if self.tokens.first().is_some_and(|token| !token.is_word()) {
            return self.fail_for_lack_of(format_args!("a name"));
        }
        self.advance().map(|token| token.text)
    }

    /// The text of a quoted string, if one is next.
    pub fn string(&mut self) -> Option<&'static str> {
        let text = self.peek().strip_prefix('"')?.strip_suffix('"')?;
        self.advance().ok().map(|_| text)
    }

    /// Reads any `@abi` marks, and says whether what follows applies to `abi`.
    pub fn applies_to(&mut self, abi: Abi) -> Result<bool> {
        let mut applies = None;
        while let Some(mark) = self.peek().strip_prefix('@') {
            self.advance()?;
            let matches = match mark {
                "32" => abi.word_size() == 4,
                "64" => abi.word_size() == 8,
                _ if Abi::ALL.iter().any(|known| known.name() == mark) => abi.name() == mark,
                _ => return self.fail(format!("unknown ABI `@{mark}`")),
            };
            applies = Some(applies.unwrap_or(false) || matches);
        }
        Ok(applies.unwrap_or(true))
    }

    /// Reads a list in brackets and returns its comma-separated entries that apply to `abi`.
    pub fn list(&mut self, open: &str, abi: Abi) -> Result<Vec<Cursor<'a>>> {
        self.expect(open)?;
        let mut entries = Vec::new();
        let (mut depth, mut start) = (0, 0);
        for (at, token) in self.tokens.iter().enumerate() {
            depth += token.nesting();
            if depth < 0 || (depth == 0 && token.text == ",") {
                let mut entry = Cursor::new(self.source, &self.tokens[start..at]);
                if at > start && entry.applies_to(abi)? {
                    entries.push(entry);
                }
                start = at + 1;
            }
            if depth < 0 {
                (self.tokens, self.line) = (&self.tokens[start..], token.line);
                return Ok(entries);
            }
        }
        self.fail(format!("`{open}` is never closed"))
    }
}
