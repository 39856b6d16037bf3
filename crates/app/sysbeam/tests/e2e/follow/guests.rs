//! A real systemd and a real runtime, other kernels, and cgroup v1.

use super::*;

fn guest() -> Guest {
    let guest = Guest::new();
    guest.add(first_call());
    guest
}

fn programs_and_cgroups_are_followed(kernel: &str) {
    let guest = guest();
    let script = format!(
        r#"{ONCE}; export -f once; top=/sys/fs/cgroup
        printf '#!/bin/sh\n./first_call $1 3; exit 4\n' >app; chmod +x app
        ./sysbeam --json -o trace -e close --exe $PWD/app --wait -G followed --unit web bash -c "
            once $top/followed ./app 1001; once $top/web.service ./app 1002
            once $top/followed ./first_call 1003; ./app 1004; once $top/followed $PWD/app 1005; true""#
    );
    guest.run(kernel, &script);
    assert_eq!(
        marks(&guest.trace("trace")),
        [(1001, "followed"), (1002, "web.service"), (1005, "followed")]
    );
}

#[test]
fn programs_and_cgroups_are_followed_on_linux_6_1() {
    programs_and_cgroups_are_followed("6.1");
}

#[test]
fn programs_and_cgroups_are_followed_on_linux_7_3() {
    programs_and_cgroups_are_followed("7.3");
}

/// Its stacks take the mappings of the whole machine.
#[test]
fn explain_waits_for_a_unit_on_linux_6_12() {
    let script = format!(
        r#"{ONCE}; export -f once
        ./sysbeam explain --wait --unit web bash -c '
            cat /outside; once /sys/fs/cgroup/web.service cat /inside; true' 2>/dev/null"#
    );
    let report = Guest::new().run("6.12", &script);
    assert!(report.contains("/inside") && !report.contains("\"/outside"), "{report}");
}

#[test]
fn cgroup_v1_is_named_as_the_cause_on_linux_6_12() {
    let said = guest().run(
        "6.12",
        r#"mkdir /tmp/old; mount -t cgroup -o none,name=old old /tmp/old; id=$(printf 'a%.0s' {1..64})
        mkdir /tmp/old/$id; echo 0 >/tmp/old/$id/cgroup.procs
        ./sysbeam --container $id true 2>&1 || true
        umount /sys/fs/cgroup; ./sysbeam --unit web true 2>&1 || true
        mount -t cgroup2 none /sys/fs/cgroup; echo 0 >/tmp/old/cgroup.procs; rmdir /tmp/old/$id"#,
    );
    assert_lines(
        &said,
        &["container a+ is in cgroup v1, at /tmp/old/a+", "this machine has only cgroup v1"],
    );
}

/// systemd is the first process of namespaces of its own, and runs the manual's unit beside a crash loop.
#[test]
fn systemd_restarts_a_unit_under_the_flight_recorder_on_linux_6_12() {
    let guest = guest();
    guest.add(repository("examples/sysbeam-flight@.service"));
    let script = r#"
        mkdir -p /tmp/units/sysbeam-flight@.service.d /sys/fs/cgroup/script/systemd; cd /tmp/units
        cp $OLDPWD/*.service .
        unit() { printf '[Unit]\nDefaultDependencies=no\nStartLimitBurst=3\nStartLimitIntervalSec=1d\n%b\n' "$2" >$1; }
        unit sysbeam-flight@.service.d/test.conf "[Service]\nStandardOutput=append:$OLDPWD/recorded"
        unit 'system-sysbeam\x2dflight.slice' ''
        unit ready.service "[Service]\nType=oneshot\nExecStart=sh -c 'until grep -qs waiting $OLDPWD/recorded; do sleep .2; done'"
        unit web.service "After=ready.service\n[Service]\nExecStart=$OLDPWD/first_call 1001 3\nRestart=always\nStandardOutput=null"
        unit other.service "After=ready.service\n[Service]\nExecStart=$OLDPWD/first_call 1002 4\nStandardOutput=null"
        unit test.target 'Wants=sysbeam-flight@web.service ready.service web.service other.service'
        cd $OLDPWD
        mount -t tmpfs none /usr/local/bin; ln -s $(realpath sysbeam) /usr/local/bin
        (echo 0 >/sys/fs/cgroup/script/systemd/cgroup.procs; exec unshare -pfCm --mount-proc --kill-child sh -ec '
            umount /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; mount --mkdir -t tmpfs none /run/systemd
            export container=test SYSTEMD_UNIT_PATH=/tmp/units SYSTEMD_GENERATOR_PATH=/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/none
            LD_LIBRARY_PATH=$(echo $0/usr/lib/*/systemd) exec $0/lib/systemd/systemd --unit=test.target --log-target=null' $systemd) &
        until [ "$(grep -s 'has stopped' recorded | wc -l)" = 3 ]; do kill -0 $!; sleep .2; done
        echo 1 >/sys/fs/cgroup/script/systemd/cgroup.kill
        until find /sys/fs/cgroup/script/systemd -type d -delete 2>/dev/null; do sleep .2; done"#;
    guest.run(
        "6.12",
        &format!("systemd={}{script}", fetched("systemd").parent().unwrap().display()),
    );
    let start = [
        "the unit web.service has started",
        r"flight recorder: process \d+ exited with 3",
        r"execve\(.*first_call",
        r"first_call/\d+ close\(fd: 1001",
        "the unit web.service has stopped",
    ];
    let recorded = guest.read("recorded");
    assert_lines(&recorded, &start.repeat(3));
    assert!(!recorded.contains("close(fd: 1002"), "{recorded}");
}

/// crun runs the image as `docker run --privileged --pid=host --cgroupns=host` does. Beside it, it runs
/// a container anew under Podman's names, which the image finds in the machine's files.
#[test]
fn crun_runs_the_image_which_follows_a_container_on_linux_6_12() {
    let (guest, root) = (guest(), tempfile::tempdir().unwrap());
    let binary = std::env::var("SYSBEAM_IN_GUEST").unwrap_or(SYSBEAM.into());
    let pack = r#"install -D "$0" "$1/usr/bin/sysbeam" && python3 -B -m package.image "$1" "$1/image" 0 && cd "$1" &&
        tar -xf image && gzip -dc $(python3 -c "import json; print(*json.load(open('manifest.json'))[0]['Layers'])") >"$2/layer""#;
    let mut packer = command("sh", &["-c", pack, &binary]);
    packer.arg(root.path()).arg(guest.path()).env("PYTHONPATH", repository("tools")).succeed();

    let mount = |kind: &str, place: &str| serde_json::json!({"type": kind, "source": kind, "destination": place});
    let mut mounts = vec![
        mount("proc", "/proc"),
        mount("tmpfs", "/dev"),
        mount("sysfs", "/sys"),
        mount("cgroup", "/sys/fs/cgroup"),
    ];
    // Only the packaged binary is static.
    for place in ["/lib", "/lib64"].into_iter().filter(|_| binary == SYSBEAM) {
        mounts.push(
            serde_json::json!({"source": place, "destination": place, "options": ["bind", "ro"]}),
        );
    }
    let capabilities =
        ["CAP_SYS_ADMIN", "CAP_SYS_PTRACE", "CAP_SYS_NICE", "CAP_SYS_RESOURCE", "CAP_DAC_OVERRIDE"];
    let spec = |arguments: &str, mounts: &[Value], namespaces: &[&str], cgroup: &str| {
        serde_json::json!({
            "ociVersion": "1.0.0",
            "root": {"path": "root"},
            "process": {
                "args": Vec::from_iter(arguments.split(' ')),
                "cwd": "/",
                "capabilities": {"bounding": capabilities, "effective": capabilities, "permitted": capabilities},
            },
            "mounts": mounts,
            "linux": {
                "cgroupsPath": cgroup,
                "namespaces": Vec::from_iter(namespaces.iter().map(|it| serde_json::json!({"type": it}))),
            },
        })
    };
    let tracer = spec(
        "/usr/bin/sysbeam --json -o - -e close --wait --container web",
        &mounts,
        &["mount"],
        "/tracer",
    );
    let web = spec("/first_call MARK 0", &mounts[..2], &["mount", "pid", "cgroup"], "/libpod-ID");
    for (name, spec) in [("tracer.json", tracer), ("web.json", web)] {
        fs::write(guest.path().join(name), spec.to_string()).unwrap();
    }
    let script = r#"
        crun() { $run crun --root /tmp/crun "$@"; }
        mkdir -p /tmp/{tracer,web}/root; tar -xf layer -C /tmp/tracer/root; rm layer
        cp tracer.json /tmp/tracer/config.json; cp first_call /tmp/web/root
        controllers=$(</sys/fs/cgroup/cgroup.subtree_control)
        store=/run/containers/storage/vfs-containers; mkdir -p $store
        crun run -b /tmp/tracer tracer >trace &
        until grep -qs waiting trace; do kill -0 $!; sleep .2; done
        for start in a:web:1001 a:web:1002 b:other:1003 c:web:1004; do
            IFS=: read -r digit name mark <<<$start; id=$(printf "$digit%.0s" {1..64})
            echo '[{"id": "'$id'", "names": ["'$name'"]}]' >$store/new; mv $store/new $store/containers.json
            sed "s/-ID/-$id/; s/MARK/$mark/" web.json >/tmp/web/config.json
            crun run -b /tmp/web $id
        done
        crun kill tracer INT; wait $! || true; rm -r /run/containers
        for name in $(</sys/fs/cgroup/cgroup.subtree_control); do
            [[ " $controllers " == *" $name "* ]] || echo -$name >/sys/fs/cgroup/cgroup.subtree_control
        done"#;
    guest.run("6.12", &format!("run={}{script}", fetched("crun").display()));
    let trace = guest.trace("trace");
    assert_eq!(marks(&trace), [1001, 1002, 1004].map(|mark| (mark, "web")));
    let news =
        ["the container web has started", "the container web has stopped; the trace goes on"];
    assert_eq!(notices(&trace)[1..], news.repeat(3));
}
