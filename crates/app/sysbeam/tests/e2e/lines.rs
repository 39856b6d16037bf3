//! What the lines of `sysbeam trace` say, as text and as JSON.

use std::fs;

use serde_json::json;

use crate::support::{Run, Trace, assert_lines, command, has_line, program, repository, sysbeam};

#[test]
fn text_follows_the_interface() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("hosts"), "127.0.0.1\tlocalhost\n").unwrap();
    let ran = sysbeam(&["head", "hosts", "/nope"]).current_dir(&folder).run().with_status(1);
    assert_lines(
        &ran.stderr,
        &[
            r#"^ +\d+\.\d{3} \( *\d+\.\d{3} ms\): head/\d+ openat\(dfd: CWD, filename: "/etc/ld.so.cache", flags: RDONLY\|CLOEXEC\) = 3$"#,
            r#"read\(fd: 3</.*/hosts>, buf: "127.0.0.1\\tlocalhost\\n", count: \d+\) = 20$"#,
            r#"openat\(dfd: CWD, filename: "/nope"\) = -1 ENOENT \(No such file or directory\)$"#,
            r"^ +\d+\.\d{3} \( {9}\): head/\d+ exit_group\(error_code: 1\) = \?$",
            r"^ +\d+\.\d{3} head/\d+ \+\+\+ exited with 1 \+\+\+$",
        ],
    );
}

#[test]
fn a_descriptor_of_zero_is_shown_and_other_zeros_are_not() {
    let ran = sysbeam(&["-e", "lseek", "/usr/bin/python3", "-c", "import os; os.lseek(0, 0, 0)"])
        .succeed();
    assert_lines(&ran.stderr, &[r"lseek\(fd: 0</dev/null>\) = 0$"]);
}

#[test]
fn interleaved_calls_are_continued_with_what_they_return() {
    let ran = sysbeam(&["sh", "-c", "(sleep 0.2; echo late) | cat"]).succeed();
    let entry = r"cat/\d+ read\(fd: 0<pipe:\[\d+\]>, buf: 0x\w+, count: \d+\) \.\.\.$";
    assert_lines(
        &ran.stderr,
        &[entry, r#"cat/\d+  \.\.\. \[continued\]: read\(buf: "late\\n"\)\) = 5$"#],
    );
}

#[test]
fn a_blocked_call_shows_while_it_is_blocked() {
    for (format, awaited) in [("text", "pause() ...\n"), ("json", r#"{"type":"blocked""#)] {
        let mut tracer = sysbeam(&[
            "--format",
            format,
            "-e",
            "pause",
            "/usr/bin/python3",
            "-c",
            "import signal; signal.pause()",
        ])
        .start();
        tracer.wait_for(awaited);
        assert!(tracer.is_running());
    }
}

#[test]
fn durations_are_coloured_only_when_asked() {
    let lines =
        |color| sysbeam(&["--color", color, "-e", "poll", &program("blocked")]).succeed().stderr;
    assert_lines(&lines("always"), &["\\(\x1b\\[31m *\\d+\\.\\d{3} ms\x1b\\[0m\\)"]);
    assert!(!lines("auto").contains('\x1b'));
    let on_terminal = |setting| {
        command(
            "script",
            &["-qec", &format!("{setting} {} sleep 0.01", crate::support::SYSBEAM), "/dev/null"],
        )
        .succeed()
    };
    assert!(on_terminal("TERM=xterm").stdout.contains("\x1b[31m"));
    assert!(!on_terminal("TERM=xterm NO_COLOR=1").stdout.contains('\x1b'));
}

#[test]
fn times_can_be_monotonic_or_of_day() {
    let first = |option| sysbeam(&[option, "true"]).env("TZ", "XXX-5:30").succeed().stderr;
    let uptime =
        || nix::time::clock_gettime(nix::time::ClockId::CLOCK_MONOTONIC).unwrap().tv_sec() as f64;
    let (before, line, after) = (uptime(), first("-T"), uptime() + 1.0);
    assert!(
        (before..after)
            .contains(&(line.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1000.0)),
        "{line}"
    );

    let minute =
        || command("date", &["+%H:%M"]).env("TZ", "XXX-5:30").succeed().stdout.trim().to_owned();
    let (before, line, after) = (minute(), first("--wall-clock"), minute());
    assert!(has_line(&line, &format!(r"^({before}|{after}):\d\d\.\d{{6}} \(")), "{line}");
}

#[test]
fn the_trace_goes_where_it_is_sent() {
    let ran = sysbeam(&["-o", "-", "-e", "exit_group", "true"]).succeed();
    assert!(ran.stdout.contains("exit_group()") && ran.stderr.is_empty(), "{ran:?}");
}

#[test]
fn selections_keep_only_their_calls() {
    let names = |list| {
        let trace = Trace::of(&["-e", list, "cat", "/etc/passwd"]);
        trace
            .of_type("syscall")
            .iter()
            .map(|call| call["name"].as_str().unwrap().to_owned())
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(names("clos*,openat"), ["close", "openat"].map(String::from).into());
    let (files, others) = (names("%file"), names("!%file"));
    assert!(files.contains("execve") && files.contains("openat") && files.is_disjoint(&others));
    assert_eq!(&files | &others, names("*"));
}

#[test]
fn buffers_are_cut_at_the_limit_and_marked() {
    let written = |limit| {
        Trace::of(&["--string-limit", limit, "printf", "abcdef"]).last("write")["args"]["buf"]
            .clone()
    };
    assert_eq!(written("6"), "abcdef");
    assert_eq!(written("5"), json!({"text": "abcde", "truncated": true}));
    assert_eq!(written("0"), json!({"text": "", "truncated": true}));
}

#[test]
fn json_follows_the_interface() {
    let trace = Trace::of(&["sh", "-c", "cd /etc; exec head -c 4 passwd /nope"]);
    let open = |path: &str| {
        *trace.calls("openat").iter().find(|call| call["args"]["filename"] == path).unwrap()
    };
    let found = open("passwd");
    assert_eq!(found["args"], json!({"dfd": -100, "filename": "passwd", "flags": ["O_RDONLY"]}));
    assert_eq!(
        [&found["ret"], &found["errno"], &found["fds"]],
        [&json!(3), &json!(null), &json!({"3": "/etc/passwd", "-100": "/etc"})]
    );
    let missing = open("/nope");
    assert_eq!(
        [&missing["ret"], &missing["errno"], &missing["fds"]],
        [&json!(-1), &json!("ENOENT"), &json!({})]
    );
    let last = trace.last("exit_group");
    assert!(last["ret"].is_null() && last["duration_ns"].is_null());
    assert_eq!(trace.end()["lost"], 0);
}

#[test]
fn json_fits_its_schema() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let script = ["odd_bytes", "restart", "new_syscalls", "long_args", "sigpipe", "blocked"]
        .map(program)
        .join(";");
    sysbeam(&["--json", "-o"]).arg(file.path()).args(["sh", "-c", &script]).succeed();
    let ran = command(repository("tools/check-json"), &[]).arg(file.path()).succeed();
    assert_eq!(ran.stdout.trim(), "blocked end exec exit fork signal start stopped syscall");
}

#[test]
fn descriptors_are_named_as_they_were_at_the_call() {
    let folder = tempfile::tempdir().unwrap();
    let ran = sysbeam(&["-e", "lseek", &program("descriptors")]).current_dir(&folder).succeed();
    let (here, port) = (folder.path().display(), &ran.stdout);
    let names = [
        format!("{here}/a/file>"),
        format!("{here}/a/other>"),
        format!("{here}/b/other>"),
        format!(r"{here}/b/other>\(deleted\)"),
        r"pipe:\[\d+\]>".into(),
        r"anon_inode:\[eventfd\]>".into(),
        r"/memfd:scratch>\(deleted\)".into(),
        r"net:\[\d+\]>".into(),
        r"TCP:\[\d+\]>".into(),
        format!(r"TCP:\[127.0.0.1:{port}\]>"),
        format!(r"TCP:\[127.0.0.1:\d+->127.0.0.1:{port}\]>"),
        r#"UNIX-STREAM:\[\d+,"socket"\]>"#.into(),
        r"UNIX:\[\d+->\d+\]>".into(),
    ];
    for (index, name) in names.iter().enumerate() {
        assert_lines(&ran.stderr, &[&format!(r"lseek\(fd: \d+<{name}, offset: {}\)", index + 1)]);
    }
}

#[test]
fn several_threads_format_the_same_lines() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| {
        sysbeam(&["trace"]).args(arguments).current_dir(&folder).succeed().stderr
    };
    run(&["record", "sh", "-c", &format!("{} 4 1000; {}", program("writers"), program("restart"))]);
    for format in ["text", "json"] {
        let [alone, spread] = ["1", "3"].map(|threads| {
            run(&["-i", "perf.data", "--format", format, "--format-threads", threads])
        });
        assert!(alone.lines().count() > 4000 && alone == spread, "{format}");
    }
}

#[test]
fn numbers_in_other_notations_follow_the_style_of_constants() {
    let script = "ulimit -Ss 8192; ulimit -Ht; test -c /dev/null";
    let lines = |style| sysbeam(&["strace", "-X", style, "sh", "-c", script]).succeed().stderr;
    assert_lines(
        &lines("raw"),
        &[r"rlim_cur=8388608,", r"rlim_max=18446744073709551615\}", r"st_rdev=0x103,"],
    );
    assert_lines(
        &lines("verbose"),
        &[r"rlim_cur=8388608 /\* 8192\*1024 \*/", r"st_rdev=0x103 /\* makedev\(0x1, 0x3\) \*/"],
    );
    assert!(
        Trace::of(&["true"])
            .calls("arch_prctl")
            .iter()
            .all(|call| call["args"]["arg2"].is_string())
    );
}

#[test]
fn bytes_after_the_known_fields_have_one_name_in_every_structure() {
    // Each structure's last byte is set, which makes the kernel refuse it.
    let script = "
import ctypes
call, size = ctypes.CDLL(None).syscall, ctypes.c_long(200)
tail = lambda: ctypes.create_string_buffer(bytes(199) + b'x', 200)
call(437, -100, b'/', tail(), size); call(435, tail(), size); call(321, 22, tail(), size)";
    let calls = ["-e", "openat2,clone3,bpf", "--string-limit", "200"];
    let trace = Trace::of(&[&calls[..], &["/usr/bin/python3", "-c", script]].concat());
    for (name, argument) in [("openat2", "how"), ("clone3", "uargs"), ("bpf", "uattr")] {
        let structure = &trace.last(name)["args"][argument];
        let bytes = structure["unknown_bytes"].as_str();
        assert!(bytes.is_some_and(|bytes| bytes.ends_with("\0x")), "{}", trace.last(name));
    }
}
