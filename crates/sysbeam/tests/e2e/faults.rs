//! Whatever happens to sysbeam, the traced program runs on, and what was written can be read.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::support::{
    Guest, Run, SYSBEAM, Trace, assert_lines, command, program, sysbeam, wait_until,
};

/// Runs a script in an empty folder, with `$S` for sysbeam, in a mount namespace of its own.
fn script(text: &str) -> crate::support::Ran {
    let folder = tempfile::tempdir().unwrap();
    command("unshare", &["-m", "bash", "-c", text])
        .env("S", SYSBEAM)
        .env("WRITERS", program("writers"))
        .current_dir(&folder)
        .run()
}

#[test]
fn a_closed_pipe_ends_the_trace_but_not_the_command() {
    let ran = script("$S -o >(head -n 1) sh -c '$WRITERS 1 100000; echo ran on'; echo $?");
    assert_lines(&ran.stdout, &["execve", "^ran on$", "^1$"]);
    assert!(ran.stderr.contains("Broken pipe"), "{ran:?}");
}

#[test]
fn a_full_disk_or_a_size_limit_ends_the_trace_after_a_whole_line() {
    for (setting, cause) in [
        ("mount -t tmpfs -o size=64k none d", "No space left on device"),
        ("ulimit -f 64", "File too large"),
    ] {
        let ran = script(&format!(
            "mkdir d; {setting}; $S --json -o d/trace sh -c '$WRITERS 1 9000; echo ran on'; echo $?; tail -n 1 d/trace"
        ));
        assert!(ran.stderr.contains(cause), "{ran:?}");
        assert_lines(&ran.stdout, &["^ran on$", "^1$", r#"^\{"type":.*\}$"#]);
        assert!(
            serde_json::from_str::<serde_json::Value>(ran.stdout.lines().last().unwrap()).is_ok()
        );
    }
}

#[test]
fn a_full_spool_disk_is_named_and_the_loss_is_counted() {
    let ran = script(
        "mkdir d; mount -t tmpfs -o size=1m none d
        mkfifo pipe; (until [ -e done ]; do sleep 0.1; done; cat >trace) <pipe &
        $S -e write -m 2M --spool-dir d -o pipe sh -c '$WRITERS 1 200000; touch done'
        wait $!; ls -A d; awk '/^LOST/ { n += $2 } / write\\(.* = 1$|\\+\\+\\+|---/ { n++ } END { print n }' trace",
    );
    assert!(ran.stderr.contains("cannot spool to d: No space left on device"), "{ran:?}");
    // The writes, four exits and two signals.
    assert_eq!(ran.stdout, "200006\n");
}

/// The ids of the BPF programs that a process holds.
fn programs_of(pid: u32) -> BTreeSet<String> {
    let infos = fs::read_dir(format!("/proc/{pid}/fdinfo")).into_iter().flatten().flatten();
    let infos = infos.filter_map(|entry| fs::read_to_string(entry.path()).ok());
    infos
        .filter_map(|info| Some(info.split_once("prog_id:\t")?.1.lines().next()?.to_owned()))
        .collect()
}

#[test]
fn a_signal_at_any_stage_leaves_nothing_behind() {
    let mut process = command(program("ticker"), &[]).start();
    process.wait_for("ready");
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGKILL] {
        for delay in [Some(0), Some(5), Some(20), Some(60), None] {
            let mut tracer = sysbeam(&["--json", "-p", &process.pid().to_string()]).start();
            delay.map_or_else(
                || tracer.wait_for("tick-"),
                |delay| std::thread::sleep(Duration::from_millis(delay)),
            );
            let programs = programs_of(tracer.pid());
            assert!(delay.is_some() || !programs.is_empty());
            tracer.signal(signal);
            let ran = tracer.finish();
            if signal != Signal::SIGKILL && !ran.stderr.is_empty() {
                Trace::parse(&ran.with_status(0).stderr);
            }
            let is_loaded = |id: &String| {
                command("bpftool", &["prog", "show", "id", id]).run().status.success()
            };
            wait_until("the programs to go", || !programs.iter().any(is_loaded));
        }
    }
    assert!(process.is_running());
}

#[test]
fn a_signal_to_sysbeam_alone_leaves_the_command_running() {
    let folder = tempfile::tempdir().unwrap();
    let waiting = "echo started; until [ -e go ]; do sleep 0.05; done; echo ran on";
    let mut tracer = sysbeam(&["--json", "sh", "-c", waiting]).current_dir(&folder).start();
    tracer.wait_for("sleep");
    tracer.signal(Signal::SIGTERM);
    Trace::parse(&tracer.finish().with_status(128 + 15).stderr);
    fs::write(folder.path().join("go"), "").unwrap();
    wait_until("the command", || tracer.stdout().contains("ran on"));
}

#[test]
fn a_stopped_sysbeam_stops_nothing_and_counts_what_it_missed() {
    let work = format!("kill -STOP $PPID; {} 2 50000; echo finished", program("writers"));
    let mut tracer = sysbeam(&["--json", "-m", "64K", "-e", "write", "sh", "-c", &work]).start();
    tracer.wait_for("finished\n");
    tracer.signal(Signal::SIGCONT);
    let trace = Trace::parse(&tracer.finish().with_status(0).stderr);
    assert_eq!(
        trace.end()["events"].as_u64().unwrap() + trace.end()["lost"].as_u64().unwrap(),
        100_000 + 6
    );
}

#[test]
fn a_second_signal_gives_up_on_a_stalled_output() {
    let ran = script(
        "mkfifo pipe; exec 3<>pipe; $S -o pipe sh -c '$WRITERS 1 20000; touch done' & until [ -e done ]; do sleep 0.1; done
        while kill $! 2>/dev/null; do sleep 0.3; done; wait $!; echo $?",
    );
    assert_eq!(ran.stdout, "143\n");
    assert!(ran.stderr.contains("is not being read"), "{ran:?}");
}

#[test]
fn the_keyboards_signals_reach_an_interactive_command() {
    let session = r#"import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execvp('bash', ['bash', '--norc', '-i'])
seen = b''
def exchange(keys, awaited):
    global seen
    os.write(terminal, keys)
    while awaited not in seen: seen += os.read(terminal, 4096)
    seen = seen.split(awaited, 1)[1]
command = b'''sh -c 'trap "echo cau""ght" INT; echo rea""dy; until read line; do :; done; exit $line' '''
exchange(sys.argv[1].encode() + b' -o trace ' + command + b'\n', b'ready')
exchange(b'\x03', b'caught')
exchange(b'\x1a', b'Stopped')
exchange(b'fg; echo status $?\n', b'exit $line')
exchange(b'7\n', b'status 7')
print(open('trace').read())"#;
    let folder = tempfile::tempdir().unwrap();
    let ran = command("/usr/bin/python3", &["-c", session, SYSBEAM]).current_dir(&folder).succeed();
    assert_lines(
        &ran.stdout,
        &["--- SIGINT ", "--- SIGTSTP ", "--- stopped by SIGTSTP ---", "exited with 7"],
    );
}

#[test]
fn a_target_that_changes_during_the_attach_is_traced_whole() {
    for _ in 0..5 {
        let mut process = command(program("churn"), &[]).start();
        process.wait_for("ready");
        let mut tracer =
            sysbeam(&["--json", "-e", "access,execve", "-p", &process.pid().to_string()]).start();
        tracer.wait_for("execve");
        process.signal(Signal::SIGKILL);
        let trace = Trace::parse(&tracer.finish().with_status(0).stderr);
        // Each thread makes its successor, so one that was missed would break the chain.
        let numbers: Vec<u64> = trace
            .calls("access")
            .iter()
            .filter_map(|call| call["args"]["filename"].as_str()?.parse().ok())
            .collect();
        assert!(numbers.windows(2).all(|pair| pair[1] == pair[0] + 1), "{numbers:?}");
    }
    for _ in 0..10 {
        let ran = script("sleep 0.0$((RANDOM % 10)) & $S -p $! -o /dev/null");
        assert!(
            ran.status.success()
                || ran.stderr.contains("no process")
                || ran.stderr.contains("has exited"),
            "{ran:?}"
        );
    }
}

#[test]
fn a_reused_pid_is_not_the_target() {
    let reuse = format!(
        "sh -c 'until [ -e go ]; do sleep 0.05; done; sleep 1000 & echo $! >orphan' & target=$!
        {SYSBEAM} -o trace -p $target & tracer=$!
        until grep -qs sleep trace; do sleep 0.05; done; touch go; wait $target
        /usr/bin/python3 -c \"
import ctypes, os
tid = ctypes.c_int($target)
pid = ctypes.CDLL(None).syscall(435, (ctypes.c_uint64 * 11)(0, 0, 0, 0, 17, 0, 0, 0, ctypes.addressof(tid), 1), 88)
os._exit(os.access('impostor', 0)) if pid == 0 else print(os.wait()[0] == $target)\"
        kill $(cat orphan); wait $tracer; grep -c impostor trace"
    );
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(
        command("unshare", &["-pf", "--mount-proc", "sh", "-c", &reuse])
            .current_dir(&folder)
            .run()
            .stdout,
        "True\n0\n"
    );
}

#[test]
fn a_descriptor_that_threads_race_for_has_one_of_its_real_names() {
    let trace = Trace::of(&["-e", "lseek", &program("reopen_race")]);
    let names: BTreeSet<&str> =
        trace.calls("lseek").iter().filter_map(|call| call["fds"]["50"].as_str()).collect();
    assert_eq!(names, ["/dev/null", "/dev/zero"].into());
}

#[test]
fn several_sysbeams_see_the_same_calls() {
    let ran = script(
        "$S -e write -o outer $S -e write -o middle $S -e write -o inner $WRITERS 4 2000; grep -c 'buf: \"x\",' outer middle inner",
    );
    assert_eq!(ran.stdout, "outer:8000\nmiddle:8000\ninner:8000\n");
}

#[test]
fn a_cpu_can_go_offline() {
    let guest = Guest::new();
    let cycle = "echo 0 >$cpu; ./writers 2 200; echo 1 >$cpu; ./writers 2 200";
    let traced = format!(
        "export cpu=/sys/devices/system/cpu/cpu1/online; ./sysbeam --json --rings 2 -o trace -e write sh -ec '{cycle}'"
    );
    guest.add(program("writers")).run("6.12", &traced);
    let trace = guest.trace("trace");
    assert_eq!((trace.calls("write").len(), &trace.end()["lost"]), (802, &0.into()));
}

#[test]
fn sizes_at_the_extremes_are_cut_and_marked() {
    let folder = tempfile::tempdir().unwrap();
    let traced = |options: &[&str]| {
        let mut tracer = sysbeam(&["-e", "write,writev,execve,lseek", "--fail-on-loss"]);
        tracer
            .args(options)
            .args(["prlimit", "--stack=33554432", &program("extremes")])
            .current_dir(&folder)
            .succeed()
            .stderr
    };
    assert_lines(
        &traced(&[]),
        &[
            r#"write\(fd: 3</dev/null>, buf: "w{32}"\.\.\., count: 2147483648\) = 2147479552$"#,
            r#"writev\(.*iov_len: 1\}, \.\.\.\], vlen: 1024\) = 1024$"#,
            r"lseek\(fd: \d+<\.\.\.(/d)+>, offset: 1\)",
            r#"execve\(filename: "/bin/true", argv: \[.*"a{32}"\.\.\., \.\.\.\], .* = 0$"#,
        ],
    );
    let whole = traced(&["--string-limit", "1M"]);
    let line_of = |start: &str| whole.lines().rfind(|line| line.contains(start)).unwrap();
    assert_eq!(line_of(" write(").matches('w').count(), 1 + (1 << 20));
    assert_eq!(line_of(" writev(").matches(r#"iov_base: "w""#).count(), 1024);
    assert_eq!(line_of(" execve(").matches(&format!("\"{}\"", "a".repeat(2047))).count(), 1024);
    command("rm", &["-rf", "d"]).current_dir(&folder).succeed();
}
