//! Collects what libbpf has to say, which is often the only account of a failure.

use std::cell::RefCell;

use libbpf_rs::{PrintLevel, set_print};
use sysbeam_text::{Result, error};

thread_local! {
    static SAID: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs `work`, and adds libbpf's warnings to its error.
pub fn explained<T, E: Into<sysbeam_text::Error>>(
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let collect = |_, text: String| SAID.with_borrow_mut(|said| said.push_str(&text));
    let before = set_print(Some((PrintLevel::Warn, collect)));
    let result = work();
    set_print(before);
    let said = sysbeam_text::harmless_lines(SAID.take().trim_end());
    result.map_err(|error| match error.into() {
        error if said.is_empty() => error,
        error => error!("{error}\n{said}"),
    })
}
