//! The options that choose calls, signals and messages.

use super::{Tracer, both_give, both_show};
use crate::support::Run;

/// Asserts which calls of the subject's `files` show, from its `openat` on.
#[track_caller]
fn keeps(options: &str, names: &str) {
    for trace in both_show(&format!("-qq {options} ./subject files"), &[]) {
        let all = trace.lines().filter_map(|line| Some(line.split_once('(')?.0));
        let known = "openat write lseek read fstat dup2 close access exit_group";
        let ours: Vec<&str> = all.filter(|name| known.split(' ').any(|it| it == *name)).collect();
        assert_eq!(ours.join(" "), names, "{options}");
    }
}

#[test]
fn calls_are_chosen_by_name_group_and_pattern() {
    keeps("-e trace=read,lseek", "lseek read");
    keeps("--trace=%file", "openat access");
    keeps("-e t=/^l.*k$,?no_such_call", "lseek");
    keeps("-e !%desc", "access exit_group");
    keeps("-e read -e dup2@64", "dup2");
    keeps("-f --seccomp-bpf -e dup2", "dup2");
    keeps("-e trace=none", "");
}

#[test]
fn calls_are_chosen_by_how_they_end() {
    for options in
        ["-Z", "--failed-only", "--fail", "-e status=failed", "--status=!successful,unfinished"]
    {
        keeps(options, "access close");
    }
    keeps("-z -e close,access", "close close");
    keeps("-Z --successful-only -e close,access", "close close");
    keeps("-e status=unfinished", "exit_group");
}

#[test]
fn calls_are_chosen_by_descriptor_and_path() {
    keeps("-e trace-fds=9,77", "dup2 close close");
    keeps("--trace-fds=!3,9", "close");
    keeps("-P missing --trace-fds=77", "access close");
    for tracer in Tracer::both() {
        tracer.run("./subject files");
        let trace = tracer.trace("--trace-path data ./subject files");
        let lines: Vec<&str> = trace.lines().collect();
        assert_eq!(lines[0], r#"strace: Requested path "data" resolved into "/here/data""#);
        assert!(
            lines[1].starts_with("openat(")
                && lines[9].starts_with("close(9)")
                && lines.len() == 11,
            "{trace}"
        );
        let trace = tracer.trace("--quiet=all -P data -e poll ./subject long_poll");
        assert!(trace.lines().count() == 1 && trace.contains("...], 50, 0)"), "{trace}");
    }
}

#[test]
fn signals_and_deaths_are_chosen() {
    let sent =
        |name| format!("--- {name} {{si_signo={name}, si_code=SI_USER, si_pid=#, si_uid=0}} ---");
    let (user, term, death) = (sent("SIGUSR1"), sent("SIGTERM"), "+++ killed by SIGTERM +++");
    both_give("-qqq -e none ./subject signals", &[&user, &term, death]);
    both_give("-e none -e signal=usr1 ./subject signals", &[&user]);
    both_give("-e none --signal=!10 ./subject signals", &[&term, death]);
    both_give("-e none -e s=none ./subject signals", &[]);
}

#[test]
fn messages_are_left_out() {
    let (attached, child, parent) =
        ("strace: Process # attached", "[pid #] +++ exited with 7 +++", "+++ exited with 0 +++");
    let gives = |options: &str, lines: &[&str]| {
        both_give(&format!("-f -e none -e signal=none {options} ./subject child"), lines)
    };
    gives("--quiet=none", &[attached, child, parent]);
    gives("-q", &[child, parent]);
    gives("--quiet", &[child, parent]);
    gives("-e silent=exit", &[attached]);
    gives("-qq", &[]);
}

#[test]
fn lost_events_are_counted_and_can_fail_the_run() {
    let tracer = Tracer::sysbeam();
    // Nothing is read until the command has ended, so the small buffers overflow.
    let reader = "|until [ -e done ]; do sleep 0.05; done; grep LOST >lost";
    let mut command = tracer.command("--fail-on-loss -m 64K --spool-size 1 -o");
    command.args([
        reader,
        "-f",
        "sh",
        "-c",
        "dd if=/dev/zero of=/dev/null bs=1 count=50000; : >done",
    ]);
    assert!(command.run().with_status(3).stderr.contains("events were lost"));
    assert!(tracer.read("lost").starts_with("LOST "));
}
