//! Takes sysbeam's own JSON apart without copying it, and keeps the members' order.

use std::borrow::Cow;

use tz::UtcDateTime;

/// The texts between the commas of an array or an object, which has no white space.
pub fn items(value: &str) -> impl Iterator<Item = &str> {
    let mut rest = value.get(1..value.len().saturating_sub(1)).unwrap_or_default();
    std::iter::from_fn(move || {
        let (mut depth, mut in_string, mut is_escaped) = (0, false, false);
        let end = rest.bytes().position(|byte| {
            match byte {
                _ if is_escaped => is_escaped = false,
                b'\\' => is_escaped = true,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => return byte == b',' && depth == 0,
            }
            false
        });
        let item;
        (item, rest) = end.map_or((rest, ""), |end| (&rest[..end], &rest[end + 1..]));
        Some(item).filter(|item| !item.is_empty())
    })
}

/// An object's keys, which are identifiers or numbers, and their values.
pub fn members(object: &str) -> impl Iterator<Item = (&str, &str)> {
    items(object).filter_map(|member| member.strip_prefix('"')?.split_once("\":"))
}

/// The text of a value that is a string.
pub fn string(value: &str) -> Option<Cow<'_, str>> {
    let inner = value.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') {
        serde_json::from_str::<String>(value).ok().map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(inner))
    }
}

/// One line's members, without those that are null.
pub struct Line<'a>(pub Vec<(&'a str, &'a str)>);

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Line<'a> {
        let mut all = Vec::with_capacity(16);
        all.extend(members(text).filter(|(_, value)| *value != "null"));
        Line(all)
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|member| member.0 == key).map(|member| member.1)
    }

    pub fn kind(&self) -> &'a str {
        self.get("type").unwrap_or_default().trim_matches('"')
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.parse().ok()
    }

    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        string(self.get(key)?)
    }

    /// What the first line or a step says of the clock: at which `time_ns` it is how many
    /// nanoseconds since the epoch.
    pub fn clock_setting(&self) -> Option<(u64, i64)> {
        let elapsed = match self.kind() {
            "start" => 0,
            "clock" => self.number("time_ns")?,
            _ => return None,
        };
        let text = self.text("time")?;
        let mut parts = text.split(['-', 'T', ':', '.', 'Z']).map(str::parse::<u32>);
        let mut next = || parts.next()?.ok();
        let (year, month, day) = (next()? as i32, next()? as u8, next()? as u8);
        let (hour, minute, second) = (next()? as u8, next()? as u8, next()? as u8);
        let time = UtcDateTime::new(year, month, day, hour, minute, second, next()?).ok()?;
        Some((elapsed, time.total_nanoseconds().try_into().ok()?))
    }
}
