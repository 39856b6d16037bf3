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

const LINKED: [&str; 13] = [
    r"_READ\(.*user_data: 0x1, .* = -1 ECANCELED ",
    r"_LINK_TIMEOUT\(.*user_data: 0x2\) += -1 ETIME ",
    r#"_OPENAT\(.*"link-marker".*user_data: 0x3, .* = -1 ENOENT "#,
    r#"_WRITE\(.*buf: "never", count: 5, user_data: 0x4\) += -1 ECANCELED "#,
    r#"_OPENAT\(.*"/dev/null", .*user_data: 0x5, .*into_fixed_file: 1\) += 0$"#,
    r#"_WRITE\(fixed_file: 1, buf: "direct", count: 6, user_data: 0x6, .* = 6$"#,
    r"_CLOSE\(fixed_file: 1, user_data: 0x7\) += 0$",
    r"_READ\(fd: 999, .*user_data: 0x8\) += -1 EBADF ",
    r"_OPENAT\(.*user_data: 0x9\) += -1 EFAULT ",
    r"_WRITE\(.*buf: 0x\w+, count: 5, user_data: 0xb\) += 5$",
    r"_OPENAT\(.*user_data: 0xc, into_fixed_file: ALLOC\) += \d$",
    r" IORING_OP_UNKNOWN\(opcode: 120, user_data: 0xd\) += -1 EINVAL ",
    r" IORING_OP_UNKNOWN\(opcode: 200, user_data: 0xe\) += -1 EINVAL ",
];

const MULTISHOT: [&str; 7] = [
    r"_RECV\(.*user_data: 0x2, .* = 3 \(more to come\)$",
    r"_RECV\(.*user_data: 0x2, .* = 5 \(more to come\)$",
    r"_RECV\(.*user_data: 0x2, .* = 9 \(more to come\)$",
    r"_ACCEPT\(.*user_data: 0x3\) += \d+ \(more to come\)$",
    r"_ACCEPT\(.*user_data: 0x3\) += \d+ \(more to come\)$",
    r"_POLL_ADD\(.*user_data: 0x4\) += 1 \(more to come\)$",
    r"_POLL_ADD\(.*user_data: 0x4\) += -1 ECANCELED ",
];

fn requests_of(options: &[&str], name: &str) -> String {
    sysbeam(options).arg(program(name)).succeed().stderr
}

/// Checks that each read of `/dev/zero` that has a result has its own, and counts those and the others.
fn reads_of_zero(trace: &str) -> (u64, u64) {
    let read =
        regex_lite::Regex::new(r"_READ\(fd: \d+</dev/zero>.* count: (\d+).* = (\S+)$").unwrap();
    let mut counts = (0, 0);
    for found in trace.lines().filter_map(|line| read.captures(line)) {
        if &found[2] == "?" {
            assert!(found[0].contains("CQE_SKIP_SUCCESS"), "{}", &found[0]);
            counts.1 += 1;
        } else {
            assert_eq!(found[1], found[2], "{}", &found[0]);
            counts.0 += 1;
        }
    }
    counts
}

fn assert_linked(trace: &str) {
    // The kernel orders a timeout and what it cancels as it likes.
    LINKED.iter().for_each(|line| assert_lines(trace, &[line]));
    assert_eq!(reads_of_zero(trace), (41, 0), "{trace}");
    assert!(!trace.contains("LOST"), "{trace}");
}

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
fn linked_direct_and_unknown_requests_show_what_they_are_even_if_the_queue_is_full() {
    assert_linked(&requests_of(&["trace"], "uring_linked"));
    let summary = requests_of(&["trace", "-s"], "uring_linked");
    assert_lines(&summary, &["IORING_OP_READ +43 +2 "]);
    let unknown = requests_of(&["trace", "-e", "IORING_OP_UNKNOWN"], "uring_linked");
    assert_eq!(unknown.matches("IORING_OP_").count(), 2, "{unknown}");
}

#[test]
fn every_completion_of_a_multishot_request_shows_counts_and_is_filtered() {
    assert_lines(&requests_of(&["trace"], "uring_multishot"), &MULTISHOT);
    let summary = requests_of(&["trace", "-s"], "uring_multishot");
    assert_lines(&summary, &["IORING_OP_POLL_ADD +2 +1 "]);
    let options = ["trace", "-S", "-e", "IORING_OP_RECV", "--filter", "ret > 3"];
    let chosen = requests_of(&options, "uring_multishot");
    assert_lines(&chosen, &[MULTISHOT[1], MULTISHOT[2], "IORING_OP_RECV +2 +0 "]);
    assert_eq!(chosen.matches("_RECV(").count(), 2, "{chosen}");

    let trace = Trace::of(&["-e", "IORING_OP_RECV", &program("uring_multishot")]);
    let receives = trace.calls("IORING_OP_RECV");
    assert_eq!(receives.len(), 4);
    for pair in receives.windows(2) {
        let [began, took] = ["time_ns", "duration_ns"].map(|key| pair[0][key].as_u64().unwrap());
        assert_eq!(pair[1]["time_ns"], began + took);
        assert_eq!(pair[0]["notes"]["more"], true);
    }
}

#[test]
fn a_multishot_request_outlasts_the_flight_recorders_window_and_a_recordings_file() {
    let dump = requests_of(&["trace", "--last", "1", "--trigger", "ret == 9"], "uring_multishot");
    assert_lines(&dump, &MULTISHOT[2..3]);
    let folder = tempfile::tempdir().unwrap();
    let record = ["trace", "record", "--switch-output=1K", "-o", "part"];
    sysbeam(&record).arg(program("uring_multishot")).current_dir(&folder).succeed();
    let files = std::fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path());
    let mut parts: Vec<_> = files.collect();
    parts.sort();
    let replay = |part| sysbeam(&["trace", "-i"]).arg(part).succeed().stderr;
    assert_lines(&parts.iter().map(replay).collect::<String>(), &MULTISHOT);
}

#[test]
fn a_completion_that_may_be_anothers_is_counted_as_lost() {
    let twins = Trace::of(&["-e", "IORING_OP_*", &program("uring_multishot"), "twins"]);
    assert!(twins.calls("IORING_OP_POLL_ADD").iter().all(|poll| poll["ret"] != 1));
    assert_eq!(twins.end()["lost"], 1);

    let gap = Trace::of(&["-e", "IORING_OP_*", &program("uring_reuse"), "gap"]);
    let reads = gap.calls("IORING_OP_READ");
    assert!(reads.len() == 1 && reads[0]["args"]["user_data"] == 2, "{reads:?}");
    assert_eq!(gap.end()["lost"], 2);

    let reuse = ["trace", "-e", "IORING_OP_READ", &program("uring_reuse"), "2", "300"];
    assert_eq!(reads_of_zero(&sysbeam(&reuse).succeed().stderr), (400, 200));
}

#[test]
fn skipped_hooks_pair_no_request_with_anothers_completion() {
    for (hooks, drops) in [("raw", "4:1"), ("classic", "10:2")] {
        let options = ["trace", "--hooks", hooks, "--drop-hooks", drops, "-e", "IORING_OP_READ"];
        let ran = sysbeam(&options).args([&program("uring_reuse"), "1", "3000"]).succeed();
        let (completed, silent) = reads_of_zero(&ran.stderr);
        let total = regex_lite::Regex::new(r"(\d+) events were lost").unwrap();
        let lost: u64 = total.captures(&ran.stderr).unwrap()[1].parse().unwrap();
        assert!(
            completed > 500 && completed + silent + lost >= 3000,
            "{completed} {silent} {lost}"
        );
    }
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
    command("mkfifo", &["pipe"]).current_dir(&folder).succeed();
    let mut tracer = sysbeam(&["--lossless", "-o", "pipe", "-e", "IORING_OP_NOP"]);
    tracer.args(TINY).args([&program("uring_work"), "plain", "150000"]);
    let mut tracer = tracer.current_dir(&folder).start();
    let pipe = std::fs::File::open(folder.path().join("pipe")).unwrap();
    crate::loss::wait_for_stall(&mut tracer, &pipe, "uring_work");
    let trace = std::io::read_to_string(pipe).unwrap();
    let is_done = |line: &&str| line.contains("_NOP()") && line.ends_with(" = 0");
    assert_eq!(trace.lines().filter(is_done).count(), 150_000);
    tracer.finish().with_status(0);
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

fn check_in_guest(kernel: &str) {
    let guest = Guest::new();
    for name in ["uring_work", "uring_linked", "uring_multishot", "uring_reuse"] {
        guest.add(program(name));
    }
    let script = "./sysbeam trace -o plain sh -c './uring_work plain 3; ./uring_multishot'
        ./sysbeam trace -S --summary-mode file --filter 'ret != 77' -o polled \\
            sh -c './uring_work sqpoll 3; ./uring_linked'
        taskset 1 ./sysbeam trace -e IORING_OP_READ -o reuse \
            sh -c './uring_reuse 4 900; kill $PPID' 2>said || test $? = 143";
    guest.run(kernel, script);
    assert_lines(&guest.read("plain"), &[&WORK[..], &MULTISHOT].concat());
    assert_lines(&guest.read("polled"), &WORK[..7]);
    assert_linked(&guest.read("polled"));
    // Where the threads preempt each other inside the hooks, some runs may be skipped.
    let reuse = guest.read("reuse");
    let (completed, silent) = reads_of_zero(&reuse);
    let said = guest.read("said");
    let counts = regex_lite::Regex::new(r"(\d+) (events were lost|times)").unwrap();
    let missed: u64 = counts.captures_iter(&said).map(|it| it[1].parse::<u64>().unwrap()).sum();
    assert!(completed > 0 && completed + silent + missed >= 3600, "{completed} {silent} {said}");
}

#[test]
fn requests_show_on_linux_6_1() {
    check_in_guest("6.1");
}

#[test]
fn preempted_hooks_show_no_wrong_request_on_linux_7_3() {
    check_in_guest("7.3");
}
