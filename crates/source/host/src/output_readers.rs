//! Finds the processes that pass the trace on to the screen. Tracing them would feed the
//! trace on itself: each line makes them call `read` and `write`, which makes more lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::sys::stat::{major, minor};

const PTY_SLAVE_MAJORS: std::ops::RangeInclusive<u64> = 136..=143;
const CONTROLLING_TERMINAL: (u64, u64) = (5, 0);

/// A channel that some process reads from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Output {
    Pipe {
        device: u64,
        inode: u64,
    },
    /// A pseudo-terminal, by its number in `/dev/pts`.
    Terminal(u64),
    /// A socket whose other end this process made.
    Peer(u32),
}

fn terminal(device: u64) -> Option<Output> {
    let first = *PTY_SLAVE_MAJORS.start();
    PTY_SLAVE_MAJORS
        .contains(&major(device))
        .then(|| Output::Terminal((major(device) - first) * 256 + minor(device)))
}

fn controlling_terminal(process: &Path) -> Option<Output> {
    let stat = String::from_utf8_lossy(&fs::read(process.join("stat")).ok()?).into_owned();
    terminal(stat.rsplit_once(") ")?.1.split(' ').nth(4)?.parse().ok()?)
}

/// The channel behind a link in `/proc/PID/fd`.
fn channel_at(link: &Path) -> Option<Output> {
    let file = fs::metadata(link).ok()?;
    match file.file_type() {
        kind if kind.is_fifo() => Some(Output::Pipe { device: file.dev(), inode: file.ino() }),
        kind if !kind.is_char_device() => None,
        _ if (major(file.rdev()), minor(file.rdev())) == CONTROLLING_TERMINAL => {
            controlling_terminal(link.parent()?.parent()?)
        }
        _ => terminal(file.rdev()),
    }
}

impl Output {
    /// The channel that a descriptor writes to. None for a file, which nothing has to read.
    pub fn of(descriptor: BorrowedFd) -> Option<Output> {
        let peer = getsockopt(&descriptor, PeerCredentials)
            .ok()
            .map(|peer| peer.pid())
            .filter(|&pid| pid > 0);
        let link = format!("/proc/self/fd/{}", descriptor.as_raw_fd());
        peer.map(|pid| Output::Peer(pid as u32)).or_else(|| channel_at(link.as_ref()))
    }
}

/// The channels that a process reads, and those to which it might pass on what it has read.
fn channels_of(pid: u32, follows_fifos: bool) -> (Vec<Output>, Vec<Output>) {
    let (mut reads, mut writes) = (vec![Output::Peer(pid)], Vec::new());
    for entry in fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
        let (link, number) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        let name = fs::read_link(&link).unwrap_or_default().to_string_lossy().into_owned();
        let info = |key: &str| {
            let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{number}")).ok()?;
            info.lines().find_map(|line| Some(line.strip_prefix(key)?.trim().to_owned()))
        };
        if name.ends_with("/ptmx") {
            reads.extend(
                info("tty-index:").and_then(|index| index.parse().ok()).map(Output::Terminal),
            );
        // Other files are not looked at if that can be helped: a dead file server would block it.
        } else if name.starts_with("pipe:") || name.starts_with("/dev/") || follows_fifos {
            let mode = || info("flags:").and_then(|flags| i32::from_str_radix(&flags, 8).ok());
            match channel_at(&link) {
                Some(pipe @ Output::Pipe { .. })
                    if mode().is_some_and(|mode| mode & libc::O_ACCMODE != libc::O_WRONLY) =>
                {
                    reads.push(pipe);
                }
                Some(pipe @ Output::Pipe { .. }) if number == "1" => writes.push(pipe),
                Some(terminal @ Output::Terminal(_)) => writes.push(terminal),
                _ => {}
            }
        }
    }
    (reads, writes)
}

/// The processes that read `output`, those that read their output in turn, and so on.
pub fn readers_of(output: Output, ours: &[u32]) -> BTreeSet<u32> {
    let pipe_device = std::io::pipe()
        .ok()
        .and_then(|(reader, _)| Some(nix::sys::stat::fstat(&reader).ok()?.st_dev));
    let is_named_fifo =
        matches!(output, Output::Pipe { device, .. } if Some(device) != pipe_device);
    let processes: BTreeMap<u32, _> = crate::procfs::processes()
        .filter(|pid| !ours.contains(pid))
        .map(|pid| (pid, channels_of(pid, is_named_fifo)))
        .collect();
    let mut readers = BTreeSet::new();
    let mut to_follow = vec![output];
    while let Some(channel) = to_follow.pop() {
        for (&pid, (reads, writes)) in &processes {
            if reads.contains(&channel) && readers.insert(pid) {
                to_follow.extend(writes);
            }
        }
    }
    readers
}
