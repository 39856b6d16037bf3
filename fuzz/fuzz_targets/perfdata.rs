//! Reads any bytes as a recording, and uses all that comes out.
#![no_main]

use std::hint::black_box;
use std::io::Cursor;

use sysbeam_perfdata::{Body, Order, Reader};
use sysbeam_tracefmt::NoNames;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(mut reader) = Reader::new(Cursor::new(bytes.to_vec()), Order::Time) else { return };
    let mut line = Vec::new();
    while let Ok(Some(record)) = reader.next_record() {
        black_box(record.origin());
        if let Ok(Body::Sample(sample)) = record.body() {
            black_box(sample.callchain.frames(sample.mode).count());
            if let Some(format) = &record.metadata.events()[sample.event].format {
                line.clear();
                format.print(sample.raw, &NoNames, &mut line);
                assert!(!line.contains(&b'\n') && !line.contains(&0x1b));
            }
        }
    }
    let features = &reader.metadata().features;
    for program in &features.bpf_programs {
        let btf = features.btf_of(program);
        black_box((program.name(btf), program.symbols(btf), program.lines().count()));
    }
    black_box(reader.warnings());
});
