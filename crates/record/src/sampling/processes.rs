//! The sampled processes: their names, their mappings and the build ids of their files.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use sysbeam_capture::procfs::threads_of;
use sysbeam_perfdata::features::BuildId;
use sysbeam_perfdata::{Body, FileIdentity, Mmap, Mode, Origin};
use sysbeam_symbols::{Identity, Mapping, build_id_of};

use super::history::History;
use crate::Output;

pub(super) struct Processes {
    history: Option<History>,
    /// By path.
    build_ids: BTreeMap<Vec<u8>, Vec<u8>>,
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
    pub fn new(keeps_history: bool) -> Processes {
        Processes { history: keeps_history.then(History::default), build_ids: BTreeMap::new() }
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

    /// Writes the records that the kernel would have, had the processes begun just now.
    pub fn describe(&mut self, pids: &[u32], out: &mut Output) -> io::Result<()> {
        let mut by_file = FxHashMap::default();
        for &pid in pids {
            let mut write = |body: Body<'_>| {
                self.follow(0, &body);
                out.record(0, Origin { pid, tid: pid, ..Origin::default() }, &body)
            };
            for tid in threads_of(pid) {
                if let Ok(name) = std::fs::read(format!("/proc/{pid}/task/{tid}/comm")) {
                    write(Body::Comm {
                        pid,
                        tid,
                        name: name.strip_suffix(b"\n").unwrap_or(&name),
                        exec: false,
                    })?;
                }
            }
            for mapping in
                Mapping::of_process(pid).unwrap_or_default().iter().filter(|it| it.executable)
            {
                let Identity::Inode { major, minor, inode, generation } = mapping.identity else {
                    continue;
                };
                let path = mapping.path.as_os_str().as_bytes();
                let id = by_file
                    .entry((major, minor, inode))
                    .or_insert_with(|| build_id(pid, path, inode));
                let identity = id.as_deref().map_or(
                    FileIdentity::Inode { major, minor, inode, generation },
                    FileIdentity::BuildId,
                );
                let (start, size, offset) =
                    (mapping.start, mapping.end - mapping.start, mapping.offset);
                write(Body::Mmap(Mmap {
                    pid,
                    tid: pid,
                    start,
                    size,
                    offset,
                    executable: true,
                    identity,
                    path,
                }))?;
            }
        }
        Ok(())
    }
}
