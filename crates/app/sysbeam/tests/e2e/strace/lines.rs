//! The form of the lines, and the options that change it.

use super::{Tracer, assert_exactly, both_give, both_show};
use crate::support::{Run, Trace, assert_lines, program};

const EXIT: &str = "+++ exited with 0 +++";
const NO_FILE: &str = "= -1 ENOENT (No such file or directory)";

/// The one line of the subject's `access`.
#[track_caller]
fn access_is(options: &str, line: &str) {
    both_give(&format!("-qq -e access {options} ./subject files"), &[&format!("{line} {NO_FILE}")]);
}

#[test]
fn results_are_aligned() {
    both_give(
        "-e write,dup2,exit_group ./subject files",
        &[
            r#"write(3, "a line of text that is longer th"..., 45) = 45"#,
            r#"write(3, "\1b\377\n", 4)                = 4"#,
            "dup2(3, 9)                              = 9",
            "exit_group(0)                           = ?",
            EXIT,
        ],
    );
    access_is("-a26", r#"access("missing", R_OK)  "#);
    access_is("--columns 0", r#"access("missing", R_OK)"#);
}

#[test]
fn strings_follow_their_options() {
    for (options, text, binary) in [
        ("-s3", r#""a l"..."#, r#""\1b\377"..."#),
        ("--string-limit=0", r#"""..."#, r#"""..."#),
        ("-s4 -x", r#""a li"..."#, r#""\x01\x62\xff\x0a""#),
        ("-xxs2", r#""\x61\x20"..."#, r#""\x01\x62"..."#),
        ("-s2 --strings-in-hex", r#""\x61\x20"..."#, r#""\x01\x62"..."#),
        ("-s4 --strings-in-hex=non-ascii-chars", r#""a li"..."#, r#""\x01b\xff\n""#),
    ] {
        both_give(
            &format!("-qqa1 -ewrite {options} ./subject files"),
            &[&format!("write(3, {text}, 45) = 45"), &format!("write(3, {binary}, 4) = 4")],
        );
    }
}

#[test]
fn constants_show_as_names_numbers_or_both() {
    access_is("-a1 -X raw", r#"access("missing", 0x4)"#);
    access_is("-a1 -Xabbrev", r#"access("missing", R_OK)"#);
    access_is("-a1 --const-print-style=verbose", r#"access("missing", 0x4 /* R_OK */)"#);
    both_show(
        "-Xverbose -e openat ./subject files",
        &[
            r#"^openat\(-100 /\* AT_FDCWD \*/, "data", 0x242 /\* O_RDWR\|O_CREAT\|O_TRUNC \*/, 0600\)"#,
        ],
    );
    both_show(
        "-Xraw -e kill ./subject signals",
        &[r"^kill\(\d+, 10\)", r"^--- SIGUSR1 \{si_signo=10, si_code=0,"],
    );
}

#[test]
fn arguments_show_raw_or_with_their_names() {
    access_is("-a1 -N", r#"access(pathname="missing", mode=R_OK)"#);
    access_is("-a1 -e raw=access", "access(#, 0x4)");
    both_give(
        "-qqa1 --arg-names --raw=all -e dup2 ./subject files",
        &["dup2(arg1=0x3, arg2=0x9) = 0x9"],
    );
}

#[test]
fn structures_show_in_part_whole_or_not_at_all() {
    let fstat = |options: &str, pattern| {
        both_show(&format!("-efstat {options} ./subject files"), &[pattern])
    };
    fstat("-e abbrev=fstat", r"^fstat\(3, \{st_mode=S_IFREG\|0600, st_size=49, \.\.\.\}\)");
    for options in ["-v", "--no-abbrev", "-e abbrev=!fstat", "--abbrev=none"] {
        fstat(options, r"^fstat\(3, \{st_dev=makedev.*st_nlink=1,.*st_ctime_nsec=\d+\}\)");
    }
    fstat("-e verbose=none", r"^fstat\(3, 0x[0-9a-f]+\)");
    fstat("--verbose=fstat", r"^fstat\(3, \{");
}

#[test]
fn times_have_their_formats() {
    for (options, pattern) in [
        ("-t", r"^\d\d:\d\d:\d\d dup2"),
        ("-tt", r"^\d\d:\d\d:\d\d\.\d{6} dup2"),
        ("-ttt", r"^\d{10}\.\d{6} dup2"),
        ("--timestamps", r"^\d\d:\d\d:\d\d dup2"),
        ("--absolute-timestamps=format:unix,precision:ms", r"^\d{10}\.\d{3} dup2"),
        ("--absolute-timestamps=ns --timestamps=unix", r"^\d{10}\.\d{9} dup2"),
        ("-r", r"^     0\.000000 dup2\(3, 9\) {16}= 9$"),
        ("-t --relative-timestamps=ms", r"^[\d:]{8} \(\+     0\.000\) dup2"),
        ("-T", r"= 9 <\d\.\d{6}>$"),
        ("--syscall-times=ns", r"= 9 <\d\.\d{9}>$"),
    ] {
        both_show(&format!("-e dup2 {options} ./subject files"), &[pattern]);
    }
    both_show(
        "-rT -e poll ./subject counted",
        &[r"<(0\.[3-9]|[1-9])\d*(\.\d+)?>$", r"^ +(0\.[3-9]|[1-9])[\d.]+ \+\+\+"],
    );
    assert_lines(
        &Tracer::sysbeam().trace("--wall-clock -e dup2 ./subject files"),
        &[r"^[\d:]{8}\.\d{6} dup2"],
    );
}

#[test]
fn a_calls_number_and_place_show() {
    let traces = both_show(
        "-ni ./subject files",
        &[r"^\[  33\] \[0{10}\w{6}\] dup2", r"^\[ 231\] \[\?{16}\] \+\+\+"],
    );
    let dup2 = |trace: &String| trace.lines().find(|line| line.contains("dup2")).map(String::from);
    assert!(traces.iter().all(|trace| dup2(trace) == dup2(&traces[0])), "{traces:?}");
    both_show(
        "--syscall-number --instruction-pointer ./subject files",
        &[r"^\[  33\] \[\w{16}\] dup2"],
    );
}

#[test]
fn descriptors_are_named() {
    both_give(
        "-qqya1 -e openat,dup2 ./subject files",
        &[
            r#"openat(AT_FDCWD</here>, "data", O_RDWR|O_CREAT|O_TRUNC, 0600) = 3</here/data>"#,
            "dup2(3</here/data>, 9) = 9</here/data>",
        ],
    );
    let closes = |options: &str, labels: [&str; 6]| {
        let lines = labels.map(|label| format!("close(3{label}) = 0"));
        both_give(
            &format!("-qqa1 -eclose {options} ./subject special_files"),
            &lines.each_ref().map(String::as_str),
        );
    };
    let eventfd = "<{eventfd-count=0x7, eventfd-id=#, eventfd-semaphore=1}>";
    let (null, terminal) = ("</dev/null<char 1:3>>", "</dev/ptmx<char 5:2 @/dev/pts/#>>");
    closes(
        "-yy",
        [eventfd, null, terminal, "<pid:#>", "<signalfd:[INT QUIT]>", "<UNIX-STREAM:[#->#]>"],
    );
    closes("--decode-fds=dev,pidfd", ["", null, terminal, "<pid:#>", "", ""]);
    let [eventfd, pidfd, signalfd] =
        ["eventfd", "pidfd", "signalfd"].map(|kind| format!("<anon_inode:[{kind}]>"));
    closes(
        "--decode-fds",
        [&eventfd, "</dev/null>", "</dev/ptmx>", &pidfd, &signalfd, "<socket:[#]>"],
    );
}

#[test]
fn data_is_dumped_whole() {
    both_give(
        "-qqa1 -s4 -e read,write -e write=3 --read=!0 ./subject files",
        &[
            r#"write(3, "a li"..., 45) = 45"#,
            " | 00000  61 20 6c 69 6e 65 20 6f  66 20 74 65 78 74 20 74  a line of text t |",
            " | 00010  68 61 74 20 69 73 20 6c  6f 6e 67 65 72 20 74 68  hat is longer th |",
            " | 00020  61 6e 20 74 68 65 20 6c  69 6d 69 74 0a           an the limit.    |",
            r#"write(3, "\1b\377\n", 4) = 4"#,
            " | 00000  01 62 ff 0a                                       .b..             |",
            r#"read(3, "line"..., 20) = 20"#,
            " | 00000  6c 69 6e 65 20 6f 66 20  74 65 78 74 20 74 68 61  line of text tha |",
            " | 00010  74 20 69 73                                       t is             |",
        ],
    );
    let traces = both_show(
        "-s1 -e /v$|msg --write=3 -e read=4 ./subject vectors",
        &[
            "^writev",
            r"^ \* 20 bytes in buffer 1$",
            "^recvmmsg",
            "^ = 2 buffers in vector 0$",
            r"^ \* 19 bytes in buffer 1$",
        ],
    );
    let dumps = |trace: &str| {
        trace.lines().filter(|line| line.starts_with(' ')).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(dumps(&traces[0]).lines().count(), 32, "{}", traces[0]);
    assert_eq!(dumps(&traces[0]), dumps(traces.last().unwrap()));
}

#[test]
fn a_call_is_resumed_after_another_threads_lines() {
    let (waited, signal) =
        ("[{WIFEXITED(s) && WEXITSTATUS(s) == 7}], 0, NULL) = #", "-e signal=none");
    both_give(
        &format!("-fa1 -e wait4,getpid {signal} ./subject child"),
        &[
            "strace: Process # attached",
            "[pid #] wait4(-1 <unfinished ...>",
            "[pid #] getpid() = #",
            "[pid #] +++ exited with 7 +++",
            &format!("<... wait4 resumed>, {waited}"),
            EXIT,
        ],
    );
    both_give(
        &format!("-a1 -e wait4,getpid {signal} ./subject child"),
        &[&format!("wait4(-1, {waited}"), EXIT],
    );
}

#[test]
fn a_call_that_never_returns_says_what_is_missing() {
    let traces = both_show(
        "-qa1 --follow-forks -e read,exit_group ./subject dies_in_call",
        &[
            r"^\[pid +\d+\] read\(3 <unfinished \.\.\.>$",
            // Either thread may be the first to end.
            r"^\[pid +\d+\] exit_group\(3(\) = \?| <unfinished \.\.\.>)$",
            r"<\.\.\. read resumed> <unfinished \.\.\.>\) = \?$",
        ],
    );
    // The leader's end comes last, whichever thread went first.
    assert!(traces.iter().all(|trace| trace.ends_with("\n+++ exited with 3 +++\n")), "{traces:?}");
}

#[test]
fn a_threads_execve_supersedes_the_leader() {
    let lines = [
        r"^\[pid +\d+\] pause\( <unfinished \.\.\.>$",
        r#"^\[pid +\d+\] execve\("./subject", .* <unfinished \.\.\.>$"#,
        r"^\[pid +\d+\] <\.\.\. pause resumed>\) += \?$",
        r"^\+\+\+ superseded by execve in pid \d+ \+\+\+$",
        r"^<\.\.\. execve resumed>\) += 0$",
    ];
    both_show("-f -e execve,pause ./subject thread_exec", &lines);
    both_show(
        "-f -e execve ./subject thread_exec",
        &[r" <pid changed to \d+ \.\.\.>$", lines[3], lines[4]],
    );
    both_give("-f -e none --quiet=superseded,attach ./subject thread_exec", &[EXIT]);
}

#[test]
fn stops_and_restarts_show() {
    both_show(
        "-e poll,restart_syscall ./subject restart",
        &[
            r"^poll\(NULL, 0, 1000000\) += \? ERESTART_RESTARTBLOCK \(Interrupted by signal\)$",
            r"^--- SIGSTOP \{",
            "^--- stopped by SIGSTOP ---$",
            r"^--- SIGCONT \{",
            r"^restart_syscall\(<\.\.\. resuming interrupted poll \.\.\.>\) = \?$",
            r"^\+\+\+ killed by SIGKILL \+\+\+$",
        ],
    );
}

#[test]
fn a_change_of_abi_is_announced() {
    let int80 = program("int80");
    let to = |bits| format!(r"^\[ Process PID=\d+ runs in {bits} bit mode\. \]$");
    both_show(&format!("-e getpid {int80}"), &[&to(32), "^getpid", &to(64), "^getpid"]);
    for trace in both_show(&format!("-q -e getpid@32 {int80}"), &["^getpid"]) {
        assert_eq!((trace.matches("getpid").count(), trace.contains("runs in")), (1, false));
    }
}

#[test]
fn ids_show_with_names_and_translations() {
    both_show("--always-show-pid -e dup2 ./subject files", &[r"^(\d{5,}|[\d ]{5}) dup2"]);
    for option in ["-Y", "--decode-pids=comm"] {
        both_show(
            &format!("-f {option} -e getpid ./subject child"),
            &[r"^\[pid +\d+<subject>\] getpid\(\) += \d+<subject>$"],
        );
    }
    for option in ["--decode-pids=pidns", "--pidns-translation"] {
        let traces =
            both_show(&format!("-qqf {option} -e getpid ./subject pid_namespace"), &["getpid"]);
        for trace in traces {
            let id = trace[5..].split(']').next().unwrap().trim();
            assert!(trace.contains(&format!("= 1 /* {id} in strace's PID NS */")), "{trace}");
        }
    }
}

#[test]
fn entered_namespaces_follow_the_result() {
    let command = "unshare -ui readlink /proc/self/ns/ipc /proc/self/ns/uts";
    for tracer in Tracer::both() {
        let ran = tracer.run(&format!("-e namespace=new -e unshare {command}")).with_status(0);
        let entered = ran.stdout.split_whitespace().collect::<Vec<_>>().join(", ");
        assert!(entered.starts_with("ipc:["), "{entered}");
        assert!(ran.stderr.contains(&format!("= 0 ({entered})\n")), "{}", ran.stderr);
    }
    let refused = Tracer::sysbeam().run("--backend=bpf -e namespace=new true").with_status(1);
    assert!(refused.stderr.contains("leave out --backend bpf"), "{}", refused.stderr);
}

#[test]
fn colours_change_nothing_else() {
    let codes = regex_lite::Regex::new("\x1b\\[[0-9;]*m").unwrap();
    for tracer in Tracer::both() {
        let calls = "-y -e write,access,dup2,openat ./subject files";
        let (colored, plain) = (
            tracer.trace(&format!("--color=always {calls}")),
            tracer.trace(&format!("--color never {calls}")),
        );
        assert!(
            ["[33maccess", "[34mR_OK", "[31mENOENT"].iter().all(|part| colored.contains(part)),
            "{colored}"
        );
        assert_eq!(codes.replace_all(&colored, ""), plain);
        let themed = tracer
            .command("--color=always -e dup2 ./subject files")
            .env("STRACE_COLORS", "syscall=1;36")
            .run();
        assert!(themed.stderr.contains("[1;36mdup2"), "{themed:?}");
    }
}

#[test]
fn json_takes_the_same_filters() {
    let tracer = Tracer::sysbeam();
    for format in ["--json", "--format json"] {
        let trace = Trace::parse(&tracer.trace(&format!(
            "{format} -qq -s2 -P /nowhere --trace-fds=3 -e write ./subject files"
        )));
        assert_eq!((trace.calls("write").len(), trace.of_type("exit").len()), (2, 0));
        assert_eq!(trace.calls("write")[0]["args"]["buf"]["text"], "a ");
    }
    assert_exactly(
        &tracer,
        &tracer.trace("-m 1M --spool-size 64M --spool-dir . -e none ./subject files"),
        &[EXIT],
    );
}
