//! The syntax of `-e`.

use sysbeam_perfevent::selector::{Selector, split};
use sysbeam_perfevent::{CallGraph, Terms};
use sysbeam_text::Mistake;

fn available() -> Vec<(String, String)> {
    let names =
        ["block:block_plug", "block:block_unplug", "sched:sched_switch", "sched:sched_waking"];
    names.map(|name| name.split_once(':').unwrap()).map(|(s, n)| (s.into(), n.into())).into()
}

fn parse(list: &str) -> Result<Selector, Mistake> {
    split(list).last().unwrap().parse()
}

fn expand(list: &str) -> Result<Vec<String>, Mistake> {
    Ok(parse(list)?.expand(&available())?.iter().map(|(_, name)| name.clone()).collect())
}

#[test]
fn commas_inside_terms_do_not_split() {
    let items = split("open*, sched:*switch/nr=2,max-stack=4/,./a/b.c /^x,cs/period=2/u");
    let found: Vec<_> = items.iter().map(|item| (item.text(), item.is_event())).collect();
    let expected = [
        ("open*", false),
        ("sched:*switch/nr=2,max-stack=4/", true),
        ("./a/b.c", false),
        ("/^x", false),
        ("cs/period=2/u", true),
    ];
    assert_eq!(found, expected);
}

#[test]
fn terms_and_modifiers_are_read() {
    let terms = parse("a:b/stack-size=100, nr=2,max-stack=4,call-graph=dwarf/").unwrap().terms;
    let call_graph = Some(CallGraph::Dwarf(104));
    assert_eq!(terms, Terms { count: Some(2), max_stack: Some(4), call_graph, ..Terms::default() });
    let clock = parse("cpu-clock:u").unwrap();
    assert_eq!(
        (clock.counter().unwrap().name, clock.in_user, clock.in_kernel),
        ("cpu-clock", true, false)
    );
}

#[test]
fn globs_select_tracepoints() {
    assert_eq!(expand("block:*_plug").unwrap(), ["block_plug"]);
    assert_eq!(expand("s*:*").unwrap(), ["sched_switch", "sched_waking"]);
}

#[test]
fn a_mistake_points_at_its_place_and_offers_the_nearest_name() {
    assert_eq!(
        expand("read,sched:sched_swich/nr=1/").unwrap_err().to_string(),
        "no tracepoint matches `sched:sched_swich`; did you mean `sched:sched_switch`?\n    \
         read,sched:sched_swich/nr=1/\n         ^^^^^^^^^^^^^^^^^"
    );
    for (list, expected) in [
        ("sched:switch", "did you mean `sched:sched_switch`?"),
        ("shed:*", "did you mean `sched:*`?"),
        ("zzz:qqq", "`sysbeam list`"),
        ("a:b/max_stack=1/", "did you mean `max-stack`?\n    a:b/max_stack=1/\n        ^^^^^^^^^"),
        ("a:b/nr=x/", "a number above 0\n    a:b/nr=x/\n           ^"),
        ("a:b/nr=1", "closing `/`"),
        ("a:b/call-graph=fp,stack-size=8/", "needs `call-graph=dwarf`"),
        ("a:b:u", "modifiers"),
        ("sched:", "SYSTEM:NAME"),
        ("!a:b", "system calls only"),
        ("cpu-clok", "did you mean `cpu-clock`?"),
    ] {
        let message = expand(list).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
