//! Both sides of a deadlock show where they are, however the trace came to them.

use std::fs;

use super::*;

fn lock_cycle() -> String {
    compile("stacks/lock_cycle.c", &["-g", "-O0"])
}

fn wait_for_both(tracer: &mut Running) {
    for (name, line) in [("transfer_ab", 10), ("transfer_ba", 17)] {
        let frame = format!(r"{name}.* \(\S*lock_cycle.c:{line}\)$");
        wait_until(name, || {
            assert!(tracer.is_running(), "{}", tracer.stderr());
            has_line(&tracer.stderr(), &frame)
        });
    }
}

#[test]
fn from_the_start_with_a_filter_and_with_either_source() {
    for options in [
        &["trace", "--call-graph", "dwarf"][..],
        &["trace", "--call-graph", "dwarf", "--duration", "50ms"],
        &["strace", "-f", "-kk"],
        &[&["strace", "-f", "--stack-trace=source"][..], &["--backend", "ptrace"]].concat(),
    ] {
        wait_for_both(&mut sysbeam(options).arg(lock_cycle()).start());
    }
}

/// How often each thread has left a CPU, once two are in `pthread_mutex_lock`.
fn switches(pid: u32) -> Option<Vec<String>> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().map(|it| it.unwrap().path());
    let read = |path: std::path::PathBuf| fs::read_to_string(path).unwrap_or_default();
    let locked = threads.filter(|it| has_line(&read(it.join("syscall")), r"^202 \S+ 0x80 0x2 "));
    let counts = locked.map(|it| read(it.join("status")).split_once("voluntary").unwrap().1.into());
    Some(Vec::from_iter(counts)).filter(|it| it.len() == 2)
}

#[test]
fn an_attach_wakes_nobody_also_once_the_first_thread_has_gone() {
    for arguments in [&[][..], &["leave"]] {
        let hung = command(lock_cycle(), arguments).start();
        let (pid, began) = (hung.pid().to_string(), std::time::Instant::now());
        let has_left = || fs::read_link(format!("/proc/{pid}/exe")).is_err();
        wait_until("the deadlock", || {
            switches(hung.pid()).is_some() && has_left() != arguments.is_empty()
        });
        let before = switches(hung.pid());
        wait_for_both(&mut sysbeam(&["strace", "-kk", "-f", "-p", &pid]).start());
        let trace = Trace::of(&["--call-graph", "fp", "-p", &pid, "true"]);
        let mut blocked = trace.of_type("blocked");
        blocked.retain(|call| names(call).iter().any(|name| name.starts_with("transfer_")));
        assert_eq!(blocked.len(), 2, "{:#?}", trace.lines);
        for call in blocked {
            assert_eq!(call["stack"][0]["module"], "[kernel.kallsyms]");
            let asleep = call["asleep_ns"].as_u64().unwrap();
            assert!(asleep < 2 * began.elapsed().as_nanos() as u64, "{call}");
        }
        assert_eq!(switches(hung.pid()), before);
    }
}

#[test]
fn an_ordinary_user_gets_straces_frames() {
    let folder = Guest::open_to_all();
    let mut strace = command(NOBODY[0], &NOBODY[1..]);
    strace.arg(folder.path().join("sysbeam")).args(["strace", "-k", "-e", "trace=getppid"]);
    let shown = strace.args([&optimised(), "deep"]).succeed().stderr;
    let frame = |name| format!(r"^ > /.*/chain\({name}\+0x[0-9a-f]+\) \[0x[0-9a-f]+\]$");
    let frames = ["inner", "large", "middle", "outer", "main", "_start"].map(frame);
    assert_lines(&shown, &frames.each_ref().map(String::as_str));
}

#[test]
fn a_stack_that_ends_early_says_so() {
    let program = compile("programs/chain.c", &["-O2", "-fno-omit-frame-pointer", "-DLOSE_CALLER"]);
    let shown = sysbeam(&["-e", "getppid", "--call-graph", "dwarf", &program]).succeed().stderr;
    assert_lines(&shown, &["^ +inner ", r"^ +\.\.\. the next caller cannot be found$"]);
}
