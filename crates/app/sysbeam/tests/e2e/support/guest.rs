//! Runs a shell script in a throwaway guest: for other kernels, and all that is system-wide.

use std::path::Path;
use std::{env, fs};

use tempfile::TempDir;

use super::{SYSBEAM, Trace, command, repository};

/// Runs `$1` on a copy of the folder in memory, and hands its files back at the end. That is faster
/// than the shared folder, where Linux 6.12 also zeroes parts of a file that is read as it grows.
const IN_MEMORY: &str = r#"
mkdir /run/shared
mount --bind . /run/shared
mount -t tmpfs folder .
cd "$PWD"
cp -a /run/shared/. .
bash -ec "$1" && status=0 || status=$?
find . -xdev -type f ! -path ./sysbeam -exec cp --parents -t /run/shared {} +
exit $status
"#;

/// The folder that a guest works in. It holds `./sysbeam`.
pub struct Guest {
    folder: TempDir,
}

impl Guest {
    pub fn new() -> Guest {
        let guest = Guest { folder: tempfile::tempdir().unwrap() };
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

    /// Runs `script` with `bash -e` on Linux 6.1 or 6.12, and returns its standard output.
    #[track_caller]
    pub fn run(&self, kernel: &str, script: &str) -> String {
        // A full run names the packaged binary, which is much faster under emulation.
        if let Some(packaged) = env::var_os("SYSBEAM_IN_GUEST") {
            self.add(packaged);
        }
        let mut guest = command(repository("tools/in-guest"), &["--kernel", kernel, "--"]);
        guest.args(["env", "LC_ALL=C", "TZ=UTC", "bash", "-ec", IN_MEMORY, "bash", script]);
        let output =
            guest.current_dir(self.path()).env("IN_GUEST_TIMEOUT", "900").output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(output.status.success(), "Linux {kernel}: {}\n{stdout}\n{stderr}", output.status);
        stdout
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
