//! The BPF programs that a recording saves.

use serde_json::Value;

use super::*;

fn build_filter(folder: &Path) {
    let include = format!("-I/usr/include/{}-linux-gnu", std::env::consts::ARCH);
    let mut clang =
        command("clang", &["-O2", "-g", "-target", "bpf", &include, "-c", "-o", "filter.o"]);
    clang
        .arg(repository("crates/app/sysbeam/tests/recording/filter.bpf.c"))
        .current_dir(folder)
        .succeed();
}

/// Attaches both programs in a network namespace that the recorder shares.
const ATTACH: &str = "ip link set dev lo xdpgeneric obj filter.o sec xdp
    tc qdisc add dev lo clsact; tc filter add dev lo egress bpf da obj filter.o sec tc";

#[test]
fn the_targets_programs_are_saved_with_maps_attachments_and_source() {
    let folder = Folder::new();
    build_filter(folder.0.path());
    for recorder in ["record -e page-faults", "trace record -e bpf"] {
        folder.command("unshare", &format!("-n {SYSBEAM} {recorder} sh -ec")).arg(ATTACH).succeed();
        folder.command("chmod", "644 perf.data").succeed();
        let output = |line: &str| folder.as_nobody(line).succeed().stdout;
        let listing = output("report --bpf");
        assert_lines(
            &listing,
            &[
                r"^\d+: xdp  name count_every_single_packet  tag [0-9a-f]{16}  gpl$",
                r"^\tloaded_at 2\d\d\d-.*\+0000  uid 0$",
                r"^\txlated \d+B  jited \d+B  memlock \d+B  map_ids \d+$",
                r"^\tmap \d+: array  name packets  flags 0x0  key 4B  value 8B  max_entries 3$",
                r"^\tattached xdp lo$",
                r"^\d+: sched_cls  name let_through ",
                r"^\tattached tc_egress lo$",
            ],
        );
        let all: Vec<Value> = serde_json::from_str(&output("report --bpf --json")).unwrap();
        let xdp =
            all.iter().find(|program| program["name"] == "count_every_single_packet").unwrap();
        let (id, tag) = (&xdp["id"], xdp["tag"].as_str().unwrap());
        let line =
            format!("^# bpf_prog_info of id {id}: count_every_single_packet type xdp tag {tag}$");
        assert_lines(&output("report --header-only"), &[&line]);
        assert_lines(
            &folder.perf("report --header-only").stdout,
            &[&format!("^# bpf_prog_info {id}: bpf_prog_{tag}_count_every")],
        );
        assert_lines(
            &output(&format!("report --bpf-dump {id}")),
            &[
                "^count_every_single_packet:$",
                r"^; __u64 \*count = bpf_map_lookup_elem\(&packets, &key\); @ filter.bpf.c:22$",
                r"\(18\) r1 = map\[id:\d+\]$",
                r"\(85\) call bpf_user_rnd_u32#",
                r"\(95\) exit$",
            ],
        );
    }
    folder
        .command("unshare", &format!("-n {SYSBEAM} record --no-bpf-event sh -ec"))
        .arg(ATTACH)
        .succeed();
    assert_eq!(folder.output("report --bpf --json"), "[]\n");
}

#[test]
fn a_pipe_has_the_programs_too() {
    let folder = Folder::new();
    build_filter(folder.0.path());
    let script = format!(
        "unshare -n $SYSBEAM record -o - sh -ec '{ATTACH}' > piped.data; perf script -i - < piped.data"
    );
    folder.shell(&script).succeed();
    assert_lines(
        &folder.output("report --bpf -i piped.data"),
        &["name count_every_single_packet", "attached xdp lo"],
    );
}

#[test]
fn a_scripts_events_and_programs_are_recorded() {
    let folder = Folder::new();
    fs::copy(
        repository("crates/app/sysbeam/tests/scripts/count_writes.c"),
        folder.path("count_writes.c"),
    )
    .unwrap();
    let pair =
        [r"^ +dd .* raw_syscalls:sys_enter: NR 1 \(1, ", r"^ +dd .* perf_bpf_probe:on_write: "];
    for line in ["record -e ./count_writes.c", "trace record --no-syscalls -e ./count_writes.c"] {
        folder.output(&format!("{line} dd if=/dev/zero of=/dev/null count=5 status=none"));
        for script in [folder.output("script"), folder.perf("script").stdout] {
            assert_eq!(script.lines().count(), 10, "{script}");
            assert_lines(&script, &pair.repeat(5));
        }
        let all: Vec<Value> = serde_json::from_str(&folder.output("report --bpf --json")).unwrap();
        // One more program can hand each call to the script's.
        let names = all.iter().map(|it| &it["name"]).filter(|name| *name != "sysbeam_by_call");
        assert_eq!(Vec::from_iter(names), ["only_write", "on_write"]);
    }
    folder.output(&format!("record -e ./count_writes.c,sched:sched_process_exit {}", dd(1)));
    assert_lines(
        &folder.output("script"),
        &[pair[0], pair[1], "^ +dd .*sched_process_exit: comm=dd"],
    );
}

const WHOLE_MACHINE: &str = "
    mount -t bpf none /sys/fs/bpf
    sysctl -q kernel.bpf_stats_enabled=1
    ./sysbeam trace -o /tmp/trace -e count_writes.c sh -c 'touch /tmp/ready; exec sleep 900' &
    until [ -e /tmp/ready ]; do sleep 0.1; done
    bpftool -j prog show > bpftool.json
    ./sysbeam record -a -o steady.data sleep 2
    ./sysbeam record -a -g -F 1000 -o changing.data sh -c '
        bpftool prog loadall filter.o /sys/fs/bpf/filter
        head -c 64 /dev/zero > /tmp/packet
        bpftool prog run pinned /sys/fs/bpf/filter/count_every_single_packet data_in /tmp/packet repeat 1000000
        rm -r /sys/fs/bpf/filter; sleep 0.5'
    kill $!
    sysctl -q kernel.bpf_stats_enabled=0";

#[test]
fn the_whole_machines_programs_are_those_that_bpftool_lists_on_linux_6_1() {
    let (guest, folder) = (Guest::new(), Folder::new());
    build_filter(guest.path());
    let script = repository("crates/app/sysbeam/tests/scripts/count_writes.c");
    guest.add(script);
    guest.run("6.1", WHOLE_MACHINE);
    let of = |file: &str, line: &str| format!("{line} -i {}", guest.path().join(file).display());
    let listed = |text: &str| serde_json::from_str::<Vec<Value>>(text).unwrap();
    let (theirs, ours) = (
        listed(&guest.read("bpftool.json")),
        listed(&folder.output(&of("steady.data", "report --bpf --json"))),
    );
    let keys = [
        "id",
        "type",
        "name",
        "tag",
        "gpl_compatible",
        "uid",
        "bytes_xlated",
        "bytes_jited",
        "bytes_memlock",
        "map_ids",
        "btf_id",
    ];
    let facts = |all: &[Value]| {
        all.iter().map(|program| keys.map(|key| program[key].clone())).collect::<Vec<_>>()
    };
    let script = ours.iter().find(|program| program["name"] == "on_write").unwrap();
    assert_eq!(script["attachments"][0]["type"], "kprobe", "{script}");
    assert_eq!(facts(&ours), facts(&theirs));
    assert!(
        ours.iter()
            .any(|it| it["run_cnt"].as_u64() > Some(0)
                && it["attachments"][0]["target"] == "sys_enter"),
        "{ours:?}"
    );
    let header = folder.perf(&of("steady.data", "report --header-only")).stdout;
    for program in &theirs {
        let (id, name) = (&program["id"], program["name"].as_str().unwrap());
        // Its name is on the next line if it has subprograms.
        let start = header.find(&format!("\n# bpf_prog_info {id}:")).expect(&header);
        assert_lines(&header[start..], &[&format!("bpf_prog_[0-9a-f]{{16}}_{name} addr")]);
    }

    let listing = folder.output(&of("changing.data", "report --bpf"));
    assert_lines(&listing, &[": xdp  name count_every_single_packet ", "^\tunloaded_at "]);
    let in_program = r"\[k\] bpf_prog_[0-9a-f]{16}_count_every_single_packet";
    assert_lines(&folder.output(&of("changing.data", "report")), &[in_program]);
    assert_lines(&folder.output(&of("changing.data", "report")), &[r"\[k\] bpf_test_run$"]);
    assert_lines(
        &folder.perf(&of("changing.data", "report --stdio -g none")).stdout,
        &[in_program],
    );
}
