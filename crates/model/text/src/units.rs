//! Sizes and times as users write them, in options and in expressions.

use std::time::Duration;

/// `text` as its number and the letters after it.
fn split_unit(text: &str) -> (&str, &str) {
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    (number.trim(), unit)
}

/// Bytes, from a whole number with B, K, M or G in either case; `KB` and `KiB` are the same as `K`.
/// A bare number counts `bare_unit`s, and without one it is refused.
pub fn parse_size(text: &str, bare_unit: Option<u64>) -> Option<u64> {
    let (number, unit) = split_unit(text);
    let unit = match unit.to_ascii_uppercase().as_str() {
        "" => bare_unit?,
        "B" => 1,
        "K" | "KB" | "KIB" => 1 << 10,
        "M" | "MB" | "MIB" => 1 << 20,
        "G" | "GB" | "GIB" => 1 << 30,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(unit)
}

/// A time such as `1.5ms`, with ns, us, ms, s, m, h or d. Its nanoseconds fit an `i64`.
/// A bare number counts `bare_unit`s, and without one it is refused.
pub fn parse_time(text: &str, bare_unit: Option<Duration>) -> Option<Duration> {
    let (number, unit) = split_unit(text);
    let unit = match unit {
        "" => bare_unit?,
        "ns" => Duration::from_nanos(1),
        "us" | "µs" => Duration::from_micros(1),
        "ms" => Duration::from_millis(1),
        "s" => Duration::from_secs(1),
        "m" => Duration::from_secs(60),
        "h" => Duration::from_secs(60 * 60),
        "d" => Duration::from_secs(24 * 60 * 60),
        _ => return None,
    };
    let value = number.parse::<f64>().ok().filter(|value| *value >= 0.0)?;
    // A float has too few digits for a timestamp's nanoseconds, so the whole part is kept out of it.
    let (whole, fraction) = number.split_at(number.find('.').unwrap_or(number.len()));
    let (whole, rest) = match (whole.parse::<u64>(), format!("0{fraction}").parse::<f64>()) {
        (Ok(whole), Ok(rest)) if !number.contains(['e', 'E']) => (whole, rest),
        _ => (0, value),
    };
    let rest = (rest * unit.as_nanos() as f64).round() as u128;
    let nanoseconds = (u128::from(whole) * unit.as_nanos()).saturating_add(rest);
    i64::try_from(nanoseconds).ok().map(|nanoseconds| Duration::from_nanos(nanoseconds as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_units() {
        assert_eq!(
            ["7", "7b", "2k", "16M", "1GiB"].map(|text| parse_size(text, Some(1))),
            [7, 7, 2048, 16 << 20, 1 << 30].map(Some)
        );
        for bad in ["", "M", "1.5M", "1T", "99999999999999999G"] {
            assert_eq!(parse_size(bad, Some(1)), None, "{bad}");
        }
        assert_eq!([parse_size("2", Some(4096)), parse_size("2", None)], [Some(8192), None]);
    }

    #[test]
    fn times_take_units_and_are_exact() {
        let nanoseconds =
            |text| parse_time(text, Some(Duration::from_millis(1))).map(|time| time.as_nanos());
        assert_eq!(
            ["0.5", ".5", "7 ns", "50us", "1.5e3us", "2s", "1.5m", "1h"].map(nanoseconds),
            [
                500_000,
                500_000,
                7,
                50_000,
                1_500_000,
                2_000_000_000,
                90_000_000_000,
                3_600_000_000_000
            ]
            .map(Some)
        );
        assert_eq!(nanoseconds("1767545218.123456789s"), Some(1_767_545_218_123_456_789));
        for bad in ["", "s", "-1", "5x", "2M", "1.2.3", "inf", "nan", "1e300", "1,5", "999999d"] {
            assert_eq!(nanoseconds(bad), None, "{bad}");
        }
        assert_eq!(parse_time("5", None), None);
    }
}
