//! The features that describe the machine.

use crate::wire::{Cursor, Wire, wire_structs};

wire_structs! {
    /// How many CPUs there are.
    CpuCount {
        /// One more than the highest number of a CPU that is present.
        available: u32,
        online: u32,
    }

    /// A NUMA node; memory is in kilobytes.
    NumaNode {
        number: u32,
        total: u64,
        free: u64,
        cpus: String,
    }

    /// Events that are scheduled together.
    Group {
        name: String,
        /// The index of the first event.
        leader: u32,
        members: u32,
    }

    /// The CPUs' caches.
    Caches {
        /// Always 1.
        version: u32,
        caches: Vec<Cache>,
    }

    /// A cache, as sysfs describes it.
    Cache {
        level: u32,
        line_size: u32,
        sets: u32,
        ways: u32,
        kind: String,
        size: String,
        cpus: String,
    }

    /// How the data is compressed.
    Compression {
        version: u32,
        /// 1 is zstd.
        method: u32,
        level: u32,
        ratio: u32,
        /// The most that one record inflates to.
        chunk_size: u32,
    }

    /// One moment on the recording's clock and on the wall clock, in nanoseconds.
    Clock {
        /// Always 1.
        version: u32,
        id: u32,
        wall_time: u64,
        time: u64,
    }

    /// What a PMU can do.
    PmuCapabilities {
        capabilities: Vec<(String, String)>,
        name: String,
    }
}

/// Which CPUs share what. The lists are in sysfs's form, `0-3,8`. Old recordings lack the ids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuTopology {
    pub sockets: Vec<String>,
    pub threads: Vec<String>,
    /// The core and socket of each CPU.
    pub places: Vec<(u32, u32)>,
    pub dies: Vec<String>,
    /// The die of each CPU.
    pub die_ids: Vec<u32>,
}

impl CpuTopology {
    pub(super) fn parse(mut body: Cursor<'_>, cpus: u32) -> Option<CpuTopology> {
        let (sockets, threads) = body.get()?;
        let places = body.many(cpus.into()).unwrap_or_default();
        let dies: Vec<String> = body.get().filter(|_| !places.is_empty()).unwrap_or_default();
        let die_ids = body.many(cpus.into()).filter(|_| !dies.is_empty()).unwrap_or_default();
        Some(CpuTopology { sockets, threads, places, dies, die_ids })
    }

    pub(super) fn put(&self, out: &mut Vec<u8>) {
        self.sockets.put(out);
        self.threads.put(out);
        self.places.iter().for_each(|place| place.put(out));
        if !self.dies.is_empty() {
            self.dies.put(out);
            self.die_ids.iter().for_each(|id| id.put(out));
        }
    }
}

/// Which blocks of memory each node has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemoryTopology {
    /// In bytes.
    pub block_size: u64,
    pub nodes: Vec<MemoryNode>,
}

/// The memory of one node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemoryNode {
    pub number: u64,
    /// A bitmap of its blocks.
    pub blocks: Vec<u64>,
}

impl Wire for MemoryTopology {
    fn get(cursor: &mut Cursor<'_>) -> Option<Self> {
        let (_version, block_size, count) = (cursor.u64()?, cursor.u64()?, cursor.u64()?);
        Some(MemoryTopology { block_size, nodes: cursor.many(count)? })
    }

    fn put(&self, out: &mut Vec<u8>) {
        ((1u64, self.block_size), self.nodes.len() as u64).put(out);
        self.nodes.iter().for_each(|node| node.put(out));
    }
}

impl Wire for MemoryNode {
    fn get(cursor: &mut Cursor<'_>) -> Option<Self> {
        let (number, _size, bits) = (cursor.u64()?, cursor.u64()?, cursor.u64()?);
        Some(MemoryNode { number, blocks: cursor.many(bits.div_ceil(64))? })
    }

    fn put(&self, out: &mut Vec<u8>) {
        let bits = 64 * self.blocks.len() as u64;
        (self.number, (bits, bits)).put(out);
        self.blocks.iter().for_each(|word| word.put(out));
    }
}

/// The sets of CPUs among which the scheduler balances.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SchedulerDomains {
    /// Of `/proc/schedstat`.
    pub version: u32,
    /// The most that any CPU has.
    pub most: u32,
    /// Each CPU's number and domains.
    pub cpus: Vec<(u32, Vec<SchedulerDomain>)>,
}

/// One level of a CPU's domains.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SchedulerDomain {
    pub number: u32,
    /// Since version 17 of `/proc/schedstat`.
    pub name: Option<String>,
    pub mask: String,
    pub list: String,
}

impl Wire for SchedulerDomains {
    fn get(cursor: &mut Cursor<'_>) -> Option<Self> {
        let (version, most) = cursor.get()?;
        let domain = |cursor: &mut Cursor<'_>| {
            let number = cursor.u32()?;
            let name = if version >= 17 { Some(cursor.get()?) } else { None };
            Some(SchedulerDomain { number, name, mask: cursor.get()?, list: cursor.get()? })
        };
        // The CPUs that are offline are left out, and there is no count of the others.
        let mut cpus = Vec::new();
        while let Some((cpu, count)) = cursor.get::<(u32, u32)>() {
            cpus.push((cpu, (0..count).map(|_| domain(cursor)).collect::<Option<_>>()?));
        }
        Some(SchedulerDomains { version, most, cpus })
    }

    fn put(&self, out: &mut Vec<u8>) {
        (self.version, self.most).put(out);
        for (cpu, domains) in &self.cpus {
            (*cpu, domains.len() as u32).put(out);
            for domain in domains {
                domain.number.put(out);
                domain.name.iter().chain([&domain.mask, &domain.list]).for_each(|it| it.put(out));
            }
        }
    }
}
