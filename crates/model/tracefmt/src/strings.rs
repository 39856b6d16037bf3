//! tracefs's `printk_formats`: the kernel's constant strings that tracepoints point to.

/// Each string of that file, with its address. A final newline is no part of a field's value.
pub fn constant_strings(list: &str) -> impl Iterator<Item = (u64, String)> {
    list.lines().filter_map(|line| {
        let (address, text) = line.strip_prefix("0x")?.split_once(" : \"")?;
        let text = text.strip_suffix('"')?;
        let text = text.strip_suffix("\\n").unwrap_or(text);
        Some((u64::from_str_radix(address, 16).ok()?, text.into()))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn lines_that_make_no_sense_are_skipped() {
        let list = "0x10 : \"Start RCU core\"\njunk\n0x2f : \"done\\n\"\n0x30 : \"cut";
        let strings: Vec<_> = super::constant_strings(list).collect();
        assert_eq!(strings, [(0x10, "Start RCU core".into()), (0x2f, "done".into())]);
    }
}
