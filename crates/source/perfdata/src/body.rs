//! The contents of the kernel's records.

use crate::wire::{Wire, put_padded, until_nul};
use crate::{Callchain, Kind, Mode, Record, Sample};

// Bits of a record's `misc`; their meaning depends on its kind.
const MMAP_DATA: u16 = 1 << 13;
const COMM_EXEC: u16 = 1 << 13;
const MMAP_BUILD_ID: u16 = 1 << 14;
const LOST_SAMPLES_FILTERED: u16 = 1 << 15;

const PROT_READ: u32 = 1;
const PROT_EXEC: u32 = 4;
const MAP_PRIVATE: u32 = 2;
const KSYMBOL_BPF: u16 = 1;
const KSYMBOL_UNREGISTER: u16 = 1;
const BPF_LOAD: u16 = 1;
const BPF_UNLOAD: u16 = 2;
const MAX_PATH: usize = 8192;

/// The contents of a record.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Body<'a> {
    Sample(Sample<'a>),
    /// The user's frames of the thread's samples that have this [`Sample::cookie`].
    DeferredCallchain {
        cookie: u64,
        callchain: Callchain<'a>,
    },
    Mmap(Mmap<'a>),
    /// A thread has a new name, perhaps by an exec.
    Comm {
        pid: u32,
        tid: u32,
        name: &'a [u8],
        exec: bool,
    },
    Fork(Task),
    Exit(Task),
    /// Records that found no room.
    Lost(u64),
    /// Samples that the hardware dropped, or perf's closing total of [`Body::Lost`].
    LostSamples(u64),
    KernelSymbol(KernelSymbol<'a>),
    /// A BPF program came or went.
    Bpf {
        id: u32,
        tag: [u8; 8],
        loaded: bool,
    },
    /// Any other kind, or a sample of no known event.
    Other,
}

/// A mapping; of the kernel's, if `pid` is `u32::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mmap<'a> {
    pub pid: u32,
    pub tid: u32,
    pub start: u64,
    pub size: u64,
    pub offset: u64,
    pub executable: bool,
    pub identity: FileIdentity<'a>,
    pub path: &'a [u8],
}

/// What tells a mapped file from another at the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileIdentity<'a> {
    Unknown,
    Inode { major: u32, minor: u32, inode: u64, generation: u64 },
    BuildId(&'a [u8]),
}

/// A thread that begins or ends, and its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub pid: u32,
    pub parent_pid: u32,
    pub tid: u32,
    pub parent_tid: u32,
}

/// Code that the kernel made or removed at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelSymbol<'a> {
    pub address: u64,
    pub size: u32,
    pub removed: bool,
    pub name: &'a [u8],
}

impl<'a> Body<'a> {
    #[inline]
    pub(crate) fn parse(record: &Record<'a>) -> Option<Body<'a>> {
        if record.kind != Kind::SAMPLE {
            return Body::parse_other(record);
        }
        let Some(event) = record.event() else { return Some(Body::Other) };
        let sample = Sample::parse(record.cursor(), &record.metadata.events()[event].attr)?;
        Some(Body::Sample(Sample { event, mode: Mode::of(record.misc), ..sample }))
    }

    fn parse_other(record: &Record<'a>) -> Option<Body<'a>> {
        let mut cursor = record.cursor();
        Some(match record.kind {
            Kind::MMAP | Kind::MMAP2 => {
                let ((pid, tid), (start, size), offset) =
                    (cursor.get()?, cursor.get()?, cursor.u64()?);
                let mut identity = FileIdentity::Unknown;
                if record.kind == Kind::MMAP2 {
                    identity = if record.misc & MMAP_BUILD_ID != 0 {
                        let field = cursor.bytes(24)?;
                        FileIdentity::BuildId(&field[4..][..field[0].min(20).into()])
                    } else {
                        let ((major, minor), (inode, generation)) = cursor.get()?;
                        FileIdentity::Inode { major, minor, inode, generation }
                    };
                    let _protection_and_flags = cursor.u64()?;
                }
                let (executable, path) = (record.misc & MMAP_DATA == 0, until_nul(cursor.rest));
                Body::Mmap(Mmap { pid, tid, start, size, offset, executable, identity, path })
            }
            Kind::COMM => {
                let (pid, tid) = cursor.get()?;
                Body::Comm {
                    pid,
                    tid,
                    name: until_nul(cursor.rest),
                    exec: record.misc & COMM_EXEC != 0,
                }
            }
            Kind::FORK | Kind::EXIT => {
                let ((pid, parent_pid), (tid, parent_tid)) = cursor.get()?;
                let task = Task { pid, parent_pid, tid, parent_tid };
                if record.kind == Kind::FORK { Body::Fork(task) } else { Body::Exit(task) }
            }
            Kind::CALLCHAIN_DEFERRED => Body::DeferredCallchain {
                cookie: cursor.u64()?,
                callchain: Callchain::parse(&mut cursor)?,
            },
            Kind::LOST => Body::Lost(cursor.get::<(u64, u64)>()?.1),
            Kind::LOST_SAMPLES if record.misc & LOST_SAMPLES_FILTERED == 0 => {
                Body::LostSamples(cursor.u64()?)
            }
            Kind::KSYMBOL => {
                let ((address, size), (_, flags)): (_, (u16, u16)) = cursor.get()?;
                let (removed, name) = (flags & KSYMBOL_UNREGISTER != 0, until_nul(cursor.rest));
                Body::KernelSymbol(KernelSymbol { address, size, removed, name })
            }
            Kind::BPF_EVENT => {
                let (action, _flags, id) = (cursor.u16()?, cursor.u16()?, cursor.u32()?);
                Body::Bpf { id, tag: *cursor.rest.first_chunk()?, loaded: action == BPF_LOAD }
            }
            _ => Body::Other,
        })
    }

    /// Appends the fields of a record that is not a sample, and gives its kind and `misc`.
    pub(crate) fn put(&self, id: u64, time: u64, out: &mut Vec<u8>) -> Option<(Kind, u16)> {
        Some(match *self {
            Body::Mmap(mmap) => mmap.put(out),
            Body::Comm { pid, tid, name, exec } => {
                (pid, tid).put(out);
                put_name(name, out);
                (Kind::COMM, if exec { COMM_EXEC } else { 0 })
            }
            Body::Fork(task) | Body::Exit(task) => {
                (((task.pid, task.parent_pid), (task.tid, task.parent_tid)), time).put(out);
                (if matches!(self, Body::Fork(_)) { Kind::FORK } else { Kind::EXIT }, 0)
            }
            Body::Lost(count) => {
                (id, count).put(out);
                (Kind::LOST, 0)
            }
            Body::LostSamples(count) => {
                count.put(out);
                (Kind::LOST_SAMPLES, 0)
            }
            Body::KernelSymbol(symbol) => {
                let flags = if symbol.removed { KSYMBOL_UNREGISTER } else { 0 };
                ((symbol.address, symbol.size), (KSYMBOL_BPF, flags)).put(out);
                put_name(symbol.name, out);
                (Kind::KSYMBOL, 0)
            }
            Body::Bpf { id, tag, loaded } => {
                ((if loaded { BPF_LOAD } else { BPF_UNLOAD }, 0u16), id).put(out);
                out.extend(tag);
                (Kind::BPF_EVENT, 0)
            }
            Body::Sample(_) | Body::DeferredCallchain { .. } | Body::Other => return None,
        })
    }
}

impl Mmap<'_> {
    fn put(&self, out: &mut Vec<u8>) -> (Kind, u16) {
        (((self.pid, self.tid), (self.start, self.size)), self.offset).put(out);
        let mode = if self.pid == u32::MAX { Mode::Kernel } else { Mode::User };
        let mut misc = mode as u16 | if self.executable { 0 } else { MMAP_DATA };
        match self.identity {
            FileIdentity::Unknown => {
                put_name(self.path, out);
                return (Kind::MMAP, misc);
            }
            FileIdentity::Inode { major, minor, inode, generation } => {
                ((major, minor), (inode, generation)).put(out);
            }
            FileIdentity::BuildId(id) => {
                misc |= MMAP_BUILD_ID;
                (id.len().min(20) as u32).put(out);
                out.extend(id.iter().chain(&[0; 20]).take(20));
            }
        }
        (PROT_READ | if self.executable { PROT_EXEC } else { 0 }, MAP_PRIVATE).put(out);
        put_name(self.path, out);
        (Kind::MMAP2, misc)
    }
}

fn put_name(name: &[u8], out: &mut Vec<u8>) {
    put_padded(&name[..name.len().min(MAX_PATH)], out);
}
