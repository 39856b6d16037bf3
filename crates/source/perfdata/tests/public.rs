//! Recordings that perf 3.4 to 6.16 wrote. They are kept outside the repository, in
//! `../shared/perf-data`; without that folder these tests say so and pass.

use std::path::{Path, PathBuf};

use sysbeam_perfdata::{Body, Order, Reader};

fn folder() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../../shared/perf-data");
    if !folder.is_dir() {
        eprintln!("skipped: {} is absent", folder.display());
    }
    folder.is_dir().then_some(folder)
}

#[test]
fn each_has_its_samples_and_bpf_programs() {
    let Some(folder) = folder() else { return };
    for (name, samples, programs, btfs) in [
        ("lpd-sleep", 7, 0, 0),
        ("lpd-sleep.compressed", 8, 14, 1),
        ("lpd-sleep.compressed.pipe", 8, 0, 0),
        ("lpd-fibo.compressed2.pipe", 547, 0, 0),
        ("ms-tracepoints-perf", 539, 6, 0),
        ("ms-tracepoints-pipe", 551, 0, 0),
        ("quipper-armv7.perf_3.14-3.8", 700, 0, 0),
        ("quipper-i686-3.4", 703, 0, 0),
        ("quipper-piped.target-3.4", 1414, 0, 0),
        ("quipper-piped.no_attr_ids-4.14", 7, 0, 0),
        ("quipper-lost_samples-4.4", 191, 0, 0),
        ("quipper-intel_pt-4.14", 15, 0, 0),
        ("quipper-branch_stack_spec", 8, 35, 5),
    ] {
        let mut reader = Reader::open(&folder.join(format!("{name}.data")), Order::Time).unwrap();
        let mut times = Vec::new();
        while let Some(record) =
            reader.next_record().unwrap_or_else(|error| panic!("{name}: {error}"))
        {
            if let Body::Sample(sample) = record.body().unwrap() {
                times.push(sample.origin.time);
            }
        }
        let features = &reader.metadata().features;
        let found = (times.len(), features.bpf_programs.len(), features.btfs.len());
        assert_eq!(found, (samples, programs, btfs), "{name}");
        assert!(times.is_sorted(), "{name}");
        assert_eq!(reader.warnings(), [""; 0], "{name}");
    }
}
