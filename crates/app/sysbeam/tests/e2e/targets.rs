//! What is traced, and what is not.

use std::collections::BTreeSet;
use std::fs;

use nix::sys::signal::Signal;
use sysbeam_host::Cgroup;

use crate::support::{Guest, Run, Running, SYSBEAM, Trace, command, program, sysbeam, wait_until};

fn paths(trace: &Trace) -> BTreeSet<&str> {
    trace
        .calls("access")
        .into_iter()
        .filter_map(|call| call["args"]["filename"].as_str()?.strip_prefix("tick-"))
        .collect()
}

fn ticker(wrapper: &[&str]) -> Running {
    let mut ticker = command("env", wrapper).arg(program("ticker")).start();
    ticker.wait_for("ready");
    ticker
}

fn second_thread(process: &Running) -> String {
    let threads = fs::read_dir(format!("/proc/{}/task", process.pid())).unwrap();
    threads
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .find(|tid| *tid != process.pid().to_string())
        .unwrap()
}

/// Traces until `awaited` has shown five times, then presses Ctrl-C.
fn trace_until(awaited: &str, arguments: &[&str]) -> Trace {
    let mut tracer = sysbeam(&["trace", "--json"]).args(arguments).start();
    tracer.wait_for(awaited);
    wait_until(awaited, || tracer.stderr().matches(awaited).count() >= 5);
    tracer.signal(Signal::SIGINT);
    Trace::parse(&tracer.finish().with_status(0).stderr)
}

#[test]
fn a_command_is_traced_from_its_exec_with_its_children() {
    let trace = Trace::of(&["sh", "-c", "/bin/true; exit 7"]);
    let first = trace.of_type("syscall")[0];
    assert_eq!(
        (&first["name"], &first["args"]["argv"][2]),
        (&"execve".into(), &"/bin/true; exit 7".into())
    );
    assert_eq!(trace.of_type("exit").iter().map(|exit| &exit["code"]).collect::<Vec<_>>(), [0, 7]);
    assert_eq!(trace.of_type("fork")[0]["child_pid"], trace.of_type("exec")[1]["pid"]);
}

#[test]
fn no_inherit_leaves_children_out() {
    let trace = Trace::of(&["--no-inherit", "sh", "-c", "/bin/true; exit 7"]);
    assert_eq!((trace.calls("execve").len(), trace.of_type("exit").len()), (1, 1));
}

#[test]
fn processes_are_traced_with_their_threads_and_children_and_run_on() {
    let (mut first, second, _bystander) = (ticker(&[]), ticker(&[]), ticker(&[]));
    let trace = trace_until("tick-child", &["-p", &format!("{} {}", first.pid(), second.pid())]);
    assert_eq!(paths(&trace), ["child", "main", "thread"].into());
    let mains =
        trace.calls("access").into_iter().filter(|call| call["args"]["filename"] == "tick-main");
    let pids: BTreeSet<u64> = mains.map(|call| call["pid"].as_u64().unwrap()).collect();
    assert_eq!(pids, [first.pid().into(), second.pid().into()].into());
    assert!(first.is_running());
}

#[test]
fn a_thread_is_traced_alone() {
    let process = ticker(&[]);
    assert_eq!(paths(&trace_until("tick-", &["-t", &second_thread(&process)])), ["thread"].into());
}

#[test]
fn filter_pids_leaves_a_task_out() {
    let process = ticker(&[]);
    let trace = trace_until(
        "tick-child",
        &["-p", &process.pid().to_string(), "--filter-pids", &second_thread(&process)],
    );
    assert_eq!(paths(&trace), ["child", "main"].into());
}

#[test]
fn the_trace_ends_when_the_attached_process_does() {
    let process = ticker(&[]);
    let mut tracer = sysbeam(&["--json", "-p", &process.pid().to_string()]).start();
    tracer.wait_for("tick-");
    process.signal(Signal::SIGTERM);
    let trace = Trace::parse(&tracer.finish().with_status(0).stderr);
    assert_eq!(
        trace.of_type("signal").iter().filter(|signal| signal["signal"] == "SIGTERM").count(),
        1
    );
    assert_eq!(trace.of_type("exit").iter().filter(|exit| exit["signal"] == "SIGTERM").count(), 2);
}

#[test]
fn a_command_beside_a_process_is_a_timer() {
    let mut process = ticker(&[]);
    let file = tempfile::NamedTempFile::new().unwrap();
    let timer = ["sh", "-c", r#"until grep -q tick-main "$0"; do sleep 0.05; done"#];
    let mut tracer = sysbeam(&["--json", "-p", &process.pid().to_string(), "-o"]);
    tracer.arg(file.path()).args(timer).arg(file.path()).succeed();
    let trace = Trace::parse(&std::fs::read_to_string(file).unwrap());
    assert!(
        trace.of_type("syscall").iter().all(|call| call["comm"] == "ticker")
            && !paths(&trace).is_empty()
    );
    assert!(process.is_running());
}

#[test]
fn a_user_is_traced_by_real_id() {
    let uid = (2_000_000_000 + std::process::id()).to_string();
    let (theirs, _ours) = (ticker(&["setpriv", "--ruid", &uid]), ticker(&[]));
    let trace = trace_until("tick-main", &["-u", &uid, "-e", "access"]);
    let lasting =
        trace.calls("access").into_iter().filter(|call| call["args"]["filename"] != "tick-child");
    assert!(lasting.into_iter().all(|call| call["pid"] == theirs.pid()));
}

#[test]
fn a_cgroup_is_traced_with_those_below_it() {
    let name = format!("sysbeam-test-{}", std::process::id());
    let outer = Cgroup::root().expect("cgroup v2 is mounted").join(&name);
    let inner = outer.join("inner");
    fs::create_dir_all(&inner).unwrap();
    let enter = format!("echo $$ >{}/cgroup.procs; exec \"$0\"", inner.display());
    let (inside, outside) = (ticker(&["sh", "-c", &enter]), ticker(&[]));
    let spaced = inner.with_file_name("a b");
    fs::create_dir(&spaced).unwrap();
    let trace = trace_until("tick-main", &["-G", &format!("{name}/a b,{name} {name}")]);
    fs::remove_dir(spaced).unwrap();
    let traced = |process: &Running| trace.lines.iter().any(|line| line["pid"] == process.pid());
    let seen = (traced(&inside), traced(&outside));
    drop(inside);
    wait_until("the cgroup to empty", || fs::remove_dir(&inner).is_ok());
    fs::remove_dir(outer).unwrap();
    assert_eq!(seen, (true, false));
}

#[test]
fn run_as_starts_the_command_unprivileged() {
    let ran = sysbeam(&["--run-as", "nobody", "-e", "write", "id"]).succeed();
    assert_eq!(ran.stdout, command("id", &["nobody"]).succeed().stdout);
    assert!(ran.stderr.contains("uid=65534"), "{}", ran.stderr);
}

#[test]
fn a_user_comes_from_getent_or_without_it_from_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let getent = r#"printf '%s\n' '#!/bin/sh' 'case "$*" in' \
        '"passwd REMOTE") echo "remote:*:70001:70002::/:/bin/sh";;' \
        '"initgroups remote") echo "remote     70003 70004";;' esac >getent; chmod +x getent"#;
    let groups_of = |user| {
        let script = r#"trap '' CHLD; PATH=$1; exec "$0" -o /dev/null --run-as $2 /usr/bin/id -G"#;
        command("bash", &["-c", script, SYSBEAM]).arg(folder.path()).arg(user).succeed().stdout
    };
    assert_eq!(groups_of("nobody"), command("id", &["-G", "nobody"]).succeed().stdout);
    command("sh", &["-c", getent]).current_dir(&folder).succeed();
    assert_eq!(groups_of("REMOTE"), "70002 70003 70004\n");
}

#[test]
fn a_process_that_reads_the_trace_is_refused() {
    let reader = format!("output=$({SYSBEAM} -o - -p $$)");
    let ran = command("sh", &["-c", &reader]).run().with_status(2);
    assert!(ran.stderr.contains("reads this trace's output"), "{}", ran.stderr);
}

const WHOLE_SYSTEM: &str = r#"
taskset 1 ./ticker >/dev/null &
echo $! >first
taskset 2 ./ticker >/dev/null &
echo $! >second
# This ends when each ticker has gone through its whole loop: it has reaped a child twice.
cat >round <<'END'
faults_of_children() { read -ra stat </proc/$pid/stat; now=${stat[10]}; }
for pid in $(<first) $(<second) $(<first) $(<second); do
    faults_of_children; before=$now
    while ((now == before)); do sleep 0.05; faults_of_children; done
done
END
bash round
./sysbeam trace --json -o all.json -a bash round
./sysbeam trace --json -o cpu.json -C 1 bash round
./sysbeam trace --json -o filtered.json -a --filter-pids $(cat first) bash round
./sysbeam trace --json -o default.json & tracer=$!
until grep -qs tick-main default.json; do sleep 0.1; done
kill -INT $tracer; wait $tracer
./sysbeam trace --json -o - -a bash round | cat | tee piped.json >/dev/null
script -qec './sysbeam trace -a bash round' terminal.txt >/dev/null
"#;

fn whole_system(kernel: &str) {
    let guest = Guest::new();
    guest.add(program("ticker")).run(kernel, WHOLE_SYSTEM);
    let tickers = ["first", "second"].map(|name| guest.read(name).trim().parse::<u64>().unwrap());
    for (name, expected) in [
        ("all", [true, true]),
        ("cpu", [false, true]),
        ("filtered", [false, true]),
        ("piped", [true, true]),
    ] {
        let trace = guest.trace(&format!("{name}.json"));
        assert_eq!(
            tickers.map(|pid| trace.of_type("syscall").iter().any(|call| call["pid"] == pid)),
            expected,
            "{name}"
        );
        let is_ours = |line: &&serde_json::Value| {
            line["comm"].as_str().is_some_and(|comm| comm.starts_with("sysbeam") || comm == "tee")
        };
        // The command has sysbeam's name until its exec ends.
        assert_eq!(
            trace.lines.iter().filter(|line| line["name"] != "execve").find(is_ours),
            None,
            "{name}"
        );
    }
    assert!(guest.trace("piped.json").lines.iter().all(|line| line["comm"] != "cat"));
    assert!(paths(&guest.trace("default.json")).contains("main"));
    let terminal = guest.read("terminal.txt");
    assert!(terminal.contains("tick-main") && !terminal.contains(" script/"), "{terminal}");
}

#[test]
fn the_whole_system_on_linux_6_1() {
    whole_system("6.1");
}

#[test]
fn the_whole_system_on_linux_6_12() {
    whole_system("6.12");
}
