//! Names, paths and data that try to break a line or drive the terminal.

use super::*;

/// Every line that this manages to begin, begins with `F!`. It fits a thread's name.
const NAME: &str = r"$'\nF!\e[2J\r\xff\xc2\x9b\x22'";

/// The name is that of a program, a folder, a file, an argument and a variable, and it is data.
const WORK: &str = r#"mkdir "$name"; cp /bin/dash "$name/$name"
    set -- env "$name=$name" "./$name/$name" -c 'cd "$0"; printf %s "$0" >"file$0"; read x <"file$0"; kill $$' "$name""#;

const TEXTS: [&str; 8] = [
    "trace -v",
    "trace --backend ptrace -S",
    "trace -S --summary-mode comm",
    "trace -s --summary-mode file",
    "trace -e sched:sched_process_exec,task:task_rename -F all --syscalls --call-graph fp",
    "trace -e sched:sched_process_exec,task:task_rename --libtraceevent_print",
    "trace --last 50",
    "strace -fvyyYk -e write=all -e read=all",
];

const READERS: [&str; 4] =
    ["script --header", "report --header", "report --sort comm,dso,sym", "trace -i perf.data"];

#[track_caller]
fn assert_harmless(text: &str, what: &str) {
    assert!(text.contains("F!"), "{what} lacks the name:\n{text:.2000}");
    for line in text.split('\n') {
        let is_forged =
            line.starts_with("F!") || line.contains(|it: char| it.is_control() && it != '\t');
        assert!(!is_forged, "{what}: {line:?}");
    }
}

/// Runs each of `tracers` on the work, which kills itself, to a file with its number.
fn traced(tracers: &[&str], afterwards: &str) -> Scene {
    let run = |(number, tracer)| format!("$S {tracer} -o {number} \"$@\" 2>>errors; echo $?\n");
    let runs: String = tracers.iter().enumerate().map(run).collect();
    let scene = Scene::play(&format!("name={NAME}; {WORK}\n{runs}{afterwards}"));
    assert_eq!(scene.stdout, "143\n".repeat(tracers.len()), "{}", scene.read("errors"));
    scene
}

#[test]
fn every_text_stays_in_its_lines() {
    let scene = traced(&TEXTS, "");
    for (number, tracer) in TEXTS.iter().enumerate() {
        assert_harmless(&scene.read(&number.to_string()), tracer);
    }
}

#[test]
fn json_stays_valid() {
    let tracers = [TEXTS[0], TEXTS[2], TEXTS[3], TEXTS[4]].map(|it| format!("{it} --json"));
    let scene = traced(&tracers.each_ref().map(String::as_str), "");
    for name in ["0", "1", "2", "3"] {
        assert!(!scene.read(name).contains(|it: char| it.is_control() && it != '\n'));
        assert!(scene.trace(name).lines.iter().any(|line| line.to_string().contains("base64")));
    }
}

#[test]
fn recordings_are_read_back_as_text() {
    let read = |(number, reader)| format!("$S {reader} >read{number} 2>&1 || exit\n");
    let reads: String = READERS.iter().enumerate().map(read).collect();
    let scene = traced(
        &["trace record -e page-faults/period=1/,sched:sched_process_exec"],
        &format!("mv 0 perf.data\n{reads}"),
    );
    for (number, reader) in READERS.iter().enumerate() {
        assert_harmless(&scene.read(&format!("read{number}")), reader);
    }
}
