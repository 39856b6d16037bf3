//! The pieces of captured data that follow a record's fixed part.

use zerocopy::FromBytes;

use crate::layout::Payload;

/// Yields each payload's head and body. It stops at one that does not fit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Payloads<'a>(pub &'a [u8]);

impl<'a> Payloads<'a> {
    /// The body of the first payload of this kind.
    pub fn body_of(mut self, kind: u16) -> Option<&'a [u8]> {
        self.find(|(head, _)| head.kind == kind).map(|(_, body)| body)
    }
}

impl<'a> Iterator for Payloads<'a> {
    type Item = (Payload, &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (head, rest) = Payload::read_from_prefix(self.0).ok()?;
        let body = rest.get(..head.size as usize)?;
        self.0 = rest.get(body.len().next_multiple_of(8)..).unwrap_or_default();
        Some((head, body))
    }
}
