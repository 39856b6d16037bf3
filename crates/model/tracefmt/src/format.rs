//! The `format` file of one event.

use crate::print::{self, Program};
use crate::{Field, Layout, Names, Value};

/// Why a text is not an event format.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// A line that every format has is absent.
    #[error("the event format has no `{0}` line")]
    Missing(&'static str),
    /// A line could not be understood.
    #[error("line {line} of the event format is malformed: {text:?}")]
    Malformed {
        /// The line's number, from 1.
        line: usize,
        /// Its beginning.
        text: String,
    },
}

/// The layout of one tracepoint's events, and how to print them.
#[derive(Clone, Debug)]
pub struct Format {
    name: String,
    id: u32,
    fields: Vec<Field>,
    common: usize,
    print_text: String,
    program: Option<Program>,
    /// The `print fmt` may take an array of `char` for something else than a string.
    prints_bytes: bool,
}

impl Format {
    /// Parses a `format` file. A `print fmt` that cannot be evaluated is not an error.
    pub fn parse(text: &str, layout: Layout) -> Result<Format, FormatError> {
        // The print format may itself hold newlines.
        let (head, print_fmt) = text.split_once("\nprint fmt:").unwrap_or((text, ""));
        let (mut name, mut id, mut fields) = (None, None, Vec::new());
        for (index, line) in head.lines().enumerate() {
            let line = line.trim();
            let malformed = || FormatError::Malformed {
                line: index + 1,
                text: line.chars().take(100).collect(),
            };
            if let Some(rest) = line.strip_prefix("name:") {
                name = Some(rest.trim().to_owned());
            } else if let Some(rest) = line.strip_prefix("ID:") {
                id = Some(rest.trim().parse().map_err(|_| malformed())?);
            } else if let Some(rest) = line.strip_prefix("field:") {
                fields.push(Field::parse(rest, layout).ok_or_else(malformed)?);
            }
        }
        let common = fields.iter().take_while(|field| field.name().starts_with("common_")).count();
        Ok(Format {
            name: name.ok_or(FormatError::Missing("name:"))?,
            id: id.ok_or(FormatError::Missing("ID:"))?,
            print_text: print_fmt.into(),
            program: Program::compile(print_fmt, &fields, layout),
            prints_bytes: ["__print_hex", "__print_array", "%p", "%*", "]"].iter().any(|mark| {
                // Quoted text often has brackets, which index nothing.
                let (text, arguments) = print_fmt.split_once("\", ").unwrap_or_default();
                if mark.starts_with('%') { text } else { arguments }.contains(mark)
            }),
            fields,
            common,
        })
    }

    /// The event's name, without its system.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number in `common_type`, and in a perf event's `config`.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// What follows `print fmt:`.
    pub fn print_text(&self) -> &str {
        &self.print_text
    }

    /// The event's own fields, without the `common_` ones.
    pub fn fields(&self) -> &[Field] {
        &self.fields[self.common..]
    }

    /// The fields with which every event begins.
    pub fn common_fields(&self) -> &[Field] {
        &self.fields[..self.common]
    }

    /// The own or common field of this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name() == name)
    }

    /// The value of the field of this name. In a loop, look the [`Field`] up once instead.
    pub fn value<'a>(&self, name: &str, event: &'a [u8]) -> Option<Value<'a>> {
        self.field(name)?.value(event)
    }

    /// For a field such as `__filename_val`, which holds what a call's argument points to: that
    /// argument, and the one with its length unless it is a string.
    pub fn user_data_source(&self, field: &Field) -> Option<(&Field, Option<&Field>)> {
        let name = field.name().strip_prefix("__")?.strip_suffix("_val")?;
        let at = self.fields.iter().position(|it| it.name() == name && field.is_dynamic())?;
        let is_length = |next: &&Field| matches!(next.name(), "count" | "len" | "msg_len");
        Some((&self.fields[at], self.fields.get(at + 1).filter(is_length)))
    }

    /// Clears what no reader shows of an event that this machine has just made: the kernel reuses
    /// its buffer, so padding and the tails of strings have bytes of earlier events. A call's
    /// buffer is cut to `limit` bytes.
    pub fn clear_unshown(&self, event: &mut [u8], limit: u64) {
        let is_buffer = |field| matches!(self.user_data_source(field), Some((_, Some(_))));
        self.fields.iter().filter(|it| is_buffer(it)).for_each(|it| it.shorten(event, limit));
        let mut shown = Vec::with_capacity(2 * self.fields.len());
        for field in &self.fields {
            if field.is_dynamic() {
                shown.push(field.offset()..field.offset() + field.size());
            }
            let Some(mut bytes) = field.bytes(event) else { continue };
            if field.is_text() && !self.prints_bytes && !is_buffer(field) {
                bytes = crate::field::until_nul(bytes);
            }
            let start = bytes.as_ptr().addr() - event.as_ptr().addr();
            shown.push(start..start + bytes.len());
        }
        shown.sort_unstable_by_key(|place| place.start);
        let mut done = 0;
        for place in shown.into_iter().chain(std::iter::once(event.len()..event.len())) {
            event.get_mut(done..place.start).unwrap_or_default().fill(0);
            done = done.max(place.end);
        }
    }

    /// Bytes up to the end of the last field; strings and arrays of variable size come after.
    pub fn fixed_size(&self) -> usize {
        self.fields.iter().map(|field| field.offset() + field.size()).max().unwrap_or(0)
    }

    /// Whether [`print`](Self::print) follows the `print fmt`, rather than listing the fields.
    pub fn has_print_format(&self) -> bool {
        self.program.is_some()
    }

    /// Appends the event as its `print fmt` says or, where that cannot be evaluated, as
    /// [`print_fields`](Self::print_fields) does. The output is one line of UTF-8.
    pub fn print(&self, event: &[u8], names: &dyn Names, out: &mut Vec<u8>) {
        let start = out.len();
        let run = |program: &Program| program.run(&self.fields, event, names, out);
        if self.program.as_ref().and_then(run).is_none() {
            out.truncate(start);
            self.print_fields(event, out);
        }
    }

    /// Appends a field's set bits as `0-3,8`. None, with nothing appended, if it is not a mask.
    pub fn print_bit_list(&self, name: &str, event: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let field = self.field(name).filter(|field| field.is_dynamic())?;
        // A mask of any other kind is declared as an array of longs.
        let is_mask = field.type_name().ends_with("cpumask_t")
            || self.print_text.contains(&format!("mask({name})"));
        let bytes = field.bytes(event).filter(|_| is_mask)?;
        print::pointer::bit_list(bytes, usize::MAX, field.layout(), out);
        Some(())
    }

    /// Appends `name=value` for each own field; `?` stands for one that lies outside the event.
    pub fn print_fields(&self, event: &[u8], out: &mut Vec<u8>) {
        print::fields(self.fields(), event, out);
    }
}
