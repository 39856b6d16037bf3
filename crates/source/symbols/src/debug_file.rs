//! Finds the separate file that has a stripped file's symbols and lines.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::elf::{self, Contents};
use crate::identity::open_if_same;
use crate::{Identity, debuginfod};

const DEBUG: &str = "/usr/lib/debug";

/// `path`, which may be absolute, below `root`.
pub(crate) fn below(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

pub(crate) fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `.build-id/ab/cdef…`, as debug packages and perf's cache name a file.
pub(crate) fn build_id_path(id: &[u8]) -> Option<String> {
    let (first, rest) = id.split_first()?;
    Some(format!(".build-id/{first:02x}/{}", hex(rest)))
}

/// The file at one of `places`, below one of `roots`, that has this build id.
fn open_any(places: &[PathBuf], roots: &[PathBuf], id: &[u8]) -> impl Iterator<Item = File> {
    let identity = Identity::BuildId(id.into());
    let paths = roots.iter().flat_map(move |root| places.iter().map(|place| below(root, place)));
    paths.filter_map(move |path| open_if_same(&path, &identity))
}

/// Reads a file, with the debug information that `dwz` has moved to one that several share.
pub(crate) fn read(file: &File, roots: &[PathBuf], reads_lines: bool) -> Option<Contents> {
    let mut contents = elf::read_file(file, reads_lines)?;
    if let (Some(info), Some((link, id))) = (&mut contents.debug_info, &contents.shared_debug_link)
    {
        let places =
            [OsStr::from_bytes(link).into(), Path::new(DEBUG).join(build_id_path(id)? + ".debug")];
        let shared =
            open_any(&places, roots, id).find_map(|it| elf::read_file(&it, true)?.debug_info);
        shared.into_iter().for_each(|shared| info.set_sup(shared));
    }
    Some(contents)
}

/// Looks where gdb does, below each of `roots`, for a file with the same build id.
pub(crate) fn find(
    stripped: &Contents,
    path: &Path,
    roots: &[PathBuf],
    reads_lines: bool,
) -> Option<Contents> {
    let (id, debug) = (stripped.build_id.as_ref()?, Path::new(DEBUG));
    let mut places = vec![debug.join(build_id_path(id)? + ".debug")];
    if let (Some(link), Some(directory)) = (&stripped.debug_link, path.parent()) {
        let directories = [directory.into(), directory.join(".debug"), below(debug, directory)];
        places.extend(directories.map(|directory| directory.join(OsStr::from_bytes(link))));
    }
    let fetched = debuginfod::cached(id).filter(|_| debuginfod::is_wanted());
    let fetched = fetched.and_then(|path| open_if_same(&path, &Identity::BuildId(id.clone())));
    (open_any(&places, roots, id).chain(fetched))
        .filter_map(|file| read(&file, roots, reads_lines))
        .find(|contents| contents.has_symtab || contents.debug_info.is_some())
}
