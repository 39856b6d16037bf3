//! What the fuzzer and the seeded tests both run: functions that take any bytes, and panic at a fault.

mod calls;
mod expression;
mod format;
mod perfdata;
mod random;
mod records;
mod section;
mod selector;
mod sinks;

pub use random::Random;

#[derive(Clone, Copy)]
pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Inputs to start from. Add one for each fault that is found.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 7] = [
    Target { name: "calls", run: calls::run, seeds: calls::seeds },
    Target { name: "records", run: records::run, seeds: records::seeds },
    Target { name: "expression", run: expression::run, seeds: expression::seeds },
    Target { name: "selector", run: selector::run, seeds: selector::seeds },
    Target { name: "section", run: section::run, seeds: section::seeds },
    Target { name: "format", run: format::run, seeds: format::seeds },
    Target { name: "perfdata", run: perfdata::run, seeds: perfdata::seeds },
];

impl Target {
    pub fn named(name: &str) -> Option<&'static Target> {
        TARGETS.iter().find(|target| target.name == name)
    }
}

fn texts(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_bytes().into()).collect()
}

/// Asserts that it is text, and can neither break a line nor drive a terminal.
#[track_caller]
fn assert_one_line(line: &[u8]) {
    let is_harmless = str::from_utf8(line).is_ok_and(|text| !text.contains(char::is_control));
    assert!(is_harmless, "{}", line.escape_ascii());
}

/// Asserts that a message has its cause, what was typed, and carets under that.
#[track_caller]
fn assert_points(mistake: &sysbeam_text::Mistake) {
    let message = mistake.to_string();
    let [cause, typed, carets] = message.split('\n').collect::<Vec<_>>()[..] else {
        panic!("{message:?}")
    };
    [cause, typed].iter().for_each(|line| assert_one_line(line.as_bytes()));
    assert!(carets.ends_with('^') && carets.len() <= typed.chars().count() + 1, "{message}");
}
