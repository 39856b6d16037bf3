//! `-G` and `--unit` across restarts, and the names of services in each output.

use super::*;

fn script(body: &str) -> String {
    format!("{ONCE}; first={}; {body}; true", first_call())
}

#[test]
fn no_first_call_is_missed_in_200_restarts_of_a_cgroup() {
    let own = OwnCgroup::new("restarts");
    let (web, twin) = (own.at("a/web"), own.at("b/web"));
    let script = script(&format!(
        "for n in $(seq 1000 1199); do once {web} $first $n; done; once {twin} $first 2000; $first 2001"
    ));
    let trace = Trace::of(&["-e", "close", "--wait", "-G", &web, "sh", "-c", &script]);
    assert_eq!(marks(&trace), Vec::from_iter((1000..1200).map(|n| (n, web.as_str()))));
    let news = [" has started", " has stopped; the trace goes on"]
        .map(|it| format!("the cgroup {web}{it}"));
    assert_eq!(notices(&trace)[0], format!("waiting for the cgroup {web}"));
    assert_eq!(notices(&trace)[1..], Vec::from_iter(news.iter().cycle().take(400)));
}

#[test]
fn a_unit_is_followed_in_any_slice_but_not_into_a_container() {
    let own = OwnCgroup::new("units");
    // Only a name that ends so is a slice's.
    let slice = OwnCgroup(own.0.with_file_name(format!("sysbeam{}.slice", std::process::id())));
    let unit = format!("sysbeam-test-{}", std::process::id());
    let [first, moved] = ["", "b.slice/"].map(|it| slice.at(&format!("{it}{unit}.service")));
    let inner = own.at(&format!("system.slice/{unit}.service"));
    let refusal = sysbeam(&["--unit", &unit, "true"]).run().with_status(1).stderr;
    assert_lines(&refusal, &["service is not running.*--wait waits for one"]);
    fs::create_dir_all(&first).unwrap();
    let script = script(&format!(
        "once {first} $first 1001; once {inner} $first 1002; once {moved} $first 1003"
    ));
    let trace = Trace::of(&["--unit", &unit, "sh", "-c", &script]);
    let name = format!("{unit}.service");
    assert_eq!(marks(&trace), [(1001, name.as_str()), (1003, &name)]);
}

#[test]
fn every_line_names_its_service_in_every_command_and_in_a_replay() {
    let own = OwnCgroup::new("names");
    let (web, db) = (own.make("web"), own.make("db"));
    let body = "sh -c \"trap : USR1; kill -USR1 \\$\\$; $first 1002; :\"";
    let script = script(&format!("once {web} $first 1001; once {db} {body}; mkdir {web} {db}"));
    let target = ["-G", &format!("{web},{db}"), "sh", "-c", &script];
    let check = |trace: Trace| {
        assert_eq!(marks(&trace), [(1001, web.as_str()), (1002, &db)]);
        for kind in ["syscall", "fork", "exec", "signal", "exit", "event"] {
            assert_eq!(trace.of_type(kind).last().expect(kind)["service"], db, "{kind}");
        }
        assert!(trace.lines.iter().all(|it| it["pid"].is_null() || it["service"].is_string()));
    };
    let events = ["--syscalls", "-e", "sched:sched_process_fork"];
    check(Trace::of(&[&events[..], &target].concat()));

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("perf.data").display().to_string();
    sysbeam(&["trace", "record", "-o", &file]).args(events).args(target).succeed();
    check(Trace::of(&["-i", &file]));
    let text = sysbeam(&["-i", &file, "--show-service"]).succeed().stderr;
    assert_lines(
        &text,
        &[r"\): \[\S+/web\] first_call/\d+ close\(fd: 1001", r"\[\S+/db\] sh/\d+ \+\+\+ exited"],
    );
    let text = sysbeam(&["strace", "--show-service"]).args(target).succeed().stderr;
    assert_lines(
        &text,
        &[r"^\[pid +\d+\] \[\S+/web\] close\(1001\)", "/web has stopped", r"/db\] close\(1002\)"],
    );
    let refusal = sysbeam(&["-i", &file, "--unit", "web"]).run().with_status(2).stderr;
    assert!(refusal.contains("a replay cannot take a unit"), "{refusal}");
}

#[test]
fn each_failed_start_of_a_crash_loop_is_dumped() {
    let own = OwnCgroup::new("loop");
    let web = own.at("web");
    let script = script(&format!(
        "once {web} $first 1001 3; once {web} sh -c \"$first 1002 9; exit 0\"; once {web} $first 1003 4"
    ));
    let trace = Trace::of(&["--wait", "-G", &web, "--last", "3", "sh", "-c", &script]);
    let dumps =
        notices(&trace).into_iter().filter_map(|it| Some(&it.split_once("exited with ")?.1[..1]));
    assert_eq!(Vec::from_iter(dumps), ["3", "4"]);
    assert_eq!(marks(&trace), [(1001, web.as_str()), (1003, &web)]);
}

#[test]
fn a_namespace_that_hides_the_service_is_named_as_the_cause() {
    let own = OwnCgroup::new("hidden");
    let (web, cell) = (own.make("web"), own.make("cell"));
    let enter = r#"echo 0 >"$0/cgroup.procs" && exec "$@""#;
    let mut server =
        command("sh", &["-c", enter, &web, "sh", "-c", "echo up; exec sleep 1000"]).start();
    server.wait_for("up");
    let ran = command("unshare", &["-pf", "--mount-proc", SYSBEAM, "-G", &web, "true"]).run();
    assert_lines(
        &ran.with_status(1).stderr,
        &["is running, but sysbeam is in a private PID namespace"],
    );

    let root = own.0.parent().unwrap().display();
    let remount = format!(
        "umount {root} && mount -t cgroup2 none {root} && exec {SYSBEAM} --container nowhere true"
    );
    let ran = command("sh", &["-c", enter, &cell, "unshare", "-Cm", "sh", "-c", &remount]).run();
    assert_lines(&ran.with_status(1).stderr, &["sysbeam is in a private cgroup namespace"]);
    server.signal(nix::sys::signal::Signal::SIGKILL);
    server.finish();
}
