//! `sysbeam explain`, and the recordings that are handed over.

mod against;
mod copies;
mod misleading;
mod scenarios;
mod usage;
mod views;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::*;

/// A file in the folder of the scenarios.
fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/explain").join(name)
}

fn recording(scenario: &str) -> String {
    fixture(&format!("{scenario}.data")).display().to_string()
}

/// The object of `sysbeam explain --json ARGUMENTS`, run in `folder`.
#[track_caller]
fn explained_in(folder: &Path, arguments: &[&str]) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut it = sysbeam(&["explain", "--json", "-o"]);
    let ran = it.arg(file.path()).args(arguments).current_dir(folder).run();
    serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap_or_else(|_| panic!("{ran:?}"))
}

#[track_caller]
fn explained(arguments: &[&str]) -> Value {
    explained_in("/".as_ref(), arguments)
}

fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

/// Its kind and its sentence, and then its details, a line each.
fn told(finding: &Value) -> String {
    let texts = [&finding["text"]].into_iter().chain(items(&finding["details"]));
    let texts = Vec::from_iter(texts.map(|text| text.as_str().unwrap()));
    format!("{}: {}", finding["kind"].as_str().unwrap(), texts.join("\n"))
}

#[track_caller]
fn assert_healthy(report: &Value) {
    assert!(items(&report["findings"]).iter().all(|it| it["kind"] == "slow"), "{report:#}");
    assert!(report["summary"].as_str().unwrap().contains("No fault was found."), "{report:#}");
}

/// Records a shell script in `folder`, whatever its status.
fn record(folder: &Path, file: &str, options: &[&str], script: &str) {
    let mut it = sysbeam(&["trace", "record", "-q", "--no-bpf-event", "-o", file]);
    it.args(options).args(["sh", "-c", script]).current_dir(folder).run();
}
