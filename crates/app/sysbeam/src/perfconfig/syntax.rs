//! The syntax of perf's configuration files, which is that of git's.

/// `key = value`, with the section's name before the key, in lower case.
#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    pub line: usize,
    pub key: String,
    /// The error says what is wrong with it. A key alone has the value `true`.
    pub value: Result<String, &'static str>,
}

/// Editors on Windows begin a file with a byte order mark, and some write UTF-16.
fn decode(bytes: &[u8]) -> String {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

/// A value without its quotes and its comment. After a backslash it goes on in the next line.
fn value<'a>(
    first: &'a str,
    lines: &mut impl Iterator<Item = (usize, &'a str)>,
) -> Result<String, &'static str> {
    let (mut text, mut is_quoted, mut characters) = (String::new(), false, first.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => break,
            '\\' => match characters.next() {
                Some(escaped) => text.push(escaped),
                None => characters = lines.next().map_or("", |(_, line)| line).chars(),
            },
            _ => text.push(character),
        }
    }
    let text = text.trim();
    let bare = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    if is_quoted { Err("its quote is not closed") } else { Ok(bare.unwrap_or(text).into()) }
}

pub fn entries(bytes: &[u8]) -> Vec<Entry> {
    let text = decode(bytes).replace("\r\n", "\n");
    let mut lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
    let (mut section, mut entries) = (String::new(), Vec::new());
    while let Some((line, mut rest)) = lines.next() {
        if let Some(header) = rest.strip_prefix('[') {
            let (name, after) = header.split_once(']').unwrap_or((header, ""));
            (section, rest) = (name.trim().to_lowercase(), after);
        }
        let (name, rest) = rest.split_at(rest.find(['=', '#', ';']).unwrap_or(rest.len()));
        let name = name.trim().to_lowercase();
        if name.is_empty() {
            continue;
        }
        let value = match rest.strip_prefix('=') {
            Some(first) => value(first, &mut lines),
            None => Ok("true".into()),
        };
        // `perf config` lists settings with their sections, and people paste that.
        let key = if name.starts_with("trace.") || section.is_empty() {
            name
        } else {
            format!("{section}.{name}")
        };
        entries.push(Entry { line, key, value });
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Vec<String> {
        entries(bytes)
            .into_iter()
            .map(|it| format!("{} {}={}", it.line, it.key, it.value.unwrap_or_else(Into::into)))
            .collect()
    }

    #[test]
    fn files_are_read_as_people_type_them() {
        let text = "\u{feff}# mine\r\n[ Trace ] ; why\r\n\tA=1 # one\r\n b \r\nc = \"x;y\" \r\nd = 1,\\\r\n 2\r\n[ui]\ntrace.e='no'\nf = \"x";
        let wanted = [
            "3 trace.a=1",
            "4 trace.b=true",
            "5 trace.c=x;y",
            "6 trace.d=1,2",
            "9 trace.e=no",
            "10 ui.f=its quote is not closed",
        ];
        assert_eq!(read(text.as_bytes()), wanted);
        assert_eq!(
            read(&text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()),
            wanted
        );
    }
}
