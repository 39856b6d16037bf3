//! Filters on calls. Each is tried live, on a recording, and on the kernel's counts.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::summaries::sum;
use crate::support::*;

const BACKENDS: [&str; 2] = ["--backend=bpf", "--backend=ptrace"];

/// A folder for a program to run in, and for its recording.
struct Scene(TempDir);

fn digest(trace: &Trace, field: &str) -> Value {
    trace.of_type("syscall").iter().map(|call| call.pointer(field).cloned()).collect()
}

impl Scene {
    fn new() -> Scene {
        Scene::of("sieve", &[])
    }

    fn of(name: &str, options: &[&str]) -> Scene {
        let scene = Scene(tempfile::tempdir().unwrap());
        scene.run(&[&["record", "-o", "../perf.data"], options, &[&program(name)]].concat());
        scene
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        let folder = self.0.path().join("work");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).unwrap();
        sysbeam(&["trace"]).args(arguments).current_dir(folder).succeed()
    }

    fn trace(&self, options: &[&str], source: &[&str]) -> Trace {
        Trace::parse(&self.run(&[&["--json", "-o", "-"], options, source].concat()).stdout)
    }

    /// Asserts that the calls which pass have these values at a JSON pointer.
    #[track_caller]
    fn check(&self, options: &[&str], field: &str, wanted: Value) -> Trace {
        let live = self.trace(options, &[&program("sieve")]);
        assert_eq!(digest(&live, field), wanted, "live: {options:?}");
        let replayed = self.trace(options, &["-S", "-i", "../perf.data"]);
        assert_eq!(digest(&replayed, field), wanted, "replayed: {options:?}");
        for summarised in [replayed, self.trace(options, &["-s", &program("sieve")])] {
            let calls =
                summarised.of_type("summary").into_iter().map(|it| it["calls"].as_u64().unwrap());
            assert_eq!(calls.sum::<u64>(), wanted.as_array().unwrap().len() as u64, "{options:?}");
        }
        live
    }

    #[track_caller]
    fn check_writes(&self, expression: &str, counts: Value) {
        self.check(&["-e", "write", "--filter", expression], "/args/count", counts);
    }
}

#[test]
fn duration_keeps_slow_calls_whole() {
    let options = ["--duration", "250", "-e", "clock_nanosleep,poll,getppid"];
    let trace = Scene::new().check(&options, "/name", json!(["clock_nanosleep", "poll"]));
    let (sleep, poll) = (trace.last("clock_nanosleep"), trace.last("poll"));
    assert!(
        sleep["args"].to_string().contains("300000000")
            && poll["args"].to_string().contains("POLLIN")
    );
    let [start, length, next] =
        [&sleep["time_ns"], &sleep["duration_ns"], &poll["time_ns"]].map(|it| it.as_u64().unwrap());
    assert!(length >= 300_000_000 && start + length <= next);
}

#[test]
fn failure_includes_what_so_error_reports() {
    let options = ["--failure", "-e", "write,connect,getsockopt,exit_group"];
    let trace = Scene::new().check(&options, "/errno", json!(["EBADF", "EINPROGRESS", null]));
    assert!(trace.last("getsockopt")["args"].to_string().contains("ECONNREFUSED"));
    assert_eq!(trace.end()["events"], 3);
}

#[test]
fn path_matches_every_spelling_and_later_uses() {
    let scene = Scene::new();
    let only = |glob| ["--path", glob, "-e", "openat,write,access,close"];
    let all = json!(["openat", "write", "access", "openat", "write", "write", "close"]);
    scene.check(&only("dir/wanted"), "/name", all.clone());
    scene.check(&only("*/w?nted"), "/name", all);
    scene.check(&only("link"), "/name", json!(["openat", "write"]));
    scene.check(&only("dir"), "/args/filename", json!(["dir"]));
}

#[test]
fn expressions_test_arguments_and_results() {
    let scene = Scene::new();
    scene.check_writes("fd == 3 && count > 100", json!([150]));
    scene.check_writes("!(count >= 4) || fd < 0", json!([1, 3, 5]));
    scene.check_writes("ret > 100 || errno == EBADF", json!([150, 101, 5]));
    scene.check_writes("ret == -1 && ret == -EBADF && ret < 0 && ret == -9", json!([5]));
    scene.check_writes("arg2 & 0x80 && duration > 1ns && common_pid != 0", json!([150]));
}

#[test]
fn expressions_test_names_and_texts() {
    let scene = Scene::new();
    scene.check_writes(r#"buf ~ "GET /*" && !(fd ~ "*/other")"#, json!([101, 5]));
    scene.check_writes(r#"abspath ~ "*/moved" || buf == G"#, json!([1, 4]));
    scene.check(&["--filter", "flags & O_CREAT && dfd == CWD"], "/args/filename", json!(["other"]));
    scene.check(&["--filter", "mode == 0644 && syscall ~ open*"], "/name", json!(["openat"]));
    let scoped = ["-e", "write", "--filter", "count == 3", "-e", "getppid"];
    scene.check(&scoped, "/name", json!(["write", "getppid"]));
}

#[test]
fn time_counts_from_the_start() {
    let (scene, recording) = (Scene::new(), ["-i", "../perf.data"]);
    let times = digest(&scene.trace(&[], &recording), "/time_ns");
    let between = format!("time > {}ns && time <= {}ns", times[4], times[7]);
    let chosen = digest(&scene.trace(&["--filter", &between], &recording), "/time_ns");
    assert_eq!(chosen.as_array().unwrap()[..], times.as_array().unwrap()[5..8]);
    let late = ["-e", "poll,getppid", "--filter", "time > 300ms && syscall == poll || time > 999s"];
    scene.check(&late, "/name", json!(["poll"]));
}

#[test]
fn texts_are_searched_beyond_what_lines_show() {
    let scene = Scene::of("needles", &["--string-limit", "64K", "--no-abbrev"]);
    let needles = program("needles");
    let sources = [[BACKENDS[0], &needles], [BACKENDS[1], &needles], ["-i", "../perf.data"]];
    for (options, results, undecided) in [
        (["-ewrite", "--filter", r#"buf ~ "*ERROR*""#], json!([100, 101, 65500]), json!(2)),
        (["-ewrite", "--filter", r#"!(buf ~ "*ERROR*")"#], json!([102]), json!(2)),
        (["-ewrite", "--filter", r#"buf ~ "ERROR*" && count != 103"#], json!([100]), json!(null)),
        (["-e!write", "--filter", r#"data ~ "*ERROR*""#], json!([104, 104, 8, 200]), json!(null)),
        (["-eexecve", "--filter", r#"argv == "--last""#], json!([-1]), json!(null)),
        (["-eexecve", "--filter", r#"envp == "NEEDLE=1""#], json!([-1]), json!(null)),
        (["-eppoll", "--path", "*/last"], json!([0]), json!(null)),
    ] {
        for source in sources {
            let trace = scene.trace(&[&["--string-limit=32"], &options[..]].concat(), &source);
            assert_eq!(digest(&trace, "/ret"), results, "{options:?} {source:?}");
            assert_eq!(trace.end()["undecided"], undecided, "{options:?} {source:?}");
            for call in trace.of_type("syscall") {
                assert!(call["fds"].as_object().unwrap().len() <= 32, "{call}");
                assert!(!call.to_string().contains(&".".repeat(33)), "{call}");
            }
        }
    }
}

#[test]
fn what_a_recording_has_cut_is_counted() {
    let scene = Scene::of("needles", &[]);
    for (options, undecided) in [
        (["-ewrite", "--filter", r#"buf ~ "*ERROR*""#], 5),
        (["-eexecve", "--filter", r#"argv == "--last""#], 1),
        (["-eppoll", "--path", "*/last"], 1),
    ] {
        assert_eq!(scene.trace(&options, &["-i", "../perf.data"]).end()["undecided"], undecided);
    }
    let data = scene.0.path().join("perf.data");
    let ran = sysbeam(&["strace", "-eppoll", "-P/none", "--input"]).arg(data).succeed();
    assert_lines(&ran.stderr, &["1 call is left out undecided"]);
}

#[test]
fn a_trigger_searches_as_a_filter_does() {
    let (scene, needles) = (Scene::of("needles", &[]), program("needles"));
    let options = ["-ewrite", "--last=1", "--trigger", r#"syscall == write && data ~ "*ERROR*""#];
    for (source, results, notice) in [
        (&[&*needles][..], json!([100, 101, 65500]), "not be decided for 2 calls"),
        (&["-i", "../perf.data"], json!([100]), "not be decided for 5 calls"),
    ] {
        let trace = scene.trace(&options, source);
        assert_eq!(digest(&trace, "/ret"), results);
        assert!(trace.of_type("notice").iter().any(|it| it.to_string().contains(notice)));
    }
    for backend in BACKENDS {
        let scene = Scene::of("needles", &[&options[..], &[backend]].concat());
        let trace = scene.trace(&["--string-limit=64K"], &["-i", "../perf.data"]);
        assert_eq!(digest(&trace, "/ret"), json!([100, 101, 65500]));
        let stored = fs::read(scene.0.path().join("perf.data")).unwrap();
        assert!(!stored.windows(33).any(|bytes| bytes == [b'.'; 33]), "{backend}");
    }
    let mut strace = sysbeam(&["strace"]);
    let ran = strace.args(options).arg(&needles).current_dir(&scene.0).succeed();
    assert_lines(&ran.stderr, &[r#"^write\(3, "\.{32}"\.\.\., 65500\)"#]);
}

#[test]
fn the_text_of_a_path_is_not_a_use_of_the_file() {
    let (scene, needles) = (Scene::of("needles", &[]), program("needles"));
    let calls = "-e/link,memfd_create";
    for source in [[BACKENDS[0], &needles], [BACKENDS[1], &needles], ["-i", "../perf.data"]] {
        let trace = scene.trace(&[calls, "--path", "*/work/last"], &source);
        assert_eq!(digest(&trace, "/name"), json!(["unlink"]), "{source:?}");
    }
    let ours = (SYSBEAM.into(), &["strace"][..]);
    for (tracer, words) in [ours].into_iter().chain(strace7().map(|path| (path, &[][..]))) {
        let mut tracer = command(tracer, words);
        tracer.args(["-qq", "-a1", calls, "-Plast", &needles]);
        let ran = tracer.current_dir(tempfile::tempdir().as_ref().unwrap()).succeed();
        assert_eq!(ran.stderr, "unlink(\"last\") = 0\n");
    }
}

#[test]
fn failure_includes_what_seccomp_kills() {
    let (subject, folder) = (program("seccomp_kill"), tempfile::tempdir().unwrap());
    let data = folder.path().join("perf.data").display().to_string();
    for action in ["process", "thread", "trap"] {
        for backend in BACKENDS {
            sysbeam(&["trace", "record", "-o", &data, backend, &subject, action]).run();
            for source in [&[backend, &subject, action][..], &["-i", &data]] {
                let trace = Trace::of(&[&["--failure", "-echdir,exit_group"], source].concat());
                assert_eq!(digest(&trace, "/ret"), json!([null]), "{action} {source:?}");
                // BPF learns of a single thread's death when its memory may be gone.
                if (action, backend) != ("thread", "--backend=bpf") {
                    assert_eq!(trace.last("chdir")["args"]["filename"], "/refused");
                }
            }
            // It has no error, so strace's -Z leaves it out.
            let ran = sysbeam(&["strace", "-fZ", "-echdir", backend, &subject, action]).run();
            assert!(ran.stderr.contains("+++") && !ran.stderr.contains("chdir(\"/"), "{ran:?}");
        }
    }
}

#[test]
fn comm_filter_follows_a_threads_name() {
    let scene = Scene::new();
    let only = |names| ["--comm-filter", names, "-e", "execve,getppid"];
    scene.check(&only("sieve"), "/name", json!(["execve"]));
    scene.check(&only("x,a rather long name"), "/name", json!(["getppid"]));
    scene.check(&only("*long*"), "/name", json!(["getppid"]));
    assert_eq!(scene.check(&only("sie"), "/name", json!([])).lines.len(), 2);
}

#[test]
fn the_kernel_sends_no_call_that_it_can_reject() {
    for options in [
        &["--failure"][..],
        &["--duration", "100s"],
        &["--filter", "ret == 0"],
        &["--comm-filter", "other*"],
        &["--path", "/"],
        &["-D", "1000s"],
        &["-s"],
    ] {
        let mut command = sysbeam(&["trace", "--tool_stats", "-e", "getppid"]);
        assert_lines(
            &command.args(options).arg(program("burst")).succeed().stderr,
            &["calls_sent: 0$"],
        );
    }
}

#[test]
fn straces_filters_on_the_result_reach_the_kernel() {
    let sent = |options: &[&str], calls| {
        // The flight recorder counts all that the kernel sends.
        let mut command = sysbeam(&["strace", "-f", "--last", "1", "-e", calls]);
        let script = "for i in $(seq 300); do kill -0 $$; cd /nowhere; done 2>&-; true";
        let notice = command.args(options).args(["sh", "-c", script]).succeed().stderr;
        let count = notice.split("for the last ").nth(1).and_then(|it| it.split(' ').next());
        count.unwrap().parse::<u32>().unwrap() / 300
    };
    assert_eq!(sent(&[], "kill,chdir"), 2);
    assert_eq!([sent(&["-Z"], "kill"), sent(&["-z"], "chdir")], [0, 0]);
    assert_eq!(sent(&["-Z", "--trigger", "sig == SIGKILL"], "kill"), 1);
    assert_eq!(sent(&["-e", "status=failed"], "kill,chdir"), 1);
}

#[test]
fn an_ignored_signal_follows_its_call_although_the_entry_waited_in_the_kernel() {
    let arguments = ["strace", "-z", "-e", "kill", "sh", "-c", "trap '' USR1; kill -USR1 $$"];
    let lines = sysbeam(&arguments).succeed().stderr;
    assert!(lines.starts_with("kill(") && lines.contains("\n--- SIGUSR1"), "{lines}");
}

#[test]
fn delay_leaves_out_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let script = "cd /; sleep 1.5; cd /tmp";
    let data = folder.path().join("perf.data").display().to_string();
    sysbeam(&["trace", "record", "-o", &data, "sh", "-c", script]).succeed();
    for source in [&["sh", "-c", script][..], &["-i", &data]] {
        let trace = Trace::of(&[&["-S", "-D", "1400", "-e", "chdir"], source].concat());
        assert_eq!(trace.last("chdir")["args"]["filename"], "/tmp");
        let times = trace.lines.iter().filter_map(|line| line["time_ns"].as_u64());
        assert!(times.min() >= Some(1_400_000_000));
        assert_eq!(sum(&trace, "chdir", "calls"), trace.calls("chdir").len() as u64);
    }
}

#[test]
fn max_events_ends_the_trace_and_leaves_the_command() {
    let script = "cat /dev/null | cat; exec sleep 1000";
    let trace = Trace::of(&["--max-events", "70", "sh", "-c", script]);
    assert_eq!(*trace.end(), json!({"type": "end", "events": 70, "lost": 0}));
    let ran = sysbeam(&["trace", "--max-events=4", "-e", "getppid", &program("burst")]).succeed();
    assert_eq!(
        ran.stderr.lines().filter(|line| line.contains(") = ")).count(),
        4,
        "{}",
        ran.stderr
    );
    let trace = Trace::of(&["-s", "--max-events=4", "-e", "getppid", &program("burst")]);
    assert_eq!(sum(&trace, "getppid", "calls"), 4);
}

#[test]
fn mistakes_are_pointed_at() {
    for (expression, message) in [
        ("cuont > 1", "did you mean `count`?\n    cuont > 1\n    ^^^^^"),
        ("errno == ENOET", "did you mean `ENOENT`?"),
        (
            "flags & O_CREAT|O_TRUNK",
            "did you mean `O_TRUNC`?\n    flags & O_CREAT|O_TRUNK\n                    ^^^^^^^",
        ),
        ("syscall == wirte", "did you mean `write`?"),
        ("flags & O_RDONLY", "never holds"),
        ("duration > 5", "needs a unit"),
        ("time > 5", "needs a unit"),
        ("data > 5", "can only be compared"),
        ("count ~ 1", "~ is for texts"),
        ("comm < x", "can only be compared"),
        ("fd = 1", "expected one of"),
    ] {
        let ran = sysbeam(&["trace", "-e", "write,openat", "--filter", expression, "true"]).run();
        assert!(ran.stderr.contains(message) && ran.status.code() == Some(2), "{ran:?}");
    }
    for (options, message) in [
        (&["--duration", "soon"][..], "give milliseconds"),
        (&["--path", ""], "empty"),
        (&["--path", "/a["], "[[]"),
        (&["--max-events", "0"], "1.."),
        (&["--failure", "-e", "sched:sched_switch"], "none are traced"),
        (&["--path", "/", "--summary-mode", "cgroup"], "needs the kernel's counts"),
        (&["--max-events", "1", "--bpf-summary"], "needs the kernel's counts"),
    ] {
        let ran = sysbeam(&["trace"]).args(options).arg("true").run();
        assert!(ran.stderr.contains(message) && ran.status.code() == Some(2), "{ran:?}");
    }
}
