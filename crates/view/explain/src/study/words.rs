//! What a process has written for people to read.

use memchr::memmem;
use sysbeam_text::harmless;

/// At least so many of a stream's latest bytes are kept.
const KEPT: usize = 4096;
const CUT: &[u8] = b"...\n";
const SHOWN_LINES: usize = 3;
const SHOWN_WIDTH: usize = 200;
/// A line with one of these tells of a failure.
const ALARMS: [&str; 14] = [
    "error",
    "fatal",
    "fail",
    "cannot",
    "can't",
    "could not",
    "couldn't",
    "unable",
    "not found",
    "no such",
    "no rule",
    "missing",
    "not exist",
    "exception",
];

/// The end of what was written to one stream.
#[derive(Default)]
pub struct Tail {
    bytes: Vec<u8>,
    /// How many came before them.
    dropped: u64,
    /// The place after the latest cut.
    last_cut: u64,
}

#[derive(Default)]
pub struct Words {
    pub output: Tail,
    pub errors: Tail,
    pub are_errors_diverted: bool,
}

impl Tail {
    #[inline]
    pub fn add(&mut self, text: &[u8], is_cut: bool) {
        if self.bytes.len() > 4 * KEPT {
            self.dropped += self.bytes.drain(..self.bytes.len() - KEPT).len() as u64;
        }
        self.bytes.extend_from_slice(text);
        if is_cut {
            self.bytes.extend_from_slice(CUT);
            self.last_cut = self.place();
        }
    }

    pub fn forget(&mut self) {
        self.dropped += self.bytes.drain(..).len() as u64;
    }

    pub fn place(&self) -> u64 {
        self.dropped + self.bytes.len() as u64
    }

    pub fn since(&self, place: u64) -> &[u8] {
        &self.bytes[place.saturating_sub(self.dropped) as usize..]
    }

    pub fn is_cut_since(&self, place: u64) -> bool {
        self.last_cut > place
    }

    /// The few lines that say most: the last that tell of a failure, or else just the last.
    pub fn last_lines(&self) -> Vec<String> {
        let is_text =
            |line: &&[u8]| line.iter().any(u8::is_ascii_alphanumeric) && !line.contains(&0);
        let mut all = Vec::from_iter(lines(&self.bytes).filter(is_text));
        all.drain(..all.len().saturating_sub(40));
        // The frames of a stack trace are indented, and may have any word in their names.
        let is_telling = |line: &&[u8]| is_alarming(line) && !line[0].is_ascii_whitespace();
        if all.iter().any(is_telling) {
            let last =
                all.last().copied().filter(|line| line.starts_with(b"...") || !is_telling(line));
            all.retain(is_telling);
            all.extend(last.filter(|line| !line[0].is_ascii_whitespace()));
        }
        all[all.len().saturating_sub(SHOWN_LINES)..].iter().map(|line| shown(line)).collect()
    }
}

pub fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n')
}

/// Without the sequences that colour it, and safe for a terminal.
pub fn shown(line: &[u8]) -> String {
    let mut parts = line.trim_ascii().split(|byte| *byte == 0x1b);
    let mut plain = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        let is_code = |byte: &&u8| byte.is_ascii_digit() || **byte == b';';
        let codes = part.iter().skip(1).take_while(is_code).count();
        match (part.first(), part.get(codes + 1)) {
            (Some(b'['), Some(b'm' | b'K')) => plain.extend(&part[codes + 2..]),
            _ => plain.extend([0x1b].iter().chain(part)),
        }
    }
    crate::phrases::shortened(harmless(plain), SHOWN_WIDTH)
}

/// Whether the text has the phrase, in whatever case.
pub fn says(text: &[u8], phrase: &str) -> bool {
    let phrase = phrase.as_bytes();
    !phrase.is_empty() && text.windows(phrase.len()).any(|part| part.eq_ignore_ascii_case(phrase))
}

/// Whether the line says that something could not be had, and not that it was wrong.
pub fn tells_of_lack(line: &[u8]) -> bool {
    let inabilities = ["cannot ", "can't ", "could not ", "couldn't ", "unable to ", "failed to "];
    let needs = ["find", "locate", "open", "access", "stat", "connect", "bind", "listen"];
    let lacks = ["not found", "no such", "no rule", "missing", "not exist"];
    lacks.iter().any(|lack| says(line, lack))
        || inabilities
            .iter()
            .filter(|it| says(line, it))
            .any(|it| needs.iter().any(|need| says(line, &[it, *need].concat())))
}

fn is_alarming(line: &[u8]) -> bool {
    ALARMS.iter().any(|alarm| says(line, alarm))
}

/// Whether the text has the name, and not just as a part of a longer one or as a folder.
pub fn names(text: &[u8], name: &[u8]) -> bool {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    !name.is_empty()
        && memmem::find_iter(text, name).any(|at| {
            let goes_on = match &text[at + name.len()..] {
                [b'.', next, ..] => is_in_word(next),
                [next, ..] => is_in_word(next) || *next == b'/',
                [] => false,
            };
            !goes_on && !text[..at].last().is_some_and(|it| is_in_word(it) || *it == b'.')
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_when_whole() {
        for text in ["a.c", "open 'src/a.c': no", "lost a.c.", "a.c: gone"] {
            assert!(names(text.as_bytes(), b"a.c"), "{text}");
        }
        for text in ["data.c", "a.cc", "a.c.o", "a.c/b", "x.a.c", ""] {
            assert!(!names(text.as_bytes(), b"a.c"), "{text}");
        }
    }

    #[test]
    fn colours_go_and_other_controls_are_escaped() {
        assert_eq!(shown(b" \x1b[01;31m\x1b[Kerror\x1b[m \x1b]0;x\x07\r"), r"error \x1b]0;x\x07");
    }
}
