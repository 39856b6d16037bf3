//! A line's members as the name and the arguments of a slice.

use super::fields::{annotation, event};
use super::protobuf::Message;
use crate::structured::{Nest, Piece};

/// The slice's place and name say these.
const SHOWN: [&str; 6] = ["time_ns", "duration_ns", "pid", "tid", "comm", "name"];

#[derive(Default)]
pub struct Annotations {
    /// Fields for a track event.
    pub out: Message,
    /// What the slice is called.
    pub title: Vec<u8>,
    /// The member that gives the title, and the one that is being written.
    title_key: &'static str,
    key: &'static str,
    is_left_out: bool,
    member_start: usize,
    /// Where each annotation starts that still lacks its value or its end.
    unended: Vec<usize>,
    /// The objects and arrays that are open, each with the start of its contents.
    nests: Vec<(Nest, usize)>,
    scratch: Vec<u8>,
}

impl Annotations {
    fn begin(&mut self, field: u32, name: &str) {
        self.unended.push(self.out.begin(field));
        self.out.text(annotation::NAME, name);
    }

    pub fn add(&mut self, piece: Piece) {
        match piece {
            Piece::Line(kind) => {
                self.out.0.clear();
                kind.as_bytes().clone_into(&mut self.title);
                self.title_key = match kind {
                    "signal" => "signal",
                    "notice" => "text",
                    _ => "name",
                };
            }
            Piece::Member(key) => {
                (self.key, self.is_left_out) = (key, SHOWN.contains(&key));
                self.member_start = self.out.0.len();
                self.begin(event::ANNOTATIONS, key);
            }
            Piece::Field(key) | Piece::Key(key) => self.begin(annotation::DICT_ENTRIES, key),
            Piece::Item => {}
            Piece::Close(nest) => {
                if self.nests.pop() == Some((nest, self.out.0.len())) {
                    // Perfetto has no empty objects and arrays.
                    self.is_left_out |= nest == Nest::Object && self.nests.is_empty();
                    self.out
                        .text(annotation::STRING, if nest == Nest::Object { "{}" } else { "[]" });
                }
                self.end_value();
            }
            value => self.value(value),
        }
    }

    fn value(&mut self, value: Piece) {
        if let Some((Nest::Array, _)) = self.nests.last() {
            self.unended.push(self.out.begin(annotation::ARRAY_VALUES));
        }
        match value {
            Piece::Open(nest) => return self.nests.push((nest, self.out.0.len())),
            Piece::Null if self.nests.is_empty() => self.is_left_out = true,
            Piece::Bool(truth) => self.out.number(annotation::BOOL, truth.into()),
            Piece::Signed(number) => self.out.number(annotation::SIGNED, number as u64),
            Piece::Unsigned(number) if number >> 63 == 0 => {
                self.out.number(annotation::SIGNED, number)
            }
            Piece::Unsigned(number) => self.out.number(annotation::UNSIGNED, number),
            _ => {
                let text = value.string(&mut self.scratch).unwrap_or(b"null");
                self.out.text(annotation::STRING, text);
                if self.nests.is_empty() && self.key == self.title_key {
                    text.clone_into(&mut self.title);
                }
            }
        }
        self.end_value();
    }

    fn end_value(&mut self) {
        let Some(start) = self.unended.pop() else { return };
        if self.is_left_out && self.nests.is_empty() {
            self.out.0.truncate(self.member_start);
        } else {
            self.out.end(start);
        }
    }
}
