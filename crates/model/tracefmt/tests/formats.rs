//! Formats written by hand, and all those of the running kernel (which needs root).

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sysbeam_tracefmt::tracefs::{Error, Tracefs};
use sysbeam_tracefmt::{Format, FormatError, Layout, Names, NoNames, Value};

const LITTLE: Layout = Layout { big_endian: false, long_size: 8 };
const FIELDS: &str = "name: demo\nID: 7\nformat:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:short small;\toffset:2;\tsize:2;\tsigned:1;
\tfield:int error;\toffset:4;\tsize:4;\tsigned:1;
\tfield:void * call;\toffset:8;\tsize:8;\tsigned:0;
\tfield:char comm[8];\toffset:16;\tsize:8;\tsigned:0;
\tfield:__u8 address[sizeof(struct sockaddr)];\toffset:24;\tsize:16;\tsigned:0;
\tfield:__data_loc char[] path;\toffset:40;\tsize:4;\tsigned:0;
\tfield:__rel_loc u16[] ports;\toffset:44;\tsize:4;\tsigned:0;
";

fn event() -> Vec<u8> {
    let mut event = vec![7, 0, 5, 0];
    event.extend((-2i32).to_le_bytes());
    event.extend(0x1010u64.to_le_bytes());
    event.extend(b"a\x1b\xffb\0xyz");
    event.extend([2, 0, 0x1f, 0x40, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 9]);
    event.extend([48, 0, 4, 0, 4, 0, 4, 0]);
    event.extend(b"/ab\0\x50\0\xbb\x01");
    event
}

struct Kernel;

impl Names for Kernel {
    fn symbol(&self, address: u64) -> Option<(&str, u64)> {
        address.checked_sub(0x1000).map(|offset| ("worker", offset))
    }
}

fn format(print: &str) -> Format {
    Format::parse(&format!("{FIELDS}\nprint fmt: {print}\n"), LITTLE).unwrap()
}

fn printed(format: &Format, event: &[u8]) -> String {
    let mut out = Vec::new();
    format.print(event, &Kernel, &mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn fields_have_typed_values() {
    let (format, event) = (format("\"\""), event());
    assert_eq!((format.name(), format.id(), format.fixed_size()), ("demo", 7, 48));
    assert_eq!((format.common_fields().len(), format.fields().len()), (1, 7));
    assert_eq!(format.value("error", &event), Some(Value::Signed(-2)));
    assert_eq!(format.value("call", &event), Some(Value::Pointer(0x1010)));
    assert_eq!(format.value("path", &event), Some(Value::Text(b"/ab")));
    let Some(Value::Array(ports)) = format.value("ports", &event) else { panic!() };
    assert!(ports.iter().eq([Value::Unsigned(80), Value::Unsigned(443)]));
    assert_eq!(format.value("ports", &event[..55]), None);
}

#[test]
fn what_no_reader_shows_is_cleared() {
    let cleared = |format: &Format, mut event: Vec<u8>| {
        format.clear_unshown(&mut event, 2);
        event
    };
    let (mut stale, mut clean) = ([event(), b"old".into()].concat(), event());
    clean[21..24].fill(0);
    clean.extend([0; 3]);
    assert_eq!(cleared(&format(r#""[%s]", REC->comm"#), stale.clone()), clean);
    stale.truncate(event().len());
    assert_eq!(cleared(&format(r#""%s", __print_hex(REC->comm, 8)"#), stale), event());

    let write =
        "name: w\nID: 1\nfield:char * buf; offset:0; size:1;\nfield:int count; offset:1; size:1;
        field:__data_loc char[] __buf_val; offset:4; size:4;";
    let event = b"\x09\x04..\x08\0\x04\0\0bcd".to_vec();
    let write = Format::parse(write, LITTLE).unwrap();
    assert_eq!(cleared(&write, event), b"\x09\x04\0\0\x08\0\x02\0\0b\0\0");
}

#[test]
fn the_writers_byte_order_and_long_size_apply() {
    let text = "name: n\nID: 1\nfield:long v; offset:0; size:4; signed:1;\n\
                print fmt: \"%ld %lx\", REC->v, REC->v";
    let format = Format::parse(text, Layout { big_endian: true, long_size: 4 }).unwrap();
    assert_eq!(printed(&format, &[0xff, 0xff, 0xff, 0xfe]), "-2 fffffffe");
}

#[test]
fn print_formats_are_evaluated_as_c() {
    for (print, expected) in [
        (r#""%d %u %hhx %%", REC->error, REC->error, REC->error"#, "-2 4294967294 fe %"),
        (
            r#""[%5d|%-4d|%04d|%#06x|%#o|%.3d]", 1, 2, -3, 255, 8, 4"#,
            "[    1|2   |-003|0x00ff|010|004]",
        ),
        (r#""%d %d", 1 + 2 * REC->small << 1, 20 - REC->small - 1"#, "22 14"),
        (r#""%s", REC->error < 0 ? "failed" : "ok""#, "failed"),
        (r#""%s", REC->error < 0U ? "failed" : "ok""#, "ok"),
        (r#""%lld %d", (long long)(u8)REC->error, REC->error / 2"#, "254 -1"),
        (r#""%d", (flags_t)1 << 40 > 0 && !(REC)->address[1]"#, "1"),
        (r#""%s %.*s" " %6s", REC->comm, 2, __get_str(path), "x""#, r"a\x1b\xffb /a      x"),
        (
            r#""%s", __print_flags(REC->small | 16, "|", {1, "A"}, {2, "B"}, {1 << 2, "C"})"#,
            "A|C|0x10",
        ),
        (r#""%s", __print_symbolic(REC->error, { -2, "ENOENT" }, { -1, ((void *)0) })"#, "ENOENT"),
        (r#""%s", __print_symbolic(REC->small, { UNRESOLVED, "X" })"#, "0x5"),
        (r#""%s", __print_hex(REC->address, 3)"#, "02 00 1f"),
        (r#""%s", __print_array(__get_rel_dynamic_array(ports), 2, sizeof(u16))"#, "{0x50,0x1bb}"),
        (
            r#""%p %p %ps %pS", REC->call, 0, REC->call, REC->call"#,
            "0x1010 (nil) worker worker+0x10",
        ),
        (r#""%pISpc %pI4", REC->address, REC->address"#, "127.0.0.1:8000 2.0.31.64"),
        (r#""%pI6c %pM", REC->address, REC->address"#, "200:1f40:7f00:1::9 02:00:1f:40:7f:00"),
        (r#""%pU", REC->address"#, "02001f40-7f00-0001-0000-000000000009"),
        (r#""%*pbl", 24, REC->address"#, "1,16-20"),
        (r#""page=%p n=%d\n", (struct page *)base + REC->small, REC->small"#, "page=? n=5"),
    ] {
        assert_eq!(printed(&format(print), &event()), expected, "{print}");
    }
}

#[test]
fn what_cannot_be_evaluated_lists_the_fields() {
    let deep = format!("\"%d\", {}REC->small{}", "(".repeat(5000), ")".repeat(5000));
    let long = format!("\"%d\", REC->small{}", " + REC->small".repeat(5000));
    let unknown = r#""%u", jiffies_to_msecs(REC->small)"#;
    for print in [unknown, r#""%d", REC->small / 0"#, r#""%d %d", 1"#, "\"", &deep, &long] {
        let line = printed(&format(print), &event());
        assert!(line.starts_with("small=5 error=-2 call=0x1010 comm=a\\x1b"), "{line}");
        assert!(line.ends_with(" 09] path=/ab ports=ARRAY[80, 443]"), "{line}");
    }
    let cut = printed(&format(r#""%d", REC->error"#), &event()[..4]);
    assert!(cut.starts_with("small=5 error=? "), "{cut}");
}

#[test]
fn malformed_formats_are_refused() {
    assert_eq!(Format::parse("ID: 1", LITTLE).unwrap_err(), FormatError::Missing("name:"));
    let error = Format::parse("name: a\nID: 1\nfield:int a; offset:x;", LITTLE).unwrap_err();
    assert!(matches!(error, FormatError::Malformed { line: 3, .. }));
}

#[test]
fn the_running_kernels_formats_parse_and_tracefs_leaves_no_mount_as_root() {
    let tracefs_mounts =
        || std::fs::read_to_string("/proc/self/mounts").unwrap().matches("tracefs").count();
    let before = tracefs_mounts();
    let tracefs = Tracefs::open().unwrap();
    let events = tracefs.events().unwrap();
    let mut evaluated = 0;
    for (system, name) in &events {
        let format = tracefs.format(system, name).unwrap();
        evaluated += usize::from(format.has_print_format());
        format.print(&[0; 1024], &NoNames, &mut Vec::new());
    }
    assert!(evaluated * 100 >= events.len() * 95, "{evaluated} of {}", events.len());
    let exit = tracefs.format("raw_syscalls", "sys_exit").unwrap();
    assert_eq!(printed(&exit, &[0; 24]), "NR 0 = 0");
    assert!(matches!(tracefs.id("sched", "nope"), Err(Error::UnknownEvent(_))));
    assert!(matches!(tracefs.id("..", "events"), Err(Error::UnknownEvent(_))));
    assert_eq!(tracefs_mounts(), before);
}

fn print_formats() -> impl Strategy<Value = String> {
    let conversions = "%d %s %c %*.*s %099lx %pS %pISpc %*ph %*pbl %pU %.*d";
    let tokens = "REC->small REC->error REC->comm REC->address __get_str(path) 0 64 -1 \"é\" ( ) \
                  [ ] ? : , / % << - ~ (u8) __print_hex( __print_array( __print_flags( { }";
    let pick = |words: &'static str, most| {
        let one = prop::sample::select(words.split_whitespace().collect::<Vec<_>>());
        prop::collection::vec(one, 1..most).prop_map(|words| words.join(" "))
    };
    let arguments = prop::collection::vec(pick(tokens, 4), 1..4);
    (pick(conversions, 2), arguments)
        .prop_map(|(text, all)| format!("\"{text}\", {}", all.join(",")))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_format_prints_any_event_as_one_clean_line(
        print in print_formats(),
        event in prop::collection::vec(any::<u8>(), 0..80),
    ) {
        let line = printed(&format(&print), &event);
        prop_assert!(!line.chars().any(char::is_control), "{line:?}");
    }
}

#[test]
fn only_masks_are_listed_by_their_bits() {
    let text = "name: masks\nID: 7\nformat:
\tfield:__data_loc cpumask_t cpus;\toffset:0;\tsize:4;\tsigned:0;
\tfield:__data_loc unsigned long[] nodes;\toffset:0;\tsize:4;\tsigned:0;
\tfield:__data_loc unsigned long[] sizes;\toffset:0;\tsize:4;\tsigned:0;
print fmt: \"%s\", __get_bitmask(nodes)";
    let (format, event) =
        (Format::parse(text, LITTLE).unwrap(), [4, 0, 8, 0, 0x0f, 1, 0, 0, 0, 0, 0, 0x80]);
    let listed = |name| {
        let mut out = Vec::new();
        format.print_bit_list(name, &event, &mut out).map(|()| String::from_utf8(out).unwrap())
    };
    assert_eq!(
        ["cpus", "nodes", "sizes"].map(listed),
        [Some("0-3,8,63".into()), Some("0-3,8,63".into()), None]
    );
}
