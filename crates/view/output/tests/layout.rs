//! The columns and forms that text has only on request, from records.

use sysbeam_decode::{Detail, KeepAll, Pairer};
use sysbeam_output::{Buffer, Layout, PerfOptions, PerfSink, Timestamps};
use sysbeam_stream::layout::*;
use sysbeam_stream::testing::Tape;
use sysbeam_stream::{RecordBuilder, header};

fn text(records: &[u8], layout: Layout) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let out = Buffer::new(Box::new(file.reopen().unwrap()), |_| {});
    let (detail, timestamps) = (Detail::with_limit(32), Timestamps::Relative);
    let options = PerfOptions { detail, timestamps, color: false, uses_print_format: false };
    let sink = PerfSink::new(out, options).with_layout(layout);
    let mut pairer = Pairer::new(Box::new(sink), Box::new(KeepAll));
    pairer.feed(records).unwrap();
    pairer.flush().unwrap();
    std::fs::read_to_string(file).unwrap()
}

#[test]
fn a_mask_is_a_list_on_request() {
    let format = "name: ipi\nID: 7\nformat:
\tfield:__data_loc cpumask_t cpumask;\toffset:0;\tsize:4;\tsigned:0;
print fmt: \"%s\", __get_cpumask(cpumask)";
    let mut tape = Tape::new();
    tape.tracepoint(1, "ipi:ipi", format).event(1, &[4, 0, 4, 0, 0x0f, 1, 0, 0]);
    let shown = |lists_bitmasks| text(&tape, Layout { lists_bitmasks, ..Layout::default() });
    assert!(shown(true).ends_with("ipi:ipi(cpumask: 0-3,8)\n"), "{}", shown(true));
    assert!(shown(false).ends_with("ipi:ipi(cpumask: [15, 1, 0, 0])\n"), "{}", shown(false));
}

#[test]
fn a_services_name_stays_text() {
    let mut tape = Tape::new();
    let start = tape.len();
    tape.enter(39, &[]).edit(|entry: &mut EnterRecord| entry.service = 2).exit(1);
    let (mut records, header) = (tape[..start].to_vec(), header(RECORD_SERVICE_NAME, 0));
    RecordBuilder::new(&mut records, &ServiceRecord { header, service: 2, reserved: 0 })
        .bytes(b"a]\x1b\n");
    records.extend(&tape[start..]);
    let shown = text(&records, Layout { shows_service: true, ..Layout::default() });
    assert!(shown.contains(r"): [a\135\33\n] "), "{shown}");
}
