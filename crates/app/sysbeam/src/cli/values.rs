//! Parsers for the values of options.

use std::time::Duration;

use sysbeam_text::{parse_size, parse_time};

/// The entries of a list that is separated by commas or white space.
pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(|character: char| character == ',' || character.is_whitespace())
        .filter(|entry| !entry.is_empty())
}

/// Process or thread ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ids(pub Vec<u32>);

pub fn ids(list: &str) -> Result<Ids, String> {
    let id = |entry: &str| {
        let id = entry.parse::<i32>().ok().filter(|&id| id > 0).map(|id| id as u32);
        id.ok_or_else(|| {
            if entry.starts_with(|first: char| first.is_alphabetic() || "/.".contains(first)) {
                return format!("'{entry}' is not an id; --exe {entry} follows a program, and \"$(pidof {entry})\" gives its ids");
            }
            format!(
                "'{entry}' is not an id; give positive numbers, such as 12,34 or \"$(pidof nginx)\""
            )
        })
    };
    match entries(list).map(id).collect::<Result<Vec<u32>, String>>()? {
        ids if ids.is_empty() => {
            Err("the list is empty; if it came from pidof or pgrep, no such process is running"
                .into())
        }
        ids => Ok(Ids(ids)),
    }
}

/// A number of bytes, with B, K, M or G if it likes.
pub fn size(text: &str) -> Result<u64, String> {
    parse_size(text, Some(1))
        .ok_or_else(|| "give a whole number, with K, M or G after it if need be".into())
}

/// A time; a bare number is milliseconds.
pub fn milliseconds(text: &str) -> Result<Duration, &'static str> {
    parse_time(text, Some(Duration::from_millis(1)))
        .ok_or("give milliseconds, such as 0.5, or a time with ns, us, ms or s")
}

/// Nanoseconds, from a time; a bare number is microseconds.
pub fn microseconds(text: &str) -> Result<u64, String> {
    let time = parse_time(text, Some(Duration::from_micros(1)));
    time.map(|time| time.as_nanos() as u64)
        .ok_or_else(|| "give microseconds, or a number with s, ms, us or ns".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_take_commas_and_white_space() {
        assert_eq!(ids("1,2 3\n4"), Ok(Ids(vec![1, 2, 3, 4])));
        for bad in ["", "0", "-1", "nginx", "4294967295"] {
            assert!(ids(bad).is_err(), "{bad}");
        }
    }
}
