//! io_uring's requests show, count and are lost as calls are.

use crate::loss::{TINY, with_stalled_output};
use crate::support::*;

const WORK: [&str; 8] = [
    r#" IORING_OP_OPENAT\(dfd: CWD.*, filename: "data", flags: RDWR\|CREAT, mode: .*\) += 6$"#,
    r#" IORING_OP_WRITE\(fd: 6<.*/data>, buf: "hello", count: 5, user_data: 0x2, sqe_flags: ASYNC\) += 5$"#,
    r" IORING_OP_READ\(fixed_file: 0, buf: 0x\w+, count: 16, user_data: 0x3, sqe_flags: FIXED_FILE\) += 5$",
    r"\( *([5-9]\d|\d{3,})\.\d+ ms\).* IORING_OP_TIMEOUT\(ts: .*50000000.* = -1 ETIME ",
    r" IORING_OP_UNLINKAT\(.*pathname: 0x8\) += -1 EFAULT ",
    r" IORING_OP_CLOSE\(fd: 6<.*/data>\) += 0$",
    r" IORING_OP_READ\(fd: 4<pipe:.*user_data: 0x1\) += 1$",
    r" IORING_OP_FADVISE\(.*CQE_SKIP_SUCCESS\) += \?",
];

fn traced(options: &[&str], mode: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let work = [&program("uring_work"), mode, "100"];
    sysbeam(options).args(work).current_dir(folder.path()).succeed().stderr
}

#[test]
fn an_open_shows_in_each_style_and_in_straces_only_if_asked() {
    let open = program("uring_open");
    let text = |options| sysbeam(options).arg(&open).succeed().stderr;
    let line = r#"ms\): uring_open/\d+ IORING_OP_OPENAT\(.*"uring-marker".*\) += -1 ENOENT"#;
    assert_lines(&text(&["trace"]), &[line]);
    assert!(!text(&["strace"]).contains("IORING_OP"));
    let line = r#"^IORING_OP_OPENAT\(AT_FDCWD, "uring-marker", O_RDONLY, 0\) += -1 ENOENT"#;
    assert_lines(&text(&["strace", "--io-uring"]), &[line, r"io_uring_enter.* = 1$"]);
    let trace = Trace::of(&["-e", "%file", &open]);
    let request = trace.last("IORING_OP_OPENAT");
    assert_eq!(request["args"]["filename"], "uring-marker");
    assert!(request["errno"] == "ENOENT" && request["duration_ns"].is_u64(), "{request}");
}

#[test]
fn requests_are_joined_with_their_completions() {
    assert_lines(&traced(&["trace"], "plain"), &WORK);
    let polled = traced(&["trace"], "sqpoll");
    assert_lines(&polled, &WORK);
    assert_eq!(polled.lines().filter(|it| has_line(it, "iou-sqp-.* IORING_OP_NOP")).count(), 100);
}

#[test]
fn requests_are_counted_and_filtered() {
    for mode in ["plain", "sqpoll"] {
        let summary = traced(&["trace", "-s"], mode);
        for row in [r"IORING_OP_NOP +100 +0 ", r"IORING_OP_WRITE +1 +0 ", r"_TIMEOUT +1 +1 "] {
            assert_lines(&summary, &[row]);
        }
    }
    let failed = traced(&["trace", "--failure", "-e", "IORING_OP_*"], "plain");
    assert_lines(&failed, &WORK[3..5]);
    assert_eq!(failed.matches("IORING_OP_").count(), 2, "{failed}");
    let chosen = traced(&["trace", "-e", "IORING_OP_READ", "--filter", "count == 16"], "plain");
    assert_lines(&chosen, &WORK[2..3]);
    assert_eq!(chosen.matches("IORING_OP_").count(), 1, "{chosen}");
    assert_eq!(traced(&["strace", "-e", "IORING_OP_NOP"], "plain").matches("_NOP(").count(), 100);
    assert!(!traced(&["trace", "-e", "!IORING_OP_*"], "plain").contains("IORING_OP_"));
}

#[test]
fn the_flight_recorder_shows_a_request_that_is_older_than_its_window() {
    let dump = traced(&["trace", "--last", "1", "--trigger", "user_data == 1"], "plain");
    assert_lines(&dump, &["IORING_OP_READ .* matched --trigger; 1 events kept", WORK[6]]);
}

#[test]
fn a_lost_request_is_one_lost_event() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("cd {}; {} plain 50000", folder.path().display(), program("uring_work"));
    let options = [&TINY[..], &["--json", "-e", "IORING_OP_NOP"]].concat();
    let trace = Trace::parse(&with_stalled_output(&options, &script).1);
    let [events, lost] = ["events", "lost"].map(|name| trace.end()[name].as_u64().unwrap());
    // Two processes' exits and a SIGCHLD.
    assert!(lost > 0 && events + lost == 50_000 + 3, "{}", trace.end());
}

#[test]
fn lossless_holds_a_thread_back_although_only_its_requests_are_selected() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#""$@" | { sleep 3; grep -c '_NOP() *= 0$'; }"#;
    let mut shell = command("sh", &["-c", script, "sh", SYSBEAM, "--lossless", "-o", "-"]);
    shell.args(TINY).args(["-e", "IORING_OP_NOP", &program("uring_work"), "plain", "150000"]);
    assert_eq!(shell.current_dir(&folder).succeed().stdout, "150000\n");
}

#[test]
fn naming_a_request_is_refused_where_none_can_show() {
    for way in [&["trace"][..], &["trace", "record", "-o", "-"]] {
        let ran = sysbeam(way).args(["--backend=ptrace", "-e", "IORING_OP_NOP", "true"]).run();
        assert_lines(&ran.with_status(2).stderr, &["io_uring's requests"]);
    }
    let folder = tempfile::tempdir().unwrap();
    sysbeam(&["record", "-e", "sched:sched_process_exit", "true"]).current_dir(&folder).succeed();
    for (replay, status) in
        [(["trace", "-eIORING_OP_NOP", "-i"], 2), (["strace", "--io-uring", "--input"], 1)]
    {
        let ran = sysbeam(&replay).arg("perf.data").current_dir(&folder).run();
        assert_lines(&ran.with_status(status).stderr, &["io_uring's requests"]);
    }
}

#[test]
fn requests_are_recorded_and_replayed_as_they_show_live() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| sysbeam(arguments).current_dir(&folder).succeed().stderr;
    run(&["trace", "record", &program("uring_work"), "plain", "100"]);
    assert_lines(&run(&["trace", "-i", "perf.data"]), &WORK);
    assert_eq!(
        run(&["trace", "-i", "perf.data", "-e", "IORING_OP_NOP"]).matches("_OP_").count(),
        100
    );
    assert!(!run(&["strace", "--input", "perf.data"]).contains("IORING_OP_"));
    assert_eq!(
        run(&["strace", "--input", "perf.data", "--io-uring"]).matches("_NOP(").count(),
        100
    );

    run(&["trace", "record", "--no-payloads", &program("uring_work"), "plain", "1"]);
    assert_lines(&run(&["trace", "-i", "perf.data"]), &[r"IORING_OP_WRITE\(.* buf: 0x"]);
}

#[test]
fn a_request_shows_in_the_file_in_which_it_ends() {
    let folder = tempfile::tempdir().unwrap();
    let record = ["trace", "record", "--switch-output=2K", "-o", "part", &program("uring_work")];
    sysbeam(&record).args(["plain", "100"]).current_dir(&folder).succeed();
    let files = std::fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path());
    let mut parts: Vec<_> = files.filter(|path| !path.ends_with("data")).collect();
    parts.sort();
    let replay = |part| sysbeam(&["trace", "-i"]).arg(part).succeed().stderr;
    let traces: Vec<String> = parts.iter().map(replay).collect();
    assert_lines(&traces.concat(), &WORK);
    assert_eq!(traces.concat().matches("_NOP(").count(), 100);
    // The read of the pipe was submitted before the open.
    let place = |line| traces.iter().position(|trace| has_line(trace, line));
    assert!(place(WORK[0]) < place(WORK[6]), "{traces:#?}");
}

#[test]
fn the_oldest_kernel_shows_requests_too() {
    let guest = Guest::new();
    guest.add(program("uring_work"));
    let script = "./sysbeam trace -o plain ./uring_work plain 3
        ./sysbeam trace -S --summary-mode file -o polled ./uring_work sqpoll 3";
    guest.run("6.1", script);
    for name in ["plain", "polled"] {
        assert_lines(&guest.read(name), &WORK);
    }
}
