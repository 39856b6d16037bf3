//! Who holds what a call waits for, what was ready in epoll, and why the network.

use nix::sys::signal::{SIGKILL, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::*;

/// A task of `holders held`, and its cause. `NAME/` stands for that task with its id.
const HELD: &[(&str, &str)] = &[
    ("on-mutex", "the mutex is held by mutex-owner/"),
    ("on-pi-mutex", "the mutex is held by mutex-owner/"),
    ("on-futex", ""),
    ("on-byte-2", "the file's lock is held by byte-2-owner/"),
    ("on-byte-3", "the file's lock is held by byte-3-owner/"),
    ("on-flock", "the file's lock is held by flock-owner/"),
    ("on-pipe", "the other end is held by pipe-writer/"),
    ("on-pipe-reused", ""),
    ("on-other-peer", ""),
    ("on-socket", "the other end is held by socket-peer/"),
    ("on-child", "waiting for the child child/"),
    ("on-window", "the peer's receive window is full"),
    ("on-loss", "data is being retransmitted, since the peer has not acknowledged it"),
    ("on-connect", "the peer has not answered the connect yet"),
    ("on-quiet", ""),
];

fn text_of(call: &Value) -> &str {
    call["why"]["cause"]["text"].as_str().unwrap_or_default()
}

/// The last call that was made under this name, apart from the one that gave it up.
fn last_of<'a>(trace: &'a Trace, comm: &str) -> &'a Value {
    let is_it = |call: &&Value| call["comm"] == comm && call["name"] != "prctl";
    trace.of_type("syscall").into_iter().rfind(is_it).expect(comm)
}

/// For `holders all`.
pub fn assert_network_and_ready(trace: &Trace) {
    for (comm, text, has_figures) in [
        (
            "refused",
            "the connect was refused: nothing listens there, or a firewall rejects it",
            false,
        ),
        ("accepted", "the connect has succeeded", true),
        ("unanswered", "the peer has not answered the connect yet", false),
        ("quiet", "", true),
        ("reset", "the connection was reset", true),
        ("abandoned", "the connection has ended in a reset or a timeout", true),
        ("shut-down", "", true),
        ("lossy", "data is being retransmitted, since the peer has not acknowledged it", true),
        ("full", "the peer's receive window is full", true),
        ("local", "", false),
        ("one-ready", "ready: 70<anon_inode:[eventfd]>", false),
        ("ambiguous", "", false),
    ] {
        let call = last_of(trace, comm);
        let has_round_trip = call["why"]["tcp"]["rtt_us"].as_u64() > Some(0);
        assert_eq!((text_of(call), has_round_trip), (text, has_figures), "{call}");
    }
    let figure = |comm, name: &str| last_of(trace, comm)["why"]["tcp"][name].as_u64().unwrap();
    assert!(figure("lossy", "retransmits") > 0 && figure("quiet", "retransmits") == 0);
    assert!(figure("full", "send_window") < figure("quiet", "send_window"));
}

#[test]
fn a_tcp_call_has_its_connections_state_and_epoll_its_descriptors() {
    assert_network_and_ready(&Trace::of(&["--why", &program("holders"), "all"]));
}

#[test]
fn ptrace_tells_a_refusal_and_a_reset() {
    let trace = Trace::of(&["--why", "--backend", "ptrace", &program("holders"), "network"]);
    assert!(text_of(last_of(&trace, "refused")).starts_with("the connect was refused"));
    assert_eq!(text_of(last_of(&trace, "reset")), "the connection was reset");
    assert!(last_of(&trace, "local")["why"].is_null());
}

#[test]
fn a_blocked_call_names_who_holds_it_with_either_source() {
    for backend in ["bpf", "ptrace"] {
        let arguments =
            ["trace", "--why", "--json", "--backend", backend, &program("holders"), "held"];
        let mut tracing = sysbeam(&arguments).start();
        let so_far =
            |text: String| Vec::<Value>::from_iter(text.lines().flat_map(serde_json::from_str));
        // Setting a scene up can block too.
        let stuck = |lines: &[Value], comm: &str| {
            let names =
                ["futex", "fcntl", "flock", "wait4", "recvfrom", "sendto", "write", "connect"];
            let is_final = |line: &Value| {
                names.iter().any(|name| line["name"] == *name)
                    || comm.starts_with("on-pipe") && line["name"] == "read"
            };
            let last = lines.iter().rfind(|line| line["comm"] == comm)?;
            (last["type"] == "blocked" && is_final(last)).then(|| last.clone())
        };
        let mut lines = Vec::new();
        wait_until("all to block", || {
            lines = so_far(tracing.stderr());
            HELD.iter().all(|(comm, _)| stuck(&lines, comm).is_some())
        });
        let id_of = |comm: &str| {
            lines.iter().find(|line| line["comm"] == comm).unwrap()["pid"].as_i64().unwrap()
        };
        kill(Pid::from_raw(id_of("holders") as i32), SIGKILL).unwrap();
        tracing.finish();
        for (comm, text) in HELD {
            let holder = text.strip_suffix('/').and_then(|it| it.rsplit(' ').next());
            let id = holder.map(|it| id_of(it).to_string()).unwrap_or_default();
            let call = stuck(&lines, comm).unwrap();
            assert_eq!(text_of(&call), format!("{text}{id}"), "{backend}: {call}");
            assert_ne!(call["why"]["cause"]["certain"], true, "{call}");
        }
    }
}
