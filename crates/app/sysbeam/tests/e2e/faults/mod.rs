//! Whatever happens to sysbeam, the traced program runs on, what was written can be read, and
//! nothing is left behind.

mod bytes;
mod limits;
mod outputs;
mod signals;
mod targets;

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// What a script has written, in a folder and in namespaces of its own.
#[derive(Debug)]
struct Scene {
    folder: TempDir,
    stdout: String,
    stderr: String,
}

impl Scene {
    /// Runs a bash script, with `$S` for sysbeam and the functions of `scene.sh`. Afterwards no
    /// process, mount or temporary file may be left, nor any BPF object that `holds` saw.
    #[track_caller]
    fn play(script: &str) -> Scene {
        let folder = tempfile::tempdir().unwrap();
        let Ran { stdout, stderr, .. } = command("unshare", &["-pf", "--mount-proc", "bash", "-c"])
            .args([include_str!("scene.sh"), "scene", script])
            .envs([
                ("S", SYSBEAM),
                ("WRITERS", &program("writers")),
                ("TICKER", &program("ticker")),
            ])
            .current_dir(&folder)
            .succeed();
        if let Ok(held) = fs::read_to_string(folder.path().join("held")) {
            assert!(held.contains("prog_id"), "no BPF program was seen:\n{stderr}");
            for (kind, id) in
                held.lines().flat_map(|it| it.split_once("_id:\t")).collect::<BTreeSet<_>>()
            {
                let mut show = command("bpftool", &[kind, "show", "id", id]);
                wait_until(&format!("{kind} {id} to go"), || {
                    !show.output().unwrap().status.success()
                });
            }
        }
        Scene { folder, stdout, stderr }
    }

    #[track_caller]
    fn read(&self, name: &str) -> String {
        let text = fs::read_to_string(self.folder.path().join(name));
        text.unwrap_or_else(|cause| panic!("{name}: {cause}: {self:?}"))
    }

    #[track_caller]
    fn trace(&self, name: &str) -> Trace {
        Trace::parse(&self.read(name))
    }

    /// The lines of a trace in JSON that was cut short.
    #[track_caller]
    fn json_lines(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The events that a trace has, and those that it has lost.
fn events_and_lost(trace: &Trace) -> [u64; 2] {
    ["events", "lost"].map(|name| trace.end()[name].as_u64().unwrap())
}
