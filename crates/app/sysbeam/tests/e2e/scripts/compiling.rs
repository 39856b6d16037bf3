//! Scripts as people save them, objects, clang's options and the cache.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};

use super::{FIVE_WRITES, Folder, assert_five_writes, compile_by_hand, fixture, names, notices};
use crate::support::{Run, assert_lines, command, program};

#[test]
fn line_ends_byte_order_marks_and_odd_folders_change_nothing() {
    let source = fs::read_to_string(fixture("count_writes.c")).unwrap();
    let windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = Folder::new();
    for (name, contents) in [
        ("crlf.c", source.replace('\n', "\r\n").as_bytes()),
        ("bom.c", windows.as_bytes()),
        ("it's \"wide\"/utf16.c", &utf16),
        ("my \"BPF\" scripts, Zoë's $(x) #1: a=b\\c/count writes.c", source.as_bytes()),
        ("-dash.c", source.as_bytes()),
    ] {
        folder.write(name, contents);
        assert_five_writes(
            &folder.json(&["--no-syscalls", &format!("--event={name}")], &FIVE_WRITES),
        );
    }
}

#[test]
fn an_object_needs_neither_clang_nor_btf() {
    let (folder, traced) = (Folder::new(), program("scripted"));
    for options in [&["-g"][..], &[]] {
        compile_by_hand(&fixture("augment_pair.c"), &folder.path().join("pair.o"), options);
        let mut trace = folder.command(&["--no-syscalls", "-e", "pair.o"], &[&traced]);
        let text = trace.env("PATH", "/nowhere").succeed().stderr;
        assert_lines(&text, &[r#"mkdir\(pathname: "/nowhere/new""#]);
    }
}

#[test]
fn the_cache_spares_clang_until_an_input_changes_and_is_used_only_if_private() {
    let folder = Folder::with_script(
        "#include \"my header.h\"\nint syscall_enter(write)(long *event) { return event[4] == SIZE + MORE; }",
    );
    folder.write("my header.h", "#define SIZE 512");
    // Written by a shell, so that no other test's child inherits it open for writing.
    let make =
        r#"printf '#!/bin/sh\nprintf x >>runs; exec clang "$@"\n' >counted; chmod +x counted"#;
    command("sh", &["-c", make]).current_dir(folder.path()).succeed();
    let events_and_runs = |more: &str| {
        let options =
            ["--no-syscalls", "-e", "script.c", "--clang-path", "./counted", "--clang-opt", more];
        let events = names(&folder.json(&options, &FIVE_WRITES), "event").len();
        (events, fs::read(folder.path().join("runs")).unwrap().len())
    };
    assert_eq!(events_and_runs("-DMORE=0"), (5, 1));
    assert_eq!(events_and_runs("-DMORE=0"), (5, 1));
    assert_eq!(events_and_runs("-Wall -D'MORE=(1 + 1)'"), (0, 2));
    folder.write("my header.h", "#define SIZE 510");
    assert_eq!(events_and_runs("-DMORE=0"), (0, 3));

    let cache = folder.path().join("sysbeam/scripts");
    assert_eq!(fs::metadata(&cache).unwrap().permissions().mode() & 0o777, 0o700);
    chown(&cache, Some(65534), None).unwrap();
    assert_eq!(events_and_runs("-DMORE=0"), (0, 4));
}

#[test]
fn the_dialects_headers_go_together() {
    let folder = Folder::with_script(
        r#"#include <bpf/bpf.h>
        #include <linux/bpf.h>
        #include <linux/in.h>
        #include <linux/socket.h>
        #include <pid_filter.h>
        #include <stdbool.h>
        #include <unistd.h>
        static u64 (*bpf_ktime_get_ns)(void) = (void *)BPF_FUNC_ktime_get_ns;
        pid_filter(seen);
        int syscall_enter(write)(void *event) {
            _Static_assert(sizeof(struct sockaddr_storage) == 128 && __NR_CPUS__ > 0, "");
            bool is_first = !pid_filter__has(&seen, getpid());
            pid_filter__add(&seen, getpid());
            return is_first && bpf_ktime_get_ns();
        }"#,
    );
    let trace = folder.json(&["--no-syscalls", "-e", "script.c"], &FIVE_WRITES);
    assert_eq!((names(&trace, "event").len(), notices(&trace).as_str()), (1, ""));
}
