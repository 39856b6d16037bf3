//! The values of fields, borrowed from the event.

use crate::Layout;

/// The value of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// A signed integer.
    Signed(i64),
    /// An unsigned integer.
    Unsigned(u64),
    /// An address.
    Pointer(u64),
    /// A `char` array up to its first NUL: any bytes.
    Text(&'a [u8]),
    /// Any other array; an embedded structure is an array of bytes.
    Array(Array<'a>),
}

impl Value<'_> {
    #[inline]
    pub(crate) fn integer(bytes: &[u8], signed: bool, layout: Layout) -> Value<'static> {
        let number = layout.unsigned(bytes);
        let unused = 64 - 8 * bytes.len() as u32;
        if signed {
            Value::Signed((number << unused) as i64 >> unused)
        } else {
            Value::Unsigned(number)
        }
    }

    /// The bits of a scalar, sign-extended.
    #[inline]
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Value::Signed(number) => Some(number as u64),
            Value::Unsigned(number) | Value::Pointer(number) => Some(number),
            Value::Text(_) | Value::Array(_) => None,
        }
    }
}

/// An array of integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Array<'a> {
    bytes: &'a [u8],
    element: u8,
    signed: bool,
    layout: Layout,
}

impl<'a> Array<'a> {
    pub(crate) fn new(bytes: &'a [u8], element: u8, signed: bool, layout: Layout) -> Self {
        Array { bytes, element, signed, layout }
    }

    /// Its bytes, in the writer's order.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Bytes in each element: 1, 2, 4 or 8.
    pub fn element_size(&self) -> usize {
        self.element.into()
    }

    /// Its elements, each [`Value::Signed`] or [`Value::Unsigned`].
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'static>> + use<'a> {
        let Array { bytes, signed, layout, .. } = *self;
        bytes.chunks_exact(self.element_size()).map(move |one| Value::integer(one, signed, layout))
    }
}
