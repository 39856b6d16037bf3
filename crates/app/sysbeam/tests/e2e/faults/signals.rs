//! sysbeam gets a signal, at each stage of its work.

use super::*;

const SIGNALS: [&str; 5] = ["INT", "TERM", "HUP", "KILL", "STOP"];

/// A tracepoint, a uprobe and stacks: all that sysbeam can attach besides its hooks.
const SCRIPT: &str = r#"cp $TICKER ticker; cat >script.c <<END
#include <stdio.h>
SEC("exec=$PWD/ticker;began=tick") int began(void *registers) { return 1; }
SEC("sched:sched_process_fork") int forked(void *event) { return 1; }
license(GPL);
END"#;

/// Attaches `tracer` to a process once for each signal, and sends that after `stage`, which is
/// a command that waits. The process must run on. The traces have the signals' names.
#[track_caller]
fn signalled(tracer: &str, stage: &str) -> Scene {
    Scene::play(&format!(
        r#"{SCRIPT}
        printf '#!/bin/bash\ntouch compiling; await test -e go; exec clang "$@"' >slow-clang; chmod +x slow-clang
        has_ticked() {{ grep -qs tick-main $signal; }}
        ./ticker >/dev/null & target=$!
        for signal in {}; do
            rm -f go compiling
            start $S {tracer} -o $signal -p $target; tracer=$!
            {stage}; kill -$signal $tracer; touch go
            if [[ $signal == STOP ]]; then
                runs $target; kill -CONT $tracer; await has_ticked; kill $tracer
            fi
            wait $tracer; echo $?; runs $target
        done 2>errors
        kill $target"#,
        SIGNALS.join(" ")
    ))
}

#[test]
fn while_a_script_compiles() {
    let scene = signalled(
        "--json -e script.c --syscalls --clang-path ./slow-clang",
        "await test -e compiling",
    );
    assert_eq!(scene.stdout, "130\n143\n129\n137\n0\n", "{}", scene.read("errors"));
    scene.trace("STOP");
}

#[test]
fn while_the_programs_load() {
    let stage = "until grep -qs prog_id /proc/$tracer/fdinfo/*; do kill -0 $tracer || exit; done
        kill -STOP $tracer; holds; kill -CONT $tracer";
    let scene = signalled("--json", stage);
    // The trace may have begun by the time of the signal.
    assert_lines(&scene.stdout, &["^(130|0)$", "^(143|0)$", "^(129|0)$", "^137$", "^0$"]);
    for (signal, _) in SIGNALS.iter().zip(scene.stdout.lines()).filter(|(_, status)| *status == "0")
    {
        scene.trace(signal);
    }
}

#[test]
fn while_it_traces() {
    for (options, holds) in [
        ("", "holds"),
        ("-e script.c,sched:sched_switch --syscalls --call-graph fp", "holds"),
        ("--lossless", "holds"),
        ("--backend ptrace", ":"),
    ] {
        let scene = signalled(&format!("--json {options}"), &format!("await has_ticked; {holds}"));
        assert_eq!(scene.stdout, "0\n0\n0\n137\n0\n", "{options}: {}", scene.read("errors"));
        for signal in ["INT", "TERM", "HUP", "STOP"] {
            assert!(!scene.trace(signal).calls("access").is_empty());
        }
        // SIGKILL can cut a write short.
        let killed = scene.read("KILL");
        for line in killed[..killed.rfind('\n').unwrap()].lines() {
            assert_ne!(serde_json::from_str::<Value>(line).unwrap()["type"], "end");
        }
    }
}

#[test]
fn while_it_records() {
    let scene = signalled("trace record", "await has_ticked; holds");
    assert_eq!(scene.stdout, "0\n0\n0\n137\n0\n", "{}", scene.read("errors"));
    for signal in SIGNALS {
        let replay = sysbeam(&["trace", "-i", signal]).current_dir(&scene.folder).succeed().stderr;
        assert_eq!(replay.contains("cut short"), signal == "KILL", "{replay}");
        assert!(replay.contains("tick-main"), "{replay}");
    }
}

#[test]
fn while_it_waits_for_a_stalled_output() {
    let scene = Scene::play(
        "mkfifo pipe; exec 3<>pipe
        for signal in INT TERM HUP KILL; do
            rm -f worked; start $S -o pipe bash -c 'work 5000'; await test -e worked
            while kill -$signal $! 2>/dev/null; do sleep 0.3; done; wait $!; echo $?
        done",
    );
    assert_eq!(scene.stdout, "ran on\n130\nran on\n143\nran on\n129\nran on\n137\n");
    assert_eq!(scene.stderr.matches("is not being read").count(), 3, "{scene:?}");
}

#[test]
fn a_signal_to_sysbeam_alone_leaves_the_command_running() {
    let scene = Scene::play(
        "for signal in INT TERM HUP KILL; do
            rm -f go worked; start $S --json -o $signal bash -c 'await test -e go; work 1'
            await grep -qs sleep $signal; holds; kill -$signal $!; wait $!; echo $?
            touch go; await test -e worked
        done",
    );
    assert_eq!(scene.stdout, "130\nran on\n143\nran on\n129\nran on\n137\nran on\n");
    ["INT", "TERM", "HUP"].into_iter().for_each(|signal| _ = scene.trace(signal));
}

#[test]
fn a_command_that_waits_for_the_trace_to_begin_goes_with_sysbeam() {
    let scene = Scene::play(
        "for signal in INT TERM HUP KILL; do
            start $S -o trace true
            until grep -qs map_id /proc/$!/fdinfo/*; do kill -0 $! 2>/dev/null || break; done
            kill -$signal $! 2>/dev/null; wait $!; echo $?
        done",
    );
    assert_lines(&scene.stdout, &["^(130|0)$", "^(143|0)$", "^(129|0)$", "^(137|0)$"]);
}

#[test]
fn a_stopped_sysbeam_stops_nothing_and_counts_what_it_missed() {
    let scene = Scene::play(
        "$S --json -m 64K -e write -o trace sh -c 'kill -STOP $PPID; $WRITERS 2 50000; echo >worked' &
        await test -e worked; holds; kill -CONT $!; wait $!",
    );
    let [events, lost] = events_and_lost(&scene.trace("trace"));
    assert_eq!(events + lost, 100_000 + 6);
    assert!(!scene.trace("trace").of_type("lost").is_empty());
}

#[test]
fn the_keyboards_signals_reach_an_interactive_command() {
    let session = r#"import os, pty, sys, time
pid, terminal = pty.fork()
if pid == 0: os.execvp('bash', ['bash', '--norc', '-i'])
seen = b''
def exchange(keys, awaited):
    global seen
    os.write(terminal, keys)
    while awaited not in seen: seen += os.read(terminal, 4096)
    seen = seen.split(awaited, 1)[1]
command = b'''sh -c 'trap "echo cau""ght" INT; echo $$ >pid; echo rea""dy; until read line; do :; done; exit $line' '''
exchange(' '.join(sys.argv[1:]).encode() + b' -o trace ' + command + b'\n', b'ready')
exchange(b'\x03', b'caught')
exchange(b'\x1a', b'Stopped')
# That says that sysbeam has stopped. `fg` would cancel a stop that the command is yet to make.
status = f"/proc/{int(open('pid').read())}/status"
while True:
    before = open(status).read()
    time.sleep(0.2)
    if 'stop' in before and before.split('voluntary', 1)[1] in open(status).read(): break
exchange(b'fg; echo status $?\n', b'exit $line')
exchange(b'7\n', b'status 7')
print(open('trace').read())"#;
    for source in ["--backend=bpf", "--backend=ptrace", "--lossless"] {
        let scene = Scene::play(&format!("/usr/bin/python3 - $S {source} <<'END'\n{session}\nEND"));
        assert_lines(
            &scene.stdout,
            &["--- SIGINT ", "--- SIGTSTP ", "--- stopped by SIGTSTP ---", "exited with 7"],
        );
    }
}
