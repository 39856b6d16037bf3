//! What a recording must not hold, sought in the file's bytes.

use super::*;

const SOURCES: [&str; 2] = ["bpf", "ptrace"];
const TEXTS: [&str; 14] = [
    "own_argument",
    "mount",
    "fsconfig",
    "description",
    "key",
    "attribute",
    "value",
    "argument",
    "variable",
    "option",
    "data",
    "netlink",
    "control",
    "if",
];

/// Records `planted`, and gives the file's bytes as text and its replay.
fn record(options: &str) -> (String, String) {
    let (folder, program) = (Folder::new(), compile("recording/planted.c", &["-static"]));
    let line = format!("trace record --no-abbrev {options} {program} SHOWN_own_argument");
    folder.sysbeam(&line).succeed();
    let bytes = String::from_utf8_lossy(&folder.bytes("perf.data")).into_owned();
    (bytes, folder.output("strace --input perf.data -a1 -o -"))
}

#[track_caller]
fn assert_lacks(bytes: &str, word: &str) {
    let around = |at: usize| bytes[at..].chars().take(60).collect::<String>();
    assert_eq!(bytes.find(word).map(around), None);
}

const IN_BOTH: [&str; 7] = [
    r#"^connect\(-1, \{sa_family=AF_UNIX, sun_path="/nonexistent/socket"\}, 110\)"#,
    r#"^connect\(-1, \{sa_family=AF_INET, sin_port=htons\(9\), sin_addr=inet_addr\("127.0.0.1"\)\}, 128\)"#,
    r"^getdents64\(.* /\* \d+ entries \*/",
    r"^getdents64\(.* /\* \d{3,} entries \*/",
    r"^--- SIGURG \{si_signo=SIGURG, si_code=SI_QUEUE, si_pid=1, si_uid=2, si_int=3, si_ptr=0x3\}",
    r#"^access\("/nonexistent/path", F_OK\)"#,
    r#"^getcwd\("/"#,
];

#[test]
fn no_recording_holds_bytes_that_no_line_shows() {
    for source in SOURCES {
        let (bytes, replay) = record(&format!("--backend {source}"));
        // Four letters of it may be a number that does show.
        for stale in ["STALE", "TALES", "ALEST", "LESTA", "ESTAL"] {
            assert_lacks(&bytes, stale);
        }
        for text in TEXTS {
            assert!(bytes.contains(&format!("SHOWN_{text}")), "{text} on {source}");
        }
        assert_lines(&replay, &IN_BOTH);
    }
}

#[test]
fn a_path_of_a_call_that_is_under_way_ends_at_its_nul() {
    let (folder, program) = (Folder::new(), compile("recording/planted.c", &["-static"]));
    folder.command("mkfifo", "fifo").succeed();
    let waiting = folder.command(&program, "fifo").start();
    let call = || fs::read_to_string(format!("/proc/{}/syscall", waiting.pid())).unwrap();
    wait_until("the open", || call().starts_with(&format!("{} ", libc::SYS_openat)));
    folder.output(&format!("trace record -p {} true", waiting.pid()));
    assert_lacks(&String::from_utf8_lossy(&folder.bytes("perf.data")), "LESTALE");
    assert_lines(&folder.output("trace -i perf.data -o -"), &[r#"openat\(.*"fifo""#]);
}

#[test]
fn a_tracepoint_has_no_more_of_a_buffer_than_the_limit() {
    let folder = Folder::new();
    let options = "--string-limit 4 -e syscalls:sys_enter_write";
    let run = |line: &str| {
        folder.sysbeam(&format!("{line} {options} printf %s%s keptH IDDEN")).succeed().stderr
    };
    // Older kernels have no such field.
    let has_field = run("trace").contains("__buf_val");
    assert_eq!(run("trace").contains(r#"__buf_val: "kept"..."#), has_field);
    assert_eq!(run("trace --json").contains(r#"{"text":"kept","truncated":true}"#), has_field);
    run("trace record");
    assert_lacks(&String::from_utf8_lossy(&folder.bytes("perf.data")), "HIDDEN");
    assert_eq!(folder.output("trace -i perf.data -o -").contains(r#""kept"..."#), has_field);
}

#[test]
fn no_payloads_leaves_only_paths_addresses_and_numbers() {
    for source in SOURCES {
        let (bytes, replay) = record(&format!("--no-payloads --backend {source}"));
        for word in ["SHOWN", "STALE", "REGISTER", "password="] {
            assert_lacks(&bytes, word);
        }
        assert_lines(&replay, &IN_BOTH);
        assert_lines(
            &replay,
            &[
                r#"^execve\(".*/planted", \[0x\w+, 0x\w+\]"#,
                r#"^mount\("a", "/nonexistent", 0x\w+, 0, 0x\w+\)"#,
                r#"^mount\("b", "/nonexistent/proc", "#,
                r"^sendmsg\(.*cmsg_len=29, .*cmsg_data=0x\w+\}",
                r"^ioctl\(\d+, SIOCGIFINDEX, 0x\w+\)",
            ],
        );
    }
}

#[test]
fn no_payloads_refuses_tracepoints_that_carry_text() {
    let folder = Folder::new();
    folder.output("trace record --no-payloads -e sched:* true");
    let ran = folder.sysbeam("trace record --no-payloads -e printk:console true").run();
    assert_lines(&ran.with_status(2).stderr, &["printk:console may hold the data itself"]);
}
