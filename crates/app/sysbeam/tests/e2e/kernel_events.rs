//! Tracepoints, counters and page faults beside the calls.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

const CLOSE: &str = "syscalls:sys_enter_close";

fn text(arguments: &[&str]) -> String {
    sysbeam(&["trace"]).args(arguments).succeed().stderr
}

fn events<'a>(trace: &'a Trace, name: &str) -> Vec<&'a Value> {
    trace.of_type("event").into_iter().filter(|event| event["name"] == name).collect()
}

/// The descriptors from 1000 up that `closes 6` is seen to close, by `CLOSE`, less 1000.
fn closed(options: &[&str]) -> Vec<u64> {
    let trace = Trace::of(&[options, &[&program("closes"), "6"]].concat());
    let descriptors = events(&trace, CLOSE).into_iter().map(|event| &event["fields"]["fd"]);
    descriptors.filter_map(|fd| fd.as_u64()?.checked_sub(1000)).collect()
}

#[test]
fn tracepoints_stand_between_the_calls_in_time_order() {
    let selection = "openat,sched:sched_process_e*,syscalls:sys_enter_openat";
    assert_lines(
        &text(&["-e", selection, "/bin/cat", "/dev/null"]),
        &[
            r#"^ +\d+\.\d{3} cat/\d+ sched:sched_process_exec\(filename: "/bin/cat", pid: \d+, old_pid: \d+\)$"#,
            r"syscalls:sys_enter_openat\(.*dfd: CWD, filename: 0x\w+, flags: RDONLY\|CLOEXEC, ",
            r#" openat\(dfd: CWD, filename: "/dev/null".* = 3"#,
            r#"sched:sched_process_exit\(comm: "cat""#,
        ],
    );
}

#[test]
fn json_has_every_field_and_only_the_targets_events() {
    let _bystander = command("sh", &["-c", "while :; do sleep 0.01; done"]).start();
    let selection = "sched:sched_process_exec,raw_syscalls:sys_enter,timer:hrtimer_start";
    let trace = Trace::of(&["-e", selection, "/bin/sleep", "0.1"]);
    let [exec] = events(&trace, "sched:sched_process_exec")[..] else {
        panic!("{:#?}", trace.lines)
    };
    assert_eq!(exec["fields"]["filename"], "/bin/sleep");
    assert!(trace.of_type("event").iter().all(|event| event["pid"] == exec["pid"]));
    assert!(trace.of_type("syscall").is_empty());
    let last = &events(&trace, "raw_syscalls:sys_enter").pop().unwrap()["fields"];
    assert_eq!((&last["id"], &last["args"][0]), (&json!(libc::SYS_exit_group), &json!(0)));
    assert_eq!(last["args"].as_array().unwrap().len(), 6);
    let timers = events(&trace, "timer:hrtimer_start");
    assert!(timers.iter().any(|it| it["places"]["function"]["symbol"] == "hrtimer_wakeup"));
}

#[test]
fn syscalls_brings_the_calls_back_and_no_syscalls_takes_them_away() {
    assert!(!Trace::of(&["--syscalls", "-e", CLOSE, "true"]).calls("close").is_empty());
    assert!(!Trace::of(&["-F", "min", "true"]).calls("close").is_empty());
    let faults = Trace::of(&["--no-sys", "-F", "min", "true"]);
    assert!(faults.of_type("syscall").is_empty() && !events(&faults, "minor-faults").is_empty());
}

#[test]
fn the_kernels_own_format_can_print_them() {
    let lines = text(&["--libtraceevent_print", "-e", "sched:sched_switch", "sleep", "0.05"]);
    assert_lines(&lines, &[r"sched:sched_switch\(prev_comm=sleep .* prev_state=S ==> next_comm="]);
}

#[test]
fn a_count_limits_one_event_and_the_last_count_ends_the_trace() {
    let trace = Trace::of(&["-e", &format!("{CLOSE}/nr=3/,close"), &program("closes"), "6"]);
    assert_eq!(events(&trace, CLOSE).len(), 3);
    assert!(trace.calls("close").len() >= 6);
    let endless = command("sh", &["-c", "while :; do sleep 0.01; done"]).start();
    let trace = Trace::of(&["-e", "sched:sched_switch/nr=2/", "-p", &endless.pid().to_string()]);
    assert_eq!(trace.of_type("event").len(), 2);
}

#[test]
fn a_filter_tests_numbers() {
    let kept = |filter| closed(&["-e", CLOSE, "--filter", filter]);
    assert_eq!(kept("fd >= 1001 && !(fd == 0x3ea || fd > 1004)"), [1, 3, 4]);
    assert_eq!(kept("fd & 1 && fd <= 1003 || fd != 1000 && fd < 1003"), [1, 2, 3]);
    // The count is of those that pass, and several filters must all hold.
    let limited = format!("{CLOSE}/nr=2/");
    assert_eq!(closed(&["-e", &limited, "--filter", "fd > 1001", "--filter=fd != 1003"]), [2, 4]);
    let filter = "dfd == AT_FDCWD && dfd < 0 && !(flags & O_CLOEXEC)";
    let opens =
        Trace::of(&["-e", "syscalls:sys_enter_openat", "--filter", filter, "cat", "/dev/null"]);
    let [open] = opens.of_type("event")[..] else { panic!("{:#?}", opens.lines) };
    assert_eq!((&open["fields"]["dfd"], &open["fields"]["flags"]), (&json!(-100), &json!(0)));
}

#[test]
fn each_filter_belongs_to_its_selector_and_tests_strings() {
    let trace = Trace::of(&[
        "-e",
        "sched:sched_process_exec",
        "--filter",
        r#"filename ~ "/*n/[a-f]?[!x]*" && filename != /bin/echo || filename == "/bin/true""#,
        "-e",
        "sched:sched_process_exit",
        "--filter",
        "comm == echo || common_comm ~ t*e",
        "sh",
        "-c",
        "/bin/echo; /bin/true; /bin/false; /bin/uname; /bin/env -i; exit",
    ]);
    let values = |name, field| -> Vec<Value> {
        events(&trace, name).iter().map(|event| event["fields"][field].clone()).collect()
    };
    assert_eq!(
        values("sched:sched_process_exec", "filename"),
        ["/bin/true", "/bin/false", "/bin/env"]
    );
    assert_eq!(values("sched:sched_process_exit", "comm"), ["echo", "true"]);
}

#[test]
fn a_filter_knows_the_names_that_the_tracepoint_prints() {
    let trace =
        Trace::of(&["-e", "sched:sched_switch", "--filter", "prev_state == S", "sleep", "0.05"]);
    let switches = trace.of_type("event");
    assert!(!switches.is_empty() && switches.iter().all(|it| it["fields"]["prev_state"] == 1));
}

#[test]
fn events_switch_the_trace_on_and_off() {
    let switches =
        ["--switch-on", "syscalls:sys_enter_getppid", "--switch-off", "syscalls:sys_enter_getuid"];
    let names = |more: &[&str]| -> Vec<Value> {
        let trace = Trace::of(&[&switches[..], more, &[&program("chain")]].concat());
        trace.lines.iter().filter_map(|line| line.get("name").cloned()).collect()
    };
    assert_eq!(names(&[]), ["getppid"]);
    assert_eq!(names(&["--show-on-off-events"]), [switches[1], "getppid", switches[3]]);
}

#[test]
fn what_does_not_fit_is_counted_exactly() {
    let closes = program("closes");
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("trace");
    // The tracer stands still while the program runs.
    let script = format!("kill -STOP $PPID; {closes} 20000; kill -CONT $PPID");
    let options = ["--json", "-m", "16", "-e", CLOSE, "-o", output.to_str().unwrap()];
    let total = |script: &str| {
        sysbeam(&options).args(["sh", "-c", script]).succeed();
        let trace = Trace::parse(&std::fs::read_to_string(&output).unwrap());
        ["events", "lost"].map(|key| trace.end()[key].as_u64().unwrap())
    };
    let [shown, lost] = total(&script);
    let [idle, none] = total(&script.replace("20000", "0"));
    assert!(lost > 0 && none == 0);
    assert_eq!(shown + lost, idle + 20000);
}

#[test]
fn another_perf_user_still_sees_the_event() {
    let script = "echo ready; exec sleep 1000";
    let mut tracer = sysbeam(&["-e", "sched:sched_process_exec", "sh", "-c", script]).start();
    tracer.wait_for("ready");
    let perf = "mount -t tracefs nodev /sys/kernel/tracing; perf stat -x, -e sched:sched_process_exec env true";
    let counted = command("unshare", &["-m", "sh", "-c", perf]).succeed().stderr;
    assert_lines(&counted, &["^2,,sched:sched_process_exec"]);
    tracer.signal(Signal::SIGTERM);
}

#[test]
fn tracefs_need_not_be_mounted_and_is_not_left_mounted() {
    let script = format!(
        "umount -qa -t tracefs,debugfs; {SYSBEAM} -e sched:sched_process_exec true; grep -c tracefs /proc/mounts"
    );
    let ran = command("unshare", &["-m", "sh", "-c", &script]).run();
    assert!(ran.stderr.contains("sched_process_exec(") && ran.stdout == "0\n", "{ran:?}");
}

#[test]
fn faults_name_the_code_and_the_memory() {
    // A major fault needs a file system with a disk behind it.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let file = folder.path().join("data").into_os_string().into_string().unwrap();
    let run =
        |kind: &[&str]| sysbeam(kind).args(["--no-syscalls", &program("faults"), &file]).succeed();
    let major =
        r"^ +[\d.]+ \( {9}\): faults/\d+ majfault \[read_file\+0x\w+\] => /.*/data@0x2000 \(d\.\)$";
    let all = run(&["-F", "all"]);
    let minor =
        format!(r"minfault \[write_memory\+0x\w+\] => //anon@{} \(d\.\)$", all.stdout.trim());
    assert_lines(&all.stderr, &[major, &minor]);
    let moved = [r"\[read_moved\+0x\w+\] => 0x\w+ ", r"\[read_moved\+0x\w+\] => /.*/data@0x3000 "];
    assert_lines(&all.stderr, &moved);
    let (only_major, only_minor) = (run(&["-F"]).stderr, run(&["--pf=min"]).stderr);
    assert!(has_line(&only_major, major) && !only_major.contains("minfault"), "{only_major}");
    assert!(only_minor.contains("minfault") && !only_minor.contains("majfault"), "{only_minor}");
}

#[test]
fn counters_are_sampled() {
    let trace = Trace::of(&[
        "-e",
        "cs,cpu-clock/freq=5000/k",
        "sh",
        "-c",
        "sleep 0.01; $0 300000",
        &program("closes"),
    ]);
    assert!(!events(&trace, "context-switches").is_empty());
    let samples = events(&trace, "cpu-clock");
    let is_kernels = |it: &&Value| it["fields"]["ip"].as_str().unwrap().starts_with("0xffff");
    assert!(!samples.is_empty() && samples.iter().all(is_kernels));
}

#[test]
fn mistakes_are_refused_before_the_command_runs() {
    for (options, expected) in [
        (
            "-e read,sched:sched_swich",
            "did you mean `sched:sched_switch`?\n    read,sched:sched_swich\n         ^^^",
        ),
        ("-e sched_switch", "did you mean the tracepoint 'sched:sched_switch'?"),
        ("-e IORING_OP_OPNAT", "did you mean 'IORING_OP_OPENAT'?"),
        ("-e sched:*/max_stack=2/", "did you mean `max-stack`?"),
        ("-e sched:*/period=2/", "each time it fires"),
        ("-e context-swiches", "did you mean `context-switches`?"),
        (
            "-e sched:sched_switch --filter nxt_pid==0",
            "did you mean `next_pid`?\n    nxt_pid==0\n    ^^^^^^^",
        ),
        ("-e sched:sched_switch --filter prev_comm<3", "==, != and ~"),
        ("-e sched:sched_switch --filter next_pid==0x100000000", "32 bits"),
        ("-e sched:sched_switch --filter next_pid==idle", "neither a number nor a name"),
        ("-e raw_syscalls:sys_enter --filter args==1", "is an array"),
        ("--switch-on openat", "`syscalls:sys_enter_openat`"),
        ("--show-on-off-events", "needs --switch-on"),
        ("--no-syscalls", "nothing to trace"),
        ("--no-syscalls -e read", "drop one"),
        ("--call-graph lbr", "use `dwarf`"),
        ("--min-stack 5 --max-stack 4", "nothing could show"),
    ] {
        let ran =
            sysbeam(&["trace"]).args(options.split(' ')).args(["echo", "ran"]).run().with_status(2);
        assert!(ran.stderr.contains(expected) && ran.stdout.is_empty(), "{options}: {ran:?}");
    }
}

/// Traces `command` with each list of options: live, and from one recording of `events`.
fn live_and_replayed(events: &str, command: &[&str], options: &[&[&str]]) -> Vec<[Trace; 2]> {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("perf.data").display().to_string();
    sysbeam(&["trace", "record", "-e", events, "-o", &data]).args(command).succeed();
    let misspelt = sysbeam(&["trace", "-i", &data, "-e", "*:*", "--filter", "nothing == 1"]).run();
    assert_lines(&misspelt.with_status(2).stderr, &["has no field `nothing`"]);
    let both = |options| [command, &["-i", &data]].map(|it| Trace::of(&[options, it].concat()));
    options.iter().copied().map(both).collect()
}

#[test]
fn one_expression_means_the_same_for_a_call_and_its_tracepoint_live_and_replayed() {
    const ENTER: &str = "syscalls:sys_enter_kill";
    const EXIT: &str = "syscalls:sys_exit_kill";
    // No process has this id.
    let script = "kill -0 $$; kill -KILL 2147483647; env kill -0 $$; true";
    let cases = [
        (ENTER, r#"comm ~ "[^s]*""#, 1),
        (ENTER, r#"comm ~ "[s]*""#, 2),
        (ENTER, "sig == SIGKILL", 1),
        (ENTER, "time > 0 && time < 1000s && common_tgid > 1", 3),
        (ENTER, "time > 1000s", 0),
        (EXIT, "ret == -ESRCH", 1),
        (EXIT, "ret != -EPERM && ret != ESRCH", 2),
    ];
    let options = cases.map(|(event, filter, _)| {
        ["-e", "kill", "--filter", filter, "-e", event, "--filter", filter]
    });
    let options: Vec<&[&str]> = options.iter().map(|it| &it[..]).collect();
    let traces =
        live_and_replayed(&format!("kill,{ENTER},{EXIT}"), &["sh", "-c", script], &options);
    for ((event, filter, count), traces) in cases.into_iter().zip(traces) {
        let counts = traces.map(|trace| [trace.calls("kill").len(), events(&trace, event).len()]);
        assert_eq!(counts, [[count; 2]; 2], "{filter}");
    }
}

#[test]
fn the_kernels_glob_agrees_with_that_of_user_space() {
    const RENAME: &str = "task:task_rename";
    let mut seed = 1_u64;
    let mut joined = |pieces: &[&str]| {
        let mut below = |limit| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (seed >> 33) as usize % limit
        };
        (0..=below(4)).map(|_| pieces[below(pieces.len())]).collect::<String>()
    };
    let pieces = ["a", "b", "/", "é", "*", "*", "?", "**/", "[a-b]", "[^a]", "[!/]", "[]a]", r"\*"];
    let globs: Vec<String> = (0..80).map(|_| joined(&pieces)).collect();
    let texts: Vec<String> =
        (0..40).map(|_| joined(&["a", "b", "/", "é", "€", "*", "]"])).collect();
    // The shell takes a glob's number for its name, and then a text.
    let (mut script, mut tests, mut expected) = (String::new(), Vec::new(), Vec::new());
    for (number, glob) in globs.iter().enumerate() {
        tests.push(format!("oldcomm == '{number}' && newcomm ~ '{glob}'"));
        for text in texts.iter().chain([glob]).filter(|text| text.len() < 16) {
            script += &format!("n {number} '{text}';");
            if sysbeam_text::Glob::new(glob).unwrap().matches(text) {
                expected.push(json!([number.to_string(), text]));
            }
        }
    }
    assert!(expected.len() > 200, "{}", expected.len());
    let script =
        format!(r#"n() {{ for name; do printf %s "$name" >/proc/$$/comm; done; }}; {script}"#);
    let options = ["-e", RENAME, "--filter", &tests.join(" || ")];
    for trace in &live_and_replayed(RENAME, &["sh", "-c", &script], &[&options])[0] {
        let names = |event: &Value| json!([event["fields"]["oldcomm"], event["fields"]["newcomm"]]);
        assert_eq!(Vec::from_iter(events(trace, RENAME).into_iter().map(names)), expected);
    }
}

#[test]
fn the_tracepoints_of_single_calls_give_the_same_events_with_either_kind_of_hook() {
    for traced in ["scripted", "int80"] {
        let events = |hooks| {
            let all = "syscalls:sys_enter_mkdir,syscalls:sys_exit_mkdir,syscalls:sys_enter_writev";
            let trace =
                Trace::of(&[hooks, "-e", all, "-e", "syscalls:sys_enter_stat*", &program(traced)]);
            let show = |it: &&serde_json::Value| {
                format!("{} {} {}", it["name"], it["fields"]["mode"], it["fields"]["ret"])
            };
            trace.of_type("event").iter().map(show).collect::<Vec<_>>()
        };
        let classic = events("--hooks=classic");
        assert_eq!(classic, events("--hooks=raw"));
        assert_eq!(classic.len(), if traced == "scripted" { 4 } else { 0 }, "{classic:?}");
    }
}
