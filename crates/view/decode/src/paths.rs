//! The paths that a call is given, and the one file that it is about.

use std::borrow::Cow;

use sysbeam_abi::{AT_FDCWD, Format, PATH_MAX, Storage, Type};

use crate::{Descriptor, Invocation};

/// `path` from `base`, without `.`, `..` and doubled slashes.
pub fn absolute(base: &[u8], path: &[u8]) -> Vec<u8> {
    let base = if path.starts_with(b"/") { b"" } else { base };
    let mut whole = Vec::with_capacity(base.len() + path.len() + 2);
    for component in [base, path].into_iter().flat_map(|part| part.split(|&byte| byte == b'/')) {
        match component {
            b"" | b"." => {}
            b".." => whole.truncate(whole.iter().rposition(|&byte| byte == b'/').unwrap_or(0)),
            name => whole.extend([b"/", name].into_iter().flatten()),
        }
    }
    if whole.is_empty() { b"/".to_vec() } else { whole }
}

/// A path among a call's arguments.
#[derive(Clone, Copy, Debug)]
pub struct PathArgument<'a> {
    /// As the program spelled it; None if it was not captured whole.
    pub given: Option<&'a [u8]>,
    /// The descriptor of the folder that it counts from, or `AT_FDCWD`.
    pub from: i32,
    folder: Option<&'a Descriptor>,
}

fn whole_path(descriptor: &Descriptor) -> Option<&[u8]> {
    descriptor.name.starts_with(b"/").then_some(&descriptor.name)
}

impl<'a> PathArgument<'a> {
    /// From the root, if that is known. Symbolic links are not followed.
    pub fn absolute(&self) -> Option<Cow<'a, [u8]>> {
        let is_odd = |part: &[u8]| matches!(part, b"" | b"." | b"..");
        match self.given? {
            [] if self.from == AT_FDCWD => None,
            path @ [b'/', rest @ ..] if !rest.split(|it| *it == b'/').any(is_odd) => {
                Some(path.into())
            }
            path @ [b'/', ..] => Some(absolute(b"", path).into()),
            path => Some(absolute(whole_path(self.folder?)?, path).into()),
        }
    }
}

impl Invocation {
    /// The paths that its registers point to, in their order. A null pointer is an empty one.
    pub fn paths(&self) -> impl Iterator<Item = PathArgument<'_>> {
        let mut from = AT_FDCWD;
        self.call.arguments.shown_fields().filter_map(move |field| {
            let Storage::Register(index) = field.storage else { return None };
            match *field.ty {
                Type::Int(_, Format::Directory) => from = self.registers[index] as i32,
                Type::Pointer { size, target: Type::String { is_path: true, .. }, .. } => {
                    let given = match sysbeam_abi::Int::unsigned(size).value(self.registers[index])
                    {
                        0 => Some((&[][..], false)),
                        address => self.at_entry.string(address, PATH_MAX),
                    };
                    let given = given.filter(|(_, is_cut)| !is_cut).map(|(path, _)| path);
                    return Some(PathArgument {
                        given,
                        from,
                        folder: self.at_entry.descriptor(from),
                    });
                }
                _ => {}
            }
            None
        })
    }

    /// The file that the call is about: its first path, or else its first descriptor's.
    #[inline]
    pub fn absolute_path(&self) -> Option<Cow<'_, [u8]>> {
        // The source of a mount need not be a file.
        if let Some(path) = self.paths().nth(usize::from(self.call.name == "mount")) {
            return path.absolute();
        }
        let number =
            self.call.arguments.fields.iter().find_map(|it| match (it.ty, &it.storage) {
                (Type::Int(_, Format::Descriptor), Storage::Register(index)) => {
                    Some(self.registers[*index])
                }
                _ => None,
            })?;
        whole_path(self.at_entry.descriptor(number as i32)?).map(Cow::from)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_gives_one_path() {
        for (base, path) in
            [("/", "etc/x"), ("/tmp", "../../etc/./x/"), ("/tmp", "//etc//x"), ("/etc/x", ".")]
        {
            assert_eq!(super::absolute(base.as_bytes(), path.as_bytes()), b"/etc/x");
        }
        assert_eq!(super::absolute(b"/etc", b".."), b"/");
    }
}
