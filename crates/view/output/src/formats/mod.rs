//! The formats of `--format`. A new one is a file in this folder and a row in the table.

mod json;
mod parquet;
mod perfetto;

use sysbeam_decode::Sink;

use crate::target::Target;

/// One value of `--format`.
#[derive(Debug)]
pub struct Format {
    pub name: &'static str,
    pub help: &'static str,
    /// It has no lines, so it needs an output to itself, and takes neither summaries nor maps.
    pub is_binary: bool,
    /// None for text, whose style is the command's.
    pub sink: Option<fn(Target) -> Box<dyn Sink>>,
}

/// The first is the default.
pub const FORMATS: &[Format] = &[
    Format { name: "text", help: "Lines to read", is_binary: false, sink: None },
    Format { name: "json", help: "An object a line", is_binary: false, sink: Some(json::sink) },
    Format {
        name: "perfetto",
        help: "A timeline for Perfetto",
        is_binary: true,
        sink: Some(perfetto::sink),
    },
    Format { name: "parquet", help: "A table for SQL", is_binary: true, sink: Some(parquet::sink) },
];

impl Format {
    pub fn named(name: &str) -> Option<&'static Format> {
        FORMATS.iter().find(|format| format.name == name)
    }

    pub fn is_text(&self) -> bool {
        self.sink.is_none()
    }
}
