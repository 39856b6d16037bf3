//! The targets that are followed by name, and so outlast any one process.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use sysbeam_host::services::Search;
use sysbeam_host::{Cgroup, Program, Target};
use sysbeam_text::Error;

use super::values;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Target")]
pub struct ServiceArgs {
    /// Everything in these cgroups and below them
    #[arg(short = 'G', long, value_name = "NAMES", value_delimiter = ',')]
    cgroup: Vec<OsString>,

    /// Everything in these containers of Docker, Podman, containerd or CRI-O
    #[arg(long, value_name = "NAME|ID")]
    container: Vec<String>,

    /// Everything in these systemd units
    #[arg(long, value_name = "NAMES")]
    unit: Vec<String>,

    /// Everything in the containers of these Kubernetes pods on this node
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    pod: Vec<String>,

    /// With -p: also the descendants that exist already
    #[arg(long)]
    children: bool,
}

/// These need the hooks, which `record` does without.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Target")]
pub struct FutureArgs {
    /// Every process that runs this program, now or later, and all that it starts
    #[arg(long, value_name = "PATH|NAME")]
    exe: Vec<PathBuf>,

    /// Wait for a cgroup, container, unit or pod that does not exist yet
    #[arg(long)]
    wait: bool,
}

/// White space may be part of one name, or separate several.
fn add_cgroups(search: &mut Search, names: &OsStr) -> Result<(), Error> {
    let words: Vec<&str> = values::entries(names.to_str().unwrap_or_default()).collect();
    if Cgroup::named(names.as_ref()).is_ok() || words.is_empty() {
        return search.add_cgroup(names.as_ref());
    }
    words.into_iter().try_for_each(|word| search.add_cgroup(word.as_ref()))
}

fn entries<'a>(lists: &'a [String], option: &str) -> Result<Vec<&'a str>, Error> {
    if lists.iter().any(|list| values::entries(list).next().is_none()) {
        return Err(Error::usage(format!("--{option} needs a {option}'s name or id")));
    }
    Ok(lists.iter().flat_map(|list| values::entries(list)).collect())
}

impl ServiceArgs {
    /// The first of the options that name a service.
    pub fn option(&self) -> Option<&'static str> {
        let counts = [self.cgroup.len(), self.container.len(), self.unit.len(), self.pod.len()];
        let mut options = ["a cgroup", "a container", "a unit", "a pod"].into_iter().zip(counts);
        options.find(|(_, count)| *count > 0).map(|(what, _)| what)
    }

    /// What is named here that can be a target by itself.
    pub fn own_target(&self, future: &FutureArgs) -> Option<&'static str> {
        self.option().or((!future.exe.is_empty()).then_some("a program"))
    }

    pub fn has_children(&self) -> bool {
        self.children
    }

    fn check(&self, future: &FutureArgs, target: &Target) -> Result<(), Error> {
        let is_whole_target = self.own_target(future).is_some() && !target.attaches();
        let problems = [
            (self.children && !target.attaches(), "--children needs -p, whose descendants it adds"),
            (
                future.wait && self.option().is_none(),
                "--wait needs -G, --container, --unit or --pod; --exe always waits",
            ),
            (
                !future.exe.is_empty() && target.attaches(),
                "-p or -t and --exe each choose what is traced, and conflict; give only one of them",
            ),
            (
                !target.inherit && is_whole_target,
                "--no-inherit needs a command, -p or -t as the target; this one takes in new tasks by itself",
            ),
        ];
        problems.iter().find(|it| it.0).map_or(Ok(()), |it| Err(Error::usage(it.1)))
    }

    /// Adds to what a command's own options have chosen. Returns what the user is to be told.
    pub fn apply(&self, future: &FutureArgs, target: &mut Target) -> Result<Vec<String>, Error> {
        self.check(future, target)?;
        target.with_descendants = self.children;
        target.command_is_timer |= self.own_target(future).is_some() && !target.attaches();
        target.programs = future.exe.iter().map(|it| Program::new(it)).collect::<Result<_, _>>()?;
        if self.option().is_none() {
            return Ok(Vec::new());
        }
        let (containers, pods) =
            (entries(&self.container, "container")?, entries(&self.pod, "pod")?);
        let (units, mut search) = (entries(&self.unit, "unit")?, Search::new(future.wait)?);
        self.cgroup.iter().try_for_each(|names| add_cgroups(&mut search, names))?;
        containers.into_iter().try_for_each(|name| search.add_container(name))?;
        units.into_iter().try_for_each(|name| search.add_unit(name))?;
        pods.into_iter().try_for_each(|name| search.add_pod(name))?;
        (target.services, target.cgroups) = (search.services, search.cgroups);
        Ok(search.notices)
    }
}
