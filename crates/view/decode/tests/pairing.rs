//! The record protocol, as the pairer follows it and as a relay keeps it whole.

use std::cell::Cell;
use std::rc::Rc;

use sysbeam_abi::Abi;
use sysbeam_decode::testing::outline;
use sysbeam_decode::{Event, KeepAll, Pairer, Scrubber, Sink};
use sysbeam_stream::layout::*;
use sysbeam_stream::testing::Tape;
use sysbeam_stream::{Record, Records, Relay};

const READ: i32 = 0;
const WRITE: i32 = 1;
const POLL: i32 = 7;
const EXECVE: i32 = 59;
const RESTART_SYSCALL: i32 = 219;

fn request(name: &str) -> i32 {
    Abi::X86_64.table().calls_and_requests().find(|it| it.name == name).unwrap().number as i32
}

fn flagged(flags: u8) -> impl FnOnce(&mut EnterRecord) {
    move |entry| entry.flags = flags
}

/// The records before `cut` go to one reader and the rest to another, as with `--switch-output`.
fn split(records: &[u8], cut: usize) -> [Vec<String>; 2] {
    let (mut relay, mut files) = (Relay::default(), [Vec::new(), Vec::new()]);
    for (index, bytes) in Records(records).flatten().enumerate() {
        if index == cut {
            relay.change_reader(&mut files[1]);
        }
        relay.pass(&Record::parse(bytes).unwrap(), bytes, &mut files[usize::from(index >= cut)]);
    }
    files.map(|file| outline(&file))
}

/// The pairer gives these lines, also from a recording. Wherever a new file begins, each call that
/// returns is in one of the files, whole.
#[track_caller]
fn check(tape: &Tape, expected: &[&str]) {
    assert_eq!(outline(tape), expected);
    let mut scrubbed = Vec::new();
    Scrubber::new(false).scrub(tape, &mut scrubbed).unwrap();
    assert_eq!(outline(&scrubbed), expected, "once scrubbed");
    let returned = |mut lines: Vec<String>| {
        lines.retain(|line| line.contains(" Returned"));
        lines
    };
    for cut in 1..Records(tape).count() {
        assert_eq!(returned(split(tape, cut).concat()), returned(outline(tape)), "cut at {cut}");
    }
}

#[test]
fn each_thread_has_its_own_call_stack_and_names() {
    let mut tape = Tape::new();
    tape.enter(READ, &[3]).file(3, "/a").stack().frame(0x10, "main", "/demo");
    tape.thread(100, 101).enter(WRITE, &[3]).file(3, "/b").exit(1);
    tape.thread(100, 100).exit(2).enter(READ, &[3]).same_file(3).exit(3);
    // 19 has the same slot as 3.
    tape.enter(READ, &[19]).same_file(3).file(19, "/c").exit(4);
    tape.enter(READ, &[3]).same_file(3).exit(5);
    let lines = [
        "101 write </b> Returned(1)",
        "100 read </a> [1 frames] Returned(2)",
        "100 read </a> Returned(3)",
        "100 read </a> </c> Returned(4)",
        "100 read Returned(5)",
    ];
    check(tape.end(), &lines);
}

#[test]
fn fragments_join_only_the_call_that_they_were_sent_for() {
    let mut tape = Tape::new();
    tape.fragment(9).file(4, "/lost").fragment(1).file(3, "/a").call(WRITE, &[3], 1);
    tape.fragment(9).file(4, "/lost").enter(WRITE, &[3]).same_file(3).exit(2);
    check(tape.end(), &["100 write </a> Returned(1)", "100 write </a> Returned(2)"]);
}

#[test]
fn a_call_with_a_lost_part_never_shows() {
    let mut tape = Tape::new();
    tape.enter(READ, &[]).end_lost().wait(200).tick().exit(1);
    tape.enter(READ, &[]).enter(WRITE, &[]).exit(2).lost(2).exit(3);
    check(tape.end(), &["100 write Returned(2)", "lost 2", "in all 2 lost, 0 skipped"]);
}

#[test]
fn the_call_of_a_thread_that_has_died_unseen_is_not_unfinished() {
    let mut tape = Tape::new();
    tape.enter(READ, &[]).record(RECORD_DESERTED, |_: &mut Header| {});
    check(tape.end(), &[]);
}

#[test]
fn a_call_under_way_at_the_attach_shows_once_unless_the_news_is_stale() {
    let mut tape = Tape::new();
    tape.enter(READ, &[3]).edit(flagged(ENTER_UNDER_WAY));
    tape.enter(READ, &[3]).edit(flagged(ENTER_LATE)).exit(1);
    tape.enter(WRITE, &[3]).edit(flagged(ENTER_UNDER_WAY));
    check(tape.end(), &["100 read blocked", "100 read Returned(1)"]);
}

#[test]
fn an_exec_moves_the_call_to_the_process_and_a_fork_wipes_the_id() {
    let mut tape = Tape::new();
    tape.thread(100, 101).enter(READ, &[3]).file(3, "/a").exit(1);
    tape.enter(EXECVE, &[]).exec("/bin/a").exit(0).enter(READ, &[3]).same_file(3).exit(2);
    tape.thread(7, 7).fork(100, 100).thread(100, 100).enter(READ, &[3]).same_file(3).task_exit(9);
    let lines = [
        "101 read </a> Returned(1)",
        "100 execve Returned(0)",
        "100 read </a> Returned(2)",
        "100 read NeverReturned",
        "100 Killed { signal: 9, core_dumped: false }",
    ];
    check(tape.end(), &lines);
}

#[test]
fn a_request_outlives_its_call_until_its_last_completion() {
    let mut tape = Tape::new();
    tape.enter(READ, &[]).fragment(1).file(3, "/a").request(7, request("IORING_OP_READ"), &[3]);
    tape.exit(1).completion(7, 2, COMPLETION_MORE);
    tape.completion(7, 0, COMPLETION_MORE | COMPLETION_LOST)
        .completion(7, 3, 0)
        .completion(7, 4, 0);
    let lines = [
        "100 read Returned(1)",
        "100 IORING_OP_READ </a> Returned(2)",
        "100 IORING_OP_READ </a> Returned(3)",
    ];
    check(tape.end(), &lines);
}

#[test]
fn a_signal_seen_at_its_sending_waits_for_the_end_of_the_call() {
    let mut tape = Tape::new();
    tape.enter(WRITE, &[]).signal(13).edit(|it: &mut SignalRecord| it.flags = SIGNAL_AT_SENDING);
    check(tape.exit(-32).end(), &["100 write Failed(32)", "100 signal 13"]);
}

#[test]
fn a_signal_keeps_its_place_beside_a_call_whose_entry_waited_for_a_verdict() {
    let flags = |it: &mut SignalRecord| it.flags = SIGNAL_AT_SENDING | SIGNAL_IN_UNSENT_CALL;
    let mut tape = Tape::new();
    tape.wait(1).signal(13).edit(flags).enter(WRITE, &[]);
    tape.edit(|it: &mut EnterRecord| it.header.time -= 1_000_000).exit(-32);
    // The kernel rejects the call that this one comes in.
    tape.signal(17).edit(flags).wait(1).call(READ, &[], 0);
    let lines = ["100 write Failed(32)", "100 signal 13", "100 signal 17", "100 read Returned(0)"];
    check(tape.end(), &lines);
}

#[test]
fn a_call_from_before_a_gap_is_not_called_blocked_in_any_file() {
    let mut tape = Tape::new();
    tape.enter(READ, &[]).skipped(5).thread(100, 101).enter(WRITE, &[]).wait(200).tick().end();
    let [_, second] = split(&tape, 4);
    assert_eq!(second, ["101 write blocked", "100 read Detached", "101 write Detached"]);
    assert_eq!(outline(&tape)[..2], ["lost up to 5", "101 write blocked"]);
}

#[test]
fn a_process_does_not_leave_in_silence_when_an_untraced_thread_runs_a_program() {
    let is_told = |tape: &Tape| outline(tape).iter().any(|line| line.contains("not in this trace"));
    let superseded = || {
        let mut tape = Tape::new();
        tape.task_exit(0).edit(|exit: &mut TaskExitRecord| exit.flags = TASK_SUPERSEDED);
        tape
    };
    assert!(is_told(superseded().end()));
    assert!(!is_told(superseded().exec("/next").task_exit(0).end()));
}

#[test]
fn a_restart_names_only_the_call_that_it_resumes() {
    struct Resumed(Rc<Cell<Option<&'static str>>>);
    impl Sink for Resumed {
        fn event(&mut self, event: Event) {
            if let Event::Call(call) = event {
                self.0.set(call.interrupted_call.map(|call| call.name));
            }
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let resumed_by = |registers: &[u64]| {
        let (mut tape, name) = (Tape::new(), Rc::new(Cell::new(None)));
        tape.call(POLL, &[0, 0, 500], -516).call(RESTART_SYSCALL, registers, 0);
        Pairer::new(Box::new(Resumed(name.clone())), Box::new(KeepAll)).feed(&tape).unwrap();
        name.get()
    };
    assert_eq!(resumed_by(&[0, 0, 500]), Some("poll"));
    // A filter has hidden the call that had these.
    assert_eq!(resumed_by(&[0x7000, 0]), None);
}
