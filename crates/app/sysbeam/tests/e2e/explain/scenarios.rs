//! Planted faults and healthy runs of real programs. `tests/explain/scenarios` has them, and makes their recordings.

use super::*;

/// Each fault, and the lines of its first finding.
const FAULTS: &[(&str, &[&str])] = &[
    ("java_killed", &[r"^killed: java/\d+ was killed by SIGKILL \(sent by watchdog/\d+\)"]),
    (
        "java_missing_file",
        &[
            "^not_found: .* could not find /srv/conf/shop.properties, and exited with 1",
            "FileNotFoundException",
        ],
    ),
    ("java_missing_jar", &["^not_found: .* could not find /srv/shop.jar"]),
    (
        "make_full_disk",
        &[
            r"^failed: seq/\d+ could not write to /srv/out/data \(No space left",
            r"make/\d+ exited with 2",
        ],
    ),
    (
        "make_missing_compiler",
        &["^not_found: .* could not find gcc-99", "^it looked in /opt/bin, /usr/sbin"],
    ),
    (
        "make_missing_header",
        &[
            r"^not_found: cc1/\d+ could not find greet.h",
            "^its command: .* main.c",
            "^it looked in /srv, .* /usr/include$",
        ],
    ),
    ("make_missing_source", &["^not_found: .* could not find /srv/greet.c,"]),
    (
        "make_syntax_error",
        &[r"^failed: cc1/\d+ exited with 1", "^it said: greet.c:1:27: error: expected"],
    ),
    (
        "missing_library",
        &[
            "^not_found: .* could not find libgreet.so, and exited with 127",
            "^it looked in /srv/lib, /opt/lib, /lib/[^ ]+, /usr/lib/[^ ]+, /lib and /usr/lib$",
        ],
    ),
    (
        "mutex_order",
        &[r"^deadlock: app/\d+ and app/\d+ wait for each other", "for a mutex", "for a mutex"],
    ),
    (
        "nginx_forbidden",
        &[
            "^denied: .* could not open /srv/www/index.html",
            "^3 calls failed",
            "0600.* uid 65534 may not read",
        ],
    ),
    (
        "nginx_low_port",
        &["^denied: .* could not bind to 127.0.0.1:80 ", "needs CAP_NET_BIND_SERVICE"],
    ),
    ("nginx_missing_include", &["^not_found: .* could not find /srv/tls.conf"]),
    (
        "nginx_upstream_down",
        &[r"^connection: .* could not connect to 127.0.0.1:9000 \(Connection refused"],
    ),
    (
        "node_missing_module",
        &["^not_found: .* could not find /srv/node_modules/left-pad", "Cannot find module"],
    ),
    (
        "node_port_in_use",
        &[r"^connection: .* could not bind to 127.0.0.1:3000 \(Address already in use"],
    ),
    ("node_refused", &["^connection: .* could not connect to 127.0.0.1:9200"]),
    (
        "node_socket_leak",
        &[
            "^leak: .* opened 60 connections from clients of 127.0.0.1:3000",
            "the peer has closed 60",
        ],
    ),
    ("postgres_missing_rules", &["^not_found: .* could not find /srv/data/pg_hba.conf"]),
    (
        "postgres_no_socket",
        &[r"^connection: .* could not connect to /srv/.s.PGSQL.5432 \(No such file"],
    ),
    (
        "postgres_row_lock",
        &[
            r"^slow: postgres/\d+ took [\d.]+ m?s to answer a client of 127.0.0.1:5432: .* until postgres/\d+ went on",
        ],
    ),
    ("python_commit_per_row", &[r"^slow: .* synced /srv/shop.db-wal 2\d\d times"]),
    ("python_crash", &[r"^crashed: python3/\d+ crashed with SIGSEGV"]),
    ("python_forgotten_queue", &["^blocked: .* stands still: each of its 2 threads"]),
    ("python_held_lock", &[r"^blocked: .* for a lock on /srv/job.lock: .* held by flock/\d+"]),
    (
        "python_leak",
        &[r"^leak: .* opened /etc/passwd 12\d times .* until it had no descriptor left"],
    ),
    (
        "python_lock_order",
        &["^deadlock: ", "for a lock on /srv/[ab].lock", "for a lock on /srv/[ab].lock"],
    ),
    (
        "python_lookup",
        &[
            r"^connection: .* could not look up db.shop.test \(the name server 127.0.0.1:53 ",
            "^it said: socket.gaierror",
        ],
    ),
    (
        "python_missing_config",
        &[
            "^not_found: .* could not find shop.toml",
            "^it looked in /srv, /etc/shop and /usr/share/shop$",
        ],
    ),
    (
        "python_missing_module",
        &["^failed: ", "^it said: ModuleNotFoundError: No module named 'no_such_module'"],
    ),
    ("python_missing_program", &["^not_found: .* could not find pdftotext9"]),
    ("python_refused", &["^connection: .* could not connect to 127.0.0.1:5672"]),
    ("python_reopens", &["^slow: .* opened /etc/passwd 1,000 times"]),
    ("python_spins", &["^slow: .* polled more than 4,800 times in vain"]),
    ("python_tiny_writes", &["^slow: .* wrote to /srv/out.csv 5,000 times, 2 bytes at a time"]),
    (
        "python_unread_pipe",
        &["^deadlock: ", r"^seq/\d+ .* for room to write to a pipe", r"for its child seq/\d+"],
    ),
    (
        "python_unreadable_config",
        &["^denied: .* could not open /srv/private/shop.toml", r"/srv/private \(root:root, 0700\)"],
    ),
    ("redis_crash", &[r"^crashed: redis-server/\d+ crashed with SIGSEGV"]),
    ("redis_port_in_use", &["^connection: .* could not bind to 127.0.0.1:6379"]),
    ("redis_read_only", &[r"^denied: .* could not create /srv/dump/temp-\d+.rdb \(Read-only"]),
    ("redis_stopped", &["^blocked: redis-cli.* for an answer from 127.0.0.1:6379"]),
];

fn scenarios(prefix: &str) -> Vec<String> {
    let script = std::fs::read_to_string(fixture("scenarios")).unwrap();
    let names =
        script.lines().filter_map(|line| Some(line.strip_prefix(prefix)?.split_once("()")?.0));
    let mut names = Vec::from_iter(names.map(String::from));
    names.sort();
    names
}

#[track_caller]
fn assert_first_finding(report: &Value, fault: &str) {
    println!("{fault}");
    let first = items(&report["findings"]).first().unwrap_or_else(|| panic!("{report:#}"));
    assert_lines(&told(first), FAULTS.iter().find(|it| it.0 == fault).unwrap().1);
    assert!(!items(&first["evidence"]).is_empty(), "{first:#}");
}

#[test]
fn each_planted_fault_is_the_first_finding() {
    assert_eq!(scenarios("fault_"), Vec::from_iter(FAULTS.iter().map(|it| it.0)));
    for (fault, _) in FAULTS {
        let file = recording(&format!("fault_{fault}"));
        assert_first_finding(&explained(&["-i", &file]), fault);
        let text = sysbeam(&["explain", "-i", &file]).succeed().stdout;
        assert!(text.lines().count() <= 40, "{text}");
    }
}

#[test]
fn healthy_runs_raise_no_alarm() {
    let (healthy, folder) = (scenarios("healthy_"), tempfile::tempdir().unwrap());
    assert!(healthy.len() >= 10);
    for name in healthy {
        let file = recording(&format!("healthy_{name}"));
        assert_healthy(&explained(&["-i", &file]));
        // Nor do they with none of the programs' words.
        let mut copy = sysbeam(&["trace", "record", "--no-payloads", "-i", &file]);
        copy.current_dir(&folder).succeed();
        assert_healthy(&explained_in(folder.path(), &["-i", "perf.data"]));
    }
}

#[test]
fn a_live_trace_finds_the_same_with_stacks() {
    let faults = [
        "missing_library",
        "mutex_order",
        "nginx_forbidden",
        "postgres_no_socket",
        "python_crash",
        "python_leak",
        "redis_port_in_use",
    ];
    let folder = tempfile::tempdir().unwrap();
    let mut script = command(fixture("scenarios"), &[SYSBEAM, "json"]);
    script.arg(folder.path()).args(faults.map(|name| format!("fault_{name}"))).succeed();
    let report = |fault: &str| -> Value {
        let file = folder.path().join(format!("fault_{fault}.json"));
        serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
    };
    faults.iter().for_each(|fault| assert_first_finding(&report(fault), fault));
    for (fault, symbol) in
        [("mutex_order", "transfer"), ("python_crash", "string_at"), ("python_leak", "<module>")]
    {
        let evidence = &report(fault)["findings"][0]["evidence"][0];
        assert!(items(&evidence["stack"]).iter().any(|it| it["symbol"] == symbol), "{evidence:#}");
    }
}

#[test]
fn evidence_is_the_traces_own_objects() {
    for fault in ["fault_python_leak", "fault_postgres_row_lock", "fault_redis_crash"] {
        let file = recording(fault);
        let trace = Trace::of(&["-i", &file, "--string-limit", "32"]);
        for finding in items(&explained(&["-i", &file])["findings"]) {
            items(&finding["evidence"])
                .iter()
                .for_each(|it| assert!(trace.lines.contains(it), "{it}"));
        }
    }
}

#[test]
fn the_commands_that_show_more_do_so() {
    for fault in [
        "missing_library",
        "python_crash",
        "python_leak",
        "python_lock_order",
        "python_spins",
        "python_reopens",
        "node_refused",
        "postgres_row_lock",
    ] {
        let report = explained(&["-i", &recording(&format!("fault_{fault}"))]);
        let more = report["findings"][0]["more"].as_str().unwrap().replacen("sysbeam", "\"$0\"", 1);
        let ran = command("sh", &["-c", &more, SYSBEAM]).succeed();
        assert!((ran.stdout + &ran.stderr).lines().count() > 1, "{more}");
    }
}
