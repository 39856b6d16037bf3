//! `trace record`, then `trace -i`.

use super::*;

/// Times and ids, which differ between any two runs, and the addresses of execve's arguments.
const VARYING: &str = r#"(?m)^ *[\d.]+ (\( *[\d.]* ?m?s?\): )?steady/\d+|"(time_ns|duration_ns|pid|tid|old_tid)":\d+|"time":"[^"]*"|0x55555[0-9a-f]{7}"#;

#[test]
fn an_unprivileged_replay_equals_the_live_trace() {
    let (folder, program) = (Folder::new(), steady());
    let run = |line: String| {
        folder.command("setarch", &format!("-R {SYSBEAM} {line} {program}")).run().with_status(7)
    };
    for limit in ["32", "1M"] {
        run(format!("trace record --string-limit {limit}"));
        folder.command("chmod", "644 perf.data").succeed();
        for options in
            ["--color never", "--json", "-e write,open*", "--json -e !close", "--string-limit 5"]
        {
            let live = run(format!("trace -o - --string-limit {limit} {options}")).stdout;
            let replayed =
                folder.as_nobody(&format!("trace -o - -i perf.data {options}")).succeed().stdout;
            assert!(live.contains("/dev/null"), "{live}");
            assert_eq!(masked(&replayed, VARYING), masked(&live, VARYING), "{options}");
        }
    }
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
    assert!(!holds("hunt"));
    let trace = folder.output("trace -i perf.data -o -");
    assert_lines(
        &trace,
        &[
            "execve.*an-argument",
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
    let fixture = |name: &str| repository("crates/sysbeam/tests/recording").join(name);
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
    let chosen = "-e write,sched:sched_process_exit,raw_syscalls:sys_exit";
    let options = format!("{chosen} --call-graph dwarf --max-stack 2");
    run(format!("trace record {options}"));
    let (live, replayed) =
        (run(format!("trace -o - {options}")).stdout, folder.output("trace -i perf.data -o -"));
    let varying = format!(r"{VARYING}|pid: \d+");
    assert_lines(&live, &[" write\\(", "_start", "sched:sched_process_exit"]);
    assert_eq!(masked(&replayed, &varying), masked(&live, &varying));
    let narrowed = folder.output("trace -i perf.data -o - -e sched:*");
    assert!(
        narrowed.contains("sched_process_exit")
            && !narrowed.contains("write(")
            && !narrowed.contains("raw_")
    );
    assert_lines(&folder.output("script"), &["sched:sched_process_exit: comm=steady pid="]);
    assert_eq!(folder.output("script"), folder.perf("script").stdout);

    run("trace record --no-syscalls -F all --switch-output=2K".into());
    let last = super::files::switched_files(&folder).remove(2);
    assert_lines(&folder.output(&format!("trace -o - -i {last}")), &["steady/.* minfault"]);
    assert_lines(&folder.perf(&format!("script -i {last}")).stdout, &["steady .* minor-faults: "]);
}
