//! Cgroups, systemd's units, containers and pods, each followed by its name.

mod catalog;
mod containers;
mod obstacles;
mod places;
mod stores;
mod units;

use std::path::{Component, Path, PathBuf};

pub use self::catalog::Catalog;
pub use self::containers::Container;
use self::containers::Wanted;
pub use self::obstacles::hidden_processes;
pub use self::places::{Place, is_populated, locate};
use crate::{Cgroup, Error};

/// Something that has a new cgroup each time that it starts.
#[derive(Clone, Debug)]
pub struct Service(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Fixed(Instance),
    Containers(Wanted),
}

/// A cgroup, a unit or one container, whether it runs or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// `cgroup`, `unit` or `container`.
    pub kind: &'static str,
    /// It stays the same across restarts.
    pub name: String,
    pub places: Vec<Place>,
}

impl Service {
    /// What it stands for, given what the runtimes know. A name keeps the meaning that it first has.
    pub fn instances(&mut self, known: &[Container]) -> Vec<Instance> {
        match &mut self.0 {
            Kind::Fixed(instance) => vec![instance.clone()],
            Kind::Containers(wanted) => wanted.instances(known),
        }
    }

    /// Whether it takes the runtimes' files to follow it.
    pub fn is_of_containers(&self) -> bool {
        matches!(self.0, Kind::Containers(_))
    }
}

/// Finds services by the names that the user gives.
pub struct Search {
    root: PathBuf,
    /// One that does not run is no error.
    waits: bool,
    known: Option<Vec<Container>>,
    pub services: Vec<Service>,
    /// The cgroups that they have now.
    pub cgroups: Vec<Cgroup>,
    /// What the user is to be told.
    pub notices: Vec<String>,
}

impl Search {
    pub fn new(waits: bool) -> Result<Search, Error> {
        let root = Cgroup::root().ok_or_else(obstacles::without_unified_hierarchy)?;
        let (services, cgroups, notices) = Default::default();
        Ok(Search { root, waits, known: None, services, cgroups, notices })
    }

    /// A cgroup by its name below the root, as in `/proc/PID/cgroup`, or by its path.
    pub fn add_cgroup(&mut self, name: &Path) -> Result<(), Error> {
        let shown = name.display().to_string();
        let path = match Cgroup::named(name) {
            Ok(found) => found.path.canonicalize().unwrap_or(found.path),
            Err(missing) if name.components().any(|it| it == Component::ParentDir) => {
                return Err(missing);
            }
            Err(_) if name.is_absolute() && places::top_of(name).is_some() => name.into(),
            Err(_) => self.root.join(name.strip_prefix("/").unwrap_or(name)),
        };
        let missing = format!(
            "there is no cgroup '{shown}' in {}; the line that begins with 0:: in /proc/PID/cgroup names a process's",
            self.root.display()
        );
        let instance = Instance { kind: "cgroup", name: shown, places: vec![Place::Path(path)] };
        self.add(format!("the cgroup {}", instance.name), Kind::Fixed(instance), missing)
    }

    /// A unit of the system's manager, or else one that a user's manager runs.
    pub fn add_unit(&mut self, name: &str) -> Result<(), Error> {
        let instance = units::find(name, &self.root)?;
        let missing = format!(
            "the unit {} is not running: it has no cgroup in {}; `systemctl list-units` has the names",
            instance.name,
            self.root.display()
        );
        self.add(format!("the unit {}", instance.name), Kind::Fixed(instance), missing)
    }

    /// A container by its name, its id, or the start of its id.
    pub fn add_container(&mut self, name: &str) -> Result<(), Error> {
        let known = self.known.get_or_insert_with(|| Catalog::new().read());
        let (wanted, missing) = containers::find(name, known, &self.root, self.waits)?;
        self.add(format!("the container {name}"), Kind::Containers(wanted), missing)
    }

    /// The containers of the pod `NAME` or `NAMESPACE/NAME`.
    pub fn add_pod(&mut self, name: &str) -> Result<(), Error> {
        let known = self.known.get_or_insert_with(|| Catalog::new().read());
        let (wanted, missing) = containers::find_pod(name, known)?;
        self.add(format!("the pod {name}"), Kind::Containers(wanted), missing)
    }

    /// `missing` is the error if it does not run, and nothing hides it.
    fn add(&mut self, title: String, kind: Kind, missing: String) -> Result<(), Error> {
        let mut service = Service(kind);
        let instances = service.instances(self.known.as_deref().unwrap_or_default());
        let places: Vec<Place> = instances.into_iter().flat_map(|it| it.places).collect();
        let cgroups = locate(&self.root, &places);
        if cgroups.is_empty() {
            obstacles::check_old_hierarchies(&title, &self.root, &places)?;
            let cause = obstacles::namespaces();
            if !self.waits {
                let missing = cause.map_or(missing, |it| format!("cannot find {title}: {it}"));
                let (first, rest) = missing.split_at(missing.find('\n').unwrap_or(missing.len()));
                let advice = "--wait waits for one that is yet to start";
                return Err(Error::no_such_target(format!("{first}; {advice}{rest}")));
            }
            let cause =
                cause.or_else(|| obstacles::hybrid().filter(|_| service.is_of_containers()));
            let cause = cause.map(|it| format!(", but {it}")).unwrap_or_default();
            self.notices.push(format!("waiting for {title}{cause}"));
        }
        obstacles::check_visible(&title, &cgroups)?;
        self.cgroups.extend(cgroups);
        self.services.push(service);
        Ok(())
    }
}
