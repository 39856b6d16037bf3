//! `sysbeam strace`. Each check also runs under strace 7.2, where that can be had.

mod control;
mod filters;
mod generated;
mod lines;
mod netlink;
mod real_programs;
mod summary;
mod usage;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Ran, Run, SYSBEAM, assert_lines, command, compile, strace7};

/// One of the two tracers, with a folder in which it runs.
struct Tracer {
    /// A link called `strace`, so that both name themselves so.
    program: PathBuf,
    folder: TempDir,
    is_sysbeam: bool,
}

impl Tracer {
    fn new(target: PathBuf) -> Tracer {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("strace");
        std::os::unix::fs::symlink(&target, &program).unwrap();
        let subject = compile("programs/strace_subject.c", &["-static"]);
        std::os::unix::fs::symlink(subject, folder.path().join("subject")).unwrap();
        Tracer { program, folder, is_sysbeam: target.as_os_str() == SYSBEAM }
    }

    fn sysbeam() -> Tracer {
        Tracer::new(SYSBEAM.into())
    }

    /// sysbeam first.
    fn both() -> Vec<Tracer> {
        [SYSBEAM.into()].into_iter().chain(strace7()).map(Tracer::new).collect()
    }

    /// The tracer with these arguments, separated by spaces. `./subject` is the test program.
    fn command(&self, arguments: &str) -> Command {
        use std::os::unix::process::CommandExt;
        let mut command = command(&self.program, &arguments.split(' ').collect::<Vec<_>>());
        command.arg0("strace").current_dir(&self.folder).env_remove("STRACE_COLORS");
        command
    }

    fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).run()
    }

    /// The tracer with these arguments, on a shell script.
    fn script(&self, arguments: &str, script: &str) -> Command {
        let mut command = self.command(arguments);
        command.args(["/bin/sh", "-c", script]);
        command
    }

    /// A file in its folder; empty if there is none yet.
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    fn trace(&self, arguments: &str) -> String {
        self.run(arguments).stderr.replace(self.folder.path().to_str().unwrap(), "/here")
    }
}

/// Asserts that both tracers give lines that match `patterns`, in this order. Returns their traces.
#[track_caller]
fn both_show(arguments: &str, patterns: &[&str]) -> Vec<String> {
    let traces: Vec<String> = Tracer::both().iter().map(|tracer| tracer.trace(arguments)).collect();
    for trace in &traces {
        assert_lines(trace, patterns);
    }
    traces
}

/// Asserts that both tracers give exactly these lines, in which `#` stands for any number.
#[track_caller]
fn both_give(arguments: &str, lines: &[&str]) {
    for tracer in Tracer::both() {
        assert_exactly(&tracer, &tracer.trace(arguments), lines);
    }
}

#[track_caller]
fn assert_exactly(tracer: &Tracer, trace: &str, lines: &[&str]) {
    let pattern = regex_lite::escape(&lines.join("\n")).replace(r"\#", " *(0x)?[0-9a-f]+");
    let is_match = regex_lite::Regex::new(&format!("^{pattern}\n?$")).unwrap().is_match(trace);
    let name = if tracer.is_sysbeam { "sysbeam" } else { "strace" };
    assert!(is_match, "wanted:\n{}\n{name} gave:\n{trace}", lines.join("\n"));
}
