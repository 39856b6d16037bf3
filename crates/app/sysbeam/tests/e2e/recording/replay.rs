//! `trace record`, then `trace -i`.

use super::*;

/// Times and ids, which differ between any two runs, and the addresses of execve's arguments.
const VARYING: &str = r#"(?m)^ *[\d.]+ (\( *[\d.]* ?m?s?\): )?steady/\d+|"(time_ns|duration_ns|pid|tid|old_tid)":\d+|"time":"[^"]*"|0x55555[0-9a-f]{7}"#;

/// Whether a call counts as blocked depends on the machine's load, so this undoes that.
fn comparable(trace: &str, varying: &str) -> String {
    let joined = regex_lite::Regex::new(r#"(?m)^\{"type":"blocked".*\n|^.* (\w+\(.*) \.\.\.\n(.*)  \.\.\. \[continued\]: \w+\(\)\)"#).unwrap();
    let join = |found: &regex_lite::Captures| {
        found.get(1).map_or(String::new(), |call| format!("{} {}", &found[2], call.as_str()))
    };
    masked(&joined.replace_all(trace, join), varying)
}

#[test]
fn an_unprivileged_replay_equals_the_live_trace_byte_for_byte() {
    let folder = Folder::new();
    let script =
        format!("{} & cat /etc/passwd | sort -o sorted; sleep 0.3; wait; kill -TERM $$", steady());
    for options in ["-z", "--string-limit 1M", "--syscalls -e sched:* -F all"] {
        let live = folder
            .sysbeam(&format!("trace record -q --show {options} sh -c"))
            .arg(&script)
            .run()
            .with_status(143)
            .stderr;
        assert_lines(&live, &["sort/.* write\\(", r"\[continued\]", "killed by SIGTERM"]);
        // The kernel may skip a tracepoint's program, and the recorder then warns of that too.
        let live = live.split_inclusive('\n').filter(|line| !line.contains("warning: up to"));
        let live = String::from_iter(live);
        folder.command("chmod", "644 perf.data").succeed();
        assert!(folder.as_nobody("trace -i perf.data").succeed().stderr == live, "{options}");
    }
}

#[test]
fn a_replay_in_any_style_equals_a_live_run_in_that_style() {
    let (folder, program) = (Folder::new(), steady());
    let run = |line: String| {
        folder.command("setarch", &format!("-R {SYSBEAM} {line} {program}")).run().with_status(7)
    };
    run("trace record --string-limit 300K".into());
    for options in
        ["--json", "-e write,open*", "--json -e !close", "--string-limit 5", "--string-limit 300K"]
    {
        let options = format!("-o - --string-limit 32 {options}");
        let (live, replayed) = (
            run(format!("trace {options}")),
            folder.output(&format!("trace -i perf.data {options}")),
        );
        assert!(live.stdout.contains("/dev/null"), "{live:?}");
        assert_eq!(comparable(&replayed, VARYING), comparable(&live.stdout, VARYING), "{options}");
    }
    for options in [
        "-yy",
        "-n -i -xx -s8",
        "-e trace=%desc -P /dev/zero",
        "-e write=3 -e write",
        "-z -c -U calls,name -S name",
    ] {
        let options = format!("-o - -s32 {options}");
        let (live, replayed) = (
            run(format!("strace {options}")),
            folder.output(&format!("strace --input perf.data {options}")),
        );
        assert!(live.stdout.contains("close") || live.stdout.contains("write"), "{live:?}");
        assert!(
            masked(&replayed, VARYING) == masked(&live.stdout, VARYING),
            "{options}\n{replayed:.2000}\n{:.2000}",
            live.stdout
        );
    }
}

#[test]
fn a_replayed_summary_counts_as_the_live_one() {
    let folder = Folder::new();
    folder.output(&format!("trace record {}", dd(100)));
    let counts = |line: &str| {
        let table = folder.output(line);
        let rows = table.lines().filter(|row| has_line(row, r"^ *(read|write|openat|close) +\d"));
        rows.map(|row| row.split_whitespace().take(3).collect::<Vec<_>>().join(" "))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let replayed = counts("trace -s -o - -i perf.data");
    assert!(replayed.contains("write 100 0"), "{replayed:?}");
    assert_eq!(replayed, counts(&format!("trace -s -o - {}", dd(100))));
}

#[test]
fn strace_replays_children_only_with_f_and_counts_cpu_time() {
    let folder = Folder::new();
    folder.sysbeam("trace record sh -c").arg("sleep 0.5; :").succeed();
    assert!(!folder.output("strace --input perf.data -o -").contains("nanosleep"));
    assert_lines(&folder.output("strace --input perf.data -o - -f"), &[r"^\d+ +clock_nanosleep\("]);
    let seconds = |options: &str| {
        let table = folder.output(&format!(
            "strace --input perf.data -o - -f -e clock_nanosleep -U total-time {options}"
        ));
        table.lines().last().unwrap().split_whitespace().next().unwrap().parse::<f64>().unwrap()
    };
    assert!(seconds("-c") < 0.25 && seconds("-c -w") >= 0.5);
}

#[test]
fn signals_children_and_blocked_calls_are_replayed() {
    let folder = Folder::new();
    folder
        .sysbeam("trace record -z sh -c")
        .arg("sleep 0.4 & wait; kill -TERM $$")
        .run()
        .with_status(143);
    let trace = Trace::parse(&folder.output("trace -i perf.data --json -o -"));
    assert!(trace.of_type("blocked").iter().any(|call| call["name"] == "clock_nanosleep"));
    assert_eq!(trace.of_type("exit").last().unwrap()["signal"], "SIGTERM");

    let child = &trace.of_type("fork")[0]["child_pid"];
    let narrowed =
        Trace::parse(&folder.output(&format!("trace -i perf.data --json -o - -p {child}")));
    assert!(narrowed.of_type("syscall").iter().all(|call| call["pid"] == *child));
    assert_eq!(narrowed.calls("clock_nanosleep").len(), 1);
}

#[test]
fn no_payloads_keeps_the_data_out_of_the_file() {
    let (folder, program) = (Folder::new(), compile("recording/secret.c", &[]));
    let holds = |text: &str| {
        folder.bytes("perf.data").windows(text.len()).any(|bytes| bytes == text.as_bytes())
    };
    folder.output(&format!("trace record {program}"));
    assert!(holds("hunter2"));
    folder.output(&format!("trace record --no-payloads {program} an-argument"));
    assert!(!holds("hunt") && !holds("an-argument"));
    let trace = folder.output("trace -i perf.data -o -");
    assert_lines(
        &trace,
        &[
            "execve.*/secret",
            r"write\(fd: \d.*, buf: 0x[0-9a-f]+, count: 16\) = 16",
            "/a/path/that/stays",
        ],
    );
}

#[test]
fn losses_are_replayed() {
    let folder = Folder::new();
    // The command stops the recorder, so the small ring must overflow.
    let script = format!("kill -STOP $PPID; {}; kill -CONT $PPID", dd(20_000));
    let recorded = folder
        .sysbeam("trace record --fail-on-loss -m 64K -e read,write sh -c")
        .arg(script)
        .run()
        .with_status(3);
    let trace = Trace::parse(
        &folder
            .sysbeam("trace -i perf.data --json -o - --fail-on-loss")
            .run()
            .with_status(3)
            .stdout,
    );
    let lost = trace.end()["lost"].as_u64().unwrap();
    assert!(
        lost > 30_000 && recorded.stderr.contains(&format!(" {lost} events were lost")),
        "{recorded:?}"
    );
    assert!(
        folder
            .sysbeam("script")
            .succeed()
            .stderr
            .contains(&format!("lost while recording: {lost}\n"))
    );
}

#[test]
fn the_version_1_fixture_still_replays() {
    let folder = Folder::new();
    let fixture = |name: &str| repository("crates/app/sysbeam/tests/recording").join(name);
    fs::copy(fixture("version1.data"), folder.path("perf.data")).unwrap();
    let trace = Trace::parse(&folder.output("trace -i perf.data --json -o -"));
    assert_eq!(
        (&trace.lines[0]["host"], &trace.lines[0]["arch"]),
        (&"example".into(), &"x86_64".into())
    );
    let (write, read) = (trace.calls("write")[0], trace.last("read"));
    assert_eq!((&write["fds"]["3"], &write["ret"]), (&"/dev/null".into(), &17.into()));
    assert_eq!(write["args"]["buf"]["base64"], "YSAicXVvdGVkIgl0ZXh0Cv8=");
    assert_eq!(read["args"]["buf"], "\0".repeat(16));
    assert_eq!(trace.of_type("exit")[0]["code"], 7);
    assert_lines(&folder.output("script"), &[r"^ +steady .* raw_syscalls:sys_enter: NR 1 \(3, "]);
}

/// The last release made these recordings, and `replays.txt` has what it printed for each command.
#[test]
fn recordings_of_the_last_release_replay_as_they_did() {
    let fixtures = repository("crates/app/sysbeam/tests/recording/released");
    let replays = format!("\n{}", fs::read_to_string(fixtures.join("replays.txt")).unwrap());
    let replays = Vec::from_iter(replays.split("\n$ ").skip(1));
    assert_eq!(replays.len(), 18);
    // JSON has gained these members since.
    let added = regex_lite::Regex::new(
        r#","abspath":("([^"\\]|\\.)*"|\{[^}]*\})|("old_tid":\d+),"argv":\[.*\]"#,
    )
    .unwrap();
    for (line, expected) in replays.iter().map(|replay| replay.split_once('\n').unwrap()) {
        let ran = sysbeam(&words(line)).current_dir(&fixtures).succeed();
        assert_eq!(added.replace_all(&ran.stdout, "$3").trim_end(), expected.trim_end(), "{line}");
    }
}

#[test]
fn calls_have_the_names_of_the_recordings_architecture() {
    let folder = Folder::new();
    folder.sysbeam(&format!("record -e raw_syscalls:* {}", steady())).run().with_status(7);
    let mut bytes = folder.bytes("perf.data");
    for at in 0..bytes.len() - 8 {
        if bytes[at..].starts_with(b"x86_64\0\0") {
            bytes[at..at + 7].copy_from_slice(b"aarch64");
        }
    }
    fs::write(folder.path("arm.data"), bytes).unwrap();
    let names = |file: &str, selection: &str| {
        let trace =
            Trace::parse(&folder.output(&format!("trace --json -o - -i {file} -e {selection}")));
        trace.of_type("syscall").iter().map(|call| call["nr"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(names("perf.data", "write"), [1, 1]);
    assert_eq!(names("arm.data", "io_destroy"), [1, 1]);
    assert_lines(&folder.output("strace --input arm.data -o - -e io_destroy"), &[r"^io_destroy\("]);
}

#[test]
fn a_replay_refuses_what_it_cannot_do() {
    let folder = Folder::new();
    folder.output("record true");
    for (line, status, message) in [
        ("trace -i perf.data", 1, "sysbeam script"),
        ("trace -i perf.data -o perf.data", 2, "would replace the recording"),
        ("trace -i perf.data true", 2, "cannot take a command"),
        ("trace -i /bin/sh", 1, "not a perf.data file: at offset 0"),
        ("script -i nothing", 1, "nothing: No such file"),
    ] {
        let ran = folder.sysbeam(line).run().with_status(status);
        assert!(ran.stderr.contains(message), "{ran:?}");
    }
}

#[test]
fn tracepoints_faults_and_stacks_replay_as_they_were_traced() {
    let (folder, program) = (Folder::new(), steady());
    let run = |line: String| {
        folder.command("setarch", &format!("-R {SYSBEAM} {line} {program}")).run().with_status(7)
    };
    let chosen = "-e close,sched:sched_process_exit,signal:*";
    let options = format!("{chosen} --call-graph dwarf --max-stack 2");
    run(format!("trace record {options}"));
    let (live, replayed) =
        (run(format!("trace -o - {options}")).stdout, folder.output("trace -i perf.data -o -"));
    let varying = format!(r"{VARYING}|pid: \d+");
    assert_lines(&live, &[r" close\(", "_start", "sched:sched_process_exit"]);
    assert_eq!(comparable(&replayed, &varying), comparable(&live, &varying));
    let narrowed = folder.output("trace -i perf.data -o - -e sched:*");
    assert!(narrowed.contains("sched_process_exit") && !narrowed.contains("close("));
    assert_lines(&folder.output("script"), &["sched:sched_process_exit: comm=steady pid="]);
    assert_eq!(folder.output("script"), folder.perf("script").stdout);

    run("trace record --no-syscalls -F all --switch-output=2K".into());
    let last = super::files::switched_files(&folder).remove(2);
    assert_lines(&folder.output(&format!("trace -o - -i {last}")), &["steady/.* minfault"]);
    assert_lines(&folder.perf(&format!("script -i {last}")).stdout, &["steady .* minor-faults: "]);
}

#[test]
fn calls_that_cannot_wait_for_their_verdict_are_not_recorded_if_rejected() {
    let folder = Folder::new();
    let options = "-q --no-bpf-event --duration 1h --string-limit 4096";
    folder.output(&format!("trace record {options} dd if=/dev/zero of=/dev/null bs=4k count=2"));
    let lines = folder.output("trace -i perf.data -o -");
    assert!(lines.contains("+++ exited with 0 +++"), "{lines}");
    assert!(["execve(", "write(", "LOST"].iter().all(|it| !lines.contains(it)), "{lines}");
}
