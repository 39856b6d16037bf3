//! Where a service's cgroup is when it runs, in terms that the kernel can check as one is made.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::Cgroup;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Path(PathBuf),
    /// Of this name, with only slices above it. A container's own systemd has such names too.
    Unit(String),
    /// Of this name, anywhere.
    Name(String),
}

pub(super) fn folders(parent: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path())
}

pub(super) fn last_part(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The folders below `root`, but for those below one that it does not `enter`.
pub(super) fn below(root: &Path, enters: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut found, mut next) = (Vec::from_iter(folders(root)), 0);
    while let Some(parent) = found.get(next).cloned() {
        found.extend(enters(&parent).then(|| folders(&parent)).into_iter().flatten());
        next += 1;
    }
    found
}

/// The highest cgroup on an absolute path, whose lower parts need not exist.
pub(super) fn top_of(path: &Path) -> Option<Cgroup> {
    path.ancestors().filter_map(Cgroup::at).last()
}

impl Place {
    /// For a path: the highest cgroup on it, and the way from there.
    pub fn route(path: &Path) -> Option<(Cgroup, &Path)> {
        let top = top_of(path)?;
        let way = path.strip_prefix(&top.path).ok()?;
        Some((top, way))
    }
}

/// The folders of the hierarchy at `root` that are in one of the places.
pub(super) fn folders_at(root: &Path, places: &[Place]) -> Vec<PathBuf> {
    let (mut found, mut units, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for place in places {
        match place {
            Place::Path(path) => found.extend(path.is_dir().then(|| path.clone())),
            Place::Unit(name) => units.push(name.as_str()),
            Place::Name(name) => names.push(name.as_str()),
        }
    }
    for (wanted, is_anywhere) in [(units, false), (names, true)] {
        if !wanted.is_empty() {
            let all = below(root, |path| is_anywhere || last_part(path).ends_with(".slice"));
            found.extend(all.into_iter().filter(|path| wanted.contains(&last_part(path))));
        }
    }
    found.sort();
    found.dedup();
    found
}

/// The cgroups that are in one of the places now.
pub fn locate(root: &Path, places: &[Place]) -> Vec<Cgroup> {
    let cgroup = |path: PathBuf| Some(Cgroup { id: fs::metadata(&path).ok()?.ino(), path });
    folders_at(root, places).into_iter().filter_map(cgroup).collect()
}

/// Whether a task is in it, or below it.
pub fn is_populated(cgroup: &Cgroup) -> bool {
    fs::read_to_string(cgroup.path.join("cgroup.events")).is_ok_and(|it| it.contains("populated 1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_is_found_only_among_slices_and_a_name_anywhere() {
        let root = tempfile::tempdir().unwrap();
        let paths = ["a.slice/b.slice/web.service", "a.slice/box.scope/a.slice/web.service"];
        let paths = paths.map(|path| root.path().join(path));
        paths.iter().for_each(|path| fs::create_dir_all(path).unwrap());
        assert_eq!(folders_at(root.path(), &[Place::Unit("web.service".into())]), paths[..1]);
        assert_eq!(folders_at(root.path(), &[Place::Name("web.service".into())]), paths);
    }
}
