//! `--min-stack`

use sysbeam_stream::layout::*;
use sysbeam_stream::testing::Tape;

const READ: i32 = 0;
const WRITE: i32 = 1;

#[test]
fn a_least_depth_keeps_a_stack_that_was_cut_short() {
    let mut tape = Tape::new();
    tape.enter(READ, &[]).stack().frame(0x10, "main", "/demo").exit(1);
    tape.enter(WRITE, &[]).stack().frame(0x10, "main", "/demo");
    tape.payload(PAYLOAD_STACK_CUT, CUT_AT_LOST_MAPPING, &[]).exit(2);
    let lines = sysbeam_decode::testing::outline_with(&tape, |pairer| pairer.with_min_stack(2));
    assert_eq!(lines, ["100 write [1 frames] Returned(2)"]);
}
