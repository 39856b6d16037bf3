//! Why slow: the parts of a duration, the waker, and a cgroup's CPU limit.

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

    let crowded = trace.last("getrandom");
    assert!(time(crowded, "runqueue_ns") > 0 && time(crowded, "cpu_ns") > MILLISECOND, "{crowded}");
    assert!(crowded["why"]["cause"].is_null(), "it shared its CPU, and had no limit: {crowded}");
    assert!(trace.calls("getppid").iter().any(|call| call["why"].is_null()));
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
