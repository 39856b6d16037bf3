//! What a recording needs to be handed over: narrowed copies, absolute paths, and a pager.

use super::*;

const SCRIPT: &str = "exec 3>notes; echo public-then-secret-$((6 * 7)) >&3; cat notes >/dev/null; /bin/true pass$((6 * 7))";

fn copy(folder: &Path, options: &[&str]) -> Ran {
    sysbeam(&["trace", "record", "-i", "all", "-o", "part"]).args(options).current_dir(folder).run()
}

fn holds(folder: &Path, text: &str) -> bool {
    std::fs::read(folder.join("part")).unwrap().windows(text.len()).any(|it| it == text.as_bytes())
}

#[test]
fn a_copy_is_narrowed_and_otherwise_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    record(folder, "all", &["--why"], SCRIPT);
    let replay = |file: &str, options: &[&str]| {
        Trace::of(&[&["-i", folder.join(file).to_str().unwrap()], options].concat()).lines
    };
    copy(folder, &[]).with_status(0);
    assert_eq!(replay("part", &[]), replay("all", &[]));
    assert!(holds(folder, "secret-42") && holds(folder, "pass42"));

    // The descriptors' names came with calls that are left out.
    copy(folder, &["-e", "write,close"]).with_status(0);
    assert_eq!(replay("part", &[]), replay("all", &["-e", "write,close"]));
    sysbeam(&["explain", "--show", "seccomp", "-i", "part"])
        .current_dir(folder)
        .run()
        .with_status(1);

    copy(folder, &["--string-limit", "12"]).with_status(0);
    assert_eq!(
        replay("part", &["-e", "read,write,openat"]),
        replay("all", &["-e", "read,write,openat", "--string-limit", "12"])
    );
    assert!(holds(folder, "public-then-") && !holds(folder, "ecret-42"));
    let write = replay("part", &["-e", "write", "--string-limit", "99"])
        .into_iter()
        .find(|it| it["name"] == "write");
    assert_eq!(
        write.unwrap()["args"]["buf"],
        serde_json::json!({"text": "public-then-", "truncated": true})
    );

    copy(folder, &["--no-payloads"]).with_status(0);
    assert!(!holds(folder, "public") && !holds(folder, "pass42") && holds(folder, "notes"));

    assert_lines(&copy(folder, &["--why"]).with_status(2).stderr, &["--why needs a live trace"]);
    assert_lines(&copy(folder, &["true"]).with_status(2).stderr, &["a command needs a live trace"]);
    assert_lines(
        &copy(folder, &["--string-limit", "99"]).with_status(2).stderr,
        &["only 32 bytes"],
    );
    assert_lines(
        &copy(folder, &["-o", "all"]).with_status(2).stderr,
        &["would replace the recording"],
    );
}

#[test]
fn each_call_has_its_absolute_path_under_one_name() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("cd {}; mkdir d; echo >d/../d/a; rm -r d", folder.path().display());
    let trace = Trace::of(&["sh", "-c", &script]);
    let path = |name: &str| format!("{}/{name}", folder.path().display());
    assert_eq!(trace.last("write")["abspath"], path("d/a"));
    let removed =
        Vec::from_iter(trace.calls("unlinkat").iter().map(|it| it["abspath"].as_str().unwrap()));
    assert_eq!(removed, [path("d/a"), path("d")]);
    assert!(trace.last("brk").get("abspath").is_none());
    assert_eq!(trace.of_type("exec")[0]["argv"], serde_json::json!(["sh", "-c", script]));
}

#[test]
fn a_replay_that_is_piped_from_a_terminal_goes_down_the_pipe() {
    let file = recording("fault_missing_library");
    let terminal = nix::pty::openpty(None, None).unwrap();
    for replay in [["trace", "-i"], ["strace", "--input"]] {
        let piped = sysbeam(&replay)
            .arg(&file)
            .stderr(terminal.slave.try_clone().unwrap())
            .args(["-e", "execve"])
            .output()
            .unwrap();
        assert_lines(&String::from_utf8_lossy(&piped.stdout), &[r"execve\("]);
        // A script that reads standard error goes on finding it there.
        let scripted = sysbeam(&replay).arg(&file).output().unwrap();
        assert!(scripted.stdout.is_empty() && !scripted.stderr.is_empty());
    }
}
