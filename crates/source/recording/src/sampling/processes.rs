//! The sampled processes: their names, their mappings and the build ids of their files.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use sysbeam_host::procfs::threads_of;
use sysbeam_perfdata::features::BuildId;
use sysbeam_perfdata::{Body, FileIdentity, Mmap, Mode, Origin};
use sysbeam_symbols::{Identity, Mapping, build_id_of};

use super::history::History;
use crate::Output;

pub(super) struct Processes {
    history: Option<History>,
    has_data: bool,
    /// By path.
    build_ids: BTreeMap<Vec<u8>, Vec<u8>>,
    /// The build ids that have just been looked for, by device and inode.
    by_file: FxHashMap<(u32, u32, u64), Option<Vec<u8>>>,
}

/// The build id of the file that a process sees at `path`, if it is still that inode.
fn build_id(pid: u32, path: &[u8], inode: u64) -> Option<Vec<u8>> {
    let places = [format!("/proc/{pid}/root"), String::new()];
    let places =
        places.map(|root| PathBuf::from(OsStr::from_bytes(&[root.as_bytes(), path].concat())));
    build_id_of(places.iter().find(|place| place.metadata().is_ok_and(|file| file.ino() == inode))?)
}

fn note_build_id(mmap: &Mmap<'_>, known: &mut BTreeMap<Vec<u8>, Vec<u8>>) {
    let id = match mmap.identity {
        _ if known.contains_key(mmap.path) => None,
        FileIdentity::BuildId(id) => Some(id.to_vec()),
        FileIdentity::Inode { inode: inode @ 1.., .. } => build_id(mmap.pid, mmap.path, inode),
        _ => None,
    };
    known.extend(id.map(|id| (mmap.path.to_vec(), id)));
}

impl Processes {
    pub fn new(keeps_history: bool, has_data: bool) -> Processes {
        let (build_ids, by_file) = Default::default();
        Processes { history: keeps_history.then(History::default), has_data, build_ids, by_file }
    }

    pub fn follow(&mut self, time: u64, body: &Body<'_>) {
        self.history.iter_mut().for_each(|history| history.note(time, body));
        if let Body::Mmap(mmap) = body {
            note_build_id(mmap, &mut self.build_ids);
        }
    }

    /// Once all rings have been read.
    pub fn settle(&mut self) {
        self.history.iter_mut().for_each(History::settle);
    }

    /// Begins a later file with what the earlier ones said.
    pub fn repeat(&mut self, out: &mut Output) -> io::Result<()> {
        self.settle();
        let build_ids = &mut self.build_ids;
        self.history
            .iter()
            .try_for_each(|it| it.describe(out, |mmap| note_build_id(mmap, build_ids)))
    }

    pub fn take_build_ids(&mut self) -> impl Iterator<Item = BuildId> + use<> {
        std::mem::take(&mut self.build_ids).into_iter().map(|(path, id)| BuildId {
            mode: Mode::User,
            id,
            path,
        })
    }

    /// Writes a record of sysbeam's own making.
    pub fn write(
        &mut self,
        time: u64,
        pid: u32,
        body: &Body<'_>,
        out: &mut Output,
    ) -> io::Result<()> {
        self.follow(time, body);
        out.record(0, Origin { pid, tid: pid, time, ..Origin::default() }, body)
    }

    /// Writes the records that the kernel would have, had the processes begun just now.
    pub fn describe(&mut self, pids: &[u32], out: &mut Output) -> io::Result<()> {
        for &pid in pids {
            for tid in threads_of(pid) {
                if let Ok(name) = std::fs::read(format!("/proc/{pid}/task/{tid}/comm")) {
                    let name = name.strip_suffix(b"\n").unwrap_or(&name);
                    self.write(0, pid, &Body::Comm { pid, tid, name, exec: false }, out)?;
                }
            }
            self.write_mappings(0, pid, &Mapping::of_process(pid).unwrap_or_default(), out)?;
        }
        self.forget_files();
        Ok(())
    }

    /// After a round of [`Self::write_mappings`], since inodes are reused.
    pub fn forget_files(&mut self) {
        self.by_file.clear();
    }

    /// Writes those that are code, and with `has_data` the other parts of files.
    pub fn write_mappings(
        &mut self,
        time: u64,
        pid: u32,
        mappings: &[Mapping],
        out: &mut Output,
    ) -> io::Result<()> {
        let has_data = self.has_data;
        for mapping in mappings.iter().filter(|it| it.executable || has_data && it.has_file()) {
            let Identity::Inode { major, minor, inode, generation } = mapping.identity else {
                continue;
            };
            let path = mapping.path.as_os_str().as_bytes();
            let id = self.by_file.entry((major, minor, inode));
            let id = id.or_insert_with(|| build_id(pid, path, inode)).clone();
            let identity = id.as_deref().map_or(
                FileIdentity::Inode { major, minor, inode, generation },
                FileIdentity::BuildId,
            );
            let (start, size, offset) =
                (mapping.start, mapping.end - mapping.start, mapping.offset);
            let mmap = Mmap {
                pid,
                tid: pid,
                start,
                size,
                offset,
                executable: mapping.executable,
                identity,
                path,
            };
            self.write(time, pid, &Body::Mmap(mmap), out)?;
        }
        Ok(())
    }
}
