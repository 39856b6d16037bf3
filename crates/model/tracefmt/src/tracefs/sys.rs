//! The system calls that `std` lacks.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::null;

// From <linux/mount.h>.
const FSOPEN_CLOEXEC: libc::c_long = 1;
const FSCONFIG_CMD_CREATE: libc::c_long = 6;
const FSMOUNT_CLOEXEC: libc::c_long = 1;
const MOUNT_ATTR_RDONLY: libc::c_long = 1;

/// # Safety
/// `result` is that of a call which returns a new descriptor.
unsafe fn descriptor(result: libc::c_long) -> io::Result<OwnedFd> {
    if result < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(result as i32) })
}

/// Mounts tracefs nowhere. No option is set, as options would apply to all its mounts.
pub(super) fn mount_detached() -> io::Result<OwnedFd> {
    // SAFETY: the only pointers are a C string and the nulls that CMD_CREATE asks for; fsopen
    // and fsmount return new descriptors.
    unsafe {
        let owner =
            descriptor(libc::syscall(libc::SYS_fsopen, c"tracefs".as_ptr(), FSOPEN_CLOEXEC))?;
        let (context, none) = (libc::c_long::from(owner.as_raw_fd()), null::<u8>());
        if libc::syscall(libc::SYS_fsconfig, context, FSCONFIG_CMD_CREATE, none, none, 0) < 0 {
            return Err(io::Error::last_os_error());
        }
        descriptor(libc::syscall(libc::SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY))
    }
}

pub(super) fn open(root: &OwnedFd, path: &str) -> io::Result<File> {
    let path = CString::new(path)?;
    let flags = libc::O_RDONLY | libc::O_CLOEXEC;
    // SAFETY: the path is a C string, and openat returns a new descriptor.
    unsafe { descriptor(libc::openat(root.as_raw_fd(), path.as_ptr(), flags).into()) }
        .map(File::from)
}
