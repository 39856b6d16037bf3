//! Programs by path or name, and the processes that run them already.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use crate::{Error, Failing, procfs};

/// How much of a program's name a process's own has.
const NAME_LENGTH: usize = 15;
/// How much of a script's first line the kernel reads.
const FIRST_LINE_LENGTH: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    /// Any file of this name.
    Named(OsString),
    /// The file with one of these paths, as the process sees them. The first is the one given.
    At(Vec<PathBuf>),
}

/// An absolute path without its `..`, as the hooks read it.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = tidy.pop(),
            _ => tidy.push(part),
        }
    }
    tidy
}

/// The path that the process gave to execve. It lies at the top of its stack.
fn called_as(pid: u32) -> Option<PathBuf> {
    let vector = fs::read(format!("/proc/{pid}/auxv")).ok()?;
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let address = [8, 4].into_iter().find_map(|size| {
        let mut pairs = vector.chunks_exact(2 * size).map(|pair| pair.split_at(size));
        pairs.find(|(key, _)| word(key) == libc::AT_EXECFN).map(|(_, value)| word(value))
    })?;
    let mut text = [0; libc::PATH_MAX as usize];
    File::open(format!("/proc/{pid}/mem")).ok()?.read_at(&mut text, address).ok()?;
    Some(OsStr::from_bytes(sysbeam_stream::until_nul(&text)).into())
}

/// Whether `script`, in the process's view, begins with a `#!` line that names `interpreter`.
fn is_script_of(pid: u32, script: &Path, interpreter: &OsStr) -> bool {
    let (base, rest) = script.strip_prefix("/").map_or(("cwd", script), |rest| ("root", rest));
    let (path, mut start) = (Path::new(&format!("/proc/{pid}/{base}")).join(rest), Vec::new());
    if path.is_file() {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
        let _ = file.and_then(|it| it.take(FIRST_LINE_LENGTH as u64).read_to_end(&mut start));
    }
    let line = start.strip_prefix(b"#!").and_then(|rest| rest.split(|&it| it == b'\n').next());
    let mut words = line.unwrap_or_default().split(u8::is_ascii_whitespace);
    words.any(|word| Path::new(OsStr::from_bytes(word)).file_name() == Some(interpreter))
}

impl Program {
    /// A name, or with a slash in it a path. The file need not exist.
    pub fn new(given: &Path) -> Result<Program, Error> {
        let is_path = given.as_os_str().as_bytes().contains(&b'/');
        let Some(name) = given.file_name().filter(|_| !(is_path && given.is_dir())) else {
            return Err(Error::usage(format!(
                "'{}' is not a program; give --exe a file's name or path",
                given.display()
            )));
        };
        if !is_path {
            return Ok(Program::Named(name.into()));
        }
        let path = std::path::absolute(given).failing_to("find the current folder")?;
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let mut paths = vec![tidy(&path)];
        paths.extend(folder.map(|it| it.join(name)).into_iter().chain(path.canonicalize()));
        // A script is known only by the path that it was started with, and /bin is often /usr/bin.
        let outside_usr =
            paths.iter().filter_map(|it| Some(Path::new("/").join(it.strip_prefix("/usr").ok()?)));
        let is_same = |other: &PathBuf| other.canonicalize().is_ok_and(|it| paths.contains(&it));
        paths.extend(Vec::from_iter(outside_usr.filter(is_same)));
        paths.dedup();
        Ok(Program::At(paths))
    }

    /// The last parts of its paths.
    pub fn names(&self) -> Vec<&OsStr> {
        match self {
            Program::Named(name) => vec![name],
            Program::At(paths) => paths.iter().filter_map(|path| path.file_name()).collect(),
        }
    }

    fn has_last_part(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| self.names().contains(&name))
    }

    fn is_at(&self, path: &Path, pid: u32) -> bool {
        let folder = || fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_default();
        self.has_last_part(path)
            && match self {
                Program::Named(_) => true,
                Program::At(paths) => paths.contains(&tidy(&folder().join(path))),
            }
    }

    /// Whether a process that has started it would have this name.
    fn gives_name(&self, name: &[u8]) -> bool {
        self.names().iter().any(|it| it.as_bytes().iter().take(NAME_LENGTH).eq(name))
    }

    /// None if the process has its name, and may not be looked at.
    fn is_run_by(&self, pid: u32) -> Option<bool> {
        let name = fs::read(format!("/proc/{pid}/comm")).unwrap_or_default();
        let has_name = self.gives_name(name.strip_suffix(b"\n").unwrap_or_default());
        // A process whose first thread has ended shows its program only through the others.
        let link = |tid: u32| fs::read_link(format!("/proc/{tid}/exe"));
        let other = |cause| procfs::threads_of(pid).find_map(|tid| link(tid).ok()).ok_or(cause);
        let file = match link(pid).or_else(other) {
            Ok(file) => file.into_os_string(),
            Err(cause) if has_name && cause.kind() == ErrorKind::PermissionDenied => return None,
            Err(_) => return Some(false),
        };
        let file = file.as_bytes().strip_suffix(b" (deleted)").unwrap_or(file.as_bytes());
        let file = Path::new(OsStr::from_bytes(file));
        let within_root = || {
            let root = fs::read_link(format!("/proc/{pid}/root")).ok()?;
            Some(Path::new("/").join(file.strip_prefix(root).ok()?))
        };
        if self.is_at(file, pid)
            || self.has_last_part(file) && within_root().is_some_and(|path| self.is_at(&path, pid))
            || has_name && called_as(pid).is_some_and(|path| self.is_at(&path, pid))
        {
            return Some(true);
        }
        Some(self.is_script_in(pid))
    }

    /// Whether the process may have been started as `python3 app.py`, which no hook would match.
    pub fn is_only_in_arguments(&self, pid: u32) -> bool {
        self.is_script_in(pid) && !called_as(pid).is_some_and(|path| self.is_at(&path, pid))
    }

    /// Behind `#!/usr/bin/env`, only the interpreter's arguments still tell of the script.
    fn is_script_in(&self, pid: u32) -> bool {
        let arguments = Vec::from_iter(procfs::arguments_of(pid).into_iter().map(PathBuf::from));
        let interpreter = arguments.first().and_then(|it| it.file_name());
        let script =
            arguments.iter().skip(1).find(|it| !it.as_os_str().as_bytes().starts_with(b"-"));
        interpreter.zip(script).is_some_and(|(interpreter, script)| {
            self.is_at(script, pid) && is_script_of(pid, script, interpreter)
        })
    }

    /// The processes that run it now, and those with its name that sysbeam may not look at.
    pub fn processes(&self) -> (Vec<u32>, Vec<u32>) {
        let (mut running, mut hidden) = (Vec::new(), Vec::new());
        for pid in procfs::processes().filter(|&pid| pid != std::process::id()) {
            match self.is_run_by(pid) {
                Some(true) => running.push(pid),
                Some(false) => {}
                None => hidden.push(pid),
            }
        }
        (running, hidden)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stands_for_itself_and_for_where_its_links_lead() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().canonicalize().unwrap().join(path);
        fs::create_dir(at("v1")).unwrap();
        fs::write(at("v1/app-1"), "").unwrap();
        std::os::unix::fs::symlink("v1", at("current")).unwrap();
        std::os::unix::fs::symlink("app-1", at("v1/app")).unwrap();
        let paths = ["current/app", "v1/app", "v1/app-1"].map(at).into();
        assert_eq!(Program::new(&at("v1/.././current//app")).unwrap(), Program::At(paths));
        assert_eq!(Program::new(&at("later")).unwrap(), Program::At(vec![at("later")]));
        for bad in [at("v1"), "".into(), "..".into()] {
            assert!(Program::new(&bad).is_err(), "{bad:?}");
        }
    }
}
