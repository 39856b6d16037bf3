//! Scripts that take over system calls.

use std::process::Stdio;

use serde_json::json;

use super::{FIVE_WRITES, Folder, example, fixture, names, notices};
use crate::support::{Run, Trace, assert_lines, command, program, wait_until};

const CALLS_MAP: &str = "bpf_map(__augmented_syscalls__, PERF_EVENT_ARRAY, int, u32, __NR_CPUS__);";

/// A script that sends the fields of every entry after `edit`, and then returns `verdict`.
fn forwarding(edit: &str, verdict: u8) -> Folder {
    Folder::with_script(&format!(
        r#"{CALLS_MAP}
        SEC("raw_syscalls:sys_enter") int forward(void *event) {{
            long fields[8];
            probe_read(fields, sizeof(fields), event);
            {edit}
            perf_event_output(event, &__augmented_syscalls__, BPF_F_CURRENT_CPU, fields, sizeof(fields));
            return {verdict};
        }}"#
    ))
}

/// Each call with its error, which are the same in every run of a program.
fn outline(trace: &Trace) -> Vec<String> {
    let calls = trace.of_type("syscall");
    calls
        .iter()
        .map(|it| format!("{} {} {}", it["name"], it["errno"], it["ret"].is_null()))
        .collect()
}

#[test]
fn a_raw_script_gives_one_line_for_the_selected_call() {
    let options = ["-e", &fixture("augment_raw.c"), "-e", "ch*"];
    let text = Folder::new().text(&options, &["sh", "-c", "cd /usr"]);
    let calls: Vec<_> = text.lines().filter(|line| !line.contains("+++ exited")).collect();
    assert!(
        matches!(calls[..], [line] if line.ends_with(r#" chdir(filename: "/usr") = 0"#)),
        "{text}"
    );
}

#[test]
fn a_pair_script_takes_its_calls_out_of_the_main_stream() {
    let (folder, traced) = (Folder::new(), program("scripted"));
    let plain = folder.json(&[], &[&traced]);
    let trace = folder.json(&["-e", &fixture("augment_pair.c")], &[&traced]);
    assert_eq!(outline(&trace), outline(&plain));
    assert_eq!(trace.calls("mkdir")[0]["args"], plain.calls("mkdir")[0]["args"]);
    assert_eq!(trace.calls("mkdir")[0]["args"]["pathname"], "/nowhere/new");
    assert_eq!(trace.last("bind")["args"], plain.last("bind")["args"]);
    assert!(trace.last("bind")["args"].to_string().contains("127.0.0.1"));
    // The script's buffer has 256 bytes, and the main stream would have the whole path.
    let cut = json!({"text": format!("/nowhere/{}", "x".repeat(246)), "truncated": true});
    assert_eq!(trace.last("mkdir")["args"]["pathname"], cut);

    let alone = folder.json(&["--no-syscalls", "-e", &fixture("augment_pair.c")], &[&traced]);
    assert_eq!(names(&alone, "syscall"), ["mkdir", "mkdir", "bind"]);
    let both = format!("{},{}", fixture("augment_raw.c"), fixture("augment_pair.c"));
    let both = folder.json(&["-e", &both], &[&traced]);
    assert_eq!(outline(&both), outline(&plain));
    assert_eq!(both.calls("mkdir")[0]["args"]["pathname"], "/nowhere/new");
}

#[test]
fn forwarding_the_fields_alone_gives_one_joined_line_for_each_call() {
    let traced = program("scripted");
    let plain = outline(&Folder::new().json(&[], &[&traced]));
    for verdict in [0, 1] {
        let folder = forwarding("", verdict);
        let trace = folder.json(&["-e", "script.c"], &[&traced]);
        assert_eq!(outline(&trace), plain);
        assert!(trace.of_type("event").is_empty());
        let text = folder.text(&["-e", "script.c", "-e", "mkdir"], &[&traced]);
        assert_lines(
            &text,
            &[r"ms\): scripted/\d+ mkdir\(pathname: 0x\w+, mode: \S+\) = -1 ENOENT"],
        );
    }
}

#[test]
fn calls_that_change_their_number_or_abi_are_joined_too() {
    let (folder, script) = (Folder::new(), fixture("augment_raw.c"));
    let signalled = ["sh", "-c", "trap : USR1; kill -USR1 $$"];
    for traced in [&signalled[..], &[&program("int80")]] {
        assert_eq!(
            outline(&folder.json(&["-e", &script], traced)),
            outline(&folder.json(&[], traced))
        );
    }
}

#[test]
fn what_does_not_begin_with_the_fields_is_reported_and_not_decoded() {
    let folder = forwarding("fields[1] = 999; fields[4] = 7;", 0);
    let trace = folder.json(&["-e", "script.c,write"], &FIVE_WRITES);
    let counts: Vec<_> = trace.calls("write").iter().map(|call| &call["args"]["count"]).collect();
    assert_eq!(counts, [512; 5]);
    assert!(notices(&trace).starts_with("5 outputs to __augmented_syscalls__ did not begin"));
}

#[test]
fn dropping_an_exit_drops_the_call() {
    let folder = Folder::with_script(&format!(
        r#"{CALLS_MAP}
        SEC("raw_syscalls:sys_exit") int failed(long *fields) {{ return fields[2] < 0; }}"#
    ));
    let trace = folder.json(&["-e", "script.c,mkdir,bind,rename"], &[&program("scripted")]);
    assert_eq!(names(&trace, "syscall"), ["mkdir", "mkdir", "rename"]);
    assert_eq!(trace.end()["lost"], 0);
}

#[test]
fn a_summary_counts_the_calls_that_a_script_keeps() {
    let folder = Folder::with_script(&format!(
        r#"{CALLS_MAP}
        int syscall_enter(read)(long *fields) {{ return fields[2] == 0; }}
        int syscall_exit(read)(void *fields) {{ return 1; }}
        int syscall_enter(write)(void *fields) {{ return 1; }}
        int syscall_exit(openat)(void *fields) {{ return 0; }}"#
    ));
    for summary in ["-s", "-S"] {
        let text = folder.text(&[summary, "-e", "script.c,read,write,openat"], &FIVE_WRITES);
        assert_lines(&text, &[r"^ +read +5 "]);
        assert_lines(&text, &[r"^ +write +5 "]);
        assert_eq!(text.matches("ms): dd/").count(), if summary == "-S" { 10 } else { 0 });
        assert!(!text.contains("openat"), "{text}");
    }
}

#[test]
fn filters_apply_to_the_calls_that_a_script_sends() {
    let (folder, script, traced) = (Folder::new(), fixture("augment_pair.c"), program("scripted"));
    let failed = folder.json(&["-e", &script, "-e", "mkdir,bind", "--failure"], &[&traced]);
    assert_eq!(names(&failed, "syscall"), ["mkdir", "mkdir"]);
    let options = ["-e", &script, "-e", "mkdir", "--filter", "mode == 0", "-e", "bind"];
    assert_eq!(names(&folder.json(&options, &[&traced]), "syscall"), ["bind"]);
}

#[test]
fn a_jump_table_leads_to_each_calls_program_and_two_strings_arrive() {
    let options = ["-e", &fixture("jump_table.c"), "-e", "rename,bind"];
    let trace = Folder::new().json(&options, &[&program("scripted")]);
    assert_eq!(names(&trace, "syscall"), ["rename", "bind"]);
    assert_eq!(
        trace.last("rename")["args"],
        json!({"oldname": "/nowhere/a", "newname": "/nowhere/b"})
    );
}

#[test]
fn the_maps_tell_a_script_the_selection_and_whom_to_leave_out() {
    let script = example("augmented_raw_syscalls.c");
    let options =
        ["-e", &script, "-e", "openat", "--map-dump", "syscalls", "--map-dump", "pids_filtered"];
    let (trace, ran) = Folder::new().run_json(&options, &["sh", "-c", "echo $PPID </etc/passwd"]);
    assert_eq!(trace.last("openat")["args"]["filename"], "/etc/passwd");
    let maps = trace.of_type("map");
    let mut selected = maps[0]["entries"].as_array().unwrap().clone();
    selected.retain(|entry| entry["value"]["selected"] == 1);
    let openat = json!({"selected": 1, "string_bytes": [0, 4096, 0, 0, 0, 0]});
    assert_eq!(selected, [json!({"key": 257, "value": openat})]);
    let tracer: u32 = ran.stdout.trim().parse().unwrap();
    assert_eq!(maps[1]["entries"], json!([{"key": tracer, "value": 1}]));
}

#[test]
fn the_example_etc_opens_keeps_only_those() {
    let options = ["--no-syscalls", "-e", &example("etc_opens.c")];
    let trace = Folder::new().json(&options, &["cat", "/dev/null", "/etc/passwd"]);
    let calls = trace.of_type("syscall");
    assert!(calls.iter().all(|it| it["args"]["filename"].as_str().unwrap().starts_with("/etc/")));
    assert_eq!(trace.last("openat")["args"]["filename"], "/etc/passwd");
    assert_eq!(trace.last("openat")["ret"], 3);
}

#[test]
fn a_call_that_seccomp_refuses_shows_once_although_no_script_saw_it() {
    let (folder, script) = (Folder::new(), fixture("augment_raw.c"));
    let traced = program("seccomp_errno");
    // With classic hooks the script's exit runs before the tracer's, and with raw ones mostly after.
    for hooks in ["--hooks=raw", "--hooks=classic"] {
        let trace = folder.json(&[hooks, "-e", &script], &[&traced]);
        assert_eq!(outline(&trace), outline(&folder.json(&[], &[&traced])));
        assert_eq!(trace.last("chdir")["args"]["filename"], "seccomp-marker");
        assert_eq!(trace.end()["lost"], 0);
    }
}

#[test]
fn a_call_that_is_under_way_at_the_attach_shows_although_no_script_saw_it() {
    let (folder, script) = (Folder::new(), fixture("augment_raw.c"));
    let mut cat = command("cat", &[]).stdin(Stdio::piped()).spawn().unwrap();
    let call = format!("/proc/{}/syscall", cat.id());
    wait_until("cat to read", || std::fs::read_to_string(&call).unwrap().starts_with("0 0x0 "));
    let options = ["--json", "-e", &script, "-e", "read", "-p", &cat.id().to_string()];
    let mut tracer = folder.command(&options, &[]).start();
    tracer.wait_for(r#""type":"blocked""#);
    drop(cat.stdin.take());
    cat.wait().unwrap();
    let ran = tracer.finish();
    assert_eq!(outline(&Trace::parse(&(ran.stdout + &ran.stderr))), [r#""read" null false"#]);
}

#[test]
fn a_skipped_run_of_a_script_or_the_tracer_never_makes_a_wrong_pair() {
    let (folder, script) = (Folder::new(), fixture("seeks.c"));
    for hooks in ["--hooks=raw", "--hooks=classic"] {
        let options = [hooks, "--drop-hooks=4:1", "-e", &script, "-e", "lseek"];
        let trace = folder.json(&options, &[&program("preempted"), "4", "1000"]);
        let mut seeks = trace.calls("lseek");
        seeks.retain(|call| !call["ret"].is_null());
        for call in &seeks {
            assert!(
                call["args"]["offset"] == call["ret"] && call["duration_ns"].is_u64(),
                "{call}"
            );
        }
        assert!((1..4000).contains(&seeks.len()), "{}", seeks.len());
        assert!(seeks.len() as u64 + trace.end()["lost"].as_u64().unwrap() >= 4000);
    }
}

#[test]
fn with_classic_hooks_a_script_runs_for_more_single_calls_than_a_tracepoint_takes_programs() {
    let folder = Folder::with_script(
        r#"SEC("syscalls:sys_enter_[g-r]*") int many(void *fields) { return 1; }
        int syscall_enter(mkdir)(long *fields) { return fields[3] == 0750; }"#,
    );
    let (script, options) = (fixture("augment_pair.c"), ["--hooks=classic", "-e", "script.c"]);
    let trace = folder.json(&[&options[..], &["-e", &script]].concat(), &[&program("scripted")]);
    let count = |call| super::fields(&trace, &format!("syscalls:sys_enter_{call}")).len();
    assert_eq!([count("mkdir"), count("rename"), count("recvmsg")], [4, 1, 1]);
    assert_eq!(trace.calls("mkdir")[0]["args"]["pathname"], "/nowhere/new");
    // i386's getpid has the number of x86-64's writev.
    let folder = Folder::with_script("int syscall_enter(writev)(void *fields) { return 1; }");
    assert!(folder.json(&options, &[&program("int80")]).of_type("event").is_empty());
}
