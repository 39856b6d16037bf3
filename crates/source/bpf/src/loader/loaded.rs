//! The programs and their maps, before and after the kernel has them.

use std::os::fd::AsFd;
use std::sync::Arc;

use libbpf_rs::{Map, MapCore, MapFlags, Object, OpenMapMut, OpenObject};
use sysbeam_text::Error;
use sysbeam_text::Failing;

use super::hooks::Hook;
use super::log::BpfFailing;
use super::mapped::{self, SharedStatus};

/// Changes the definition of each map with one of these names.
pub fn set_up_maps(
    object: &mut OpenObject,
    names: &[&str],
    change: impl Fn(&mut OpenMapMut) -> libbpf_rs::Result<()>,
) -> Result<(), Error> {
    let mut maps = object.maps_mut().filter(|map| names.iter().any(|name| map.name() == *name));
    maps.try_for_each(|mut map| change(&mut map)).bpf_failing_to("set up a BPF map")
}

/// Says whether the programs with these names are loaded. The verifier's time is spent only on those.
pub fn want_programs(object: &mut OpenObject, names: &[&str], is_wanted: bool) {
    for mut program in object.progs_mut().filter(|it| names.iter().any(|name| it.name() == *name)) {
        program.set_autoload(is_wanted);
    }
}

pub struct Loaded {
    pub object: Object,
    pub hooks: Vec<Hook>,
    pub status: Arc<SharedStatus>,
}

fn map_named<'a>(object: &'a Object, name: &str) -> Result<Map<'a>, Error> {
    let map = object.maps().find(|map| map.name() == name);
    map.ok_or(std::io::ErrorKind::NotFound).failing_to("find a BPF map")
}

impl Loaded {
    /// Has libbpf load what is left of the object besides its `hooks`.
    pub fn new(object: OpenObject, hooks: Vec<Hook>) -> Result<Loaded, Error> {
        let object = object.load().bpf_failing_to("load the BPF programs")?;
        let status = SharedStatus::new(map_named(&object, "status")?.as_fd());
        Ok(Loaded { status: Arc::new(status.failing_to("map the BPF status")?), object, hooks })
    }

    pub fn map(&self, name: &str) -> Result<Map<'_>, Error> {
        map_named(&self.object, name)
    }

    pub fn put(&self, map: &str, key: &[u8], value: &[u8]) -> Result<(), Error> {
        self.map(map)?.update(key, value, MapFlags::ANY).bpf_failing_to("fill a BPF map")
    }

    /// Fills the start of an array that can be mapped, and that no program is using yet.
    pub fn fill(&self, map: &str, bytes: &[u8]) -> Result<(), Error> {
        mapped::fill_array(self.map(map)?.as_fd(), bytes).failing_to("fill a BPF map")
    }

    /// The value under a key, if the map and the key exist.
    pub fn get(&self, map: &str, key: &[u8]) -> Option<Vec<u8>> {
        self.map(map).ok()?.lookup(key, MapFlags::ANY).ok()?
    }

    /// Every key with its value.
    pub fn entries(&self, map: &str) -> Vec<(Vec<u8>, Vec<u8>)> {
        let Ok(map) = self.map(map) else { return Vec::new() };
        let entry = |key: Vec<u8>| map.lookup(&key, MapFlags::ANY).ok()?.map(|value| (key, value));
        map.keys().filter_map(entry).collect()
    }
}
