//! Runs the programs for single calls from the tracepoint for all calls; `events/of_calls.rs` says why.
//!
//! A tracepoint takes only 64 programs, and a glob can match hundreds of calls. So one small
//! program is attached, which jumps through a table by the call's number.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use libbpf_rs::libbpf_sys::{BPF_FUNC_tail_call, BPF_PROG_TYPE_TRACEPOINT, BPF_PSEUDO_MAP_FD};
use libbpf_rs::{MapCore, MapFlags, MapHandle, MapType};
use sysbeam_plan::layout::CALLS_PER_ABI;
use sysbeam_text::{Context, Result};
use zerocopy::IntoBytes;

use crate::scripts::code::Instruction;
use crate::scripts::maps::create_map;
use crate::scripts::sys::program::{self, Identity, Log};

/// Where both tracepoints of `raw_syscalls` have the call's number.
const NUMBER_AT: i16 = 8;

/// Has at most one program for each call.
pub struct Dispatcher {
    pub tracepoint: u32,
    pub program: OwnedFd,
    /// The kernel empties it when this is dropped.
    table: MapHandle,
    taken: Vec<u32>,
}

impl Dispatcher {
    fn new(tracepoint: u32) -> Result<Dispatcher> {
        let name = "sysbeam_by_call";
        let table = create_map(MapType::ProgArray, name, (4, 4), CALLS_PER_ABI as u32, 0)?;
        let mut code = vec![Instruction::load(3, 1, NUMBER_AT)];
        code.extend(Instruction::wide(2, BPF_PSEUDO_MAP_FD, table.as_fd().as_raw_fd()));
        code.push(Instruction::call_helper(BPF_FUNC_tail_call));
        // A 0 would hide the event from every other user of the tracepoint.
        code.extend([Instruction::set(0, 1), Instruction::EXIT]);
        let identity =
            Identity { kind: BPF_PROG_TYPE_TRACEPOINT, name, license: b"Dual MIT/GPL", btf: 0 };
        let program = program::load(&code.into(), identity, &mut Log::new())
            .context("cannot load the program that chooses scripts by the call")?;
        Ok(Dispatcher { tracepoint, program, table, taken: Vec::new() })
    }

    /// Gives `program` to the first dispatcher at the tracepoint that has none for this call yet.
    pub fn enter(
        all: &mut Vec<Dispatcher>,
        tracepoint: u32,
        call: u32,
        program: &OwnedFd,
    ) -> Result<()> {
        let has_room = |it: &Dispatcher| it.tracepoint == tracepoint && !it.taken.contains(&call);
        let at = all.iter().position(has_room).unwrap_or(all.len());
        if at == all.len() {
            all.push(Dispatcher::new(tracepoint)?);
        }
        all[at].taken.push(call);
        (all[at].table.update(call.as_bytes(), program.as_raw_fd().as_bytes(), MapFlags::ANY))
            .context("cannot enter it in the table of calls")
    }
}
