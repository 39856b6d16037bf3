//! Users' own BPF scripts.

mod augmenting;
mod compiling;
mod errors;
mod events;
mod guests;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Ran, Run, Trace, command, repository, sysbeam};

const FIVE_WRITES: [&str; 5] = ["dd", "if=/dev/zero", "of=/dev/null", "count=5", "status=none"];

/// A script in `tests/scripts`.
pub fn fixture(name: &str) -> String {
    repository("crates/app/sysbeam/tests/scripts").join(name).to_str().unwrap().into()
}

fn example(name: &str) -> String {
    repository("examples").join(name).to_str().unwrap().into()
}

/// A folder to write scripts into and to trace from, with a cache of its own.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    /// A folder whose `script.c` is `body` between `<stdio.h>` and the licence.
    fn with_script(body: &str) -> Folder {
        let folder = Folder::new();
        folder.write("script.c", format!("#include <stdio.h>\n{body}\nlicense(GPL);\n"));
        folder
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn command(&self, options: &[&str], traced: &[&str]) -> Command {
        let mut command = sysbeam(&["trace"]);
        command
            .args(options)
            .args(traced)
            .current_dir(self.path())
            .env("XDG_CACHE_HOME", self.path());
        command
    }

    /// The trace as text.
    #[track_caller]
    fn text(&self, options: &[&str], traced: &[&str]) -> String {
        self.command(options, traced).succeed().stderr
    }

    #[track_caller]
    fn run_json(&self, options: &[&str], traced: &[&str]) -> (Trace, Ran) {
        let ran =
            self.command(&[&["--json", "-o", "trace.json"], options].concat(), traced).succeed();
        (Trace::parse(&fs::read_to_string(self.path().join("trace.json")).unwrap()), ran)
    }

    #[track_caller]
    fn json(&self, options: &[&str], traced: &[&str]) -> Trace {
        self.run_json(options, traced).0
    }
}

/// Compiles by hand, as docs/scripts.md says.
pub fn compile_by_hand(source: &str, object: &Path, options: &[&str]) {
    let mut clang = command("clang", &["-target", "bpf", "-O2", "-c", source]);
    clang.arg("-I").arg(repository("crates/source/bpf/src/scripts/include/perf"));
    clang.args(["-I/usr/include/x86_64-linux-gnu", "-o"]).arg(object).args(options).succeed();
}

fn names<'a>(trace: &'a Trace, kind: &str) -> Vec<&'a str> {
    trace.of_type(kind).iter().map(|line| line["name"].as_str().unwrap()).collect()
}

fn notices(trace: &Trace) -> String {
    trace.of_type("notice").iter().map(|notice| notice["text"].as_str().unwrap()).collect()
}

/// The fields of the events with this name.
fn fields<'a>(trace: &'a Trace, name: &str) -> Vec<&'a Value> {
    let events = trace.of_type("event").into_iter().filter(|event| event["name"] == name);
    events.map(|event| &event["fields"]).collect()
}

/// What `count_writes.c` must show for [`FIVE_WRITES`].
#[track_caller]
fn assert_five_writes(trace: &Trace) {
    let pair = ["raw_syscalls:sys_enter", "perf_bpf_probe:on_write"];
    assert_eq!(names(trace, "event"), pair.repeat(5));
    assert!(fields(trace, pair[0]).iter().all(|fields| fields["id"] == 1));
}
