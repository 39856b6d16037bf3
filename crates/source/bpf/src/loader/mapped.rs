//! BPF maps in this process's memory: the rings and lanes, the status and the plan.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::io;
use std::mem::offset_of;
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use libbpf_rs::libbpf_sys::{BPF_RINGBUF_BUSY_BIT, BPF_RINGBUF_HDR_SZ};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};

use crate::layout::{Lane, Status};
use crate::ring::size::LaneLayout;
use sysbeam_host::spool::CHUNK_SIZE;

pub fn page_size() -> usize {
    nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)
        .ok()
        .flatten()
        .map_or(4096, |size| size as usize)
}

struct Mapping {
    start: NonNull<c_void>,
    length: usize,
}

// SAFETY: the memory is shared with the kernel anyway, and belongs to no thread.
unsafe impl Send for Mapping {}
// SAFETY: through a shared reference it is only accessed atomically, or where the kernel has finished with it.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn new(
        map: BorrowedFd,
        offset: usize,
        length: usize,
        protection: ProtFlags,
    ) -> io::Result<Mapping> {
        Mapping::with(MapFlags::MAP_SHARED, map, offset, length, protection)
    }

    fn with(
        sharing: MapFlags,
        map: BorrowedFd,
        offset: usize,
        length: usize,
        protection: ProtFlags,
    ) -> io::Result<Mapping> {
        let size = NonZeroUsize::new(length).ok_or(io::ErrorKind::InvalidInput)?;
        // SAFETY: the kernel chooses the place, so nothing is replaced.
        let start = unsafe { mmap(None, size, protection, sharing, map, offset as i64) }?;
        Ok(Mapping { start, length })
    }

    fn writable(map: BorrowedFd, length: usize) -> io::Result<Mapping> {
        Mapping::new(map, 0, length, ProtFlags::PROT_READ | ProtFlags::PROT_WRITE)
    }

    fn pointer(&self, offset: usize, length: usize) -> *mut u8 {
        assert!(offset + length <= self.length);
        self.start.as_ptr().cast::<u8>().wrapping_add(offset)
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: it is within the mapping, and callers pass offsets of aligned words.
        unsafe { AtomicU64::from_ptr(self.pointer(offset, 8).cast()) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: every reference into the mapping borrows from `self`.
        let _ = unsafe { munmap(self.start, self.length) };
    }
}

/// A file that never changes, such as the kernel's BTF.
pub struct MappedFile(Mapping);

impl MappedFile {
    pub fn new(file: &std::fs::File) -> io::Result<MappedFile> {
        let length = file.metadata()?.len() as usize;
        Mapping::with(MapFlags::MAP_PRIVATE, file.as_fd(), 0, length, ProtFlags::PROT_READ)
            .map(MappedFile)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the whole mapping is readable, and nothing writes to it.
        unsafe { std::slice::from_raw_parts(self.0.pointer(0, self.0.length), self.0.length) }
    }
}

/// Fills the start of an array map that no program is using yet.
pub fn fill_array(map: BorrowedFd, bytes: &[u8]) -> io::Result<()> {
    let mapping = Mapping::writable(map, bytes.len())?;
    // SAFETY: the mapping is as long as `bytes`, and nothing else refers to it.
    unsafe {
        std::ptr::copy_nonoverlapping(bytes.as_ptr(), mapping.pointer(0, bytes.len()), bytes.len())
    };
    Ok(())
}

/// The counters and switches that the programs share with user space.
pub struct SharedStatus(Mapping);

impl SharedStatus {
    pub fn new(map: BorrowedFd) -> io::Result<SharedStatus> {
        Mapping::writable(map, size_of::<Status>()).map(SharedStatus)
    }

    /// The word at this offset in `Status`.
    pub fn word(&self, offset: usize) -> &AtomicU64 {
        self.0.word(offset)
    }

    /// How many runs of this kind `Drops` has cost.
    pub fn dropped_runs(&self, what: u32) -> u64 {
        self.0.word(offset_of!(Status, dropped) + 8 * what as usize).load(Ordering::SeqCst)
    }

    pub fn set_running(&self, is_running: bool) {
        self.0.word(offset_of!(Status, running)).store(is_running.into(), Ordering::SeqCst);
    }

    pub fn send_calls(&self, is_wanted: bool) {
        self.0.word(offset_of!(Status, sends_calls)).store(is_wanted.into(), Ordering::SeqCst);
    }

    pub fn switch_off(&self) {
        self.0.word(offset_of!(Status, switched_off)).store(1, Ordering::SeqCst);
    }

    /// Types of event that have been sent as often as was asked.
    pub fn spent_events(&self) -> u64 {
        self.0.word(offset_of!(Status, spent_events)).load(Ordering::SeqCst)
    }

    /// Has the exit hook hold back the threads that `keeper` traces while a ring holds `bytes`.
    pub fn hold_back(&self, keeper: u32, bytes: u64) {
        self.0.word(offset_of!(Status, hold_at)).store(bytes, Ordering::SeqCst);
        self.0.word(offset_of!(Status, keeper)).store(keeper.into(), Ordering::SeqCst);
    }

    pub fn cold_references(&self) -> u64 {
        self.0.word(offset_of!(Status, cold_references)).load(Ordering::SeqCst)
    }

    pub fn generic_messages(&self) -> u64 {
        self.0.word(offset_of!(Status, generic_messages)).load(Ordering::SeqCst)
    }

    pub fn add_uncertain(&self, occasions: u64) {
        self.0.word(offset_of!(Status, uncertain)).fetch_add(occasions, Ordering::SeqCst);
    }

    pub fn add_lost(&self, events: u64) {
        self.0.word(offset_of!(Status, lost)).fetch_add(events, Ordering::SeqCst);
    }

    pub fn lost(&self) -> u64 {
        self.0.word(offset_of!(Status, lost)).load(Ordering::SeqCst)
    }

    pub fn uncounted(&self) -> u64 {
        self.0.word(offset_of!(Status, uncounted)).load(Ordering::SeqCst)
    }

    pub fn set_start(&self, start: u64, delay: u64) {
        self.0.word(offset_of!(Status, started)).store(start, Ordering::SeqCst);
        self.0
            .word(offset_of!(Status, delayed_until))
            .store(start.saturating_add(delay), Ordering::SeqCst);
    }

    pub fn uncertain(&self) -> u64 {
        self.0.word(offset_of!(Status, uncertain)).load(Ordering::SeqCst)
    }

    /// Marked tasks that have not exited.
    pub fn live_tasks(&self) -> &AtomicU64 {
        self.0.word(offset_of!(Status, live_tasks))
    }

    /// How many tasks the attach has marked since this was last asked.
    pub fn take_newly_marked(&self) -> u64 {
        self.0.word(offset_of!(Status, newly_marked)).swap(0, Ordering::SeqCst)
    }
}

/// The reading end of a ring buffer, or of a lane. Unlike libbpf's, it frees space once a batch,
/// not once a record, which keeps that cache line out of the traced program's way.
pub struct Ring {
    /// It has the tail.
    consumer: Arc<Mapping>,
    tail_offset: usize,
    /// It has the head and the data, and goes on past the data's end, so that no record wraps.
    producer: Arc<Mapping>,
    head_offset: usize,
    data_offset: usize,
    size: usize,
    /// Bytes before each record. They begin with its length, as the record itself does.
    frame_size: usize,
}

impl Ring {
    pub fn new(map: BorrowedFd, size: usize) -> io::Result<Ring> {
        let page = page_size();
        let length = page + size + size.min(CHUNK_SIZE);
        Ok(Ring {
            consumer: Mapping::writable(map, page)?.into(),
            tail_offset: 0,
            producer: Mapping::new(map, page, length, ProtFlags::PROT_READ)?.into(),
            head_offset: 0,
            data_offset: page,
            size,
            frame_size: BPF_RINGBUF_HDR_SZ as usize,
        })
    }

    pub fn lanes(map: BorrowedFd, layout: LaneLayout) -> io::Result<Vec<Ring>> {
        let all = Arc::new(Mapping::writable(map, layout.count as usize * layout.stride())?);
        let lane = |start| Ring {
            consumer: all.clone(),
            tail_offset: start + offset_of!(Lane, tail),
            producer: all.clone(),
            head_offset: start + offset_of!(Lane, head),
            data_offset: start + size_of::<Lane>(),
            size: layout.size as usize,
            frame_size: 0,
        };
        Ok((0..all.length).step_by(layout.stride()).map(lane).collect())
    }

    /// The position up to which records have been begun.
    pub fn head(&self) -> u64 {
        self.producer.word(self.head_offset).load(Ordering::Acquire)
    }

    /// The position up to which records have been read.
    pub fn tail(&self) -> u64 {
        self.consumer.word(self.tail_offset).load(Ordering::Relaxed)
    }

    /// The record at a position between the tail and the head, and the position after it.
    /// None while it is still being written. The programs discard none.
    #[inline]
    pub fn record_at(&self, position: u64) -> Option<(&[u8], u64)> {
        let at = self.data_offset + (position as usize & (self.size - 1));
        // SAFETY: a record's length is aligned, and is written atomically or before the head.
        let header = unsafe { AtomicU32::from_ptr(self.producer.pointer(at, 4).cast()) };
        let length = Some(header.load(Ordering::Acquire))
            .filter(|header| header & BPF_RINGBUF_BUSY_BIT == 0)? as usize;
        let start = self.producer.pointer(at + self.frame_size, length);
        // SAFETY: the record is committed, and is not written again before the tail has passed it.
        let record = unsafe { std::slice::from_raw_parts(start, length) };
        Some((record, position + (self.frame_size + length).next_multiple_of(8) as u64))
    }

    /// Gives the space before `tail` back to the programs.
    pub fn free_until(&mut self, tail: u64) {
        self.consumer.word(self.tail_offset).store(tail, Ordering::Release);
    }

    /// Appends the finished records before `head`.
    pub fn read_until(&mut self, head: u64, records: &mut Vec<u8>) {
        let mut tail = self.tail();
        while let Some((record, next)) = (tail < head).then(|| self.record_at(tail)).flatten() {
            records.extend_from_slice(record);
            tail = next;
        }
        self.free_until(tail);
    }
}

/// How often the kernel has not run a program because it was running on that CPU already.
pub fn skipped_runs(program: BorrowedFd) -> u64 {
    use std::os::fd::AsRawFd;
    let mut info = libbpf_rs::libbpf_sys::bpf_prog_info::default();
    let mut size = size_of_val(&info) as u32;
    // SAFETY: the kernel writes at most `size` bytes, and the null pointers in `info` ask for no arrays.
    unsafe {
        libbpf_rs::libbpf_sys::bpf_prog_get_info_by_fd(program.as_raw_fd(), &mut info, &mut size)
    };
    info.recursion_misses
}
