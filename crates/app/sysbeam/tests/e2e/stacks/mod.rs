//! Who made a call: `--call-graph` and its kin.

mod debug_files;
mod hangs;
mod languages;
mod recorded;

use std::io::Write;
use std::process::Stdio;

use serde_json::Value;

use crate::support::*;

const CHAIN: [&str; 4] = ["inner", "middle", "outer", "main"];

fn with_frame_pointers() -> String {
    compile("programs/chain.c", &["-O1", "-fno-omit-frame-pointer"])
}

fn optimised() -> String {
    compile("programs/chain.c", &["-O2", "-fomit-frame-pointer"])
}

fn names(line: &Value) -> Vec<&str> {
    let frames = line["stack"].as_array().unwrap_or_else(|| panic!("no stack in {line}"));
    frames.iter().map(|frame| frame["symbol"].as_str().unwrap_or("")).collect()
}

/// The frames of the call's own program, each as `function:line`.
fn in_file(call: &Value, file: &str) -> Vec<String> {
    let frames = call["stack"].as_array().unwrap_or_else(|| panic!("no stack in {call}")).iter();
    let own = frames.filter(|frame| frame["file"].as_str().is_some_and(|it| it.ends_with(file)));
    own.map(|frame| format!("{}:{}", frame["symbol"].as_str().unwrap(), frame["line"])).collect()
}

/// What [`in_file`] must give: each line that ends in `@function`, from the top of the file.
fn marked(file: &str) -> Vec<String> {
    let text = std::fs::read_to_string(source(file)).unwrap();
    let marks = text
        .lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((line.rsplit_once(" @")?.1, number)));
    marks.map(|(function, number)| format!("{function}:{number}")).collect()
}

fn source(file: &str) -> std::path::PathBuf {
    repository("crates/app/sysbeam/tests/stacks").join(file)
}

/// Whether it is the read of three bytes in which those programs wait for their input's end.
fn is_the_wait(call: &Value) -> bool {
    call["name"] == "read" && call["args"]["count"] == 3
}

/// That read, once as it blocks in a traced command, and once as an attach finds it.
fn waits_of(words: &[&str]) -> [Value; 2] {
    let options = ["trace", "--json", "-e", "read", "--call-graph", "dwarf,32768"];
    let blocked = |tracer: &Running| {
        let mut found = None;
        wait_until("the blocked read", || {
            let text = tracer.stderr();
            let mut lines =
                text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            found = lines.find(|line| line["type"] == "blocked" && is_the_wait(line));
            found.is_some()
        });
        found.unwrap()
    };
    let (input, mut go) = std::io::pipe().unwrap();
    let mut tracer = sysbeam(&options).arg("--").args(words).stdin(input).start();
    // The first wait shows that sysbeam has caught up with what the program has mapped.
    tracer.wait_for(r#""type":"blocked""#);
    go.write_all(b"x").unwrap();
    let started = blocked(&tracer);
    let attached = blocked(&sysbeam(&options).args(["-p", &started["pid"].to_string()]).start());
    drop(go);
    tracer.finish().with_status(0);
    [started, attached]
}

fn getppid(arguments: &[&str]) -> Value {
    Trace::of(&[&["-e", "getppid"], arguments].concat()).last("getppid").clone()
}

#[test]
fn frame_pointers_give_the_chain_with_the_wrappers_caller() {
    let call = getppid(&["--call-graph", "fp", &with_frame_pointers()]);
    assert_eq!(names(&call)[1..5], CHAIN);
    assert!(names(&call)[0].contains("getppid"), "{call}");
    let deep = getppid(&["--call-graph", "fp", &with_frame_pointers(), "deep"]);
    assert_eq!(names(&deep)[1..4], ["inner", "large", "middle"]);
}

#[test]
fn dwarf_gives_the_chain_without_frame_pointers() {
    let lines = sysbeam(&["-e", "getppid", "--call-graph", "dwarf", &optimised()]).succeed().stderr;
    let lines: Vec<&str> = lines.lines().collect();
    assert!(lines[0].contains("getppid(") && lines[1].contains("/libc."), "{lines:#?}");
    assert_eq!(lines[2..6], CHAIN.map(|name| format!("{:39}{name} ({})", "", optimised())));
}

#[test]
fn a_stack_beyond_the_copy_is_marked_and_a_larger_copy_has_it() {
    let cut = getppid(&["--call-graph", "dwarf", &optimised(), "deep"]);
    assert_eq!(
        (&names(&cut)[1..], &cut["stack_truncated"]),
        (&["inner", "large"][..], &true.into())
    );
    let whole = getppid(&["--call-graph", "dwarf,32768", &optimised(), "deep"]);
    assert_eq!(names(&whole)[3..6], CHAIN[1..]);
    assert_eq!(whole.get("stack_truncated"), None);
}

#[test]
fn max_stack_cuts_and_min_stack_chooses() {
    assert_eq!(names(&getppid(&["--max-stack", "3", &optimised()]))[1..], CHAIN[..2]);
    assert_eq!(names(&getppid(&["--call-graph", "fp,3", &with_frame_pointers()]))[1..], CHAIN[..2]);
    let depth = names(&getppid(&["--call-graph=dwarf", &optimised()])).len();
    let calls = |least: usize| {
        let trace =
            Trace::of(&["-e", "getppid,getuid", "--min-stack", &least.to_string(), &optimised()]);
        trace.of_type("syscall").iter().map(|call| call["name"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(calls(1), ["getppid", "getuid"]);
    assert_eq!(calls(depth), ["getppid"]);
    assert!(calls(depth + 1).is_empty());
}

#[test]
fn the_kernels_frames_come_first_when_asked_for() {
    let call = getppid(&["--call-graph", "dwarf", "--kernel-syscall-graph", &optimised()]);
    assert_eq!(call["stack"][0]["module"], "[kernel.kallsyms]");
    assert!(!names(&call).iter().any(|name| name.contains("bpf")), "{call}");
    assert!(names(&call).windows(4).any(|four| four == CHAIN), "{call}");
}

#[test]
fn terms_give_one_event_its_own_stack() {
    let selection =
        "syscalls:sys_enter_getppid/call-graph=dwarf/,sched:sched_process_exit/max-stack=1/,getuid";
    let trace = Trace::of(&["-e", selection, &optimised()]);
    let [call, exit] = trace.of_type("event")[..] else { panic!("{:#?}", trace.lines) };
    assert!(names(call).windows(4).any(|four| four == CHAIN), "{call}");
    assert_eq!(names(exit), ["do_exit"]);
    assert_eq!(trace.last("getuid").get("stack"), None);
}

#[test]
fn a_running_process_has_names_and_a_blocked_call_shows_its_stack() {
    let mut waiting = command(optimised(), &["wait"]).stdin(Stdio::piped()).spawn().unwrap();
    let pid = waiting.id().to_string();
    let mut tracer = sysbeam(&["-e", "read", "--call-graph", "dwarf", "-p", &pid]).start();
    tracer.wait_for("read(");
    let mut input = waiting.stdin.take().unwrap();
    input.write_all(b"x").unwrap();
    wait_until("the second read's stack", || {
        let lines = tracer.stderr();
        lines
            .rsplit_once(" ...\n")
            .is_some_and(|(_, rest)| !rest.contains(" = ") && rest.contains(" outer ("))
    });
    drop(input);
    assert!(waiting.wait().unwrap().success() && tracer.finish().status.success());
}

/// Starts `swap`, which stops sysbeam while it maps more than the rings for mappings hold.
fn start_swap(options: &[&str], folder: &std::path::Path) -> (Running, std::io::PipeWriter) {
    let library = |name| compile("programs/swap.c", &["-shared", "-fPIC", name]);
    let libraries = ["-DNAME=from_a", "-DNAME=from_b"].map(library);
    let (input, go) = std::io::pipe().unwrap();
    let mut tracer = sysbeam(options);
    (tracer.arg(program("swap")).args(libraries).current_dir(folder).stdin(input).start(), go)
}

#[test]
fn no_frame_has_a_stale_name_after_mappings_were_lost_and_the_names_come_back() {
    let folder = tempfile::tempdir().unwrap();
    let options = ["--json", "-e", "lseek", "--call-graph", "dwarf", "--"];
    let (mut tracer, mut go) = start_swap(&options, folder.path());
    tracer.wait_for(r#""offset":2"#);
    go.write_all(b"x").unwrap();
    tracer.wait_for(r#""offset":4"#);
    drop(go);
    let shown = tracer.finish().with_status(0).stderr;
    let trace = Trace::parse(&shown);
    let calls = trace.calls("lseek");
    let callers: Vec<_> = calls.iter().map(|call| names(call).get(1).copied()).collect();
    assert_eq!(callers, [Some("from_a"), Some("from_b"), None, Some("from_a")], "{shown}");
    assert!(names(calls[2]) == [""] && calls[2]["stack_truncated"] == true, "{shown}");
    assert!(names(calls[3]).contains(&"main"), "{shown}");
    assert!(shown.contains("some of what the target mapped was missed"), "{shown}");
}

#[test]
fn nor_has_a_sample_in_a_recording() {
    let folder = tempfile::tempdir().unwrap();
    let options = ["record", "-e", "page-faults:u", "-c1", "--"];
    let (mut recorder, mut go) = start_swap(&options, folder.path());
    let script = || sysbeam(&["script"]).current_dir(&folder).run().stdout;
    wait_until("the gap", || script().contains("[mappings lost]"));
    go.write_all(b"x").unwrap();
    wait_until("the last call", || script().matches(" from_a+").count() == 2);
    drop(go);
    recorder.finish().with_status(0);
    let shown = script();
    let in_libraries = regex_lite::Regex::new(r" (from_\w+)\+").unwrap();
    let seen: Vec<_> = in_libraries.captures_iter(&shown).map(|it| it[1].to_owned()).collect();
    assert_eq!(seen, ["from_a", "from_b", "from_a"], "{shown}");
}

#[test]
fn mappings_that_take_too_long_to_read_leave_addresses_and_a_notice() {
    let mut waiting = command(optimised(), &["wait"]).stdin(Stdio::piped()).spawn().unwrap();
    let pid = waiting.id().to_string();
    let is_reading =
        || std::fs::read_to_string(format!("/proc/{pid}/syscall")).unwrap().starts_with("0 0x0 ");
    wait_until("the read", is_reading);
    for (limit, is_enough) in [("60000", true), ("0", false)] {
        let options =
            ["-e", "read", "--call-graph", "dwarf", "--proc-map-timeout", limit, "-p", &pid];
        let mut tracer = sysbeam(&options).start();
        tracer.wait_for("read(");
        waiting.stdin.as_ref().unwrap().write_all(b"x").unwrap();
        wait_until("the second read", || tracer.stderr().matches(" ...\n").count() == 2);
        tracer.signal(nix::sys::signal::Signal::SIGINT);
        let shown = tracer.finish().stderr;
        let notice = format!("mappings of process {pid} were not all read");
        assert_eq!(
            (shown.contains(" outer ("), shown.contains(&notice)),
            (is_enough, !is_enough),
            "{shown}"
        );
    }
    drop(waiting.stdin.take());
    waiting.wait().unwrap();
}

#[test]
fn a_container_that_has_gone_keeps_its_names() {
    // The shell stays until the tracer has seen the program's mappings, and so opened its file.
    let script = "exec 3<$0; mount -t tmpfs none /tmp; cat <&3 >/tmp/app; chmod +x /tmp/app; /tmp/app
        until ls -l /proc/$PPID/fd | grep -q /tmp/app || grep -q /tmp/app /proc/$PPID/maps; do sleep 0.05; done";
    let call =
        getppid(&["--call-graph", "dwarf", "unshare", "-m", "sh", "-c", script, &optimised()]);
    assert_eq!(names(&call)[1..5], CHAIN);
    assert_eq!(call["stack"][1]["module"], "/tmp/app");
}

#[test]
fn jit_code_is_named_by_its_perf_map() {
    let ran = sysbeam(&["-e", "getppid", "--call-graph", "dwarf", &optimised(), "jit"]).succeed();
    let (_, rest) = ran.stderr.split_once("chain/").unwrap();
    std::fs::remove_file(format!("/tmp/perf-{}.map", rest.split(' ').next().unwrap())).unwrap();
    let jit = r"^ +jit \\x1b\[31mcode \(/tmp/perf-\d+\.map\)$";
    assert_lines(&ran.stderr, &["^ +inner ", jit, "^ +generated ", "^ +middle ", "^ +outer "]);
}

#[test]
fn strace_k_shows_the_stacks_of_calls_and_of_a_crash() {
    let strace = |more: &[&str]| {
        let script = "ulimit -c 0; exec \"$@\"";
        let mut run =
            command("sh", &["-c", script, "sh", SYSBEAM, "strace", "-k", "-e", "trace=getppid"]);
        run.args(more).args([&optimised(), "crash"]).run().stderr
    };
    let frame = |name| format!(r"^ > /.*/chain\({name}\+0x[0-9a-f]+\) \[0x[0-9a-f]+\]$");
    let [inner, middle, outer, main] = CHAIN.map(frame);
    let expected =
        [r"^getppid\(\) ", &inner, &middle, &outer, &main, "^--- SIGSEGV ", &inner, &middle];
    assert_lines(&strace(&[]), &expected);
    let limited = strace(&["--stack-trace-frame-limit=2"]);
    assert_lines(&limited, &[&inner, "^ > too many stack frames$", "^--- SIGSEGV "]);
    assert!(!has_line(&limited, &outer), "{limited}");
}

#[test]
fn a_crash_shows_where_it_happened_and_a_childs_end_does_not() {
    let script = "ulimit -c 0; $0 crash; exit 0";
    let options = ["-e", "getuid", "--max-stack", "2", "sh", "-c", script, &optimised()];
    let lines = sysbeam(&options).succeed().stderr;
    let after = |signal| lines.lines().skip_while(|line| !line.contains(signal)).nth(1).unwrap();
    assert!(after("--- SIGSEGV").contains(" inner ("), "{lines}");
    assert!(after("--- SIGCHLD").contains("+++ exited"), "{lines}");
}

#[test]
fn names_are_demangled() {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("a.c"), folder.path().join("a"));
    let text = "#include <unistd.h>\n\
        void in_cpp(void) __asm__(\"_ZN5store5Cache5flushEv\");\n\
        void in_rust(void) __asm__(\"_ZN3app4main17h0123456789abcdefE\");\n\
        void in_cpp(void) { getppid(); } void in_rust(void) { in_cpp(); } int main(void) { in_rust(); }";
    std::fs::write(&source, text).unwrap();
    command("gcc", &["-O0", "-o"]).args([&program, &source]).succeed();
    let call = getppid(&["--call-graph", "fp", program.to_str().unwrap()]);
    assert_eq!(names(&call)[1..3], ["store::Cache::flush", "app::main"]);
}

fn check_the_whole_system(kernel: &str) {
    let guest = Guest::new();
    guest.add(optimised());
    let script = "
        ./sysbeam --json -o calls -e getppid,syscalls:sys_enter_getppid -F min --call-graph dwarf ./chain
        ./sysbeam --json -o all -a -e 'sched:sched_switch/call-graph=no/,sched:*_exec/call-graph=no/,getppid' --max-stack 9 sh -c './chain; sleep 0.3'
        ./sysbeam --json -o kept -e sched:sched_process_exec --filter 'filename ~ *c[g-i]a?n && pid > 1' env ./chain
        ./sysbeam -e 'lock:*' true 2>refused || true
        ./sysbeam -o counted -e 'sched:*switch/nr=2/,timer:hrtimer_cancel/nr=3/'";
    guest.run(kernel, script);
    let (calls, all) = (guest.trace("calls"), guest.trace("all"));
    assert_eq!(names(calls.last("getppid"))[1..5], CHAIN);
    let has = |trace: &Trace, holds: &dyn Fn(&Value) -> bool| {
        trace.of_type("event").into_iter().any(holds)
    };
    assert!(has(&calls, &|it| it["name"] == "minor-faults"
        && it["places"]["address"]["module"] == "[stack]"));
    assert!(has(&calls, &|it| it["fields"]["__syscall_nr"] == 110 && names(it).contains(&"outer")));
    assert!(has(&all, &|it| it["pid"] == 0 && it["fields"]["prev_pid"] == 0), "the idle task");
    assert!(has(&all, &|it| it["fields"]["filename"] == "./chain"));
    assert!(all.calls("getppid").iter().any(|call| names(call).get(1..5) == Some(&CHAIN)));
    assert_eq!(guest.trace("kept").of_type("event").len(), 1);
    assert!(guest.read("refused").contains("use lock:contention_begin"));
    let counted = guest.read("counted");
    assert_eq!(["sched_switch(", "hrtimer_cancel("].map(|it| counted.matches(it).count()), [2, 3]);
}

#[test]
fn the_whole_system_on_linux_6_1() {
    check_the_whole_system("6.1");
}

#[test]
fn the_whole_system_on_linux_6_12() {
    check_the_whole_system("6.12");
}
