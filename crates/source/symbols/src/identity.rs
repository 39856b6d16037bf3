//! Opens a file only if it is the one that was mapped.
#![allow(unsafe_code)]

use std::fs::{File, OpenOptions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use nix::sys::statfs::{BTRFS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, fstatfs};

use crate::{Identity, elf};

/// Opens a regular file. The path is the traced program's choice, and merely to open a FIFO or a
/// device could block or have effects.
pub(crate) fn open_regular(path: &Path, flags: i32) -> Option<File> {
    let place = OpenOptions::new().read(true).custom_flags(libc::O_PATH | flags).open(path).ok()?;
    if !place.metadata().ok()?.is_file() {
        return None;
    }
    let reopened = format!("/proc/self/fd/{}", place.as_raw_fd());
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(reopened).ok()
}

pub(crate) fn open_if_same(path: &Path, identity: &Identity) -> Option<File> {
    open_regular(path, 0).filter(|file| is_same(file, identity))
}

fn is_same(file: &File, identity: &Identity) -> bool {
    match *identity {
        Identity::Unknown => true,
        Identity::BuildId(ref id) => elf::build_id(file).is_some_and(|own| same_build(&own, id)),
        Identity::Inode { major, minor, inode, generation } => {
            let Ok(status) = file.metadata() else { return false };
            if status.dev() == libc::makedev(major, minor) && status.ino() == inode {
                // Inode numbers are reused at once; generations are not.
                return generation == 0
                    || generation_of(file).is_none_or(|own| own == generation as u32);
            }
            // These show `stat` another device than mappings have, and overlayfs may put a
            // layer's number into the inode's high bits.
            let renumbers = fstatfs(file).is_ok_and(|system| {
                [OVERLAYFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC].contains(&system.filesystem_type())
            });
            renumbers && status.ino() as u32 == inode as u32
        }
    }
}

/// Old recordings pad a build id to 20 bytes with zeros, and cut a longer one.
fn same_build(own: &[u8], recorded: &[u8]) -> bool {
    let padded = |id: &[u8]| -> [u8; 20] { std::array::from_fn(|i| *id.get(i).unwrap_or(&0)) };
    padded(own) == padded(recorded)
}

fn generation_of(file: &File) -> Option<u32> {
    let mut generation: libc::c_long = 0;
    // SAFETY: the request writes at most a `long` through the pointer.
    let result = unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETVERSION, &mut generation) };
    (result == 0).then_some(generation as u32)
}
