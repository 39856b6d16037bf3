//! The output cannot be written, or not fast enough.

use super::*;

/// Each kind of tracer, with enough writes to fill a small disk or a pipe.
const TRACERS: [(&str, u32); 8] = [
    ("trace", 5000),
    ("trace --json", 5000),
    ("trace --format perfetto", 5000),
    ("trace --format parquet", 20_000),
    ("trace --backend ptrace", 5000),
    ("trace --lossless", 5000),
    ("trace record", 5000),
    ("strace -f", 10_000),
];

/// Runs each kind of tracer on `work`, with `script` for its `$tracer` and `$writes`. Each must
/// name the cause, leave the command running, and fail.
#[track_caller]
fn assert_each_fails(setting: &str, script: &str, cause: &str) -> Scene {
    let round = |(number, (tracer, writes)): (usize, &(&str, u32))| {
        format!("number={number} tracer='{tracer}' writes={writes}; {script}")
    };
    let rounds: Vec<String> = TRACERS.iter().enumerate().map(round).collect();
    let scene = Scene::play(&format!("{setting}\n{}", rounds.join("\n")));
    assert_eq!(scene.stdout, "ran on\nstatus 1\n".repeat(rounds.len()), "{}", scene.stderr);
    assert_eq!(scene.stderr.matches(cause).count(), rounds.len(), "{}", scene.stderr);
    scene
}

#[test]
fn a_closed_pipe_ends_the_trace_but_not_the_command() {
    let script = r#"$S $tracer -o >(head -c 4 >/dev/null) bash -c "work $writes"; echo status $?"#;
    assert_each_fails("", script, "Broken pipe");
}

#[test]
fn a_full_disk_ends_the_trace_where_it_can_be_read() {
    let script =
        r#"$S $tracer -o d/trace bash -c "work $writes"; echo status $?; mv d/trace $number"#;
    let scene = assert_each_fails("small_disk 160k", script, "No space left on device");
    for text in ["0", "4", "5", "7"].map(|name| scene.read(name)) {
        assert!(text.contains(" execve(") && text.ends_with('\n'), "{text}");
    }
    assert!(scene.json_lines("1").len() > 100);
    assert!(crate::formats::timeline(scene.folder.path(), "2").len() > 100);
    let sql = "select count(*) from read_parquet('3') where type = 'end'";
    assert_eq!(crate::formats::query(scene.folder.path(), sql)[0][0], 0);
    let replay = sysbeam(&["trace", "-i", "6"]).current_dir(&scene.folder).succeed();
    assert_lines(&replay.stderr, &[" execve\\(", "cut short"]);
}

#[test]
fn a_table_on_a_full_disk_keeps_its_whole_row_groups() {
    // Room for more than one group, and then for all but the end of the index.
    let scene = Scene::play(
        r#"$S trace record -e write $WRITERS 1 70000 2>/dev/null
        convert() { $S -i perf.data --format parquet -o $1; echo status $?; }
        convert whole; size=$(stat -c %s whole)
        small_disk $((size - 40000)); convert d/cut; mv d/cut .
        prlimit --fsize=$((size - 1)) $S -i perf.data --format parquet -o late; echo status $?"#,
    );
    assert_eq!(scene.stdout, "status 0\nstatus 1\nstatus 1\n", "{}", scene.stderr);
    let rows = |file: &str| {
        let sql = format!("select count(*), count(ret) from read_parquet('{file}')");
        crate::formats::query(scene.folder.path(), &sql)[0].clone()
    };
    for file in ["cut", "late"] {
        assert!((65536..70004).contains(&rows(file)[0].as_u64().unwrap()), "{}", rows(file));
    }
    assert_eq!(rows("whole")[1], 70000);
}

#[test]
fn a_size_limit_ends_the_trace_after_a_whole_line() {
    let scene = Scene::play("ulimit -f 64; $S --json -o trace bash -c 'work 9000'; echo status $?");
    assert_eq!(scene.stdout, "ran on\nstatus 1\n");
    assert_lines(&scene.stderr, &["cannot write the trace to trace: File too large"]);
    assert!(scene.json_lines("trace").len() > 100);
}

#[test]
fn a_size_limit_kills_no_reader_of_a_recording_but_still_kills_a_command() {
    let scene = Scene::play(
        r#"$S trace record $WRITERS 1 2000 2>/dev/null; ulimit -f 4
        for reader in 'trace -o - -i' 'strace -f -o out --input' 'script -i'; do
            $S $reader perf.data >out; echo status $?
        done
        $S -o /dev/null head -c 9000 /dev/zero >out; echo status $?"#,
    );
    assert_eq!(scene.stdout, "status 1\n".repeat(3) + "status 153\n", "{}", scene.stderr);
    assert_eq!(scene.stderr.matches("File too large").count(), 3, "{}", scene.stderr);
}

#[test]
fn a_failed_write_fails_the_replay_of_a_cut_recording_too() {
    let scene = Scene::play(
        "$S trace record $WRITERS 1 2000 2>/dev/null; truncate -s 100000 perf.data
        for format in text json perfetto parquet; do
            $S -i perf.data --format $format -o /dev/full; echo status $?
        done",
    );
    assert_eq!(scene.stdout, "status 1\n".repeat(4), "{}", scene.stderr);
}

/// Every way to a file: they write `out`, or names that begin so.
const WRITERS_OF_FILES: &str = "'trace' 'trace --format parquet' 'strace' 'strace -A' 'strace -ff' \
    'trace record -q' 'trace record -q --switch-output=1s' 'record -q'";

#[test]
fn files_are_private_and_go_to_the_user_of_sudo() {
    let scene = Scene::play(&format!(
        r#"umask 0
        for tracer in {WRITERS_OF_FILES}; do
            SUDO_UID=1234 SUDO_GID=77 $S $tracer -o out true; stat -c '%a %u %g' out*; rm out*
        done | uniq -c
        for options in 'trace' 'strace -A'; do
            echo old >out; $S $options -o out true; stat -c '%a %u' out; grep -c '^old' out
        done
        echo old >planted; chown 4321 planted; exec 3<planted
        $S strace -A -o planted true; $S -o planted true; stat -c '%a %u' planted; cat <&3
        echo old >shell; SUDO_UID=1234 $S -o /dev/stdout true >shell; stat -c '%a %u' shell
        $S trace record -q -o /dev/stdout true >shell; $S -i shell -o /dev/stdout | grep -c execve"#
    ));
    let expected = "8 600 1234 77\n600 0\n0\n600 0\n1\n600 0\nold\n666 0\n1\n";
    assert_eq!(scene.stdout.trim_start(), expected, "{}", scene.stderr);
    assert_lines(&scene.stderr, &["planted: it is another user's file"]);
}

#[test]
fn root_writes_through_no_link_of_another_user() {
    let scene = Scene::play(&format!(
        r#"mkdir etc home; echo precious >etc/file; chown 4321 home
        ln -s etc folder; ln -s etc/file file; ln -s home theirs; chown -h 4321 folder file theirs
        ln -s folder/file chained; ln -s etc/new own; ln -s loop loop
        for tracer in {WRITERS_OF_FILES}; do $S $tracer -o folder/file echo has run; done
        for path in file chained theirs/out loop; do $S -o $path echo has run; done
        SUDO_UID=4321 $S -o file echo has run; SUDO_UID=4321 $S -o folder/new echo has run
        $S trace record -q -o file true; cat etc/*
        SUDO_UID=4321 $S -o theirs/out true; $S -o own true; ls etc/new home/out"#
    ));
    assert_eq!(scene.stdout, "precious\netc/new\nhome/out\n", "{}", scene.stderr);
    assert_eq!(scene.stderr.matches("another user's symbolic link").count(), 13, "{scene:?}");
    assert_lines(&scene.stderr, &["loop: Too many levels"]);
}

#[test]
fn an_unwritable_path_is_refused_before_the_command_starts() {
    let paths = [
        ("d/trace", "Read-only file system"),
        ("d", "Is a directory"),
        ("no/trace", "No such file"),
    ];
    for (tracer, _) in TRACERS {
        let scene = Scene::play(&format!(
            "small_disk 64k; mount -o remount,ro d
            for path in d/trace d no/trace; do $S {tracer} -o $path echo has run; echo status $?; done"
        ));
        assert_eq!(scene.stdout, "status 1\n".repeat(3), "{tracer}");
        let messages = paths.map(|(path, cause)| format!("{path}.*{cause}"));
        assert_lines(&scene.stderr, &messages.each_ref().map(String::as_str));
    }
}

#[test]
fn a_stalled_pipe_holds_nothing_up_and_gets_everything_later() {
    let scene = Scene::play(
        "for tracer in trace 'trace record'; do
            rm -f worked
            $S $tracer -o >(await test -e worked; cat >\"$tracer\") bash -c 'work 5000' || exit
            wait $!
        done
        $S trace -i 'trace record' -o replay; grep -c 'buf: \"x\",' trace replay",
    );
    assert_eq!(scene.stdout, "ran on\nran on\ntrace:5000\nreplay:5000\n");
}

#[test]
fn a_full_spool_disk_is_named_and_the_loss_is_counted() {
    let scene = Scene::play(
        r#"small_disk 1m; mkfifo pipe; (await test -e worked; holds; cat >trace) <pipe &
        $S -e write -m 2M --spool-dir d -o pipe sh -c '$WRITERS 1 200000; touch worked' || exit
        wait $!; ls -A d; df --output=used d | tail -n 1 | tr -d ' '
        awk '/^LOST/ { n += $2 } / write\(.* = 1$|\+\+\+|---/ { n++ } END { print n }' trace"#,
    );
    assert!(scene.stderr.contains("cannot spool to d: No space left on device"), "{scene:?}");
    // The disk is empty again. The writes, four exits and two signals.
    assert_eq!(scene.stdout, "0\n200006\n");
}

#[test]
fn a_ring_that_overflows_as_it_is_read_is_counted_exactly_in_every_run() {
    let scene = Scene::play(
        r#"set -o pipefail
        for threads in $(seq 4 4 64); do
            $S --json -m 64K --spool-size 0 --rings $((threads / 4 % 2 + 1)) -e write -o - $WRITERS $threads 2000 2>/dev/null |
                { read -r start; holds; echo "$start"; cat; } >$threads || exit
        done"#,
    );
    let mut overflows = 0;
    for threads in (4..=64).step_by(4) {
        let [events, lost] = events_and_lost(&scene.trace(&threads.to_string()));
        // The writes, and the exits of the threads and of the process.
        assert_eq!(events + lost, threads * 2001 + 1, "{threads} threads lost {lost}");
        overflows += u32::from(lost > 0);
    }
    assert!(overflows >= 8, "{overflows}");
}
