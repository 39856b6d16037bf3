//! The ring into which the kernel writes an event's records.
#![allow(unsafe_code)]

use std::io;
use std::mem::offset_of;
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use nix::unistd::{SysconfVar, sysconf};

use crate::PerfEvent;
use crate::uapi::perf_event_mmap_page;

const HEADER: usize = 8;

/// One record, laid out as in a perf.data file.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a>(&'a [u8]);

impl<'a> Record<'a> {
    /// `PERF_RECORD_…`.
    pub fn kind(&self) -> u32 {
        u32::from_ne_bytes([self.0[0], self.0[1], self.0[2], self.0[3]])
    }

    /// `PERF_RECORD_MISC_…`.
    pub fn misc(&self) -> u16 {
        u16::from_ne_bytes([self.0[4], self.0[5]])
    }

    /// What follows the header.
    pub fn body(&self) -> &'a [u8] {
        &self.0[HEADER..]
    }

    /// All of it.
    pub fn bytes(&self) -> &'a [u8] {
        self.0
    }
}

/// An event with its ring. It polls as readable when the event's wake-up condition is met.
#[derive(Debug)]
pub struct Ring {
    event: PerfEvent,
    base: NonNull<u8>,
    page: usize,
    size: usize,
    /// Holds a record that wraps around the ring's end.
    joined: Vec<u8>,
}

// SAFETY: the mapping belongs to this value alone, and to no thread in particular.
unsafe impl Send for Ring {}

impl Ring {
    /// Maps a ring of at least `bytes`, rounded up to a power of two of pages.
    pub fn new(event: PerfEvent, bytes: usize) -> io::Result<Self> {
        let page = sysconf(SysconfVar::PAGE_SIZE)?.ok_or(io::ErrorKind::Unsupported)? as usize;
        let size =
            bytes.max(page).checked_next_power_of_two().ok_or(io::ErrorKind::InvalidInput)?;
        let length = NonZeroUsize::new(page + size).ok_or(io::ErrorKind::InvalidInput)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs no other memory.
        let base = unsafe { mmap(None, length, access, MapFlags::MAP_SHARED, &event, 0) }?.cast();
        Ok(Self { event, base, page, size, joined: Vec::new() })
    }

    /// Visits the records written so far, oldest first, and gives their room back.
    pub fn drain(&mut self, mut visit: impl FnMut(Record<'_>)) {
        // SAFETY: both are aligned words of the control page, which the kernel uses atomically.
        let [head, tail] = [
            offset_of!(perf_event_mmap_page, data_head),
            offset_of!(perf_event_mmap_page, data_tail),
        ]
        .map(|offset| unsafe { AtomicU64::from_ptr(self.base.add(offset).cast().as_ptr()) });
        let (base, page, size) = (self.base, self.page, self.size);
        let piece = |start: usize, length: usize| {
            assert!(start + length <= size);
            // SAFETY: the range is inside the ring, and between tail and head, where the kernel
            // does not write.
            unsafe { std::slice::from_raw_parts(base.add(page + start).as_ptr(), length) }
        };
        let end = head.load(Ordering::Acquire);
        let mut position = tail.load(Ordering::Relaxed);
        while position < end {
            // Records are multiples of 8 bytes, so a header never wraps.
            let start = position as usize & (size - 1);
            let header = piece(start, HEADER);
            let length = usize::from(u16::from_ne_bytes([header[6], header[7]]));
            if length < HEADER || length as u64 > end - position {
                break;
            }
            if start + length <= size {
                visit(Record(piece(start, length)));
            } else {
                self.joined.clear();
                self.joined.extend_from_slice(piece(start, size - start));
                self.joined.extend_from_slice(piece(0, start + length - size));
                visit(Record(&self.joined));
            }
            position += length as u64;
            tail.store(position, Ordering::Release);
        }
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.event.as_fd()
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no record outlives `drain`.
        let _ = unsafe { munmap(self.base.cast(), self.page + self.size) };
    }
}
