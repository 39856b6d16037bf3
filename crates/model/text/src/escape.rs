//! Escapes text from outside, so that it can neither break a line nor drive the terminal.
//!
//! [`escape`] makes any bytes into ASCII without loss, as in a C string. [`escape_controls`] is
//! for names and messages, which have no quotes around them and keep their letters.

use crate::{HEX_DIGITS, Put};

/// How bytes that are not printable ASCII are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Escapes {
    /// `\n`, `\33`
    #[default]
    Octal,
    /// `\n`, `\x1b`
    Hex,
    /// Every byte as `\x1b` if any is not text.
    HexIfBinary,
    /// Every byte as `\x1b`.
    AllHex,
}

/// Whether it is all printable ASCII that no style escapes, as nearly all text is.
#[inline]
pub fn is_plain(bytes: &[u8]) -> bool {
    let is_plain = |byte: u8| {
        (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\') & (byte | 2 != b'>')
    };
    // Without an early end, a whole piece is tested at once.
    let all = |piece: &[u8]| piece.iter().fold(true, |all, &byte| all & is_plain(byte));
    match bytes.last_chunk::<8>() {
        Some(last) => bytes.as_chunks::<8>().0.iter().fold(all(last), |is, piece| is & all(piece)),
        None => bytes.iter().all(|&byte| is_plain(byte)),
    }
}

fn is_text(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\t'..=b'\r')
}

fn put_hex(out: &mut Vec<u8>, byte: u8) {
    out.extend_from_slice(&[
        b'\\',
        b'x',
        HEX_DIGITS[usize::from(byte >> 4)],
        HEX_DIGITS[usize::from(byte & 15)],
    ]);
}

/// As few digits as cannot be confused with what follows.
fn put_octal(out: &mut Vec<u8>, byte: u8, next: Option<&u8>) {
    let is_full = byte >= 64 || matches!(next, Some(b'0'..=b'7'));
    let [high, middle, low] = [byte >> 6, byte >> 3 & 7, byte & 7].map(|digit| b'0' + digit);
    match byte {
        _ if is_full => out.extend_from_slice(&[b'\\', high, middle, low]),
        8.. => out.extend_from_slice(&[b'\\', middle, low]),
        _ => out.extend_from_slice(&[b'\\', low]),
    }
}

/// Appends `bytes` escaped. Those in `special` are escaped by number although they are printable.
#[inline]
pub fn escape(out: &mut Vec<u8>, bytes: &[u8], escapes: Escapes, special: &[u8]) {
    let has_usual_specials = special.iter().all(|byte| matches!(byte, b'<' | b'>'));
    if escapes != Escapes::AllHex && has_usual_specials && is_plain(bytes) {
        out.put_short(bytes);
    } else {
        escape_each(out, bytes, escapes, special);
    }
}

fn escape_each(out: &mut Vec<u8>, bytes: &[u8], escapes: Escapes, special: &[u8]) {
    if escapes == Escapes::AllHex
        || escapes == Escapes::HexIfBinary && !bytes.iter().copied().all(is_text)
    {
        return bytes.iter().for_each(|&byte| put_hex(out, byte));
    }
    for (index, &byte) in bytes.iter().enumerate() {
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b' '..=b'~' if special.iter().all(|&other| other != byte) => out.push(byte),
            b'\t'..=b'\r' => out.extend_from_slice(&[b'\\', b"tnvfr"[usize::from(byte - b'\t')]]),
            _ if escapes == Escapes::Hex => put_hex(out, byte),
            _ => put_octal(out, byte, bytes.get(index + 1)),
        }
    }
}

/// Bytes from outside, made safe for a message or a table.
pub fn printable(bytes: &[u8]) -> String {
    let mut out = Vec::with_capacity(bytes.len());
    escape(&mut out, bytes, Escapes::Octal, &[]);
    out.into_iter().map(char::from).collect()
}

/// Whether it is a control character, ends a line, or turns the direction of the text after it.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Appends text with its control characters and invalid UTF-8 as `\n`, `\t` or `\x1b`.
pub fn escape_controls(text: &[u8], out: &mut Vec<u8>) {
    if text.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        return out.put_short(text);
    }
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            let mut buffer = [0; 4];
            let bytes = character.encode_utf8(&mut buffer).as_bytes();
            if is_unsafe(character) {
                out.extend(bytes.escape_ascii());
            } else {
                out.extend_from_slice(bytes);
            }
        }
        out.extend(chunk.invalid().escape_ascii());
    }
}

/// What [`escape_controls`] appends.
pub fn harmless(text: impl AsRef<[u8]>) -> String {
    let mut out = Vec::new();
    escape_controls(text.as_ref(), &mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// Like [`harmless`] for a message of several lines, which keeps its line feeds and tabs.
pub fn harmless_lines(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(harmless).collect::<Vec<_>>().join("\t");
    text.replace("\r\n", "\n").split('\n').map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_bytes_and_invalid_text_are_escaped() {
        assert_eq!(printable(b"bad\xff\xfe\n\"\x1b[0m"), r#"bad\377\376\n\"\33[0m"#);
        assert_eq!(printable(b"a\0b\x000\x008\\"), r"a\0b\0000\08\\");
    }

    #[test]
    fn names_keep_their_letters_and_messages_their_lines() {
        let name = ["é\"\n\x1b\u{9b}\u{202e}".as_bytes(), b"\xff"].concat();
        assert_eq!(harmless(name), r#"é"\n\x1b\xc2\x9b\xe2\x80\xae\xff"#);
        assert_eq!(harmless_lines("a\tb\r\n\x1b\r!\n"), "a\tb\n\\x1b\\r!\n");
    }

    #[test]
    fn a_byte_to_escape_is_found_at_any_place() {
        for (length, at) in (1..20).flat_map(|length| (0..length).map(move |at| (length, at))) {
            for byte in 0..=255 {
                let mut text = vec![b'a'; length];
                text[at] = byte;
                let is_printable = (b' '..=b'~').contains(&byte) && !b"\"\\<>".contains(&byte);
                assert_eq!(is_plain(&text), is_printable, "{text:?}");
            }
        }
    }

    #[test]
    fn no_byte_comes_out_unprintable() {
        let all: Vec<u8> = (0..=255).collect();
        for escapes in [Escapes::Octal, Escapes::Hex, Escapes::HexIfBinary, Escapes::AllHex] {
            let mut out = Vec::new();
            escape(&mut out, &all, escapes, b"<>");
            assert!(out.iter().all(|byte| (b' '..=b'~').contains(byte) && !b"<>".contains(byte)));
        }
    }
}
