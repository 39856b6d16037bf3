//! The records that tell how address spaces change.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use sysbeam_symbols::{Identity, Mapping};

use crate::{Attr, Record, uapi};

/// What happened to a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Map(Mapping),
    /// The thread is new. It begins a new process unless `parent` is its own.
    Fork {
        parent: u32,
    },
    Exec,
    /// The thread has ended.
    Exit,
    /// Records were dropped before this one, of any process.
    Lost,
}

/// A [`Change`], with its time and thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SideBand {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub change: Change,
}

impl SideBand {
    /// A disabled, inherited event that reports mappings of code, and of data if asked.
    pub fn attr(data: bool) -> Attr {
        let mut attr = Attr { type_: uapi::PERF_TYPE_SOFTWARE, ..Attr::default() };
        attr.config = uapi::PERF_COUNT_SW_DUMMY.into();
        attr.sample_type = uapi::PERF_SAMPLE_TIME.into();
        attr.read_format = uapi::PERF_FORMAT_LOST.into();
        attr.set_sample_id_all(1);
        attr.set_disabled(1);
        attr.set_inherit(1);
        attr.set_exclude_kernel(1);
        attr.set_mmap(1);
        attr.set_mmap2(1);
        attr.set_mmap_data(data.into());
        attr.set_comm(1);
        attr.set_comm_exec(1);
        attr.set_task(1);
        attr
    }

    /// Reads a record of an event made from [`Self::attr`]. Other kinds give `None`.
    pub fn parse(record: Record<'_>) -> Option<Self> {
        let (body, time) = record.body().split_last_chunk()?;
        let word = |at: usize| Some(u32::from_ne_bytes(*body.get(at..)?.first_chunk()?));
        let long = |at: usize| Some(u64::from_ne_bytes(*body.get(at..)?.first_chunk()?));
        let has = |flag| u32::from(record.misc()) & flag != 0;
        let (pid, tid, change) = match record.kind() {
            uapi::PERF_RECORD_MMAP2 => {
                // `attr` does not ask for build ids, so this is always the inode.
                let (major, minor, inode, generation) =
                    (word(32)?, word(36)?, long(40)?, long(48)?);
                let path = body.get(64..)?.split(|&byte| byte == 0).next()?;
                let mapping = Mapping {
                    start: long(8)?,
                    end: long(8)?.saturating_add(long(16)?),
                    offset: long(24)?,
                    executable: word(56)? & libc::PROT_EXEC as u32 != 0,
                    path: OsStr::from_bytes(path).into(),
                    identity: Identity::Inode { major, minor, inode, generation },
                };
                (word(0)?, word(4)?, Change::Map(mapping))
            }
            uapi::PERF_RECORD_COMM if has(uapi::PERF_RECORD_MISC_COMM_EXEC) => {
                (word(0)?, word(4)?, Change::Exec)
            }
            uapi::PERF_RECORD_FORK => (word(0)?, word(8)?, Change::Fork { parent: word(4)? }),
            uapi::PERF_RECORD_EXIT => (word(0)?, word(8)?, Change::Exit),
            uapi::PERF_RECORD_LOST => (0, 0, Change::Lost),
            _ => return None,
        };
        Some(Self { time: u64::from_ne_bytes(*time), pid, tid, change })
    }
}
