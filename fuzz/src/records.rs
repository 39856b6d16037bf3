//! Any stream of records, as a damaged recording may hold it, through all that reads records.

use std::io;

use sysbeam_abi::Abi;
use sysbeam_decode::{CallTime, Filter, Grouping, KeepAll, Pairer, Sink, SummaryOptions};
use sysbeam_explain::{Explainer, Handover, Options, View};
use sysbeam_filter::{CallFilter, Criteria};
use sysbeam_output::Buffer;
use sysbeam_output::top::Top;
use sysbeam_plan::Selection;
use sysbeam_recording::{Extent, FlightRecorder};
use sysbeam_stream::layout::*;
use sysbeam_stream::testing::source_of;
use sysbeam_stream::{MapDump, MapValue, RecordBuilder, header};
use sysbeam_text::Glob;
use zerocopy::{FromZeros, IntoBytes};

use crate::sinks::{Style, format_sink};
use crate::{Random, calls, format};

const GROUPINGS: [Grouping; 5] =
    [Grouping::Thread, Grouping::Total, Grouping::Cgroup, Grouping::Comm, Grouping::File];

fn decode(
    records: &[u8],
    sink: Box<dyn Sink>,
    filter: Box<dyn Filter>,
    grouping: Option<Grouping>,
) {
    let summary = grouping.map(|grouping| SummaryOptions {
        grouping,
        counts_calls: true,
        shows_errnos: true,
        shows_histograms: true,
        shows_runtime: true,
        time: CallTime::CpuAndWall,
        ..SummaryOptions::default()
    });
    let mut pairer = Pairer::new(sink, filter).with_summary(summary);
    // What came before the damage still shows.
    let _ = pairer.feed(records);
    pairer.finish();
    pairer.flush().unwrap();
}

fn path_filter() -> Box<dyn Filter> {
    let criteria = Criteria { paths: vec![Glob::new(b"*a*").unwrap()], ..Criteria::default() };
    Box::new(CallFilter::new(criteria, Selection::all(), &Abi::ALL).unwrap())
}

/// The findings, each view, and the records against their own first half.
fn explain(records: &[u8]) {
    let good = Handover::default();
    decode(
        &records[..records.len() / 2],
        Box::new(Explainer::of_good_run(good.clone())),
        Box::new(KeepAll),
        None,
    );
    let views = [View::Tree, View::Files, View::Network, View::Waits, View::Leaks]
        .map(|view| (Some(view), None));
    for (view, against) in views.into_iter().chain([(None, None), (None, Some(good))]) {
        for (is_json, style) in [(false, Style::Perf), (true, Style::Json)] {
            let options = Options { view, is_json, against: against.clone(), ..Options::default() };
            style.checked_output(|out| {
                let sink = Explainer::new(Buffer::new(out, |_| {}), options, Handover::default());
                decode(records, Box::new(sink), Box::new(KeepAll), None);
            });
        }
    }
}

/// The first byte chooses what reads the rest.
pub fn run(input: &[u8]) {
    let Some((&choice, records)) = input.split_first() else { return };
    let grouping = GROUPINGS.get(usize::from(choice / 8 % 8)).copied();
    let check = |style: Style, records: &[u8], filter| {
        style.checked_lines(|sink| decode(records, sink, filter, grouping));
    };
    match choice % 8 {
        0 => check(Style::Json, records, Box::new(KeepAll)),
        1 => check(Style::Perf, records, Box::new(KeepAll)),
        2 => check(Style::FullStrace, records, Box::new(KeepAll)),
        3 => {
            check(Style::Perf, records, path_filter());
            explain(records);
        }
        4 | 5 => {
            let name = if choice % 8 == 4 { "perfetto" } else { "parquet" };
            let sink = format_sink(name, Buffer::new(Box::new(io::sink()), |_| {}));
            decode(records, sink, Box::new(KeepAll), None);
        }
        6 => {
            let extent = Extent::Events((choice / 8).into());
            let recorder = FlightRecorder::new(extent, 1 << 10, Vec::new(), Some(path_filter()));
            let mut source = recorder.around(source_of(records));
            if let Ok(Some(dumps)) = source.next_batch() {
                check(Style::Json, dumps, Box::new(KeepAll));
            }
        }
        _ => {
            let mut top = Top::new(8);
            let _ = top.feed(records);
            top.into_totals().lines().for_each(|line| crate::assert_one_line(line.as_bytes()));
        }
    }
}

/// A record's fixed part: zeros, but for its header and these fields.
macro_rules! fixed {
    ($record:ident, $kind:expr, $tid:expr $(, $field:ident: $value:expr)*) => {&{
        let mut record = $record::new_zeroed();
        record.header = Header { pid: 1, tid: $tid, ..header($kind, 1000 * u64::from($kind)) };
        $(record.$field = $value;)*
        record
    }};
}

fn file() -> Vec<u8> {
    [FileName { inode: 5, ..FileName::new_zeroed() }.as_bytes(), b"data\0tmp\0"].concat()
}

fn place() -> Vec<u8> {
    [Place { symbol_size: 4, ..Place::new_zeroed() }.as_bytes(), b"main/bin/a"].concat()
}

/// A thread is made, and blocks in a write while a signal comes; then it execs.
fn write_threads(out: &mut Vec<u8>) {
    let name = 7 << 32 | 3;
    RecordBuilder::new(out, fixed!(ForkRecord, RECORD_FORK, 1, child_pid: 1, child_tid: 2));
    RecordBuilder::new(out, fixed!(FragmentRecord, RECORD_FRAGMENT, 2, sequence: 1))
        .payload(PAYLOAD_FILE, 0, name, &file())
        .payload(
            PAYLOAD_FILE_STATE,
            0,
            3,
            FileState { kind: STATE_EVENTFD, ..FileState::new_zeroed() }.as_bytes(),
        );
    let (args, abi) = ([3, 64, 4, 0, 0, 0], Abi::X86_64 as u8);
    RecordBuilder::new(
        out,
        fixed!(EnterRecord, RECORD_ENTER, 2, sequence: 1, number: 1, args: args, abi: abi),
    )
    .payload(PAYLOAD_MEMORY, 0, 64, b"text")
    .payload(PAYLOAD_INTERFACE, 0, 1, b"lo");
    RecordBuilder::new(out, fixed!(FamilyRecord, RECORD_FAMILY, 0, number: 21)).bytes(b"ethtool");
    RecordBuilder::new(out, fixed!(StackRecord, RECORD_STACK, 2, sequence: 1))
        .payload(PAYLOAD_FRAME, 0, 0x1000, &place())
        .payload(PAYLOAD_STACK_CUT, 0, CUT_AT_LIMIT, b"");
    RecordBuilder::new(out, &header(RECORD_TICK, 1 << 30));
    let waker = Waker { kind: WAKER_THREAD, number: 1, abi, ..Waker::new_zeroed() };
    RecordBuilder::new(out, fixed!(WhyRecord, RECORD_WHY, 2, sequence: 1))
        .payload(PAYLOAD_WAITS, 0, 0, Waits { sleep: 1, ..Waits::new_zeroed() }.as_bytes())
        .payload(PAYLOAD_WAKER, 0, 0, waker.as_bytes())
        .payload(PAYLOAD_WAITED_IN, 0, 0, b"pipe_read")
        .payload(PAYLOAD_CAUSE, 0, CAUSE_LIMIT, b"a limit")
        .payload(PAYLOAD_TCP, 0, 0, TcpHealth::new_zeroed().as_bytes());
    RecordBuilder::new(
        out,
        fixed!(SignalRecord, RECORD_SIGNAL, 2, signal: 17, flags: SIGNAL_AT_SENDING),
    );
    RecordBuilder::new(out, fixed!(ExitRecord, RECORD_EXIT, 2, sequence: 1, result: 4));
    RecordBuilder::new(out, fixed!(EnterRecord, RECORD_ENTER, 2, sequence: 2, number: 59, args: args, abi: abi, flags: ENTER_INCOMPLETE))
        .payload(PAYLOAD_SAME_NAME, 0, name, b"");
    RecordBuilder::new(out, fixed!(ExecRecord, RECORD_EXEC, 1, old_tid: 2, sequence: 2))
        .payload(PAYLOAD_EXEC_PATH, 0, 0, b"/bin/a\0")
        .payload(PAYLOAD_EXEC_ARGS, 0, 0, b"a\0b\0");
    RecordBuilder::new(out, fixed!(ExitRecord, RECORD_EXIT, 1, sequence: 2));
}

/// A tracepoint, a fault, a request, a loss, a notice and a map.
fn write_events(out: &mut Vec<u8>) {
    for class in [CLASS_TRACEPOINT, CLASS_MAJOR_FAULT] {
        RecordBuilder::new(
            out,
            fixed!(EventTypeRecord, RECORD_EVENT_TYPE, 0, event: class, class: class),
        )
        .payload(PAYLOAD_EVENT_NAME, 0, 0, b"a:demo")
        .payload(PAYLOAD_EVENT_FORMAT, 0, 0, format::FIELDS.as_bytes());
        RecordBuilder::new(
            out,
            fixed!(EventRecord, RECORD_EVENT, 1, event: class, flags: EVENT_IN_FILE),
        )
        .payload(PAYLOAD_RAW, 0, 0, format::EVENT)
        .payload(PAYLOAD_CODE_PLACE, 0, 0, &place())
        .payload(PAYLOAD_DATA_PLACE, 0, 0, &place());
    }
    let request = Abi::X86_64
        .table()
        .calls_and_requests()
        .find(|call| call.name == "IORING_OP_READ")
        .unwrap();
    RecordBuilder::new(
        out,
        fixed!(EnterRecord, RECORD_REQUEST, 1, number: request.number as i32, ip: 9),
    );
    RecordBuilder::new(out, fixed!(CompletionRecord, RECORD_COMPLETION, 1, id: 9));
    RecordBuilder::new(out, fixed!(EndLostRecord, RECORD_END_LOST, 1));
    RecordBuilder::new(out, fixed!(LostRecord, RECORD_LOST, 0, total: 3));
    RecordBuilder::new(out, &header(RECORD_NOTICE, 9)).bytes(b"news");
    RecordBuilder::new(out, fixed!(ClockRecord, RECORD_CLOCK, 9, wall_time: 1 << 59));
    let list = MapValue::List(vec![MapValue::Signed(-1), MapValue::Text(b"a".into())]);
    let entries =
        vec![(MapValue::Word("key".into()), MapValue::Struct(vec![("field".into(), list)]))];
    MapDump { name: "map".into(), entries }.write(out, 9);
}

fn write_counts(out: &mut Vec<u8>) {
    RecordBuilder::new(out, fixed!(CountedNameRecord, RECORD_COUNTED_NAME, 1, key: 5)).payload(
        PAYLOAD_FILE,
        0,
        3,
        &file(),
    );
    let key = CellKey { file: 5, number: 1, error: 2, bucket: 9, abi_and_flags: 0 };
    let cell =
        Cell { key, calls: 3, total: 30, least: 10, most: 10, squares: [300, 0], results: 9 };
    RecordBuilder::new(out, fixed!(CountsRecord, RECORD_COUNTS, 1, cgroup: 5, runtime: 70))
        .bytes([cell, cell].as_bytes());
    RecordBuilder::new(out, fixed!(LostRecord, RECORD_UNCOUNTED, 0, total: 1));
}

fn write_calls(out: &mut Vec<u8>) {
    let mut random = Random::default();
    for call in Abi::X86_64.table().calls().take(3) {
        out.extend(
            calls::records_of(&calls::seed(&mut random, Abi::X86_64, call, &[], 64)).unwrap(),
        );
    }
}

/// Sums of these overflow.
fn write_extremes(out: &mut Vec<u8>) {
    let at = |kind, time| Header { pid: 1, tid: 1, ..header(kind, time) };
    for (entered, ended) in [(u64::MAX, 0), (0, u64::MAX), (1 << 63, u64::MAX), (0, u64::MAX)] {
        RecordBuilder::new(
            out,
            &EnterRecord { header: at(RECORD_ENTER, entered), ..EnterRecord::new_zeroed() },
        );
        let header = at(RECORD_EXIT, ended);
        RecordBuilder::new(
            out,
            &ExitRecord { header, off_cpu: entered, result: i64::MAX, ..ExitRecord::new_zeroed() },
        );
    }
    for bucket in [0, 251, 252, 254] {
        let (key, most) =
            (CellKey { file: 5, error: 1, bucket, ..CellKey::new_zeroed() }, u64::MAX);
        let cell = Cell {
            key,
            calls: most,
            total: most,
            least: most,
            most,
            squares: [most; 2],
            results: most,
        };
        RecordBuilder::new(out, fixed!(CountsRecord, RECORD_COUNTS, bucket.into(), runtime: most))
            .bytes(cell.as_bytes());
    }
    RecordBuilder::new(out, fixed!(LostRecord, RECORD_UNCOUNTED, 0, total: u64::MAX));
    RecordBuilder::new(out, fixed!(EndRecord, RECORD_END, 0, lost: u64::MAX, skipped_runs: 1));
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |choice: u8, write_middle: fn(&mut Vec<u8>)| {
        let mut out = Vec::new();
        RecordBuilder::new(
            &mut out,
            fixed!(StartRecord, RECORD_START, 1, version: 1, wall_time: 1 << 60),
        )
        .payload(PAYLOAD_HOST, 0, 0, b"host")
        .payload(PAYLOAD_TIME_ZONE, 0, 0, b"CET-1CEST,M3.5.0,M10.5.0/3");
        write_middle(&mut out);
        RecordBuilder::new(&mut out, fixed!(TaskExitRecord, RECORD_TASK_EXIT, 1, status: 11));
        RecordBuilder::new(&mut out, fixed!(EndRecord, RECORD_END, 0, lost: 4));
        [&[choice], &out[..]].concat()
    };
    let middles = [write_threads, write_events, write_counts, write_calls, write_extremes];
    (0..48).flat_map(|choice| middles.map(|middle| seed(choice, middle))).collect()
}
