//! The table of `-c` and `-C`.

use super::{both_give, both_show};
use crate::support::*;

#[test]
fn counts_are_exact() {
    both_give(
        "-c -U calls,errors -S calls -e close,dup,poll,exit_group ./subject counted",
        &[
            "    calls    errors syscall",
            "--------- --------- ----------------",
            "      200       150 close",
            "       50           dup",
            "        1           poll",
            "--------- --------- ----------------",
            "      251       150 total",
        ],
    );
}

#[test]
fn counts_are_exact_while_lines_are_lost() {
    let folder = tempfile::tempdir().unwrap();
    // Nothing reads the trace before the program has ended.
    let script = r#""$0" strace -fqC -U calls -o '|until [ -e done ]; do sleep 0.1; done; cat' \
        -m 64K --spool-size 1 -e getppid sh -c '"$0" threads 20000; : >done' "$1""#;
    let mut shell = command("sh", &["-c", script, SYSBEAM, &program("hammer")]);
    let trace = shell.current_dir(&folder).succeed().stdout;
    assert!(has_line(&trace, r"^LOST \d+ events"));
    // The shell makes one too.
    assert!(has_line(&trace, "^ +16000[01] getppid$"), "{:?}", trace.lines().last());
}

#[test]
fn the_table_follows_the_lines_and_their_filters() {
    both_give(
        "--summary -Z -qqa1 --summary-syscall-overhead=100s --summary-sort-by=name -e close,access ./subject files",
        &[
            r#"access("missing", R_OK) = -1 ENOENT (No such file or directory)"#,
            "close(77) = -1 EBADF (Bad file descriptor)",
            "% time     seconds  usecs/call     calls    errors syscall",
            "------ ----------- ----------- --------- --------- ----------------",
            "  0.00    0.000000           0         1         1 access",
            "  0.00    0.000000           0         1         1 close",
            "------ ----------- ----------- --------- --------- ----------------",
            "100.00    0.000000           0         2         2 total",
        ],
    );
    both_give("--summary-only -e kill ./subject files", &[]);
}

#[test]
fn sleep_counts_only_as_wall_time() {
    let seconds = |options: &str| -> Vec<f64> {
        let traces = both_show(&format!("-c -e poll {options} ./subject counted"), &["poll$"]);
        traces
            .iter()
            .map(|trace| trace.lines().nth(2).unwrap()[..11].trim().parse().unwrap())
            .collect()
    };
    assert!(seconds("-U total-time").iter().all(|&time| time < 0.15));
    for options in
        ["-wU total-time", "--summary-wall-clock -U total-time", "--summary-columns=wall-total"]
    {
        assert!(seconds(options).iter().all(|&time| time >= 0.3), "{options}");
    }
}

#[test]
fn columns_and_their_order_are_chosen() {
    both_show(
        "-cw -O1 -S nothing -U name,shortest,longest,avg-time,wall-min,wall-max,wall-avg,time -e access,close ./subject files",
        &[
            "^syscall          shortest  longest  usecs/call wall-min wall-max    wall-avg % time$",
            r"^close            \d\.\d{6} \d\.\d{6} [ \d]{11} \d\.\d{6} \d\.\d{6} [ \d]{11} [ \d]{3}\.\d\d$",
            "^access ",
            r"^total .* 100\.00$",
        ],
    );
    let int80 = program("int80");
    both_show(
        &format!("-qc -e getpid {int80}"),
        &["getpid$", "^System call usage summary for 32 bit mode:$", "getpid$"],
    );
}
