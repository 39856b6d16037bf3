//! An expression as the flight recorder's trigger, from records.

use sysbeam_abi::Abi;
use sysbeam_decode::testing::outline;
use sysbeam_filter::{CallFilter, Criteria, Expression};
use sysbeam_plan::Selection;
use sysbeam_recording::{Extent, FlightRecorder};
use sysbeam_stream::testing::{Tape, records_of};

const READ: i32 = 0;

/// The dumps, while a read takes so many milliseconds.
fn dumps(trigger: &str, milliseconds: u64) -> Vec<String> {
    let expressions = vec![(Selection::all(), Expression::parse(trigger).unwrap())];
    let criteria = Criteria { expressions, ..Criteria::default() };
    let filter = CallFilter::new(criteria, Selection::all(), &[Abi::X86_64]).unwrap();
    let recorder = FlightRecorder::new(Extent::Events(9), 1 << 20, vec![], Some(Box::new(filter)));
    let mut tape = Tape::new();
    tape.enter(READ, &[3]);
    (0..milliseconds / 100).for_each(|_| _ = tape.wait(100).tick());
    let lines = outline(&records_of(recorder.around(tape.exit(1).end().source())));
    let brief = |line: &String| line.replace("flight recorder: ", "").split(';').take(1).collect();
    lines.iter().map(brief).collect()
}

#[test]
fn a_call_that_hangs_fires_a_trigger_on_its_duration_before_it_ends() {
    let at_end = ["read in thread 100 matched --trigger", "100 read Returned(1)"];
    let hanging = ["read in thread 100 hangs, and has matched --trigger", "100 read blocked"];
    assert_eq!(dumps("duration > 100ms", 3000), [hanging, at_end].concat());
    assert_eq!(dumps("duration > 2s", 3000), [hanging, at_end].concat());
    assert_eq!(dumps("duration > 100ms", 500), at_end);
    assert_eq!(dumps("fd == 3", 3000), at_end);
    assert!(dumps("duration > 4s", 3000)[0].starts_with("nothing called for"));
}
