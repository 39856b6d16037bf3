//! Records that are written to files and replayed, without a kernel.

use std::path::Path;
use std::process::Command;

use sysbeam_decode::testing::outline;
use sysbeam_host::Target;
use sysbeam_recording::{Contents, Destination, Recorder, RecordingOptions, Replay, Switch};
use sysbeam_stream::layout::*;
use sysbeam_stream::testing::{Tape, records_of};
use tempfile::TempDir;

const READ: i32 = 0;
const WRITE: i32 = 1;

/// A folder with the recording's files, and how many events they lack.
fn record(tape: &Tape, options: RecordingOptions) -> (TempDir, u64) {
    let folder = tempfile::tempdir().unwrap();
    let options = RecordingOptions { output: folder.path().join("perf.data"), ..options };
    let destination = Destination::new(&options, drop).unwrap();
    let contents = Contents { source: true, calls: true, ..Contents::default() };
    let mut recorder = Recorder::start(destination, contents, &Target::default(), None).unwrap();
    recorder.feed(tape).unwrap();
    (folder, recorder.finish().unwrap())
}

fn open(path: &Path) -> Box<Replay> {
    Box::new(Replay::open(path, |warning| panic!("{warning}")).unwrap())
}

/// The outline of each file, oldest first.
fn files_in(folder: &TempDir) -> Vec<Vec<String>> {
    let mut paths = Vec::from_iter(folder.path().read_dir().unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    paths.iter().map(|path| outline(&records_of(open(path)))).collect()
}

#[test]
fn a_replay_gives_back_every_record_compressed_or_not() {
    let mut tape = Tape::new();
    tape.notice("news").fork(101, 101).enter(READ, &[3]).file(3, "/a").stack().frame(1, "f", "/m");
    tape.exit(0).lost(2).skipped(3).record(999, |_: &mut Header| ()).signal(9).task_exit(9);
    tape.end().edit(|end: &mut EndRecord| (end.lost, end.skipped_runs) = (2, 3));
    for compression_level in [None, Some(1)] {
        let (folder, lost) =
            record(&tape, RecordingOptions { compression_level, ..Default::default() });
        assert!(records_of(open(&folder.path().join("perf.data"))) == *tape);
        assert_eq!(lost, 5);
    }
}

#[test]
fn each_file_of_a_series_has_its_open_calls_its_names_and_its_own_gaps() {
    let mut tape = Tape::new();
    tape.enter(READ, &[3]).file(3, "/a").exit(1).lost(2).skipped(3);
    // A recorder that switches at once does so at each tick.
    tape.enter(READ, &[3]).same_file(3).tick().exit(2).lost(6).skipped(5);
    tape.end().edit(|end: &mut EndRecord| (end.lost, end.skipped_runs) = (6, 8));
    let switch_output = Some(Switch::Time(std::time::Duration::ZERO));
    let (folder, _) = record(&tape, RecordingOptions { switch_output, ..Default::default() });
    let [first, second] = &files_in(&folder)[..] else { panic!("not two files") };
    let (detached, end) = ("100 read </a> Detached", "in all 2 lost, 3 skipped");
    assert_eq!(first, &["100 read </a> Returned(1)", "lost 2", "lost up to 3", detached, end]);
    let end = "in all 4 lost, 5 skipped";
    assert_eq!(second, &["100 read </a> Returned(2)", "lost 4", "lost up to 5", end]);
}

#[test]
fn a_narrowed_replay_has_its_processes_their_children_and_every_gap() {
    let mut tape = Tape::new();
    tape.call(READ, &[], 1).lost(2).skipped(3).edit(|it: &mut Header| it.tid = Tape::PID);
    tape.thread(200, 200).call(WRITE, &[], 2).fork(201, 201);
    tape.thread(201, 201).call(WRITE, &[], 3).end();
    let (folder, _) = record(&tape, RecordingOptions::default());
    let mut replay = open(&folder.path().join("perf.data"));
    replay.narrow(&Target { processes: vec![200], inherit: true, ..Target::default() });
    let (own, child) = ("200 write Returned(2)", "201 write Returned(3)");
    let lines = ["lost 2", "lost up to 3", own, child, "in all 2 lost, 3 skipped"];
    assert_eq!(outline(&records_of(replay)), lines);
}

#[test]
fn replay_and_all_output_build_without_libbpf() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--offline", "--edges=normal,build", "--prefix=none"]);
    let view = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../view").read_dir().unwrap();
    for name in view.map(|it| it.unwrap().file_name()).chain(["recording".into()]) {
        cargo.arg(format!("--package=sysbeam-{}", name.display()));
    }
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let tree = String::from_utf8(output.stdout).unwrap();
    assert!(tree.contains("sysbeam-perfdata") && !tree.contains("libbpf"), "{tree}");
}
