//! `--show`

use serde_json::json;

use super::*;

#[track_caller]
pub fn row<'a>(rows: &'a Value, column: &str, value: &str) -> &'a Value {
    items(rows)
        .iter()
        .find(|row| row[column] == value)
        .unwrap_or_else(|| panic!("{value}: {rows:#}"))
}

#[test]
fn the_tree_has_whole_command_lines_statuses_and_cpu_times() {
    let (long, too_long) = ("x".repeat(5000), "y".repeat(70_000));
    let script = format!(
        "/bin/true {long} $(seq 100); /bin/false {too_long}; awk 'BEGIN {{ while (i < 2e6) i++ }}'; exit 0"
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("script"), script).unwrap();
    for backend in ["bpf", "ptrace"] {
        record(folder.path(), "perf.data", &["--backend", backend], ". ./script");
        let tree =
            &explained_in(folder.path(), &["--show", "tree", "-i", "perf.data"])["processes"];
        let (whole, cut, busy) =
            (row(tree, "name", "true"), row(tree, "name", "false"), row(tree, "name", "awk"));
        assert_eq!((&whole["command"][1], &whole["command"][101]), (&json!(long), &json!("100")));
        assert_eq!(
            (&whole["status"], &cut["status"], &cut["parent"]),
            (&json!(0), &json!(1), &tree[0]["pid"])
        );
        assert_eq!(cut["command"][1]["text"].as_str().unwrap().len(), 65536 - "/bin/false ".len());
        assert_eq!(cut["command"][2], json!({"truncated": true}));
        match busy["cpu_ns"].as_u64() {
            Some(cpu) => {
                assert!((1_000_000..2 * busy["wall_ns"].as_u64().unwrap()).contains(&cpu), "{busy}")
            }
            None => assert_eq!(backend, "ptrace"),
        }
    }
}

#[test]
fn command_lines_and_cpu_times_are_captured_on_linux_6_1() {
    let guest = Guest::new();
    guest.run(
        "6.1",
        "./sysbeam explain --show tree --json -o tree sh -c 'exec /bin/true $(seq 3000)'",
    );
    let process = &serde_json::from_str::<Value>(&guest.read("tree")).unwrap()["processes"][0];
    assert_eq!(
        (items(&process["command"]).len(), &process["command"][3000]),
        (3001, &json!("3000"))
    );
    assert!(process["cpu_ns"].as_u64().unwrap() > 0);
}

#[test]
fn the_critical_path_leaves_out_what_ran_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    // `cat` begins before `touch` and ends after it, and `ls` waits for both.
    let script = "mkfifo gate; cat gate & touch x; echo >gate; wait; ls; exit";
    let tree = &explained_in(folder.path(), &["--show", "tree", "sh", "-c", script])["processes"];
    let critical =
        ["mkfifo", "cat", "touch", "ls"].map(|name| row(tree, "name", name)["critical"] == true);
    assert_eq!(critical, [true, true, false, true]);
    let text =
        sysbeam(&["explain", "--show", "tree", "-i", &recording("healthy_make")]).succeed().stdout;
    assert_lines(
        &text,
        &[
            "pid +status +start +wall +cpu +critical +command",
            r"\* +make -j2$",
            r"\* +cc -o app main.o greet.o$",
        ],
    );
}

#[test]
fn files_say_what_became_of_them() {
    let folder = tempfile::tempdir().unwrap();
    let script = "mkdir d; printf hello >d/a; mv d/a d/b; read x <d/b; rm d/b; test -e d/c; test -e late; : >late";
    let files = &explained_in(folder.path(), &["--show", "files", "sh", "-c", script])["files"];
    let file = |name: &str| row(files, "path", &format!("{}/{name}", folder.path().display()));
    assert_eq!((&file("d/a")["written_bytes"], &file("d/b")["read_bytes"]), (&json!(5), &json!(5)));
    let what = ["d", "d/a", "d/b", "d/c", "late"].map(|name| file(name)["what"].clone());
    let expected = json!([
        ["created"],
        ["written", "removed"],
        ["read", "created", "removed"],
        ["not_found"],
        ["created"]
    ]);
    assert_eq!(json!(what), expected);
}

#[test]
fn peers_waits_and_leaks_have_their_figures() {
    let view = |view, scenario| explained(&["--show", view, "-i", &recording(scenario)]);
    let peers = &view("network", "fault_nginx_upstream_down")["peers"];
    let (clients, upstream) =
        (row(peers, "address", "127.0.0.1:8080"), row(peers, "address", "127.0.0.1:9000"));
    assert_eq!(
        (&upstream["failures"], &upstream["last_error"]),
        (&json!(2), &json!("ECONNREFUSED"))
    );
    assert_eq!((&clients["direction"], &clients["connections"]), (&json!("in"), &json!(1)));
    let trace = Trace::of(&["-i", &recording("fault_nginx_upstream_down"), "-e", "writev"]);
    let sent: u64 = trace.calls("writev").iter().map(|call| call["ret"].as_u64().unwrap()).sum();
    assert_eq!(clients["sent_bytes"], sent);

    let waits = &view("waits", "fault_python_held_lock")["waits"];
    assert!(
        row(waits, "waited", "for a lock on /srv/job.lock")["total_ns"].as_u64().unwrap()
            > 500_000_000
    );
    let leak = &view("leaks", "fault_node_socket_leak")["descriptors"][0];
    assert_eq!(
        (&leak["open"], &leak["closed_by_peer"], &leak["leak"]),
        (&json!(60), &json!(60), &json!(true))
    );
}

#[test]
fn a_program_runs_under_its_own_seccomp_profile() {
    let folder = tempfile::tempdir().unwrap();
    let program = "import os, subprocess, sys; print(subprocess.check_output(['cat', '/etc/passwd'])[:4]); [os.mkdir(it) for it in sys.argv[1:]]";
    let python = ["/usr/bin/python3", "-B", "-c", program];
    let mut explain = sysbeam(&["explain", "--show", "seccomp", "-o", "profile.json"]);
    explain.args(python).current_dir(&folder).succeed();
    let confined = |more: &[&str]| {
        let mut it = command(python[0], &[]);
        it.arg(fixture("confine.py"))
            .arg("profile.json")
            .args(python)
            .args(more)
            .current_dir(&folder)
            .run()
    };
    assert_eq!(confined(&[]).with_status(0).stdout, "b'root'\n");
    assert_lines(&confined(&["new"]).with_status(1).stderr, &["Function not implemented: 'new'"]);
}

#[test]
fn a_profile_is_refused_where_calls_may_be_missing() {
    let folder = tempfile::tempdir().unwrap();
    let profile =
        || sysbeam(&["explain", "--show", "seccomp", "-i", "perf.data"]).current_dir(&folder).run();
    let narrowed: [(&[&str], &str); 4] = [
        (&["-e", "%file"], "leaves out calls"),
        (&["--last", "10"], "leaves out calls"),
        (&["--no-inherit"], "leaves out calls"),
        (&["--drop-hooks", "5:1"], "events were lost"),
    ];
    for (options, reason) in narrowed {
        record(folder.path(), "perf.data", options, "cat /dev/null; exit 1");
        let ran = profile().with_status(1);
        assert_lines(&ran.stderr, &[&format!("there is no seccomp profile.*{reason}")]);
        assert_eq!(ran.stdout, "");
    }
    record(folder.path(), "perf.data", &[], "cat /dev/null");
    assert_lines(&profile().with_status(0).stdout, &["\"execve\""]);
}
