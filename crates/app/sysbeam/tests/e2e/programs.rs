//! On real programs, sysbeam finds the calls, paths and results that `strace -f` finds in the same run.

use std::collections::BTreeMap;
use std::fs;

use regex_lite::Regex;

use crate::support::{Run, Trace, command, sysbeam, trace_together};

/// How often each call was made with each first path and each result.
type Tally = BTreeMap<(String, String, String), u32>;

const PATH_ARGUMENTS: [&str; 3] = ["filename", "pathname", "path"];

fn add(tally: &mut Tally, name: &str, path: &str, result: &str) {
    *tally.entry((name.into(), path.into(), result.into())).or_default() += 1;
}

fn by_sysbeam(trace: &Trace) -> Tally {
    let mut tally = Tally::new();
    // The first execve is that of the shell that waits for both tracers.
    for call in trace.of_type("syscall").iter().skip(1).skip_while(|call| call["name"] != "execve")
    {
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
fn assert_same_as_strace(script: &str) {
    let (work, traces) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::create_dir_all(work.path().join("tree/deep")).unwrap();
    fs::write(
        work.path().join("tree/deep/hello.c"),
        "#include <stdio.h>\nint main(void) { return puts(\"hello\"); }\n",
    )
    .unwrap();
    let (json, mut strace) =
        (tempfile::NamedTempFile::new().unwrap(), command("strace", &["-ff", "-s0"]));
    let run = trace_together(
        sysbeam(&["--json", "-o"]).arg(json.path()).current_dir(&work),
        strace.arg("-o").arg(traces.path().join("t")),
        script,
    );
    assert_eq!(run.printed, command("sh", &["-c", script]).current_dir(&work).succeed().stdout);
    let mut expected = by_strace(&run.threads_in(traces.path()).into_values().collect::<String>());
    let mut found = by_sysbeam(&Trace::parse(&fs::read_to_string(json).unwrap()));

    assert!(expected.len() > 15);
    found.retain(|key, count| expected.get(key) != Some(count) || expected.remove(key).is_none());
    assert!(
        found.is_empty() && expected.is_empty(),
        "only sysbeam: {found:#?}\nonly strace: {expected:#?}"
    );
}

#[test]
fn cat() {
    assert_same_as_strace("cat /etc/hosts");
}

#[test]
fn ls() {
    assert_same_as_strace("ls -lR tree /usr/include/linux");
}

#[test]
fn a_shell_pipeline() {
    assert_same_as_strace("sh -c 'cat tree/deep/hello.c | tr a-z A-Z | wc -c'");
}

#[test]
fn gcc() {
    assert_same_as_strace("gcc -O1 tree/deep/hello.c");
}

#[test]
fn python_with_threads() {
    let script = "import os, threading
threads = [threading.Thread(target=lambda n=n: [os.path.exists(f'{n}-{i}') for i in range(50)]) for n in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()";
    assert_same_as_strace(&format!(r#"/usr/bin/python3 -B -c "{script}""#));
}
