//! Small pieces of output.

use std::fmt;

use sysbeam_text::harmless;

pub(crate) const NANOS: u64 = 1_000_000_000;

/// Shows text from a recording with its control characters escaped.
pub(crate) struct Escaped<T>(pub T);

impl<T: AsRef<[u8]>> fmt::Display for Escaped<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&harmless(&self.0))
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn joined<T: fmt::Display>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

#[inline]
pub(crate) fn right_aligned(text: &[u8], width: usize, fill: u8, out: &mut Vec<u8>) {
    out.resize(out.len() + width.saturating_sub(text.len()), fill);
    out.extend_from_slice(text);
}

/// `2026-01-02T03:04:05` in UTC, of nanoseconds since the epoch.
pub(crate) fn utc(time: u64) -> String {
    let Ok(it) = tz::UtcDateTime::from_timespec((time / NANOS) as i64, 0) else {
        return "?".into();
    };
    let (hour, minute, second) = (it.hour(), it.minute(), it.second());
    format!(
        "{}-{:02}-{:02}T{hour:02}:{minute:02}:{second:02}",
        it.year(),
        it.month(),
        it.month_day()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_gregorian() {
        assert_eq!(utc(0), "1970-01-01T00:00:00");
        assert_eq!(utc(1_709_251_199 * NANOS), "2024-02-29T23:59:59");
        assert_eq!(utc(1_767_545_218 * NANOS), "2026-01-04T16:46:58");
    }
}
