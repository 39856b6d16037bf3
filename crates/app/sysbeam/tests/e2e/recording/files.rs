//! Where a recording goes, and what is left of one that is cut.

use nix::sys::signal::Signal;

use super::*;

fn writes_in(folder: &Folder, file: &str) -> usize {
    let trace = Trace::parse(&folder.output(&format!("trace --json -o - -i {file}")));
    let writes = trace.calls("write");
    assert!(writes.iter().all(|call| call["fds"]["1"] == "/dev/null"), "{writes:?}");
    writes.iter().filter(|call| call["ret"] == 1).count()
}

pub fn switched_files(folder: &Folder) -> Vec<String> {
    let names = folder
        .0
        .path()
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| has_line(name, r"^perf\.data\.\d{16}$")).collect();
    names.sort();
    names
}

#[test]
fn the_file_is_private_and_the_last_one_is_kept() {
    let folder = Folder::new();
    fs::write(folder.path("perf.data"), "precious").unwrap();
    folder.sysbeam("trace record no-such-command").run().with_status(127);
    folder.sysbeam("record -e no:such_event true").run().with_status(2);
    assert_eq!(folder.bytes("perf.data"), b"precious");
    let ran = folder.sysbeam("trace record true").succeed();
    assert!(
        has_line(&ran.stderr, r"^sysbeam: wrote [\d.]+ MB to perf.data \(\d+ samples\)$"),
        "{ran:?}"
    );
    assert_eq!(folder.bytes("perf.data.old"), b"precious");
    assert_eq!(folder.path("perf.data").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let ran = folder.sysbeam("trace record -o no/where touch ran").run().with_status(1);
    assert!(
        ran.stderr.contains("cannot create no/where") && !folder.path("ran").exists(),
        "{ran:?}"
    );
}

#[test]
fn pipes_carry_recordings_and_not_the_commands_output() {
    let folder = Folder::new();
    for script in [
        "$SYSBEAM trace record -o - echo hello | $SYSBEAM trace -i - -o -",
        "$SYSBEAM trace record -z -o - echo hello | $SYSBEAM trace -i - -o -",
        "$SYSBEAM trace record echo hello >&2; cat perf.data | $SYSBEAM trace -i - -o -",
    ] {
        let ran = folder.shell(script).succeed();
        assert_lines(&ran.stdout, &[r#"write\(.*"hello\\n""#, "exited with 0"]);
        assert!(has_line(&ran.stderr, "^hello$") && !ran.stderr.contains("warning"), "{ran:?}");
    }
}

#[test]
fn max_size_ends_the_recording_and_not_the_command() {
    let folder = Folder::new();
    let ran = folder
        .sysbeam("trace record --max-size 200K sh -c")
        .arg(dd(5000) + "; exit 5")
        .run()
        .with_status(5);
    assert!(ran.stderr.contains("reached --max-size"), "{ran:?}");
    assert!((200 << 10..300 << 10).contains(&folder.bytes("perf.data").len()));
    assert!((100..5000).contains(&writes_in(&folder, "perf.data")));
}

#[test]
fn switched_files_stand_alone_and_lose_nothing() {
    let folder = Folder::new();
    folder.output(&format!("trace record --switch-output=100K {}", dd(1000)));
    let files = switched_files(&folder);
    assert!(files.len() > 3 && !folder.path("perf.data").exists(), "{files:?}");
    assert_eq!(files.iter().map(|file| writes_in(&folder, file)).sum::<usize>(), 1000);
    assert_lines(&folder.perf(&format!("script -i {}", files[2])).stdout, &["^ +dd .*NR 1 "]);

    let folder = Folder::new();
    folder.output(&format!("trace record --switch-output=100K --switch-max-files 2 {}", dd(1000)));
    assert_eq!(switched_files(&folder).len(), 2);
}

#[test]
fn a_signal_or_the_time_switches_files() {
    for (when, nudge) in [("", "kill -USR2 $PPID"), ("=1s", ":")] {
        let folder = Folder::new();
        let script = format!("{nudge}; until ls perf.data.2* 2>/dev/null; do sleep 0.05; done");
        folder
            .sysbeam(&format!("record -e page-faults -c 1 --switch-output{when} sh -c"))
            .arg(script)
            .succeed();
        let files = switched_files(&folder);
        assert!(files.len() >= 2, "{files:?}");
        let last = folder.output(&format!("script -F comm -i {}", files[files.len() - 1]));
        assert!(!last.contains(':'), "every thread has a name: {last}");
    }
}

#[test]
fn a_killed_recorder_leaves_a_file_that_opens() {
    for compression in ["-q", "-z"] {
        let folder = Folder::new();
        let mut recorder = folder
            .sysbeam(&format!("trace record {compression} sh -c"))
            .arg("echo marker; exec sleep 1000")
            .start();
        let replay = || folder.sysbeam("trace -i perf.data -o -").run();
        wait_until("the write to reach the file", || replay().stdout.contains("nanosleep"));
        recorder.signal(Signal::SIGKILL);
        recorder.finish();
        let ran = replay().with_status(0);
        assert!(
            ran.stdout.contains(r#""marker\n""#) && ran.stderr.contains("cut short"),
            "{ran:?}"
        );
        assert_lines(
            &folder.output("script --header"),
            &["^# hostname : ", "raw_syscalls:sys_enter: NR 1 "],
        );
        assert!(!folder.output("trace -i perf.data -o - --json").contains(r#""type":"end""#));
    }
}

#[test]
fn a_full_disk_and_a_partial_copy_leave_files_that_open() {
    let folder = Folder::new();
    let script = format!(
        "mkdir small; mount -t tmpfs -o size=200k none small
         $SYSBEAM trace record -o small/perf.data {0} || echo status $?
         cp small/perf.data full.data
         $SYSBEAM trace record {0}; head -c 200001 perf.data > partial.data",
        dd(5000)
    );
    let ran = folder.command("unshare", "-m bash -ec").arg(script).succeed();
    assert!(
        ran.stdout == "status 1\n" && ran.stderr.contains("No space left on device"),
        "{ran:?}"
    );
    for file in ["full.data", "partial.data"] {
        let ran = folder.sysbeam(&format!("trace -o - -i {file}")).succeed();
        assert!(
            ran.stdout.matches(" write(").count() > 100 && ran.stderr.contains("cut short"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn a_slow_read_shows_progress_on_a_terminal() {
    let folder = Folder::new();
    folder.shell(&format!("$SYSBEAM trace record -o - {} > piped.data", dd(3000))).succeed();
    // The rest comes only once the reader has started, and has been at it for a while.
    let read = "(head -c 200000 piped.data; sleep 0.7; tail -c +200001 piped.data) | $SYSBEAM report --stats -i -";
    let terminal = folder.command("script", "-qe /dev/null -c").arg(read).succeed().stdout;
    assert!(
        terminal.contains("sysbeam: read 0 MiB") && terminal.contains("SAMPLE events"),
        "{terminal}"
    );
    assert_eq!(folder.shell(read).succeed().stderr, "");
}
