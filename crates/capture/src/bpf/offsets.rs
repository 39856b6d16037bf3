//! Finds the fields that `offsets.h` lists in the kernel's BTF.

use libbpf_rs::btf::BtfType;
use libbpf_rs::btf::types::{Composite, MemberAttr, Struct};
use libbpf_rs::{Btf, HasSize};
use rustc_hash::FxHashMap;

use crate::Error;

const ABSENT: u32 = u32::MAX;

/// What the programs need to know of this kernel's types.
pub struct KernelLayout {
    /// `struct offsets`
    pub offsets: Vec<u32>,
    /// The id of a structure that begins with a 64-bit integer.
    pub word_type: Option<u32>,
}

/// The comment of each field in the header.
fn wanted() -> impl Iterator<Item = &'static str> {
    let fields = include_str!("offsets.h").lines().filter(|line| line.starts_with("\t__u32"));
    fields.filter_map(|line| line.split_once("/* ")?.1.strip_suffix(" */"))
}

fn alternatives(comment: &str) -> impl Iterator<Item = &str> {
    comment.trim_end_matches('?').split('|').map(str::trim)
}

/// A member's offset and type. It may be inside a structure or union that has no name.
fn member<'btf>(btf: &'btf Btf, parent: BtfType<'btf>, name: &str) -> Option<(u32, BtfType<'btf>)> {
    Composite::try_from(parent.skip_mods_and_typedefs()).ok()?.iter().find_map(|candidate| {
        let MemberAttr::Normal { offset } = candidate.attr else { return None };
        let ty: BtfType = btf.type_by_id(candidate.ty)?;
        match candidate.name.filter(|found| !found.is_empty()) {
            Some(found) => (found == name).then_some((offset / 8, ty)),
            None => member(btf, ty, name).map(|(inner, ty)| (offset / 8 + inner, ty)),
        }
    })
}

/// The offset of `structure.member.member+bytes`, or the size of `structure`.
fn resolve<'btf>(
    btf: &'btf Btf,
    structures: &FxHashMap<&str, Option<Struct<'btf>>>,
    path: &str,
) -> Option<u32> {
    let (path, extra) = path.split_once('+').unwrap_or((path, "0"));
    let mut names = path.split('.');
    let root = structures.get(names.next()?)?.as_ref()?;
    if !path.contains('.') {
        return Some(root.size() as u32);
    }
    let step = |(offset, ty), name| member(btf, ty, name).map(|(more, ty)| (offset + more, ty));
    names.try_fold((extra.parse().ok()?, **root), step).map(|(offset, _)| offset)
}

/// Cast to this, any address can be read as a plain integer.
const WORD_STRUCTURE: &str = "timespec64";

pub fn read() -> Result<KernelLayout, Error> {
    let btf = Btf::from_vmlinux()
        .map_err(|cause| Error::Unsupported(format!("cannot read the kernel's BTF: {cause:#}")))?;
    let roots = wanted().flat_map(alternatives).filter_map(|path| path.split('.').next());
    let mut structures: FxHashMap<&str, Option<Struct>> =
        roots.chain([WORD_STRUCTURE]).map(|name| (name, None)).collect();
    for structure in btf.type_by_kind::<Struct>() {
        if let Some(slot @ None) =
            structure.name().and_then(|name| structures.get_mut(name.to_str()?))
        {
            *slot = Some(structure);
        }
    }
    let offset_of = |comment: &str| {
        let found = alternatives(comment).find_map(|path| resolve(&btf, &structures, path));
        found.or(comment.ends_with('?').then_some(ABSENT)).ok_or_else(|| {
            Error::Unsupported(format!("this kernel has no field {comment}, which sysbeam reads; a newer sysbeam may know it"))
        })
    };
    Ok(KernelLayout {
        offsets: wanted().map(offset_of).collect::<Result<_, _>>()?,
        word_type: structures[WORD_STRUCTURE].as_ref().map(|word| word.type_id().into()),
    })
}
