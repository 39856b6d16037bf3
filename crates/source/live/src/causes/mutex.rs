//! Finds the thread that owns the mutex behind a futex.

use std::io::IoSliceMut;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use sysbeam_decode::Invocation;
use sysbeam_host::procfs::{status_field, threads_of};
use zerocopy::IntoBytes;

const TID_MASK: u32 = 0x3fff_ffff;
const HAS_WAITERS: u32 = 1 << 31;
/// In the word of a plain mutex: locked, and others wait.
const CONTENDED: u32 = 2;

/// The owner in the start of a `pthread_mutex_t` of glibc, if all its fields look like one's.
fn glibc_owner(words: [u32; 5], word_size: u8, awaited: u32) -> Option<u32> {
    const TYPE: u32 = 3;
    const RECURSIVE: u32 = 1;
    const ROBUST: u32 = 16;
    const SHARED_OR_ELIDED: u32 = 128 | 256 | 512;
    let [lock, count, owner, fourth, fifth] = words;
    let (users, kind) = if word_size == 8 { (fourth, fifth) } else { (fifth, fourth) };
    let is_robust = kind & ROBUST != 0;
    let locked = if is_robust { owner | HAS_WAITERS } else { CONTENDED };
    let fits = lock == locked
        && awaited == locked
        && (1..1 << 16).contains(&users)
        && kind & !(TYPE | ROBUST | SHARED_OR_ELIDED) == 0
        && (is_robust || (count > 0) == (kind & TYPE == RECURSIVE));
    fits.then_some(owner)
}

/// The owner's id, as the program knows it.
fn owner_in_memory(call: &Invocation) -> Option<u32> {
    let [address, operation, awaited, ..] = call.registers;
    let read = |bytes: &mut [u8]| {
        let remote = [RemoteIoVec { base: address as usize, len: bytes.len() }];
        let thread = Pid::from_raw(call.task.tid as i32);
        let length = process_vm_readv(thread, &mut [IoSliceMut::new(bytes)], &remote);
        (length == Ok(remote[0].len)).then_some(())
    };
    let mut words = [0_u32; 5];
    match operation as i32 & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME) {
        libc::FUTEX_LOCK_PI | libc::FUTEX_LOCK_PI2 => {
            read(words[0].as_mut_bytes()).map(|()| words[0] & TID_MASK)
        }
        libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET => {
            read(words.as_mut_bytes())?;
            glibc_owner(words, call.abi.word_size(), awaited as u32)
        }
        _ => None,
    }
}

/// The live thread that owns what a blocked `futex` waits for.
pub fn owner(call: &Invocation) -> Option<u32> {
    let owner = owner_in_memory(call)?;
    // A thread's ids, from this PID namespace down to its own.
    let ids = |tid: u32| status_field(&tid.to_string(), "NSpid").unwrap_or_default();
    if ids(call.task.tid).contains('\t') {
        let innermost = format!("\t{owner}");
        return threads_of(call.task.tid).find(|&tid| ids(tid).ends_with(&innermost));
    }
    let process: u32 = status_field(&owner.to_string(), "Tgid")?.parse().ok()?;
    let is_shared = call.registers[1] as i32 & libc::FUTEX_PRIVATE_FLAG == 0;
    (process == call.task.pid || is_shared).then_some(owner)
}
