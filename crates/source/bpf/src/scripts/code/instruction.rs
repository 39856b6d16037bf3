//! One BPF instruction (RFC 9669).

use std::os::fd::RawFd;

use libbpf_rs::libbpf_sys::*;

/// The register that points just above the stack frame.
pub const FRAME: u8 = 10;

const WIDE_LOAD: u8 = (BPF_LD | BPF_IMM | BPF_DW) as u8;
const CALL: u8 = (BPF_JMP | BPF_CALL) as u8;

/// Laid out as `struct bpf_insn`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Instruction {
    pub opcode: u8,
    registers: u8,
    pub offset: i16,
    pub immediate: i32,
}

impl Instruction {
    pub const EXIT: Self = Self::new(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);

    const fn new(opcode: u32, target: u8, source: u8, offset: i16, immediate: i32) -> Self {
        Self { opcode: opcode as u8, registers: source << 4 | target, offset, immediate }
    }

    /// `target OPERATION= value`
    pub fn with_value(operation: u32, target: u8, value: i32) -> Self {
        Self::new(BPF_ALU64 | operation | BPF_K, target, 0, 0, value)
    }

    pub fn set(target: u8, value: i32) -> Self {
        Self::with_value(BPF_MOV, target, value)
    }

    pub fn copy(target: u8, source: u8) -> Self {
        Self::new(BPF_ALU64 | BPF_MOV | BPF_X, target, source, 0, 0)
    }

    pub fn load(target: u8, base: u8, offset: i16) -> Self {
        Self::new(BPF_LDX | BPF_MEM | BPF_DW, target, base, offset, 0)
    }

    pub fn store(base: u8, offset: i16, source: u8) -> Self {
        Self::new(BPF_STX | BPF_MEM | BPF_DW, base, source, offset, 0)
    }

    /// Loads something that the kernel resolves, such as a map.
    pub fn wide(target: u8, pseudo: u32, value: i32) -> [Self; 2] {
        [Self::new(WIDE_LOAD.into(), target, pseudo as u8, 0, value), Self::new(0, 0, 0, 0, 0)]
    }

    /// Skips `count` instructions if `register CONDITION value`.
    pub fn skip_if(register: u8, condition: u32, value: i32, count: i16) -> Self {
        Self::new(BPF_JMP | condition | BPF_K, register, 0, count, value)
    }

    pub fn skip_if_same(left: u8, right: u8, count: i16) -> Self {
        Self::new(BPF_JMP | BPF_JEQ | BPF_X, left, right, count, 0)
    }

    pub fn skip(count: i16) -> Self {
        Self::new(BPF_JMP | BPF_JA, 0, 0, count, 0)
    }

    pub fn call_helper(helper: bpf_func_id) -> Self {
        Self::new(CALL.into(), 0, 0, 0, helper as i32)
    }

    /// A call, standing at the index `from`, of the function at the index `to`.
    pub fn call_function(from: usize, to: usize) -> Self {
        Self::new(CALL.into(), 0, BPF_PSEUDO_CALL as u8, 0, to as i32 - from as i32 - 1)
    }

    pub fn target(self) -> u8 {
        self.registers & 0xf
    }

    pub fn source(self) -> u8 {
        self.registers >> 4
    }

    pub fn is_call(self) -> bool {
        self.opcode == CALL
    }

    /// The helper that this calls.
    pub fn helper(self) -> Option<bpf_func_id> {
        (self.is_call() && self.source() == 0).then_some(self.immediate as bpf_func_id)
    }

    /// The function that this calls or takes the address of, if it stands at the index `at`.
    pub fn function(self, at: usize) -> Option<usize> {
        let kind = (self.opcode, u32::from(self.source()));
        matches!(kind, (CALL, BPF_PSEUDO_CALL) | (WIDE_LOAD, BPF_PSEUDO_FUNC))
            .then(|| (at + 1).checked_add_signed(self.immediate as isize))?
    }

    /// The map that this refers to.
    pub fn map(self) -> Option<RawFd> {
        let kind = (self.opcode, u32::from(self.source()));
        matches!(kind, (WIDE_LOAD, BPF_PSEUDO_MAP_FD | BPF_PSEUDO_MAP_VALUE))
            .then_some(self.immediate)
    }
}
