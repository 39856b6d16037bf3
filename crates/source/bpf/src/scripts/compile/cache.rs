//! Compiled scripts, kept between runs.
//!
//! What comes out of the cache runs in the kernel, so the folder and each file must belong to
//! the effective user and be closed to everyone else's writes. Both are checked on the open
//! descriptor. An entry holds all its inputs and they are compared whole: no hash is trusted.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::unistd::geteuid;
use sysbeam_text::{Context, Result, ensure};

use super::{Compiled, read_file};

const MAX_ENTRIES: usize = 64;
const ROOT_CACHE: &str = "/var/cache";

pub struct Cache {
    folder: File,
}

impl Cache {
    /// Opens this user's cache: `None` if there is no place for one, an error if it is unsafe.
    pub fn open() -> Result<Option<Self>> {
        let from_env = |name| std::env::var_os(name).map(PathBuf::from).filter(|p| p.is_absolute());
        // sudo may keep another user's HOME, where root must neither look nor leave files.
        let base = from_env("XDG_CACHE_HOME")
            .or_else(|| Some(from_env("HOME")?.join(".cache")))
            .filter(|base| {
                let nearest = base.ancestors().find_map(|folder| fs::metadata(folder).ok());
                nearest.is_some_and(|folder| folder.uid() == geteuid().as_raw())
            })
            .or_else(|| geteuid().is_root().then(|| ROOT_CACHE.into()));
        base.map_or(Ok(None), |base| Self::at(&base.join("sysbeam/scripts")))
    }

    fn at(path: &Path) -> Result<Option<Self>> {
        if DirBuilder::new().recursive(true).mode(0o700).create(path).is_err() {
            return Ok(None);
        }
        let folder = open_private(path, libc::O_DIRECTORY)
            .with_context(|| format!("{} is not safe to use; remove it", path.display()))?;
        Ok(Some(Self { folder }))
    }

    /// The result for `key`, if every header that it was made from is unchanged.
    pub fn find(&self, key: &[u8]) -> Option<Compiled> {
        let mut entry = Vec::new();
        open_private(&self.entry_path(key), 0).ok()?.read_to_end(&mut entry).ok()?;
        let fields = split_fields(&entry)?;
        let [stored_key, headers @ .., warnings, object, b"end"] = fields.as_slice() else {
            return None;
        };
        let unchanged = |pair: &[&[u8]]| {
            let path = Path::new(OsStr::from_bytes(pair[0]));
            read_file(path).is_ok_and(|now| Some(&now.as_slice()) == pair.get(1))
        };
        (*stored_key == key && headers.chunks(2).all(unchanged)).then(|| Compiled {
            object: object.to_vec(),
            warnings: String::from_utf8_lossy(warnings).into_owned(),
        })
    }

    /// Keeps `compiled`, unless one of the files that it was made from changed after `started`.
    pub fn store(
        &self,
        key: &[u8],
        compiled: &Compiled,
        inputs: &[PathBuf],
        started: SystemTime,
    ) -> Result<()> {
        let mut entry = Vec::new();
        push_field(&mut entry, key);
        for input in inputs {
            push_field(&mut entry, input.as_os_str().as_bytes());
            push_field(&mut entry, &read_file(input)?);
            ensure!(fs::metadata(input)?.modified()? <= started, "edited while compiling");
        }
        push_field(&mut entry, compiled.warnings.as_bytes());
        push_field(&mut entry, &compiled.object);
        push_field(&mut entry, b"end");
        let mut file = tempfile::NamedTempFile::new_in(self.path())?;
        file.write_all(&entry)?;
        file.persist(self.entry_path(key))?;
        self.remove_oldest()
    }

    fn remove_oldest(&self) -> Result<()> {
        let mut entries: Vec<_> = fs::read_dir(self.path())?
            .flatten()
            .filter(|entry| entry.path().extension().is_some_and(|ending| ending == "entry"))
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .collect();
        entries.sort();
        for (_, path) in entries.iter().rev().skip(MAX_ENTRIES) {
            fs::remove_file(path)?;
        }
        Ok(())
    }

    /// Names the folder that was checked, whatever has been renamed since.
    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.folder.as_raw_fd()).into()
    }

    fn entry_path(&self, key: &[u8]) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        hasher.write(key);
        self.path().join(format!("{:016x}.entry", hasher.finish()))
    }
}

fn open_private(path: &Path, flags: i32) -> Result<File> {
    let flags = flags | libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
    ensure!(is_private(&file.metadata()?), "another user can write to it");
    Ok(file)
}

fn is_private(file: &Metadata) -> bool {
    file.uid() == geteuid().as_raw() && file.mode() & 0o022 == 0
}

/// Appends `field` with its length, so that no two lists of fields give the same bytes.
pub fn push_field(bytes: &mut Vec<u8>, field: &[u8]) {
    bytes.extend_from_slice(&field.len().to_le_bytes());
    bytes.extend_from_slice(field);
}

fn split_fields(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (length, rest) = bytes.split_first_chunk()?;
        let (field, rest) = rest.split_at_checked(usize::from_le_bytes(*length))?;
        fields.push(field);
        bytes = rest;
    }
    Some(fields)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn compiled() -> Compiled {
        Compiled { object: b"object".to_vec(), warnings: "careful".into() }
    }

    fn filled(folder: &Path, inputs: &[PathBuf]) -> Cache {
        let cache = Cache::at(&folder.join("cache")).unwrap().unwrap();
        cache.store(b"key", &compiled(), inputs, SystemTime::now()).unwrap();
        assert_eq!(cache.find(b"key"), Some(compiled()));
        cache
    }

    #[test]
    fn a_changed_header_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let header = folder.path().join("a.h");
        fs::write(&header, "1").unwrap();
        let cache = filled(folder.path(), std::slice::from_ref(&header));
        fs::write(&header, "2").unwrap();
        assert_eq!(cache.find(b"key"), None);
    }

    #[test]
    fn an_entry_that_is_cut_misnamed_or_open_to_others_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = filled(folder.path(), &[]);
        let path = cache.entry_path(b"key");
        let whole = fs::read(&path).unwrap();
        fs::copy(&path, cache.entry_path(b"other")).unwrap();
        assert_eq!(cache.find(b"other"), None);
        for length in 0..whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            assert_eq!(cache.find(b"key"), None);
        }
        fs::write(&path, whole).unwrap();
        fs::set_permissions(&path, PermissionsExt::from_mode(0o666)).unwrap();
        assert_eq!(cache.find(b"key"), None);
    }

    #[test]
    fn a_folder_that_is_a_link_or_open_to_others_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (real, link) = (folder.path().join("real"), folder.path().join("link"));
        assert!(Cache::at(&real).is_ok());
        symlink(&real, &link).unwrap();
        assert!(Cache::at(&link).is_err());
        fs::set_permissions(&real, PermissionsExt::from_mode(0o777)).unwrap();
        assert!(Cache::at(&real).is_err());
    }

    #[test]
    fn the_cache_is_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let cache = filled(folder.path(), &[]);
        for key in 0..2 * MAX_ENTRIES {
            cache.store(&key.to_le_bytes(), &compiled(), &[], SystemTime::now()).unwrap();
        }
        assert_eq!(fs::read_dir(cache.path()).unwrap().count(), MAX_ENTRIES);
    }
}
