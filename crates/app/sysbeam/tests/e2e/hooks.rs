//! Both kinds of hook see every call, and a hook that is skipped costs only a counted loss.

use serde_json::Value;

use crate::scripts::{compile_by_hand, fixture};
use crate::support::{Guest, NOBODY, Run, Trace, assert_lines, has_line, program, sysbeam};

const PROGRAMS: [&str; 4] = ["preempted", "twins", "fork_storm", "map_hammer"];
/// More threads than CPUs, calls that look alike, and a storm of forks.
const WORK: &str = "./preempted 6 1500; ./preempted 32 200; ./twins 6 1000; ./fork_storm 8 20; :";
const SELECTION: &str = "lseek,faccessat,getppid,execve";
const SEEKS: usize = 6 * 1500 + 32 * 200;
const LOOKS: usize = 6 * 1000;
const CHILDREN: usize = 8 * 20;
const FORKS: usize = 4 + 6 + 32 + 6 + 8 + CHILDREN;

fn folder() -> Guest {
    let folder = Guest::open_to_all();
    for name in PROGRAMS {
        folder.add(program(name));
    }
    folder
}

fn trace_here(folder: &Guest, options: &str) -> Trace {
    let mut tracer = sysbeam(&["--json", "-o", "trace", "-e", SELECTION]);
    tracer.args(options.split(' ')).args(["sh", "-c", WORK]).current_dir(folder.path()).succeed();
    folder.trace("trace")
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

/// The shell's own getppid is left out.
fn children_seen(trace: &Trace) -> usize {
    trace.calls("getppid").iter().filter(|call| call["comm"] == "fork_storm").count()
}

#[track_caller]
fn assert_true(trace: &Trace) {
    let returned = |name| trace.calls(name).into_iter().filter(|call| !call["ret"].is_null());
    for call in returned("lseek") {
        assert_eq!(call["args"]["offset"], call["ret"], "{call}");
    }
    for call in returned("faccessat") {
        assert_eq!(call["args"]["filename"] == "/", call["ret"] == 0, "{call}");
    }
    for call in trace.of_type("syscall") {
        assert!(!call["duration_ns"].is_null(), "{call}");
    }
    assert_eq!(trace.of_type("fork").len(), FORKS, "a child has escaped");
}

#[track_caller]
fn assert_complete(trace: &Trace) {
    assert_true(trace);
    let calls = [trace.calls("lseek").len(), trace.calls("faccessat").len(), children_seen(trace)];
    assert_eq!(calls, [SEEKS, LOOKS, CHILDREN]);
    assert_eq!([trace.of_type("exit").len(), trace.of_type("exec").len()], [FORKS + 1, 5]);
    assert_eq!(trace.end()["lost"], 0);
}

#[track_caller]
fn assert_accounted_for(trace: &Trace) {
    assert_true(trace);
    let calls = trace.calls("lseek").len() + trace.calls("faccessat").len() + children_seen(trace);
    let lost = number(&trace.end()["lost"]);
    assert!(calls + trace.of_type("exit").len() + lost > SEEKS + LOOKS + CHILDREN + FORKS);
    let marked: usize = trace.of_type("lost").iter().map(|gap| number(&gap["count"])).sum();
    assert_eq!(marked, lost);
}

/// How often the summary has each of the work's calls.
fn counted(trace: &Trace) -> [usize; 2] {
    ["lseek", "faccessat"].map(|name| {
        let tables = trace.of_type("summary");
        let rows = tables.iter().flat_map(|table| table["syscalls"].as_array().unwrap());
        rows.filter(|row| row["name"] == name).map(|row| number(&row["calls"])).sum()
    })
}

#[test]
fn both_kinds_see_everything() {
    let folder = folder();
    for kind in ["raw", "classic"] {
        assert_complete(&trace_here(&folder, &format!("--hooks {kind}")));
        assert_eq!(counted(&trace_here(&folder, &format!("--hooks {kind} -s"))), [SEEKS, LOOKS]);
    }
}

#[test]
fn dropped_runs_cost_a_counted_loss_and_nothing_else() {
    let folder = folder();
    for (seed, kind, one_in, filter) in [
        (1, "raw", 2, ""),
        (2, "raw", 10, " --filter ret>=-2"),
        (3, "raw", 500, ""),
        (4, "classic", 3, " --duration 1ns"),
        (5, "classic", 20, " --lossless"),
    ] {
        let options = format!("--hooks {kind} --drop-hooks {one_in}:{seed}");
        let trace = trace_here(&folder, &(options.clone() + filter));
        assert_eq!(trace.end()["lost_is_exact"], false);
        assert!(children_seen(&trace) > 0);
        assert_accounted_for(&trace);
        let summary = trace_here(&folder, &(options + " -s"));
        let ([seeks, looks], lost) = (counted(&summary), number(&summary.end()["lost"]));
        assert!(seeks <= SEEKS && looks <= LOOKS && seeks + looks + lost >= SEEKS + LOOKS);
    }
}

#[test]
fn a_gap_of_skipped_runs_is_marked_as_an_upper_bound() {
    let ran = sysbeam(&["--drop-hooks", "2:1", "--fail-on-loss", "ls"]).run().with_status(3);
    assert_lines(&ran.stderr, &[r"^LOST up to \d+ events!$", "the kernel skipped"]);
}

const UNDER_PREEMPTION: &str = r#"
trace() { ./sysbeam trace -e $SELECTION -o "$@" sh -c "$WORK"; }
./sysbeam doctor >doctor
usual=$(grep -oP '(?<=\()\w+' /sys/kernel/debug/sched/preempt)
for mode in lazy full; do
    echo $mode >/sys/kernel/debug/sched/preempt
    trace $mode.text
    trace $mode.summary --json -s
    trace $mode.filter --json --filter 'ret >= -2'
    trace $mode.lossless --json --lossless
    ./sysbeam trace record -e $SELECTION -o $mode.data sh -c "$WORK"
    ./sysbeam trace --json -o $mode.script -e seeks.o,syscalls:sys_exit_lseek -e lseek ./preempted 6 1000
done
$AS_CAPABLE ./sysbeam trace -e $SELECTION --json -o capable sh -c "$WORK"
taskset -c 0 ./map_hammer & first=$!
taskset -c 1 ./map_hammer & second=$!
trace hammered --json
trace hammered.summary --json -s
kill $first $second
echo $usual >/sys/kernel/debug/sched/preempt
"#;

#[test]
fn nothing_is_missed_under_preemption_on_linux_7_3() {
    let guest = folder();
    compile_by_hand(&fixture("seeks.c"), &guest.path().join("seeks.o"), &["-g"]);
    let capabilities = "--inh-caps=+bpf,+perfmon --ambient-caps=+bpf,+perfmon";
    let settings = format!(
        "SELECTION={SELECTION} WORK='{WORK}' AS_CAPABLE='{} {capabilities}'",
        NOBODY.join(" ")
    );
    guest.run("7.3", &(settings + UNDER_PREEMPTION));
    assert!(has_line(&guest.read("doctor"), "^ok +hooks +classic"));
    for mode in ["lazy", "full"] {
        let text = guest.read(&format!("{mode}.text"));
        let seek = regex_lite::Regex::new(r"lseek\(.*offset: (\d+).*\) += (\d+)").unwrap();
        assert!(seek.captures_iter(&text).all(|line| line[1] == line[2]));
        assert_eq!(text.matches(" lseek(fd").count(), SEEKS);
        assert_eq!((text.matches("+++ exited").count(), text.contains("LOST")), (FORKS + 1, false));
        assert_eq!(counted(&guest.trace(&format!("{mode}.summary"))), [SEEKS, LOOKS]);
        let filtered = guest.trace(&format!("{mode}.filter"));
        assert_true(&filtered);
        assert_eq!([filtered.calls("lseek").len(), children_seen(&filtered)], [SEEKS, CHILDREN]);
        assert_complete(&guest.trace(&format!("{mode}.lossless")));
        let scripted = guest.trace(&format!("{mode}.script"));
        let mut seeks = scripted.calls("lseek");
        seeks.retain(|call| call["args"]["offset"] == call["ret"]);
        assert_eq!([seeks.len(), scripted.of_type("event").len()], [6 * 1000; 2]);
        assert_eq!(scripted.end()["lost"], 0);
        let recording = guest.path().join(format!("{mode}.data"));
        assert_complete(&Trace::of(&["-i", recording.to_str().unwrap()]));
    }
    let capable = guest.trace("capable");
    assert!(capable.lines[1]["text"].as_str().unwrap().contains("calls can be lost"));
    assert_accounted_for(&capable);
    assert_accounted_for(&guest.trace("hammered"));
    let summary = guest.trace("hammered.summary");
    assert!(
        counted(&summary).iter().sum::<usize>() + number(&summary.end()["lost"]) >= SEEKS + LOOKS
    );
}
