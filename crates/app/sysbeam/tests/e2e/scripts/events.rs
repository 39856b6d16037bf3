//! Kept events, text, probes in programs, and map dumps.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{FIVE_WRITES, Folder, assert_five_writes, example, fields, fixture, names, notices};
use crate::support::{Run, SYSBEAM, assert_lines, command, program, wait_until};

#[test]
fn the_return_value_filters_and_a_probe_on_a_call_works_with_or_without_kprobes() {
    let options = ["--no-sys", "--event", &fixture("count_writes.c")];
    let trace = Folder::new().json(&options, &FIVE_WRITES);
    assert_five_writes(&trace);
    assert!(trace.of_type("syscall").is_empty());
    let has_kprobes = fs::exists("/sys/bus/event_source/devices/kprobe").unwrap();
    assert_eq!(notices(&trace).contains("has no kprobes"), !has_kprobes);
}

#[test]
fn events_show_among_the_calls_and_beside_tracepoints() {
    let folder = Folder::with_script(
        r#"SEC("sched:sched_process_ex?c") int on_exec(void *event) { return 2; }
           SEC("wrote=sys_write%return") int wrote(void *registers) { return 1; }"#,
    );
    let trace = folder
        .json(&["-e", "write,script.c,sched:sched_process_fork"], &["sh", "-c", "/bin/echo; :"]);
    assert_eq!(names(&trace, "syscall"), ["write"]);
    let exec = "sched:sched_process_exec";
    assert_eq!(
        names(&trace, "event"),
        [exec, "sched:sched_process_fork", exec, "perf_bpf_probe:wrote"]
    );
    assert_eq!(fields(&trace, exec)[1]["filename"], "/bin/echo");
}

#[test]
fn a_zero_hides_nothing_from_perf_and_other_processes_stay_out() {
    let folder = Folder::with_script(
        r#"bpf_map(runs, ARRAY, int, u64, 1);
        int syscall_enter(write)(void *event) {
            int zero = 0;
            u64 *count = bpf_map_lookup_elem(&runs, &zero);
            if (count) *count += 1;
            return 0;
        }"#,
    );
    let options = ["--no-syscalls", "-e", "script.c", "--map-dump", "runs"];
    let wait = "echo ready; while [ ! -e done ]; do sleep 0.05; done";
    let mut tracing = folder.command(&options, &["sh", "-c", wait]).start();
    tracing.wait_for("ready");
    let count = format!("perf stat -x, -e syscalls:sys_enter_write {}", FIVE_WRITES.join(" "));
    let outside_and_in = format!(
        "mount -t tracefs nodev /sys/kernel/tracing; {count}; {SYSBEAM} trace -o /dev/null -e script.c {count}"
    );
    let mut perf = command("unshare", &["-m", "sh", "-c", &outside_and_in]);
    let perf = perf.current_dir(folder.path()).env("XDG_CACHE_HOME", folder.path()).succeed();
    assert_lines(&perf.stderr, &["^5,,syscalls:sys_enter_write"; 2]);
    folder.write("done", "");
    assert_lines(&tracing.finish().with_status(0).stderr, &["^runs:$", r"^  \[0\] = 1$"]);
}

#[test]
fn text_is_shown_in_order_and_cannot_drive_the_terminal() {
    let folder = Folder::with_script(
        r#"int syscall_exit(write)(void *any_name) { puts("Hello\n\033[2J"); return 0; }"#,
    );
    let text = folder.text(&["-e", "script.c,write"], &["echo"]);
    assert_lines(
        &text,
        &[r" write\(", r#" echo/\d+ script:__bpf_stdout__\(text: "Hello\\n\\33\[2J"\)$"#],
    );
}

#[test]
fn a_uprobe_gets_arguments_and_results() {
    let traced = program("scripted");
    let folder = Folder::with_script(&format!(
        r#"SEC("exec={traced};odd=triple n=$arg1:s64")
           int odd(void *registers, int error, long n) {{ return n & 1; }}
           SEC("exec={traced};result=tri*%return $retval:u32")
           int result(void *registers) {{ return 1; }}"#
    ));
    let trace = folder.json(&["--no-syscalls", "-e", "script.c"], &[&traced]);
    let values = |event, field| -> Vec<_> {
        fields(&trace, event).iter().map(|it| it[field].clone()).collect()
    };
    assert_eq!(values("perf_bpf_probe:odd", "n"), [1, 3]);
    assert_eq!(values("perf_bpf_probe:result", "retval"), [3, 6, 9]);
    assert_eq!(values("perf_bpf_probe:result", "__function"), ["triple"; 3]);
}

#[test]
fn kept_and_lost_add_up_to_what_happened() {
    let folder = Folder::with_script(
        r#"bpf_map(__augmented_syscalls__, PERF_EVENT_ARRAY, int, u32, __NR_CPUS__);
           int syscall_enter(write)(void *event) { puts("text"); return 1; }
           int syscall_exit(write)(void *event) { return 1; }
           SEC("probe=sys_write") int on_write(void *registers) { return 1; }"#,
    );
    // The tracer is stopped meanwhile, so its smallest ring overflows.
    let burst =
        "kill -STOP $PPID; dd if=/dev/zero of=/dev/null count=3000 status=none; kill -CONT $PPID";
    let trace = folder.json(&["--no-syscalls", "-m", "16", "-e", "script.c"], &["sh", "-c", burst]);
    let (shown, lost) =
        (trace.end()["events"].as_u64().unwrap(), trace.end()["lost"].as_u64().unwrap());
    let (exits, signals) = (2, 1);
    assert!(lost > 0);
    if trace.end()["lost_is_exact"] != false {
        assert_eq!(shown + lost, 3 * 3000 + exits + signals);
    }
}

#[test]
fn maps_are_dumped_with_their_types() {
    let folder = Folder::with_script(
        r#"enum colour { RED, GREEN };
        struct item { enum colour colour; int low : 4; char name[8]; u16 pair[2]; void *place; };
        bpf_map(items, HASH, int, struct item, 8);
        bpf_map(by_cpu, PERCPU_ARRAY, int, u64, 1);
        struct bpf_map SEC("maps") untyped = { BPF_MAP_TYPE_ARRAY, 4, 3, 1 };
        long calls;
        int syscall_enter(write)(void *event) {
            struct item item = { GREEN, -3, "a\033", { 1, 2 }, (void *)16 };
            int key = -++calls;
            return bpf_map_update_elem(&items, &key, &item, BPF_ANY);
        }"#,
    );
    let dumps = ["--map-dump=items", "--map-dump=by_cpu", "--map-dump=untyped", "--map-dump=.bss"];
    let text =
        folder.text(&[&["--no-syscalls", "-e", "script.c"], &dumps[..]].concat(), &FIVE_WRITES);
    let item =
        r#"^  \[-5\] = \{colour: GREEN, low: -3, name: "a\\33", pair: \[1, 2\], place: 0x10\}$"#;
    let rest = [r"^  \[0\] = \[0(, 0)*\]$", "^untyped:$", r"^  \[0\] = \[0, 0, 0\]$", "calls: 5"];
    assert_lines(&text, &[&["^items:$", item, r"^  \[-1\]", "^by_cpu:$"], &rest[..]].concat());
}

#[test]
fn the_examples_large_writes_and_bytes_written_run_together() {
    let (large, bytes) = (example("large_writes.c"), example("bytes_written.c"));
    let options = ["--no-syscalls", "-e", &large, "-e", &bytes, "--map-dump", "written"];
    let traced = ["sh", "-c", "echo; dd if=/dev/zero of=/dev/null bs=64k count=2 status=none"];
    let trace = Folder::new().json(&options, &traced);
    let counts: Vec<_> =
        fields(&trace, "syscalls:sys_enter_write").iter().map(|it| &it["count"]).collect();
    assert_eq!(counts, [65536; 2]);
    let entry = |comm, calls, bytes| json!({"key": {"comm": comm, "fd": 1}, "value": {"calls": calls, "bytes": bytes}});
    assert_eq!(
        trace.of_type("map")[0]["entries"],
        json!([entry("dd", 2, 131072), entry("sh", 1, 1)])
    );
}

#[test]
fn nothing_stays_attached_after_sigkill() {
    let folder = Folder::new();
    let options = ["--no-syscalls", "-e", &fixture("count_writes.c")];
    let mut tracing = folder.command(&options, &["sh", "-c", "echo ready; exec sleep 600"]).start();
    tracing.wait_for("ready");
    let infos = fs::read_dir(format!("/proc/{}/fdinfo", tracing.pid())).unwrap();
    let infos: String = infos.flat_map(|info| fs::read_to_string(info.unwrap().path())).collect();
    let ids: Vec<_> = infos.lines().filter_map(|line| line.strip_prefix("prog_id:\t")).collect();
    let loaded = || -> String {
        ids.iter().map(|id| command("bpftool", &["prog", "show", "id", id]).run().stdout).collect()
    };
    assert_lines(&loaded(), &["only_write", "on_write"]);
    tracing.signal(Signal::SIGKILL);
    wait_until("the programs to go", || loaded().is_empty());
}
