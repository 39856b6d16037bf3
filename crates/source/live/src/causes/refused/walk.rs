//! Follows a path one part at a time, as a traced thread would, to see where it ends.

use std::ffi::OsStr;
use std::fs;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, StatVfsMountFlags, Statx, StatxFlags};
use rustix::thread::CapabilitySet;
use sysbeam_bpf::causes::evidence::{FolderId, Standing};

use super::standing::is_in_group;

pub const READ: u16 = 4;
pub const WRITE: u16 = 2;
pub const EXECUTE: u16 = 1;
/// As in the kernel.
const MOST_LINKS: usize = 40;
/// Others may hang, have rules of their own, or show each process something else.
const PLAIN_FILE_SYSTEMS: &str = "ext2 ext3 ext4 xfs btrfs f2fs zfs bcachefs tmpfs devtmpfs ramfs \
    rootfs overlay squashfs erofs vfat sysfs cgroup cgroup2 devpts 9p virtiofs";

/// By a mount's id and device, where it is. None if its file system is not plain.
#[derive(Default)]
pub struct Mounts(FxHashMap<(u64, u32, u32), Option<String>>);

impl Mounts {
    pub fn place_of(&mut self, node: &Node, tid: u32) -> Option<&str> {
        let Statx { stx_mnt_id, stx_dev_major, stx_dev_minor, .. } = *node.status;
        let listed_for = |process: String| {
            let table = fs::read(format!("/proc/{process}/mountinfo")).ok()?;
            let (table, start) = (String::from_utf8_lossy(&table), format!("{stx_mnt_id} "));
            let line = table.lines().find(|line| line.starts_with(&start))?;
            let kind = line.split_once(" - ")?.1.split(' ').next()?;
            let is_plain = PLAIN_FILE_SYSTEMS.split(' ').any(|plain| plain == kind);
            line.split(' ').nth(4).filter(|_| is_plain).map(String::from)
        };
        let look_up = || listed_for(tid.to_string()).or_else(|| listed_for("self".into()));
        self.0.entry((stx_mnt_id, stx_dev_major, stx_dev_minor)).or_insert_with(look_up).as_deref()
    }
}

/// A file or folder that is held, but not opened.
pub struct Node {
    handle: OwnedFd,
    status: Box<Statx>,
    /// The way that has led to it.
    pub path: PathBuf,
}

impl Node {
    fn open(
        from: impl AsFd,
        name: &[u8],
        flags: OFlags,
        path: PathBuf,
    ) -> rustix::io::Result<Node> {
        let flags = flags | OFlags::PATH | OFlags::CLOEXEC;
        let handle = rustix::fs::openat(from, name, flags, Mode::empty())?;
        let how = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
        let status =
            rustix::fs::statx(&handle, "", how, StatxFlags::BASIC_STATS | StatxFlags::MNT_ID)?;
        Ok(Node { handle, status: status.into(), path })
    }

    pub fn folder(path: &str) -> Option<Node> {
        Node::open(CWD, path.as_bytes(), OFlags::empty(), PathBuf::new()).ok()
    }

    pub fn id(&self) -> FolderId {
        FolderId { mount: self.status.stx_mnt_id, inode: self.status.stx_ino }
    }

    fn is(&self, id: FolderId) -> bool {
        (self.status.stx_mnt_id, self.status.stx_ino) == (id.mount, id.inode)
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.status.stx_mode.into())
    }

    /// A path by which sysbeam can open it.
    pub fn own_path(&self) -> String {
        format!("/proc/self/fd/{}", self.handle.as_raw_fd())
    }

    pub fn is_mounted(&self, flag: StatVfsMountFlags) -> bool {
        rustix::fs::fstatvfs(&self.handle).is_ok_and(|mount| mount.f_flag.contains(flag))
    }

    pub fn name(&self) -> String {
        match self.path.as_os_str().is_empty() {
            true => "the working folder".into(),
            false => self.path.display().to_string(),
        }
    }

    /// Such as `/srv/private (root:root, 0700)`. Only sysbeam's own root has known names.
    pub fn with_owner(&self, has_names: bool) -> String {
        let Statx { stx_uid, stx_gid, stx_mode, .. } = *self.status;
        // Only from the files: a name service may hang.
        let name = |file: &str, id: u32| {
            let (id, table) = (id.to_string(), has_names.then(|| fs::read_to_string(file).ok()));
            let table = table.flatten().unwrap_or_default();
            let entry = table.lines().find(|line| line.split(':').nth(2) == Some(&id));
            entry.and_then(|line| line.split(':').next()).map_or(id, String::from)
        };
        let (user, group) = (name("/etc/passwd", stx_uid), name("/etc/group", stx_gid));
        format!("{} ({user}:{group}, {:04o})", self.name(), stx_mode & 0o7777)
    }

    /// Those of the `wanted` rights that its mode denies. None if that is not all that counts.
    pub fn denies(&self, who: &Standing, wanted: u16) -> Option<u16> {
        let mode = self.status.stx_mode;
        let has = |it: CapabilitySet| who.capabilities & it.bits() != 0;
        let is_folder = self.kind() == FileType::Directory;
        let mut granted = match who.uid == self.status.stx_uid {
            true => mode >> 6,
            false if is_in_group(who, self.status.stx_gid)? => mode >> 3,
            false => mode,
        };
        if has(CapabilitySet::DAC_OVERRIDE) {
            granted |= READ | WRITE | u16::from(is_folder || mode & 0o111 != 0);
        } else if has(CapabilitySet::DAC_READ_SEARCH) {
            granted |= READ | u16::from(is_folder);
        }
        let denied = wanted & !granted;
        let has_list = || {
            rustix::fs::getxattr(self.own_path(), "system.posix_acl_access", &mut [0u8; 0][..])
                .is_ok()
        };
        (denied == 0 || !has_list()).then_some(denied)
    }
}

/// Where a path ends.
pub enum End {
    Found {
        node: Node,
        parent: Option<Node>,
    },
    Missing {
        parent: Node,
        path: PathBuf,
        is_last: bool,
        is_linked: bool,
    },
    NoFolder(Node),
    /// A folder on the way may not be searched.
    Closed(Node),
}

/// The files as a thread sees them.
pub struct View<'a> {
    pub who: &'a Standing,
    pub tid: u32,
    pub mounts: &'a mut Mounts,
}

fn parts_of(path: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    path.rsplit(|byte| *byte == b'/').filter(|part| !part.is_empty()).map(Vec::from)
}

impl View<'_> {
    /// The thread's own folder; or sysbeam's, if that is the same, since the thread may be gone.
    fn start(&self, name: &str, id: FolderId) -> Option<Node> {
        let of =
            |process: &str| Node::folder(&format!("/proc/{process}/{name}")).filter(|it| it.is(id));
        of("self").or_else(|| of(&self.tid.to_string()))
    }

    fn root(&self) -> Option<Node> {
        Some(Node { path: "/".into(), ..self.start("root", self.who.root)? })
    }

    pub fn has_our_root(&self) -> bool {
        Node::folder("/").is_some_and(|root| root.is(self.who.root))
    }

    /// The folder with this path and inode, which the thread has open already.
    pub fn open_folder(&mut self, path: &[u8], inode: u64) -> Option<Node> {
        let who = Standing { capabilities: u64::MAX, ..*self.who };
        match (View { who: &who, tid: self.tid, mounts: self.mounts }).walk(None, path, true)? {
            End::Found { node, .. } => Some(node).filter(|it| it.status.stx_ino == inode),
            End::Missing { .. } | End::NoFolder(_) | End::Closed(_) => None,
        }
    }

    /// A relative path begins at `from`, or else at the working folder. None if the end is unknown.
    pub fn walk(&mut self, from: Option<Node>, path: &[u8], follows_last: bool) -> Option<End> {
        let mut here = match *path.first()? {
            b'/' => self.root()?,
            _ => from.or_else(|| self.start("cwd", self.who.cwd))?,
        };
        let (mut left, mut parent) = (Vec::from_iter(parts_of(path)), None);
        let (mut links, mut is_linked) = (0, false);
        loop {
            self.mounts.place_of(&here, self.tid)?;
            let Some(part) = left.pop() else { return Some(End::Found { node: here, parent }) };
            if here.kind() != FileType::Directory {
                return Some(End::NoFolder(here));
            } else if here.denies(self.who, EXECUTE)? != 0 {
                return Some(End::Closed(here));
            } else if part == b".." && here.is(self.who.root) {
                continue;
            }
            let (path, is_last) = (here.path.join(OsStr::from_bytes(&part)), left.is_empty());
            let next = match Node::open(&here.handle, &part, OFlags::NOFOLLOW, path.clone()) {
                Err(rustix::io::Errno::NOENT) => {
                    return Some(End::Missing { parent: here, path, is_last, is_linked });
                }
                next => next.ok()?,
            };
            if next.kind() != FileType::Symlink || is_last && !follows_last {
                parent = Some(std::mem::replace(&mut here, next));
                continue;
            }
            let target = rustix::fs::readlinkat(&next.handle, "", Vec::new()).ok()?;
            (links, is_linked) = (links + 1, is_linked || is_last);
            if links > MOST_LINKS {
                return None;
            } else if target.as_bytes().starts_with(b"/") {
                here = self.root()?;
            }
            left.extend(parts_of(target.as_bytes()));
        }
    }
}
