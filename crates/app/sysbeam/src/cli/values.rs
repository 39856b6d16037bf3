//! Parsers for the values of options.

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
    let digits = text.trim_end_matches(char::is_alphabetic);
    let shift = match text[digits.len()..].to_ascii_uppercase().as_str() {
        "" | "B" => Some(0),
        "K" | "KB" | "KIB" => Some(10),
        "M" | "MB" | "MIB" => Some(20),
        "G" | "GB" | "GIB" => Some(30),
        _ => None,
    };
    let bytes = digits
        .parse::<u64>()
        .ok()
        .zip(shift)
        .and_then(|(number, shift)| number.checked_mul(1 << shift));
    bytes.ok_or_else(|| "give a whole number, with K, M or G after it if need be".into())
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

    #[test]
    fn sizes_take_units() {
        assert_eq!(
            ["7", "7b", "2k", "16M", "1GiB"].map(size),
            [7, 7, 2048, 16 << 20, 1 << 30].map(Ok)
        );
        for bad in ["", "M", "1.5M", "1T", "99999999999999999G"] {
            assert!(size(bad).is_err(), "{bad}");
        }
    }
}
