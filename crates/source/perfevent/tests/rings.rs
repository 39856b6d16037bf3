//! Real perf events, on this thread and its children.

use std::process::Command;

use sysbeam_perfevent::{Change, PerfEvent, Rings, Scope, SideBand, SideRings, online_cpus};

fn watch(bytes: usize) -> (Rings, Vec<PerfEvent>) {
    let rings = Rings::new(&online_cpus().unwrap(), bytes, 1).unwrap();
    let events = rings.open(&SideBand::attr(false), Scope::Thread(0)).unwrap();
    events.iter().for_each(|event| event.enable().unwrap());
    (rings, events)
}

fn run_true() -> u32 {
    let mut child = Command::new("/bin/true").spawn().unwrap();
    child.wait().unwrap();
    child.id()
}

#[test]
fn each_child_forks_execs_maps_and_exits_while_the_ring_wraps() {
    let (mut rings, _events) = watch(4096);
    for _ in 0..30 {
        let pid = run_true();
        rings.wait(1000).unwrap();
        let mut seen = Vec::new();
        rings.drain(|record| seen.extend(SideBand::parse(record)));
        seen.sort_by_key(|side| side.time);
        assert!(seen.iter().all(|side| side.pid == pid), "{seen:?}");
        assert_eq!(seen[0].change, Change::Fork { parent: std::process::id() });
        assert_eq!(seen[1].change, Change::Exec);
        assert!(
            matches!(&seen[2].change, Change::Map(m) if m.executable && m.path.ends_with("true"))
        );
        assert_eq!(seen.last().unwrap().change, Change::Exit);
    }
}

#[test]
fn a_full_ring_counts_what_it_drops() {
    let (_rings, events) = watch(4096);
    let lost = || events.iter().map(|event| event.read().unwrap()[1]).sum::<u64>();
    assert_eq!(lost(), 0);
    assert!((0..10_000).any(|_| run_true() > 0 && lost() > 0));
}

#[test]
fn a_gap_is_told_once_and_before_the_kernel_reports_it() {
    let mut side = SideRings::of_size(&online_cpus().unwrap(), 8192).unwrap();
    side.events = side.rings.open(&SideBand::attr(false), Scope::Thread(0)).unwrap();
    side.events.iter().for_each(|event| event.enable().unwrap());
    let time_of = |record: sysbeam_perfevent::Record| Some(SideBand::parse(record)?.time);
    run_true();
    assert_eq!(side.drain(time_of), []);
    assert!((0..10_000).any(|_| run_true() > 0 && side.unreported() > Some(0)));
    assert_ne!(side.drain(time_of), []);
    for _ in 0..10 {
        run_true();
        assert_eq!(side.drain(time_of), []);
    }
}
