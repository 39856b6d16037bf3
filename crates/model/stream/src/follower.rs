//! The one follower of the record protocol: which call each thread is in, and what belongs to it.
//!
//! ```text
//!            Fragment* Enter                 Fragment* Exit, or EndLost
//!    idle ─────────────────────► in a call ─────────────────────────────► idle
//!                                 │     ▲
//!                                 └─────┘ Stack, Fragment* Request, Fragment* Exec
//! ```
//!
//! - The records of one call have the same `sequence`. One that fits no open call is left over
//!   from a call that was lost, and the source has counted that.
//! - An entry replaces the open call, whose end was then lost. See [`Entry`] for two exceptions.
//! - A fork and a thread's end wipe out what is known under the id. An exec moves it to the
//!   process's id.
//! - A request leaves its thread at once, and is [`InFlight`] until its last completion.
//! - A descriptor's name is sent once, and then only referred to: see [`Names`].
//!
//! Each reader keeps its own data beside that state, as the `T` of a [`Follower`].

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;
use zerocopy::FromBytes;

use crate::layout::*;
use crate::{Payloads, RecordBuilder, Records};

/// Follows all threads, and keeps a `T` for each.
#[derive(Default)]
pub struct Follower<T> {
    threads: FxHashMap<u32, Box<Followed<T>>>,
}

/// Where one thread is in the protocol. It dereferences to the reader's data.
#[derive(Default)]
pub struct Followed<T> {
    data: T,
    /// Of the latest call, if there has been one.
    sequence: Option<u32>,
    in_call: bool,
    /// The number and arguments of the latest call, if it was under way at the attach.
    found_waiting: Option<(i32, [u64; 6])>,
    fragments: Fragments,
}

/// What an entry record means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    New,
    /// The call in which the thread was found waiting is entered again, just before its exit.
    Again,
    /// The thread was found waiting, but the hooks have since sent newer records. It is void.
    Stale,
}

impl<T: Default> Follower<T> {
    /// A thread, which is added if it is new.
    #[inline]
    pub fn thread(&mut self, tid: u32) -> &mut Followed<T> {
        self.threads.entry(tid).or_default()
    }

    #[inline]
    pub fn get(&mut self, tid: u32) -> Option<&mut Followed<T>> {
        self.threads.get_mut(&tid).map(|thread| &mut **thread)
    }

    /// All threads with their ids, in no order.
    pub fn threads(&mut self) -> impl Iterator<Item = (u32, &mut Followed<T>)> {
        self.threads.iter_mut().map(|(tid, thread)| (*tid, &mut **thread))
    }

    /// The thread, if the call with this sequence is open in it.
    #[inline]
    pub fn in_call(&mut self, tid: u32, sequence: u32) -> Option<&mut Followed<T>> {
        self.get(tid).filter(|thread| thread.is_in(sequence))
    }

    /// Keeps a fragment for its record. Those of another call go: their record was lost.
    pub fn fragment(&mut self, fragment: &FragmentRecord, payloads: Payloads) {
        let held = &mut self.thread(fragment.header.tid).fragments;
        if std::mem::replace(&mut held.sequence, fragment.sequence) != fragment.sequence {
            held.records.clear();
        }
        RecordBuilder::new(&mut held.records, fragment).bytes(payloads.0);
    }

    /// Takes what a thread has sent ahead of an exit, a request or an exec.
    pub fn fragments(&mut self, tid: u32, sequence: u32) -> Fragments {
        self.get(tid).map(|thread| thread.fragments(sequence)).unwrap_or_default()
    }

    #[inline]
    pub fn enter(&mut self, entry: &EnterRecord) -> (&mut Followed<T>, Entry) {
        let thread = self.thread(entry.header.tid);
        let is_under_way = entry.flags & ENTER_UNDER_WAY != 0;
        if is_under_way && thread.sequence.is_some() {
            return (thread, Entry::Stale);
        }
        thread.sequence = Some(entry.sequence);
        if entry.flags & ENTER_LATE != 0
            && thread.in_call
            && thread.found_waiting == Some((entry.number, entry.args))
        {
            return (thread, Entry::Again);
        }
        thread.in_call = true;
        thread.found_waiting = is_under_way.then_some((entry.number, entry.args));
        (thread, Entry::New)
    }

    /// Ends a call, at its exit or at the news that the exit was lost. None if it was not open.
    #[inline]
    pub fn end_call(&mut self, tid: u32, sequence: u32) -> Option<&mut Followed<T>> {
        let thread = self.in_call(tid, sequence)?;
        thread.leave_call();
        Some(thread)
    }

    /// Ends every open call, since the threads have died unseen.
    pub fn end_all_calls(&mut self) {
        self.threads.values_mut().for_each(|thread| thread.leave_call());
    }

    /// What is known under the child's id belongs to a thread whose end was lost.
    pub fn fork(&mut self, fork: &ForkRecord) {
        self.threads.remove(&fork.child_tid);
    }

    /// Moves the thread to its new id, and gives it if it is known.
    pub fn exec(&mut self, exec: &ExecRecord) -> Option<&mut Followed<T>> {
        let thread = self.threads.remove(&exec.old_tid)?;
        Some(self.threads.entry(exec.header.tid).insert_entry(thread).into_mut())
    }

    pub fn task_exit(&mut self, exit: &TaskExitRecord) -> Option<T> {
        self.threads.remove(&exit.header.tid).map(|thread| thread.data)
    }
}

impl<T> Followed<T> {
    /// The sequence of the call that is open.
    #[inline]
    pub fn open_call(&self) -> Option<u32> {
        self.sequence.filter(|_| self.in_call)
    }

    #[inline]
    pub fn is_in_call(&self) -> bool {
        self.in_call
    }

    #[inline]
    pub fn is_in(&self, sequence: u32) -> bool {
        self.open_call() == Some(sequence)
    }

    /// Whether the open call ends with the thread. If not, its exit was lost.
    pub fn dies_in_call(&self, exit: &TaskExitRecord) -> bool {
        self.in_call && self.found_waiting.is_some()
            || exit.flags & TASK_IN_CALL != 0 && self.is_in(exit.sequence)
    }

    /// Ends the open call although no record says so, as at the end of the trace.
    #[inline]
    pub fn leave_call(&mut self) {
        self.in_call = false;
    }

    /// Takes what was sent ahead of the record with this sequence.
    #[inline]
    pub fn fragments(&mut self, sequence: u32) -> Fragments {
        if self.fragments.records.is_empty() || self.fragments.sequence != sequence {
            return Fragments::default();
        }
        std::mem::take(&mut self.fragments)
    }
}

impl<T> Deref for Followed<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T> DerefMut for Followed<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.data
    }
}

/// What a thread has sent ahead of a record that would have been too large.
#[derive(Default)]
pub struct Fragments {
    pub(crate) records: Vec<u8>,
    sequence: u32,
}

impl Fragments {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (FragmentRecord, Payloads<'_>)> {
        Records(&self.records).flatten().filter_map(|bytes| {
            let (fixed, rest) = FragmentRecord::read_from_prefix(bytes).ok()?;
            Some((fixed, Payloads(rest)))
        })
    }
}

/// The names that a thread has last given its descriptors, each kept as an `N`.
pub struct Names<N>([Option<(u32, N)>; NAME_SLOTS]);

impl<N> Default for Names<N> {
    fn default() -> Self {
        Names(std::array::from_fn(|_| None))
    }
}

impl<N> Names<N> {
    /// The slot and the fingerprint in a payload's key.
    #[inline]
    fn place_of(head: &Payload) -> (usize, u32) {
        (head.key as i32 as usize % NAME_SLOTS, (head.key >> 32) as u32)
    }

    /// Keeps the name in a `PAYLOAD_FILE` or `PAYLOAD_SOCKET`, if it can be referred to.
    pub fn remember(&mut self, head: &Payload, name: impl FnOnce() -> N) {
        if let (slot, fingerprint @ 1..) = Self::place_of(head) {
            self.0[slot] = Some((fingerprint, name()));
        }
    }

    /// The name that a `PAYLOAD_SAME_NAME` refers to, unless that was lost.
    #[inline]
    pub fn recall(&mut self, head: &Payload) -> Option<&mut N> {
        let (slot, fingerprint) = Self::place_of(head);
        self.0[slot].as_mut().filter(|(known, _)| *known == fingerprint).map(|(_, name)| name)
    }

    pub(crate) fn all(&mut self) -> impl Iterator<Item = &mut N> {
        self.0.iter_mut().flatten().map(|(_, name)| name)
    }
}

/// The requests of io_uring that have not had their last completion, each kept as an `R`.
pub struct InFlight<R> {
    /// With the time of its submission, by id.
    requests: FxHashMap<u64, (u64, R)>,
    has_forgotten: bool,
}

impl<R> Default for InFlight<R> {
    fn default() -> Self {
        InFlight { requests: FxHashMap::default(), has_forgotten: false }
    }
}

impl<R> InFlight<R> {
    /// Requests whose completions were lost are never claimed. The source has far fewer in flight.
    const MOST_KEPT: usize = 1 << 17;

    pub fn submit(&mut self, record: &EnterRecord, request: R) {
        if self.requests.len() >= Self::MOST_KEPT {
            let mut times: Vec<u64> = self.requests.values().map(|(time, _)| *time).collect();
            let middle = *times.select_nth_unstable(Self::MOST_KEPT / 2).1;
            self.requests.retain(|_, (time, _)| *time > middle);
            self.has_forgotten = true;
        }
        self.requests.insert(record.ip, (record.header.time, request));
    }

    pub fn get(&mut self, completion: &CompletionRecord) -> Option<&mut R> {
        self.requests.get_mut(&completion.id).map(|(_, request)| request)
    }

    /// Forgets the request, unless it goes on.
    pub fn complete(&mut self, completion: &CompletionRecord) {
        if completion.flags & COMPLETION_MORE == 0 {
            self.requests.remove(&completion.id);
        }
    }

    /// Whether the older half has ever been dropped for want of room.
    pub fn has_forgotten(&self) -> bool {
        self.has_forgotten
    }

    pub(crate) fn all(&mut self) -> impl Iterator<Item = &mut R> {
        self.requests.values_mut().map(|(_, request)| request)
    }
}
