//! Which containers a name stands for, and what their cgroups are called.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::places::{below, last_part};
use super::{Instance, Place};
use crate::Error;

const ID_LENGTH: usize = 64;
const SHORT_ID_LENGTH: usize = 12;
/// What comes before the id in a cgroup's name. The monitors, `libpod-conmon-` and `crio-conmon-`,
/// are no containers.
const PREFIXES: [&str; 7] =
    ["", "docker-", "libpod-", "libpod-payload-", "cri-containerd-", "nerdctl-", "crio-"];

/// What a runtime says of a container, which may have stopped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Container {
    pub(super) id: String,
    /// The runtime's folder, within which a name means one thing.
    pub(super) store: PathBuf,
    /// In a pod, `NAMESPACE/POD/CONTAINER`. It may be empty.
    pub(super) name: String,
    /// The runtime's own name for one in a pod.
    pub(super) alias: String,
    /// Where its cgroup need not be named after the id.
    pub(super) places: Vec<Place>,
}

/// The containers that are followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Wanted {
    /// Whichever first has this name, or an id that begins so.
    First(String),
    Named {
        store: PathBuf,
        name: String,
    },
    /// Only this one, which has no name.
    Nameless(Container),
    Pod {
        namespace: Option<String>,
        name: String,
    },
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|it| it.is_ascii_hexdigit())
}

pub(super) fn is_id(text: &str) -> bool {
    text.len() == ID_LENGTH && is_hex(text)
}

/// The id in a cgroup's name, as the systemd and cgroupfs drivers write it.
fn id_in(name: &str) -> Option<&str> {
    let name = name.rsplit(':').next()?.trim_end_matches(".scope");
    PREFIXES.iter().filter_map(|prefix| name.strip_prefix(prefix)).find(|id| is_id(id))
}

impl Container {
    /// One of Docker's, Podman's or CRI-O's. For Kubernetes they make names of the form
    /// `k8s_CONTAINER_POD_NAMESPACE_UID_ATTEMPT`, where the container `POD` only holds the namespaces.
    pub(super) fn named(id: &str, store: &Path, name: &str) -> Container {
        let (name, alias) = match name.split('_').collect::<Vec<_>>()[..] {
            ["k8s", container, pod, namespace, _, _] if container != "POD" => {
                (format!("{namespace}/{pod}/{container}"), name.into())
            }
            _ => (name.into(), String::new()),
        };
        Container { id: id.into(), store: store.into(), name, alias, places: Vec::new() }
    }

    /// Its pod's namespace and name.
    fn pod(&self) -> Option<(&str, &str)> {
        let (namespace, rest) = self.name.split_once('/')?;
        Some((namespace, rest.split_once('/')?.0))
    }

    fn is_called(&self, name: &str) -> bool {
        let is_end = |rest: &str| rest.is_empty() || rest.ends_with('/');
        self.id == name || self.alias == name || self.name.strip_suffix(name).is_some_and(is_end)
    }

    fn instance(&self) -> Instance {
        let mut places = self.places.clone();
        if is_id(&self.id) {
            let names = PREFIXES.iter().map(|prefix| format!("{prefix}{}", self.id));
            places.extend(names.flat_map(|name| [format!("{name}.scope"), name]).map(Place::Name));
        }
        let short_id = || format!("{:.SHORT_ID_LENGTH$}", self.id);
        let name = if self.name.is_empty() { short_id() } else { self.name.clone() };
        Instance { kind: "container", name, places }
    }

    /// It, and those that take its place.
    fn with_successors(&self) -> Wanted {
        match self.name.is_empty() {
            true => Wanted::Nameless(self.clone()),
            false => Wanted::Named { store: self.store.clone(), name: self.name.clone() },
        }
    }
}

impl Wanted {
    fn takes(&self, container: &Container) -> bool {
        match self {
            Wanted::First(name) => {
                container.is_called(name)
                    || name.len() >= SHORT_ID_LENGTH
                        && is_hex(name)
                        && container.id.starts_with(name)
            }
            Wanted::Named { store, name } => container.store == *store && container.name == *name,
            Wanted::Nameless(only) => container.id == only.id,
            Wanted::Pod { namespace, name } => {
                container.pod().is_some_and(|(its_namespace, pod)| {
                    pod == name && namespace.as_ref().is_none_or(|it| it == its_namespace)
                })
            }
        }
    }

    pub(super) fn instances(&mut self, known: &[Container]) -> Vec<Instance> {
        match (known.iter().find(|it| self.takes(it)), &mut *self) {
            (_, Wanted::Nameless(only)) => return vec![only.instance()],
            (Some(first), Wanted::First(_)) => *self = first.with_successors(),
            (Some(first), Wanted::Pod { namespace, .. }) => {
                *namespace = first.pod().map(|pod| pod.0.into());
            }
            _ => {}
        }
        known.iter().filter(|it| self.takes(it)).map(Container::instance).collect()
    }
}

/// The containers that have a cgroup, each with it.
fn running(root: &Path, known: &[Container]) -> Vec<(Container, PathBuf)> {
    let container_at = |cgroup: PathBuf| {
        let here = [Place::Path(cgroup.clone()), Place::Name(last_part(&cgroup).into())];
        let id = id_in(last_part(&cgroup));
        let is_here = |it: &&Container| {
            Some(it.id.as_str()) == id || it.places.iter().any(|place| here.contains(place))
        };
        let unknown = || {
            let places = here[1..].to_vec();
            Some(Container { id: id?.into(), places, ..Container::default() })
        };
        Some((known.iter().find(is_here).cloned().or_else(unknown)?, cgroup))
    };
    let mut found = Vec::from_iter(below(root, |_| true).into_iter().filter_map(container_at));
    found.sort_by(|left, right| left.0.id.cmp(&right.0.id));
    found
}

fn listing<'a>(containers: impl IntoIterator<Item = (&'a Container, &'a Path)>) -> String {
    let line = |(it, place): (&Container, &Path)| {
        format!("\n  {:.SHORT_ID_LENGTH$}  {}  {}", it.id, it.name, place.display())
    };
    containers.into_iter().map(line).collect()
}

/// What a name or id stands for, and the error for if that does not run.
pub(super) fn find(
    given: &str,
    known: &[Container],
    root: &Path,
    waits: bool,
) -> Result<(Wanted, String), Error> {
    // kubectl shows an id as `containerd://ID`, `cri-o://ID` or `docker://ID`.
    let name = given.split_once("://").map_or(given, |(_, id)| id).trim_start_matches('/');
    if name.is_empty() {
        return Err(Error::usage("--container needs a container's name or id"));
    }
    let running = running(root, known);
    let running = || running.iter().map(|(it, cgroup)| (it, cgroup.as_path()));
    // A short name that is yet to come may be the start of another's id.
    let is_start_of_id =
        |id: &str| id.starts_with(name) && (!waits || name.len() >= SHORT_ID_LENGTH);
    let choices: [Vec<_>; 3] = [
        running().filter(|it| it.0.is_called(name)).collect(),
        known.iter().filter(|it| it.is_called(name)).map(|it| (it, &*it.store)).collect(),
        running().filter(|it| is_start_of_id(&it.0.id)).collect(),
    ];
    let Some(matches) = choices.into_iter().find(|it| !it.is_empty()) else {
        let missing = format!(
            "no running container has the name or id '{name}'; names need read access to the runtime's files, and -G takes any cgroup{}",
            listing(running())
        );
        let by_id = || Wanted::Nameless(Container { id: name.into(), ..Container::default() });
        return Ok((if is_id(name) { by_id() } else { Wanted::First(name.into()) }, missing));
    };
    let wanted = matches[0].0.with_successors();
    if !matches.iter().all(|it| wanted.takes(it.0)) {
        return Err(Error::other(format!(
            "'{name}' stands for {} containers; give one's id, or its cgroup with -G:{}",
            matches.len(),
            listing(matches)
        )));
    }
    let missing =
        format!("the container '{name}' is not running: it has no cgroup in {}", root.display());
    Ok((wanted, missing))
}

/// The same for a pod.
pub(super) fn find_pod(given: &str, known: &[Container]) -> Result<(Wanted, String), Error> {
    let (namespace, name) = match given.split('/').collect::<Vec<_>>()[..] {
        [name] => (None, name.into()),
        [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
            (Some(namespace.into()), name.into())
        }
        _ => {
            return Err(Error::usage(format!(
                "'{given}' is not a pod; write NAME or NAMESPACE/NAME"
            )));
        }
    };
    let wanted = Wanted::Pod { namespace, name };
    let pods = |is_listed: &dyn Fn(&Container) -> bool| -> BTreeSet<String> {
        let pods = known.iter().filter(|it| is_listed(it)).filter_map(Container::pod);
        pods.map(|(namespace, name)| format!("\n  {namespace}/{name}")).collect()
    };
    let matches = pods(&|it| wanted.takes(it));
    let missing = match matches.len() {
        0 => format!(
            "no container of a pod '{given}' is running on this node; names need read access to the runtime's files{}",
            String::from_iter(pods(&|_| true))
        ),
        1 => format!("no container of the pod '{given}' is running"),
        count => {
            return Err(Error::other(format!(
                "'{given}' stands for {count} pods; give its namespace too:{}",
                String::from_iter(matches)
            )));
        }
    };
    Ok((wanted, missing))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn container(digit: &str, store: &str, name: &str) -> Container {
        Container::named(&digit.repeat(ID_LENGTH), store.as_ref(), name)
    }

    fn names(wanted: &mut Wanted, known: &[Container]) -> Vec<String> {
        wanted.instances(known).into_iter().map(|it| it.name).collect()
    }

    #[test]
    fn a_name_keeps_to_the_runtime_in_which_it_was_first_found() {
        let mut wanted = Wanted::First("web".into());
        assert!(names(&mut wanted, &[container("a", "/docker", "cobweb")]).is_empty());
        assert_eq!(names(&mut wanted, &[container("b", "/docker", "web")]), ["web"]);
        let later = [container("c", "/home/eve", "web"), container("d", "/docker", "web")];
        assert_eq!(wanted.instances(&later), [later[1].instance()]);
    }

    #[test]
    fn a_pod_is_its_containers_in_one_namespace() {
        let known = [
            container("a", "/crio", "k8s_POD_shop_prod_u1_0"),
            container("b", "/crio", "k8s_api_shop_prod_u1_3"),
            container("c", "/crio", "k8s_proxy_shop_prod_u1_0"),
            container("d", "/crio", "k8s_api_shop_test_u2_0"),
        ];
        let mut wanted = find_pod("prod/shop", &known).unwrap().0;
        assert_eq!(names(&mut wanted, &known), ["prod/shop/api", "prod/shop/proxy"]);
        assert!(find_pod("shop", &known).unwrap_err().to_string().contains("stands for 2 pods"));
        let mut wanted = find_pod("shop", &[]).unwrap().0;
        assert_eq!(names(&mut wanted, &known[3..]), ["test/shop/api"]);
        assert_eq!(names(&mut wanted, &known), ["test/shop/api"]);
    }
}
