//! Empties the rings and the CPUs' lanes into the spool. A large machine has one ring for each group
//! of CPUs, since they would all wait for a single ring's lock.

mod merge;
pub mod size;

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;

use libbpf_rs::libbpf_sys::bpf_map_create_opts;
use libbpf_rs::{MapCore, MapFlags, MapHandle, MapType, OpenObject};
use sysbeam_host::now;
use sysbeam_host::spool::Spool;
use sysbeam_text::Error;
use sysbeam_text::Failing;
use zerocopy::IntoBytes;

use self::merge::{Halt, Round};
use self::size::RingLayout;
use crate::loader::loaded::{Loaded, set_up_maps};
use crate::loader::log::BpfFailing;
use crate::loader::mapped::Ring;

pub struct Rings {
    all: Vec<Ring>,
    /// The rings' maps, which become readable when the drain is due.
    pub wakers: Vec<OwnedFd>,
}

pub fn prepare(object: &mut OpenObject, layout: RingLayout) -> Result<(), Error> {
    if layout.count == 1 {
        set_up_maps(object, &["ring"], |map| map.set_max_entries(layout.size))?;
    }
    set_up_maps(object, &["lanes"], |map| {
        map.set_value_size(layout.lanes.stride() as u32)?;
        map.set_max_entries(layout.lanes.count)
    })?;
    set_up_maps(object, &["rings"], |map| map.set_max_entries(layout.count))
}

impl Rings {
    pub(crate) fn new(loaded: &Loaded, layout: RingLayout) -> Result<Rings, Error> {
        let wakers = Rings::descriptors(loaded, layout)?;
        let rings = wakers.iter().map(|map| Ring::new(map.as_fd(), layout.size as usize));
        let mut all = rings.collect::<Result<Vec<_>, _>>().failing_to("map the ring buffer")?;
        let lanes = Ring::lanes(loaded.map("lanes")?.as_fd(), layout.lanes);
        all.extend(lanes.failing_to("map the CPUs' buffers")?);
        Ok(Rings { all, wakers })
    }

    /// Makes a ring for each group of CPUs, unless all share the one that the programs declare.
    fn descriptors(loaded: &Loaded, layout: RingLayout) -> Result<Vec<OwnedFd>, Error> {
        let RingLayout { count, size, .. } = layout;
        let keep = |map: &dyn AsFd| map.as_fd().try_clone_to_owned().failing_to("keep a BPF map");
        if count == 1 {
            return Ok(vec![keep(&loaded.map("ring")?)?]);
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
        maps.iter().map(|map| keep(map)).collect()
    }

    /// Moves what is in the rings now. Returns whether all of it went.
    pub fn move_records(&mut self, spool: &Arc<Spool>, insists: bool) -> bool {
        let mut round = Round::new(&mut self.all, if insists { u64::MAX - 1 } else { now() });
        let mut halt = if round.is_empty() { Halt::CaughtUp } else { Halt::ChunkFull };
        while halt == Halt::ChunkFull {
            let Some(mut chunk) = spool.open_chunk(insists) else { return false };
            halt = round.fill(&mut chunk);
            spool.push(chunk);
        }
        halt == Halt::CaughtUp
    }

    /// Bytes in the fullest ring.
    pub fn fullest(&self) -> u64 {
        let filled = |ring: &Ring| {
            let tail = ring.tail();
            ring.head() - tail
        };
        self.all.iter().map(filled).max().unwrap_or(0)
    }
}
