//! Just enough of the kernel's BTF to find fields and ids, in one pass. libbpf's reader checks
//! every type and searches anew for each name, which would double the time to start.

use rustc_hash::FxHashMap;
use zerocopy::FromBytes;

const MAGIC: u32 = 0xeb9f;
const HEAD_WORDS: usize = 3;

/// Kinds of type, from the UAPI's `linux/btf.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Struct = 4,
    Enum = 6,
    Typedef = 8,
    Function = 12,
    Variable = 14,
    Section = 15,
}

const UNION: u32 = 5;
/// Typedefs, qualifiers and type tags.
const ALIASES: [u32; 5] = [8, 9, 10, 11, 18];

/// The words that follow a type's head; None for a kind that is newer than this reader.
fn trailing_words(kind: u32, count: usize) -> Option<usize> {
    Some(match kind {
        2 | 7..=12 | 16 | 18 => 0,
        1 | 14 | 17 => 1,
        3 => 3,
        6 | 13 => 2 * count,
        4 | 5 | 15 | 19 => 3 * count,
        _ => return None,
    })
}

fn kind_and_count(info: u32) -> (u32, usize) {
    (info >> 24 & 0x7f, (info & 0xff_ffff) as usize)
}

/// Why BTF could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("the kernel's BTF is in an unknown format")]
    Format,
    #[error("the kernel's BTF has a kind of type ({0}) that sysbeam does not know")]
    Kind(u32),
}

/// The sections of types and of strings.
fn sections(bytes: &[u8]) -> Option<(&[u32], &[u8])> {
    let ([magic, header_size, types_at, types_size, strings_at, strings_size], _) =
        <[u32; 6]>::read_from_prefix(bytes).ok()?;
    let section =
        |at: u32, size: u32| bytes.get(header_size as usize + at as usize..)?.get(..size as usize);
    let types = section(types_at, types_size).filter(|_| magic & 0xffff == MAGIC)?;
    Some((<[u32]>::ref_from_bytes(types).ok()?, section(strings_at, strings_size)?))
}

pub struct Btf<'a> {
    types: &'a [u32],
    strings: &'a [u8],
    /// Where each type begins, by id.
    starts: Vec<u32>,
    found: FxHashMap<(Kind, &'a [u8]), Option<u32>>,
}

impl<'a> Btf<'a> {
    /// Indexes the types, and notes the ids of the `wanted` ones.
    pub fn read(
        bytes: &'a [u8],
        wanted: impl IntoIterator<Item = (Kind, &'a str)>,
    ) -> Result<Btf<'a>, Unreadable> {
        let (types, strings) = sections(bytes).ok_or(Unreadable::Format)?;
        let found =
            wanted.into_iter().map(|(kind, name)| ((kind, name.as_bytes()), None)).collect();
        let mut btf = Btf { types, strings, starts: Vec::with_capacity(types.len() / 4), found };
        // Most names are told from the wanted ones by their first bytes.
        let prefix = |name: &[u8]| {
            name.iter()
                .chain(&[0])
                .take(3)
                .fold(0, |hash, &byte| (hash * 31 + usize::from(byte)) % 4096)
        };
        let mut prefixes = [0_u32; 4096];
        btf.found.keys().for_each(|&(kind, name)| prefixes[prefix(name)] |= 1 << kind as u32);

        btf.starts.push(0);
        let mut at = 0;
        while let Some(&[name, info, _]) = types.get(at..at + HEAD_WORDS) {
            let (kind, count) = kind_and_count(info);
            if let Some(named) = [
                Kind::Struct,
                Kind::Enum,
                Kind::Typedef,
                Kind::Function,
                Kind::Variable,
                Kind::Section,
            ]
            .into_iter()
            .find(|&named| named as u32 == kind)
                && prefixes[prefix(strings.get(name as usize..).ok_or(Unreadable::Format)?)] >> kind
                    & 1
                    != 0
                && let Some(slot @ None) = btf.found.get_mut(&(named, name_at(btf.strings, name)))
            {
                *slot = Some(btf.starts.len() as u32);
            }
            btf.starts.push(at as u32);
            at += HEAD_WORDS + trailing_words(kind, count).ok_or(Unreadable::Kind(kind))?;
        }
        Ok(btf)
    }

    /// The id of a type that was wanted. Its name has at least two characters.
    pub fn id(&self, kind: Kind, name: &'a str) -> Option<u32> {
        *self.found.get(&(kind, name.as_bytes()))?
    }

    fn words(&self, id: u32) -> Option<&'a [u32]> {
        self.types.get(*self.starts.get(id as usize).filter(|_| id != 0)? as usize..)
    }

    pub fn size(&self, structure: u32) -> Option<u32> {
        self.words(structure)?.get(2).copied()
    }

    /// The names of an enumeration's values.
    pub fn enumerators(&self, enumeration: u32) -> Option<impl Iterator<Item = &'a [u8]>> {
        let (&[_, info, _], values) = self.words(enumeration)?.split_first_chunk()?;
        let (values, strings) = (values.as_chunks().0.iter(), self.strings);
        Some(values.take(kind_and_count(info).1).map(move |&[name, _]| name_at(strings, name)))
    }

    /// A variable's offset in a section.
    pub fn place_in(&self, section: u32, variable: u32) -> Option<u32> {
        let (&[_, info, _], places) = self.words(section)?.split_first_chunk()?;
        let mut places = places.as_chunks().0.iter().take(kind_and_count(info).1);
        places.find_map(|&[id, offset, _]| (id == variable).then_some(offset))
    }

    /// A member's offset in bits, and its type. It may be inside a structure or union that has no name.
    pub fn member(&self, parent: u32, name: &str) -> Option<(u32, u32)> {
        let (&[_, info, aliased], members) = self.words(parent)?.split_first_chunk()?;
        match kind_and_count(info) {
            (kind, _) if ALIASES.contains(&kind) => self.member(aliased, name),
            (kind, count) if kind == Kind::Struct as u32 || kind == UNION => {
                members.as_chunks().0.iter().take(count).find_map(|&[found, ty, place]| {
                    // With the top bit of `info`, the top byte of `place` is a bit field's width.
                    let offset = if info >> 31 != 0 { place & 0xff_ffff } else { place };
                    match name_at(self.strings, found) {
                        b"" => self.member(ty, name).map(|(inner, ty)| (offset + inner, ty)),
                        found => (found == name.as_bytes()).then_some((offset, ty)),
                    }
                })
            }
            _ => None,
        }
    }
}

fn name_at(strings: &[u8], offset: u32) -> &[u8] {
    sysbeam_stream::until_nul(strings.get(offset as usize..).unwrap_or_default())
}
