//! Finds a systemd unit by its cgroup. systemd itself is not asked.

use std::fs;
use std::path::Path;

use super::places::{below, folders_at, last_part};
use super::{Instance, Place};
use crate::Error;

/// The kinds of unit that have cgroups, and the others.
const WITH_CGROUPS: [&str; 6] = ["service", "scope", "slice", "socket", "mount", "swap"];
const WITHOUT_CGROUPS: [&str; 5] = ["timer", "target", "path", "device", "automount"];
const UNIT_FOLDERS: [&str; 3] =
    ["/etc/systemd/system", "/run/systemd/system", "/lib/systemd/system"];

fn full_name(name: &str) -> Result<String, Error> {
    let (stem, kind) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || ":-_.\\@".contains(it);
    if !name.chars().all(is_allowed) || stem.is_empty() || stem.ends_with('@') {
        return Err(Error::usage(format!(
            "'{name}' is not a unit's name; give one such as nginx or getty@tty1.service, without a pattern"
        )));
    }
    if WITHOUT_CGROUPS.contains(&kind) {
        return Err(Error::usage(format!(
            "a {kind} unit has no processes; give the service that it starts"
        )));
    }
    Ok(if WITH_CGROUPS.contains(&kind) { name.into() } else { format!("{name}.service") })
}

/// An alias, as `sshd.service` is on Debian, is a link to the unit's file.
fn behind_alias(name: &str) -> Option<String> {
    let link = UNIT_FOLDERS.iter().find_map(|it| fs::read_link(Path::new(it).join(name)).ok())?;
    let is_same_kind = link.extension() == Path::new(name).extension();
    // A link to a file elsewhere only gives that the link's name.
    let is_among_units = link.parent().is_some_and(|it| it == "" || it.ends_with("systemd/system"));
    full_name(last_part(&link)).ok().filter(|_| is_same_kind && is_among_units)
}

/// systemd puts `_` before a name that could be taken for a controller's file.
fn places_of(name: &str) -> Vec<Place> {
    vec![Place::Unit(name.into()), Place::Unit(format!("_{name}"))]
}

pub(super) fn find(name: &str, root: &Path) -> Result<Instance, Error> {
    let name = full_name(name)?;
    let mut places = places_of(&name);
    places.extend(behind_alias(&name).iter().flat_map(|real| places_of(real)));
    if folders_at(root, &places).is_empty() {
        let slices = below(root, |path| last_part(path).ends_with(".slice"));
        let managers = slices.iter().filter(|path| last_part(path).starts_with("user@"));
        let of_users = Vec::from_iter(managers.flat_map(|it| folders_at(it, &places_of(&name))));
        match &of_users[..] {
            [] => {}
            [only] => places = vec![Place::Path(only.clone())],
            several => {
                let paths =
                    String::from_iter(several.iter().map(|it| format!("\n  {}", it.display())));
                return Err(Error::other(format!(
                    "several users run a unit {name}; give one's cgroup with -G:{paths}"
                )));
            }
        }
    }
    Ok(Instance { kind: "unit", name, places })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_is_a_services() {
        assert_eq!(full_name("php8.2-fpm").unwrap(), "php8.2-fpm.service");
        assert_eq!(full_name("user-1000.slice").unwrap(), "user-1000.slice");
        for bad in ["a/b", "web*", "getty@", "getty@.service", "daily.timer", ".service"] {
            assert!(full_name(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn the_systems_unit_comes_before_a_users() {
        let root = tempfile::tempdir().unwrap();
        let make = |path: &str| fs::create_dir_all(root.path().join(path)).unwrap();
        let of_user = "user.slice/user-7.slice/user@7.service/app.slice/sync-7.service";
        make(of_user);
        let places = || find("sync-7", root.path()).map(|it| it.places);
        assert_eq!(places().unwrap(), [Place::Path(root.path().join(of_user))]);
        make("user.slice/user-8.slice/user@8.service/app.slice/sync-7.service");
        assert!(places().unwrap_err().to_string().contains("several users"));
        make("system.slice/sync-7.service");
        assert_eq!(places().unwrap(), places_of("sync-7.service"));
    }
}
