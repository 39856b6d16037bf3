//! A filter chooses lines, and never alters one. All tracers watch the same run of the programs,
//! so that even addresses and ids must agree.

use std::path::Path;

use serde_json::Value;

use super::Program;
use crate::support::{Run, SYSBEAM, Trace, command};

/// A filter of each kind, and calls that it must let through.
pub type Kind = (&'static [&'static str], fn(&Value) -> bool);
pub const KINDS: [Kind; 8] = [
    (&["--failure"], |call| call["ret"] == -1 && !call["errno"].is_null()),
    (&["--duration", "1ns"], |call| call["duration_ns"].as_u64() > Some(1)),
    (&["--path", "/*"], |call| call["name"] == "openat" && call["ret"].as_i64() >= Some(0)),
    (&["--filter", "ret >= 0"], |call| call["ret"] == 0),
    (&["--filter", "arg0 & 1 && time > 0"], |call| {
        call["name"] == "read" && call["args"]["fd"] == 3
    }),
    (&["--filter", "data ~ *e* || argv ~ *i* || optval ~ *x*"], |call| {
        call["name"] == "write" && call["args"]["buf"].as_str().is_some_and(|it| it.contains('e'))
    }),
    (&["--comm-filter", "files*,net*,sys*"], |call| call["comm"] == "files_io"),
    (&["-e", "%desc", "--failure", "--filter", "fd ~ *"], |call| {
        call["name"] == "read" && call["errno"] == "EAGAIN"
    }),
];

/// Runs the programs once, under the filters, without one, and into a recording, all in the working directory.
pub fn script(sysbeam: &str, programs: &[String], kinds: &[Kind]) -> String {
    let mut script = format!(
        "mkfifo go
        (read _ <go; for it in {}; do (cd $(mktemp -d); $it >/dev/null); done) &
        target=$!
        await() {{ until [ -s $1 ]; do kill -0 $! || {{ kill $target; exit 1; }}; sleep .02; done; }}
        {sysbeam} trace record --show -o all.data -p $target 2>shown & await shown
        {sysbeam} trace --json -o all.json -p $target & await all.json\n",
        programs.join(" ")
    );
    for (index, (options, _)) in kinds.iter().enumerate() {
        script += &format!(
            "{sysbeam} trace --json -o {index}.json -p $target '{}' & await {index}.json\n",
            options.join("' '")
        );
    }
    script + "echo >go; wait\n"
}

/// The calls, each with its line apart from the times, which every tracer takes for itself.
fn lines(text: &str) -> Vec<(Value, String)> {
    let trace = Trace::parse(text);
    assert_eq!(trace.end()["lost"], 0);
    let with_line = |(call, line): (Value, &str)| {
        let rest = line.split_once(",\"pid\":").filter(|_| call["type"] == "syscall")?.1;
        Some((call, rest.to_owned()))
    };
    let mut calls: Vec<_> =
        trace.lines.into_iter().zip(text.lines()).filter_map(with_line).collect();
    // Tracers may disagree on the order of two threads' calls.
    calls.sort_by(|a, b| a.1.cmp(&b.1));
    calls
}

#[track_caller]
fn assert_chosen(all: &[(Value, String)], text: &str, (options, must_pass): Kind) {
    let chosen = lines(text);
    let lacking = |calls: &[(Value, String)], line: &String| {
        calls.binary_search_by(|known| known.1.cmp(line)).is_err()
    };
    let altered: Vec<_> = chosen.iter().map(|it| &it.1).filter(|it| lacking(all, it)).collect();
    assert!(altered.is_empty(), "only {options:?} has {altered:#?}");
    let due = all.iter().filter(|(call, _)| must_pass(call)).map(|it| &it.1);
    let missed: Vec<_> = due.filter(|line| lacking(&chosen, line)).collect();
    assert!(missed.is_empty(), "{options:?} leaves out {missed:#?}");
    assert!(!chosen.is_empty(), "{options:?} lets nothing through");
}

/// Compares what [`script`] has left in `folder`.
pub fn compare(folder: &Path, kinds: &[Kind]) {
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let replay = |options: &[&str]| {
        let mut replay = command(SYSBEAM, &["trace", "--json", "-o-", "-i", "all.data"]);
        replay.args(options).current_dir(folder).succeed().stdout
    };
    let (live, replayed) = (lines(&read("all.json")), lines(&replay(&[])));
    for (index, &kind) in kinds.iter().enumerate() {
        assert_chosen(&live, &read(&format!("{index}.json")), kind);
        assert_chosen(&replayed, &replay(kind.0), kind);
    }
}

#[test]
fn no_filter_alters_a_line() {
    let programs = Program::all().into_iter().filter(|program| !program.needs_guest());
    let programs: Vec<String> = programs.map(|program| program.build()).collect();
    let folder = tempfile::tempdir().unwrap();
    let mut shell = command("sh", &["-c", &script(SYSBEAM, &programs, &KINDS)]);
    shell.current_dir(&folder).env("TMPDIR", folder.path()).succeed();
    compare(folder.path(), &KINDS);
}
