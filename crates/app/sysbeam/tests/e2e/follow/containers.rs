//! `--container` and `--pod`, against cgroups, namespaces and state files laid out as the runtimes do.

use serde_json::json;
use tempfile::TempDir;

use super::*;

/// Runs its arguments with the folder `$0` in place of the runtimes' own.
const WITH_STATE: &str =
    r#"mount --bind "$0/lib" /var/lib && mount --bind "$0/run" /run && exec "$@""#;
/// Joins the cgroup `$0`, and reads a file that only the root `$1` has, in new namespaces.
const CONTAINED: &str = r#"echo $$ > "$0/cgroup.procs" && exec unshare -mpuiCf sh -c '
    mount -t tmpfs none "$0" && cd "$0" && mkdir usr old && mount --rbind /usr usr &&
    ln -s usr/bin usr/lib usr/lib64 . && echo hello > inside && /sbin/pivot_root . old &&
    exec cat /inside' "$1""#;

struct Host {
    state: TempDir,
    cgroup: OwnCgroup,
    /// Begins every id, so that no other container on the machine matches.
    stem: String,
}

impl Host {
    fn new(serial: u8) -> Host {
        let stem = format!("{:08x}{serial:02x}", std::process::id());
        let cgroup = OwnCgroup::new(&stem);
        let host = Host { state: tempfile::tempdir().unwrap(), cgroup, stem };
        for folder in ["lib", "run", "root"] {
            fs::create_dir(host.state.path().join(folder)).unwrap();
        }
        host
    }

    fn id(&self, digit: char) -> String {
        format!("{}{}", self.stem, digit.to_string().repeat(54))
    }

    fn write(&self, path: &str, value: serde_json::Value) {
        let path = self.state.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, value.to_string()).unwrap();
    }

    fn name_in_docker(&self, id: &str, name: &str) {
        let path = format!("lib/docker/containers/{id}/config.v2.json");
        self.write(&path, json!({"ID": id, "Name": format!("/{name}")}));
    }

    fn make_cgroup(&self, name: &str) -> String {
        self.cgroup.make(name)
    }

    /// Traces a script that has `once`, `$first`, the test's cgroup as `$top`, and `publish FROM TO`,
    /// with which it moves a state file to its place.
    fn follow(&self, target: &[&str], body: &str) -> Trace {
        // A runtime takes a while from there to the cgroup. Here that lasts until sysbeam is asleep again.
        let publish = r#"publish() {
            mkdir -p "${2%/*}" && mv "$1" "$2"
            until [ "$(cut -d' ' -f2,3 /proc/$PPID/task/*/stat | grep follow)" = '(sysbeam-follow) S' ]; do :; done
        }"#;
        let script =
            format!("{ONCE}; {publish}; first={} top={}; {body}", first_call(), self.cgroup.at(""));
        let mut tracer = command("unshare", &["-m", "sh", "-c", WITH_STATE]);
        tracer.arg(self.state.path()).args([SYSBEAM, "trace", "--json", "-o", "-", "-e", "close"]);
        Trace::parse(&tracer.args(target).args(["sh", "-c", &script]).succeed().stdout)
    }

    fn trace(&self, container: &str, timer: &[&str]) -> Ran {
        command("unshare", &["-m", "sh", "-c", WITH_STATE])
            .arg(self.state.path())
            .args([SYSBEAM, "trace", "--json", "-o", "-", "-e", "read", "--container", container])
            .args(timer)
            .run()
    }
}

#[test]
fn each_runtimes_container_is_traced_with_its_own_paths() {
    let host = Host::new(1);
    let [a, b, c, d] = ['a', 'b', 'c', 'd'].map(|digit| host.id(digit));
    let tasks = "run/containerd/io.containerd.runtime.v2.task";
    host.name_in_docker(&a, "web");
    host.write(
        "lib/containers/storage/overlay-containers/containers.json",
        json!([{"id": b, "names": ["db"]}]),
    );
    host.make_cgroup(&format!("machine.slice/libpod-conmon-{b}.scope"));
    host.write(
        &format!("{tasks}/k8s.io/{c}/config.json"),
        json!({"annotations": {"io.kubernetes.cri.container-name": "api"}}),
    );
    host.write(
        &format!("{tasks}/default/redis/config.json"),
        json!({"linux": {"cgroupsPath": format!("/{}/default/redis", host.cgroup.0.file_name().unwrap().display())}}),
    );
    for (wanted, cgroup) in [
        ("web", format!("system.slice/docker-{a}.scope")),
        ("db", format!("machine.slice/libpod-{b}.scope/container")),
        ("api", format!("kubepods.slice/cri-containerd-{c}.scope")),
        ("redis", "default/redis".into()),
        (&d[..12], format!("docker/{d}")),
    ] {
        let (cgroup, root) = (host.make_cgroup(&cgroup), host.state.path().join("root"));
        let script = format!("cat /etc/passwd >/dev/null; exec >/dev/null; {CONTAINED}");
        let ran = host.trace(wanted, &["sh", "-c", &script, &cgroup, root.to_str().unwrap()]);
        let trace = Trace::parse(&ran.with_status(0).stdout);
        let reads = trace.calls("read");
        let read = reads.iter().find(|call| call["args"]["buf"] == "hello\n").expect(wanted);
        assert_eq!(read["fds"]["3"], "/inside", "{wanted}");
        let is_outside =
            |call: &&serde_json::Value| call["comm"] == "cat" && call["fds"]["3"] == "/etc/passwd";
        assert!(!reads.iter().any(is_outside), "{wanted}");
    }
}

#[test]
fn none_several_and_stopped_are_told_apart() {
    let host = Host::new(2);
    for digit in ['a', 'b'] {
        host.make_cgroup(&format!("docker-{}.scope", host.id(digit)));
    }
    host.name_in_docker(&host.id('a'), "web");
    host.name_in_docker(&host.id('c'), "old");
    let refusal = |wanted| host.trace(wanted, &["true"]).with_status(1).stderr;
    assert_lines(&refusal("nope"), &["no running container has the name or id 'nope'", "aa  web"]);
    assert_lines(&refusal(&host.stem), &["stands for 2 containers", "aa  web", "bb  "]);
    assert_lines(&refusal("old"), &["'old' is not running"]);
    // As `docker ps -q` lists them.
    host.trace(&format!("web\n{}", &host.id('b')[..12]), &["true"]).with_status(0);
    assert_lines(&refusal("web old"), &["'old' is not running"]);
    assert_lines(&refusal("web,old"), &["'old' is not running"]);
}

#[test]
fn quadlet_cri_o_and_kubectls_ids_are_found() {
    let host = Host::new(3);
    let [a, b, c] = ['a', 'b', 'c'].map(|digit| host.id(digit));
    host.write(
        "lib/containers/storage/overlay-containers/volatile-containers.json",
        json!([{"id": a, "names": ["systemd-web"]}, {"id": b, "names": ["k8s_api_shop_prod_1f-2e_0"]}]),
    );
    let cgroups = [
        format!("web.service/libpod-payload-{a}"),
        format!("kubepods.slice/crio-{b}.scope"),
        format!("kubepods/kubepods-pod1.slice:cri-containerd:{c}"),
        "web.service/runtime".into(),
        format!("kubepods.slice/crio-conmon-{b}.scope"),
    ];
    let starts = cgroups
        .iter()
        .zip(1000..)
        .map(|(it, n)| format!("once {} $first {n};", host.make_cgroup(it)));
    let names = format!("systemd-web,api,containerd://{c}");
    let trace = host.follow(&["--container", &names], &String::from_iter(starts));
    assert_eq!(marks(&trace), [(1000, "systemd-web"), (1001, "prod/shop/api"), (1002, &c[..12])]);
}

#[test]
fn a_container_is_followed_to_its_next_id_by_its_name() {
    let host = Host::new(4);
    let mut script = String::new();
    for (digit, name, mark) in [('a', "web", 1001), ('b', "cobweb", 1002), ('c', "web", 1003)] {
        let id = host.id(digit);
        host.write(&format!("lib/{digit}"), json!({"Name": format!("/{name}")}));
        script += &format!(
            "publish /var/lib/{digit} /var/lib/docker/containers/{id}/config.v2.json
            once $top/docker-{id}.scope $first {mark}; once $top/docker-{id}.scope $first {mark}
            rm -r /var/lib/docker/containers/{id};"
        );
    }
    let trace = host.follow(&["--wait", "--container", "web"], &script);
    assert_eq!(marks(&trace), [1001, 1001, 1003, 1003].map(|mark| (mark, "web")));
    assert_eq!(
        notices(&trace).iter().filter(|it| **it == "the container web has started").count(),
        4
    );
}

#[test]
fn a_pods_containers_are_followed_and_named() {
    let host = Host::new(5);
    let mut script = String::new();
    let containers = [
        ("prod", Some("api")),
        ("prod", None),
        ("test", Some("api")),
        ("prod", Some("log")),
        ("prod", Some("api")),
    ];
    for ((namespace, name), (digit, mark)) in containers.into_iter().zip(('a'..).zip(1000..)) {
        let id = host.id(digit);
        let notes = json!({
            "io.kubernetes.cri.sandbox-namespace": namespace,
            "io.kubernetes.cri.sandbox-name": "shop",
            "io.kubernetes.cri.container-name": name,
        });
        host.write(&format!("run/{digit}"), json!({"annotations": notes}));
        script += &format!(
            "publish /run/{digit} /run/containerd/io.containerd.runtime.v2.task/k8s.io/{id}/config.json
            once $top/cri-containerd-{id}.scope $first {mark};"
        );
    }
    let trace = host.follow(&["--wait", "--pod", "prod/shop"], &script);
    assert_eq!(
        marks(&trace),
        [(1000, "prod/shop/api"), (1003, "prod/shop/log"), (1004, "prod/shop/api")]
    );
}

#[test]
fn a_container_whose_name_comes_late_says_so() {
    let host = Host::new(6);
    let id = host.id('a');
    host.write("lib/a", json!({"Name": "/web"}));
    let script = format!(
        "mkdir $top/{id}; echo 0 >$top/{id}/cgroup.procs; $first 1001
        publish /var/lib/a /var/lib/docker/containers/{id}/config.v2.json; $first 1002"
    );
    let trace = host.follow(&["--wait", "--container", "web"], &script);
    assert_eq!(marks(&trace), [(1002, "web")]);
    assert!(notices(&trace)[1].contains("its first calls may be missing"), "{:?}", notices(&trace));
}
