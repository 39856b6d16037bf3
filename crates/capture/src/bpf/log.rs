//! Keeps what libbpf says, to be shown only if something fails.

use std::sync::{Mutex, PoisonError};

use libbpf_rs::PrintLevel;

use crate::Error;

/// The end of a verifier's log is where it says what it refused.
const SHOWN_LINES: usize = 15;

static LOG: Mutex<String> = Mutex::new(String::new());

pub fn collect() {
    let keep =
        |_, message: String| LOG.lock().unwrap_or_else(PoisonError::into_inner).push_str(&message);
    libbpf_rs::set_print(Some((PrintLevel::Warn, keep)));
}

/// Names the action that libbpf failed at, and adds the end of its log.
pub trait BpfFailing<T> {
    fn bpf_failing_to(self, action: &'static str) -> Result<T, Error>;
}

impl<T> BpfFailing<T> for libbpf_rs::Result<T> {
    fn bpf_failing_to(self, action: &'static str) -> Result<T, Error> {
        self.map_err(|cause| failure(action, format!("{cause:#}"), &take()))
    }
}

/// What libbpf has said since this was last asked.
pub fn take() -> String {
    std::mem::take(&mut *LOG.lock().unwrap_or_else(PoisonError::into_inner))
}

/// An error with the end of a log.
pub fn failure(action: &'static str, cause: String, log: &str) -> Error {
    let lines: Vec<&str> = log.lines().collect();
    let log = lines[lines.len().saturating_sub(SHOWN_LINES)..]
        .iter()
        .map(|line| format!("  {line}\n"))
        .collect();
    Error::Bpf { action, cause, log }
}
