//! The flight recorder.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::*;

fn notices(trace: &Trace) -> Vec<&str> {
    trace.of_type("notice").iter().map(|it| it["text"].as_str().unwrap()).collect()
}

fn paths<'a>(trace: &'a Trace, call: &str) -> Vec<&'a Value> {
    trace.calls(call).iter().map(|it| &it["args"]["filename"]).collect()
}

/// The trace of `late_crash`, and the most memory that sysbeam had, in MiB.
fn crash_after(writes: &str) -> (Trace, u64) {
    let measure = "import resource, subprocess, sys
assert subprocess.call(sys.argv[1:]) == 139
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)";
    let ran = command("python3", &["-c", measure, SYSBEAM, "--json", "--last", "20"])
        .args([&program("late_crash"), writes])
        .succeed();
    (Trace::parse(&ran.stderr), ran.stdout.trim().parse().unwrap())
}

#[test]
fn the_last_of_a_million_calls_show_at_a_crash_in_flat_memory() {
    let (_, usual) = crash_after("100000");
    let (trace, memory) = crash_after("1000000");
    // The records are over 200 MiB. The spool may take 32 while the reader is behind.
    assert!(memory < usual + 64, "{usual} MiB grew to {memory}");
    let counts = r"was killed by SIGSEGV; 20 events kept, (1000\d{3}) dropped before them";
    assert_lines(notices(&trace)[0], &[counts]);
    let writes = trace.calls("write");
    assert!((15..20).contains(&writes.len()), "{:#?}", trace.lines);
    assert!(writes.iter().all(|write| write["fds"]["3"] == "/dev/null"));
    assert_eq!(paths(&trace, "access"), ["/last/words"]);
    assert_eq!(trace.of_type("signal")[0]["signal"], "SIGSEGV");
    assert_eq!(trace.of_type("exit").len(), 2);
    assert!(trace.last("read")["fds"].to_string().contains("pipe:"));
    assert_eq!((notices(&trace).len(), &trace.end()["lost"]), (1, &0.into()));
}

#[test]
fn a_recording_and_both_styles_have_the_same_last_moments() {
    let (folder, crash) = (tempfile::tempdir().unwrap(), program("late_crash"));
    let run = |line: &str, status| {
        let words: Vec<_> = line.split(' ').collect();
        sysbeam(&words).current_dir(folder.path()).run().with_status(status).stderr
    };
    let strace = sysbeam(&["strace", "-y", "--last", "5", &crash, "500"]).run().stderr;
    assert_lines(&strace, &[r"^write\(3</dev/null>", "/last/words", "killed by SIGSEGV"]);
    run(&format!("trace record --last 9 -o short {crash} 500"), 139);
    run(&format!("trace record -o whole {crash} 500"), 139);
    for replay in ["trace -i short", "trace -i whole --last 9", "strace --input whole -fy --last 9"]
    {
        let text = run(replay, 0);
        assert_lines(&text, &["9 events kept", r"write\(.*3</dev/null>", "/last/words", "SIGSEGV"]);
        assert!(text.lines().count() < 20, "{text}");
    }
}

#[test]
fn each_match_of_the_trigger_gives_what_is_new() {
    let script = "for name in a b stop c d e stop f; do test -e /no/$name; done; exit 0";
    let trigger = r#"errno == ENOENT && abspath == "/no/stop""#;
    let trace = Trace::of(&["--last", "2", "--trigger", trigger, "sh", "-c", script]);
    assert_eq!(paths(&trace, "newfstatat"), ["/no/b", "/no/stop", "/no/e", "/no/stop"]);
    assert_lines(notices(&trace)[1], &["matched --trigger; 2 events kept, 2 dropped"]);

    let slow = Trace::of(&["--last", "1", "--trigger", "duration > 100ms", "sleep", "0.2"]);
    assert!(slow.last("clock_nanosleep")["duration_ns"].as_u64().unwrap() > 100_000_000);
}

#[test]
fn time_and_memory_bound_what_is_kept() {
    let script = "test -e /no/early; sleep 3; test -e /no/late; exit 1";
    let trace = Trace::of(&["--last", "2s", "sh", "-c", script]);
    let seen = paths(&trace, "newfstatat");
    assert!(seen.iter().any(|it| *it == "/no/late") && !seen.iter().any(|it| *it == "/no/early"));
    let small = Trace::of(&["--last", "9m", "--last-size", "64K", &program("late_crash"), "5000"]);
    assert!((100..500).contains(&small.calls("write").len()));
    assert_lines(notices(&small)[0], &["no more fit into --last-size"]);
}

#[test]
fn sigusr2_shows_a_blocked_call_whose_end_is_then_never_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let script = "mkfifo a b; echo $$; read line < a; for n in 1 2 3 4 5; do test -e /no; done; \
        echo second; read line < b";
    let mut tracer =
        sysbeam(&["--json", "--last", "2", "sh", "-c", script]).current_dir(folder.path()).start();
    for (round, (mark, fifo)) in [("\n", "a"), ("second", "b")].into_iter().enumerate() {
        wait_until("the script", || tracer.stdout().contains(mark));
        let shell = tracer.stdout().lines().next().unwrap().to_owned();
        let state = || std::fs::read_to_string(format!("/proc/{shell}/syscall")).unwrap();
        wait_until("the open", || state().starts_with(&format!("{} ", libc::SYS_openat)));
        std::thread::sleep(std::time::Duration::from_millis(300));
        tracer.signal(Signal::SIGUSR2);
        wait_until("the dump", || tracer.stderr().matches("SIGUSR2").count() > round);
        std::fs::write(folder.path().join(fifo), "go\n").unwrap();
    }
    let trace = Trace::parse(&tracer.finish().with_status(0).stderr);
    let blocked: Vec<_> =
        trace.of_type("blocked").iter().map(|it| &it["args"]["filename"]).collect();
    assert_eq!(blocked, ["a", "b"]);
    assert_eq!(paths(&trace, "openat"), ["a", "b"]);
    assert!(trace.calls("openat").iter().all(|call| call["ret"].is_u64()));
}

#[test]
fn a_signal_or_a_timer_that_ends_the_trace_is_a_cause() {
    let folder = tempfile::tempdir().unwrap();
    let script = "test -e /no/last; kill -$0 $PPID; exec 2>&-; read line < never";
    command("mkfifo", &["never"]).current_dir(&folder).succeed();
    let run = |line: &str, signal| {
        let words: Vec<_> = line.split(' ').collect();
        sysbeam(&words).args(["sh", "-c", script, signal]).current_dir(&folder).run().stderr
    };
    for (line, signal) in [
        ("trace --last 50", "INT"),
        ("trace --backend ptrace --last 50", "TERM"),
        ("strace --last 50", "QUIT"),
    ] {
        let cause = format!(r"the trace ends after SIG{signal}; \d+ events kept");
        assert_lines(&run(line, signal), &[&cause, "/no/last"]);
    }
    run("trace record --last 50 -o short", "TERM");
    run("trace record -o whole", "TERM");
    for replay in [&["-i", "short"][..], &["-i", "whole", "--last", "50"]] {
        let text = sysbeam(replay).current_dir(&folder).succeed().stderr;
        assert_lines(&text, &["ends after SIGTERM", "/no/last"]);
    }

    let sleeper = command("sleep", &["1000"]).start();
    let timed = Trace::of(&["--last", "5", "-p", &sleeper.pid().to_string(), "sleep", "0.1"]);
    assert_lines(notices(&timed).last().unwrap(), &["the time is up"]);
    assert!(!timed.calls("clock_nanosleep").is_empty(), "{:#?}", timed.lines);
}

#[test]
fn bad_options_are_refused() {
    for (line, message) in [
        ("--last 0 true", "above 0"),
        ("--last 5x true", "such as 500ms"),
        ("--trigger ret<0 true", "--last"),
        ("--last 5 --trigger nonsense==1 true", "nonsense"),
        ("--last 5 -s true", "summary"),
        ("trace record --last 5 --switch-output true", "--switch-output"),
    ] {
        let ran = sysbeam(&line.split(' ').collect::<Vec<_>>()).run().with_status(2);
        assert!(ran.stderr.contains(message), "{line}: {}", ran.stderr);
    }
}
