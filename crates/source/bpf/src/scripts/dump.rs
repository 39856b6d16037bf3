//! Reads a map's entries as values of its BTF types.

use libbpf_rs::btf::types::{Array, DataSec, Var};
use libbpf_rs::btf::{BtfKind, BtfType};
use libbpf_rs::{Btf, MapCore, MapFlags, MapType, ReferencesType};
use sysbeam_stream::{MapDump, MapValue as Value, until_nul};
use sysbeam_text::{Result, ensure};

use crate::scripts::maps::ScriptMap;
use crate::scripts::types::{self, enumerators, is_signed, members, resolve, size_of};

/// Fails for a kind of map whose entries cannot be listed.
pub fn check_dumpable(map: &ScriptMap) -> Result<()> {
    use MapType::*;
    let kind = map.handle.map_type();
    ensure!(
        matches!(
            kind,
            Hash | Array
                | PercpuHash
                | PercpuArray
                | LruHash
                | LruPercpuHash
                | LpmTrie
                | StackTrace
        ),
        "--map-dump: `{}` is a {kind:?} map, whose entries cannot be listed",
        map.name
    );
    Ok(())
}

/// The map's entries, ordered by key.
pub fn dump(map: &ScriptMap, btf: Option<&Btf<'_>>) -> Result<MapDump> {
    let read = |ty: u32, bytes: &[u8]| {
        let typed = btf.and_then(|btf| typed(btf, resolve(btf, ty.into())?, bytes));
        typed.unwrap_or_else(|| untyped(bytes))
    };
    let (handle, mut entries) = (&map.handle, Vec::new());
    for key in handle.keys().take(handle.max_entries() as usize) {
        let value = if handle.map_type().is_percpu() {
            let values = handle.lookup_percpu(&key, MapFlags::ANY)?;
            values.map(|all| Value::List(all.iter().map(|one| read(map.value_type, one)).collect()))
        } else {
            handle.lookup(&key, MapFlags::ANY)?.map(|value| read(map.value_type, &value))
        };
        entries.extend(value.map(|value| (read(map.key_type, &key), value)));
    }
    entries.sort();
    Ok(MapDump { name: map.name.clone(), entries })
}

/// Without a type, what is the size of an integer is taken as an unsigned one; the rest as bytes.
fn untyped(bytes: &[u8]) -> Value {
    match bits_of(bytes, 0, bytes.len() * 8, false) {
        Some(number) if matches!(bytes.len(), 1 | 2 | 4 | 8) => Value::Unsigned(number as u64),
        _ => Value::List(bytes.iter().map(|&byte| Value::Unsigned(byte.into())).collect()),
    }
}

fn typed<'b>(btf: &'b Btf<'b>, ty: BtfType<'b>, bytes: &[u8]) -> Option<Value> {
    if let Ok(section) = DataSec::try_from(ty) {
        let variables = section.iter().map(|place| {
            let variable = btf.type_by_id::<Var<'b>>(place.ty)?;
            let ty = variable.referenced_type().skip_mods_and_typedefs();
            let value = typed(btf, ty, bytes.get(place.offset as usize..)?)?;
            Some((types::name(variable.name()), value))
        });
        return variables.collect::<Option<_>>().map(Value::Struct);
    }
    let bytes = bytes.get(..size_of(ty)?)?;
    match ty.kind() {
        BtfKind::Struct | BtfKind::Union => {
            let fields = members(btf, ty).into_iter().map(|member| {
                let value = match member.bits {
                    Some(bits) => scalar(member.ty, bytes, member.bit_offset, bits.into()),
                    None => typed(btf, member.ty, bytes.get(member.bit_offset / 8..)?),
                };
                Some((member.name, value?))
            });
            fields.collect::<Option<_>>().map(Value::Struct)
        }
        BtfKind::Array => {
            let element = Array::try_from(ty).ok()?.contained_type().skip_mods_and_typedefs();
            if element.name().is_some_and(|name| name == "char") {
                return Some(Value::Text(until_nul(bytes).to_vec()));
            }
            let items = bytes.chunks(size_of(element)?.max(1));
            items.map(|item| typed(btf, element, item)).collect::<Option<_>>().map(Value::List)
        }
        BtfKind::Float => match bytes.try_into() {
            Ok(single) => Some(Value::Word(f32::from_le_bytes(single).to_string())),
            Err(_) => Some(Value::Word(f64::from_le_bytes(bytes.try_into().ok()?).to_string())),
        },
        _ => scalar(ty, bytes, 0, bytes.len() * 8),
    }
}

fn scalar(ty: BtfType<'_>, bytes: &[u8], first_bit: usize, bits: usize) -> Option<Value> {
    let number = bits_of(bytes, first_bit, bits, is_signed(ty))?;
    Some(match enumerators(ty).into_iter().find(|&(_, value)| value == number) {
        Some((name, _)) => Value::Word(name),
        None if bits > 64 => untyped(bytes),
        None if ty.kind() == BtfKind::Ptr => Value::Address(number as u64),
        None if is_signed(ty) => Value::Signed(number as i64),
        None => Value::Unsigned(number as u64),
    })
}

fn bits_of(bytes: &[u8], first_bit: usize, bits: usize, signed: bool) -> Option<i128> {
    let (skipped, mut word) = (first_bit % 8, [0; 16]);
    let part = bytes.get(first_bit / 8..)?.get(..(skipped + bits).div_ceil(8))?;
    word.get_mut(..part.len()).filter(|_| bits != 0)?.copy_from_slice(part);
    let high = u128::from_le_bytes(word) << (128 - skipped - bits);
    Some(if signed { high as i128 >> (128 - bits) } else { (high >> (128 - bits)) as i128 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bit_fields_cross_bytes_and_keep_their_sign() {
        assert_eq!(bits_of(&[0b1100_0000, 0b01], 6, 4, false), Some(0b0111));
        assert_eq!(bits_of(&[0b1100_0000, 0b11], 6, 4, true), Some(-1));
        assert_eq!(bits_of(&[0xff], 6, 4, false), None);
        assert_eq!(untyped(&[0xff; 8]), Value::Unsigned(u64::MAX));
    }
}
