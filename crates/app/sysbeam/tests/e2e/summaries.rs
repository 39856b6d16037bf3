//! Summaries: -s and its kin.

use std::fs;
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

fn rows<'a>(trace: &'a Trace, name: &'a str) -> impl Iterator<Item = &'a Value> {
    let tables = trace.of_type("summary").into_iter();
    tables
        .flat_map(|table| table["syscalls"].as_array().unwrap())
        .filter(move |row| row["name"] == name)
}

/// The sum of a field over every table's row for a call.
pub fn sum(trace: &Trace, name: &str, field: &str) -> u64 {
    rows(trace, name).map(|row| row[field].as_u64().unwrap()).sum()
}

#[track_caller]
pub fn table<'a>(trace: &'a Trace, key: &str, value: &str) -> &'a Value {
    let found = trace.of_type("summary").into_iter().find(|table| table[key] == value);
    found.unwrap_or_else(|| panic!("no table has {key} {value}: {:#?}", trace.lines))
}

fn text(arguments: &[&str]) -> String {
    sysbeam(&["trace"]).args(arguments).succeed().stderr
}

#[test]
fn eight_threads_at_full_speed_are_counted_exactly() {
    let trace = Trace::of(&["-s", &program("hammer"), "threads", "200000"]);
    assert_eq!(rows(&trace, "getppid").map(|row| &row["calls"]).collect::<Vec<_>>(), [200_000; 8]);
    assert!(rows(&trace, "dup").all(|row| row["errnos"] == json!({"EBADF": 50_000})));
    assert_eq!(*trace.end(), json!({"type": "end", "events": 0, "lost": 0}));
}

#[test]
fn a_hundred_thousand_short_processes_are_all_counted() {
    let hammer = program("hammer");
    let trace =
        Trace::of(&["--summary-mode=total", "-e", "getppid", &hammer, "processes", "100000"]);
    assert_eq!(sum(&trace, "getppid", "calls"), 100_000);
    let trace = Trace::of(&["-s", "-e", "getppid", &hammer, "processes", "300"]);
    assert_eq!(trace.of_type("summary").len(), 300);
}

#[test]
fn more_kinds_of_call_than_a_table_holds_are_counted() {
    let trace = Trace::of(&["-s", &program("hammer"), "varied"]);
    for number in 900..1100 {
        assert_eq!(sum(&trace, &format!("syscall_{number}"), "errors"), 100);
    }
}

#[test]
fn counts_are_exact_while_lines_are_lost() {
    let folder = tempfile::tempdir().unwrap();
    // Nothing reads the trace before the program has ended.
    let script = r#""$0" trace -S --json -o - -m 64K --spool-size 1 -e getppid sh -c '"$0" threads 20000; : >done' "$1" |
        { until [ -e done ]; do sleep 0.1; done; cat; }"#;
    let mut shell = command("sh", &["-c", script, SYSBEAM, &program("hammer")]);
    let trace = Trace::parse(&shell.current_dir(&folder).succeed().stdout);
    assert!(trace.end()["lost"].as_u64() > Some(0));
    assert_eq!(rows(&trace, "getppid").filter(|row| row["calls"] == 20_000).count(), 8);
}

#[test]
fn the_kernels_statistics_are_those_of_the_lines() {
    let script = "cat /etc/passwd /nope 2>&1 | wc >/dev/null; sleep 0.01";
    let trace = Trace::of(&["-S", "--summary-mode=total", "--histogram", "sh", "-c", script]);
    for row in table(&trace, "mode", "total")["syscalls"].as_array().unwrap() {
        let calls = trace.calls(row["name"].as_str().unwrap());
        let mut times: Vec<u64> =
            calls.iter().filter_map(|call| call["duration_ns"].as_u64()).collect();
        times.sort_unstable();
        let (count, total) = (times.len(), times.iter().sum::<u64>());
        let errors = calls.iter().filter(|call| !call["errno"].is_null()).count();
        assert_eq!(
            json!(["calls", "errors", "total_ns", "min_ns", "max_ns"].map(|key| &row[key])),
            json!([count, errors, total, times[0], times[count - 1]]),
            "{row}"
        );
        let squares: f64 =
            times.iter().map(|&time| (time as f64 - total as f64 / count as f64).powi(2)).sum();
        let deviation = (squares / (count - 1).max(1) as f64).sqrt();
        assert!((row["stddev_ns"].as_f64().unwrap() - deviation).abs() < 2.0, "{row}");
        for (key, percent) in [("p50_ns", 50), ("p99_ns", 99)] {
            let exact = times[(count * percent).div_ceil(100) - 1];
            assert!(row[key].as_u64().unwrap().abs_diff(exact) <= exact / 8 + 1, "{row}");
        }
        for bucket in row["histogram"].as_array().unwrap() {
            let range = bucket["from_ns"].as_u64().unwrap()..bucket["to_ns"].as_u64().unwrap();
            assert_eq!(bucket["calls"], times.iter().filter(|time| range.contains(time)).count());
        }
    }
}

#[test]
fn the_table_is_perfs() {
    let hammer = program("hammer");
    let shown = text(&["-s", "-e", "getppid,dup", &hammer, "threads", "8"]);
    assert_lines(
        &shown,
        &[
            "^ Summary of events:$",
            r"^ hammer \(\d+\), 20 events, 12\.5%$",
            "^   syscall            calls  errors  total       min       avg       max       stddev +p50 +p99$",
            r"^   dup                    2      2( +\d+\.\d{3}){4} +\d+\.\d\d%( +\d+\.\d{3}){2}$",
        ],
    );
    assert!(!shown.contains("getppid(") && !shown.contains("EBADF") && !shown.contains('#'));

    let with = |options: &[&str]| {
        text(&[options, &["-e", "getppid,dup", &hammer, "threads", "8"]].concat())
    };
    assert_lines(&with(&["-S"]), &[r"getppid\(", "Summary of events", "getppid +8 +0 "]);
    assert_lines(&with(&["--errno-summary"]), &["dup +2 +2 ", "^\t\t\t\tEBADF: 2$"]);
    assert_lines(&with(&["--bpf-summary"]), &["getppid +8 +0 "]);
    assert_lines(
        &with(&["--histogram"]),
        &["dup +2 +2 ", r"^ +[\d.]+ .?s \.\. [\d.]+ .?s +[12] \|#{40}\|$"],
    );
    let shown = with(&["--summary-mode", "total", "--max-summary", "1"]);
    assert_lines(&shown, &["^ total, 160 events$", r"^   \.\.\. and 1 more$"]);
    assert!(shown.contains("getppid") != shown.contains("dup"));
}

#[test]
fn comm_mode_joins_processes_and_follows_execs() {
    let script = "cat /dev/null; cat /dev/null; exec /usr/bin/wc /dev/null";
    let trace = Trace::of(&["--summary-mode=comm", "-e", "execve", "sh", "-c", script]);
    assert_eq!(["sh", "cat", "wc"].map(|comm| &table(&trace, "comm", comm)["calls"]), [1, 2, 1]);
}

#[test]
fn file_mode_counts_calls_and_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = format!("{}/odd\x1bname", folder.path().display());
    let dd = ["dd", "if=/dev/zero", &format!("of={path}"), "bs=100", "count=70", "status=none"];
    let trace = Trace::of(&[&["--summary-mode=file", "-e", "read,write,openat"], &dd[..]].concat());
    let numbers = |file| {
        json!(["calls", "bytes_read", "bytes_written"].map(|key| &table(&trace, "file", file)[key]))
    };
    assert_eq!(
        [numbers("/dev/zero"), numbers(&path)],
        [json!([71, 7000, 0]), json!([71, 0, 7000])]
    );
    let shown = text(&[&["--summary-mode=file", "-e", "write"], &dd[..]].concat());
    assert_lines(&shown, &["calls errors +read +written", r"^ +70 +0 +0 +7000 .*/odd\\33name$"]);
}

#[test]
fn cgroup_mode_names_cgroups_that_are_gone() {
    let folder = tempfile::tempdir().unwrap();
    let name = format!("sysbeam-summary-{}", std::process::id());
    let inner = r#"mkdir -p $0/inner; sh -c 'echo 0 >$1/inner/cgroup.procs; exec $0 threads 5' $1 $0; rmdir $0/inner $0"#;
    let script = r#"mount -t cgroup2 none "$3"; cd "$3"; exec "$0" trace --json -o - --summary-mode cgroup -e getppid sh -c "$4" "$1" "$2""#;
    let mut shell =
        command("unshare", &["-m", "sh", "-ec", script, SYSBEAM, &name, &program("hammer")]);
    let trace = Trace::parse(&shell.arg(folder.path()).arg(inner).succeed().stdout);
    let tables = trace.of_type("summary");
    let is_ours =
        |table: &&&Value| table["cgroup"].as_str().unwrap().ends_with(&format!("/{name}/inner"));
    assert_eq!(tables.iter().find(is_ours).unwrap()["calls"], 40, "{tables:?}");
}

#[test]
fn sched_adds_the_time_on_the_cpu() {
    let script = "sleep 0.3; ulimit -t 1; while :; do :; done";
    let trace = Trace::of(&["-s", "--sched", "sh", "-c", script]);
    let runtime = |comm| table(&trace, "comm", comm)["runtime_ns"].as_u64().unwrap();
    assert!((500_000_000..2_000_000_000).contains(&runtime("sh")), "{}", runtime("sh"));
    assert!((1..200_000_000).contains(&runtime("sleep")));
    assert_lines(
        &text(&["--sched", "true"]),
        &["exit_group", r"^ true \(\d+\), .*%, \d+\.\d{3} msec$"],
    );
}

#[test]
fn sched_has_the_time_of_a_command_that_is_shorter_than_a_tick() {
    for _ in 0..5 {
        let trace = Trace::of(&["-s", "--sched", "true"]);
        assert!(table(&trace, "comm", "true")["runtime_ns"].as_u64() > Some(0));
    }
}

#[test]
fn threads_that_outlive_the_trace_are_counted() {
    let folder = tempfile::tempdir().unwrap();
    let script = "until [ -e go ]; do sleep 0.02; done; cd /; cd /; echo done; exec sleep 1000";
    let mut target = command("sh", &["-c", script]).current_dir(&folder).start();
    let pid = target.pid().to_string();
    let mut tracer = sysbeam(&["trace", "-S", "--json", "-e", "chdir,execve", "-p", &pid]).start();
    tracer.wait_for("start");
    tracer.wait_for("execve");
    fs::write(folder.path().join("go"), "").unwrap();
    target.wait_for("done");
    tracer.signal(Signal::SIGINT);
    assert_eq!(sum(&Trace::parse(&tracer.finish().stderr), "chdir", "calls"), 2);
}

#[test]
fn tracepoints_show_beside_the_summary() {
    let shown = text(&["-s", "-e", "execve,sched:sched_process_exec", "true"]);
    assert_lines(&shown, &["sched:sched_process_exec", "execve +1 +0 "]);
}

#[test]
fn counts_can_be_read_while_threads_add_to_them() {
    use sysbeam_decode::{Grouping, Summary, SummaryOptions};
    use sysbeam_host::Target;
    use sysbeam_live::{Live, LiveOptions};
    use sysbeam_plan::{Capture, Counting, Naming, Plan, Selection};
    use sysbeam_stream::Source;
    use sysbeam_stream::{Record, Records};

    // The shell makes one call and then sleeps, so only a walk can fetch its count.
    let script =
        r#"until [ -e go ]; do sleep 0.02; done; "$0" threads 100000; cd /; exec sleep 1000"#;
    let folder = tempfile::tempdir().unwrap();
    let shell = command("sh", &["-c", script, &program("hammer")]).current_dir(&folder).start();
    let target = Target { processes: vec![shell.pid()], inherit: true, ..Target::default() };
    let mut options = LiveOptions::new(target, 0);
    let interval = Some(std::time::Duration::ZERO);
    options.sieve.counting = Some(Counting { is_quiet: true, interval, ..Counting::default() });
    let selection = Selection::parse("getppid,dup,chdir").unwrap();
    let capture = Capture { limit: 0, verbose: false, naming: Naming::Off };
    let mut source = Box::new(Live::start(options, || Plan::compile(&selection, capture)).unwrap());
    fs::write(folder.path().join("go"), "").unwrap();

    let mut summary =
        Summary::new(SummaryOptions { grouping: Grouping::Total, ..Default::default() });
    let calls = |summary: &Summary, name: &str| -> u64 {
        let rows = summary.groups().into_iter().flat_map(|group| group.rows());
        rows.filter(|row| row.name() == name).map(|row| row.stats.calls).sum()
    };
    wait_until("the shell's count", || {
        for bytes in Records(source.next_batch().unwrap().unwrap()) {
            if let Ok(Record::Counts(counts)) = Record::parse(bytes.unwrap()) {
                summary.add_counts(&counts);
            }
        }
        calls(&summary, "chdir") == 1 && calls(&summary, "dup") >= 200_000
    });
    assert_eq!(calls(&summary, "dup"), 200_000);
    source.finish().unwrap();
}

#[test]
fn a_thread_that_is_still_blocked_shows_and_is_not_counted() {
    let folder = tempfile::tempdir().unwrap();
    let recording = folder.path().join("data").into_os_string().into_string().unwrap();
    let blocked = |trace: &Trace| {
        let lines = trace.of_type("still_blocked");
        assert!(lines.iter().all(|it| it["waited_ns"].as_u64().unwrap() > 0), "{lines:?}");
        Vec::from_iter(
            lines
                .iter()
                .map(|it| format!("{} {} {}", it["comm"], it["name"], it["waited_is_exact"])),
        )
    };
    // cat waits in its first read at the attach; if `is_fed`, it waits in another at the end.
    let trace_cat = |options: &str, is_fed: bool| {
        let mut cat =
            command("cat", &[]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let waits =
            format!("until grep -q '^0 0x0 ' /proc/{}/syscall; do sleep .01; done", cat.id());
        command("sh", &["-c", &waits]).succeed();
        let feed = format!(
            "echo >/proc/{0}/fd/0; until grep -q 'syscw: 1' /proc/{0}/io; do sleep .01; done; ",
            cat.id()
        );
        let timer = format!("{}{waits}; sleep .05", if is_fed { &feed } else { "" });
        let mut tracer = sysbeam(&options.split(' ').collect::<Vec<_>>());
        let ran = tracer.args(["-p", &cat.id().to_string(), "sh", "-c", &timer]).succeed();
        drop(cat.stdin.take());
        cat.wait().unwrap();
        ran.stdout + &ran.stderr
    };
    let json = |options: &str, is_fed| {
        Trace::parse(&trace_cat(&format!("trace --json {options}"), is_fed))
    };
    let (since_attach, timed) = ([r#""cat" "read" false"#], [r#""cat" "read" null"#]);
    for options in ["-s", "-S", "-s --max-events 99", "-s --hooks classic --filter fd==0"] {
        let trace = json(options, false);
        assert_eq!(blocked(&trace), since_attach, "{options}");
        assert_eq!(sum(&trace, "read", "calls"), 0);
        let trace = json(options, true);
        assert_eq!(blocked(&trace), timed, "{options}");
        assert_eq!(sum(&trace, "read", "calls"), 1);
    }
    assert_eq!(blocked(&json("-s --backend ptrace", true)), timed);
    assert_eq!(blocked(&json("-s --duration 1ms", true)), timed);
    for options in ["-s -e write", "-s --filter fd==1", "-s --failure", "-s --duration 1000s"] {
        assert!(blocked(&json(options, true)).is_empty(), "{options}");
    }
    trace_cat(&format!("trace record -o {recording}"), false);
    assert_eq!(blocked(&Trace::of(&["-s", "-i", &recording])), since_attach);
    assert_lines(
        &trace_cat("trace -s", false),
        &["Still blocked:", r"^ +>[\d.]+  read +cat \(\d+\)$"],
    );
}
