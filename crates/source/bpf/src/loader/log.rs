//! Keeps what libbpf says, to be shown only if something fails.

use std::sync::{Mutex, PoisonError};

use libbpf_rs::PrintLevel;
use sysbeam_perfevent::access;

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

/// A verifier's log, up to the line in which it says what it refused. Figures on its work follow
/// that line, and in newer kernels a long explanation before those. None if it has no such end.
pub fn up_to_verdict(log: &str) -> Option<&str> {
    let (before, _) = log.rsplit_once("\nprocessed ")?;
    Some(before.split("\nVerification failed: ").next()?.trim_end())
}

/// `cause` in one line, with what lies behind it and the remedy.
fn explain(cause: &str, log: &str) -> String {
    let is_denied = [libc::EPERM, libc::EACCES, libc::ENOSYS]
        .iter()
        .any(|errno| cause.contains(&format!("(os error {errno})")));
    match up_to_verdict(log).and_then(|log| log.lines().last()) {
        // Only lockdown takes these helpers away, and a container cannot see its setting.
        Some(verdict)
            if ["unknown func", "cannot use helper"]
                .iter()
                .any(|refusal| verdict.contains(&format!("{refusal} bpf_probe_read"))) =>
        {
            access::LOCKDOWN.into()
        }
        Some(verdict) => format!(
            "this kernel's verifier refuses them ({verdict}); a newer sysbeam may know this kernel, and `sysbeam doctor` shows more"
        ),
        None if is_denied => format!("{cause}; {}", access::policy_against("bpf")),
        None => format!("{cause}; `sysbeam doctor` shows what this kernel supports"),
    }
}

/// An error with the end of a log.
pub fn failure(action: &'static str, cause: String, log: &str) -> Error {
    let lines: Vec<&str> = up_to_verdict(log).unwrap_or(log).lines().collect();
    let end = lines[lines.len().saturating_sub(SHOWN_LINES)..].iter();
    let cause = explain(&cause, log);
    Error::new(crate::ErrorKind::System, format!("cannot {action}: {cause}"))
        .with_log(end.map(|line| format!("  {line}\n")).collect())
}

#[cfg(test)]
mod tests {
    use super::explain;

    #[test]
    fn lockdown_is_known_by_each_kernels_words_for_it() {
        for refusal in [
            "unknown func bpf_probe_read#4",
            "program of this type cannot use helper bpf_probe_read_str#45",
            "program of this type cannot use helper bpf_probe_read_str#45\n\nVerification failed: Policy\n\nSuggestion:\n  Use another.\n",
        ] {
            let log = format!("785: (85) call\n{refusal}\nprocessed 1046 insns\n");
            assert_eq!(explain("Invalid argument (os error 22)", &log), super::access::LOCKDOWN);
        }
    }

    #[test]
    fn the_explanation_after_a_verdict_is_cut_off() {
        let refusal = "0: (61) r0 = *(u32 *)(r1 +0)\nR1 invalid mem access 'scalar'";
        let log =
            format!("{refusal}\n\nVerification failed: Memory\n\nReason:\nprocessed 1 insns\n");
        assert_eq!(super::up_to_verdict(&log), Some(refusal));
    }

    #[test]
    fn a_refusal_by_the_verifier_is_one_line_and_blames_no_policy() {
        let log =
            "0: (61) r0 = *(u32 *)(r1 +0)\nR1 invalid mem access 'scalar'\nprocessed 1 insns\n";
        let line = explain("Permission denied (os error 13)", log);
        assert!(line.contains("verifier refuses them (R1 invalid mem access 'scalar');"), "{line}");
        assert!(!line.contains('\n') && !line.contains("security module"), "{line}");
    }
}
