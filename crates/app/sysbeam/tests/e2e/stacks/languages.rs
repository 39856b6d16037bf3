//! A known chain with its lines in each language, from the start and on attaching to a hang.

use super::*;

#[track_caller]
fn assert_chain(words: &[&str], file: &str) -> [Value; 2] {
    let waits = waits_of(words);
    for call in &waits {
        assert_eq!(in_file(call, file), marked(file), "{words:?}: {call}");
        assert_eq!(call.get("stack_truncated"), None, "{words:?}: {call}");
    }
    waits
}

/// Runs a compiler with `-o PROGRAM SOURCE`, and checks the program. Its first frame is inlined.
fn assert_compiled(compiler: &mut std::process::Command, file: &str) {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("chain");
    compiler.arg("-o").arg(&program).arg(source(file)).succeed();
    let [call, _] = assert_chain(&[program.to_str().unwrap()], file);
    let mut frames = call["stack"].as_array().unwrap().iter();
    let first = frames.find(|it| it["file"].as_str().is_some_and(|it| it.ends_with(file)));
    assert_eq!(first.unwrap()["inlined"], true, "{call}");
}

#[test]
fn c_against_glibc_and_musl() {
    assert_compiled(&mut command("gcc", &["-O2", "-g"]), "chain.c");
    assert_compiled(&mut command("musl-gcc", &["-O2", "-g"]), "chain.c");
    assert_compiled(&mut command("musl-gcc", &["-O2", "-g", "-static"]), "chain.c");
}

#[test]
fn gos_frame_that_faulted_has_the_line_of_the_fault() {
    let folder = tempfile::tempdir().unwrap();
    let mut go = command("go", &["build", "-o", "fault"]);
    go.arg(source("fault.go")).env("GOCACHE", folder.path()).current_dir(&folder).succeed();
    let program = folder.path().join("fault");
    let trace = Trace::of(&["-e", "getppid", "--max-stack=20", program.to_str().unwrap()]);
    assert_eq!(in_file(trace.last("getppid"), "fault.go"), marked("fault.go"));
}

#[test]
fn rust() {
    assert_compiled(&mut command("rustc", &["-O", "-g", "--edition=2021"]), "chain.rs");
}

#[test]
fn stripped_go() {
    let cache = tempfile::tempdir().unwrap();
    let mut go = command("go", &["build", "-ldflags=-s -w"]);
    assert_compiled(go.env("GOCACHE", cache.path()).env("CGO_ENABLED", "0"), "chain.go");
}

/// Debian's, and those that `./dev test` names in `SYSBEAM_PYTHONS`.
#[test]
fn every_cpython_has_its_frames_among_the_native_ones() {
    let others = std::env::var("SYSBEAM_PYTHONS").unwrap_or_default();
    let pythons = Vec::from_iter(others.split_whitespace().chain(["/usr/bin/python3"]));
    assert!(pythons.len() >= 3 || std::env::var_os("CI").is_none(), "CI needs SYSBEAM_PYTHONS");
    let script = source("chain.py");
    for python in pythons {
        for call in assert_chain(&[python, "-S", script.to_str().unwrap()], "chain.py") {
            let frames = call["stack"].as_array().unwrap();
            let place = |name: &str| frames.iter().position(|it| it["symbol"] == name).unwrap();
            let [last, inner, outer] = ["schließlich", "inner", "outer"].map(place);
            assert_eq!(frames[last]["language"], "python");
            // `sorted` lies between the first two, and the thread's start beyond them all.
            assert!(last > 1 && inner > last + 2 && outer + 2 < frames.len(), "{python}: {call}");
            assert!(frames.last().unwrap()["language"].is_null(), "{python}: {call}");
        }
    }
}

#[test]
fn a_python_that_is_seen_in_the_middle_of_its_exec_gets_its_frames() {
    let script = source("chain.py");
    // The kernel takes its time over so many arguments.
    let words =
        [&["/usr/bin/python3", "-S", script.to_str().unwrap()][..], &["a"; 100_000]].concat();
    for _ in 0..2 {
        let [started, _] = waits_of(&words);
        assert_eq!(in_file(&started, "chain.py"), marked("chain.py"));
    }
}

#[test]
fn an_unknown_python_gets_native_frames_and_one_notice() {
    let folder = tempfile::tempdir().unwrap();
    let python = folder.path().join("python2.7");
    let built = compile("programs/chain.c", &["-rdynamic", "-Wl,--defsym=PyEval_EvalCode=main"]);
    command("cp", &[&built]).arg(&python).succeed();
    let words = ["-e", "getppid", "--max-stack=9", "sh", "-c", "$0; $0", python.to_str().unwrap()];
    let shown = sysbeam(&words).succeed().stderr;
    assert_eq!(shown.matches("a Python whose frames sysbeam cannot read").count(), 1, "{shown}");
    assert_eq!(shown.matches(" outer (").count(), 2, "{shown}");
}

#[test]
fn nodes_own_code_gets_one_hint() {
    let script = "for (let i = 0; i < 3; i++) require('fs').existsSync('/')";
    let words = ["-e", "access", "--call-graph=dwarf", "node", "-e", script];
    let shown = sysbeam(&words).succeed().stderr;
    assert_eq!(shown.matches("start node with --perf-basic-prof").count(), 1, "{shown}");
}

fn check_python_in_guest(kernel: &str) {
    let guest = Guest::new();
    guest.add(source("chain.py"));
    guest.run(
        kernel,
        r#"mkfifo /tmp/input
        exec 3<>/tmp/input
        /usr/bin/python3 -S chain.py </tmp/input 3>&- &
        echo -n x >&3
        until grep -qs '^0 0x0 0x[0-9a-f]* 0x3 ' /proc/$!/task/*/syscall; do sleep 0.1; done
        ./sysbeam --json -o attached -e read --duration 1ms --call-graph dwarf -p $! sleep 0.2
        exec 3>&-
        wait"#,
    );
    let trace = guest.trace("attached");
    let call = trace.of_type("blocked").into_iter().find(|it| is_the_wait(it)).unwrap();
    assert_eq!(in_file(call, "chain.py"), marked("chain.py"), "{call}");
    assert!(names(call).contains(&"vfs_read") && call["asleep_ns"].is_u64(), "{call}");
}

#[test]
fn a_python_that_hangs_on_linux_6_1() {
    check_python_in_guest("6.1");
}

#[test]
fn a_python_that_hangs_on_linux_7_3() {
    check_python_in_guest("7.3");
}
