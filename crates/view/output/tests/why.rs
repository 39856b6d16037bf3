//! Causes in text and JSON, from records.

use std::process::Command;

use serde_json::{Value, json};
use sysbeam_abi::Abi;
use sysbeam_decode::{Detail, KeepAll, Pairer, Scrubber};
use sysbeam_output::{Buffer, Format, PerfOptions, PerfSink, Target, Timestamps};
use sysbeam_stream::layout::*;
use sysbeam_stream::testing::Tape;
use sysbeam_stream::{Cause, RecordBuilder};
use tempfile::NamedTempFile;
use zerocopy::{FromZeros, IntoBytes};

const MILLISECOND: u64 = 1_000_000;

/// A read that is blocked while another thread makes a call, and then fails with all members.
fn records() -> Vec<u8> {
    let mut tape = Tape::new();
    tape.payload(PAYLOAD_CAUSES, CAUSES_SPLIT_TIME, b"").enter(0, &[3]);
    tape.thread(7, 7).call(39, &[], 7).thread(Tape::PID, Tape::PID).wait(300);
    tape.why(WHY_WHILE_BLOCKED).payload(PAYLOAD_WAITED_IN, 0, b"first").tick();
    let [runqueue, io, sleep] = [2, 3, 200].map(|time| time * MILLISECOND);
    let waits = Waits { runqueue, io, sleep, throttled: 1, throttled_before: 2 };
    let (comm, abi) = (*b"a\x1bb\0stale name\0\0", Abi::X86_64 as u8);
    let waker =
        Waker { pid: 7, tid: 8, comm, number: 1, abi, kind: WAKER_THREAD, ..Waker::new_zeroed() };
    let tcp = TcpHealth { rtt_us: 1500, retransmits: 2, send_window: 0, flags: 0 };
    let start = tape.len();
    tape.why(0).payload(PAYLOAD_WAITS, 0, waits.as_bytes()).payload(
        PAYLOAD_WAKER,
        0,
        waker.as_bytes(),
    );
    tape.payload(PAYLOAD_WAITED_IN, 0, b"second").payload(PAYLOAD_TCP, 0, tcp.as_bytes());
    let (mut records, end) = (tape[..start].to_vec(), tape.len());
    let cause = Cause { quotes_data: true, ..Cause::probable(CAUSE_NETWORK, "a secret\n") };
    cause.write(&mut RecordBuilder::new(&mut records, &tape[start..]));
    records.extend(&tape.exit(-104).end()[end..]);
    records
}

fn written(records: &[u8], is_json: bool) -> NamedTempFile {
    let (file, detail) = (NamedTempFile::new().unwrap(), Detail::with_limit(32));
    let out = Buffer::new(Box::new(file.reopen().unwrap()), |_| {});
    let sink = if is_json {
        let target =
            Target { out, own_file: None, is_standard_error: false, detail, threads: None };
        Format::named("json").unwrap().sink.unwrap()(target)
    } else {
        let timestamps = Timestamps::Relative;
        let options = PerfOptions { detail, timestamps, color: false, uses_print_format: false };
        Box::new(PerfSink::new(out, options))
    };
    let mut pairer = Pairer::new(sink, Box::new(KeepAll));
    pairer.feed(records).unwrap();
    pairer.flush().unwrap();
    file
}

#[test]
fn each_cause_stands_under_a_line_of_its_call_and_stays_text() {
    let text = std::fs::read_to_string(written(&records(), false)).unwrap();
    let lines = Vec::from_iter(text.lines().map(str::trim));
    assert!(lines[2].contains("demo/100  ... [blocked]: read(fd: 3"), "{text}");
    assert_eq!(lines[3], "why: waiting in first");
    let whole = "why: probably a secret\\n; slept 200.000 ms and waited 3.000 ms for I/O, longest in second, \
        woken by a\\33b/8 in write; 2.000 ms waiting for a CPU; \
        round trip 1.500 ms, 2 retransmitted, send window 0";
    assert_eq!(lines[5..], [whole]);
}

#[test]
fn json_fits_the_schema_and_its_parts_add_up() {
    let file = written(&records(), true);
    let tool = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../tools/check-json");
    let checked = Command::new(tool).arg(file.path()).output().unwrap();
    assert!(checked.status.success(), "{checked:?}");
    let text = std::fs::read_to_string(file).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [_, quick, blocked, ended, _] = &lines[..] else { panic!("{text}") };
    assert_eq!((&quick["why"], &blocked["why"]), (&Value::Null, &json!({"waited_in": "first"})));
    let expected = json!({
        "cpu_ns": ended["duration_ns"].as_u64().unwrap() - 205 * MILLISECOND,
        "runqueue_ns": 2 * MILLISECOND, "io_ns": 3 * MILLISECOND, "sleep_ns": 200 * MILLISECOND,
        "throttled_ns": 1, "throttled_before_ns": 2,
        "waited_in": "second",
        "woken_by": {"pid": 7, "tid": 8, "comm": "a\u{1b}b", "syscall": "write"},
        "cause": {"kind": "network", "text": "a secret\n", "certain": false},
        "tcp": {"rtt_us": 1500, "retransmits": 2, "send_window": 0},
    });
    assert_eq!(ended["why"], expected);
}

#[test]
fn a_recording_has_no_stale_name_and_without_payloads_no_quotation() {
    for withholds_payloads in [false, true] {
        let mut stored = Vec::new();
        Scrubber::new(withholds_payloads).scrub(&records(), &mut stored).unwrap();
        let has = |text: &str| stored.windows(text.len()).any(|it| it == text.as_bytes());
        assert_eq!(
            [has("stale"), has("secret"), has("second")],
            [false, !withholds_payloads, true]
        );
    }
}
