//! Sizes at the extremes are cut and marked, and what is past a limit is refused.

use super::*;

/// Runs each of `cases` with 512 MiB and 20 seconds of CPU time, which would end it by a signal.
/// They are arguments, each with the exit status and the message that it must get.
#[track_caller]
fn assert_refused(setting: &str, cases: &[(&str, u8, &str)]) {
    let run = |(number, (arguments, ..)): (usize, &(&str, u8, &str))| {
        format!("{arguments} 2>{number}; echo $?\n")
    };
    let runs: String = cases.iter().enumerate().map(run).collect();
    let repeat = r#"repeat() { yes "$1" | head -n $2 | tr -d '\n'; }"#;
    let scene = Scene::play(&format!("{repeat}; {setting}\nulimit -d 524288 -t 20\n{runs}"));
    assert_eq!(scene.stdout.lines().count(), cases.len(), "{}", scene.stdout);
    for (number, (status, case)) in scene.stdout.lines().zip(cases).enumerate() {
        let message = scene.read(&number.to_string());
        assert!(
            status == case.1.to_string() && message.contains(case.2),
            "{}: {status}: {message:.2000}",
            case.0
        );
    }
}

#[test]
fn a_filter_or_selector_past_its_limit_is_refused() {
    assert_refused(
        "",
        &[
            (
                r#"$S --filter "$(repeat 'pid == 1 || ' 10000) pid == 2" echo ran"#,
                2,
                "can have 16384 bytes",
            ),
            (
                r#"$S --trigger "$(repeat 'pid == 1 || ' 1400) pid == 2" --last 1 echo ran"#,
                2,
                "can have 16384 bytes",
            ),
            (r#"$S --filter "$(repeat '(' 16000)" echo ran"#, 2, "the most is 64"),
            (r#"$S --filter "$(repeat x 16000) == 1" echo ran"#, 2, "xxx"),
            (r#"$S --filter "flags == $(repeat X 16000)" echo ran"#, 2, "XXX"),
            (
                r#"$S -e sched:sched_process_exec --filter "filename == $(repeat x 240)" echo ran"#,
                2,
                "too long to test",
            ),
            (r#"$S -e "sched:$(repeat x 100000)" echo ran"#, 2, "no tracepoint matches"),
            (r#"$S -e "$(repeat x 100000)" echo ran"#, 2, "no system call is named"),
            (r#"$S -e "/$(repeat '(x{99})' 1)$(repeat '{99}' 9)" echo ran"#, 2, "size limit"),
        ],
    );
}

#[test]
fn the_longest_filter_works() {
    let scene = Scene::play(
        r#"filter="$(printf 'ret == %d || ' $(seq 1000 2080)) ret == 3"; echo ${#filter}
        ulimit -d 524288 -t 60; $S --json -o trace --filter "$filter" bash -c 'printf abc; printf de' >/dev/null"#,
    );
    assert!((16_000..=16_384).contains(&scene.stdout.trim().parse().unwrap()));
    let trace = scene.trace("trace");
    assert_eq!(
        trace.calls("write").iter().map(|it| &it["args"]["buf"]).collect::<Vec<_>>(),
        ["abc"]
    );
}

#[test]
fn a_script_past_its_limit_is_refused() {
    assert_refused(
        r#"truncate -s 100G huge.c huge.o; ln -s /dev/zero endless.o
        printf '#define a(x) x x x x x x x x\na(a(a(a(a(a(a(a(a(a(a(a(;))))))))))))' >macros.c
        printf '#include <stdio.h>\nSEC("exec=huge.o;p=f") int f(void *r) { return 1; }' >probe.c"#,
        &[
            ("$S -e huge.c echo ran", 1, "64 MiB"),
            ("$S -e huge.o echo ran", 1, "64 MiB"),
            ("$S -e endless.o echo ran", 1, "not a regular file"),
            ("$S -e macros.c echo ran", 1, "may use 1 GiB"),
            ("$S -e probe.c echo ran", 1, "huge.o"),
        ],
    );
}

#[test]
fn a_file_past_its_limit_is_refused() {
    assert_refused(
        r#"unset PERF_CONFIG; $S trace record -q true; $S trace record -q -o - true >piped
        head -c 1048577 /dev/zero | tr '\0' '\n' >.perfconfig
        patch() { printf "$3" | dd of=$1 bs=1 seek=$2 conv=notrunc status=none; }
        # Entries of 128 bytes, and 64 GiB of them.
        cp perf.data events; patch events 16 '\x80\0'; patch events 32 '\0\0\0\0\x10'; truncate -s 100G events
        # Nearly 4 GiB of tracepoints' formats.
        formats() { head -c 16 piped; printf '\x42\0\0\0\0\0\x10\0\xf0\xff\xff\xff\0\0\0\0'; cat /dev/zero; }"#,
        &[
            ("$S echo ran", 2, ".perfconfig has more than the 1 MiB"),
            ("PERF_CONFIG=/dev/zero $S echo ran", 2, "/dev/zero has more than the 1 MiB"),
            ("$S script -i /dev/zero", 1, "not a perf.data file"),
            ("$S report -i events", 1, "the most is 256 MiB"),
            ("formats | $S script -i -", 1, "the most is 256 MiB"),
            ("$S report --kallsyms /dev/zero", 1, "over 128 MiB"),
        ],
    );
}

#[test]
fn sizes_at_the_extremes_are_cut_and_marked() {
    let traced = |options: &str| {
        let tracer = format!("$S -e write,writev,execve,lseek --fail-on-loss {options}");
        let work = format!("holds; exec prlimit --stack=33554432 {}", program("extremes"));
        Scene::play(&format!("{tracer} bash -c '{work}'")).stderr
    };
    assert_lines(
        &traced(""),
        &[
            r#"write\(fd: 3</dev/null>, buf: "w{32}"\.\.\., count: 2147483648\) = 2147479552$"#,
            r#"writev\(.*iov_len: 1\}, \.\.\.\], vlen: 1024\) = 1024$"#,
            r"lseek\(fd: \d+<\.\.\.(/d)+>, offset: 1\)",
            r#"execve\(filename: "/bin/true", argv: \[.*"a{32}"\.\.\., \.\.\.\], .* = 0$"#,
        ],
    );
    let whole = traced("--string-limit 1M");
    let line_of = |start: &str| whole.lines().rfind(|line| line.contains(start)).unwrap();
    assert_eq!(line_of(" write(").matches('w').count(), 1 + (1 << 20));
    assert_eq!(line_of(" writev(").matches(r#"iov_base: "w""#).count(), 1024);
    assert_eq!(line_of(" execve(").matches(&format!("\"{}\"", "a".repeat(2047))).count(), 1024);
}
