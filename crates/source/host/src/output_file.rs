//! Opens the files that hold what was traced. They are private, and belong to whoever asked for them.
//!
//! Root often writes where others can too. So a path is followed one name at a time, with each
//! folder held open, and nobody can swap in a symbolic link between a check and its use.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, Access, AtFlags, CWD, FileType, Gid, Mode, OFlags, Stat, Uid};
use rustix::io::Errno;
use rustix::process::geteuid;

const PRIVATE: Mode = Mode::RUSR.union(Mode::WUSR);
/// As many as the kernel follows.
const MOST_LINKS: u32 = 40;

/// What becomes of a file that is there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Empty,
    Append,
    Fail,
}

/// A name in a folder that was reached safely.
pub struct OutputPlace {
    folder: OwnedFd,
    name: OsString,
    /// The name is a link such as /proc/self/fd/1, to something that another program has opened.
    is_inherited: bool,
    /// A link of the sudo user's that led here. It may lead only to what that user can write.
    borrowed_link: Option<PathBuf>,
}

/// The user and group who ran sudo, if that is how we became root.
fn sudo_user() -> Option<(Uid, Option<Gid>)> {
    let id = |name| std::env::var(name).ok()?.parse().ok().filter(|&id: &u32| id != u32::MAX);
    let uid = id("SUDO_UID").filter(|_| geteuid().is_root())?;
    Some((Uid::from_raw(uid), id("SUDO_GID").map(Gid::from_raw)))
}

fn is_sudo_user(uid: u32) -> bool {
    sudo_user().is_some_and(|(user, _)| user.as_raw() == uid)
}

/// In a user namespace the machine's root has another number, but still owns `/`.
fn is_root(uid: u32) -> bool {
    uid == 0 || fs::stat("/").is_ok_and(|top| top.st_uid == uid)
}

fn is_regular(status: &Stat) -> bool {
    FileType::from_raw_mode(status.st_mode).is_file()
}

fn refusal(text: String) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, text)
}

fn foreign_link(link: &Path) -> io::Error {
    refusal(format!(
        "{} is another user's symbolic link, which root does not write through",
        link.display()
    ))
}

fn handle(folder: impl std::os::fd::AsFd, name: &OsStr, flags: OFlags) -> io::Result<OwnedFd> {
    Ok(fs::openat(folder, name, OFlags::PATH | OFlags::CLOEXEC | flags, Mode::empty())?)
}

/// The names in a path, the last one first. `/` stands for the top, and `.` for a final slash.
fn names_backwards(path: &OsStr) -> impl Iterator<Item = OsString> {
    let path = path.as_bytes();
    let names = path.rsplit(|&byte| byte == b'/').filter(|name| !name.is_empty());
    (path.ends_with(b"/").then_some(&b"."[..]).into_iter())
        .chain(names)
        .chain(path.starts_with(b"/").then_some(&b"/"[..]))
        .map(|name| OsStr::from_bytes(name).into())
}

impl OutputPlace {
    /// Where the path leads, through all its links.
    pub fn behind(path: &Path) -> io::Result<OutputPlace> {
        OutputPlace::find(path, true)
    }

    /// The path's own last name, even if that is a link.
    pub fn of(path: &Path) -> io::Result<OutputPlace> {
        OutputPlace::find(path, false)
    }

    fn find(path: &Path, follows_last: bool) -> io::Result<OutputPlace> {
        let mut names: Vec<_> = names_backwards(path.as_os_str()).collect();
        let mut folder =
            handle(CWD, if path.is_absolute() { "/" } else { "." }.as_ref(), OFlags::empty())?;
        let (mut walked, mut links, mut borrowed_link) = (PathBuf::new(), 0, None);
        while let Some(name) = names.pop() {
            let is_last = names.is_empty();
            let found = match handle(&folder, &name, OFlags::NOFOLLOW) {
                Err(cause) if is_last && cause.kind() == io::ErrorKind::NotFound => {
                    return Ok(OutputPlace { folder, name, is_inherited: false, borrowed_link });
                }
                found => found?,
            };
            let status = fs::fstat(&found)?;
            let is_link = FileType::from_raw_mode(status.st_mode).is_symlink();
            if is_last && !(is_link && follows_last) {
                return Ok(OutputPlace { folder, name, is_inherited: false, borrowed_link });
            }
            walked.push(&name);
            if !is_link {
                folder = found;
                continue;
            }
            if geteuid().is_root() && !is_root(status.st_uid) {
                if !is_sudo_user(status.st_uid) {
                    return Err(foreign_link(&walked));
                }
                borrowed_link = Some(walked.clone());
            }
            // The text of these links is no path; only the kernel can follow them.
            if fs::fstatfs(&found)?.f_type == fs::PROC_SUPER_MAGIC {
                if is_last {
                    return Ok(OutputPlace { folder, name, is_inherited: true, borrowed_link });
                }
                folder = handle(&folder, &name, OFlags::empty())?;
                continue;
            }
            links += 1;
            if links > MOST_LINKS {
                return Err(Errno::LOOP.into());
            }
            let target = OsString::from_vec(fs::readlinkat(&found, "", Vec::new())?.into_bytes());
            names.extend(names_backwards(&target));
            walked.pop();
        }
        Err(Errno::NOENT.into())
    }

    fn status(&self) -> Option<Stat> {
        let flags = if self.is_inherited { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        fs::statat(&self.folder, &self.name, flags).ok()
    }

    /// Whether it is a pipe, a device or an inherited descriptor, and so no file of our own.
    pub fn is_stream(&self) -> bool {
        self.is_inherited || self.status().is_some_and(|status| !is_regular(&status))
    }

    pub fn exists(&self) -> bool {
        self.status().is_some()
    }

    /// Refuses what the sudo user's link has led to, unless that user could write it alone.
    fn check_borrowed(&self, status: &Stat) -> io::Result<()> {
        let is_theirs = is_sudo_user(status.st_uid)
            || !is_regular(status) && Mode::from_raw_mode(status.st_mode).contains(Mode::WOTH);
        self.borrowed_link.as_deref().filter(|_| !is_theirs).map(foreign_link).map_or(Ok(()), Err)
    }

    /// Fails unless files can be made in the folder.
    pub fn check_folder(&self) -> io::Result<()> {
        self.check_borrowed(&fs::fstat(&self.folder)?)?;
        Ok(fs::accessat(&self.folder, ".", Access::WRITE_OK, AtFlags::EACCESS)?)
    }

    /// Opens it for writing. A regular file gets mode 0600, and goes to the user who ran sudo.
    pub fn open(&self, if_exists: IfExists) -> io::Result<File> {
        let appending =
            if if_exists == IfExists::Append { OFlags::APPEND } else { OFlags::empty() };
        let flags = OFlags::WRONLY | OFlags::CLOEXEC | OFlags::NOCTTY | OFlags::CREATE | appending;
        let open = |more| fs::openat(&self.folder, &self.name, flags | more, PRIVATE);
        let create = || {
            self.check_borrowed(&fs::fstat(&self.folder)?)?;
            Ok(make_private(open(OFlags::EXCL)?))
        };
        let Some(status) = self.status().filter(|_| if_exists != IfExists::Fail) else {
            return create();
        };
        self.check_borrowed(&status)?;
        let empties = if_exists == IfExists::Empty;
        if self.is_inherited {
            return Ok(open(if empties { OFlags::TRUNC } else { OFlags::empty() })?.into());
        }
        // The name may stand for something else by now, so all else is asked of the open file.
        let file = open(OFlags::NOFOLLOW)?;
        let status = fs::fstat(&file)?;
        self.check_borrowed(&status)?;
        if !is_regular(&status) {
            return Ok(file.into());
        }
        let is_ours = status.st_uid == geteuid().as_raw() || is_sudo_user(status.st_uid);
        if is_ours && status.st_nlink == 1 {
            if empties {
                fs::ftruncate(&file, 0)?;
            }
            return Ok(make_private(file));
        }
        if !empties {
            return Err(refusal("it is another user's file, or has other names".into()));
        }
        // Its owner could go on reading it, and a hard link may have been planted.
        fs::unlinkat(&self.folder, &self.name, AtFlags::empty()).map_err(|cause| {
            refusal(format!("it is another user's file, and cannot be replaced: {cause}"))
        })?;
        create()
    }

    fn name_with(&self, suffix: &str) -> OsString {
        OsString::from_iter([&self.name, OsStr::new(suffix)])
    }

    /// Gives the file its name with a suffix.
    pub fn rename_with(&self, suffix: &str) -> io::Result<()> {
        self.check_borrowed(&fs::fstat(&self.folder)?)?;
        Ok(fs::renameat(&self.folder, &self.name, &self.folder, self.name_with(suffix))?)
    }

    /// Removes the file that was renamed with this suffix.
    pub fn remove_with(&self, suffix: &str) -> io::Result<()> {
        Ok(fs::unlinkat(&self.folder, self.name_with(suffix), AtFlags::empty())?)
    }
}

/// File systems without owners or modes, such as FAT, refuse both, and are still worth writing to.
fn make_private(file: OwnedFd) -> File {
    let _ = fs::fchmod(&file, PRIVATE);
    if let Some((uid, gid)) = sudo_user() {
        let _ = fs::fchown(&file, Some(uid), gid);
    }
    file.into()
}

/// Opens the file, pipe or device at `path` for a trace.
pub fn open_output(path: &Path, if_exists: IfExists) -> io::Result<File> {
    OutputPlace::behind(path)?.open(if_exists)
}
