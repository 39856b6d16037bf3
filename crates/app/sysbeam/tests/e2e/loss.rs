//! A slow output loses nothing, and what a full buffer loses is counted exactly.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd};
use std::process::Stdio;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::Mode;
use nix::unistd::Pid;
use sysbeam_host::procfs::status_field;

use crate::support::{
    Ran, Run, Running, Trace, assert_lines, command, has_line, program, sysbeam, wait_until,
};

/// Runs a script whose trace nothing reads until the script has ended.
pub fn with_stalled_output(options: &[&str], script: &str) -> (Ran, String) {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();
    let mut tracer = sysbeam(options)
        .arg("-o")
        .arg(&pipe)
        .args(["sh", "-c", &format!("{script}; echo finished")])
        .start();
    let mut reader = File::open(pipe).unwrap();
    tracer.wait_for("finished");
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    (tracer.finish(), text)
}

pub const TINY: [&str; 4] = ["-m", "64K", "--spool-size", "0"];

#[test]
fn a_stalled_output_neither_holds_the_program_nor_loses_events() {
    let options = ["--fail-on-loss", "-m", "128M", "-e", "write"];
    let (ran, text) = with_stalled_output(&options, &format!("{} 2 100000", program("writers")));
    ran.with_status(0);
    assert_eq!(text.matches(r#"buf: "x""#).count(), 200_000);
}

#[test]
fn written_plus_lost_is_exactly_what_happened() {
    for threads in [1, 3, 8, 8, 32] {
        let options = [&TINY[..], &["--json", "-e", "write"]].concat();
        let (ran, text) =
            with_stalled_output(&options, &format!("{} {threads} 10000", program("writers")));
        let told = ran.with_status(0).stderr;
        let trace = Trace::parse(&text);
        let (events, lost) =
            (trace.end()["events"].as_u64().unwrap(), trace.end()["lost"].as_u64().unwrap());
        // The writes and the threads' exits; two processes' exits, a SIGCHLD and the echo.
        assert_eq!(events + lost, threads * 10_000 + threads + 4, "{}", trace.end());
        assert!(lost > 0 && trace.end()["lost_is_exact"].is_null());
        assert!(told.starts_with(&format!("sysbeam: {lost} events were lost")), "{told}");
        assert_eq!(
            trace.of_type("lost").iter().map(|gap| gap["count"].as_u64().unwrap()).sum::<u64>(),
            lost
        );
        let is_whole = |call: &&serde_json::Value| {
            call["ret"].is_u64() && call["fds"].as_object().unwrap().len() == 1
        };
        assert!(trace.calls("write").iter().all(is_whole));
    }
}

#[test]
fn loss_shows_in_text_and_can_fail_the_run() {
    let options = [&TINY[..], &["--fail-on-loss"]].concat();
    let (ran, text) = with_stalled_output(&options, &format!("{} 1 50000", program("writers")));
    assert!(has_line(&text, r"^LOST \d+ events!$"));
    assert!(ran.with_status(3).stderr.contains("events were lost"));
}

/// Starts `steady` with the smallest buffers and an output that nothing reads, until it is held.
fn held_back(source: &str, rounds: &str) -> (Running, File) {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();
    let mut tracer = sysbeam(&TINY)
        .args([source, "--json", "-o"])
        .arg(&pipe)
        .args([&program("steady"), rounds])
        .start();
    let reader = File::open(pipe).unwrap();
    wait_for_stall(&mut tracer, &reader, "steady");
    assert_eq!(tracer.stdout(), "", "the program was not held back");
    (tracer, reader)
}

#[test]
fn lossless_and_ptrace_deliver_every_call_and_disturb_none() {
    for (source, rounds) in [("--lossless", 5000), ("--backend=ptrace", 2000)] {
        let (mut tracer, reader) = held_back(source, &rounds.to_string());
        let trace = Trace::parse(&std::io::read_to_string(reader).unwrap());
        assert_eq!(tracer.finish().with_status(0).stdout, "0 disturbances\n");
        assert_eq!(trace.end()["lost"], 0);
        assert_eq!(
            trace.calls("write").iter().filter(|call| call["ret"] == 3000).count(),
            8 * rounds
        );
        assert!(trace.of_type("signal").iter().all(|signal| signal["signal"] == "SIGCHLD"));
    }
}

#[test]
fn no_thread_stays_held_when_sysbeam_is_killed() {
    for source in ["--lossless", "--backend=ptrace"] {
        let (tracer, _reader) = held_back(source, "5000");
        tracer.signal(Signal::SIGKILL);
        wait_until("the program to end", || tracer.stdout().ends_with('\n'));
        assert_eq!(tracer.stdout(), "0 disturbances\n");
    }
}

/// Starts `pending_sigcont` with more to write than the buffers hold, and with an output that
/// nothing reads yet. Returns the program's id too.
fn start_pending_sigcont(blocked: &str, input: Stdio) -> (Running, File, String) {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();
    let mut tracer = sysbeam(&TINY)
        .args(["--lossless", "--json", "--string-limit", "4096", "-e", "write", "-o"])
        .arg(&pipe)
        .args([&program("pending_sigcont"), blocked, "6000"])
        .stdin(input)
        .start();
    let reader = File::open(pipe).unwrap();
    tracer.wait_for("\n");
    let pid = tracer.stdout().lines().next().unwrap().to_owned();
    (tracer, reader, pid)
}

/// Whether a thread stays in a tracer's stop. One that is only traced soon goes on.
fn is_held(id: &str) -> bool {
    let is_stopped = || status_field(id, "State").is_some_and(|state| state.starts_with('t'));
    let switches = || status_field(id, "voluntary_ctxt_switches").expect("it was not held");
    let before = switches();
    is_stopped() && {
        std::thread::sleep(std::time::Duration::from_millis(50));
        is_stopped() && switches() == before
    }
}

fn wait_for_hold(pid: &str) {
    wait_until("a hold", || is_held(pid));
}

/// Waits until the tracer cannot write to `pipe`, and holds a thread of the program `name`.
pub fn wait_for_stall(tracer: &mut Running, pipe: &File, name: &str) {
    let writer =
        File::options().write(true).open(format!("/proc/self/fd/{}", pipe.as_raw_fd())).unwrap();
    wait_until("a full pipe", || {
        poll(&mut [PollFd::new(writer.as_fd(), PollFlags::POLLOUT)], PollTimeout::ZERO) == Ok(0)
    });
    wait_until("a hold", || {
        assert!(tracer.is_running(), "the program was not held back");
        let threads = command("pgrep", &["-wxg", &tracer.pid().to_string(), name]).run().stdout;
        threads.lines().any(is_held)
    });
}

#[test]
fn a_hold_spares_a_pending_sigcont_whatever_else_is_blocked() {
    for blocked in ["one", "most", "threaded", "all", "late"] {
        let (mut tracer, reader, pid) = start_pending_sigcont(blocked, Stdio::null());
        wait_for_hold(&pid);
        let text = std::io::read_to_string(reader).unwrap();
        let printed = tracer.finish().with_status(0).stdout;
        assert_eq!(printed, format!("{pid}\nhandled 1, others 0\n"), "{blocked}");
        assert!(text.lines().last().unwrap().contains(r#""lost":0"#), "{blocked}");
        assert_eq!(text.matches(r#""type":"signal""#).count(), 1, "{blocked}");
    }
}

#[test]
fn signals_that_stop_and_continue_all_arrive_among_holds() {
    let options = ["--lossless", "--fail-on-loss", "-e", "getppid", "-o", "/dev/null"];
    sysbeam(&TINY).args(options).arg(program("stop_and_go")).succeed();
}

#[test]
fn a_hold_that_a_killed_keeper_has_not_seen_does_nothing() {
    for blocked in ["one", "threaded"] {
        let (input, gate) = std::io::pipe().unwrap();
        let (tracer, _reader, pid) = start_pending_sigcont(blocked, input.into());
        let keeper = Pid::from_raw(status_field(&pid, "TracerPid").unwrap().parse().unwrap());
        kill(keeper, Signal::SIGSTOP).unwrap();
        drop(gate);
        wait_for_hold(&pid);
        kill(keeper, Signal::SIGKILL).unwrap();
        wait_until("the program to end", || tracer.stdout().ends_with("handled 1, others 0\n"));
    }
}

#[test]
fn lossless_says_beforehand_that_it_cannot_hold_back_other_events() {
    let trace = |options: &[&str]| sysbeam(&["--lossless"]).args(options).arg("true").succeed();
    assert_lines(&trace(&["-F", "all", "--syscalls"]).stderr, &["^sysbeam: --lossless", "execve"]);
    assert!(!trace(&["--call-graph", "fp"]).stderr.contains("sysbeam: --lossless"));
}

#[test]
fn lossless_is_refused_where_it_cannot_be_offered() {
    let ran = sysbeam(&["--lossless", "-u", "2147483000", "echo", "has run"]).run().with_status(2);
    assert!(
        ran.stderr.contains("--lossless needs a command, -p or -t") && ran.stdout.is_empty(),
        "{ran:?}"
    );
    let ran = sysbeam(&["--lossless", "-e", "sched:sched_switch", "true"]).run().with_status(2);
    assert!(ran.stderr.contains("no calls are traced"), "{ran:?}");
}

#[test]
fn several_rings_keep_each_thread_in_order_as_it_changes_cpu() {
    assert_migrants_in_order(&Trace::of(&[
        "--rings",
        "2",
        "-e",
        "lseek,sched_setaffinity",
        &program("migrants"),
    ]));
}

#[test]
fn what_overflows_the_lanes_takes_the_ring_and_keeps_its_order() {
    // Its calls are more than two lanes hold, and nothing drains them until it has ended.
    let script = "kill -STOP $PPID; \"$0\"; kill -CONT $PPID";
    let options = ["-e", "lseek,sched_setaffinity", "sh", "-c", script, &program("migrants")];
    assert_migrants_in_order(&Trace::of(&options));
}

fn assert_migrants_in_order(trace: &Trace) {
    let mut next = std::collections::HashMap::new();
    for call in trace.calls("lseek") {
        let expected = next.entry(call["tid"].as_u64()).or_insert(0);
        assert_eq!(call["args"]["offset"], *expected);
        *expected += 1;
    }
    assert_eq!(next.into_values().collect::<Vec<_>>(), [5000; 4]);
    assert_eq!((trace.calls("sched_setaffinity").len(), &trace.end()["lost"]), (4 * 50, &0.into()));
}
