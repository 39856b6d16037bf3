//! Hides what differs between two runs of a program: addresses, ids, times and random bytes.
//!
//! It uses no regular expressions, which are too slow for so many lines in a debug build.

/// The value that follows some text.
#[derive(Clone, Copy)]
enum Value {
    /// At least so many digits.
    Number(usize),
    /// All up to this text.
    Until(&'static str),
    Letters(usize),
}

const RULES: &[(&str, Value)] = &[
    // Ids of inodes, and of ports that the kernel chose.
    ("pipe:[", Value::Number(1)),
    ("socket:[", Value::Number(1)),
    ("st_ino=", Value::Number(1)),
    ("stx_ino=", Value::Number(1)),
    ("sin_port=htons(", Value::Number(5)),
    ("127.0.0.1:", Value::Number(5)),
    // Times.
    ("tv_sec=", Value::Number(1)),
    ("tv_nsec=", Value::Number(1)),
    ("tv_usec=", Value::Number(1)),
    ("si_utime=", Value::Until(",")),
    ("si_stime=", Value::Until("}")),
    ("uptime=", Value::Number(1)),
    ("} /* 20", Value::Until(" */")),
    ("Date: ", Value::Until(" GMT")),
    // Random bytes, and the names of temporary files that are made from them.
    ("getrandom(\"", Value::Until("\"")),
    ("/tmp/cc", Value::Letters(6)),
    ("/tmp/sort", Value::Letters(6)),
];

fn mask_values(line: &str, before: &str, value: Value) -> String {
    let mut parts = line.split(before);
    let mut masked = parts.next().unwrap().to_owned();
    for part in parts {
        let length = match value {
            Value::Number(least) => {
                Some(part.bytes().take_while(u8::is_ascii_digit).count()).filter(|&it| it >= least)
            }
            Value::Until(end) => part.find(end),
            Value::Letters(count) => Some(count.min(part.len())),
        };
        masked.extend([before, length.map_or("", |_| "?"), &part[length.unwrap_or(0)..]]);
    }
    masked
}

/// A line in which a number that may be a thread's id has the thread's place too: `4711@2`.
#[derive(Clone, Debug)]
pub struct Masked(pub String);

impl Masked {
    /// Its words and signs. The padding before a result depends on the ids' lengths.
    fn pieces(&self) -> impl Iterator<Item = &str> {
        let pieces = self.0.split_inclusive(|it: char| !it.is_ascii_alphanumeric() && it != '@');
        let word_and_sign =
            |piece| str::split_at(piece, str::trim_end_matches(piece, is_sign).len());
        pieces
            .flat_map(move |piece| <[&str; 2]>::from(word_and_sign(piece)))
            .filter(|it| !it.trim().is_empty())
    }
}

fn is_sign(character: char) -> bool {
    !character.is_ascii_alphanumeric()
}

impl PartialEq for Masked {
    /// An id is by chance also a size, such as 4096, so the same number is as good as the same thread.
    fn eq(&self, other: &Masked) -> bool {
        let agree = |(ours, theirs): (&str, &str)| {
            ours.split('@').zip(theirs.split('@')).any(|(a, b)| a == b)
        };
        self.0 == other.0
            || (self.0.contains('@') || other.0.contains('@'))
                && self.pieces().count() == other.pieces().count()
                && self.pieces().zip(other.pieces()).all(agree)
    }
}

/// `ids` are the processes and threads of the run, in the order of their making.
pub fn mask(line: &str, ids: &[String]) -> Masked {
    let mut line = line.to_owned();
    for &(before, value) in RULES {
        if line.contains(before) {
            line = mask_values(&line, before, value);
        }
    }
    let mut masked = String::new();
    for piece in line.split_inclusive(is_sign) {
        let (word, rest) = piece.split_at(piece.trim_end_matches(is_sign).len());
        match ids.iter().position(|id| id == word) {
            Some(index) => masked += &format!("{word}@{index}"),
            // Lower addresses are in programs that are not relocated, and the same in each run.
            None if word.starts_with("0x") && (11..=14).contains(&word.len()) => {
                masked += "ADDRESS"
            }
            None => masked += word,
        }
        masked += rest;
    }
    Masked(masked)
}

#[test]
fn an_id_that_is_also_a_size_makes_no_difference() {
    let of = |line: &str, id: &str| mask(line, &["7".into(), id.into()]);
    assert_eq!(of("kill(4096, 4096)  = 0", "4096"), of("kill(999, 4096)   = 0", "999"));
    assert_ne!(of("kill(4096, 0)", "4096"), of("kill(7, 0)", "999"));
    assert_ne!(of("kill(4096, 1)", "4096"), of("kill(999, 2)", "999"));
}
