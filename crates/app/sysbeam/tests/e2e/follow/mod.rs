//! Targets that are followed by name: programs, cgroups, units, containers and pods.

mod cgroups;
mod containers;
mod guests;
mod programs;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

/// A cgroup of the test's own, which is removed with all below it.
struct OwnCgroup(PathBuf);

impl OwnCgroup {
    fn new(name: &str) -> OwnCgroup {
        let name = format!("sysbeam-{name}-{}", std::process::id());
        let path = sysbeam_host::Cgroup::root().expect("cgroup v2 is mounted").join(name);
        fs::create_dir(&path).unwrap();
        OwnCgroup(path)
    }

    fn at(&self, path: &str) -> String {
        self.0.join(path).to_str().unwrap().into()
    }

    fn make(&self, path: &str) -> String {
        fs::create_dir_all(self.at(path)).unwrap();
        self.at(path)
    }
}

impl Drop for OwnCgroup {
    fn drop(&mut self) {
        command("find", &[self.0.to_str().unwrap(), "-type", "d", "-delete"]).run();
    }
}

/// A shell function: `once CGROUP COMMAND...` makes the cgroup, runs the command in it, and removes it.
const ONCE: &str = r#"once() {
    mkdir -p "$1" && sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"' "$@"; rmdir "$1"
}"#;

/// A program whose first call is `close(N)`, for the N of its first argument. It exits with its second.
fn first_call() -> String {
    compile("programs/first_call.c", &["-static", "-nostdlib"])
}

/// The N of each such call, with the service that it was in.
fn marks(trace: &Trace) -> Vec<(u64, &str)> {
    let calls = trace.calls("close").into_iter();
    let marks = calls
        .map(|it| (it["args"]["fd"].as_u64().unwrap_or(0), it["service"].as_str().unwrap_or("")));
    marks.filter(|mark| mark.0 >= 1000).collect()
}

fn notices(trace: &Trace) -> Vec<&str> {
    trace.of_type("notice").into_iter().filter_map(|it| it["text"].as_str()).collect()
}

fn fetched(package: &str) -> PathBuf {
    command(repository("tools/fetch-debian"), &[package]).succeed().stdout.trim().into()
}

fn pid_of(line: &Value) -> u64 {
    line["pid"].as_u64().unwrap()
}
