//! Kprobes, older kernels, and all that is system-wide.

use std::path::Path;

use serde_json::{Value, json};

use super::{
    FIVE_WRITES, Folder, assert_five_writes, compile_by_hand, example, fields, fixture, names,
};
use crate::support::{Guest, Run, assert_lines, command, program};

/// A guest with the traced program and these scripts, compiled outside since emulation is slow.
fn guest_with_objects(sources: &[String]) -> Guest {
    let guest = Guest::new();
    guest.add(program("scripted"));
    for source in sources {
        let name = source.rsplit('/').next().unwrap().replace(".c", ".o");
        compile_by_hand(source, &guest.path().join(name), &["-g"]);
    }
    guest
}

/// Has sysbeam compile a script with its vmlinux.h, through a clang that keeps the object and
/// then fails, so that nothing is attached outside the guest.
fn compile_without_running(source: &str, object: &Path) {
    let folder = Folder::new();
    let make = r#"printf '#!/bin/sh\nclang "$@" -o "$KEPT"; exit 9\n' >keep; chmod +x keep"#;
    command("sh", &["-c", make]).current_dir(folder.path()).succeed();
    let mut trace = folder.command(&["-e", source, "--clang-path", "./keep"], &["true"]);
    let ran = trace.env("KEPT", object).run().with_status(1);
    assert!(object.exists(), "{ran:?}");
}

fn check_kprobes_and_augmenting(guest: &Guest, kernel: &str, more: &str) -> String {
    let script = format!(
        "./sysbeam trace --json -o writes --no-sys --event count_writes.o {}
         ./sysbeam trace --json -o probes -e kprobes.o,file_creation.o,augment_pair.o -e mkdir,bind ./scripted
         grep -w hrtimer_nanosleep /proc/kallsyms >symbol
         test ! -s /sys/kernel/tracing/kprobe_events
         {more}",
        FIVE_WRITES.join(" ")
    );
    let output = guest.run(kernel, &script);
    assert_five_writes(&guest.trace("writes"));

    let trace = guest.trace("probes");
    let values = |event: &str, field: &str| -> Vec<Value> {
        let all = fields(&trace, &format!("perf_bpf_probe:{event}"));
        all.iter().map(|fields| fields[field].clone()).collect()
    };
    assert_eq!(values("hrtimer_nanosleep", "rqtp"), [1234]);
    let ip = values("hrtimer_nanosleep", "__probe_ip")[0].to_string();
    // The probe sits behind the function's `endbr64`, where there is one.
    let start = u64::from_str_radix(&guest.read("symbol")[..16], 16).unwrap();
    let is_at = |offset: u64| ip.contains(&format!("{:x}", start + offset));
    assert!(ip.contains("hrtimer_nanosleep") || is_at(0) || is_at(4), "{ip}");
    assert_eq!(fields(&trace, "script:__bpf_stdout__"), [&json!({"text": "sleeping"})]);
    assert_eq!(values("made", "retval"), [-2, -2]);
    assert_eq!(values("message", "__function"), ["__x64_sys_sendmsg", "__x64_sys_recvmsg"]);
    assert_eq!(values("entered", "mode"), ["0x1e8"; 2]);
    assert_eq!(values("faulted", "__arguments_unreadable").last(), Some(&json!(1)));
    assert_eq!(values("may_create", "dfd"), [-100]);
    assert_eq!(values("may_create", "flags"), [0o100_101]);
    assert_eq!(values("may_create", "mode"), [0o640]);
    assert_eq!(names(&trace, "syscall"), ["mkdir", "mkdir", "bind"]);
    assert_eq!(trace.calls("mkdir")[0]["args"]["pathname"], "/nowhere/new");
    output
}

fn usual_objects() -> Vec<String> {
    let fixtures = ["count_writes.c", "kprobes.c", "augment_pair.c"].map(fixture);
    fixtures.into_iter().chain([example("file_creation.c")]).collect()
}

#[test]
fn kprobes_and_libbpfs_dialect_on_linux_6_1() {
    let guest = guest_with_objects(&usual_objects());
    compile_without_running(&fixture("modern.bpf.c"), &guest.path().join("modern.o"));
    compile_without_running(&example("run_queue_wait.bpf.c"), &guest.path().join("waits.o"));
    let more = "./sysbeam trace -o maps --no-syscalls -e modern.o,waits.o \
        --map-dump forks --map-dump waits sh -c 'echo $$; /bin/true; /bin/true; :'
        ./sysbeam trace --json -o classic --hooks classic -S -F all \
            -e augment_pair.o,syscalls:sys_exit_mkdir -e mkdir ./scripted";
    let shell = check_kprobes_and_augmenting(&guest, "6.1", more);
    let classic = guest.trace("classic");
    assert_eq!(names(&classic, "syscall"), ["mkdir"; 2]);
    assert_eq!(fields(&classic, "syscalls:sys_exit_mkdir").len(), 2);
    let forks = format!(r"^  \[{}\] = 2$", shell.trim());
    assert_lines(&guest.read("maps"), &["^forks:$", &forks, "^waits:$", r"^  \[\d+\] = [1-9]"]);
}

#[test]
fn kprobes_and_the_whole_machine_on_linux_6_12() {
    let guest = guest_with_objects(&[usual_objects(), vec![fixture("global.c")]].concat());
    guest.add(example("augmented_raw_syscalls.c"));
    let more = "./sysbeam trace --json -o all -e augmented_raw_syscalls.c -e '*msg' &
        until grep -qs start all; do kill -0 $!; sleep 0.2; done
        ./scripted; kill $!; wait $! || test $? = 143
        mkfifo /dev/shm/go /dev/shm/done; (read </dev/shm/go; ./scripted; echo >/dev/shm/done) &
        ./sysbeam trace --json -o global --no-syscalls -e global.o --map-dump .bss \
            sh -c 'echo >/dev/shm/go; read x </dev/shm/done; ./scripted'";
    check_kprobes_and_augmenting(&guest, "6.12", more);
    let all = guest.trace("all");
    assert_eq!(names(&all, "syscall"), ["sendmsg", "recvmsg"]);
    assert_eq!(all.last("recvmsg")["ret"], 1);

    // It has run for both programs, and its events are only the traced one's.
    let global = guest.trace("global");
    assert_eq!(global.of_type("map")[0]["entries"][0]["value"]["renames"], 2);
    assert_eq!(names(&global, "event"), ["script:__bpf_stdout__", "syscalls:sys_enter_rename"]);
}
