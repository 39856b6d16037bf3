//! Walks a copied stack from callee to caller.

use std::cell::Cell;

use crate::registers::{Memory, Registers};
use crate::spaces::{AddressSpaces, Space};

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
    /// Its stack pointer, or 0 if that is unknown.
    pub stack: u64,
}

impl Frame {
    /// One of a chain, of which only the address is known.
    pub fn at(address: u64, is_caller: bool) -> Frame {
        Frame { address, is_caller, stack: 0 }
    }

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

impl AddressSpaces {
    /// Finds at most `limit` frames of a thread of `pid`, innermost first.
    pub fn unwind(&self, pid: u32, snapshot: &Snapshot<'_>, limit: usize) -> Stack {
        unwind(self.processes.get(&pid).unwrap_or(&Space::default()), snapshot, limit)
    }
}

fn unwind(space: &Space, snapshot: &Snapshot<'_>, limit: usize) -> Stack {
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
    let mut frame = Frame { address: registers.get(pc)?, is_caller: false, stack: memory.start };
    // After a call through a null pointer, nothing but the return address has been pushed.
    if frame.address == 0 && arch == crate::Arch::X86_64 && limit > 0 {
        out.push(frame);
        let stack = memory.start.checked_add(8)?;
        frame = Some(Frame { address: memory.word(memory.start)?, is_caller: true, stack })
            .filter(is_code)?;
        registers.set(sp, Some(stack));
        registers.set(pc, Some(frame.address));
    }
    while out.len() < limit {
        out.push(frame);
        let image = space.region(frame.place())?.image_at(frame.place());
        let rules = image
            .and_then(|(image, at)| Some((&image.frames, image.row(arch, at, frame.is_caller)?)));
        if rules.as_ref().is_some_and(|(_, row)| row.is_outermost()) {
            return Some(());
        }
        // JIT code has no rules, but keeps frame pointers. So does Go, in all but leaf functions.
        let has_frame_pointer = rules.as_ref().is_none_or(|(_, row)| row.is_based_on(fp))
            || frame.is_caller && image.is_some_and(|(image, _)| image.is_go());
        let starts_chain = has_frame_pointer && registers.get(fp) == snapshot.registers.get(fp);
        if starts_chain && !snapshot.chain.is_empty() {
            let caller = |&address| Frame::at(arch.code_address(address), true);
            out.extend(
                snapshot.chain.iter().map(caller).take_while(is_code).take(limit - out.len()),
            );
            let last = out.last()?.place();
            let (image, at) = space.region(last)?.image_at(last)?;
            return image.row(arch, at, true)?.is_outermost().then_some(());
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
        let stack = caller.get(sp).unwrap_or(0);
        let next = Frame { address: arch.code_address(caller.get(pc)?), is_caller, stack };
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
