//! A script that cannot run says why, and the command does not start.

use std::fs;

use super::{Folder, compile_by_hand, fixture};
use crate::support::{Run, assert_lines};

#[track_caller]
fn refusal(folder: &Folder, options: &[&str], status: i32) -> String {
    let ran = folder.command(options, &["/usr/bin/touch", "started"]).run().with_status(status);
    assert!(!folder.path().join("started").exists());
    ran.stderr
}

#[track_caller]
fn assert_refused(body: &str, patterns: &[&str]) {
    assert_lines(&refusal(&Folder::with_script(body), &["-e", "script.c"], 1), patterns);
}

#[test]
fn clangs_own_diagnostics_are_shown() {
    assert_refused(
        "int syscall_enter(write)(void *event) { return missing; }",
        &[
            "^sysbeam: script.c: clang cannot",
            "^script.c:2:48: error: use of undeclared identifier",
        ],
    );
}

#[test]
fn the_verifiers_log_ends_with_the_source_line() {
    let body = |section| {
        format!(
            "struct {{ int (*type)[BPF_MAP_TYPE_HASH], (*max_entries)[1], *key, *value; }} counts SEC(\".maps\");\n\
             SEC(\"{section}\") int unchecked(void *event) {{\n\
             int key = 0, *count = bpf_map_lookup_elem(&counts, &key);\n\
             *count = 1;\n\
             return 0; }}"
        )
    };
    for section in ["syscalls:sys_enter_write", "raw_tp/sys_enter"] {
        let patterns = [
            r"unchecked\(\).*verifier refuses",
            "invalid mem access",
            r"^at \S*script.c:5: \*count = 1;$",
        ];
        assert_refused(&body(section), &patterns);
    }
}

#[test]
fn a_place_that_does_not_exist_is_named() {
    let at = |section: &str| {
        format!("SEC(\"{section}\") int f(long *event) {{ return event[20] != 0; }}")
    };
    assert_refused(&at("nonsense"), &["`nonsense`.*valid forms", "system:event", "name=function"]);
    assert_refused(&at("sched:nothing"), &["no tracepoint `sched:nothing`"]);
    let folder = Folder::with_script(&at("syscalls:sys_enter_write"));
    for kind in ["raw", "classic"] {
        let said = refusal(&folder, &["--hooks", kind, "-e", "script.c"], 1);
        assert_lines(&said, &["beyond the tracepoint's last field"]);
    }
    assert_refused(&at("exec=/bin/sh;p=no_such_function"), &["has no function `no_such_function`"]);
    assert_refused(&at("!a:b"), &["nothing jumps to"]);
    assert_refused("int f(void) { return 0; }", &["has no program"]);
    if !fs::exists("/sys/bus/event_source/devices/kprobe").unwrap() {
        assert_refused(&at("p=vfs_write"), &["no kprobes.*use a tracepoint"]);
        assert_refused(
            &at("p=sys_write"),
            &["no kprobes.*reads its context.*syscalls:sys_enter_write"],
        );
    }
}

#[test]
fn the_wrappers_licence_does_not_cover_the_script() {
    let folder = Folder::new();
    let script = |body| {
        format!(
            "#include <bpf.h>\nint syscall_enter(write)(void *event) {{ int x = 0; {body} return x; }}"
        )
    };
    folder.write("script.c", script("probe_read(&x, 4, event);"));
    assert_lines(&refusal(&folder, &["-e", "script.c"], 1), &["GPL"]);
    folder.write("script.c", script(""));
    folder.text(&["-e", "script.c"], &["true"]);
}

#[test]
fn bad_files_and_options_get_their_cause() {
    let (folder, good) = (Folder::new(), fixture("augment_raw.c"));
    compile_by_hand(&good, &folder.path().join("whole.o"), &["-g"]);
    folder.write("cut.o", &fs::read(folder.path().join("whole.o")).unwrap()[..1000]);
    folder.write("native.o", fs::read("/bin/true").unwrap());
    folder.write("folder.c/file", "");
    for (options, status, cause) in [
        (&["-e", "missing.c"][..], 1, "missing.c: cannot read the script: No such file"),
        (&["-e", "folder.c"], 1, "not a regular file"),
        (&["-e", "cut.o"], 1, "not a whole BPF object file"),
        (&["-e", "native.o"], 1, "holds no BPF code"),
        (&["-e", &good, "--clang-path", "/nowhere"], 1, "/nowhere is not a program"),
        (&["-e", &good, "--clang-opt", "'"], 2, "not closed"),
        (&["-e", "whole.o", "--map-dump", "nothing"], 1, "there is no map `nothing`"),
        (&["-e", "whole.o", "--map-dump", "__augmented_syscalls__"], 1, "cannot be listed"),
        (&["-e", &good, "--backend", "ptrace"], 2, "a script needs BPF"),
        (&["-e", &good, "--filter", "fd == 1"], 2, "--filter follows a script"),
        (&["--map-dump", "counts"], 2, "--map-dump is for scripts"),
    ] {
        assert_lines(&refusal(&folder, options, status), &[cause]);
    }
    let without_clang =
        folder.command(&["-e", &good], &["/bin/true"]).env("PATH", "/nowhere").run();
    assert_lines(&without_clang.with_status(1).stderr, &["needs clang.*--clang-path"]);
}
