//! `sysbeam list`

use crate::support::*;

fn list(arguments: &[&str]) -> String {
    sysbeam(&["list"]).args(arguments).succeed().stdout
}

#[test]
fn lists_calls_groups_counters_and_tracepoints() {
    let expected = [
        "^openat +system call %file %desc$",
        r"^%file +group of \d+ calls$",
        "^cpu-clock +software counter$",
        "^sched:sched_switch +tracepoint$",
    ];
    assert_lines(&list(&[]), &expected);
}

#[test]
fn patterns_narrow_the_list() {
    let names = |pattern| -> Vec<String> {
        list(&[pattern]).lines().map(|line| line.split(' ').next().unwrap().into()).collect()
    };
    assert_eq!(names("dup?"), ["dup2", "dup3"]);
    assert_eq!(names("sched:*_switch"), ["sched:sched_switch"]);
    assert!(names("sched").iter().all(|name| name.starts_with("sched:")));
    assert_eq!(names("%net"), names("%network"));
    let files = names("%file");
    assert!(files.contains(&"openat".into()) && !files.contains(&"read".into()));
    assert_lines(
        &list(&["-v", "sched_switch"]),
        &["^    prev_comm: string$", "^    prev_pid: pid_t$"],
    );
    let slip = sysbeam(&["list", "opnat"]).run().with_status(1);
    assert!(slip.stderr.contains("did you mean `openat`?"), "{slip:?}");
}
