//! Chooses the kind of hook, by whether the kernel can preempt the cheaper one.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;

use sysbeam_tracefmt::tracefs::Tracefs;

use super::classic::ClassicLink;
use super::requirements::Finding;
use super::sites::ENTRY_POINT;
use crate::Error;

/// How the hooks on system calls and on io_uring are attached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookKind {
    /// To raw tracepoints, which cost least. From Linux 7 a thread can be preempted in one, and the
    /// kernel then skips it for every other thread on that CPU.
    Raw,
    /// To the tracepoints that perf uses, which run with preemption off.
    Classic,
}

/// For tests: act as if the kernel had skipped some runs of the hooks.
#[derive(Clone, Copy, Debug)]
pub struct Drops {
    pub one_in: u32,
    pub seed: u32,
}

const MODES_WITHOUT_PREEMPTION: [&str; 2] = ["none", "voluntary"];
/// The kernel logs this at its start and at each change, before the mode's name.
const MODE_IN_LOG: &str = ";Dynamic Preempt: ";
/// No record of the kernel's log is longer.
const LOG_RECORD_SIZE: usize = 8192;

/// The last mode that the kernel's log names. debugfs has it too, but not under lockdown.
fn logged_mode() -> Option<String> {
    let mut log =
        File::options().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/kmsg").ok()?;
    let (mut record, mut mode) = ([0; LOG_RECORD_SIZE], None);
    loop {
        match log.read(&mut record) {
            Ok(size @ 1..) => mode = mode_in(&String::from_utf8_lossy(&record[..size])).or(mode),
            Err(end) if end.kind() == ErrorKind::WouldBlock => return mode,
            // The log has been overwritten meanwhile, perhaps with a change.
            _ => return None,
        }
    }
}

fn mode_in(record: &str) -> Option<String> {
    Some(record.split_once(MODE_IN_LOG)?.1.lines().next()?.into())
}

/// `version` is uname's. A stock Linux 7 refuses `preempt=none`, and the mode can change at any
/// time, so the command line only tells whether the log is worth reading.
fn may_preempt(version: &str, command_line: &str, mode: impl FnOnce() -> Option<String>) -> bool {
    let is_safe = |mode: &str| MODES_WITHOUT_PREEMPTION.contains(&mode);
    let mut asked = command_line.split_whitespace().filter_map(|it| it.strip_prefix("preempt="));
    version.contains("PREEMPT") && !(asked.any(is_safe) && mode().is_some_and(|it| is_safe(&it)))
}

/// False only if the kernel is known not to preempt its own code at the moment.
fn kernel_may_preempt() -> bool {
    let Ok(names) = nix::sys::utsname::uname() else { return true };
    let command_line = std::fs::read_to_string("/proc/cmdline").unwrap_or_default();
    may_preempt(&names.version().to_string_lossy(), &command_line, logged_mode)
}

pub enum Choice {
    Raw,
    /// The link shows that classic hooks can be had, and saves opening that tracepoint anew.
    Classic {
        tracefs: Tracefs,
        _link: ClassicLink,
    },
    /// Classic hooks would be better, but cannot be had for this reason.
    RawAtRisk(String),
}

impl Choice {
    /// `is_preemptible` if this kernel's raw tracepoints leave preemption on.
    pub fn make(forced: Option<HookKind>, is_preemptible: bool) -> Result<Choice, Error> {
        let classic = || {
            let tracefs = Tracefs::open().map_err(|cause| cause.to_string())?;
            let _link = ClassicLink::open(&tracefs, ENTRY_POINT, "sys_enter")?;
            Ok(Choice::Classic { tracefs, _link })
        };
        match forced {
            Some(HookKind::Classic) => classic().map_err(Error::unsupported),
            None if is_preemptible && kernel_may_preempt() => {
                Ok(classic().unwrap_or_else(Choice::RawAtRisk))
            }
            _ => Ok(Choice::Raw),
        }
    }

    pub fn kind(&self) -> HookKind {
        if self.tracefs().is_some() { HookKind::Classic } else { HookKind::Raw }
    }

    pub fn tracefs(&self) -> Option<&Tracefs> {
        if let Choice::Classic { tracefs, .. } = self { Some(tracefs) } else { None }
    }

    /// The hooks that a trace gets, or what the user must know before it starts.
    pub fn describe(&self) -> Finding {
        match self {
            Choice::Raw => Ok("raw tracepoints, which this kernel does not preempt".into()),
            Choice::Classic { .. } => {
                Ok("classic tracepoints, since this kernel may preempt raw ones".into())
            }
            Choice::RawAtRisk(obstacle) => Err(format!(
                "this kernel may preempt raw tracepoints, so on a busy CPU calls can be lost, and are \
                 counted; the classic ones would lose none, but sysbeam {obstacle}"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_kernels_own_word_rules_preemption_out() {
        let dynamic =
            |line, record| may_preempt("#1 SMP PREEMPT_DYNAMIC", line, || mode_in(record));
        assert!(!dynamic("ro preempt=none", "6,90,111,-;Dynamic Preempt: none\n"));
        assert!(dynamic("ro preempt=none", "6,990,9111,-;Dynamic Preempt: full\n"));
        assert!(dynamic("preempt=none", "4,9,1,-;Dynamic Preempt: unsupported mode: none\n"));
        assert!(dynamic("preempt=voluntary", "6,1,1,-;something else\n"));
        assert!(dynamic("ro quiet", "6,90,111,-;Dynamic Preempt: lazy\n"));
        assert!(!may_preempt("#1 SMP Debian", "", || None));
    }
}
