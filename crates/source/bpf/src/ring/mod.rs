//! Empties the rings into the spool. A large machine has one ring for each group of CPUs, since
//! they would all wait for a single ring's lock, and their records are merged by time.

pub mod size;

use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

use libbpf_rs::libbpf_sys::bpf_map_create_opts;
use libbpf_rs::{MapCore, MapFlags, MapHandle, MapType, OpenObject};
use sysbeam_host::now;
use sysbeam_host::spool::{CHUNK_SIZE, Spool};
use sysbeam_stream::layout::Header;
use sysbeam_text::Error;
use sysbeam_text::Failing;
use zerocopy::{FromBytes, IntoBytes};

use self::size::RingLayout;
use crate::loader::loaded::{Loaded, set_up_maps};
use crate::loader::log::BpfFailing;
use crate::loader::mapped::Ring;

pub struct Rings(pub Vec<Ring>);

pub fn prepare(object: &mut OpenObject, layout: RingLayout) -> Result<(), Error> {
    if layout.count == 1 {
        set_up_maps(object, &["ring"], |map| map.set_max_entries(layout.size))?;
    }
    set_up_maps(object, &["rings"], |map| map.set_max_entries(layout.count))
}

/// How far a ring is read, and how far it was written when the round began.
struct Cursor<'a> {
    ring: &'a mut Ring,
    tail: u64,
    head: u64,
}

/// Why a run of records has ended.
#[derive(PartialEq, Eq)]
enum Halt {
    ChunkFull,
    /// A program is still writing the next record.
    Unfinished,
    /// All that is left is later than the time that was given.
    CaughtUp,
}

fn time_of(record: &[u8]) -> u64 {
    Header::read_from_prefix(record).map_or(0, |(header, _)| header.time)
}

impl Cursor<'_> {
    /// The next record's time: the end of time if there is none, and None if it is unfinished.
    fn next_time(&self) -> Option<u64> {
        if self.tail < self.head {
            self.ring.record_at(self.tail).map(|(record, _)| time_of(record))
        } else {
            Some(u64::MAX)
        }
    }

    fn copy_until(&mut self, time: u64, chunk: &mut Vec<u8>) -> Halt {
        while self.tail < self.head {
            match self.ring.record_at(self.tail) {
                None => return Halt::Unfinished,
                Some((record, _)) if time_of(record) > time => break,
                Some((record, _)) if chunk.len() + record.len() > CHUNK_SIZE => {
                    return Halt::ChunkFull;
                }
                Some((record, next)) => {
                    chunk.extend_from_slice(record);
                    self.tail = next;
                }
            }
        }
        Halt::CaughtUp
    }
}

/// Copies records up to `horizon`, always from the ring whose next one is the earliest.
fn merge(cursors: &mut [Cursor], horizon: u64, chunk: &mut Vec<u8>) -> Halt {
    if let [only] = cursors {
        return only.copy_until(u64::MAX, chunk);
    }
    loop {
        let (mut earliest, mut first, mut second) = (0, u64::MAX, u64::MAX);
        for (index, cursor) in cursors.iter().enumerate() {
            match cursor.next_time() {
                None => return Halt::Unfinished,
                Some(time) if time < first => (earliest, first, second) = (index, time, first),
                Some(time) => second = second.min(time),
            }
        }
        if first > horizon {
            return Halt::CaughtUp;
        }
        match cursors[earliest].copy_until(second.min(horizon), chunk) {
            Halt::CaughtUp => {}
            halt => return halt,
        }
    }
}

impl Rings {
    /// Makes a ring for each group of CPUs, unless all share the one that the programs declare.
    pub(crate) fn new(loaded: &Loaded, layout: RingLayout) -> Result<Rings, Error> {
        let RingLayout { count, size, .. } = layout;
        let read = |map: &dyn AsFd| {
            Ring::new(map.as_fd(), size as usize).failing_to("map the ring buffer")
        };
        if count == 1 {
            return Ok(Rings(vec![read(&loaded.map("ring")?)?]));
        }
        let options =
            bpf_map_create_opts { sz: size_of::<bpf_map_create_opts>() as _, ..<_>::default() };
        let make = |_| MapHandle::create(MapType::RingBuf, Some("ring"), 0, 0, size, &options);
        let maps: Result<Vec<_>, _> = (0..count).map(make).collect();
        let maps = maps.bpf_failing_to("make the ring buffers")?;
        let (keys, descriptors): (Vec<u32>, Vec<i32>) =
            (0..count).zip(maps.iter().map(|map| map.as_fd().as_raw_fd())).unzip();
        // All at once, since the kernel waits for an RCU grace period after each update.
        (loaded.map("rings")?)
            .update_batch(
                keys.as_bytes(),
                descriptors.as_bytes(),
                count,
                MapFlags::ANY,
                MapFlags::ANY,
            )
            .bpf_failing_to("hand over the ring buffers")?;
        maps.iter().map(|map| read(map)).collect::<Result<_, _>>().map(Rings)
    }

    /// Moves what is in the rings now. Returns whether all of it went.
    pub fn move_records(&mut self, spool: &Arc<Spool>, insists: bool) -> bool {
        // A thread finishes one record before it stamps the next. So whatever it sent before a
        // record with this time, to whichever ring, lies before the heads that are read next.
        let horizon = if insists { u64::MAX - 1 } else { now() };
        let mut cursors: Vec<Cursor> = self
            .0
            .iter_mut()
            .map(|ring| Cursor { tail: ring.tail(), head: ring.head(), ring })
            .collect();
        while cursors.iter().any(|cursor| cursor.tail < cursor.head) {
            let Some(mut chunk) = spool.open_chunk(insists) else { return false };
            let halt = merge(&mut cursors, horizon, &mut chunk);
            cursors.iter_mut().for_each(|cursor| cursor.ring.free_until(cursor.tail));
            spool.push(chunk);
            if halt != Halt::ChunkFull {
                return halt == Halt::CaughtUp;
            }
        }
        true
    }

    /// Bytes in the fullest ring.
    pub fn fullest(&self) -> u64 {
        let filled = |ring: &Ring| {
            let tail = ring.tail();
            ring.head() - tail
        };
        self.0.iter().map(filled).max().unwrap_or(0)
    }
}
