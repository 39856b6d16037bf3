//! Programs of kinds that have tripped other tracers. Each one's comment says what a correct
//! trace shows, and it must on every kernel.

use std::fs;

use crate::support::{Guest, NOBODY, Run, assert_lines, command, compile, has_line, program};

struct Case {
    /// Shell words for `sysbeam`; `./NAME` is a program in `tests/programs`.
    arguments: &'static str,
    status: i32,
    /// Patterns for the trace, and then for what the program prints.
    lines: &'static [&'static str],
    never: &'static [&'static str],
    /// Another case gives the kernel the same work, so a guest could show nothing new.
    repeats_another: bool,
}

const fn case(arguments: &'static str, lines: &'static [&'static str]) -> Case {
    Case { arguments, status: 0, lines, never: &[], repeats_another: false }
}

const fn repeated(arguments: &'static str, lines: &'static [&'static str]) -> Case {
    Case { repeats_another: true, ..case(arguments, lines) }
}

const CASES: &[Case] = &[
    case(
        "trace ./blocked",
        &[
            r"poll\(timeout_msecs: 1000\) \.\.\.$",
            r"\(\d{4,}\.\d+ ms\).*continued.* = 0 \(Timeout\)$",
        ],
    ),
    Case {
        arguments: "trace --duration 50 ./late_read",
        status: 137,
        lines: &[
            r"pselect6\(n: 4, inp: \[3<pipe:.*tv_nsec: 250000000\}",
            r"read\(fd: 3<pipe:",
            r"clock_nanosleep\(rqtp: \{tv_sec: 500,",
        ],
        never: &["read.*/dev/null"],
        repeats_another: false,
    },
    // Apart, since on a slow machine the kill comes first and that call has only one line.
    Case {
        status: 137,
        ..repeated("trace --duration 50 ./late_read", &[r"clock_nanosleep\(.* = \?$"])
    },
    repeated("strace ./blocked", &[r"^poll\(NULL, 0, 1000\) += 0 \(Timeout\)$"]),
    case("trace -s --summary-mode total -e getppid ./burst", &[r"^ +getppid +100000 +0 "]),
    repeated("strace -f -c -e getppid ./burst", &[r" 100000 +getppid$"]),
    case(
        "strace ./cold_exec",
        &[r#"^execve\("/bin/true", \["/bin/true", "cold-arg-marker"\], .*\) = 0$"#],
    ),
    repeated(
        "trace ./cold_exec",
        &[r#"execve\(filename: "/bin/true", argv: \["/bin/true", "cold-arg-marker"\].* = 0$"#],
    ),
    case(
        "strace ./cold_argv",
        &[r#"^execve\("/bin/true", \["/bin/true", "cold-list-marker"\], .*\) = 0$"#],
    ),
    case(
        "strace ./cold_path",
        &[r#"^openat\(AT_FDCWD, "cold-path-marker", O_RDONLY\) = -1 ENOENT"#],
    ),
    Case {
        status: 42,
        ..case(
            "strace -f ./exit_status",
            &[
                r"pause.*\) += \?$",
                r"\+ killed by SIGKILL \+",
                r"\+ exited with 3 \+",
                r"\+ exited with 42 \+",
            ],
        )
    },
    case(
        "strace -y ./fd_reuse",
        &[
            r"^lseek\(50</dev/null>, 1,",
            r"^lseek\(50</dev/zero>, 2,",
            r"^lseek\(50, 3,.*EBADF",
            r"^lseek\(50</dev/full>, 4,",
            r"^lseek\(50, 5,.*EBADF",
        ],
    ),
    Case {
        never: &[r"^writev", r"^exit\("],
        ..case("strace ./int80", &[r"^getpid\(\) += \d+", r"^umask\(027\)", r"^getppid\(\)"])
    },
    case(
        "strace ./long_args",
        &[
            r#"^access\("p{63}/.*PATHEND", F_OK\)"#,
            r#"^execve\("/bin/true", \["a0", "", "b{32}"\.\.\., .*"a31", \.\.\.\]"#,
        ],
    ),
    case(
        "strace -v -s 20000 ./long_args",
        &[r#"^execve\("/bin/true", \["a0", "", "b+ARGEND", "a3", .*"a299"\], \["#],
    ),
    case("strace ./memfd_exec", &[r#"^execveat\(\d+, "", \["copy", "second"\], .*\) = 0$"#]),
    case(
        "strace ./new_syscalls",
        &[
            r#"^fchmodat2\(AT_FDCWD, "new-call-marker", 0600, AT_SYMLINK_NOFOLLOW\)"#,
            r"^mseal\(0x1, 0, 0\)",
            r"^syscall_0x3e8\(0x1, 0x2, 0x3, 0x4, 0x5, 0x6\) = -1 ENOSYS",
            r"^syscall_0xf+\(0x1, 0x2, 0x3, 0x4, 0x5, 0x6\) = -1 ENOSYS",
            r"^pipe2\(0x\w+, O_CLOEXEC\|0x40000000\) = -1 EINVAL",
        ],
    ),
    repeated(
        "trace ./new_syscalls",
        &[r"syscall_1000\(arg0: 0x1, .*arg5: 0x6\) = -1 ENOSYS", r"syscall_-1\(.* = -1 ENOSYS"],
    ),
    Case {
        never: &["\x1b", r"^[^ ]"],
        ..case(
            "trace ./odd_bytes",
            &[
                r#": n\\377\\n\) x/\d+ access\(filename: "bad\\377\\376\\n\\"\\33\[0m"\)"#,
                r#""a\\0b\\0c""#,
            ],
        )
    },
    repeated(
        "trace --json ./odd_bytes",
        &[r#""comm":\{"base64":"bv8KKSB4"\}.*"filename":"café""#, r#""buf":"a\\u0000b\\u0000c""#],
    ),
    case("trace -e getppid ./own_seccomp", &["^child errno 0, strict errno 0$"]),
    Case {
        never: &["SIGURG", "SIGWINCH", "SIGSTOP"],
        ..case(
            "trace --lossless -m 64K -e write ./pending_sigcont one 1000",
            &["--- SIGCONT ", "^handled 1, others 0$"],
        )
    },
    Case {
        never: &[r"pid_ns/[12] "],
        ..case(
            "trace ./pid_ns",
            &[r"getpid\(\)\)? = 1$", r"getpid\(\)\)? = 2$", r"pidns-inner-marker"],
        )
    },
    case(
        "strace -f ./restart",
        &[
            r"read.* = \? ERESTARTSYS",
            r"--- SIGUSR1 \{si_signo=SIGUSR1, si_code=SI_USER",
            r#""x", 1\) += 1$"#,
            r"poll.* = \? ERESTART_RESTARTBLOCK",
            r"--- stopped by SIGSTOP ---",
            r"restart_syscall\(<\.\.\. resuming interrupted poll \.\.\.>",
        ],
    ),
    case("strace ./seccomp_errno", &[r#"^chdir\("seccomp-marker"\) += -1 EPERM"#]),
    case("trace -e chdir ./seccomp_errno", &[r#"chdir\(filename: "seccomp-marker"\) = -1 EPERM"#]),
    case("strace -f -e none ./sender_ids", SENDER_IDS),
    Case {
        status: 128 + 13,
        ..case(
            "trace ./sigpipe",
            &[
                r"write.* = -1 EPIPE",
                r"--- SIGPIPE ",
                r"killed by SIGPIPE",
                r"^SIGPIPE default, extra fds",
            ],
        )
    },
    Case {
        never: &["stopped by SIGTT"],
        ..case(
            "strace -f -e none ./terminal_stops",
            &["--- SIGTTIN ", "--- SIGTTOU ", "--- SIGTSTP ", "--- stopped by SIGTSTP ---"],
        )
    },
    Case {
        never: &["SIGKILL"],
        ..case(
            "strace -f ./thread_exec",
            &[r"pause.*\) += \?$", r"execve resumed>\) += 0$", r"exit_group\(0\)"],
        )
    },
    repeated(
        "trace ./thread_exec",
        &[
            r#"execve\(filename: "/bin/true", argv: \["true", "from-thread"\]"#,
            r"true/\d+ .*execve.* = 0$",
        ],
    ),
    case(
        "strace ./uring_open",
        &[r"^io_uring_enter\(\d+, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0\) = 1$"],
    ),
    case("trace ./uses_ptrace", &[r"ptrace\(.* = 0$", r"^ptrace ok$"]),
    case("strace -y -s 1048576 ./edges", EDGES),
    case("strace -y -s 1048576 ./edges32/edges", EDGES),
    case(
        "trace -e access sh -c '(while grep -qs ^State:.[^Z] /proc/$$/status; do sleep 0.05; done
            exec ./cold_path; :) & ./odd_bytes; :'",
        &[r"exited with 0", r"cold_path/\d+ \+\+\+ exited with 0"],
    ),
];

const SENDER_IDS: &[&str] = &[
    r"SIGUSR1, si_code=SI_USER, si_pid=0, si_uid=65534\}",
    r"SIGUSR2, si_code=SI_USER, si_pid=0, si_uid=65534\}",
    r"SIGUSR1, si_code=SI_USER, si_pid=0, si_uid=1234\}",
    r"SIGUSR2, si_code=SI_USER, si_pid=0, si_uid=1234\}",
    r"SIGUSR1, si_code=SI_USER, si_pid=2, si_uid=1234\}",
    r"SIGUSR2, si_code=SI_USER, si_pid=2, si_uid=1234\}",
    r"SIGUSR1, si_code=SI_TKILL, si_pid=2, si_uid=1234\}",
    r"SIGUSR2, si_code=SI_TKILL, si_pid=2, si_uid=1234\}",
    r"SIGUSR1, si_code=SI_QUEUE, si_pid=2, si_uid=1234, si_int=7",
    r"SIGUSR2, si_code=SI_QUEUE, si_pid=2, si_uid=1234, si_int=7",
    r"SIGCHLD, si_code=CLD_EXITED, si_pid=2, si_uid=1234,",
    r"SIGPIPE, si_code=SI_USER, si_pid=1, si_uid=1234\}",
    r"SIGTERM, si_code=SI_USER, si_pid=1, si_uid=1234\}",
    "^pid 0 uid 65534$",
    "^pid 0 uid 1234$",
    "^pid 2 uid 1234$",
    "^pid 2 uid 1234$",
    "^pid 2 uid 1234$",
];

const EDGES: &[&str] = &[
    r#"^access\("ends-at-edge", F_OK\)"#,
    r#"^access\("crosses-pages", F_OK\)"#,
    r#"^access\("nul", F_OK\)"#,
    r#"^access\(0x[0-9a-f]+ff9, F_OK\) += -1 EFAULT"#,
    r#"^write\(3</dev/null>, "junk", 4\) += 4$"#,
    r#"^openat\(AT_FDCWD</.*>, "junk", O_RDONLY\|O_CLOEXEC\) = -1 ENOENT"#,
    r"^sched_setaffinity\(0, 128, \[1\]\) += 0$",
    r"^sched_setaffinity\(0, 128, \[0\]\) += 0$",
    r#"^write\(3</dev/null>, "m+END", 1048576\) = 1048576$"#,
];

/// Attaches to a hung process, once its three threads sleep. The alarm would end it too soon on a slow machine.
const ATTACH: &str = r#"
(trap '' ALRM; exec $AS ./deadlocked) & hung=$!
until [ "$(cat /proc/$hung/task/*/stat | grep -c ') S')" = 3 ]; do sleep 0.1; done
$AS ./sysbeam trace $SOURCE -o attach.txt -p $hung & tracer=$!
until [ "$(grep -cs '\.\.\.$' attach.txt)" = 3 ]; do kill -0 $tracer; sleep 0.1; done
kill -KILL $hung; wait $tracer
"#;

/// Attaches to a process that a signal has stopped in its sleep, and has that go on.
const STOPPED: &str = r#"
for also in '' --lossless; do
    $AS sleep 1000 & stopped=$!
    until grep -q '(sleep) S' /proc/$stopped/stat && grep -q sleep /proc/$stopped/wchan; do sleep 0.05; done
    kill -STOP $stopped
    until grep -q ') T' /proc/$stopped/stat; do sleep 0.05; done
    $AS ./sysbeam strace $SOURCE $also -o stopped$also.txt -p $stopped & tracer=$!
    until [ -s stopped$also.txt ]; do kill -0 $tracer; sleep 0.05; done
    grep -q ') [Tt]' /proc/$stopped/stat
    kill -CONT $stopped
    until grep -q restart_syscall stopped$also.txt; do kill -0 $tracer; sleep 0.05; done
    kill -KILL $stopped; wait $tracer
done
"#;

/// A guest's folder with every program, and a script for each of the chosen cases.
fn prepare(is_chosen: fn(&Case) -> bool) -> (Guest, Vec<String>) {
    let guest = Guest::open_to_all();
    let mut scripts = Vec::new();
    for (index, case) in CASES.iter().enumerate().filter(|(_, case)| is_chosen(case)) {
        let names = case
            .arguments
            .split("./")
            .skip(1)
            .filter_map(|rest| rest.split([' ', '\'', ';']).next());
        names.filter(|name| !name.contains('/')).for_each(|name| _ = guest.add(program(name)));
        let (subcommand, rest) = case.arguments.split_once(' ').unwrap();
        scripts.push(format!(
            "s=0; $AS ./sysbeam {subcommand} $SOURCE -o {index}.txt {rest} >{index}.out || s=$?; echo $s >{index}.status\n"
        ));
    }
    fs::create_dir(guest.path().join("edges32")).unwrap();
    command("cp", &[&compile("programs/edges.c", &["-m32"]), "edges32"])
        .current_dir(guest.path())
        .succeed();
    guest.add(program("deadlocked"));
    // Last of all, sysbeam itself inside a PID namespace.
    let inside =
        "unshare -pf --mount-proc $AS ./sysbeam $SOURCE -o inside.txt sh -c '/bin/true; :'";
    scripts.extend([ATTACH, STOPPED, inside].map(String::from));
    (guest, scripts)
}

fn check(guest: &Guest, is_chosen: fn(&Case) -> bool) {
    for (index, case) in CASES.iter().enumerate().filter(|(_, case)| is_chosen(case)) {
        eprintln!("sysbeam {}", case.arguments);
        let trace = guest.read(&format!("{index}.txt"));
        assert_lines(&(trace.clone() + &guest.read(&format!("{index}.out"))), case.lines);
        assert_eq!(guest.read(&format!("{index}.status")).trim(), case.status.to_string());
        case.never
            .iter()
            .for_each(|pattern| assert!(!has_line(&trace, pattern), "{pattern} is in:\n{trace}"));
    }
    let waiting = guest.read("attach.txt");
    assert_lines(&waiting, &[r"futex\(.* \.\.\.$", r"futex\(.* \.\.\.$", r"killed by SIGKILL"]);
    assert_lines(&waiting, &[r"read\(fd: \d+<pipe:\[\d+\]>, buf: 0x\w+, count: 1\) \.\.\.$"]);
    for stopped in ["stopped.txt", "stopped--lossless.txt"].map(|name| guest.read(name)) {
        let lines = ["^--- stopped by SIGSTOP ---$", "^--- SIGCONT ", "^restart_syscall", "killed"];
        assert_lines(&stopped, &lines);
        assert_eq!(stopped.lines().count(), lines.len(), "{stopped}");
    }
    assert_lines(
        &guest.read("inside.txt"),
        &[r" sh/\d .*execve", r" true/\d \+\+\+ exited with 0", r" sh/\d \+\+\+ exited"],
    );
}

#[test]
fn on_this_kernel() {
    let (folder, scripts) = prepare(|_| true);
    for script in scripts {
        command("bash", &["-ec", &script]).current_dir(folder.path()).succeed();
    }
    check(&folder, |_| true);
}

#[test]
fn with_ptrace_as_an_ordinary_user() {
    let (folder, scripts) = prepare(|_| true);
    for script in scripts {
        let mut shell = command("bash", &["-ec", &script]);
        shell
            .env("AS", NOBODY.join(" "))
            .env("SOURCE", "--backend=ptrace")
            .current_dir(folder.path())
            .succeed();
    }
    check(&folder, |case| !case.arguments.contains("uses_ptrace"));
}

fn in_guest(kernel: &str) {
    let (guest, scripts) = prepare(|case| !case.repeats_another);
    guest.run(kernel, &scripts.concat());
    check(&guest, |case| !case.repeats_another);
}

#[test]
fn on_linux_6_1() {
    in_guest("6.1");
}

#[test]
fn on_linux_6_12() {
    in_guest("6.12");
}

#[test]
fn on_linux_7_3() {
    in_guest("7.3");
}

/// An emulated guest would take minutes to write so many lines.
#[test]
fn every_call_of_a_burst_is_shown() {
    let trace = crate::support::Trace::of(&["-e", "getppid", &program("burst")]);
    assert_eq!((trace.calls("getppid").len(), &trace.end()["lost"]), (100_000, &0.into()));
}
