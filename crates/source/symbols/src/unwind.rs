//! Walks a copied stack from callee to caller.

use std::cell::Cell;

use crate::spaces::Space;

/// The instruction set of the unwound process, which need not be this machine's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    Aarch64,
}

/// Registers are numbered as in DWARF.
impl Arch {
    pub(crate) fn frame_pointer(self) -> u16 {
        match self {
            Self::X86_64 => 6,
            Self::Aarch64 => 29,
        }
    }

    pub(crate) fn stack_pointer(self) -> u16 {
        match self {
            Self::X86_64 => 7,
            Self::Aarch64 => 31,
        }
    }

    pub(crate) fn program_counter(self) -> u16 {
        match self {
            Self::X86_64 => 16,
            Self::Aarch64 => 32,
        }
    }

    /// The register that has this bit in `perf_event_attr.sample_regs_user`.
    fn of_perf_bit(self, bit: u16) -> Option<u16> {
        match (self, bit) {
            // ax, bx, cx, dx, si, di, bp, sp, ip
            (Self::X86_64, 0..9) => Some([0, 3, 2, 1, 4, 5, 6, 7, 16][usize::from(bit)]),
            (Self::X86_64, 16..24) => Some(bit - 8),
            (Self::Aarch64, 0..33) => Some(bit),
            _ => None,
        }
    }

    /// A return address without its pointer-authentication code.
    fn code_address(self, address: u64) -> u64 {
        match self {
            Self::X86_64 => address,
            Self::Aarch64 => address & ((1 << 48) - 1),
        }
    }
}

/// A thread's user-mode registers, some of which may be unknown.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub(crate) arch: Arch,
    values: [u64; 33],
    known: u64,
}

impl Registers {
    /// From a perf sample: one value for each bit of `mask`, lowest first.
    pub fn from_perf(arch: Arch, mask: u64, values: impl IntoIterator<Item = u64>) -> Self {
        let mut registers = Self { arch, values: [0; 33], known: 0 };
        for (bit, value) in (0..64).filter(|bit| mask >> bit & 1 == 1).zip(values) {
            if let Some(register) = arch.of_perf_bit(bit) {
                registers.set(register, Some(value));
            }
        }
        registers
    }

    pub(crate) fn get(&self, register: u16) -> Option<u64> {
        let value = self.values.get(usize::from(register))?;
        (self.known >> register & 1 == 1).then_some(*value)
    }

    pub(crate) fn set(&mut self, register: u16, value: Option<u64>) {
        if let Some(slot) = self.values.get_mut(usize::from(register)) {
            *slot = value.unwrap_or(0);
            self.known = self.known & !(1 << register) | u64::from(value.is_some()) << register;
        }
    }
}

/// What was captured of a thread.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot<'a> {
    pub registers: Registers,
    /// The memory from the stack pointer upwards.
    pub stack: &'a [u8],
    /// The return addresses that the kernel found by frame pointers, without the program counter.
    ///
    /// May be empty. Such a chain skips the caller of a function that has no frame pointer, as
    /// libc's wrappers have none; a little of `stack` is enough to fill that gap.
    pub chain: &'a [u64],
}

/// One function under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Where it will go on.
    pub address: u64,
    /// Whether it is in a call, and was not interrupted.
    pub is_caller: bool,
}

impl Frame {
    /// An address inside the function. What follows a call that never returns may not be.
    pub fn place(&self) -> u64 {
        self.address.saturating_sub(self.is_caller.into())
    }
}

/// The frames of a thread, innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stack {
    pub frames: Vec<Frame>,
    /// Whether the last frame is known to be the thread's first function.
    pub is_complete: bool,
    /// Whether the next frame lay beyond the copied memory.
    pub outgrew_copy: bool,
}

pub(crate) struct Memory<'a> {
    start: u64,
    bytes: &'a [u8],
    was_exceeded: Cell<bool>,
}

impl Memory<'_> {
    pub fn word(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.start)?).ok()?;
        let word = self.bytes.get(offset..).and_then(|rest| rest.first_chunk());
        self.was_exceeded.set(self.was_exceeded.get() || word.is_none());
        word.map(|word| u64::from_le_bytes(*word))
    }
}

pub(crate) fn unwind(space: &Space, snapshot: &Snapshot<'_>, limit: usize) -> Stack {
    let mut stack = Stack::default();
    let start = snapshot.registers.get(snapshot.registers.arch.stack_pointer()).unwrap_or(0);
    let memory = Memory { start, bytes: snapshot.stack, was_exceeded: Cell::new(false) };
    stack.is_complete = walk(space, snapshot, &memory, limit, &mut stack.frames).is_some();
    stack.outgrew_copy = memory.was_exceeded.get();
    stack
}

/// Returns `Some` if it reached the outermost frame.
fn walk(
    space: &Space,
    snapshot: &Snapshot<'_>,
    memory: &Memory<'_>,
    limit: usize,
    out: &mut Vec<Frame>,
) -> Option<()> {
    let mut registers = snapshot.registers;
    let arch = registers.arch;
    let (pc, sp, fp) = (arch.program_counter(), arch.stack_pointer(), arch.frame_pointer());
    let is_code = |frame: &Frame| space.region(frame.place()).is_some_and(|r| r.mapping.executable);
    let mut frame = Frame { address: registers.get(pc)?, is_caller: false };
    while out.len() < limit {
        out.push(frame);
        let image = space.region(frame.place())?.image_at(frame.place());
        let rules = image.and_then(|(image, at)| Some((&image.frames, image.frames.row(at)?)));
        if rules.as_ref().is_some_and(|(_, row)| row.is_outermost()) {
            return Some(());
        }
        // JIT code and Go have no rules here, but keep frame pointers.
        let has_frame_pointer = rules.as_ref().is_none_or(|(_, row)| row.is_based_on(fp));
        let starts_chain = has_frame_pointer && registers.get(fp) == snapshot.registers.get(fp);
        if starts_chain && !snapshot.chain.is_empty() {
            let caller = |&address| Frame { address: arch.code_address(address), is_caller: true };
            out.extend(
                snapshot.chain.iter().map(caller).take_while(is_code).take(limit - out.len()),
            );
            return None;
        }
        let caller = match &rules {
            Some((frames, row)) => frames.caller(row, &registers, memory)?,
            None => {
                // The register may hold anything, so to miss the copy says nothing.
                let caller = by_frame_pointer(&registers, memory);
                memory.was_exceeded.set(false);
                caller?
            }
        };
        let is_caller = !rules.is_some_and(|(_, row)| row.is_signal_frame);
        let next = Frame { address: arch.code_address(caller.get(pc)?), is_caller };
        let is_stuck = next.address == frame.address && caller.get(sp) == registers.get(sp);
        if is_stuck || !is_code(&next) {
            return None;
        }
        (frame, registers) = (next, caller);
    }
    None
}

fn by_frame_pointer(own: &Registers, memory: &Memory<'_>) -> Option<Registers> {
    let arch = own.arch;
    let frame = own.get(arch.frame_pointer())?;
    if frame < own.get(arch.stack_pointer())? {
        return None;
    }
    let mut caller = Registers { known: 0, ..*own };
    caller.set(arch.frame_pointer(), memory.word(frame));
    caller.set(arch.program_counter(), memory.word(frame.checked_add(8)?));
    caller.set(arch.stack_pointer(), frame.checked_add(16));
    Some(caller)
}
