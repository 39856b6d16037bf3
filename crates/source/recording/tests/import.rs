//! Calls are made from samples of `raw_syscalls` only where no loss can lie between the two.

use std::fs::File;
use std::path::Path;

use sysbeam_perfdata::attr::{flag, pmu, sample};
use sysbeam_perfdata::features::TracingData;
use sysbeam_perfdata::{
    Attr, Body, Container, FileIdentity, Metadata, Mmap, Origin, Sample, Writer,
};
use sysbeam_recording::Replay;
use sysbeam_stream::Source;
use sysbeam_stream::{Record, Records};
use sysbeam_tracefmt::Layout;

/// What a recording stores, with CPUs and with times in microseconds.
#[derive(Clone, Copy)]
enum Stored {
    Enter(u32, u64),
    /// Its result is its time.
    Exit(u32, u64),
    Lost(u32, u64),
    /// Perf's closing total.
    Total(u64),
    Round,
    Vdso(u64),
}
use Stored::*;

fn metadata(arch: &str) -> Metadata {
    let mut metadata = Metadata::default();
    let format = |name: &str, id: u32, field: &str| {
        let text = format!(
            "name: {name}\nID: {id}\nformat:\n\tfield:long id;\toffset:8;\tsize:8;\tsigned:1;\n\
             \tfield:{field};\toffset:16;\tsize:8;\tsigned:1;\n\nprint fmt: \"\"\n"
        );
        ("raw_syscalls".into(), text)
    };
    let formats = vec![format("sys_enter", 1, "long args[1]"), format("sys_exit", 2, "long ret")];
    metadata.add_formats(TracingData { layout: Layout::NATIVE, formats, strings: String::new() });
    for config in [1, 2] {
        let sample_type =
            sample::IDENTIFIER | sample::TID | sample::TIME | sample::CPU | sample::RAW;
        let (pmu, flags) = (pmu::TRACEPOINT, flag::SAMPLE_ID_ALL);
        let attr = Attr { pmu, config, period: 1, sample_type, flags, ..Attr::default() };
        metadata.add_event(None, attr, vec![config]);
    }
    metadata.features.arch = Some(arch.into());
    metadata
}

fn write(path: &Path, arch: &str, records: &[Stored]) {
    let file = File::create(path).unwrap();
    let mut out = Writer::new(file, Container::File, metadata(arch), None).unwrap();
    let at = |cpu, time: u64| Origin { pid: 7, tid: 7, time: time * 1000, cpu };
    for record in records {
        match *record {
            Enter(cpu, time) | Exit(cpu, time) => {
                let raw = [0, 8, time].map(u64::to_le_bytes).concat();
                let (event, origin) = (matches!(record, Exit(..)).into(), at(cpu, time));
                out.sample(&Sample { event, origin, raw: &raw, ..Sample::default() }, &[])
            }
            Lost(cpu, time) => out.record(0, at(cpu, time), &Body::Lost(2)),
            Total(count) => out.record(0, Origin::default(), &Body::LostSamples(count)),
            Round => out.complete_until(u64::MAX),
            Vdso(start) => {
                let (identity, path) = (FileIdentity::Unknown, b"[vdso]");
                let mmap = Mmap {
                    pid: 7,
                    tid: 7,
                    start,
                    size: 1,
                    offset: 0,
                    executable: true,
                    identity,
                    path,
                };
                out.record(0, at(0, 0), &Body::Mmap(mmap))
            }
        }
        .unwrap();
    }
    out.finish().unwrap();
}

#[derive(Debug, Default, PartialEq)]
struct Replayed {
    /// The times of each call's entry and exit.
    calls: Vec<(u64, u64)>,
    tracepoints: usize,
    lost: u64,
}

fn replay_of(arch: &str, records: &[Stored]) -> Replayed {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(file.path(), arch, records);
    let mut replay = Replay::open(file.path(), drop).unwrap();
    let (mut found, mut entered) = (Replayed::default(), 0);
    while let Some(batch) = replay.next_batch().unwrap() {
        for bytes in Records(batch) {
            match Record::parse(bytes.unwrap()).unwrap() {
                Record::Enter(entry, _) => entered = entry.args[0],
                Record::Exit(exit, _) => found.calls.push((entered, exit.result as u64)),
                Record::Event(..) => found.tracepoints += 1,
                Record::End(end) => found.lost = end.lost,
                _ => {}
            }
        }
    }
    found
}

#[track_caller]
fn assert_calls(records: &[Stored], calls: &[(u64, u64)], lost: u64) {
    assert_eq!(
        replay_of("x86_64", records),
        Replayed { calls: calls.into(), tracepoints: 0, lost }
    );
}

#[test]
fn a_loss_that_is_stamped_after_the_next_sample_still_lies_before_it() {
    assert_calls(
        &[Enter(0, 10), Lost(0, 51), Exit(0, 50), Enter(0, 60), Exit(0, 70)],
        &[(60, 70)],
        3,
    );
    assert_calls(&[Exit(0, 10), Lost(0, 51), Enter(0, 50), Exit(0, 60)], &[(50, 60)], 2);
}

#[test]
fn a_loss_on_another_cpu_counts_however_late_it_is_reported() {
    let first = [Enter(0, 10), Exit(1, 50), Round, Enter(1, 60), Exit(1, 61), Round];
    let later = [Enter(1, 100), Round, Exit(1, 200), Round, Enter(1, 300), Round, Exit(1, 400)];
    let calls = [(60, 61), (100, 200), (300, 400)];
    for report in [&[Lost(0, 901), Enter(0, 900)][..], &[Total(2)], &[Lost(1, 900)]] {
        assert_calls(&[&first[..], &later, report].concat(), &calls, 3);
    }
}

#[test]
fn perfs_closing_total_repeats_the_losses_that_were_reported() {
    assert_calls(&[Exit(0, 10), Lost(0, 20), Enter(0, 20), Exit(1, 90), Total(2)], &[(20, 90)], 2);
}

#[test]
fn calls_of_32_bit_arm_stay_tracepoints_since_there_are_no_names_for_them() {
    for (vdso, calls, tracepoints) in [(0xf700_0000, 0, 2), (0xffff_8000_0000, 1, 0)] {
        let found = replay_of("aarch64", &[Vdso(vdso), Enter(0, 10), Exit(0, 20)]);
        assert_eq!((found.calls.len(), found.tracepoints), (calls, tracepoints));
    }
}
