//! Byte order and word size.

/// How the machine that produced the events stores numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The most significant byte comes first.
    pub big_endian: bool,
    /// Bytes in the kernel's `long`: 4 or 8.
    pub long_size: u8,
}

impl Layout {
    /// This machine's layout.
    pub const NATIVE: Layout =
        Layout { big_endian: cfg!(target_endian = "big"), long_size: size_of::<usize>() as u8 };

    /// Reads an unsigned number of at most eight bytes.
    #[inline]
    pub(crate) fn unsigned(self, bytes: &[u8]) -> u64 {
        let shift_in = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        match (self.big_endian, <[u8; 8]>::try_from(bytes)) {
            (false, Ok(word)) => u64::from_le_bytes(word),
            (false, Err(_)) => bytes.iter().rev().fold(0, shift_in),
            (true, _) => bytes.iter().fold(0, shift_in),
        }
    }
}
