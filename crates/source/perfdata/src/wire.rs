//! Checked reading in either byte order, and the encodings that features share.

/// Reads from the front of a slice. `None` means that the data ends too soon.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a> {
    pub rest: &'a [u8],
    pub big_endian: bool,
}

macro_rules! integers {
    ($($int:ident)*) => {$(
        impl Cursor<'_> {
            #[inline]
            pub fn $int(&mut self) -> Option<$int> {
                let (bytes, rest) = self.rest.split_first_chunk()?;
                self.rest = rest;
                Some(if self.big_endian { $int::from_be_bytes(*bytes) } else { $int::from_le_bytes(*bytes) })
            }
        }

        impl Wire for $int {
            fn get(cursor: &mut Cursor<'_>) -> Option<Self> {
                cursor.$int()
            }

            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}
integers!(u8 u16 u32 u64);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(rest: &'a [u8], big_endian: bool) -> Self {
        Cursor { rest, big_endian }
    }

    #[inline]
    pub fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.rest.split_off(..usize::try_from(count).ok()?)
    }

    /// Bytes that follow their `u32` length.
    #[inline]
    pub fn sized(&mut self) -> Option<&'a [u8]> {
        self.u32().and_then(|size| self.bytes(size.into()))
    }

    /// Bytes up to a NUL, which is taken too.
    pub fn terminated(&mut self) -> Option<&'a [u8]> {
        let text = until_nul(self.rest);
        self.bytes(text.len() as u64 + 1).map(|_| text)
    }

    pub fn get<T: Wire>(&mut self) -> Option<T> {
        T::get(self)
    }

    /// `count` values. Memory grows with the values found, not with the count.
    pub fn many<T: Wire>(&mut self, count: u64) -> Option<Vec<T>> {
        (0..count).map(|_| self.get()).collect()
    }
}

pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())]
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(until_nul(bytes)).into_owned()
}

/// Appends text and NULs, at least one, up to a multiple of 8 bytes.
pub(crate) fn put_padded(text: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(text);
    out.extend_from_slice(&[0; 8][text.len() % 8..]);
}

/// A value of at least one byte that is read in either order and written little-endian.
pub(crate) trait Wire: Sized {
    fn get(cursor: &mut Cursor<'_>) -> Option<Self>;
    fn put(&self, out: &mut Vec<u8>);
}

impl Wire for String {
    fn get(cursor: &mut Cursor<'_>) -> Option<Self> {
        cursor.sized().map(text)
    }

    fn put(&self, out: &mut Vec<u8>) {
        // Perf finds the end of some features by assuming this padding.
        let size = (self.len() + 1).next_multiple_of(64);
        (size as u32).put(out);
        out.extend(self.bytes().chain(std::iter::repeat(0)).take(size));
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn get(cursor: &mut Cursor<'_>) -> Option<Self> {
        cursor.u32().and_then(|count| cursor.many(count.into()))
    }

    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.put(out));
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn get(cursor: &mut Cursor<'_>) -> Option<Self> {
        Some((cursor.get()?, cursor.get()?))
    }

    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }
}

/// Declares structures that are stored as their fields, in order.
macro_rules! wire_structs {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl $crate::wire::Wire for $name {
            fn get(cursor: &mut $crate::wire::Cursor<'_>) -> Option<Self> {
                Some($name { $($field: cursor.get()?,)* })
            }

            fn put(&self, out: &mut Vec<u8>) {
                $($crate::wire::Wire::put(&self.$field, out);)*
            }
        }
    )*};
}
pub(crate) use wire_structs;
