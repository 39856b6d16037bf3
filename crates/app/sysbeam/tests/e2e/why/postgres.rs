//! A real server: one trace shows which backend held the row that another waited for.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::process::Stdio;

use nix::sys::signal::SIGINT;

use crate::support::*;

#[test]
fn a_backend_that_waits_for_a_row_is_woken_by_the_one_that_commits() {
    let cached = command(repository("tools/fetch-debian"), &["postgresql"]).succeed().stdout;
    let folder = tempfile::tempdir().unwrap();
    // The server refuses to run as root, and another user may not reach the cache.
    command("cp", &["-a", cached.trim().strip_suffix("/run").unwrap()])
        .arg(folder.path().join("pg"))
        .succeed();
    chown(&folder, Some(65534), Some(65534)).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let run = |before: &[&str], arguments: &[&str]| {
        let mut it = command("env", before);
        it.args(NOBODY).arg(folder.path().join("pg/run")).args(arguments).current_dir(&folder);
        it.envs([("PGHOSTADDR", "127.0.0.1"), ("PGPORT", &port), ("PGDATA", "data")]);
        it.envs([("PGUSER", "postgres"), ("HOME", "/nonexistent")]);
        it
    };
    run(&[], &["initdb", "--no-sync", "--auth=trust", "--username=postgres"]).succeed();
    let settings =
        ["postgres", "-F", "-h", "127.0.0.1", "-k", "", "--jit=off", "--deadlock_timeout=1h"];
    let tracer = [SYSBEAM, "trace", "--why", "--duration", "100ms", "-o", "-", "--"];
    let mut server = run(&tracer, &settings).start();
    server.wait_for("ready to accept connections");
    let query = |text: &str| run(&[], &["psql", "-XAtqc", text]).succeed().stdout.trim().to_owned();
    query("create table account (balance int); insert into account values (0)");

    let mut holder = run(&[], &["psql", "-XAtq"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut to_holder = holder.stdin.take().unwrap();
    writeln!(to_holder, "begin; update account set balance = 1;").unwrap();
    let backend_where = |condition: &str| {
        let find = || query(&format!("select pid from pg_stat_activity where {condition}"));
        wait_until(condition, || !find().is_empty());
        find()
    };
    let holding = backend_where("state = 'idle in transaction' and backend_xid is not null");
    let mut waiter = run(&[], &["psql", "-Xqc", "update account set balance = 2"]).start();
    let waiting = backend_where("wait_event = 'transactionid' and now() - query_start > '300ms'");
    // It shows as blocked once it has waited for long enough.
    server.wait_for(&format!("/{waiting} epoll_wait("));
    writeln!(to_holder, "commit;").unwrap();
    drop(to_holder);
    assert!(holder.wait().unwrap().success());
    waiter.finish().with_status(0);

    let postmaster = std::fs::read_to_string(folder.path().join("data/postmaster.pid")).unwrap();
    let postmaster =
        nix::unistd::Pid::from_raw(postmaster.lines().next().unwrap().parse().unwrap());
    nix::sys::signal::kill(postmaster, SIGINT).unwrap();
    let trace = server.finish().with_status(0).stdout;
    let pattern = format!(
        r"/{waiting} .*epoll_wait\(.* = 1.*\n +why: slept \d{{2,}}\.\d+ ms in \w+, woken by postgres/{holding} in kill"
    );
    assert!(regex_lite::Regex::new(&pattern).unwrap().is_match(&trace), "{pattern}\n{trace}");
}
