//! Exit statuses, messages for what is wrong, and what the command inherits.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Guest, Run, SYSBEAM, assert_lines, command, program, sysbeam};

/// Asserts the status and the message, and that the command has not run.
#[track_caller]
fn assert_refused(mut tracer: std::process::Command, status: i32, message: &str) {
    let ran = tracer.args(["echo", "has run"]).run().with_status(status);
    assert!(ran.stderr.contains(message) && ran.stdout.is_empty(), "{ran:?}");
}

#[test]
fn what_is_wrong_is_said_with_its_remedy_before_the_command_starts() {
    let refusals: &[(&[&str], i32, &str)] = &[
        (&["-e", "opnat"], 2, "no system call is named 'opnat'; did you mean 'openat'?"),
        (&["-e", "%fiel"], 2, "did you mean '%file'?"),
        (&["-p", "2147483000"], 1, "there is no process 2147483000; `ps -eT`"),
        (&["-t", "2147483000"], 1, "there is no thread 2147483000"),
        (&["-p", ""], 2, "no such process is running"),
        (&["-p", "nginx"], 2, "pidof nginx"),
        (&["-u", "nobody-at-all"], 1, "there is no user 'nobody-at-all'; give a name"),
        (&["--run-as", "nobody-at-all"], 1, "there is no user"),
        (&["-G", "nowhere"], 1, "there is no cgroup 'nowhere'"),
        (&["-C", "4000"], 1, "there is no CPU 4000 online; choose among 0"),
        (&["-C", "x"], 2, "such as 0,2-3"),
        (&["-p", "2147483000", "-a"], 2, "-p or -t and -a each choose"),
        (&["-p", "2147483000", "-u", "0"], 2, "conflict"),
        (&["-u", "2147483000", "-C", "0"], 2, "conflict"),
        (&["-u", "2147483000", "--no-inherit"], 2, "--no-inherit needs"),
        (&["-m", "0"], 2, "at most 1G"),
        (
            &["-o", "/nonexistent/trace"],
            1,
            "cannot write the trace to /nonexistent/trace: No such file",
        ),
        (&["--json", "--wall-clock"], 2, "only changes text"),
        (&["-s", "256"], 2, "--string-limit 256"),
        (&["-tt"], 2, "--wall-clock"),
        (&["-e", "trace=openat"], 2, "-e openat"),
        (&["--no-such-option"], 2, "--no-such-option"),
    ];
    for (arguments, status, message) in refusals {
        assert_refused(sysbeam(arguments), *status, message);
    }
}

#[test]
fn the_commands_own_options_are_no_habit() {
    assert_eq!(
        sysbeam(&["-o", "/dev/null", "echo", "-s", "256", "-tt"]).succeed().stdout,
        "-s 256 -tt\n"
    );
}

#[test]
fn missing_privilege_and_btf_are_named() {
    let copy = Guest::new();
    fs::set_permissions(copy.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let binary = copy.path().join("sysbeam").display().to_string();
    let hide_btf = r#"mount -t tmpfs none /sys/kernel/btf; exec "$@""#;
    let settings: [(&[&str], &str); 2] = [
        (&["setpriv", "--reuid=65534", &binary], "run sysbeam with sudo"),
        (&["unshare", "-m", "sh", "-c", hide_btf, "sh", SYSBEAM], "CONFIG_DEBUG_INFO_BTF=y"),
    ];
    for (wrapper, remedy) in settings {
        assert_refused(command("env", &[wrapper, &["--backend", "bpf"]].concat()), 1, remedy);
        let doctor = command("env", wrapper).arg("doctor").run().with_status(1);
        assert_lines(&doctor.stdout, &[&format!("^MISSING .*{remedy}")]);
    }
    assert_lines(
        &sysbeam(&["doctor"]).succeed().stdout,
        &["^ok +kernel +Linux", "^ok +BPF programs"],
    );
}

#[test]
fn the_exit_status_is_the_commands() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text, mode) in
        [("plain", "", 0o644), ("bare", "exit 5", 0o755), ("orphan", "#!/nonexistent", 0o755)]
    {
        command("sh", &["-c", &format!("echo '{text}' >{name}; chmod {mode:o} {name}")])
            .current_dir(&folder)
            .succeed();
    }
    let statuses: [(&[&str], i32); 8] = [
        (&["sh", "-c", "exit 42"], 42),
        (&["sh", "-c", "kill -TERM $$"], 143),
        (&["no-such-command"], 127),
        (&["./no-such-command"], 127),
        (&["./plain"], 126),
        (&["/"], 126),
        (&["./orphan"], 126),
        (&["./bare"], 5),
    ];
    for (words, status) in statuses {
        sysbeam(words).current_dir(&folder).run().with_status(status);
    }
}

#[test]
fn the_command_inherits_what_it_would_untraced() {
    let report =
        "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; nice; ulimit -a; env";
    for prelude in ["", "trap '' PIPE HUP CHLD INT; exec 0<&- 9</dev/null;"] {
        let run = |tracer: &str| {
            command("bash", &["-c", &format!("{prelude} exec env {tracer} bash -c \"$0\""), report])
                .succeed()
        };
        assert_eq!(run(&format!("{SYSBEAM} -o /dev/null")).stdout, run("").stdout);
    }
    assert_eq!(
        sysbeam(&["-o", "/dev/null", &program("sigpipe")]).run().stdout,
        command(program("sigpipe"), &[]).run().stdout
    );
}

#[test]
fn alone_it_prints_help_and_called_trace_it_traces() {
    assert!(sysbeam(&[]).succeed().stdout.contains("Examples:"));
    assert!(sysbeam(&["--version"]).succeed().stdout.starts_with("sysbeam "));
    let folder = tempfile::tempdir().unwrap();
    symlink(SYSBEAM, folder.path().join("trace")).unwrap();
    assert!(
        command(folder.path().join("trace"), &["true"])
            .env("PATH", "/usr/bin")
            .succeed()
            .stderr
            .contains("exit_group() = ?")
    );
}

#[test]
fn a_common_option_works_in_every_command() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| sysbeam(&Vec::from_iter(line.split(' '))).current_dir(&folder).run();
    // No call takes an hour, and the sleep takes 50 ms at least.
    for (least, count) in [("1h", 0), ("40ms", 1)] {
        let options = format!("--duration {least} -e clock_nanosleep");
        run(&format!("trace record {options} -o some sleep 0.05")).with_status(0);
        run("trace record -o all sleep 0.05").with_status(0);
        for line in [
            format!("trace {options} sleep 0.05"),
            format!("strace {options} sleep 0.05"),
            format!("strace {options} --backend ptrace sleep 0.05"),
            format!("strace {options} --input all"),
            "trace -i some".into(),
        ] {
            let shown = run(&line).with_status(0).stderr;
            assert_eq!(shown.matches("clock_nanosleep(").count(), count, "{line}: {shown}");
        }
    }
    let refused = run("trace record --duration 1 --backend ptrace true").with_status(2);
    assert_lines(&refused.stderr, &["needs BPF"]);
}
