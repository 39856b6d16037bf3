//! Why refused: seccomp, security modules, capabilities, limits, and what stood in the way of a path.

mod capabilities;
mod limits;
mod paths;
mod standing;
mod statements;
mod walk;

use nix::errno::Errno;
use sysbeam_bpf::causes::evidence::{EVIDENCE_STANDING, Standing};
use sysbeam_decode::Outcome;
use sysbeam_stream::Cause;
use sysbeam_stream::layout::CAUSE_SECCOMP;

use super::case::{Case, Finder, Findings};

#[derive(Default)]
pub struct RefusalFinder {
    mounts: walk::Mounts,
}

impl RefusalFinder {
    fn explain(&mut self, case: &Case, error: Errno) -> Option<Cause> {
        use Errno::*;
        let call = case.call;
        let is_refusal =
            matches!(error, EPERM | ENOENT | EACCES | ENOTDIR | EMFILE | EFBIG | EROFS | ENOSYS);
        if !(is_refusal || error == EAGAIN && call.call.forks) {
            return None;
        }
        let standing: Standing = match case.has_hooks {
            true => case.evidence.read(EVIDENCE_STANDING)?,
            false => standing::look_up(call.task.tid)?,
        };
        // seccomp acts before the entry's hook. But the kernel may also have skipped that hook.
        if !call.entry_was_seen() {
            let is_filtered = standing.seccomp_mode == libc::SECCOMP_MODE_FILTER;
            return (case.has_hooks && is_filtered && matches!(error, EPERM | EACCES | ENOSYS))
                .then(|| Cause::probable(CAUSE_SECCOMP, "refused by a seccomp filter"));
        }
        limits::explain(call, error, &standing)
            .or_else(|| capabilities::explain(case, error, &standing))
            .or_else(|| paths::explain(call, error, &standing, &mut self.mounts))
    }
}

impl Finder for RefusalFinder {
    fn at_exit(&mut self, case: &Case, findings: &mut Findings) {
        findings.blame(|| statements::explain(case));
        if let Outcome::Failed(number) = case.call.outcome {
            findings.blame(|| self.explain(case, Errno::from_raw(number as i32)));
        } else if case.call.outcome == Outcome::NeverReturned {
            // No other exit lacks a result.
            findings.blame(|| Some(Cause::certain(CAUSE_SECCOMP, "stopped by seccomp")));
        }
    }
}
