//! Tracing without root, the ptrace source, and tampering.

use std::fs;

use nix::sys::signal::Signal;

use crate::support::{
    Guest, NOBODY, Run, Running, Trace, assert_lines, command, has_line, program, strace7, sysbeam,
    wait_until,
};

fn status_of(pid: &str, field: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix(field)).unwrap_or("").trim().to_owned()
}

#[test]
fn an_ordinary_user_gets_ptrace_and_one_line_about_it() {
    let folder = Guest::open_to_all();
    let ran = command("env", &NOBODY)
        .args(["./sysbeam", "-e", "openat", "cat", "/etc/hosts"])
        .current_dir(folder.path())
        .succeed();
    let told: Vec<&str> = ran.stderr.lines().filter(|line| line.starts_with("sysbeam:")).collect();
    assert!(told.len() == 1 && told[0].contains("slower") && told[0].contains("sudo"), "{told:?}");
    assert_lines(&ran.stderr, &[r#"cat/\d+ openat\(dfd: CWD, filename: "/etc/hosts"\) = 3$"#]);
}

#[test]
fn a_container_or_a_kernel_without_btf_gets_ptrace() {
    let hide_btf = r#"mount -t tmpfs none /sys/kernel/btf; exec "$@""#;
    for wrapper in [&["-Urpf", "--mount-proc"][..], &["-m", "sh", "-c", hide_btf, "sh"]] {
        let ran = command("unshare", wrapper).args([crate::support::SYSBEAM, "true"]).succeed();
        assert_lines(&ran.stderr, &["^sysbeam: .*ptrace", r"exit_group\(\) = \?"]);
    }
}

#[test]
fn what_needs_bpf_says_so() {
    for arguments in [&["-u", "2147483000"][..], &["-e", "sched:sched_switch"], &["-F", "all"]] {
        let ran = sysbeam(&["--backend", "ptrace"])
            .args(arguments)
            .args(["echo", "has run"])
            .run()
            .with_status(2);
        assert!(ran.stderr.contains("BPF") && ran.stdout.is_empty(), "{ran:?}");
    }
}

#[test]
fn an_ordinary_user_is_told_that_a_tracepoint_needs_bpf() {
    let folder = Guest::open_to_all();
    let arguments = ["./sysbeam", "-e", "sched:sched_switch", "true"];
    let ran = command("env", &NOBODY).args(arguments).current_dir(folder.path()).run();
    assert_lines(&ran.with_status(1).stderr, &["needs BPF, but .*sudo"]);
}

#[test]
fn both_sources_give_the_same_calls() {
    let (folder, selection) =
        (tempfile::tempdir().unwrap(), "-eexecve,lseek,openat,rename,pipe2,write");
    let tracer = |backend| sysbeam(&["--backend", backend, "--json", selection]);
    let run = crate::support::trace_together(
        tracer("ptrace").args(["-o", "trace"]).current_dir(&folder),
        &mut tracer("bpf"),
        &program("descriptors"),
    );
    let calls = |text: &str| {
        let trace = Trace::parse(text);
        let calls = trace.of_type("syscall").into_iter();
        let fields = |call: &serde_json::Value| {
            ["comm", "name", "args", "ret", "errno", "fds"]
                .map(|field| call[field].to_string())
                .join(" ")
        };
        let is_shells =
            |call: &&serde_json::Value| call["args"]["filename"] != program("descriptors");
        calls.skip_while(is_shells).map(fields).collect::<Vec<_>>().join("\n")
    };
    let by_ptrace = calls(&fs::read_to_string(folder.path().join("trace")).unwrap());
    let by_bpf = calls(&run.joiner_said);
    assert!(by_bpf.contains("rename"), "{by_bpf}");
    by_ptrace.lines().zip(by_bpf.lines()).for_each(|(ptrace, bpf)| assert_eq!(ptrace, bpf));
    assert_eq!(by_ptrace.lines().count(), by_bpf.lines().count());
}

#[test]
fn filters_summaries_and_recording_work_on_ptrace() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| {
        sysbeam(&["trace"]).args(arguments).current_dir(&folder).succeed().stderr
    };
    let failed = run(&["--backend", "ptrace", "--failure", &program("cold_path")]);
    assert!(failed.contains("cold-path-marker") && !failed.contains("memfd_create"), "{failed}");
    let counted = run(&[
        "--backend",
        "ptrace",
        "-s",
        "--summary-mode",
        "total",
        &program("writers"),
        "2",
        "500",
    ]);
    assert_lines(&counted, &[r"^ +write +1000 +0 "]);
    run(&["record", "--backend", "ptrace", &program("cold_path")]);
    assert!(run(&["-i", "perf.data"]).contains("cold-path-marker"));
}

#[test]
fn a_seccomp_filter_is_used_only_on_demand_and_where_that_is_safe() {
    let mode = |options: &[&str]| {
        sysbeam(&["--backend", "ptrace"])
            .args(options)
            .args(["grep", "^Seccomp:", "/proc/self/status"])
            .succeed()
    };
    let filtered = mode(&["--seccomp-bpf", "-e", "openat"]);
    assert_eq!(filtered.stdout, "Seccomp:\t2\n");
    assert_lines(&filtered.stderr, &[r#"openat\(.*"/proc/self/status".* = 3$"#]);
    assert_eq!(mode(&["-e", "openat"]).stdout, "Seccomp:\t0\n");
    assert_eq!(mode(&["--seccomp-bpf"]).stdout, "Seccomp:\t0\n");
    let unsafe_here = mode(&["--seccomp-bpf", "-e", "openat", "--no-inherit"]);
    assert_eq!(unsafe_here.stdout, "Seccomp:\t0\n");
    assert_eq!(unsafe_here.stderr.matches("--seccomp-bpf has no effect unless all").count(), 1);
}

#[test]
fn no_process_is_left_to_an_init_that_reaps_none() {
    let init = r#"import os, shlex, subprocess, sys
for words in sys.argv[2:]:
    keyboard, terminal = os.openpty()
    os.write(keyboard, b'q')
    idle = subprocess.Popen(['sleep', '1000'])
    words = shlex.split(words.replace('IDLE', str(idle.pid)))
    status = subprocess.run([sys.argv[1], *words], stdin=terminal, stdout=terminal).returncode
    idle.kill(), idle.wait()
    print(status, [open(f'/proc/{id}/comm').read() for id in os.listdir('/proc') if id.isdigit() and id != '1'])"#;
    let traces = [
        "--backend ptrace true",
        "--backend ptrace --seccomp-bpf -e openat true",
        "--backend ptrace -p IDLE true",
        "--lossless true",
        "--lossless -p IDLE true",
        "strace --kill-on-exit true",
        "strace --kill-on-exit --backend ptrace true",
        "top sleep 1000",
    ];
    let mut python = command("unshare", &["-pf", "--mount-proc", "/usr/bin/python3", "-c", init]);
    let ran = python.arg(crate::support::SYSBEAM).args(traces).succeed();
    assert_eq!(ran.stdout, "0 []\n".repeat(traces.len()), "{}", ran.stderr);
}

/// Starts a traced shell that says its pid, and goes on once the file `go` exists.
fn waiting_shell(options: &[&str], folder: &tempfile::TempDir) -> (Running, String) {
    let script = "echo $$; until [ -e go ]; do sleep 0.05; done; cat go";
    let mut tracer =
        sysbeam(options).args(["-o", "/dev/null", "sh", "-c", script]).current_dir(folder).start();
    tracer.wait_for("\n");
    let pid = tracer.stdout().trim().to_owned();
    (tracer, pid)
}

#[test]
fn the_command_runs_on_however_sysbeam_ends() {
    for options in [
        &["--backend", "ptrace"][..],
        &["--backend", "ptrace", "--seccomp-bpf", "-e", "openat"],
        &["--lossless"],
    ] {
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            let folder = tempfile::tempdir().unwrap();
            let (mut tracer, pid) = waiting_shell(options, &folder);
            let keeper = status_of(&pid, "TracerPid:");
            tracer.signal(signal);
            tracer.finish();
            if !options.contains(&"-e") {
                wait_until("the detach", || status_of(&pid, "TracerPid:") == "0");
            }
            fs::write(folder.path().join("text"), "ran on").unwrap();
            fs::rename(folder.path().join("text"), folder.path().join("go")).unwrap();
            wait_until("the command", || tracer.stdout().ends_with("ran on"));
            wait_until("the keeper to go", || {
                !status_of(&keeper, "State:").starts_with(['R', 'S'])
            });
        }
    }
}

#[test]
fn a_trace_that_ends_since_the_keeper_was_killed_says_so() {
    let script = "kill -KILL $(awk '/^TracerPid/ { print $2 }' /proc/$$/status); echo ran on";
    let ran = sysbeam(&["--backend", "ptrace", "sh", "-c", script]).succeed();
    assert_lines(&(ran.stderr + &ran.stdout), &["^sysbeam: .*trace-keeper was killed", "^ran on$"]);
}

#[test]
fn stopping_and_continuing_work_as_they_do_untraced() {
    let script = "import os, signal, time
child = os.fork()
if child == 0:
    os.kill(os.getpid(), signal.SIGSTOP)
    time.sleep(1000)
print(os.WSTOPSIG(os.waitpid(child, os.WUNTRACED)[1]))
time.sleep(0.3)  # For a child that has wrongly been let go to reach its sleep.
print(open(f'/proc/{child}/wchan').read().count('sleep'))
os.kill(child, signal.SIGCONT)
print(os.WIFCONTINUED(os.waitpid(child, os.WCONTINUED)[1]))
os.kill(child, signal.SIGTERM)
print(os.waitpid(child, 0)[1])";
    for option in ["--backend=ptrace", "--lossless"] {
        let ran = sysbeam(&[option, "/usr/bin/python3", "-c", script]).succeed();
        assert_eq!(ran.stdout, "19\n0\nTrue\n15\n");
        assert_lines(
            &ran.stderr,
            &["--- SIGSTOP ", "--- stopped by SIGSTOP ---", "killed by SIGTERM"],
        );
    }
}

#[test]
fn each_stop_has_one_line_that_names_its_signal() {
    let script = "import os, signal, time
for stop in signal.SIGSTOP, signal.SIGTSTP:
    child = os.fork()
    if child == 0:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(os.getpid(), stop)
        os._exit(0)
    os.waitpid(child, os.WUNTRACED)
    time.sleep(0.1)
    os.kill(child, signal.SIGCONT)
    os.waitpid(child, 0)";
    for option in ["--backend=bpf", "--backend=ptrace", "--lossless"] {
        let ran = sysbeam(&[option, "-e", "kill", "/usr/bin/python3", "-c", script]).succeed();
        let stops = ran.stderr.lines().filter_map(|line| Some(line.split_once("stopped by ")?.1));
        assert_eq!(stops.collect::<Vec<_>>(), ["SIGSTOP ---", "SIGTSTP ---"], "{option}");
    }
}

#[test]
fn ptrace_attaches_to_every_thread_and_lets_go() {
    let mut process = command(program("ticker"), &[]).start();
    process.wait_for("ready");
    let pid = process.pid().to_string();
    let mut tracer = sysbeam(&["--backend", "ptrace", "-p", &pid]).start();
    ["tick-thread", "tick-main", "tick-child"].into_iter().for_each(|path| tracer.wait_for(path));
    for option in ["--backend=ptrace", "--lossless"] {
        assert!(
            sysbeam(&[option, "-p", &pid])
                .run()
                .with_status(1)
                .stderr
                .contains("is being debugged by process")
        );
    }
    tracer.signal(Signal::SIGINT);
    tracer.finish().with_status(0);
    wait_until("the detach", || status_of(&pid, "TracerPid:") == "0");
    assert!(process.is_running());
}

#[test]
fn tampering_gives_straces_lines_and_effects() {
    let script = "cd /; cd /; cd /; cd /; echo hello";
    let tamperings: &[(&[&str], &str, &str)] = &[
        (
            &["-e", "inject=chdir:error=ENOSPC:when=2+2"],
            r"chdir.* = -1 ENOSPC .* \(INJECTED\)$",
            "hello\n",
        ),
        (&["-e", "fault=chdir:when=3"], r"chdir.* = -1 ENOSYS .* \(INJECTED\)$", "hello\n"),
        (&["--inject=write:retval=6:syscall=getpid"], r"write.* = 6 \(INJECTED\)$", ""),
        (&["-e", "inject=chdir:signal=SIGUSR1:when=2"], r"killed by SIGUSR1", ""),
        (
            &["-e", "inject=chdir:delay_enter=1ms:delay_exit=1000"],
            r"chdir.* = 0 \(DELAYED\)$",
            "hello\n",
        ),
        (
            &["-e", "inject=write:poke_enter=@arg2=6a"],
            r"write.* = 6 \(INJECTED: args\)$",
            "jello\n",
        ),
        (
            &["-e", "inject=write:retval=6:poke_exit=@arg2=6a"],
            r"write.* = 6 \(INJECTED: args, retval\)$",
            "",
        ),
        (&["-P", "/nowhere", "-e", "inject=chdir,write:error=EIO"], r"exited with 0", "hello\n"),
    ];
    for (options, line, printed) in tamperings {
        let run = |mut tracer: std::process::Command| {
            let file = tempfile::NamedTempFile::new().unwrap();
            let ran = tracer
                .args(["-e", "chdir,write", "-o"])
                .arg(file.path())
                .args(*options)
                .args(["sh", "-c", script])
                .run();
            (fs::read_to_string(file).unwrap(), ran.stdout, ran.status)
        };
        let ours = run(sysbeam(&["strace"]));
        assert!(has_line(&ours.0, line) && ours.1 == *printed, "{options:?}: {ours:?}");
        strace7()
            .into_iter()
            .for_each(|strace| assert_eq!(ours, run(command(strace, &[])), "{options:?}"));
    }
    assert!(
        sysbeam(&["strace", "--backend", "bpf", "-e", "fault=read", "true"])
            .run()
            .stderr
            .contains("needs ptrace")
    );
}

#[test]
fn a_delay_holds_the_call() {
    let start = std::time::Instant::now();
    sysbeam(&[
        "strace",
        "-e",
        "inject=chdir:delay_enter=0.3s:delay_exit=300ms",
        "sh",
        "-c",
        "cd /",
    ])
    .succeed();
    assert!(start.elapsed().as_millis() >= 600);
}

#[test]
fn capabilities_give_bpf_and_stay_with_sysbeam() {
    let folder = Guest::open_to_all();
    let check = |wrapper: &[&str], options: &[&str]| {
        let mut tracer = command("env", &NOBODY);
        tracer.args(wrapper).args(["./sysbeam", "--backend", "bpf"]).args(options);
        let ran = tracer
            .args(["grep", "-E", "^Cap(Inh|Prm|Eff|Amb)", "/proc/self/status"])
            .current_dir(folder.path())
            .succeed();
        assert_eq!(ran.stdout.matches("\t0000000000000000").count(), 4, "{}", ran.stdout);
        assert_lines(&ran.stderr, &[r"read\(fd: 3</proc/\d+/status>"]);
    };
    check(&["--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"], &[]);
    command("setcap", &["cap_bpf,cap_perfmon=ep", "sysbeam"]).current_dir(folder.path()).succeed();
    check(&[], &[]);
    check(&[], &["--lossless"]);
}

#[test]
fn both_sources_show_what_special_descriptors_hold() {
    let script = "import os; [os.get_inheritable(fd) for fd in (os.eventfd(3), os.pidfd_open(os.getpid()), os.openpty()[0])]";
    for backend in ["bpf", "ptrace"] {
        let ran = sysbeam(&[
            "strace",
            "--backend",
            backend,
            "-yy",
            "-e",
            "fcntl",
            "/usr/bin/python3",
            "-c",
            script,
        ])
        .succeed();
        assert_lines(
            &ran.stderr,
            &[
                r"<\{eventfd-count=0x3, eventfd-id=\d+",
                r"<pid:\d+>",
                r"ptmx<char 5:2 @/dev/pts/\d+>>",
            ],
        );
    }
}
