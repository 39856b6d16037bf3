//! Runs commands with a time limit, and keeps their output.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::wait_until;

pub const SYSBEAM: &str = env!("CARGO_BIN_EXE_sysbeam");

/// A command that no setting of the user's changes.
pub fn command(program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).env("LC_ALL", "C").env("TZ", "UTC").env("PERF_CONFIG", "/dev/null");
    command.env_remove("NO_COLOR").env_remove("LD_LIBRARY_PATH").stdin(Stdio::null());
    command
}

pub fn sysbeam(arguments: &[&str]) -> Command {
    command(SYSBEAM, arguments)
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn with_status(self, code: i32) -> Ran {
        assert_eq!(self.status.code(), Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }
}

/// A command in a process group of its own, which is killed when this is dropped.
pub struct Running {
    child: Child,
    folder: TempDir,
}

pub trait Run {
    /// Starts the command with its output going to files.
    fn start(&mut self) -> Running;

    fn run(&mut self) -> Ran {
        self.start().finish()
    }

    /// Runs the command, which must succeed.
    #[track_caller]
    fn succeed(&mut self) -> Ran {
        self.run().with_status(0)
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        let folder = tempfile::tempdir().unwrap();
        let file = |name| {
            File::options().append(true).create(true).open(folder.path().join(name)).unwrap()
        };
        let child = self.stdout(file("stdout")).stderr(file("stderr")).process_group(0).spawn();
        Running {
            child: child.unwrap_or_else(|cause| panic!("cannot start {self:?}: {cause}")),
            folder,
        }
    }
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join(name)).unwrap()).into_owned()
    }

    /// What it has written to standard output so far.
    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    /// Waits until either stream holds `text`.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        wait_until(text, || {
            let has_ended = !self.is_running();
            let (stdout, stderr) = (self.stdout(), self.stderr());
            let is_there = stdout.contains(text) || stderr.contains(text);
            assert!(is_there || !has_ended, "it ended without writing {text}:\n{stdout}\n{stderr}");
            is_there
        });
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    #[track_caller]
    pub fn finish(&mut self) -> Ran {
        wait_until("a command to end", || !self.is_running());
        Ran { status: self.child.wait().unwrap(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.pid() as i32), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}
