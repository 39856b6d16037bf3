//! Any tracepoint's format that parses prints any event as one line.

use std::hint::black_box;

use sysbeam_tracefmt::{Format, Layout, NoNames};

pub const FIELDS: &str = "name: demo\nID: 7\nformat:
\tfield:short small;\toffset:0;\tsize:2;\tsigned:1;
\tfield:char comm[6];\toffset:2;\tsize:6;\tsigned:0;
\tfield:void * call;\toffset:8;\tsize:8;\tsigned:0;
\tfield:__u8 address[16];\toffset:0;\tsize:16;\tsigned:0;
\tfield:__data_loc char[] path;\toffset:16;\tsize:4;\tsigned:0;
\tfield:__rel_loc u16[] ports;\toffset:20;\tsize:4;\tsigned:0;
";
pub const EVENT: &[u8] =
    b"\x02\0a\x1b\xff\nb\0\x10\x10\0\0\0\0\0\0\x18\0\x04\0\x04\0\x04\0/ab\0\x50\0\xbb\x01";

/// The input is the format's text, a NUL, and the event.
pub fn run(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let text = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let event = parts.next().unwrap_or_default();
    for layout in [Layout::NATIVE, Layout { big_endian: true, long_size: 4 }] {
        let Ok(format) = Format::parse(&text, layout) else { return };
        let mut line = Vec::new();
        format.print(event, &NoNames, &mut line);
        format.print_fields(event, &mut line);
        crate::assert_one_line(&line);
        for field in format.fields() {
            black_box((field.value(event), format.user_data_source(field)));
        }
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let prints = [
        r#""[%5d|%-4u|%#06llx|%c|%%]", 1 + 2 * REC->small << 1, ~REC->small / 3, (u8)-1, 'a'"#,
        r#""%s %*.*s", REC->small < 0U || !(REC)->address[1] ? "a" : REC->comm, 9, 2, __get_str(path)"#,
        r#""%s", __print_flags(REC->small % 16, "|", {1, "A"}, {1 << 2, "C"})"#,
        r#""%s %s", __print_symbolic(REC->small, { -1, ((void *)0) }), __print_hex(REC->address, 3)"#,
        r#""%s", __print_array(__get_rel_dynamic_array(ports), 2, sizeof(u16))"#,
        r#""%pS %pISpc %pI6c %pM", REC->call, REC->address, REC->address, REC->address"#,
        r#""%pU %*pbl %*ph", REC->address, 24, REC->address, 4, REC->address"#,
    ];
    prints
        .map(|print| [format!("{FIELDS}\nprint fmt: {print}\n\0").as_bytes(), EVENT].concat())
        .into()
}
