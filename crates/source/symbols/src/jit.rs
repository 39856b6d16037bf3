//! `/tmp/perf-PID.map`, in which a JIT compiler names its code: `START SIZE name` on each line.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, OpenOptions};
use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nix::unistd::geteuid;

use crate::identity::open_regular;

/// A longer line is not a symbol, and must not fill memory.
const LONGEST_LINE: u64 = 64 << 10;

/// The paths of the maps that were not believed.
pub(crate) type Refused = Arc<Mutex<BTreeSet<PathBuf>>>;

pub(crate) struct PerfMap {
    path: PathBuf,
    /// The process's `/tmp`, through which `path` leads even after the process has gone.
    _directory: Option<File>,
    /// Anyone can write to `/tmp`, so only a file of this user, or of root, is believed.
    /// It is the process's user, or where that is not known, whoever runs sysbeam.
    owner: u32,
    refused: Option<Refused>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    reader: Option<BufReader<File>>,
    /// The last line, until its newline has been written.
    partial: Vec<u8>,
    /// Each function's end and name, by its start.
    functions: BTreeMap<u64, (u64, Arc<str>)>,
}

impl PerfMap {
    pub fn recorded(symfs: &Path, pid: u32, refused: Option<Refused>) -> Self {
        let (path, owner) = (symfs.join(format!("tmp/perf-{pid}.map")), geteuid().as_raw());
        Self { path, _directory: None, owner, refused, state: Mutex::default() }
    }

    pub fn live(pid: u32) -> Self {
        let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let last_number = |key| -> Option<u32> {
            let line = status.lines().find_map(|line| line.strip_prefix(key))?;
            line.split_whitespace().next_back()?.parse().ok()
        };
        let tid = crate::mapping::living_thread(pid);
        let directory = (OpenOptions::new().read(true))
            .custom_flags(libc::O_PATH | libc::O_DIRECTORY)
            .open(format!("/proc/{tid}/root/tmp"));
        let Ok(directory) = directory else { return Self::recorded("/".as_ref(), pid, None) };
        // The process names the file by the id that it has in its own PID namespace.
        let own_pid = last_number("NStgid:").unwrap_or(pid);
        let path = format!("/proc/self/fd/{}/perf-{own_pid}.map", directory.as_raw_fd()).into();
        let owner = last_number("Uid:").unwrap_or_else(|| geteuid().as_raw());
        Self { path, _directory: Some(directory), owner, refused: None, state: Mutex::default() }
    }

    /// The function at an address, and the offset in it. The file may have grown since last time.
    pub fn find(&self, address: u64) -> Option<(Arc<str>, u64)> {
        let mut state = self.state.lock().ok()?;
        if state.reader.is_none() {
            let file = open_regular(&self.path, libc::O_NOFOLLOW)?;
            let uid = file.metadata().ok()?.uid();
            if uid != 0 && uid != self.owner {
                self.refused.as_ref()?.lock().ok()?.insert(self.path.clone());
                return None;
            }
            state.reader = Some(BufReader::new(file));
        }
        state.catch_up();
        let (start, (end, name)) = state.functions.range(..=address).next_back()?;
        (address < *end).then(|| (name.clone(), address - start))
    }
}

impl State {
    fn catch_up(&mut self) {
        let Some(reader) = &mut self.reader else { return };
        loop {
            let room = LONGEST_LINE - self.partial.len() as u64;
            let read = reader.by_ref().take(room).read_until(b'\n', &mut self.partial);
            if read.is_err() || !self.partial.ends_with(b"\n") {
                return;
            }
            if let Some((start, end, name)) = parse(&String::from_utf8_lossy(&self.partial)) {
                // New code takes the place of old.
                while let Some((&old, _)) = self.functions.range(start..end).next() {
                    self.functions.remove(&old);
                }
                self.functions.insert(start, (end, name.into()));
            }
            self.partial.clear();
        }
    }
}

fn parse(line: &str) -> Option<(u64, u64, &str)> {
    let hex = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once(' ')?;
    let (size, name) = rest.trim_start().split_once(' ')?;
    let start = hex(start)?;
    Some((start, start.checked_add(hex(size).filter(|&size| size > 0)?)?, name.trim_start()))
}
