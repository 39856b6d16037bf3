//! Causes on each way through sysbeam: styles, sources, filters, summaries and recordings.

use std::fs;

use crate::support::*;

const WOKEN: &str = r"^ +why: slept \d+\.\d+ ms in \w*pipe_read, woken by writer/\d+ in writev";

/// What `sysbeam ARGUMENTS waits thread` writes.
fn shown(arguments: &[&str]) -> String {
    sysbeam(arguments).args([&program("waits"), "thread"]).succeed().stderr
}

#[test]
fn both_styles_have_the_line_and_only_if_asked() {
    assert_lines(&shown(&["trace", "--why"]), &[r"readv\(.* = 1$", WOKEN]);
    let lines = shown(&["strace", "-f", "--why"]);
    assert_lines(&lines, &[r"readv resumed>.* = 1$", WOKEN, "woken by writer/\\d+ as it exited"]);
    assert!(!shown(&["trace"]).contains("why:"));
}

#[test]
fn a_filter_tests_causes() {
    let names = |filter: &str| {
        let trace = Trace::of(&["--why", "--filter", filter, &program("waits"), "thread"]);
        let mut names =
            Vec::from_iter(trace.of_type("syscall").iter().map(|it| it["name"].to_string()));
        names.dedup();
        names.join(" ").replace('"', "")
    };
    assert_eq!(names("why.woken_by.syscall == writev && why.sleep > 1us"), "readv");
    assert_eq!(names("why.woken_by.comm == writer && why.waited_in == do_wait"), "waitid");
    assert_eq!(names("why.woken_by.comm == writer && why.io > 1us"), "");
    let ran = sysbeam(&["trace", "--filter", "why.runqueue > 10ms", "true"]).run().with_status(2);
    assert!(ran.stderr.contains("add --why"), "{ran:?}");
}

#[test]
fn a_summary_splits_each_row() {
    let trace = Trace::of(&["-s", "--why", "--summary-mode", "total", &program("waits"), "thread"]);
    let rows = trace.of_type("summary")[0]["syscalls"].as_array().unwrap().clone();
    for row in &rows {
        let parts =
            ["cpu_ns", "runqueue_ns", "io_ns", "sleep_ns"].map(|it| row[it].as_u64().unwrap());
        assert_eq!(row["total_ns"], parts.iter().sum::<u64>(), "{row}");
    }
    assert!(rows.iter().any(|row| row["name"] == "readv" && row["sleep_ns"] != 0));
    let heading = r"p99 +cpu +runqueue +io +sleep$";
    assert_lines(&shown(&["trace", "-s", "--why"]), &[heading, r"^ +readv +1 .*%( +[\d.]+){6}$"]);
}

#[test]
fn recordings_and_the_flight_recorder_keep_causes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("perf.data");
    let file = file.to_str().unwrap();
    let live = shown(&["trace", "record", "--why", "--no-payloads", "--show", "-o", file]);
    let replayed = sysbeam(&["trace", "--why", "-i", file]).succeed().stderr;
    let causes = |text: &str| {
        Vec::from_iter(text.lines().filter(|it| it.contains(" why: ")).map(String::from))
    };
    assert_eq!(causes(&live), causes(&replayed));
    assert_lines(&replayed, &[WOKEN]);
    let as_strace =
        |more: &[&str]| sysbeam(&["strace", "-f", "--input", file]).args(more).succeed().stderr;
    assert_lines(&as_strace(&["--why"]), &[WOKEN]);
    assert!(!as_strace(&[]).contains("why:"));

    let dump = shown(&["trace", "--why", "--last", "50", "--trigger", "syscall == waitid"]);
    assert_lines(&dump, &[WOKEN]);

    shown(&["trace", "record", "-o", file]);
    let ran = sysbeam(&["trace", "--why", "-i", file]).run().with_status(2);
    assert!(ran.stderr.contains("`sysbeam trace record --why`"), "{ran:?}");
}

#[test]
fn a_call_that_is_found_waiting_has_its_place_with_either_source() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("fifo");
    command("mkfifo", &[]).arg(&fifo).succeed();
    let hung = command(program("waits"), &["fifo"]).arg(&fifo).start();
    let pid = hung.pid().to_string();
    for backend in ["bpf", "ptrace"] {
        let place = || fs::read_to_string(format!("/proc/{pid}/wchan")).unwrap();
        wait_until("the read", || place().contains("pipe_read"));
        let mut tracing =
            sysbeam(&["trace", "--why", "--json", "--backend", backend, "-p", &pid]).start();
        tracing.wait_for("\"blocked\"");
        tracing.signal(nix::sys::signal::SIGINT);
        let trace = Trace::parse(&tracing.finish().stderr);
        let [blocked] = trace.of_type("blocked")[..] else { panic!("{:?}", trace.lines) };
        assert!(blocked["why"]["waited_in"].as_str().unwrap().ends_with("pipe_read"), "{blocked}");
        assert_eq!(blocked["why"].as_object().unwrap().len(), 1, "{blocked}");
    }
}

#[test]
fn ptrace_claims_no_split_and_no_waker() {
    let trace = Trace::of(&["--why", "--backend", "ptrace", &program("waits"), "thread"]);
    assert!(trace.last("readv")["why"].is_null());
    assert!(trace.of_type("notice")[0]["text"].as_str().unwrap().contains("needs BPF"));
}

#[test]
fn a_timeline_has_an_arrow_from_the_waker_and_a_table_has_a_column() {
    let folder = tempfile::tempdir().unwrap();
    let written = |format: &str, name: &str| {
        shown(&[
            "trace",
            "--why",
            "--format",
            format,
            "-o",
            folder.path().join(name).to_str().unwrap(),
        ]);
    };
    written("perfetto", "timeline");
    let sql = "select json_object(
        'complaints', (select group_concat(name) from stats where severity != 'info' and value > 0),
        'waker', (select waker.name from flow
            join slice tail on tail.id = slice_out join slice waker on waker.id = tail.parent_id
            join slice head on head.id = slice_in join slice woken on woken.id = head.parent_id
            where woken.name = 'readv'))";
    let answer = crate::formats::ask_trace_processor(folder.path(), "timeline", sql);
    assert_eq!(answer, serde_json::json!({"complaints": null, "waker": "writev"}));

    written("parquet", "table.parquet");
    let sql = "select why->>'$.woken_by.syscall' from 'table.parquet' where name = 'readv'";
    assert_eq!(crate::formats::query(folder.path(), sql)[0][0], "writev");
}
