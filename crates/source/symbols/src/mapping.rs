//! What the kernel says of a range of addresses.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// What tells the mapped file from another at the same path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Identity {
    /// Nothing: whatever is at the path is believed.
    #[default]
    Unknown,
    /// The ELF build id.
    BuildId(Vec<u8>),
    /// The device and inode. A `generation` of 0 is unknown.
    Inode { major: u32, minor: u32, inode: u64, generation: u64 },
}

/// One `mmap`, as a perf record or a line of `/proc/PID/maps` has it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    /// One past the last address.
    pub end: u64,
    /// The offset in the file of `start`.
    pub offset: u64,
    pub executable: bool,
    /// The path as the process sees it, or a name such as `//anon` or `[stack]`.
    pub path: PathBuf,
    pub identity: Identity,
}

/// A thread by which `/proc` shows the process's memory and files. The first may have exited.
pub fn living_thread(pid: u32) -> u32 {
    let is_alive = |tid: &u32| std::fs::read_link(format!("/proc/{tid}/exe")).is_ok();
    let others = || {
        let threads = std::fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
        threads.filter_map(|it| it.file_name().to_str()?.parse().ok()).find(is_alive)
    };
    Some(pid).filter(is_alive).or_else(others).unwrap_or(pid)
}

impl Mapping {
    /// The present mappings of a running process.
    pub fn of_process(pid: u32) -> io::Result<Vec<Self>> {
        Self::of_process_within(pid, None).map(|(mappings, _)| mappings)
    }

    /// Those that can be read in so much time, from the lowest up, and whether they are all.
    pub fn of_process_within(pid: u32, limit: Option<Duration>) -> io::Result<(Vec<Self>, bool)> {
        let (started, mut mappings) = (Instant::now(), Vec::new());
        let tid = living_thread(pid);
        for line in BufReader::new(File::open(format!("/proc/{tid}/maps"))?).split(b'\n') {
            if limit.is_some_and(|limit| started.elapsed() >= limit) {
                return Ok((mappings, false));
            }
            mappings.extend(Self::parse(&line?));
        }
        Ok((mappings, true))
    }

    /// From a line of `/proc/PID/maps`.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let mut columns = line.splitn(6, |&byte| byte == b' ');
        let mut column = || str::from_utf8(columns.next()?).ok();
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = column()?.split_once('-')?;
        let executable = column()?.contains('x');
        let offset = hex(column()?)?;
        let (major, minor) = column()?.split_once(':')?;
        let identity = Identity::Inode {
            major: hex(major)? as u32,
            minor: hex(minor)? as u32,
            inode: column()?.parse().ok()?,
            generation: 0,
        };
        let path = match columns.next().unwrap_or_default().trim_ascii_start() {
            b"" => b"//anon",
            path => path,
        };
        let path = OsStr::from_bytes(path).into();
        Some(Self { start: hex(start)?, end: hex(end)?, offset, executable, path, identity })
    }

    /// Whether a file is behind the mapping, and not mere memory.
    pub fn has_file(&self) -> bool {
        let path = self.path.as_os_str().as_bytes();
        let memory: [&[u8]; 4] = [b"//", b"/dev/zero", b"/anon_hugepage", b"/SYSV"];
        path.starts_with(b"/") && !memory.iter().any(|name| path.starts_with(name))
    }

    /// Whether a JIT compiler may have put code here.
    pub(crate) fn may_be_jit(&self) -> bool {
        let is_memfd = self.path.as_os_str().as_bytes().starts_with(b"/memfd:");
        self.executable && !self.is_vdso() && (is_memfd || !self.has_file())
    }

    pub(crate) fn is_vdso(&self) -> bool {
        self.path.as_os_str() == "[vdso]"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_lines_of_proc_maps() {
        let file = Mapping::parse(b"1000-3000 r-xp 00002000 fe:01 77     /opt/my app").unwrap();
        assert_eq!((file.start, file.end, file.offset), (0x1000, 0x3000, 0x2000));
        assert_eq!(file.path, PathBuf::from("/opt/my app"));
        assert_eq!(
            file.identity,
            Identity::Inode { major: 254, minor: 1, inode: 77, generation: 0 }
        );
        assert!(file.executable && file.has_file());
        let memory = Mapping::parse(b"1000-3000 rwxp 00000000 00:00 0 ").unwrap();
        assert!(memory.may_be_jit() && !memory.has_file());
        assert_eq!(Mapping::parse(b""), None);
    }
}
