//! Targets, statuses and outputs.

use super::*;

#[test]
fn a_healthy_run_takes_a_line_and_a_bad_one_keeps_its_status() {
    let ran = sysbeam(&["explain", "cat", "/dev/null"]).succeed();
    assert_lines(&ran.stdout, &[r"^`cat /dev/null` exited with 0 after .* No fault was found.$"]);
    for backend in ["bpf", "ptrace"] {
        let ran = sysbeam(&["explain", "--backend", backend, "cat", "/no/such\x1b[2J"])
            .run()
            .with_status(1);
        assert_lines(
            &ran.stdout,
            &[r"^1. not found: cat/\d+ .* could not find /no/such\\x1b\[2J", r"^   \| .* openat\("],
        );
        assert!(!ran.stdout.contains('\x1b'));
    }
}

#[test]
fn a_target_without_a_timer_is_traced_for_a_second() {
    let idle = command("sleep", &["1000"]).start();
    let wchan = || std::fs::read_to_string(format!("/proc/{}/wchan", idle.pid())).unwrap();
    wait_until("the sleep", || wchan().contains("nanosleep"));
    let report = explained(&["-p", &idle.pid().to_string()]);
    assert_healthy(&report);
    assert!(report["duration_ns"].as_u64().unwrap() >= 1_000_000_000);
    assert_lines(
        report["summary"].as_str().unwrap(),
        &[r"^sleep/\d+ was traced", "has waited .* in clock_nanosleep"],
    );
}

#[test]
fn a_program_that_is_followed_by_its_path_has_its_failed_start_explained() {
    let folder = tempfile::tempdir().unwrap();
    let service = folder.path().join("service");
    command("cp", &["/bin/cat"]).arg(&service).succeed();
    let timer = "./service /dev/null; ./service /no/such; exit 0";
    let report =
        explained_in(folder.path(), &["--exe", service.to_str().unwrap(), "sh", "-c", timer]);
    assert_lines(
        &told(&report["findings"][0]),
        &["^not_found: service.* /no/such, and exited with 1"],
    );
}

#[test]
fn a_status_is_not_blamed_on_what_has_nothing_to_do_with_it() {
    let scripts = [
        // The words tell of something else.
        "test -e /no/such; echo 'bad input' >&2; exit 3",
        // It went on after the child's failure, and after its own.
        "ls /no/such 2>/dev/null; test -e /no/more; cat /dev/null; : </etc/passwd; exit 3",
        // A file of that name was read, and is at fault.
        "read x </etc/passwd; test -e /no/passwd; echo 'error in passwd, line 1' >&2; exit 3",
        // It has killed that child itself.
        "sleep 1000 & kill $!; wait; echo 'bad input' >&2; exit 3",
    ];
    for script in scripts {
        let report = explained(&["sh", "-c", script]);
        let [only] = items(&report["findings"]) else { panic!("{report:#}") };
        assert_lines(&told(only), &[r"^failed: sh/\d+ exited with 3$"]);
    }
}

#[test]
fn what_is_overcome_or_only_quoted_is_no_finding() {
    let python = |program: &str| {
        explained(&["/usr/bin/python3", "-c", &format!("import os, socket, sys\n{program}")])
    };
    let fallback = "server = socket.create_server(('127.0.0.1', 0)); port = server.getsockname()[1]
socket.socket().connect_ex(('127.0.0.2', port)); socket.create_connection(('127.0.0.1', port))
sys.exit(f'cannot connect to port {port}: wrong password')";
    let report = python(fallback);
    let [only] =
        items(&report["findings"]).iter().filter(|it| it["kind"] != "slow").collect::<Vec<_>>()[..]
    else {
        panic!("{report:#}")
    };
    assert_eq!(only["kind"], "failed");
    let probe = "try: os.lseek(os.open('/etc/passwd', 0), 0, 99)\nexcept OSError: pass\n";
    assert_healthy(&python(&format!("{probe}print('#define EINVAL 22: Invalid argument')")));
    assert_eq!(items(&python(&format!("{probe}sys.exit('error: invalid argument -x')"))["findings"][0]["evidence"]).len(), 1);
    let resumed = "child = os.fork() or os.execv('/bin/sleep', ['sleep', '1000'])
os.kill(child, 19); os.waitpid(child, os.WUNTRACED); os.kill(child, 18); os.waitpid(child, os.WCONTINUED); os.kill(child, 15)";
    assert_healthy(&python(resumed));
}

#[test]
fn a_file_that_is_there_is_not_called_missing() {
    let folder = tempfile::tempdir().unwrap();
    command("sh", &["-c", "echo '#!/no/python' >tool; chmod +x tool"])
        .current_dir(&folder)
        .succeed();
    let path = format!("PATH={}:/usr/bin", folder.path().display());
    let first = |arguments: &[&str]| told(&explained_in(folder.path(), arguments)["findings"][0]);
    assert_lines(
        &first(&["env", &path, "tool"]),
        &["could not run /.*/tool ", "the interpreter /no/python does not exist"],
    );
    assert_lines(&first(&["rmdir", "tool"]), &[r"could not remove /.*/tool \(Not a directory"]);
}

#[test]
fn a_recording_needs_no_privilege_and_a_cut_one_says_so() {
    let whole = std::fs::read(recording("fault_missing_library")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("whole"), &whole).unwrap();
    std::fs::copy(SYSBEAM, folder.path().join("sysbeam")).unwrap();
    let mut it = command("env", &NOBODY);
    it.args(["./sysbeam", "explain", "-i", "whole"]).current_dir(&folder);
    assert_lines(&it.succeed().stdout, &["could not find libgreet.so"]);

    record(folder.path(), "plain", &[], "cat /no/such");
    let plain = std::fs::read(folder.path().join("plain")).unwrap();
    std::fs::write(folder.path().join("cut"), &plain[..plain.len() / 2]).unwrap();
    assert_eq!(explained_in(folder.path(), &["-i", "cut"])["notes"][0], "the trace is cut short");
    let report = explained_in(folder.path(), &["-i", "plain"]);
    assert_lines(&told(&report["findings"][0]), &["^not_found: cat.* /no/such"]);
}

#[test]
fn options_that_cannot_work_are_refused() {
    let file = recording("healthy_make");
    let refused: [(&[&str], &str); 4] = [
        (&["--against", &file, "true"], "--input"),
        (&["-i", &file, "--against", &file, "--show", "tree"], "cannot be used with"),
        (&["-i", &file, "true"], "a replay cannot take a command"),
        (&["--show", "seccomp", "--duration", "1", "true"], "leaves out calls"),
    ];
    for (arguments, message) in refused {
        assert_lines(
            &sysbeam(&["explain"]).args(arguments).run().with_status(2).stderr,
            &[message],
        );
    }
}
