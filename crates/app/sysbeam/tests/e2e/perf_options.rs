//! What else people bring from perf trace: its settings, abbreviations and remaining options.

use std::fs;

use crate::support::*;

fn stderr(arguments: &[&str]) -> String {
    sysbeam(&["trace"]).args(arguments).succeed().stderr
}

fn with_settings(text: &str, arguments: &[&str]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    sysbeam(&["trace"]).args(arguments).env("PERF_CONFIG", file.path()).run()
}

const CAT: [&str; 6] = ["-e", "openat", "--path", "/dev/null", "cat", "/dev/null"];

#[test]
fn each_setting_changes_the_line() {
    for (setting, line) in [
        (
            "",
            r#"^ +[\d.]+ \( *[\d.]+ ms\): cat/\d+ openat\(dfd: CWD, filename: "/dev/null"\) = 3$"#,
        ),
        ("show_timestamp = no", r"^\( *[\d.]+ ms\): cat/"),
        ("show_duration=FALSE # why", r"^ +[\d.]+ cat/"),
        ("show_zeros", r"flags: RDONLY\) = 3$"),
        ("show_arg_names = 0", r#"openat\(CWD, "/dev/null", RDONLY\)"#),
        ("show_prefix = \"yes\"", "dfd: AT_FDCWD,"),
        ("args_alignment = 50", r#"null"\) {11}= 3$"#),
    ] {
        let text = format!("; mine\r\n[report]\r\nchildren = maybe\r\n[trace]\r\n\t{setting} \r\n");
        let shown = with_settings(&text, &CAT).with_status(0).stderr;
        assert!(has_line(&shown, line) && !shown.contains("sysbeam:"), "{setting}: {shown}");
    }
}

#[test]
fn settings_choose_what_is_traced() {
    let shell = ["-e", "execve", "sh", "-c", "/bin/true; :"];
    assert!(!with_settings("[trace]\nno_inherit=1", &shell).stderr.contains("true/"));
    assert!(
        with_settings("[trace]\nno_inherit=1", &[&["--inherit"], &shell[..]].concat())
            .stderr
            .contains("true/")
    );
    let added = "[trace]\nadd_events = /x/augmented_raw_syscalls.o,sched:sched_process_exec\n";
    assert_lines(&with_settings(added, &shell).stderr, &[r"sched:sched_process_exec\(filename: "]);
    let printed = format!("{added}tracepoint_beautifiers = libtraceevent");
    assert_lines(&with_settings(&printed, &shell).stderr, &["sched:sched_process_exec.filename="]);
}

#[test]
fn wrong_settings_name_their_line() {
    let ran = with_settings("[trace]\nshow_zeros = perhaps", &CAT).with_status(2);
    assert_lines(&ran.stderr, &[":2: trace.show_zeros .*'perhaps'; give yes or no"]);
    let ran = with_settings("[trace]\nshow_zeroes = 1", &CAT).with_status(0);
    assert_lines(&ran.stderr, &[":2: .*did you mean `show_zeros", "openat"]);
}

#[test]
fn the_users_settings_are_found_unless_others_are_named() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join(".perfconfig"), "[trace]\nshow_prefix = on\n").unwrap();
    let mut command = sysbeam(&CAT);
    assert!(!command.env("HOME", home.path()).succeed().stderr.contains("AT_FDCWD"));
    assert!(command.env_remove("PERF_CONFIG").succeed().stderr.contains("AT_FDCWD"));
    assert!(!command.env("PERF_CONFIG_NOGLOBAL", "1").succeed().stderr.contains("AT_FDCWD"));
}

#[test]
fn abbreviations_mean_what_they_mean_in_perf() {
    let shown = stderr(&[
        "--fail",
        "--com",
        "--sum",
        "--dur=0",
        "sh",
        "-c",
        "cd /nope; echo $0 >&2",
        "--fail",
    ]);
    assert_lines(&shown, &["^--fail$", "chdir +1 +1 "]);
    assert!(!shown.contains("execve"));
    assert_lines(&stderr(&["--no-sys", "--pf=min", "--max-e", "1", "true"]), &["minfault"]);
    sysbeam(&["trace", "--fil", "1", "true"]).run().with_status(2);
}

#[test]
fn no_comm_leaves_out_the_name() {
    assert_lines(&stderr(&[&["--no-comm"], &CAT[..]].concat()), &[r"ms\): \d+ openat"]);
    assert_lines(
        &stderr(&[&["--no-comm", "--comm"], &CAT[..]].concat()),
        &[r"ms\): cat/\d+ openat"],
    );
}

#[test]
fn verbose_tells_the_setup_and_abbreviates_nothing() {
    let arguments = [
        "-e",
        "execve",
        "--filter",
        "ret == 0",
        "--string-limit",
        "1K",
        "sh",
        "-c",
        "A=b /bin/true",
    ];
    assert!(!stderr(&arguments).contains("\"A=b\""));
    let shown = stderr(&[&["-v"], &arguments[..]].concat());
    assert_lines(&shown, &["^sysbeam: .*decided in the kernel", "\"A=b\""]);
}

#[test]
fn tool_stats_count_the_work() {
    let shown = stderr(&["--tool_stats", "-e", "write", "sh", "-c", "echo; echo; echo"]);
    assert_lines(
        &shown,
        &["^Stats:$", "calls_sent: 3$", "names_sent: 1$", "names_reused: 2$", "lost: 0$"],
    );
}

#[test]
fn force_and_sort_events_are_always_met() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("perf.data").display().to_string();
    stderr(&["record", "-o", &data, "true"]);
    std::os::unix::fs::chown(&data, Some(12345), None).unwrap();
    assert_lines(&stderr(&["-f", "--sort-events", "-i", &data]), &["execve", "exit_group"]);
}

#[test]
fn force_btf_shows_whole_structures_with_numbers() {
    let stat = ["-e", "statx", "stat", "/dev/null"];
    assert_lines(&stderr(&stat), &[r"mask: \D.*stx_mode: IFCHR\|0666, stx_size: 0, \.\.\.\}"]);
    let bare = stderr(&[&["--force-btf"], &stat[..]].concat());
    // Arguments keep their names for flags.
    assert_lines(
        &bare,
        &[r"dfd: CWD, .* mask: \D.*stx_mask: \d+,.*stx_mode: 8630,.*stx_rdev_minor: 3"],
    );
    let ran = sysbeam(&["trace", "--force-btf", "--json", "true"]).run().with_status(2);
    assert_lines(&ran.stderr, &["^sysbeam: --force-btf "]);
}

#[test]
fn print_sample_shows_when_and_where_a_call_began_and_ended() {
    // The inner taskset's call moves it from one CPU to the other.
    let moves = ["-e", "sched_setaffinity", "taskset", "-c", "0", "taskset", "-c", "1", "true"];
    let last_call = |options: &[&str], rest: &[&str], cpus: [&str; 2]| {
        let shown = stderr(&[&["--print-sample", "-T"], options, rest].concat());
        let lines: Vec<&str> = shown.lines().filter(|line| !line.ends_with(" ...")).collect();
        let end = lines.iter().rposition(|line| line.contains("sched_setaffinity(")).unwrap();
        let time = lines[end].split_whitespace().next().unwrap();
        let entry = format!(r"^raw_syscalls:sys_enter +{time} taskset \d+/\d+{}$", cpus[0]);
        let exit = format!(r"^ raw_syscalls:sys_exit +[\d.]+ taskset \d+/\d+{}$", cpus[1]);
        assert!(has_line(lines[end - 2], &entry) && has_line(lines[end - 1], &exit), "{shown}");
    };
    let cpus = [r" \[0\]", r" \[1\]"];
    last_call(&[], &moves, cpus);
    last_call(&["--filter", "ret == 0"], &moves, cpus);
    last_call(&["--backend", "ptrace"], &moves, ["", ""]);

    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("perf.data").display().to_string();
    stderr(&[&["record", "-o", &data], &moves[..]].concat());
    last_call(&["-i", &data], &[], cpus);

    assert!(!stderr(&moves).contains("raw_syscalls"));
    let exec = stderr(&["--print-sample", "-e", "execve", "sh", "-c", "exec /bin/true"]);
    assert_lines(&exec, &[r"sys_enter +[\d.]+ sh ", r"sys_exit +[\d.]+ true "]);
    for without_lines in ["--json", "-s"] {
        sysbeam(&["trace", "--print-sample", without_lines, "true"]).run().with_status(2);
    }
}

/// The manual's examples trace the whole system, so they run in a guest, with work for them to see.
const EXAMPLES: &str = r#"
(taskset -pc 0 $BASHPID; while :; do cat /etc/hostname >/dev/null || :; (: </dev/tcp/127.0.0.1/9) 2>/dev/null || :; sleep 0.2; done) &
ip link set lo up || :
./sysbeam trace --no-syscalls -F -o major -a sleep 0.1
./sysbeam trace -F all -o all -a sleep 0.1
./sysbeam trace -e 'open*' --max-events 4 -o opens
./sysbeam trace -F min --max-stack=7 --max-events 1 -o first sleep 1
./sysbeam trace -F min --call-graph=dwarf --max-events 1 --cpu 0 -o on_cpu
./sysbeam trace -F min --call-graph=dwarf --max-events 40 --cpu 0 --no-syscalls -o fault_on_cpu
./sysbeam trace -e 'sched:*switch/nr=2/,block:*_plug/nr=4/,block:*_unplug/nr=1/,net:*dev_queue/nr=3,max-stack=16/' -o events -a sleep 0.1
"#;

const COUNTS: &str = r#"
./sysbeam trace --json -o threads -s --sched ./hammer threads 500
./sysbeam trace --json -o cgroups --summary-mode cgroup -a --comm-filter hammer ./hammer threads 500
./sysbeam trace --json -o files -S --summary-mode file --filter 'ret == 7' dd if=/dev/zero of=/dev/null bs=7 count=3
./sysbeam trace --json -o failed -S --summary-mode comm --failure --call-graph fp -e dup ./hammer threads 4
"#;

/// Runs `more` after the counts.
fn check_counts(kernel: &str, more: &str) -> Guest {
    use crate::summaries::{sum, table};
    let guest = Guest::new();
    guest.add(program("hammer")).run(kernel, &format!("{COUNTS}{more}"));
    for name in ["threads", "cgroups"] {
        assert_eq!(sum(&guest.trace(name), "getppid", "calls"), 4000, "{kernel} {name}");
    }
    assert_eq!(table(&guest.trace("files"), "file", "/dev/zero")["bytes_read"], 21);
    let failed = guest.trace("failed");
    assert_eq!((failed.calls("dup").len(), sum(&failed, "dup", "errors")), (8, 8));
    guest
}

#[test]
fn the_kernel_counts_on_linux_6_1() {
    check_counts("6.1", "");
}

#[test]
fn the_kernel_counts_and_the_manuals_examples_run_on_linux_6_12() {
    let guest = check_counts("6.12", EXAMPLES);
    assert!(!guest.read("major").contains(") = "));
    assert_lines(&guest.read("all"), &["minfault", r"openat\("]);
    // Signals and exits count too, and a slow call's first half does not.
    let opens = guest.read("opens");
    assert_eq!(opens.lines().filter(|line| !line.ends_with("...")).count(), 4, "{opens}");
    // Whatever the CPU does first is shown, be it a fault, a call, a signal or an exit.
    assert_lines(&guest.read("on_cpu"), &[r"^ +\d+\.\d{3} "]);
    for name in ["first", "fault_on_cpu"] {
        assert_lines(&guest.read(name), &["minfault", r"^ {20,}\S"]);
    }
    assert_eq!(guest.read("events").matches("sched:sched_switch").count(), 2);
}

#[test]
fn show_cpu_has_the_cpu_of_the_entry_or_says_that_none_is_known() {
    let cpu = *sysbeam_perfevent::online_cpus().unwrap().last().unwrap();
    let shown = |backend| {
        let arguments = ["-c", &cpu.to_string(), SYSBEAM, "--show-cpu", "--backend", backend];
        command("taskset", &arguments).args(CAT).succeed().stderr
    };
    assert_lines(
        &shown("bpf"),
        &[&format!(r"^ +[\d.]+ \[{cpu:03}\] \( *[\d.]+ ms\): cat/\d+ openat")],
    );
    assert_lines(&shown("ptrace"), &[r"^ +[\d.]+ \[\?\?\?\] \("]);
}
