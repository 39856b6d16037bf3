//! JSON Lines.

use std::io::{self, Write};

use sysbeam_decode::{Sink, Task};

use crate::buffer::{Buffer, HEX_DIGITS, Put};
use crate::parallel::{CallLines, Parallel};
use crate::structured::{Encoder, Line, Nest, Piece, StructuredSink, Tree};
use crate::target::Target;
use crate::task_text::TaskText;

/// Appends a JSON string. Every control character is escaped, so that it cannot drive a terminal.
fn put_string(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\');
    if text.bytes().fold(true, |all, byte| all & is_plain(byte)) {
        out.put(text);
    } else {
        for character in text.chars() {
            match character {
                '"' | '\\' => out.extend_from_slice(&[b'\\', character as u8]),
                '\n' => out.put("\\n"),
                '\t' => out.put("\\t"),
                '\r' => out.put("\\r"),
                // Some readers also split lines at the two Unicode separators.
                _ if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') => {
                    let digit = |shift: u32| HEX_DIGITS[(character as usize >> shift) & 15];
                    out.extend_from_slice(&[b'\\', b'u', digit(12), digit(8), digit(4), digit(0)]);
                }
                _ => out.put(character.encode_utf8(&mut [0; 4])),
            }
        }
    }
    out.push(b'"');
}

#[inline]
fn put_plain(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    out.put_short(text);
    out.push(b'"');
}

/// Appends a comma, unless nothing has been written since the last bracket or key.
#[inline]
fn put_comma(out: &mut Vec<u8>) {
    if !matches!(out.last(), Some(b'{' | b'[' | b':' | b',')) {
        out.push(b',');
    }
}

/// The one JSON writer. A line still needs its closing brace.
impl Tree for Vec<u8> {
    // Callers name their piece, so that only its arm is left of this.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn add(&mut self, piece: Piece) {
        match piece {
            Piece::Line(kind) => {
                self.put("{\"type\":");
                put_plain(self, kind.as_bytes());
            }
            Piece::Member(key) => {
                self.put(",\"");
                self.put(key);
                self.put("\":");
            }
            Piece::Field(key) => {
                put_comma(self);
                self.push(b'"');
                self.put_short(key);
                self.put("\":");
            }
            Piece::Key(key) => {
                put_comma(self);
                put_string(self, key);
                self.push(b':');
            }
            Piece::Item => put_comma(self),
            Piece::Open(nest) => self.push(if nest == Nest::Object { b'{' } else { b'[' }),
            Piece::Close(nest) => self.push(if nest == Nest::Object { b'}' } else { b']' }),
            Piece::Null => self.put("null"),
            Piece::Bool(truth) => self.put(if truth { "true" } else { "false" }),
            Piece::Signed(number) => self.put_signed(number),
            Piece::Unsigned(number) => self.put_unsigned(number),
            Piece::Plain(text) => put_plain(self, text),
            Piece::Word(text) => _ = write!(self, "\"{text}\""),
            Piece::Hex(number) => {
                self.put("\"0x");
                self.put_hex_digits(number);
                self.push(b'"');
            }
            Piece::Text(text) => put_string(self, text),
        }
    }
}

struct JsonLines {
    out: Buffer,
    last_task: TaskText,
    /// A warning on standard error would land among the lines.
    is_standard_error: bool,
}

pub fn sink(target: Target) -> Box<dyn Sink> {
    let Target { out, is_standard_error, detail, threads, .. } = target;
    Parallel::boxed(out, threads, move |out| {
        let last_task = TaskText::default();
        StructuredSink::new(JsonLines { out, last_task, is_standard_error }, detail)
    })
}

impl Tree for JsonLines {
    #[inline(always)]
    fn add(&mut self, piece: Piece) {
        self.out.add(piece);
    }

    fn task(&mut self, task: &Task) {
        self.last_task.put(&mut self.out, task, |out| out.task(task));
    }
}

impl Encoder for JsonLines {
    #[inline]
    fn end_line(&mut self, _: &Line) {
        self.out.push(b'}');
        self.out.end_line();
    }

    fn tell_notice(&mut self, _: &str) {}

    fn tell_loss(&mut self, text: &str) {
        if !self.is_standard_error {
            self.out.tell_user(text);
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush_all()
    }
}

impl CallLines for StructuredSink<JsonLines> {
    const SHOWS_ENTRIES: bool = false;

    fn append(&mut self, lines: &[u8], calls: u64) {
        self.out.out.extend_from_slice(lines);
        self.events += calls;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn parsed(bytes: &[u8], is_cut: bool) -> Value {
        let mut out = Vec::new();
        super::Tree::bytes(&mut out, bytes, is_cut);
        assert!(!str::from_utf8(&out).unwrap().contains(char::is_control));
        serde_json::from_slice(&out).unwrap()
    }

    #[test]
    fn bytes_are_a_string_only_when_whole_and_valid() {
        let text = "a\0\x1b\x7f\u{9b}\"\\é\u{2028}😀\n";
        assert_eq!(parsed(text.as_bytes(), false), json!(text));
        assert_eq!(parsed(b"abc", true), json!({"text": "abc", "truncated": true}));
        assert_eq!(parsed(b"\xff\xfe", false), json!({"base64": "//4="}));
        assert_eq!(parsed(b"caf\xc3", true), json!({"base64": "Y2Fmww==", "truncated": true}));
    }
}
