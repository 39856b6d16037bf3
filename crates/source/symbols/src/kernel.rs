//! The kernel's symbols, from text in the form of `/proc/kallsyms`.

use std::ops::Range;
use std::{fs, io};

use crate::Symbol;

/// The kernel's functions, with those of its modules and BPF programs.
#[derive(Default)]
pub struct KernelSymbols {
    text: String,
    /// Each symbol's address and its line from the type letter on, by address.
    lines: Vec<(u64, Range<usize>)>,
}

impl KernelSymbols {
    /// What perf calls the kernel's own image.
    pub const IMAGE: &str = "[kernel.kallsyms]";

    /// kallsyms has no sizes. An address further than this from a symbol is not in it.
    const LARGEST_FUNCTION: u64 = 256 << 10;

    /// Reads the running kernel's symbols. They are empty where it hides its addresses.
    pub fn running() -> io::Result<Self> {
        fs::read_to_string("/proc/kallsyms").map(Self::parse)
    }

    /// Takes the text of a kallsyms file, and skips the lines that make no sense.
    pub fn parse(text: String) -> Self {
        let mut lines = Vec::new();
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            if let Some((digits, _)) = line.split_once(' ')
                && let Ok(address @ 1..) = u64::from_str_radix(digits, 16)
            {
                lines.push((address, start + digits.len() + 1..start + line.len()));
            }
            start += line.len();
        }
        lines.sort_by_key(|(address, _)| *address);
        Self { text, lines }
    }

    /// Every function's name, address and module in brackets, in the file's order. They are
    /// listed even where the kernel hides its addresses, which are then 0.
    pub fn functions(&self) -> impl Iterator<Item = (&str, u64, Option<&str>)> {
        self.text.lines().filter_map(|line| {
            let (digits, rest) = line.split_once(' ')?;
            let (name, module) = function_in(rest)?;
            Some((name, u64::from_str_radix(digits, 16).ok()?, module))
        })
    }

    /// Whether there are no symbols at all.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// The address of a symbol, such as `_text`, by which to tell how a recording was relocated.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        let named = |line: &Range<usize>| self.text[line.clone()].split_whitespace().nth(1);
        self.lines.iter().find(|(_, line)| named(line) == Some(name)).map(|(address, _)| *address)
    }

    /// The function at an address, and its module in brackets or else [`Self::IMAGE`].
    pub fn find(&self, address: u64) -> Option<(Symbol<'_>, &str)> {
        let index = self.lines.partition_point(|(start, _)| *start <= address).checked_sub(1)?;
        let (start, line) = &self.lines[index];
        let (name, module) = function_in(&self.text[line.clone()])?;
        let offset = address - start;
        (offset < Self::LARGEST_FUNCTION)
            .then(|| (Symbol { name, offset }, module.unwrap_or(Self::IMAGE)))
    }
}

/// The name and the module in a line from its type letter on, if it is that of a function.
fn function_in(line: &str) -> Option<(&str, Option<&str>)> {
    let mut words = line.split_ascii_whitespace();
    let (kind, name) = (words.next()?, words.next()?);
    let is_code = matches!(kind, "t" | "T" | "w" | "W") && !name.ends_with("etext");
    is_code.then(|| (name, words.next()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_functions_and_their_modules() {
        let symbols = KernelSymbols::parse(
            "ffffffffc0001000 t ext4_sync\t[ext4]\nffffffff81000000 T _text\njunk\n\
             ffffffff81000100 T schedule\nffffffff81000200 T _etext\nffffffff82000000 D jiffies"
                .into(),
        );
        let find = |address| symbols.find(address).map(|(s, module)| (s.name, s.offset, module));
        assert_eq!(find(0xffffffff81000110), Some(("schedule", 16, "[kernel.kallsyms]")));
        assert_eq!(find(0xffffffffc0001001), Some(("ext4_sync", 1, "[ext4]")));
        for outside in [0x1000, 0xffffffff81000201, 0xffffffff82000000, 0xffffffffd0000000] {
            assert_eq!(find(outside), None);
        }
        assert_eq!(symbols.address_of("_text"), Some(0xffffffff81000000));
    }

    #[test]
    fn hidden_addresses_give_no_symbols() {
        let symbols = KernelSymbols::parse("0000000000000000 T _text\n".into());
        assert!(symbols.is_empty());
        assert_eq!(Vec::from_iter(symbols.functions()), [("_text", 0, None)]);
    }
}
