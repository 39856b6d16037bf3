//! Carries out plans in user space, step for step as the BPF programs do.

use sysbeam_abi::{Int, Operator};

use crate::Plan;
use crate::layout::*;

const SMALLEST_PAGE: u64 = 4096;
/// The most bytes of a buffer that one step copies.
const PIECE: u64 = 8 * SMALLEST_PAGE;
/// The most bytes that one plan copies for one call.
const BUDGET: u64 = 16 << 20;

/// The program that a plan is run on, and the record that is being made of it.
pub trait Subject {
    /// Reads memory, and returns how many of the bytes could be read.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize;
    /// Keeps bytes in the record. `continues` says that they go on from the last ones, and
    /// `is_searched` that only a filter needs them.
    fn keep(&mut self, address: u64, bytes: &[u8], continues: bool, is_searched: bool);
    /// Adds the name of a descriptor, or of `AT_FDCWD`, to the record.
    fn name(&mut self, descriptor: i32);
    /// Adds the name of an interface in the namespace of `socket`, or if that is none, of the
    /// thread. For an index of 0, those that the netlink messages which were kept last refer to.
    fn name_interface(&mut self, socket: i32, index: u32);
    /// The protocol of a descriptor that is a netlink socket.
    fn netlink_protocol(&mut self, descriptor: i32) -> Option<u16>;
}

/// The register machine. It is kept from call to call for its buffer's sake.
pub struct Machine {
    registers: [u64; REGISTERS],
    budget: u64,
    /// The page that a load last failed on. An array may claim to fill thousands like it.
    unreadable_page: Option<u64>,
    last_named: Option<i32>,
    buffer: Vec<u8>,
}

impl Default for Machine {
    fn default() -> Self {
        Machine {
            registers: [0; REGISTERS],
            budget: 0,
            unreadable_page: None,
            last_named: None,
            buffer: Vec::new(),
        }
    }
}

fn operator_of(operation: u8) -> Option<Operator> {
    use Operator::*;
    let in_order =
        [Add, Subtract, Multiply, Divide, And, Or, ShiftLeft, ShiftRight, Equal, Less, Min];
    in_order.get(usize::from(operation.checked_sub(OP_ADD)?)).copied()
}

fn int_of(step: &Step) -> Int {
    Int {
        size: step.size,
        signed: step.flags & STEP_SIGNED != 0,
        big_endian: step.flags & STEP_BIG_ENDIAN != 0,
    }
}

impl Plan {
    /// The index of the call that the one at `index` stands for: itself, unless it is socketcall or ipc.
    pub fn look_inside(&self, index: usize, first_argument: u64) -> usize {
        let (flags, key) = (self.calls[index].flags, first_argument as usize & 0xffff);
        let inner = (flags >> 16) as usize + key;
        let is_known = || self.calls.get(inner).is_some_and(|call| call.flags & CALL_INNER != 0);
        if flags & CALL_MULTIPLEXES != 0 && key < CALLS_PER_MULTIPLEXER && is_known() {
            inner
        } else {
            index
        }
    }
}

impl Machine {
    /// Puts a call's arguments, stack pointer and result into the registers.
    pub fn load(&mut self, arguments: &[u64; 6], sp: u64, result: u64) -> &mut Machine {
        self.registers[..arguments.len()].copy_from_slice(arguments);
        (self.registers[REGISTER_SP], self.registers[REGISTER_RESULT]) = (sp, result);
        self
    }

    /// Runs the steps from `first`, which is 0 if there are none.
    pub fn run(&mut self, plan: &Plan, first: u16, subject: &mut dyn Subject) {
        (self.budget, self.unreadable_page, self.last_named) = (BUDGET, None, None);
        let mut next = first;
        for _ in 0..MAX_STEPS_RUN {
            let Some(step) = plan.steps.get(usize::from(next)).filter(|_| next != 0) else {
                return;
            };
            next = match self.step(step, subject) {
                true => step.target,
                false if step.flags & STEP_LAST != 0 => 0,
                false => next + 1,
            };
        }
    }

    /// Returns whether the step jumps.
    fn step(&mut self, step: &Step, subject: &mut dyn Subject) -> bool {
        let is_immediate = step.flags & STEP_IMMEDIATE != 0;
        let left = self.registers[usize::from(step.left)];
        let right = if is_immediate { step.value } else { self.registers[usize::from(step.right)] };
        self.registers[usize::from(step.to)] = match step.operation {
            OP_BUFFER => {
                self.copy(step, left, right.min(step.value), subject);
                return false;
            }
            OP_STRING => self.copy(step, left, step.value, subject).into(),
            OP_INTERFACE => {
                subject.name_interface(left as i32, right as u32);
                return false;
            }
            OP_DESCRIPTOR if step.flags & STEP_IF_NETLINK != 0 => {
                let protocol =
                    subject.netlink_protocol(left as i32).inspect(|_| subject.name(left as i32));
                protocol.map_or(0, |protocol| u64::from(protocol) + 1)
            }
            OP_DESCRIPTOR => {
                let descriptor = if is_immediate { right } else { left } as i32;
                if self.last_named.replace(descriptor) != Some(descriptor) {
                    subject.name(descriptor);
                }
                return false;
            }
            OP_LOAD => {
                let bytes = &mut [0; 8][..step.size.into()];
                let address = left.wrapping_add(step.value);
                let page = Some(address / SMALLEST_PAGE);
                let length =
                    if page == self.unreadable_page { 0 } else { subject.read(address, bytes) };
                if length == 0 && address % SMALLEST_PAGE <= SMALLEST_PAGE - 8 {
                    self.unreadable_page = page;
                }
                int_of(step).read(&bytes[..length]).unwrap_or(0)
            }
            OP_NARROW => int_of(step).value(left),
            OP_JUMP => return true,
            OP_JUMP_IF_EQUAL => return left == right,
            OP_JUMP_UNLESS_EQUAL => return left != right,
            OP_JUMP_UNLESS_BELOW => return left >= right,
            other => operator_of(other).map_or(right, |operator| operator.apply(left, right)),
        };
        false
    }

    /// Keeps what can be read of a buffer or string, and returns its first byte.
    fn copy(&mut self, step: &Step, start: u64, length: u64, subject: &mut dyn Subject) -> u8 {
        let is_string = step.operation == OP_STRING;
        let (mut done, mut first) = (0, 0);
        while start != 0 && done < length && self.budget > 0 {
            let address = start.wrapping_add(done);
            let piece = if is_string { SMALLEST_PAGE - address % SMALLEST_PAGE } else { PIECE };
            let wanted = piece.min(length - done).min(self.budget) as usize;
            self.buffer.resize(self.buffer.len().max(wanted), 0);
            let read = subject.read(address, &mut self.buffer[..wanted]);
            let nul = self.buffer[..read].iter().position(|&byte| is_string && byte == 0);
            let bytes = &self.buffer[..nul.map_or(read, |at| at + 1)];
            let Some(&byte) = bytes.first() else { break };
            first = if done == 0 { byte } else { first };
            subject.keep(address, bytes, done > 0, step.flags & STEP_SEARCHES != 0);
            (done, self.budget) = (done + bytes.len() as u64, self.budget - bytes.len() as u64);
            if nul.is_some() || read < wanted {
                break;
            }
        }
        first
    }
}

#[cfg(test)]
mod tests {
    use sysbeam_abi::Abi;

    use super::*;
    use crate::{Capture, Naming, Selection};

    const BASE: u64 = 0x10000;

    #[derive(Default)]
    struct Image {
        memory: Vec<u8>,
        kept: Vec<Vec<u8>>,
        named: Vec<i32>,
    }

    impl Subject for Image {
        fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize {
            let mut there =
                self.memory.get(address.wrapping_sub(BASE) as usize..).unwrap_or_default();
            std::io::Read::read(&mut there, bytes).unwrap()
        }

        fn keep(&mut self, _: u64, bytes: &[u8], _: bool, _: bool) {
            self.kept.push(bytes.to_vec());
        }

        fn name(&mut self, descriptor: i32) {
            self.named.push(descriptor);
        }

        fn name_interface(&mut self, _: i32, _: u32) {}

        fn netlink_protocol(&mut self, _: i32) -> Option<u16> {
            None
        }
    }

    fn run(name: &str, arguments: [u64; 6], result: Option<i64>, memory: &[u8]) -> Image {
        let plan = Plan::compile(
            &Selection::all(),
            Capture { limit: 4, verbose: false, naming: Naming::Descriptors },
        );
        let call = plan.calls[Abi::HOST[0].table().call_named(name).unwrap().number as usize];
        let mut image = Image { memory: memory.to_vec(), ..Image::default() };
        let first = if result.is_some() { call.at_exit } else { call.at_entry };
        Machine::default()
            .load(&arguments, 0, result.unwrap_or(0) as u64)
            .run(&plan, first, &mut image);
        image
    }

    #[test]
    fn readv_keeps_only_the_bytes_that_were_read() {
        let memory =
            [&[BASE + 32, 2, BASE + 34, 6].map(u64::to_le_bytes).concat()[..], b"abcdefgh"]
                .concat();
        assert_eq!(
            run("readv", [3, BASE, 2, 0, 0, 0], Some(3), &memory).kept[1..],
            [&b"ab"[..], b"c"]
        );
        assert_eq!(
            run("readv", [3, BASE, 2, 0, 0, 0], Some(8), &memory).kept[1..],
            [&b"ab"[..], b"cdef"]
        );
        // A failed call still shows its vector, with addresses for the buffers.
        assert_eq!(run("readv", [3, BASE, 2, 0, 0, 0], Some(-9), &memory).kept, [&memory[..32]]);
    }

    #[test]
    fn the_working_directory_is_named_only_for_a_path_relative_to_it() {
        let named = |directory: i32, path: &[u8]| {
            run("openat", [directory as u64, BASE, 0, 0, 0, 0], None, path).named
        };
        assert_eq!(
            [named(-100, b"a\0"), named(-100, b"/a\0"), named(5, b"a\0")],
            [vec![-100], vec![], vec![5]]
        );
    }
}
