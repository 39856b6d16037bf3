//! Writes any bytes as valid JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::buffer::{HEX_DIGITS, Put};

/// Appends a JSON string. Every control character is escaped, so that it cannot drive a terminal.
pub fn put_string(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\');
    if text.bytes().fold(true, |all, byte| all & is_plain(byte)) {
        out.put(text);
    } else {
        for character in text.chars() {
            match character {
                '"' | '\\' => out.extend_from_slice(&[b'\\', character as u8]),
                '\n' => out.put("\\n"),
                '\t' => out.put("\\t"),
                '\r' => out.put("\\r"),
                // Some readers also split lines at the two Unicode separators.
                _ if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') => {
                    let digit = |shift: u32| HEX_DIGITS[(character as usize >> shift) & 15];
                    out.extend_from_slice(&[b'\\', b'u', digit(12), digit(8), digit(4), digit(0)]);
                }
                _ => out.put(character.encode_utf8(&mut [0; 4])),
            }
        }
    }
    out.push(b'"');
}

/// Appends a string if the bytes are whole and valid UTF-8, and otherwise an object.
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8], is_cut: bool) {
    if !is_cut && crate::escape::is_plain(bytes) {
        out.push(b'"');
        out.put_short(bytes);
        return out.push(b'"');
    }
    match str::from_utf8(bytes) {
        Ok(text) if !is_cut => return put_string(out, text),
        Ok(text) => {
            out.put("{\"text\":");
            put_string(out, text);
        }
        Err(_) => {
            out.put("{\"base64\":\"");
            let start = out.len();
            out.resize(start + bytes.len().div_ceil(3) * 4, 0);
            let _ = STANDARD.encode_slice(bytes, &mut out[start..]);
            out.push(b'"');
        }
    }
    out.put(if is_cut { ",\"truncated\":true}" } else { "}" });
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn parsed(bytes: &[u8], is_cut: bool) -> Value {
        let mut out = Vec::new();
        super::put_bytes(&mut out, bytes, is_cut);
        assert!(!str::from_utf8(&out).unwrap().contains(char::is_control));
        serde_json::from_slice(&out).unwrap()
    }

    #[test]
    fn bytes_are_a_string_only_when_whole_and_valid() {
        let text = "a\0\x1b\x7f\u{9b}\"\\é\u{2028}😀\n";
        assert_eq!(parsed(text.as_bytes(), false), json!(text));
        assert_eq!(parsed(b"abc", true), json!({"text": "abc", "truncated": true}));
        assert_eq!(parsed(b"\xff\xfe", false), json!({"base64": "//4="}));
        assert_eq!(parsed(b"caf\xc3", true), json!({"base64": "Y2Fmww==", "truncated": true}));
    }
}
