//! Relocated BPF code, and how a script's is joined with the wrapper's.

mod context_use;
mod instruction;
mod wrap;

use std::collections::BTreeSet;
use std::os::fd::RawFd;

use libbpf_rs::libbpf_sys::{
    BPF_PSEUDO_MAP_FD, BPF_PSEUDO_MAP_VALUE, bpf_func_info, bpf_line_info,
};

pub use instruction::Instruction;
pub use wrap::{Hooks, Outputs, Wrapping};

/// A function with all those that it calls. Calls are relative, so it can be placed anywhere.
#[derive(Clone, Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    pub functions: Vec<bpf_func_info>,
    pub lines: Vec<bpf_line_info>,
}

impl Code {
    /// Whether the code refers to this map or its contents.
    pub fn uses_map(&self, map: RawFd) -> bool {
        self.instructions.iter().any(|instruction| instruction.map() == Some(map))
    }

    /// Where the code takes the address of an offset in the data map `data`, it gets the map that
    /// `map_at` gives for that offset instead. Fails with an offset at which there is none.
    pub fn replace_data_with_maps(
        &mut self,
        data: RawFd,
        map_at: impl Fn(u32) -> Option<RawFd>,
    ) -> Result<(), u32> {
        for at in 1..self.instructions.len() {
            let [first, second] = &mut self.instructions[at - 1..=at] else { continue };
            if first.map() == Some(data) && first.source() == BPF_PSEUDO_MAP_VALUE as u8 {
                let offset = second.immediate as u32;
                let map = map_at(offset).ok_or(offset)?;
                [*first, *second] = Instruction::wide(first.target(), BPF_PSEUDO_MAP_FD, map);
            }
        }
        Ok(())
    }

    /// Makes the code use the map `new` where it used `old`.
    pub fn replace_map(&mut self, old: RawFd, new: RawFd) {
        for instruction in self.instructions.iter_mut().filter(|i| i.map() == Some(old)) {
            instruction.immediate = new;
        }
    }

    /// The line that the instruction at `index` was compiled from.
    pub fn line_of(&self, index: usize) -> Option<&bpf_line_info> {
        let start = self.function_starts().into_iter().rfind(|&start| start <= index)?;
        // The compiler gives line 0 to instructions that several lines share.
        let is_numbered = |line: &&bpf_line_info| line.line_col >> 10 != 0;
        let mut lines = self.lines.iter().filter(is_numbered);
        lines.rfind(|line| (start..=index).contains(&(line.insn_off as usize)))
    }

    fn function_starts(&self) -> BTreeSet<usize> {
        let instructions = self.instructions.iter().enumerate();
        instructions.filter_map(|(at, instruction)| instruction.function(at)).chain([0]).collect()
    }

    /// Appends `other` and says where it begins. Its entry becomes a static function, which the
    /// verifier follows with the caller's registers. So do its other functions, unless the types
    /// and lines that come with it are `described` by the same BTF as `glue_type`.
    fn append(&mut self, other: &Code, glue_type: u32, described: bool) -> usize {
        let base = self.instructions.len() as u32;
        let (functions, lines) =
            if described { (&other.functions[..], &other.lines[..]) } else { (&[][..], &[][..]) };
        let first_line = self.lines.len();
        for start in other.function_starts().into_iter().map(|start| start as u32) {
            let own = functions.iter().find(|function| start != 0 && function.insn_off == start);
            let type_id = own.map_or(glue_type, |function| function.type_id);
            self.functions.push(bpf_func_info { insn_off: base + start, type_id });
            // The kernel wants a line at the start of every function.
            if !lines.iter().any(|line| line.insn_off == start) {
                self.lines.push(bpf_line_info { insn_off: base + start, ..Default::default() });
            }
        }
        let moved =
            |line: &bpf_line_info| bpf_line_info { insn_off: base + line.insn_off, ..*line };
        self.lines.extend(lines.iter().map(moved));
        self.lines[first_line..].sort_by_key(|line| line.insn_off);
        self.instructions.extend_from_slice(&other.instructions);
        base as usize
    }
}

impl From<Vec<Instruction>> for Code {
    fn from(instructions: Vec<Instruction>) -> Self {
        Self { instructions, ..Self::default() }
    }
}
