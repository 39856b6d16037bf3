//! Running sysbeam and the programs that it traces.

#![allow(dead_code, unused_imports)]

mod guest;
mod programs;
mod run;
mod together;
mod trace;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use guest::Guest;
pub use programs::{compile, program};
pub use run::{Ran, Run, Running, SYSBEAM, command, sysbeam};
pub use together::trace_together;
pub use trace::Trace;

/// How long anything may take before a test calls it a hang. Tests share a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Runs what follows it as a user without any privilege.
pub const NOBODY: [&str; 4] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..").join(path)
}

/// Waits for a condition, so that no test depends on how fast the machine is.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether some line of `text` matches a regular expression.
pub fn has_line(text: &str, pattern: &str) -> bool {
    let regex = regex_lite::Regex::new(pattern).unwrap();
    text.lines().any(|line| regex.is_match(line))
}

/// Asserts that lines of `text` match these regular expressions, in this order.
#[track_caller]
pub fn assert_lines(text: &str, patterns: &[&str]) {
    let mut lines = text.lines();
    for pattern in patterns {
        let regex = regex_lite::Regex::new(pattern).unwrap();
        assert!(
            lines.any(|line| regex.is_match(line)),
            "no line, in its turn, matches {pattern} in:\n{text}"
        );
    }
}

/// strace 7.2, which `./dev test` names in `SYSBEAM_STRACE7` where it can be had. CI must have it.
pub fn strace7() -> Option<PathBuf> {
    let path = std::env::var_os("SYSBEAM_STRACE7").map(PathBuf::from);
    assert!(
        path.is_some() || std::env::var_os("CI").is_none(),
        "CI needs strace 7.2 in SYSBEAM_STRACE7"
    );
    if path.is_none() {
        eprintln!("not compared with strace 7.2: SYSBEAM_STRACE7 is not set");
    }
    path
}
