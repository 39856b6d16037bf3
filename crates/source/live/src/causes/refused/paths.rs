//! What stood in the way of a path: a missing part, a mode, a mount, or a program's interpreter.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;

use nix::errno::Errno;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache, elf};
use rustix::fs::{FileType, StatVfsMountFlags};
use sysbeam_bpf::causes::evidence::Standing;
use sysbeam_decode::Invocation;
use sysbeam_stream::Cause;
use sysbeam_stream::layout::{CAUSE_MISSING, CAUSE_PERMISSIONS, CAUSE_READ_ONLY};

use super::walk::{EXECUTE, End, Mounts, Node, READ, View, WRITE};

/// How much of a script the kernel reads for its `#!` line.
const SCRIPT_HEAD: usize = 256;

/// What a call does with the last part of its path.
#[derive(Clone, Copy, PartialEq)]
enum Intent {
    /// It needs these rights.
    Use(u16),
    /// The same, and it makes the file if there is none.
    UseOrMake(u16),
    Make,
    Remove,
    /// It changes the mode, the owner or the like.
    Alter,
    Run,
}

struct Request {
    /// The register with the path. If that is the second, the first has a folder's descriptor.
    register: usize,
    intent: Intent,
    follows_link: bool,
}

fn opening(flags: i32) -> Option<(Intent, bool)> {
    let has = |flag: i32| flags & flag == flag;
    let rights = match flags & libc::O_ACCMODE {
        libc::O_RDONLY if !has(libc::O_TRUNC) => READ,
        libc::O_WRONLY => WRITE,
        _ => READ | WRITE,
    };
    let intent = match () {
        () if has(libc::O_PATH) => Intent::Use(0),
        () if has(libc::O_TMPFILE) => return None,
        () if has(libc::O_CREAT | libc::O_EXCL) => return Some((Intent::Make, false)),
        () if has(libc::O_CREAT) => Intent::UseOrMake(rights),
        () => Intent::Use(rights),
    };
    Some((intent, !has(libc::O_NOFOLLOW)))
}

fn request_of(call: &Invocation, who: &Standing) -> Option<Request> {
    use Intent::*;
    let number = |register: usize| call.registers[register] as i32;
    let follows = |register: usize| number(register) & libc::AT_SYMLINK_NOFOLLOW == 0;
    // `access` goes by the real ids.
    let is_itself = (who.uid, who.gid) == (who.real_uid, who.real_gid);
    let (register, (intent, follows_link)) = match call.call.name {
        "open" => (0, opening(number(1))?),
        "openat" => (1, opening(number(2))?),
        "creat" => (0, (UseOrMake(WRITE), true)),
        "stat" | "stat64" | "statfs" | "statfs64" => (0, (Use(0), true)),
        "lstat" | "lstat64" | "readlink" => (0, (Use(0), false)),
        "readlinkat" => (1, (Use(0), false)),
        "newfstatat" | "fstatat64" => (1, (Use(0), follows(3))),
        "statx" => (1, (Use(0), follows(2))),
        "access" if is_itself => (0, (Use(number(1) as u16 & 7), true)),
        "faccessat" if is_itself => (1, (Use(number(2) as u16 & 7), true)),
        "faccessat2" if is_itself => (1, (Use(number(2) as u16 & 7), follows(3))),
        "chdir" | "chroot" => (0, (Use(EXECUTE), true)),
        "truncate" | "truncate64" => (0, (Use(WRITE), true)),
        "mkdir" | "mknod" => (0, (Make, false)),
        "mkdirat" | "mknodat" => (1, (Make, false)),
        "unlink" | "rmdir" => (0, (Remove, false)),
        "unlinkat" => (1, (Remove, false)),
        "chmod" | "chown" => (0, (Alter, true)),
        "fchmodat" => (1, (Alter, true)),
        "fchownat" => (1, (Alter, follows(4))),
        "execve" => (0, (Run, true)),
        "execveat" => (1, (Run, follows(4))),
        _ => return None,
    };
    Some(Request { register, intent, follows_link })
}

fn loader_of<Elf: FileHeader<Endian = Endianness>>(file: &ReadCache<File>) -> Option<Vec<u8>> {
    let header = Elf::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let mut segments = header.program_headers(endian, file).ok()?.iter();
    let named = segments.find(|it| it.p_type(endian) == elf::PT_INTERP)?;
    let is_sane = named.p_filesz(endian).into() <= libc::PATH_MAX as u64;
    is_sane.then(|| named.interpreter(endian, file).ok()?.map(Vec::from))?
}

/// The program that the kernel runs for this one, and what that is called.
fn interpreter_of(program: &Node) -> Option<(Vec<u8>, &'static str)> {
    use std::os::unix::fs::FileExt;
    // Another's lease on the file must not keep sysbeam waiting.
    let file =
        File::options().read(true).custom_flags(libc::O_NONBLOCK).open(program.own_path()).ok()?;
    let mut head = [0; SCRIPT_HEAD];
    file.read_at(&mut head, 0).ok()?;
    if let Some(line) = head.strip_prefix(b"#!") {
        let line = line.split(|byte| matches!(byte, b'\n' | 0)).next()?;
        let name = line.split(|byte| matches!(byte, b' ' | b'\t')).find(|it| !it.is_empty())?;
        return Some((name.to_vec(), "interpreter"));
    }
    let file = ReadCache::new(file);
    let loader = loader_of::<elf::FileHeader64<Endianness>>(&file)
        .or_else(|| loader_of::<elf::FileHeader32<Endianness>>(&file));
    Some((loader?, "ELF loader"))
}

fn missing_interpreter(view: &mut View, program: &Node) -> Option<Cause> {
    let (path, role) =
        (program.kind() == FileType::RegularFile).then(|| interpreter_of(program))??;
    let End::Missing { .. } = view.walk(None, &path, true)? else { return None };
    let text = match path.ends_with(b"\r") {
        true => format!("the #! line of {} ends in a carriage return", program.name()),
        false => format!("the {role} {} does not exist", String::from_utf8_lossy(&path)),
    };
    Some(Cause::probable(CAUSE_MISSING, text))
}

fn denial(view: &View, node: &Node, wanted: u16) -> Option<Cause> {
    let denied = node.denies(view.who, wanted)?;
    let run = if node.kind() == FileType::Directory { "search" } else { "execute" };
    let verbs = [(READ, "read"), (WRITE, "write to"), (EXECUTE, run)];
    let (_, verb) = verbs.iter().find(|(right, _)| denied & right != 0)?;
    let (what, uid) = (node.with_owner(view.has_our_root()), view.who.uid);
    Some(Cause::probable(CAUSE_PERMISSIONS, format!("{what}, which uid {uid} may not {verb}")))
}

fn mount_option(view: &mut View, node: &Node, flag: StatVfsMountFlags) -> Option<Cause> {
    let place = view.mounts.place_of(node, view.tid).filter(|_| node.is_mounted(flag))?;
    Some(match flag == StatVfsMountFlags::RDONLY {
        true => Cause::probable(CAUSE_READ_ONLY, format!("{place} is mounted read-only")),
        false => Cause::probable(CAUSE_PERMISSIONS, format!("{place} is mounted noexec")),
    })
}

/// Only an end that would give this very error is blamed: the files may have changed since.
fn blame(view: &mut View, end: End, intent: Intent, error: Errno) -> Option<Cause> {
    use {Errno::*, Intent::*};
    let missing = |text: String| Some(Cause::probable(CAUSE_MISSING, text));
    match (error, end, intent) {
        (ENOENT, End::Missing { path, is_last: false, .. }, _) => {
            missing(format!("{} does not exist", path.display()))
        }
        (ENOENT, End::Missing { path, is_linked: true, .. }, Use(_) | Alter | Run) => {
            missing(format!("a link to {}, which does not exist", path.display()))
        }
        (ENOENT, End::Found { node, .. }, Run) => missing_interpreter(view, &node),
        (ENOTDIR, End::NoFolder(node), _) => missing(format!("{} is not a folder", node.name())),
        (EACCES, End::Closed(folder), _) => denial(view, &folder, EXECUTE),
        (EACCES, End::Found { node, .. }, Use(rights) | UseOrMake(rights)) => {
            denial(view, &node, rights)
        }
        (EACCES, End::Found { node, .. }, Run) if node.kind() == FileType::RegularFile => {
            mount_option(view, &node, StatVfsMountFlags::NOEXEC)
                .or_else(|| denial(view, &node, EXECUTE))
        }
        (EACCES, End::Missing { parent, is_last: true, .. }, Make | UseOrMake(_))
        | (EACCES, End::Found { parent: Some(parent), .. }, Remove) => denial(view, &parent, WRITE),
        (EROFS, End::Missing { parent: node, is_last: true, .. }, _)
        | (EROFS, End::Found { parent: Some(node), .. }, Remove)
        | (EROFS, End::Found { node, .. }, _) => {
            mount_option(view, &node, StatVfsMountFlags::RDONLY)
        }
        _ => None,
    }
}

pub fn explain(
    call: &Invocation,
    error: Errno,
    who: &Standing,
    mounts: &mut Mounts,
) -> Option<Cause> {
    if !matches!(error, Errno::ENOENT | Errno::ENOTDIR | Errno::EACCES | Errno::EROFS) {
        return None;
    }
    let Request { register, intent, follows_link } = request_of(call, who)?;
    let (path, false) = call.at_entry.string(call.registers[register], libc::PATH_MAX as u64)?
    else {
        return None;
    };
    let mut view = View { who, tid: call.task.tid, mounts };
    let descriptor = call.registers[0] as i32;
    let from = if register == 0 || descriptor == libc::AT_FDCWD || path.starts_with(b"/") {
        None
    } else {
        let folder = call.at_entry.descriptor(descriptor).filter(|it| it.name.starts_with(b"/"))?;
        Some(view.open_folder(&folder.name, folder.inode)?)
    };
    let end = view.walk(from, path, follows_link || path.ends_with(b"/"))?;
    blame(&mut view, end, intent, error)
}
