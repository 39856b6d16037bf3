//! `--container`, against cgroups, namespaces and state files laid out as the runtimes do.

use std::fs;
use std::path::PathBuf;

use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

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
    cgroup: PathBuf,
    /// Begins every id, so that no other container on the machine matches.
    stem: String,
}

impl Host {
    fn new(serial: u8) -> Host {
        let stem = format!("{:08x}{serial:02x}", std::process::id());
        let cgroup = sysbeam_host::Cgroup::root().unwrap().join(format!("sysbeam-{stem}"));
        let host = Host { state: tempfile::tempdir().unwrap(), cgroup, stem };
        for folder in ["lib", "run", "root"] {
            fs::create_dir(host.state.path().join(folder)).unwrap();
        }
        fs::create_dir(&host.cgroup).unwrap();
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
        fs::create_dir_all(self.cgroup.join(name)).unwrap();
        self.cgroup.join(name).to_str().unwrap().into()
    }

    fn trace(&self, container: &str, timer: &[&str]) -> Ran {
        command("unshare", &["-m", "sh", "-c", WITH_STATE])
            .arg(self.state.path())
            .args([SYSBEAM, "trace", "--json", "-o", "-", "-e", "read", "--container", container])
            .args(timer)
            .run()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        command("find", &[self.cgroup.to_str().unwrap(), "-type", "d", "-delete"]).run();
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
        json!({"linux": {"cgroupsPath": format!("/sysbeam-{}/default/redis", host.stem)}}),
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
