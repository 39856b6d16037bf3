//! The stacks of stopped threads. They are unwound and named on the spot, from `/proc`.

use std::fs;

use rustc_hash::FxHashMap;
use sysbeam_bpf::events::Stacks;
use sysbeam_perfevent::CallGraph;
use sysbeam_stream::RecordBuilder;
use sysbeam_stream::layout::{CUT_AT_UNKNOWN_CALLER, StackRecord};
use sysbeam_symbols::record::{FrameWriter, Hints};
use sysbeam_symbols::{AddressSpaces, Files, Mapping, Registers, Snapshot};

use super::keeper::LARGEST_MESSAGE;
use super::recorder::RecordOwner;

pub struct StackTaker {
    limit: usize,
    files: Files,
    spaces: AddressSpaces,
    /// By process, the list of mappings that `spaces` was made from.
    lists: FxHashMap<u32, Vec<u8>>,
    copy: Vec<u8>,
    pub hints: Hints,
}

impl StackTaker {
    pub fn new(stacks: Stacks) -> StackTaker {
        let (spaces, lists, hints) = Default::default();
        let size =
            if let CallGraph::Dwarf(size) = stacks.user { size } else { CallGraph::LARGEST_COPY };
        let (files, copy) = (Files::live().with_lines(stacks.has_lines), vec![0; size as usize]);
        StackTaker { limit: stacks.limit as usize, files, spaces, lists, copy, hints }
    }

    /// Any thread can have changed the mappings, also one that is not traced.
    fn update_mappings(&mut self, who: &RecordOwner) {
        let list = fs::read(format!("/proc/{}/maps", who.tid.0)).unwrap_or_default();
        if self.lists.get(&who.pid) == Some(&list) {
            return;
        }
        let mappings = list.split(|byte| *byte == b'\n').filter_map(Mapping::parse);
        let code = mappings.filter(|it| it.executable).map(|it| self.files.open(who.pid, it));
        // The old regions go only now, so that their files stay parsed.
        let code: Vec<_> = code.collect();
        self.spaces.clear(who.pid);
        code.into_iter().for_each(|region| self.spaces.map(who.pid, region));
        self.files.close_unused();
        self.lists.insert(who.pid, list);
    }

    pub fn forget(&mut self, pid: u32) {
        self.spaces.clear(pid);
        self.lists.remove(&pid);
    }

    /// The payloads of a stack record, which fit in a message.
    pub fn take(&mut self, who: &RecordOwner, record: &StackRecord) -> Option<Vec<u8>> {
        let registers = Registers::from_kernel(who.tid.registers()?)?;
        self.update_mappings(who);
        let length = who.tid.read(registers.stack_pointer()?, &mut self.copy);
        let snapshot = Snapshot { registers, stack: &self.copy[..length], chain: &[] };
        let stack = self.spaces.unwind(who.pid, &snapshot, self.limit.saturating_add(1));
        let mut limit = self.limit;
        loop {
            let mut bytes = Vec::new();
            let out = &mut RecordBuilder::new(&mut bytes, record);
            let mut writer = FrameWriter::new(out, limit);
            stack
                .frames
                .iter()
                .for_each(|it| writer.add(&self.spaces, who.pid, *it, &mut self.hints));
            writer.note_end(&stack, CUT_AT_UNKNOWN_CALLER);
            let count = limit - writer.room;
            writer.finish();
            if bytes.len() <= LARGEST_MESSAGE {
                return Some(bytes.split_off(size_of::<StackRecord>()));
            }
            limit = count * 3 / 4;
        }
    }
}
