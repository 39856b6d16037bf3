//! The options that are known but not carried out, each with the reason.

use sysbeam_text::Error;

#[derive(Debug, clap::Args)]
pub struct RefusedArgs {
    #[arg(short = 'd', long, hide = true)]
    debug: bool,
    #[arg(short = 'F', hide = true)]
    old_follow: bool,
    #[arg(long, hide = true)]
    kvm: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "")]
    secontext: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "")]
    tips: Option<String>,
}

impl RefusedArgs {
    pub fn check(&self) -> Result<(), Error> {
        let reasons = [
            (
                self.debug,
                "-d",
                "it shows strace's own ptrace events, and there are none here; `sysbeam doctor` checks the set-up",
            ),
            (self.old_follow, "-F", "it is an obsolete spelling; use -f"),
            (
                self.kvm.is_some(),
                "-e kvm",
                "a vCPU's shared page is not captured; the tracepoint kvm:kvm_userspace_exit has the reason for each exit",
            ),
            (
                self.secontext.is_some(),
                "--secontext",
                "SELinux contexts are not captured; `ps -Z` and `ls -Z` show them",
            ),
            (
                self.tips.is_some(),
                "--tips",
                "the tips are strace's own text; docs/strace.md has sysbeam's",
            ),
        ];
        match reasons.into_iter().find(|(is_given, ..)| *is_given) {
            Some((_, option, reason)) => Err(Error::usage(format!("cannot do {option}: {reason}"))),
            None => Ok(()),
        }
    }
}
