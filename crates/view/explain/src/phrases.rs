//! Numbers and names as the report words them.

use sysbeam_abi::names;
use sysbeam_decode::{Descriptor, Ending, Invocation, Task};
use sysbeam_text::harmless;

pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1000 * MILLISECOND;

/// `name/tid`, as in a trace.
pub fn who(task: &Task) -> String {
    format!("{}/{}", harmless(task.name()), task.tid)
}

pub fn label(descriptor: &Descriptor) -> String {
    let mut label = Vec::new();
    descriptor.write_label(&mut label);
    harmless(label)
}

pub fn time(nanoseconds: u64) -> String {
    let milliseconds = nanoseconds as f64 / MILLISECOND as f64;
    match milliseconds {
        ..9.95 => format!("{milliseconds:.1} ms"),
        ..999.5 => format!("{milliseconds:.0} ms"),
        ..600_000.0 => format!("{:.1} s", milliseconds / 1000.0),
        _ => format!("{} min", number(nanoseconds / (60 * SECOND))),
    }
}

/// With commas between the thousands.
pub fn number(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1000), number % 1000),
    }
}

pub fn count(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{} {noun}{}s", number(count), if noun.ends_with('s') { "e" } else { "" }),
    }
}

/// `a, b and c`, or `a, b and 7 more`.
pub fn list(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items = Vec::from_iter(items);
    if items.len() > most + 1 {
        let more = items.drain(most..).len();
        items.push(format!("{} more", number(more as u64)));
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

pub fn shortened(mut text: String, most: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(most) {
        text.replace_range(end.., "...");
    }
    text
}

pub fn error_name(error: i32) -> String {
    names::errno(error as u32).map_or_else(|| format!("error {error}"), |it| it.name.into())
}

pub fn error_message(error: i32) -> String {
    let known = names::errno(error as u32).filter(|it| !it.message.is_empty());
    known.map_or_else(|| error_name(error), |it| it.message.into())
}

pub fn signal(number: u32) -> String {
    names::signal(number.into()).map_or_else(|| format!("signal {number}"), |it| it.full.into())
}

pub fn ending(ending: Ending) -> String {
    match ending {
        Ending::Exited(code) => format!("exited with {code}"),
        Ending::Killed { signal: number, .. } => format!("was killed by {}", signal(number)),
    }
}

/// The cause that `--why` has found for a call.
pub fn cause(call: &Invocation) -> Option<String> {
    let cause = call.why().cause()?;
    Some(format!("{}{}", if cause.is_certain { "" } else { "probably " }, harmless(cause.text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([40_000, 9_960_000, 999_600_000].map(time), ["0.0 ms", "10 ms", "1.0 s"]);
        assert_eq!(
            [count(1, "call"), count(1_002_003, "process")],
            ["1 call", "1,002,003 processes"]
        );
        let letters = |count| list(('a'..).take(count).map(String::from), 2);
        assert_eq!([1, 3, 4].map(letters), ["a", "a, b and c", "a, b and 2 more"]);
    }
}
