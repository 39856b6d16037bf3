//! One `field:` line, and checked access to its value.

use crate::print::IntType;
use crate::{Array, Layout, Value};

/// Where a field's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Extent {
    Inline,
    /// An array of size zero: all that is left of the event.
    Rest,
    /// The field holds a length and an offset from the event's start.
    DataLoc,
    /// The field holds a length and an offset from its own end.
    RelLoc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Integer,
    Pointer,
    Text,
    Array { element: u8 },
}

/// A field of an event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    name: String,
    type_name: String,
    offset: u16,
    size: u16,
    signed: bool,
    place: Extent,
    shape: Shape,
    layout: Layout,
}

impl Field {
    /// Parses what follows `field:`.
    pub(crate) fn parse(line: &str, layout: Layout) -> Option<Field> {
        let mut parts = line.split(';').map(str::trim);
        let declaration = parts.next()?;
        let (mut offset, mut size, mut signed) = (None::<u16>, None::<u16>, false);
        for (key, number) in parts.filter_map(|part| part.split_once(':')) {
            match key {
                "offset" => offset = number.trim().parse().ok(),
                "size" => size = number.trim().parse().ok(),
                "signed" => signed = number.trim() == "1",
                _ => {}
            }
        }
        let (offset, size) = (offset?, size?);
        let (declaration, length) = match declaration.strip_suffix(']') {
            Some(open) => open.split_once('[').map(|(before, length)| (before, Some(length)))?,
            None => (declaration, None),
        };
        let declaration = declaration.trim_end();
        let type_name = declaration.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        let name = &declaration[type_name.len()..];
        let type_name = type_name.trim();
        let (place, element) = if let Some(rest) = type_name.strip_prefix("__data_loc") {
            (Extent::DataLoc, rest)
        } else if let Some(rest) = type_name.strip_prefix("__rel_loc") {
            (Extent::RelLoc, rest)
        } else {
            (if size == 0 { Extent::Rest } else { Extent::Inline }, type_name)
        };
        let element = element.trim_end_matches("[]").trim();
        let scalar = place == Extent::Inline && length.is_none() && matches!(size, 1 | 2 | 4 | 8);
        let shape = if scalar {
            if element.contains('*') { Shape::Pointer } else { Shape::Integer }
        } else if matches!(element, "char" | "const char") {
            Shape::Text
        } else {
            let count = length.and_then(|length| length.trim().parse().ok());
            let by_count = count.and_then(|count| size.checked_div(count));
            let by_type = IntType::named(element, layout).map(|int| u16::from(int.bits / 8));
            let element = by_count.filter(|size| matches!(size, 1 | 2 | 4 | 8)).or(by_type);
            Shape::Array { element: element.unwrap_or(1) as u8 }
        };
        let located = matches!(place, Extent::DataLoc | Extent::RelLoc);
        if name.is_empty() || (located && !matches!(size, 2 | 4)) {
            return None;
        }
        let (name, type_name) = (name.to_owned(), type_name.to_owned());
        Some(Field { name, type_name, offset, size, signed, place, shape, layout })
    }

    /// The field's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its C type as declared, such as `pid_t`, `char` (of `char comm[16]`) or `__data_loc char[]`.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// Where it begins in the event.
    pub fn offset(&self) -> usize {
        self.offset.into()
    }

    /// Its size in the event's fixed part.
    pub fn size(&self) -> usize {
        self.size.into()
    }

    /// Whether it, or each of its elements, is signed.
    pub fn is_signed(&self) -> bool {
        self.signed
    }

    /// Whether it is one integer or pointer.
    pub fn is_scalar(&self) -> bool {
        matches!(self.shape, Shape::Integer | Shape::Pointer)
    }

    /// Whether it is a string that the event holds.
    pub fn is_text(&self) -> bool {
        self.shape == Shape::Text
    }

    /// Whether it is a `__data_loc` or `__rel_loc` field, whose bytes follow the fixed part.
    pub fn is_dynamic(&self) -> bool {
        matches!(self.place, Extent::DataLoc | Extent::RelLoc)
    }

    pub(crate) fn layout(&self) -> Layout {
        self.layout
    }

    /// Where its bytes are, if that is the same in every event.
    pub(crate) fn fixed_place(&self) -> Option<std::ops::Range<usize>> {
        (self.place == Extent::Inline).then(|| self.offset()..self.offset() + self.size())
    }

    /// All its bytes, or `None` if they lie outside the event.
    #[inline]
    pub fn bytes<'a>(&self, event: &'a [u8]) -> Option<&'a [u8]> {
        let end = self.offset() + self.size();
        let own = event.get(self.offset()..end)?;
        let base = match self.place {
            Extent::Inline => return Some(own),
            Extent::Rest => return event.get(end..),
            Extent::DataLoc => 0,
            Extent::RelLoc => end,
        };
        let location = self.layout.unsigned(own) as usize;
        let rest = event.get(base + (location & 0xffff)..)?;
        // Before Linux 2.6.32 the location had no length.
        if self.size == 2 { Some(rest) } else { rest.get(..location >> 16) }
    }

    /// Shortens a dynamic field of one of this machine's events.
    pub(crate) fn shorten(&self, event: &mut [u8], most: u64) {
        if let Some(own) = event.get_mut(self.offset()..).and_then(<[u8]>::first_chunk_mut)
            && self.size == 4
        {
            let location = u32::from_ne_bytes(*own);
            let length = most.min((location >> 16).into()) as u32;
            *own = (length << 16 | location & 0xffff).to_ne_bytes();
        }
    }

    /// Its value, or `None` if it lies outside the event.
    #[inline]
    pub fn value<'a>(&self, event: &'a [u8]) -> Option<Value<'a>> {
        let bytes = self.bytes(event)?;
        Some(match self.shape {
            Shape::Pointer => Value::Pointer(self.layout.unsigned(bytes)),
            Shape::Integer => Value::integer(bytes, self.signed, self.layout),
            Shape::Text => Value::Text(until_nul(bytes)),
            Shape::Array { element } => {
                Value::Array(Array::new(bytes, element, self.signed, self.layout))
            }
        })
    }

    /// Bytes in the scalar, or in each element.
    pub(crate) fn element_size(&self) -> usize {
        match self.shape {
            Shape::Integer | Shape::Pointer => self.size(),
            Shape::Text => 1,
            Shape::Array { element } => element.into(),
        }
    }
}

pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}
