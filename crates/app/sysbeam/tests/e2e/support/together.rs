//! Two tracers on one run of a program, since no two runs are alike.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Run, wait_until};

pub struct Together {
    pid: String,
    /// The program's standard output.
    pub printed: String,
    /// The second tracer's standard error.
    pub joiner_said: String,
}

/// Has `starter` start and trace the shell text `script`, which must succeed, and `joiner` attach
/// before it begins. The traces are comparable from the script's `execve` on.
#[track_caller]
pub fn trace_together(starter: &mut Command, joiner: &mut Command, script: &str) -> Together {
    let (input, mut gate) = std::io::pipe().unwrap();
    // Whether the second tracer sees the read is a race. It does see the `cd`.
    let waiting = format!("echo $$; read -r go; cd .; exec {script}");
    let mut starter = starter.args(["/bin/sh", "-c", &waiting]).stdin(input).start();
    wait_until("the shell's id", || starter.stdout().ends_with('\n') || !starter.is_running());
    let pid = starter.stdout();
    let mut joiner = joiner.args(["-p", pid.trim()]).start();
    // Once it has attached, it says so or begins its trace there.
    wait_until("the second tracer", || !joiner.stderr().is_empty());
    gate.write_all(b"\n").unwrap();
    let printed = starter.finish().with_status(0).stdout[pid.len()..].to_owned();
    Together { pid: pid.trim().into(), printed, joiner_said: joiner.finish().with_status(0).stderr }
}

impl Together {
    /// Each thread's lines, by its id, from the files that `-ff -o FOLDER/t` has written.
    pub fn threads_in(&self, folder: &Path) -> BTreeMap<String, String> {
        let read = |path: PathBuf| {
            let id = path.extension().unwrap().to_str().unwrap().to_owned();
            let text = fs::read_to_string(path).unwrap();
            let start = if id == self.pid { text.find("\nexecve(").expect(&text) + 1 } else { 0 };
            (id, text[start..].to_owned())
        };
        fs::read_dir(folder).unwrap().map(|entry| read(entry.unwrap().path())).collect()
    }
}
