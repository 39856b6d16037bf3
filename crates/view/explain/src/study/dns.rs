//! As much of a DNS message (RFC 1035, section 4.1) as says which name was asked for, and how that went.

pub const PORT: u16 = 53;
const HEADER_SIZE: usize = 12;
const IS_RESPONSE: u8 = 0x80;
const LONGEST_LABEL: u8 = 63;

/// The name in a query's question. One that is cut ends with `...`.
pub fn question(message: &[u8]) -> Option<Vec<u8>> {
    let (header, mut rest) = message.split_at_checked(HEADER_SIZE)?;
    if header[2] & IS_RESPONSE != 0 {
        return None;
    }
    let mut labels = Vec::new();
    while let Some((&length @ 1..=LONGEST_LABEL, after)) = rest.split_first() {
        let (label, after) = after.split_at(after.len().min(length.into()));
        labels.push(label);
        rest = after;
    }
    let mark: &[u8] = if rest.first() == Some(&0) { b"" } else { b"..." };
    (!labels.is_empty()).then(|| [&labels.join(&b'.'), mark].concat())
}

/// What a response has against its question.
pub fn objection(message: &[u8]) -> Option<&'static str> {
    match message.get(3)? & 15 {
        0 => None,
        2 => Some("answered SERVFAIL"),
        3 => Some("knows no such name"),
        5 => Some("refused to answer"),
        _ => Some("answered with an error"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_question_is_read_as_far_as_it_goes() {
        let query = b"id\x01\0\0\x01\0\0\0\0\0\0\x02db\x04shop\0\0\x01\0\x01";
        assert_eq!(super::question(query).unwrap(), b"db.shop");
        assert_eq!(super::question(&query[..18]).unwrap(), b"db.sh...");
        assert_eq!(super::question(&query[..12]), None);
        assert_eq!(super::objection(b"id\x81\x83"), Some("knows no such name"));
    }
}
