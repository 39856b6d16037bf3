//! Runs in which the nearest failure is not the cause, or a call does not do what its name says.

use serde_json::json;

use super::views::row;
use super::*;

fn explained_anew(options: &[&str], command: [&str; 3]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    explained_in(folder.path(), &[options, &["--"], &command].concat())
}

fn shell(script: &str) -> Value {
    explained_anew(&[], ["sh", "-c", script])
}

fn python(options: &[&str], program: &str) -> Value {
    let program = format!("import ctypes, os, socket, subprocess, sys\n{program}");
    explained_anew(options, ["python3", "-c", &program])
}

#[test]
fn a_failure_that_was_handled_is_not_the_cause() {
    let runs = [
        (shell("cat .env 2>/dev/null; echo 'error: DB is not set' >&2; exit 2"), "DB is not set"),
        (python(&[], "subprocess.run(['cat', '.env']); 1 / 0"), "ZeroDivisionError"),
        (python(&[], "os.path.exists('.env'); sys.exit('error: .env failed')"), "error: .env"),
    ];
    for (report, words) in runs {
        let first = &report["findings"][0];
        assert!(!first["text"].as_str().unwrap().contains(".env"), "{report:#}");
        assert!(told(first).contains(words), "{report:#}");
    }
    let passed_on = python(&[], "subprocess.run(['cat', '.env'], check=True, capture_output=True)");
    assert!(passed_on["findings"][0]["text"].as_str().unwrap().contains(".env"), "{passed_on:#}");
}

#[test]
fn a_namesake_does_not_make_up_for_a_missing_file() {
    let report = shell("mkdir a b; touch b/conf; exec cat a/conf b/conf");
    let first = told(&report["findings"][0]);
    assert!(first.starts_with("not_found") && first.contains("a/conf"), "{report:#}");
}

#[test]
fn an_earlier_programs_words_are_not_the_last() {
    let report = shell("echo 'error: harmless' >&2; exec /bin/false");
    assert!(!told(&report["findings"][0]).contains("harmless"), "{report:#}");
}

#[test]
fn any_free_port_makes_up_for_one_that_is_taken() {
    let program = "a, b = socket.create_server(('127.0.0.1', 0)), socket.socket()
try: b.bind(a.getsockname())
except OSError: b.bind(('127.0.0.1', 0))";
    assert_healthy(&python(&[], program));
}

#[test]
fn peers_count_only_what_is_known_to_have_happened() {
    let program = "server, deaf = socket.create_server(('127.0.0.1', 0)), socket.socket()
client = socket.create_connection(server.getsockname())
server.accept()[0].send(b'hello'); client.recv(9, socket.MSG_PEEK); client.recv(9)
deaf.bind(('127.0.0.2', 0)); hasty = socket.socket(); hasty.setblocking(False)
hasty.connect_ex(deaf.getsockname())
ear, mouth = [socket.socket(type=socket.SOCK_DGRAM) for _ in 'ab']
ear.bind(('127.0.0.1', 0)); mouth.sendto(b'abc', ear.getsockname())";
    let report = python(&["--show", "network"], program);
    let figures = |it: &Value| json!([it["unconfirmed"], it["sent_bytes"], it["received_bytes"]]);
    // In some environments the C library also asks a daemon for the user's name.
    let peers = items(&report["peers"]).iter().filter(|it| it["protocol"] != "UNIX");
    let outgoing = peers.filter(|it| it["direction"] == "out");
    let expected = json!([[0, 0, 5], [0, 3, 0], [1, 0, 0]]);
    assert_eq!(json!(Vec::from_iter(outgoing.map(figures))), expected, "{report:#}");
}

#[test]
fn a_file_that_is_swapped_or_replaced_is_neither_new_nor_gone() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a", "b", "c", "d"] {
        std::fs::write(folder.path().join(name), "").unwrap();
    }
    let program = "import ctypes, os
ctypes.CDLL(None).renameat2(-100, b'a', -100, b'b', 2); os.rename('c', 'd')";
    let report = explained_in(folder.path(), &["--show", "files", "python3", "-c", program]);
    let path = |name| format!("{}/{name}", folder.path().display());
    let what = ["a", "b", "c", "d"].map(|name| &row(&report["files"], "path", &path(name))["what"]);
    assert_eq!(json!(what), json!([["renamed_to"], ["renamed_to"], ["removed"], ["renamed_to"]]));
}

#[test]
fn runs_do_not_differ_by_their_uuids() {
    let folder = tempfile::tempdir().unwrap();
    for file in ["good", "other"] {
        record(folder.path(), file, &[], "read id </proc/sys/kernel/random/uuid; touch job-$id");
    }
    let report = explained_in(folder.path(), &["-i", "other", "--against", "good"]);
    assert!(items(&report["findings"]).iter().all(|it| !told(it).contains("job-")), "{report:#}");
}

#[test]
fn the_copies_that_python_keeps_for_its_mappings_are_no_leak() {
    let program = "import mmap, time
file, maps = open(sys.executable, 'rb'), []
for _ in range(200): maps.append(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)); time.sleep(0.001)
os._exit(0)";
    assert_healthy(&python(&[], program));
}

#[test]
fn a_client_from_before_the_attach_is_blocked_only_if_it_was_the_last_to_send() {
    // The server is the client's child, in a network namespace that is not the tracer's.
    let program = "import os, socket, sys, time
server = socket.create_server(('127.0.0.1', 5000))
if os.fork() == 0:
    peer = server.accept()[0]; peer.recv(9); time.sleep(0.05); peer.send(b'ok')
    while peer.recv(9): pass
    os._exit(0)
client = socket.create_connection(('127.0.0.1', 5000)); client.send(b'hello'); client.recv(9)
if sys.argv[1] == 'asks': time.sleep(0.05); client.send(b'and?')
open(sys.argv[2], 'w'); client.recv(9)";
    for role in ["listens", "asks"] {
        let folder = tempfile::tempdir().unwrap();
        let ready = folder.path().join("ready");
        let script = "ip link set lo up; exec /usr/bin/python3 -c \"$@\"";
        let mut client = command("unshare", &["-n", "sh", "-ec", script, "sh", program, role]);
        let client = client.arg(&ready).start();
        let wchan = || std::fs::read_to_string(format!("/proc/{}/wchan", client.pid())).unwrap();
        wait_until("the read", || ready.exists() && wchan() == "wait_woken");
        let report = explained(&["-p", &client.pid().to_string(), "true"]);
        match role {
            "listens" => assert_healthy(&report),
            _ => assert_lines(
                &told(&report["findings"][0]),
                &["^blocked: .* for data from 127.0.0.1:5000"],
            ),
        }
    }
}
