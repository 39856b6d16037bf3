//! The sinks, fed with records.

use std::cell::RefCell;
use std::fs::File;
use std::process::Command;

use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::Value;
use sysbeam_abi::Abi;
use sysbeam_decode::{Detail, Grouping, KeepAll, Pairer, Sink, SummaryOptions};
use sysbeam_output::strace::*;
use sysbeam_output::{Buffer, FORMATS, Format, Target};
use sysbeam_stream::layout::*;
use sysbeam_stream::testing::Tape;
use sysbeam_stream::{MapDump, MapValue, RecordBuilder, header};
use tempfile::NamedTempFile;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

const DETAIL: Detail =
    Detail { limit: 32, verbose: false, follow_structures: true, bare_structures: false };
const OPENAT: i32 = 257;
const OPENAT_ARGS: [u64; 3] = [-100_i64 as u64, 64, 0o2000001];

thread_local! {
    static TOLD: RefCell<Vec<String>> = RefCell::default();
}

/// Records for every type of line, with as many of the optional members as go together.
fn every_kind() -> Vec<u8> {
    let mut tape = Tape::new();
    tape.fork(8, 8).enter(OPENAT, &OPENAT_ARGS).memory(64, b"/\x1b\"\xc2\x9b\0");
    tape.stack().frame(0x1000, "main", "/bin/a").payload(PAYLOAD_STACK_CUT, CUT_AT_LIMIT, b"");
    tape.wait(1000).tick().exit(-2).edit(|it: &mut ExitRecord| it.flags = EXIT_RESULT_INJECTED);
    tape.stack().edit(|it: &mut StackRecord| it.flags = STACK_OF_SIGNAL);
    tape.frame(0x1000, "", "").payload(PAYLOAD_STACK_CUT, CUT_AT_LIMIT, b"").signal(19);
    tape.signal(19).edit(|it: &mut SignalRecord| it.flags = SIGNAL_STOPPED).exec("/bin/b");
    tape.record(RECORD_EVENT_TYPE, |it: &mut EventTypeRecord| it.class = CLASS_MAJOR_FAULT);
    tape.payload(PAYLOAD_EVENT_NAME, 0, b"major-faults").event(0, b"");
    tape.record(RECORD_CLOCK, |it: &mut ClockRecord| it.wall_time = 1 << 59);
    let mut records = tape.lost(3).skipped(1).notice("news\x1b").task_exit(0x8b).to_vec();
    let entries = vec![(MapValue::Signed(-1), MapValue::List(Vec::new()))];
    MapDump { name: "map".into(), entries }.write(&mut records, 1 << 32);
    let end = tape.len();
    [&records, &tape.end()[end..]].concat()
}

fn written(
    records: &[u8],
    summary: Option<SummaryOptions>,
    sink: impl FnOnce(Buffer, File) -> Box<dyn Sink>,
) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    let tell = |line: &str| TOLD.with_borrow_mut(|told| told.push(line.into()));
    let sink = sink(Buffer::new(Box::new(file.reopen().unwrap()), tell), file.reopen().unwrap());
    let mut pairer = Pairer::new(sink, Box::new(KeepAll)).with_summary(summary);
    pairer.feed(records).unwrap();
    pairer.flush().unwrap();
    file
}

fn in_format(
    name: &str,
    records: &[u8],
    summary: Option<SummaryOptions>,
    has_own_file: bool,
) -> NamedTempFile {
    written(records, summary, |out, file| {
        let own_file = has_own_file.then_some(file);
        let target =
            Target { out, own_file, is_standard_error: false, detail: DETAIL, threads: None };
        Format::named(name).unwrap().sink.unwrap()(target)
    })
}

/// The types of the lines, or what is wrong with one.
fn check_json(file: &NamedTempFile) -> Result<String, String> {
    let tool = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../tools/check-json");
    let ran = Command::new(tool).arg(file.path()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
    if ran.status.success() { Ok(text(ran.stdout)) } else { Err(text(ran.stderr)) }
}

#[test]
fn every_type_of_line_fits_the_schema_and_has_no_other_members() {
    let summary = SummaryOptions {
        grouping: Grouping::Thread,
        counts_calls: true,
        shows_histograms: true,
        shows_runtime: true,
        ..Default::default()
    };
    let file = in_format("json", &every_kind(), Some(summary), false);
    let types = "blocked clock end event exec exit fork lost map notice signal start stopped summary syscall";
    assert_eq!(check_json(&file).as_deref(), Ok(types));

    let text = std::fs::read_to_string(&file).unwrap();
    for (known, unknown) in [("symbol_offset", "offset"), ("core_dumped", "core")] {
        std::fs::write(&file, text.replace(known, unknown)).unwrap();
        assert!(
            check_json(&file)
                .unwrap_err()
                .starts_with(&format!("the schema has no member {unknown}:"))
        );
    }
    std::fs::write(&file, r#"{"type":"syscall"}"#).unwrap();
    assert!(check_json(&file).unwrap_err().contains("required"));
}

#[test]
fn a_table_has_each_member_in_its_column_or_in_other() {
    let records = every_kind();
    let json = std::fs::read_to_string(in_format("json", &records, None, false)).unwrap();
    for has_own_file in [false, true] {
        let table = SerializedFileReader::new(
            in_format("parquet", &records, None, has_own_file).into_file(),
        )
        .unwrap();
        let rows: Vec<_> = table.get_row_iter(None).unwrap().map(Result::unwrap).collect();
        assert_eq!(rows.len(), json.lines().count());
        for (row, line) in rows.iter().zip(json.lines()) {
            let cell = |key: &str| match &row.get_column_iter().find(|it| it.0 == key)?.1 {
                parquet::record::Field::Long(number) => Some(Value::from(*number)),
                parquet::record::Field::Str(text) => {
                    Some(serde_json::from_str(text).unwrap_or(text.as_str().into()))
                }
                _ => None,
            };
            let (line, other): (Value, _) =
                (serde_json::from_str(line).unwrap(), cell("other").unwrap_or_default());
            for (key, value) in line.as_object().unwrap() {
                assert_eq!(
                    &other.get(key).cloned().or(cell(key)).unwrap_or_default(),
                    value,
                    "{key} of {line}"
                );
            }
            assert_eq!(cell("host").unwrap(), "example");
        }
    }
}

#[test]
fn binary_formats_also_tell_the_user_of_notices_and_loss() {
    for format in FORMATS.iter().filter(|format| format.is_binary) {
        in_format(format.name, &every_kind(), None, true);
        let told = TOLD.take();
        assert_eq!((told.len(), &*told[0]), (2, r"sysbeam: news\33"), "{}", format.name);
        assert!(told[1].starts_with("sysbeam: up to 4 events were lost"), "{told:?}");
    }
}

#[test]
fn a_trace_that_fails_still_leaves_a_whole_table() {
    let file = in_format("parquet", &Tape::new(), None, false);
    assert_eq!(
        SerializedFileReader::new(file.into_file()).unwrap().get_row_iter(None).unwrap().count(),
        1
    );
}

fn strace(
    records: &[u8],
    summary: Option<SummaryOptions>,
    change: impl FnOnce(&mut StraceOptions),
) -> String {
    let mut options = StraceOptions::showing(DETAIL);
    change(&mut options);
    let file = written(records, summary, |out, _| {
        Box::new(StraceSink::new(StraceOutput::Together(out), options))
    });
    std::fs::read_to_string(file).unwrap()
}

/// Data that is sent on a netlink socket, after these records.
fn netlink_records(first: &[u8], protocol: u16, data: &[u8]) -> Vec<u8> {
    const SENDTO: i32 = 44;
    let socket = SocketName { family: 16, protocol, netlink_port: 1, ..SocketName::new_zeroed() };
    let mut tape = Tape::new();
    let (start, socket) = (tape.len(), socket.as_bytes());
    tape.enter(SENDTO, &[3, 64, data.len() as u64]).payload(PAYLOAD_SOCKET, 3, socket);
    tape.memory(64, data).exit(0).end();
    [&tape[..start], first, &tape[start..]].concat()
}

fn netlink_line(first: &[u8], protocol: u16, data: &[u8]) -> String {
    strace(&netlink_records(first, protocol, data), None, |_| {})
}

fn family_named(name: &[u8; 8]) -> Vec<u8> {
    let mut records = Vec::new();
    let family = FamilyRecord { header: header(RECORD_FAMILY, 0), number: 32, reserved: 0 };
    RecordBuilder::new(&mut records, &family).bytes(name);
    records
}

fn netlink_message(kind: u32, body: &[u8]) -> Vec<u8> {
    [[16 + body.len() as u32, kind, 0, 0].as_bytes(), body].concat()
}

#[test]
fn netlink_protocols_that_a_kernel_may_lack_have_straces_lines() {
    let hash = [[76_u16, 3].as_bytes(), b"shash", &[0; 59], [64_u32, 20].as_bytes()].concat();
    let algorithm = netlink_message(19, &[&b"sha1"[..], &[0; 204], &hash].concat());
    let udev = [&b"libudev\0\xfe\xed\xca\xfe"[..], &[0; 28], b"A=b\0"].concat();
    for (protocol, data, expected) in [
        (
            21,
            &algorithm,
            r#"CRYPTO_MSG_GETALG, nlmsg_flags=0, nlmsg_seq=0, nlmsg_pid=0}, {cru_name="sha1", "#,
        ),
        (21, &algorithm, r#"_REPORT_HASH}, {type="shash", blocksize=64, digestsize=20}]], "#),
        (7, &netlink_message(17, 5_u32.as_bytes()), "}, {seqno=5}], "),
        (15, &udev, r#"[{prefix="libudev", magic=htonl(0xfeedcafe), header_size=0, "#),
        (15, &udev, r#"filter_tag_bloom_lo=htonl(0)}, "A=b\0"], "#),
        (15, &b"add@/a\0".to_vec(), r#"(3, "add@/a\0", "#),
    ] {
        let line = netlink_line(&[], protocol, data);
        assert!(line.contains(expected), "{line}");
    }
}

#[test]
fn a_generic_family_has_its_name_only_if_that_cannot_pass_for_more() {
    for (name, expected) in [(b"NET_DM\0\0", "NET_DM, "), (b"a, b=\x1b\0\0", "0x20 /* GENERIC_")] {
        let line = netlink_line(&family_named(name), 16, &netlink_message(32, b""));
        assert!(line.contains(&format!("nlmsg_type={expected}")), "{line}");
    }
}

#[test]
fn a_generic_family_shows_as_the_kernel_means_it_where_its_specification_differs() {
    const REQUEST: u32 = 1 << 16;
    for (name, flags, body, expected) in [
        (b"mptcp_pm", 0, [1_u32, 1 << 16 | 8, 77], r#""MPTCP_EVENT_CREATED""#),
        (b"mptcp_pm", 0, [1, 1 << 16 | 8, 77], r#""MPTCP_ATTR_TOKEN"},"value":77"#),
        (b"fou\0\0\0\0\0", REQUEST, [1, 6 << 16 | 8, 0x0100_007f], r#""value":"127.0.0.1""#),
    ] {
        let message = netlink_message(flags | 32, body.as_bytes());
        let records = netlink_records(&family_named(name), 16, &message);
        let line = std::fs::read_to_string(in_format("json", &records, None, false)).unwrap();
        assert!(line.contains(expected), "{line}");
    }
}

#[test]
fn colours_follow_what_a_piece_is_and_take_no_columns() {
    let mut records = Tape::new();
    records.enter(OPENAT, &OPENAT_ARGS).memory(64, b"/* A=b(\0").exit(3).end();
    let line = |palette| {
        strace(&records, None, |it| {
            (it.palette, it.column, it.shows_argument_names) = (palette, 75, true)
        })
    };
    let colored =
        line(Some(Palette::new("argname=1"))).replace("\x1b[0m", ">").replace("\x1b[", "<");
    let expected = r#"<33mopenat>(<1mdirfd>=<34mAT_FDCWD>, <1mpathname>=<35m"/* A=b(">, <1mflags>=<34mO_WRONLY>|<34mO_CLOEXEC>)       = <32m3>"#;
    assert_eq!(colored.trim_end(), expected);
    let plain = ["<33m", "<34m", "<35m", "<32m", "<1m", ">"]
        .iter()
        .fold(colored, |text, code| text.replace(code, ""));
    assert_eq!(plain, line(None));
}

#[test]
fn strace_s_table_is_the_same_from_counts_as_from_calls() {
    let table = |columns: &[Column], overhead| SummaryTable {
        columns: columns.into(),
        sort_by: None,
        is_wall_clock: false,
        overhead,
    };
    let row = |records: &[u8], table: SummaryTable, is_replay: bool| {
        let mut options = table.options();
        options.counts_calls |= is_replay;
        let text = strace(records, Some(options), |it| {
            (it.summary, it.shows_lines) = (Some(table), false)
        });
        (
            options.counts_calls,
            text.lines().nth(2).unwrap().split_whitespace().collect::<Vec<_>>().join(" "),
        )
    };
    let (mut calls, mut counts) = (Tape::new(), Tape::new());
    for _ in 0..2 {
        calls
            .enter(OPENAT, &OPENAT_ARGS)
            .wait(9)
            .exit(-2)
            .edit(|it: &mut ExitRecord| it.off_cpu = 4_001_000);
    }
    let key = CellKey {
        number: OPENAT,
        error: 2,
        abi_and_flags: (Abi::X86_64 as u8) << 4,
        ..CellKey::new_zeroed()
    };
    let cell = Cell { key, calls: 2, total: 10_000_000, ..Cell::new_zeroed() };
    #[derive(FromBytes, IntoBytes, Immutable)]
    #[repr(C)]
    struct OneCell(CountsRecord, Cell);
    counts.record(RECORD_COUNTS, |it: &mut OneCell| it.1 = cell).end();
    calls.end();
    let columns = [
        Column::Name,
        Column::Calls,
        Column::Errors,
        Column::Time(Statistic::Average),
        Column::Wall(Statistic::Average),
    ];
    assert_eq!(row(&counts, table(&columns[..4], 0), false), (false, "openat 2 2 5000".into()));
    assert_eq!(row(&calls, table(&columns[..4], 0), true), (true, "openat 2 2 5000".into()));
    // Counts have neither two times nor each call's own.
    assert_eq!(row(&calls, table(&columns, 0), false), (true, "openat 2 2 5000 9001".into()));
    assert_eq!(row(&calls, table(&columns[..4], 1000), false), (true, "openat 2 2 4999".into()));
}
