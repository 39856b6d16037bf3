//! What a thread sends ahead of a record that would be too large.

/// The bytes that came ahead, and the number of the call that they belong to.
#[derive(Default)]
pub struct Fragments {
    bytes: Vec<u8>,
    sequence: u32,
}

impl Fragments {
    /// Those of another call are dropped: its record was lost.
    pub fn add(&mut self, sequence: u32, bytes: &[u8]) {
        if std::mem::replace(&mut self.sequence, sequence) != sequence {
            self.bytes.clear();
        }
        self.bytes.extend_from_slice(bytes);
    }

    /// What was sent ahead for this call. Nothing is left.
    pub fn take(&mut self, sequence: u32) -> Vec<u8> {
        let bytes = self.take_any();
        if self.sequence == sequence { bytes } else { Vec::new() }
    }

    pub fn take_any(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }
}
