//! The target, or the machine, changes under the trace.

use super::*;

#[test]
fn a_target_that_spawns_and_execs_during_the_attach_is_traced_whole() {
    let scene = Scene::play(&format!(
        "{} >ready & target=$!; await test -s ready
        for round in {{bpf,ptrace}}-{{1..5}}; do
            $S --json --backend ${{round%-*}} -e access,execve -o $round -p $target &
            await grep -qs execve $round; holds; kill $!; wait $! || exit
            await grep -qs '^TracerPid:.0$' /proc/$target/status; runs $target
        done
        kill $target",
        program("churn")
    ));
    for round in (1..=5).flat_map(|round| [format!("bpf-{round}"), format!("ptrace-{round}")]) {
        let trace = scene.trace(&round);
        // Each thread makes its successor, so one that was missed would break the chain.
        let numbers: Vec<u64> = trace
            .calls("access")
            .iter()
            .filter_map(|call| call["args"]["filename"].as_str()?.parse().ok())
            .collect();
        assert!(numbers.windows(2).all(|pair| pair[1] == pair[0] + 1), "{round}: {numbers:?}");
    }
}

#[test]
fn an_exec_among_threads_that_are_being_seized_does_not_hang() {
    let scene = Scene::play(&format!(
        r#"for round in {{--backend=ptrace,--lossless}}+{{1..3}}; do
            rm -f ready go; {} /bin/bash -c 'await test -e go; echo ran on >&2' >ready & target=$!
            await test -s ready; $S ${{round%+*}} --json -o ./$round -p $target &
            await grep -qs sleep ./$round; touch go; wait $target && wait $! || exit
            grep -c '"buf":"ran on' ./$round
        done"#,
        program("exec_at_attach")
    ));
    assert_eq!((scene.stdout, scene.stderr), ("1\n".repeat(6), "ran on\n".repeat(6)));
}

#[test]
fn a_target_that_exits_during_the_attach_ends_the_trace_or_is_named() {
    let scene = Scene::play(
        "for round in {bpf,ptrace}-{00,01,02,04,08,16,32}; do
            sleep 0.${round#*-} &
            $S --json --backend ${round%-*} -o $round -p $! 2>$round.error; echo $round $?
            wait $! || exit
        done",
    );
    assert_eq!(scene.stdout.lines().count(), 14);
    for (round, status) in scene.stdout.lines().flat_map(|line| line.split_once(' ')) {
        match status {
            "0" => _ = scene.trace(round),
            _ => assert_lines(&scene.read(&format!("{round}.error")), &["no process|has exited"]),
        }
    }
}

#[test]
fn a_reused_pid_is_not_the_target() {
    let scene = Scene::play(
        r#"bash -c 'await test -e go; sleep 1000 & echo $! >orphan' & target=$!
        $S --json -o trace -p $target & tracer=$!
        await grep -qs sleep trace; holds; touch go; wait $target
        /usr/bin/python3 -c "
import ctypes, os
tid = ctypes.c_int($target)
pid = ctypes.CDLL(None).syscall(435, (ctypes.c_uint64 * 11)(0, 0, 0, 0, 17, 0, 0, 0, ctypes.addressof(tid), 1), 88)
os._exit(os.access('impostor', 0)) if pid == 0 else print(os.wait()[0] == $target)"
        kill $(cat orphan); wait $tracer"#,
    );
    assert_eq!(scene.stdout, "True\n");
    assert!(scene.trace("trace").lines.iter().all(|line| line["args"]["filename"] != "impostor"));
}

#[test]
fn a_descriptor_that_threads_race_for_has_one_of_its_real_names() {
    let race = program("reopen_race");
    let scene = Scene::play(&format!("$S --json -o trace -e lseek bash -c 'holds; exec {race}'"));
    let trace = scene.trace("trace");
    let names: BTreeSet<&str> =
        trace.calls("lseek").iter().filter_map(|call| call["fds"]["50"].as_str()).collect();
    assert_eq!(names, ["/dev/null", "/dev/zero"].into());
}

#[test]
fn files_that_are_renamed_or_deleted_while_open_keep_true_names() {
    let scene = Scene::play(
        r#"for source in bpf ptrace; do
            $S --backend $source -e write -o trace bash -c 'holds; exec >first
                echo 1; mv first second; mv trace $0; echo 2; rm second; echo 3; cat /proc/$$/fd/1 >&2' $source || exit
        done"#,
    );
    assert_eq!(scene.stderr, "1\n2\n3\n".repeat(2));
    for source in ["bpf", "ptrace"] {
        let names =
            [r#"/first>, buf: "1"#, r#"/second>, buf: "2"#, r#"/second>\(deleted\), buf: "3"#];
        assert_lines(&scene.read(source), &names);
    }
}

#[test]
fn several_sysbeams_see_the_same_calls_and_outlive_each_other() {
    let scene = Scene::play(
        r#"$S -e write -o outer $S -e write -o middle $S -e write -o inner bash -c 'holds; $WRITERS 4 2000' || exit
        bash -c 'await test -e go; work 8000' & target=$!
        for name in killed first second; do $S -o $name -p $target & await grep -qs sleep $name; tracers+=($!); done
        holds; kill -KILL ${tracers[0]}; touch go; wait
        grep -c 'buf: "x",' outer middle inner first second"#,
    );
    assert_eq!(
        scene.stdout,
        "ran on\nouter:8000\nmiddle:8000\ninner:8000\nfirst:8000\nsecond:8000\n"
    );
}

#[test]
fn a_cpu_can_go_offline_and_come_online_on_linux_6_12() {
    let guest = Guest::new();
    let on_second = "taskset 2 ./writers 2 200";
    let script = format!(
        "export cpu=/sys/devices/system/cpu/cpu1/online
        left() {{ bpftool prog show; bpftool link show; cat /proc/mounts; }}; before=$(left)
        traced() {{ ./sysbeam --json --rings 2 -o $1 -e write sh -ec \"$2\"; }}
        traced cycle 'echo 0 >$cpu; ./writers 2 200; echo 1 >$cpu; {on_second}; echo 0 >$cpu'
        traced late 'echo 1 >$cpu; {on_second}'
        again='echo 0 >$cpu; echo 1 >$cpu'
        ./sysbeam -F min --no-syscalls -o faults sh -c \"$again\" 2>&1
        ./sysbeam record -e page-faults sh -c \"$again\" 2>&1
        until [ \"$(left)\" = \"$before\" ]; do sleep 0.1; done"
    );
    let said = guest.add(program("writers")).run("6.12", &script);
    assert_eq!(said.matches("CPU 1 came online meanwhile").count(), 2, "{said}");
    for (name, writes, exits) in [("cycle", 803, 7), ("late", 401, 4)] {
        let trace = guest.trace(name);
        let counts =
            (trace.calls("write").len(), trace.of_type("exit").len(), &trace.end()["lost"]);
        assert_eq!(counts, (writes, exits, &0.into()), "{name}");
    }
}

#[test]
fn a_thread_that_has_left_the_target_is_forgotten_at_its_end() {
    let uid = 2_100_000_000 + std::process::id();
    let scene = Scene::play(&format!(
        r#"$S trace record -u {uid} -o perf.data 2>/dev/null &
        visit() {{ setpriv --ruid {uid} setpriv --ruid 0 true; grep -qs setpriv perf.data; }}
        await visit; holds; kill $!; wait $!
        $S report --stats"#
    ));
    assert_lines(&scene.stdout, &[r"EXIT events: +[1-9]"]);
}
