//! The names and mappings that the next file of `--switch-output` must begin with. `/proc` cannot
//! tell: a process whose samples still wait in the rings may be gone.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use sysbeam_perfdata::{Body, FileIdentity, Mmap, Origin, Task};

use crate::Output;

/// An [`Mmap`] that owns its path and build id.
struct Kept {
    mmap: Mmap<'static>,
    path: Vec<u8>,
    build_id: Option<Vec<u8>>,
}

impl Kept {
    /// Its part from `start` on, if it has any.
    fn beyond(&self, start: u64) -> Option<Rc<Kept>> {
        let cut = start - self.mmap.start;
        let size = self.mmap.size.checked_sub(cut).filter(|size| *size > 0)?;
        let mmap = Mmap { start, size, offset: self.mmap.offset.wrapping_add(cut), ..self.mmap };
        Some(Rc::new(Kept { mmap, path: self.path.clone(), build_id: self.build_id.clone() }))
    }
}

enum Change {
    Comm { pid: u32, tid: u32, name: Vec<u8>, exec: bool },
    Map(Kept),
    Fork(Task),
    Exit(Task),
}

#[derive(Default)]
pub(super) struct History {
    /// Each CPU's ring is read in turn, so changes wait here to be put in order.
    waiting: Vec<(u64, Change)>,
    /// By process and thread.
    names: BTreeMap<(u32, u32), Vec<u8>>,
    /// By process, then by address.
    mappings: BTreeMap<u32, BTreeMap<u64, Rc<Kept>>>,
}

impl History {
    pub fn note(&mut self, time: u64, body: &Body<'_>) {
        let change = match *body {
            Body::Comm { pid, tid, name, exec } => {
                Change::Comm { pid, tid, name: name.into(), exec }
            }
            Body::Mmap(Mmap { pid, tid, start, size, offset, executable, identity, path }) => {
                let (identity, build_id) = match identity {
                    FileIdentity::Inode { major, minor, inode, generation } => {
                        (FileIdentity::Inode { major, minor, inode, generation }, None)
                    }
                    FileIdentity::BuildId(id) => (FileIdentity::Unknown, Some(id.into())),
                    FileIdentity::Unknown => (FileIdentity::Unknown, None),
                };
                let mmap = Mmap { pid, tid, start, size, offset, executable, identity, path: &[] };
                Change::Map(Kept { mmap, path: path.into(), build_id })
            }
            Body::Fork(task) => Change::Fork(task),
            Body::Exit(task) => Change::Exit(task),
            _ => return,
        };
        self.waiting.push((time, change));
    }

    /// Applies the changes noted so far.
    pub fn settle(&mut self) {
        self.waiting.sort_by_key(|(time, _)| *time);
        for (_, change) in std::mem::take(&mut self.waiting) {
            match change {
                Change::Comm { pid, tid, name, exec } => {
                    self.names.insert((pid, tid), name);
                    self.mappings.get_mut(&pid).filter(|_| exec).map(BTreeMap::clear);
                }
                Change::Map(kept) => {
                    let Mmap { pid, start, size, .. } = kept.mmap;
                    let mappings = self.mappings.entry(pid).or_default();
                    // They are written by address, so those that begin inside would replace it.
                    let end = start.saturating_add(size);
                    while let Some((&inside, _)) = mappings.range(start..end).next() {
                        let rest = mappings.remove(&inside).and_then(|old| old.beyond(end));
                        rest.into_iter().for_each(|rest| _ = mappings.entry(end).or_insert(rest));
                    }
                    mappings.insert(start, Rc::new(kept));
                }
                Change::Fork(Task { pid, parent_pid, tid, parent_tid }) => {
                    if let Some(name) = self.names.get(&(parent_pid, parent_tid)).cloned() {
                        self.names.entry((pid, tid)).or_insert(name);
                    }
                    if let Some(mappings) =
                        self.mappings.get(&parent_pid).filter(|_| pid != parent_pid).cloned()
                    {
                        self.mappings.entry(pid).or_insert(mappings);
                    }
                }
                Change::Exit(Task { pid, tid, .. }) => {
                    self.names.remove(&(pid, tid));
                    if self.names.range((pid, 0)..=(pid, u32::MAX)).next().is_none() {
                        self.mappings.remove(&pid);
                    }
                }
            }
        }
    }

    /// Writes all that holds now, and shows each mapping to `each`.
    pub fn describe(&self, out: &mut Output, mut each: impl FnMut(&Mmap<'_>)) -> io::Result<()> {
        for (&(pid, tid), name) in &self.names {
            out.record(
                0,
                Origin { pid, tid, ..Origin::default() },
                &Body::Comm { pid, tid, name, exec: false },
            )?;
        }
        for (&pid, mappings) in &self.mappings {
            for kept in mappings.values() {
                let identity =
                    kept.build_id.as_deref().map_or(kept.mmap.identity, FileIdentity::BuildId);
                let mmap = Mmap { pid, tid: pid, identity, path: &kept.path, ..kept.mmap };
                each(&mmap);
                out.record(0, Origin { pid, tid: pid, ..Origin::default() }, &Body::Mmap(mmap))?;
            }
        }
        Ok(())
    }
}
