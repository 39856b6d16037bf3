//! Why refused, and who killed it. `refusals.c` names each process after its case.

use std::fs;
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

/// Each case, with the kind of its cause and a pattern for the text. A near miss has none.
const CALLS: &[(&str, &str, &str)] = &[
    ("part", "missing", "^/.*/no does not exist$"),
    ("last-part", "", ""),
    ("link", "missing", "^a link to gone, which does not exist$"),
    ("no-folder", "missing", "^public is not a folder$"),
    ("search", "permissions", r"^/.*/private \(root:root, 0700\), which uid 54321 may not search$"),
    ("read", "permissions", r"^secret \(root:root, 0600\), which uid 54321 may not read$"),
    ("create", "permissions", "^the working folder .* may not write to$"),
    ("execute", "permissions", "public .* which uid 0 may not execute$"),
    ("run-folder", "", ""),
    ("script", "missing", "^the interpreter /no/shell does not exist$"),
    ("dos", "missing", "dos ends in a carriage return$"),
    ("elf", "missing", "^the ELF loader /.*/no-linux"),
    ("port", "capability", "^needs CAP_NET_BIND_SERVICE$"),
    ("chroot", "capability", "^needs CAP_SYS_CHROOT$"),
    ("link-folder", "", ""),
    ("files", "limit", "^the limit of 3 open files"),
    ("size", "limit", "^the limit of 100 bytes"),
    ("let-through", "", ""),
    ("in-sandbox", "", ""),
];
const WITH_HOOKS: &[(&str, &str, &str)] = &[
    ("processes", "limit", "^the limit of 1 processes and threads of uid 54321"),
    ("filtered", "seccomp", "seccomp filter"),
];
const SANDBOXED: &[(&str, &str, &str)] = &[("sandboxed", "lsm", "Landlock")];
const NETLINK_CASES: usize = 2;
const WHILE_ALIVE: &[(&str, &str, &str)] = &[
    ("read-only", "read_only", "/mount is mounted read-only$"),
    ("noexec", "permissions", "/mount is mounted noexec$"),
];

fn assert_causes(trace: &Trace, cases: &[(&str, &str, &str)]) {
    for (name, kind, text) in cases {
        let is_it = |call: &&Value| call["comm"] == *name && call["errno"].is_string();
        let call = trace.of_type("syscall").into_iter().rfind(is_it).expect(name);
        let cause = &call["why"]["cause"];
        assert_eq!(cause["kind"].as_str().unwrap_or(""), *kind, "{call}");
        assert!(kind.is_empty() || has_line(cause["text"].as_str().unwrap(), text), "{call}");
        assert!(cause["certain"] != true || ["capability", "lsm"].contains(kind), "{call}");
    }
}

fn assert_netlink(trace: &Trace) {
    let cause_of = |name: &str| {
        let call = trace.calls("sendto").into_iter().find(|call| call["comm"] == name);
        call.unwrap()["why"]["cause"]["text"].clone()
    };
    assert!(cause_of("good-prefix").is_null());
    assert_eq!(cause_of("bad-prefix"), "netlink says: Invalid prefix length");
}

/// What each thread of a case was killed by.
fn killers(trace: &Trace, name: &str) -> Vec<Value> {
    let exits = trace.of_type("exit").into_iter().filter(|exit| exit["comm"] == name);
    exits.map(|exit| exit["killed_by"].clone()).collect()
}

fn assert_deaths(trace: &Trace) {
    let pid_of = |name| trace.lines.iter().rfind(|it| it["comm"] == name).unwrap()["pid"].clone();
    let twice_by = |name| vec![json!({"kind": "process", "pid": pid_of(name), "comm": name}); 2];
    assert_eq!(killers(trace, "killed"), twice_by("refusals"));
    assert_eq!(killers(trace, "quit"), twice_by("refusals"));
    assert_eq!(killers(trace, "raised"), twice_by("raised"));
    assert_eq!(killers(trace, "crashed"), [json!({"kind": "kernel"})]);
    assert_eq!(killers(trace, "survived"), [Value::Null]);
    assert_eq!(killers(trace, "spun"), [json!({"kind": "limit"})]);
}

/// A new cgroup with one limit, under the test's own where that has the controller.
fn cgroup_with(controller: &str, settings: [&str; 2], limit: &str) -> PathBuf {
    let own = fs::read_to_string("/proc/self/cgroup").unwrap();
    let version_1 = own.lines().find_map(|line| line.split_once(&format!(":{controller}:")));
    let root = version_1.map_or(String::new(), |(_, path)| format!("{controller}{path}"));
    let root = Path::new("/sys/fs/cgroup").join(root);
    let cgroup = tempfile::Builder::new().prefix("sysbeam-test").tempdir_in(root).unwrap().keep();
    fs::write(cgroup.join(settings[usize::from(version_1.is_none())]), limit).unwrap();
    cgroup
}

#[test]
fn refusals_have_their_causes_also_once_the_process_is_gone() {
    let folder = tempfile::tempdir().unwrap();
    let mut tracing = sysbeam(&["trace", "--why", "--json", &program("refusals"), "calls"]);
    let trace =
        Trace::parse(&tracing.arg(folder.path()).current_dir(folder.path()).succeed().stderr);
    assert_causes(&trace, &[CALLS, WITH_HOOKS].concat());
    assert_netlink(&trace);
    if !sysbeam(&["doctor"]).run().stdout.contains("Landlock") {
        assert_causes(&trace, SANDBOXED);
    }
    let trapped = &trace.last("chroot")["why"]["cause"];
    assert_eq!((&trapped["kind"], &trapped["certain"]), (&json!("seccomp"), &json!(true)));
}

/// Traces `refusals ARGUMENTS`, which waits, until `count` lines have `mark`.
fn trace_until(backend: &str, arguments: &[&str], mark: &str, count: usize) -> Trace {
    let options = ["trace", "--why", "--json", "--backend", backend, &program("refusals")];
    let mut tracing = sysbeam(&options).args(arguments).start();
    wait_until("the cases", || tracing.stderr().matches(mark).count() >= count);
    tracing.signal(Signal::SIGTERM);
    Trace::parse(&tracing.finish().stderr)
}

#[test]
fn either_source_looks_into_a_living_process() {
    for backend in ["bpf", "ptrace"] {
        let folder = tempfile::tempdir().unwrap();
        let arguments = ["calls", folder.path().to_str().unwrap(), "stay"];
        let count =
            CALLS.len() + WITH_HOOKS.len() + WHILE_ALIVE.len() + SANDBOXED.len() + NETLINK_CASES;
        let trace = trace_until(backend, &arguments, "\"getpgid\"", count);
        assert_causes(&trace, &[CALLS, WHILE_ALIVE].concat());
    }
}

#[test]
fn a_cgroup_that_is_full_of_tasks_is_named() {
    let cgroup = cgroup_with("pids", ["pids.max"; 2], "1");
    let procs = cgroup.join("cgroup.procs");
    let trace = trace_until("bpf", &["fork", procs.to_str().unwrap()], "EAGAIN", 1);
    wait_until("the cgroup to be empty", || fs::remove_dir(&cgroup).is_ok());
    assert_causes(&trace, &[("fork", "limit", "^the limit of 1 tasks of cgroup .*/sysbeam-test")]);
}

#[test]
fn a_killer_is_named_without_why_and_in_a_replay() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("perf.data");
    let file = file.to_str().unwrap();
    sysbeam(&["trace", "record", "-o", file, &program("refusals"), "deaths"]).succeed();
    assert_deaths(&Trace::parse(&sysbeam(&["trace", "--json", "-i", file]).succeed().stderr));
    let lines =
        [r"killed by SIGKILL \(sent by refusals/\d+\) \+\+\+$", r"SIGSEGV \+\+\+$", "RLIMIT_CPU"];
    assert_lines(&sysbeam(&["trace", "-i", file]).succeed().stderr, &lines);
    assert!(!sysbeam(&["strace", "-f", "--input", file]).succeed().stderr.contains("sent by"));
}

#[test]
fn the_oom_killer_is_named_with_the_limit() {
    let cgroup = cgroup_with("memory", ["memory.limit_in_bytes", "memory.max"], "16M");
    let mut tracing =
        sysbeam(&["strace", "--why", "-e", "trace=none", &program("refusals"), "hog"]);
    let ran = tracing.arg(cgroup.join("cgroup.procs")).run();
    wait_until("the cgroup to be empty", || fs::remove_dir(&cgroup).is_ok());
    let line =
        r"\(sent by the OOM killer, probably at the limit of 16 MiB of cgroup sysbeam-test\w+\) \+";
    assert_lines(&ran.stderr, &[line]);
}

/// It allows all but `getsid`, so it can stay loaded.
const SELINUX_POLICY: &str = "(handleunknown allow) (mls false)
    (class process (transition dyntransition getsession)) (classorder (process))
    (sid kernel) (sid security) (sid unlabeled) (sidorder (kernel security unlabeled))
    (user u) (role r) (type t) (userrole u r) (roletype r t)
    (sensitivity s0) (sensitivityorder (s0)) (userlevel u (s0)) (userrange u ((s0) (s0)))
    (context all (u r t ((s0) (s0))))
    (sidcontext kernel all) (sidcontext security all) (sidcontext unlabeled all)
    (allow t self (process (transition dyntransition)))";

fn check_in_guest(kernel: &str, has_new_tracepoints: bool) {
    let guest = Guest::new();
    guest.add(program("refusals"));
    fs::write(guest.path().join("policy.cil"), SELINUX_POLICY).unwrap();
    command("secilc", &["-o", "policy", "policy.cil"]).current_dir(guest.path()).succeed();
    guest.run(
        kernel,
        r#"here=$PWD groups=/sys/fs/cgroup
        echo +memory >$groups/cgroup.subtree_control
        mkdir $groups/{small,doomed}
        echo 8M >$groups/small/memory.max
        cd "$(mktemp -d -p /dev/shm)"
        "$here/sysbeam" trace --why --json -o "$here/all" bash -c '
            "$0" hog $1/small/cgroup.procs
            "$0" pause $1/doomed/cgroup.procs &
            until read -r _ <$1/doomed/cgroup.procs; do sleep 0.1; done
            echo 1 >$1/doomed/cgroup.kill
            wait
            "$0" calls "$PWD"
            "$0" deaths' "$here/refusals" $groups
        rm -r "$PWD"
        rmdir $groups/{small,doomed}
        cd "$here"
        mount -t selinuxfs none /sys/fs/selinux
        dd if=policy of=/sys/fs/selinux/load bs=1M
        echo 1 >/sys/fs/selinux/enforce
        ./sysbeam trace --why --json -o enforcing ./refusals session
        echo 0 >/sys/fs/selinux/enforce
        ./sysbeam trace --why --json -o permissive ./refusals session
        echo -memory >$groups/cgroup.subtree_control"#,
    );
    let trace = guest.trace("all");
    assert_causes(&trace, &[CALLS, WITH_HOOKS].concat());
    assert_eq!(trace.last("bind")["why"]["cause"]["certain"], has_new_tracepoints);
    assert_causes(&trace, if has_new_tracepoints { SANDBOXED } else { &[("sandboxed", "", "")] });
    assert_netlink(&trace);
    let session = |name| guest.trace(name).last("getsid")["why"]["cause"].clone();
    let text = "SELinux denies u:r:t access to the process u:r:t";
    assert_eq!(session("enforcing"), json!({"kind": "lsm", "text": text, "certain": true}));
    assert!(session("permissive").is_null());
    assert_deaths(&trace);
    let limit = json!({"cgroup": "small", "bytes": 8 << 20, "certain": false});
    assert_eq!(killers(&trace, "hog"), [json!({"kind": "oom", "memory_limit": limit})]);
    let killer = &killers(&trace, "pause")[0];
    assert_eq!((&killer["kind"], &killer["comm"]), (&json!("cgroup"), &json!("bash")));
}

#[test]
fn refusals_and_killers_on_linux_6_1() {
    check_in_guest("6.1", false);
}

#[test]
fn refusals_and_killers_on_linux_7_3() {
    check_in_guest("7.3", true);
}
