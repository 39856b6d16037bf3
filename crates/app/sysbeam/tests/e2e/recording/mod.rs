//! Recording to perf.data, and reading it: with sysbeam, and both ways with stock perf.

mod bpf_state;
mod files;
mod perf7;
mod public;
mod replay;
mod samples;
mod secrets;
mod stock_perf;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

/// A working directory that any user can enter.
struct Folder(TempDir);

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        fs::set_permissions(folder.0.path(), fs::Permissions::from_mode(0o777)).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// A command line whose words have no spaces. Perf's cache goes here, not into the home.
    fn command(&self, program: &str, line: &str) -> Command {
        let mut command = command(program, &words(line));
        command.current_dir(self.0.path()).env("HOME", self.0.path()).env("SYSBEAM", SYSBEAM);
        command
    }

    fn sysbeam(&self, line: &str) -> Command {
        self.command(SYSBEAM, line)
    }

    /// What sysbeam writes to standard output.
    #[track_caller]
    fn output(&self, line: &str) -> String {
        self.sysbeam(line).succeed().stdout
    }

    /// A bash script, in which `$SYSBEAM` is the binary.
    fn shell(&self, script: &str) -> Command {
        let mut command = self.command("bash", "-o pipefail -ec");
        command.arg(script);
        command
    }

    /// Stock perf, with a tracefs that only it sees.
    #[track_caller]
    fn perf(&self, line: &str) -> Ran {
        let script = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; exec perf \"$@\"";
        self.command("unshare", "-m sh -c").args([script, "sh"]).args(words(line)).succeed()
    }

    /// sysbeam as nobody, with no privilege at all.
    fn as_nobody(&self, line: &str) -> Command {
        if !self.path("sysbeam").exists() {
            self.command("cp", SYSBEAM).arg(".").succeed();
        }
        self.command(
            "setpriv",
            &format!("--reuid=65534 --regid=65534 --clear-groups --no-new-privs ./sysbeam {line}"),
        )
    }
}

fn steady() -> String {
    compile("recording/steady.c", &["-static", "-nostdlib", "-fno-stack-protector", "-lc"])
}

/// `text` with each match of `pattern` replaced by `_`.
fn masked(text: &str, pattern: &str) -> String {
    regex_lite::Regex::new(pattern).unwrap().replace_all(text, "_").into()
}

/// A command that makes `count` reads and as many writes of one byte.
fn dd(count: u32) -> String {
    format!("dd if=/dev/zero of=/dev/null bs=1 count={count} status=none")
}
