//! Colours finished text, so that plain output pays nothing and columns count only what shows.

use crate::buffer::Put;

/// What a piece of a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Syscall,
    ArgumentName,
    /// Values, whose parts are told apart by their look.
    Value,
    /// Such as `htons` in `htons(80)`.
    Function,
    Constant,
    Comment,
    Punctuation,
    Result,
    Error,
    Plain,
}

/// Each role's key in `STRACE_COLORS` and its usual SGR code, in the order of the roles.
const KEYS: [(&str, &str); 9] = [
    ("syscall", "33"),
    ("argname", "39"),
    ("argval", "35"),
    ("call", "1;34"),
    ("const", "34"),
    ("comment", "36"),
    ("punct", "0"),
    ("retval", "32"),
    ("error", "31"),
];

/// The colour of each part of a line.
#[derive(Clone, Debug)]
pub struct Palette([String; KEYS.len()]);

/// The length and role of the token at the start of `text`.
fn token(text: &[u8], otherwise: Role) -> (usize, Role) {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let through = |end: &[u8]| {
        let found = text[1..].windows(end.len()).position(|window| window == end);
        found.map_or(text.len(), |at| 1 + at + end.len())
    };
    match text {
        [b'"', ..] => {
            let mut length = 1;
            while let Some(&byte) = text.get(length).filter(|&&byte| byte != b'"') {
                length += if byte == b'\\' { 2 } else { 1 };
            }
            ((length + 1).min(text.len()), otherwise)
        }
        [b'/', b'*', ..] => (through(b"*/"), Role::Comment),
        [b'<', b'<', ..] => (2, Role::Punctuation),
        [b'<', ..] => (through(b">"), Role::Value),
        [first, ..] if is_word(first) => {
            let length = text.iter().take_while(|byte| is_word(byte)).count();
            let role = match text.get(length) {
                Some(b'=') => Role::ArgumentName,
                Some(b'(') => Role::Function,
                _ if first.is_ascii_uppercase() => Role::Constant,
                _ => otherwise,
            };
            (length, role)
        }
        _ => (1, Role::Punctuation),
    }
}

impl Palette {
    /// The usual colours, but for those in a list such as `syscall=1;33:error=31`.
    pub fn new(changes: &str) -> Palette {
        let is_code = |code: &str| code.bytes().all(|byte| byte.is_ascii_digit() || byte == b';');
        Palette(KEYS.map(|(key, usual)| {
            let mut pairs = changes.rsplit(':').filter_map(|pair| pair.split_once('='));
            pairs.find(|&(name, code)| name == key && is_code(code)).map_or(usual, |it| it.1).into()
        }))
    }

    fn put(&self, out: &mut Vec<u8>, text: &[u8], role: Role) {
        match self.0.get(role as usize).filter(|&code| code != "0" && !text.is_empty()) {
            Some(code) => {
                ["\x1b[", code, "m"].into_iter().for_each(|part| out.put(part));
                out.extend_from_slice(text);
                out.put("\x1b[0m");
            }
            None => out.extend_from_slice(text),
        }
    }

    /// Colours what has been written since `start`.
    pub(super) fn paint(&self, out: &mut Vec<u8>, start: usize, role: Role) {
        let text = out.split_off(start);
        if !matches!(role, Role::Value | Role::Result) {
            return self.put(out, &text, role);
        }
        let mut rest = &text[..];
        while !rest.is_empty() {
            let (length, role) = token(rest, role);
            self.put(out, &rest[..length], role);
            rest = &rest[length..];
        }
    }
}
