//! Starting, attaching, letting go and ending, and where the trace goes.

use std::fs;
use std::io::PipeWriter;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use nix::sys::signal::Signal;

use super::{Tracer, assert_exactly, both_give};
use crate::support::{Run, Running, assert_lines, command, wait_until};

/// Starts a command whose input stays open, and empty, for as long as the writer lives.
fn start_waiting(mut command: Command) -> (Running, PipeWriter) {
    let (reader, writer) = std::io::pipe().unwrap();
    (command.stdin(reader).start(), writer)
}

/// A field of `/proc/PID/stat`, counted from the state; None once the process is gone.
fn stat_field(pid: &str, index: usize) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.split(' ').nth(index)?.into())
}

fn is_alive(pid: &str) -> bool {
    stat_field(pid, 0).is_some_and(|state| state != "Z")
}

#[test]
fn it_ends_as_the_command_does() {
    for tracer in Tracer::both() {
        tracer.script("-e none", "exit 42").run().with_status(42);
        for signal in [libc::SIGTERM, libc::SIGKILL, libc::SIGSEGV, libc::SIGPIPE, 40] {
            let status =
                tracer.script("-e none", &format!("ulimit -c 0; kill -{signal} $$")).run().status;
            assert_eq!((status.signal(), status.core_dumped()), (Some(signal), false));
        }
    }
}

#[test]
fn the_command_gets_its_environment_user_and_name() {
    for tracer in Tracer::both() {
        let mut command = tracer
            .script("-qqenone -E A=1=2 --env=B -EC=3 --argv0=named", "echo $A ${B-unset} $C $0");
        assert_eq!(command.env("B", "b").env("C", "c").succeed().stdout, "1=2 unset 3 named\n");
        for (user, ids) in [("-u nobody", "65534\n65534\n"), ("--user=12:34", "12\n34\n")] {
            assert_eq!(
                tracer.script(&format!("-qqenone {user}"), "id -u; id -g").succeed().stdout,
                ids
            );
        }
    }
}

#[test]
fn the_trace_goes_to_a_file_or_a_command() {
    let line = "dup2(3, 9) = 9\n";
    for tracer in Tracer::both() {
        for (options, count) in [
            ("-o out", 1),
            ("-Aoout", 2),
            ("--output-append-mode --output=out", 3),
            ("--output out", 1),
        ] {
            assert_eq!(tracer.trace(&format!("-qqa1 -edup2 {options} ./subject files")), "");
            assert_eq!(tracer.read("out"), line.repeat(count));
        }
        tracer
            .command("-qqa1 -edup2 -o")
            .args(["|sleep 0.1; tr d D >piped", "./subject", "files"])
            .succeed();
        assert_eq!(tracer.read("piped"), line.replace('d', "D"));
        assert_eq!(tracer.trace("-f -o both -e getpid ./subject child"), "");
        assert_lines(
            &tracer.read("both"),
            &[r"^(\d{5,}|[\d ]{5}) getpid\(\) +=", r"^\d+ +\+\+\+ exited with 0"],
        );
    }
    assert_eq!(Tracer::sysbeam().run("-qqa1 -edup2 -o - ./subject files").stdout, line);
}

#[test]
fn each_thread_gets_a_file() {
    for options in ["-ff", "--follow-forks --output-separately"] {
        for tracer in Tracer::both() {
            tracer
                .run(&format!("{options} -o t -a1 -e wait4,getpid -e signal=none ./subject child"));
            let names = fs::read_dir(&tracer.folder)
                .unwrap()
                .map(|it| it.unwrap().file_name().into_string().unwrap());
            let mut files: Vec<_> = names
                .filter_map(|name| Some((tracer.read(&name), name.strip_prefix("t.")?.to_owned())))
                .collect();
            files.sort();
            let [(child, id), (parent, _)] = &files[..] else { panic!("{files:?}") };
            assert_eq!(*child, format!("getpid() = {id}\n+++ exited with 7 +++\n"));
            let waited =
                format!("wait4(-1, [{{WIFEXITED(s) && WEXITSTATUS(s) == 7}}], 0, NULL) = {id}");
            assert_exactly(&tracer, parent, &[&waited, "+++ exited with 0 +++"]);
        }
    }
}

#[test]
fn a_blocked_call_shows_and_goes_on_in_its_line() {
    for tracer in Tracer::both() {
        let (mut running, input) = start_waiting(tracer.command("-a1 -e read ./subject threads"));
        running.wait_for("read(0");
        assert_eq!(running.stderr(), "read(0");
        drop(input);
        assert_eq!(running.finish().stderr, "read(0, \"\", 1) = 0\n+++ exited with 0 +++\n");
    }
}

#[test]
fn it_attaches_and_lets_go() {
    for tracer in Tracer::both() {
        let (mut target, _input) =
            start_waiting(command(tracer.folder.path().join("subject"), &["threads"]));
        let pid = target.pid();
        let is_reading = |task: &fs::DirEntry| {
            fs::read_to_string(task.path().join("syscall")).is_ok_and(|it| it.starts_with("0 "))
        };
        wait_until("two reads", || {
            fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().filter(is_reading).count()
                == 2
        });

        let mut running = tracer.command(&format!("-p {pid}")).start();
        running.wait_for("read(0");
        running.signal(Signal::SIGINT);
        let ran = running.finish();
        assert_eq!(ran.status.signal(), Some(libc::SIGINT));
        assert_eq!(
            ran.stderr,
            format!(
                "strace: Process {pid} attached\nread(0strace: Process {pid} detached\n <detached ...>\n"
            )
        );

        wait_until("two reads", || {
            fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().filter(is_reading).count()
                == 2
        });
        let mut running = tracer.command(&format!("-f --attach={pid}")).start();
        wait_until("two entries", || running.stderr().matches("] read(0").count() == 2);
        running.signal(Signal::SIGTERM);
        let trace = running.finish().stderr;
        assert!(
            trace.starts_with(&format!("strace: Process {pid} attached with 2 threads\n[pid ")),
            "{trace}"
        );
        assert_eq!(trace.matches(" detached\n").count(), 2, "{trace}");
        assert!(target.is_running());
    }
}

#[test]
fn a_signal_to_the_tracer_does_what_was_chosen() {
    let script = "trap 'echo got it; exit' TERM; echo ready; read line; echo input ended";
    for tracer in Tracer::both() {
        for (options, ends, passes_on) in [
            ("-I1", true, false),
            ("-q", true, true),
            ("-o out --interruptible=waiting", true, true),
            ("-o out", false, false),
            ("-I3", false, false),
            ("-I never_tstp", false, false),
        ] {
            let (mut running, input) =
                start_waiting(tracer.script(&format!("-e read {options}"), script));
            wait_until("a read", || {
                (running.stderr() + &tracer.read("out")).ends_with("read(0")
                    && running.stdout() == "ready\n"
            });
            running.signal(if options.ends_with("tstp") {
                Signal::SIGTSTP
            } else {
                Signal::SIGTERM
            });
            if ends {
                assert_eq!(running.finish().status.signal(), Some(libc::SIGTERM), "{options}");
            }
            let input = passes_on.then_some(input);
            let last_words = if input.is_some() { "got it" } else { "input ended" };
            wait_until(last_words, || running.stdout().contains(last_words));
            assert_eq!(running.finish().status.success(), !ends, "{options}");
            let _ = fs::remove_file(tracer.folder.path().join("out"));
        }
    }
}

#[test]
fn it_lets_go_at_an_execve() {
    for option in ["-b execve", "--detach-on=execve"] {
        for tracer in Tracer::both() {
            let ran = tracer
                .script(&format!("{option} -e execve,dup2"), "exec ./subject files")
                .succeed();
            let second = r#"execve("./subject", ["./subject", "files"], # /* # vars */strace: Process # detached"#;
            assert_exactly(
                &tracer,
                ran.stderr.split_once('\n').unwrap().1,
                &[second, " <detached ...>"],
            );
        }
    }
}

#[test]
fn it_lets_go_at_the_limit_and_does_not_wait() {
    let (said, detached) = (
        "strace: System call limit has been reached, detaching tracees",
        "strace: Process # detached",
    );
    both_give(
        "--syscall-limit=2 -a1 -e close ./subject files",
        &["close(3) = 0", "close(9) = 0", said, detached],
    );
    for tracer in Tracer::both() {
        let (mut running, input) =
            start_waiting(tracer.script("--syscall-limit 1", "read line; echo ran on"));
        running.finish().with_status(0);
        drop(input);
        wait_until("the command", || running.stdout() == "ran on\n");
    }
}

#[test]
fn a_daemon_leaves_its_process_to_the_command() {
    for tracer in Tracer::both() {
        for (option, shares_group, shares_session) in [
            ("-D", true, true),
            ("--daemonize", true, true),
            ("-DD", false, true),
            ("--daemonize=session", false, false),
        ] {
            let (mut running, input) = start_waiting(
                tracer.script(&format!("{option} -e read"), "echo $$; read line; exit 5"),
            );
            running.wait_for("read(0");
            let pid = running.pid().to_string();
            assert_eq!(running.stdout().trim(), pid);
            let is_tracer = |id: &String| {
                fs::read_link(format!("/proc/{id}/cwd"))
                    .is_ok_and(|cwd| cwd == tracer.folder.path())
            };
            let ids = fs::read_dir("/proc")
                .unwrap()
                .map(|it| it.unwrap().file_name().into_string().unwrap());
            let daemon = ids.filter(|id| *id != pid).find(is_tracer).unwrap();
            let shares = |index| stat_field(&daemon, index) == stat_field(&pid, index);
            assert_eq!((shares(2), shares(3)), (shares_group, shares_session), "{option}");
            drop(input);
            running.finish().with_status(5);
            wait_until("the daemon's end", || !is_alive(&daemon));
            assert!(running.stderr().ends_with("+++ exited with 5 +++\n"));
        }
    }
}

#[test]
fn the_traced_processes_die_with_the_tracer() {
    for tracer in Tracer::both() {
        let script = "sleep 1000 & echo $$ $! started; wait";
        let mut running = tracer.script("--kill-on-exit -f -e none", script).start();
        running.wait_for("started");
        let stdout = running.stdout();
        running.signal(Signal::SIGKILL);
        wait_until("their deaths", || !stdout.split(' ').take(2).any(is_alive));
        tracer.script("--kill-on-exit -e none", "exit 4").run().with_status(4);
    }
}
