//! A folder to compile in, which goes however sysbeam ends.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use sysbeam_text::{Context, Result};
use tempfile::TempDir;

/// Its input ends when sysbeam does. A clang that is left running may add a file meanwhile.
const SWEEP: &str = r#"read -r line; rm -rf -- "$0" || rm -rf -- "$0""#;

pub struct Scratch {
    path: PathBuf,
    /// Without a shell, a signal leaves the folder behind.
    sweeper: Option<Child>,
    _folder: TempDir,
}

impl Scratch {
    pub fn new() -> Result<Scratch> {
        let folder = tempfile::Builder::new()
            .prefix("sysbeam-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()
            .context("cannot make a folder to compile in; set TMPDIR to a writable one")?;
        let path = std::path::absolute(folder.path())?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SWEEP]).arg(&path).env_clear().env("PATH", "/usr/bin:/bin");
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, Ctrl-C does not reach it.
        Ok(Scratch { path, sweeper: shell.process_group(0).spawn().ok(), _folder: folder })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(sweeper) = &mut self.sweeper {
            let _ = (sweeper.kill(), sweeper.wait());
        }
    }
}
