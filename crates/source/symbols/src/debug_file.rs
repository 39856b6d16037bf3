//! Finds the separate file that has a stripped file's symbols.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Identity;
use crate::elf::{self, Contents};
use crate::identity::open_if_same;

/// `path`, which may be absolute, below `root`.
pub(crate) fn below(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// `.build-id/ab/cdef…`, as debug packages and perf's cache name a file.
pub(crate) fn build_id_path(id: &[u8]) -> Option<String> {
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!(".build-id/{first:02x}/{rest}"))
}

/// Looks where gdb does, below each of `roots`, for a file with the same build id.
pub(crate) fn find(stripped: &Contents, path: &Path, roots: &[PathBuf]) -> Option<Contents> {
    let id = stripped.build_id.as_ref()?;
    let debug = Path::new("/usr/lib/debug");
    let mut places = vec![debug.join(build_id_path(id)? + ".debug")];
    if let (Some(link), Some(directory)) = (&stripped.debug_link, path.parent()) {
        let directories = [directory.into(), directory.join(".debug"), below(debug, directory)];
        places.extend(directories.map(|directory| directory.join(OsStr::from_bytes(link))));
    }
    let identity = Identity::BuildId(id.clone());
    (roots.iter())
        .flat_map(|root| places.iter().map(|place| below(root, place)))
        .filter_map(|place| elf::read_file(&open_if_same(&place, &identity)?))
        .find(|contents| contents.has_symtab)
}
