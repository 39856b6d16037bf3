//! Any argument of `-e` selects calls or events, or gets a message.

use sysbeam_perfevent::selector::split;
use sysbeam_plan::Selection;

use crate::assert_points;

pub fn run(input: &[u8]) {
    let list = String::from_utf8_lossy(input);
    let available = [("block", "block_plug"), ("sched", "sched_switch")];
    let available = available.map(|(system, name)| (system.into(), name.into()));
    let items = split(&list);
    for item in &items {
        assert!(!item.text().is_empty());
        if let Err(mistake) = item.parse().and_then(|it| it.expand(&available).map(drop)) {
            assert_points(&mistake);
        }
    }
    let calls: Vec<_> = items.iter().filter(|item| !item.is_event()).map(|it| it.text()).collect();
    if let Err(error) = Selection::parse(&calls.join(",")) {
        assert!(!error.to_string().is_empty());
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    crate::texts(&[
        "sched:*switch/nr=2,max-stack=4/,block:[a-b]lock_?lug",
        "cpu-clock:u cs/period=2/k,page-faults/freq=99/",
        "a:b/stack-size=100, call-graph=dwarf/ é:\u{a0}",
        "open*,%file,!?stat64@32,/^p?read$",
    ])
}
