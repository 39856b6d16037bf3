//! Splits description text into items and tokens.

/// A word, number, string or piece of punctuation, with its line for messages.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub text: &'static str,
    pub line: u32,
}

impl Token {
    pub fn is_word(self) -> bool {
        matches!(self.text.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..])
    }

    /// Constants are the words that begin with a capital, as in the headers.
    pub fn is_constant(self) -> bool {
        self.text.bytes().find(|&byte| byte != b'_').is_some_and(|it| it.is_ascii_uppercase())
    }

    /// How the token changes the depth of brackets.
    pub fn nesting(self) -> i32 {
        match self.text.as_bytes() {
            [b'(' | b'{'] => 1,
            [b')' | b'}'] => -1,
            _ => 0,
        }
    }
}

/// The end of the bytes from `from` on that `keep` takes.
#[inline(always)]
fn run(bytes: &[u8], from: usize, keep: impl Fn(u8) -> bool) -> usize {
    bytes[from..].iter().position(|&byte| !keep(byte)).map_or(bytes.len(), |count| from + count)
}

/// The tokens of each item. An item starts with a word or an `@` in the first column.
pub fn items(text: &'static str) -> Vec<&'static [Token]> {
    let bytes = text.as_bytes();
    let mut tokens = Vec::with_capacity(text.len() / 5);
    let mut starts = Vec::new();
    let (mut at, mut line) = (0, 1);
    while let Some(&first) = bytes.get(at) {
        let end = match first {
            _ if first.is_ascii_whitespace() => {
                (at, line) = (at + 1, line + u32::from(first == b'\n'));
                continue;
            }
            _ if is_word_byte(first) => {
                let end = run(bytes, at, is_word_byte);
                match bytes[end..] {
                    [b'*', ..] => end + 1,
                    [b'.', b'.', ..] => end + 2,
                    _ => end,
                }
            }
            b'#' => {
                at = run(bytes, at, |byte| byte != b'\n');
                continue;
            }
            b'"' => (run(bytes, at + 1, |byte| byte != b'"') + 1).min(bytes.len()),
            b'%' => run(bytes, at, |byte| byte == b'%' || is_word_byte(byte)),
            b'@' | b'$' => run(bytes, at + 1, is_word_byte),
            _ if !first.is_ascii() => run(bytes, at, |byte| !byte.is_ascii()),
            _ => match bytes[at..].first_chunk() {
                Some(b"->" | b"==" | b"!=" | b"<=" | b">=" | b"<<" | b">>" | b"&&" | b"||") => {
                    at + 2
                }
                _ => at + 1,
            },
        };
        if (first.is_ascii_lowercase() || first == b'@') && (at == 0 || bytes[at - 1] == b'\n') {
            starts.push(tokens.len());
        }
        tokens.push(Token { text: &text[at..end], line });
        at = end;
    }
    starts.push(tokens.len());
    let tokens: &'static [Token] = tokens.leak();
    starts.windows(2).map(|bounds| &tokens[bounds[0]..bounds[1]]).collect()
}

fn is_word_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}
