//! Perf 7 reads what sysbeam writes, and sysbeam what it writes. `tools/fetch-perf` provides it.

use std::sync::LazyLock;

use super::*;

static PERF: LazyLock<String> =
    LazyLock::new(|| command(repository("tools/fetch-perf"), &[]).succeed().stdout.trim().into());

/// Runs a script in which `$PERF` is perf 7, with a tracefs that only it sees.
#[track_caller]
fn with_perf(folder: &Folder, script: &str) -> Ran {
    let mount = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing";
    let mut command = folder.command("unshare", "-m bash -o pipefail -ec");
    command.arg(format!("{mount}; {script}")).env("PERF", &*PERF).succeed()
}

/// The lines without their alignment, which differs between versions of perf.
fn unaligned(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn it_reads_files_and_pipes_without_a_warning() {
    let folder = Folder::new();
    for line in ["trace record", "trace record -z --syscalls -F all", "record -g -e raw_syscalls:*"]
    {
        folder.output(&format!("{line} {}", dd(3)));
        folder.shell(&format!("$SYSBEAM {line} -o - {} > piped.data", dd(3))).succeed();
        for (feed, input) in [("", "perf.data"), ("cat piped.data |", "-")] {
            let read = |how: &str| {
                let ran = with_perf(&folder, &format!("{feed} $PERF {how} -i {input}"));
                assert_eq!(ran.stderr, "", "{line}; {how} -i {input}");
                ran.stdout
            };
            assert_eq!(read("script -G").matches("sys_enter: NR 1 ").count(), 3, "{line}");
            assert_lines(&read("report --stdio --header --sort comm"), &["# hostname : ", "%  dd"]);
        }
    }
}

#[test]
fn its_header_is_read_whole() {
    let folder = Folder::new();
    with_perf(&folder, "$PERF record --no-bpf-event true");
    let ours = folder.sysbeam("report --header-only").succeed();
    assert_eq!(ours.stderr, "");
    let newest = |text: &str| -> Vec<String> {
        let is_new = |line: &&str| has_line(line, "^# +(e_machine|e_flags|cacheline|missing)");
        text.lines().filter(is_new).map(Into::into).collect()
    };
    let theirs = newest(&with_perf(&folder, "$PERF report --header-only").stdout);
    assert_eq!((newest(&ours.stdout), 4), (theirs.clone(), theirs.len()));
}

/// Before Linux 6.19 perf records these chains in one piece, and they must be the same then too.
#[test]
fn deferred_call_chains_have_the_frames_that_it_shows() {
    let folder = Folder::new();
    let events = "--call-graph fp,defer -e raw_syscalls:sys_enter";
    with_perf(&folder, &format!("$PERF record --no-bpf-event {events} {}", dd(3)));
    let line = "script -F time,ip,dso --ns";
    // The last call never returns, so it gets no user frames. Perf shows its cookie as one.
    let objects = |text: &str| {
        unaligned(&masked(text.trim_end().rsplit_once("\n\n").unwrap().0, r"\t *[0-9a-f]+ "))
    };
    let ours = objects(&folder.output(line));
    assert!(ours.iter().any(|frame| frame.contains("libc.so")), "{ours:?}");
    assert_eq!(ours, objects(&with_perf(&folder, &format!("$PERF {line} --no-inline")).stdout));
}

#[test]
fn each_member_of_a_sampled_group_has_its_samples() {
    let folder = Folder::new();
    for events in ["{page-faults/period=5/,task-clock,minor-faults}:S", "page-faults/period=5/S"] {
        with_perf(&folder, &format!("$PERF record --no-bpf-event -e '{events}' {}", dd(3)));
        let line = "script -F tid,time,period,event";
        let ours = folder.output(line);
        assert!(ours.contains("page-faults") && ours.contains("minor") == events.contains("minor"));
        assert_eq!(
            unaligned(&ours),
            unaligned(&with_perf(&folder, &format!("$PERF {line}")).stdout)
        );
        let by_event = |text: String| unaligned(&text[text.find("page-faults").unwrap()..]);
        let theirs = with_perf(&folder, "$PERF report --stats").stdout;
        assert_eq!(by_event(folder.output("report --stats")), by_event(theirs));
    }
}

#[test]
fn perfs_copies_of_stacks_are_unwound() {
    let folder = Folder::new();
    let chain = compile("programs/chain.c", &["-O2", "-fomit-frame-pointer"]);
    let record = format!("$PERF record --no-bpf-event -e syscalls:sys_enter_getppid {chain}");
    with_perf(&folder, &record.replace("-e ", "--call-graph dwarf -e "));
    let read = folder.sysbeam("script -F ip,sym").succeed();
    assert_lines(&read.stdout, &["getppid$", " inner$", " middle$", " outer$", " main$"]);
    assert_eq!(read.stderr, "");
    with_perf(&folder, &record.replace("-e ", "--call-graph dwarf,8 -e "));
    let read = folder.sysbeam("script -F ip,sym").succeed();
    assert_lines(&read.stdout, &["getppid$"]);
    assert_lines(&read.stderr, &["stacks that end early, .*: 1$"]);
}
