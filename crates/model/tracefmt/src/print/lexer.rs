//! C's tokens.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Number(&'a str),
    Char(u8),
    /// Adjacent literals, joined and unescaped.
    Text(Vec<u8>),
    Mark(&'a str),
}

const PAIRS: [&str; 9] = ["->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"];

pub(super) fn tokens(mut rest: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start();
        let Some(first) = rest.chars().next() else { return Some(tokens) };
        if first == '"' || first == '\'' {
            let (text, length) = quoted(rest.as_bytes())?;
            rest = &rest[length..];
            match tokens.last_mut() {
                _ if first == '\'' => tokens.push(Token::Char(*text.first()?)),
                Some(Token::Text(before)) => before.extend(text),
                _ => tokens.push(Token::Text(text)),
            }
            continue;
        }
        let word = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (length, make): (_, fn(_) -> _) = match word.unwrap_or(rest.len()) {
            0 if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (2, Token::Mark),
            0 => (first.len_utf8(), Token::Mark),
            length if first.is_ascii_digit() => (length, Token::Number),
            length => (length, Token::Word),
        };
        tokens.push(make(&rest[..length]));
        rest = &rest[length..];
    }
}

/// The literal at the start of `source`, and its length there.
fn quoted(source: &[u8]) -> Option<(Vec<u8>, usize)> {
    let (mut text, mut at) = (Vec::new(), 1);
    loop {
        match *source.get(at)? {
            byte if byte == source[0] => return Some((text, at + 1)),
            b'\\' => {
                at += 1;
                text.push(match *source.get(at)? {
                    b'n' => b'\n',
                    b't' => b'\t',
                    b'r' => b'\r',
                    b'0' => 0,
                    other => other,
                });
            }
            byte => text.push(byte),
        }
        at += 1;
    }
}

/// Splits at the commas that are outside all brackets.
pub(super) fn arguments<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut depth = 0isize;
    let is_separator = |token: &Token<'_>| {
        match token {
            Token::Mark("(" | "[" | "{") => depth += 1,
            Token::Mark(")" | "]" | "}") => depth -= 1,
            _ => {}
        }
        depth == 0 && *token == Token::Mark(",")
    };
    tokens.split(is_separator).collect()
}
