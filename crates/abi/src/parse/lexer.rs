//! Splits description text into items and tokens.

/// A word, number, string or piece of punctuation, with its line for messages.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub text: &'static str,
    pub line: u32,
}

impl Token {
    pub fn is_word(self) -> bool {
        self.text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
    }

    /// Constants are the words that begin with a capital, as in the headers.
    pub fn is_constant(self) -> bool {
        self.text.trim_start_matches('_').starts_with(|first: char| first.is_ascii_uppercase())
    }

    /// How the token changes the depth of brackets.
    pub fn nesting(self) -> i32 {
        match self.text {
            "(" | "{" => 1,
            ")" | "}" => -1,
            _ => 0,
        }
    }
}

const PAIRS: [&[u8]; 9] = [b"->", b"==", b"!=", b"<=", b">=", b"<<", b">>", b"&&", b"||"];

/// The tokens of each item. An item starts with a word or an `@` in the first column.
pub fn items(text: &'static str) -> Vec<&'static [Token]> {
    let bytes = text.as_bytes();
    let run = |from: usize, keep: fn(u8) -> bool| {
        from + bytes[from..].iter().take_while(|&&byte| keep(byte)).count()
    };
    let mut tokens = Vec::with_capacity(text.len() / 5);
    let mut starts = Vec::new();
    let (mut at, mut line) = (0, 1);
    while let Some(&first) = bytes.get(at) {
        let end = match first {
            b'#' => run(at, |byte| byte != b'\n'),
            b'"' => (run(at + 1, |byte| byte != b'"') + 1).min(bytes.len()),
            b'%' => run(at, |byte| byte == b'%' || is_word_byte(byte)),
            b'@' | b'$' => run(at + 1, is_word_byte),
            _ if is_word_byte(first) => {
                let end = run(at, is_word_byte);
                end + usize::from(bytes.get(end) == Some(&b'*'))
            }
            _ if !first.is_ascii() => run(at, |byte| !byte.is_ascii()),
            _ if PAIRS.iter().any(|pair| bytes[at..].starts_with(pair)) => at + 2,
            _ => at + 1,
        };
        if first == b'\n' {
            line += 1;
        } else if first != b'#' && !first.is_ascii_whitespace() {
            if (first.is_ascii_lowercase() || first == b'@') && (at == 0 || bytes[at - 1] == b'\n')
            {
                starts.push(tokens.len());
            }
            tokens.push(Token { text: &text[at..end], line });
        }
        at = end;
    }
    starts.push(tokens.len());
    let tokens: &'static [Token] = tokens.leak();
    starts.windows(2).map(|bounds| &tokens[bounds[0]..bounds[1]]).collect()
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
