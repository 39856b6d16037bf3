//! Reads from their files the arguments that were never paged in. `cold.h` says where they are.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};

use sysbeam_stream::layout::*;
use sysbeam_stream::{Payloads, RecordBuilder, Records};
use zerocopy::FromBytes;

use crate::layout::{ColdMemory, PAYLOAD_COLD};

/// So that a record stays as small as those from the kernel.
const MOST_BYTES: u64 = 4096;

/// Turns references to files into memory.
#[derive(Default)]
pub struct ColdReader {
    /// References that have been seen.
    seen: u64,
    /// The last file, by its name's payload and its time.
    open: Option<(Vec<u8>, u64, Option<File>)>,
    rewritten: Vec<u8>,
}

/// The file that a `file_name` stands for, if it is still there as it was.
fn open(process: u32, name: &[u8], modified: u64) -> Option<File> {
    let (name, components) =
        FileName::read_from_prefix(name).ok().filter(|(name, _)| name.flags == 0)?;
    let path = components.rsplit(|&byte| byte == 0).collect::<Vec<_>>().join(&b'/');
    [format!("/proc/{process}/root"), String::new()].into_iter().find_map(|root| {
        // Whatever is at that path now is not opened before it is known to be the same file.
        let place = File::options()
            .read(true)
            .custom_flags(libc::O_PATH)
            .open(OsStr::from_bytes(&[root.as_bytes(), &path].concat()))
            .ok()?;
        let found = place.metadata().ok()?;
        let is_same =
            found.is_file() && found.ino() == name.inode && found.mtime() as u64 == modified;
        is_same.then(|| File::open(format!("/proc/self/fd/{}", place.as_raw_fd())).ok())?
    })
}

impl ColdReader {
    fn read(&mut self, process: u32, cold: &ColdMemory, name: &[u8]) -> Option<Vec<u8>> {
        if !matches!(&self.open, Some((known, modified, _)) if known == name && *modified == cold.modified)
        {
            self.open = Some((name.to_vec(), cold.modified, open(process, name, cold.modified)));
        }
        let mut bytes = vec![0; cold.length.min(MOST_BYTES) as usize];
        let length = self.open.as_ref()?.2.as_ref()?.read_at(&mut bytes, cold.offset).ok()?;
        let nul = bytes.iter().position(|&byte| byte == 0 && cold.is_string != 0);
        bytes.truncate(nul.map_or(length, |at| length.min(at + 1)));
        Some(bytes)
    }

    fn rewrite(&mut self, record: &[u8], fixed_size: usize, out: &mut Vec<u8>) -> Option<()> {
        let (fixed, payloads) = record.split_at_checked(fixed_size)?;
        let process = Header::read_from_prefix(fixed).ok()?.0.pid;
        let mut builder = RecordBuilder::new(out, fixed);
        let mut payloads = Payloads(payloads);
        while let Some((head, body)) = payloads.next() {
            let Some(cold) =
                ColdMemory::read_from_bytes(body).ok().filter(|_| head.kind == PAYLOAD_COLD)
            else {
                builder.payload(head.kind, head.flags, head.key, body);
                continue;
            };
            self.seen += 1;
            if let Some(bytes) =
                payloads.next().and_then(|(_, name)| self.read(process, &cold, name))
            {
                builder.payload(PAYLOAD_MEMORY, PAYLOAD_OF_ENTRY, cold.address, &bytes);
            }
        }
        Some(())
    }

    /// Completes a batch, if the kernel has made `references` and not all have been seen.
    pub fn complete(&mut self, batch: &mut Vec<u8>, references: u64) {
        if self.seen >= references {
            return;
        }
        let mut out = std::mem::take(&mut self.rewritten);
        out.clear();
        for record in Records(batch).flatten() {
            let fixed_size =
                match Header::read_from_prefix(record).map_or(0, |(header, _)| header.kind) {
                    RECORD_EXIT => size_of::<ExitRecord>(),
                    RECORD_FRAGMENT => size_of::<FragmentRecord>(),
                    _ => record.len(),
                };
            if fixed_size == record.len() || self.rewrite(record, fixed_size, &mut out).is_none() {
                out.extend_from_slice(record);
            }
        }
        self.rewritten = std::mem::replace(batch, out);
    }
}
