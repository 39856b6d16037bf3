//! strace's colours. Whoever writes a piece of a line first says what it is.

use std::cell::Cell;

use crate::buffer::Put;

/// What a piece of a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Syscall,
    ArgumentName,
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

impl Palette {
    /// The usual colours, but for those in a list such as `syscall=1;33:error=31`.
    pub fn new(changes: &str) -> Palette {
        let is_code = |code: &str| code.bytes().all(|byte| byte.is_ascii_digit() || byte == b';');
        Palette(KEYS.map(|(key, usual)| {
            let mut pairs = changes.rsplit(':').filter_map(|pair| pair.split_once('='));
            pairs.find(|&(name, code)| name == key && is_code(code)).map_or(usual, |it| it.1).into()
        }))
    }
}

const RESET: &str = "\x1b[0m";

/// Switches between a palette's colours while a line is written.
#[derive(Debug)]
pub struct Pen {
    /// The escape sequence of each role, or nothing if it has no colour.
    openings: [String; KEYS.len()],
    current: Cell<Role>,
    /// Values have the result's colour.
    pub in_result: Cell<bool>,
    /// Bytes of escape sequences, which take no columns, since this was last taken.
    pub hidden: Cell<usize>,
}

impl Pen {
    pub fn new(palette: Palette) -> Pen {
        let openings =
            palette.0.map(|code| if code == "0" { String::new() } else { format!("\x1b[{code}m") });
        Pen {
            openings,
            current: Cell::new(Role::Plain),
            in_result: Cell::new(false),
            hidden: Cell::new(0),
        }
    }

    /// What is appended to `out` from now on has this role.
    #[cold]
    pub fn switch(&self, out: &mut Vec<u8>, role: Role) {
        let role = if role == Role::Value && self.in_result.get() { Role::Result } else { role };
        let [old, new] = [self.current.replace(role), role]
            .map(|role| self.openings.get(role as usize).map_or("", String::as_str));
        if old == new {
            return;
        }
        let shown = out.len() - self.hidden.get();
        if out.ends_with(old.as_bytes()) {
            // Nothing was written in the old colour.
            out.truncate(out.len() - old.len());
        } else {
            out.put(RESET);
        }
        out.put(new);
        self.hidden.set(out.len() - shown);
    }
}
