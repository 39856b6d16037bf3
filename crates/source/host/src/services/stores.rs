//! Where the container runtimes keep their state: by default, by configuration, and by their flags.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::places::folders;
use crate::procfs;

pub(super) const FIRST_ROOT: &str = "/proc/1/root";
const LARGEST_FILE: u64 = 64 << 20;
const TASKS: &str = "io.containerd.runtime.v2.task";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Runtime {
    Docker,
    /// Podman and CRI-O, which share the library containers/storage.
    Storage,
    Containerd,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Store {
    pub runtime: Runtime,
    pub folder: PathBuf,
}

/// Any user can put anything at these paths, such as a pipe.
pub(super) fn read_text(path: &Path) -> String {
    let mut text = String::new();
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).clone();
    if path.is_file() {
        let _ = file.open(path).and_then(|file| file.take(LARGEST_FILE).read_to_string(&mut text));
    }
    text
}

/// The value of the last `--flag VALUE` or `--flag=VALUE`.
fn flag(arguments: &[String], name: &str) -> Option<PathBuf> {
    let value_at = |(index, word): (usize, &String)| match word.strip_prefix(name)? {
        "" => arguments.get(index + 1).map(PathBuf::from),
        rest => rest.strip_prefix('=').map(PathBuf::from),
    };
    arguments.iter().enumerate().rev().find_map(value_at)
}

struct Stores {
    /// The machine's root, as sysbeam reaches it.
    root: PathBuf,
    found: BTreeSet<Store>,
}

impl Stores {
    fn reach(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
    }

    fn add(&mut self, runtime: Runtime, path: impl AsRef<Path>) {
        let folder = match runtime {
            Runtime::Docker => self.reach(path).join("containers"),
            Runtime::Storage => self.reach(path),
            Runtime::Containerd => self.reach(path).join(TASKS),
        };
        self.found.insert(Store { runtime, folder });
    }

    /// A setting in JSON or TOML, by its JSON pointer.
    fn setting(&self, file: impl AsRef<Path>, pointer: &str) -> Option<String> {
        let text = read_text(&self.reach(file));
        let all: Value = serde_json::from_str(&text).ok().or_else(|| toml::from_str(&text).ok())?;
        all.pointer(pointer)?.as_str().filter(|it| !it.is_empty()).map(String::from)
    }

    fn add_setting(&mut self, runtime: Runtime, file: impl AsRef<Path>, pointer: &str) {
        self.setting(file, pointer).into_iter().for_each(|path| self.add(runtime, path));
    }

    fn add_systems(&mut self) {
        self.add(Runtime::Docker, "/var/lib/docker");
        self.add(Runtime::Docker, "/var/snap/docker/common/var-lib-docker");
        for file in ["/etc/docker/daemon.json", "/var/snap/docker/current/config/daemon.json"] {
            self.add_setting(Runtime::Docker, file, "/data-root");
        }
        // A transient store lists its containers in the second.
        self.add(Runtime::Storage, "/var/lib/containers/storage");
        self.add(Runtime::Storage, "/run/containers/storage");
        let own = std::env::var("CONTAINERS_STORAGE_CONF").ok();
        let files = ["/etc/containers/storage.conf", "/usr/share/containers/storage.conf"];
        for file in files.into_iter().chain(own.as_deref()) {
            self.add_setting(Runtime::Storage, file, "/storage/graphroot");
            self.add_setting(Runtime::Storage, file, "/storage/runroot");
        }
        let additions = fs::read_dir(self.reach("/etc/crio/crio.conf.d")).into_iter().flatten();
        let additions = additions.flatten().map(|it| Path::new("crio.conf.d").join(it.file_name()));
        for file in additions.chain(["crio.conf".into()]) {
            self.add_setting(Runtime::Storage, Path::new("/etc/crio").join(file), "/crio/root");
        }
        self.add(Runtime::Containerd, "/run/containerd");
        self.add(Runtime::Containerd, "/run/k3s/containerd");
        self.add_setting(Runtime::Containerd, "/etc/containerd/config.toml", "/state");
    }

    /// The rootless runtimes of all users.
    fn add_users(&mut self) {
        let variable = |name| std::env::var_os(name).map(PathBuf::from);
        let homes = folders(self.reach("/home"));
        let homes = Vec::from_iter(
            homes.map(|it| Path::new("/home").join(it.file_name().unwrap_or_default())),
        );
        let mut data = Vec::from_iter(variable("XDG_DATA_HOME"));
        for home in homes.into_iter().chain(variable("HOME")) {
            data.push(home.join(".local/share"));
            self.add_setting(
                Runtime::Docker,
                home.join(".config/docker/daemon.json"),
                "/data-root",
            );
            let moved = [
                self.setting(home.join(".config/containers/storage.conf"), "/storage/graphroot"),
                self.setting("/etc/containers/storage.conf", "/storage/rootless_storage_path"),
            ];
            let user = home.file_name().unwrap_or_default().to_string_lossy();
            for path in moved.into_iter().flatten() {
                let path = path.replace("$HOME", &home.to_string_lossy()).replace("$USER", &user);
                self.add(Runtime::Storage, path);
            }
        }
        for folder in data {
            self.add(Runtime::Docker, folder.join("docker"));
            self.add(Runtime::Storage, folder.join("containers/storage"));
        }
    }

    /// What a runtime's process was told. A monitor knows it also where no daemon runs.
    fn add_process(&mut self, name: &str, arguments: &[String]) {
        let flag = |name| flag(arguments, name);
        let (runtime, paths) = match name {
            "dockerd" => {
                let of_file = flag("--config-file").and_then(|it| self.setting(it, "/data-root"));
                (Runtime::Docker, vec![flag("--data-root"), of_file.map(PathBuf::from)])
            }
            "crio" => {
                let file = flag("--config").or(flag("-c"));
                let of_file = file.and_then(|it| self.setting(it, "/crio/root"));
                (Runtime::Storage, vec![flag("--root"), flag("-r"), of_file.map(PathBuf::from)])
            }
            // Podman's bundle and CRI-O's lasting folder are STORE/DRIVER-containers/ID/userdata.
            "conmon" => {
                let folders = [flag("-b"), flag("--persist-dir")].into_iter().flatten();
                let folders = folders.filter(|it| it.ends_with("userdata"));
                (
                    Runtime::Storage,
                    folders.map(|it| it.ancestors().nth(3).map(Into::into)).collect(),
                )
            }
            "containerd" => {
                let file = flag("--config").or(flag("-c"));
                let of_file = file.and_then(|it| self.setting(it, "/state"));
                (Runtime::Containerd, vec![flag("--state"), of_file.map(PathBuf::from)])
            }
            _ => return,
        };
        paths.into_iter().flatten().for_each(|path| self.add(runtime, path));
    }

    fn add_processes(&mut self) {
        for pid in procfs::processes() {
            match procfs::name_of(pid).as_str() {
                name @ ("dockerd" | "crio" | "conmon" | "containerd") => {
                    let words = procfs::arguments_of(pid).into_iter();
                    self.add_process(name, &Vec::from_iter(words.flat_map(|it| it.into_string())));
                }
                // It works in its bundle, STATE/TASKS/NAMESPACE/ID.
                "containerd-shim" => {
                    let bundle = fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_default();
                    let tasks = bundle.ancestors().nth(2).filter(|it| it.ends_with(TASKS));
                    tasks
                        .and_then(Path::parent)
                        .into_iter()
                        .for_each(|it| self.add(Runtime::Containerd, it));
                }
                _ => {}
            }
        }
    }
}

/// In a container that shares the machine's PID namespace, the machine's files are those of process 1.
pub(super) fn find() -> BTreeSet<Store> {
    let identity = |root| fs::metadata(root).ok().map(|it| (it.dev(), it.ino()));
    let is_apart = identity(FIRST_ROOT).is_some_and(|first| Some(first) != identity("/"));
    let mut stores = Stores { root: PathBuf::new(), found: BTreeSet::new() };
    for root in ["/"].into_iter().chain(is_apart.then_some(FIRST_ROOT)) {
        stores.root = root.into();
        stores.add_systems();
        stores.add_users();
        stores.add_processes();
    }
    stores.found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_found_where_settings_and_flags_have_moved_them() {
        let root = tempfile::tempdir().unwrap();
        let mut stores = Stores { root: root.path().into(), found: BTreeSet::new() };
        for (path, text) in [
            ("etc/docker/daemon.json", r#"{"data-root": "/a"}"#),
            ("srv/docker.json", r#"{"data-root": "/b"}"#),
            (
                "etc/containers/storage.conf",
                "[storage]\ngraphroot = '/c' # big\nrootless_storage_path = '/d/$USER'",
            ),
            ("home/ann/.config/containers/storage.conf", "[storage]\ngraphroot = \"$HOME/e\""),
            ("etc/crio/crio.conf.d/10-disk.conf", "[crio]\nroot = '/f'"),
            ("etc/containerd/config.toml", "version = 2\nstate = '/g'\n[grpc]\nstate = '/no'"),
        ] {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        stores.add_systems();
        stores.add_users();
        for line in [
            "dockerd --config-file /srv/docker.json",
            "dockerd --data-root=/h",
            "conmon -b /i/overlay-containers/12/userdata --persist-dir /run/libpod/persist/12",
            "crio --root /j",
            "containerd --state /k",
        ] {
            let words = Vec::from_iter(line.split(' ').map(String::from));
            stores.add_process(&words[0], &words);
        }
        for (runtime, paths) in [
            (Runtime::Docker, "a/containers b/containers h/containers".into()),
            (Runtime::Storage, "c d/ann home/ann/e f i j".into()),
            (Runtime::Containerd, format!("g/{TASKS} k/{TASKS}")),
        ] {
            for folder in paths.split(' ').map(|path| root.path().join(path)) {
                assert!(stores.found.contains(&Store { runtime, folder }), "{paths}");
            }
        }
    }
}
