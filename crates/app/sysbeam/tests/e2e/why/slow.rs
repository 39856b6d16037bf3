//! Why slow: the parts of a duration, the waker, and a cgroup's CPU limit.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const MILLISECOND: u64 = 1_000_000;

/// A time in a call's `why`, or 0.
fn time(call: &Value, member: &str) -> u64 {
    call["why"][member].as_u64().unwrap_or(0)
}

fn assert_parts_add_up(trace: &Trace) {
    for call in trace.of_type("syscall").into_iter().filter(|call| call["why"].is_object()) {
        let parts = ["cpu_ns", "runqueue_ns", "io_ns", "sleep_ns"].map(|part| time(call, part));
        assert_eq!(call["duration_ns"].as_u64().unwrap_or(0), parts.iter().sum::<u64>(), "{call}");
    }
}

/// For `waits all`.
fn assert_wakers(trace: &Trace) {
    assert_parts_add_up(trace);
    let (read, writer) = (trace.last("readv"), &trace.last("writev")["tid"]);
    let by_write = json!({"pid": writer, "tid": writer, "comm": "writer", "syscall": "writev"});
    assert_eq!(read["why"]["woken_by"], by_write, "{read}");
    assert!(read["why"]["waited_in"].as_str().unwrap().ends_with("pipe_read"), "{read}");
    assert!(time(read, "sleep_ns") > 0 && time(read, "io_ns") == 0, "{read}");

    let wait = &trace.last("waitid")["why"];
    let by_exit = json!({"pid": writer, "tid": writer, "comm": "writer", "exiting": true});
    assert_eq!((&wait["woken_by"], &wait["waited_in"]), (&by_exit, &json!("do_wait")));

    // In both cases another process was running, and had no part in it.
    assert_eq!(trace.last("recvfrom")["why"]["woken_by"], json!({"interrupt": "network"}));
    let poll = trace.last("poll");
    assert_eq!(poll["why"]["woken_by"], json!({"interrupt": "timer"}), "{poll}");
    assert!(time(poll, "sleep_ns") > 0, "{poll}");

    let request = trace.last("io_uring_enter");
    assert!(time(request, "io_ns") > 0 && time(request, "sleep_ns") == 0, "{request}");

    let crowded = trace.last("getrandom");
    assert!(time(crowded, "runqueue_ns") > 0 && time(crowded, "cpu_ns") > MILLISECOND, "{crowded}");
    assert!(crowded["why"]["cause"].is_null(), "it shared its CPU, and had no limit: {crowded}");
    assert!(trace.calls("getppid").iter().any(|call| call["why"].is_null()));
}

/// `limited` had a tenth of a CPU, and `roomy` a limit that it could not reach.
fn assert_throttling(limited: &Trace, roomy: &Trace) {
    let throttled = |call: &&Value| time(call, "throttled_ns") + time(call, "throttled_before_ns");
    assert_parts_add_up(limited);
    let calls = limited.of_type("syscall");
    // 60 ms of work take 600.
    assert!(calls.iter().map(throttled).sum::<u64>() > 100 * MILLISECOND);
    for call in calls.iter().filter(|call| throttled(call) > 0) {
        let cause = &call["why"]["cause"];
        assert_eq!((&cause["kind"], &cause["certain"]), (&json!("limit"), &json!(true)), "{call}");
        assert!(time(call, "throttled_ns") <= time(call, "runqueue_ns"), "{call}");
    }
    assert!(!roomy.calls("getrandom").is_empty());
    assert_eq!(roomy.of_type("syscall").iter().map(throttled).sum::<u64>(), 0);
}

#[test]
fn a_wait_has_its_parts_its_place_and_its_waker() {
    assert_wakers(&Trace::of(&["--why", &program("waits"), "all"]));
}

#[test]
fn a_read_from_a_disk_waits_for_io() {
    // /tmp may be in memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let file = folder.path().join("block");
    let trace = Trace::of(&["--why", &program("waits"), "disk", file.to_str().unwrap()]);
    assert_parts_add_up(&trace);
    let reads = trace.calls("preadv");
    let waited = reads.iter().find(|read| time(read, "io_ns") > 0).expect("no read waited");
    assert!(waited["why"]["woken_by"]["interrupt"] != "timer", "{waited}");
}

#[test]
fn a_waker_outside_the_target_is_named_and_a_blocked_call_has_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("fifo");
    command("mkfifo", &[]).arg(&fifo).succeed();
    let arguments =
        ["trace", "--why", "--duration", "50ms", "-e", "readv", &program("waits"), "fifo"];
    let mut tracing = sysbeam(&arguments).arg(&fifo).start();
    tracing.wait_for("why: waiting in ");
    let mut outsider = command("sh", &["-c", "echo >\"$0\""]).arg(&fifo).start();
    outsider.finish().with_status(0);
    let woken = format!(
        r"^ +why: slept \d+\.\d+ ms in \w*pipe_read, woken by sh/{} in write",
        outsider.pid()
    );
    assert_lines(
        &tracing.finish().stderr,
        &[
            r"readv\(.* \.\.\.$",
            r"^ +why: waiting in \w*pipe_read$",
            r"\[continued\]: readv",
            &woken,
        ],
    );
}

#[test]
fn a_cpu_limit_is_blamed_only_if_it_is_reached() {
    let trace_with_quota = |quota: u32| {
        // The CPU's controller is in version 1 or 2 of cgroups.
        let version_1 = Path::new("/sys/fs/cgroup/cpu");
        let (root, file, limit) = match version_1.exists() {
            true => (version_1, "cpu.cfs_quota_us", format!("{quota}")),
            false => (Path::new("/sys/fs/cgroup"), "cpu.max", format!("{quota} 100000")),
        };
        let cgroup =
            tempfile::Builder::new().prefix("sysbeam-test").tempdir_in(root).unwrap().keep();
        fs::write(cgroup.join(file), limit).unwrap();
        let procs = cgroup.join("cgroup.procs");
        let trace = Trace::of(&["--why", &program("waits"), "cgroup", procs.to_str().unwrap()]);
        wait_until("the cgroup to be empty", || fs::remove_dir(&cgroup).is_ok());
        trace
    };
    assert_throttling(&trace_with_quota(10_000), &trace_with_quota(400_000));
}

fn check_in_guest(kernel: &str) {
    let guest = Guest::new();
    guest.add(program("waits")).add(program("holders"));
    guest.run(
        kernel,
        r#"./sysbeam doctor >doctor
        cd /sys/fs/cgroup
        echo +cpu >cgroup.subtree_control
        mkdir limited roomy
        echo 2000 20000 >limited/cpu.max
        echo 400000 100000 >roomy/cpu.max
        cd - >/dev/null
        ./sysbeam trace --why --json -o all sh -c '
            ./waits all
            ./holders all
            for name in limited roomy; do cp waits $name; ./$name cgroup /sys/fs/cgroup/$name/cgroup.procs; done'
        rmdir /sys/fs/cgroup/{limited,roomy}
        echo -cpu >/sys/fs/cgroup/cgroup.subtree_control"#,
    );
    let lack = " causes +--why cannot say for certain which capability .* Landlock [^,]*$";
    assert_lines(&guest.read("doctor"), &[if kernel == "7.3" { "^ok +causes " } else { lack }]);
    let all = guest.trace("all");
    let of = |names: &[&str]| {
        let lines = all.lines.iter().filter(|line| names.iter().any(|name| line["comm"] == *name));
        Trace { lines: lines.cloned().collect() }
    };
    assert_wakers(&of(&["waits", "writer"]));
    assert_throttling(&of(&["limited"]), &of(&["roomy"]));
    super::holders::assert_network_and_ready(&all);
}

#[test]
fn waits_and_throttling_on_linux_6_1() {
    check_in_guest("6.1");
}

/// It keeps the count that tells an interrupt in another place than 6.1 and 7.3 do.
#[test]
fn waits_and_throttling_on_linux_6_12() {
    check_in_guest("6.12");
}

#[test]
fn waits_and_throttling_on_linux_7_3() {
    check_in_guest("7.3");
}
