//! A script's maps, of either style.

use std::os::fd::{AsFd, AsRawFd, RawFd};

use libbpf_rs::btf::types::Struct;
use libbpf_rs::libbpf_sys::bpf_map_create_opts;
use libbpf_rs::{Btf, MapCore, MapHandle, MapType};
use sysbeam_text::{Context, Result};

use crate::scripts::elf::OldMap;
use crate::scripts::sys::object::CreatedMap;

/// One of a script's maps.
pub struct ScriptMap {
    pub name: String,
    pub handle: MapHandle,
    /// The descriptor by which the script's instructions name it.
    pub reference: RawFd,
    /// BTF types, or 0.
    pub key_type: u32,
    pub value_type: u32,
}

impl From<CreatedMap> for ScriptMap {
    fn from(CreatedMap { handle, reference, key_type, value_type }: CreatedMap) -> Self {
        let name = handle.name().to_string_lossy().into_owned();
        Self { name, handle, reference, key_type, value_type }
    }
}

impl ScriptMap {
    /// Makes a map that was declared in the section `maps`.
    pub fn create(old: &OldMap, btf: Option<&Btf<'_>>) -> Result<Self> {
        let OldMap { name, key_size, value_size, .. } = old;
        let kind = MapType::from(old.kind);
        let entries = match (kind, old.max_entries) {
            (MapType::PerfEventArray, 0) => libbpf_rs::num_possible_cpus()? as u32,
            (_, entries) => entries,
        };
        let handle = create_map(kind, name, (*key_size, *value_size), entries, old.flags)
            .with_context(|| {
                format!(
                    "the kernel refuses the map `{name}` (type {kind:?}, key_size {key_size}, \
                     value_size {value_size}, max_entries {entries}, map_flags {})",
                    old.flags
                )
            })?;
        // bpf_map() and the kernel's BPF_ANNOTATE_KV_PAIR declare this structure.
        let types_name = format!("____btf_map_{name}");
        let pair = btf.and_then(|btf| {
            let mut structures = btf.type_by_kind::<Struct<'_>>();
            structures.find(|ty| ty.name().is_some_and(|found| found == types_name.as_str()))
        });
        let type_at = |index| pair.and_then(|pair| pair.get(index)).map_or(0, |m| m.ty.into());
        let reference = handle.as_fd().as_raw_fd();
        Ok(Self {
            name: name.clone(),
            handle,
            reference,
            key_type: type_at(0),
            value_type: type_at(1),
        })
    }
}

pub fn create_map(
    kind: MapType,
    name: &str,
    (key_size, value_size): (u32, u32),
    entries: u32,
    map_flags: u32,
) -> Result<MapHandle> {
    let sz = size_of::<bpf_map_create_opts>() as _;
    let options = bpf_map_create_opts { sz, map_flags, ..Default::default() };
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    Ok(MapHandle::create(kind, Some(name), key_size, value_size, entries, &options)?)
}
