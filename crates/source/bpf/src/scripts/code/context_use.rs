//! Finds out whether a program depends on what its context holds.

use std::collections::HashSet;

use libbpf_rs::libbpf_sys::*;

use super::{Code, Instruction};

/// Helpers that are indifferent to a context in r1: they take no argument, or only pass it on.
const INDIFFERENT: [bpf_func_id; 14] = [
    BPF_FUNC_perf_event_output,
    BPF_FUNC_get_current_cgroup_id,
    BPF_FUNC_get_current_pid_tgid,
    BPF_FUNC_get_current_task,
    BPF_FUNC_get_current_task_btf,
    BPF_FUNC_get_current_uid_gid,
    BPF_FUNC_get_numa_node_id,
    BPF_FUNC_get_prandom_u32,
    BPF_FUNC_get_smp_processor_id,
    BPF_FUNC_jiffies64,
    BPF_FUNC_ktime_get_boot_ns,
    BPF_FUNC_ktime_get_coarse_ns,
    BPF_FUNC_ktime_get_ns,
    BPF_FUNC_ktime_get_tai_ns,
];

/// Sets of registers, a bit for each.
const FIRST_ARGUMENT: u16 = 0b10;
const ARGUMENTS: u16 = 0b11_1110;
const RESULT: u16 = 0b1;

impl Code {
    /// Follows the context through the registers on every path, and gives the instructions that read
    /// it: those that do anything but copy it. `None` stands for a path that leaves the code with it.
    fn readers_of_context(&self) -> Vec<Option<Instruction>> {
        let (mut seen, mut readers) = (HashSet::new(), Vec::new());
        let mut pending = vec![(0, FIRST_ARGUMENT)];
        while let Some((at, holders)) = pending.pop() {
            if holders == 0 || !seen.insert((at, holders)) {
                continue;
            }
            let Some(&instruction) = self.instructions.get(at) else {
                readers.push(None);
                continue;
            };
            pending.extend(successors(instruction, at, holders).unwrap_or_else(|| {
                readers.push(Some(instruction));
                vec![(at + 1, holders & !overwritten_by(instruction))]
            }));
        }
        readers
    }

    pub fn reads_context(&self) -> bool {
        !self.readers_of_context().is_empty()
    }

    /// The highest offset at which it may load from its context, as far as registers show that.
    pub fn furthest_load_from_context(&self) -> Option<i16> {
        let readers = self.readers_of_context().into_iter().flatten();
        readers.filter(|it| u32::from(it.opcode) & 0x07 == BPF_LDX).map(|load| load.offset).max()
    }
}

fn overwritten_by(instruction: Instruction) -> u16 {
    match u32::from(instruction.opcode) & 0x07 {
        BPF_ST | BPF_STX => 0,
        BPF_JMP | BPF_JMP32 => ARGUMENTS | RESULT,
        _ => 1 << instruction.target(),
    }
}

/// Where control goes next, with the registers that then hold the context; `None` for a read.
fn successors(instruction: Instruction, at: usize, holders: u16) -> Option<Vec<(usize, u16)>> {
    let opcode = u32::from(instruction.opcode);
    let (class, operation, from_register) = (opcode & 0x07, opcode & 0xf0, opcode & BPF_X != 0);
    let (target, source) = (1 << instruction.target(), 1 << instruction.source());
    let unless_held = |registers: u16, next| (holders & registers == 0).then_some(next);
    let overwritten = holders & !target;
    let operand = if from_register { source } else { 0 };
    match (class, operation) {
        (BPF_LD, _) => Some(vec![(at + 2, overwritten)]),
        (BPF_LDX, _) => unless_held(source, vec![(at + 1, overwritten)]),
        (BPF_ST | BPF_STX, _) => unless_held(target | source, vec![(at + 1, holders)]),
        (BPF_ALU64 | BPF_ALU, BPF_MOV) if holders & operand != 0 => {
            Some(vec![(at + 1, holders | target)])
        }
        (BPF_ALU64 | BPF_ALU, BPF_MOV) => Some(vec![(at + 1, overwritten)]),
        (BPF_ALU64 | BPF_ALU, _) => unless_held(target | operand, vec![(at + 1, holders)]),
        (_, BPF_EXIT) => unless_held(RESULT, Vec::new()),
        (_, BPF_CALL) => {
            let after = (at + 1, holders & !(ARGUMENTS | RESULT));
            match (instruction.function(at), instruction.helper()) {
                (Some(function), _) => Some(vec![after, (function, holders & ARGUMENTS)]),
                (_, Some(helper)) if INDIFFERENT.contains(&helper) => {
                    unless_held(ARGUMENTS & !FIRST_ARGUMENT, vec![after])
                }
                _ => unless_held(ARGUMENTS, vec![after]),
            }
        }
        (_, BPF_JA) => {
            let is_long = class == BPF_JMP32;
            let distance = if is_long { instruction.immediate } else { instruction.offset.into() };
            Some(vec![((at + 1).checked_add_signed(distance as isize)?, holders)])
        }
        _ => {
            let taken = (at + 1).checked_add_signed(instruction.offset.into())?;
            unless_held(target | operand, vec![(at + 1, holders), (taken, holders)])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type I = Instruction;

    fn reads(body: &[I]) -> bool {
        Code::from([body, &[I::set(0, 1), I::EXIT]].concat()).reads_context()
    }

    #[test]
    fn copies_and_indifferent_helpers_are_no_reads() {
        assert!(!reads(&[]));
        assert!(!reads(&[I::set(1, 0), I::load(0, 1, 0)]));
        let (time, output) = (BPF_FUNC_ktime_get_ns, BPF_FUNC_perf_event_output);
        assert!(!reads(&[
            I::copy(6, 1),
            I::call_helper(time),
            I::copy(1, 6),
            I::call_helper(output)
        ]));
    }

    #[test]
    fn only_loads_from_the_context_count_for_the_furthest() {
        let body = [I::copy(6, 1), I::load(1, 1, 8), I::load(0, 1, 99), I::load(0, 6, 24), I::EXIT];
        assert_eq!(Code::from(body.to_vec()).furthest_load_from_context(), Some(24));
    }

    #[test]
    fn a_read_is_found_through_copies_branches_helpers_and_calls() {
        assert!(reads(&[I::copy(6, 1), I::set(1, 0), I::load(0, 6, 8)]));
        assert!(reads(&[I::skip_if(2, BPF_JEQ, 0, 1), I::set(1, 0), I::load(0, 1, 8)]));
        assert!(reads(&[I::copy(3, 1), I::set(1, 0), I::call_helper(BPF_FUNC_probe_read)]));
        assert!(reads(&[I::call_function(0, 2), I::EXIT, I::load(0, 1, 8)]));
        assert!(reads(&[I::store(10, -8, 1)]));
    }
}
