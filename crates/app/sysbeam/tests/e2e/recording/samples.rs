//! `record` of counters and tracepoints, and the profile.

use nix::sys::signal::Signal;

use super::*;

fn spin() -> String {
    compile("recording/spin.c", &["-O0", "-fno-omit-frame-pointer"])
}

const HOT: &str = r"^ +([6-9]\d|100)\.\d\d% +spin +spin +\[\.\] hot_loop";

#[test]
fn the_profile_finds_the_hot_function_whoever_recorded() {
    let (folder, program) = (Folder::new(), spin());
    folder.output(&format!("record {program}"));
    assert_lines(&folder.output("report"), &["of event '(cycles|cpu-clock)'", HOT]);
    assert_lines(&folder.perf("report --stdio").stdout, &[HOT]);
    assert_lines(&folder.perf("buildid-list").stdout, &[&format!("^[0-9a-f]{{40}} {program}$")]);
    folder.perf(&format!("record --no-bpf-event {program}"));
    assert_lines(&folder.output("report --stdio"), &[HOT]);
}

#[test]
fn call_chains_and_periods() {
    let folder = Folder::new();
    folder.output(&format!("record -g -e cpu-clock:u -c 1000000 {}", spin()));
    let frames = ["^spin .* 1000000 cpu-clock:u: $", r"^\t.* hot_loop\+0x", r"^\t.* main\+0x"];
    assert_lines(&folder.output("script"), &frames);
    assert_lines(&folder.perf("script").stdout, &frames);
    let report = folder.output("report --sort sym -g folded");
    assert_lines(
        &report,
        &["Children +Self +Symbol", r"^ +(9\d|100)\.\d\d% +\d\.\d\d% +\[\.\] main$"],
    );
    assert_lines(&report, &[r"^\d+\.\d\d% .*main;hot_loop$"]);
    let own = folder.output("report --no-children --percent-limit 50");
    let rows: Vec<_> = own.lines().filter(|line| line.starts_with(' ')).collect();
    assert!(rows.len() == 1 && has_line(rows[0], HOT), "{own}");
    folder.output("record -F 99 true");
    assert_lines(&folder.output("report --header-only"), &[r"sample_freq \} = 99, .* freq = 1"]);
}

#[test]
fn symfs_has_the_programs_that_are_no_longer_at_their_paths() {
    let folder = Folder::new();
    let script =
        r#"cp "$0" spin; "$SYSBEAM" record -g ./spin; mkdir -p "root$PWD"; mv spin "root$PWD""#;
    folder.shell(script).arg(spin()).succeed();
    for reader in ["report", "script"] {
        assert!(!folder.output(reader).contains("hot_loop"));
        assert!(folder.output(&format!("{reader} --symfs root")).contains("hot_loop"));
    }
}

#[test]
fn kernel_symbols_travel_with_the_recording() {
    let folder = Folder::new();
    folder.output("record -g -e kmem:kmalloc --filter bytes_req>0 cat /proc/self/stat");
    folder.command("chmod", "644 perf.data").succeed();
    // An unprivileged user sees no address in /proc/kallsyms, as on another machine.
    let script = folder.as_nobody("script").succeed().stdout;
    assert_lines(
        &script,
        &[r"kmalloc: call_site=\w+\+0x", r"^\t\w+ do_syscall_64\+0x\w+ \(\[kernel.kallsyms\]\)"],
    );
}

#[test]
fn script_s_json_has_the_names_and_the_escapes_of_a_trace() {
    let folder = Folder::new();
    let mut record = folder.sysbeam("record -g -e kmem:kmalloc -e cpu-clock sh -c");
    record.arg(r"printf '\177\302\233' >/proc/self/comm; : </proc/self/stat").succeed();
    let json = folder.output("script --json");
    for part in
        [r#""comm":"\u007f\u009b""#, r#""symbol_offset":"#, r#""module":"[kernel.kallsyms]""#]
    {
        assert!(json.contains(part), "{part} is not in {json}");
    }
    std::fs::write(folder.path("json"), json).unwrap();
    let types = command(repository("tools/check-json"), &[]).arg(folder.path("json")).succeed();
    assert_eq!(types.stdout.trim(), "end event start");
}

#[test]
fn a_running_process_is_sampled_until_a_signal() {
    let folder = Folder::new();
    let busy = folder.shell("echo ready; while :; do :; done").start();
    wait_until("the loop", || busy.stdout() == "ready\n");
    let mut recorder = folder.sysbeam(&format!("record -p {}", busy.pid())).start();
    wait_until("a sample", || !folder.sysbeam("script").run().stdout.is_empty());
    recorder.signal(Signal::SIGINT);
    recorder.finish().with_status(0);
    assert_lines(&folder.output("report --sort comm,dso"), &["% +bash +(bash|libc)"]);
}

#[test]
fn samples_that_find_no_room_are_counted_exactly() {
    let folder = Folder::new();
    let script = format!("kill -STOP $PPID; {}; kill -CONT $PPID", dd(20_000));
    let mut record =
        folder.sysbeam("record -m 8 --fail-on-loss -e raw_syscalls:sys_enter --filter id==1 sh -c");
    record.arg(script).run().with_status(3);
    let end = Trace::parse(&folder.output("script --json")).end().clone();
    let total = end["events"].as_u64().unwrap() + end["lost"].as_u64().unwrap();
    // The count takes in the few records of exits and mappings that were lost too.
    assert!((20_000..20_020).contains(&total) && end["lost"] != 0, "{end}");
}

#[test]
fn entries_or_exits_alone_are_replayed_as_tracepoints() {
    let folder = Folder::new();
    for event in ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"] {
        folder.output(&format!("record -e {event} --filter id==1 {}", dd(7)));
        assert_eq!(folder.output("trace -i perf.data -o -").matches(event).count(), 7);
    }
}

#[test]
fn a_cgroup_is_sampled_with_those_below_it() {
    let (folder, name) = (Folder::new(), format!("sysbeam-recording-{}", std::process::id()));
    let outer = sysbeam_host::Cgroup::root().expect("cgroup v2 is mounted").join(&name);
    fs::create_dir_all(outer.join("inner")).unwrap();
    let script = format!(
        "{}; echo $$ > {}/inner/cgroup.procs; exec {}",
        dd(50_000),
        outer.display(),
        spin()
    );
    let ran = folder.sysbeam(&format!("record -G {name} sh -c")).arg(script).run();
    wait_until("the cgroup to empty", || fs::remove_dir(outer.join("inner")).is_ok());
    fs::remove_dir(outer).unwrap();
    ran.with_status(0);
    let comms = folder.output("report --sort comm");
    assert!(has_line(&comms, "% +spin$") && !has_line(&comms, "% +dd$"), "{comms}");
}

#[test]
fn calls_of_a_32_bit_program_have_their_own_names() {
    let (folder, program) = (Folder::new(), compile("recording/handover.c", &["-m32", "-static"]));
    folder.output(&format!("record -e raw_syscalls:* env {program} /bin/true"));
    let trace = Trace::parse(&folder.output("trace -i perf.data --json -o -"));
    let seen = |name: &str| -> Vec<String> {
        let calls = trace.calls(name).into_iter();
        calls.map(|call| format!("{} {} = {}", call["comm"], call["nr"], call["ret"])).collect()
    };
    assert_eq!(seen("sched_yield"), [r#""handover" 158 = 0"#; 2]);
    assert_eq!(seen("execve"), [r#""env" 59 = 0"#, r#""handover" 11 = 0"#]);
    assert_eq!(seen("exit_group"), [r#""handover" 252 = null"#, r#""true" 231 = null"#]);
}

#[test]
fn some_entries_and_some_exits_are_not_paired() {
    let folder = Folder::new();
    folder.output(&format!("record -c 3 -e raw_syscalls:* {}", dd(30)));
    let trace = Trace::parse(&folder.output("trace -i perf.data --json -o -"));
    assert!(trace.of_type("syscall").is_empty() && trace.of_type("event").len() > 30);
}

#[test]
fn a_list_that_was_cut_when_recorded_ends_there_under_any_limit() {
    let folder = Folder::new();
    for (options, argv) in [("", r#""a", "b", ...]"#), ("--no-abbrev ", r#""d", "e"]"#)] {
        folder.output(&format!("trace record --string-limit 3 {options}/bin/true a b c d e"));
        for line in ["trace -i perf.data --string-limit 50", "strace --input perf.data -s 50"] {
            let trace = folder.output(&format!("{line} -o - -e execve"));
            assert!(trace.contains(argv), "{trace}");
        }
    }
    folder.sysbeam(&format!("trace record --string-limit 1 {}", steady())).run().with_status(7);
    let trace = folder.output("strace --input perf.data -s 50 -o - -e writev");
    assert!(trace.contains(r#"[{iov_base="f"..., iov_len=6}, ...], 2)"#), "{trace}");
}

#[test]
fn another_users_perf_map_names_nothing() {
    let (folder, program) = (Folder::new(), compile("recording/jit.c", &[]));
    fs::create_dir(folder.path("tmp")).unwrap();
    folder.output(&format!("record -e page-faults -c 1 {program}"));
    let map = fs::read_dir(folder.path("tmp")).unwrap().next().unwrap().unwrap().path();
    for (owner, is_trusted) in [(0, true), (65534, false)] {
        std::os::unix::fs::chown(&map, Some(owner), None).unwrap();
        for reader in ["report", "script"] {
            let ran = folder.sysbeam(&format!("{reader} --symfs .")).succeed();
            assert_eq!(ran.stdout.contains("made_at_run_time"), is_trusted, "{ran:?}");
            assert_eq!(ran.stderr.contains(".map is another user's"), !is_trusted, "{ran:?}");
        }
    }
    folder.command("chmod", "644 perf.data").succeed();
    assert!(folder.as_nobody("script --symfs .").succeed().stdout.contains("made_at_run_time"));
}

#[test]
fn a_mapping_that_only_has_a_path_is_named_only_from_symfs() {
    let folder = Folder::new();
    folder.output(&format!("record -e page-faults:u -c 1 {}", spin()));
    // Turns each MMAP2 record into an MMAP, as perf wrote before Linux 3.12, and drops the build ids.
    let mut bytes = folder.bytes("perf.data");
    let word = |at: usize| usize::from_le_bytes(*bytes[at..].first_chunk().unwrap());
    let (mut at, end) = (word(40), word(40) + word(48));
    while at < end {
        let size = usize::from(u16::from_le_bytes([bytes[at + 6], bytes[at + 7]]));
        if bytes[at] == 10 {
            bytes[at] = 1;
            let trailer = at + size - 32;
            bytes.copy_within(at + 72..trailer, at + 40);
        }
        at += size;
    }
    // The build ids are the first feature.
    bytes[end + 8..][..8].fill(0);
    fs::write(folder.path("perf.data"), bytes).unwrap();
    std::os::unix::fs::symlink("/", folder.path("root")).unwrap();
    let is_named = |line: &str| has_line(&folder.output(line), r"\+0x\w+ \(/");
    assert!(!is_named("script") && is_named("script --symfs root"));
}
