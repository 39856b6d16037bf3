//! Reads any bytes as a recording, and uses all that comes out.

use std::hint::black_box;
use std::io::Cursor;

use sysbeam_perfdata::features::{BpfDetails, BpfProgram, Btf};
use sysbeam_perfdata::{Body, Container, Order, Reader, Writer};
use sysbeam_tracefmt::NoNames;

const RECORDING: &[u8] = include_bytes!("../../crates/app/sysbeam/tests/recording/version1.data");

pub fn run(input: &[u8]) {
    let Ok(mut reader) = Reader::new(Cursor::new(input.to_vec()), Order::Time) else { return };
    let mut line = Vec::new();
    while let Ok(Some(record)) = reader.next_record() {
        black_box(record.origin());
        if let Ok(Body::Sample(sample)) = record.body() {
            black_box(sample.callchain.frames(sample.mode).count());
            if let Some(format) = &record.metadata.events()[sample.event].format {
                line.clear();
                format.print(sample.raw, &NoNames, &mut line);
                crate::assert_one_line(&line);
            }
        }
    }
    let features = &reader.metadata().features;
    for program in &features.bpf_programs {
        let btf = features.btf_of(program);
        black_box((program.name(btf), program.symbols(btf), program.lines().count()));
    }
    black_box(reader.warnings());
}

/// The recording's samples again, in another container and with a BPF program.
fn rewritten(container: Container, compression: Option<i32>) -> Vec<u8> {
    let mut reader = Reader::new(Cursor::new(RECORDING), Order::Time).unwrap();
    let (out, metadata) = (Cursor::new(Vec::new()), reader.metadata().clone());
    let mut writer = Writer::new(out, container, metadata, compression).unwrap();
    let program = BpfProgram::remnant(9, *b"tagtagta", b"probe");
    writer
        .add_bpf(vec![program], vec![Btf { id: 3, data: vec![1; 9] }], BpfDetails::default())
        .unwrap();
    while let Some(record) = reader.next_record().unwrap() {
        if let Body::Sample(sample) = record.body().unwrap() {
            writer.sample(&sample, &[]).unwrap();
        }
    }
    writer.finish().unwrap().0.into_inner()
}

pub fn seeds() -> Vec<Vec<u8>> {
    vec![RECORDING.into(), rewritten(Container::Pipe, None), rewritten(Container::File, Some(1))]
}
