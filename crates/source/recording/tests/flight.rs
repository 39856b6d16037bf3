//! The flight recorder, from records.

use sysbeam_abi::Abi;
use sysbeam_decode::testing::outline;
use sysbeam_decode::{Filter, Invocation, Verdict};
use sysbeam_recording::{Extent, FlightRecorder};
use sysbeam_stream::layout::*;
use sysbeam_stream::testing::{Tape, records_of};

const READ: i32 = 0;
const WRITE: i32 = 1;
const CLOSE: i32 = 3;

/// The trigger of all these tests.
struct Closes;

impl Filter for Closes {
    fn at_entry(&mut self, call: &Invocation) -> Verdict {
        if call.call.name == "close" { Verdict::Keep } else { Verdict::Drop }
    }
}

fn dumps(extent: Extent, most_bytes: usize, tape: &Tape) -> Vec<String> {
    let recorder = FlightRecorder::new(extent, most_bytes, Vec::new(), Some(Box::new(Closes)));
    let lines = outline(&records_of(recorder.around(tape.source())));
    lines.iter().map(|line| line.replace("flight recorder: ", "")).collect()
}

fn last(events: u64, tape: &Tape) -> Vec<String> {
    dumps(Extent::Events(events), 1 << 20, tape)
}

fn writes(tape: &mut Tape, count: i64) -> &mut Tape {
    (1..=count).fold(tape, |tape, result| tape.call(WRITE, &[], result))
}

fn matched(kept: u32, dropped: u32) -> String {
    format!(
        "close in thread 100 matched --trigger; {kept} events kept, {dropped} dropped before them"
    )
}

#[test]
fn only_the_targets_own_failure_or_any_crash_is_a_cause() {
    let first_line = |pid, status| {
        last(5, writes(Tape::new().thread(pid, pid), 9).task_exit(status).end()).remove(0)
    };
    let counts = "5 events kept, 5 dropped before them";
    assert_eq!(first_line(100, 7 << 8), format!("process 100 exited with 7; {counts}"));
    assert_eq!(first_line(100, 15), format!("process 100 was killed by SIGTERM; {counts}"));
    assert_eq!(first_line(200, 9), format!("process 200 was killed by SIGKILL; {counts}"));
    for (pid, status) in [(100, 0), (200, 1 << 8), (200, 15)] {
        assert_eq!(first_line(pid, status), "nothing called for the last 10 events; all dropped");
    }
}

#[test]
fn each_match_gives_what_is_new_with_the_names_from_before() {
    let mut tape = Tape::new();
    tape.enter(READ, &[3]).file(3, "/a").exit(1).enter(READ, &[3]).same_file(3).exit(2);
    tape.call(CLOSE, &[], 0).enter(READ, &[4]).file(4, "/b").exit(3);
    writes(&mut tape, 1).enter(READ, &[4]).same_file(4).exit(4).call(CLOSE, &[], 0);
    let close = "100 close Returned(0)";
    let [first, second] = ["100 read </a> Returned(2)", "100 read </b> Returned(4)"];
    assert_eq!(last(2, tape.end()), [&matched(2, 1), first, close, &matched(2, 2), second, close]);
}

#[test]
fn time_and_memory_bound_what_is_kept() {
    let mut tape = Tape::new();
    tape.call(READ, &[], 1).wait(3000).call(READ, &[], 2).call(CLOSE, &[], 0).end();
    let by_time = dumps(Extent::Time(std::time::Duration::from_secs(2)), 1 << 20, &tape);
    assert_eq!(by_time, [&matched(2, 1), "100 read Returned(2)", "100 close Returned(0)"]);

    let call_size = size_of::<EnterRecord>() + size_of::<ExitRecord>();
    let mut tape = Tape::new();
    writes(&mut tape, 50).call(CLOSE, &[], 0).end();
    let by_size = dumps(Extent::Events(1000), 10 * call_size, &tape);
    assert!(by_size[0].contains("10 events kept (no more fit into --last-size), 41 dropped"));
    assert_eq!(by_size.len(), 11);
}

#[test]
fn a_call_that_was_shown_as_blocked_gets_its_end_or_is_voided() {
    let blocked_then = |ending: fn(&mut Tape) -> &mut Tape| {
        let mut tape = Tape::new();
        tape.thread(100, 101).enter(READ, &[3]).file(3, "/a").wait(200);
        writes(tape.thread(100, 100), 2).call(CLOSE, &[], 0);
        writes(ending(tape.thread(100, 101)).thread(100, 100), 2).end();
        let mut lines = last(1, &tape);
        lines.retain(|line| line.starts_with("101"));
        assert_eq!(lines.remove(0), "101 read </a> blocked");
        lines
    };
    assert_eq!(blocked_then(|it| it.exit(1)), ["101 read </a> Returned(1)"]);
    assert_eq!(
        blocked_then(|it| it.task_exit(0)),
        ["101 read </a> NeverReturned", "101 Exited(0)"]
    );
    assert_eq!(blocked_then(|it| it), ["101 read </a> Detached"]);
    assert_eq!(blocked_then(Tape::end_lost), [""; 0]);
    assert_eq!(blocked_then(|it| it.call(WRITE, &[], 1)), [""; 0]);
}

#[test]
fn both_kinds_of_gap_survive_their_dropping() {
    let mut tape = Tape::new();
    writes(tape.skipped(2).lost(1).lost(4).skipped(3), 1).call(CLOSE, &[], 0).end();
    let [close, end] = ["100 close Returned(0)", "in all 4 lost, 5 skipped"];
    assert_eq!(last(1, &tape), [&matched(1, 1), "lost 4", "lost up to 5", close, end]);
}

#[test]
fn a_dropped_request_comes_back_with_its_fragments_for_a_later_completion() {
    let mut requests = Abi::X86_64.table().calls_and_requests();
    let read = requests.find(|it| it.name == "IORING_OP_READ").unwrap().number as i32;
    let mut tape = Tape::new();
    tape.enter(WRITE, &[]).fragment(1).file(3, "/a").request(7, read, &[3]).exit(1);
    writes(tape.completion(7, 1, COMPLETION_MORE), 1).completion(7, 2, 0).call(CLOSE, &[], 0).end();
    let lines = [&matched(2, 3), "100 IORING_OP_READ </a> Returned(2)", "100 close Returned(0)"];
    assert_eq!(last(2, &tape), lines);
}

#[test]
fn the_call_of_a_thread_that_has_died_unseen_is_not_dumped_as_open() {
    let mut tape = Tape::new();
    tape.thread(100, 101).enter(READ, &[]).record(RECORD_DESERTED, |_: &mut Header| {});
    writes(tape.thread(100, 100), 3).call(CLOSE, &[], 0);
    assert_eq!(last(1, tape.end()), [&matched(1, 3), "100 close Returned(0)"]);
}
