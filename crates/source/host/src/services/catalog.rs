//! Reads the runtimes' state files, and waits for them to change. No runtime's socket is used.
//!
//! Each runtime writes a container's name before it starts the program that makes the cgroup.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use serde_json::Value;

use super::containers::is_id;
use super::places::{folders, last_part};
use super::stores::{self, Runtime, Store, read_text};
use super::{Container, Place};
use crate::Cgroup;

/// How often runtimes are looked for that have started since.
const SEARCH_INTERVAL: Duration = Duration::from_secs(5);
/// How often the files are read if the kernel cannot report their changes.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A file's inode, size and time, by which it need not be read again.
type Stamp = (u64, u64, i64, i64);
type Parser = fn(&Path, &Value) -> Vec<Container>;

pub struct Catalog {
    stores: BTreeSet<Store>,
    last_search: Instant,
    files: HashMap<PathBuf, (Stamp, Vec<Container>)>,
    inotify: Option<OwnedFd>,
}

/// `STORE/ID/config.v2.json`
fn of_docker(file: &Path, state: &Value) -> Vec<Container> {
    let folder = file.parent().unwrap_or(file);
    let name = state["Name"].as_str().unwrap_or_default().trim_start_matches('/');
    vec![Container::named(last_part(folder), folder.parent().unwrap_or(file), name)]
}

/// `STORE/DRIVER-containers/containers.json`
fn of_storage(file: &Path, list: &Value) -> Vec<Container> {
    let store = file.parent().unwrap_or(file);
    let container = |entry: &Value| {
        Some(Container::named(entry["id"].as_str()?, store, entry["names"][0].as_str()?))
    };
    list.as_array().into_iter().flatten().filter_map(container).collect()
}

/// An OCI `cgroupsPath` is a path, or `SLICE:PREFIX:NAME`, of which systemd makes a scope and
/// the cgroupfs driver a folder.
fn places_of(path: &str) -> Vec<Place> {
    match (path.strip_prefix('/').zip(Cgroup::root()), &path.split(':').collect::<Vec<_>>()[..]) {
        (Some((path, root)), _) if !path.is_empty() => vec![Place::Path(root.join(path))],
        (_, [_, prefix, name]) => {
            vec![Place::Name(format!("{prefix}-{name}.scope")), Place::Name(path.into())]
        }
        _ => Vec::new(),
    }
}

/// `STORE/NAMESPACE/ID/config.json`
fn of_containerd(file: &Path, spec: &Value) -> Vec<Container> {
    let bundle = file.parent().unwrap_or(file);
    let note = |key: &str| spec["annotations"][key].as_str();
    let of_pod = ["sandbox-namespace", "sandbox-name", "container-name"]
        .map(|key| note(&format!("io.kubernetes.cri.{key}")));
    let name = match of_pod {
        [Some(namespace), Some(pod), Some(name)] => format!("{namespace}/{pod}/{name}"),
        // `ctr` takes a name for the id.
        [.., name] => {
            let chosen_id = Some(last_part(bundle)).filter(|id| !is_id(id));
            name.or(note("nerdctl/name")).or(chosen_id).unwrap_or_default().into()
        }
    };
    let places = places_of(spec["linux"]["cgroupsPath"].as_str().unwrap_or_default());
    let (id, store) = (last_part(bundle).into(), bundle.parent().unwrap_or(file).into());
    vec![Container { id, store, name, alias: String::new(), places }]
}

impl Catalog {
    pub(super) fn new() -> Catalog {
        let (stores, files) = (stores::find(), HashMap::new());
        Catalog { stores, last_search: Instant::now(), files, inotify: None }
    }

    /// One that can [`wait`](Self::wait) for a change to what it has read.
    pub fn watching() -> Catalog {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Catalog { inotify, ..Catalog::new() }
    }

    /// Watches a folder, or else the way to where it will be.
    fn watch(&mut self, folder: &Path) {
        let changes = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::CLOSE_WRITE;
        let changes = changes | WatchFlags::DELETE | WatchFlags::ONLYDIR;
        for is_first_try in [true, false] {
            match self.inotify.as_ref().map(|it| inotify::add_watch(it, folder, changes)) {
                Some(Err(Errno::NOENT)) if is_first_try => {
                    folder.parent().into_iter().for_each(|parent| self.watch(parent));
                }
                Some(Err(Errno::NOSPC | Errno::NOMEM)) => self.inotify = None,
                _ => return,
            }
        }
    }

    /// The folders in `parent`. Later ones will wake `wait`.
    fn enter(&mut self, parent: &Path) -> Vec<PathBuf> {
        self.watch(parent);
        folders(parent).collect()
    }

    fn state_files(&mut self, store: &Store) -> (Vec<PathBuf>, Parser) {
        let mut places = self.enter(&store.folder);
        let (names, parser): (&[&str], Parser) = match store.runtime {
            Runtime::Docker => (&["config.v2.json"], of_docker),
            Runtime::Storage => {
                places.retain(|it| last_part(it).ends_with("-containers"));
                (&["containers.json", "volatile-containers.json"], of_storage)
            }
            Runtime::Containerd => {
                places = places.iter().flat_map(|namespace| self.enter(namespace)).collect();
                (&["config.json"], of_containerd)
            }
        };
        places.iter().for_each(|folder| self.watch(folder));
        (places.iter().flat_map(|it| names.iter().map(|name| it.join(name))).collect(), parser)
    }

    /// The containers that the runtimes know now.
    pub fn read(&mut self) -> Vec<Container> {
        let (mut earlier, mut all) = (std::mem::take(&mut self.files), Vec::new());
        for store in self.stores.clone() {
            let (files, parser) = self.state_files(&store);
            for file in files {
                let Ok(status) = file.metadata() else { continue };
                let stamp = (status.ino(), status.size(), status.ctime(), status.ctime_nsec());
                let containers = match earlier.remove(&file) {
                    Some((same, containers)) if same == stamp => containers,
                    // It may be half written. Its writer will wake `wait` again.
                    other => match serde_json::from_str(&read_text(&file)) {
                        Ok(state) => parser(&file, &state),
                        Err(_) => other.unwrap_or_default().1,
                    },
                };
                all.extend_from_slice(&containers);
                self.files.insert(file, (stamp, containers));
            }
        }
        // Docker's containers are containerd's too, and a store may be reached in two ways.
        let mut ids = HashSet::new();
        all.retain(|it| !is_id(&it.id) || ids.insert(it.id.clone()));
        for container in &mut all {
            if let Ok(rest) = container.store.strip_prefix(stores::FIRST_ROOT) {
                container.store = Path::new("/").join(rest);
            }
        }
        all
    }

    /// Whether any of the waiting events can concern a container.
    fn has_news(inotify: &OwnedFd) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut events, mut has_news) = (inotify::Reader::new(inotify, &mut buffer), false);
        while let Ok(event) = events.next() {
            has_news |= event.events().intersects(ReadFlags::ISDIR | ReadFlags::QUEUE_OVERFLOW)
                || event.file_name().is_some_and(|name| name.to_bytes().ends_with(b".json"));
        }
        has_news
    }

    /// Waits until it is time to read again. False once `stop` is readable.
    pub fn wait(&mut self, stop: BorrowedFd) -> bool {
        while let Some(left) = SEARCH_INTERVAL.checked_sub(self.last_search.elapsed()) {
            let sources = [stop].into_iter().chain(self.inotify.as_ref().map(AsFd::as_fd));
            let mut waits = Vec::from_iter(sources.map(|it| PollFd::new(it, PollFlags::POLLIN)));
            let time = if self.inotify.is_some() { left + POLL_INTERVAL } else { POLL_INTERVAL };
            let _ = poll(&mut waits, PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX));
            if waits[0].any() == Some(true) {
                return false;
            }
            if self.inotify.as_ref().is_none_or(Catalog::has_news) {
                return true;
            }
        }
        self.stores.extend(stores::find());
        self.last_search = Instant::now();
        true
    }
}
