//! Runs shell scripts in QEMU guests: for other kernels, and all that is system-wide.
//!
//! Each kernel is booted by the first test that needs it, and then serves one script after another
//! (`guest.sh`). A test that does this has `on_linux_` in its name, by which `./dev` runs it apart
//! from the others, so that none of them waits behind it.

use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::{env, fs};

use tempfile::TempDir;

use super::{SYSBEAM, Trace, command, repository};

/// Holds every [`Guest`]'s folder, and is all that a guest may write to.
fn shared_folder() -> PathBuf {
    env::temp_dir().join("sysbeam-test-folders")
}

/// A running guest. It ends when its input is closed, so also with this process.
struct Machine {
    process: Child,
    output: BufReader<PipeReader>,
}

impl Machine {
    fn boot(kernel: &str) -> Machine {
        let (output, writer) = io::pipe().unwrap();
        let process = command(repository("tools/in-guest"), &["--kernel", kernel, "--stdin", "--"])
            .args(["env", "LC_ALL=C", "TZ=UTC", "bash", "-c", include_str!("guest.sh")])
            .current_dir(shared_folder())
            .env("IN_GUEST_TIMEOUT", "2400")
            .stdin(Stdio::piped())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn();
        Machine { process: process.unwrap(), output: BufReader::new(output) }
    }

    /// Runs the script in `folder`. An error has what the guest has said, such as its kernel's panic.
    fn play(&mut self, folder: &Path) -> Result<(), String> {
        // If the guest has stopped, its output says why.
        let _ = writeln!(self.process.stdin.as_ref().unwrap(), "{}", folder.display());
        let mut said = String::new();
        for line in self.output.by_ref().split(b'\n') {
            let line = String::from_utf8_lossy(&line.unwrap()).into_owned();
            match line.parse::<u8>() {
                Ok(0) => return Ok(()),
                Ok(status) => return Err(format!("status {status}\n{said}")),
                Err(_) => said += &(line + "\n"),
            }
        }
        Err(said)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.process.wait();
    }
}

/// A kernel's guest, and the scripts that wait for it.
struct Queue {
    machine: Mutex<Option<Machine>>,
    waiting: AtomicUsize,
    has_advanced: Condvar,
}

impl Queue {
    fn of(kernel: &str) -> &'static Queue {
        static QUEUES: [Queue; 3] = [const {
            Queue {
                machine: Mutex::new(None),
                waiting: AtomicUsize::new(0),
                has_advanced: Condvar::new(),
            }
        }; 3];
        &QUEUES[["6.1", "6.12", "7.3"].iter().position(|it| *it == kernel).expect("no such guest")]
    }

    /// After a script that fails or is the last, the guest is ended: one that still comes boots anew.
    fn play(&self, kernel: &str, folder: &Path, is_last: bool) -> Result<(), String> {
        self.waiting.fetch_add(usize::from(!is_last), Ordering::SeqCst);
        let must_wait = |_: &mut _| is_last && self.waiting.load(Ordering::SeqCst) > 0;
        let mut kept =
            self.has_advanced.wait_while(self.machine.lock().unwrap(), must_wait).unwrap();
        self.waiting.fetch_sub(usize::from(!is_last), Ordering::SeqCst);
        self.has_advanced.notify_all();
        let mut machine = kept.take().unwrap_or_else(|| Machine::boot(kernel));
        machine.play(folder)?;
        *kept = (!is_last).then_some(machine);
        Ok(())
    }
}

/// The folder that a guest works in. It holds `./sysbeam`.
pub struct Guest {
    folder: TempDir,
}

impl Guest {
    pub fn new() -> Guest {
        fs::create_dir_all(shared_folder()).unwrap();
        let guest = Guest { folder: tempfile::tempdir_in(shared_folder()).unwrap() };
        guest.add(SYSBEAM);
        guest
    }

    /// A folder that an ordinary user can work in too.
    pub fn open_to_all() -> Guest {
        let guest = Guest::new();
        fs::set_permissions(guest.path(), std::os::unix::fs::PermissionsExt::from_mode(0o777))
            .unwrap();
        guest
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Copies a file into the folder: the guest has a `/tmp` of its own.
    pub fn add(&self, file: impl AsRef<Path>) -> &Guest {
        let file = file.as_ref();
        // In a process of its own, so that no other test's child inherits the copy open for writing.
        assert!(
            command("cp", &[]).arg(file).arg(self.path()).status().unwrap().success(),
            "cannot copy {file:?}"
        );
        self
    }

    /// Runs `script` with `bash -e` on Linux 6.1, 6.12 or 7.3, and returns its standard output.
    /// Its processes and mounts end with it; what else it changes in the guest, it must put back.
    #[track_caller]
    pub fn run(&self, kernel: &str, script: &str) -> String {
        // A full run names the static binary, which starts faster under emulation.
        if let Some(packaged) = env::var_os("SYSBEAM_IN_GUEST") {
            let mut copy = command("cp", &[]);
            assert!(
                copy.arg(packaged).arg(self.path().join("sysbeam")).status().unwrap().success()
            );
        }
        for (name, text) in [(".script", script), (".stdout", ""), (".stderr", "")] {
            fs::write(self.path().join(name), text).unwrap();
        }
        let is_last = self.path().join(".last").exists();
        if let Err(cause) = Queue::of(kernel).play(kernel, self.path(), is_last) {
            panic!("Linux {kernel}: {cause}\n{}\n{}", self.read(".stdout"), self.read(".stderr"));
        }
        self.read(".stdout")
    }

    /// Runs a script that changes the guest for good, after all others that wait for the guest.
    #[track_caller]
    pub fn run_last(&self, kernel: &str, script: &str) -> String {
        // An empty script takes its turn first. Meanwhile the other tests get theirs ready.
        self.run(kernel, "");
        fs::write(self.path().join(".last"), "").unwrap();
        self.run(kernel, script)
    }

    /// A file that the script wrote.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path().join(name)).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn trace(&self, name: &str) -> Trace {
        Trace::parse(&self.read(name))
    }
}
