//! Tunes the C library's allocator.

#![allow(unsafe_code)]

/// glibc grows a thread's heap a page at a time, each with an `mprotect` that stalls the other
/// threads. Parsing the descriptions would take 600 of those.
pub fn grow_heaps_in_large_steps() {
    #[cfg(target_env = "gnu")]
    // The first setting stops glibc from raising the second by itself, as it would for our buffers.
    for (setting, bytes) in [(libc::M_TOP_PAD, 3 << 20), (libc::M_MMAP_THRESHOLD, 1 << 20)] {
        // SAFETY: it takes no pointer.
        unsafe { libc::mallopt(setting, bytes) };
    }
}
