//! Questions about BTF types.

use std::ffi::OsStr;

use libbpf_rs::btf::types::{Array, Composite, Enum, Enum64, Float, Int, IntEncoding, MemberAttr};
use libbpf_rs::btf::{BtfKind, BtfType, TypeId};
use libbpf_rs::{Btf, HasSize};
use sysbeam_text::{Context, Result};

/// The running kernel's types.
pub fn kernel_btf() -> Result<Btf<'static>> {
    Btf::from_vmlinux().context("cannot read the kernel's BTF; it needs CONFIG_DEBUG_INFO_BTF")
}

/// The type `id` without its typedefs and qualifiers.
pub fn resolve<'b>(btf: &'b Btf<'b>, id: TypeId) -> Option<BtfType<'b>> {
    btf.type_by_id::<BtfType<'b>>(id).map(|ty| ty.skip_mods_and_typedefs())
}

/// The size in bytes of a resolved type.
pub fn size_of(ty: BtfType<'_>) -> Option<usize> {
    Some(match ty.kind() {
        BtfKind::Ptr => 8,
        BtfKind::Int => Int::try_from(ty).ok()?.size(),
        BtfKind::Enum => Enum::try_from(ty).ok()?.size(),
        BtfKind::Enum64 => Enum64::try_from(ty).ok()?.size(),
        BtfKind::Float => Float::try_from(ty).ok()?.size(),
        BtfKind::Struct | BtfKind::Union => Composite::try_from(ty).ok()?.size(),
        BtfKind::Array => {
            let array = Array::try_from(ty).ok()?;
            let element = array.contained_type().skip_mods_and_typedefs();
            size_of(element)?.checked_mul(array.capacity())?
        }
        _ => return None,
    })
}

/// Whether a resolved type is a signed integer or enumeration.
pub fn is_signed(ty: BtfType<'_>) -> bool {
    Int::try_from(ty).is_ok_and(|int| matches!(int.encoding, IntEncoding::Signed))
        || Enum::try_from(ty).is_ok_and(|ty| ty.is_signed())
        || Enum64::try_from(ty).is_ok_and(|ty| ty.is_signed())
}

/// The names and values of an enumeration; empty for other types.
pub fn enumerators(ty: BtfType<'_>) -> Vec<(String, i128)> {
    if let Ok(narrow) = Enum::try_from(ty) {
        return narrow.iter().map(|member| (name(member.name), member.value.into())).collect();
    }
    let wide = Enum64::try_from(ty).ok();
    wide.map(|wide| wide.iter().map(|member| (name(member.name), member.value)).collect())
        .unwrap_or_default()
}

/// A named member of a structure or union.
pub struct Member<'b> {
    pub name: String,
    pub ty: BtfType<'b>,
    pub bit_offset: usize,
    /// The width of a bit field.
    pub bits: Option<u8>,
}

/// The members of a resolved type, with those of its anonymous members in their place.
pub fn members<'b>(btf: &'b Btf<'b>, ty: BtfType<'b>) -> Vec<Member<'b>> {
    let Ok(composite) = Composite::try_from(ty) else { return Vec::new() };
    let mut found = Vec::new();
    for member in composite.iter() {
        let Some(ty) = resolve(btf, member.ty) else { continue };
        let (bit_offset, bits) = match member.attr {
            MemberAttr::Normal { offset } => (offset as usize, None),
            MemberAttr::BitField { size, offset } => (offset as usize, Some(size)),
        };
        match name(member.name) {
            name if name.is_empty() => found.extend(
                (members(btf, ty).into_iter())
                    .map(|inner| Member { bit_offset: bit_offset + inner.bit_offset, ..inner }),
            ),
            name => found.push(Member { name, ty, bit_offset, bits }),
        }
    }
    found
}

/// A BTF name as text; empty if there is none.
pub fn name(name: Option<&OsStr>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}
