//! Finds a container's cgroup: ids from the cgroups' names, names from the runtimes' state files.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sysbeam_host::Cgroup;
use sysbeam_text::Error;

use crate::cli::values;

const ID_LENGTH: usize = 64;
const SHORT_ID_LENGTH: usize = 12;
/// What comes before the id in a cgroup's name. Podman's monitor, `libpod-conmon-`, is no container.
const PREFIXES: [&str; 6] = ["", "docker-", "libpod-", "cri-containerd-", "nerdctl-", "crio-"];
const CONTAINERD_TASKS: [&str; 2] = [
    "/run/containerd/io.containerd.runtime.v2.task",
    "/run/k3s/containerd/io.containerd.runtime.v2.task",
];

/// What a runtime says of a container, which may have stopped.
struct Known {
    id: String,
    names: Vec<String>,
    /// Where the cgroup need not be named after the id.
    cgroup: Option<PathBuf>,
}

struct Running {
    id: String,
    names: Vec<String>,
    cgroup: PathBuf,
}

fn folders(parent: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path())
}

fn json(path: impl AsRef<Path>) -> Value {
    fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

fn last_part(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn texts<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let texts = values.into_iter().filter_map(Value::as_str);
    texts.map(|name| name.trim_start_matches('/').to_owned()).collect()
}

/// Where the rootless runtimes of all users keep their data.
fn user_data() -> impl Iterator<Item = PathBuf> {
    let homes = folders("/home").chain(std::env::var_os("HOME").map(PathBuf::from));
    let usual = homes.map(|home| home.join(".local/share"));
    usual.chain(std::env::var_os("XDG_DATA_HOME").map(PathBuf::from))
}

fn docker() -> impl Iterator<Item = Known> {
    let settings = json("/etc/docker/daemon.json");
    let root = PathBuf::from(settings["data-root"].as_str().unwrap_or("/var/lib/docker"));
    let roots = [root].into_iter().chain(user_data().map(|data| data.join("docker")));
    roots.flat_map(|root| folders(root.join("containers"))).map(|folder| Known {
        id: last_part(&folder),
        names: texts([&json(folder.join("config.v2.json"))["Name"]]),
        cgroup: None,
    })
}

fn podman() -> impl Iterator<Item = Known> {
    let roots = [PathBuf::from("/var/lib")].into_iter().chain(user_data());
    let drivers = roots.flat_map(|root| folders(root.join("containers/storage")));
    let lists = drivers.flat_map(|folder| {
        ["containers.json", "volatile-containers.json"].map(|name| json(folder.join(name)))
    });
    lists.flat_map(|list| list.as_array().cloned().unwrap_or_default()).filter_map(|entry| {
        let names = texts(entry["names"].as_array()?);
        Some(Known { id: entry["id"].as_str()?.into(), names, cgroup: None })
    })
}

fn containerd() -> impl Iterator<Item = Known> {
    CONTAINERD_TASKS.into_iter().flat_map(folders).flat_map(folders).map(|bundle| {
        let spec = json(bundle.join("config.json"));
        let keys = ["nerdctl/name", "io.kubernetes.cri.container-name"];
        let path = spec["linux"]["cgroupsPath"].as_str();
        Known {
            id: last_part(&bundle),
            names: texts(keys.map(|key| &spec["annotations"][key])),
            cgroup: path.and_then(|path| path.strip_prefix('/')).map(PathBuf::from),
        }
    })
}

/// The id in a cgroup's name, as the systemd and cgroupfs drivers write it.
fn id_in(name: &str) -> Option<&str> {
    let name = name.rsplit(':').next()?.trim_end_matches(".scope");
    let is_id = |id: &&str| id.len() == ID_LENGTH && id.bytes().all(|it| it.is_ascii_hexdigit());
    PREFIXES.iter().filter_map(|prefix| name.strip_prefix(prefix)).find(is_id)
}

fn running(root: &Path, known: &[Known]) -> Vec<Running> {
    let (mut found, mut pending) = (Vec::new(), vec![root.to_owned()]);
    while let Some(parent) = pending.pop() {
        for cgroup in folders(parent) {
            let is_here = |it: &&Known| it.cgroup.as_deref() == cgroup.strip_prefix(root).ok();
            let id = id_in(&last_part(&cgroup)).map(String::from);
            if let Some(id) = id.or_else(|| known.iter().find(is_here).map(|it| it.id.clone())) {
                let same = known.iter().filter(|it| it.id == id);
                let names = same.flat_map(|it| it.names.clone()).collect();
                found.push(Running { id, names, cgroup: cgroup.clone() });
            }
            pending.push(cgroup);
        }
    }
    found.sort_by(|left, right| left.id.cmp(&right.id));
    found
}

fn listing<'a>(containers: impl IntoIterator<Item = &'a Running>) -> String {
    let line = |it: &Running| {
        let name = it.names.first().map_or("", String::as_str);
        format!("\n  {:.SHORT_ID_LENGTH$}  {name}  {}", it.id, it.cgroup.display())
    };
    containers.into_iter().map(line).collect()
}

/// The cgroups of the running containers in a list of names and ids.
pub fn cgroups_of(list: &str) -> Result<Vec<Cgroup>, Error> {
    if values::entries(list).next().is_none() {
        return Err(Error::usage("--container needs a container's name or id"));
    }
    let root = Cgroup::named(Path::new("/"))?.path;
    let known: Vec<Known> = docker().chain(podman()).chain(containerd()).collect();
    let all = running(&root, &known);
    values::entries(list).map(|wanted| find(wanted, &all, &known, &root)).collect()
}

/// The cgroup of the running container with this name or id, or else whose id begins so.
fn find(wanted: &str, all: &[Running], known: &[Known], root: &Path) -> Result<Cgroup, Error> {
    let is_exact = |id: &str, names: &[String]| id == wanted || names.iter().any(|it| it == wanted);
    let mut matches: Vec<&Running> = all.iter().filter(|it| is_exact(&it.id, &it.names)).collect();
    if matches.is_empty() && known.iter().any(|it| is_exact(&it.id, &it.names)) {
        return Err(Error::other(format!(
            "the container '{wanted}' is not running: it has no cgroup in {}; start it first",
            root.display()
        )));
    }
    if matches.is_empty() {
        matches.extend(all.iter().filter(|it| it.id.starts_with(wanted)));
    }
    match matches[..] {
        [only] => Ok(Cgroup::named(&only.cgroup)?),
        [] => Err(Error::other(format!(
            "no running container has the name or id '{wanted}'; names need read access to the runtime's files, and -G takes any cgroup{}",
            listing(all)
        ))),
        _ => Err(Error::other(format!(
            "'{wanted}' stands for {} containers; give one's id, or its cgroup with -G:{}",
            matches.len(),
            listing(matches.iter().copied())
        ))),
    }
}
