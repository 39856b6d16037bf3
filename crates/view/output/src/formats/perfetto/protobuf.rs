//! Writes Protocol Buffers' wire format.

const VARINT: u32 = 0;
const FIXED64: u32 = 1;
const DELIMITED: u32 = 2;

#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    fn tag(&mut self, field: u32, kind: u32) {
        self.varint((field << 3 | kind).into());
    }

    pub fn number(&mut self, field: u32, value: u64) {
        self.tag(field, VARINT);
        self.varint(value);
    }

    pub fn fixed(&mut self, field: u32, value: u64) {
        self.tag(field, FIXED64);
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    /// `text` is UTF-8.
    pub fn text(&mut self, field: u32, text: impl AsRef<[u8]>) {
        self.tag(field, DELIMITED);
        self.varint(text.as_ref().len() as u64);
        self.0.extend_from_slice(text.as_ref());
    }

    /// Begins a message within this one, and returns where it starts.
    pub fn begin(&mut self, field: u32) -> usize {
        self.tag(field, DELIMITED);
        self.0.len()
    }

    /// Puts its length before the message that began at `start`.
    pub fn end(&mut self, start: usize) {
        let end = self.0.len();
        self.varint((end - start) as u64);
        let length_size = self.0.len() - end;
        self.0[start..].rotate_right(length_size);
    }

    pub fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Message)) {
        let start = self.begin(field);
        fill(self);
        self.end(start);
    }
}
