//! On real programs, sysbeam finds the calls, paths and results that `strace -f` finds.

use std::collections::BTreeMap;
use std::fs;

use regex_lite::Regex;

use crate::support::{Run, Trace, command, sysbeam};

/// How often each call was made with each first path and each result.
type Tally = BTreeMap<(String, String, String), u32>;

/// How often these are made depends on how threads and signals fall.
const TIMING_DEPENDENT: [&str; 10] = [
    // mkstemp draws again when it dislikes a number.
    "getrandom",
    "futex",
    "rt_sigreturn",
    "wait4",
    "mmap",
    "munmap",
    "mprotect",
    "madvise",
    "sched_yield",
    "restart_syscall",
];
const RETURN_IDS: [&str; 9] = [
    "clone",
    "clone3",
    "vfork",
    "getpid",
    "getppid",
    "gettid",
    "set_tid_address",
    "brk",
    "getpgrp",
];
const PATH_ARGUMENTS: [&str; 3] = ["filename", "pathname", "path"];

fn add(tally: &mut Tally, name: &str, path: &str, result: &str) {
    if !TIMING_DEPENDENT.contains(&name) && !result.starts_with("ERESTART") {
        let path = if path
            .rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with("cc") && name.contains('.'))
        {
            "a temporary file"
        } else {
            path
        };
        *tally
            .entry((
                name.into(),
                path.into(),
                if RETURN_IDS.contains(&name) { "" } else { result }.into(),
            ))
            .or_default() += 1;
    }
}

fn by_sysbeam(trace: &Trace) -> Tally {
    let mut tally = Tally::new();
    for call in trace.of_type("syscall") {
        let path = PATH_ARGUMENTS.iter().find_map(|name| call["args"][name].as_str()).unwrap_or("");
        let result = call["errno"].as_str().map_or_else(|| call["ret"].to_string(), String::from);
        add(&mut tally, call["name"].as_str().unwrap(), path, &result);
    }
    tally
}

/// With `-s 0`, only paths are shown as strings.
fn by_strace(text: &str) -> Tally {
    let line = Regex::new(r"^(\w+)\((.*)\) += (?:(?:-1|\?) (E\w+)|(\S+))").unwrap();
    let path = Regex::new(r#"^(?:[\w-]+, )?"([^"]+)""#).unwrap();
    let mut tally = Tally::new();
    for parts in text.lines().filter_map(|text| line.captures(text)) {
        let result = match parts.get(3).or(parts.get(4)).unwrap().as_str() {
            "?" => "null".into(),
            hex if hex.starts_with("0x") => u64::from_str_radix(&hex[2..], 16).unwrap().to_string(),
            octal if octal.starts_with('0') => u64::from_str_radix(octal, 8).unwrap().to_string(),
            other => other.into(),
        };
        let path = path.captures(&parts[2]).filter(|_| &parts[1] != "getcwd");
        add(&mut tally, &parts[1], path.as_ref().map_or("", |path| &path[1]), &result);
    }
    tally
}

#[track_caller]
fn assert_same_as_strace(words: &[&str]) {
    let (work, traces) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::create_dir_all(work.path().join("tree/deep")).unwrap();
    fs::write(
        work.path().join("tree/deep/hello.c"),
        "#include <stdio.h>\nint main(void) { return puts(\"hello\"); }\n",
    )
    .unwrap();
    let run = |mut tracer: std::process::Command, output: &str| {
        let _ = fs::remove_file(work.path().join("a.out"));
        tracer
            .arg("-o")
            .arg(traces.path().join(output))
            .args(words)
            .env("TMPDIR", ".")
            .current_dir(&work)
            .succeed()
            .stdout
    };
    let printed = run(command("strace", &["-ff", "-s", "0"]), "strace");
    let texts = fs::read_dir(&traces)
        .unwrap()
        .map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap());
    let mut expected = by_strace(&texts.collect::<String>());
    assert_eq!(run(sysbeam(&["--json"]), "sysbeam"), printed);
    let mut found =
        by_sysbeam(&Trace::parse(&fs::read_to_string(traces.path().join("sysbeam")).unwrap()));

    assert!(expected.len() > 15);
    found.retain(|key, count| expected.get(key) != Some(count) || expected.remove(key).is_none());
    assert!(
        found.is_empty() && expected.is_empty(),
        "only sysbeam: {found:#?}\nonly strace: {expected:#?}"
    );
}

#[test]
fn cat() {
    assert_same_as_strace(&["cat", "/etc/hosts"]);
}

#[test]
fn ls() {
    assert_same_as_strace(&["ls", "-lR", "tree", "/usr/include/linux"]);
}

#[test]
fn a_shell_pipeline() {
    assert_same_as_strace(&["sh", "-c", "cat tree/deep/hello.c | tr a-z A-Z | wc -c"]);
}

#[test]
fn gcc() {
    assert_same_as_strace(&[
        "setarch",
        "-R",
        "gcc",
        "-O1",
        "-Wl,--build-id=none",
        "tree/deep/hello.c",
    ]);
}

#[test]
fn python_with_threads() {
    let script = "import os, threading
threads = [threading.Thread(target=lambda n=n: [os.path.exists(f'{n}-{i}') for i in range(50)]) for n in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
import time; time.sleep(1)";
    assert_same_as_strace(&["/usr/bin/python3", "-B", "-c", script]);
}
