//! What tracing needs of the kernel and the user, and the remedy where it is missing.

pub use sysbeam_bpf::causes::lacks as lacking_causes;
pub use sysbeam_bpf::requirements::*;
pub use sysbeam_bpf::try_loading;
use sysbeam_host::{Child, Command};
use sysbeam_perfevent::access;
use sysbeam_text::Error;

use crate::ptrace::Keeper;

/// Seizes a child that never runs, to see whether a command can be traced with ptrace.
pub fn try_ptrace() -> Result<(), Error> {
    let (arguments, environment) = Default::default();
    let command =
        Command { path: "/".into(), arguments, environment, identity: None, daemon: None };
    let child = Child::hold_for_ptrace(&command, true, None)?;
    Keeper::try_seizing(child.pid)
}

/// `error`, with its real cause and the remedy, if it says that the kernel refuses BPF.
pub(crate) fn refusal_of_bpf(error: &Error) -> Option<String> {
    match error.kind() {
        sysbeam_text::ErrorKind::Denied => {
            Some(format!("{error}; {}", access::policy_against("bpf")))
        }
        sysbeam_text::ErrorKind::System => Some(error.to_string()),
        _ => None,
    }
}
